//! With the labels summed out the density is a staircase, and the exact rows enter only by their count on each step.

use rand::RngExt;
use rand_distr::Binomial;
use stickbreak_numerics::elementary::ln;
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vector::{LANES, sum_pairs};
use stickbreak_numerics::vectorised;

use crate::dirichlet::{Atom, Measure};
use crate::scale_mixture::{ABOVE, BELOW, side_mass};

const BLOCK: usize = 4;

/// A place on a line through the coefficients: each residual is less by `along` times its x, and by `shift`.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub along: f64,
    pub shift: f64,
}

/// The exact rows, put in buckets by their residual once for all the places on a line.
#[derive(Default)]
pub struct Line {
    /// Both end in a block of rows that are below no cut.
    residuals: Vec<f64>,
    x: Vec<f64>,
    largest_x: f64,
    /// Where each bucket starts, and then the number of rows.
    starts: Vec<u32>,
    unit: f64,
    half_buckets: f64,
}

impl Line {
    /// `unit` is a residual's typical size.
    pub fn new(residuals: &[f64], x: &[f64], unit: f64) -> Self {
        let (rows, largest_x) =
            (residuals.len(), x.iter().fold(0.0, |largest, x| if x.abs() > largest { x.abs() } else { largest }));
        let (padded, starts) = (vec![f64::INFINITY; rows + BLOCK], vec![0; rows + 3]);
        let mut line = Self {
            residuals: padded,
            x: vec![0.0; rows + BLOCK],
            largest_x,
            starts,
            unit,
            half_buckets: 0.5 * rows as f64,
        };
        let buckets: Vec<usize> = residuals.iter().map(|&residual| line.bucket(residual)).collect();
        buckets.iter().for_each(|&bucket| line.starts[bucket] += 1);
        let mut total = 0;
        for start in &mut line.starts {
            total += *start;
            *start = total;
        }
        for (row, bucket) in buckets.into_iter().enumerate() {
            line.starts[bucket] -= 1;
            let place = line.starts[bucket] as usize;
            (line.residuals[place], line.x[place]) = (residuals[row], x[row]);
        }
        line
    }

    /// Rises with the residual, and leaves a few rows in a bucket however heavy the tails are.
    #[inline(always)]
    fn bucket(&self, residual: f64) -> usize {
        ((residual / (residual.abs() + 2.0 * self.unit) + 1.0) * self.half_buckets) as u32 as usize
    }

    /// How many residuals are below each of some increasing cuts. Only the rows near them need a look.
    #[inline(always)]
    pub fn below<const N: usize>(&self, place: Place, mut cuts: [f64; N]) -> [f64; N] {
        cuts.iter_mut().for_each(|cut| *cut += place.shift);
        let reach = place.along.abs() * self.largest_x;
        let (first, end) = (
            self.starts[self.bucket(cuts[0] - reach)] as usize,
            self.starts[self.bucket(cuts[N - 1] + reach) + 1] as usize,
        );
        let near = first..first + end.saturating_sub(first).next_multiple_of(BLOCK);
        let mut counts = [[0u64; BLOCK]; N];
        for (residuals, x) in
            self.residuals[near.clone()].as_chunks::<BLOCK>().0.iter().zip(self.x[near].as_chunks::<BLOCK>().0)
        {
            for (counts, cut) in counts.iter_mut().zip(cuts) {
                for lane in 0..BLOCK {
                    counts[lane] += u64::from(residuals[lane] - place.along * x[lane] < cut);
                }
            }
        }
        for (cut, counts) in cuts.iter_mut().zip(counts) {
            *cut = f64::from((first as u64 + counts.iter().sum::<u64>()) as u32);
        }
        cuts
    }

    /// How many rows are farther from zero on this side than `distance`.
    #[inline(always)]
    pub fn beyond(&self, place: Place, side: usize, distance: f64) -> f64 {
        let [below] = self.below(place, [if side == BELOW { -distance } else { distance }]);
        if side == BELOW { below } else { 2.0 * self.half_buckets - below }
    }
}

/// One side's counts, for one list of atoms.
#[derive(Clone, Default)]
pub struct Steps {
    rows: f64,
    /// For each atom, its scale and the number of rows beyond it.
    edges: Vec<(f64, f64)>,
    heights: Vec<f64>,
    counts: Vec<f64>,
    pub log_likelihood: f64,
}

impl Steps {
    /// Counts for `atoms`, by increasing scale. Edges that `known` has at the same place are not counted again.
    pub fn fill(
        &mut self,
        line: &Line,
        place: Place,
        side: usize,
        quantile: f64,
        atoms: &[Atom],
        known: Option<&Self>,
    ) {
        let Self { rows, edges, heights, counts, log_likelihood } = self;
        let padded = atoms.len().next_multiple_of(LANES);
        edges.resize(atoms.len(), (0.0, 0.0));
        heights.resize(padded, 1.0);
        counts.clear();
        counts.resize(padded, 0.0);
        vectorised!({
            *rows = if let Some(known) = known { known.rows } else { line.beyond(place, side, 0.0) };
            let (mut old, mut outside) = (known.map_or(&[][..], |known| &known.edges), *rows);
            for ((atom, edge), count) in atoms.iter().zip(edges).zip(&mut *counts) {
                while let [first, rest @ ..] = old
                    && first.0 < atom.scale
                {
                    old = rest;
                }
                *edge = match old.first() {
                    Some(&edge) if edge.0 == atom.scale => edge,
                    _ => (atom.scale, line.beyond(place, side, atom.scale)),
                };
                (*count, outside) = (outside - edge.1, edge.1);
            }
            let (mut total, mass) = (0.0, side_mass(quantile, side));
            for (atom, height) in atoms.iter().zip(&mut *heights).rev() {
                total += mass * atom.weight / atom.scale;
                *height = total;
            }
            *log_likelihood = if outside > 0.0 {
                f64::NEG_INFINITY
            } else {
                sum_pairs(counts, heights, |count, height| count * ln(height))
            };
        });
    }
}

/// Draws how many exact rows each atom has, in the order of [`Measure::atoms`].
///
/// Going outward, an atom takes a binomial share of the rows within it that no smaller atom has taken.
pub fn count_labels(line: &Line, measures: &[Measure], rng: &mut Rng) -> [Vec<u64>; 2] {
    [BELOW, ABOVE].map(|side| {
        let mut atoms: Vec<(usize, &Atom)> = measures[side].atoms().enumerate().collect();
        atoms.sort_unstable_by_key(|(_, atom)| std::cmp::Reverse(atom.scale.to_bits()));
        let mut height = 0.0;
        let mut share = |atom: &Atom| {
            height += atom.weight / atom.scale;
            atom.weight / atom.scale / height
        };
        let shares: Vec<f64> = atoms.iter().map(|(_, atom)| share(atom)).collect();
        let (mut left, mut counts) = (line.beyond(Place::default(), side, 0.0), vec![0; atoms.len()]);
        for (&(index, atom), share) in atoms.iter().zip(shares).rev() {
            let within = (left - line.beyond(Place::default(), side, atom.scale)) as u64;
            counts[index] =
                if within == 0 { 0 } else { Binomial::new(within, share).map_or(within, |law| rng.sample(law)) };
            left -= counts[index] as f64;
        }
        counts
    })
}
