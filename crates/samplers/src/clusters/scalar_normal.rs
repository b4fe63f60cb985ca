//! A normal kernel for one number, whose base measure has a normal mean and an independent inverse gamma variance.
//!
//! Its part of an atom is the mean and the variance. Its summary is the count, and the sum and sum
//! of squares about the base measure's mean.

use std::f64::consts::TAU;

use stickbreak_input::Positive;
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::special::ln_gamma;

use crate::priors::InverseGamma;
use crate::variates::{log_normal_density, normal};

#[derive(Clone, Copy)]
pub struct ScalarNormal {
    pub mean: f64,
    pub sd: f64,
    pub shape: f64,
    pub scale: f64,
}

impl ScalarNormal {
    pub fn values(&self) -> [f64; 4] {
        [self.mean, self.sd, self.shape, self.scale]
    }

    pub fn from_values(values: &[f64]) -> Self {
        Self { mean: values[0], sd: values[1], shape: values[2], scale: values[3] }
    }

    #[inline]
    pub fn add(&self, summary: &mut [f64], value: f64) {
        summary[0] += 1.0;
        summary[1] += value - self.mean;
        summary[2] += (value - self.mean).powi(2);
    }

    pub fn draw(&self, rng: &mut Rng) -> [f64; 2] {
        [self.mean + self.sd * normal(rng), draw_variance(self.shape, self.scale, rng)]
    }

    /// Of the mean and the variance's logarithm.
    pub fn log_density(&self, [mean, variance]: [f64; 2]) -> f64 {
        let ratio = self.scale / variance;
        log_normal_density(mean, self.mean, self.sd * self.sd) + self.shape * ratio.ln() - ratio - ln_gamma(self.shape)
    }

    /// The inverse gamma of the variance, were the mean's prior flat.
    fn about_own_mean(&self, summary: &[f64]) -> (f64, f64) {
        let squares = (summary[2] - summary[1] * summary[1] / summary[0]).max(0.0);
        (self.shape + 0.5 * (summary[0] - 1.0), self.scale + 0.5 * squares)
    }

    pub fn guess(&self, summary: &[f64]) -> [f64; 2] {
        let (shape, scale) = self.about_own_mean(summary);
        [self.mean + summary[1] / summary[0], scale / shape * (1.0 + 1.0 / summary[0])]
    }

    pub fn given_variance(&self, summary: &[f64], variance: f64, rng: &mut Rng) -> [f64; 2] {
        let precision = summary[0] / variance + self.sd.powi(-2);
        [self.mean + summary[1] / variance / precision + normal(rng) / precision.sqrt(), variance]
    }

    pub fn propose(&self, summary: &[f64], rng: &mut Rng) -> [f64; 2] {
        let (shape, scale) = self.about_own_mean(summary);
        self.given_variance(summary, draw_variance(shape, scale, rng), rng)
    }

    pub fn log_evidence(&self, summary: &[f64], variance: f64) -> f64 {
        let ((shape, scale), count) = (self.about_own_mean(summary), summary[0]);
        log_normal_density(summary[1] / count, 0.0, self.sd * self.sd + variance / count)
            - 0.5 * ((count - 1.0) * TAU.ln() + count.ln())
            + (self.shape * self.scale.ln() - ln_gamma(self.shape))
            - (shape * scale.ln() - ln_gamma(shape))
    }

    pub fn updated(&self, summary: &[f64], mean: f64, rng: &mut Rng) -> [f64; 2] {
        let ((shape, scale), gap) = (self.about_own_mean(summary), mean - self.mean - summary[1] / summary[0]);
        self.given_variance(summary, draw_variance(shape + 0.5, scale + 0.5 * summary[0] * gap * gap, rng), rng)
    }
}

fn draw_variance(shape: f64, scale: f64, rng: &mut Rng) -> f64 {
    InverseGamma { shape: Positive(shape), scale: Positive(scale) }.draw(rng)
}
