//! The values of neighbouring points of a search, in vector registers.
//!
//! LLVM vectorises no loop that holds another, so this is written with the processor's instructions.
//! Neighbours mostly end their searches a few levels apart. A lookup therefore loads the rows of those
//! levels, and blends them, which is quicker than the processor's gather.
//!
//! Few methods are always inlined, as more would overflow the stack of an unoptimised build.

#![expect(clippy::missing_safety_doc, reason = "all need the instructions of their `Vectors`")]

/// An array with `$value` for each lane `$n`. Without a loop, it can stay in registers.
macro_rules! each {
    ($n:ident => $value:expr) => { each!($n => $value; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15) };
    ($n:ident => $value:expr; $($lane:literal)*) => { [$({ let $n: usize = $lane; $value }),*] };
}

/// The arithmetic of [`Vectors`], with its instruction for each type. It uses the caller's `all!`.
macro_rules! instructions {
    ($feature:literal; $($name:ident: $($ty:ident $instruction:ident),*;)*) => {$(
        #[inline]
        #[target_feature(enable = $feature)]
        unsafe fn $name<T: Ops>(self, other: Self) -> Option<Self> {
            match T::TYPE {
                $(ScalarType::$ty => Some(all!($instruction; self, other)),)*
                _ => None,
            }
        }
    )*};
}

mod avx2;
mod avx512;
mod bounds;
mod kept;
mod scan;
#[cfg(test)]
mod tests;

use std::arch::x86_64::*;
use std::marker::PhantomData;

use stencil_core::scalar::{Ops, ScalarType};

pub use avx2::Avx2;
pub use avx512::Avx512;
use bounds::Bounds;
pub use kept::Kept;

/// The registers of one instruction set, which hold a `T` for each lane.
///
/// Each method needs a processor with that set. `None` means that it has no instruction for the type.
/// In `any`, `and`, `or`, `invert` and `select`, `self` holds `bool`.
pub trait Vectors: Copy {
    const LANES: usize;

    unsafe fn from_fn<T: Ops>(lane: impl Fn(usize) -> T) -> Self;
    unsafe fn lane<T: Ops>(self, n: usize) -> T;
    unsafe fn splat<T: Ops>(value: T) -> Self;
    /// The points may be read.
    unsafe fn load<T: Ops>(row: *mut T) -> Self;
    /// The points may be written. If it `streams`, as for [`Lane::store`](super::blocks::Lane::store).
    unsafe fn store<T: Ops>(self, row: *mut T, streams: bool);
    /// From `i32` to `i64`.
    unsafe fn widen(self) -> Self;
    unsafe fn plus<T: Ops>(self, other: Self) -> Option<Self>;
    unsafe fn minus<T: Ops>(self, other: Self) -> Option<Self>;
    unsafe fn times<T: Ops>(self, other: Self) -> Option<Self>;
    unsafe fn divide<T: Ops>(self, other: Self) -> Option<Self>;
    /// `REAL` and `INTEGER` are the instructions' codes for the test.
    unsafe fn compare<T: Ops, const REAL: i32, const INTEGER: i32>(
        self,
        other: Self,
    ) -> Option<Self>;
    unsafe fn any(self) -> bool;
    unsafe fn and(self, other: Self) -> Self;
    unsafe fn or(self, other: Self) -> Self;
    unsafe fn invert(self) -> Self;
    unsafe fn select<T: Ops>(self, then: Self, otherwise: Self) -> Self;
    /// The least and the greatest `i64` among the lanes that are `running`.
    unsafe fn extremes(self, running: Self) -> (i64, i64);
}

/// Lanes exist only on a processor that has `V`.
#[derive(Clone, Copy)]
pub struct Lanes<T, V> {
    vectors: V,
    bounds: Bounds,
    element: PhantomData<T>,
}

impl<T: Ops, V: Vectors> Lanes<T, V> {
    #[inline]
    fn of(vectors: V) -> Self {
        Self { vectors, bounds: Bounds::UNKNOWN, element: PhantomData }
    }

    #[inline]
    pub unsafe fn splat(value: T) -> Self {
        // SAFETY: the caller's promise.
        Self { bounds: Bounds::exactly(value), ..Self::of(unsafe { V::splat(value) }) }
    }

    /// # Safety
    /// The points may be read.
    #[inline]
    pub unsafe fn load(row: *mut T) -> Self {
        // SAFETY: the caller's promise.
        Self::of(unsafe { V::load(row) })
    }

    /// The same lanes, with the tightest bounds. They cost nothing unless a lookup asks for them.
    #[inline(always)]
    pub fn bounded(self) -> Self {
        if !matches!(T::TYPE, ScalarType::I32 | ScalarType::I64) {
            return self;
        }
        // SAFETY: lanes exist.
        let (least, greatest) = unsafe { self.cast::<i64>().vectors.extremes(V::splat(true)) };
        Self { bounds: Bounds { least, spread: greatest.abs_diff(least) }, ..self }
    }

    /// # Safety
    /// As for [`Vectors::store`].
    #[inline]
    pub unsafe fn store(self, row: *mut T, streams: bool) {
        // SAFETY: the caller's promise.
        unsafe { self.vectors.store(row, streams) }
    }

    /// Other lanes, from what `lane` gives for each.
    #[inline]
    pub fn map<U: Ops>(self, lane: impl Fn(usize) -> U) -> Lanes<U, V> {
        // SAFETY: lanes exist.
        Lanes::of(unsafe { V::from_fn(lane) })
    }

    #[inline]
    pub fn lane(self, n: usize) -> T {
        // SAFETY: lanes exist.
        unsafe { self.vectors.lane(n) }
    }

    /// Of an integer.
    #[inline]
    pub fn cast<U: Ops>(self) -> Lanes<U, V> {
        let lanes = match (T::TYPE, U::TYPE) {
            (ScalarType::I64, ScalarType::I64) => Lanes::of(self.vectors),
            // SAFETY: lanes exist.
            (ScalarType::I32, ScalarType::I64) => Lanes::of(unsafe { self.vectors.widen() }),
            _ => self.map(|n| self.lane(n).cast()),
        };
        Lanes { bounds: self.bounds.cast::<T, U>(), ..lanes }
    }

    /// What an instruction has given; or if there is none, `operation` on each pair of lanes.
    #[inline]
    fn or_each<U: Ops>(
        self,
        other: Self,
        given: Option<V>,
        operation: impl Fn(T, T) -> U,
    ) -> Lanes<U, V> {
        match given {
            Some(vectors) => Lanes::of(vectors),
            None => self.map(|n| operation(self.lane(n), other.lane(n))),
        }
    }
}

/// Each has the bounds of an integer result.
macro_rules! arithmetic {
    ($($name:ident: $bounds:ident;)*) => {
        impl<T: Ops, V: Vectors> Lanes<T, V> {$(
            #[inline]
            pub fn $name(self, other: Self) -> Self {
                // SAFETY: lanes exist.
                let given = unsafe { self.vectors.$name::<T>(other.vectors) };
                let bounds = if T::TYPE.is_integer() { self.bounds.$bounds(other.bounds) } else { Bounds::UNKNOWN };
                Self { bounds, ..self.or_each(other, given, T::$name) }
            }
        )*}
    };
}

arithmetic! {
    plus: sum;
    minus: difference;
    times: unknown;
    divide: unknown;
}

macro_rules! comparisons {
    ($($name:ident: $real:ident $integer:ident;)*) => {
        impl<T: Ops, V: Vectors> Lanes<T, V> {$(
            #[inline]
            pub fn $name(self, other: Self) -> Lanes<bool, V> {
                // SAFETY: lanes exist.
                let given = unsafe { self.vectors.compare::<T, $real, $integer>(other.vectors) };
                self.or_each(other, given, T::$name)
            }
        )*}
    };
}

comparisons! {
    equal: _CMP_EQ_OQ _MM_CMPINT_EQ;
    not_equal: _CMP_NEQ_UQ _MM_CMPINT_NE;
    less: _CMP_LT_OQ _MM_CMPINT_LT;
    less_or_equal: _CMP_LE_OQ _MM_CMPINT_LE;
    greater: _CMP_GT_OQ _MM_CMPINT_NLE;
    greater_or_equal: _CMP_GE_OQ _MM_CMPINT_NLT;
}

impl<V: Vectors> Lanes<bool, V> {
    #[inline]
    pub fn any(self) -> bool {
        // SAFETY: lanes exist.
        unsafe { self.vectors.any() }
    }

    #[inline]
    pub fn and(self, other: Self) -> Self {
        // SAFETY: lanes exist.
        Self::of(unsafe { self.vectors.and(other.vectors) })
    }

    #[inline]
    pub fn or(self, other: Self) -> Self {
        // SAFETY: lanes exist.
        Self::of(unsafe { self.vectors.or(other.vectors) })
    }

    #[inline]
    pub fn invert(self) -> Self {
        // SAFETY: lanes exist.
        Self::of(unsafe { self.vectors.invert() })
    }

    #[inline]
    pub fn select<T: Ops>(self, then: Lanes<T, V>, otherwise: Lanes<T, V>) -> Lanes<T, V> {
        if self.bounds == Bounds::exactly(true) {
            return then;
        }
        // SAFETY: lanes exist.
        let chosen = unsafe { self.vectors.select::<T>(then.vectors, otherwise.vectors) };
        Lanes { bounds: then.bounds.hull(otherwise.bounds), ..Lanes::of(chosen) }
    }
}
