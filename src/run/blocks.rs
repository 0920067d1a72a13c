//! Cuts a row into blocks of a fixed length.
//!
//! The loop over a block has no remainder. Before it, the same block of a later row is prefetched;
//! and its results may go straight to memory, which saves reading the lines that they replace.

use std::mem::MaybeUninit;

use super::isa::{Width, opaque};
use super::kernel::Fault;
use crate::field::LINE;

/// The points in a block.
pub const BLOCK: usize = 32;

/// An end of a row is lengthened by fewer points than this.
const OVERLAP: usize = 16;

/// Covers `0..len` with calls of `block(start)` and of `part(start, len, spared)`. Blocks start on
/// the cache lines of `row`.
///
/// If parts `may_overlap` the blocks, they are made whole vectors, which is quicker than a few single
/// points. The overlap lies in the `OVERLAP` points from `spared` on, and the part must leave each
/// output there with the result of one run.
#[inline(always)]
pub fn in_blocks<W: Width, T>(
    row: *mut T,
    len: usize,
    may_overlap: bool,
    part: impl Fn(usize, usize, Option<usize>) -> Option<Fault>,
    block: impl Fn(usize) -> Option<Fault>,
) -> Option<Fault> {
    // Few processors are left without AVX2, so their copy is kept quick to compile.
    if const { W::BYTES < 32 && cfg!(target_arch = "x86_64") } {
        return part(0, len, None);
    }
    let lanes = const {
        if W::BYTES / size_of::<T>() < OVERLAP { W::BYTES / size_of::<T>() } else { OVERLAP }
    };
    let to_line = row.addr().wrapping_neg() % LINE / size_of::<T>();
    let (mut done, mut next) = (0, if len >= 2 * BLOCK { to_line % BLOCK } else { 0 });
    loop {
        if next > 0 {
            let (mut start, mut count, mut spared) = (done, next, None);
            if next % lanes > 1 && may_overlap && len >= 2 * BLOCK {
                count = next.next_multiple_of(lanes);
                (start, spared) = match done {
                    0 => (0, Some(next)),
                    _ => (len - count, Some(done - OVERLAP)),
                };
            }
            // Both ends share one copy of `part`, and the bound tells LLVM that it is short.
            let fault = part(start, Ord::min(count, BLOCK), spared);
            if fault.is_some() {
                return fault;
            }
            done += next;
        }
        while len - done >= BLOCK {
            let fault = block(opaque(done as i64) as usize);
            if fault.is_some() {
                return fault;
            }
            done += BLOCK;
        }
        next = len - done;
        if next == 0 {
            return None;
        }
    }
}

/// A copy of the points of a row that a part would spoil, if it updates any row in place.
pub struct Spared<T>(*mut [T; OVERLAP], MaybeUninit<[T; OVERLAP]>);

impl<T> Spared<T> {
    /// # Safety
    /// The points are valid for reading and writing, until [`Self::put_back`].
    #[inline(always)]
    pub unsafe fn new(row: *mut T, start: Option<usize>) -> Self {
        let Some(start) = start else { return Self(std::ptr::null_mut(), MaybeUninit::uninit()) };
        let points = row.wrapping_add(start).cast::<[T; OVERLAP]>();
        // SAFETY: the caller's promise.
        Self(points, unsafe { points.cast::<MaybeUninit<[T; OVERLAP]>>().read() })
    }

    #[inline(always)]
    pub fn put_back(self) {
        if !self.0.is_null() {
            // SAFETY: the promise of `new`.
            unsafe { self.0.cast::<MaybeUninit<[T; OVERLAP]>>().write(self.1) }
        }
    }
}

/// The points `start..start + len` of a row that is written.
///
/// # Safety
/// They are valid for writing, and nothing else refers to them.
#[inline(always)]
pub unsafe fn open<'a, T>(row: *mut T, start: usize, len: usize) -> &'a mut [MaybeUninit<T>] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(row.add(start).cast(), len) }
}

/// Values on their way to or from a row.
#[repr(align(64))]
pub struct Lane<T, const N: usize>(pub [MaybeUninit<T>; N]);

impl<T, const N: usize> Lane<T, N> {
    pub const EMPTY: Self = Self([const { MaybeUninit::uninit() }; N]);

    #[inline(always)]
    pub fn row(&mut self) -> *mut T {
        self.0.as_mut_ptr().cast()
    }
}

impl<T> Lane<T, BLOCK> {
    /// Stores the block at `start` of `row`.
    ///
    /// # Safety
    /// The lane is full, and the block is valid for writing. The thread calls [`fence`] before any
    /// other reads it. The processor has vectors of `W::BYTES` bytes.
    #[inline(always)]
    pub unsafe fn store<W: Width>(&self, row: *mut T, start: usize, streams: bool) {
        let (from, to) = (self.0.as_ptr().cast::<u8>(), row.wrapping_add(start).cast::<u8>());
        let bytes = BLOCK * size_of::<T>();
        if streams & (to.addr() | bytes).is_multiple_of(LINE) {
            let mut done = 0;
            while done < bytes {
                // SAFETY: the caller's promise, and the block is made of whole lines.
                unsafe { stream::<W>(from.add(done), to.add(done)) };
                done += W::BYTES;
            }
        } else {
            // SAFETY: the caller's promise.
            unsafe { from.copy_to_nonoverlapping(to, bytes) }
        }
    }
}

/// Copies one vector past the caches. An SSE store among wider instructions would stall them.
///
/// # Safety
/// Both are valid for `W::BYTES` bytes, and `to` is aligned to that. The processor has such vectors.
#[inline(always)]
unsafe fn stream<W: Width>(from: *const u8, to: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe {
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        {
            use std::arch::x86_64::*;
            if const { W::BYTES == 64 } {
                return _mm512_stream_si512(to.cast(), _mm512_loadu_si512(from.cast()));
            } else if const { W::BYTES == 32 } {
                return _mm256_stream_si256(to.cast(), _mm256_loadu_si256(from.cast()));
            }
        }
        from.copy_to_nonoverlapping(to, W::BYTES);
    }
}

/// Orders this thread's streaming stores before its later stores.
pub(super) fn fence() {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

/// Asks for the block at `start` of a row.
#[inline(always)]
pub fn prefetch<T>(row: *mut T, start: usize) {
    let mut done = 0;
    while done < BLOCK * size_of::<T>() {
        prefetch_line(row.wrapping_add(start).wrapping_byte_add(done));
        done += LINE;
    }
}

/// Asks for the lines that a row's blocks leave out, where its halo is.
#[inline(always)]
pub fn prefetch_ends<T>(row: *mut T, len: usize, looks_back: bool) {
    if looks_back {
        prefetch_line(row.wrapping_byte_sub(LINE / 2));
    }
    prefetch_line(row.wrapping_add(len - 1));
}

/// Asks for a later line of the same row, or of the next. Further ones would crowd the first cache.
#[inline(always)]
pub fn prefetch_near<T>(address: *mut T) {
    const LINES_AHEAD: usize = 6;
    prefetch_line(address.wrapping_byte_add(LINES_AHEAD * LINE));
}

/// Into the second cache, as the first can wait for far fewer lines at once. The address need not be valid.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch_line<T>(address: *mut T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::run::isa::Bytes;

    #[test]
    fn parts_and_blocks_cover_a_row_once_and_in_order() {
        for (skew, len) in (0..LINE).flat_map(|skew| (0..200).map(move |len| (skew, len))) {
            let next = Cell::new(0);
            let cover = |start, len| {
                assert_eq!(next.replace(start + len), start);
                None
            };
            let row = std::ptr::without_provenance_mut::<u8>(skew);
            let part = |start, len, _| cover(start, len);
            in_blocks::<Bytes<64>, _>(row, len, false, part, |start| cover(start, BLOCK));
            assert_eq!(next.get(), len);
        }
    }

    #[test]
    fn overlapping_ends_are_whole_vectors_and_update_each_point_once() {
        for (skew, len) in (0..16).flat_map(|skew| (0..200).map(move |len| (skew, len))) {
            let mut counts = vec![0_u32; len];
            let points = counts.as_mut_ptr();
            let add = |start, count| {
                assert!(start + count <= len);
                // SAFETY: they are in `counts`.
                (start..start + count).for_each(|n| unsafe { *points.add(n) += 1 });
                None
            };
            let part = |start, count, spared: Option<usize>| {
                assert!(len < 2 * BLOCK || count % 16 <= 1);
                assert!(spared.is_none_or(|first| first + OVERLAP <= len));
                // SAFETY: as just asserted.
                let spared = unsafe { Spared::new(points, spared) };
                add(start, count);
                spared.put_back();
                None
            };
            let row = std::ptr::without_provenance_mut::<u32>(4 * skew);
            in_blocks::<Bytes<64>, _>(row, len, true, part, |start| add(start, BLOCK));
            assert_eq!(counts, vec![1; len]);
        }
    }
}
