//! Work fields: those that were dropped while their calls were queued, so that nothing can see them.

use std::collections::HashMap;

use stencil_core::geometry::{Block, PointSet};

use super::unit::{Phase, Unit, Work};
use super::{copies, fused};
use crate::field::Memory;
use crate::run::Tuning;

/// Keeps the dropped fields out of memory, where that can be done.
pub(super) fn elide_dropped(
    mut units: Vec<Unit>,
    dropped: &[Memory],
    tuning: &Tuning,
) -> Vec<Unit> {
    let holds = |memory: &Memory, address: usize| {
        address.wrapping_sub(memory.as_ptr().addr()) < memory.len()
    };
    let is_dropped = |address| dropped.iter().any(|memory| holds(memory, address));
    copies::remove_copies(&mut units, &is_dropped);
    fused::fuse_over_dropped(units, &is_dropped, tuning)
}

/// The points that are written of each chosen field. `Err` says why the units may read others.
pub(super) fn written_points(
    units: &[Unit],
    is_chosen: &dyn Fn(usize) -> bool,
) -> Result<HashMap<usize, PointSet>, &'static str> {
    let mut written: HashMap<usize, PointSet> = HashMap::new();
    for unit in units {
        let Work::Phase(Phase { call, number, fields, .. }) = &unit.work else {
            return Err("a fill, source or receiver comes between its uses");
        };
        for &id in &call.plan.tilings[*number].stages {
            let (schedule, pieces) = (&call.table.schedule, &call.plan.pieces[id]);
            let stage = &schedule.stages[id];
            for (index, access) in stage.accesses().enumerate() {
                let Some(&(_, memory)) =
                    fields.iter().find(|&&(id, memory)| id == access.buffer && is_chosen(memory))
                else {
                    continue;
                };
                if !access.offsets().0.iter().all(|along| along.is_bounded()) {
                    return Err("it is used at run-time positions");
                }
                let reached = |block: &Block| {
                    call.in_fields(&block.widen(&access.offsets()))
                        .project(schedule.buffers[access.buffer].axes)
                };
                let points = pieces.iter().fold(PointSet::default(), |all, piece| {
                    all.union(&reached(&piece.block).into())
                });
                let known = written.entry(memory).or_default();
                if index >= stage.reads.len() {
                    *known = known.union(&points);
                } else if !points.subtract(known).is_empty() {
                    return Err("some of it is read before it is written");
                }
            }
        }
    }
    Ok(written)
}
