//! What a fit says of whole functions: its curve at the cell's points, its distance from the truth, and LPML.

use stickbreak_generators::Simulator;
use stickbreak_numerics::special::normal_quantile;
use stickbreak_numerics::statistics::mean;
use stickbreak_samplers::{Estimand, PredictiveLaw, Quote};

use super::source::Replicate;
use crate::fit::{cross_validate, line_and_reach, summarise_values};
use crate::sampling::Context;
use crate::{Error, LevelFit, Method};

/// They come last among a cell's variables.
pub const FUNCTIONS: [&str; 3] = ["quantile_error", "density_error", "lpml"];
/// A band needs more draws than a mean does.
const DRAWS: usize = 1000;
const DRAWS_FOR_MEANS: usize = 200;
const CURVE_ROWS: usize = 100;
const DENSITY_ROWS: usize = 5;

pub(super) struct Functions<'a> {
    pub replicate: &'a Replicate,
    pub method: &'a Method,
    pub level: &'a LevelFit,
}

impl Functions<'_> {
    /// With room for a value at each of its draws.
    fn law(&self, most: usize) -> Option<(Box<dyn PredictiveLaw>, Vec<f64>)> {
        let (bayesian, draws) = (self.method.model.bayesian()?, self.level.draws.as_ref()?.affordable(most));
        Some(((bayesian.law)(&self.replicate.data, self.level.quantile, &draws), vec![0.0; draws.count()]))
    }

    /// The fitted curve at these rows, as `predict` gives it.
    pub fn curve(&self, rows: &[Vec<f64>], with_bands: bool) -> Vec<Quote> {
        let (level, mass) = (self.level, self.method.level);
        if let Some(band) = &level.band {
            let coefficients: Vec<f64> = level.estimates[..band.nrows()].iter().map(|own| own.quote.estimate).collect();
            let quote = |(estimate, reach): (f64, f64)| Quote {
                estimate,
                se: reach / normal_quantile(0.5 + 0.5 * mass),
                lower: estimate - reach,
                upper: estimate + reach,
            };
            return rows.iter().map(|x| quote(line_and_reach(&coefficients, band, x))).collect();
        }
        let (law, mut values) =
            self.law(if with_bands { DRAWS } else { DRAWS_FOR_MEANS }).expect("a model without a band has draws");
        let at = |x: &Vec<f64>| {
            law.quantile(x, level.quantile, &mut values);
            let [estimate, se, lower, upper, ..] = summarise_values(&mut values, mass);
            Quote { estimate, se, lower, upper }
        };
        rows.iter().map(at).collect()
    }

    /// The [`FUNCTIONS`], with NaN for those that the model or the source of the data cannot give.
    pub fn measure(
        &self,
        truth: &[f64],
        simulator: Option<&dyn Simulator>,
        context: Context,
    ) -> Result<[f64; 3], Error> {
        let (Replicate { data, covariates, .. }, model, level) = (self.replicate, self.method.model, self.level);
        let own_row = |row: usize| covariates.iter().map(|column| column[row]).collect::<Vec<f64>>();
        let rows: Vec<_> = (0..if level.band.is_some() { data.rows() } else { data.rows().min(CURVE_ROWS) })
            .map(|row| data.row(row))
            .collect();
        let line = match simulator {
            Some(simulator) if model.estimand == Estimand::Mean => simulator.mean_coefficients(),
            Some(simulator) => simulator.quantile_coefficients(level.quantile),
            None => None,
        };
        let true_at = |row: usize| match (simulator, &line) {
            (_, Some(line)) => line[0] + line[1..].iter().zip(own_row(row)).map(|(slope, x)| slope * x).sum::<f64>(),
            (Some(simulator), None) => true_value(simulator, model.estimand, &own_row(row), level.quantile),
            (None, None) if truth.len() == data.width() && model.fits_lines() => {
                truth.iter().zip(&rows[row]).map(|(slope, x)| slope * x).sum()
            }
            (None, None) => f64::NAN,
        };
        let squares: Vec<f64> = self
            .curve(&rows, false)
            .iter()
            .enumerate()
            .map(|(row, fitted)| (fitted.estimate - true_at(row)).powi(2))
            .collect();
        let mut found = [mean(&squares).sqrt(), f64::NAN, f64::NAN];
        let (Some(bayesian), Some(draws)) = (model.bayesian(), &level.draws) else { return Ok(found) };
        found[2] = cross_validate(data, bayesian, level.quantile, draws, context)?.lpml();
        let (Some(simulator), Some((law, mut values))) = (simulator, self.law(DRAWS_FOR_MEANS)) else {
            return Ok(found);
        };

        // The integral of |fitted - true| is twice that of the shortfall, which is a mean under the true law.
        let (mut shortfall, mut weights) = (0.0, 0.0);
        for (row, x) in rows.iter().enumerate().take(if covariates.is_empty() { 1 } else { DENSITY_ROWS }) {
            let given = law.given(x);
            for [y, density, weight] in simulator.percentiles(&own_row(row)) {
                given.as_deref().unwrap_or(&*law).log_density(x, y, &mut values);
                let fitted = values.iter().map(|value| value.exp()).sum::<f64>() / values.len() as f64;
                (shortfall, weights) = (shortfall + weight * (1.0 - fitted / density).max(0.0), weights + weight);
            }
        }
        found[1] = 2.0 * shortfall / weights;
        Ok(found)
    }
}

/// What a method's curve estimates at x.
pub(super) fn true_value(simulator: &dyn Simulator, estimand: Estimand, x: &[f64], quantile: f64) -> f64 {
    if estimand == Estimand::Mean { simulator.mean(x).unwrap_or(f64::NAN) } else { simulator.quantile(x, quantile) }
}
