//! The normal, Student t, gamma and binomial laws, and the inverse of any increasing function.

use std::f64::consts::{SQRT_2, TAU};

use statrs::function::beta::beta_reg;
use statrs::function::erf::erfc_inv;
use statrs::function::gamma::checked_gamma_lr;

/// Of the standard normal.
pub fn normal_density(x: f64) -> f64 {
    (-0.5 * x * x).exp() / TAU.sqrt()
}

/// Of the standard normal.
pub fn normal_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x / SQRT_2)
}

/// Of the standard normal.
pub fn normal_quantile(p: f64) -> f64 {
    -SQRT_2 * erfc_inv(2.0 * p)
}

/// Of Student's t with `df` degrees of freedom.
pub fn student_density(x: f64, df: f64) -> f64 {
    let constant = libm::lgamma(0.5 * (df + 1.0)) - libm::lgamma(0.5 * df) - 0.5 * (0.5 * TAU * df).ln();
    (constant - 0.5 * (df + 1.0) * (x * x / df).ln_1p()).exp()
}

/// Of Student's t with `df` degrees of freedom.
pub fn student_cdf(x: f64, df: f64) -> f64 {
    // Each form loses its digits where the other keeps them.
    let tail = if x * x < 1.0 {
        0.5 - 0.5 * beta_reg(0.5, 0.5 * df, x * x / (df + x * x))
    } else {
        0.5 * beta_reg(0.5 * df, 0.5, df / (df + x * x))
    };
    if x < 0.0 { tail } else { 1.0 - tail }
}

/// Of Student's t with `df` degrees of freedom.
pub fn student_quantile(p: f64, df: f64) -> f64 {
    let z = normal_quantile(p);
    let mut x = z + (z.powi(3) + z) / (4.0 * df) + (5.0 * z.powi(5) + 16.0 * z.powi(3) + 3.0 * z) / (96.0 * df * df);
    if df > 1e4 {
        return x;
    }
    // The series falls short of the root, and from that side Newton's steps cannot overshoot.
    for _ in 0..1000 {
        let step = (p - student_cdf(x, df)) / student_density(x, df);
        x += step;
        if step.abs() <= 1e-8 * x.abs() {
            break;
        }
    }
    x
}

pub use libm::lgamma as ln_gamma;

/// Of a Gamma(shape, 1) variable.
pub fn gamma_cdf(x: f64, shape: f64) -> f64 {
    match x {
        ..=0.0 => 0.0,
        // The library rounds the series to zero here.
        ..1e-10 => (shape * x.ln() - ln_gamma(shape + 1.0)).exp(),
        _ => checked_gamma_lr(shape, x).unwrap_or(1.0),
    }
}

/// The chance of at most `count` successes.
pub fn binomial_cdf(count: u64, trials: u64, chance: f64) -> f64 {
    if count >= trials { 1.0 } else { beta_reg((trials - count) as f64, count as f64 + 1.0, 1.0 - chance) }
}

/// Where an increasing function reaches `target`, to the last bit, by bisection.
pub fn invert(increasing: impl Fn(f64) -> f64, target: f64) -> f64 {
    // Bisecting the bits takes 64 steps at any scale, and needs no starting bracket.
    let from_rank = |rank: i64| f64::from_bits(rank.unsigned_abs()).copysign(rank as f64);
    let mut high = 1e150f64.to_bits() as i64;
    let mut low = -high;
    while high.abs_diff(low) > 1 {
        let middle = low.midpoint(high);
        if increasing(from_rank(middle)) < target { low = middle } else { high = middle }
    }
    from_rank(high)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_equal_r() {
        let cases = [
            (normal_quantile(0.975), 1.959_963_984_540_054),
            (normal_quantile(1e-10), -6.361_340_902_404_056),
            (student_quantile(0.975, 1.0), 12.706_204_736_174_7),
            (student_quantile(0.975, 10.0), 2.228_138_851_986_27),
            (student_quantile(0.05, 3.0), -2.353_363_434_801_82),
            (student_quantile(0.975, 1000.0), 1.962_339_080_826_41),
            (invert(normal_cdf, 0.1), -1.281_551_565_544_6),
        ];
        for (value, expected) in cases {
            assert!((value - expected).abs() < 1e-10, "{value} is not {expected}");
        }
    }
}
