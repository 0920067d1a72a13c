//! Lets a call start on what the last one left in each core's own cache.
//!
//! Pattern: a thread has a few tiles, and each outgrows that cache. Successive calls take them in opposite orders,
//! but go through each upwards, and so push its end out of the cache before they reach it.
//! Rewrite: the start of a thread's first tile and the end of its last, its *rims*, become tasks of their own.

use stencil_core::geometry::{Axis, Block, Interval};

use super::plan::Sizes;
use super::team::STRETCHES;
use super::tiling::Tiling;

/// If a thread's share fills the cache more often, a rim saves no more than its start costs.
const MOST_FILLS: i64 = 32;

#[derive(Clone, Copy)]
pub(super) struct Rims {
    axis: Axis,
    /// The positions that a rim has along it.
    depth: i64,
    /// The tiles of each thread.
    tiles: i64,
}

impl Rims {
    /// For tiles that are cut and have their threads.
    pub(super) fn of(tiling: &Tiling, sizes: &Sizes<'_>) -> Option<Self> {
        let (threads, cache) = (tiling.threads as i64, sizes.tuning.core_cache);
        let tiles = tiling.count().checked_div(threads)?;
        let axis = if tiling.length(sizes, Axis::K) > 1 { Axis::K } else { Axis::J };
        let (share, length) = (tiling.bytes(sizes) / threads, tiling.length(sizes, axis));
        // A cache keeps about two thirds of its size from a long loop.
        let depth = (2 * cache / 3).checked_div(share / tiles / length)?;
        let is_reversed_exactly = threads > 1
            && tiling.count() == threads * tiles
            && (2..=STRETCHES - 2).contains(&tiles);
        let is_free_to_cut = tiling.splits.has(axis) && !tiling.overlaps(axis);
        let pays = (1..=length / 2).contains(&depth) && share / MOST_FILLS <= cache;
        (is_reversed_exactly && is_free_to_cut && pays).then_some(Self { axis, depth, tiles })
    }

    /// The tasks of each thread.
    pub(super) fn tasks(self) -> i64 {
        self.tiles + 2
    }

    /// The number of the tile that a task is part of, and that part. It may be empty.
    pub(super) fn task(self, number: i64, tiling: &Tiling) -> (i64, Block) {
        let (thread, place) = (number / self.tasks(), number % self.tasks());
        let number = thread * self.tiles + (place - 1).clamp(0, self.tiles - 1);
        let tile = tiling.tile(number);
        let all @ Interval { start, end } = tile[self.axis];
        let part = match place {
            0 => Interval::new(start, start + self.depth),
            1 => Interval::new(start + self.depth, end),
            _ if place == self.tiles => Interval::new(start, end - self.depth),
            _ if place > self.tiles => Interval::new(end - self.depth, end),
            _ => all,
        };
        (number, tile.with(self.axis, part.intersect(all)))
    }
}
