//! Runs a row in *turns*, each of which fills a cache line.
//!
//! Unlike a block, a turn is short enough to ask for single lines, and it stores its results where they
//! belong.

mod avx2;
mod avx512;

use stencil_core::scalar::Ops;

use super::ahead::Soon;
use super::reals::Reals;
use crate::field::LINE;
pub use avx2::TwoPacks;
pub use avx512::OnePack;

/// Where in its row a turn lies, and how it is stored.
#[derive(Clone, Copy)]
pub enum Turn {
    /// In a line that the row has whole.
    Within,
    /// The same, but each store heeds whether its row streams.
    Streaming,
    /// At an end, where only the lanes from `first` up to `end` are its own.
    End { first: usize, end: usize },
}

impl Turn {
    /// Whether its store to a row that `streams` goes past the caches.
    #[inline(always)]
    pub fn streams(self, streams: bool) -> bool {
        matches!(self, Self::Streaming) && streams
    }

    #[inline(always)]
    pub fn is_whole(self) -> bool {
        !matches!(self, Self::End { .. })
    }
}

/// The values of a turn.
pub trait Packs<T: Ops>: Reals<T> {
    /// The points of the shortest row that it takes.
    const SHORTEST: usize;

    /// Covers `0..len` with calls of `work(start, ahead, turn)`. `ahead` is how far the prefetches have
    /// come. Whole turns start on the cache lines of `row`, and the first `start` may have wrapped below 0.
    /// A turn prefetches `FETCHED` of the rows that it reads.
    fn in_turns<const MAY_STREAM: bool, const FETCHED: usize>(
        row: *mut T,
        len: usize,
        soon: Soon,
        streams: bool,
        work: impl Fn(usize, usize, Turn),
    );

    /// # Safety
    /// That of [`Reals`]. `from` lies at the turn's start, in a row that may be read.
    unsafe fn load(from: *const T, turn: Turn) -> Self;

    /// A loop that `UPDATES` its rows must not store a point twice.
    ///
    /// # Safety
    /// That of [`Self::load`], and the row may be written. If it `streams`, it is abreast of that of
    /// [`Self::in_turns`], and the thread calls `fence` before any other reads it.
    unsafe fn store<const UPDATES: bool>(packs: Self, to: *mut T, turn: Turn, streams: bool);
}

/// Whether two rows start at the same place in their cache lines.
#[inline(always)]
pub fn are_abreast<T>(a: *mut T, b: *mut T) -> bool {
    (a.addr() ^ b.addr()).is_multiple_of(LINE)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::run::ahead::{Ahead, Braid};

    /// Unless it `is_masked`, an end also touches the lanes before its own.
    fn covers_every_row<T: Ops, P: Packs<T>>(is_masked: bool) {
        let (soon, line) = (Ahead::along_j(1).run_from(0, 0, 1).0, LINE / size_of::<T>());
        let lengths = P::SHORTEST.max(1)..100;
        for (skew, len) in (0..line).flat_map(|skew| lengths.clone().map(move |len| (skew, len))) {
            let (next, ends, last_line) = (Cell::new(0), Cell::new(0), Cell::new(0));
            let row = std::ptr::without_provenance_mut::<T>(skew * size_of::<T>());
            P::in_turns::<true, 1>(row, len, soon, true, |start, ahead, turn| {
                let (first, end) = match turn {
                    Turn::End { first, end } => (first, end),
                    _ => (0, line),
                };
                let [from, to] = [first, end].map(|lane| start.wrapping_add(lane));
                assert!(from < to && end <= line && next.replace(to) == from);
                let touched = if is_masked { from } else { start };
                assert!(ahead == touched && (last_line.get()..len).contains(&touched));
                if turn.is_whole() {
                    assert!(turn.streams(true) && (skew + start).is_multiple_of(line));
                    last_line.set(to);
                } else {
                    ends.set(ends.get() + 1);
                }
            });
            let most = if is_masked { 2 } else { 6 };
            assert!(next.get() == len && ends.get() <= most, "{len} points from {skew}");
        }
    }

    #[test]
    fn turns_follow_a_braid_whether_they_stream_or_not() {
        let braid = Braid::new(32, 512, &[512]).unwrap();
        let soon = Ahead::along_j(16).braided(16, 512, braid).run_from(0, 0, 1).0;
        for streams in [false, true] {
            let furthest = Cell::new(0);
            OnePack::<f64>::in_turns::<true, 1>(
                std::ptr::null_mut(),
                512,
                soon,
                streams,
                |start, ahead, _| {
                    assert_eq!(ahead, soon.reached_within(start));
                    furthest.set(furthest.get().max(ahead));
                },
            );
            assert!((12 * 512..16 * 512).contains(&furthest.get()));
        }
    }

    #[test]
    fn turns_cover_a_row_in_order_and_only_its_ends_overlap() {
        covers_every_row::<f32, TwoPacks<f32>>(false);
        covers_every_row::<f64, TwoPacks<f64>>(false);
        covers_every_row::<f32, OnePack<f32>>(true);
        covers_every_row::<f64, OnePack<f64>>(true);
    }
}
