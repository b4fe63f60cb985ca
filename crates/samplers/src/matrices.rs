//! Small symmetric and triangular matrices. A packed one is its lower triangle, row after row.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use stickbreak_numerics::seeds::Rng;

use crate::priors::unit_gamma;
use crate::variates::{normal, normals};

pub fn packed_length(dimension: usize) -> usize {
    dimension * (dimension + 1) / 2
}

/// Row `row` of a packed matrix, up to its diagonal.
#[inline(always)]
pub fn packed_row(packed: &[f64], row: usize) -> &[f64] {
    &packed[packed_length(row)..][..=row]
}

pub fn pack(matrix: &DMatrix<f64>) -> impl Iterator<Item = f64> {
    (0..matrix.nrows()).flat_map(move |row| (0..=row).map(move |column| matrix[(row, column)]))
}

pub fn unpack(packed: &[f64], dimension: usize) -> DMatrix<f64> {
    DMatrix::from_fn(
        dimension,
        dimension,
        |row, column| if column <= row { packed[packed_length(row) + column] } else { 0.0 },
    )
}

/// The lower Cholesky factor. Where rounding has made the matrix singular, its diagonal is raised until it is not.
pub fn cholesky(matrix: &DMatrix<f64>) -> DMatrix<f64> {
    let attempt = |raise: f64| {
        let mut raised = matrix.clone();
        (0..raised.nrows()).for_each(|index| raised[(index, index)] *= 1.0 + raise);
        raised.cholesky().map(|root| root.unpack())
    };
    [0.0, 1e-14, 1e-11, 1e-8].into_iter().find_map(attempt).unwrap_or_else(|| matrix * f64::NAN)
}

pub fn inverse_lower(lower: &DMatrix<f64>) -> DMatrix<f64> {
    let mut inverse = DMatrix::zeros(lower.nrows(), lower.nrows());
    for column in 0..lower.nrows() {
        for row in column..lower.nrows() {
            let known: f64 = (column..row).map(|inner| lower[(row, inner)] * inverse[(inner, column)]).sum();
            inverse[(row, column)] = (f64::from(row == column) - known) / lower[(row, row)];
        }
    }
    inverse
}

/// The lower triangular R with R'R the inverse of this covariance.
pub fn whitener(covariance: &DMatrix<f64>) -> DMatrix<f64> {
    inverse_lower(&cholesky(covariance))
}

/// Of a packed triangular matrix.
pub fn log_determinant(packed: &[f64], dimension: usize) -> f64 {
    (0..dimension).map(|row| packed_row(packed, row)[row].ln()).sum()
}

/// Appends the packed whitener of an inverse Wishart draw, given that of its scale, by Bartlett's decomposition.
pub fn draw_whitener(df: f64, scale: &[f64], dimension: usize, rng: &mut Rng, out: &mut Vec<f64>) {
    for row in 0..dimension {
        let start = out.len();
        let diagonal = (2.0 * rng.sample(unit_gamma(0.5 * (df - (dimension - 1 - row) as f64)))).sqrt().max(1e-30);
        out.extend(packed_row(scale, row).iter().map(|value| diagonal * value));
        for inner in 0..row {
            let factor = normal(rng);
            out[start..].iter_mut().zip(packed_row(scale, inner)).for_each(|(out, value)| *out += factor * value);
        }
    }
}

/// A Wishart draw, given the inverse of its scale.
pub fn draw_wishart(df: f64, inverse_scale: &DMatrix<f64>, rng: &mut Rng) -> DMatrix<f64> {
    let (dimension, mut packed) = (inverse_scale.nrows(), Vec::new());
    draw_whitener(df, &pack(&whitener(inverse_scale)).collect::<Vec<_>>(), dimension, rng, &mut packed);
    gram(&packed, dimension)
}

/// R'R, of a packed R.
pub fn gram(packed: &[f64], dimension: usize) -> DMatrix<f64> {
    let entry = |left: usize, right: usize| {
        (left.max(right)..dimension).map(|row| packed_row(packed, row)).map(|row| row[left] * row[right]).sum()
    };
    DMatrix::from_fn(dimension, dimension, entry)
}

pub fn inverse(symmetric: &DMatrix<f64>) -> DMatrix<f64> {
    let root = whitener(symmetric);
    root.tr_mul(&root)
}

/// A normal with this precision, whose mean times the precision is `pull`.
pub fn draw_normal(precision: &DMatrix<f64>, mut pull: DVector<f64>, rng: &mut Rng) -> DVector<f64> {
    let root = cholesky(precision);
    root.solve_lower_triangular_unchecked_mut(&mut pull);
    pull += normals(root.nrows(), rng);
    root.tr_solve_lower_triangular_unchecked_mut(&mut pull);
    pull
}
