//! Taking numbers apart and putting them together.

use super::{Bits, Float, Real, Word, consts, less, select};

/// The number of bits below the exponent.
pub const FRACTION: u32 = Float::MANTISSA_DIGITS - 1;
pub const BIAS: Word = Float::MAX_EXP as Word - 1;
pub const ONE: Word = Float::to_bits(1.0);
pub const SIGN: Word = Float::to_bits(-0.0);
/// From here on every number is an integer.
pub const INTEGERS: Float = 1.0 / Float::EPSILON;
/// Adding this rounds a small number to an integer, and leaves that in the low bits of the sum.
pub const ROUND: Float = 1.5 * INTEGERS;

/// `x * x`, kept negligibly above zero so that high powers do not become subnormal, which is slow.
#[inline(always)]
pub fn square(x: Real) -> Real {
    x.mul_add(x, Float::EPSILON * Float::EPSILON)
}

/// Keeps a NaN.
#[inline(always)]
pub fn at_most(x: Real, limit: Float) -> Real {
    select(less(limit, x), limit, x)
}

/// Keeps a NaN.
#[inline(always)]
pub fn at_least(x: Real, limit: Float) -> Real {
    select(less(x, limit), limit, x)
}

/// Negates `x` if the top bit of `sign` is set.
#[inline(always)]
pub fn flip(x: Real, sign: Bits) -> Real {
    Real::from_bits(x.to_bits() ^ (sign & SIGN))
}

/// The power of two whose biased exponent is in the low bits of `biased`.
#[inline(always)]
pub fn power_of_two(biased: Bits) -> Real {
    Real::from_bits(biased.wrapping_shl(FRACTION))
}

/// `(e, m)` such that `x = 2^e * m` and `sqrt(1/2) <= m < sqrt(2)`, for positive finite `x`.
#[inline(always)]
pub fn split(x: Real) -> (Real, Real) {
    const LEAST: Word = consts::FRAC_1_SQRT_2.to_bits();
    const OFFSET: Float = INTEGERS + BIAS as Float;
    let subnormal = less(x, Float::MIN_POSITIVE);
    let bits = select(subnormal, x * INTEGERS, x).to_bits();
    let carried = bits.wrapping_add(ONE - LEAST);
    let m = Real::from_bits((carried & ((1 << FRACTION) - 1)).wrapping_add(LEAST));
    // AVX2 cannot convert 64-bit integers.
    let e = Real::from_bits(carried.wrapping_shr(FRACTION) | INTEGERS.to_bits());
    (e - select(subnormal, OFFSET + FRACTION as Float, OFFSET), m)
}
