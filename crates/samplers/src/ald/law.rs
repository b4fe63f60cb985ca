//! The asymmetric Laplace law of y given x, at each stored draw.

use stickbreak_numerics::vector::add_scaled;
use stickbreak_numerics::vectorised;

use super::likelihood::log_probability;
use crate::locations::Locations;
use crate::quantile_fit::check_loss;
use crate::{Draws, PredictiveLaw};

pub struct Law {
    quantile: f64,
    locations: Locations,
    sigmas: Vec<f64>,
    precisions: Vec<f64>,
    log_heights: Vec<f64>,
}

impl Law {
    pub fn new(quantile: f64, draws: &Draws) -> Self {
        let width = draws.width() - 1;
        let sigmas: Vec<f64> = draws.variable(width).collect();
        Self {
            quantile,
            locations: Locations::new(draws, width),
            precisions: sigmas.iter().map(|sigma| 1.0 / sigma).collect(),
            log_heights: sigmas.iter().map(|sigma| (quantile * (1.0 - quantile) / sigma).ln()).collect(),
            sigmas,
        }
    }
}

impl PredictiveLaw for Law {
    fn log_density(&self, x: &[f64], y: f64, out: &mut [f64]) {
        self.locations.at(x, out);
        let quantile = self.quantile;
        vectorised!(for ((value, precision), height) in out.iter_mut().zip(&self.precisions).zip(&self.log_heights) {
            *value = height - check_loss(y - *value, quantile) * precision;
        });
    }

    fn log_probability(&self, x: &[f64], lower: f64, upper: f64, out: &mut [f64]) {
        self.locations.at(x, out);
        let quantile = self.quantile;
        vectorised!(for (value, precision) in out.iter_mut().zip(&self.precisions) {
            *value = log_probability((lower - *value) * precision, (upper - *value) * precision, quantile);
        });
    }

    fn quantile(&self, x: &[f64], level: f64, out: &mut [f64]) {
        let p = self.quantile;
        let error = if level < p { (level / p).ln() / (1.0 - p) } else { ((1.0 - p) / (1.0 - level)).ln() / p };
        self.locations.at(x, out);
        add_scaled(out, error, &self.sigmas);
    }
}
