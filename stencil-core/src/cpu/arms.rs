//! Addresses the rows of a long star with few registers.
//!
//! A loop with more rows than registers loads a pointer for each load. On x86 an address may add a
//! register times 1, 2, 4 or 8, so four rows on one side of a centre need only two *strides*.

use std::collections::{BTreeSet, HashSet};

use crate::geometry::Axis;
use crate::ids::BufferId;
use crate::oir::Place;
use crate::table::{Placement, Schedule};

/// The pointers that a loop can keep in registers.
const REGISTERS: usize = 12;

/// A row that lies `scale` times `step` from its buffer's centre, along `axis`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Arm {
    /// The level of its centre.
    pub centre: i32,
    pub axis: Axis,
    pub step: i32,
    pub scale: i32,
}

impl Arm {
    /// In a loop that computes `levels` at once.
    pub fn of(place: &Place, levels: i32) -> Option<Self> {
        let [_, j, k] = place.offsets()?;
        let centre = k.clamp(0, levels - 1);
        let (axis, by) = match [j, k - centre] {
            [0, 0] => return None,
            [by, 0] => (Axis::J, by),
            [0, by] => (Axis::K, by),
            _ => return None,
        };
        let scale = 1 << by.trailing_zeros().min(3);
        Some(Self { centre, axis, step: by / scale, scale })
    }
}

/// The buffers whose arms are addressed by strides, in a loop along I with these loads.
pub fn stars(schedule: &Schedule, loads: &[Place], levels: i32) -> BTreeSet<BufferId> {
    let rows = loads.iter().filter_map(|place| Some((place.buffer, place.offsets()?)));
    if rows.map(|(buffer, [_, j, k])| (buffer, j, k)).collect::<HashSet<_>>().len() <= REGISTERS {
        return BTreeSet::new();
    }
    let arms = loads.iter().filter_map(|place| Some((place.buffer, Arm::of(place, levels)?)));
    let arms: BTreeSet<_> = arms.collect();
    let saves = |&&(buffer, arm): &&(BufferId, Arm)| {
        arm.scale > 1
            && arms.contains(&(buffer, Arm { scale: 1, ..arm }))
            && schedule.placements[buffer] == Placement::Shared
            && schedule.buffers[buffer].axes.has(Axis::I)
    };
    arms.iter().filter(saves).map(|&(buffer, _)| buffer).collect()
}
