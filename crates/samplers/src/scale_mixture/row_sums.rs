//! The likelihood of rows that must each be visited: a sum over atoms, kept up to date as G moves.

use std::marker::PhantomData;

use stickbreak_numerics::elementary::ln;
use stickbreak_numerics::vector::{LANES, sum_ln, sum_pairs};
use stickbreak_numerics::vectorised;

use super::{ABOVE, BELOW, Kernel, Problem, side_mass};
use crate::dirichlet::{Atom, Measure, Proposal};

/// Rows whose sums are held in registers.
const BLOCK: usize = 32;
/// Keeps the density of a wild response in the range of single precision.
const HEADROOM: f64 = (1u64 << 50) as f64;
/// The grid is even in the bits of a distance plus this, with four nodes to an octave.
const FIRST_OCTAVE: f32 = 0.125;
const NODE_BITS: u32 = 21;

/// Exact rows come first, then bounded ones.
#[derive(Clone)]
pub struct RowSums<K> {
    quantile: f64,
    /// Densities are multiplied by this, which keeps their products in range.
    pub unit: f64,
    /// Of the exact rows, in `unit`s. Where each side has its own G, those below zero are negative.
    pub distances: Vec<f32>,
    /// Where the distances are nodes of a grid, how many rows each stands for.
    counts: Vec<f64>,
    /// For each side, the nearest and farthest distance that each bounded row allows there.
    spans: [(Vec<f64>, Vec<f64>); 2],
    /// Each row's likelihood under the large atoms.
    pub totals: Vec<f64>,
    trial: Vec<f64>,
    pub log_likelihood: f64,
    kernel: PhantomData<K>,
}

impl<K: Kernel> RowSums<K> {
    pub fn new(problem: &Problem<K>) -> Self {
        Self::with_spans(problem.quantile, problem.unit, Default::default())
    }

    fn with_spans(quantile: f64, unit: f64, spans: [(Vec<f64>, Vec<f64>); 2]) -> Self {
        let [totals, trial, counts] = Default::default();
        Self {
            quantile,
            unit,
            distances: Vec::new(),
            counts,
            spans,
            totals,
            trial,
            log_likelihood: 0.0,
            kernel: PhantomData,
        }
    }

    /// Takes the bounded rows' errors: the lower and the upper bound of each.
    pub fn set_bounds(&mut self, bounds: impl Iterator<Item = (f64, f64)> + Clone) {
        for (side, (near, far)) in self.spans.iter_mut().enumerate() {
            let stretch = K::stretch(self.quantile, side);
            let outward =
                bounds.clone().map(|(lower, upper)| if side == BELOW { (-upper, -lower) } else { (lower, upper) });
            near.clear();
            far.clear();
            near.extend(outward.clone().map(|(near, _)| stretch * near.max(0.0)));
            far.extend(outward.map(|(_, far)| stretch * far.max(0.0)));
        }
    }

    pub fn rows(&self) -> usize {
        self.distances.len() + self.spans[0].0.len()
    }

    fn sides(measure: usize) -> std::ops::RangeInclusive<usize> {
        if K::MEASURES.len() == 1 { BELOW..=ABOVE } else { measure..=measure }
    }

    /// The same rows with the exact ones shared between the nearest nodes of a grid, which gives nearly the same likelihood.
    pub fn binned(&self) -> Self {
        let place = |distance: f32| (distance + FIRST_OCTAVE).to_bits() - FIRST_OCTAVE.to_bits();
        let last = self.distances.iter().map(|&distance| place(distance)).max().unwrap_or(0) >> NODE_BITS;
        let mut bins = vec![[0u64; 2]; last as usize + 2];
        for place in self.distances.iter().map(|&distance| place(distance)) {
            let [rows, passed] = &mut bins[(place >> NODE_BITS) as usize];
            (*rows, *passed) = (*rows + (1 << NODE_BITS), *passed + u64::from(place % (1 << NODE_BITS)));
        }
        let (mut binned, mut owed) = (Self::with_spans(self.quantile, self.unit, self.spans.clone()), 0);
        for (node, [rows, passed]) in (0..).zip(bins) {
            let count = rows - passed + std::mem::replace(&mut owed, passed);
            if count > 0 {
                binned.distances.push(f32::from_bits(FIRST_OCTAVE.to_bits() + (node << NODE_BITS)) - FIRST_OCTAVE);
                binned.counts.push(count as f64 / f64::from(1 << NODE_BITS));
            }
        }
        // Whole vectors are faster than a remainder.
        binned.distances.resize(binned.counts.len().next_multiple_of(LANES), 0.0);
        binned.counts.resize(binned.distances.len(), 0.0);
        binned
    }

    /// Adds these atoms' part of the likelihood to `out`, which starts at the exact row `first`.
    fn add_exact(&self, measure: usize, atoms: &[Atom], first: usize, out: &mut [f64]) {
        let is_shared = K::MEASURES.len() == 1;
        let mass = if is_shared { 1.0 } else { side_mass(self.quantile, measure) };
        let sign = if is_shared || measure == ABOVE { 1.0 } else { -1.0 };
        vectorised!(for atoms in atoms.chunks(BLOCK) {
            let mut terms = [(0.0, 0.0); BLOCK];
            for (term, atom) in terms.iter_mut().zip(atoms) {
                let rate = self.unit / atom.scale;
                *term = ((atom.weight * mass * rate * HEADROOM) as f32, (sign * rate) as f32);
            }
            let add = |distances: &[f32; BLOCK], totals: &mut [f64]| {
                let mut sums = [0.0; BLOCK];
                for &(height, rate) in &terms[..atoms.len()] {
                    for (sum, distance) in sums.iter_mut().zip(distances) {
                        let scaled = distance * rate;
                        let shape =
                            if K::MEASURES.len() == 1 || scaled.is_sign_positive() { K::shape(scaled) } else { 0.0 };
                        *sum = height.mul_add(shape, *sum);
                    }
                }
                totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += f64::from(sum) / HEADROOM);
            };
            for (distances, totals) in self.distances[first..].chunks(BLOCK).zip(out.chunks_mut(BLOCK)) {
                let mut padded = [0.0; BLOCK];
                let whole = distances.first_chunk().unwrap_or_else(|| {
                    padded[..distances.len()].copy_from_slice(distances);
                    &padded
                });
                add(whole, totals);
            }
        });
    }

    /// The same from the bounded row `first`.
    fn add_bounded(&self, measure: usize, atoms: &[Atom], first: usize, out: &mut [f64]) {
        vectorised!(for atom in atoms {
            for side in Self::sides(measure) {
                let (mass, (near, far)) = (atom.weight * side_mass(self.quantile, side), &self.spans[side]);
                let rate = 1.0 / atom.scale;
                for ((total, &near), &far) in out.iter_mut().zip(&near[first..]).zip(&far[first..]) {
                    *total += mass * (K::tail(near, rate) - K::tail(far, rate));
                }
            }
        });
    }

    /// The same from any row.
    pub fn add(&self, measure: usize, atoms: &[Atom], first: usize, out: &mut [f64]) {
        let skipped = first.min(self.distances.len());
        let (exact, bounded) = out.split_at_mut(out.len().min(self.distances.len() - skipped));
        if !exact.is_empty() {
            self.add_exact(measure, atoms, skipped, exact);
        }
        if !bounded.is_empty() {
            self.add_bounded(measure, atoms, first - skipped, bounded);
        }
    }

    fn log_product(&self, totals: &[f64]) -> f64 {
        let (nodes, rows) = totals.split_at(self.counts.len());
        let of_rows = if rows.is_empty() { 0.0 } else { sum_ln(rows) };
        let of_rows = if of_rows.is_finite() { of_rows } else { rows.iter().map(|total| total.max(0.0).ln()).sum() };
        of_rows + sum_pairs(nodes, &self.counts, |total, count| count * ln(total))
    }

    /// Sums afresh over these large atoms of each measure, and gives the log likelihood.
    pub fn evaluate<'a>(&mut self, measures: impl IntoIterator<Item = &'a [Atom]>) -> f64 {
        if self.rows() == 0 {
            return 0.0;
        }
        let mut totals = std::mem::take(&mut self.totals);
        totals.clear();
        totals.resize(self.rows(), 0.0);
        measures.into_iter().enumerate().for_each(|(measure, atoms)| self.add(measure, atoms, 0, &mut totals));
        self.log_likelihood = self.log_product(&totals);
        self.totals = totals;
        self.log_likelihood
    }

    /// Takes a proposal for one measure, if it raises the log likelihood by more than `needed`.
    pub fn attempt(&mut self, measures: &[Measure], moved: usize, proposal: &Proposal, needed: f64) -> bool {
        if self.rows() == 0 {
            return needed < 0.0;
        }
        let mut trial = std::mem::take(&mut self.trial);
        trial.clone_from(&self.totals);
        // Single precision is too coarse to take an atom away again, so only the bounded rows are changed in place.
        let (exact, bounded) = trial.split_at_mut(self.distances.len());
        exact.fill(0.0);
        for (index, measure) in measures.iter().enumerate() {
            self.add(index, if index == moved { &proposal.atoms } else { &measure.large }, 0, exact);
        }
        self.add(moved, &proposal.changes, exact.len(), bounded);
        // Where the changes take away all that a row had, only rounding error is left.
        let emptied =
            sum_pairs(bounded, &self.totals[exact.len()..], |after, before| f64::from(after < 1e-12 * before));
        let log_likelihood = if emptied > 0.0 { f64::NEG_INFINITY } else { self.log_product(&trial) };
        let accepted = log_likelihood - self.log_likelihood > needed;
        if accepted {
            std::mem::swap(&mut self.totals, &mut trial);
            self.log_likelihood = log_likelihood;
        }
        self.trial = trial;
        accepted
    }
}
