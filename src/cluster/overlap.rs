//! Parts a process's work into an interior, which runs while ghost cells travel, and a rim.
//!
//! Condition: the parts can run in any order, as none touches an assigned field beyond its own box.

use stencil_core::geometry::{Axes, Axis, Block, Interval, PointSet};
use stencil_core::table::Reduction;

use super::draft::Draft;
use super::share::Share;

/// The rim is a multiple of this along each axis, so that its rows are worth a loop and the
/// interior's stay aligned.
const GRAIN: [i64; 3] = [16, 1, 1];
/// An interior with this many rows is run in two halves. Between them MPI can start the transfer
/// of long messages, which many implementations do only when they are called.
const HALVE_FROM: i64 = 64;

pub(super) struct Overlap {
    pub(super) interior: Vec<Share>,
    pub(super) rim: Vec<Share>,
}

impl Overlap {
    /// `None` if the parts would depend on each other, or the rim would be most of the work.
    pub(super) fn new(draft: &Draft, whole: &Share) -> Option<Self> {
        let (cell, footprint) = (draft.cell, &draft.table.footprint);
        let own = cell.intersect(&draft.accepted.geometry.domain);
        let mut inner = cell;
        for (id, field, _) in draft.parameters() {
            let needed = whole.needs[id].hull().intersect(&draft.accepted.stored[field]);
            for axis in
                (footprint.fields[field].axes & Axes::IJ).iter().filter(|_| !needed.is_empty())
            {
                let rim = |depth: i64| (depth + GRAIN[axis] - 1) / GRAIN[axis] * GRAIN[axis];
                if needed[axis].start < cell[axis].start {
                    let start = own[axis].start + rim(own[axis].start - needed[axis].start);
                    inner[axis].start = inner[axis].start.max(start);
                }
                if needed[axis].end > cell[axis].end {
                    let end = own[axis].end - rim(needed[axis].end - own[axis].end);
                    inner[axis].end = inner[axis].end.min(end);
                }
            }
        }
        let (rows, points) = (inner.intersect(&own)[Axis::J], inner.intersect(&own).len());
        let has_reduction = !Reduction::all(&draft.table.schedule.stages).is_empty();
        if inner == cell || points <= own.len() / 2 || has_reduction {
            return None;
        }

        let middle = rows.start + rows.len() / 2;
        let halves = match rows.len() >= HALVE_FROM {
            true => vec![
                Interval::new(inner[Axis::J].start, middle),
                Interval::new(middle, inner[Axis::J].end),
            ],
            false => vec![inner[Axis::J]],
        };
        let interior = halves.into_iter().map(|half| independent(draft, inner.with(Axis::J, half)));
        let interior = interior.collect::<Option<Vec<_>>>()?;
        let needs_no_ghosts = |share: &Share| {
            draft.parameters().all(|(id, field, _)| {
                cell.project_unbounded(footprint.fields[field].axes)
                    .contains(&horizontal(share.needs[id].hull()))
            })
        };
        if !interior.iter().all(needs_no_ghosts) {
            return None;
        }
        let rim = PointSet::from(cell).subtract(&inner.into()).blocks();
        let rim = rim.into_iter().map(|part| independent(draft, part)).collect::<Option<_>>()?;
        Some(Self { interior, rim })
    }
}

fn independent(draft: &Draft, part: Block) -> Option<Share> {
    let share = Share::new(draft, part, &mut |_, _| PointSet::default());
    let cut = Axes::such_that(|axis| part[axis] != draft.cell[axis]);
    let fields = &draft.table.footprint.fields;
    let keeps_to_itself =
        draft.parameters().filter(|&(_, field, _)| fields[field].assigned).all(|(id, field, _)| {
            let touched = share.touched[id];
            touched.is_empty()
                || cut
                    .iter()
                    .all(|axis| fields[field].axes.has(axis) && part[axis].contains(touched[axis]))
        });
    keeps_to_itself.then_some(share)
}

fn horizontal(block: Block) -> Block {
    block.project(Axes::IJ)
}
