//! A checked regression data set.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand_distr::Open01;
use stickbreak_input::{BadInput, Term, TermKind};
use stickbreak_numerics::linear::{column, residuals, take_rows, weighted_sum};
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::statistics::{mean, order_statistic, variance};
use stickbreak_numerics::vector::dot;

use crate::quantile_fit::QuantileFit;
use crate::standard::{Standard, orthonormalise};
use crate::{PredictiveLaw, ties};

/// A response that is known only to lie between two bounds, one of which may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Censored {
    /// Its place among the rows, from zero.
    pub row: usize,
    /// Minus infinity for a left-censored row.
    pub lower: f64,
    /// Infinity for a right-censored row.
    pub upper: f64,
}

impl Censored {
    /// A response that is known only to exceed `lower`.
    pub fn right(row: usize, lower: f64) -> Self {
        Self { row, lower, upper: f64::INFINITY }
    }

    /// True where both bounds are finite.
    pub fn is_interval(&self) -> bool {
        self.lower.is_finite() && self.upper.is_finite()
    }
}

/// A design of full rank, with its responses and their censoring.
pub struct Regression {
    /// The coefficients' names, such as `Intercept` and `sexmale`.
    pub names: Vec<String>,
    /// NaN stands for a missing covariate, which only a joint model takes.
    pub design: DMatrix<f64>,
    /// All but the intercept. Each column is a numeric term, unless these are replaced.
    pub terms: Vec<Term>,
    /// The covariate that the error law changes with, where the user has named one.
    pub varying: Option<Vec<f64>>,
    /// For a censored row, its finite bound or the middle of its interval.
    pub response: Vec<f64>,
    /// In the order of the rows.
    pub censored: Vec<Censored>,
    pub(crate) standard: Standard,
}

impl Regression {
    /// An intercept, if there is one, is the first column.
    pub fn new(
        names: Vec<String>,
        design: DMatrix<f64>,
        response: Vec<f64>,
        censored: Vec<Censored>,
    ) -> Result<Self, BadInput> {
        let (rows, width) = design.shape();
        if rows <= width {
            return Err(BadInput::new(format!("too few rows: {rows} for {width} coefficients"))
                .help(format!("at least {} complete rows are needed; add data, or drop terms", width + 1)));
        }
        check_size("the response", &response)?;
        let mut complete = design.clone();
        for (values, name) in complete.as_mut_slice().chunks_mut(rows).zip(&names) {
            fill_gaps(values);
            check_size(name, values)?;
        }
        if response.iter().all(|&y| y == response[0]) {
            return Err(BadInput::new(format!("the response is constant: every value is {}", response[0]))
                .help("check that the formula names the right column"));
        }
        let standard = Standard::new(complete, &response, &names)?;
        let term = |index| Term { columns: index..index + 1, kind: TermKind::Numeric };
        let terms = (usize::from(standard.has_intercept)..width).map(term).collect();
        Ok(Self { names, design, terms, varying: None, response, censored, standard })
    }

    /// The number of observations.
    pub fn rows(&self) -> usize {
        self.design.nrows()
    }

    /// The number of the design's columns.
    pub fn width(&self) -> usize {
        self.design.ncols()
    }

    /// A row of the design, and then any `varying` covariate.
    pub fn row(&self, row: usize) -> Vec<f64> {
        self.design.row(row).iter().copied().chain(self.varying.as_ref().map(|values| values[row])).collect()
    }

    /// The design's columns, but for the intercept.
    pub(crate) fn covariates(&self) -> Range<usize> {
        usize::from(self.standard.has_intercept)..self.width()
    }

    /// The least squares fit in standard coordinates, and the root mean square of its residuals.
    pub(crate) fn least_squares(&self) -> (DVector<f64>, f64) {
        let (standard, rows) = (&self.standard, self.rows() as f64);
        let beta = weighted_sum(&standard.x, &standard.y) / rows;
        let errors = residuals(&standard.y, &standard.x, beta.as_slice());
        (beta, (dot(&errors, &errors) / rows).sqrt().max(standard.rounding()))
    }

    /// A central line, and about the sd of its residuals. It is least squares', unless a wild response has dragged that away.
    pub(crate) fn rough_fit(&self) -> Result<(DVector<f64>, f64), BadInput> {
        let Standard { x, y, .. } = &self.standard;
        let [squares, median] = [self.least_squares().0, QuantileFit::new(x, y).at_level(0.5)?].map(|beta| {
            let spread = spread_of(residuals(y, x, beta.as_slice()), self.standard.rounding());
            (beta, spread)
        });
        Ok(if squares.1 > 2.0 * median.1 { median } else { squares })
    }

    /// The means and sds of the design's columns but for the intercept, over their known values.
    pub(crate) fn covariate_moments(&self) -> (Vec<f64>, Vec<f64>) {
        let moments = |index| {
            let known: Vec<f64> = column(&self.design, index).iter().copied().filter(|value| !value.is_nan()).collect();
            // Without an intercept, a column may be constant.
            (mean(&known), Some(variance(&known).sqrt()).filter(|&spread| spread > 0.0).unwrap_or(known[0].abs()))
        };
        self.covariates().map(moments).unzip()
    }

    /// Nothing for a row whose response is known exactly.
    pub fn censoring(&self, row: usize) -> Option<&Censored> {
        self.censored.binary_search_by_key(&row, |censored| censored.row).ok().map(|found| &self.censored[found])
    }

    /// The step to which the exact responses look rounded, where their ties are many.
    pub fn rounding_step(&self) -> Option<f64> {
        let exact = (0..self.rows()).filter(|&row| self.censoring(row).is_none());
        ties::rounding_step(exact.map(|row| self.response[row]).collect())
    }

    /// `beta[Intercept]`, `beta[x]`, ...
    pub fn coefficient_variables(&self) -> Vec<String> {
        self.names.iter().map(|name| format!("beta[{name}]")).collect()
    }

    /// Responses from the law at one draw, and covariates too if it models them.
    ///
    /// A censored row stays so if its new value is within its bounds.
    pub fn simulate(&self, law: &dyn PredictiveLaw, rng: &mut Rng) -> Result<Self, BadInput> {
        let (mut response, mut design) = (vec![0.0; self.rows()], self.design.clone());
        for (row, y) in response.iter_mut().enumerate() {
            let mut x = self.row(row);
            law.draw_covariates(&mut x, rng);
            law.quantile(&x, rng.sample(Open01), std::slice::from_mut(y));
            design.row_mut(row).iter_mut().zip(x).filter(|(cell, _)| !cell.is_nan()).for_each(|(cell, x)| *cell = x);
        }
        let mut censored = self.censored.clone();
        censored.retain(|bounds| bounds.lower < response[bounds.row] && response[bounds.row] < bounds.upper);
        censored.iter().for_each(|bounds| response[bounds.row] = self.response[bounds.row]);
        let simulated = Self::new(self.names.clone(), design, response, censored)?;
        Ok(Self { terms: self.terms.clone(), varying: self.varying.clone(), ..simulated })
    }

    /// One for a row whose response is known exactly, else zero.
    pub(crate) fn exact_indicators(&self) -> Vec<f64> {
        let mut exact = vec![1.0; self.rows()];
        self.censored.iter().for_each(|censored| exact[censored.row] = 0.0);
        exact
    }

    /// Refuses data in which some coefficient rests on censored rows alone.
    pub(crate) fn check_events(&self) -> Result<(), BadInput> {
        let mut bounded = vec![true; self.rows()];
        self.censored.iter().for_each(|censored| bounded[censored.row] = censored.is_interval());
        let events: Vec<usize> = (0..self.rows()).filter(|&row| bounded[row]).collect();
        let fault = match events.len() {
            count if count == self.rows() => return Ok(()),
            count if count < self.width() => format!("there are only {count} for {} coefficients", self.width()),
            _ => match orthonormalise(take_rows(&self.design, &events), &self.names) {
                Ok(_) => return Ok(()),
                Err(collinear) => collinear.message,
            },
        };
        Err(BadInput::new(format!("the uncensored rows cannot determine every coefficient: {fault}"))
            .help("drop the term, merge levels that have no events, or give a Bayesian model a `beta` prior"))
    }
}

/// The sd of normal values, and for any others a figure that neither outliers nor many ties can upset.
pub(crate) fn spread_of(values: Vec<f64>, floor: f64) -> f64 {
    let [lower, middle, upper] = [0.1, 0.5, 0.9].map(|share| order_statistic(values.clone(), share));
    let untied: Vec<f64> = values.iter().map(|value| (value - middle).abs()).filter(|&gap| gap > floor).collect();
    ((upper - lower) / 2.56).max(if untied.is_empty() { floor } else { 0.1 * order_statistic(untied, 0.5) })
}

/// Puts the mean of the known values in place of the others.
fn fill_gaps(values: &mut [f64]) {
    if values.iter().any(|value| value.is_nan()) {
        let known: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
        let centre = if known.is_empty() { 0.0 } else { mean(&known) };
        values.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = centre);
    }
}

/// Keeps every square and product far from overflow and underflow.
fn check_size(name: &str, values: &[f64]) -> Result<(), BadInput> {
    let largest = values.iter().map(|value| value.abs().to_bits()).max().map_or(0.0, f64::from_bits);
    if largest == 0.0 || (1e-50..=1e50).contains(&largest) {
        return Ok(());
    }
    Err(BadInput::new(format!("the largest value of {name} is {largest:e}, outside the limits of 1e-50 and 1e50"))
        .help("change its units"))
}
