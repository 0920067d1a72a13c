//! Values on a block of points, some of which may be missing.

use crate::geometry::{Axis, Block};
use crate::scalar::Value;

/// A value for each point of a block, or none where nothing has been assigned.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    extent: Block,
    /// I is fastest.
    values: Vec<Option<Value>>,
}

impl Array {
    /// An array on which nothing has been assigned.
    pub fn unassigned(extent: Block) -> Self {
        Self { extent, values: vec![None; extent.len() as usize] }
    }

    /// Calls `value` for each point in turn, with I fastest.
    pub fn from_fn(extent: Block, value: impl FnMut([i64; 3]) -> Value) -> Self {
        Self { extent, values: extent.points().map(value).map(Some).collect() }
    }

    pub fn extent(&self) -> Block {
        self.extent
    }

    /// The value at a point, unless that is unassigned or outside.
    pub fn get(&self, point: [i64; 3]) -> Option<Value> {
        self.values[self.index(point)?]
    }

    /// The place of a point's value, unless the point is outside.
    pub fn slot(&mut self, point: [i64; 3]) -> Option<&mut Option<Value>> {
        self.index(point).map(|index| &mut self.values[index])
    }

    fn index(&self, point: [i64; 3]) -> Option<usize> {
        Axis::ALL.into_iter().rev().try_fold(0, |outer, axis| {
            let (along, at) = (self.extent[axis], point[axis]);
            along.has(at).then(|| outer * along.len() as usize + (at - along.start) as usize)
        })
    }
}
