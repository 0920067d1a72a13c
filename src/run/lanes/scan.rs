//! A lookup of each lane's own level.

use std::hint::cold_path;

use stencil_core::scalar::Ops;

use super::{Bounds, Lanes, Vectors};
use crate::run::isa::opaque;
use crate::run::search::Line;

/// Beyond this many levels it pays to find those that the lanes really have.
const LOOSEST: u64 = 8;
/// Beyond this many, one point at a time is quicker.
const WIDEST: i64 = 40;

/// A walk up the stored levels that the running lanes of a lookup may have.
#[derive(Clone, Copy)]
pub struct Scan<V> {
    /// Each lane's level, and the one that the walk is at.
    wanted: Lanes<i64, V>,
    reached: i64,
    /// The elements from the line's first level to that one, and from each to the next.
    offset: isize,
    stride: isize,
    pub low: i64,
    pub high: i64,
}

impl<V: Vectors> Lanes<i64, V> {
    /// Whether the bounds are a few of the line's positions.
    #[inline(always)]
    fn are_near(self, line: Line) -> bool {
        let Bounds { least, spread } = self.bounds;
        spread <= LOOSEST
            && (least.wrapping_sub(line.first) as u64) < line.count.saturating_sub(spread)
    }

    /// Whether each is one of the line's positions.
    #[inline(always)]
    pub fn are_on(self, line: Line) -> Lanes<bool, V> {
        // SAFETY: lanes exist.
        unsafe {
            if self.are_near(line) {
                return Lanes::of(V::splat(true));
            }
            cold_path();
            self.greater_or_equal(Self::splat(line.first)).and(self.less(Self::splat(line.end())))
        }
    }

    /// `None` if the levels lie too far apart.
    #[inline(always)]
    pub fn scan(self, line: Line, running: Lanes<bool, V>) -> Option<Scan<V>> {
        let (low, high) = if self.are_near(line) {
            (self.bounds.least, self.bounds.least + self.bounds.spread as i64)
        } else {
            cold_path();
            // SAFETY: lanes exist.
            let (least, greatest) = unsafe { self.vectors.extremes(running.vectors) };
            let (low, high) = (line.nearest(least), line.nearest(greatest));
            if high - low > WIDEST {
                return None;
            }
            (low, high)
        };
        let (offset, stride) =
            ((low - line.first).wrapping_mul(line.stride) as isize, line.stride as isize);
        Some(Scan { wanted: self, reached: low, offset, stride, low, high })
    }
}

impl<V: Vectors> Scan<V> {
    /// The row that the walk is at. `bottom` is at the line's first level.
    ///
    /// # Safety
    /// The lanes' columns may be read, all along the line.
    #[inline(always)]
    pub unsafe fn load<T: Ops>(&self, bottom: *mut T) -> Lanes<T, V> {
        // SAFETY: the caller's promise, and lanes exist.
        unsafe { Lanes::load(bottom.wrapping_offset(self.offset)) }
    }

    /// Goes up a level unless it is at the last, and gives the lanes that want the new one.
    #[inline(always)]
    pub fn step(&mut self) -> Option<Lanes<bool, V>> {
        if self.reached >= self.high {
            return None;
        }
        (self.reached, self.offset) = (opaque(self.reached + 1), self.offset + self.stride);
        // SAFETY: lanes exist.
        Some(self.wanted.equal(unsafe { Lanes::splat(self.reached) }))
    }
}
