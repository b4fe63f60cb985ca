//! Births and deaths of large atoms, for moves with the labels summed out.
//!
//! A parent that is chosen by weight gives a share of it to a newborn. Each method gives the log
//! acceptance ratio less the likelihood, for a newborn that is drawn from the base measure.

use rand::RngExt;
use rand_distr::Open01;
use stickbreak_numerics::seeds::Rng;

use super::Summed;
use crate::variates::choose;

/// The log odds of a newborn's share of its parent's weight are logistic with this scale.
const SHARE_SPREAD: f64 = 1.7;

/// The Dirichlet processes that share one [`Summed`].
pub trait Processes<A> {
    fn concentration(&self, atom: &A) -> f64;

    /// True for two atoms of one process.
    fn are_kin(&self, _: &A, _: &A) -> bool {
        true
    }
}

/// The concentration of the only process.
impl<A> Processes<A> for f64 {
    fn concentration(&self, _: &A) -> f64 {
        *self
    }
}

impl<A> Summed<A> {
    /// The newborn is the last large atom.
    pub fn birth(
        &mut self,
        processes: &impl Processes<A>,
        newborn: impl FnOnce(&A, &mut Rng) -> A,
        rng: &mut Rng,
    ) -> Option<f64> {
        let (parent, mark) = (self.by_weight(None, rng), rng.sample::<f64, _>(Open01));
        let weight = self.large[parent].0 / (1.0 + (1.0 / mark - 1.0).powf(SHARE_SPREAD));
        self.large[parent].0 -= weight;
        (weight.min(self.large[parent].0) > self.threshold).then_some(())?;
        self.large.push((weight, newborn(&self.large[parent].1, rng)));
        Some(self.log_birth_ratio(processes, parent, self.large.len() - 1))
    }

    /// Also gives the atom that died.
    pub fn death(&mut self, processes: &impl Processes<A>, rng: &mut Rng) -> Option<(f64, A)> {
        let child = self.by_root_weight(rng);
        let parent = self
            .heirs(processes, child)
            .any(|weight| weight > 0.0)
            .then(|| choose(self.heirs(processes, child), rng))?;
        let log_ratio = -self.log_birth_ratio(processes, parent, child);
        self.large[parent].0 += self.large[child].0;
        Some((log_ratio, self.large.swap_remove(child).1))
    }

    /// Each atom's weight if it could be the child's parent, and else zero.
    fn heirs(&self, processes: &impl Processes<A>, child: usize) -> impl Iterator<Item = f64> + Clone {
        let is_heir = move |place: usize, atom: &A| place != child && processes.are_kin(atom, &self.large[child].1);
        self.large
            .iter()
            .enumerate()
            .map(move |(place, (weight, atom))| if is_heir(place, atom) { *weight } else { 0.0 })
    }

    /// Of the birth that leads to these atoms.
    fn log_birth_ratio(&self, processes: &impl Processes<A>, parent: usize, child: usize) -> f64 {
        let (total, roots) =
            self.large.iter().fold((0.0, 0.0), |sums, (weight, _)| (sums.0 + weight, sums.1 + weight.sqrt()));
        let (kept, given) = (self.large[parent].0, self.large[child].0);
        let tail = (given / kept).powf(1.0 / SHARE_SPREAD);
        let forward = (kept + given) / total * tail / ((1.0 + tail).powi(2) * SHARE_SPREAD);
        let backward = given.sqrt() / roots * kept / self.heirs(processes, child).sum::<f64>();
        (processes.concentration(&self.large[child].1) * backward / forward).ln()
    }
}
