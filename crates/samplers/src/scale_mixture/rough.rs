//! The regression quantile, which gives a mixture its start and its unit.

use nalgebra::DVector;
use stickbreak_input::BadInput;
use stickbreak_numerics::linear::residuals;
use stickbreak_numerics::statistics::order_statistic;

use crate::quantile_fit::QuantileFit;
use crate::{Censored, Regression, ties};

pub struct RoughQuantile {
    /// In standard coordinates.
    pub start: DVector<f64>,
    pub residuals: Vec<f64>,
    /// Their median distance from zero.
    pub unit: f64,
    /// The censored rows, and any that are taken as rounded.
    pub bounds: Vec<Censored>,
}

impl RoughQuantile {
    pub fn new(data: &Regression, quantile: f64, distance: impl Fn(f64) -> f64) -> Result<Self, BadInput> {
        let (standard, floor) = (&data.standard, data.standard.rounding());
        let start = QuantileFit::new(&standard.x, &standard.y).at_level(quantile)?;
        let residuals = residuals(&standard.y, &standard.x, start.as_slice());
        let distances: Vec<f64> = residuals.iter().map(|&error| distance(error)).filter(|&own| own > floor).collect();
        let bounds = ties::bounds(data, data.rows() - distances.len());
        let unit = if distances.is_empty() { 1e3 * floor } else { order_statistic(distances, 0.5) };
        Ok(Self { start, residuals, unit, bounds })
    }
}
