//! Reductions along I or J, whose partial results several processes must combine.

use super::{Stage, Work};
use crate::geometry::{Axes, Axis};
use crate::ids::{BufferId, IdVec, StageId};
use crate::scalar::Op;

/// A fold along I or J, or two with one operation of which the first only feeds the second.
#[derive(Clone, Copy, Debug)]
pub struct Reduction {
    /// The last fold. Nothing else in its phase uses the target afterwards.
    pub last: StageId,
    pub target: BufferId,
    pub op: Op,
    /// The axes of the folds.
    pub axes: Axes,
}

impl Reduction {
    pub fn all(stages: &IdVec<StageId, Stage>) -> Vec<Self> {
        let mut reductions: Vec<Self> = Vec::new();
        for (last, stage) in stages.iter() {
            let Work::Fold(op, axis @ (Axis::I | Axis::J)) = stage.work else { continue };
            let (source, target) = (stage.reads[0].buffer, stage.writes[0].buffer);
            let uses_source = |stage: &&Stage| stage.accesses().any(|used| used.buffer == source);
            // The statement that stores the identity, the earlier fold, and this one.
            let is_chained = |earlier: &Self| {
                (earlier.target, earlier.op) == (source, op)
                    && !earlier.axes.has(axis)
                    && stages.values().filter(uses_source).count() == 3
            };
            let earlier = reductions.iter().position(is_chained).map(|at| reductions.remove(at));
            let axes = earlier.map_or(Axes::NONE, |earlier| earlier.axes) | axis.into();
            reductions.push(Self { last, target, op, axes });
        }
        reductions
    }
}
