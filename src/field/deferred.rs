//! Boundary fills, sources and receivers as work that a program can tile with its stencils.

use stencil_core::geometry::{self, Axis, Interval};

use super::block::Block;
use super::halo::fill_within;
use super::reference::Header;
use crate::axes::widen;
use crate::boundary::{Faces, Pattern, Rule};
use crate::run::program::{self, PointWork, Touch};
use crate::{Axes, Element, Error, FieldRef, Host, IJ};

/// A field that deferred work uses. A program keeps its memory alive and undisturbed until then.
#[derive(Clone, Copy)]
struct Kept<T, A>(Header<T, A, Host>);

impl<T: Element, A: Axes> Kept<T, A> {
    fn new(field: &FieldRef<T, A>) -> Self {
        // SAFETY: the header is lent only to deferred work, whose tiles never share a point that
        // one of them writes.
        Self(unsafe { Header::from_raw(field.raw()) })
    }

    fn work(
        self,
        name: &'static str,
        area: geometry::Block,
        offsets: geometry::Block,
        writes: bool,
        run: impl Fn(Self, Block) + Sync + 'static,
    ) -> PointWork {
        let field = self.0.lend();
        let axes = geometry::Axes::such_that(|axis| A::INDICES.contains(&(axis as usize)));
        let touch = |component| Touch {
            memory: field.address([0; 3], component).addr(),
            axes,
            stored: wide(field.layout().stored()),
            element: size_of::<T::Scalar>() as i64,
            offsets,
            writes,
        };
        let run = move |tile: &geometry::Block| {
            let tile = tile.intersect(&area).0;
            run(
                self,
                Block {
                    start: tile.map(|along| along.start as isize),
                    len: tile.map(|along| along.len() as usize),
                },
            );
        };
        PointWork {
            name,
            splits: axes,
            area,
            touches: (0..T::COMPONENTS).map(touch).collect(),
            records: None,
            run: Box::new(run),
        }
    }
}

fn wide(block: Block) -> geometry::Block {
    geometry::Block(
        [0, 1, 2].map(|axis| {
            Interval::new(block.range(axis).start as i64, block.range(axis).end as i64)
        }),
    )
}

pub(crate) fn fill_halo<T: Element, A: Axes>(
    field: &mut FieldRef<T, A>,
    faces: Faces,
    rule: Rule<T>,
) -> Result<(), Error> {
    let (layout, stored) = (*field.layout(), field.layout().stored());
    if !program::may_defer(&[field.raw()])? {
        fill_within(field, faces, rule, stored);
        return Ok(());
    }
    for axis in Axis::ALL.into_iter().filter(|&axis| layout.below[axis] > 0) {
        let (halo, size) = (layout.below[axis] as i64, layout.shape[axis] as i64);
        let reach = match rule {
            Rule::Constant(_) => 0,
            Rule::Copy(pattern) | Rule::Signed(pattern, _) => pattern.reach(halo),
        };
        let is_whole =
            axis as usize == A::INDICES[0] || matches!(rule, Rule::Copy(Pattern::Periodic));
        let parts = match is_whole {
            true => vec![(faces[axis], wide(stored)[axis], Interval::ALL)],
            false => vec![
                ([faces[axis][0], false], Interval::new(-halo, 0), Interval::new(0, reach + 1)),
                (
                    [false, faces[axis][1]],
                    Interval::new(size, size + halo),
                    Interval::new(-reach, 1),
                ),
            ],
        };
        for (sides, along, offsets) in parts.into_iter().filter(|part| part.0 != [false; 2]) {
            let mut faces = Faces::default();
            faces[axis] = sides;
            let (area, offsets) =
                (wide(stored).with(axis, along), geometry::Block::ZERO.with(axis, offsets));
            let mut work = Kept::new(field).work(
                "a boundary fill",
                area,
                offsets,
                true,
                move |mut field, tile| {
                    fill_within(field.0.lend_mut(), faces, rule, tile);
                },
            );
            if is_whole {
                work.splits = work.splits - axis.into();
            } else {
                // It writes only its own points, and later work need not keep behind the others.
                let reads = work.touches.iter().map(|&touch| Touch { writes: false, ..touch });
                let own = |&touch| Touch { offsets: geometry::Block::ZERO, ..touch };
                work.touches = reads.chain(work.touches.iter().map(own)).collect();
            }
            program::defer(work)?;
        }
    }
    Ok(())
}

/// Tells whether the update was deferred.
///
/// # Safety
/// The caller holds the field mutably, and it stores the positions.
pub(super) unsafe fn update<T: Element, A: Axes>(
    field: &FieldRef<T, A>,
    name: &'static str,
    positions: &[A::Position],
    values: &[T],
    combine: fn(T, T) -> T,
) -> Result<bool, Error> {
    if !program::may_defer(&[field.raw()])? {
        return Ok(false);
    }
    let values = values.to_vec();
    let work = at_points(field, name, positions, true, move |field, number, position| {
        field.set(position, combine(field.get(position), values[number]));
    });
    program::defer(work).map(|()| true)
}

/// Tells whether the recording was deferred.
///
/// # Safety
/// The caller holds `traces` mutably, and both fields have the points.
pub(super) unsafe fn record<T: Element, A: Axes>(
    field: &FieldRef<T, A>,
    positions: &[A::Position],
    traces: &FieldRef<T, IJ>,
    sample: usize,
) -> Result<bool, Error> {
    if !program::may_defer(&[field.raw(), traces.raw()])? {
        return Ok(false);
    }
    let kept = Kept::new(traces);
    let mut work = at_points(field, "record", positions, false, move |field, number, position| {
        let mut traces = kept;
        traces.0.lend_mut().set([number as isize, sample as isize], field.get(position));
    });
    let components = (0..T::COMPONENTS).map(|component| traces.address([0; 3], component).addr());
    work.records = Some((components.collect(), sample));
    program::defer(work).map(|()| true)
}

/// Work that visits each position, in order, with its number.
fn at_points<T: Element, A: Axes>(
    field: &FieldRef<T, A>,
    name: &'static str,
    positions: &[A::Position],
    writes: bool,
    visit: impl Fn(&mut FieldRef<T, A>, usize, A::Position) + Sync + 'static,
) -> PointWork {
    let point = |position: &A::Position| widen::<A, _>(position.as_ref(), 0);
    let blocks =
        positions.iter().map(|position| wide(Block { start: point(position), len: [1; 3] }));
    let area = blocks.fold(geometry::Block::EMPTY, |hull, block| hull.hull(&block));
    let positions = positions.to_vec();
    Kept::new(field).work(name, area, geometry::Block::ZERO, writes, move |mut field, tile| {
        for (number, position) in
            positions.iter().enumerate().filter(|(_, position)| tile.contains(point(position)))
        {
            visit(field.0.lend_mut(), number, *position);
        }
    })
}
