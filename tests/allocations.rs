//! Steady calls allocate nothing. It is a program of its own, as all calls share their scratch memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use stencil::prelude::*;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it leaves the work to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// It has a ring, whole columns and a reduction.
#[stencil]
fn busy(u: &Field<f64>, out: &mut Field<f64>) -> f64 {
    let flux = (u[J + 1] - u).exp();
    let mut sum = flux - flux[J - 1];
    for K in forward(1..) {
        sum += sum[K - 1];
    }
    out = sum[K.at(K.len() - 1)];
    reduce::max(out)
}

#[test]
fn a_repeated_call_allocates_nothing() {
    let u = Field::zeros([40, 30, 20], [0, 1, 0]);
    let mut out = u.zeros_like();
    let mut allocations = || {
        let before = ALLOCATIONS.get();
        busy(&u, &mut out).unwrap();
        ALLOCATIONS.get() - before
    };
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        assert!(allocations() > 0);
        assert_eq!([allocations(), allocations(), allocations()], [0; 3]);
    });
}
