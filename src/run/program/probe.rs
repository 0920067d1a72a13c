//! Lets a program ask whether a value's type could run the user's code.
//!
//! `(&&&&&__probe!(x)).is_inert()` takes the first of the implementations that fits, as method
//! lookup peels the references one by one. It works in generic code too, from the bounds in scope.

use std::any::type_name;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use crate::support::Domain;
use crate::{Error, Field, FieldRef, Space};

pub struct Probe<T: ?Sized>(pub PhantomData<T>);

impl<T: ?Sized> Probe<T> {
    #[inline(always)]
    pub fn of(_: &T) -> Self {
        Self(PhantomData)
    }

    #[inline(always)]
    pub fn drops_nothing(&self) -> bool {
        !std::mem::needs_drop::<T>()
    }
}

/// The probe for a place's type. Code that cannot be reached may borrow what is partly moved.
#[doc(hidden)]
#[macro_export]
macro_rules! __probe {
    ($place:expr) => {{
        #[allow(unreachable_code)]
        let probe = if true {
            $crate::__private::probe::Probe(::core::marker::PhantomData)
        } else {
            ::core::unreachable!();
            $crate::__private::probe::Probe::of(&$place)
        };
        probe
    }};
}

/// `true`, but a compile error if a trait in scope gives lists or fields a method of this name.
///
/// Their own methods are reached through `Deref`, so that one would be called instead, and could
/// touch a field. Here it makes a path ambiguous, and rustc's message shows both traits.
#[doc(hidden)]
#[macro_export]
macro_rules! __has_no_namesake {
    (list $method:ident) => {
        $crate::__has_no_namesake!($method: [_; _] = [(); 0], ::std::vec::Vec<_> = ::std::vec::Vec<()>)
    };
    (field $method:ident) => {{
        use ::std::{boxed::Box, sync::Arc};
        use $crate::Field;
        $crate::__has_no_namesake!(
            $method:
            Field<_, _, _> = Field<f64>,
            Box<Field<_, _, _>> = Box<Field<f64>>,
            Arc<Field<_, _, _>> = Arc<Field<f64>>
        )
    }};
    ($method:ident: $($any:ty = $one:ty),*) => {{
        trait InAProgramCallYourMethodThroughItsTrait {
            fn $method(&self) {}
        }
        impl<T> InAProgramCallYourMethodThroughItsTrait for T {}
        $(let _ = |one: $one, shared: &$one, unique: &mut $one| {
            let _ = (<$any>::$method(&one), <&$any>::$method(&shared), <&mut $any>::$method(&unique));
        };)*
        true
    }};
}

/// Its operators and conversions are the language's.
pub trait Number {}
/// A list of numbers, with the language's indexing.
pub trait Table {}
/// A list of anything. Its elements' type need not be inferred yet.
pub trait List {}
/// A field, with the library's methods.
pub trait Lender {}
/// A list of those.
pub trait Fields {}

macro_rules! numbers {
    ($($ty:ty)*) => {$(impl Number for $ty {})*};
}

numbers!(f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize bool);
impl<T: Number, const N: usize> Number for [T; N] {}

impl<T: Number, const N: usize> Table for [T; N] {}
impl<T: Number> Table for [T] {}
impl<T: Number> Table for Vec<T> {}
impl<T: Table + ?Sized> Table for &T {}
impl<T: Table + ?Sized> Table for &mut T {}

impl<T: Lender, const N: usize> Fields for [T; N] {}
impl<T: Lender> Fields for [T] {}
impl<T: Lender> Fields for Vec<T> {}
impl<T: Fields + ?Sized> Fields for &T {}
impl<T: Fields + ?Sized> Fields for &mut T {}

impl<T, const N: usize> List for [T; N] {}
impl<T> List for [T] {}
impl<T> List for Vec<T> {}
impl<T: List + ?Sized> List for &T {}
impl<T: List + ?Sized> List for &mut T {}

impl<T, A, S: Space> Lender for Field<T, A, S> {}
impl<T, A, S: Space> Lender for FieldRef<T, A, S> {}
impl<T: Lender + ?Sized> Lender for &T {}
impl<T: Lender + ?Sized> Lender for &mut T {}
impl<T: Lender + ?Sized> Lender for Box<T> {}
impl<T: Lender + ?Sized> Lender for Arc<T> {}

/// Each row is a trait, its method and answer, and the probes that it is implemented for.
macro_rules! answers {
    ($($name:ident $method:ident $answer:literal { $([$($generics:tt)*] $probe:ty),* })*) => {$(
        pub trait $name {
            #[inline(always)]
            fn $method(&self) -> bool {
                $answer
            }
        }
        $(impl<$($generics)*> $name for $probe {})*
    )*};
}

/// The traits, without their names.
pub mod answers {
    pub use super::{Fails as _, InertField as _, InertList as _, IsField as _, IsNumber as _};
    pub use super::{HasFields as _, LendsList as _, NoFields as _, NoLentList as _};
    pub use super::{IsList as _, NoList as _, NoTable as _, Plain as _, Pointer as _};
    pub use super::{IsTable as _, Lends as _, LendsPointer as _, NoField as _, NoNumber as _};
}

answers! {
    IsNumber is_number true { [T: Number] &Probe<T> }
    NoNumber is_number false { [T: ?Sized] Probe<T> }
    IsTable is_table true { [T: Table + ?Sized] &Probe<T> }
    NoTable is_table false { [T: ?Sized] Probe<T> }
    IsList is_list true { [T: List + ?Sized] &Probe<T> }
    NoList is_list false { [T: ?Sized] Probe<T> }
    LendsList lends_list true { [T: List + ?Sized] &Probe<&T>, [T: List + ?Sized] &Probe<&mut T> }
    NoLentList lends_list false { [T: ?Sized] Probe<T> }
    HasFields has_fields true { [T: Fields + ?Sized] &Probe<T> }
    NoFields has_fields false { [T: ?Sized] Probe<T> }
    IsField is_field true { [T: Lender + ?Sized] &Probe<T> }
    NoField is_field false { [T: ?Sized] Probe<T> }

    // Passing a value, or naming one of its members, runs code only through `Deref`.
    InertField is_inert true { [T: Lender + ?Sized] &&&&&Probe<T> }
    InertList is_inert true { [T: List + ?Sized] &&&&Probe<T> }
    LendsPointer is_inert false { [T: Deref + ?Sized] &&&Probe<&T>, [T: Deref + ?Sized] &&&Probe<&mut T> }
    Lends is_inert true { [T: ?Sized] &&Probe<&T>, [T: ?Sized] &&Probe<&mut T> }
    Pointer is_inert false { [T: Deref + ?Sized] &Probe<T> }
    Plain is_inert true { [T: ?Sized] Probe<T> }
}

/// How a program that returns an `R` returns a fault, if it can.
pub trait Fails<R> {
    fn failure(&self) -> Option<fn(Error) -> R>;
}

impl<T, E: From<Error>> Fails<Result<T, E>> for &Probe<Result<T, E>> {
    fn failure(&self) -> Option<fn(Error) -> Result<T, E>> {
        Some(|fault| Err(fault.into()))
    }
}

impl<R> Fails<R> for Probe<R> {
    fn failure(&self) -> Option<fn(Error) -> R> {
        None
    }
}

/// Whether a function is the stencil whose type has the variant `on`.
#[inline(always)]
pub fn is_stencil<F, Stencil>(_: &F, _on: fn(Domain) -> Stencil) -> bool {
    type_name::<F>().strip_prefix(type_name::<Stencil>()).is_some_and(|rest| rest.starts_with('<'))
}

#[inline(always)]
pub fn is_fill<F>(_: &F) -> bool {
    type_name::<F>().starts_with("stencil::boundary::")
}

/// Stands for the variant where a module hides the stencil's type.
pub fn no_variant(_: Domain) {}

/// Ends a chain of one macro: whether that had a definition to give, as a stencil's has.
///
/// A function of the user's can hide a stencil from a glob import, and leave its macro in scope.
/// So the function that is called is compared with the type of that name.
#[doc(hidden)]
#[macro_export]
macro_rules! __is_deferrable {
    ($($function:ident $name:ident)? {}) => {
        false
    };
    ($function:ident $name:ident { 0 [] {} }) => {
        $crate::__private::probe::is_fill(&$function)
    };
    ($function:ident $name:ident { $($definition:tt)+ }) => {{
        #[allow(unused_imports)]
        use $crate::__private::probe::no_variant as __On;
        {
            #[allow(unused_imports, clippy::enum_glob_use, clippy::wildcard_imports)]
            use $name::*;
            $crate::__private::probe::is_stencil(&$function, __On)
        }
    }};
    ({ $($definition:tt)+ }) => {
        true
    };
}

/// Stands under the name of each boundary fill, as a stencil's macro does under the stencil's.
#[doc(hidden)]
#[macro_export]
macro_rules! __boundary_fill {
    ([$($next:tt)*] $($rest:tt)*) => {
        $($next)*! { $($rest)* { 0 [] {} } }
    };
}
