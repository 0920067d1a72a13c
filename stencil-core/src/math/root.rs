//! Roots.

use std::hint::select_unpredictable as select;

use super::bits::{BIAS, ONE, ROUND, at_least, at_most, power_of_two, split};
use super::{Real, cbrt_estimate};

/// The cube root.
#[inline(always)]
pub fn cbrt(x: Real) -> Real {
    const ROUND_BIASED: Real = ROUND + BIAS as Real;
    const CBRT_2: Real = 1.259_921_049_894_873_2_f64 as Real;
    let size = x.abs();
    let (e, m) = split(size);
    // |x| = 2^(3 n) * a, and a = 2^k * m with k one of -1, 0 and 1.
    let rounded = e.mul_add(1.0 / 3.0, ROUND_BIASED);
    let k = (rounded - ROUND_BIASED).mul_add(-3.0, e);
    let a = m * power_of_two((k + ROUND_BIASED).to_bits());
    let y = cbrt_estimate(m - 1.0) * select(k < 0.0, 1.0 / CBRT_2, select(k > 0.0, CBRT_2, 1.0));
    // One step of Halley's method triples the number of correct bits.
    let step = (y * y).mul_add(-y, a) / (y * y).mul_add(y + y, a);
    let root = y.mul_add(step, y) * power_of_two(rounded.to_bits());
    select((size > 0.0) & (size < Real::INFINITY), root.copysign(x), x)
}

/// `sqrt(x^2 + y^2)`, with no overflow or underflow on the way.
#[inline(always)]
pub fn hypot(x: Real, y: Real) -> Real {
    let (x, y) = (x.abs(), y.abs());
    let (small, large) = (select(x < y, x, y), select(x < y, y, x));
    // A power of two near the larger side, whose inverse is normal too.
    let near = at_least(at_most(large, Real::MAX / 2.0), Real::MIN_POSITIVE);
    let up = near.to_bits() & Real::INFINITY.to_bits();
    let down = Real::from_bits((2 * ONE).wrapping_sub(up));
    let (small, large) = (small * down, large * down);
    let length = large.mul_add(large, small * small).sqrt() * Real::from_bits(up);
    let infinite = (x == Real::INFINITY) | (y == Real::INFINITY);
    select(infinite, Real::INFINITY, length)
}
