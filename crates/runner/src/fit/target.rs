//! What can be predicted, and its values and summary at one point.

use nalgebra::{DMatrix, DVectorView};
use serde::Deserialize;
use stickbreak_numerics::elementary::exp;
use stickbreak_numerics::statistics::{mean, quantile_pair, variance};
use stickbreak_numerics::vector::{add_scaled, dot};
use stickbreak_numerics::vectorised;
use stickbreak_samplers::PredictiveLaw;

/// A function of the law of y given x.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Target {
    /// A quantile of y.
    #[default]
    Quantile,
    /// The density of y.
    Density,
    /// The probability of y or less.
    Cdf,
    /// The probability of more than y.
    Survival,
    /// The mean of y.
    Mean,
    /// Of the response and the known covariates together.
    JointDensity,
    /// The density of the covariates, in a model that has one.
    CovariateDensity,
    /// The part of an additive fit that is due to the known covariates.
    Component,
}

impl Target {
    /// True where it is asked at values of the response.
    pub fn needs_response(self) -> bool {
        matches!(self, Self::Density | Self::Cdf | Self::Survival | Self::JointDensity)
    }
}

/// What to predict.
#[derive(Clone, Default)]
pub struct Prediction {
    /// Which function of the law of y given x.
    pub target: Target,
    /// Quantile levels, or values of the response on the formula's scale. By default the fitted level, or a grid.
    pub points: Vec<f64>,
    /// Draw from the prior instead.
    pub from_prior: bool,
    /// For a response log(column): take and give values in the column's own units.
    pub original_scale: bool,
    /// The probability of each band, if not the fit's.
    pub mass: Option<f64>,
    /// Use at most this many of the draws.
    pub draws: Option<usize>,
    /// Give a row for every draw instead of their summary.
    pub each_draw: bool,
}

/// Mean, sd, lower, upper, raw lower, raw upper.
pub(crate) type Band = [f64; 6];

/// False where the law does not give the target.
pub(super) fn evaluate(
    law: &dyn PredictiveLaw,
    prediction: &Prediction,
    x: &[f64],
    point: f64,
    out: &mut [f64],
) -> bool {
    let Prediction { target, original_scale, .. } = *prediction;
    let y = if original_scale { point.max(f64::MIN_POSITIVE).ln() } else { point };
    match target {
        Target::Mean => return law.mean(x, out),
        Target::Component => return law.component(x, out),
        Target::CovariateDensity | Target::JointDensity if !law.log_covariate_density(x, out) => return false,
        Target::CovariateDensity => {}
        Target::JointDensity => {
            let of_covariates = out.to_vec();
            law.log_density(x, y, out);
            add_scaled(out, 1.0, &of_covariates);
        }
        Target::Quantile => law.quantile(x, point, out),
        Target::Density => law.log_density(x, y, out),
        Target::Cdf => law.log_probability(x, f64::NEG_INFINITY, y, out),
        Target::Survival => law.log_probability(x, y, f64::INFINITY, out),
    }
    let log_slope = match target {
        Target::Quantile if !original_scale => return true,
        Target::Density | Target::JointDensity if original_scale && point <= 0.0 => f64::NEG_INFINITY,
        Target::Density | Target::JointDensity if original_scale => -y,
        _ => 0.0,
    };
    vectorised!(for value in out.iter_mut() {
        *value = if *value + log_slope < -700.0 { 0.0 } else { exp(*value + log_slope) };
    });
    true
}

pub(crate) fn summarise_values(values: &mut [f64], mass: f64) -> Band {
    if values.first().is_none_or(|value| value.is_nan()) {
        return [f64::NAN; 6];
    }
    let (mean, sd) = (mean(values), variance(values).sqrt());
    let (lower, upper) = quantile_pair(values, 0.5 - 0.5 * mass, mean, sd);
    [mean, sd, lower, upper, lower, upper]
}

pub(crate) fn line_and_reach(coefficients: &[f64], band: &DMatrix<f64>, x: &[f64]) -> (f64, f64) {
    let reach = band.tr_mul(&DVectorView::from_slice(x, x.len())).norm();
    (dot(x, coefficients), if reach.is_nan() { f64::INFINITY } else { reach })
}
