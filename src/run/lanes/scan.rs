//! A lookup of each lane's own level.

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
pub struct Scan<T, V> {
    /// Each lane's level, and the one that the walk is at.
    wanted: Lanes<T, V>,
    reached: i64,
    /// The elements from the line's first level to that one, and from each to the next.
    offset: isize,
    stride: isize,
    pub low: i64,
    pub high: i64,
}

impl<T: Ops, V: Vectors> Lanes<T, V> {
    /// If the bounds are a few of the line's positions, all of which `T` must hold.
    #[inline(always)]
    pub fn scan_near(self, line: Line) -> Option<Scan<T, V>> {
        let Bounds { least, spread } = self.bounds;
        let steps = least.wrapping_sub(line.first) as u64;
        if spread <= LOOSEST && steps < line.count && steps + spread < line.count {
            return Some(Scan::new(self, line, least, least + spread as i64));
        }
        None
    }
}

impl<V: Vectors> Lanes<i64, V> {
    /// Whether each is one of the line's positions.
    #[inline(always)]
    pub fn are_on(self, line: Line) -> Lanes<bool, V> {
        // SAFETY: lanes exist.
        unsafe {
            self.greater_or_equal(Self::splat(line.first)).and(self.less(Self::splat(line.end())))
        }
    }

    /// `None` if the levels lie too far apart.
    #[inline(always)]
    pub fn scan(self, line: Line, running: Lanes<bool, V>) -> Option<Scan<i64, V>> {
        // SAFETY: lanes exist.
        let (least, greatest) = unsafe { self.vectors.extremes(running.vectors) };
        let (low, high) = (line.nearest(least), line.nearest(greatest));
        if high - low > WIDEST { None } else { Some(Scan::new(self, line, low, high)) }
    }
}

impl<L: Ops, V: Vectors> Scan<L, V> {
    #[inline(always)]
    fn new(wanted: Lanes<L, V>, line: Line, low: i64, high: i64) -> Self {
        let offset = (low - line.first).wrapping_mul(line.stride) as isize;
        Self { wanted, reached: low, offset, stride: line.stride as isize, low, high }
    }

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
        Some(self.wanted.equal(unsafe { Lanes::splat(L::from_i64(self.reached)) }))
    }
}
