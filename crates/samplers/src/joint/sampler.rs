//! The chain: labels from the urn, splits and merges, then the atoms, the imputed values and the base measure.

use std::f64::consts::TAU;

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use serde_json::Value;
use stickbreak_numerics::seeds::Rng;

use super::kernel::Kernel;
use super::law::{Given, Measure};
use super::prior::Base;
use super::problem::{Problem, Unknown};
use crate::clusters::{Partition, Stored, Weights};
use crate::matrices::{gram, inverse, packed_length, packed_row, unpack};
use crate::normal_mixture::{Mixtures, draw_component};
use crate::priors::{draw_concentration, prior_mean};
use crate::variates::truncated_normal;
use crate::{Draw, Draws, Posterior, PredictiveLaw, Sampler};

/// Updates of the whole state for each draw of G, which costs as much as one.
const ROUNDS: usize = 4;
/// With more, one round is long enough.
const MANY_ROWS: usize = 5000;

pub struct State {
    partition: Partition,
    base: Base,
    concentration: f64,
    weights: Weights,
    values: DMatrix<f64>,
}

impl Problem<'_> {
    fn kernel<'s>(&'s self, base: &'s Base, values: &'s DMatrix<f64>) -> Kernel<'s> {
        Kernel {
            layout: &self.layout,
            prior: &self.prior,
            base,
            values,
            levels: &self.levels,
            rounding: &self.rounding,
        }
    }

    /// Each unknown value, given the rest of its row and its cluster.
    fn impute(&self, state: &mut State, rng: &mut Rng) {
        for &Unknown { row, variable, lower, upper } in &self.unknown {
            let ((mean, root, ..), own) = (self.layout.parts(state.partition.atom_of(row)), state.values.row(row));
            let (mut pull, mut precision) = (0.0, 0.0);
            for factors in (variable..mean.len()).map(|index| packed_row(root, index)) {
                pull += factors[variable]
                    * factors
                        .iter()
                        .zip(own.iter())
                        .zip(mean)
                        .map(|((factor, value), mean)| factor * (value - mean))
                        .sum::<f64>();
                precision += factors[variable].powi(2);
            }
            state.values[(row, variable)] =
                truncated_normal(own[variable] - pull / precision, precision.sqrt().recip(), lower, upper, rng);
        }
    }

    /// A row's missing covariates start at their mean, so such a chain is not yet at the draw's posterior.
    fn resume(&self, draw: Draw, state: &mut State, rng: &mut Rng) {
        let (layout, dimension) = (&self.layout, self.layout.dimension());
        let (base, measure) =
            (&Stored::read(draw.latent).base[2..], Measure::of_draw(layout, self.data.rows(), draw, 0));
        let spread = unpack(&base[dimension..], dimension);
        let scale = inverse(&gram(&base[dimension + packed_length(dimension)..], dimension));
        state.base =
            self.prior.base(DVector::from_column_slice(&base[..dimension]), &spread * spread.transpose(), scale);
        let (mut labels, mut components) = (Vec::new(), Vec::new());
        for row in 0..self.data.rows() {
            let numbers = state.values.row(row).iter().take(dimension - 1).copied().collect();
            measure.condition(
                layout,
                &Given { numbers, ..Given::new(layout, &self.data.row(row)) },
                false,
                &mut components,
            );
            let (label, y) = draw_component(&components, self.data, row, rng);
            labels.push(label as u32);
            state.values[(row, dimension - 1)] = y;
        }
        state.partition = Partition::new(measure.atoms(layout).map(|(_, atom)| atom.to_vec()).collect(), labels);
        state.concentration = draw.scalars[0];
    }

    /// The draw's latent values, its G, and the mean of y under G.
    fn stored(
        &self,
        base: &Base,
        partition: &Partition,
        weights: &Weights,
        concentration: f64,
    ) -> (Vec<f64>, Measure, f64) {
        let mut latent = Vec::new();
        weights.write(&base.values, &partition.atoms, &mut latent);
        let (measure, last) = (
            Measure::new(&self.layout, self.data.rows(), concentration, Stored::read(&latent)),
            self.layout.numeric.len(),
        );
        let shift: f64 = measure
            .atoms(&self.layout)
            .map(|(log_weight, atom)| log_weight.exp() * (atom[last] - base.mean[last]))
            .sum();
        (latent, measure, base.mean[last] + shift)
    }
}

impl Sampler for Problem<'_> {
    type State = State;

    fn warmup(&self) -> usize {
        100
    }

    fn start(&self, from: Option<Draw>, rng: &mut Rng) -> State {
        let (base, values, concentration) =
            (self.prior.typical_base(), self.values.clone(), prior_mean(self.prior.alpha));
        let mut state =
            State { partition: Partition::default(), base, concentration, weights: Weights::default(), values };
        if let Some(draw) = from {
            self.resume(draw, &mut state, rng);
        } else {
            state.partition = Partition::around_seeds(&self.values, rng.random_range(2..16), rng);
            state.partition.fit_atoms(&self.kernel(&state.base, &state.values), rng);
        }
        state
    }

    fn sweep(&self, state: &mut State, _: bool, rng: &mut Rng) {
        for _ in 0..if self.data.rows() > MANY_ROWS { 1 } else { ROUNDS } {
            self.impute(state, rng);
            let kernel = self.kernel(&state.base, &state.values);
            state.partition.relabel(&kernel, state.concentration, rng);
            state.partition.split_merge_and_update(&kernel, state.concentration, rng);
            state.base = self.prior.draw_base(&state.base, &self.layout, &state.partition.atoms, rng);
            state.concentration = state.partition.draw_concentration(self.prior.alpha, state.concentration, rng);
        }
        state.weights = Weights::draw(&state.partition.counts, state.concentration, rng);
    }

    fn record(&self, state: &State, draws: &mut Draws) {
        let State { partition, base, concentration, weights, values } = state;
        let (latent, measure, response_mean) = self.stored(base, partition, weights, *concentration);
        let constant = -0.5 * values.len() as f64 * TAU.ln();
        let log_likelihood = constant + partition.log_likelihood(&self.kernel(base, values), &weights.occupied);
        let (mut scalars, mut components) =
            (vec![*concentration, response_mean, partition.atoms.len() as f64, log_likelihood], Vec::new());
        for (given, y) in &self.watched.0 {
            let (mut mixture, mut value) = (Mixtures::default(), [0.0]);
            measure.condition(&self.layout, given, true, &mut components);
            mixture.push_conditioned(&components);
            mixture.log_density(&[], *y, &mut value);
            scalars.push(value[0] + mixture.log_covariate_densities[0]);
            for &level in &self.watched.1 {
                mixture.quantile(&[], level, &mut value);
                scalars.push(value[0]);
            }
        }
        draws.push_with(scalars, latent);
    }
}

impl Posterior for Problem<'_> {
    fn variables(&self) -> Vec<String> {
        let at = |row| {
            [format!("log_density[{row}]")]
                .into_iter()
                .chain(self.watched.1.iter().map(move |level| format!("quantile[{row},{level}]")))
        };
        ["alpha", "response_mean", "clusters", "joint_log_likelihood"]
            .map(String::from)
            .into_iter()
            .chain((1..=3).flat_map(at))
            .collect()
    }

    fn prior(&self) -> Value {
        serde_json::json!(self.prior.settings)
    }

    fn draw_prior(&self, rng: &mut Rng, draws: &mut Draws) {
        let base = self.prior.draw_base(&self.prior.typical_base(), &self.layout, &[], rng);
        let concentration = draw_concentration(self.prior.alpha, prior_mean(self.prior.alpha), 0, 0, rng);
        let (latent, _, response_mean) =
            self.stored(&base, &Partition::default(), &Weights::draw(&[], concentration, rng), concentration);
        let scalars = [concentration, response_mean].into_iter().chain(std::iter::repeat(f64::NAN));
        draws.push_with(scalars.take(draws.width()), latent);
    }

    fn warnings(&self) -> Vec<String> {
        let advice = |name| {
            format!(
                "{name} has few distinct values, and is taken as a rounded number; if they are categories, write it in factor()"
            )
        };
        self.rounded.iter().map(advice).collect()
    }
}
