//! Finds the row to prefetch: one that the tile, or the next, reaches soon.

use stencil_core::geometry::Interval;

use super::kernel::select;

/// Where work goes on after a tile's last row.
#[derive(Clone, Copy)]
pub(super) enum Onward {
    /// At the next level, if there are levels.
    AsPlanned,
    /// With the next rows. These are prefetched at least this many rows ahead.
    AlongJ(i64),
}

/// The way from a row to the one to prefetch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ahead {
    rows: i64,
    levels: i64,
    /// From this row on, it lies a level further and `period` rows back.
    wraps_from: i64,
    period: i64,
    /// The levels that may be prefetched. Beyond a field, each prefetch would walk the page tables.
    within: Interval,
}

impl Ahead {
    #[inline]
    pub(super) fn along_j(distance: i64) -> Self {
        Self { rows: distance, levels: 0, wraps_from: i64::MAX, period: 0, within: Interval::ALL }
    }

    /// For `distance` rows, in a tile that takes `rows` at each level.
    #[inline]
    pub(super) fn through_levels(distance: i64, rows: Interval, within: Interval) -> Self {
        let period = rows.len().max(1);
        let (levels, further) =
            if distance < period { (0, distance) } else { (distance / period, distance % period) };
        Self { rows: further, levels, wraps_from: rows.end - further, period, within }
    }

    /// The offsets along J and K from a row, where `sign` is the direction along K.
    #[inline(always)]
    pub(super) fn at_row(self, j: i64, k: i64, sign: i64) -> [i64; 2] {
        let wraps = i64::from(j >= self.wraps_from);
        let levels = sign * (self.levels + wraps);
        let is_within =
            if sign > 0 { k + levels < self.within.end } else { k + levels >= self.within.start };
        [self.rows - wraps * self.period, select(is_within, levels, 0)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEVELS: Interval = Interval { start: 0, end: 9 };

    #[test]
    fn prefetches_follow_the_order_of_a_tile() {
        let ahead = Ahead::through_levels(2, Interval::new(10, 15), LEVELS);
        assert_eq!([12, 13].map(|j| ahead.at_row(j, 4, 1)), [[2, 0], [-3, 1]]);
        assert_eq!(Ahead::along_j(2).at_row(14, 4, 1), [2, 0]);
    }

    #[test]
    fn prefetches_stay_within_the_levels() {
        let ahead = Ahead::through_levels(2, Interval::point(7), LEVELS);
        assert_eq!([2, 1].map(|k| ahead.at_row(7, k, -1)), [[0, -2], [0, 0]]);
        assert_eq!([6, 7].map(|k| ahead.at_row(7, k, 1)), [[0, 2], [0, 0]]);
    }
}
