//! Splits one cluster or merges two, by sequential allocation (Dahl and Newcomb, 2022).
//!
//! Two rows are the anchors. The others join one of them in random order, by the atoms that fit the
//! rows so far; those atoms are refitted only as the rows grow by half, which costs little.

use rand::RngExt;
use rand::seq::SliceRandom;
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::special::ln_gamma;

use super::{Partition, Summarised};
use crate::variates::log_uniform;

/// What a kernel needs for its clusters to be split and merged.
pub trait Divisible: Summarised {
    /// Any fit to these rows that is made without chance, in the form that `log_likelihood` takes.
    fn guess(&self, summary: &[f64]) -> Vec<f64>;

    /// Up to a constant that is the same for every guess.
    fn log_likelihood(&self, guess: &[f64], row: usize) -> f64;

    /// The base measure's density times the rows' likelihood, over the density of `propose`.
    fn log_evidence(&self, summary: &[f64], atom: &[f64]) -> f64;
}

/// A division of the rows of one or two clusters between the anchors.
struct Division {
    summaries: [Vec<f64>; 2],
    second: Vec<usize>,
    log_probability: f64,
}

impl Partition {
    /// Tries one split or merge, and then updates every atom from the same summaries.
    pub fn split_merge_and_update(&mut self, kernel: &impl Divisible, concentration: f64, rng: &mut Rng) {
        let mut summaries = self.summaries(kernel);
        if self.split_or_merge(kernel, &summaries, concentration, rng) {
            summaries = self.summaries(kernel);
        }
        self.update_from(kernel, &summaries, rng);
    }

    fn split_or_merge(
        &mut self,
        kernel: &impl Divisible,
        summaries: &[Vec<f64>],
        concentration: f64,
        rng: &mut Rng,
    ) -> bool {
        let (rows, first) = (self.labels.len(), rng.random_range(0..self.labels.len()));
        let anchors = [first, (first + rng.random_range(1..rows)) % rows];
        let [kept, other] = anchors.map(|row| self.labels[row] as usize);
        let score = |summary: &[f64], atom: &[f64]| {
            concentration.ln() + ln_gamma(summary[0]) + kernel.log_evidence(summary, atom)
        };
        let mut needed = log_uniform(rng) + score(&summaries[kept], &self.atoms[kept]);
        if kept == other {
            let Division { summaries, second, log_probability } = self.divide(kernel, anchors, f64::MIN, rng);
            let [one, two] = summaries.each_ref().map(|summary| kernel.propose(summary, rng));
            let accepted = score(&summaries[0], &one) + score(&summaries[1], &two) - log_probability > needed;
            if accepted {
                second.iter().for_each(|&row| self.labels[row] = self.atoms.len() as u32);
                (self.atoms[kept], self.counts[kept]) = (one, self.counts[kept] - second.len());
                self.atoms.push(two);
                self.counts.push(second.len());
            }
            return accepted;
        }
        let whole: Vec<f64> = summaries[kept].iter().zip(&summaries[other]).map(|(a, b)| a + b).collect();
        let merged = kernel.propose(&whole, rng);
        needed += score(&summaries[other], &self.atoms[other]) - score(&whole, &merged);
        let accepted = needed < 0.0 && self.divide(kernel, anchors, needed, rng).log_probability > needed;
        if accepted {
            self.labels.iter_mut().filter(|label| **label == other as u32).for_each(|label| *label = kept as u32);
            self.atoms[kept] = merged;
            self.counts[kept] += std::mem::take(&mut self.counts[other]);
            self.drop_empty();
        }
        accepted
    }

    /// Draws a division of one cluster, or retraces that of two until its log probability falls below `hopeless`.
    fn divide(&self, kernel: &impl Divisible, anchors: [usize; 2], hopeless: f64, rng: &mut Rng) -> Division {
        let own = anchors.map(|row| self.labels[row]);
        let mut rows: Vec<usize> =
            (0..self.labels.len()).filter(|row| own.contains(&self.labels[*row]) && !anchors.contains(row)).collect();
        rows.shuffle(rng);
        let summaries = anchors.map(|row| {
            let mut summary = vec![0.0; kernel.summary_length()];
            kernel.add(&mut summary, row);
            summary
        });
        let (mut division, mut done) = (Division { summaries, second: vec![anchors[1]], log_probability: 0.0 }, 0);
        while done < rows.len() && division.log_probability > hopeless {
            let [one, two] = division.summaries.each_ref().map(|summary| kernel.guess(summary));
            let log_sizes = (division.summaries[1][0] / division.summaries[0][0]).ln();
            let batch = &rows[done..rows.len().min(done + 2 + done / 2)];
            // Sixteen probabilities of at least e^-30 make one logarithm.
            for run in batch.chunks(16) {
                let mut product = 1.0;
                for &row in run {
                    let log_odds = log_sizes + kernel.log_likelihood(&two, row) - kernel.log_likelihood(&one, row);
                    let odds = log_odds.clamp(-30.0, 30.0).exp();
                    let is_second = if own[0] == own[1] {
                        rng.random::<f64>() * (1.0 + odds) < odds
                    } else {
                        self.labels[row] == own[1]
                    };
                    product *= if is_second { odds } else { 1.0 } / (1.0 + odds);
                    kernel.add(&mut division.summaries[usize::from(is_second)], row);
                    division.second.extend(is_second.then_some(row));
                }
                division.log_probability += product.ln();
            }
            done += batch.len();
        }
        division
    }
}
