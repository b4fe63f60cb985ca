//! The update of G with every row visited, for any kernel and any fitted values.

use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vectorised;

use super::{Kernel, Problem, RowSums};
use crate::dirichlet::{Measure, Proposal};
use crate::variates::log_uniform;

pub struct Errors<K> {
    pub measures: Vec<Measure>,
    pub rows: RowSums<K>,
    proposal: Proposal,
}

impl<K: Kernel> Errors<K> {
    pub fn new(problem: &Problem<K>, measures: Vec<Measure>) -> Self {
        Self { measures, rows: RowSums::new(problem), proposal: Proposal::default() }
    }

    /// Takes the exact rows' errors, and the bounded rows' fitted values.
    pub fn place(&mut self, problem: &Problem<K>, errors: &[f64], fitted: &[f64]) {
        let ((_, lowers, uppers), quantile, per_unit) = (&problem.bounded, problem.quantile, 1.0 / problem.unit);
        self.rows.distances.resize(errors.len(), 0.0);
        vectorised!(for (distance, &error) in self.rows.distances.iter_mut().zip(errors) {
            let own = if K::MEASURES.len() == 1 { Problem::<K>::distance(quantile, error) } else { error };
            *distance = (own * per_unit) as f32;
        });
        self.rows.set_bounds(
            lowers.iter().zip(uppers).zip(fitted).map(|((lower, upper), fitted)| (lower - fitted, upper - fitted)),
        );
    }

    pub fn log_likelihood(&mut self) -> f64 {
        self.rows.evaluate(self.measures.iter().map(|measure| &measure.large[..]))
    }

    /// Gives the log likelihood, unless a small atom has a row: the fitted values must then stay as they are.
    pub fn update(&mut self, problem: &Problem<K>, rng: &mut Rng) -> Option<f64> {
        let mut counts: Vec<_> = self.measures.iter().map(|measure| vec![0; measure.atoms().count()]).collect();
        self.rows.count_labels(&self.measures, &mut counts, rng);
        self.measures
            .iter_mut()
            .zip(&counts)
            .for_each(|(measure, counts)| measure.refresh(counts, &problem.process, rng));
        if self.measures.iter().any(|measure| measure.pinned) {
            return None;
        }
        let (before, root) = (self.log_likelihood(), problem.process.rows.sqrt());
        // Given their labels, many rows hold the weights still, and these moves must do more of the work.
        let is_cheap = K::IS_SMOOTH && problem.bounded.1.len() < 2 * root as usize;
        let moves = if is_cheap { (1.5 * root).clamp(8.0, 1000.0) } else { root.clamp(8.0, 60.0) } as usize;
        if !K::IS_SMOOTH || problem.exact.1.is_empty() {
            self.walk(problem, moves, rng);
            return Some(self.rows.log_likelihood);
        }
        // A run of moves on the grid is one proposal for the exact posterior (Liu, 2001, section 9.4).
        let mut rough =
            Self { measures: self.measures.clone(), rows: self.rows.binned(), proposal: Proposal::default() };
        let start = rough.log_likelihood();
        rough.walk(problem, moves, rng);
        std::mem::swap(&mut self.measures, &mut rough.measures);
        let after = self.log_likelihood();
        if (after - before) - (rough.rows.log_likelihood - start) > log_uniform(rng) {
            return Some(after);
        }
        self.measures = rough.measures;
        Some(before)
    }

    fn walk(&mut self, problem: &Problem<K>, moves: usize, rng: &mut Rng) {
        let (Self { measures, rows, proposal }, finest) = (self, 2.0 / problem.process.rows.sqrt());
        for index in 0..measures.len() {
            for _ in 0..moves {
                if measures[index].propose(&problem.process, finest, rng, proposal)
                    && rows.attempt(measures, index, proposal, log_uniform(rng) - proposal.log_ratio)
                {
                    measures[index].accept(proposal);
                }
            }
        }
    }
}
