//! Exact minimisers of the check loss.
//!
//! At large n only the rows near a rough fit go to the simplex. The others count through the sum
//! of their x, and their sides are checked afterwards (Portnoy and Koenker, 1997).

mod simplex;

use nalgebra::{DMatrix, DVector};
use stickbreak_input::BadInput;
use stickbreak_numerics::linear::{residuals, row_lengths, take_rows, weighted_sum};
use stickbreak_numerics::seeds::scatter;
use stickbreak_numerics::statistics::order_statistic;
use stickbreak_numerics::vector::sum_by;

pub use simplex::Unbounded;
use simplex::Vertex;

/// Up to this many rows, screening costs more than it saves.
const FEW_ROWS: usize = 1000;

#[inline(always)]
pub fn check_loss(residual: f64, quantile: f64) -> f64 {
    let (above, below) = (quantile * residual, (quantile - 1.0) * residual);
    if above > below { above } else { below }
}

pub fn mean_check_loss(residuals: &[f64], quantile: f64) -> f64 {
    sum_by(residuals, |residual| check_loss(residual, quantile)) / residuals.len() as f64
}

impl From<Unbounded> for BadInput {
    fn from(_: Unbounded) -> Self {
        Self::new("the check loss has no minimum at this quantile").help("choose a level further from 0 and 1")
    }
}

/// Rows in standard coordinates, ready for fits at any level.
pub struct QuantileFit<'a> {
    x: &'a DMatrix<f64>,
    y: &'a [f64],
    /// The responses, moved in their twelfth digit so that none are tied.
    untied: Vec<f64>,
    row_norms: Vec<f64>,
    pub column_sums: DVector<f64>,
}

impl<'a> QuantileFit<'a> {
    pub fn new(x: &'a DMatrix<f64>, y: &'a [f64]) -> Self {
        let sizes: Vec<f64> = y.iter().step_by(y.len() / 64 + 1).map(|y| y.abs()).filter(|&size| size > 0.0).collect();
        let typical = if sizes.is_empty() { sum_by(y, f64::abs) / y.len() as f64 } else { order_statistic(sizes, 0.5) };
        let untied = y.iter().enumerate().map(|(row, y)| y + 1e-12 * (y.abs() + typical) * scatter(row)).collect();
        let row_norms = row_lengths(x);
        Self { x, y, untied, row_norms, column_sums: weighted_sum(x, &vec![1.0; y.len()]) }
    }

    /// The regression quantile.
    pub fn at_level(&self, quantile: f64) -> Result<DVector<f64>, Unbounded> {
        let mut start = DVector::zeros(self.x.ncols());
        let mut band = self.y.len();
        if band > FEW_ROWS {
            let share = (self.x.ncols() as f64 / self.y.len() as f64).cbrt();
            let sample: Vec<usize> = (0..self.y.len()).filter(|&row| scatter(row) < share).collect();
            if 2 * sample.len() < band {
                let y: Vec<f64> = sample.iter().map(|&row| self.y[row]).collect();
                start = QuantileFit::new(&take_rows(self.x, &sample), &y).at_level(quantile)?;
                band = 2 * sample.len();
            }
        }
        self.solve(&(&self.column_sums * quantile), &start, band)
    }

    /// The plane for which the x below it add up to `target`, given a `start` that about `crossings` rows separate from it.
    pub fn at_target(
        &self,
        target: &DVector<f64>,
        start: &DVector<f64>,
        crossings: f64,
    ) -> Result<DVector<f64>, Unbounded> {
        let noise = (self.y.len() as f64 * self.x.ncols() as f64).sqrt();
        self.solve(target, start, (3.0 * crossings + 3.0 * noise) as usize)
    }

    fn solve(&self, target: &DVector<f64>, start: &DVector<f64>, mut band: usize) -> Result<DVector<f64>, Unbounded> {
        while self.y.len() > FEW_ROWS && 2 * band < self.y.len() {
            if let Some(vertex) = self.solve_in_band(target, start, band) {
                return Ok(self.through(vertex));
            }
            band *= 2;
        }
        Ok(self.through(simplex::solve(self.x, &self.untied, target, start)?))
    }

    /// Nothing, if the band proves too narrow.
    fn solve_in_band(&self, target: &DVector<f64>, start: &DVector<f64>, band: usize) -> Option<Vertex> {
        let first = residuals(&self.untied, self.x, start.as_slice());
        let distance = |row: usize| first[row].abs() / self.row_norms[row];
        let sample = (0..first.len()).step_by(band / 200 + 1).map(distance).collect();
        let reach = order_statistic(sample, band as f64 / first.len() as f64);
        // 1 above the band, -1 below it, 0 inside.
        let mut sides: Vec<f64> = (first.iter().zip(&self.row_norms))
            .map(|(&residual, norm)| f64::from(residual > reach * norm) - f64::from(residual < -reach * norm))
            .collect();
        let mut start = start.clone();
        loop {
            let rows: Vec<usize> = (0..sides.len()).filter(|&row| sides[row] == 0.0).collect();
            let below: Vec<f64> = sides.iter().map(|&side| f64::from(side < 0.0)).collect();
            let y: Vec<f64> = rows.iter().map(|&row| self.untied[row]).collect();
            let rest = target - weighted_sum(self.x, &below);
            let vertex = simplex::solve(&take_rows(self.x, &rows), &y, &rest, &start).ok()?;
            let mut strays = 0;
            for (side, residual) in sides.iter_mut().zip(residuals(&self.untied, self.x, vertex.beta.as_slice())) {
                if *side * residual < 0.0 {
                    *side = 0.0;
                    strays += 1;
                }
            }
            match strays {
                0 => return Some(Vertex { rows: vertex.rows.iter().map(|&inner| rows[inner]).collect(), ..vertex }),
                _ if strays > band => return None,
                _ => start = vertex.beta,
            }
        }
    }

    /// The plane through the vertex's rows at their true responses.
    fn through(&self, vertex: Vertex) -> DVector<f64> {
        if vertex.rows.len() < self.x.ncols() {
            return vertex.beta;
        }
        let y = DVector::from_iterator(vertex.rows.len(), vertex.rows.iter().map(|&row| self.y[row]));
        take_rows(self.x, &vertex.rows).lu().solve(&y).unwrap_or(vertex.beta)
    }
}
