//! G's large atoms, with the labels of their rows summed out.
//!
//! An atom is large if its weight is above a threshold that does not depend on the state. A row of
//! a small atom keeps its label, and unoccupied small atoms stay integrated out, so nothing is
//! truncated. Taken as a set, the large weights have density proportional to the product of
//! alpha / w: a move that keeps their total, and keeps each above the threshold, is exact.

use rand::RngExt;
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vector::{TINY, sum_ln_single, sum_pairs};
use stickbreak_numerics::{elementary, vectorised};

use super::{Atom, Partition, draw_weights};
use crate::dirichlet::break_stick;
use crate::variates::{choose, log_add};

/// Each row's likelihood under an atom, up to a constant that is the same for every atom.
pub trait Summable<A> {
    /// Adds the weight times the likelihoods to `totals`, whose length is [`padded`].
    fn add(&self, weight: f64, atom: &A, totals: &mut [f32]);

    /// The logarithm of one of them, in full range.
    fn log_likelihood(&self, atom: &A, row: usize) -> f64;
}

/// Whole vectors are faster than a remainder.
pub fn padded(rows: usize) -> usize {
    rows.next_multiple_of(16)
}

/// A standard score times this is what [`bell`] takes: the root of 1 / (2 ln 2).
pub const BELL_RATE: f64 = 0.849_321_800_288_019_1;

/// 2^(-x^2), down to a floor that is far below [`TINY`] and keeps products from being subnormal, which is very slow.
#[inline(always)]
pub fn bell(x: f32) -> f32 {
    elementary::exp2_negative_single(if x * x < 90.0 { x * x } else { 90.0 })
}

#[derive(Clone)]
pub struct Summed<A> {
    pub threshold: f64,
    pub large: Vec<(f64, A)>,
    pub small: Vec<A>,
    /// A row, and its place among the small atoms.
    pub pinned: Vec<(usize, usize)>,
}

impl<A> Summed<A> {
    pub fn new(threshold: f64) -> Self {
        Self { threshold, large: Vec::new(), small: Vec::new(), pinned: Vec::new() }
    }

    /// Draws the weights of one Dirichlet process, which owns the atoms that `prepare` accepts.
    pub fn include(
        &mut self,
        partition: &Partition,
        concentration: f64,
        prepare: impl Fn(&[f64]) -> Option<A>,
        mut draw_base: impl FnMut(&mut Rng) -> A,
        rng: &mut Rng,
    ) {
        let own: Vec<_> =
            partition.atoms.iter().enumerate().filter_map(|(label, atom)| Some((label, prepare(atom)?))).collect();
        let (weights, mut left) =
            draw_weights(own.iter().map(|(label, _)| partition.counts[*label]), concentration, rng);
        for (weight, (label, atom)) in weights.into_iter().zip(own) {
            if weight > self.threshold {
                self.large.push((weight, atom));
                continue;
            }
            let rows = partition.labels.iter().enumerate().filter(|(_, own)| **own as usize == label);
            self.pinned.extend(rows.map(|(row, _)| (row, self.small.len())));
            self.small.push(atom);
        }
        while left > self.threshold {
            let weight = break_stick(&mut left, concentration, 0.0, rng);
            if weight > self.threshold {
                self.large.push((weight, draw_base(rng)));
            }
        }
    }

    pub fn atoms(&self) -> impl Iterator<Item = &A> {
        self.large.iter().map(|(_, atom)| atom).chain(&self.small)
    }

    pub fn atoms_mut(&mut self) -> impl Iterator<Item = &mut A> {
        self.large.iter_mut().map(|(_, atom)| atom).chain(&mut self.small)
    }

    /// The place of a large atom, chosen by weight from all but one.
    pub fn by_weight(&self, except: Option<usize>, rng: &mut Rng) -> usize {
        choose(
            self.large.iter().enumerate().map(|(place, (weight, _))| if except == Some(place) { 0.0 } else { *weight }),
            rng,
        )
    }

    /// The same by the root of the weight, which gives light atoms more turns.
    pub fn by_root_weight(&self, rng: &mut Rng) -> usize {
        choose(self.large.iter().map(|(weight, _)| weight.sqrt()), rng)
    }

    fn log_parts(&self, kernel: &impl Summable<A>, row: usize) -> impl Iterator<Item = f64> + Clone {
        self.large.iter().map(move |(weight, atom)| weight.ln() + kernel.log_likelihood(atom, row))
    }

    /// Of `rows` rows, each free one counted as often as `counts` says. A result below `needed` is only an upper bound.
    pub fn log_likelihood(&self, kernel: &impl Summable<A>, rows: usize, counts: Option<&[f64]>, needed: f64) -> f64 {
        let mut totals = vec![0.0; padded(rows)];
        self.large.iter().for_each(|(weight, atom)| kernel.add(*weight, atom, &mut totals));
        self.log_likelihood_from(totals, kernel, rows, counts, needed)
    }

    /// The same, from each row's total under the large atoms.
    pub fn log_likelihood_from(
        &self,
        mut totals: Vec<f32>,
        kernel: &impl Summable<A>,
        rows: usize,
        counts: Option<&[f64]>,
        needed: f64,
    ) -> f64 {
        totals[rows..].fill(1.0);
        let mut sum = 0.0;
        for &(row, atom) in &self.pinned {
            totals[row] = 1.0;
            sum += kernel.log_likelihood(&self.small[atom], row);
        }
        if let Some(counts) = counts {
            let totals: Vec<f64> = totals[..rows].iter().map(|total| total.max(TINY).into()).collect();
            return sum + sum_pairs(&totals, counts, |total, count| count * elementary::ln(total));
        }
        let (free, any_tiny) = sum_ln_single(&totals);
        sum += free;
        for row in (0..if any_tiny { rows } else { 0 }).filter(|&row| totals[row] < TINY) {
            if sum > needed {
                sum += self.log_parts(kernel, row).fold(f64::NEG_INFINITY, log_add) - f64::from(TINY).ln();
            }
        }
        sum
    }

    /// Draws the labels again.
    pub fn relabel(
        &self,
        kernel: &impl Summable<A>,
        rows: usize,
        plain: impl Fn(&A) -> Atom,
        rng: &mut Rng,
    ) -> Partition {
        let length = padded(rows);
        let mut running = Vec::with_capacity((self.large.len() + 1) * length);
        running.resize(length, 0.0);
        for (index, (weight, atom)) in self.large.iter().enumerate() {
            running.extend_from_within(index * length..);
            kernel.add(*weight, atom, &mut running[(index + 1) * length..]);
        }
        let (totals, mut labels) = (&running[self.large.len() * length..], vec![0u32; rows]);
        rng.fill(&mut labels[..]);
        vectorised!({
            let uniform = |bits: u32| (bits >> 9) as f32 / (1 << 23) as f32;
            let marks: Vec<f32> = labels.iter().zip(totals).map(|(&bits, total)| uniform(bits) * total).collect();
            labels.fill(0);
            for so_far in running.chunks(length).take(self.large.len()).skip(1) {
                labels
                    .iter_mut()
                    .zip(so_far)
                    .zip(&marks)
                    .for_each(|((label, so_far), mark)| *label += u32::from(so_far <= mark));
            }
        });
        for row in (0..rows).filter(|&row| totals[row] < TINY) {
            let greatest = self.log_parts(kernel, row).fold(f64::MIN, f64::max);
            labels[row] = choose(self.log_parts(kernel, row).map(|part| (part - greatest).exp()), rng) as u32;
        }
        self.pinned.iter().for_each(|&(row, atom)| labels[row] = (self.large.len() + atom) as u32);
        Partition::new(self.atoms().map(plain).collect(), labels)
    }

    /// Moves weight between two large atoms, by this step in their log odds. False if one would be small.
    pub fn shift_weight(&mut self, [first, second]: [usize; 2], step: f64) -> bool {
        let (one, two) = (self.large[first].0, self.large[second].0);
        let part = (one + two) / (1.0 + two / one * step.exp());
        (self.large[first].0, self.large[second].0) = (part, one + two - part);
        part.min(one + two - part) > self.threshold
    }
}
