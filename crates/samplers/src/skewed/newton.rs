//! The update of a log-linear size given its rows and their signs, which is a nonlinear regression.
//!
//! At the edge of the covariates a size can be hundreds of sigmas, and a row there fixes it to a
//! few digits. So the step is shaped by the Gauss-Newton normal.

use nalgebra::{DMatrix, DVector};
use stickbreak_numerics::linear::{add_product, take_rows, weighted_gram, weighted_sum};
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vector::dot;

use super::prior::Problem;
use super::sampler::State;
use super::sizes::{LogLinear, exponentiate};
use crate::matrices::cholesky;
use crate::variates::{log_uniform, normals, size_between};

/// One atom's rows.
struct Rows {
    design: DMatrix<f64>,
    offsets: Vec<f64>,
    /// Each row's lean times the unit, and its error, in sigmas.
    leans: Vec<f64>,
    errors: Vec<f64>,
}

struct Newton {
    parameters: DVector<f64>,
    log_density: f64,
    /// Of the information.
    root: DMatrix<f64>,
    /// To the normal's mean, and whitened by `root`.
    step: DVector<f64>,
}

impl Rows {
    fn newton(&self, parameters: DVector<f64>) -> Newton {
        let mut shifts = self.offsets.clone();
        add_product(&mut shifts, 1.0, &self.design, parameters.as_slice());
        exponentiate(&mut shifts);
        shifts.iter_mut().zip(&self.leans).for_each(|(shift, lean)| *shift *= lean);
        let noise: Vec<f64> = self.errors.iter().zip(&shifts).map(|(error, shift)| error - shift).collect();
        let times = |values: &[f64]| shifts.iter().zip(values).map(|(shift, value)| shift * value).collect::<Vec<_>>();
        let mut information = weighted_gram(&self.design, &times(&shifts));
        (0..parameters.len()).for_each(|index| information[(index, index)] += 1.0);
        let (root, mut step) = (cholesky(&information), weighted_sum(&self.design, &times(&noise)) - &parameters);
        root.solve_lower_triangular_unchecked_mut(&mut step);
        Newton { log_density: -0.5 * (dot(&noise, &noise) + parameters.norm_squared()), parameters, root, step }
    }

    /// A Crank-Nicolson proposal, which is always accepted where the normal is exact.
    fn update(&self, atom: &mut [f64], rng: &mut Rng) {
        let (from, spread) = (self.newton(DVector::from_column_slice(atom)), size_between(0.5, 1.0, rng));
        let pull = 1.0 - (1.0 - spread * spread).sqrt();
        let mut change = &from.step * pull + normals(atom.len(), rng) * spread;
        from.root.tr_solve_lower_triangular_unchecked_mut(&mut change);
        let to = self.newton(&from.parameters + change);
        let log_flow = |from: &Newton, to: &Newton| {
            let scores = (from.root.tr_mul(&(&to.parameters - &from.parameters)) - &from.step * pull) / spread;
            from.log_density + from.root.diagonal().map(f64::ln).sum() - 0.5 * scores.norm_squared()
        };
        if log_flow(&to, &from) - log_flow(&from, &to) > log_uniform(rng) {
            atom.copy_from_slice(to.parameters.as_slice());
        }
    }
}

impl Problem<'_> {
    pub fn update_log_linear(&self, log_linear: &LogLinear, state: &mut State, leans: &[f64], rng: &mut Rng) {
        let (errors, per_sigma) = (self.errors(state), state.parameters.sigma2.sqrt().recip());
        let mut members: Vec<_> = state.partition.counts.iter().map(|&count| Vec::with_capacity(count)).collect();
        state.partition.labels.iter().enumerate().for_each(|(row, &label)| members[label as usize].push(row));
        for (atom, members) in state.partition.atoms.iter_mut().zip(&members) {
            let own = |values: &[f64], factor: f64| members.iter().map(|&row| values[row] * factor).collect();
            let rows = Rows {
                design: take_rows(&log_linear.design, members),
                offsets: own(&log_linear.offsets, 1.0),
                leans: own(leans, self.unit * per_sigma),
                errors: own(&errors, per_sigma),
            };
            rows.update(atom, rng);
        }
    }
}
