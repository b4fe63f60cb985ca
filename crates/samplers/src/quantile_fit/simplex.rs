//! A simplex method with long steps (Barrodale and Roberts, 1973), from any starting point.
//!
//! It minimises sum max(0, x'beta - y) - target'beta: it finds the plane for which the x of the
//! rows below it add up to `target`. With `target` = p sum x, that is the check loss.

use nalgebra::{DMatrix, DVector};
use stickbreak_numerics::linear::{add_product, residuals, weighted_sum};
use stickbreak_numerics::vector::add_scaled;

/// The objective's slope counts as zero below this. The columns of x have a mean square near one.
const FLAT: f64 = 1e-9;

/// No plane has enough rows on one side of it.
#[derive(Debug)]
pub struct Unbounded;

pub struct Vertex {
    pub beta: DVector<f64>,
    /// The rows that the plane passes through: as many as x has rank.
    pub rows: Vec<usize>,
}

struct Crossing {
    /// The bits of the step at which the plane reaches the row. They sort as the steps do.
    step: u64,
    row: usize,
}

struct Simplex<'a> {
    x: &'a DMatrix<f64>,
    beta: DVector<f64>,
    residuals: Vec<f64>,
    /// 1 above the plane, -1 below it, 0 in the basis.
    sides: Vec<f64>,
    /// The row that each edge releases. An edge starts without one, along a coordinate.
    basis: Vec<Option<usize>>,
    /// Each column raises the plane by one at its own row, and by nothing at the basis's others.
    edges: DMatrix<f64>,
    /// The sum of x below the plane, less the target.
    gradient: DVector<f64>,
    rises: Vec<f64>,
    crossings: Vec<Crossing>,
}

/// The responses must have no ties.
pub fn solve(x: &DMatrix<f64>, y: &[f64], target: &DVector<f64>, start: &DVector<f64>) -> Result<Vertex, Unbounded> {
    let residuals = residuals(y, x, start.as_slice());
    let below: Vec<f64> = residuals.iter().map(|&residual| f64::from(residual < 0.0)).collect();
    let mut simplex = Simplex {
        x,
        beta: start.clone(),
        residuals,
        gradient: weighted_sum(x, &below) - target,
        sides: below.iter().map(|below| 1.0 - 2.0 * below).collect(),
        basis: vec![None; x.ncols()],
        edges: DMatrix::identity(x.ncols(), x.ncols()),
        rises: below,
        crossings: (0..=x.nrows()).map(|row| Crossing { step: 0, row }).collect(),
    };
    // Without ties every pivot descends, so only rounding could reach this limit.
    for _ in 0..1000 * (x.ncols() + 10) {
        let Some((edge, sign, slope)) = simplex.steepest_edge() else {
            simplex.fill_basis();
            return Ok(Vertex { rows: simplex.basis.into_iter().flatten().collect(), beta: simplex.beta });
        };
        simplex.pivot(edge, sign, slope)?;
    }
    Err(Unbounded)
}

impl Simplex<'_> {
    fn steepest_edge(&self) -> Option<(usize, f64, f64)> {
        let (mut best, mut steepest) = (None, -FLAT * (self.x.nrows() as f64).sqrt());
        for (edge, direction) in self.edges.column_iter().enumerate() {
            let along = self.gradient.dot(&direction);
            let up = along + f64::from(self.basis[edge].is_some());
            let (sign, slope) = if up < -along { (1.0, up) } else { (-1.0, -along) };
            let steepness = slope / direction.norm();
            if steepness < steepest {
                (best, steepest) = (Some((edge, sign, slope)), steepness);
            }
        }
        best
    }

    /// Where the minimum is flat, slides along it to a vertex.
    fn fill_basis(&mut self) {
        for edge in 0..self.basis.len() {
            for sign in [1.0, -1.0] {
                if self.basis[edge].is_none() && self.pivot(edge, sign, 0.0).is_ok() {
                    break;
                }
            }
        }
    }

    fn pivot(&mut self, edge: usize, sign: f64, slope: f64) -> Result<(), Unbounded> {
        let direction = self.edges.column(edge) * sign;
        self.rises.fill(0.0);
        add_product(&mut self.rises, 1.0, self.x, direction.as_slice());
        let passed = self.search_line(slope, FLAT * direction.norm())?;
        let Crossing { step, row: entering } = self.crossings[passed];

        self.beta.axpy(f64::from_bits(step), &direction, 1.0);
        add_scaled(&mut self.residuals, -f64::from_bits(step), &self.rises);
        for index in 0..passed {
            let row = self.crossings[index].row;
            self.set_side(row, -self.sides[row]);
        }
        self.set_side(entering, 0.0);
        if let Some(leaving) = self.basis[edge].replace(entering) {
            self.set_side(leaving, -sign);
        }

        let released = direction / self.rises[entering];
        let mut shares = self.edges.tr_mul(&self.x.row(entering).transpose());
        shares[edge] -= 1.0;
        self.edges.ger(-1.0, &released, &shares, 1.0);
        Ok(())
    }

    /// Sorts the first crossings, and counts those passed before the slope stops being negative.
    fn search_line(&mut self, mut slope: f64, least_rise: f64) -> Result<usize, Unbounded> {
        let (mut count, mut total_rise) = (0, 0.0);
        for (row, ((rise, side), residual)) in self.rises.iter().zip(&self.sides).zip(&self.residuals).enumerate() {
            let approach = rise * side;
            self.crossings[count] = Crossing { step: ((residual * side).max(0.0) / approach).abs().to_bits(), row };
            count += usize::from(approach > least_rise);
            total_rise += approach.max(0.0);
        }
        let mut batch = 4 + (-slope / total_rise * count as f64).min(count as f64) as usize;
        let mut passed = 0;
        while passed < count {
            let rest = &mut self.crossings[passed..count];
            batch = batch.min(rest.len());
            rest.select_nth_unstable_by_key(batch - 1, |crossing| crossing.step);
            rest[..batch].sort_unstable_by_key(|crossing| crossing.step);
            for crossing in &rest[..batch] {
                slope += self.rises[crossing.row].abs();
                if slope >= -least_rise {
                    return Ok(passed);
                }
                passed += 1;
            }
            batch *= 2;
        }
        Err(Unbounded)
    }

    fn set_side(&mut self, row: usize, side: f64) {
        let change = f64::from(side < 0.0) - f64::from(self.sides[row] < 0.0);
        for (gradient, x) in self.gradient.iter_mut().zip(self.x.row(row).iter()) {
            *gradient += change * x;
        }
        self.sides[row] = side;
    }
}
