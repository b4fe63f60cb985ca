//! x'beta at every stored draw.

use nalgebra::DMatrix;
use stickbreak_numerics::linear::add_product;

use crate::Draws;

/// The coefficients, with a row for each draw.
#[derive(Clone)]
pub struct Locations(DMatrix<f64>);

impl Locations {
    /// The first `width` variables are the coefficients.
    pub fn new(draws: &Draws, width: usize) -> Self {
        Self(DMatrix::from_iterator(draws.count(), width, (0..width).flat_map(|index| draws.variable(index))))
    }

    pub fn at(&self, x: &[f64], out: &mut [f64]) {
        out.fill(0.0);
        add_product(out, 1.0, &self.0, &x[..self.0.ncols()]);
    }
}
