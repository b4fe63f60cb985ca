//! Draws a design's data, and knows their truth.

use std::sync::OnceLock;

use rand::RngExt;
use serde_json::Value;
use stickbreak_input::BadInput;
use stickbreak_numerics::seeds::{Key, Rng};
use stickbreak_numerics::special::invert;
use stickbreak_numerics::statistics::order_statistic;

use crate::design::{Design, is_straight};
use crate::error_law::ErrorLaw;
use crate::{Simulated, Simulator};

/// The built-in simulator, for a [`Design`].
#[derive(Debug)]
pub struct Generator {
    /// What it simulates.
    pub design: Design,
    /// The error law, and any that it turns into.
    laws: Vec<Shifted>,
    censoring_offset: OnceLock<f64>,
}

/// An error law, less its quantile at the design's level.
#[derive(Debug)]
struct Shifted {
    law: ErrorLaw,
    shift: f64,
    percentiles: OnceLock<Vec<f64>>,
}

impl Generator {
    /// Reads the keys of a study's `[data]`.
    pub fn read(value: &Value) -> Result<Self, BadInput> {
        let design = Design::read(value)?;
        let laws = [&design.error_law].into_iter().chain(design.errors_to.as_ref().map(|(law, _)| law));
        let shifted = |law: &ErrorLaw| Shifted {
            law: law.clone(),
            shift: law.quantile(design.quantile),
            percentiles: OnceLock::new(),
        };
        Ok(Self { laws: laws.map(shifted).collect(), design, censoring_offset: OnceLock::new() })
    }

    /// Each law, with its share of the rows at x.
    fn laws_at(&self, x: &[f64]) -> impl Iterator<Item = (&Shifted, f64)> + Clone {
        let along = |(low, high): (f64, f64)| ((x[0] - low) / (high - low)).clamp(0.0, 1.0);
        let later = if self.laws.len() > 1 { along(self.design.covariates[0].range()) } else { 0.0 };
        self.laws.iter().zip([1.0 - later, later])
    }

    /// The shifted error's density and cdf.
    fn error_at(&self, x: &[f64], error: f64) -> (f64, f64) {
        self.laws_at(x).fold((0.0, 0.0), |sums, (own, share)| {
            let (density, cdf) = own.law.at(error + own.shift);
            (sums.0 + share * density, sums.1 + share * cdf)
        })
    }

    fn draw_error(&self, x: &[f64], rng: &mut Rng) -> f64 {
        let is_later = self.laws_at(x).nth(1).is_some_and(|(_, share)| rng.random::<f64>() < share);
        let own = &self.laws[usize::from(is_later)];
        own.law.draw(rng) - own.shift
    }

    /// A row is censored when its error exceeds an independent copy plus this. With one law, the rate is the same at every x.
    fn censoring_offset(&self) -> f64 {
        *self.censoring_offset.get_or_init(|| {
            let mut rng = Key::new(0).with("censoring offset").stream(0);
            let gap = |row| {
                let x = [if self.laws.len() > 1 { self.design.covariates[0].draw(row, &mut rng) } else { 0.0 }];
                self.draw_error(&x, &mut rng) - self.draw_error(&x, &mut rng)
            };
            order_statistic((0..400_000).map(gap).collect(), 1.0 - self.design.censoring)
        })
    }

    fn location_and_spread(&self, x: &[f64]) -> (f64, f64) {
        let Design { coefficients, scale, curves, scale_curves, .. } = &self.design;
        (0..x.len()).fold((coefficients[0], scale[0]), |sums, at| {
            (sums.0 + coefficients[at + 1] * curves[at].at(x[at]), sums.1 + scale[at + 1] * scale_curves[at].at(x[at]))
        })
    }

    /// Of the line on which the shifted error has this value, if that is a line.
    fn coefficients_at(&self, error: f64) -> Option<Vec<f64>> {
        let Design { coefficients, scale, curves, scale_curves, .. } = &self.design;
        let is_line = is_straight(curves) && (error == 0.0 || (is_straight(scale_curves) && self.laws.len() == 1));
        is_line
            .then(|| coefficients.iter().zip(scale).map(|(coefficient, scale)| coefficient + scale * error).collect())
    }

    /// The true density of an uncensored y, given the covariates without the intercept.
    pub fn density(&self, x: &[f64], y: f64) -> f64 {
        let (location, spread) = self.location_and_spread(x);
        self.error_at(x, (y - location) / spread).0 / spread
    }
}

impl Simulator for Generator {
    fn generate(&self, rng: &mut Rng) -> Simulated {
        let n = self.design.n;
        let covariates: Vec<Vec<f64>> =
            self.design.covariates.iter().map(|law| (0..n).map(|row| law.draw(row, rng)).collect()).collect();
        let first = |row: usize| [covariates.first().map_or(0.0, |x1| x1[row])];
        let mut errors: Vec<f64> = (0..n).map(|row| self.draw_error(&first(row), rng)).collect();
        let observed = (self.design.censoring > 0.0).then(|| {
            let offset = self.censoring_offset();
            let censor = |(row, error): (usize, &mut f64)| {
                let limit = self.draw_error(&first(row), rng) + offset;
                let observed = *error <= limit;
                *error = error.min(limit);
                observed
            };
            errors.iter_mut().enumerate().map(censor).collect()
        });
        let mut x = Vec::new();
        let response = |(row, error): (usize, f64)| {
            x.clear();
            x.extend(covariates.iter().map(|column| column[row]));
            let (location, spread) = self.location_and_spread(&x);
            location + spread * error
        };
        Simulated { response: errors.into_iter().enumerate().map(response).collect(), covariates, observed }
    }

    fn covariates(&self) -> usize {
        self.design.covariates.len()
    }

    fn quantile(&self, x: &[f64], level: f64) -> f64 {
        let (location, spread) = self.location_and_spread(x);
        location
            + if level == self.design.quantile {
                0.0
            } else {
                spread * invert(|error| self.error_at(x, error).1, level)
            }
    }

    fn mean(&self, x: &[f64]) -> Option<f64> {
        let (location, spread) = self.location_and_spread(x);
        let error: Option<f64> = self.laws_at(x).map(|(own, share)| Some(share * (own.law.mean()? - own.shift))).sum();
        Some(location + spread * error?)
    }

    fn quantile_coefficients(&self, level: f64) -> Option<Vec<f64>> {
        (self.laws.len() == 1 || level == self.design.quantile)
            .then(|| self.coefficients_at(self.laws[0].law.quantile(level) - self.laws[0].shift))?
    }

    fn mean_coefficients(&self) -> Option<Vec<f64>> {
        (self.laws.len() == 1).then(|| self.coefficients_at(self.laws[0].law.mean()? - self.laws[0].shift))?
    }

    fn is_shift(&self) -> bool {
        self.laws.len() == 1 && self.design.scale[1..].iter().all(|&slope| slope == 0.0)
    }

    fn points(&self) -> &[Vec<f64>] {
        &self.design.points
    }

    fn percentiles(&self, x: &[f64]) -> Vec<[f64; 3]> {
        let (location, spread) = self.location_and_spread(x);
        let of_law = |(own, share): (&Shifted, f64)| {
            let errors = own.percentiles.get_or_init(|| {
                (0..100).map(|percent| own.law.quantile((f64::from(percent) + 0.5) / 100.0) - own.shift).collect()
            });
            errors
                .iter()
                .map(|&error| [location + spread * error, self.error_at(x, error).0 / spread, share / 100.0])
                .collect::<Vec<_>>()
        };
        self.laws_at(x).flat_map(of_law).collect()
    }
}
