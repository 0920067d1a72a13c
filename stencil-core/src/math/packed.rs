//! Exponentials, logarithms and powers on a register of AVX2, for builds in which LLVM does not vectorise.
//!
//! They are the scalar sources once more, with types that do to each lane what `Float` and `Word` do to
//! one number. The types are private, and only the unsafe functions at the end make values of them.

#[path = "bits.rs"]
mod bits;
#[path = "exp.rs"]
mod exp;
#[path = "log.rs"]
mod log;
#[path = "pow.rs"]
mod pow;

use std::arch::x86_64::*;
use std::mem::transmute;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Sub};

use super::packed_series::{atanh_series, exp_series, exp2_series, ln_series};
use super::{Float, LN_2_LOW, LOG2_E_LOW, LOG10_2_LOW, THIRD_LOW, Word, consts};
pub(super) use bits::square;

const LANES: usize = size_of::<__m256>() / size_of::<Float>();

#[derive(Clone, Copy)]
pub(super) struct Real(__m256);

/// Also a mask, of which each lane's bits are all alike.
#[derive(Clone, Copy)]
pub(super) struct Bits(__m256);

/// Applies the instruction for this precision.
macro_rules! apply {
    ($single:expr, $double:expr; $($operand:expr),*) => {{
        #[allow(clippy::missing_transmute_annotations, clippy::useless_transmute)]
        // SAFETY: any bytes are a vector, and there are values only if the processor has AVX2 and FMA.
        unsafe {
            match size_of::<Float>() {
                4 => transmute::<_, __m256>($single($(transmute($operand.0)),*)),
                _ => transmute::<_, __m256>($double($(transmute($operand.0)),*)),
            }
        }
    }};
}

/// Each with its operators, of which either side may be one number for all lanes.
macro_rules! operators {
    ($($ty:ident $number:ident: $($operator:ident $method:ident $single:ident $double:ident),*;)*) => {$(
        impl From<$number> for $ty {
            #[inline(always)]
            fn from(number: $number) -> Self {
                // SAFETY: any bytes are a vector.
                Self(unsafe { transmute::<[$number; LANES], __m256>([number; LANES]) })
            }
        }
        $(
            impl<Other: Into<Self>> $operator<Other> for $ty {
                type Output = Self;
                #[inline(always)]
                fn $method(self, other: Other) -> Self {
                    let other: Self = other.into();
                    Self(apply!($single, $double; self, other))
                }
            }

            impl $operator<$ty> for $number {
                type Output = $ty;
                #[inline(always)]
                fn $method(self, other: $ty) -> $ty {
                    $ty::from(self).$method(other)
                }
            }
        )*
    )*};
}

operators! {
    Real Float:
        Add add _mm256_add_ps _mm256_add_pd, Sub sub _mm256_sub_ps _mm256_sub_pd,
        Mul mul _mm256_mul_ps _mm256_mul_pd, Div div _mm256_div_ps _mm256_div_pd;
    Bits Word:
        BitAnd bitand _mm256_and_ps _mm256_and_pd, BitOr bitor _mm256_or_ps _mm256_or_pd,
        BitXor bitxor _mm256_xor_ps _mm256_xor_pd;
}

/// Each with the instruction for each precision.
macro_rules! functions {
    ($($name:ident($($operand:ident: $ty:ident),*) -> $result:ident = $single:expr, $double:expr;)*) => {$(
        #[inline(always)]
        fn $name($($operand: impl Into<$ty>),*) -> $result {
            $(let $operand: $ty = $operand.into();)*
            $result(apply!($single, $double; $($operand),*))
        }
    )*};
}

functions! {
    less(a: Real, b: Real) -> Bits = _mm256_cmp_ps::<_CMP_LT_OQ>, _mm256_cmp_pd::<_CMP_LT_OQ>;
    less_or_equal(a: Real, b: Real) -> Bits = _mm256_cmp_ps::<_CMP_LE_OQ>, _mm256_cmp_pd::<_CMP_LE_OQ>;
    equal(a: Real, b: Real) -> Bits = _mm256_cmp_ps::<_CMP_EQ_OQ>, _mm256_cmp_pd::<_CMP_EQ_OQ>;
    blend(otherwise: Real, then: Real, mask: Bits) -> Real = _mm256_blendv_ps, _mm256_blendv_pd;
    fused(a: Real, b: Real, c: Real) -> Real = _mm256_fmadd_ps, _mm256_fmadd_pd;
    wrapping_sum(a: Bits, b: Bits) -> Bits = _mm256_add_epi32, _mm256_add_epi64;
    wrapping_difference(a: Bits, b: Bits) -> Bits = _mm256_sub_epi32, _mm256_sub_epi64;
    shift_left(a: Bits, by: Bits) -> Bits = _mm256_sllv_epi32, _mm256_sllv_epi64;
    shift_right(a: Bits, by: Bits) -> Bits = _mm256_srlv_epi32, _mm256_srlv_epi64;
}

#[inline(always)]
fn select(mask: Bits, then: impl Into<Real>, otherwise: impl Into<Real>) -> Real {
    blend(otherwise, then, mask)
}

impl Real {
    #[inline(always)]
    fn from_bits(bits: Bits) -> Self {
        Self(bits.0)
    }

    #[inline(always)]
    fn to_bits(self) -> Bits {
        Bits(self.0)
    }

    #[inline(always)]
    pub(super) fn mul_add(self, factor: impl Into<Self>, term: impl Into<Self>) -> Self {
        fused(self, factor, term)
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self::from_bits(self.to_bits() & !bits::SIGN)
    }

    #[inline(always)]
    fn copysign(self, sign: Self) -> Self {
        bits::flip(self.abs(), sign.to_bits())
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(apply!(_mm256_sqrt_ps, _mm256_sqrt_pd; self))
    }

    #[inline(always)]
    fn trunc(self) -> Self {
        const MODE: i32 = _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC;
        Self(apply!(_mm256_round_ps::<MODE>, _mm256_round_pd::<MODE>; self))
    }

    #[inline(always)]
    fn is_nan(self) -> Bits {
        !equal(self, self)
    }
}

impl Neg for Real {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self::from_bits(self.to_bits() ^ bits::SIGN)
    }
}

impl Bits {
    #[inline(always)]
    fn wrapping_add(self, other: impl Into<Self>) -> Self {
        wrapping_sum(self, other)
    }

    #[inline(always)]
    fn wrapping_sub(self, other: impl Into<Self>) -> Self {
        wrapping_difference(self, other)
    }

    #[inline(always)]
    fn wrapping_shl(self, by: u32) -> Self {
        shift_left(self, Word::from(by))
    }

    #[inline(always)]
    fn wrapping_shr(self, by: u32) -> Self {
        shift_right(self, Word::from(by))
    }
}

impl Not for Bits {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        self ^ Word::MAX
    }
}

macro_rules! entries {
    ($($module:ident: $($name:ident($($operand:ident),*))*;)*) => {$($(
        /// # Safety
        /// The processor has AVX2 and FMA.
        #[inline]
        #[target_feature(enable = "avx2,fma")]
        pub unsafe fn $name($($operand: __m256),*) -> __m256 {
            $module::$name($(Real($operand)),*).0
        }
    )*)*};
}

crate::with_packed_math!(entries);
