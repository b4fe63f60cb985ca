//! The update of G with every row visited, for any kernel and any fitted values.

use rand::RngExt;
use rand_distr::Exp1;
use stickbreak_numerics::seeds::Rng;

use super::{Kernel, Problem, RowSums};
use crate::dirichlet::{Measure, Proposal};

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
    pub fn place(
        &mut self,
        problem: &Problem<K>,
        errors: impl Iterator<Item = f64>,
        fitted: impl Iterator<Item = f64> + Clone,
    ) {
        let ((_, lowers, uppers), quantile, per_unit) = (&problem.bounded, problem.quantile, 1.0 / problem.unit);
        let distance = |error| if K::MEASURES.len() == 1 { Problem::<K>::distance(quantile, error) } else { error };
        self.rows.distances.clear();
        self.rows.distances.extend(errors.map(|error| (distance(error) * per_unit) as f32));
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
        self.log_likelihood();
        let (Self { measures, rows, proposal }, root) = (self, problem.process.rows.sqrt());
        for (index, measure) in measures.iter_mut().enumerate() {
            // Given their labels, many rows hold the weights still, and these moves must do more of the work.
            for _ in 0..root.clamp(8.0, 60.0) as usize {
                if measure.propose(&problem.process, 2.0 / root, rng, proposal)
                    && rows.try_changes(index, &proposal.changes, -proposal.log_ratio - rng.sample::<f64, _>(Exp1))
                {
                    measure.accept(proposal);
                }
            }
        }
        Some(rows.log_likelihood)
    }
}
