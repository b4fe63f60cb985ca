//! Simulated regression data with known true values.
//!
//! y = x'coefficients + (x'scale) e, where the chosen quantile of e is exactly zero. In either product,
//! a covariate may first pass through a curve.

mod covariates;
mod curves;
mod design;
mod error_law;
mod generator;

pub use design::Design;
pub use generator::Generator;

use serde_json::{Value, json};
use stickbreak_numerics::seeds::Rng;

/// One data set.
#[derive(Clone, Debug, PartialEq)]
pub struct Simulated {
    /// x1, x2, ...
    pub covariates: Vec<Vec<f64>>,
    /// One value for each row.
    pub response: Vec<f64>,
    /// False where the response is right-censored. Absent in a design without censoring.
    pub observed: Option<Vec<bool>>,
}

/// The source of one cell's data sets, and their truth. An `x` is the covariates, without an intercept.
pub trait Simulator: Send + Sync {
    /// The number of covariates.
    fn covariates(&self) -> usize;

    /// All chance must come from `rng`, or the study cannot be repeated.
    fn generate(&self, rng: &mut Rng) -> Simulated;

    /// The true quantile of y.
    fn quantile(&self, x: &[f64], level: f64) -> f64;

    /// The true mean of y, where there is one.
    fn mean(&self, _x: &[f64]) -> Option<f64> {
        None
    }

    /// The intercept and slopes of the quantile, where that is a line.
    fn quantile_coefficients(&self, _level: f64) -> Option<Vec<f64>> {
        None
    }

    /// The intercept and slopes of the mean, where that is a line.
    fn mean_coefficients(&self) -> Option<Vec<f64>> {
        None
    }

    /// True where x only moves the law of y, so that every quantile has the same slopes.
    fn is_shift(&self) -> bool {
        false
    }

    /// The values of x at which methods are scored. With none, they are scored on their coefficients.
    fn points(&self) -> &[Vec<f64>] {
        &[]
    }

    /// Values of y that stand for its law at x: each with the true density, and its share of the probability.
    fn percentiles(&self, _x: &[f64]) -> Vec<[f64; 3]> {
        Vec::new()
    }
}

/// Lets `"normal"` stand for `{ family = "normal" }`.
fn as_table(value: &Value) -> Value {
    if value.is_string() { json!({ "family": value }) } else { value.clone() }
}

fn one() -> stickbreak_input::Positive {
    stickbreak_input::Positive(1.0)
}

fn zero() -> stickbreak_input::Finite {
    stickbreak_input::Finite(0.0)
}
