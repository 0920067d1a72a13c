//! Lanes in the registers of AVX-512.

use std::arch::x86_64::*;
use std::mem::{transmute, transmute_copy};

use stencil_core::scalar::{Ops, ScalarType};

use super::Vectors;
use crate::run::kernel::select;

const LANES: usize = 16;

#[derive(Clone, Copy)]
pub struct Avx512 {
    /// The values, from the first byte on; or for `bool`, nothing.
    vectors: [__m512i; 2],
    /// For `bool`, the values.
    bits: u16,
}

/// Applies an instruction to all vectors of its operands.
macro_rules! all {
    ($instruction:expr; $($operand:expr),*) => {{
        #[allow(clippy::missing_transmute_annotations, clippy::useless_transmute)]
        // SAFETY: any bytes are a vector.
        Avx512::of(unsafe { transmute(each!(n => $instruction($(transmute($operand.vectors[n])),*); 0 1)) })
    }};
}

impl Avx512 {
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn of(vectors: [__m512i; 2]) -> Self {
        Self { vectors, bits: 0 }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn of_bits(bits: u16) -> Self {
        Self { vectors: [_mm512_setzero_si512(); 2], bits }
    }
}

impl Vectors for Avx512 {
    const LANES: usize = LANES;

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn from_fn<T: Ops>(lane: impl Fn(usize) -> T) -> Self {
        let values = each!(n => lane(n));
        if matches!(T::TYPE, ScalarType::Bool) {
            let mut bits = 0;
            each!(n => bits |= (values[n].to_word() as u16) << n);
            return Self::of_bits(bits);
        }
        // SAFETY: eight times the values fill two vectors at least, and any bytes are a vector.
        Self::of(unsafe { transmute_copy(&[values; 8]) })
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn lane<T: Ops>(self, n: usize) -> T {
        if matches!(T::TYPE, ScalarType::Bool) {
            return T::from_word((self.bits >> n & 1).into());
        }
        // SAFETY: the values fit in the vectors, and any bytes are a number.
        unsafe { transmute_copy::<_, [T; LANES]>(&self.vectors)[n] }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn splat<T: Ops>(value: T) -> Self {
        match size_of::<T>() {
            8 => Self::of([_mm512_set1_epi64(value.to_word() as i64); 2]),
            4 => Self::of([_mm512_set1_epi32(value.to_word() as i32); 2]),
            // SAFETY: the caller's promise.
            _ => unsafe { Self::from_fn(|_| value) },
        }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn load<T: Ops>(row: *mut T) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let vector = |n| _mm512_loadu_si512(row.cast::<__m512i>().add(n));
            match size_of::<T>() {
                8 => Self::of([vector(0), vector(1)]),
                4 => Self::of([vector(0); 2]),
                _ => Self::from_fn(|n| T::load(row.add(n))),
            }
        }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn store<T: Ops>(self, row: *mut T, streams: bool) {
        let to = row.cast::<__m512i>();
        // SAFETY: the caller's promise.
        unsafe {
            if size_of::<T>() >= 4 && streams && to.is_aligned() {
                _mm512_stream_si512(to, self.vectors[0]);
                if size_of::<T>() == 8 {
                    _mm512_stream_si512(to.add(1), self.vectors[1]);
                }
            } else if size_of::<T>() >= 4 {
                _mm512_storeu_si512(to, self.vectors[0]);
                if size_of::<T>() == 8 {
                    _mm512_storeu_si512(to.add(1), self.vectors[1]);
                }
            } else {
                row.cast::<[T; LANES]>().write(each!(n => self.lane(n)));
            }
        }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn widen(self) -> Self {
        // SAFETY: any bytes are a vector.
        let [low, high] = unsafe { transmute::<__m512i, [__m256i; 2]>(self.vectors[0]) };
        Self::of([_mm512_cvtepi32_epi64(low), _mm512_cvtepi32_epi64(high)])
    }

    instructions! {
        "avx512f";
        plus: F64 _mm512_add_pd, F32 _mm512_add_ps, I64 _mm512_add_epi64, I32 _mm512_add_epi32;
        minus: F64 _mm512_sub_pd, F32 _mm512_sub_ps, I64 _mm512_sub_epi64, I32 _mm512_sub_epi32;
        times: F64 _mm512_mul_pd, F32 _mm512_mul_ps;
        divide: F64 _mm512_div_pd, F32 _mm512_div_ps;
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn compare<T: Ops, const REAL: i32, const INTEGER: i32>(
        self,
        other: Self,
    ) -> Option<Self> {
        let ([a, b], [c, d]) = (self.vectors, other.vectors);
        let both = |low: u8, high: u8| _mm512_kunpackb(high.into(), low.into());
        let (twice, single) = (_mm512_castsi512_pd, _mm512_castsi512_ps);
        Some(Self::of_bits(match T::TYPE {
            ScalarType::F64 => both(
                _mm512_cmp_pd_mask::<REAL>(twice(a), twice(c)),
                _mm512_cmp_pd_mask::<REAL>(twice(b), twice(d)),
            ),
            ScalarType::I64 => {
                both(_mm512_cmp_epi64_mask::<INTEGER>(a, c), _mm512_cmp_epi64_mask::<INTEGER>(b, d))
            }
            ScalarType::F32 => _mm512_cmp_ps_mask::<REAL>(single(a), single(c)),
            ScalarType::I32 => _mm512_cmp_epi32_mask::<INTEGER>(a, c),
            _ => return None,
        }))
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn any(self) -> bool {
        self.bits != 0
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn and(self, other: Self) -> Self {
        Self::of_bits(self.bits & other.bits)
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn or(self, other: Self) -> Self {
        Self::of_bits(self.bits | other.bits)
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn invert(self) -> Self {
        Self::of_bits(!self.bits)
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn select<T: Ops>(self, then: Self, otherwise: Self) -> Self {
        let (bits, [a, b], [c, d]) = (self.bits, then.vectors, otherwise.vectors);
        match size_of::<T>() {
            _ if matches!(T::TYPE, ScalarType::Bool) => {
                Self::of_bits(bits & then.bits | !bits & otherwise.bits)
            }
            8 => Self::of([
                _mm512_mask_mov_epi64(c, bits as u8, a),
                _mm512_mask_mov_epi64(d, (bits >> 8) as u8, b),
            ]),
            4 => Self::of([_mm512_mask_mov_epi32(c, bits, a); 2]),
            // SAFETY: the caller's promise.
            _ => unsafe {
                Self::from_fn::<T>(|n| select(self.lane(n), then.lane(n), otherwise.lane(n)))
            },
        }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn extremes(self, running: Self) -> (i64, i64) {
        let ([a, b], [first, second]) = (self.vectors, running.bits.to_le_bytes());
        (
            Ord::min(
                _mm512_mask_reduce_min_epi64(first, a),
                _mm512_mask_reduce_min_epi64(second, b),
            ),
            Ord::max(
                _mm512_mask_reduce_max_epi64(first, a),
                _mm512_mask_reduce_max_epi64(second, b),
            ),
        )
    }
}
