//! Neighbouring points in one register of AVX2.

use std::arch::x86_64::*;
use std::marker::PhantomData;

use stencil_core::scalar::Ops;

use super::reals::{Reals, between, by_precision, comparisons, operations};

/// Reals or their masks.
///
/// Its functions are safe if it [`serves`](Self::serves) the processor, and any pointer is valid for
/// [`Self::LANES`] values.
#[derive(Clone, Copy)]
pub struct Pack<T>(__m256, PhantomData<T>);

macro_rules! real {
    ($($all:tt)*) => { by_precision!(_mm256_castps_pd, _mm256_castpd_ps; $($all)*) };
}

macro_rules! compared {
    ($test:ident; $a:expr, $b:expr) => { real!(_mm256_cmp_ps::<$test>, _mm256_cmp_pd::<$test>; $a, $b) };
}

impl<T: Ops> Pack<T> {
    pub const LANES: usize = size_of::<__m256>() / size_of::<T>();

    /// Whether it is of use with vectors of so many bytes.
    #[inline(always)]
    pub fn serves(vector: usize) -> bool {
        vector >= size_of::<__m256>() && T::TYPE.is_real()
    }

    #[inline(always)]
    fn of(vector: __m256) -> Self {
        Self(vector, PhantomData)
    }

    /// Always inlined, so that LLVM sees the constants in `lane`.
    ///
    /// # Safety
    /// That of the type.
    #[inline(always)]
    pub unsafe fn from_fn(lane: impl Fn(usize) -> T) -> Self {
        let (mut values, mut n) = ([T::default(); 8], 0);
        while n < Self::LANES {
            values[n] = lane(n);
            n += 1;
        }
        // SAFETY: the caller's promise, and no real is shorter than an eighth of a vector.
        unsafe { Self::load(values.as_ptr()) }
    }

    /// A store across two pages can take as long as the rest of its row, so that goes lane by lane.
    ///
    /// # Safety
    /// That of the type.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub unsafe fn store_in_pages(pack: Self, to: *mut T) {
        const PAGE: usize = 4096;
        // SAFETY: the caller's promise.
        unsafe {
            if to.addr() % PAGE <= PAGE - size_of::<Self>() {
                return Self::store(pack, to);
            }
            std::hint::cold_path();
            let mut n = 0;
            while n < Self::LANES {
                to.add(n).write_volatile(Self::lane(pack, n));
                n += 1;
            }
        }
    }

    operations! {
        "avx2,fma";
        pub load(from: *const T) -> Self = Self::of(_mm256_loadu_ps(from.cast()));
        pub store(a: Self, to: *mut T) -> () = _mm256_storeu_ps(to.cast(), a.0);
        pub stream(a: Self, aligned: *mut T) -> () = _mm256_stream_ps(aligned.cast(), a.0);
        pub lane(a: Self, n: usize) -> T = *(&raw const a.0).cast::<T>().add(n % Self::LANES);
        pub first(lanes: usize) -> Self = Self::of(_mm256_castsi256_ps(_mm256_cmpgt_epi32(
            _mm256_set1_epi32((lanes * size_of::<T>()) as i32),
            _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28),
        )));
    }
}

impl<T: Ops> Reals<T> for Pack<T> {
    between!("avx2,fma", ymm_reg);
    comparisons!("avx2,fma", compared);

    operations! {
        "avx2,fma";
        splat(value: T) -> Self = Self::of(match size_of::<T>() {
            4 => _mm256_set1_ps(f32::from_word(value.to_word())),
            _ => _mm256_castpd_ps(_mm256_set1_pd(f64::from_word(value.to_word()))),
        });
        mask(holds: bool) -> Self = Self::of(_mm256_castsi256_ps(_mm256_set1_epi32(-i32::from(holds))));

        plus(a: Self, b: Self) -> Self = real!(_mm256_add_ps, _mm256_add_pd; a, b);
        minus(a: Self, b: Self) -> Self = real!(_mm256_sub_ps, _mm256_sub_pd; a, b);
        times(a: Self, b: Self) -> Self = real!(_mm256_mul_ps, _mm256_mul_pd; a, b);
        divide(a: Self, b: Self) -> Self = real!(_mm256_div_ps, _mm256_div_pd; a, b);
        mul_add(a: Self, b: Self, c: Self) -> Self = real!(_mm256_fmadd_ps, _mm256_fmadd_pd; a, b, c);
        sqrt(a: Self) -> Self = real!(_mm256_sqrt_ps, _mm256_sqrt_pd; a);

        select(mask: Self, a: Self, b: Self) -> Self = real!(_mm256_blendv_ps, _mm256_blendv_pd; b, a, mask);
        unless(mask: Self, a: Self) -> Self = Self::of(_mm256_andnot_ps(mask.0, a.0));
        and(a: Self, b: Self) -> Self = Self::of(_mm256_and_ps(a.0, b.0));
        or(a: Self, b: Self) -> Self = Self::of(_mm256_or_ps(a.0, b.0));
        xor(a: Self, b: Self) -> Self = Self::of(_mm256_xor_ps(a.0, b.0));
    }
}
