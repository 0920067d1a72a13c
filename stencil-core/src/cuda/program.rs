//! All that the run time knows of a stencil's CUDA kernels besides their text.

use serde::{Deserialize, Serialize};

use crate::geometry::{Axes, Axis, Block};
use crate::ids::{BufferId, FieldId, IdVec, RepeatId, ScalarId, StageId, TableId};
use crate::table::{Direction, Repeat, Table, Ty};

/// The shared memory that a block may declare.
pub const SHARED_BYTES: i64 = 48 << 10;
/// As many threads as the CPU has partial results along I.
pub const HALF_WARP: u32 = 16;
/// An access at no greater offsets is addressed from the point itself, whose index must fit too.
pub const NEAR: i32 = 16;
/// The threads in a block of a reduction.
pub const LINE_THREADS: u32 = 512;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// It has no phases. A buffer is `Shared` if it is in global memory, and otherwise `Nowhere`.
    pub table: Table,
    /// Whether a stage may as well run on the whole hull of its points.
    pub is_loose: IdVec<StageId, bool>,
    pub launches: Vec<Launch>,
    pub steps: Vec<Step>,
    /// The text has the function `runN` for launch N, and from this byte on the kernels that call them.
    pub entries: usize,
}

impl Program {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("a program has only plain data")
    }

    /// Reads what [`Self::encode`] of the same release wrote.
    pub fn decode(bytes: &[u8]) -> Self {
        postcard::from_bytes(bytes).expect("the macro and the run time are of one release")
    }
}

/// The host runs the loops in which blocks need each other's results.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    Launch(usize),
    /// Runs the body for one level, then for the next.
    Levels(Direction, Vec<Step>),
    Repeat(Repeat, Vec<Step>),
}

impl Step {
    /// Whether the host must look at the card's work to go on.
    pub fn waits(&self) -> bool {
        match self {
            Self::Launch(_) => false,
            Self::Levels(_, body) => body.iter().any(Self::waits),
            Self::Repeat(..) => true,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub name: String,
    pub shape: Shape,
    /// The blocks cover the points of these stages.
    pub sinks: Vec<StageId>,
    /// The members of the kernel's parameter, after its `Tiles`.
    pub inputs: Vec<Input>,
    /// The global memory of a launch on tiles.
    pub touched: Vec<Touched>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Touched {
    pub buffer: BufferId,
    /// From a block's own points.
    pub offsets: Block,
    pub writes: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Shape {
    /// The text leaves the tile's sides to the constants `TILE_In` and `TILE_Jn`, for launch `n`.
    Tiles {
        /// The axes along which blocks differ.
        axes: Axes,
        planes: Vec<Plane>,
        /// The levels that a block reads or computes beyond its own.
        overlap: i64,
    },
    /// A reduction. `TILE_In` is the threads of each line: one, half a warp, or a block.
    Lines(Axis),
}

/// An array in shared memory.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Plane {
    pub ty: Ty,
    /// How much larger than the tile it is, along I and J.
    pub margins: [i64; 2],
    pub levels: i64,
}

impl Plane {
    pub fn bytes(&self, [along_i, along_j]: [i64; 2], element: usize) -> i64 {
        let points = (along_i + self.margins[0]) * (along_j + self.margins[1]) * self.levels;
        (points * element as i64 + 7) / 8 * 8
    }
}

/// A member of a kernel's parameter. Each names its type in the prelude.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Input {
    /// `Array`.
    Array(BufferId),
    /// `Box`: all that the launch's stages touch of a buffer.
    Span(BufferId),
    /// `Box`: the positions that a run-time index may have.
    Limits(BufferId),
    /// `Region`.
    Stage(StageId),
    /// `Region`: where a run-time loop must run to its end.
    Looping(RepeatId),
    /// `Scalar`.
    Scalar(ScalarId),
    /// `Table`.
    Table(TableId),
    /// `Scalar<i32>`.
    Length(Axis),
    /// `Scalar<bool>`.
    Present(FieldId),
    /// `Box`: where a field may be assigned.
    Assignable(FieldId),
    /// `Fault*`.
    Fault,
}
