//! Updates of the atoms given their rows.

use stickbreak_numerics::seeds::Rng;

use super::{Atom, Partition};

/// A kernel whose rows have a sufficient summary: a list of sums, the first of which is their number.
pub trait Summarised {
    fn summary_length(&self) -> usize;

    fn add(&self, summary: &mut [f64], row: usize);

    /// An atom from nearly its posterior given these rows.
    fn propose(&self, summary: &[f64], rng: &mut Rng) -> Atom;

    /// A Gibbs update of an atom given its rows.
    fn update(&self, summary: &[f64], atom: &mut Atom, rng: &mut Rng);
}

impl Partition {
    pub(super) fn summaries(&self, kernel: &impl Summarised) -> Vec<Vec<f64>> {
        let mut summaries = vec![vec![0.0; kernel.summary_length()]; self.atoms.len()];
        self.labels.iter().enumerate().for_each(|(row, &label)| kernel.add(&mut summaries[label as usize], row));
        summaries
    }

    /// Gives every cluster an atom that fits it, whatever it had.
    pub fn fit_atoms(&mut self, kernel: &impl Summarised, rng: &mut Rng) {
        self.atoms = self.summaries(kernel).iter().map(|summary| kernel.propose(summary, rng)).collect();
    }

    pub fn update_atoms(&mut self, kernel: &impl Summarised, rng: &mut Rng) {
        self.update_from(kernel, &self.summaries(kernel), rng);
    }

    pub(super) fn update_from(&mut self, kernel: &impl Summarised, summaries: &[Vec<f64>], rng: &mut Rng) {
        self.atoms.iter_mut().zip(summaries).for_each(|(atom, summary)| kernel.update(summary, atom, rng));
    }
}
