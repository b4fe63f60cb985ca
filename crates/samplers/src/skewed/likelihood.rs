//! The posterior density with the signs summed out, and the labels too except in the conditional model.

use std::f64::consts::LN_2;
use std::sync::Arc;

use nalgebra::DVector;
use stickbreak_input::NumberOr;
use stickbreak_numerics::linear::residuals;
use stickbreak_numerics::vectorised;

use super::prior::Problem;
use super::sizes::Size;
use crate::clusters::{BELL_RATE, Partition, Summable, Summed, bell, padded};
use crate::variates::log_add;

#[derive(Clone)]
pub struct Parameters {
    /// In standard coordinates.
    pub beta: DVector<f64>,
    pub sigma2: f64,
    pub theta: f64,
    pub tau: f64,
    pub alpha: f64,
}

#[derive(Clone)]
pub struct Point {
    pub parameters: Parameters,
    pub sizes: Summed<Arc<Size>>,
}

/// The data, as the moves see them.
pub struct View<'a> {
    problem: &'a Problem<'a>,
    rows: usize,
    /// The coefficients at which `errors` were taken.
    origin: DVector<f64>,
    /// In units, and padded.
    errors: Vec<f32>,
    /// For binned errors, how many rows each stands for.
    counts: Option<Vec<f64>>,
    /// In the conditional model: the labels, and the least squares fit to each cluster's indicator over its share of the rows.
    pub clusters: Option<(&'a [u32], Vec<DVector<f64>>)>,
}

pub struct Kernel {
    /// As [`bell`] takes them.
    errors: Vec<f32>,
    /// Takes units to the same scale.
    rate: f64,
    theta: f64,
}

impl Summable<Arc<Size>> for Kernel {
    fn add(&self, weight: f64, size: &Arc<Size>, totals: &mut [f32]) {
        vectorised!({
            let [up, down, up_weight, down_weight] = [
                self.rate * self.theta,
                self.rate * (1.0 - self.theta),
                weight * self.theta,
                weight * (1.0 - self.theta),
            ]
            .map(|value| value as f32);
            let both = |error: f32, size: f32| {
                up_weight.mul_add(bell(size.mul_add(-up, error)), down_weight * bell(size.mul_add(down, error)))
            };
            if size.column.is_empty() {
                let size = size.typical.min(1e18) as f32;
                totals.iter_mut().zip(&self.errors).for_each(|(total, &error)| *total += both(error, size));
            } else {
                for ((total, &error), &size) in totals.iter_mut().zip(&self.errors).zip(&size.column) {
                    *total += both(error, size);
                }
            }
        });
    }

    fn log_likelihood(&self, size: &Arc<Size>, row: usize) -> f64 {
        let (error, size) = (f64::from(self.errors[row]), self.rate * size.at(row));
        let (up, down) = (self.theta, 1.0 - self.theta);
        log_add(up.ln() - LN_2 * (error - up * size).powi(2), down.ln() - LN_2 * (error + down * size).powi(2))
    }
}

impl<'a> View<'a> {
    pub fn new(problem: &'a Problem, y: &[f64], beta: &DVector<f64>, labelled: Option<&'a Partition>) -> Self {
        let (x, per_unit) = (&problem.data.standard.x, 1.0 / problem.unit);
        let mut errors: Vec<f32> =
            residuals(y, x, beta.as_slice()).iter().map(|error| (error * per_unit) as f32).collect();
        errors.resize(padded(y.len()), 0.0);
        let clusters = labelled.map(|partition| {
            let mut fits = vec![DVector::zeros(x.ncols()); partition.atoms.len()];
            for (index, values) in x.column_iter().enumerate() {
                partition.labels.iter().zip(&values).for_each(|(&label, value)| fits[label as usize][index] += value);
            }
            fits.iter_mut().zip(&partition.counts).for_each(|(fit, &count)| *fit /= count as f64);
            (&partition.labels[..], fits)
        });
        Self { problem, rows: y.len(), origin: beta.clone(), errors, counts: None, clusters }
    }

    /// Nearly the same likelihood from a grid of this spacing, for moves of constant sizes and the intercept alone.
    pub fn binned(&self, spacing: f64, sizes: &Summed<Arc<Size>>) -> Self {
        let (errors, counts) = sizes.grid(&self.errors[..self.rows], (spacing / self.problem.unit) as f32);
        Self {
            problem: self.problem,
            rows: errors.len(),
            origin: self.origin.clone(),
            errors,
            counts: Some(counts),
            clusters: None,
        }
    }

    pub fn kernel(&self, parameters: &Parameters) -> Kernel {
        let (unit, mut errors) = (self.problem.unit, self.errors.clone());
        let rate = unit * BELL_RATE / parameters.sigma2.sqrt();
        vectorised!({
            for ((own, origin), column) in parameters.beta.iter().zip(&self.origin).zip(&self.problem.columns) {
                let change = ((own - origin) / unit) as f32;
                if change != 0.0 && self.counts.is_some() {
                    errors.iter_mut().for_each(|error| *error -= change);
                } else if change != 0.0 {
                    errors.iter_mut().zip(column).for_each(|(error, x)| *error -= change * x);
                }
            }
            errors.iter_mut().for_each(|error| *error *= rate as f32);
        });
        Kernel { errors, rate, theta: parameters.theta }
    }

    /// Without the prior of theta or of the weights. A result below `needed` is only an upper bound.
    pub fn log_density(&self, point: &Point, needed: f64) -> f64 {
        let (problem, Parameters { beta, sigma2, tau, .. }) = (self.problem, &point.parameters);
        let mut total = problem.beta.log_density(beta) - 0.5 * problem.data.rows() as f64 * sigma2.ln();
        total += point.sizes.atoms().map(|size| problem.log_base(*tau, size)).sum::<f64>();
        // The moves are symmetric in sigma2, and in the logarithm of tau.
        if let NumberOr::Prior(prior) = problem.sigma2 {
            total += prior.log_density_of_logarithm(*sigma2) - sigma2.ln();
        }
        if let NumberOr::Prior(prior) = problem.tau {
            total += prior.log_density_of_logarithm(*tau);
        }
        let kernel = self.kernel(&point.parameters);
        let of = |sizes: &Summed<Arc<Size>>| {
            total + sizes.log_likelihood(&kernel, self.rows, self.counts.as_deref(), needed - total)
        };
        let Some((labels, _)) = &self.clusters else { return of(&point.sizes) };
        let sizes: Vec<f32> = point.sizes.atoms().map(|size| size.typical as f32).collect();
        let mut column = vec![0.0; self.errors.len()];
        column.iter_mut().zip(*labels).for_each(|(own, &label)| *own = sizes[label as usize]);
        let each_row = Size { parameters: Vec::new(), column, typical: f64::NAN, fit: DVector::zeros(0) };
        of(&Summed { large: vec![(1.0, Arc::new(each_row))], ..Summed::new(0.0) })
    }
}
