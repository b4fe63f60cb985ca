//! The updates that are conjugate once the labels and the signs are known.

use rand::RngExt;
use stickbreak_numerics::elementary::exp;
use stickbreak_numerics::linear::{residuals, weighted_sum};
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vector::dot;
use stickbreak_numerics::vectorised;

use super::conditional::Clusters;
use super::likelihood::Parameters;
use super::prior::Problem;
use super::sampler::State;
use crate::priors::draw_variance;
use crate::variates::{normal, truncated_normal};

impl Problem<'_> {
    pub fn sizes_by_row(&self, state: &State) -> Vec<f64> {
        if let Some(log_linear) = &self.log_linear {
            return log_linear.by_row(&state.partition).into_iter().map(|size| self.unit * size).collect();
        }
        let sizes: Vec<_> = state.partition.atoms.iter().map(|atom| atom[0].exp()).collect();
        state.partition.labels.iter().map(|&label| sizes[label as usize]).collect()
    }

    /// Each row's theta or theta - 1. A censored response is drawn again with it.
    fn draw_leans(&self, state: &mut State, errors: &mut [f64], rng: &mut Rng) -> Vec<f64> {
        let (sizes, Parameters { theta, sigma2, .. }) = (self.sizes_by_row(state), state.parameters.clone());
        let mut leans: Vec<f64> = sizes.iter().map(|_| rng.random::<u32>().into()).collect();
        vectorised!(for ((lean, size), error) in leans.iter_mut().zip(&sizes).zip(&*errors) {
            let odds_down = (1.0 - theta) * exp(-size * (error + (0.5 - theta) * size) / sigma2);
            *lean = if *lean / 2f64.powi(32) * (theta + odds_down) < theta { theta } else { theta - 1.0 };
        });
        for bounds in &self.bounds {
            let (row, offset) = (bounds.row, self.data.standard.offset);
            let line = state.y[row] - errors[row];
            let mean = line + leans[row] * sizes[row];
            state.y[row] = truncated_normal(mean, sigma2.sqrt(), bounds.lower - offset, bounds.upper - offset, rng);
            errors[row] = state.y[row] - line;
        }
        leans
    }

    pub fn update_given_labels(&self, state: &mut State, rng: &mut Rng) {
        let mut errors = residuals(&state.y, &self.data.standard.x, state.parameters.beta.as_slice());
        let mut leans = self.draw_leans(state, &mut errors, rng);
        if let Some(log_linear) = &self.log_linear {
            self.update_log_linear(log_linear, state, &leans, &errors, rng);
        } else {
            let (clusters, alpha) = (Clusters::new(self, &state.parameters, &leans, &errors), state.parameters.alpha);
            if self.kind == super::CONDITIONAL {
                state.partition.relabel(&clusters, alpha, rng);
                state.partition.split_merge_and_update(&clusters, alpha, rng);
            } else {
                state.partition.update_atoms(&clusters, rng);
            }
            let squares = state.partition.atoms.iter().map(|atom| (2.0 * atom[0]).exp()).sum();
            state.parameters.tau = draw_variance(self.tau, state.partition.atoms.len(), squares, rng);
        }
        self.slide_theta(state, &mut leans, &errors, rng);
        let (x, rows, sizes) = (&self.data.standard.x, self.data.rows(), self.sizes_by_row(state));
        let shifted: Vec<f64> =
            state.y.iter().zip(&leans).zip(sizes).map(|((y, lean), size)| y - lean * size).collect();
        let (parameters, axes) = (&mut state.parameters, &self.beta_axes);
        let pull = weighted_sum(x, &shifted) / parameters.sigma2 + self.beta.root.tr_mul(&self.beta.offset);
        let rotated = axes.eigenvectors.tr_mul(&pull).zip_map(&axes.eigenvalues, |pull, prior| {
            let precision = prior.max(0.0) + rows as f64 / parameters.sigma2;
            pull / precision + normal(rng) / precision.sqrt()
        });
        parameters.beta = &axes.eigenvectors * rotated;
        let noise = residuals(&shifted, x, parameters.beta.as_slice());
        parameters.sigma2 = draw_variance(self.sigma2, rows, dot(&noise, &noise), rng);
        parameters.alpha = state.partition.draw_concentration(self.alpha, parameters.alpha, rng);
    }
}
