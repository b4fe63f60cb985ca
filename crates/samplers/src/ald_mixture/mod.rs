//! A scale mixture of asymmetric Laplace errors: M1 of Kottas and Krnjajić (2009).
//!
//! y = x'beta + e, where e has the density of `ald` with sigma drawn from G, and G is a Dirichlet
//! process. The check loss of an error is then a mixture of exponentials.

use nalgebra::DVector;
use rand::RngExt;
use rand_distr::Exp1;
use stickbreak_numerics::elementary::{exp, exp_negative_single};
use stickbreak_numerics::linear::residuals;
use stickbreak_numerics::seeds::Rng;

use crate::dirichlet::{Measure, Proposal};
use crate::moves::Learned;
use crate::priors::BetaPrior;
use crate::scale_mixture::{BELOW, Kernel, Law, PRIOR_KEYS, Problem, RowSums, Settings};
use crate::{Bayesian, Draw, Draws, Estimand, Fitting, Model, Question, Quotes, Regression, Sampler, score_intervals};

/// For each update of G, which costs far more.
const BETA_MOVES: usize = 3;

pub const MODEL: Model = Model {
    name: "ald-mixture",
    summary: "Linear quantile regression with a Dirichlet process scale mixture of asymmetric Laplace errors, and adjusted intervals",
    prior_keys: PRIOR_KEYS,
    estimand: Estimand::Quantile,
    of_logarithm: false,
    revision: 1,
    fitting: Fitting::Bayesian(Bayesian {
        check_prior: |prior, width| Settings::read(prior, width).map(drop),
        posterior: |data, quantile, prior| Ok(Box::new(Problem::<Exponential>::new(data, quantile, prior)?)),
        law: |quantile, draws| Box::new(Law::<Exponential>::new(quantile, draws)),
        left_out: None,
    }),
};

#[derive(Clone)]
pub struct Exponential;

impl Kernel for Exponential {
    const MEASURES: &[&str] = &[""];
    const TYPICAL_SCALE: f64 = 2.0;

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
    measure: Measure,
    rows: RowSums<Exponential>,
    proposal: Proposal,
}

impl Problem<'_, Exponential> {
    fn place(&self, beta: &DVector<f64>, rows: &mut RowSums<Exponential>) {
        let ((x, y), (bounded_x, lowers, uppers)) = (&self.exact, &self.bounded);
        let (quantile, per_unit) = (self.quantile, 1.0 / self.unit);
        rows.distances.clear();
        rows.distances.extend(
            residuals(y, x, beta.as_slice()).iter().map(|&error| (Self::distance(quantile, error) * per_unit) as f32),
        );
        let shifts = residuals(&vec![0.0; lowers.len()], bounded_x, beta.as_slice());
        rows.set_bounds(
            lowers.iter().zip(uppers).zip(&shifts).map(|((lower, upper), shift)| (lower + shift, upper + shift)),
        );
    }

    fn update_measure(&self, state: &mut State, rng: &mut Rng) {
        let State { beta, measure, rows, proposal } = state;
        self.place(beta.value(), rows);
        let mut counts = [vec![0; measure.atoms().count()]];
        rows.count_labels(std::slice::from_ref(measure), &mut counts, rng);
        measure.refresh(&counts[0], &self.process, rng);
        if measure.pinned {
            return;
        }
        rows.evaluate([&measure.large[..]]);
        // Given their labels, many rows hold the weights still, and these moves must do more of the work.
        for _ in 0..self.process.rows.sqrt().clamp(8.0, 60.0) as usize {
            if measure.propose(&self.process, 2.0 / self.process.rows.sqrt(), rng, proposal)
                && rows.try_changes(0, &proposal.changes, -proposal.log_ratio - rng.sample::<f64, _>(Exp1))
            {
                measure.accept(proposal);
            }
        }
        beta.rescore(rows.log_likelihood + self.beta.log_density(beta.value()));
    }
}

impl Sampler for Problem<'_, Exponential> {
    type State = State;

    fn warmup(&self) -> usize {
        120 + 20 * self.data.width()
    }

    fn start(&self, from: Option<Draw>, rng: &mut Rng) -> State {
        let (beta, mut measures) = self.starting_state(from, rng);
        let spreads = DVector::from_element(beta.len(), 1.5 * self.beta_spread());
        let beta = Learned::new(self.start.clone(), &spreads, &beta);
        State { beta, measure: measures.remove(0), rows: RowSums::new(self), proposal: Proposal::default() }
    }

    fn sweep(&self, state: &mut State, adapting: bool, rng: &mut Rng) {
        self.update_measure(state, rng);
        let State { beta, measure, rows, .. } = state;
        for _ in 0..if measure.pinned { 0 } else { BETA_MOVES } {
            beta.sweep(adapting, rng, |beta| {
                self.place(beta, rows);
                rows.evaluate([&measure.large[..]]) + self.beta.log_density(beta)
            });
        }
    }

    fn record(&self, state: &State, draws: &mut Draws) {
        self.store(state.beta.value(), std::slice::from_ref(&state.measure), state.measure.clusters as f64, draws);
    }
}
