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

    /// Work that touches its own points. `run` is given parts of the `area`.
    fn work(
        self,
        name: &'static str,
        area: geometry::Block,
        writes: bool,
        run: impl Fn(Self, &geometry::Block) + Sync + 'static,
    ) -> PointWork {
        let field = self.0.lend();
        let axes = geometry::Axes::such_that(|axis| A::INDICES.contains(&(axis as usize)));
        let touch = |component| Touch {
            memory: field.address([0; 3], component).addr(),
            axes,
            stored: wide(field.layout().stored()),
            element: size_of::<T::Scalar>() as i64,
            offsets: geometry::Block::ZERO,
            with_halos: geometry::Axes::NONE,
            writes,
        };
        PointWork {
            name,
            splits: axes,
            area,
            touches: (0..T::COMPONENTS).map(touch).collect(),
            records: None,
            run: Box::new(move |tile| run(self, tile)),
        }
    }

    /// The fill of one side, or of the `sides` of a whole axis. Each point of the halo is filled with
    /// the nearest tile of the interior, so that later calls need not lag behind for it.
    fn fill(self, axis: Axis, sides: [bool; 2], is_whole: bool, rule: Rule<T>) -> PointWork {
        let layout = *self.0.lend().layout();
        let interior = geometry::Block(layout.shape.map(|len| Interval::new(0, len.max(1) as i64)));
        let (stored, halo) = (wide(layout.stored()), layout.below[axis] as i64);
        let (last, depth) = (interior[axis].end - 1, rule.depth(halo));
        let (own, read, written) = match sides {
            _ if is_whole => (interior[axis], Interval::ALL, Interval::ALL),
            [true, _] => (Interval::ZERO, Interval::new(0, depth), Interval::new(-halo, 0)),
            [false, _] => {
                let beyond = Interval::new(layout.shape[axis] as i64 - last, halo + 1);
                (Interval::point(last), Interval::new(1 - depth, 1), beyond)
            }
        };
        let (area, mut faces) = (interior.with(axis, own), Faces::default());
        faces[axis] = sides;
        let run = move |mut field: Self, tile: &geometry::Block| {
            let with_halos = geometry::Block::from_fn(|axis| {
                let (along, area, stored) = (tile[axis], area[axis], stored[axis]);
                Interval::new(
                    if along.start == area.start { stored.start } else { along.start },
                    if along.end == area.end { stored.end } else { along.end },
                )
            });
            fill_within(field.0.lend_mut(), faces, rule, narrow(&with_halos));
        };
        let mut work = self.work("a boundary fill", area, true, run);
        let with_halos = work.splits - axis.into();
        let ways = [(read, false), (written, true)].into_iter().filter(|way| !way.0.is_empty());
        let touches = ways.flat_map(|(along, writes)| {
            let offsets = geometry::Block::ZERO.with(axis, along);
            work.touches.iter().map(move |&touch| Touch { offsets, with_halos, writes, ..touch })
        });
        work.touches = touches.collect();
        work.splits = if is_whole { with_halos } else { work.splits };
        work
    }
}

fn wide(block: Block) -> geometry::Block {
    geometry::Block(
        [0, 1, 2].map(|axis| {
            Interval::new(block.range(axis).start as i64, block.range(axis).end as i64)
        }),
    )
}

fn narrow(geometry::Block(block): &geometry::Block) -> Block {
    let start = block.map(|along| along.start as isize);
    Block { start, len: block.map(|along| along.len() as usize) }
}

pub(crate) fn fill_halo<T: Element, A: Axes>(
    field: &mut FieldRef<T, A>,
    faces: Faces,
    rule: Rule<T>,
) -> Result<(), Error> {
    let layout = *field.layout();
    if !program::may_defer(&[field.raw()])? {
        fill_within(field, faces, rule, layout.stored());
        return Ok(());
    }
    for axis in Axis::ALL.into_iter().filter(|&axis| layout.below[axis] > 0) {
        let [low, high] = faces[axis];
        let is_whole =
            axis as usize == A::INDICES[0] || matches!(rule, Rule::Copy(Pattern::Periodic));
        let parts = if is_whole { &[[low, high]][..] } else { &[[low, false], [false, high]] };
        for &sides in parts.iter().filter(|&&sides| sides != [false; 2]) {
            program::defer(Kept::new(field).fill(axis, sides, is_whole, rule))?;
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
    Kept::new(field).work(name, area, writes, move |mut field, tile| {
        let tile = narrow(tile);
        for (number, position) in
            positions.iter().enumerate().filter(|(_, position)| tile.contains(point(position)))
        {
            visit(field.0.lend_mut(), number, *position);
        }
    })
}
