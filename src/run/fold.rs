//! The loops of reductions. Their order is fixed, so that sums do not depend on the machine.

use stencil_core::scalar::Ops;

/// The partial results along I. Point `n` of a row goes to number `n % LANES`.
const LANES: usize = 16;

/// Combines a whole row of the domain into one value. Unless the result `is_ordered`, the lanes are
/// combined in halves, which is quicker.
///
/// # Safety
/// `source` is valid for reading `len` values that are `step` apart, and `target` for reading and
/// writing one.
#[inline(always)]
pub unsafe fn fold_row<T: Ops>(
    source: *const T,
    step: usize,
    target: *mut T,
    len: usize,
    identity: T,
    is_ordered: bool,
    combine: impl Fn(T, T) -> T,
) {
    let mut lanes = [identity; LANES];
    let whole = len - len % LANES;
    // SAFETY: the caller's promise; each call stays within the row, and within the lanes.
    unsafe {
        for start in (0..whole).step_by(LANES) {
            for (lane, partial) in lanes.iter_mut().enumerate() {
                *partial = combine(*partial, T::load(source.add((start + lane) * step)));
            }
        }
        let mut rest = lanes;
        for n in whole..len {
            let partial = rest.as_mut_ptr().add(n - whole);
            *partial = combine(*partial, T::load(source.add(n * step)));
        }
        let mut count = LANES;
        while count > 1 && !is_ordered {
            count /= 2;
            (0..count).for_each(|lane| rest[lane] = combine(rest[lane], rest[lane + count]));
        }
        *target = rest.into_iter().take(count).fold(T::load(target), combine);
    }
}

/// Combines each point of a row into the same point of another.
///
/// # Safety
/// `source` is valid for reading `len` values, and `target` for reading and writing as many.
#[inline(always)]
pub unsafe fn fold_rows<T: Ops>(
    source: *const T,
    target: *mut T,
    len: usize,
    combine: impl Fn(T, T) -> T,
) {
    for n in 0..len {
        // SAFETY: the caller's promise.
        unsafe { *target.add(n) = combine(T::load(target.add(n)), T::load(source.add(n))) }
    }
}
