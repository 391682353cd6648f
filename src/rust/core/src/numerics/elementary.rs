//! `exp` and `ln` without branches or tables, so that loops over them vectorise. Both are good to
//! a few units in the last place.

const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
/// Adding this leaves a small number's nearest integer in the low bits.
const ROUNDER: f64 = 6_755_399_441_055_744.0;

/// Saturates near the ends of the range of `f64` instead of reaching zero or infinity.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let x = x.clamp(-708.0, 708.0);
    let shifted = x * std::f64::consts::LOG2_E + ROUNDER;
    let doublings = shifted - ROUNDER;
    let r = x - doublings * LN_2_HIGH - doublings * LN_2_LOW;
    let (r2, r4) = (r * r, (r * r) * (r * r));
    let low = (1.0 + r) + r2 * (1.0 / 2.0 + r * (1.0 / 6.0));
    let middle = (1.0 / 24.0 + r * (1.0 / 120.0)) + r2 * (1.0 / 720.0 + r * (1.0 / 5040.0));
    let high = (1.0 / 40_320.0 + r * (1.0 / 362_880.0))
        + r2 * (1.0 / 3_628_800.0 + r * (1.0 / 39_916_800.0))
        + r4 * (1.0 / 479_001_600.0);
    (low + r4 * (middle + r4 * high)) * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

/// NaN unless `x` is positive, finite and normal.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const HALF_ROOT: u64 = std::f64::consts::FRAC_1_SQRT_2.to_bits();
    const MANTISSA: u64 = (1 << 52) - 1;
    let bits = x.to_bits().wrapping_add(1.0f64.to_bits() - HALF_ROOT);
    let doublings = f64::from_bits(ROUNDER.to_bits() | bits >> 52) - (ROUNDER + 1023.0);
    let near_one = f64::from_bits((bits & MANTISSA) + HALF_ROOT);
    let s = (near_one - 1.0) / (near_one + 1.0);
    let q = s * s;
    let (q2, q4) = (q * q, (q * q) * (q * q));
    let low = (2.0 + q * (2.0 / 3.0)) + q2 * (2.0 / 5.0 + q * (2.0 / 7.0));
    let middle = (2.0 / 9.0 + q * (2.0 / 11.0)) + q2 * (2.0 / 13.0 + q * (2.0 / 15.0));
    let high = 2.0 / 17.0 + q * (2.0 / 19.0);
    let log = doublings * std::f64::consts::LN_2 + s * (low + q4 * (middle + q4 * high));
    if (f64::MIN_POSITIVE..=f64::MAX).contains(&x) { log } else { f64::NAN }
}

/// `exp(-x)`, and its mean from 0 to `x`, for `x` of zero or more.
#[inline(always)]
pub fn decay(x: f64) -> (f64, f64) {
    let left = exp(-x);
    let series = 1.0 - x * (1.0 / 2.0 - x * (1.0 / 6.0 - x * (1.0 / 24.0 - x * (1.0 / 120.0))));
    (left, if x < 4e-3 { series } else { (1.0 - left) / x })
}

/// A sum in an order that vectorises.
#[inline(always)]
pub fn sum(values: &[f64]) -> f64 {
    let mut parts = [0.0; 8];
    let chunks = values.chunks_exact(parts.len());
    let rest: f64 = chunks.remainder().iter().sum();
    for chunk in chunks {
        parts.iter_mut().zip(chunk).for_each(|(part, value)| *part += value);
    }
    parts.iter().sum::<f64>() + rest
}

#[inline(always)]
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    let mut parts = [0.0; 8];
    let (left, right) = (left.chunks_exact(parts.len()), right[..left.len()].chunks_exact(parts.len()));
    let rest: f64 = left.remainder().iter().zip(right.remainder()).map(|(a, b)| a * b).sum();
    for (left, right) in left.zip(right) {
        parts.iter_mut().zip(left.iter().zip(right)).for_each(|(part, (a, b))| *part += a * b);
    }
    parts.iter().sum::<f64>() + rest
}

#[cfg(test)]
mod tests {
    use crate::numerics::{Draw, random::stream};

    #[test]
    fn both_agree_with_the_standard_library() {
        let mut rng = stream(1, 0);
        for _ in 0..100_000 {
            let x = (rng.uniform() - 0.5) * 1400.0 * rng.uniform().powi(8);
            assert!((super::exp(x) / x.exp() - 1.0).abs() < 1e-15, "exp({x})");
            let y = x.exp();
            assert!((super::ln(y) - y.ln()).abs() <= 1e-15 * y.ln().abs(), "ln({y})");
        }
    }

    #[test]
    fn what_has_no_answer_gives_nan() {
        assert!([0.0, -1.0, f64::INFINITY, f64::NAN].into_iter().all(|x| super::ln(x).is_nan()));
        assert!(super::exp(f64::NAN).is_nan());
    }
}
