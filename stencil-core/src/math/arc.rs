//! Inverse trigonometric functions.

use std::hint::select_unpredictable as select;

use super::bits::flip;
use super::consts::{FRAC_PI_2, PI};
use super::{Real, asin_series, atan_series};

/// `atan q` for `0 <= q <= 1`, or its complement if `steep`.
#[inline(always)]
fn atan_reduced(q: Real, steep: bool) -> Real {
    let z = q * q;
    let angle = q.mul_add(z * atan_series(z), q);
    select(steep, FRAC_PI_2 - angle, angle)
}

/// The arctangent.
#[inline(always)]
pub fn atan(x: Real) -> Real {
    let size = x.abs();
    let steep = size > 1.0;
    atan_reduced(select(steep, 1.0 / size, size), steep).copysign(x)
}

/// The angle of the point `(x, y)`.
#[inline(always)]
pub fn atan2(y: Real, x: Real) -> Real {
    let (rise, run) = (y.abs(), x.abs());
    let steep = rise > run;
    let q = select(steep, run, rise) / select(steep, rise, run);
    // Two zeros or two infinities have an angle, but no quotient.
    let q = select(rise == run, select(run == 0.0, 0.0, 1.0), q);
    let angle = atan_reduced(q, steep);
    select(x.is_sign_negative(), PI - angle, angle).copysign(y)
}

/// `(false, asin |x|)` up to one half, and `(true, acos |x|)` beyond.
#[inline(always)]
fn asin_reduced(x: Real) -> (bool, Real) {
    let size = x.abs();
    let outer = size > 0.5;
    // acos x = 2 asin sqrt((1 - x) / 2).
    let z = select(outer, size.mul_add(-0.5, 0.5), x * x);
    let s = select(outer, 2.0 * z.sqrt(), size);
    (outer, s.mul_add(z * asin_series(z), s))
}

/// The arcsine.
#[inline(always)]
pub fn asin(x: Real) -> Real {
    let (outer, angle) = asin_reduced(x);
    select(outer, FRAC_PI_2 - angle, angle).copysign(x)
}

/// The arccosine.
#[inline(always)]
pub fn acos(x: Real) -> Real {
    let (outer, angle) = asin_reduced(x);
    let signed = flip(angle, x.to_bits());
    select(outer, select(x < 0.0, PI, 0.0) + signed, FRAC_PI_2 - signed)
}
