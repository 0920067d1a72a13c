//! Neighbouring points in one register of AVX2.

use std::arch::x86_64::*;
use std::marker::PhantomData;

use stencil_core::math::{double, single};
use stencil_core::scalar::Ops;
use stencil_core::with_packed_math;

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

macro_rules! math {
    ($($family:ident: $($name:ident($($operand:ident),*))*;)*) => {
        impl<T: Ops> Pack<T> {
            operations! {
                #[inline(always)];
                $($(pub $name($($operand: Self),*) -> Self = Self::of(match const { size_of::<T>() } {
                    4 => single::packed::$name($($operand.0),*),
                    _ => double::packed::$name($($operand.0),*),
                });)*)*
            }
        }
    };
}

with_packed_math!(math);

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

#[cfg(test)]
mod tests {
    use super::super::isa::Isa;
    use super::super::reals::tests::assert_lanes;
    use super::*;

    const SPECIAL: [f32; 12] =
        [0.0, 0.5, 1.0, 2.0, 3.0, 64.0, 88.7, 709.8, 1e-40, 1e30, f32::INFINITY, f32::NAN];

    fn value<T: Ops>(random: &mut fastrand::Rng) -> T {
        let sign = T::from_f32(if random.bool() { 1.0 } else { -1.0 });
        match random.u8(..3) {
            0 => T::from_word(random.u64(..)),
            1 => T::times(sign, T::from_f32(SPECIAL[random.usize(..SPECIAL.len())])),
            _ => T::times(sign, (10.0 * random.f64()).cast()),
        }
    }

    /// # Safety
    /// That of the type.
    unsafe fn compare<T: Ops>(random: &mut fastrand::Rng) {
        let [x, y]: [[T; 8]; 2] = [(); 2].map(|()| std::array::from_fn(|_| value(random)));
        // SAFETY: the caller's promise, and no pack has over eight lanes.
        unsafe {
            let packs = [Pack::load(x.as_ptr()), Pack::load(y.as_ptr())];
            macro_rules! all {
                ($($family:ident: $($name:ident($($operand:ident),*))*;)*) => {$($(
                    let [$($operand,)* ..] = packs;
                    let found = Pack::$name($($operand),*);
                    assert_lanes(stringify!($name), found, [&x, &y], |[$($operand,)* ..]| T::$name($($operand),*));
                )*)*};
            }
            with_packed_math!(all);
        }
    }

    #[test]
    fn math_functions_have_the_bits_of_single_points() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in (0..2000).filter(|_| Pack::<f64>::serves(Isa::detected().vector())) {
            // SAFETY: packs serve the processor.
            unsafe {
                compare::<f32>(&mut random);
                compare::<f64>(&mut random);
            }
        }
    }
}
