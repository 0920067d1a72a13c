//! Spreads a group's prefetches over all its members.
//!
//! Otherwise the first member waits for memory, and memory idles while the others run. Each loop
//! prefetches for each of its fields; here each such *slot* gets a share of the planes that the next
//! tile adds, and goes through it more slowly than through its own rows.

use std::collections::BTreeSet;

use stencil_core::geometry::{Axes, Axis};
use stencil_core::ids::{BufferId, Id};

use super::group::Group;
use super::unit::{Phase, Work};
use crate::run::Tuning;
use crate::run::ahead::{FULL_PACE, Lookahead};

struct Slot {
    member: usize,
    buffer: BufferId,
    memory: usize,
    /// Along J and K: from the front of a tile to the row that it prefetches for.
    offsets: [i64; 2],
    /// Along J and K, in bytes.
    strides: [i64; 2],
}

pub(super) fn spread_prefetches(group: &mut Group, tuning: &Tuning) {
    let [row, rows, levels] = group.tile;
    let has_whole_rows = row >= group.shape.length(Axis::I);
    // Then what is fetched a tile ahead has left the core's cache again before it is used.
    let spills = tuning.tile.is_none() && group.shape.alive(group.tile) / 2 > tuning.core_cache;
    if group.shape.innermost() != Axis::K || !has_whole_rows || spills {
        return;
    }
    let mut slots: Vec<_> =
        (0..group.members.len()).flat_map(|number| slots(group, number)).collect();
    if slots.len() < 2 * fields(&slots).len() {
        return;
    }
    // A slot can follow only a field that has the strides of its own.
    slots.sort_by_key(|slot| slot.strides);
    for alike in slots.chunk_by(|a, b| a.strides == b.strides) {
        share_out(group, alike, rows, levels);
    }
}

/// The memory of each, once.
fn fields(slots: &[Slot]) -> Vec<usize> {
    Vec::from_iter(slots.iter().map(|slot| slot.memory).collect::<BTreeSet<_>>())
}

/// A tile has `rows` on each of its `levels`.
fn share_out(group: &mut Group, slots: &[Slot], rows: i64, levels: i64) {
    let fields = fields(slots);
    let (shares, [row_bytes, plane_bytes]) = (slots.len() / fields.len(), slots[0].strides);
    let reaches = fields.iter().map(|&memory| group.shape.reach(memory)[Axis::J].len());
    let share_bytes = (rows + reaches.max().unwrap_or(1) - 1) * row_bytes / shares as i64;
    for (number, slot) in slots.iter().enumerate() {
        let (memory, share) =
            (fields[number % fields.len()], (number / fields.len() % shares) as i64);
        let reach = group.shape.reach(memory);
        let shift = memory.wrapping_sub(slot.memory) as i64
            + (reach[Axis::J].start - slot.offsets[0]) * row_bytes
            + (reach[Axis::K].end + levels - 1 - slot.offsets[1]) * plane_bytes
            + share * share_bytes;
        let member = &mut group.members[slot.member];
        member.pace = member.pace.max(Some(FULL_PACE * share_bytes / (rows * row_bytes)));
        if let Work::Phase(phase) = &mut member.unit.work {
            phase.buffers[slot.buffer.index()].lookahead =
                Lookahead { shift, strides: [share_bytes / rows - row_bytes, 0] };
        }
    }
}

/// Those of a member that is one loop.
fn slots(group: &Group, number: usize) -> Vec<Slot> {
    let member = &group.members[number];
    let Work::Phase(Phase { call, number: phase, buffers, fields }) = &member.unit.work else {
        return Vec::new();
    };
    let (schedule, storage) = (&call.table.schedule, &call.plan.storage);
    let &[stage] = &call.plan.tilings[*phase].stages[..] else { return Vec::new() };
    let slot = |&(id, memory): &(BufferId, usize)| {
        let buffer = &buffers[id.index()];
        let reads = schedule.stages[stage].reads.iter().filter(|read| read.buffer == id);
        let leading = reads.map(|read| [Axis::K, Axis::J].map(|axis| read.offsets()[axis].start));
        let [k, j] = leading.max().unwrap_or_default();
        let is_bounded =
            [Axis::J, Axis::K].iter().all(|&axis| group.shape.reach(memory)[axis].is_bounded());
        (schedule.buffers[id].axes == Axes::IJK && is_bounded && !buffer.streams).then(|| Slot {
            member: number,
            buffer: id,
            memory,
            offsets: [j - member.delay.lag[Axis::J], k - member.delay.lag[Axis::K]],
            strides: [Axis::J, Axis::K]
                .map(|axis| buffer.strides[axis] * storage.elements[id] as i64),
        })
    };
    fields.iter().filter_map(slot).collect()
}
