//! Combines the partial results of a reduction across cuts.

use stencil_core::geometry::{Axes, Block, Interval, PointSet};
use stencil_core::ids::StageId;
use stencil_core::scalar::{Op, ScalarType, Value};
use stencil_core::table::Reduction;

use super::draft::Draft;
use super::group::Group;
use super::local::{Array, HasProcessor};
use super::network::{Network, decode, encode};
use crate::{Error, Host};

/// The processes that combine the partial results of a reduction, and at which points.
pub(super) struct Join {
    pub(super) last: StageId,
    team: Vec<usize>,
    pub(super) points: PointSet,
}

impl Join {
    /// `None` if no process has a partner.
    pub(super) fn new(
        draft: &Draft,
        group: &Group,
        reduction: &Reduction,
        needed: &PointSet,
    ) -> Option<Self> {
        let across = reduction.axes & group.cuts.split();
        if across == Axes::NONE {
            return None;
        }
        let team = group.cuts.holders(&Block::ALL, across, group.network.rank);
        let mut hull = Vec::new();
        encode(&needed.hull(), &mut hull);
        group.network.combine(&team, &mut hull, |ours, theirs| {
            let mut both = Vec::new();
            encode(&decode(ours).hull(&decode(theirs)), &mut both);
            ours.copy_from_slice(&both);
        });
        let Draft { table, accepted, .. } = draft;
        let folded = &accepted.demand.points[table.schedule.stages[reduction.last].steps[0]];
        let lacking = Axes::IJK - table.schedule.buffers[reduction.target].axes;
        let results =
            lacking.iter().fold(folded.clone(), |points, axis| points.spread(axis, Interval::ZERO));
        Some(Self { last: reduction.last, team, points: results.intersect(&decode(&hull).into()) })
    }

    /// Gives all of the team the same whole results.
    ///
    /// # Safety
    /// The origin and strides are those of values of `ty` on the host. They hold the join's points,
    /// which nothing else uses meanwhile.
    pub(super) unsafe fn combine(
        &self,
        network: &Network,
        op: Op,
        ty: ScalarType,
        origin: *mut u8,
        strides: [i64; 3],
    ) -> Result<(), Error> {
        let (strides, scalar) = (strides.map(|stride| stride as isize), ty.size());
        let array =
            Array { processor: Host::PROCESSOR, origin, strides, component_stride: 0, scalar };
        let (blocks, mut bytes) = (self.points.blocks(), Vec::new());
        // SAFETY: the caller's promise. The host cannot fail, so no partner is left waiting.
        blocks.iter().try_for_each(|block| unsafe { array.read(block, &mut bytes) })?;
        network.combine(&self.team, &mut bytes, |ours, theirs| {
            for (ours, theirs) in ours.chunks_exact_mut(scalar).zip(theirs.chunks_exact(scalar)) {
                Value::apply(op, &[Value::from_bytes(ty, ours), Value::from_bytes(ty, theirs)])
                    .to_bytes(ours);
            }
        });
        let mut rest = &bytes[..];
        // SAFETY: as above, and the bytes are values of the type.
        blocks.iter().try_for_each(|block| unsafe { array.write(block, &mut rest) })
    }
}
