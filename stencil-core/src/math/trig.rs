//! Sine, cosine and tangent.
//!
//! A slow path for huge arguments would keep the loop around it scalar, so every argument takes
//! the Payne-Hanek reduction, with selects in place of the table look-up.

use std::hint::select_unpredictable as select;

use super::bits::{BIAS, FRACTION, ROUND, at_least, flip};
use super::consts::FRAC_PI_2;
use super::{Bits, FRAC_PI_2_LOW, Real, cos_series, sin_series, two_over_pi};

/// The word that starts `by` bits into `high`.
#[inline(always)]
fn funnel(high: Bits, low: Bits, by: u32) -> Bits {
    high.wrapping_shl(by) | (low >> 1).wrapping_shr(!by)
}

/// The leading bits of `word`, as a fraction of the power of two `unit`.
#[inline(always)]
fn fraction(word: Bits, unit: Real) -> Real {
    Real::from_bits((word >> (Bits::BITS - FRACTION)) | unit.to_bits()) - unit
}

/// `2^(exponent - FRACTION) * 2 / pi` modulo 4, in four parts of up to `FRACTION` bits.
#[inline(always)]
fn quadrants_per_ulp(exponent: Bits) -> [Real; 4] {
    const STEP: Real = Real::EPSILON;
    let [a, b, c, d] = two_over_pi(exponent);
    let by = (exponent % Bits::BITS as Bits) as _;
    let (a, b, c) = (funnel(a, b, by), funnel(b, c, by), funnel(c, d, by));
    [
        fraction(a, 4.0),
        fraction(funnel(a, b, FRACTION), 4.0 * STEP),
        fraction(funnel(b, c, 2 * FRACTION - Bits::BITS), 4.0 * STEP * STEP),
        fraction(c << (3 * FRACTION - 2 * Bits::BITS), 4.0 * STEP * STEP * STEP),
    ]
}

/// `(n, r)` such that `|x| = n pi / 2 + r` and `|r| <= pi / 4`. Only two bits of `n` count.
#[inline(always)]
fn reduce(x: Real) -> (Bits, Real) {
    let size = x.abs();
    let exponent = (at_least(size, 1.0).to_bits() >> FRACTION).wrapping_sub(BIAS);
    let shift = exponent.wrapping_sub(FRACTION as Bits) << FRACTION;
    let ulps = Real::from_bits(at_least(size, 0.5).to_bits().wrapping_sub(shift));
    let [a, b, c, d] = quadrants_per_ulp(exponent);

    // Multiples of 4 are dropped, and nothing else is lost before `low`.
    let first = ulps.mul_add(a, -4.0 * (0.25 * ulps * a).round_ties_even());
    let second = ulps.mul_add(b, 8.0);
    let second_low = ulps.mul_add(b, 8.0 - second);
    let third = ulps * c;
    let quadrants = first + (second - 12.0);
    let rounded = quadrants + ROUND;
    let coarse = quadrants - (rounded - ROUND);
    let finer = coarse + second_low;
    let high = finer + third;
    let low = (coarse - finer + second_low) + (finer - high + third);
    let low = low + ulps.mul_add(d, ulps.mul_add(c, -third));

    let r = high.mul_add(FRAC_PI_2, high.mul_add(FRAC_PI_2_LOW, low * FRAC_PI_2));
    let r = select(size < Real::INFINITY, r, Real::NAN);
    (rounded.to_bits(), select(size < 0.75, size, r))
}

#[inline(always)]
fn sin_cos_reduced(r: Real) -> (Real, Real) {
    let z = r * r;
    (r.mul_add(z * sin_series(z), r), z.mul_add(cos_series(z), 1.0))
}

/// `sin(n pi / 2 + r)`.
#[inline(always)]
fn sin_from(n: Bits, r: Real) -> Real {
    let (sin, cos) = sin_cos_reduced(r);
    flip(select(n & 1 == 0, sin, cos), n << (Bits::BITS - 2))
}

/// The sine.
#[inline(always)]
pub fn sin(x: Real) -> Real {
    let (n, r) = reduce(x);
    flip(sin_from(n, r), x.to_bits())
}

/// The cosine.
#[inline(always)]
pub fn cos(x: Real) -> Real {
    let (n, r) = reduce(x);
    sin_from(n.wrapping_add(1), r)
}

/// The tangent.
#[inline(always)]
pub fn tan(x: Real) -> Real {
    let (n, r) = reduce(x);
    let (sin, cos) = sin_cos_reduced(r);
    let even = n & 1 == 0;
    flip(select(even, sin, -cos) / select(even, cos, sin), x.to_bits())
}
