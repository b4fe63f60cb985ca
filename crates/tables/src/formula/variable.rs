//! One variable of a formula: arithmetic on columns, and how it is to be expanded.

use stickbreak_input::{BadInput, suggest};

use super::syntax::{Expr, Node, fault};
use crate::data::Data;

const MOST_DEGREE: f64 = 50.0;
const EXPANSIONS: [&str; 5] = ["factor", "as.factor", "poly", "ns", "s"];
type Function = (&'static str, fn(f64) -> f64);
const FUNCTIONS: [Function; 10] = [
    ("I", |x| x),
    ("log", f64::ln),
    ("log2", f64::log2),
    ("log10", f64::log10),
    ("log1p", f64::ln_1p),
    ("exp", f64::exp),
    ("sqrt", f64::sqrt),
    ("abs", f64::abs),
    ("sin", f64::sin),
    ("cos", f64::cos),
];

#[derive(Clone, Debug)]
enum Arithmetic {
    Column(String),
    Number(f64),
    Apply(fn(f64) -> f64, Box<Arithmetic>),
    Combine(fn(f64, f64) -> f64, Box<Arithmetic>, Box<Arithmetic>),
}

#[derive(Clone, Debug)]
pub(super) enum Expansion {
    /// Numbers stay as they are, and text becomes a factor.
    Natural,
    Factor,
    /// One numeric column, which a model may make into a smooth function.
    Smooth,
    Polynomial {
        degree: usize,
        raw: bool,
    },
    Spline {
        df: usize,
        knots: Option<Vec<f64>>,
    },
}

/// A column, or a function of columns.
#[derive(Clone, Debug)]
pub struct Variable {
    /// As R prints it.
    pub label: String,
    pub(super) expansion: Expansion,
    value: Arithmetic,
}

impl Variable {
    pub(super) fn new(expr: &Expr, source: &str) -> Result<Self, BadInput> {
        let (expansion, inner) = match &expr.node {
            Node::Call(function, arguments) if EXPANSIONS.contains(&function.as_str()) => {
                (expansion(function, &arguments[1..], expr, source)?, &arguments[0].1)
            }
            _ => (Expansion::Natural, expr),
        };
        let variable = Self { label: expr.to_string(), expansion, value: arithmetic(inner, source)? };
        if variable.columns().is_empty() {
            return Err(fault(source, expr.span.clone(), "this term uses no column"));
        }
        Ok(variable)
    }

    pub(super) fn of_column(name: &str) -> Self {
        Self { label: name.to_owned(), expansion: Expansion::Natural, value: Arithmetic::Column(name.to_owned()) }
    }

    /// The data's columns that it uses, each once.
    pub fn columns(&self) -> Vec<&str> {
        let (mut columns, mut pending) = (Vec::new(), vec![&self.value]);
        while let Some(value) = pending.pop() {
            match value {
                Arithmetic::Column(name) if !columns.contains(&name.as_str()) => columns.push(name.as_str()),
                Arithmetic::Column(_) | Arithmetic::Number(_) => {}
                Arithmetic::Apply(_, inner) => pending.push(inner),
                Arithmetic::Combine(_, left, right) => pending.extend([&**right, &**left]),
            }
        }
        columns
    }

    /// The column, if there is no arithmetic on it.
    pub fn bare_column(&self) -> Option<&str> {
        if let Arithmetic::Column(name) = &self.value { Some(name) } else { None }
    }

    /// The values, which must be finite wherever the data are not missing.
    pub fn numbers(&self, data: &Data) -> Result<Vec<f64>, BadInput> {
        let values = evaluate(&self.value, data.table.rows(), &|name| Ok(data.numbers(name)?.into_owned()))?;
        let columns = self.columns();
        let missing = columns.iter().map(|name| data.is_missing(name)).collect::<Result<Vec<_>, _>>()?;
        match (0..values.len()).find(|&row| !values[row].is_finite() && !missing.iter().any(|missing| missing(row))) {
            None => Ok(values),
            Some(row) => {
                let problem = format!(
                    "{} is not a finite number at the value {}",
                    self.label,
                    data.column(columns[0])?.cell(row)
                );
                Err(data.fault(row, columns[0], problem).help("correct or empty the cell, or change the formula"))
            }
        }
    }

    /// For a variable of one column, its value at each of these values of that column.
    pub fn at(&self, values: &[f64]) -> Vec<f64> {
        evaluate(&self.value, values.len(), &|_| Ok(values.to_vec())).expect("every column is supplied")
    }
}

fn evaluate(
    value: &Arithmetic,
    rows: usize,
    column: &dyn Fn(&str) -> Result<Vec<f64>, BadInput>,
) -> Result<Vec<f64>, BadInput> {
    Ok(match value {
        Arithmetic::Column(name) => column(name)?,
        Arithmetic::Number(number) => vec![*number; rows],
        Arithmetic::Apply(function, inner) => evaluate(inner, rows, column)?.into_iter().map(function).collect(),
        Arithmetic::Combine(operator, left, right) => {
            let pairs = evaluate(left, rows, column)?.into_iter().zip(evaluate(right, rows, column)?);
            pairs.map(|(left, right)| operator(left, right)).collect()
        }
    })
}

fn arithmetic(expr: &Expr, source: &str) -> Result<Arithmetic, BadInput> {
    let inner = |expr| arithmetic(expr, source).map(Box::new);
    let refuse = |message: String| fault(source, expr.span.clone(), message);
    Ok(match &expr.node {
        Node::Name(name) => Arithmetic::Column(name.clone()),
        Node::Number(number) => Arithmetic::Number(*number),
        Node::Parentheses(value) => *inner(value)?,
        Node::Negative(value) => Arithmetic::Apply(|x| -x, inner(value)?),
        Node::Binary(symbol, left, right) => {
            let operator: fn(f64, f64) -> f64 = match symbol {
                '+' => |a, b| a + b,
                '-' => |a, b| a - b,
                '*' => |a, b| a * b,
                '/' => |a, b| a / b,
                '^' => f64::powf,
                _ => return Err(refuse(format!("`{symbol}` cannot be used in arithmetic"))),
            };
            Arithmetic::Combine(operator, inner(left)?, inner(right)?)
        }
        Node::Call(name, arguments) => match (FUNCTIONS.iter().find(|function| function.0 == name), &arguments[..]) {
            (Some((_, function)), [(None, value)]) => Arithmetic::Apply(*function, inner(value)?),
            (Some(_), _) => return Err(refuse(format!("`{name}` takes one argument"))),
            (None, _) if EXPANSIONS.contains(&name.as_str()) => {
                return Err(refuse(format!("`{name}` cannot stand inside another function")));
            }
            (None, _) if name == "Surv" => {
                return Err(refuse("`Surv` is not needed".into())
                    .help("write the time as the response, and name the status with --event"));
            }
            (None, _) => {
                let known: Vec<&str> = FUNCTIONS.iter().map(|function| function.0).chain(EXPANSIONS).collect();
                return Err(refuse(format!("unknown function `{name}`")).help(suggest(name, &known)));
            }
        },
    })
}

fn constant(expr: &Expr) -> Option<f64> {
    match &expr.node {
        Node::Number(number) => Some(*number),
        Node::Negative(inner) => constant(inner).map(|number| -number),
        _ => None,
    }
}

fn expansion(
    function: &str,
    options: &[(Option<String>, Expr)],
    call: &Expr,
    source: &str,
) -> Result<Expansion, BadInput> {
    let count =
        |expr| constant(expr).filter(|n| n.fract() == 0.0 && (1.0..=MOST_DEGREE).contains(n)).map(|n| n as usize);
    let flag = |expr: &Expr| {
        ["FALSE", "TRUE", "F", "T"].iter().position(|word| expr.to_string() == *word).map(|at| at % 2 == 1)
    };
    let knots = |expr: &Expr| match &expr.node {
        Node::Call(name, items) if name == "c" => items.iter().map(|(_, item)| constant(item)).collect(),
        _ => constant(expr).map(|knot| vec![knot]),
    };
    let options: Vec<(&str, &Expr)> =
        options.iter().map(|(name, value)| (name.as_deref().unwrap_or(""), value)).collect();
    let found = match (function, &options[..]) {
        ("factor" | "as.factor", []) => Some(Expansion::Factor),
        ("s", []) => Some(Expansion::Smooth),
        ("poly", [("" | "degree", degree)]) => count(degree).map(|degree| Expansion::Polynomial { degree, raw: false }),
        ("poly", [("" | "degree", degree), ("raw", raw)]) => {
            count(degree).zip(flag(raw)).map(|(degree, raw)| Expansion::Polynomial { degree, raw })
        }
        ("ns", [("" | "df", df)]) => count(df).map(|df| Expansion::Spline { df, knots: None }),
        ("ns", [("knots", list)]) => {
            knots(list).map(|knots| Expansion::Spline { df: knots.len() + 1, knots: Some(knots) })
        }
        _ => None,
    };
    found.ok_or_else(|| {
        fault(source, call.span.clone(), format!("`{function}` cannot take these arguments")).help(format!(
            "write factor(x), s(x), poly(x, 3), poly(x, 3, raw = TRUE), ns(x, df = 4) or ns(x, knots = c(1, 2)), with at most {MOST_DEGREE} columns"
        ))
    })
}
