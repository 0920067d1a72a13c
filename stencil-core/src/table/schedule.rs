//! The loop tree: how the statements are run. It has no sizes; the run time supplies them.

use serde::{Deserialize, Serialize};

use super::{Access, Buffer, Direction, Repeat};
use crate::geometry::{Axes, Axis, Block, Interval};
use crate::ids::{BufferId, IdVec, RepeatId, StageId, StepId};
use crate::scalar::Op;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schedule {
    /// Those of the footprint, and then those that transformations made.
    pub buffers: IdVec<BufferId, Buffer>,
    pub placements: IdVec<BufferId, Placement>,
    pub stages: IdVec<StageId, Stage>,
    /// Each phase sees all that the earlier ones write, as if they had finished on all tiles.
    pub phases: Vec<Phase>,
    /// The marches along J that are one kernel, which each of their stages names. Each stage has its lead.
    pub convoys: Vec<Vec<(StageId, i64)>>,
}

impl Schedule {
    pub fn convoy_of(&self, stage: StageId) -> Option<&[(StageId, i64)]> {
        self.convoys.iter().map(Vec::as_slice).find(|all| all.iter().any(|one| one.0 == stage))
    }
}

/// Where a buffer's values are kept.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Placement {
    /// In registers, or not at all.
    Nowhere,
    /// In one array for all tiles.
    Shared,
    /// In the scratch memory of a tile. Along an axis with a window, only the positions at these
    /// offsets from a march's front are alive, and they are kept in a ring.
    Private { windows: [Option<Interval>; 3] },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Work {
    /// Generated code.
    Kernel,
    /// Generated code that takes each point through its run-time loops before it starts later ones.
    Search,
    /// Combines the one read into the one write with an operation, along an axis.
    Fold(Op, Axis),
}

/// Statements that run in one loop. Within it, no point depends on another of the same level.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stage {
    pub work: Work,
    pub space: Axes,
    /// The stage runs on every point where one of these is computed.
    pub steps: Vec<StepId>,
    /// All the memory that the stage touches.
    pub reads: Vec<Access>,
    pub writes: Vec<Access>,
    /// The statements that can fault, which they may do only on their own points.
    pub checked: Vec<StepId>,
    /// The run-time loops within it, which go round only on their own points.
    pub loops: Vec<RepeatId>,
    /// The offsets from a tile's own points at which the stage is needed for that tile.
    pub extent: Block,
    /// Whether the stage has an effect beyond a tile's scratch memory.
    pub is_sink: bool,
    /// Whether no region or section limits its statements.
    pub is_unconditional: bool,
    /// Whether it only stores its one read, at the same point.
    pub is_copy: bool,
    /// The axes along which rows that follow each other in memory can be run as one.
    pub joins: Axes,
    /// The last stage of its march, if that one's kernel runs it too, at these offsets from its points.
    pub feeds: Option<(StageId, Block)>,
    /// How many rows early its kernel starts, for the stages that feed it.
    pub warm_up: i64,
    /// Whether it is in a sweep, whose stages take turns at each level.
    pub is_swept: bool,
    /// Whether its kernel takes two levels at once, if the processor's vectors suit that.
    pub is_paired: bool,
    /// The order in which it must visit levels.
    pub direction: Direction,
    /// Roughly, the number of additions that one point is worth.
    pub cost: u32,
}

impl Stage {
    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.reads.iter().chain(&self.writes)
    }

    /// Whether it touches no neighbour, and computes next to nothing.
    pub fn is_bound_by_memory(&self) -> bool {
        !self.is_swept
            && self.cost as usize <= 3 * self.accesses().count()
            && self.accesses().all(|access| access.moves_along().is_empty())
    }

    /// A piece has a bit for each of `checked`, and then for each of `loops`.
    pub fn bit_of(&self, repeat: RepeatId) -> usize {
        self.checked.len() + self.loops.iter().take_while(|&&own| own != repeat).count()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Phase {
    /// The axes along which the phase can be cut into independent tiles.
    pub splits: Axes,
    pub body: Vec<Nest>,
}

/// Work on the part of a tile that the enclosing marches have reached.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Nest {
    Stage(StageId),
    /// Moves a front along an axis, and at each step runs the body in order.
    March {
        axis: Axis,
        direction: Direction,
        body: Vec<Lead>,
    },
    Repeat(Repeat, Vec<Nest>),
}

/// A part of a march, which works at `offset` from the front.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lead {
    pub offset: i64,
    pub nest: Nest,
}

impl Nest {
    /// Adds the stages within, in order.
    pub fn collect_stages(&self, stages: &mut Vec<StageId>) {
        match self {
            Self::Stage(stage) => stages.push(*stage),
            Self::March { body, .. } => {
                body.iter().for_each(|lead| lead.nest.collect_stages(stages))
            }
            Self::Repeat(_, body) => body.iter().for_each(|nest| nest.collect_stages(stages)),
        }
    }
}

impl Phase {
    pub fn stages(&self) -> Vec<StageId> {
        let mut stages = Vec::new();
        self.body.iter().for_each(|nest| nest.collect_stages(&mut stages));
        stages
    }
}
