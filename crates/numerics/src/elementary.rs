//! `exp` and `ln` without branches or tables, so that loops over them vectorise.

const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
/// Adding this to a small number leaves its nearest integer in the low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// e^x within 2 ulp. The argument is clamped to ±708, so the result is never zero or infinite.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let x = x.clamp(-708.0, 708.0);
    let rounded = x * std::f64::consts::LOG2_E + ROUNDER;
    let power = rounded - ROUNDER;
    let r = (x - power * LN_2_HIGH) - power * LN_2_LOW;
    // Taylor's series, in pairs so that the multiplications overlap.
    let (r2, r4) = (r * r, (r * r) * (r * r));
    let low = (1.0 / 2.0 + r * (1.0 / 6.0)) + r2 * (1.0 / 24.0 + r * (1.0 / 120.0));
    let middle = (1.0 / 720.0 + r * (1.0 / 5040.0)) + r2 * (1.0 / 40_320.0 + r * (1.0 / 362_880.0));
    let high =
        (1.0 / 3_628_800.0 + r * (1.0 / 39_916_800.0)) + r2 * (1.0 / 479_001_600.0 + r * (1.0 / 6_227_020_800.0));
    let series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)));
    series * f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52)
}

/// e^-x for x >= 0 in single precision, at a third of the cost. Zero beyond 87.
#[inline(always)]
pub fn exp_negative_single(x: f32) -> f32 {
    const ROUNDER: f32 = 1.5 * (1u32 << 23) as f32;
    let rounded = ROUNDER - x * std::f32::consts::LOG2_E;
    let power = rounded - ROUNDER;
    let r = (-x - power * 0.693_359_4) + power * 2.121_944_4e-4;
    let r2 = r * r;
    let series =
        (1.0 + r) + r2 * ((0.5 + r * (1.0 / 6.0)) + r2 * ((1.0 / 24.0 + r * (1.0 / 120.0)) + r2 * (1.0 / 720.0)));
    if x < 87.0 { series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23) } else { 0.0 }
}

/// The natural logarithm of a positive normal number within 2 ulp. NaN for anything else.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const HALF_ROOT_2: u64 = std::f64::consts::FRAC_1_SQRT_2.to_bits();
    let shifted = x.to_bits().wrapping_add(1f64.to_bits() - HALF_ROOT_2);
    let power = f64::from_bits(ROUNDER.to_bits() | (shifted >> 52)) - (ROUNDER + 1023.0);
    let f = f64::from_bits((shifted & ((1 << 52) - 1)) + HALF_ROOT_2) - 1.0;
    // ln(1 + f) = 2 atanh(s).
    let s = f / (2.0 + f);
    let (z, z2) = (s * s, (s * s) * (s * s));
    let even = 2.0 / 3.0 + z2 * (2.0 / 7.0 + z2 * (2.0 / 11.0 + z2 * (2.0 / 15.0 + z2 * (2.0 / 19.0))));
    let odd = 2.0 / 5.0 + z2 * (2.0 / 9.0 + z2 * (2.0 / 13.0 + z2 * (2.0 / 17.0 + z2 * (2.0 / 21.0))));
    let value = power * LN_2_HIGH + ((f - s * (f - z * (even + z * odd))) + power * LN_2_LOW);
    if (f64::MIN_POSITIVE..=f64::MAX).contains(&x) { value } else { f64::NAN }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeds::Key;
    use rand::RngExt;

    #[test]
    fn exp_and_ln_agree_with_the_c_library() {
        let mut rng = Key::new(1).stream(0);
        for _ in 0..100_000 {
            let x = rng.random_range(-1.0..1.0) * 700f64.powf(rng.random_range(-2.0..1.0));
            assert!(exp(x).to_bits().abs_diff(x.exp().to_bits()) <= 2, "exp({x})");
            let (y, single) = (x.exp(), (x.abs() / 9.0) as f32);
            assert!(
                (f64::from(exp_negative_single(single)) * f64::from(single).exp() - 1.0).abs() < 4e-7,
                "exp(-{single})"
            );
            assert!(ln(y).to_bits().abs_diff(y.ln().to_bits()) <= 2, "ln({y})");
        }
    }

    #[test]
    fn values_out_of_range_are_not_mistaken_for_numbers() {
        assert!([0.0, -1.0, f64::INFINITY, f64::NAN].into_iter().all(|x| ln(x).is_nan()));
        assert!(exp(f64::NAN).is_nan());
        assert!(exp(f64::NEG_INFINITY) < 1e-300);
    }
}
