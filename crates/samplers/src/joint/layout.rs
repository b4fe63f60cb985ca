//! Where the parts of a row and of an atom lie.
//!
//! An atom is the mean, the packed whitener R of its covariance, the log determinant of R, and then
//! the log probability of every level of every factor.

use std::ops::Range;

use stickbreak_input::TermKind;
use stickbreak_numerics::seeds::Rng;

use crate::Regression;
use crate::clusters::Atom;
use crate::matrices::{draw_whitener, log_determinant, packed_length, packed_row};
use crate::priors::log_gamma_variate;
use crate::variates::{log_add, normal};

#[derive(Clone)]
pub struct Factor {
    pub columns: Range<usize>,
    /// Its levels' places among those of all the factors. The last is the reference level, if there is one.
    pub levels: Range<usize>,
}

#[derive(Clone)]
pub struct Layout {
    /// The design's numeric columns.
    pub numeric: Vec<usize>,
    pub factors: Vec<Factor>,
}

impl Factor {
    /// Nothing where it is missing.
    pub fn level(&self, x: &[f64]) -> Option<usize> {
        let indicators = &x[self.columns.clone()];
        let place = indicators.iter().position(|&indicator| indicator == 1.0).unwrap_or(indicators.len());
        (!indicators[0].is_nan()).then_some(self.levels.start + place)
    }
}

impl Layout {
    pub fn new(data: &Regression) -> Self {
        let (mut numeric, mut factors, mut end) = (Vec::new(), Vec::new(), 0);
        for term in &data.terms {
            if term.kind != TermKind::Factor {
                numeric.extend(term.columns.clone());
                continue;
            }
            // Without an intercept, the first factor has a column for every level.
            let count = term.columns.len() + usize::from(data.standard.has_intercept || !factors.is_empty());
            factors.push(Factor { columns: term.columns.clone(), levels: end..end + count });
            end += count;
        }
        Self { numeric, factors }
    }

    /// Of the normal part.
    pub fn dimension(&self) -> usize {
        self.numeric.len() + 1
    }

    pub fn levels(&self) -> usize {
        self.factors.last().map_or(0, |factor| factor.levels.end)
    }

    pub fn atom_length(&self) -> usize {
        self.dimension() + packed_length(self.dimension()) + 1 + self.levels()
    }

    /// The mean, the whitener, its log determinant, and the log probabilities.
    #[inline(always)]
    pub fn parts<'a>(&self, atom: &'a [f64]) -> (&'a [f64], &'a [f64], f64, &'a [f64]) {
        let (mean, rest) = atom.split_at(self.dimension());
        let (root, rest) = rest.split_at(packed_length(self.dimension()));
        (mean, root, rest[0], &rest[1..])
    }

    /// Completes an atom that has its mean and whitener, with Dirichlet draws of these shapes.
    pub fn finish(&self, mut atom: Atom, shape: impl Fn(usize) -> f64, rng: &mut Rng) -> Atom {
        atom.push(log_determinant(&atom[self.dimension()..], self.dimension()));
        for factor in &self.factors {
            let start = atom.len();
            atom.extend(factor.levels.clone().map(|level| log_gamma_variate(shape(level), rng)));
            let total = atom[start..].iter().copied().fold(f64::NEG_INFINITY, log_add);
            atom[start..].iter_mut().for_each(|log| *log -= total);
        }
        atom
    }

    /// `base` is the degrees of freedom, the Dirichlet count, the mean, the packed Cholesky factor of the
    /// means' covariance, and the packed whitener of the scale.
    pub fn draw_atom(&self, base: &[f64], rng: &mut Rng) -> Atom {
        let (dimension, mut atom) = (self.dimension(), Atom::with_capacity(self.atom_length()));
        let (spread, scale) = base[2 + dimension..].split_at(packed_length(dimension));
        atom.extend((0..dimension).map(|_| normal(rng)));
        for row in (0..dimension).rev() {
            atom[row] =
                base[2 + row] + packed_row(spread, row).iter().zip(&atom).map(|(factor, z)| factor * z).sum::<f64>();
        }
        draw_whitener(base[0], scale, dimension, rng, &mut atom);
        self.finish(atom, |_| base[1], rng)
    }
}
