//! Lanes in the registers of AVX2.

use std::arch::x86_64::*;
use std::mem::transmute;

use stencil_core::scalar::{Ops, ScalarType};

use super::Vectors;

/// With more, a search would run out of registers.
const LANES: usize = 8;

/// Every lane has 64 bits, so that one mask serves all types. A shorter value is in the lowest of
/// them, and one of 32 bits is there twice. A `bool` is in the highest.
#[derive(Clone, Copy)]
pub struct Avx2 {
    vectors: [__m256i; 2],
}

/// Applies an instruction to all vectors of its operands.
macro_rules! all {
    ($instruction:expr; $($operand:expr),*) => {{
        #[allow(clippy::missing_transmute_annotations, clippy::useless_transmute)]
        // SAFETY: any bytes are a vector.
        Avx2::of(unsafe {
            transmute(each!(n => $instruction($(transmute($operand.vectors[n])),*); 0 1))
        })
    }};
}

impl Avx2 {
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn of(vectors: [__m256i; 2]) -> Self {
        Self { vectors }
    }
}

impl Vectors for Avx2 {
    const LANES: usize = LANES;

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn from_fn<T: Ops>(lane: impl Fn(usize) -> T) -> Self {
        let words = each!(n => word(lane(n)); 0 1 2 3 4 5 6 7);
        // SAFETY: any bytes are a vector.
        Self::of(unsafe { transmute::<[i64; LANES], [__m256i; 2]>(words) })
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn lane<T: Ops>(self, n: usize) -> T {
        // SAFETY: any bytes are a number.
        let word = unsafe { transmute::<[__m256i; 2], [u64; LANES]>(self.vectors) }[n];
        T::from_word(match T::TYPE {
            ScalarType::Bool => word >> 63,
            _ => word,
        })
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn splat<T: Ops>(value: T) -> Self {
        match size_of::<T>() {
            // The same as below, without the product in `word`: a scan does this at each step.
            4 => Self::of([_mm256_set1_epi32(value.to_word() as i32); 2]),
            _ => Self::of([_mm256_set1_epi64x(word(value)); 2]),
        }
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn load<T: Ops>(row: *mut T) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let whole = |n| _mm256_loadu_si256(row.cast::<__m256i>().add(n));
            let twice = |n| {
                _mm256_permutevar8x32_epi32(
                    whole(0),
                    _mm256_add_epi32(
                        _mm256_set1_epi32(4 * n as i32),
                        _mm256_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3),
                    ),
                )
            };
            match size_of::<T>() {
                8 => Self::of(each!(n => whole(n); 0 1)),
                4 => Self::of(each!(n => twice(n); 0 1)),
                _ => Self::from_fn(|n| T::load(row.add(n))),
            }
        }
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn store<T: Ops>(self, row: *mut T, streams: bool) {
        let to = row.cast::<__m256i>();
        // SAFETY: the caller's promise.
        unsafe {
            let put = |n, vector| match streams && to.is_aligned() {
                true => _mm256_stream_si256(to.add(n), vector),
                false => _mm256_storeu_si256(to.add(n), vector),
            };
            match size_of::<T>() {
                8 => _ = each!(n => put(n, self.vectors[n]); 0 1),
                4 => put(0, narrow(self.vectors[0], self.vectors[1])),
                _ => row.cast::<[T; LANES]>().write(each!(n => self.lane(n); 0 1 2 3 4 5 6 7)),
            }
        }
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn widen(self) -> Self {
        all!(sign_extend; self)
    }

    instructions! {
        "avx2,fma";
        plus: F64 _mm256_add_pd, F32 _mm256_add_ps, I64 _mm256_add_epi64, I32 _mm256_add_epi32;
        minus: F64 _mm256_sub_pd, F32 _mm256_sub_ps, I64 _mm256_sub_epi64, I32 _mm256_sub_epi32;
        times: F64 _mm256_mul_pd, F32 _mm256_mul_ps;
        divide: F64 _mm256_div_pd, F32 _mm256_div_ps;
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn compare<T: Ops, const REAL: i32, const INTEGER: i32>(
        self,
        other: Self,
    ) -> Option<Self> {
        let (this, other) = match INTEGER {
            _MM_CMPINT_LT | _MM_CMPINT_NLT if T::TYPE.is_integer() => (other, self),
            _ => (self, other),
        };
        let tested = match (T::TYPE, INTEGER) {
            (ScalarType::F64, _) => return Some(all!(_mm256_cmp_pd::<REAL>; this, other)),
            (ScalarType::F32, _) => return Some(all!(_mm256_cmp_ps::<REAL>; this, other)),
            (ScalarType::I64, _MM_CMPINT_EQ | _MM_CMPINT_NE) => {
                all!(_mm256_cmpeq_epi64; this, other)
            }
            (ScalarType::I32, _MM_CMPINT_EQ | _MM_CMPINT_NE) => {
                all!(_mm256_cmpeq_epi32; this, other)
            }
            (ScalarType::I64, _) => all!(_mm256_cmpgt_epi64; this, other),
            (ScalarType::I32, _) => all!(_mm256_cmpgt_epi32; this, other),
            _ => return None,
        };
        let is_opposite = matches!(INTEGER, _MM_CMPINT_NE | _MM_CMPINT_NLT | _MM_CMPINT_LE);
        // SAFETY: the caller's promise.
        Some(if is_opposite { unsafe { tested.invert() } } else { tested })
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn any(self) -> bool {
        let [low, high] = self.vectors;
        _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_or_si256(low, high))) != 0
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn and(self, other: Self) -> Self {
        all!(_mm256_and_si256; self, other)
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn or(self, other: Self) -> Self {
        all!(_mm256_or_si256; self, other)
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn invert(self) -> Self {
        all!(_mm256_xor_si256; self, Self::of([_mm256_set1_epi64x(-1); 2]))
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn select<T: Ops>(self, then: Self, otherwise: Self) -> Self {
        all!(_mm256_blendv_pd; otherwise, then, self)
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn extremes(self, running: Self) -> (i64, i64) {
        let extreme = |idle: i64, keep: &dyn Fn(__m256i, __m256i) -> __m256i| {
            let idle = Self::of([_mm256_set1_epi64x(idle); 2]);
            let [a, b] = all!(_mm256_blendv_pd; idle, self, running).vectors;
            let four = keep(a, b);
            let two = keep(four, _mm256_permute4x64_epi64::<0b01_00_11_10>(four));
            _mm256_extract_epi64::<0>(keep(two, _mm256_unpackhi_epi64(two, two)))
        };
        (
            extreme(i64::MAX, &|a, b| _mm256_blendv_epi8(a, b, _mm256_cmpgt_epi64(a, b))),
            extreme(i64::MIN, &|a, b| _mm256_blendv_epi8(b, a, _mm256_cmpgt_epi64(a, b))),
        )
    }
}

#[inline(always)]
fn word<T: Ops>(value: T) -> i64 {
    match T::TYPE {
        ScalarType::Bool => -(value.to_word() as i64),
        _ if size_of::<T>() == 4 => (u64::from(value.to_word() as u32) * (1 << 32 | 1)) as i64,
        _ => value.to_word() as i64,
    }
}

/// The low half of each lane.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn narrow(first: __m256i, second: __m256i) -> __m256i {
    let even =
        _mm256_shuffle_ps::<0b10_00_10_00>(_mm256_castsi256_ps(first), _mm256_castsi256_ps(second));
    _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_castps_si256(even))
}

/// A product of the low halves with one. LLVM would turn the intrinsic into three instructions.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn sign_extend(mut lanes: __m256i) -> __m256i {
    // SAFETY: it only computes, and the processor has AVX2.
    unsafe {
        std::arch::asm!("vpmuldq {0}, {0}, {1}", inout(ymm_reg) lanes, in(ymm_reg) _mm256_set1_epi64x(1), options(pure, nomem, nostack, preserves_flags));
    }
    lanes
}
