//! What a field can hold at each point.

use std::fmt::Debug;
use std::ops::{Add, Div, Mul, Neg, Rem, Sub};
use std::ops::{AddAssign, DivAssign, MulAssign, RemAssign, SubAssign};
use std::{array, slice};

use stencil_core::scalar::Ops;

use crate::run::program::probe::Number;

trait Sealed {}

/// `f32`, `f64`, `i8`, `i16`, `i32`, `i64`, `u8` or `bool`. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a scalar type that stencils compute with",
    label = "expected `f32`, `f64`, `i8`, `i16`, `i32`, `i64`, `u8` or `bool`",
    note = "use `i32` or `i64` for counts and indices, and give a generic type the bound `Real`",
    note = "a field of vectors or matrices is not indexed: use `get` and `set`"
)]
#[expect(private_bounds, reason = "sealed")]
pub trait Scalar: Ops + SealedScalar {}

trait SealedScalar: Number {}

macro_rules! scalars {
    ($($ty:ty)*) => {$(
        impl SealedScalar for $ty {}
        impl Scalar for $ty {}
    )*};
}

scalars!(f32 f64 i8 i16 i32 i64 u8 bool);

/// `f32` or `f64`, for stencils and host code that serve both. This trait is sealed.
///
/// ```
/// use stencil::prelude::*;
///
/// fn rise<T: Real>(u: &Field<T, K>) -> T {
///     u[[1]] - u[[0]]
/// }
///
/// assert_eq!(rise(&Field::<f32, K>::from_fn([2], [0], |[k]| 0.5 * k as f32)), 0.5);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a floating-point type",
    label = "expected `f32` or `f64`",
    note = "a floating-point literal has a point: `2.0`"
)]
pub trait Real:
    Scalar
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + Neg<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + RemAssign
{
}

impl Real for f32 {}
impl Real for f64 {}

/// What a field holds at each point: a [`Scalar`] `S`, a vector `[S; N]` or a matrix
/// `[[S; N]; M]`. This trait is sealed.
///
/// The components of a matrix are numbered row by row.
#[diagnostic::on_unimplemented(
    message = "a field cannot hold `{Self}`",
    label = "expected a scalar `S`, a vector `[S; N]` or a matrix `[[S; N]; M]`",
    note = "the scalars are `f32`, `f64`, `i8`, `i16`, `i32`, `i64`, `u8`, `bool` and any `T: Real`"
)]
#[expect(private_bounds, reason = "sealed")]
pub trait Element: Copy + Debug + PartialEq + Send + Sync + 'static + Sealed {
    #[doc(hidden)]
    type Scalar: Scalar;

    #[doc(hidden)]
    const COMPONENTS: usize;

    #[doc(hidden)]
    fn components(&self) -> &[Self::Scalar];

    #[doc(hidden)]
    fn from_components(component: impl Fn(usize) -> Self::Scalar) -> Self;
}

impl<S: Scalar> Sealed for S {}
impl<S: Scalar, const N: usize> Sealed for [S; N] {}
impl<S: Scalar, const N: usize, const M: usize> Sealed for [[S; N]; M] {}

#[diagnostic::do_not_recommend]
impl<S: Scalar> Element for S {
    type Scalar = S;
    const COMPONENTS: usize = 1;

    #[inline]
    fn components(&self) -> &[S] {
        slice::from_ref(self)
    }

    #[inline]
    fn from_components(component: impl Fn(usize) -> S) -> Self {
        component(0)
    }
}

#[diagnostic::do_not_recommend]
impl<S: Scalar, const N: usize> Element for [S; N] {
    type Scalar = S;
    const COMPONENTS: usize = N;

    #[inline]
    fn components(&self) -> &[S] {
        self
    }

    #[inline]
    fn from_components(component: impl Fn(usize) -> S) -> Self {
        array::from_fn(component)
    }
}

#[diagnostic::do_not_recommend]
impl<S: Scalar, const N: usize, const M: usize> Element for [[S; N]; M] {
    type Scalar = S;
    const COMPONENTS: usize = M * N;

    #[inline]
    fn components(&self) -> &[S] {
        self.as_flattened()
    }

    #[inline]
    fn from_components(component: impl Fn(usize) -> S) -> Self {
        array::from_fn(|row| array::from_fn(|column| component(row * N + column)))
    }
}
