//! Real powers.
//!
//! Cheap cases are chosen by selects on the exponent alone. A constant exponent thus leaves only
//! the case that applies, and gives the same bits as one that is known at run time.

use super::bits::{at_least, at_most, flip, split};
use super::consts::LOG2_E;
use super::exp::{REACH, ROUND_TWO, exp2_reduced};
use super::{Float, LOG2_E_LOW, Real, THIRD_LOW, atanh_series, equal, less, less_or_equal, select};

const THIRD: Float = 1.0 / 3.0;

/// `atanh(f / (2 + f))` as a sum of two numbers, where `s` is that quotient as computed.
#[inline(always)]
fn atanh_extended(f: Real, s: Real) -> (Real, Real) {
    let z = s * s;
    let cube = s * z;
    let cube_low = s.mul_add(s.mul_add(s, -z), s.mul_add(z, -cube));
    let high = cube.mul_add(THIRD, s);
    let low = cube_low.mul_add(THIRD, cube.mul_add(THIRD, s - high));
    // The remainder of the division counts with the factor 1 / (2 + 2 s).
    let remainder = s.mul_add(-f, s.mul_add(-2.0, f));
    let factor = s.mul_add(-0.5, 0.5) * z.mul_add(z, 1.0 + z);
    let low = remainder.mul_add(factor, low);
    let rest = z.mul_add(atanh_series(z), THIRD_LOW);
    (high, cube.mul_add(rest, low))
}

/// `2^(y * e) * m^y`, for `m` from `split`, `|y| <= 2^64`, and `e` an integer or not finite.
#[inline(always)]
fn pow_split(e: Real, m: Real, y: Real) -> Real {
    // y log2 m = k atanh s.
    let k = y * (2.0 * LOG2_E);
    let k_low = y.mul_add(2.0 * LOG2_E_LOW, y.mul_add(2.0 * LOG2_E, -k));
    let s = (m - 1.0) / (m + 1.0);
    let z = s * s;
    let (high, low) = atanh_extended(m - 1.0, s);

    // y magnifies the error of the logarithm, so a small one needs no extended precision.
    let small = less_or_equal(y.abs(), 2.0);
    let estimate = k.mul_add(select(small, s, high + low), y * e);
    let rounded = at_least(at_most(estimate, REACH), -REACH) + ROUND_TWO;
    // Exact if |y| >= 1: a multiple of the ulp of y, and either an integer or at most |y|.
    let whole = y.mul_add(e, ROUND_TWO - rounded);
    let plain = (k * (s * z)).mul_add(z.mul_add(atanh_series(z), THIRD), k.mul_add(s, whole));
    let extended = k.mul_add(high, whole) + k.mul_add(low, k_low * high);
    let r = select(small, plain, extended);
    exp2_reduced(rounded, select(less(REACH, estimate.abs()), 0.0, r))
}

/// `x^y`.
#[inline(always)]
pub fn powf(x: Real, y: Real) -> Real {
    // An even integer that already takes every base but 1 and -1 out of range.
    const HUGE: Float = (1u128 << 64) as Float;
    let y = at_least(at_most(y, HUGE), -HUGE);
    let integer = equal(y.trunc(), y);
    let odd = integer & !equal((y * 0.5).trunc(), y * 0.5);

    let size = x.abs();
    let (e, m) = split(size);
    let e = select(less(x, 0.0) & !integer, Float::NAN, e);
    let e = select(less(size, Float::INFINITY), e, size);
    let e = select(equal(x, 0.0), Float::NEG_INFINITY, e);
    let power = flip(pow_split(e, m, y), select(odd, x, 0.0).to_bits());
    let power = select(equal(y, 1.0), x, select(equal(y, 2.0), x * x, power));
    select(equal(y, 0.0) | (y.is_nan() & equal(x, 1.0)), 1.0, power)
}
