//! A Dirichlet process mixture held as a partition of the rows: a toolbox that models call.
//!
//! An atom is a list of numbers that only its model can read. Only occupied atoms are held, so no
//! sampler here truncates G.

mod binned;
mod births;
mod scalar_normal;
mod split_merge;
mod stored;
mod summaries;
mod summed;
mod urn;

use nalgebra::DMatrix;
use rand::RngExt;
use stickbreak_input::NumberOr;
use stickbreak_numerics::seeds::Rng;

use crate::priors::{GammaPrior, draw_concentration, log_gamma_variate, unit_gamma};
use crate::variates::choose;
pub use births::Processes;
pub use scalar_normal::ScalarNormal;
pub use split_merge::Divisible;
pub use stored::{Stored, Weights};
pub use summaries::Summarised;
pub use summed::{BELL_RATE, Summable, Summed, bell, padded};
pub use urn::{CHUNK, Urn};

pub type Atom = Vec<f64>;

#[derive(Clone, Default)]
pub struct Partition {
    pub atoms: Vec<Atom>,
    /// Each atom's number of rows, which is never zero.
    pub counts: Vec<usize>,
    pub labels: Vec<u32>,
}

impl Partition {
    /// Drops the atoms that have no row.
    pub fn new(atoms: Vec<Atom>, labels: Vec<u32>) -> Self {
        let mut counts = vec![0; atoms.len()];
        labels.iter().for_each(|&label| counts[label as usize] += 1);
        let mut partition = Self { atoms, counts, labels };
        partition.drop_empty();
        partition
    }

    /// Groups the rows of `points` around at most `count` of them that lie far apart. The atoms are left empty.
    pub fn around_seeds(points: &DMatrix<f64>, count: usize, rng: &mut Rng) -> Self {
        let (mut labels, mut nearest) = (vec![0; points.nrows()], vec![1e200; points.nrows()]);
        let variances = points.row_variance();
        for label in 0..count as u32 {
            let (seed, mut distances) = (choose(nearest.iter().copied(), rng), vec![0.0; points.nrows()]);
            for (values, variance) in points.column_iter().zip(&variances) {
                distances
                    .iter_mut()
                    .zip(&values)
                    .for_each(|(sum, value)| *sum += (value - values[seed]).powi(2) / variance);
            }
            for (row, distance) in distances.into_iter().enumerate() {
                if distance < nearest[row] {
                    (labels[row], nearest[row]) = (label, distance);
                }
            }
        }
        Self::new(vec![Atom::new(); count], labels)
    }

    fn drop_empty(&mut self) {
        if !self.counts.contains(&0) {
            return;
        }
        let places =
            self.counts.iter().scan(0, |kept, &count| Some(std::mem::replace(kept, *kept + u32::from(count > 0))));
        let places: Vec<u32> = places.collect();
        self.labels.iter_mut().for_each(|label| *label = places[*label as usize]);
        let mut counts = self.counts.iter();
        self.atoms.retain(|_| counts.next() != Some(&0));
        self.counts.retain(|&count| count > 0);
    }

    pub fn atom_of(&self, row: usize) -> &Atom {
        &self.atoms[self.labels[row] as usize]
    }

    pub fn draw_concentration(&self, prior: NumberOr<GammaPrior>, current: f64, rng: &mut Rng) -> f64 {
        draw_concentration(prior, current, self.atoms.len(), self.labels.len() as u64, rng)
    }
}

/// The weights of atoms with these counts, and the weight of all the others together.
fn draw_weights(counts: impl Iterator<Item = usize>, concentration: f64, rng: &mut Rng) -> (Vec<f64>, f64) {
    let mut weights: Vec<f64> = counts.map(|count| rng.sample(unit_gamma(count as f64))).collect();
    let rest = if weights.is_empty() { 1.0 } else { log_gamma_variate(concentration, rng).exp() };
    let total = rest + weights.iter().sum::<f64>();
    weights.iter_mut().for_each(|weight| *weight /= total);
    (weights, rest / total)
}
