//! Prefetches and streaming stores, for fields that no cache holds.
//!
//! A row is then computed in chunks. Before each, the lines of a later one are prefetched; and its
//! results go through a small buffer to memory, which saves reading the lines that they replace.

use std::mem::MaybeUninit;

/// The usual points in a chunk.
pub(super) const CHUNK: i64 = 64;
/// Chunks end on multiples of this, and leave no remainder shorter than it.
const GRAIN: i64 = 16;
const LINE: usize = 64;

/// Where the chunk that starts at `start` ends, in a row that ends at `stop`.
#[inline(always)]
pub(super) fn chunk_end(start: i64, stop: i64) -> i64 {
    let end = (start + CHUNK + GRAIN / 2) & -GRAIN;
    if stop - end < GRAIN { stop } else { end }
}

/// Room for the longest chunk.
#[repr(align(64))]
pub struct Lane<T>(MaybeUninit<[T; (CHUNK + 2 * GRAIN) as usize]>);

impl<T> Lane<T> {
    #[inline(always)]
    #[expect(clippy::new_without_default)]
    pub fn new() -> Self {
        Self(MaybeUninit::uninit())
    }
}

/// A row that a kernel writes.
#[derive(Clone, Copy)]
pub struct Output<T> {
    row: *mut T,
    len: usize,
    streams: bool,
}

impl<T> Output<T> {
    #[inline(always)]
    pub fn new(row: *mut T, len: usize, streams: bool) -> Self {
        Self { row, len, streams }
    }

    /// # Safety
    /// The row is valid for writing, and nothing else refers to it. If it streams, it fits the lane
    /// and is not read.
    #[inline(always)]
    pub unsafe fn open(self, lane: &mut Lane<T>) -> &mut [MaybeUninit<T>] {
        let start = if self.streams { lane.0.as_mut_ptr().cast() } else { self.row };
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(start.cast(), self.len) }
    }

    /// # Safety
    /// All of what `open` gave has been written. The thread calls [`fence`] before any other reads
    /// the row.
    #[inline(always)]
    pub unsafe fn close(self, lane: &Lane<T>) {
        if self.streams {
            // SAFETY: the caller's promise, and that of `open`.
            unsafe { stream(lane.0.as_ptr().cast(), self.row.cast(), self.len * size_of::<T>()) }
        }
    }
}

/// # Safety
/// As for `copy_nonoverlapping`.
#[inline(always)]
unsafe fn stream(from: *const u8, to: *mut u8, bytes: usize) {
    let head = (to.addr().wrapping_neg() % LINE).min(bytes);
    let tail = head + (bytes - head) / LINE * LINE;
    // SAFETY: the three parts make up the bytes, and `to + head` is aligned if a line follows.
    unsafe {
        if head > 0 {
            copy_part(from, to, head);
        }
        let mut done = head;
        while done < tail {
            stream_line(from.add(done), to.add(done));
            done += LINE;
        }
        if tail < bytes {
            copy_part(from.add(tail), to.add(tail), bytes - tail);
        }
    }
}

/// # Safety
/// As for `copy_nonoverlapping`.
#[cold]
#[inline(never)]
unsafe fn copy_part(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { std::ptr::copy_nonoverlapping(from, to, bytes) }
}

/// # Safety
/// Both are valid for one line, and `to` starts one.
#[inline(always)]
unsafe fn stream_line(from: *const u8, to: *mut u8) {
    cfg_select! {
        all(target_arch = "x86_64", not(miri)) => {
            use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_stream_si128};
            for part in 0..LINE / size_of::<__m128i>() {
                // SAFETY: the caller's promise; every x86-64 processor has SSE2.
                unsafe { _mm_stream_si128(to.cast::<__m128i>().add(part), _mm_loadu_si128(from.cast::<__m128i>().add(part))) }
            }
        }
        _ => {
            // SAFETY: the caller's promise.
            unsafe { std::ptr::copy_nonoverlapping(from, to, LINE) }
        }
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

/// Asks for one chunk. The address need not be valid.
#[inline(always)]
pub(super) fn prefetch<T>(_chunk: *const T) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..CHUNK as usize * size_of::<T>() / LINE {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: a prefetch never faults, and every x86-64 processor has SSE.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(_chunk.wrapping_byte_add(line * LINE).cast()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_advance_and_fit_a_lane() {
        for start in -40..40 {
            for stop in start + 1..start + 200 {
                let end = chunk_end(start, stop);
                assert!(start < end && end <= stop);
                assert!((end - start) as usize <= size_of::<Lane<f64>>() / 8);
            }
        }
    }
}
