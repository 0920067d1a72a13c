//! What a stencil's function gathers its arguments with.

pub mod check;

use std::any::TypeId;
use std::marker::PhantomData;
use std::ops::Range;

use stencil_core::scalar::{Ops, Value};

use crate::run::{RawTable, raw};
use crate::{Axes, Element, FieldRef, RawField, Scalar, Space};

/// A scalar, a pointer-sized integer or an enum.
#[diagnostic::on_unimplemented(
    message = "a stencil cannot compute with `{Self}`",
    label = "expected `f32`, `f64`, `i8`, `i16`, `i32`, `i64`, `u8`, `bool` or an enum",
    note = "an enum needs `#[derive(Clone, Copy, PartialEq, stencil::Parameters)]`, and a generic type the bound `Real`",
    note = "arrays and fields are written out, with no alias; a constant array is a table, used as `TABLE[n]` or `&TABLE`"
)]
pub trait Datum: Copy + 'static {
    /// Values go together if this is the same.
    type Class: Datum;
    /// What kernels hold it as.
    type Computed: Ops;

    fn computed(self) -> Self::Computed;
}

/// What a table can hold, and a stencil return.
///
/// # Safety
/// It has the size, the alignment and the valid values of its class's `Computed`.
#[diagnostic::on_unimplemented(
    message = "a table or a result cannot hold `{Self}`",
    label = "expected a number or a `bool`",
    note = "flatten a table of arrays with `as_flattened()`, or write the `const` inside the body"
)]
pub unsafe trait Stored: Datum {
    fn from_value(value: Value) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Scalar> Datum for T {
    type Class = T;
    type Computed = T;

    #[inline(always)]
    fn computed(self) -> T {
        self
    }
}

// SAFETY: it is its own class.
#[diagnostic::do_not_recommend]
unsafe impl<T: Scalar> Stored for T {
    #[inline(always)]
    fn from_value(value: Value) -> T {
        value.get()
    }
}

macro_rules! pointer_sized {
    ($($ty:ty)*) => {$(
        impl Datum for $ty {
            type Class = i64;
            type Computed = i64;

            #[inline(always)]
            fn computed(self) -> i64 {
                self as i64
            }
        }

        // SAFETY: with this pointer width it is a 64-bit integer.
        #[cfg(target_pointer_width = "64")]
        unsafe impl Stored for $ty {
            #[inline(always)]
            fn from_value(value: Value) -> Self {
                value.get::<i64>() as Self
            }
        }
    )*};
}

pointer_sized!(usize isize);

/// A struct of parameters whose fields, if it has any, are in `S`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a struct of parameters in the space `{S}`",
    note = "add `#[derive(stencil::Parameters)]`; for any space, write `struct State<S: Space = Host>` and take `&State<_>`"
)]
pub trait InSpace<S> {}

/// Carries a type that the macro cannot name.
#[derive(Clone, Copy)]
pub struct Witness<T>(PhantomData<T>);

#[inline(always)]
pub fn named<T: Datum>() -> Witness<T::Class> {
    Witness(PhantomData)
}

#[inline(always)]
pub fn type_of<T: Datum>(_: &T) -> Witness<T::Class> {
    Witness(PhantomData)
}

#[inline(always)]
pub fn entry_of<T: Stored>(_: &[T]) -> Witness<T::Class> {
    Witness(PhantomData)
}

#[inline(always)]
pub fn element_of<T: Element, A, S: Space>(_: &FieldRef<T, A, S>) -> Witness<T::Scalar> {
    Witness(PhantomData)
}

#[inline(always)]
pub fn if_present<T>(_: Option<Witness<T>>) -> Witness<T> {
    Witness(PhantomData)
}

#[inline(always)]
pub fn scalar<T: Datum>(value: T) -> Value {
    Value::new(value.computed())
}

#[inline(always)]
pub fn table<T: Stored>(_: Witness<T::Class>, table: &[T]) -> RawTable {
    let start = table.as_ptr().cast::<<T::Class as Datum>::Computed>();
    // SAFETY: the promise of `Stored`.
    RawTable::new(unsafe { std::slice::from_raw_parts(start, table.len()) })
}

/// Checks that a field is what the macro took its type's name for.
#[inline(always)]
pub fn field<Call: Space, A: Axes, const COMPONENTS: usize, T: Element, S: Space>(
    _: Witness<T::Scalar>,
    field: &FieldRef<T, A, S>,
) -> RawField {
    const { assert!(T::COMPONENTS == COMPONENTS, "a field's vector must be written out, with no alias") };
    assert!(
        TypeId::of::<S>() == TypeId::of::<Call>(),
        "the fields of a struct must be in one space"
    );
    raw(field)
}

#[inline(always)]
pub fn field_mut<Call: Space, A: Axes, const COMPONENTS: usize, T: Element, S: Space>(
    scalar: Witness<T::Scalar>,
    assigned: &mut FieldRef<T, A, S>,
) -> RawField {
    field::<Call, A, COMPONENTS, T, S>(scalar, assigned)
}

/// The ranges that `on` was given.
#[derive(Clone, Debug)]
pub struct Domain {
    ranges: [Range<isize>; 3],
    rank: usize,
}

impl Domain {
    #[inline]
    pub fn new<const N: usize>(ranges: [Range<isize>; N]) -> Self {
        Self {
            ranges: std::array::from_fn(|axis| ranges.get(axis).cloned().unwrap_or_default()),
            rank: N,
        }
    }

    #[inline]
    pub fn ranges(&self) -> &[Range<isize>] {
        &self.ranges[..self.rank]
    }
}

/// Stands in a chain for a callee that has no macro, and gives an empty bundle.
#[doc(hidden)]
#[macro_export]
macro_rules! __not_a_function {
    ([$($next:tt)*] $($rest:tt)*) => { $($next)*! { $($rest)* {} } };
}

/// What a name such as `sqrt` stands for where a stencil calls it, and the user has no such item.
pub fn placeholder() {}

/// Prints the line of a `println!`. `place` has the number of points that reached it, and then the
/// first one's position along each of `axes`.
pub fn print(stencil: &str, axes: &str, place: &[Value], text: std::fmt::Arguments<'_>) {
    let point = axes.chars().zip(&place[1..]).map(|(axis, at)| format!("{axis} = {at}"));
    let point = point.collect::<Vec<_>>().join(", ");
    match place[0].get::<i64>() {
        0 => {}
        1 => println!("{stencil} at {point}: {text}"),
        count => println!("{stencil} at {point}, the first of {count} points: {text}"),
    }
}
