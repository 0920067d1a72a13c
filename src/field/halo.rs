//! Boundary fills on the host.

use std::ops::Range;
use std::slice;

use stencil_core::scalar::{Ops, ScalarType};

use super::block::{Block, Threads, second_axis};
use crate::boundary::{Faces, Pattern, Rule};
use crate::{Axes, Element, FieldRef};

/// Reaching the ends of a row costs about as much as copying this many scalars.
const ROW_COST: usize = 16;
/// The ends of so many rows stay in the first cache while each point of the halo is filled in turn.
const ROWS_AT_ONCE: usize = 32;

/// Fills the points of `within`, which is whole along the field's first axis if that is filled.
pub(super) fn fill_within<T: Element, A: Axes>(
    field: &mut FieldRef<T, A>,
    faces: Faces,
    rule: Rule<T>,
    within: Block,
) {
    let layout = *field.layout();
    let within = within.intersect(&layout.stored());
    for &axis in A::INDICES {
        let (stored, size) = (within.range(axis), layout.shape[axis] as isize);
        let [low, high] = faces[axis];
        let sides = [
            if low { stored.start..stored.end.min(0) } else { 0..0 },
            if high { size.max(stored.start)..stored.end } else { 0..0 },
        ];
        if sides.iter().all(Range::is_empty) {
            continue;
        }
        match rule {
            Rule::Constant(value) => {
                for side in sides.into_iter().filter(|side| !side.is_empty()) {
                    field.assign(Threads::Crew, within.with(axis, side), move |_| value);
                }
            }
            Rule::Copy(pattern) => continue_interior(field, within, axis, sides, pattern, None),
            Rule::Signed(pattern, sign) => {
                continue_interior(field, within, axis, sides, pattern, Some(sign));
            }
        }
    }
}

/// Fills `sides`, which lie in the halo along `axis`, from the interior.
fn continue_interior<T: Element, A: Axes>(
    field: &mut FieldRef<T, A>,
    stored: Block,
    axis: usize,
    sides: [Range<isize>; 2],
    pattern: Pattern,
    sign: Option<T>,
) {
    let field = &*field;
    let size = field.layout().shape[axis] as isize;
    assert!(size as usize >= pattern.points_needed());
    for component in 0..T::COMPONENTS {
        let sign = sign.map(|sign| sign.components()[component]);
        let source = |position| {
            let (source, is_reversed) = pattern.source(position, size);
            (source, sign.filter(|_| is_reversed))
        };
        if axis == A::INDICES[0] {
            let cost = ROW_COST + sides[0].len() + sides[1].len();
            let mut next = [0; 3];
            next[second_axis::<A>()] = 1;
            let stride = field.layout().offset(next);
            stored.with(axis, 0..1).for_each_run_across::<A>(cost, |position, rows| {
                let first = field.address(position, component);
                for start in (0..rows as isize).step_by(ROWS_AT_ONCE) {
                    let rows = start..(rows as isize).min(start + ROWS_AT_ONCE as isize);
                    for target in sides.iter().cloned().flatten() {
                        let (source, sign) = source(target);
                        for row in rows.clone().map(|row| first.wrapping_offset(row * stride)) {
                            // SAFETY: both positions are stored in this row, which only this visit has.
                            unsafe { *row.offset(target) = signed(*row.offset(source), sign) };
                        }
                    }
                }
            });
            continue;
        }
        for side in sides.clone() {
            let slab = stored.with(axis, side);
            slab.for_each_run::<A>(Threads::Crew, 1, |mut position, len| {
                let to = field.address(position, component);
                let sign;
                (position[axis], sign) = source(position[axis]);
                let from = field.address(position, component);
                // SAFETY: both runs are stored. `from` is in the interior along `axis`, which no
                // visit writes; `to` is in the halo, and only this visit has it.
                let (from, to) = unsafe {
                    (slice::from_raw_parts(from, len), slice::from_raw_parts_mut(to, len))
                };
                copy_run(from, to, sign);
            });
        }
    }
}

fn copy_run<S: Ops>(from: &[S], to: &mut [S], sign: Option<S>) {
    if sign.is_none() {
        return to.copy_from_slice(from);
    }
    for (to, &from) in to.iter_mut().zip(from) {
        *to = signed(from, sign);
    }
}

#[inline]
fn signed<S: Ops>(value: S, sign: Option<S>) -> S {
    match sign {
        None => value,
        Some(sign) if S::TYPE == ScalarType::Bool => S::and(sign, value),
        Some(sign) => S::times(sign, value),
    }
}
