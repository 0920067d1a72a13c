//! Logarithms and inverse hyperbolic functions.

use super::bits::{INTEGERS, ONE, split};
use super::consts::{LN_2, LOG2_E, LOG10_2, LOG10_E};
use super::{Float, LOG10_2_LOW, Real, equal, less, ln_series, select};

/// `ln(1 + f)`, for `1 + f` in the range of `split`.
#[inline(always)]
fn ln_reduced(f: Real) -> Real {
    // This is 2 atanh s. Its first term, 2 s, is spelt f - s f, which damps the error of s.
    let s = f / (2.0 + f);
    let z = s * s;
    s.mul_add(z.mul_add(ln_series(z), -f), f)
}

/// `value` for positive finite `x`, and otherwise what every logarithm of `x` is.
#[inline(always)]
fn in_domain(x: Real, value: Real) -> Real {
    let outside = select(equal(x, 0.0), Float::NEG_INFINITY, Float::NAN);
    select(less(0.0, x), select(equal(x, Float::INFINITY), x, value), outside)
}

/// The natural logarithm.
#[inline(always)]
pub fn ln(x: Real) -> Real {
    let (e, m) = split(x);
    in_domain(x, e.mul_add(LN_2, ln_reduced(m - 1.0)))
}

/// The logarithm to base 2.
#[inline(always)]
pub fn log2(x: Real) -> Real {
    let (e, m) = split(x);
    in_domain(x, ln_reduced(m - 1.0).mul_add(LOG2_E, e))
}

/// The logarithm to base 10.
#[inline(always)]
pub fn log10(x: Real) -> Real {
    let (e, m) = split(x);
    // The low part makes powers of ten come out as integers.
    let rest = ln_reduced(m - 1.0).mul_add(LOG10_E, e * LOG10_2_LOW);
    in_domain(x, e.mul_add(LOG10_2, rest))
}

/// `ln(1 + x)`.
#[inline(always)]
pub fn ln_1p(x: Real) -> Real {
    let sum = 1.0 + x;
    let (e, m) = split(sum);
    // m - 1 again, without the rounding of the sum. `down` is 2^-e, unless that would underflow.
    let down = Real::from_bits(m.to_bits().wrapping_add(ONE).wrapping_sub(sum.to_bits()));
    let f = select(less(e, 64.0), x.mul_add(down, down - 1.0), m - 1.0);
    in_domain(sum, e.mul_add(LN_2, ln_reduced(f)).copysign(x))
}

/// `ln(1 + t)`, or `ln(2 x)` where `x` is so large that they agree, as `t` may have overflowed.
#[inline(always)]
fn ln_1p_or_twice(t: Real, x: Real) -> Real {
    let large = less(INTEGERS, x);
    ln_1p(select(large, x, t)) + select(large, LN_2, 0.0)
}

/// The inverse hyperbolic sine.
#[inline(always)]
pub fn asinh(x: Real) -> Real {
    let size = x.abs();
    let t = size.mul_add(size / (1.0 + x.mul_add(x, 1.0).sqrt()), size);
    ln_1p_or_twice(t, size).copysign(x)
}

/// The inverse hyperbolic cosine.
#[inline(always)]
pub fn acosh(x: Real) -> Real {
    let above = select(less(x, 1.0), Float::NAN, x - 1.0);
    ln_1p_or_twice(above + above.mul_add(above, 2.0 * above).sqrt(), x)
}

/// The inverse hyperbolic tangent.
#[inline(always)]
pub fn atanh(x: Real) -> Real {
    let size = x.abs();
    (0.5 * ln_1p(2.0 * size / (1.0 - size))).copysign(x)
}
