//! One process's share of a call's demand.
//!
//! A process computes the statements' effects in its own cell, and whatever these depend on beyond
//! it, assignments to parameters included. So the values of parameters are followed backwards as
//! those of temporaries are, and what is still needed at the start is all that it must be sent.

use super::{Demand, Geometry, Walk, reached};
use crate::geometry::{Block, PointSet};
use crate::ids::{BufferId, IdVec, StepId};
use crate::table::{Access, Effect, Footprint, Role, Step};

/// Given a fold and the points of its target that this process needs, gives those that it must
/// compute for others.
pub type JoinFold<'a> = dyn FnMut(StepId, &PointSet) -> PointSet + 'a;

pub(super) struct Share<'a> {
    whole: &'a Demand,
    cell: Block,
    join: &'a mut JoinFold<'a>,
}

impl Demand {
    /// The part of this demand that serves `cell`, and the points of each buffer that it reads
    /// before it assigns them. Folds take only the cell's points, and so give partial results.
    pub fn share<'a>(
        &'a self,
        footprint: &'a Footprint,
        geometry: &'a Geometry,
        cell: Block,
        join: &'a mut JoinFold<'a>,
    ) -> (Self, IdVec<BufferId, PointSet>) {
        let mut walk = Walk::new(footprint, geometry);
        walk.share = Some(Share { whole: self, cell, join });
        walk.nodes(&footprint.body);
        (Self { points: walk.points, looping: walk.looping, unassigned: None }, walk.needs)
    }
}

impl Walk<'_> {
    /// Narrows `wanted`, the points at which a statement matters to any process.
    pub(super) fn wanted_by_share(&mut self, id: StepId, wanted: PointSet) -> PointSet {
        let Some(share) = &mut self.share else { return wanted };
        let (step, whole, cell) = (&self.footprint.steps[id], &share.whole.points[id], share.cell);
        let own = || wanted.intersect(&cell.project_unbounded(step.space).into());
        let shared = match step.effect {
            Effect::Assert => own(),
            Effect::Fold(target, axis) => {
                self.needs[target] =
                    self.needs[target].union(&(share.join)(id, &self.needs[target]));
                self.needs[target].spread(axis, self.domain[axis].intersect(cell[axis]))
            }
            Effect::Store(target) => match self.footprint.buffers[target.buffer].role {
                Role::Parameter { .. } => {
                    own().union(&self.storing(&self.needs[target.buffer], &target))
                }
                Role::Temporary { .. } | Role::Result(_) => wanted,
            },
        };
        shared.intersect(whole)
    }

    /// A run-time position may be anywhere in the parameter.
    pub(super) fn need_parameter(&mut self, from: &PointSet, step: &Step, access: &Access) {
        let read = reached(self.footprint, &Block::ALL, from, step.space, access);
        self.needs[access.buffer] = self.needs[access.buffer].union(&read);
    }
}
