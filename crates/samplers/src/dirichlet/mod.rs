//! A Dirichlet process over scales, with an inverse gamma base measure: a toolbox that models call.
//!
//! G is held as weighted atoms. Given how many rows each atom has, the unoccupied part is drawn
//! afresh until less than a millionth of one row's weight is left, so no number of atoms is fixed.
//!
//! Between those steps a model may move G with the labels summed out. Such moves see only the atoms
//! above a small threshold, and are made only when no row belongs to one of the others. Both
//! conditions survive the moves, so the posterior stays exact.

mod moves;
mod prior;

use rand::RngExt;
use stickbreak_numerics::seeds::Rng;

use crate::priors::{draw_concentration, log_gamma_variate, unit_gamma};
use crate::variates::log_uniform;
pub use moves::Proposal;
pub use prior::ProcessPrior;

/// In rows' worth of weight.
pub const LEFT_OVER: f64 = 1e-6;
/// About the share of sweeps in which a small atom has a row.
const SMALL: f64 = 0.03;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Atom {
    pub weight: f64,
    pub scale: f64,
}

#[derive(Clone)]
pub struct Measure {
    /// The atoms above the threshold, by increasing scale.
    pub large: Vec<Atom>,
    pub small: Vec<Atom>,
    pub threshold: f64,
    /// True while a small atom has a row.
    pub pinned: bool,
    pub concentration: f64,
    pub base_scale: f64,
    pub clusters: usize,
}

/// Breaks the next weight off what is `left`, or takes all of it once the rest would be below `least`.
pub fn break_stick(left: &mut f64, concentration: f64, least: f64, rng: &mut Rng) -> f64 {
    let after = Some(*left * (log_uniform(rng) / concentration).exp()).filter(|&after| after >= least).unwrap_or(0.0);
    std::mem::replace(left, after) - after
}

pub fn sort_by_scale(atoms: &mut [Atom]) {
    atoms.sort_unstable_by_key(|atom| atom.scale.to_bits());
}

impl Measure {
    /// Its first step must be to draw labels.
    pub fn from_atoms(mut large: Vec<Atom>, concentration: f64, base_scale: f64) -> Self {
        sort_by_scale(&mut large);
        Self { large, small: Vec::new(), threshold: 0.0, pinned: true, concentration, base_scale, clusters: 0 }
    }

    pub fn from_prior(prior: &ProcessPrior, rng: &mut Rng) -> Self {
        let mut measure = Self::from_atoms(Vec::new(), prior.centre().0, prior.centre().1);
        measure.refresh(&[], prior, rng);
        measure
    }

    /// The large atoms, then the small.
    pub fn atoms(&self) -> impl Iterator<Item = &Atom> + Clone {
        self.large.iter().chain(&self.small)
    }

    /// Draws the hyperparameters, the weights and the unoccupied atoms, given each atom's number of rows.
    pub fn refresh(&mut self, counts: &[u64], prior: &ProcessPrior, rng: &mut Rng) {
        let occupied = self.atoms().zip(counts).filter(|(_, count)| **count > 0);
        let occupied: Vec<Atom> =
            occupied.map(|(atom, &count)| Atom { weight: rng.sample(unit_gamma(count as f64)), ..*atom }).collect();
        self.clusters = occupied.len();
        self.concentration =
            draw_concentration(prior.concentration, self.concentration, occupied.len(), counts.iter().sum(), rng);
        self.base_scale = prior.draw_base_scale(self.base_scale, &occupied, rng);
        self.threshold = SMALL / (prior.rows * self.concentration.max(1.0));

        let unoccupied = if occupied.is_empty() { 1.0 } else { log_gamma_variate(self.concentration, rng).exp() };
        let total = unoccupied + occupied.iter().map(|atom| atom.weight).sum::<f64>();
        self.large.clear();
        self.small.clear();
        occupied.into_iter().for_each(|atom| self.add(Atom { weight: atom.weight / total, ..atom }));
        self.pinned = !self.small.is_empty();
        let mut left = unoccupied / total;
        while left > 0.0 {
            let weight = break_stick(&mut left, self.concentration, LEFT_OVER / prior.rows, rng);
            self.add(Atom { weight, scale: prior.draw_scale(self.base_scale, rng) });
        }
        sort_by_scale(&mut self.large);
    }

    fn add(&mut self, atom: Atom) {
        if atom.weight > self.threshold { &mut self.large } else { &mut self.small }.push(atom);
    }
}
