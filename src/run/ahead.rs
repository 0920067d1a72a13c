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
    /// To memory that its buffers' [`Lookahead`]s lead to from row `top`, at a part of [`FULL_PACE`].
    Paced { top: i64, pace: i64 },
}

/// Prefetches at this pace advance as fast as the loop.
pub(super) const FULL_PACE: i64 = 256;

/// What to prefetch while a row is computed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Soon {
    pub(super) rows: i64,
    pub(super) levels: i64,
    pace: i64,
}

impl Soon {
    /// How far the prefetches have come when the loop is at `start`.
    #[inline(always)]
    pub fn reached(self, start: usize) -> usize {
        start.wrapping_mul(self.pace as usize) / FULL_PACE as usize
    }
}

/// Turns a [`Soon`] into bytes, for one buffer. By default a row prefetches itself, which does nothing.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Lookahead {
    pub(super) shift: i64,
    pub(super) strides: [i64; 2],
}

impl Lookahead {
    #[inline(always)]
    pub(super) fn bytes(self, Soon { rows, levels, .. }: Soon) -> isize {
        let [row, level] = self.strides;
        self.shift.wrapping_add(rows.wrapping_mul(row)).wrapping_add(levels.wrapping_mul(level))
            as isize
    }
}

/// The way from a row to the one to prefetch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ahead {
    rows: i64,
    /// All ones if the row's own position adds to `rows`.
    drift: i64,
    pace: i64,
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
        Self {
            rows: distance,
            drift: 0,
            pace: FULL_PACE,
            levels: 0,
            wraps_from: i64::MAX,
            period: 0,
            within: Interval::ALL,
        }
    }

    #[inline]
    pub(super) fn paced(top: i64, pace: i64) -> Self {
        Self { drift: -1, pace, ..Self::along_j(-top) }
    }

    /// For `distance` rows, in a tile that takes `rows` at each level.
    #[inline]
    pub(super) fn through_levels(distance: i64, rows: Interval, within: Interval) -> Self {
        let period = rows.len().max(1);
        let (levels, further) =
            if distance < period { (0, distance) } else { (distance / period, distance % period) };
        Self { levels, wraps_from: rows.end - further, period, within, ..Self::along_j(further) }
    }

    /// `sign` is the direction along K.
    #[inline(always)]
    pub(super) fn at_row(self, j: i64, k: i64, sign: i64) -> Soon {
        let wraps = i64::from(j >= self.wraps_from);
        let levels = sign * (self.levels + wraps);
        let is_within =
            if sign > 0 { k + levels < self.within.end } else { k + levels >= self.within.start };
        let rows = self.rows + (j & self.drift) - wraps * self.period;
        Soon { rows, levels: select(is_within, levels, 0), pace: self.pace }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEVELS: Interval = Interval { start: 0, end: 9 };

    fn offsets(soon: Soon) -> [i64; 2] {
        [soon.rows, soon.levels]
    }

    #[test]
    fn prefetches_follow_the_order_of_a_tile() {
        let ahead = Ahead::through_levels(2, Interval::new(10, 15), LEVELS);
        assert_eq!([12, 13].map(|j| offsets(ahead.at_row(j, 4, 1))), [[2, 0], [-3, 1]]);
        assert_eq!(offsets(Ahead::along_j(2).at_row(14, 4, 1)), [2, 0]);
    }

    #[test]
    fn prefetches_stay_within_the_levels() {
        let ahead = Ahead::through_levels(2, Interval::point(7), LEVELS);
        assert_eq!([2, 1].map(|k| offsets(ahead.at_row(7, k, -1))), [[0, -2], [0, 0]]);
        assert_eq!([6, 7].map(|k| offsets(ahead.at_row(7, k, 1))), [[0, 2], [0, 0]]);
    }
}
