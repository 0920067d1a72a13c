//! Finds the memory to prefetch: some that the tile, or the next, reaches soon.
//!
//! Mostly that is a later row. But an Intel server's core gets a fifth more from memory if it reads
//! several stretches in turn. So a *braid* has some rows prefetch the next as many in four strands.
//! And on AMD's, prefetches only hold back the core's own in a loop that does little but move memory. They also
//! drop some prefetches while they wait for many rows, so such a loop asks by the rows' [`Source`].

use stencil_core::geometry::Interval;

use super::blocks::BLOCK;
use super::brake::Setting;
use super::kernel::select;

/// Prefetches at this pace advance as fast as the loop.
pub(super) const FULL_PACE: i64 = 256;
const STRANDS: i64 = 4;

/// Where work goes on after a tile's last row.
#[derive(Clone, Copy)]
pub(super) enum Onward {
    /// At the next level, if there are levels; in the plan's own tiles, and with this brake.
    AsPlanned(Setting),
    /// The same, in other tiles.
    NextLevel,
    /// With the next rows. These are prefetched at least this many rows ahead.
    AlongJ(i64),
    /// To memory that its buffers' [`Lookahead`]s lead to from row `top`, at a part of [`FULL_PACE`].
    Paced { top: i64, pace: i64 },
}

/// Where a core of AMD's finds the rows of a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// The core is another maker's, or the prefetches lead on to other work.
    Unknown,
    LastCache,
    Memory,
}

/// Runs of at most `rows` rows, each of which takes `stride` points of memory.
#[derive(Clone, Copy)]
pub(super) struct Braid {
    rows: i64,
    stride: i64,
}

impl Braid {
    /// In a run. Fewer gain less, and more crowd the cache.
    const POINTS: i64 = 8192;

    /// For `rows` of `len` points at each level, in fields with these strides; if they are long stretches.
    pub(super) fn new(rows: i64, len: i64, strides: &[i64]) -> Option<Self> {
        if 2 * len >= Self::POINTS {
            return Some(Self { rows: 1, stride: len });
        }
        let (stride, is_whole) =
            (*strides.first()?, |stride| (len..len + len / 8).contains(stride));
        (rows * len >= Self::POINTS
            && len >= 2 * STRANDS * BLOCK as i64
            && strides.iter().all(is_whole))
        .then(|| Self { rows: (Self::POINTS + stride - 1) / stride, stride })
    }

    /// The length of a run, so that equal ones cover `rows`.
    #[inline]
    pub(super) fn run(self, rows: i64) -> i64 {
        (rows as u64).div_ceil((rows as u64).div_ceil(self.rows as u64)) as i64
    }
}

/// What to prefetch while a row is computed: the `span` points from another row's first on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Soon {
    pub(super) rows: i64,
    pub(super) levels: i64,
    /// Where in the span the row starts, and how far each point moves on. All of it is 2³².
    phase: u32,
    pace: u32,
    span: u32,
    source: Source,
    pub(super) is_braided: bool,
    pub(super) brake: Setting,
}

impl Soon {
    #[inline(always)]
    pub fn source(self) -> Source {
        self.source
    }

    #[inline(always)]
    pub fn is_wanted(self) -> bool {
        self.span > 0
    }

    /// The same as [`Self::reached`], without a braid.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(super) fn paced(self, start: usize) -> usize {
        start.wrapping_mul(self.pace as usize) / FULL_PACE as usize
    }

    /// The same as [`Self::reached`], for a loop that asks for a block line by line.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(super) fn reached_within(self, start: usize) -> usize {
        self.reached(start - start % BLOCK) + start % BLOCK
    }

    /// How far the prefetches have come when the loop is at `start`.
    #[inline(always)]
    pub fn reached(self, start: usize) -> usize {
        let turn = (start as u32).wrapping_mul(self.pace).wrapping_add(self.phase);
        ((u64::from(turn) * u64::from(self.span)) >> 32) as usize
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

/// The way from a row to what it prefetches. A level's rows form *runs*, along which that changes steadily.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ahead {
    /// For the first row of a run.
    first: Soon,
    /// What each further row adds to `rows` and to `phase`.
    drift: i64,
    advance: u32,
    longest_run: i64,
    /// From this row on, it lies a level further and `period` rows back.
    wraps_from: i64,
    period: i64,
    /// The levels that may be prefetched. Beyond a field, each prefetch would walk the page tables.
    within: Interval,
}

impl Ahead {
    #[inline]
    pub(super) fn along_j(rows: i64) -> Self {
        let span = ((1 << 32) / FULL_PACE) as u32;
        Self {
            first: Soon {
                rows,
                levels: 0,
                phase: 0,
                pace: FULL_PACE as u32,
                span,
                source: Source::Unknown,
                is_braided: false,
                brake: Setting::OFF,
            },
            drift: 0,
            advance: 0,
            longest_run: Interval::FAR,
            wraps_from: i64::MAX,
            period: 0,
            within: Interval::ALL,
        }
    }

    /// Leaves all to the processor.
    #[inline]
    pub(super) fn idle() -> Self {
        let mut ahead = Self::along_j(0);
        ahead.first.span = 0;
        ahead
    }

    /// For a piece that starts `rows` after the top of its tile.
    #[inline]
    pub(super) fn paced(rows: i64, pace: i64) -> Self {
        let mut ahead = Self { drift: 1, ..Self::along_j(rows) };
        ahead.first.pace = pace as u32;
        ahead
    }

    /// For `distance` rows, in a tile that takes `rows` at each level.
    #[inline]
    pub(super) fn through_levels(distance: i64, rows: Interval, within: Interval) -> Self {
        let period = rows.len().max(1);
        let (levels, further) =
            if distance < period { (0, distance) } else { (distance / period, distance % period) };
        let mut ahead =
            Self { wraps_from: rows.end - further, period, within, ..Self::along_j(further) };
        ahead.first.levels = levels;
        ahead
    }

    /// Has each run of `rows` prefetch as many at once. A row has `len` points.
    #[inline]
    pub(super) fn braided(self, rows: i64, len: i64, Braid { stride, .. }: Braid) -> Self {
        let (block, blocks) = (BLOCK as i64, (len / BLOCK as i64).max(1));
        // Each block moves on to the next strand, and a little along it.
        let pace = (((1 << 32) / STRANDS + (1 << 32) / (STRANDS * rows * blocks)) / block) as u32;
        Self {
            first: Soon { pace, span: (rows * stride) as u32, is_braided: true, ..self.first },
            drift: -1,
            advance: pace.wrapping_mul((blocks * block) as u32),
            longest_run: rows,
            ..self
        }
    }

    #[inline]
    pub(super) fn with_source(mut self, source: Source) -> Self {
        self.first.source = source;
        self
    }

    #[inline]
    pub(super) fn braked(mut self, brake: Setting) -> Self {
        self.first.brake = brake;
        self
    }

    pub(super) fn is_braked(&self) -> bool {
        self.first.brake != Setting::OFF
    }

    #[inline]
    pub(super) fn is_braided(&self) -> bool {
        self.first.is_braided
    }

    pub(super) fn is_idle(&self) -> bool {
        !self.first.is_wanted()
    }

    /// For the run that starts at row `j`, and the row after it. The loop takes levels by `step`.
    #[inline(always)]
    pub(super) fn run_from(&self, j: i64, k: i64, step: i64) -> (Soon, i64) {
        let wraps = j >= self.wraps_from;
        let levels = step * (self.first.levels + i64::from(wraps));
        let is_within =
            if step > 0 { k + levels < self.within.end } else { k + levels >= self.within.start };
        let rows = self.first.rows - select(wraps, self.period, 0);
        let end = Ord::min(j + self.longest_run, select(wraps, i64::MAX, self.wraps_from));
        (Soon { rows, levels: select(is_within, levels, 0), ..self.first }, end)
    }

    /// For the next row of a run.
    #[inline(always)]
    pub(super) fn after(&self, soon: Soon) -> Soon {
        Soon { rows: soon.rows + self.drift, phase: soon.phase.wrapping_add(self.advance), ..soon }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEVELS: Interval = Interval { start: 0, end: 9 };

    /// For each of the rows, in the order of a kernel.
    fn soons(ahead: Ahead, rows: Interval, k: i64, sign: i64) -> Vec<Soon> {
        let mut all = Vec::new();
        while rows.has(rows.start + all.len() as i64) {
            let j = rows.start + all.len() as i64;
            let (soon, end) = ahead.run_from(j, k, sign);
            let run = std::iter::successors(Some(soon), |&soon| Some(ahead.after(soon)));
            all.extend(run.take((end.min(rows.end) - j) as usize));
        }
        all
    }

    fn offsets(ahead: Ahead, rows: Interval, k: i64, sign: i64) -> Vec<[i64; 2]> {
        soons(ahead, rows, k, sign).iter().map(|soon| [soon.rows, soon.levels]).collect()
    }

    #[test]
    fn prefetches_follow_the_order_of_a_tile() {
        let rows = Interval::new(10, 14);
        let ahead = Ahead::through_levels(2, rows, LEVELS);
        assert_eq!(offsets(ahead, rows, 4, 1), [[2, 0], [2, 0], [-2, 1], [-2, 1]]);
        assert_eq!(offsets(Ahead::along_j(2), rows, 4, 1), [[2, 0]; 4]);
        assert_eq!(soons(ahead, rows, 4, 1)[1].reached(4096), 4096);
    }

    #[test]
    fn prefetches_stay_within_the_levels() {
        let row = Interval::point(7);
        let ahead = Ahead::through_levels(2, row, LEVELS);
        assert_eq!([2, 1].map(|k| offsets(ahead, row, k, -1)[0]), [[0, -2], [0, 0]]);
        assert_eq!([6, 7].map(|k| offsets(ahead, row, k, 1)[0]), [[0, 2], [0, 0]]);
    }

    #[test]
    fn a_braid_covers_the_next_run_in_four_strands() {
        let (rows, len, braid) = (Interval::new(0, 32), 512, Braid::new(32, 512, &[512]).unwrap());
        let run = braid.run(rows.len());
        let ahead = Ahead::through_levels(run, rows, LEVELS).braided(run, len, braid);
        let blocks = soons(ahead, rows, 4, 1).into_iter().zip(0..).flat_map(|(soon, j)| {
            let first = (soon.levels * rows.len() + j + soon.rows) * len;
            (0..len).step_by(BLOCK).map(move |i| first + soon.reached(i as usize) as i64)
        });
        let mut blocks: Vec<_> = blocks.map(|point| point / BLOCK as i64).collect();
        assert_eq!(blocks[..6], [256, 320, 384, 448, 257, 321]);
        blocks.sort_unstable();
        assert!(blocks.into_iter().eq(256..768));
    }
}
