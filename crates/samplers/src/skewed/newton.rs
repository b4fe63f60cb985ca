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
use crate::moves::Newton;
use crate::variates::size_between;

/// One atom's rows.
struct Rows {
    design: DMatrix<f64>,
    offsets: Vec<f64>,
    /// Each row's lean times the unit, and its error, in sigmas.
    leans: Vec<f64>,
    errors: Vec<f64>,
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
        let log_density = -0.5 * (dot(&noise, &noise) + parameters.norm_squared());
        let gradient = weighted_sum(&self.design, &times(&noise)) - &parameters;
        Newton::new(parameters, log_density, cholesky(&information), gradient)
    }
}

impl Problem<'_> {
    pub fn update_log_linear(
        &self,
        log_linear: &LogLinear,
        state: &mut State,
        leans: &[f64],
        errors: &[f64],
        rng: &mut Rng,
    ) {
        let per_sigma = state.parameters.sigma2.sqrt().recip();
        let mut members: Vec<_> = state.partition.counts.iter().map(|&count| Vec::with_capacity(count)).collect();
        state.partition.labels.iter().enumerate().for_each(|(row, &label)| members[label as usize].push(row));
        for (atom, members) in state.partition.atoms.iter_mut().zip(&members) {
            let own = |values: &[f64], factor: f64| members.iter().map(|&row| values[row] * factor).collect();
            let rows = Rows {
                design: take_rows(&log_linear.design, members),
                offsets: own(&log_linear.offsets, 1.0),
                leans: own(leans, self.unit * per_sigma),
                errors: own(errors, per_sigma),
            };
            let mut current = rows.newton(DVector::from_column_slice(atom));
            current.advance(size_between(0.5, 1.0, rng), rng, |parameters| Some(rows.newton(parameters)));
            atom.copy_from_slice(current.point.as_slice());
        }
    }
}
