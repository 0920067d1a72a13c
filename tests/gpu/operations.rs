//! Each operation of the prelude, on ordinary and on special values.

use std::fmt::Debug;

use stencil::prelude::*;
use stencil::{Element, Scalar};

use crate::{assert_alike, noise};

#[stencil]
fn exact<T: Real>(
    a: &Field<T, IJ>,
    b: &Field<T, IJ>,
    out: &mut Field<[T; 25], IJ>,
    whole: &mut Field<[i64; 8], IJ>,
) {
    out = [
        a * b + a,
        a / b,
        a % b,
        -a,
        a.abs(),
        a.min(b),
        a.max(b),
        a.signum(),
        a.abs().copysign(if b.is_nan() { 1.0 } else { b }),
        a.mul_add(b, a),
        a.recip(),
        a.sqrt(),
        a.exp(),
        a.ln(),
        a.powf(b),
        a.abs().powf(b),
        a.powi(J - 40),
        a.powi(3),
        a.floor(),
        a.ceil(),
        a.fract(),
        a.round(),
        a.round_ties_even(),
        a.rem_euclid(b),
        (a as i64) as T,
    ];
    whole = [
        a as i8 as i64,
        a as u8 as i64,
        a as i16 as i64,
        a as i32 as i64,
        a as i64,
        a.is_finite() as i64,
        a.is_infinite() as i64,
        (a <= b) as i64,
    ];
}

#[stencil]
fn inexact(a: &Field<f64, I>, out: &mut Field<[f64; 23], I>) {
    out = [
        a.cbrt(),
        a.hypot(3.0),
        a.exp2(),
        a.exp_m1(),
        a.ln_1p(),
        a.log2(),
        a.log10(),
        a.sin(),
        a.cos(),
        a.tan(),
        a.asin(),
        a.acos(),
        a.atan(),
        a.atan2(-0.5),
        a.sinh(),
        a.cosh(),
        a.tanh(),
        a.asinh(),
        (a + 1.0).acosh(),
        a.atanh(),
        a.erf(),
        a.erfc(),
        a.gamma(),
    ];
}

/// Every pair of values: the first along I, and the second along J.
fn pairs<T: Scalar, S: Space>(values: &[T]) -> Result<[Field<T, IJ, S>; 2], Error> {
    let along = |axis: usize| {
        Field::<T, IJ>::from_fn([values.len(); 2], [0; 2], |at| values[at[axis] as usize])
            .to_space()
    };
    Ok([along(0)?, along(1)?])
}

fn square<T: Element, S: Space>(side: usize) -> Result<Field<T, IJ, S>, Error> {
    Field::<T, IJ>::zeros([side; 2], [0; 2]).to_space()
}

#[test]
fn exact_operations_give_the_same_bits() {
    fn apply<S: Space>(values: &[impl Real]) -> Result<(impl Debug, impl Debug), Error> {
        let ([a, b], side) = (pairs::<_, S>(values)?, values.len());
        let (mut out, mut whole) = (square(side)?, square(side)?);
        exact(&a, &b, &mut out, &mut whole)?;
        Ok((out.to_host()?.to_vec(), whole.to_host()?.to_vec()))
    }
    let special = [0.0, 0.5, 1.0, 2.0, 2.5, 3.0, 127.5, 255.5, 709.9, 745.0, 1e-40, 1e-310, 1e300];
    let special = special.into_iter().chain([2_f64.powi(31), 2_f64.powi(63), f64::INFINITY]);
    let ordinary = (0..60).map(|n| noise(1, [n]) * 2_f64.powi(n as i32 % 12 - 3));
    let double: Vec<_> = special.flat_map(|x| [x, -x]).chain([f64::NAN]).chain(ordinary).collect();
    let single: Vec<_> = double.iter().map(|&x| x as f32).collect();
    assert_alike!(apply(&double));
    assert_alike!(apply(&single));
}

#[test]
fn the_other_functions_are_within_both_bounds() {
    fn apply<S: Space>() -> Result<Vec<[f64; 23]>, Error> {
        let a = Field::<f64, I>::from_fn([200], [0], |at| noise(1, at).abs()).to_space::<S>()?;
        let mut out = Field::<[f64; 23], I>::zeros([200], [0]).to_space::<S>()?;
        inexact(&a, &mut out)?;
        Ok(out.to_host()?.to_vec())
    }
    for (device, host) in apply::<Device>().unwrap().iter().zip(apply::<Host>().unwrap()) {
        for (number, (device, host)) in device.iter().zip(host).enumerate() {
            let ulps = if number < 21 { 4 } else { 16 };
            let apart = device.to_bits().abs_diff(host.to_bits());
            assert!(apart <= 2 * ulps, "function {number}: {device} and {host}");
        }
    }
}

macro_rules! integers_wrap {
    ($($test:ident: $ty:ident),*) => {$(
        #[test]
        fn $test() {
            #[stencil]
            fn whole(a: &Field<$ty, IJ>, b: &Field<$ty, IJ>, out: &mut Field<[$ty; 12], IJ>) {
                let c = if b == 0 { 1 } else { b };
                out = [
                    a + b, a - b, a * b, a / c, a % c, a.rem_euclid(c), a << J, a >> J, !a ^ b,
                    a.max(b), a.pow(5), (a + 1 > a) as $ty,
                ];
            }
            fn apply<S: Space>() -> Result<Vec<[$ty; 12]>, Error> {
                let ends = [$ty::MIN, $ty::MIN + 1, $ty::MAX, 0, 1, !0];
                let values: Vec<_> = ends.into_iter().chain((0..64).map(|n| noise(1, [n]).to_bits() as $ty)).collect();
                let ([a, b], mut out) = (pairs::<_, S>(&values)?, square(values.len())?);
                whole(&a, &b, &mut out)?;
                Ok(out.to_host()?.to_vec())
            }
            assert_alike!(apply());
        }
    )*};
}

integers_wrap!(i8_wraps: i8, u8_wraps: u8, i32_wraps: i32, i64_wraps: i64);
