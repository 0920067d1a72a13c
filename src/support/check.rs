//! What stencils require of types that only rustc can see. None of this runs.

use stencil_core::scalar::{Ops, ScalarType};

use super::{Datum, Witness};
use crate::{Real, Scalar};

#[diagnostic::on_unimplemented(
    message = "mismatched types: expected `{Expected}`, found `{Self}`",
    label = "expected `{Expected}`",
    note = "nothing is converted by itself: write `as {Expected}`"
)]
pub trait SameAs<Expected> {}

impl<T> SameAs<T> for T {}

#[inline(always)]
pub fn same<Expected, Found: SameAs<Expected>>(_: Witness<Expected>, _: Witness<Found>) {}

macro_rules! requirements {
    ($($name:ident $message:literal $note:literal: $($bound:ident)?, $($ty:ty)*;)*) => {$(
        #[diagnostic::on_unimplemented(message = $message, label = "this is `{Self}`", note = $note)]
        pub trait $name {}
        $(#[diagnostic::do_not_recommend] impl<T: $bound> $name for T {})?
        $(#[diagnostic::do_not_recommend] impl $name for $ty {})*
    )*};
}

requirements! {
    Any "a stencil cannot compute with `{Self}`" "use a scalar": Datum, ;
    Ordered "expected a scalar, found `{Self}`" "test an enum with `==` or `match`": Scalar, ;
    Number "expected a number, found `{Self}`" "convert it first, as in `flag as i32`": Real, i8 i16 i32 i64 u8;
    Signed "expected a signed number, found `{Self}`" "convert it first, as in `n as i32`": Real, i8 i16 i32 i64;
    Floating "expected `f32` or `f64`, found `{Self}`" "convert it first, as in `n as f64`": Real, ;
    Integer "an integer stands where `{Self}` is expected, or the reverse" "a real literal has a point, as in `2.0`; `as i32` makes an integer": , i8 i16 i32 i64 u8;
    Bits "expected an integer or a `bool`, found `{Self}`" "for a power, write `x.powi(2)` or `x.powf(y)`": , i8 i16 i32 i64 u8 bool;
}

// Outside the macro, as rustc quotes the function in its error.
#[inline(always)]
pub fn is_any<T: Any>(_: Witness<T>) {}
#[inline(always)]
pub fn is_scalar<T: Ordered>(_: Witness<T>) {}
#[inline(always)]
pub fn is_number<T: Number>(_: Witness<T>) {}
#[inline(always)]
pub fn is_signed<T: Signed>(_: Witness<T>) {}
#[inline(always)]
pub fn is_real<T: Floating>(_: Witness<T>) {}
#[inline(always)]
pub fn is_integer<T: Integer>(_: Witness<T>) {}
#[inline(always)]
pub fn is_bits<T: Bits>(_: Witness<T>) {}

#[inline(always)]
pub fn holds<const VALUE: i64, T: Datum>(_: Witness<T>) {
    const {
        let fits = match T::Computed::TYPE {
            ScalarType::I8 => VALUE as i8 as i64 == VALUE,
            ScalarType::U8 => VALUE as u8 as i64 == VALUE,
            ScalarType::I16 => VALUE as i16 as i64 == VALUE,
            ScalarType::I32 => VALUE as i32 as i64 == VALUE,
            _ => true,
        };
        assert!(fits, "an integer in this stencil is out of range for its type");
    }
}

#[inline(always)]
pub fn cannot_fault_dividing<T: Datum>(_: Witness<T>) {
    const {
        assert!(
            matches!(T::Computed::TYPE, ScalarType::F32 | ScalarType::F64),
            "an integer division inside a branch on data is read at a neighbour, where that branch \
             may not be taken; compute it before the branch, with a value for every point"
        );
    }
}

/// The subject of a `match` that is only checked.
pub fn any_value<T>(_: Witness<T>) -> T {
    unreachable!("it stands in a closure that is never called")
}
