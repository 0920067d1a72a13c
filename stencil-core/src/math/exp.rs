//! Exponentials and hyperbolic functions.

use super::bits::{BIAS, ROUND, at_least, at_most, power_of_two, square};
use super::consts::{LN_2, LOG2_E};
use super::{Float, LN_2_LOW, Real, exp_series, exp2_series, less, select};

/// Rounds like `ROUND`, and adds the biases of the two factors of `scale`.
pub(super) const ROUND_TWO: Float = ROUND + 2.0 * BIAS as Float;
/// Far beyond overflow and underflow, as a power of two, yet in reach of `scale`.
pub(super) const REACH: Float = 1.5 * BIAS as Float;

/// `2^n * (1 + slope * r + series * r^2)`, where `rounded` is `n + ROUND_TWO`.
///
/// `2^n` comes in two factors, so that the last product overflows or underflows by itself.
#[inline(always)]
fn scale(rounded: Real, r: Real, slope: Float, series: Real) -> Real {
    let half = rounded.to_bits().wrapping_shr(1);
    let first = power_of_two(half);
    let second = power_of_two(rounded.to_bits().wrapping_sub(half));
    series.mul_add(square(r) * first, r.mul_add(slope * first, first)) * second
}

/// `2^(n + r)` for `|r| <= 0.51`, where `rounded` is `n + ROUND_TWO`.
#[inline(always)]
pub(super) fn exp2_reduced(rounded: Real, r: Real) -> Real {
    scale(rounded, r, LN_2, exp2_series(r))
}

/// `(n + round, r)` such that `x = n ln 2 + r` and `|r| <= ln 2 / 2`.
#[inline(always)]
fn reduce(x: Real, round: Float) -> (Real, Real) {
    let rounded = x.mul_add(LOG2_E, round);
    let n = rounded - round;
    (rounded, n.mul_add(-LN_2_LOW, n.mul_add(-LN_2, x)))
}

/// `e^x`.
#[inline(always)]
pub fn exp(x: Real) -> Real {
    let x = at_least(at_most(x, REACH * LN_2), -REACH * LN_2);
    let (rounded, r) = reduce(x, ROUND_TWO);
    scale(rounded, r, 1.0, exp_series(r))
}

/// `2^x`.
#[inline(always)]
pub fn exp2(x: Real) -> Real {
    let x = at_least(at_most(x, REACH), -REACH);
    let rounded = x + ROUND_TWO;
    exp2_reduced(rounded, x - (rounded - ROUND_TWO))
}

/// `(e^x - 1) / 4` for `x >= -50`. It levels off, still finite, just after `cosh` overflows.
#[inline(always)]
fn quarter_exp_m1(x: Real) -> Real {
    let x = at_most(x, (Float::MAX_EXP as Float + 1.25) * LN_2);
    let (rounded, r) = reduce(x, ROUND + (BIAS - 2) as Float);
    let power = power_of_two(rounded.to_bits());
    power.mul_add(exp_series(r).mul_add(r * r, r), power - 0.25)
}

/// `value`, or `x` where that is so small that a quarter of it might lose bits or its sign.
#[inline(always)]
fn unless_tiny(x: Real, value: Real) -> Real {
    select(less(x.abs(), Float::EPSILON / 4.0), x, value)
}

/// `e^x - 1`.
#[inline(always)]
pub fn exp_m1(x: Real) -> Real {
    unless_tiny(x, 4.0 * quarter_exp_m1(at_least(x, -50.0)))
}

/// The hyperbolic sine.
#[inline(always)]
pub fn sinh(x: Real) -> Real {
    let q = quarter_exp_m1(x.abs());
    unless_tiny(x, (q / (q + 0.25)).mul_add(0.5, q + q).copysign(x))
}

/// The hyperbolic cosine.
#[inline(always)]
pub fn cosh(x: Real) -> Real {
    let q = quarter_exp_m1(x.abs());
    q.mul_add(2.0 * (q / (q + 0.25)), 1.0)
}

/// The hyperbolic tangent.
#[inline(always)]
pub fn tanh(x: Real) -> Real {
    let q = quarter_exp_m1(2.0 * x.abs());
    unless_tiny(x, (q / (q + 0.5)).copysign(x))
}
