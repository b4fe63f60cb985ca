//! The sweep: labels and hyperparameters, then the edges and beta in turn, one coefficient's line at a time.

use nalgebra::DVector;
use stickbreak_numerics::linear::{column, residuals};
use stickbreak_numerics::seeds::Rng;

use super::Uniform;
use super::beta_moves::StepSize;
use super::steps::{Line, Place, Steps, count_labels};
use crate::dirichlet::{Atom, Measure, Proposal};
use crate::scale_mixture::{ABOVE, BELOW, Problem, RowSums, side_mass};
use crate::variates::log_uniform;
use crate::{Draw, Draws, Sampler};

/// On each line: up to this many turns of a slope move, some edge moves and an intercept move.
const ROUNDS: usize = 4;
const EDGE_MOVES: usize = 6;
/// An edge's place is seldom known to within fewer rows than this.
const FINEST_ROWS: f64 = 8.0;

pub struct State {
    /// Where the current line starts.
    pub beta: DVector<f64>,
    pub measures: Vec<Measure>,
    /// The coefficient that the line runs along.
    pub coordinate: usize,
    pub line: Line,
    pub place: Place,
    /// How many exact rows each side should have. Proposals use it, so it must not follow the state.
    pub side_rows: [f64; 2],
    /// The bounded rows' lower and upper errors, where the line starts.
    pub bounds: Vec<(f64, f64)>,
    pub current: Likelihood,
    pub spare: Likelihood,
    proposal: Proposal,
    pub slope_steps: Vec<StepSize>,
    pub shift_step: StepSize,
}

#[derive(Clone)]
pub struct Likelihood {
    pub steps: [Steps; 2],
    pub bounded: RowSums<Uniform>,
}

impl Likelihood {
    pub fn log(&self) -> f64 {
        self.steps[BELOW].log_likelihood + self.steps[ABOVE].log_likelihood + self.bounded.log_likelihood
    }
}

impl Problem<'_, Uniform> {
    /// The coefficients that move along lines. An intercept moves by shifts instead.
    fn slopes(&self) -> std::ops::Range<usize> {
        usize::from(self.data.standard.has_intercept)..self.data.width()
    }

    pub(super) fn beta_at(&self, state: &State, place: Place) -> DVector<f64> {
        let mut beta = state.beta.clone();
        beta[state.coordinate] += place.along;
        beta[0] += place.shift;
        beta
    }

    /// Puts the likelihood at this place and these atoms in `state.spare`.
    pub(super) fn evaluate(&self, state: &mut State, place: Place, atoms: [&[Atom]; 2]) {
        let State { line, spare, bounds, coordinate, .. } = state;
        for side in [BELOW, ABOVE] {
            spare.steps[side].fill(line, place, side, self.quantile, atoms[side], None);
        }
        let moves = column(&self.bounded.0, *coordinate).iter().map(|x| place.along * x + place.shift);
        spare
            .bounded
            .set_bounds(bounds.iter().zip(moves).map(|((lower, upper), moved)| (lower - moved, upper - moved)));
        spare.bounded.evaluate(atoms);
    }

    fn reevaluate(&self, state: &mut State) {
        let measures = std::mem::take(&mut state.measures);
        self.evaluate(state, state.place, [&measures[BELOW].large, &measures[ABOVE].large]);
        std::mem::swap(&mut state.current, &mut state.spare);
        state.measures = measures;
    }

    fn start_line(&self, state: &mut State) {
        state.beta = self.beta_at(state, state.place);
        state.place = Place::default();
        state.coordinate = self.slopes().find(|&next| next > state.coordinate).or(self.slopes().next()).unwrap_or(0);
        let ((x, y), (bounded_x, lowers, uppers), beta) = (&self.exact, &self.bounded, state.beta.as_slice());
        state.line = Line::new(&residuals(y, x, beta), column(x, state.coordinate), self.unit);
        state.bounds = residuals(lowers, bounded_x, beta).into_iter().zip(residuals(uppers, bounded_x, beta)).collect();
    }

    fn refresh(&self, state: &mut State, rng: &mut Rng) {
        let mut counts = count_labels(&state.line, &state.measures, rng);
        state.current.bounded.set_bounds(state.bounds.iter().copied());
        state.current.bounded.count_labels(&state.measures, &mut counts, rng);
        state
            .measures
            .iter_mut()
            .zip(counts)
            .for_each(|(measure, counts)| measure.refresh(&counts, &self.process, rng));
    }

    fn move_edge(&self, state: &mut State, side: usize, rng: &mut Rng) {
        let State { measures, line, place, current, spare, proposal, .. } = state;
        if !measures[side].propose(&self.process, (FINEST_ROWS / self.process.rows).min(0.3), rng, proposal) {
            return;
        }
        let (old, new) = (&mut current.steps[side], &mut spare.steps[side]);
        new.fill(line, *place, side, self.quantile, &proposal.atoms, Some(old));
        let needed = old.log_likelihood - new.log_likelihood - proposal.log_ratio + log_uniform(rng);
        if needed < f64::INFINITY && current.bounded.attempt(measures, side, proposal, needed) {
            std::mem::swap(old, new);
            measures[side].accept(proposal);
        }
    }
}

impl Sampler for Problem<'_, Uniform> {
    type State = State;

    fn warmup(&self) -> usize {
        150
    }

    fn start(&self, from: Option<Draw>, rng: &mut Rng) -> State {
        let (beta, measures) = self.starting_state(from, rng);
        let likelihood = Likelihood { steps: Default::default(), bounded: RowSums::new(self) };
        State {
            slope_steps: vec![StepSize::new(0.5 * self.beta_spread(), 0.15); beta.len()],
            shift_step: StepSize::new(self.beta_spread(), 0.25),
            beta,
            measures,
            side_rows: [BELOW, ABOVE].map(|side| side_mass(self.quantile, side) * self.exact.1.len() as f64),
            coordinate: 0,
            line: Line::default(),
            place: Place::default(),
            bounds: Vec::new(),
            current: likelihood.clone(),
            spare: likelihood,
            proposal: Proposal::default(),
        }
    }

    fn sweep(&self, state: &mut State, adapting: bool, rng: &mut Rng) {
        // More exact rows make the posterior rougher, so a sweep does more to stay worth storing.
        let visits = (self.exact.1.len() as f64 / 250.0).sqrt().round().max(1.0) as usize;
        for _ in 0..visits * self.slopes().len().max(1) {
            self.start_line(state);
            self.refresh(state, rng);
            if state.measures.iter().any(|measure| measure.pinned) {
                continue;
            }
            self.reevaluate(state);
            for _ in 0..ROUNDS.min(1 + self.data.rows() / 20) {
                if !self.slopes().is_empty() {
                    self.move_slope(state, adapting, rng);
                }
                (0..EDGE_MOVES).for_each(|turn| self.move_edge(state, turn % 2, rng));
                if self.data.standard.has_intercept {
                    self.move_intercept(state, adapting, rng);
                    (0..2 * (visits - 1).min(3)).for_each(|_| self.jump_intercept(state, rng));
                }
            }
        }
    }

    fn record(&self, state: &State, draws: &mut Draws) {
        let clusters = state.measures.iter().map(|measure| measure.clusters as f64).sum();
        self.store(&self.beta_at(state, state.place), &state.measures, clusters, draws);
    }
}
