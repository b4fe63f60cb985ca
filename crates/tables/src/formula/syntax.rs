//! The part of R's expression syntax that formulas use.

use std::fmt;
use std::ops::Range;

use stickbreak_input::BadInput;

pub const MOST_DEPTH: usize = 40;
pub const MOST_TOKENS: usize = 2500;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Node {
    Name(String),
    Number(f64),
    Negative(Box<Expr>),
    Parentheses(Box<Expr>),
    Binary(char, Box<Expr>, Box<Expr>),
    Call(String, Vec<(Option<String>, Expr)>),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Expr {
    pub node: Node,
    pub span: Range<usize>,
}

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Name(String),
    Number(f64),
    Symbol(char),
    End,
}

pub(super) fn fault(source: &str, span: Range<usize>, message: impl Into<String>) -> BadInput {
    BadInput::new(message).pointing_at("formula", source, span)
}

fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || c == '.' || c == '_'
}

fn tokens(source: &str) -> Result<Vec<(Token, Range<usize>)>, BadInput> {
    let mut tokens = Vec::new();
    let mut rest = source.trim_start();
    while let Some(first) = rest.chars().next() {
        let start = source.len() - rest.len();
        let word_end = |from: usize| rest[from..].find(|c| !is_name_part(c)).map_or(rest.len(), |end| from + end);
        let (token, length) = if first == '`' {
            match rest[1..].find('`') {
                Some(end @ 1..) => (Token::Name(rest[1..=end].to_owned()), end + 2),
                _ => {
                    return Err(fault(
                        source,
                        start..start + 1,
                        "a backtick needs a name, and another backtick after it",
                    ));
                }
            }
        } else if rest.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit()) {
            let mut end = word_end(0);
            if rest[..end].ends_with(['e', 'E']) && rest[end..].starts_with(['+', '-']) {
                end = word_end(end + 1);
            }
            let number = rest[..end].parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(|| {
                fault(source, start..start + end, "this is not a number")
                    .help("put a name that starts with a digit in `backticks`")
            })?;
            (Token::Number(number), end)
        } else if is_name_part(first) {
            (Token::Name(rest[..word_end(0)].to_owned()), word_end(0))
        } else if "~+-*/:^(),=".contains(first) {
            (Token::Symbol(first), 1)
        } else {
            return Err(fault(source, start..start + first.len_utf8(), format!("a formula cannot hold {first:?}"))
                .help("put a column name with such characters in `backticks`"));
        };
        tokens.push((token, start..start + length));
        if tokens.len() > MOST_TOKENS {
            return Err(BadInput::new(format!("the formula is over the limit of {MOST_TOKENS} names and symbols")));
        }
        rest = rest[length..].trim_start();
    }
    tokens.push((Token::End, source.len()..source.len()));
    Ok(tokens)
}

pub(super) fn parse(source: &str) -> Result<Expr, BadInput> {
    let mut parser = Parser { source, tokens: tokens(source)?, next: 0 };
    let expr = parser.expression(0, 0)?;
    match parser.peek() {
        Token::End => Ok(expr),
        _ => Err(parser.unexpected("an operator such as `+`").help("put a column name that has spaces in `backticks`")),
    }
}

struct Parser<'a> {
    source: &'a str,
    tokens: Vec<(Token, Range<usize>)>,
    next: usize,
}

const UNARY: u8 = 5;

fn precedence(symbol: char) -> Option<u8> {
    [("~", 1), ("+-", 2), ("*/", 3), (":", 4), ("^", 6)]
        .iter()
        .find(|(symbols, _)| symbols.contains(symbol))
        .map(|found| found.1)
}

impl Parser<'_> {
    fn peek(&self) -> &Token {
        &self.tokens[self.next].0
    }

    fn eat(&mut self, symbol: char) -> bool {
        let found = *self.peek() == Token::Symbol(symbol);
        self.next += usize::from(found);
        found
    }

    fn unexpected(&self, expected: &str) -> BadInput {
        fault(self.source, self.tokens[self.next].1.clone(), format!("the formula needs {expected} here"))
    }

    fn since(&self, start: usize, node: Node) -> Expr {
        Expr { node, span: start..self.tokens[self.next - 1].1.end }
    }

    fn expression(&mut self, above: u8, depth: usize) -> Result<Expr, BadInput> {
        if depth > MOST_DEPTH {
            return Err(BadInput::new(format!("the formula is nested deeper than the limit of {MOST_DEPTH}")));
        }
        let mut left = self.operand(depth)?;
        while let &Token::Symbol(symbol) = self.peek()
            && let Some(level) = precedence(symbol).filter(|&level| level > above)
        {
            self.next += 1;
            let right = self.expression(if symbol == '^' { UNARY } else { level }, depth + 1)?;
            left = self.since(left.span.start, Node::Binary(symbol, left.into(), right.into()));
        }
        Ok(left)
    }

    fn operand(&mut self, depth: usize) -> Result<Expr, BadInput> {
        let (token, span) = self.tokens[self.next].clone();
        if !matches!(token, Token::Name(_) | Token::Number(_) | Token::Symbol('-' | '+' | '(')) {
            return Err(self.unexpected("a column name"));
        }
        self.next += 1;
        let node = match token {
            Token::Number(number) => Node::Number(number),
            Token::Name(name) if self.eat('(') => Node::Call(name, self.arguments(depth)?),
            Token::Name(name) => Node::Name(name),
            Token::Symbol('-') => Node::Negative(self.expression(UNARY, depth + 1)?.into()),
            Token::Symbol('+') => return self.expression(UNARY, depth + 1),
            _ => {
                let inner = self.expression(1, depth + 1)?;
                self.close()?;
                Node::Parentheses(inner.into())
            }
        };
        Ok(self.since(span.start, node))
    }

    fn arguments(&mut self, depth: usize) -> Result<Vec<(Option<String>, Expr)>, BadInput> {
        let mut arguments = Vec::new();
        loop {
            let name = match &self.tokens[self.next..] {
                [(Token::Name(name), _), (Token::Symbol('='), _), ..] => Some(name.clone()),
                _ => None,
            };
            self.next += 2 * usize::from(name.is_some());
            arguments.push((name, self.expression(1, depth + 1)?));
            if !self.eat(',') {
                return self.close().map(|()| arguments);
            }
        }
    }

    fn close(&mut self) -> Result<(), BadInput> {
        if self.eat(')') { Ok(()) } else { Err(self.unexpected("`)`")) }
    }
}

/// As R prints it, which is how coefficients are named. It parses back to the same expression.
impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.node {
            Node::Name(name) => f.write_str(&quoted(name)),
            Node::Number(number) => write!(f, "{number}"),
            Node::Negative(inner) => write!(f, "-{inner}"),
            Node::Parentheses(inner) => write!(f, "({inner})"),
            Node::Binary(symbol @ ('^' | ':' | '/'), left, right) => write!(f, "{left}{symbol}{right}"),
            Node::Binary(symbol, left, right) => write!(f, "{left} {symbol} {right}"),
            Node::Call(function, arguments) => {
                let show = |(name, value): &(Option<String>, Expr)| match name {
                    Some(name) => format!("{} = {value}", quoted(name)),
                    None => value.to_string(),
                };
                write!(f, "{}({})", quoted(function), arguments.iter().map(show).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

fn quoted(name: &str) -> String {
    let plain =
        name.chars().all(is_name_part) && !name.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit());
    if plain { name.to_owned() } else { format!("`{name}`") }
}
