//! `exp`, `ln` and the normal tail without branches or tables, so that loops over them vectorise.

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

/// e^(-x^2 / 2) to ten digits, at half the cost of [`exp`]. It stays above e^-500, which keeps products from being subnormal.
#[inline(always)]
pub fn bell(x: f64) -> f64 {
    // A Chebyshev fit of a power of two.
    const TERMS: [f64; 8] = [
        0.000_015_303_699_0,
        0.000_154_697_291_4,
        0.001_333_347_848_1,
        0.009_618_025_613_6,
        0.055_504_109_063_2,
        0.240_226_512_135_0,
        0.693_147_180_556_8,
        0.999_999_999_959_6,
    ];
    let power = if x * x < 1000.0 { x * x } else { 1000.0 } * (-0.5 * std::f64::consts::LOG2_E);
    let rounded = power + ROUNDER;
    let fraction = power - (rounded - ROUNDER);
    let pairs = TERMS.as_chunks::<2>().0.iter().map(|&[odd, even]| fraction.mul_add(odd, even));
    let series = pairs.reduce(|sum, pair| sum.mul_add(fraction * fraction, pair)).unwrap_or(1.0);
    f64::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 52))
}

/// 2^-x in single precision, for x within ±125, at a fifth of the cost. The caller keeps x in range.
#[inline(always)]
pub fn exp2_negative_single(x: f32) -> f32 {
    const ROUNDER: f32 = 1.5 * (1u32 << 23) as f32;
    #[expect(clippy::approx_constant, reason = "a Chebyshev fit, whose slope is near ln 2 and not equal to it")]
    const TERMS: [f32; 6] = [0.001_339_086_3, 0.009_676_032, 0.055_503_57, 0.240_221_07, 0.693_147_2, 1.0000001];
    let rounded = ROUNDER - x;
    let fraction = (ROUNDER - rounded) - x;
    let series = TERMS[1..].iter().fold(TERMS[0], |sum, &term| sum.mul_add(fraction, term));
    f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23))
}

/// e^-x for x >= 0 in single precision. Zero beyond 86.
#[inline(always)]
pub fn exp_negative_single(x: f32) -> f32 {
    const LAST: f32 = 86.0 * std::f32::consts::LOG2_E;
    // A comparison and a mask would cost a third more.
    let power = x * std::f32::consts::LOG2_E;
    exp2_negative_single(if power < LAST { power } else { LAST }) - exp2_negative_single(LAST)
}

/// The standard normal's density at x, and its probability beyond |x| to 13 digits.
#[inline(always)]
pub fn normal_density_and_tail(x: f64) -> (f64, f64) {
    // A Chebyshev fit of (|x| + 5) exp(x^2 / 2) times the tail, as its odd and even powers of t.
    const TERMS: [(f64, f64); 9] = [
        (8.366_370_071_476_95e-8, 3.126_821_460_985_429e-7),
        (-4.718_130_204_524_828_7e-7, -2.680_260_140_815_488e-6),
        (4.133_567_507_115_841e-6, 1.665_626_323_646_006_6e-5),
        (-4.985_169_484_684_002_6e-5, -5.937_865_667_379_166_4e-5),
        (5.449_283_846_649_139e-4, -7.978_658_776_067_73e-4),
        (-2.993_382_277_120_727_6e-3, 2.079_506_597_480_204_3e-2),
        (-6.911_863_815_282_47e-2, 0.165_020_366_248_502_41),
        (-0.313_533_156_696_632_23, 0.495_305_615_967_381_6),
        (-0.665_382_502_889_712_3, 0.769_193_049_750_076_4),
    ];
    // Beyond this, products with the result would be subnormal, which is very slow.
    let size = if x.abs() < 36.0 { x.abs() } else { 36.0 };
    let (inverse, bell) = (1.0 / (size + 5.0), exp(-0.5 * size * size));
    let t = (size - 5.0) * inverse;
    let (odd, even) =
        TERMS.iter().fold((0.0, 0.0), |sums, terms| (sums.0 * (t * t) + terms.0, sums.1 * (t * t) + terms.1));
    (bell * 0.398_942_280_401_432_7, bell * inverse * (odd * t + even))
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
            let signed = single.copysign(x as f32);
            assert!(
                (f64::from(exp2_negative_single(signed)) * f64::from(signed).exp2() - 1.0).abs() < 4e-7,
                "2^-{signed}"
            );
            assert!(ln(y).to_bits().abs_diff(y.ln().to_bits()) <= 2, "ln({y})");
        }
    }

    #[test]
    fn the_normal_tail_agrees_with_the_c_library() {
        for x in (-3500..3500).map(|step| f64::from(step) / 100.0) {
            let (density, tail) = normal_density_and_tail(x);
            assert!((tail / crate::special::normal_cdf(-x.abs()) - 1.0).abs() < 1e-12, "at {x}");
            assert!((bell(x) / (-0.5 * x * x).max(-500.0).exp() - 1.0).abs() < 1e-10, "at {x}");
            assert!((density / crate::special::normal_density(x) - 1.0).abs() < 1e-12, "at {x}");
        }
    }

    #[test]
    fn values_out_of_range_are_not_mistaken_for_numbers() {
        assert!([0.0, -1.0, f64::INFINITY, f64::NAN].into_iter().all(|x| ln(x).is_nan()));
        assert!(exp(f64::NAN).is_nan());
        assert!(exp(f64::NEG_INFINITY) < 1e-300);
    }
}
