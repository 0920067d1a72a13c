//! The executor's memory, with a record of which point of which temporary each address holds.
//!
//! Scratch memory is used again and again, so it often holds the right value by chance. With the
//! record, a ring that is too short or a value read too early shows every time.

use std::collections::HashMap;

use stencil::__private::kernel::{Buffer, Call};
use stencil_core::geometry::{Axis, Block, Interval};
use stencil_core::ids::{BufferId, Id, IdVec};
use stencil_core::interpret::Memory;
use stencil_core::scalar::{ScalarType, Value};

/// What is known of a buffer.
#[derive(Clone, Copy)]
pub struct Slot {
    pub ty: ScalarType,
    /// For a parameter, the points that the field holds.
    pub stored: Option<Block>,
}

/// For each address of a temporary, the point whose value it has.
pub type Record = HashMap<usize, (BufferId, [i64; 3])>;

pub struct Shadow<'a> {
    pub call: Call<'a>,
    pub slots: &'a IdVec<BufferId, Slot>,
    pub record: &'a mut Record,
    /// The locals of a search, at the point that it has reached.
    pub locals: HashMap<BufferId, Option<Value>>,
}

impl Shadow<'_> {
    fn buffer(&self, id: BufferId) -> &Buffer {
        assert!(id.index() < self.slots.len());
        // SAFETY: the stencil has a buffer for each slot.
        unsafe { self.call.buffer(id.index()) }
    }

    /// The address of a point, if it is in the buffer's memory.
    pub fn address(&self, id: BufferId, point: [i64; 3]) -> Option<*mut u8> {
        let (buffer, size) = (self.buffer(id), self.slots[id].ty.size());
        buffer.holds(point, size).then(|| buffer.address(point, size))
    }

    /// A missing value is stored as 1, which keeps a run-time loop going.
    pub fn store(
        &mut self,
        id: BufferId,
        point: [i64; 3],
        value: Option<Value>,
    ) -> Result<(), &'static str> {
        if let Some(local) = self.locals.get_mut(&id) {
            *local = value;
            return Ok(());
        }
        let (slot, address) =
            (self.slots[id], self.address(id, point).ok_or("a store outside memory")?);
        match (slot.stored, value) {
            (Some(_), None) => return Err("an unassigned value in an output"),
            (Some(_), Some(_)) => {}
            (None, None) => drop(self.record.remove(&address.addr())),
            (None, Some(_)) => drop(self.record.insert(address.addr(), (id, point))),
        }
        // SAFETY: the address is that of one of the buffer's elements, and one kernel runs at a time.
        unsafe { value.unwrap_or(Value::new(1).cast(slot.ty)).write(address) };
        Ok(())
    }
}

impl Memory for Shadow<'_> {
    fn load(&self, id: BufferId, point: [i64; 3]) -> Option<Value> {
        if let Some(&local) = self.locals.get(&id) {
            return local;
        }
        let (slot, address) = (self.slots[id], self.address(id, point)?);
        let is_valid = match slot.stored {
            Some(stored) => stored.contains(&Block(point.map(Interval::point))),
            None => self.record.get(&address.addr()) == Some(&(id, point)),
        };
        // SAFETY: as in `store`.
        is_valid.then(|| unsafe { Value::read(slot.ty, address) })
    }

    fn limits(&self, id: BufferId, axis: Axis) -> Interval {
        self.buffer(id).limits()[axis]
    }
}
