//! Neighbouring points in one register of AVX2.

use std::arch::x86_64::*;
use std::marker::PhantomData;
use std::mem::transmute;

use stencil_core::scalar::Ops;

/// Reals, or masks of their width whose bits are all alike.
///
/// Its functions are safe if it [`serves`](Self::serves) the processor, and any pointer is valid for
/// [`Self::LANES`] values.
#[derive(Clone, Copy)]
pub struct Pack<T>(__m256, PhantomData<T>);

/// The instruction for `f32` or for `f64`.
macro_rules! real {
    ($single:expr, $double:expr; $($operand:expr),*) => {
        Self::of(match size_of::<T>() {
            4 => $single($($operand.0),*),
            _ => _mm256_castpd_ps($double($(_mm256_castps_pd($operand.0)),*)),
        })
    };
}

macro_rules! operations {
    ($($name:ident($($argument:ident: $ty:ty),*) -> $result:ty = $body:expr;)*) => {$(
        /// # Safety
        /// That of the type.
        #[inline]
        #[target_feature(enable = "avx2,fma")]
        pub unsafe fn $name($($argument: $ty),*) -> $result {
            #[allow(unused_unsafe)]
            // SAFETY: the caller's promise; any bytes are a real.
            unsafe { $body }
        }
    )*};
}

pub(super) use operations;

macro_rules! comparisons {
    ($($name:ident $test:ident,)*) => {
        operations! {$(
            $name(a: Self, b: Self) -> Self = real!(_mm256_cmp_ps::<$test>, _mm256_cmp_pd::<$test>; a, b);
        )*}
    };
}

impl<T: Ops> Pack<T> {
    pub const LANES: usize = size_of::<__m256>() / size_of::<T>();

    /// Whether it is of use with vectors of so many bytes.
    #[inline(always)]
    pub fn serves(vector: usize) -> bool {
        vector >= size_of::<__m256>() && T::TYPE.is_real()
    }

    /// Whether a processor with vectors of so many bytes has none wider.
    pub const fn is_widest(vector: usize) -> bool {
        vector == size_of::<__m256>() && T::TYPE.is_real()
    }

    /// The pack that lies `BYTES` after `low`, where `high` lies half a pack after that.
    ///
    /// # Safety
    /// That of the type.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub unsafe fn between<const BYTES: i32>(low: Self, high: Self) -> Self {
        let pack;
        // SAFETY: it only shuffles registers. Of the intrinsic, LLVM would make two instructions.
        unsafe {
            std::arch::asm!(
                "vpalignr {}, {}, {}, {}",
                lateout(ymm_reg) pack, in(ymm_reg) high.0, in(ymm_reg) low.0, const BYTES,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        Self::of(pack)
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

    // Those that `Ops` has too give its bits.
    operations! {
        load(from: *const T) -> Self = Self::of(_mm256_loadu_ps(from.cast()));
        store(a: Self, to: *mut T) -> () = _mm256_storeu_ps(to.cast(), a.0);
        stream(a: Self, aligned: *mut T) -> () = _mm256_stream_ps(aligned.cast(), a.0);
        lane(a: Self, n: usize) -> T = *(&raw const a.0).cast::<T>().add(n % Self::LANES);
        splat(value: T) -> Self = Self::of(match size_of::<T>() {
            4 => _mm256_set1_ps(f32::from_word(value.to_word())),
            _ => _mm256_castpd_ps(_mm256_set1_pd(f64::from_word(value.to_word()))),
        });
        mask(holds: bool) -> Self = Self::of(transmute::<[i32; 8], __m256>([-i32::from(holds); 8]));
        first(lanes: usize) -> Self = Self::of(_mm256_castsi256_ps(_mm256_cmpgt_epi32(
            _mm256_set1_epi32((lanes * size_of::<T>()) as i32),
            _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28),
        )));
        select(mask: Self, a: Self, b: Self) -> Self = real!(_mm256_blendv_ps, _mm256_blendv_pd; b, a, mask);

        plus(a: Self, b: Self) -> Self = real!(_mm256_add_ps, _mm256_add_pd; a, b);
        minus(a: Self, b: Self) -> Self = real!(_mm256_sub_ps, _mm256_sub_pd; a, b);
        times(a: Self, b: Self) -> Self = real!(_mm256_mul_ps, _mm256_mul_pd; a, b);
        divide(a: Self, b: Self) -> Self = real!(_mm256_div_ps, _mm256_div_pd; a, b);
        mul_add(a: Self, b: Self, c: Self) -> Self = real!(_mm256_fmadd_ps, _mm256_fmadd_pd; a, b, c);
        sqrt(a: Self) -> Self = real!(_mm256_sqrt_ps, _mm256_sqrt_pd; a);
        negate(a: Self) -> Self = Self::xor(a, Self::splat(T::from_f32(-0.0)));
        abs(a: Self) -> Self = Self::and(a, Self::invert(Self::splat(T::from_f32(-0.0))));
        min(a: Self, b: Self) -> Self = Self::select(Self::or(Self::less(b, a), Self::not_equal(a, a)), b, a);
        max(a: Self, b: Self) -> Self = Self::select(Self::or(Self::less(a, b), Self::not_equal(a, a)), b, a);

        and(a: Self, b: Self) -> Self = Self::of(_mm256_and_ps(a.0, b.0));
        unless(mask: Self, a: Self) -> Self = Self::of(_mm256_andnot_ps(mask.0, a.0));
        or(a: Self, b: Self) -> Self = Self::of(_mm256_or_ps(a.0, b.0));
        xor(a: Self, b: Self) -> Self = Self::of(_mm256_xor_ps(a.0, b.0));
        invert(a: Self) -> Self = Self::xor(a, Self::mask(true));
    }

    comparisons! {
        equal _CMP_EQ_OQ,
        not_equal _CMP_NEQ_UQ,
        less _CMP_LT_OQ,
        less_or_equal _CMP_LE_OQ,
        greater _CMP_GT_OQ,
        greater_or_equal _CMP_GE_OQ,
    }
}

#[cfg(test)]
mod tests {
    use std::hint::select_unpredictable as select;

    use super::*;

    const VALUES: [f32; 9] =
        [0.0, -0.0, 1.5, -1.5, 3.0, 1e-40, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];

    fn has_the_bits_of_single_points<T: Ops>(first: usize, second: usize) {
        let values = |from| move |n: usize| T::from_f32(VALUES[(from + n) % VALUES.len()]);
        let (x, y) = (values(first), values(second));
        let bits = |value: T| (!T::is_nan(value)).then(|| value.to_word());
        // SAFETY: the test has found AVX2 and FMA, and the type is real.
        unsafe {
            let (a, b) = (Pack::from_fn(x), Pack::from_fn(y));
            let check = |name, pack, wanted: &dyn Fn(T, T) -> T| {
                for n in 0..Pack::<T>::LANES {
                    let (x, y) = (x(n), y(n));
                    assert_eq!(bits(Pack::lane(pack, n)), bits(wanted(x, y)), "{name}({x}, {y})");
                }
            };
            check("mul_add", Pack::mul_add(a, b, a), &|x, y| T::mul_add(x, y, x));
            macro_rules! all {
                ($($one:ident)*; $($two:ident)*; $($test:ident)*) => {
                    $(check(stringify!($one), Pack::$one(a), &|x, _| T::$one(x));)*
                    $(check(stringify!($two), Pack::$two(a, b), &T::$two);)*
                    $(let chosen = Pack::select(Pack::$test(a, b), a, Pack::splat(T::from_f32(7.0)));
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

    #[test]
    fn packs_have_the_bits_of_single_points() {
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            for pair in 0..VALUES.len().pow(2) {
                has_the_bits_of_single_points::<f32>(pair, pair / VALUES.len());
                has_the_bits_of_single_points::<f64>(pair, pair / VALUES.len());
            }
        }
    }
}
