//! Zeroed, aligned memory for fields and scratch space.

use std::alloc;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::{MmapMut, MmapRaw};

use crate::run::program;

/// The bytes in a cache line.
pub(crate) const LINE: usize = 64;
/// Addresses this many bytes apart compete for one set of the first-level cache.
pub(super) const CACHE_PERIOD: usize = 4096;
/// Intel's cores take a load to need an earlier store that lies a multiple of this away in physical
/// memory. With huge pages that can hold for a whole loop, which then takes up to four times as long.
pub(super) const STORE_PERIOD: usize = 1 << 20;
const HUGE_PAGE: usize = 2 << 20;
/// Smaller allocations are not worth the bytes that staggering skips.
const STAGGER_FROM: usize = 16 * CACHE_PERIOD;
/// Staggering skips at most one part in this many of a mapping.
const LENGTH_PER_STAGGER: usize = 32;

/// Bytes that start on a cache line and are zero at first.
///
/// Large ones take no physical memory until they are touched.
pub(crate) struct Memory {
    start: *mut u8,
    len: usize,
    _owner: Owner,
}

// SAFETY: it owns plain bytes, which any thread may free.
unsafe impl Send for Memory {}
// SAFETY: `&Memory` gives only a raw pointer, whose user answers for data races.
unsafe impl Sync for Memory {}

enum Owner {
    Heap(NonNull<u8>, alloc::Layout),
    Mapping { _map: MmapRaw },
    Moved,
}

impl Drop for Memory {
    fn drop(&mut self) {
        if program::has_deferred_work() {
            let _owner = std::mem::replace(&mut self._owner, Owner::Moved);
            program::keep_alive(Self { _owner, ..*self });
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        if let Self::Heap(base, layout) = *self {
            // SAFETY: `base` was allocated with `layout`, and has no other owner.
            unsafe { alloc::dealloc(base.as_ptr(), layout) }
        }
    }
}

impl Memory {
    /// Panics if the system has no such memory.
    #[cfg(test)]
    fn zeroed(bytes: usize) -> Self {
        match Self::try_zeroed(bytes) {
            Some(memory) => memory,
            None => panic!("cannot allocate {bytes} bytes"),
        }
    }

    pub(crate) fn try_zeroed(bytes: usize) -> Option<Self> {
        if bytes >= HUGE_PAGE && cfg!(all(any(unix, windows), not(miri))) {
            Self::mapped(bytes)
        } else if bytes >= STAGGER_FROM {
            Self::on_heap(bytes, CACHE_PERIOD, next_stagger(0))
        } else {
            Self::on_heap(bytes, LINE, 0)
        }
    }

    /// Valid for reading and writing [`Self::len`] bytes, wherever `self` is moved.
    pub(crate) fn as_ptr(&self) -> *mut u8 {
        self.start
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    fn on_heap(len: usize, alignment: usize, stagger: usize) -> Option<Self> {
        // Aligned by hand: asked for an alignment, the allocator writes the zeros itself.
        let layout = alloc::Layout::array::<u8>(len.checked_add(alignment + stagger)?).ok()?;
        // SAFETY: the size is at least `alignment`, so not zero.
        let base = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        let skipped = distance_to(alignment, base.as_ptr()) + stagger;
        Some(Self {
            start: base.as_ptr().wrapping_add(skipped),
            len,
            _owner: Owner::Heap(base, layout),
        })
    }

    fn mapped(len: usize) -> Option<Self> {
        let stagger = next_stagger(STORE_PERIOD.min(len / LENGTH_PER_STAGGER));
        let map = MmapRaw::from(MmapMut::map_anon(len.checked_add(HUGE_PAGE + stagger)?).ok()?);
        let aligned = distance_to(HUGE_PAGE, map.as_mut_ptr());
        #[cfg(target_os = "linux")]
        {
            // The tail keeps small pages, so no memory is wasted. A kernel may decline the advice.
            let whole_pages = (stagger + len) / HUGE_PAGE * HUGE_PAGE;
            let _ = map.advise_range(memmap2::Advice::HugePage, aligned, whole_pages);
        }
        Some(Self {
            start: map.as_mut_ptr().wrapping_add(aligned + stagger),
            len,
            _owner: Owner::Mapping { _map: map },
        })
    }
}

fn distance_to(alignment: usize, from: *mut u8) -> usize {
    from.addr().wrapping_neg() % alignment
}

fn next_stagger(range: usize) -> usize {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    stagger(COUNT.fetch_add(1, Ordering::Relaxed), range)
}

/// Bytes to skip, so that the same point of successive fields falls in different cache sets, and in
/// different pages of `range` bytes.
fn stagger(number: usize, range: usize) -> usize {
    // Odd, so that every place has its turn; near 1 / φ² of them, so that neighbours stay far apart.
    let (line, part) = (number.wrapping_mul(23) % 64, number.wrapping_mul(97) % 256);
    part * (range / CACHE_PERIOD) / 256 * CACHE_PERIOD + line * LINE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_aligned_zeroed_and_writable() {
        for len in [0, 1, 100, STAGGER_FROM, HUGE_PAGE - 1, HUGE_PAGE + 1] {
            let memory = Memory::zeroed(len);
            assert_eq!((memory.as_ptr().addr() % LINE, memory.len()), (0, len));
            // SAFETY: these are the memory's own bytes, and nothing else refers to them.
            let bytes = unsafe { std::slice::from_raw_parts_mut(memory.as_ptr(), len) };
            assert!(*bytes == *vec![0; len]);
            bytes.fill(1);
        }
    }

    #[test]
    fn large_allocations_start_in_different_cache_sets() {
        for len in [STAGGER_FROM, HUGE_PAGE] {
            let all = [(); 4].map(|()| Memory::zeroed(len));
            let sets = all.each_ref().map(|one| one.as_ptr().addr() % CACHE_PERIOD);
            // Other tests allocate meanwhile, so two of the four may coincide.
            assert!(sets.iter().any(|&set| set != sets[0]), "{sets:?}");
        }
    }

    #[test]
    fn successive_fields_start_pages_apart() {
        for range in [HUGE_PAGE / LENGTH_PER_STAGGER, STORE_PERIOD] {
            for (number, further) in (0..300).flat_map(|number| [1, 2, 3].map(|by| (number, by))) {
                let [own, other] = [number, number + further].map(|one| stagger(one, range));
                assert!(own < range && own.abs_diff(other) > range / 16, "{own} and {other}");
            }
        }
    }

    #[test]
    fn too_much_is_none() {
        assert!(Memory::try_zeroed(usize::MAX).is_none());
        assert!(Memory::try_zeroed(isize::MAX as usize).is_none());
    }
}
