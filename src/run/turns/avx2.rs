//! Turns of two packs, which take each operation together, so that one is worked on while the other waits.

use stencil_core::scalar::Ops;

use super::{Packs, Turn};
use crate::field::LINE;
use crate::run::ahead::Soon;
use crate::run::isa::opaque;
use crate::run::kernel::select;
use crate::run::pack::Pack;
use crate::run::reals::{Reals, operations};

/// An end lies within its row, and may repeat some points of the turn before. Its second pack repeats the
/// first, and is never stored.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TwoPacks<T>(Pack<T>, Pack<T>);

macro_rules! on_both {
    ($($name:ident($($operand:ident),*))*) => {
        operations! {
            "avx2,fma";
            $($name($($operand: Self),*) -> Self = Self(Pack::$name($($operand.0),*), Pack::$name($($operand.1),*));)*
        }
    };
}

impl<T: Ops> Reals<T> for TwoPacks<T> {
    on_both! {
        plus(a, b) minus(a, b) times(a, b) divide(a, b) mul_add(a, b, c) sqrt(a)
        equal(a, b) not_equal(a, b) less(a, b) less_or_equal(a, b) greater(a, b) greater_or_equal(a, b)
        select(mask, a, b) unless(mask, a) and(a, b) or(a, b) xor(a, b)
    }

    operations! {
        "avx2,fma";
        splat(value: T) -> Self = Self(Pack::splat(value), Pack::splat(value));
        mask(holds: bool) -> Self = Self(Pack::mask(holds), Pack::mask(holds));
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn between<const BYTES: i32>(low: Self, high: Self) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            Self(Pack::between::<BYTES>(low.0, high.0), Pack::between::<BYTES>(low.1, high.1))
        }
    }
}

impl<T: Ops> Packs<T> for TwoPacks<T> {
    const SHORTEST: usize = Pack::<T>::LANES;

    #[inline(always)]
    fn in_turns<const MAY_STREAM: bool, const FETCHED: usize>(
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
                work(start, soon.paced(start), Turn::End { first: done - start, end: lanes });
                done = start + lanes;
            }
            let (mut ahead, step) = (soon.paced(done), soon.paced(line));
            // One loop that tested `streams` at each store would be a tenth slower.
            macro_rules! lines {
                ($turn:expr) => {
                    while done < last {
                        work(done, ahead, $turn);
                        done = opaque(soon.brake.hold::<FETCHED>((done + line) as i64)) as usize;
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

    #[inline(always)]
    unsafe fn load(from: *const T, turn: Turn) -> Self {
        let gap = if turn.is_whole() { Pack::<T>::LANES } else { 0 };
        // SAFETY: the caller's promise, and the turn lies within its row.
        unsafe { Self(Pack::load(from), Pack::load(from.add(gap))) }
    }

    #[inline(always)]
    unsafe fn store<const UPDATES: bool>(packs: Self, to: *mut T, turn: Turn, streams: bool) {
        // SAFETY: the caller's promise, and a whole turn of a row that is abreast starts a line.
        unsafe {
            match turn {
                Turn::End { first, .. } if UPDATES => Pack::store_in_pages(
                    Pack::select(Pack::first(first), Pack::load(to), packs.0),
                    to,
                ),
                Turn::End { .. } => Pack::store_in_pages(packs.0, to),
                _ if turn.streams(streams) => {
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
