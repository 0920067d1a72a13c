//! Powers.
//!
//! Cheap cases are chosen by selects on the exponent alone. A constant exponent thus leaves only
//! the case that applies, and gives the same bits as one that is known at run time.

use std::hint::select_unpredictable as select;

use super::bits::{at_least, at_most, flip, split};
use super::consts::LOG2_E;
use super::exp::{REACH, ROUND_TWO, exp2_reduced};
use super::{LOG2_E_LOW, Real, THIRD_LOW, atanh_series};

const THIRD: Real = 1.0 / 3.0;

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
    let small = y.abs() <= 2.0;
    let estimate = k.mul_add(select(small, s, high + low), y * e);
    let rounded = at_least(at_most(estimate, REACH), -REACH) + ROUND_TWO;
    // Exact if |y| >= 1: a multiple of the ulp of y, and either an integer or at most |y|.
    let whole = y.mul_add(e, ROUND_TWO - rounded);
    let plain = (k * (s * z)).mul_add(z.mul_add(atanh_series(z), THIRD), k.mul_add(s, whole));
    let extended = k.mul_add(high, whole) + k.mul_add(low, k_low * high);
    let r = select(small, plain, extended);
    exp2_reduced(rounded, select(estimate.abs() > REACH, 0.0, r))
}

/// `x^y`.
#[inline(always)]
pub fn powf(x: Real, y: Real) -> Real {
    // An even integer that already takes every base but 1 and -1 out of range.
    const HUGE: Real = (1u128 << 64) as Real;
    let y = at_least(at_most(y, HUGE), -HUGE);
    let integer = y.trunc() == y;
    let odd = integer & ((0.5 * y).trunc() != 0.5 * y);

    let size = x.abs();
    let (e, m) = split(size);
    let e = select((x < 0.0) & !integer, Real::NAN, e);
    let e = select(size < Real::INFINITY, e, size);
    let e = select(x == 0.0, Real::NEG_INFINITY, e);
    let power = flip(pow_split(e, m, y), select(odd, x.to_bits(), 0));
    let power = select(y == 1.0, x, select(y == 2.0, x * x, power));
    select((y == 0.0) | (y.is_nan() & (x == 1.0)), 1.0, power)
}

/// A product as computed, and the error that it has gathered.
#[derive(Clone, Copy)]
struct Product {
    value: Real,
    error: Real,
}

impl Product {
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        let value = self.value * other.value;
        let rounding = self.value.mul_add(other.value, -value);
        let error = self.value.mul_add(other.error, rounding);
        let error = self.error.mul_add(other.value, error);
        Self { value, error }
    }

    #[inline(always)]
    fn select(condition: bool, a: Self, b: Self) -> Self {
        Self {
            value: select(condition, a.value, b.value),
            error: select(condition, a.error, b.error),
        }
    }

    /// Two factors of `base^count`, where `self` is `base^(count / 2)`.
    #[inline(always)]
    fn factors(self, base: Self, count: u32) -> (Self, Self) {
        let odd = count & 1 == 1;
        (Self::select(odd, self.times(self), self), Self::select(odd, base, self))
    }

    /// From `base^(count / 2)` to `base^count`, with `base` standing in for the zeroth power.
    #[inline(always)]
    fn step(self, base: Self, count: u32) -> Self {
        let (a, b) = self.factors(base, count);
        Self::select(count > 1, a.times(b), base)
    }
}

/// `x^n`.
#[inline(always)]
pub fn powi(x: Real, n: i32) -> Real {
    let count = n.unsigned_abs();
    // Inverting first keeps every step in range if the result is.
    let inverse = 1.0 / x;
    let base = Product {
        value: select(n < 0, inverse, x),
        error: select(n < 0, x.mul_add(-inverse, 1.0) * inverse, 0.0),
    };
    let half = base.step(base, count >> 3).step(base, count >> 2).step(base, count >> 1);
    let (a, b) = half.factors(base, count);
    let plain = a.value * b.value;
    let error = a.value.mul_add(b.error, a.error * b.value);
    // Three roundings need no correction. The error of a zero or an infinity means nothing.
    let correct = !(-2..=4).contains(&n) & (error.abs() < plain.abs());
    let product = select(correct, a.value.mul_add(b.value, error), plain);
    let product = select(count > 1, product, select(n == 0, 1.0, base.value));
    // Only `f64` holds every n.
    let general = super::super::powf_f64(x as _, n.into()) as Real;
    select(count < 32, product, general)
}
