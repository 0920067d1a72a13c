//! Taking numbers apart and putting them together.

use std::hint::select_unpredictable as select;

use super::{Bits, Real, consts};

/// The number of bits below the exponent.
pub const FRACTION: u32 = Real::MANTISSA_DIGITS - 1;
pub const BIAS: Bits = Real::MAX_EXP as Bits - 1;
pub const ONE: Bits = Real::to_bits(1.0);
pub const SIGN: Bits = Real::to_bits(-0.0);
/// From here on every number is an integer.
pub const INTEGERS: Real = 1.0 / Real::EPSILON;
/// Adding this rounds a small number to an integer, and leaves that in the low bits of the sum.
pub const ROUND: Real = 1.5 * INTEGERS;

/// `x * x`, kept negligibly above zero so that high powers do not become subnormal, which is slow.
#[inline(always)]
pub fn square(x: Real) -> Real {
    x.mul_add(x, Real::EPSILON * Real::EPSILON)
}

/// Keeps a NaN.
#[inline(always)]
pub fn at_most(x: Real, limit: Real) -> Real {
    select(x > limit, limit, x)
}

/// Keeps a NaN.
#[inline(always)]
pub fn at_least(x: Real, limit: Real) -> Real {
    select(x < limit, limit, x)
}

/// Negates `x` if the top bit of `sign` is set.
#[inline(always)]
pub fn flip(x: Real, sign: Bits) -> Real {
    Real::from_bits(x.to_bits() ^ (sign & SIGN))
}

/// The power of two whose biased exponent is in the low bits of `biased`.
#[inline(always)]
pub fn power_of_two(biased: Bits) -> Real {
    Real::from_bits(biased << FRACTION)
}

/// `(e, m)` such that `x = 2^e * m` and `sqrt(1/2) <= m < sqrt(2)`, for positive finite `x`.
#[inline(always)]
pub fn split(x: Real) -> (Real, Real) {
    const LEAST: Bits = consts::FRAC_1_SQRT_2.to_bits();
    const OFFSET: Real = INTEGERS + BIAS as Real;
    let subnormal = x < Real::MIN_POSITIVE;
    let bits = select(subnormal, x * INTEGERS, x).to_bits();
    let carried = bits.wrapping_add(ONE - LEAST);
    let m = Real::from_bits((carried & ((1 << FRACTION) - 1)).wrapping_add(LEAST));
    // AVX2 cannot convert 64-bit integers.
    let e = Real::from_bits((carried >> FRACTION) | INTEGERS.to_bits());
    (e - select(subnormal, OFFSET + FRACTION as Real, OFFSET), m)
}
