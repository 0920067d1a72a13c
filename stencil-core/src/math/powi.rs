//! Integer powers.
//!
//! Cheap cases are chosen by selects on the exponent alone, as for [`powf`](super::powf).

use super::{Real, select};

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
