//! Memory that touches a page which cannot be read or written.

use region::Protection;

/// The end of some bytes that touches a guard page. The other has one less than a page away.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flush {
    Start,
    End,
}

/// Values between two guard pages.
pub struct Guarded<T> {
    start: *mut T,
    len: usize,
    _pages: region::Allocation,
}

impl<T: Copy> Guarded<T> {
    pub fn new(values: &[T], flush: Flush) -> Self {
        let (page, bytes) = (region::page::size(), size_of_val(values));
        let usable = bytes.next_multiple_of(page).max(page);
        let mut pages =
            region::alloc(usable + 2 * page, Protection::NONE).expect("there is memory");
        let first = pages.as_mut_ptr::<u8>().wrapping_add(page);
        let start =
            first.wrapping_add(if flush == Flush::End { usable - bytes } else { 0 }).cast::<T>();
        // SAFETY: these pages are ours alone, and the values fit in them. `start` is aligned, as a
        // page and `bytes` are multiples of the alignment.
        unsafe {
            region::protect(first, usable, Protection::READ_WRITE).expect("the pages are mapped");
            start.copy_from_nonoverlapping(values.as_ptr(), values.len());
        }
        Self { start, len: values.len(), _pages: pages }
    }

    /// Valid for as long as `self` lives, wherever that is moved.
    pub fn as_raw(&self) -> *mut [T] {
        std::ptr::slice_from_raw_parts_mut(self.start, self.len)
    }

    pub fn as_slice(&self) -> &[T] {
        // SAFETY: `new` initialised them, and whoever writes through `as_raw` keeps `self` private.
        unsafe { &*self.as_raw() }
    }
}
