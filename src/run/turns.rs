//! Runs a row in packs, a cache line at each turn.
//!
//! Unlike a block, a turn is short enough to ask for single lines, and it stores its results where they
//! belong. A row's ends are whole packs too.

use stencil_core::scalar::Ops;

use super::ahead::Soon;
use super::isa::opaque;
use super::kernel::select;
use super::pack::Pack;
use crate::field::LINE;

/// Where in its row a pack lies, and how it is stored.
#[derive(Clone, Copy)]
pub enum Turn {
    /// In a line that the row has whole.
    Within,
    /// The same, in a row of which some output streams.
    Streaming,
    /// At an end. The pack before it has had its first lanes too.
    End { repeated: usize },
}

/// Covers `0..len` with calls of `pack(start, turn)`. Before each line of `row`, it calls
/// `fetch(ahead, turn)`, where `ahead` is how far the prefetches have come.
///
/// The row has a pack or more.
#[inline(always)]
pub fn in_turns<T: Ops, const MAY_STREAM: bool>(
    row: *mut T,
    len: usize,
    soon: Soon,
    streams: bool,
    fetch: impl Fn(usize, Turn),
    pack: impl Fn(usize, Turn),
) {
    let (lanes, line) = (Pack::<T>::LANES, LINE / size_of::<T>());
    let (mut done, [mut end, last]) = (0, whole_lines(row, len));
    loop {
        while done < end {
            let start = Ord::min(done, end - lanes);
            let turn = Turn::End { repeated: done - start };
            fetch(soon.paced(start), turn);
            pack(start, turn);
            done = start + lanes;
        }
        let (mut ahead, step) = (soon.paced(done), soon.paced(line));
        // A test of `streams` at each store would cost a tenth.
        macro_rules! lines {
            ($turn:expr) => {
                while done < last {
                    fetch(ahead, $turn);
                    pack(done, $turn);
                    pack(done + lanes, $turn);
                    // Otherwise LLVM advances a pointer for each row.
                    done = opaque((done + line) as i64) as usize;
                    ahead = opaque((ahead + step) as i64) as usize;
                }
            };
        }
        if const { MAY_STREAM } && streams { lines!(Turn::Streaming) } else { lines!(Turn::Within) }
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

impl Turn {
    /// Whether this store to a row that `streams` goes past the caches.
    #[inline(always)]
    pub fn streams(self, streams: bool) -> bool {
        matches!(self, Self::Streaming) && streams
    }

    /// # Safety
    /// That of [`Pack`]. If its row `streams`, that is abreast of the row of [`in_turns`], and the thread
    /// calls `fence` before any other reads it.
    #[inline(always)]
    pub unsafe fn store<T: Ops>(self, pack: Pack<T>, to: *mut T, streams: bool) {
        // SAFETY: the caller's promise, and a pack within a line is aligned.
        unsafe { if self.streams(streams) { Pack::stream(pack, to) } else { Pack::store(pack, to) } }
    }

    /// What a loop must store, if its results change when it repeats a point.
    ///
    /// # Safety
    /// That of [`Pack`].
    #[inline(always)]
    pub unsafe fn once<T: Ops>(self, pack: Pack<T>, to: *mut T) -> Pack<T> {
        let Self::End { repeated } = self else { return pack };
        // SAFETY: the caller's promise.
        unsafe { Pack::select(Pack::first(repeated), Pack::load(to), pack) }
    }
}

/// Whether two rows start at the same place in their cache lines.
#[inline(always)]
pub fn are_abreast<T>(a: *mut T, b: *mut T) -> bool {
    (a.addr() ^ b.addr()).is_multiple_of(LINE)
}
