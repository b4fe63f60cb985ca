//! Functions of one covariate. Each is made for values from 0 to 1.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Curve {
    Linear,
    Quadratic,
    Sine,
    Bump,
    Step,
}

impl Curve {
    pub fn at(self, x: f64) -> f64 {
        match self {
            Self::Linear => x,
            Self::Quadratic => (2.0 * x - 1.0).powi(2),
            Self::Sine => (TAU * x).sin(),
            Self::Bump => (-50.0 * (x - 0.5).powi(2)).exp(),
            Self::Step => 1.0 / (1.0 + (10.0 - 20.0 * x).exp()),
        }
    }

    /// Bounds on its values, over this range of x.
    pub fn range(self, (low, high): (f64, f64)) -> (f64, f64) {
        match self {
            Self::Linear => (low, high),
            Self::Quadratic => (0.0, self.at(low).max(self.at(high))),
            Self::Sine => (-1.0, 1.0),
            Self::Bump | Self::Step => (0.0, 1.0),
        }
    }
}
