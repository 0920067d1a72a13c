//! Finds the row to prefetch: one that the tile, or the next, reaches soon.

use stencil_core::geometry::Interval;

/// Where work goes on after a tile's last row.
#[derive(Clone, Copy)]
pub(super) enum Onward {
    /// At the next level, if there are levels.
    AsPlanned,
    /// With the next rows. These are prefetched at least this many rows ahead.
    AlongJ(i64),
}

/// The way from a row to the one to prefetch.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Ahead {
    rows: i64,
    levels: i64,
    /// From this row on, it lies a level further and `period` rows back.
    wraps_from: i64,
    period: i64,
}

impl Ahead {
    #[inline]
    pub(super) fn along_j(distance: i64) -> Self {
        Self { rows: distance, wraps_from: i64::MAX, ..Self::default() }
    }

    /// For `distance` rows, in a tile that takes `rows` at each level.
    #[inline]
    pub(super) fn through_levels(distance: i64, rows: Interval) -> Self {
        let period = rows.len().max(1);
        let (levels, further) =
            if distance < period { (0, distance) } else { (distance / period, distance % period) };
        Self { rows: further, levels, wraps_from: rows.end - further, period }
    }

    /// The offsets along J and K from row `j`, where `sign` is the direction along K.
    #[inline(always)]
    pub(super) fn at_row(self, j: i64, sign: i64) -> [i64; 2] {
        let wraps = i64::from(j >= self.wraps_from);
        [self.rows - wraps * self.period, sign * (self.levels + wraps)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefetches_follow_the_order_of_a_tile() {
        let ahead = Ahead::through_levels(2, Interval::new(10, 15));
        assert_eq!([12, 13].map(|j| ahead.at_row(j, 1)), [[2, 0], [-3, 1]]);
        assert_eq!(Ahead::through_levels(2, Interval::point(7)).at_row(7, -1), [0, -2]);
        assert_eq!(Ahead::along_j(2).at_row(14, 1), [2, 0]);
    }
}
