//! R's model formulas, and the design matrices that `model.matrix` makes of them.

mod bases;
mod coding;
mod syntax;
mod terms;
mod variable;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stickbreak_input::{BadInput, Term as Columns, TermKind};

use crate::data::{Data, Request};
use coding::Coding;
use syntax::{Expr, Node, fault};
use terms::{Term, Terms};
pub use variable::Variable;

/// In one design.
pub const MOST_COEFFICIENTS: usize = 500;
/// Rows times coefficients.
pub const MOST_DESIGN_VALUES: usize = 200_000_000;

/// A parsed formula, before it has met any data.
pub struct Formula {
    source: String,
    /// What stands left of the tilde.
    pub response: Variable,
    right: Expr,
}

/// A formula's right side, with any dot filled in.
pub struct Predictors {
    variables: Vec<Variable>,
    terms: Vec<Term>,
    intercept: bool,
}

/// Everything that is needed to make the fitted design's columns for new rows.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Encoding {
    intercept: bool,
    terms: Vec<Vec<Factor>>,
    /// A numeric column that predictions need beside the design.
    pub varying: Option<String>,
}

/// One variable within one term.
#[derive(Clone, Debug, Deserialize, Serialize)]
struct Factor {
    variable: Variable,
    coding: Coding,
    every_level: bool,
}

impl Formula {
    /// From text such as `y ~ x + group`.
    pub fn parse(source: &str) -> Result<Self, BadInput> {
        let Node::Binary('~', left, right) = syntax::parse(source)?.node else {
            return Err(fault(source, 0..source.len(), "a formula needs a `~`").help("write it as \"y ~ x1 + x2\""));
        };
        let response = Variable::new(&left, source)?;
        if !matches!(response.expansion, variable::Expansion::Natural) {
            return Err(fault(source, left.span, "the response must be one numeric variable"));
        }
        let formula = Self { source: source.to_owned(), response, right: *right };
        formula.request().map(|_| formula)
    }

    /// The same formula for the logarithm of the response, unless that is a logarithm already.
    pub fn of_logarithm(&self) -> String {
        match self.response.label.split_once('(') {
            Some(("log" | "log2" | "log10" | "log1p", _)) => self.source.clone(),
            _ => format!("log({}) ~ {}", self.response.label, &self.source[self.right.span.clone()]),
        }
    }

    /// The columns to read.
    pub fn request(&self) -> Result<Request, BadInput> {
        // Two stand-ins let `.^2` expand before the columns are known.
        const STAND_INS: [&str; 2] = ["`1", "`2"];
        let (found, _) = Terms::expand(&self.right, &self.source, &STAND_INS)?;
        let columns = std::iter::once(&self.response).chain(&found.variables).flat_map(Variable::columns);
        let columns = columns.filter(|name| !STAND_INS.contains(name)).map(str::to_owned).collect();
        Ok(Request { columns, rest: found.has_dot, ..Request::default() })
    }

    /// A dot stands for every column but the response's and the `reserved` ones.
    pub fn predictors(&self, data: &Data, reserved: &[&str]) -> Result<Predictors, BadInput> {
        let taken = self.response.columns();
        let names = data.table.columns.iter().map(|(name, _)| name.as_str());
        let others: Vec<&str> = names.filter(|name| !taken.contains(name) && !reserved.contains(name)).collect();
        let (Terms { variables, intercept, .. }, terms) = Terms::expand(&self.right, &self.source, &others)?;
        if terms.is_empty() && !intercept {
            return Err(fault(&self.source, self.right.span.clone(), "the model has no terms"));
        }
        if terms.iter().flatten().any(|&index| variables[index].label == self.response.label) {
            return Err(fault(&self.source, self.right.span.clone(), "the response is on both sides of the formula"));
        }
        Ok(Predictors { variables, terms, intercept })
    }
}

impl Predictors {
    /// The data's columns that the terms use.
    pub fn columns(&self) -> Vec<&str> {
        distinct(self.terms.iter().flatten().flat_map(|&index| self.variables[index].columns()))
    }

    /// Learns levels, polynomials and knots from the rows. A column in `orders` is a factor with its levels in that order.
    pub fn encode(&self, data: &Data, orders: &BTreeMap<String, Vec<String>>) -> Result<Encoding, BadInput> {
        let mut lacks_constant = !self.intercept;
        let mut terms = Vec::new();
        for (place, term) in self.terms.iter().enumerate() {
            let mut factors = Vec::new();
            for &index in term {
                let variable = self.variables[index].clone();
                let coding = Coding::learn(&variable, data, variable.bare_column().and_then(|name| orders.get(name)))?;
                // A factor loses its reference level only where an earlier term makes up for it.
                let margin = term - &Term::from([index]);
                let covered = margin.is_empty() || self.terms[..place].iter().any(|earlier| margin.is_subset(earlier));
                let every_level =
                    matches!(coding, Coding::Levels(_)) && (std::mem::take(&mut lacks_constant) || !covered);
                factors.push(Factor { variable, coding, every_level });
            }
            terms.push(factors);
        }
        let is_smooth = |factor: &&Factor| matches!(factor.variable.expansion, variable::Expansion::Smooth);
        if let Some(factor) = terms.iter().filter(|term| term.len() > 1).flatten().find(is_smooth) {
            return Err(BadInput::new(format!("`{}` cannot be part of an interaction", factor.variable.label))
                .help("the model `joint-mixture` finds interactions itself"));
        }
        terms::limit(terms.iter().map(|term| width(term)).fold(usize::from(self.intercept), usize::saturating_add))?;
        let encoding = Encoding { intercept: self.intercept, terms, varying: None };
        let names = encoding.names();
        match names.iter().enumerate().find(|(place, name)| names[..*place].contains(name)) {
            Some((_, name)) => {
                Err(BadInput::new(format!("two coefficients would both be named `{name}`")).help("rename a column"))
            }
            None => Ok(encoding),
        }
    }
}

impl Factor {
    fn suffixes(&self) -> Vec<String> {
        self.coding.suffixes(self.every_level)
    }
}

fn width(term: &[Factor]) -> usize {
    term.iter().fold(1usize, |width, factor| width.saturating_mul(factor.suffixes().len()))
}

impl Encoding {
    /// Each term's columns in the design.
    pub fn terms(&self) -> Vec<Columns> {
        let mut end = usize::from(self.intercept);
        let describe = |term: &Vec<Factor>| {
            let kind = match (&term[1..], &term[0].coding, &term[0].variable.expansion) {
                ([], _, variable::Expansion::Smooth) => TermKind::Smooth,
                ([], Coding::Numeric, _) => TermKind::Numeric,
                ([], Coding::Levels(_), _) => TermKind::Factor,
                _ => TermKind::Derived,
            };
            end += width(term);
            Columns { columns: end - width(term)..end, kind }
        };
        self.terms.iter().map(describe).collect()
    }

    /// The coefficients' names, as R gives them.
    pub fn names(&self) -> Vec<String> {
        let of_term = |term: &Vec<Factor>| {
            let labels = |factor: &Factor| {
                factor.suffixes().iter().map(|suffix| format!("{}{suffix}", factor.variable.label)).collect()
            };
            cross(term.iter().map(labels), |left: &String, right| format!("{left}:{right}"))
        };
        self.intercept.then(|| "Intercept".to_owned()).into_iter().chain(self.terms.iter().flat_map(of_term)).collect()
    }

    /// The data's columns that the design needs.
    pub fn columns(&self) -> Vec<&str> {
        distinct(
            self.terms.iter().flatten().flat_map(|factor| factor.variable.columns()).chain(self.varying.as_deref()),
        )
    }

    /// Nothing where no column is `varying`.
    pub fn varying_values(&self, data: &Data) -> Result<Option<Vec<f64>>, BadInput> {
        self.varying.as_ref().map(|name| Variable::of_column(name).numbers(data)).transpose()
    }

    /// Whether a column is used as a factor.
    pub fn is_categorical(&self, column: &str) -> bool {
        let mut factors = self.terms.iter().flatten();
        factors.any(|factor| matches!(factor.coding, Coding::Levels(_)) && factor.variable.columns().contains(&column))
    }

    /// The design matrix, column after column. A missing value gives NaN.
    pub fn design(&self, data: &Data, rows: usize) -> Result<Vec<f64>, BadInput> {
        let size = rows * self.names().len();
        if size > MOST_DESIGN_VALUES {
            return Err(BadInput::new(format!(
                "rows times coefficients is {size}, over the limit of {MOST_DESIGN_VALUES}"
            )));
        }
        let mut values = Vec::with_capacity(size);
        values.resize(if self.intercept { rows } else { 0 }, 1.0);
        for term in &self.terms {
            let parts = term.iter().map(|factor| factor.coding.columns(&factor.variable, data, factor.every_level));
            let parts = parts.collect::<Result<Vec<_>, _>>()?;
            let columns = cross(parts.into_iter(), |left, right| left.iter().zip(right).map(|(a, b)| a * b).collect());
            columns.into_iter().for_each(|column| values.extend(column));
        }
        Ok(values)
    }
}

/// Every way to take one item of each part, with the first part changing fastest.
fn cross<T>(parts: impl Iterator<Item = Vec<T>>, join: impl Fn(&T, &T) -> T) -> Vec<T> {
    let join = &join;
    let both = |left: Vec<T>, right: Vec<T>| {
        right.iter().flat_map(|right| left.iter().map(move |left| join(left, right))).collect()
    };
    parts.reduce(both).unwrap_or_default()
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    names.filter(|name| seen.insert(*name)).collect()
}

/// A variable is stored as its label.
impl Serialize for Variable {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.label)
    }
}

impl<'de> Deserialize<'de> for Variable {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let label = String::deserialize(deserializer)?;
        syntax::parse(&label).and_then(|expr| Self::new(&expr, &label)).map_err(serde::de::Error::custom)
    }
}
