//! The exact check loss at a point near a centre, from only the rows that can have changed side.
//!
//! The loss is linear in beta while no residual changes sign, and a row that has changed side adds
//! its distance beyond the plane. In whitened coordinates each row needs a point of some least
//! length to do that. With rows in order of that length, a point touches only a prefix: about
//! sqrt(n k) rows in the posterior's bulk.

use nalgebra::DMatrix;
use stickbreak_numerics::linear::{row_norms, take_rows, weighted_sum};
use stickbreak_numerics::row_blocks::RowBlocks;
use stickbreak_numerics::vector::dot;

use super::likelihood::Problem;

const SHELLS: usize = 128;

pub struct ScreenedLoss {
    at_centre: f64,
    slope: Vec<f64>,
    crossings: RowBlocks,
    /// How many rows a point in each shell can reach.
    reachable: [usize; SHELLS],
    shells_per_unit: f64,
}

impl ScreenedLoss {
    /// `factor` takes a point to its change in beta from the centre, where the residuals are as given.
    pub fn new(problem: &Problem, residuals: &[f64], factor: &DMatrix<f64>) -> Self {
        let x = &problem.data.standard.x;
        let shells_per_unit = SHELLS as f64 / (2.0 * (factor.ncols() as f64).sqrt() + 8.0);
        let mut near: Vec<(usize, usize)> = (row_norms(x, factor).iter().enumerate())
            .map(|(row, norm)| ((residuals[row].abs() / norm * shells_per_unit) as usize, row))
            .filter(|&(shell, row)| shell < SHELLS && problem.exact[row] == 1.0)
            .collect();
        near.sort_unstable();
        let rows: Vec<usize> = near.iter().map(|&(_, row)| row).collect();
        let mut crossings = RowBlocks::new(factor.ncols());
        for (&row, slopes) in rows.iter().zip((take_rows(x, &rows) * factor).row_iter()) {
            let side = if residuals[row] < 0.0 { -1.0 } else { 1.0 };
            crossings.push(-residuals[row].abs(), slopes.iter().map(|slope| side * slope));
        }
        let pulls: Vec<f64> = (residuals.iter().zip(&problem.exact))
            .map(|(&residual, exact)| exact * (f64::from(residual < 0.0) - problem.quantile))
            .collect();
        Self {
            at_centre: problem.exact_loss(residuals),
            slope: factor.tr_mul(&weighted_sum(x, &pulls)).data.into(),
            crossings,
            reachable: std::array::from_fn(|shell| near.partition_point(|&(nearest, _)| nearest <= shell)),
            shells_per_unit,
        }
    }

    /// Nothing for a point beyond the last shell, which needs a pass over every row.
    #[inline]
    pub fn at(&self, point: &[f64], squared_norm: f64) -> Option<f64> {
        let rows = *self.reachable.get((squared_norm.sqrt() * self.shells_per_unit) as usize)?;
        Some((self.at_centre + dot(&self.slope, point) + self.crossings.sum_positive(rows, point)).max(0.0))
    }
}
