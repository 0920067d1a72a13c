//! Math functions that LLVM vectorises when they are inlined into a loop.
//!
//! They have no branch, loop, table look-up or call. Every step is an IEEE operation or integer
//! arithmetic, and `mul_add` is explicit, so the bits are the same on every instruction set.
//!
//! Each family is written once, for a type `Real` whose bits are `Bits`, and compiled twice:
//! [`single`] and [`double`] supply those types, the polynomials and the other constants. Some are compiled
//! again for the lanes of a register. So their constants are a `Float` or a `Word`, and they compare by functions.
//!
//! The polynomials are minimax fits, by the Remez algorithm in 200-bit arithmetic, weighted for
//! the relative error of the function that they serve.

#![allow(clippy::duplicate_mod, reason = "one source serves both precisions")]

/// A polynomial, constant term first. Estrin's scheme, as Horner's would be bound by latency.
macro_rules! polynomial {
    (@pair $x:ident [$($done:expr,)*] $a:expr, $b:expr, $($rest:expr,)*) => {
        polynomial!(@pair $x [$($done,)* $x.mul_add($b, $a),] $($rest,)*)
    };
    (@pair $x:ident [$($done:expr,)*] $($odd:expr,)?) => {
        polynomial!(square($x), [$($done,)* $($odd,)?])
    };
    ($x:expr, [$only:expr $(,)?]) => { $only };
    ($x:expr, [$($coefficient:expr),+ $(,)?]) => {{
        let x = $x;
        polynomial!(@pair x [] $($coefficient,)+)
    }};
}

/// Defines a function for each list of coefficients.
macro_rules! polynomials {
    (@each $($(#[$doc:meta])* $name:ident($x:ident) = $coefficients:tt;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub(super) fn $name($x: Real) -> Real {
            polynomial!($x, $coefficients)
        }
    )*};
    ($($all:tt)*) => {
        polynomials!(@each $($all)*);

        #[cfg(target_arch = "x86_64")]
        #[expect(dead_code, reason = "not every family is packed")]
        mod packed_series {
            use super::packed::{Real, square};

            polynomials!(@each $($all)*);
        }
    };
}

macro_rules! comparisons {
    ($($name:ident $operator:tt),*) => {$(
        #[inline(always)]
        fn $name<T: PartialOrd>(a: T, b: T) -> bool {
            a $operator b
        }
    )*};
}

comparisons!(less <, less_or_equal <=, equal ==);

/// The listed elements of an array, or those `$count` further on: one stage of a barrel shifter.
macro_rules! skip {
    ($array:ident, $count:literal if $condition:expr, [$($index:literal)*]) => {
        [$(select($condition, $array[$index + $count], $array[$index])),*]
    };
}

/// Gives a macro the functions that are compiled for a register too, each family after its module's name.
#[doc(hidden)]
#[macro_export]
macro_rules! with_packed_math {
    ($taker:ident) => {
        $taker! {
            exp: exp(x) exp2(x) exp_m1(x) sinh(x) cosh(x) tanh(x);
            log: ln(x) log2(x) log10(x) ln_1p(x) asinh(x) acosh(x) atanh(x);
            pow: powf(x, y);
        }
    };
}

pub mod double;
pub mod single;

pub use double::{exp as exp_f64, ln as ln_f64, powf as powf_f64, powi as powi_f64};
pub use single::{exp as exp_f32, ln as ln_f32, powf as powf_f32, powi as powi_f32};
