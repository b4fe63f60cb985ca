//! The normal kernel of the standardised errors u. An atom is a mean and a variance.

use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vector::TINY;
use stickbreak_numerics::vectorised;

use crate::clusters::{Atom, BELL_RATE, ScalarNormal, Summable, Summarised, Summed, bell, padded};

/// For moves with the labels summed out. Densities are in `unit`s.
pub struct Errors {
    values: Vec<f32>,
    rows: usize,
    unit: f64,
}

impl Errors {
    pub fn new(errors: &[f64], unit: f64) -> Self {
        let (mut values, per_unit) = (vec![0.0; padded(errors.len())], 1.0 / unit);
        vectorised!(values.iter_mut().zip(errors).for_each(|(value, error)| *value = (error * per_unit) as f32));
        Self { values, rows: errors.len(), unit }
    }

    /// A grid of this spacing in units, and how many rows each of its values stands for.
    pub fn binned(&self, atoms: &Summed<[f64; 2]>, spacing: f32) -> (Self, Vec<f64>) {
        let (values, counts) = atoms.grid(&self.values[..self.rows], spacing);
        (Self { rows: values.len(), values, unit: self.unit }, counts)
    }

    /// An atom's weighted height, and the rate and mean with which [`bell`] takes an error.
    fn terms(&self, weight: f64, [mean, variance]: &[f64; 2]) -> [f32; 3] {
        let rate = self.unit * BELL_RATE / variance.sqrt();
        [weight * rate, rate, mean / self.unit].map(|value| value as f32)
    }

    /// Each row's total under the large atoms, and the rate at which its logarithm falls with the error.
    pub fn totals_and_scores(&self, atoms: &[(f64, [f64; 2])]) -> (Vec<f32>, Vec<f64>) {
        let (mut totals, mut falls) = (vec![0.0; self.values.len()], vec![0.0f32; self.values.len()]);
        vectorised!(for (weight, atom) in atoms {
            let [height, rate, mean] = self.terms(*weight, atom);
            for ((total, fall), value) in totals.iter_mut().zip(&mut falls).zip(&self.values) {
                let score = (value - mean) * rate;
                let part = height * bell(score);
                *total += part;
                *fall += part * (score * rate);
            }
        });
        let factor = 1.0 / (self.unit * BELL_RATE * BELL_RATE);
        let scores = falls.iter().zip(&totals).map(|(fall, total)| f64::from(fall / (total + TINY)) * factor).collect();
        (totals, scores)
    }
}

impl Summable<[f64; 2]> for Errors {
    fn add(&self, weight: f64, atom: &[f64; 2], totals: &mut [f32]) {
        vectorised!({
            let [height, rate, mean] = self.terms(weight, atom);
            totals
                .iter_mut()
                .zip(&self.values)
                .for_each(|(total, value)| *total += height * bell((value - mean) * rate));
        });
    }

    fn log_likelihood(&self, [mean, variance]: &[f64; 2], row: usize) -> f64 {
        (self.unit * BELL_RATE / variance.sqrt()).ln()
            - 0.5 * (f64::from(self.values[row]) * self.unit - mean).powi(2) / variance
    }
}

/// For updates given the labels.
pub struct Clusters<'a>(pub ScalarNormal, pub &'a [f64]);

impl Summarised for Clusters<'_> {
    fn summary_length(&self) -> usize {
        3
    }

    fn add(&self, summary: &mut [f64], row: usize) {
        self.0.add(summary, self.1[row]);
    }

    fn propose(&self, summary: &[f64], rng: &mut Rng) -> Atom {
        self.0.propose(summary, rng).into()
    }

    fn update(&self, summary: &[f64], atom: &mut Atom, rng: &mut Rng) {
        let updated = self.0.updated(summary, atom[0], rng);
        atom.copy_from_slice(&updated);
    }
}
