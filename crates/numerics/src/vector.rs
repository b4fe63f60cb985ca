//! Sums over slices with eight lanes, so that every vector width gives the same bits.

use fearless_simd::{Level, dispatch, f32x8, prelude::*, u32x8};

use crate::vectorised;

/// The partial sums that are kept, at every vector width, so that the bits are the same.
pub const LANES: usize = 8;

#[inline(always)]
pub(crate) fn add_lanes(lanes: [f64; LANES]) -> f64 {
    ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]))
}

/// The sum of `term(a[i], b[i])`.
#[inline(always)]
pub fn sum_pairs(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    assert_eq!(a.len(), b.len());
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b)).sum();
    if a_blocks.is_empty() {
        return rest;
    }
    let lanes = vectorised!({
        let mut lanes = [0.0; LANES];
        for (a, b) in a_blocks.iter().zip(b_blocks) {
            for lane in 0..LANES {
                lanes[lane] += term(a[lane], b[lane]);
            }
        }
        lanes
    });
    add_lanes(lanes) + rest
}

/// The sum of `term(value)`.
#[inline(always)]
pub fn sum_by(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    sum_pairs(values, values, |value, _| term(value))
}

/// In [`LANES`] partial sums.
pub fn sum(values: &[f64]) -> f64 {
    sum_by(values, |value| value)
}

/// In [`LANES`] partial sums.
#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum_pairs(a, b, |a, b| a * b)
}

/// `target += factor * source`.
pub fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    assert_eq!(target.len(), source.len());
    vectorised!(for (target, source) in target.iter_mut().zip(source) {
        *target += factor * source;
    });
}

/// The sum of the logarithms of numbers between 1e-19 and 1e19, at one logarithm for sixteen.
pub fn sum_ln(values: &[f64]) -> f64 {
    let (blocks, rest) = values.as_chunks::<LANES>();
    let lanes = vectorised!({
        let mut lanes = [0.0; LANES];
        for run in blocks.chunks(16) {
            let mut products = [1.0; LANES];
            for block in run {
                for lane in 0..LANES {
                    products[lane] *= block[lane];
                }
            }
            for lane in 0..LANES {
                lanes[lane] += crate::elementary::ln(products[lane]);
            }
        }
        lanes
    });
    add_lanes(lanes) + rest.iter().product::<f64>().ln()
}

/// Below this, a sum of single-precision likelihoods may have lost terms to underflow.
pub const TINY: f32 = 1e-20;

/// The sum of the logarithms of whole blocks of numbers, each raised to at least [`TINY`]; and whether any was.
pub fn sum_ln_single(values: &[f32]) -> (f64, bool) {
    let (mut total, mut least) = (0.0, u32::MAX);
    for run in values.as_chunks::<LANES>().0.chunks(96) {
        // The exponents are added, and the mantissas multiplied.
        let (powers, products, lowest) = dispatch!(Level::new(), simd => {
            let (floor, one) = (u32x8::splat(simd, TINY.to_bits()), u32x8::splat(simd, 1f32.to_bits()));
            let (mut powers, mut products, mut lowest) = (u32x8::splat(simd, 0), f32x8::splat(simd, 1.0), one);
            for block in run {
                let bits: u32x8<_> = f32x8::load_array_ref(simd, block).bitcast();
                lowest = lowest.min(bits);
                let bits = bits.max(floor);
                powers += bits >> 23;
                products *= ((bits & 0x007f_ffff) | one).bitcast::<f32x8<_>>();
            }
            (powers.to_array(), products.to_array(), lowest.to_array())
        });
        let power = f64::from(powers.iter().sum::<u32>()) - (127 * LANES * run.len()) as f64;
        total += power * std::f64::consts::LN_2 + products.map(f64::from).iter().product::<f64>().ln();
        least = lowest.into_iter().fold(least, u32::min);
    }
    (total, least < TINY.to_bits())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeds::Key;
    use rand::RngExt;

    #[test]
    fn kernels_agree_with_plain_loops_at_every_length() {
        let mut rng = Key::new(2).stream(0);
        for length in 0..300 {
            let mut draw = || (0..length).map(|_| rng.random_range(0.01..2.0)).collect::<Vec<f64>>();
            let (a, b) = (draw(), draw());
            assert!((dot(&a, &b) - a.iter().zip(&b).map(|(a, b)| a * b).sum::<f64>()).abs() < 1e-11);
            assert!((sum_ln(&a) - a.iter().map(|a| a.ln()).sum::<f64>()).abs() < 1e-11);
            let singles: Vec<f32> = a[..length / LANES * LANES].iter().map(|&a| a as f32).collect();
            assert!((sum_ln_single(&singles).0 - sum_ln(&a[..singles.len()])).abs() < 1e-5);
            let mut moved = a.clone();
            add_scaled(&mut moved, 3.0, &b);
            assert!((0..length).all(|i| moved[i] == a[i] + 3.0 * b[i]));
        }
    }
}
