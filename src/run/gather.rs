//! Loads a row of which each point has a level of its own.

use std::mem::MaybeUninit;

use stencil_core::scalar::Ops;

use super::blocks::{BLOCK, prefetch};
use super::kernel::{Along, Buffer, select};

/// The longest row of a kernel that gathers.
pub const GATHERED: usize = 8 * BLOCK;

/// A value for each point of a row.
#[repr(align(64))]
pub struct Gathered<T>(pub [MaybeUninit<T>; GATHERED]);

impl<T> Gathered<T> {
    pub const EMPTY: Self = Self([const { MaybeUninit::uninit() }; GATHERED]);

    #[inline(always)]
    pub fn row(&mut self) -> *mut T {
        self.0.as_mut_ptr().cast()
    }
}

impl Buffer {
    /// Counts from the first stored level, and is negative for a point whose value is not used.
    #[inline(always)]
    pub fn level_number(&self, level: i64, is_used: bool) -> i32 {
        select(is_used, (level as i32).wrapping_sub(self.limits[2].start as i32), -1)
    }

    /// The `len` points from `first` on, in the buffer or in `values`. A point whose level is not
    /// stored gets some other value. `soon` leads to the row to prefetch.
    ///
    /// # Safety
    /// The buffer has `form` and holds `T`s, and these columns may be read. `len` levels are set.
    /// The processor has vectors of `VECTOR` bytes.
    #[inline(always)]
    pub unsafe fn gather<const VECTOR: usize, T: Ops>(
        &self,
        form: [Along; 3],
        first: [i64; 2],
        levels: &mut Gathered<i32>,
        values: &mut Gathered<T>,
        len: usize,
        soon: [i64; 2],
    ) -> *mut T {
        let bottom =
            self.near::<T>(form, false, [first[0], first[1], self.limits[2].start], [0; 3]);
        let row =
            |level: i32| bottom.wrapping_offset((i64::from(level) * self.strides[2]) as isize);
        let blocks = len.div_ceil(BLOCK);
        levels.0[len..blocks * BLOCK].fill(MaybeUninit::new(-1));
        // SAFETY: the caller's promise, and the rest are just set.
        let levels = unsafe { levels.0[..blocks * BLOCK].assume_init_ref() };
        let (mut low, mut high) = (u32::MAX, 0);
        for &level in levels {
            (low, high) = (Ord::min(low, level as u32), Ord::max(high, level));
        }
        let high = Ord::min(high, Ord::max(self.limits[2].len() - 1, 0) as i32);
        let low = Ord::min(low, high as u32) as i32;
        let later = self.soon(row(if soon[1] < 0 { low } else { high }), soon);
        for block in 0..blocks {
            prefetch(later, block * BLOCK);
        }
        if low == high {
            return row(low);
        }
        // SAFETY: the caller's promise. Levels from `low` to `high` are stored, and no point beyond
        // `len` has one of them.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if const { VECTOR >= 32 && matches!(size_of::<T>(), 4 | 8) }
                && high - low < blend::MOST_ROWS
            {
                let blend = if VECTOR == 64 { blend::avx512 } else { blend::avx2 };
                blend(
                    bottom,
                    self.strides[2] as isize,
                    low..high + 1,
                    levels.as_chunks().0,
                    values.row(),
                );
                return values.row();
            }
            for (n, &level) in levels[..len].iter().enumerate() {
                values
                    .row()
                    .add(n)
                    .write(T::load(row(Ord::max(Ord::min(level, high), low)).add(n)));
            }
        }
        values.row()
    }
}

/// Each of these takes every point from the row of its level, if that is in `range`.
///
/// They are safe if `T` has 4 or 8 bytes, those points can be read, `values` has room for all
/// blocks, and the processor has the instructions.
#[cfg(target_arch = "x86_64")]
mod blend {
    use std::arch::x86_64::*;
    use std::ops::Range;

    use super::BLOCK;

    /// Blending more rows than this takes longer than loading the points one by one.
    pub const MOST_ROWS: i32 = 12;

    #[target_feature(enable = "avx512f,avx512bw,avx512dq")]
    pub unsafe fn avx512<T>(
        bottom: *mut T,
        stride: isize,
        range: Range<i32>,
        levels: &[[i32; BLOCK]],
        values: *mut T,
    ) {
        for (block, &levels) in levels.iter().enumerate() {
            // SAFETY: the module's promise; a masked load touches no other point.
            unsafe {
                let levels: [__m512i; 2] = std::mem::transmute(levels);
                let mut blended = [_mm512_setzero_si512(); 4];
                for level in range.clone() {
                    let row =
                        bottom.wrapping_offset(level as isize * stride).wrapping_add(block * BLOCK);
                    let part = |n: usize| row.cast::<__m512i>().wrapping_add(n);
                    for (half, levels) in levels.into_iter().enumerate() {
                        let mask = _mm512_cmpeq_epi32_mask(levels, _mm512_set1_epi32(level));
                        if size_of::<T>() == 4 {
                            blended[half] =
                                _mm512_mask_loadu_epi32(blended[half], mask, part(half).cast());
                        } else {
                            for (n, mask) in
                                [(2 * half, mask as u8), (2 * half + 1, (mask >> 8) as u8)]
                            {
                                blended[n] =
                                    _mm512_mask_loadu_epi64(blended[n], mask, part(n).cast());
                            }
                        }
                    }
                }
                values.add(block * BLOCK).copy_from_nonoverlapping(blended.as_ptr().cast(), BLOCK);
            }
        }
    }

    #[target_feature(enable = "avx2")]
    pub unsafe fn avx2<T>(
        bottom: *mut T,
        stride: isize,
        range: Range<i32>,
        levels: &[[i32; BLOCK]],
        values: *mut T,
    ) {
        const STEP: usize = 16;
        for (step, &levels) in levels.as_flattened().as_chunks::<STEP>().0.iter().enumerate() {
            // SAFETY: the module's promise; a masked load touches no other point.
            unsafe {
                // One level for each four bytes.
                let words: [i32; 2 * STEP] =
                    std::array::from_fn(|n| levels[n * 4 / size_of::<T>() % STEP]);
                let levels: [__m256i; 4] = std::mem::transmute(words);
                let mut blended = [_mm256_setzero_si256(); 4];
                for level in range.clone() {
                    let row =
                        bottom.wrapping_offset(level as isize * stride).wrapping_add(step * STEP);
                    for n in 0..size_of::<T>() / 2 {
                        let mask = _mm256_cmpeq_epi32(levels[n], _mm256_set1_epi32(level));
                        let loaded = _mm256_maskload_epi32(
                            row.cast::<__m256i>().wrapping_add(n).cast(),
                            mask,
                        );
                        blended[n] = _mm256_or_si256(blended[n], loaded);
                    }
                }
                values.add(step * STEP).copy_from_nonoverlapping(blended.as_ptr().cast(), STEP);
            }
        }
    }
}
