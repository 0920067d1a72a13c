//! Which process has which points.

use stencil_core::geometry::{Axes, Axis, Block, Interval};

/// A cut across I costs this many times as much as one across J, since its points are far apart
/// in memory.
const COST_ACROSS_I: u128 = 2;

/// The parting of all positions into *cells*, one for each process, numbered with I fastest.
///
/// The outer cells have no end, so they take the halos and the last point of a staggered field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Cuts {
    /// The number of cells along each axis; 1 along K.
    counts: [usize; 3],
    /// The grid that is shared out evenly.
    lengths: [usize; 3],
}

impl Cuts {
    /// No count is zero, and their product and the lengths fit an `i32`.
    pub(super) fn new([ni, nj]: [usize; 2], [pi, pj]: [usize; 2]) -> Self {
        Self { counts: [pi, pj, 1], lengths: [ni, nj, 1] }
    }

    /// The layout with the cheapest cuts, of those that leave the fewest processes idle.
    pub(super) fn best_layout([ni, nj]: [usize; 2], processes: usize) -> [usize; 2] {
        let divisors = (1..=processes).filter(|&count| processes.is_multiple_of(count));
        let layouts = divisors.map(|count| [count, processes / count]);
        let cost = |&[pi, pj]: &[usize; 2]| {
            let cut = |count: usize, length: usize| (count as u128 - 1) * length as u128;
            (processes - pi.min(ni) * pj.min(nj), COST_ACROSS_I * cut(pi, nj) + cut(pj, ni))
        };
        layouts.min_by_key(cost).unwrap_or([1, processes])
    }

    pub(super) fn layout(&self) -> [usize; 2] {
        [self.counts[0], self.counts[1]]
    }

    pub(super) fn grid(&self) -> [usize; 2] {
        [self.lengths[0], self.lengths[1]]
    }

    /// The axes that have more than one cell.
    pub(super) fn split(&self) -> Axes {
        Axes::such_that(|axis| self.counts[axis] > 1)
    }

    /// The cell's number along each axis.
    pub(super) fn place(&self, rank: usize) -> [usize; 3] {
        [rank % self.counts[0], rank / self.counts[0], 0]
    }

    /// The process that is like `rank`, but has the place `number` along `axis`.
    pub(super) fn moved(&self, rank: usize, axis: Axis, number: usize) -> usize {
        let mut place = self.place(rank);
        place[axis] = number;
        place[0] + place[1] * self.counts[0]
    }

    pub(super) fn cell(&self, rank: usize) -> Block {
        let place = self.place(rank);
        let start = |axis: Axis, number: usize| match number {
            0 => Interval::ALL.start,
            _ if number == self.counts[axis] => Interval::ALL.end,
            _ => (self.lengths[axis] as u64 * number as u64).div_ceil(self.counts[axis] as u64)
                as i64,
        };
        Block::from_fn(|axis| Interval::new(start(axis, place[axis]), start(axis, place[axis] + 1)))
    }

    /// The number of the cell that has a position.
    pub(super) fn number(&self, axis: Axis, position: i64) -> usize {
        let (count, length) = (self.counts[axis], self.lengths[axis] as i64);
        match position {
            ..0 => 0,
            _ if position >= length => count - 1,
            _ => (position * count as i64 / length) as usize,
        }
    }

    /// The processes, in order, that differ from `rank` only along `axes`, and lie between the
    /// ends of `block` there.
    pub(super) fn holders(&self, block: &Block, axes: Axes, rank: usize) -> Vec<usize> {
        if block.is_empty() {
            return Vec::new();
        }
        let [is, js] = [Axis::I, Axis::J].map(|axis| match axes.has(axis) {
            true => self.number(axis, block[axis].start)..=self.number(axis, block[axis].end - 1),
            false => self.place(rank)[axis]..=self.place(rank)[axis],
        });
        js.flat_map(|j| is.clone().map(move |i| i + j * self.counts[0])).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_position_is_in_the_cell_that_is_named_for_it() {
        for (length, count) in (0..12).flat_map(|length| (1..8).map(move |count| (length, count))) {
            let cuts = Cuts::new([length, 1], [count, 1]);
            let along = |rank| cuts.cell(rank)[Axis::I];
            for position in -3..16 {
                let holders = Vec::from_iter((0..count).filter(|&rank| along(rank).has(position)));
                assert_eq!(holders, [cuts.number(Axis::I, position)]);
            }
            for rank in 0..count {
                let own = along(rank).intersect(Interval::new(0, length as i64)).len() as usize;
                assert!((length / count..=length.div_ceil(count)).contains(&own));
            }
        }
    }

    #[test]
    fn layouts_keep_rows_long_and_cuts_short() {
        assert_eq!(Cuts::best_layout([512, 512], 2), [1, 2]);
        assert_eq!(Cuts::best_layout([512, 512], 6), [2, 3]);
        assert_eq!(Cuts::best_layout([4096, 64], 8), [8, 1]);
        assert_eq!(Cuts::best_layout([5, 1], 5), [5, 1]);
    }
}
