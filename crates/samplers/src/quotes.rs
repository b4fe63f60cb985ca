//! Estimates and intervals to report.

use crate::Regression;
use nalgebra::{DMatrix, DVector};
use stickbreak_numerics::special::student_quantile;

/// The quantile level to estimate, and the probability that an interval should hold.
#[derive(Clone, Copy, Debug)]
pub struct Question {
    /// Between zero and one.
    pub quantile: f64,
    /// Such as 0.95.
    pub mass: f64,
}

/// What to report of one coefficient.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quote {
    /// The point estimate.
    pub estimate: f64,
    /// Its standard error, or NaN.
    pub se: f64,
    /// The interval's lower end: NaN for no interval, and infinite for an unbounded one.
    pub lower: f64,
    /// Its upper end.
    pub upper: f64,
}

/// What to report of all the coefficients.
pub struct Quotes {
    /// How the intervals were made.
    pub interval: &'static str,
    /// In the order of the design's columns.
    pub coefficients: Vec<Quote>,
    /// The band of a fitted value reaches the length of `x' band` to either side of it.
    pub band: DMatrix<f64>,
    /// Reasons why the intervals are only rough.
    pub warnings: Vec<String>,
}

impl Quote {
    /// An estimate with no standard error or interval.
    pub fn bare(estimate: f64) -> Self {
        Self { estimate, se: f64::NAN, lower: f64::NAN, upper: f64::NAN }
    }
}

impl Quotes {
    /// With no bands for the fitted values, which are then unbounded.
    pub fn new(interval: &'static str, coefficients: Vec<Quote>) -> Self {
        let band = DMatrix::from_element(coefficients.len(), coefficients.len(), f64::NAN);
        Self { interval, coefficients, band, warnings: Vec::new() }
    }

    /// Intervals on n - k degrees of freedom, from standard coefficients with covariance `root root'`.
    pub(crate) fn student(
        interval: &'static str,
        data: &Regression,
        beta: &DVector<f64>,
        root: &DMatrix<f64>,
        mass: f64,
    ) -> Self {
        let t = student_quantile(0.5 + 0.5 * mass, (data.rows() - data.width()) as f64);
        let (estimates, root) = (data.standard.user_coefficients(beta), &data.standard.to_user * root);
        let coefficients = estimates.iter().zip(root.row_iter()).map(|(&estimate, row)| {
            let se = row.norm();
            Quote { estimate, se, lower: estimate - t * se, upper: estimate + t * se }
        });
        Self { interval, coefficients: coefficients.collect(), band: root * t, warnings: Vec::new() }
    }
}
