//! Orthogonal polynomials and natural cubic splines, with the columns of R's `poly` and `ns`.

use serde::{Deserialize, Serialize};
use stickbreak_numerics::vector::{add_scaled, dot};

/// The three-term recurrence that is orthonormal on the fitted rows.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Polynomial {
    centres: Vec<f64>,
    norms: Vec<f64>,
}

impl Polynomial {
    pub fn fit(x: &[f64], degree: usize) -> Self {
        let mut fitted = Self { centres: Vec::new(), norms: vec![(x.len() as f64).sqrt()] };
        let (mut before, mut current) = (vec![0.0; x.len()], vec![1.0 / fitted.norms[0]; x.len()]);
        for step in 0..degree {
            let shift: f64 = x.iter().zip(&current).map(|(value, weight)| (value - x[0]) * weight * weight).sum();
            fitted.centres.push(x[0] + shift);
            let next = fitted.raise(step, x, &current, &before);
            fitted.norms.push(dot(&next, &next).sqrt());
            before = std::mem::replace(&mut current, next.iter().map(|value| value / fitted.norms[step + 1]).collect());
        }
        fitted
    }

    fn raise(&self, step: usize, x: &[f64], current: &[f64], before: &[f64]) -> Vec<f64> {
        (0..x.len()).map(|row| (x[row] - self.centres[step]) * current[row] - self.norms[step] * before[row]).collect()
    }

    pub fn width(&self) -> usize {
        self.centres.len()
    }

    pub fn columns(&self, x: &[f64]) -> Vec<Vec<f64>> {
        let mut columns = vec![vec![0.0; x.len()], vec![1.0 / self.norms[0]; x.len()]];
        for step in 0..self.width() {
            let next = self.raise(step, x, &columns[step + 1], &columns[step]);
            columns.push(next.iter().map(|value| value / self.norms[step + 1]).collect());
        }
        columns.split_off(2)
    }
}

/// Cubic between its knots, and linear beyond the first and the last.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Spline {
    /// Strictly increasing, the two boundaries included.
    pub knots: Vec<f64>,
}

impl Spline {
    pub fn width(&self) -> usize {
        self.knots.len() - 1
    }

    pub fn columns(&self, x: &[f64]) -> Vec<Vec<f64>> {
        let (low, high) = (self.knots[0], self.knots[self.width()]);
        let knots = [&[low; 3], &self.knots[..], &[high; 3]].concat();
        // Two reflections turn the second derivatives at the boundaries into the first two coordinates.
        let first = reflector(b_splines(&knots, low, 2), 0);
        let second = reflector(reflect(&first, b_splines(&knots, high, 2)), 1);
        let mut columns = vec![Vec::with_capacity(x.len()); self.width()];
        for &value in x {
            let inside = value.clamp(low, high);
            let mut row = b_splines(&knots, inside, 0);
            if value != inside {
                add_scaled(&mut row, value - inside, &b_splines(&knots, inside, 1));
            }
            let row = reflect(&second, reflect(&first, row));
            columns.iter_mut().zip(&row[2..]).for_each(|(column, &value)| column.push(value));
        }
        columns
    }
}

/// A derivative of each cubic B-spline but the first, by Cox and de Boor's recursion.
fn b_splines(knots: &[f64], x: f64, derivative: usize) -> Vec<f64> {
    let mut values = vec![0.0; knots.len()];
    let span = knots.partition_point(|&knot| knot <= x).clamp(4, knots.len() - 4) - 1;
    values[span] = 1.0;
    for degree in 1..=3 {
        let share =
            |value: f64, from: usize| if value == 0.0 { 0.0 } else { value / (knots[from + degree] - knots[from]) };
        for index in span - degree..=span {
            let (left, right) = (share(values[index], index), share(values[index + 1], index + 1));
            values[index] = match degree + derivative > 3 {
                true => degree as f64 * (left - right),
                false => (x - knots[index]) * left + (knots[index + degree + 1] - x) * right,
            };
        }
    }
    values[1..knots.len() - 4].to_vec()
}

/// The Householder vector that clears `column` below `pivot`, with LINPACK's sign.
fn reflector(mut column: Vec<f64>, pivot: usize) -> Vec<f64> {
    column[..pivot].fill(0.0);
    let norm = dot(&column, &column).sqrt();
    column[pivot] += if column[pivot] < 0.0 { -norm } else { norm };
    column
}

fn reflect(reflector: &[f64], mut vector: Vec<f64>) -> Vec<f64> {
    let factor = -2.0 * dot(reflector, &vector) / dot(reflector, reflector);
    add_scaled(&mut vector, factor, reflector);
    vector
}
