//! Moves for a target that is roughly standard normal, both built on one multivariate t.
//!
//! An independence Metropolis step gives nearly a fresh draw for one evaluation where the t fits.
//! An elliptical slice step (Nishihara, Murray and Adams, 2014) always moves, however poor the
//! fit. Warm-up decides how many of the second a sweep needs.

use std::f64::consts::TAU;

use rand::RngExt;
use rand_distr::Gamma;
use stickbreak_numerics::seeds::Rng;

use crate::priors::unit_gamma;
use crate::variates::{log_uniform, normal};

/// The slice steps per sweep where independence steps do well. It stays above zero for the far tails.
const LEAST_SLICES: f64 = 1.0 / 32.0;
const GOOD_ACCEPTANCE: f64 = 0.4;
const SWEEPS_PER_TUNING: u32 = 16;

/// A log density, with a by-product of its computation that the model wants back.
#[derive(Clone, Copy)]
pub struct Scored<T> {
    pub log_density: f64,
    pub extra: T,
}

pub struct NearNormal<T> {
    pub point: Vec<f64>,
    pub extra: T,
    /// The log of the target over the t, at `point`.
    log_weight: f64,
    proposal: Vec<f64>,
    axis: Vec<f64>,
    df: f64,
    prior_precision: Gamma<f64>,
    precision_given_point: Gamma<f64>,
    slices_per_sweep: f64,
    slices_owed: f64,
    tuning: Tuning,
}

/// Counts that fade as warm-up goes on.
#[derive(Default)]
struct Tuning {
    sweeps: u32,
    proposed: f64,
    accepted: f64,
    slices: f64,
    /// The sum of 1 - cos(angle), which is one per step for independent draws.
    progress: f64,
}

fn squared_norm(point: &[f64]) -> f64 {
    point.iter().map(|coordinate| coordinate * coordinate).sum()
}

impl<T: Copy> NearNormal<T> {
    pub fn dispersed_point(dimension: usize, rng: &mut Rng) -> Vec<f64> {
        (0..dimension).map(|_| 2.5 * normal(rng)).collect()
    }

    /// The t has at most `most_df` degrees of freedom: few, for a target that may have a long tail.
    pub fn new(point: Vec<f64>, most_df: f64, score: impl FnOnce(&[f64], f64) -> Scored<T>) -> Self {
        let dimension = point.len() as f64;
        let df = most_df.min(6.0 + 2.0 * dimension);
        let scored = score(&point, squared_norm(&point));
        let mut walker = Self {
            proposal: point.clone(),
            axis: point.clone(),
            point,
            extra: scored.extra,
            log_weight: f64::NAN,
            df,
            prior_precision: unit_gamma(0.5 * df),
            precision_given_point: unit_gamma(0.5 * (df + dimension)),
            slices_per_sweep: 1.0,
            slices_owed: 0.0,
            tuning: Tuning::default(),
        };
        walker.rescore(scored);
        walker
    }

    /// Takes the score of `point` anew, after it or the target has changed.
    pub fn rescore(&mut self, scored: Scored<T>) {
        (self.log_weight, self.extra) = (scored.log_density - self.log_t(squared_norm(&self.point)), scored.extra);
    }

    /// `score` takes a point and its squared length.
    #[inline]
    pub fn sweep(&mut self, adapting: bool, rng: &mut Rng, mut score: impl FnMut(&[f64], f64) -> Scored<T>) {
        let accepted = self.independence_step(rng, &mut score);
        self.slices_owed += self.slices_per_sweep;
        while self.slices_owed >= 1.0 {
            self.slices_owed -= 1.0;
            self.tuning.progress += self.slice_step(rng, &mut score);
            self.tuning.slices += 1.0;
        }
        if adapting {
            self.tune(accepted);
        }
    }

    #[inline]
    fn log_t(&self, squared_norm: f64) -> f64 {
        -0.5 * (self.df + self.point.len() as f64) * (self.df + squared_norm).ln()
    }

    /// Moves to the proposal if its weight is above `threshold`.
    #[inline]
    fn accept_above(&mut self, threshold: f64, score: &mut impl FnMut(&[f64], f64) -> Scored<T>) -> bool {
        let norm = squared_norm(&self.proposal);
        let Scored { log_density, extra } = score(&self.proposal, norm);
        let log_weight = log_density - self.log_t(norm);
        let accepted = log_weight > threshold;
        if accepted {
            std::mem::swap(&mut self.point, &mut self.proposal);
            (self.log_weight, self.extra) = (log_weight, extra);
        }
        accepted
    }

    #[inline]
    fn independence_step(&mut self, rng: &mut Rng, score: &mut impl FnMut(&[f64], f64) -> Scored<T>) -> bool {
        let spread = (0.5 * self.df / rng.sample(self.prior_precision)).sqrt();
        self.proposal.fill_with(|| spread * normal(rng));
        self.accept_above(self.log_weight + log_uniform(rng), score)
    }

    fn slice_step(&mut self, rng: &mut Rng, score: &mut impl FnMut(&[f64], f64) -> Scored<T>) -> f64 {
        let spread = (0.5 * (self.df + squared_norm(&self.point)) / rng.sample(self.precision_given_point)).sqrt();
        self.axis.fill_with(|| spread * normal(rng));
        let threshold = self.log_weight + log_uniform(rng);
        let mut angle = TAU * rng.random::<f64>();
        let (mut low, mut high) = (angle - TAU, angle);
        // The arc shrinks to the point itself, which is always in the slice but for rounding.
        while high - low > 1e-12 {
            let (sin, cos) = angle.sin_cos();
            for ((proposal, point), axis) in self.proposal.iter_mut().zip(&self.point).zip(&self.axis) {
                *proposal = cos * point + sin * axis;
            }
            if self.accept_above(threshold, score) {
                return 1.0 - cos;
            }
            *(if angle < 0.0 { &mut low } else { &mut high }) = angle;
            angle = low + (high - low) * rng.random::<f64>();
        }
        0.0
    }

    fn tune(&mut self, accepted: bool) {
        let tuning = &mut self.tuning;
        tuning.sweeps += 1;
        tuning.proposed += 1.0;
        tuning.accepted += f64::from(accepted);
        if !tuning.sweeps.is_multiple_of(SWEEPS_PER_TUNING) {
            return;
        }
        let shortfall = 1.0 - tuning.accepted / tuning.proposed / GOOD_ACCEPTANCE;
        let for_a_fresh_draw = (tuning.slices + 1.0) / (tuning.progress + 1.0);
        self.slices_per_sweep = (shortfall * for_a_fresh_draw).clamp(LEAST_SLICES, 10.0 + self.point.len() as f64);
        for count in [&mut tuning.proposed, &mut tuning.accepted, &mut tuning.slices, &mut tuning.progress] {
            *count *= 0.75;
        }
    }
}
