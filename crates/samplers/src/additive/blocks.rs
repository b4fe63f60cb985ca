//! Moves of one term's coefficients, guided by a normal stand-in for the likelihood.
//!
//! Under the stand-in the coefficients are normal given the hyperparameters. A move keeps most of
//! their standard scores, or all of them while it changes the hyperparameters, so that only the
//! stand-in's error is left for the Metropolis test to correct.

use nalgebra::{DMatrix, DVector};
use stickbreak_numerics::statistics::{mean, order_statistic};

use super::errors::Errors;

/// A log likelihood that is quadratic in each row's fitted value, learnt in warm-up.
#[derive(Clone)]
pub struct StandIn {
    pub curvature: f64,
    centre: Vec<f64>,
    /// Its slope at the centre.
    slopes: Vec<f64>,
}

impl StandIn {
    /// With the responses drawn in where their errors from a rough line are wild.
    pub fn least_squares(y: &[f64], errors: &[f64], spread: f64) -> Self {
        let centre =
            y.iter().zip(errors).map(|(y, error)| y - error + error.clamp(-5.0 * spread, 5.0 * spread)).collect();
        Self { curvature: spread.powi(-2), centre, slopes: vec![0.0; y.len()] }
    }

    /// Its curvature and slopes, times `power`.
    pub fn at(&self, fitted: &[f64], power: f64) -> (f64, Vec<f64>) {
        let slope =
            |((slope, centre), fitted): ((&f64, &f64), &f64)| power * (slope - self.curvature * (fitted - centre));
        (power * self.curvature, self.slopes.iter().zip(&self.centre).zip(fitted).map(slope).collect())
    }

    /// Moves this share of the way to the differences of the true log likelihood about `fitted`.
    pub fn learn(&mut self, errors: &mut dyn Errors, y: &[f64], fitted: &[f64], floor: f64, share: f64) {
        let scale =
            order_statistic(y.iter().zip(fitted).map(|(y, fitted)| (y - fitted).abs()).collect(), 0.5).max(floor);
        let step = scale * (60.0 / y.len() as f64).sqrt().clamp(0.1, 0.7);
        let [down, here, up] = [-step, 0.0, step]
            .map(|shift| errors.by_row(&fitted.iter().map(|fitted| fitted + shift).collect::<Vec<_>>()));
        // A bounded kernel's last step falls without limit.
        let rise = |to: &[f64], row: usize| (to[row] - here[row]).clamp(-2.0, 2.0);
        let bends: Vec<f64> = (0..y.len()).map(|row| rise(&up, row) + rise(&down, row)).collect();
        self.curvature += share * ((-mean(&bends) / (step * step)).max(0.05 / (scale * scale)) - self.curvature);
        for (row, (centre, slope)) in self.centre.iter_mut().zip(&mut self.slopes).enumerate() {
            *centre += share * (fitted[row] - *centre);
            *slope += share * ((rise(&up, row) - rise(&down, row)) / (2.0 * step) - *slope);
        }
    }
}

/// A normal law, by the Cholesky factor of its precision.
pub struct Normal {
    root: DMatrix<f64>,
    /// The mean's standard scores about zero.
    centre: DVector<f64>,
}

impl Normal {
    /// `pull` is the mean times the precision.
    pub fn new(precision: DMatrix<f64>, pull: &DVector<f64>) -> Option<Self> {
        let root = precision.cholesky()?.unpack_dirty();
        Some(Self { centre: root.solve_lower_triangular_unchecked(pull), root })
    }

    pub fn value(&self, scores: &DVector<f64>) -> DVector<f64> {
        self.root.tr_solve_lower_triangular_unchecked(&(scores + &self.centre))
    }

    pub fn scores(&self, value: &DVector<f64>) -> DVector<f64> {
        DVector::from_fn(value.len(), |index, _| {
            self.root.view_range(index.., index).dot(&value.rows_range(index..)) - self.centre[index]
        })
    }

    /// Of the volume that a unit of scores takes up.
    pub fn log_volume(&self) -> f64 {
        -self.root.diagonal().iter().map(|value| value.ln()).sum::<f64>()
    }

    /// The log of the stand-in's marginal likelihood.
    pub fn log_evidence(&self) -> f64 {
        self.log_volume() + 0.5 * self.centre.norm_squared()
    }
}

/// How far a move takes the scores, from none to one for a fresh draw.
pub struct Reach(pub f64);

impl Reach {
    pub fn adapt(&mut self, accepted: bool) {
        self.0 = (self.0 * if accepted { 1.07 } else { 0.97 }).clamp(0.003, 1.0);
    }
}
