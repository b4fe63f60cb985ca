//! The algebra of a formula's right side: from `a * b - 1` to a list of terms.

use std::collections::{BTreeSet, HashSet};

use stickbreak_input::BadInput;

use super::MOST_COEFFICIENTS;
use super::syntax::{Expr, Node, fault};
use super::variable::Variable;

/// The variables that a term multiplies, by their place in [`Terms::variables`].
pub(super) type Term = BTreeSet<usize>;

pub(super) struct Terms<'a> {
    source: &'a str,
    /// The columns that a dot stands for.
    others: &'a [&'a str],
    pub variables: Vec<Variable>,
    pub intercept: bool,
    pub has_dot: bool,
}

impl<'a> Terms<'a> {
    /// Main effects come first, then interactions by their order.
    pub fn expand(expr: &Expr, source: &'a str, others: &'a [&'a str]) -> Result<(Self, Vec<Term>), BadInput> {
        let mut state = Self { source, others, variables: Vec::new(), intercept: true, has_dot: false };
        let mut terms = state.of(expr, true)?;
        terms.sort_by_key(Term::len);
        Ok((state, terms))
    }

    fn of(&mut self, expr: &Expr, adding: bool) -> Result<Vec<Term>, BadInput> {
        match &expr.node {
            Node::Number(number @ (0.0 | 1.0)) => {
                self.intercept = (*number == 1.0) == adding;
                Ok(Vec::new())
            }
            Node::Number(_) => Err(self.fault(expr, "only 0 and 1 can stand alone").help("put arithmetic inside I()")),
            Node::Name(name) if name == "." => {
                self.has_dot = true;
                let column = |name: &&str| Expr { node: Node::Name((*name).to_owned()), span: expr.span.clone() };
                limit(self.others.len())?;
                self.others.iter().map(|name| self.variable(&column(name))).collect()
            }
            Node::Name(_) | Node::Call(..) => Ok(vec![self.variable(expr)?]),
            Node::Parentheses(inner) => self.of(inner, adding),
            Node::Negative(inner) => self.of(inner, !adding).map(|_| Vec::new()),
            Node::Binary('^', base, power) => self.power(base, power, adding),
            Node::Binary('~', ..) => Err(self.fault(expr, "a formula has only one `~`")),
            Node::Binary(symbol, left, right) => {
                let (left, right) = (self.of(left, adding)?, self.of(right, adding != (*symbol == '-'))?);
                combine(*symbol, left, right)
            }
        }
    }

    fn power(&mut self, base: &Expr, power: &Expr, adding: bool) -> Result<Vec<Term>, BadInput> {
        let order = match power.node {
            Node::Number(order) if order >= 1.0 && order.fract() == 0.0 => order as usize,
            _ => {
                return Err(self
                    .fault(power, "the order of interactions must be a whole number")
                    .help("put arithmetic inside I()"));
            }
        };
        let terms = self.of(base, adding)?;
        if terms.len() == 1 && order > 1 {
            // R would drop the power without a word.
            return Err(self
                .fault(power, "in a formula `^` makes interactions, and one term has none")
                .help(format!("for a power, write I({base}^{order})")));
        }
        (1..order.min(terms.len())).try_fold(terms.clone(), |so_far, _| products(&terms, &so_far))
    }

    fn variable(&mut self, expr: &Expr) -> Result<Term, BadInput> {
        let variable = Variable::new(expr, self.source)?;
        let index = self.variables.iter().position(|known| known.label == variable.label).unwrap_or_else(|| {
            self.variables.push(variable);
            self.variables.len() - 1
        });
        Ok(Term::from([index]))
    }

    fn fault(&self, expr: &Expr, message: &str) -> BadInput {
        fault(self.source, expr.span.clone(), message)
    }
}

fn combine(symbol: char, left: Vec<Term>, right: Vec<Term>) -> Result<Vec<Term>, BadInput> {
    let more = match symbol {
        '-' => return Ok(left.into_iter().filter(|term| !right.contains(term)).collect()),
        ':' => return products(&left, &right),
        '*' => [right.clone(), products(&left, &right)?].concat(),
        '/' => products(&[left.iter().flatten().copied().collect()], &right)?,
        _ => right,
    };
    distinct(left.into_iter().chain(more))
}

fn products(left: &[Term], right: &[Term]) -> Result<Vec<Term>, BadInput> {
    distinct(left.iter().flat_map(|left| right.iter().map(move |right| left | right)))
}

fn distinct(terms: impl Iterator<Item = Term>) -> Result<Vec<Term>, BadInput> {
    let mut seen = HashSet::new();
    let terms: Vec<Term> = terms.filter(|term| seen.insert(term.clone())).take(MOST_COEFFICIENTS + 1).collect();
    limit(terms.len()).map(|()| terms)
}

pub(super) fn limit(count: usize) -> Result<(), BadInput> {
    if count <= MOST_COEFFICIENTS {
        return Ok(());
    }
    Err(BadInput::new(format!("the formula has more coefficients than the limit of {MOST_COEFFICIENTS}"))
        .help("drop terms, or merge levels"))
}
