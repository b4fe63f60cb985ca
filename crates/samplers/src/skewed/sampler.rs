//! The chain: moves with the signs summed out, and then a Gibbs sweep given them.

use serde_json::Value;
use stickbreak_input::NumberOr;
use stickbreak_numerics::seeds::Rng;

use super::likelihood::{Parameters, Point, View};
use super::prior::Problem;
use super::symmetry::{Settling, draw_theta};
use super::walker::Walker;
use super::{CONDITIONAL, DEPENDENT, PLAIN};
use crate::clusters::{Partition, Summed, Weights};
use crate::priors::{draw_concentration, draw_variance, prior_mean};
use crate::variates::{log_uniform, size_between};
use crate::{Averaged, Draw, Draws, Posterior, Quote, Sampler, ties};

/// Moves on binned errors, between two checks by the exact likelihood.
const RUN: usize = 40;
/// Exact moves in a sweep, where the errors cannot be binned.
const STEPS: usize = 60;
/// Updates given the labels in a sweep of log-linear sizes, whose other moves cost far more.
const ROUNDS: usize = 3;
/// Bins to one sigma.
const FINENESS: f64 = 2.5;

pub struct State {
    pub parameters: Parameters,
    pub partition: Partition,
    /// With the censored responses imputed.
    pub y: Vec<f64>,
    pub weights: Weights,
    pub symmetric_probability: f64,
    /// About the least sigma that warm-up met.
    pub low_sigma: f64,
    pub settling: Settling,
}

impl Problem<'_> {
    fn walk(&self, state: &State, view: &View, point: Point, rng: &mut Rng) -> (Point, f64) {
        let mut walker = Walker::new(self, view, point, state.settling);
        if self.kind == PLAIN && self.data.standard.has_intercept {
            let spacing = state.low_sigma / FINENESS * (200.0 / self.data.rows() as f64).powf(0.2);
            let binned = view.binned(spacing, &walker.point.sizes);
            run_binned(&mut walker, &binned, rng);
        } else {
            (0..if self.kind == DEPENDENT { STEPS / 2 } else { STEPS }).for_each(|_| walker.step(rng));
        }
        let probability = walker.draw_symmetry(rng);
        (walker.point, probability)
    }

    fn move_with_labels_summed(&self, state: &mut State, rng: &mut Rng) {
        let Parameters { alpha, tau, .. } = state.parameters;
        let mut sizes = Summed::new((size_between(0.4, 5.0, rng) / self.data.rows() as f64).min(0.05));
        sizes.include(
            &state.partition,
            alpha,
            |atom| Some(self.size(atom.to_vec())),
            |rng| self.size(self.draw_size(tau, rng)),
            rng,
        );
        let view = View::new(self, &state.y, &state.parameters.beta, None);
        let (point, probability) = self.walk(state, &view, Point { parameters: state.parameters.clone(), sizes }, rng);
        state.partition =
            point.sizes.relabel(&view.kernel(&point.parameters), self.data.rows(), |size| size.parameters.clone(), rng);
        (state.parameters, state.symmetric_probability) = (point.parameters, probability);
    }

    fn move_with_labels_fixed(&self, state: &mut State, rng: &mut Rng) {
        let (partition, rows) = (&state.partition, self.data.rows() as f64);
        let large = partition
            .atoms
            .iter()
            .zip(&partition.counts)
            .map(|(atom, &count)| (count as f64 / rows, self.size(vec![atom[0]])));
        let point = Point {
            parameters: state.parameters.clone(),
            sizes: Summed { large: large.collect(), ..Summed::new(0.0) },
        };
        let (point, probability) =
            self.walk(state, &View::new(self, &state.y, &state.parameters.beta, Some(partition)), point, rng);
        state.partition.atoms.iter_mut().zip(point.sizes.atoms()).for_each(|(atom, size)| atom[0] = size.parameters[0]);
        (state.parameters, state.symmetric_probability) = (point.parameters, probability);
    }

    fn store(
        &self,
        parameters: &Parameters,
        partition: &Partition,
        weights: &Weights,
        from_data: [f64; 2],
        draws: &mut Draws,
    ) {
        let (Parameters { beta, sigma2, theta, tau, alpha }, mut latent) = (parameters, Vec::new());
        match &self.log_linear {
            Some(own) => {
                weights.write(&own.base, partition.atoms.iter().map(|atom| own.coefficients(atom)), &mut latent)
            }
            None => {
                let bases: Vec<f64> = self.covariates.iter().flat_map(|base| base.values()).collect();
                weights.write(&bases, &partition.atoms, &mut latent);
            }
        }
        let (beta, tau) = (self.data.standard.user_coefficients(beta), (self.kind != DEPENDENT).then_some(*tau));
        let own =
            [*sigma2, *theta, *alpha].into_iter().chain(tau).chain([f64::from(*theta == 0.5), f64::from(*theta < 0.5)]);
        draws.push_with(beta.iter().copied().chain(own).chain(from_data), latent);
    }
}

fn run_binned<'a>(exact: &mut Walker<'a>, binned: &View<'a>, rng: &mut Rng) {
    let start = Point { parameters: exact.point.parameters.clone(), sizes: exact.point.sizes.on_grid() };
    let mut rough = Walker::new(exact.problem, binned, start, exact.settling);
    let before = rough.log_density;
    // A binned move costs the same at any number of rows, and the rest of a sweep does not.
    (0..RUN * (exact.problem.data.rows() / 400).clamp(1, 40)).for_each(|_| rough.step(rng));
    rough.point.sizes.pinned.clone_from(&exact.point.sizes.pinned);
    let end = Walker::new(exact.problem, exact.view, rough.point, exact.settling);
    if (end.log_density - exact.log_density) - (rough.log_density - before) > log_uniform(rng) {
        *exact = end;
    }
}

impl Sampler for Problem<'_> {
    type State = State;

    fn warmup(&self) -> usize {
        300
    }

    fn start(&self, from: Option<Draw>, rng: &mut Rng) -> State {
        match from {
            Some(draw) => self.resumed(draw, rng),
            None => self.dispersed(rng),
        }
    }

    fn sweep(&self, state: &mut State, adapting: bool, rng: &mut Rng) {
        state.settling.sweeps = if adapting { state.settling.sweeps.saturating_sub(1) } else { 0 };
        if self.kind == CONDITIONAL {
            self.move_with_labels_fixed(state, rng);
        } else {
            self.move_with_labels_summed(state, rng);
        }
        (0..if self.kind == DEPENDENT { ROUNDS } else { 1 }).for_each(|_| self.update_given_labels(state, rng));
        state.weights = Weights::draw(&state.partition.counts, state.parameters.alpha, rng);
        if adapting {
            state.low_sigma = state.parameters.sigma2.sqrt().min(1.01 * state.low_sigma);
        }
    }

    fn record(&self, state: &State, draws: &mut Draws) {
        let from_data = [state.symmetric_probability, state.partition.atoms.len() as f64];
        self.store(&state.parameters, &state.partition, &state.weights, from_data, draws);
    }
}

impl Posterior for Problem<'_> {
    fn variables(&self) -> Vec<String> {
        let own =
            ["sigma2", "theta", "alpha", "tau", "symmetric", "theta_below_half", "symmetric_probability", "clusters"];
        let own = own.into_iter().filter(|name| *name != "tau" || self.kind != DEPENDENT).map(String::from);
        self.data.coefficient_variables().into_iter().chain(own).collect()
    }

    fn prior(&self) -> Value {
        serde_json::json!(self.settings)
    }

    fn draw_prior(&self, rng: &mut Rng, draws: &mut Draws) {
        let parameters = Parameters {
            beta: self.beta.draw(rng),
            sigma2: draw_variance(self.sigma2, 0, 0.0, rng),
            theta: draw_theta(self.theta, rng),
            tau: draw_variance(self.tau, 0, 0.0, rng),
            alpha: draw_concentration(self.alpha, prior_mean(self.alpha), 0, 0, rng),
        };
        self.store(
            &parameters,
            &Partition::default(),
            &Weights::draw(&[], parameters.alpha, rng),
            [f64::NAN; 2],
            draws,
        );
    }

    fn findings(&self, mean: &dyn Fn(&str) -> Averaged, rng: &mut Rng) -> Vec<(&'static str, Quote)> {
        match self.theta {
            NumberOr::Prior(prior) if prior.symmetric > 0.0 => {
                self.bayes_factor(prior, mean("symmetric_probability"), mean("theta").ess.max(mean("sigma2").ess), rng)
            }
            _ => Vec::new(),
        }
    }

    fn warnings(&self) -> Vec<String> {
        ties::warning(self.data, self.bounds.len()).into_iter().collect()
    }
}
