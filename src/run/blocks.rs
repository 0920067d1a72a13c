//! Cuts a row into blocks of a fixed length.
//!
//! The loop over a block has no remainder. Before it, the same block of a later row is prefetched;
//! and its results may go straight to memory, which saves reading the lines that they replace.

use std::mem::MaybeUninit;

use super::isa::opaque;
use super::kernel::Fault;
use crate::field::LINE;

/// The points in a block.
pub const BLOCK: usize = 32;

/// Covers `0..len` with calls of `block(start)` and of `part(start, len)`. Blocks start on the
/// cache lines of `row`.
#[inline(always)]
pub fn in_blocks<const VECTOR: usize, T>(
    row: *mut T,
    len: usize,
    part: impl Fn(usize, usize) -> Option<Fault>,
    block: impl Fn(usize) -> Option<Fault>,
) -> Option<Fault> {
    // Few processors are left without AVX2, so their copy is kept quick to compile.
    if const { VECTOR < 32 && cfg!(target_arch = "x86_64") } {
        return part(0, len);
    }
    let to_line = row.addr().wrapping_neg() % LINE / size_of::<T>();
    let (mut done, mut next) = (0, if len >= 2 * BLOCK { to_line } else { 0 });
    loop {
        // Both ends share one copy of `part`, and the remainder tells LLVM that it is short.
        let fault = part(done, next % BLOCK);
        if fault.is_some() {
            return fault;
        }
        done += next % BLOCK;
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
    /// Stores the block at `start` of `row`; and unless that `streams`, prefetches one at `soon`.
    ///
    /// # Safety
    /// The lane is full, and the block is valid for writing. The thread calls [`fence`] before any
    /// other reads it. The processor has vectors of `VECTOR` bytes.
    #[inline(always)]
    pub unsafe fn store<const VECTOR: usize>(
        &self,
        row: *mut T,
        start: usize,
        soon: *mut T,
        streams: bool,
    ) {
        let (from, to) = (self.0.as_ptr().cast::<u8>(), row.wrapping_add(start).cast::<u8>());
        let bytes = BLOCK * size_of::<T>();
        if streams & (to.addr() | bytes).is_multiple_of(LINE) {
            let mut done = 0;
            while done < bytes {
                // SAFETY: the caller's promise, and the block is made of whole lines.
                unsafe { stream::<VECTOR>(from.add(done), to.add(done)) };
                done += VECTOR;
            }
        } else {
            prefetch(soon, 0);
            // SAFETY: the caller's promise.
            unsafe { from.copy_to_nonoverlapping(to, bytes) }
        }
    }
}

/// Copies one vector past the caches. An SSE store among wider instructions would stall them.
///
/// # Safety
/// Both are valid for `VECTOR` bytes, and `to` is aligned to that. The processor has such vectors.
#[inline(always)]
unsafe fn stream<const VECTOR: usize>(from: *const u8, to: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe {
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        {
            use std::arch::x86_64::*;
            if const { VECTOR == 64 } {
                return _mm512_stream_si512(to.cast(), _mm512_loadu_si512(from.cast()));
            } else if const { VECTOR == 32 } {
                return _mm256_stream_si256(to.cast(), _mm256_loadu_si256(from.cast()));
            }
        }
        from.copy_to_nonoverlapping(to, VECTOR);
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

/// The address need not be valid.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch_line<T>(address: *mut T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn parts_and_blocks_cover_a_row_once_and_in_order() {
        for (skew, len) in (0..LINE).flat_map(|skew| (0..200).map(move |len| (skew, len))) {
            let next = Cell::new(0);
            let cover = |start, len| {
                assert_eq!(next.replace(start + len), start);
                None
            };
            let row = std::ptr::without_provenance_mut::<u8>(skew);
            in_blocks::<64, _>(row, len, cover, |start| cover(start, BLOCK));
            assert_eq!(next.get(), len);
        }
    }
}
