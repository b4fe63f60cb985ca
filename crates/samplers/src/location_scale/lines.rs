//! Moves of the location's and the spread's lines together, by Newton's step with noise.
//!
//! While they move, the spread has an intercept of its own, which afterwards goes into the atoms.
//! So G's place and scale move with the slopes, which they would otherwise hold still.

use nalgebra::{DVector, Matrix2};
use stickbreak_numerics::linear::{add_product, residuals, weighted_gram, weighted_sum};
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vector::{dot, sum_by, sum_ln};
use stickbreak_numerics::vectorised;

use super::kernel::Errors;
use super::prior::Problem;
use crate::clusters::{ScalarNormal, Summed};
use crate::moves::Newton;
use crate::variates::{log_uniform, normals, size_between};

const NEWTON_MOVES: usize = 3;

/// In standard coordinates.
#[derive(Clone)]
pub struct Lines {
    pub location: DVector<f64>,
    /// Without its intercept, which is one.
    pub spread: DVector<f64>,
}

impl Problem<'_> {
    /// Each row's u and spread.
    pub fn errors(&self, y: &[f64], location: &[f64], spread: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let (mut errors, mut spreads) = (residuals(y, &self.data.standard.x, location), vec![0.0; y.len()]);
        add_product(&mut spreads, 1.0, &self.data.standard.x, spread);
        vectorised!(errors.iter_mut().zip(&spreads).for_each(|(error, spread)| *error /= spread));
        (errors, spreads)
    }

    /// The posterior around the location's coefficients followed by the spread's.
    fn local(&self, y: &[f64], point: DVector<f64>, atoms: &Summed<[f64; 2]>, base: &ScalarNormal) -> Option<Newton> {
        let (x, rows, width) = (&self.data.standard.x, y.len(), self.data.width());
        let (errors, spreads) = self.errors(y, &point.as_slice()[..width], &point.as_slice()[width..]);
        (sum_by(&spreads, |spread| f64::from(spread <= 0.0)) == 0.0).then_some(())?;
        let (kernel, scale) = (Errors::new(&errors, self.unit), point[width]);
        let (totals, mut of_location) = kernel.totals_and_scores(&atoms.large);
        // The atoms are scaled, and the spread's slopes divided, by its intercept; the powers of it are their Jacobians.
        let of_atom = |[mean, variance]: &[f64; 2]| {
            -0.5 * (scale * mean / base.sd).powi(2) - base.scale / (scale * scale * variance)
        };
        let powers = atoms.atoms().count() as f64 * (1.0 - 2.0 * base.shape) - width as f64;
        let log_prior = self.beta.log_density(&point.rows(0, width).into_owned())
            + self.log_spread_prior(&(point.rows_range(width + 1..) / scale))
            + atoms.atoms().map(of_atom).sum::<f64>()
            + powers * scale.ln();
        let log_density =
            atoms.log_likelihood_from(totals, &kernel, rows, None, f64::NEG_INFINITY) - sum_ln(&spreads) + log_prior;

        of_location.truncate(rows);
        let mut of_spread: Vec<f64> =
            of_location.iter().zip(&errors).map(|(score, error)| score * error - 1.0).collect();
        let (cross, rates) =
            (dot(&of_location, &of_spread), spreads.iter().map(|spread| 1.0 / spread).collect::<Vec<_>>());
        // One row more, of no particular error, keeps the information positive.
        let moments = Matrix2::new(
            dot(&of_location, &of_location) + (scale / self.unit).powi(2),
            cross,
            cross,
            dot(&of_spread, &of_spread) + 2.0,
        ) / rows as f64;
        let gram = weighted_gram(x, &rates.iter().map(|rate| rate * rate).collect::<Vec<_>>());
        let root = moments.kronecker(&gram).cholesky()?.unpack();
        let gradient = [&mut of_location, &mut of_spread].map(|scores| {
            scores.iter_mut().zip(&rates).for_each(|(score, rate)| *score *= rate);
            weighted_sum(x, scores)
        });
        Some(Newton::new(
            point,
            log_density,
            root,
            DVector::from_iterator(2 * width, gradient.iter().flatten().copied()),
        ))
    }

    pub fn newton_moves(
        &self,
        y: &[f64],
        lines: &mut Lines,
        atoms: &mut Summed<[f64; 2]>,
        base: &ScalarNormal,
        rng: &mut Rng,
    ) {
        let width = self.data.width();
        let start =
            DVector::from_iterator(2 * width, lines.location.iter().chain(&[1.0]).chain(&lines.spread).copied());
        let Some(mut current) = self.local(y, start, atoms, base) else { return };
        for _ in 0..NEWTON_MOVES {
            // The farther reaches suit a posterior that is nearly normal, and the nearer serve wherever it is not.
            let reach = size_between(0.7, 2.0, rng).min(1.0) * (4.0 / width as f64).min(1.0).powf(0.3);
            current.advance(reach, rng, |point| self.local(y, point, atoms, base));
        }
        // A few rows give a poor Newton step, above all where a spread nears zero. A plain random walk does not stick there.
        for _ in 0..(150 / y.len()).min(8) {
            let mut step = normals(2 * width, rng) * (size_between(0.3, 2.0, rng) / ((y.len() * width) as f64).sqrt());
            step.rows_mut(0, width).scale_mut(self.unit);
            let Some(moved) = self.local(y, &current.point + step, atoms, base) else { continue };
            if moved.log_density - current.log_density > log_uniform(rng) {
                current = moved;
            }
        }
        let scale = current.point[width];
        *lines = Lines {
            location: current.point.rows(0, width).into_owned(),
            spread: current.point.rows_range(width + 1..) / scale,
        };
        atoms.atoms_mut().for_each(|[mean, variance]| (*mean, *variance) = (*mean * scale, *variance * scale * scale));
    }
}
