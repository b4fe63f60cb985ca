//! A scale mixture of asymmetric Laplace errors: M1 of Kottas and Krnjajić (2009).
//!
//! y = x'beta + e, where e has the density of `ald` with sigma drawn from G, and G is a Dirichlet
//! process. The check loss of an error is then a mixture of exponentials.

use nalgebra::DVector;
use stickbreak_numerics::elementary::{exp, exp_negative_single};
use stickbreak_numerics::linear::{add_product, residuals};
use stickbreak_numerics::seeds::Rng;

use crate::moves::Learned;
use crate::priors::BetaPrior;
use crate::scale_mixture::{BELOW, Errors, Kernel, Law, PRIOR_KEYS, Problem, Settings};
use crate::{
    Bayesian, Covariates, Draw, Draws, Estimand, Fitting, Model, Question, Quotes, Regression, Sampler, score_intervals,
};

/// For each update of G, which costs far more.
const BETA_MOVES: usize = 3;

pub const MODEL: Model = Model {
    name: "ald-mixture",
    summary: "Linear quantile regression with a Dirichlet process scale mixture of asymmetric Laplace errors, and adjusted intervals",
    assumes: "a linear quantile. Its densities and raw intervals also need its error law",
    prior_keys: PRIOR_KEYS,
    estimand: Estimand::Quantile,
    covariates: Covariates::Linear,
    of_logarithm: false,
    revision: 2,
    fitting: Fitting::Bayesian(Bayesian {
        check_prior: |prior, width| Settings::read(prior, width).map(drop),
        posterior: |data, levels, prior| Ok(Box::new(Problem::<Exponential>::new(data, levels[0], prior)?)),
        law: |_, quantile, draws| Box::new(Law::<Exponential>::new(quantile, draws)),
        left_out: |_, _, _| None,
    }),
};

#[derive(Clone)]
pub struct Exponential;

impl Kernel for Exponential {
    const MEASURES: &[&str] = &[""];
    const TYPICAL_SCALE: f64 = 2.0;
    const IS_SMOOTH: bool = true;

    #[inline(always)]
    fn stretch(quantile: f64, side: usize) -> f64 {
        if side == BELOW { 1.0 - quantile } else { quantile }
    }

    #[inline(always)]
    fn density(distance: f64, rate: f64) -> f64 {
        rate * Self::tail(distance, rate)
    }

    #[inline(always)]
    fn shape(scaled_distance: f32) -> f32 {
        exp_negative_single(scaled_distance)
    }

    #[inline(always)]
    fn tail(distance: f64, rate: f64) -> f64 {
        // Products with anything smaller would be subnormal, which is very slow.
        exp(-(distance * rate).min(500.0))
    }

    fn adjusted(data: &Regression, question: Question, prior: &BetaPrior) -> Option<Quotes> {
        Some(score_intervals::quotes(data, question, Some(prior)))
    }
}

pub struct State {
    beta: Learned,
    errors: Errors<Exponential>,
}

impl Problem<'_, Exponential> {
    fn place(&self, beta: &DVector<f64>, errors: &mut Errors<Exponential>) {
        let ((x, y), (bounded_x, lowers, _)) = (&self.exact, &self.bounded);
        let mut fitted = vec![0.0; lowers.len()];
        add_product(&mut fitted, 1.0, bounded_x, beta.as_slice());
        errors.place(self, &residuals(y, x, beta.as_slice()), &fitted);
    }
}

impl Sampler for Problem<'_, Exponential> {
    type State = State;

    fn warmup(&self) -> usize {
        120 + 20 * self.data.width()
    }

    fn start(&self, from: Option<Draw>, rng: &mut Rng) -> State {
        let (beta, measures) = self.starting_state(from, rng);
        let spreads = DVector::from_element(beta.len(), 1.5 * self.beta_spread());
        let beta = Learned::new(self.start.clone(), &spreads, &beta);
        State { beta, errors: Errors::new(self, measures) }
    }

    fn sweep(&self, state: &mut State, adapting: bool, rng: &mut Rng) {
        let State { beta, errors } = state;
        self.place(beta.value(), errors);
        let Some(log_likelihood) = errors.update(self, rng) else { return };
        beta.rescore(log_likelihood + self.beta.log_density(beta.value()));
        for _ in 0..BETA_MOVES {
            beta.sweep(adapting, rng, |beta| {
                self.place(beta, errors);
                errors.log_likelihood() + self.beta.log_density(beta)
            });
        }
    }

    fn record(&self, state: &State, draws: &mut Draws) {
        self.store(state.beta.value(), &state.errors.measures, state.errors.measures[0].clusters as f64, draws);
    }
}
