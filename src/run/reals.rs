//! The operations that generated code spells in vectors.

use stencil_core::scalar::Ops;

macro_rules! required {
    ($($name:ident($($operand:ident),*))*) => {
        $(unsafe fn $name($($operand: Self),*) -> Self;)*
    };
}

/// The reals of neighbouring points, or masks of their width whose bits are all alike.
///
/// Its functions are safe if `T` is real, and the processor has the type's instructions. Those that [`Ops`]
/// has too give its bits.
#[expect(clippy::missing_safety_doc, reason = "that of the trait")]
pub trait Reals<T: Ops>: Copy {
    unsafe fn splat(value: T) -> Self;
    unsafe fn mask(holds: bool) -> Self;

    required! {
        plus(a, b) minus(a, b) times(a, b) divide(a, b) mul_add(a, b, c) sqrt(a)
        equal(a, b) not_equal(a, b) less(a, b) less_or_equal(a, b) greater(a, b) greater_or_equal(a, b)
        select(mask, a, b) unless(mask, a) and(a, b) or(a, b) xor(a, b)
    }

    /// What lies `BYTES` after `low`, where `high` lies 16 after that.
    unsafe fn between<const BYTES: i32>(low: Self, high: Self) -> Self;

    operations! {
        #[inline(always)];
        invert(a: Self) -> Self = Self::xor(a, Self::mask(true));
        negate(a: Self) -> Self = Self::xor(a, Self::splat(T::from_f32(-0.0)));
        abs(a: Self) -> Self = Self::and(a, Self::invert(Self::splat(T::from_f32(-0.0))));
        min(a: Self, b: Self) -> Self = Self::select(Self::or(Self::less(b, a), Self::not_equal(a, a)), b, a);
        max(a: Self, b: Self) -> Self = Self::select(Self::or(Self::less(a, b), Self::not_equal(a, a)), b, a);
    }
}

/// Unsafe functions, each with the attributes or for the features that come first.
macro_rules! operations {
    ($features:literal; $($all:tt)*) => {
        operations!(#[inline] #[target_feature(enable = $features)]; $($all)*);
    };
    ($(#[$attribute:meta])+;) => {};
    (
        $(#[$attribute:meta])+;
        $visible:vis $name:ident($($argument:ident: $ty:ty),*) -> $result:ty = $body:expr; $($rest:tt)*
    ) => {
        $(#[$attribute])+
        #[allow(clippy::missing_safety_doc, reason = "that of the type")]
        $visible unsafe fn $name($($argument: $ty),*) -> $result {
            #[allow(unused_unsafe)]
            // SAFETY: the caller's promise; any bytes are a real.
            unsafe { $body }
        }
        operations!($(#[$attribute])+; $($rest)*);
    };
}

/// Applies the instruction for `f32` or for `f64` to registers that are kept as `f32`.
macro_rules! by_precision {
    ($to_double:ident, $to_single:ident; $single:expr, $double:expr; $($operand:expr),*) => {
        Self::of(match size_of::<T>() {
            4 => $single($($operand.0),*),
            _ => $to_single($double($($to_double($operand.0)),*)),
        })
    };
}

/// [`Reals::between`], for a class of registers.
macro_rules! between {
    ($features:literal, $class:ident) => {
        #[inline]
        #[target_feature(enable = $features)]
        unsafe fn between<const BYTES: i32>(low: Self, high: Self) -> Self {
            let pack;
            // SAFETY: it only shuffles registers. Of the intrinsic, LLVM would make two instructions.
            unsafe {
                std::arch::asm!(
                    "vpalignr {}, {}, {}, {}",
                    lateout($class) pack, in($class) high.0, in($class) low.0, const BYTES,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            Self::of(pack)
        }
    };
}

/// The comparisons of [`Reals`], from a macro that takes a predicate and two operands.
macro_rules! comparisons {
    ($features:literal, $compared:ident) => {
        operations! {
            $features;
            equal(a: Self, b: Self) -> Self = $compared!(_CMP_EQ_OQ; a, b);
            not_equal(a: Self, b: Self) -> Self = $compared!(_CMP_NEQ_UQ; a, b);
            less(a: Self, b: Self) -> Self = $compared!(_CMP_LT_OQ; a, b);
            less_or_equal(a: Self, b: Self) -> Self = $compared!(_CMP_LE_OQ; a, b);
            greater(a: Self, b: Self) -> Self = $compared!(_CMP_GT_OQ; a, b);
            greater_or_equal(a: Self, b: Self) -> Self = $compared!(_CMP_GE_OQ; a, b);
        }
    };
}

pub(super) use {between, by_precision, comparisons, operations};

#[cfg(test)]
pub(super) mod tests {
    use std::hint::select_unpredictable as select;
    use std::mem::transmute_copy;

    use super::super::isa::Isa;
    use super::super::pack::Pack;
    use super::super::turns::{OnePack, TwoPacks};
    use super::*;

    const VALUES: [f32; 9] =
        [0.0, -0.0, 1.5, -1.5, 3.0, 1e-40, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];

    /// Each lane has the bits that `wanted` gives for that of the operands, or both are a NaN.
    ///
    /// # Safety
    /// `R` is no more than its lanes in order.
    pub unsafe fn assert_lanes<T: Ops, R: Reals<T>>(
        name: &str,
        found: R,
        operands: [&[T]; 2],
        wanted: impl Fn([T; 2]) -> T,
    ) {
        let bits = |value: T| (!T::is_nan(value)).then(|| value.to_word());
        for n in 0..size_of::<R>() / size_of::<T>() {
            let operands = operands.map(|lanes| lanes[n]);
            // SAFETY: the caller's promise.
            let found = unsafe { *(&raw const found).cast::<T>().add(n) };
            assert_eq!(bits(found), bits(wanted(operands)), "{name} of {operands:?}");
        }
    }

    /// # Safety
    /// That of `R`, which is no more than its lanes in order.
    unsafe fn has_the_bits_of_single_points<T: Ops, R: Reals<T>>(first: usize, second: usize) {
        let values = |from| -> [T; 16] {
            std::array::from_fn(|n| T::from_f32(VALUES[(from + n) % VALUES.len()]))
        };
        let (x, y) = (values(first), values(second));
        // SAFETY: the caller's promise.
        unsafe {
            let (a, b): (R, R) = (transmute_copy(&x), transmute_copy(&y));
            let check = |name, found: R, wanted: &dyn Fn(T, T) -> T| {
                assert_lanes(name, found, [&x, &y], |[x, y]| wanted(x, y));
            };
            check("mul_add", R::mul_add(a, b, a), &|x, y| T::mul_add(x, y, x));
            macro_rules! all {
                ($($one:ident)*; $($two:ident)*; $($test:ident)*) => {
                    $(check(stringify!($one), R::$one(a), &|x, _| T::$one(x));)*
                    $(check(stringify!($two), R::$two(a, b), &T::$two);)*
                    $(let chosen = R::select(R::$test(a, b), a, R::splat(T::from_f32(7.0)));
                    check(stringify!($test), chosen, &|x, y| select(T::$test(x, y), x, T::from_f32(7.0)));)*
                };
            }
            all!(
                sqrt negate abs;
                plus minus times divide min max;
                equal not_equal less less_or_equal greater greater_or_equal
            );
        }
    }

    fn all_have_them<T: Ops>() {
        let vector = Isa::detected().vector();
        for pair in 0..VALUES.len().pow(2) {
            // SAFETY: the processor has their vectors, and the type is real.
            unsafe {
                if vector >= 32 {
                    has_the_bits_of_single_points::<T, Pack<T>>(pair, pair / VALUES.len());
                    has_the_bits_of_single_points::<T, TwoPacks<T>>(pair, pair / VALUES.len());
                }
                if vector >= 64 {
                    has_the_bits_of_single_points::<T, OnePack<T>>(pair, pair / VALUES.len());
                }
            }
        }
    }

    #[test]
    fn packs_have_the_bits_of_single_points() {
        all_have_them::<f32>();
        all_have_them::<f64>();
    }
}
