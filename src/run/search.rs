//! What the loops of a search keep in registers.

use std::cell::Cell;

use super::kernel::Buffer;

/// A buffer's run-time positions along one axis.
#[derive(Clone, Copy)]
pub struct Line {
    pub first: i64,
    pub(super) count: u64,
    pub(super) stride: i64,
}

impl Buffer {
    #[inline(always)]
    pub fn line(&self, axis: usize) -> Line {
        let limits = self.limits[axis];
        Line { first: limits.start, count: limits.len() as u64, stride: self.strides[axis] }
    }

    /// Whether one [`Line`] along K serves them all.
    #[inline(always)]
    pub fn have_like_levels(all: &[&Self]) -> bool {
        all.iter()
            .all(|one| one.limits[2] == all[0].limits[2] && one.strides[2] == all[0].strides[2])
    }
}

impl Line {
    #[inline(always)]
    pub fn has(self, position: i64) -> bool {
        (position.wrapping_sub(self.first) as u64) < self.count
    }

    #[inline(always)]
    pub fn end(self) -> i64 {
        self.first + self.count as i64
    }

    /// The numbers which, added to any of `base..=base + span`, give a position. There are none unless all
    /// are far within an `i32`.
    #[inline(always)]
    pub fn counts(self, base: i64, span: i64) -> Self {
        let is_small = (self.first.unsigned_abs() | base.unsigned_abs() | self.count) < 1 << 29;
        let count = if is_small { self.count.saturating_sub(span as u64) } else { 0 };
        Self { first: self.first.wrapping_sub(base), count, ..self }
    }

    #[inline(always)]
    pub fn above<T>(self, row: *mut T, positions: i64) -> *mut T {
        row.wrapping_offset(positions.wrapping_mul(self.stride) as isize)
    }

    /// The nearest position that is stored.
    #[inline(always)]
    pub fn nearest(self, position: i64) -> i64 {
        Ord::max(Ord::min(position, self.end() - 1), self.first)
    }

    /// The elements from the first position to this one; or 0, if it is not stored.
    #[inline(always)]
    pub fn to(self, position: i64) -> isize {
        let steps = if self.has(position) { position.wrapping_sub(self.first) } else { 0 };
        steps.wrapping_mul(self.stride) as isize
    }
}

thread_local! {
    /// How far from their own level the last row's searches ended. It only steers prefetches.
    static LEAD: Cell<i64> = const { Cell::new(0) };
}

/// The level at which the searches of a row at `k` will probably end.
#[inline(always)]
pub fn expected_level(k: i64) -> i64 {
    k.wrapping_add(LEAD.get())
}

/// The furthest level, in the march's direction, at which a row's searches have ended.
///
/// Nearer levels were loaded for earlier levels of the tile, so only this one needs prefetching.
pub struct Furthest<const IS_BACKWARD: bool>(i64);

impl<const IS_BACKWARD: bool> Furthest<IS_BACKWARD> {
    pub const NONE: Self = Self(if IS_BACKWARD { i64::MAX } else { i64::MIN });

    #[inline(always)]
    pub fn note(&mut self, low: i64, high: i64) {
        self.0 = if IS_BACKWARD { Ord::min(self.0, low) } else { Ord::max(self.0, high) };
    }

    #[inline(always)]
    pub fn remember(self, k: i64) {
        if self.0 != Self::NONE.0 {
            LEAD.set(self.0.wrapping_sub(k));
        }
    }
}
