//! Random variates and densities that the samplers share.

use std::f64::consts::TAU;

use nalgebra::DVector;
use rand::RngExt;
use rand_distr::{Exp1, Open01, StandardNormal};
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::special::{normal_cdf, normal_quantile};

pub fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

pub fn normals(count: usize, rng: &mut Rng) -> DVector<f64> {
    DVector::from_fn(count, |_, _| normal(rng))
}

/// A Metropolis step is accepted if its log ratio is above this.
pub fn log_uniform(rng: &mut Rng) -> f64 {
    -rng.sample::<f64, _>(Exp1)
}

/// A step size that is even in its logarithm.
pub fn size_between(least: f64, most: f64, rng: &mut Rng) -> f64 {
    least * (most / least).powf(rng.random())
}

pub fn log_normal_density(x: f64, mean: f64, variance: f64) -> f64 {
    -0.5 * ((x - mean).powi(2) / variance + (TAU * variance).ln())
}

/// ln(e^a + e^b).
pub fn log_add(a: f64, b: f64) -> f64 {
    if a.min(b) == f64::NEG_INFINITY { a.max(b) } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

/// A place in `weights`, which need not add up to one.
pub fn choose(weights: impl Iterator<Item = f64> + Clone, rng: &mut Rng) -> usize {
    let mut left = rng.random::<f64>() * weights.clone().sum::<f64>();
    let passed = |weight| {
        left -= weight;
        left < 0.0
    };
    weights.into_iter().position(passed).unwrap_or(0)
}

/// Either bound may be infinite.
pub fn truncated_normal(mean: f64, sd: f64, lower: f64, upper: f64, rng: &mut Rng) -> f64 {
    let (low, high) = ((lower - mean) / sd, (upper - mean) / sd);
    let standard = if low > -high { standard_between(low, high, rng) } else { -standard_between(-high, -low, rng) };
    (mean + sd * standard).clamp(lower, upper)
}

/// For an interval whose middle is not below zero.
fn standard_between(low: f64, high: f64, rng: &mut Rng) -> f64 {
    if low < 0.5 && high > 2.0 {
        return std::iter::repeat_with(|| normal(rng)).find(|z| (low..=high).contains(z)).expect("it has no end");
    }
    if low < 0.5 {
        let (near, far) = (normal_cdf(-low), normal_cdf(-high));
        return -normal_quantile(far + (near - far) * rng.sample::<f64, _>(Open01));
    }
    // Marsaglia's (1964) tail method, cut at `high`.
    let reach = (0.5 * (low - high) * (low + high)).exp_m1();
    loop {
        let z = (low * low - 2.0 * (reach * rng.random::<f64>()).ln_1p()).sqrt();
        if !z.is_finite() || rng.random::<f64>() * z <= low {
            return z;
        }
    }
}

#[cfg(test)]
mod tests {
    use stickbreak_numerics::seeds::Key;
    use stickbreak_numerics::special::normal_density;
    use stickbreak_numerics::statistics::{mean, variance};

    use super::*;

    #[test]
    fn truncated_normals_have_the_textbook_mean() {
        let mut rng = Key::new(1).stream(0);
        for (low, high) in [(-1.0, f64::INFINITY), (-0.3, 0.4), (0.7, 0.9), (3.0, f64::INFINITY), (20.0, 21.0)] {
            let expected = (normal_density(low) - normal_density(high)) / (normal_cdf(-low) - normal_cdf(-high));
            let draws: Vec<f64> = (0..20_000).map(|_| -truncated_normal(0.0, 1.0, -high, -low, &mut rng)).collect();
            assert!((mean(&draws) - expected).abs() < 4.0 * (variance(&draws) / 20_000.0).sqrt(), "{low} to {high}");
        }
    }
}
