//! Each row's likelihood under a path. The rows are in the order of their doses, and then roughly of their errors.

use std::ops::Range;
use std::sync::Arc;

use stickbreak_numerics::elementary::exp;
use stickbreak_numerics::vectorised;

use super::prior::Problem;
use crate::clusters::{Summable, padded};
use crate::scale_mixture::{BELOW, side_mass};

/// With fewer rows to a dose, one vector spans several doses.
const LONG_RUN: usize = 48;
const BLOCK: usize = 16;

pub struct Path {
    pub side: usize,
    /// The atom's logarithm at each dose.
    pub logs: Vec<f64>,
    /// The unit over the atom, negative below zero: for each dose where the runs are long, and else for each row.
    rates: Vec<f32>,
}

pub struct Errors<'a> {
    problem: &'a Problem<'a>,
    /// In units, and padded.
    values: Vec<f32>,
    /// For each long run, rows that include all those on each side of zero.
    sides: Vec<[Range<usize>; 2]>,
}

#[inline(always)]
fn inside(error: f32, rate: f32, height: f32) -> f32 {
    // Only a number from zero up to one has bits below those of one.
    if (error * rate).to_bits() < 1f32.to_bits() { height } else { 0.0 }
}

impl Problem<'_> {
    fn has_long_runs(&self) -> bool {
        self.sites.len() >= LONG_RUN * self.runs.len()
    }

    pub fn path(&self, side: usize, logs: Vec<f64>) -> Arc<Path> {
        let (unit, mut rates) = (if side == BELOW { -self.unit } else { self.unit }, vec![0.0; logs.len()]);
        vectorised!(
            rates.iter_mut().zip(&logs).for_each(|(rate, log)| *rate = (unit * exp(-log)).clamp(-1e30, 1e30) as f32)
        );
        if !self.has_long_runs() && rates.len() < self.sites.len() {
            rates = self.sites.iter().map(|&site| rates[site]).collect();
        }
        Arc::new(Path { side, logs, rates })
    }
}

impl<'a> Errors<'a> {
    /// Of the residuals less a multiple of one column of the design.
    pub fn new(problem: &'a Problem, residuals: &[f64], change: f64, column: &[f64]) -> Self {
        let (mut values, per_unit) = (vec![0.0; padded(residuals.len())], 1.0 / problem.unit);
        let sides = vectorised!({
            for ((value, residual), x) in values.iter_mut().zip(residuals).zip(column) {
                *value = ((residual - change * x) * per_unit) as f32;
            }
            let sides = |run: &Range<usize>| {
                let negatives = |block: &[f32]| block.iter().filter(|error| error.is_sign_negative()).count();
                let own = &values[run.clone()];
                let all_below = own.rchunks(BLOCK).rev().take_while(|block| negatives(block) == block.len());
                let all_above = own.chunks(BLOCK).rev().take_while(|block| negatives(block) == 0);
                let (below, above): (usize, usize) =
                    (all_below.map(<[f32]>::len).sum(), all_above.map(<[f32]>::len).sum());
                [run.start..run.end - above, run.start + below..run.end]
            };
            if problem.has_long_runs() { problem.runs.iter().map(sides).collect() } else { Vec::new() }
        });
        Self { problem, values, sides }
    }
}

impl Summable<Arc<Path>> for Errors<'_> {
    fn add(&self, weight: f64, path: &Arc<Path>, totals: &mut [f32]) {
        let weight = (weight * side_mass(self.problem.quantile, path.side)) as f32;
        vectorised!(if self.sides.is_empty() {
            for ((total, &error), &rate) in totals.iter_mut().zip(&self.values).zip(&path.rates) {
                *total += inside(error, rate, weight * rate.abs());
            }
        } else {
            for (sides, &rate) in self.sides.iter().zip(&path.rates) {
                let (rows, height) = (&sides[path.side], weight * rate.abs());
                let own = totals[rows.clone()].iter_mut().zip(&self.values[rows.clone()]);
                own.for_each(|(total, &error)| *total += inside(error, rate, height));
            }
        });
    }

    fn log_likelihood(&self, path: &Arc<Path>, row: usize) -> f64 {
        let rate = path.rates[if self.sides.is_empty() { row } else { self.problem.sites[row] }];
        (side_mass(self.problem.quantile, path.side) * f64::from(inside(self.values[row], rate, rate.abs()))).ln()
    }
}
