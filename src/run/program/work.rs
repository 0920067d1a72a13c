//! Work fields: those that were dropped while their calls were queued, so that nothing can see them.

use std::collections::HashMap;

use stencil_core::geometry::{Axis, Block, PointSet};
use stencil_core::ids::StageId;
use stencil_core::table::{Access, Direction, Stage};

use super::unit::{Phase, Unit, Work};
use super::{copies, fused, joint};
use crate::field::Memory;
use crate::run::{Compiled, Tuning};

/// Keeps the dropped fields out of memory, where that can be done.
pub(super) fn elide_dropped(
    mut units: Vec<Unit>,
    dropped: &[Memory],
    joints: &[Compiled],
    tuning: &Tuning,
) -> Vec<Unit> {
    let holds = |memory: &Memory, address: usize| {
        address.wrapping_sub(memory.as_ptr().addr()) < memory.len()
    };
    let is_dropped = |address| dropped.iter().any(|memory| holds(memory, address));
    if tuning.uses_joints {
        units = joint::substitute_joints(units, joints, &is_dropped);
    }
    if dropped.is_empty() {
        return units;
    }
    copies::remove_copies(&mut units, &is_dropped);
    fused::fuse_over_dropped(units, &is_dropped, tuning)
}

/// A stage's read or write of a chosen field.
struct Use<'a> {
    stage: &'a Stage,
    memory: usize,
    /// The offset along K, if the field has that axis.
    level: Option<i64>,
    points: PointSet,
}

impl Use<'_> {
    /// Whether this write, of an earlier stage, gets to each point before `read` does.
    fn precedes(&self, read: &Self) -> bool {
        let sweep = |stage: &Stage| stage.is_swept.then_some(stage.direction);
        match (
            sweep(self.stage).filter(|&own| Some(own) == sweep(read.stage)),
            self.level,
            read.level,
        ) {
            (None, ..) => true,
            (Some(Direction::Forward), Some(written), Some(read)) => written >= read,
            (Some(Direction::Backward), Some(written), Some(read)) => written <= read,
            (Some(_), ..) => false,
        }
    }
}

/// The points that are written of each chosen field. `Err` says why the units may read others.
pub(super) fn written_points(
    units: &[Unit],
    is_chosen: &dyn Fn(usize) -> bool,
) -> Result<HashMap<usize, PointSet>, &'static str> {
    let mut written = HashMap::new();
    add_written(&mut written, units, is_chosen)?;
    Ok(written)
}

/// The same, where some points were `written` before.
pub(super) fn add_written(
    written: &mut HashMap<usize, PointSet>,
    units: &[Unit],
    is_chosen: &dyn Fn(usize) -> bool,
) -> Result<(), &'static str> {
    for unit in units {
        let Work::Phase(phase) = &unit.work else {
            return Err("a fill, source or receiver comes between its uses");
        };
        let mut writes: Vec<Use<'_>> = Vec::new();
        for &id in &phase.call.plan.tilings[phase.number].stages {
            let stage = &phase.call.table.schedule.stages[id];
            for read in uses(phase, id, &stage.reads, is_chosen)? {
                let earlier = writes
                    .iter()
                    .filter(|write| write.memory == read.memory && write.precedes(&read));
                let unwritten = earlier.fold(
                    read.points.subtract(written.entry(read.memory).or_default()),
                    |left, write| left.subtract(&write.points),
                );
                if !unwritten.is_empty() {
                    return Err("some of it is read before it is written");
                }
            }
            writes.extend(uses(phase, id, &stage.writes, is_chosen)?);
        }
        for Use { memory, points, .. } in writes {
            let known = written.entry(memory).or_default();
            *known = known.union(&points);
        }
    }
    Ok(())
}

fn uses<'a>(
    Phase { call, fields, .. }: &'a Phase,
    id: StageId,
    accesses: &[Access],
    is_chosen: &dyn Fn(usize) -> bool,
) -> Result<Vec<Use<'a>>, &'static str> {
    let (schedule, mut uses) = (&call.table.schedule, Vec::new());
    for access in accesses {
        let field = fields.iter().find(|&&(id, memory)| id == access.buffer && is_chosen(memory));
        let Some(&(_, memory)) = field else { continue };
        let (offsets, axes) = (access.offsets(), schedule.buffers[access.buffer].axes);
        if !offsets.0.iter().all(|along| along.is_bounded()) {
            return Err("it is used at run-time positions");
        }
        let reached = |block: &Block| call.in_fields(&block.widen(&offsets)).project(axes);
        let points = call.plan.pieces[id]
            .iter()
            .fold(PointSet::default(), |all, piece| all.union(&reached(&piece.block).into()));
        let level = axes.has(Axis::K).then_some(offsets[Axis::K].start);
        uses.push(Use { stage: &schedule.stages[id], memory, level, points });
    }
    Ok(uses)
}
