//! Metropolis steps that are shaped by Newton's normal approximation at each point.

use nalgebra::{DMatrix, DVector};
use stickbreak_numerics::seeds::Rng;

use crate::variates::{log_uniform, normals};

pub struct Newton {
    pub point: DVector<f64>,
    pub log_density: f64,
    /// The lower Cholesky factor of the information.
    root: DMatrix<f64>,
    /// To the normal's mean, and whitened by `root`.
    step: DVector<f64>,
}

impl Newton {
    pub fn new(point: DVector<f64>, log_density: f64, root: DMatrix<f64>, mut gradient: DVector<f64>) -> Self {
        root.solve_lower_triangular_unchecked_mut(&mut gradient);
        Self { point, log_density, root, step: gradient }
    }

    /// A Crank-Nicolson proposal, which is always accepted where the normal is exact. A `reach` of one is a fresh draw.
    pub fn advance(&mut self, reach: f64, rng: &mut Rng, at: impl FnOnce(DVector<f64>) -> Option<Self>) {
        let pull = 1.0 - (1.0 - reach * reach).sqrt();
        let mut change = &self.step * pull + normals(self.point.len(), rng) * reach;
        self.root.tr_solve_lower_triangular_unchecked_mut(&mut change);
        let Some(moved) = at(&self.point + change) else { return };
        let log_flow = |from: &Self, to: &Self| {
            let scores = (from.root.tr_mul(&(&to.point - &from.point)) - &from.step * pull) / reach;
            from.log_density + from.root.diagonal().map(f64::ln).sum() - 0.5 * scores.norm_squared()
        };
        if log_flow(&moved, self) - log_flow(self, &moved) > log_uniform(rng) {
            *self = moved;
        }
    }
}
