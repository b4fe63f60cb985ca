//! A squared exponential process as a sum of sines (Solin and Särkkä, 2020), tabulated so that a row costs one interpolation.

use std::f64::consts::{PI, TAU};

use nalgebra::{DMatrix, DVector};
use stickbreak_input::TermKind;
use stickbreak_numerics::linear::{add_product, column, weighted_sum};
use stickbreak_numerics::statistics::{mean, range, variance};

use crate::Regression;

/// To each half wave of the fastest sine.
const NODES: usize = 12;
/// A covariate with fewer distinct values is not smoothed unasked.
const DISTINCT: usize = 5;

pub struct Basis {
    /// The design's column.
    pub column: usize,
    pub mean: f64,
    pub range: f64,
    middle: f64,
    /// The sines vanish this many ranges from the middle.
    boundary: f64,
    /// A row for each node, and a column for each sine.
    table: DMatrix<f64>,
}

/// A basis at the fitted rows.
pub struct Rows {
    /// The part of the table that the rows use.
    table: DMatrix<f64>,
    /// Each row's node, and its share of the way to the next.
    places: Vec<(u32, f32)>,
    /// The sum over the rows of each pair of sines' product.
    pub gram: DMatrix<f64>,
}

/// The columns in `s()`; or if there are none, every numeric one that has enough values.
pub fn smooth_columns(data: &Regression) -> Vec<usize> {
    let of_kind = |kind| data.terms.iter().filter(move |term| term.kind == kind).map(|term| term.columns.start);
    let has_enough = |index: &usize| {
        let mut seen = Vec::new();
        column(&data.design, *index).iter().any(|value| {
            seen.extend((!seen.contains(value)).then_some(*value));
            seen.len() >= DISTINCT
        })
    };
    let asked: Vec<usize> = of_kind(TermKind::Smooth).collect();
    if asked.is_empty() { of_kind(TermKind::Numeric).filter(has_enough).collect() } else { asked }
}

impl Basis {
    /// For length scales from `shortest` to `longest`, in ranges. The covariance is then right to within 0.3% of the variance.
    pub fn new(data: &Regression, index: usize, [shortest, longest]: [f64; 2]) -> Self {
        let values = column(&data.design, index);
        let (low, high) = range(values.iter().copied());
        let boundary = 0.5 + 1.75 * longest;
        let count = (2.2 * boundary / shortest).ceil() as usize;
        let last = NODES * count;
        let sines: Vec<f64> =
            (0..2 * last).map(|step| (PI * step as f64 / last as f64).sin() / boundary.sqrt()).collect();
        let table = DMatrix::from_fn(last + 1, count, |node, sine| sines[node * (sine + 1) % (2 * last)]);
        let mut basis =
            Self { column: index, mean: mean(values), range: high - low, middle: low.midpoint(high), boundary, table };
        let (mut masses, mut moments, rows) = (vec![0.0; last + 1], vec![0.0; last + 1], values.len() as f64);
        let squares = variance(values) * (rows - 1.0);
        for &value in values {
            let (node, share) = basis.place(value);
            for (node, share) in [(node, 1.0 - share), (node + 1, share)] {
                masses[node] += share / rows;
                moments[node] += share * (value - basis.mean) / squares;
            }
        }
        let (levels, slopes) = (weighted_sum(&basis.table, &masses), weighted_sum(&basis.table, &moments));
        let gaps = DVector::from_fn(last + 1, |node, _| {
            (basis.middle - basis.mean) + basis.range * boundary * (2.0 * node as f64 / last as f64 - 1.0)
        });
        for (mut sine, (level, slope)) in basis.table.column_iter_mut().zip(levels.iter().zip(&slopes)) {
            sine.zip_apply(&gaps, |value, gap| *value -= level + slope * gap);
        }
        basis
    }

    pub fn count(&self) -> usize {
        self.table.ncols()
    }

    /// The share has single precision, as the sampler holds it.
    fn place(&self, x: f64) -> (usize, f64) {
        let last = (self.table.nrows() - 1) as f64;
        let place = (0.5 + 0.5 * (x - self.middle) / (self.range * self.boundary)).clamp(0.0, 1.0) * last;
        let node = place.floor().min(last - 1.0);
        (node as usize, f64::from((place - node) as f32))
    }

    pub fn at(&self, x: f64) -> impl Iterator<Item = f64> {
        let (node, share) = self.place(x);
        self.table.column_iter().map(move |sine| sine[node] + share * (sine[node + 1] - sine[node]))
    }

    /// The prior sd of each sine's coefficient, for a length scale in ranges.
    pub fn sds(&self, amplitude: f64, length: f64) -> DVector<f64> {
        let height = amplitude * (TAU.sqrt() * length).sqrt();
        // Smaller ones would make products subnormal, which is very slow.
        DVector::from_fn(self.count(), |sine, _| {
            height * (-(0.25 * PI * length * (sine + 1) as f64 / self.boundary).powi(2).min(40.0)).exp()
        })
    }

    pub fn rows(&self, data: &Regression) -> Rows {
        let places: Vec<_> = column(&data.design, self.column).iter().map(|&x| self.place(x)).collect();
        let (first, last) =
            places.iter().fold((usize::MAX, 0), |(first, last), (node, _)| (first.min(*node), last.max(node + 1)));
        let table = self.table.rows_range(first..=last).into_owned();
        let (mut own, mut shared) = (vec![0.0; table.nrows()], vec![0.0; table.nrows() + 1]);
        for &(node, share) in &places {
            own[node - first] += (1.0 - share).powi(2);
            own[node - first + 1] += share * share;
            shared[node - first + 1] += share * (1.0 - share);
        }
        let weighted = DMatrix::from_fn(table.nrows(), table.ncols(), |node, sine| {
            let at = |node: usize| table.get((node, sine)).unwrap_or(&0.0);
            own[node] * at(node) + shared[node] * at(node.wrapping_sub(1)) + shared[node + 1] * at(node + 1)
        });
        let places = places.into_iter().map(|(node, share)| ((node - first) as u32, share as f32)).collect();
        Rows { gram: table.tr_mul(&weighted), table, places }
    }
}

impl Rows {
    /// Adds the function with these coefficients to each row.
    pub fn add(&self, coefficients: &DVector<f64>, out: &mut [f64]) {
        let mut heights = vec![0.0; self.table.nrows()];
        add_product(&mut heights, 1.0, &self.table, coefficients.as_slice());
        for (out, &(node, share)) in out.iter_mut().zip(&self.places) {
            let pair = &heights[node as usize..][..2];
            *out += pair[0] + f64::from(share) * (pair[1] - pair[0]);
        }
    }

    /// Each sine's sum over the rows, with these weights.
    pub fn weighted_sum(&self, weights: &[f64]) -> DVector<f64> {
        let mut masses = vec![0.0; self.table.nrows()];
        for (weight, &(node, share)) in weights.iter().zip(&self.places) {
            masses[node as usize] += weight * (1.0 - f64::from(share));
            masses[node as usize + 1] += weight * f64::from(share);
        }
        weighted_sum(&self.table, &masses)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_covariance_is_that_of_the_exact_process_less_its_line() {
        let x = DVector::from_fn(40, |row, _| 3.0 + (row as f64 / 39.0).powi(2) * 5.0);
        let design = DMatrix::from_columns(&[DVector::from_element(40, 1.0), x.clone()]);
        let data =
            Regression::new(vec!["Intercept".into(), "x".into()], design.clone(), x.data.as_vec().clone(), Vec::new())
                .unwrap();
        let residual =
            DMatrix::identity(40, 40) - &design * design.tr_mul(&design).try_inverse().unwrap() * design.transpose();
        let basis = Basis::new(&data, 1, [0.05, 0.4]);
        for length in [0.05, 0.1, 0.2, 0.4] {
            let exact = DMatrix::from_fn(40, 40, |a, b| 4.0 * (-0.5 * ((x[a] - x[b]) / (5.0 * length)).powi(2)).exp());
            let scaled = DMatrix::from_row_iterator(40, basis.count(), x.iter().flat_map(|&x| basis.at(x)))
                * DMatrix::from_diagonal(&basis.sds(2.0, length));
            let error = (&scaled * scaled.transpose() - &residual * exact * &residual).amax();
            assert!(error < 0.003 * 4.0, "at {length}: {error}");
        }
    }
}
