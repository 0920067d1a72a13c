//! Lets a call start on what the last one left in each core's own cache.
//!
//! Pattern: a thread has a few tiles, and each outgrows that cache. Successive calls take them in opposite orders,
//! but go through each upwards, and so push its end out of the cache before they reach it.
//! Rewrite: the start of a thread's first tile and the end of its last, its *rims*, become small tasks of their own.

use stencil_core::geometry::{Axis, Block, Interval};

use super::plan::Sizes;
use super::team::{STRETCHES, Turn};
use super::tiling::Tiling;

/// If a thread's share fills the cache more often, a rim saves no more than its start costs.
const MOST_FILLS: i64 = 32;
/// The tasks of a rim. The outer one is surely in the cache, and the other mostly.
const SLICES: i64 = 2;
/// The share of the cache that each fills.
const SLICE_PERCENT: i64 = 40;

#[derive(Clone, Copy)]
pub(super) struct Rims {
    axis: Axis,
    /// The positions that a slice has along it.
    depth: i64,
    /// The tiles of each thread.
    tiles: i64,
    pub(super) turn: Turn,
}

impl Rims {
    /// For tiles that are cut and have their threads.
    pub(super) fn of(tiling: &Tiling, sizes: &Sizes<'_>) -> Option<Self> {
        let (threads, cache) = (tiling.threads as i64, sizes.tuning.core_cache);
        let tiles = tiling.count().checked_div(threads)?;
        let axis = if tiling.length(sizes, Axis::K) > 1 { Axis::K } else { Axis::J };
        let (bytes, length) = (tiling.bytes(sizes), tiling.length(sizes, axis));
        let depth = (cache * SLICE_PERCENT / 100)
            .checked_div(bytes.checked_div(tiling.count())? / length)?;
        let is_reversed_exactly = threads > 1
            && tiling.count() == threads * tiles
            && (2..=STRETCHES - 2 * SLICES).contains(&tiles);
        let is_free_to_cut = tiling.splits.has(axis) && !tiling.overlaps(axis);
        let pays = (1..=length / SLICES).contains(&depth) && bytes / threads / MOST_FILLS <= cache;
        // Tiles of about twice the cache run up to a fifth slower in reverse, so they turn only for the last cache's sake.
        let crowds_last_cache = bytes > sizes.tuning.last_cache / 4 * 3;
        let turn = if crowds_last_cache { Turn::Stretches } else { Turn::Ends(SLICES) };
        (is_reversed_exactly && is_free_to_cut && pays).then_some(Self { axis, depth, tiles, turn })
    }

    /// The tasks of each thread.
    pub(super) fn tasks(self) -> i64 {
        self.tiles + 2 * SLICES
    }

    /// The number of the tile that a task is part of, and that part. It may be empty.
    pub(super) fn task(self, number: i64, tiling: &Tiling) -> (i64, Block) {
        let (thread, before) = (number / self.tasks(), number % self.tasks());
        let after = self.tasks() - 1 - before;
        let number = thread * self.tiles + (before - SLICES).clamp(0, self.tiles - 1);
        let tile = tiling.tile(number);
        let all @ Interval { start, end } = tile[self.axis];
        let [from_start, from_end] = [before, after].map(|slices| slices * self.depth);
        let part = match (before, after) {
            (..SLICES, _) => Interval::new(start + from_start, start + from_start + self.depth),
            (SLICES, _) => Interval::new(start + from_start, end),
            (_, SLICES) => Interval::new(start, end - from_end),
            (_, ..SLICES) => Interval::new(end - from_end - self.depth, end - from_end),
            _ => all,
        };
        (number, tile.with(self.axis, part.intersect(all)))
    }
}
