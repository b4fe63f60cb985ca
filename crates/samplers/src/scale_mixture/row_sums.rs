//! The likelihood of rows that must each be visited: a sum over atoms, kept up to date as G moves.

use std::marker::PhantomData;

use rand::RngExt;
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vector::{sum_ln, sum_pairs};
use stickbreak_numerics::vectorised;

use super::{ABOVE, BELOW, Kernel, Problem, side_mass};
use crate::dirichlet::{Atom, Measure};

/// Exact rows come first, then bounded ones.
#[derive(Clone)]
pub struct RowSums<K> {
    quantile: f64,
    /// Densities are multiplied by this, which keeps their products in range.
    unit: f64,
    /// Of the exact rows, in `unit`s. Where each side has its own G, those below zero are negative.
    pub distances: Vec<f32>,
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
        Self {
            quantile: problem.quantile,
            unit: problem.unit,
            distances: Vec::new(),
            spans: Default::default(),
            totals: Vec::new(),
            trial: Vec::new(),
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

    fn rows(&self) -> usize {
        self.distances.len() + self.spans[0].0.len()
    }

    fn sides(measure: usize) -> std::ops::RangeInclusive<usize> {
        if K::MEASURES.len() == 1 { BELOW..=ABOVE } else { measure..=measure }
    }

    /// Adds one atom's part of the likelihood to `out`, which starts at row `first`.
    fn add(&self, measure: usize, atom: Atom, first: usize, out: &mut [f64]) {
        let (rate, skipped) = (1.0 / atom.scale, first.min(self.distances.len()));
        let (exact, bounded) = out.split_at_mut(out.len().min(self.distances.len() - skipped));
        vectorised!({
            let is_shared = K::MEASURES.len() == 1;
            let height =
                atom.weight * self.unit * rate * if is_shared { 1.0 } else { side_mass(self.quantile, measure) };
            let single_rate = (self.unit * if is_shared || measure == ABOVE { rate } else { -rate }) as f32;
            // A loop of its own lets the kernel use every single-precision lane.
            let mut shapes = [0.0; 256];
            for (totals, distances) in
                exact.chunks_mut(shapes.len()).zip(self.distances[skipped..].chunks(shapes.len()))
            {
                for (shape, distance) in shapes.iter_mut().zip(&distances[..totals.len()]) {
                    let scaled = distance * single_rate;
                    *shape = if is_shared || scaled.is_sign_positive() { K::shape(scaled) } else { 0.0 };
                }
                for (total, shape) in totals.iter_mut().zip(&shapes) {
                    *total += height * f64::from(*shape);
                }
            }
            for side in Self::sides(measure) {
                let (mass, (near, far)) = (atom.weight * side_mass(self.quantile, side), &self.spans[side]);
                for ((total, &near), &far) in
                    bounded.iter_mut().zip(&near[first - skipped..]).zip(&far[first - skipped..])
                {
                    *total += mass * (K::tail(near, rate) - K::tail(far, rate));
                }
            }
        });
    }

    /// Sums afresh over these large atoms of each measure, and gives the log likelihood.
    pub fn evaluate<'a>(&mut self, measures: impl IntoIterator<Item = &'a [Atom]>) -> f64 {
        if self.rows() == 0 {
            return 0.0;
        }
        let mut totals = std::mem::take(&mut self.totals);
        totals.clear();
        totals.resize(self.rows(), 0.0);
        for (measure, atoms) in measures.into_iter().enumerate() {
            atoms.iter().for_each(|&atom| self.add(measure, atom, 0, &mut totals));
        }
        self.log_likelihood = log_product(&totals);
        self.totals = totals;
        self.log_likelihood
    }

    /// Makes these changes to one measure, if they raise the log likelihood by more than `needed`.
    pub fn try_changes(&mut self, measure: usize, changes: &[Atom], needed: f64) -> bool {
        if self.rows() == 0 {
            return needed < 0.0;
        }
        let mut trial = std::mem::take(&mut self.trial);
        trial.clone_from(&self.totals);
        changes.iter().for_each(|&atom| self.add(measure, atom, 0, &mut trial));
        // Where the changes take away all that a row had, only rounding error is left.
        let emptied = sum_pairs(&trial, &self.totals, |after, before| f64::from(after < 1e-12 * before)) > 0.0;
        let log_likelihood = if emptied { f64::NEG_INFINITY } else { log_product(&trial) };
        let accepted = log_likelihood - self.log_likelihood > needed;
        if accepted {
            std::mem::swap(&mut self.totals, &mut trial);
            self.log_likelihood = log_likelihood;
        }
        self.trial = trial;
        accepted
    }

    /// Draws every row's label, and adds it to `counts`: by measure, then in the order of [`Measure::atoms`].
    pub fn count_labels(&mut self, measures: &[Measure], counts: &mut [Vec<u64>], rng: &mut Rng) {
        self.evaluate(measures.iter().map(|measure| &measure.large[..]));
        // No row has more than this from the small atoms, so nearly all can pass them by.
        let small = measures.iter().flat_map(|measure| &measure.small);
        let bound: f64 = small.map(|atom| atom.weight * (1.0 + self.unit / atom.scale)).sum();
        let mut marks: Vec<f64> = self.totals.iter().map(|total| rng.random::<f64>() * (total + bound)).collect();
        for (row, mark) in marks.iter_mut().enumerate().filter(|(row, mark)| **mark >= self.totals[*row]) {
            let (total, mut parts) = (self.totals[row], Vec::new());
            for (index, measure) in measures.iter().enumerate() {
                for (place, &atom) in measure.small.iter().enumerate() {
                    let mut part = [parts.last().map_or(0.0, |&(_, _, so_far)| so_far)];
                    self.add(index, atom, row, &mut part);
                    parts.push((index, measure.large.len() + place, part[0]));
                }
            }
            let actual = parts.last().map_or(0.0, |&(_, _, all)| all);
            // The mark is uniform on the bound's part of its range, and the small atoms are owed a share of that.
            if *mark - total < actual * (total + bound) / (total + actual) {
                let chosen = rng.random::<f64>() * actual;
                parts
                    .iter()
                    .find(|&&(_, _, so_far)| so_far > chosen)
                    .into_iter()
                    .for_each(|&(index, place, _)| counts[index][place] += 1);
                *mark = f64::INFINITY;
            } else {
                *mark = rng.random::<f64>() * total;
            }
        }
        let (mut running, mut labelled) = (vec![0.0; marks.len()], 0);
        for (index, measure) in measures.iter().enumerate().filter(|_| !marks.is_empty()) {
            for (place, &atom) in measure.large.iter().enumerate() {
                self.add(index, atom, 0, &mut running);
                let passed = sum_pairs(&running, &marks, |running, mark| f64::from(running > mark)) as u64;
                counts[index][place] += passed.saturating_sub(labelled);
                labelled = labelled.max(passed);
            }
        }
    }
}

fn log_product(values: &[f64]) -> f64 {
    let quick = sum_ln(values);
    if quick.is_finite() { quick } else { values.iter().map(|value| value.max(0.0).ln()).sum() }
}
