//! The normal and categorical kernel, as the updates of a partition need it.
//!
//! A summary is the count, the sums and packed sums of products about the base measure's mean, and
//! each level's count.

use std::ops::Range;

use nalgebra::{DMatrix, DVector, DVectorView};
use stickbreak_numerics::linear::column;
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::special::ln_gamma;
use stickbreak_numerics::vectorised;

use super::layout::Layout;
use super::prior::{Base, Prior};
use crate::clusters::{Atom, CHUNK, Divisible, Summarised, Urn};
use crate::matrices::{
    cholesky, draw_normal, draw_whitener, gram, inverse_lower, log_determinant, pack, packed_length, packed_row,
    unpack, whitener,
};

pub struct Kernel<'a> {
    pub layout: &'a Layout,
    pub prior: &'a Prior,
    pub base: &'a Base,
    /// A column for each numeric variable.
    pub values: &'a DMatrix<f64>,
    /// For each factor, each row's level if it is known.
    pub levels: &'a [Vec<Option<usize>>],
    /// The variance of each variable's rounding error. A row's log likelihood is averaged over that error.
    pub rounding: &'a [f64],
}

impl Kernel<'_> {
    /// The rows' mean less the base measure's, and the scale of the covariance's posterior about that mean.
    fn moments(&self, summary: &[f64]) -> (DVector<f64>, DMatrix<f64>) {
        let (dimension, count) = (self.layout.dimension(), summary[0]);
        let (mean, products) =
            (DVector::from_fn(dimension, |index, _| summary[1 + index] / count), &summary[1 + dimension..]);
        let scale = DMatrix::from_fn(dimension, dimension, |left, right| {
            let scatter = packed_row(products, left.max(right))[left.min(right)] - count * mean[left] * mean[right];
            self.base.scale[(left, right)]
                + if left == right { scatter.max(0.0) + count * self.rounding[left] } else { scatter }
        });
        (mean, scale)
    }

    fn level_counts<'s>(&self, summary: &'s [f64]) -> &'s [f64] {
        &summary[summary.len() - self.layout.levels()..]
    }

    /// Draws the mean and the levels' probabilities, given the covariance's whitener.
    fn given_root(&self, summary: &[f64], root: &[f64], rng: &mut Rng) -> Atom {
        let dimension = self.layout.dimension();
        let precision = gram(root, dimension);
        let pull = &precision * DVectorView::from_slice(&summary[1..], dimension);
        let mean = draw_normal(&(precision * summary[0] + &self.base.mean_precision), pull, rng) + &self.base.mean;
        let mut atom = Atom::with_capacity(self.layout.atom_length());
        atom.extend(mean.iter().chain(root));
        self.layout.finish(atom, |level| self.prior.dirichlet + self.level_counts(summary)[level], rng)
    }

    fn draw_given_scale(&self, summary: &[f64], df: f64, scale: &DMatrix<f64>, rng: &mut Rng) -> Atom {
        let mut root = Vec::with_capacity(packed_length(scale.nrows()));
        draw_whitener(df, &pack(&whitener(scale)).collect::<Vec<_>>(), scale.nrows(), rng, &mut root);
        self.given_root(summary, &root, rng)
    }

    /// What the rounding errors take from each row's log likelihood.
    fn blur(&self, root: &[f64]) -> f64 {
        let row = |row: usize| {
            packed_row(root, row)
                .iter()
                .zip(self.rounding)
                .map(|(value, variance)| value * value * variance)
                .sum::<f64>()
        };
        0.5 * (0..self.layout.dimension()).map(row).sum::<f64>()
    }

    /// The whitener of the atom's covariance over `count`, plus the means' covariance.
    fn with_mean_uncertain(&self, atom: &[f64], count: f64) -> DMatrix<f64> {
        let spread = inverse_lower(&unpack(self.layout.parts(atom).1, self.layout.dimension()));
        whitener(&(&spread * spread.transpose() / count + &self.base.mean_covariance))
    }

    /// An atom to be evaluated, not drawn.
    fn atom_of(&self, mean: &DVector<f64>, root: &DMatrix<f64>, counts: impl Fn(usize) -> f64) -> Atom {
        let mut atom = Atom::with_capacity(self.layout.atom_length());
        atom.extend(mean.iter().copied().chain(pack(root)));
        atom.push(log_determinant(&atom[mean.len()..], mean.len()));
        for factor in &self.layout.factors {
            let shapes = factor.levels.clone().map(|level| self.prior.dirichlet + counts(level));
            let total: f64 = shapes.clone().sum();
            atom.extend(shapes.map(|shape| (shape / total).ln()));
        }
        atom
    }
}

impl Urn for Kernel<'_> {
    fn draw_base(&self, rng: &mut Rng) -> Atom {
        self.layout.draw_atom(&self.base.values, rng)
    }

    fn log_likelihoods(&self, atom: &[f64], rows: Range<usize>, out: &mut [f64]) {
        let (mean, root, log_root, log_levels) = self.layout.parts(atom);
        out.fill(log_root - self.blur(root));
        let mut scores = [0.0; CHUNK];
        let scores = &mut scores[..rows.len()];
        vectorised!(for row in 0..mean.len() {
            let (factors, own) = (packed_row(root, row), |index| &column(self.values, index)[rows.clone()]);
            scores.iter_mut().zip(own(0)).for_each(|(score, value)| *score = factors[0] * (value - mean[0]));
            for first in (1..=row).step_by(2) {
                // An odd column out is taken twice, the second time with no weight.
                let (second, weight) = if first < row { (first + 1, factors[first + 1]) } else { (first, 0.0) };
                let (factor, centres) = (factors[first], (mean[first], mean[second]));
                for ((score, one), two) in scores.iter_mut().zip(own(first)).zip(own(second)) {
                    *score += factor * (one - centres.0) + weight * (two - centres.1);
                }
            }
            out.iter_mut().zip(&*scores).for_each(|(out, score)| *out -= 0.5 * score * score);
        });
        for levels in self.levels {
            out.iter_mut()
                .zip(&levels[rows.clone()])
                .for_each(|(out, level)| *out += level.map_or(0.0, |level| log_levels[level]));
        }
    }

    fn widened(&self, atom: &[f64]) -> Atom {
        let mut wide = self.atom_of(&self.base.mean, &self.with_mean_uncertain(atom, 1.0), |_| 0.0);
        let place = self.layout.atom_length() - self.layout.levels() - 1;
        wide[place] += self.blur(self.layout.parts(&wide).1) - self.blur(self.layout.parts(atom).1);
        wide
    }

    fn settled(&self, atom: &[f64], row: usize, rng: &mut Rng) -> Atom {
        let mut summary = vec![0.0; self.summary_length()];
        self.add(&mut summary, row);
        self.given_root(&summary, self.layout.parts(atom).1, rng)
    }
}

impl Summarised for Kernel<'_> {
    fn summary_length(&self) -> usize {
        self.layout.atom_length()
    }

    #[inline]
    fn add(&self, summary: &mut [f64], row: usize) {
        let (count, summary) = summary.split_first_mut().expect("it has a count");
        let (sums, mut products) = summary.split_at_mut(self.layout.dimension());
        let (values, rows, centres) = (self.values.as_slice(), self.values.nrows(), self.base.mean.as_slice());
        *count += 1.0;
        for (index, sum) in sums.iter_mut().enumerate() {
            let (gap, own) =
                (values[index * rows + row] - centres[index], products.split_off_mut(..=index).expect("it is packed"));
            *sum += gap;
            for (other, product) in own.iter_mut().enumerate() {
                *product += gap * (values[other * rows + row] - centres[other]);
            }
        }
        self.levels.iter().filter_map(|levels| levels[row]).for_each(|level| products[level] += 1.0);
    }

    fn propose(&self, summary: &[f64], rng: &mut Rng) -> Atom {
        self.draw_given_scale(summary, self.prior.df + summary[0] - 1.0, &self.moments(summary).1, rng)
    }

    fn update(&self, summary: &[f64], atom: &mut Atom, rng: &mut Rng) {
        let (mut gap, mut scale) = self.moments(summary);
        gap.iter_mut().zip(&self.base.mean).zip(&*atom).for_each(|((gap, centre), mean)| *gap += centre - mean);
        scale.ger(summary[0], &gap, &gap, 1.0);
        *atom = self.draw_given_scale(summary, self.prior.df + summary[0], &scale, rng);
    }
}

impl Divisible for Kernel<'_> {
    fn guess(&self, summary: &[f64]) -> Vec<f64> {
        let ((mean, scale), count) = (self.moments(summary), summary[0]);
        let covariance = scale * ((1.0 + 1.0 / count) / (self.prior.df + count - mean.len() as f64));
        self.atom_of(&(mean + &self.base.mean), &whitener(&covariance), |level| self.level_counts(summary)[level])
    }

    fn log_likelihood(&self, guess: &[f64], row: usize) -> f64 {
        let (mean, root, log_root, log_levels) = self.layout.parts(guess);
        let (values, rows) = (self.values.as_slice(), self.values.nrows());
        let score = |index| {
            packed_row(root, index)
                .iter()
                .zip(mean)
                .enumerate()
                .map(|(other, (factor, mean))| factor * (values[other * rows + row] - mean))
                .sum::<f64>()
        };
        let of_levels: f64 = self.levels.iter().filter_map(|levels| levels[row]).map(|level| log_levels[level]).sum();
        log_root + of_levels - 0.5 * (0..mean.len()).map(|index| score(index).powi(2)).sum::<f64>()
    }

    /// Without the factor pi^(-d/2) of each row, which is the same in every partition.
    fn log_evidence(&self, summary: &[f64], atom: &[f64]) -> f64 {
        let ((mean, scale), count, df) = (self.moments(summary), summary[0], self.prior.df);
        let (dimension, root) = (mean.len(), self.with_mean_uncertain(atom, count));
        let log_root = |root: &DMatrix<f64>| (0..dimension).map(|index| root[(index, index)].ln()).sum::<f64>();
        let gammas = |df: f64| (0..dimension).map(|index| ln_gamma(0.5 * (df - index as f64))).sum::<f64>();
        let of_mean =
            log_root(&root) - 0.5 * (&root * mean).norm_squared() - 0.5 * dimension as f64 * (2.0 * count).ln();
        let of_scale = df * self.base.log_root - (df + count - 1.0) * log_root(&cholesky(&scale));
        let (counts, each) = (self.level_counts(summary), self.prior.dirichlet);
        let of_factor = |levels: &Range<usize>| {
            let (own, all) = (&counts[levels.clone()], each * levels.len() as f64);
            let rises = own.iter().filter(|&&count| count > 0.0).map(|count| ln_gamma(each + count) - ln_gamma(each));
            rises.sum::<f64>() + ln_gamma(all) - ln_gamma(all + own.iter().sum::<f64>())
        };
        of_mean + of_scale + gammas(df + count - 1.0) - gammas(df)
            + self.layout.factors.iter().map(|factor| of_factor(&factor.levels)).sum::<f64>()
    }
}
