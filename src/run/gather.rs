//! Loads a row of which each point has a level of its own.

use stencil_core::scalar::Ops;

use super::blocks::{BLOCK, Lane, prefetch};
use super::kernel::{Along, Buffer, Soon, select};

/// The longest row of a kernel that gathers.
pub const GATHERED: usize = 8 * BLOCK;

/// A value for each point of such a row.
pub type Gathered<T> = Lane<T, GATHERED>;

/// The least and the greatest of some points' steps. A point's level is a base plus its step.
#[derive(Clone, Copy)]
pub struct Spread {
    low: i32,
    high: i32,
}

impl Spread {
    pub const EMPTY: Self = Self { low: i32::MAX, high: i32::MIN };

    #[inline(always)]
    pub fn with(self, step: i32, is_used: bool) -> Self {
        Self {
            low: Ord::min(self.low, select(is_used, step, i32::MAX)),
            high: Ord::max(self.high, select(is_used, step, i32::MIN)),
        }
    }
}

/// A level that is beyond `i32` stays beyond every field.
#[inline(always)]
pub fn saturate(level: i64) -> i32 {
    Ord::max(Ord::min(level, i32::MAX.into()), i32::MIN.into()) as i32
}

/// The levels of a row.
#[derive(Clone, Copy)]
pub struct Levels {
    pub base: i64,
    pub steps: *const i32,
    /// Of the points whose values are used.
    pub spread: Spread,
    pub len: usize,
}

impl Buffer {
    /// Whether every level that is used is stored.
    #[inline(always)]
    pub fn has_all(&self, Levels { base, spread: Spread { low, high }, .. }: Levels) -> bool {
        let has = |step: i32| self.has(2, base.wrapping_add(step.into()));
        low > high || has(low) & has(high)
    }

    /// The points from `first` on, in the buffer or in `values`. A point that is not used, or whose
    /// level is not stored, gets some other value.
    ///
    /// # Safety
    /// The buffer has `form` and holds `T`s, and these columns may be read. `levels` has `len`
    /// steps, which is at most [`GATHERED`].
    #[inline(always)]
    pub unsafe fn gather<T: Ops>(
        &self,
        form: [Along; 3],
        [i, j]: [i64; 2],
        Levels { base, steps, spread, len }: Levels,
        values: &mut Gathered<T>,
        soon: Soon,
    ) -> *mut T {
        let (stored, stride) = (self.limits[2], self.strides[2]);
        let bottom = self.near::<T>(form, [i, j, stored.start], [0; 3]);
        let row = |level: i64| bottom.wrapping_offset(level.wrapping_mul(stride) as isize);
        // From here on, levels count from the first that is stored.
        let (base, top) = (base.wrapping_sub(stored.start), Ord::max(stored.len() - 1, 0));
        let nearest = |step: i32| Ord::max(Ord::min(base.saturating_add(step.into()), top), 0);
        let (low, high) = (nearest(spread.low), nearest(spread.high));
        let later = self.soon(row(if soon.levels < 0 { low } else { high }), soon);
        for block in 0..len.div_ceil(BLOCK) {
            prefetch(later, block * BLOCK);
        }
        if low >= high {
            return row(low);
        }
        let (least, most) = ((low - base) as i32, (high - base) as i32);
        let mut confined = Gathered::<i32>::EMPTY;
        // SAFETY: the caller's promise, and the steps from `least` to `most` lead to stored levels.
        unsafe {
            for n in 0..len {
                *confined.row().add(n) = Ord::max(Ord::min(*steps.add(n), most), least);
            }
            pick(row(base), stride, std::slice::from_raw_parts(confined.row(), len), values.row());
        }
        values.row()
    }
}

/// Not inlined, so that LLVM cannot use the processor's own gather, which is mostly slower.
///
/// # Safety
/// Each point can be read at its step from `base`, and `values` has room for all.
#[inline(never)]
unsafe fn pick<T: Ops>(base: *mut T, stride: i64, steps: &[i32], values: *mut T) {
    for (n, &step) in steps.iter().enumerate() {
        let row = base.wrapping_offset((i64::from(step) * stride) as isize);
        // SAFETY: the caller's promise.
        unsafe { values.add(n).write(T::load(row.wrapping_add(n))) }
    }
}
