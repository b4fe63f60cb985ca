//! Products with a tall matrix, vectorised down its columns and cut to fit the cache.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use crate::vector::{add_scaled, dot};
use crate::vectorised;

const CHUNK: usize = 1024;

fn chunks(rows: usize) -> impl Iterator<Item = Range<usize>> {
    (0..rows).step_by(CHUNK).map(move |start| start..rows.min(start + CHUNK))
}

/// One column, as a slice.
pub fn column(matrix: &DMatrix<f64>, index: usize) -> &[f64] {
    &matrix.as_slice()[index * matrix.nrows()..][..matrix.nrows()]
}

/// `out += factor * X v`.
pub fn add_product(out: &mut [f64], factor: f64, x: &DMatrix<f64>, v: &[f64]) {
    chunks(x.nrows()).for_each(|rows| add_chunk(&mut out[rows.clone()], rows, factor, x, v));
}

/// Four columns at a time, which saves most of the loads and stores of `out`.
fn add_chunk(out: &mut [f64], rows: Range<usize>, factor: f64, x: &DMatrix<f64>, v: &[f64]) {
    let (fours, rest) = v.as_chunks::<4>();
    for (group, weights) in fours.iter().enumerate() {
        let [a, b, c, d] = [0, 1, 2, 3].map(|index| &column(x, 4 * group + index)[rows.clone()]);
        let weights = weights.map(|weight| factor * weight);
        vectorised!(for ((((out, a), b), c), d) in out.iter_mut().zip(a).zip(b).zip(c).zip(d) {
            *out += (weights[0] * a + weights[1] * b) + (weights[2] * c + weights[3] * d);
        });
    }
    for (index, weight) in rest.iter().enumerate() {
        add_scaled(out, factor * weight, &column(x, 4 * fours.len() + index)[rows.clone()]);
    }
}

/// `y - X beta`.
pub fn residuals(y: &[f64], x: &DMatrix<f64>, beta: &[f64]) -> Vec<f64> {
    let mut out = y.to_vec();
    add_product(&mut out, -1.0, x, beta);
    out
}

/// `X' w`.
pub fn weighted_sum(x: &DMatrix<f64>, weights: &[f64]) -> DVector<f64> {
    DVector::from_fn(x.ncols(), |index, _| dot(column(x, index), weights))
}

/// `X' diag(w) X`.
pub fn weighted_gram(x: &DMatrix<f64>, weights: &[f64]) -> DMatrix<f64> {
    let mut gram = DMatrix::zeros(x.ncols(), x.ncols());
    let mut weighted = Vec::new();
    for rows in chunks(x.nrows()) {
        for left in 0..x.ncols() {
            weighted.clear();
            weighted.extend(column(x, left)[rows.clone()].iter().zip(&weights[rows.clone()]).map(|(x, w)| x * w));
            for right in 0..=left {
                gram[(left, right)] += dot(&weighted, &column(x, right)[rows.clone()]);
            }
        }
    }
    gram.fill_upper_triangle_with_lower_triangle();
    gram
}

/// The length of each row of `X F`: the sd of a fitted value, if `F F'` is the coefficients' covariance.
pub fn row_norms(x: &DMatrix<f64>, factor: &DMatrix<f64>) -> Vec<f64> {
    let mut norms = vec![0.0; x.nrows()];
    let mut product = Vec::new();
    for rows in chunks(x.nrows()) {
        for weights in factor.as_slice().chunks(factor.nrows()) {
            product.clear();
            product.resize(rows.len(), 0.0);
            // A triangular factor's columns end in zeros.
            let used = weights.iter().rposition(|&weight| weight != 0.0).map_or(0, |last| last + 1);
            add_chunk(&mut product, rows.clone(), 1.0, x, &weights[..used]);
            vectorised!(for (norm, value) in norms[rows.clone()].iter_mut().zip(&product) {
                *norm += value * value;
            });
        }
    }
    vectorised!(for norm in &mut norms {
        *norm = f64::sqrt(*norm);
    });
    norms
}

/// The length of each row of `x`.
pub fn row_lengths(x: &DMatrix<f64>) -> Vec<f64> {
    let mut squares = vec![0.0; x.nrows()];
    for index in 0..x.ncols() {
        squares.iter_mut().zip(column(x, index)).for_each(|(sum, value)| *sum += value * value);
    }
    squares.into_iter().map(f64::sqrt).collect()
}

/// The chosen rows of `x`.
pub fn take_rows(x: &DMatrix<f64>, rows: &[usize]) -> DMatrix<f64> {
    let mut values = Vec::with_capacity(rows.len() * x.ncols());
    for index in 0..x.ncols() {
        let source = column(x, index);
        values.extend(rows.iter().map(|&row| source[row]));
    }
    DMatrix::from_vec(rows.len(), x.ncols(), values)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeds::Key;
    use rand::RngExt;

    #[test]
    fn products_agree_with_nalgebra() {
        let mut rng = Key::new(4).stream(0);
        for rows in [1, 9, CHUNK, 2 * CHUNK + 5] {
            let mut draw = |rows, columns| DMatrix::from_fn(rows, columns, |_, _| rng.random_range(-1.0..1.0));
            let (x, weights, factor, beta) = (draw(rows, 9), draw(rows, 1), draw(9, 9), draw(9, 1));
            let scaled = DMatrix::from_fn(rows, 9, |row, column| x[(row, column)] * weights[row]);
            assert!((weighted_gram(&x, weights.as_slice()) - x.tr_mul(&scaled)).amax() < 1e-10);
            assert!((weighted_sum(&x, weights.as_slice()) - x.tr_mul(&weights)).amax() < 1e-10);
            let (product, fitted) = (&x * &factor, &x * &beta);
            let (norms, residuals) = (row_norms(&x, &factor), residuals(weights.as_slice(), &x, beta.as_slice()));
            assert!((0..rows).all(|row| (norms[row] - product.row(row).norm()).abs() < 1e-13));
            assert!((0..rows).all(|row| (residuals[row] - weights[row] + fitted[row]).abs() < 1e-13));
        }
    }
}
