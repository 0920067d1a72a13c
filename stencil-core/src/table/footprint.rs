//! What each statement reads and writes, as the user wrote it. No optimisation changes this, so
//! none changes the halo that a call needs.

use serde::{Deserialize, Serialize};

use super::{Conds, Node};
use crate::geometry::{Axes, Axis, Block, Interval};
use crate::ids::{BufferId, CondId, FieldId, IdVec, StepId};
use crate::scalar::ScalarType;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Footprint {
    pub name: String,
    pub axes: Axes,
    pub staggered: bool,
    pub fields: IdVec<FieldId, Field>,
    pub buffers: IdVec<BufferId, Buffer>,
    pub conds: Conds,
    pub steps: IdVec<StepId, Step>,
    pub body: Vec<Node>,
    pub repeats: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub axes: Axes,
    pub assigned: bool,
    /// The axes that are only read with `at`, along which the field may have any size.
    pub free: Axes,
}

/// A scalar type, or the number of one that only rustc knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Ty {
    Known(ScalarType),
    Generic(usize),
}

impl Ty {
    pub fn resolve(self, generics: &[ScalarType]) -> ScalarType {
        match self {
            Self::Known(ty) => ty,
            Self::Generic(number) => generics[number],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    Parameter {
        field: FieldId,
        component: usize,
    },
    /// `may_be_unassigned` marks one that the user declared without a value.
    Temporary {
        may_be_unassigned: bool,
    },
    /// One scalar of the stencil's return value.
    Result(usize),
}

impl Role {
    pub fn is_temporary(self) -> bool {
        matches!(self, Self::Temporary { .. })
    }

    pub fn field(self) -> Option<FieldId> {
        match self {
            Self::Parameter { field, .. } => Some(field),
            Self::Temporary { .. } | Self::Result(_) => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Buffer {
    pub name: String,
    pub role: Role,
    pub axes: Axes,
    pub ty: Ty,
}

/// Where an access lands along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Shift {
    Fixed(i32),
    /// At a run-time level. All the domain's levels must be there.
    Column,
    /// At a run-time position in a parameter's storage, which asks for nothing.
    Free,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    pub buffer: BufferId,
    pub shift: [Shift; 3],
}

impl Access {
    pub fn centre(buffer: BufferId) -> Self {
        Self { buffer, shift: [Shift::Fixed(0); 3] }
    }

    /// The offsets that the access may have.
    pub fn offsets(&self) -> Block {
        Block::from_fn(|axis| match self.shift[axis] {
            Shift::Fixed(by) => Interval::point(by.into()),
            Shift::Column | Shift::Free => Interval::ALL,
        })
    }

    /// The axes along which the access may leave its point.
    pub fn moves_along(&self) -> Axes {
        Axes::such_that(|axis| self.shift[axis] != Shift::Fixed(0))
    }

    /// What the access touches from `points`, in a buffer with `axes`. A free position is `free`.
    pub fn reach(&self, points: &Block, axes: Axes, domain: &Block, free: &Block) -> Block {
        if points.is_empty() {
            return Block::EMPTY;
        }
        Block::from_fn(|axis| match self.shift[axis] {
            _ if !axes.has(axis) => Interval::ZERO,
            Shift::Fixed(by) => points[axis].shift(by.into()),
            Shift::Column => domain[axis],
            Shift::Free => free[axis],
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Read {
    pub access: Access,
    /// A static condition: the read is made only where it holds.
    pub cut: CondId,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Effect {
    Store(Access),
    /// Combines the domain's points along an axis into a temporary that lacks it.
    Fold(BufferId, Axis),
    /// Checks every point of the domain.
    Assert,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    /// The axes that the statement is computed along.
    pub space: Axes,
    /// The conditions between the target's declaration and the statement.
    pub mask: CondId,
    /// All conditions around the statement.
    pub context: CondId,
    pub effect: Effect,
    pub reads: Vec<Read>,
}
