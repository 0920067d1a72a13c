//! Runs a row in *turns*, each of which fills a cache line with two packs.
//!
//! Unlike a block, a turn is short enough to ask for single lines, and it stores its results where they
//! belong. Its packs take each operation together, so that one is worked on while the other waits.

use stencil_core::scalar::Ops;

use super::ahead::Soon;
use super::isa::opaque;
use super::kernel::select;
use super::pack::{Pack, operations};
use crate::field::LINE;

/// Where in its row a turn lies, and how it is stored.
#[derive(Clone, Copy)]
pub enum Turn {
    /// In a line that the row has whole.
    Within,
    /// The same, in a row of which some output streams.
    Streaming,
    /// At an end, where it has only one pack. The turn before it has had the first lanes too.
    End { repeated: usize },
}

/// Covers `0..len`, which is a pack or more, with calls of `work(start, ahead, turn)`. `ahead` is how far
/// the prefetches have come. Whole turns start on the cache lines of `row`.
#[inline(always)]
pub fn in_turns<T: Ops, const MAY_STREAM: bool>(
    row: *mut T,
    len: usize,
    soon: Soon,
    streams: bool,
    work: impl Fn(usize, usize, Turn),
) {
    let (lanes, line) = (Pack::<T>::LANES, LINE / size_of::<T>());
    let (mut done, [mut end, last]) = (0, whole_lines(row, len));
    loop {
        while done < end {
            let start = Ord::min(done, end - lanes);
            work(start, soon.paced(start), Turn::End { repeated: done - start });
            done = start + lanes;
        }
        let (mut ahead, step) = (soon.paced(done), soon.paced(line));
        // One loop that tested `streams` at each store would be a tenth slower.
        macro_rules! lines {
            ($turn:expr) => {
                while done < last {
                    work(done, ahead, $turn);
                    done = opaque((done + line) as i64) as usize;
                    ahead = opaque((ahead + step) as i64) as usize;
                }
            };
        }
        if const { MAY_STREAM } && streams {
            lines!(Turn::Streaming)
        } else {
            lines!(Turn::Within)
        }
        if done == len {
            return;
        }
        end = len;
    }
}

/// Where the lines between a row's ends start and stop. An end is empty, or no shorter than a pack,
/// so that it shares no point with a line that streams.
#[inline(always)]
fn whole_lines<T: Ops>(row: *mut T, len: usize) -> [usize; 2] {
    let (lanes, line) = (Pack::<T>::LANES, LINE / size_of::<T>());
    if (row.addr() | (len * size_of::<T>())).is_multiple_of(LINE) {
        return [0, len];
    }
    let lengthened = |end: usize| end + select(end.wrapping_sub(1) < lanes - 1, line, 0);
    let head = lengthened(row.addr().wrapping_neg() % LINE / size_of::<T>());
    let tail = lengthened(len.wrapping_sub(head) % line);
    if head + tail > len { [len; 2] } else { [head, len - tail] }
}

/// Whether two rows start at the same place in their cache lines.
#[inline(always)]
pub fn are_abreast<T>(a: *mut T, b: *mut T) -> bool {
    (a.addr() ^ b.addr()).is_multiple_of(LINE)
}

/// The values of a turn. At an end the second pack repeats the first, and is never stored.
///
/// Its functions are safe if those of [`Pack`] are, and any pointer is valid for the turn's points.
#[derive(Clone, Copy)]
pub struct Packs<T>(Pack<T>, Pack<T>);

macro_rules! on_both {
    ($($name:ident($($operand:ident),*))*) => {$(
        /// # Safety
        /// That of the type.
        #[inline]
        #[target_feature(enable = "avx2,fma")]
        pub unsafe fn $name($($operand: Self),*) -> Self {
            // SAFETY: the caller's promise.
            unsafe { Self(Pack::$name($($operand.0),*), Pack::$name($($operand.1),*)) }
        }
    )*};
}

impl<T: Ops> Packs<T> {
    on_both! {
        plus(a, b) minus(a, b) times(a, b) divide(a, b) mul_add(a, b, c)
        sqrt(a) negate(a) abs(a) min(a, b) max(a, b)
        equal(a, b) not_equal(a, b) less(a, b) less_or_equal(a, b) greater(a, b) greater_or_equal(a, b)
        select(mask, a, b) unless(mask, a) and(a, b) or(a, b) xor(a, b) invert(a)
    }

    operations! {
        splat(value: T) -> Self = Self(Pack::splat(value), Pack::splat(value));
        mask(holds: bool) -> Self = Self(Pack::mask(holds), Pack::mask(holds));
        load(from: *const T, gap: usize) -> Self = Self(Pack::load(from), Pack::load(from.add(gap)));
    }

    /// As [`Pack::between`].
    ///
    /// # Safety
    /// That of the type.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub unsafe fn between<const BYTES: i32>(low: Self, high: Self) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            Self(Pack::between::<BYTES>(low.0, high.0), Pack::between::<BYTES>(low.1, high.1))
        }
    }
}

impl Turn {
    /// The points from its first pack to its second.
    #[inline(always)]
    pub fn gap<T: Ops>(self) -> usize {
        if let Self::End { .. } = self { 0 } else { Pack::<T>::LANES }
    }

    /// Whether its store to a row that `streams` goes past the caches.
    #[inline(always)]
    pub fn streams(self, streams: bool) -> bool {
        matches!(self, Self::Streaming) && streams
    }

    /// A loop that `UPDATES` its rows must not store a point twice.
    ///
    /// # Safety
    /// That of [`Packs`]. If the row `streams`, it is abreast of that of [`in_turns`], and the thread calls
    /// `fence` before any other reads it.
    #[inline(always)]
    pub unsafe fn store<T: Ops, const UPDATES: bool>(
        self,
        packs: Packs<T>,
        to: *mut T,
        streams: bool,
    ) {
        // SAFETY: the caller's promise, and a whole turn of a row that is abreast starts a line.
        unsafe {
            match self {
                Self::End { repeated } if UPDATES => Pack::store_in_pages(
                    Pack::select(Pack::first(repeated), Pack::load(to), packs.0),
                    to,
                ),
                Self::End { .. } => Pack::store_in_pages(packs.0, to),
                _ if self.streams(streams) => {
                    Pack::stream(packs.0, to);
                    Pack::stream(packs.1, to.add(Pack::<T>::LANES));
                }
                _ => {
                    Pack::store(packs.0, to);
                    Pack::store(packs.1, to.add(Pack::<T>::LANES));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::run::ahead::Ahead;

    fn covers_every_row<T: Ops>() {
        let (soon, line) = (Ahead::along_j(1).run_from(0, 0, 1).0, LINE / size_of::<T>());
        let lanes = Pack::<T>::LANES;
        for (skew, len) in (0..line).flat_map(|skew| (lanes..100).map(move |len| (skew, len))) {
            let (next, ends, last_line) = (Cell::new(0), Cell::new(0), Cell::new(0));
            let row = std::ptr::without_provenance_mut::<T>(skew * size_of::<T>());
            in_turns::<T, true>(row, len, soon, true, |start, ahead, turn| {
                assert!(ahead == start && start >= last_line.get());
                let end = start + lanes + turn.gap::<T>();
                if let Turn::End { repeated } = turn {
                    assert!(repeated < lanes && next.replace(end) == start + repeated);
                    ends.set(ends.get() + 1);
                } else {
                    assert!(turn.streams(true) && (skew + start).is_multiple_of(line));
                    assert_eq!(next.replace(end), start);
                    last_line.set(end);
                }
            });
            assert!(next.get() == len && ends.get() <= 6, "{len} points from {skew}");
        }
    }

    #[test]
    fn turns_cover_a_row_in_order_and_only_its_ends_overlap() {
        covers_every_row::<f32>();
        covers_every_row::<f64>();
    }
}
