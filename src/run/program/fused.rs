//! Keeps a field that was dropped out of memory altogether.
//!
//! Condition: the queued calls write every point of it that they read. Then those that write it run
//! on each small tile of those that read it, widened by their reach, and it lives in scratch memory.

use std::collections::{BTreeMap, HashMap};

use stencil_core::geometry::{Axes, Axis, Block, Interval};
use stencil_core::ids::Id;

use super::report;
use super::unit::{Touch, Unit, Work, Worker};
use super::work::written_points;
use crate::Error;
use crate::run::Tuning;
use crate::run::kernel::Buffer;
use crate::run::storage::{Array, lay_out};

const LONGEST_ROW: i64 = 2048;
/// A tile is at least this many times as long as its overlap with the next.
const LENGTH_PER_OVERLAP: i64 = 20;

pub(super) struct Fused {
    /// Each with the offsets from a tile at which it is needed.
    parts: Vec<(Unit, Block)>,
    splits: Axes,
    size: [i64; 3],
    /// For each dropped field: its place in scratch, for a tile that starts at 0.
    homes: HashMap<usize, (Touch, Array)>,
    bytes: usize,
}

pub(super) fn fuse_over_dropped(
    units: Vec<Unit>,
    is_dropped: &dyn Fn(usize) -> bool,
    tuning: &Tuning,
) -> Vec<Unit> {
    let mut last_uses = HashMap::new();
    for (number, unit) in units.iter().enumerate() {
        last_uses.extend(
            unit.touches
                .iter()
                .filter(|touch| is_dropped(touch.memory))
                .map(|touch| (touch.memory, number)),
        );
    }
    let (mut done, mut open, mut end) = (Vec::new(), Vec::new(), 0);
    for (number, unit) in units.into_iter().enumerate() {
        end = unit
            .touches
            .iter()
            .filter_map(|touch| last_uses.get(&touch.memory))
            .fold(end, |end, &last| end.max(last));
        open.push(unit);
        if number >= end {
            let run = std::mem::take(&mut open);
            match run.len() {
                1 => done.extend(run),
                _ => done.extend(fuse(run, is_dropped, tuning)),
            }
        }
    }
    done
}

fn fuse(units: Vec<Unit>, is_dropped: &dyn Fn(usize) -> bool, tuning: &Tuning) -> Vec<Unit> {
    let (name, line) = (units[0].name, units[0].line);
    let planned = written_points(&units, is_dropped).and_then(|_| reach(&units, is_dropped));
    let planned = planned.and_then(|(splits, extents, touches)| {
        let (own, touches): (Vec<_>, _) =
            touches.into_iter().partition(|touch| is_dropped(touch.memory));
        let fused = Fused::new(splits, &own, tuning).ok_or("it is too large")?;
        Ok((fused, extents, touches))
    });
    let (mut fused, extents, touches) = match planned {
        Ok(planned) => planned,
        Err(reason) => {
            report::note(|| {
                format!("a field that {name} at line {line} uses is kept in memory, as {reason}")
            });
            return units;
        }
    };
    report::note(|| {
        format!(
            "{} calls from {name} at line {line} on were fused, and their own fields never reach memory",
            units.len()
        )
    });
    let sinks = units.iter().filter(|unit| is_sink(unit, is_dropped));
    let area = sinks.fold(Block::EMPTY, |hull, unit| hull.hull(&unit.area));
    fused.parts = units.into_iter().zip(extents).filter(|(_, extent)| !extent.is_empty()).collect();
    let mut seen = Vec::new();
    for (unit, _) in &mut fused.parts {
        unit.limit_hints(&|memory| !is_dropped(memory) && !seen.contains(&memory), &|_| true);
        seen.extend(unit.touches.iter().map(|touch| touch.memory));
    }
    let (splits, shortest) = (fused.splits, fused.size);
    let area = Block::from_fn(|axis| if splits.has(axis) { area[axis] } else { Interval::ALL });
    vec![Unit { name, line, splits, area, shortest, touches, work: Work::Fused(fused) }]
}

/// Whether a unit has an effect of its own. One that can fault has, on all its points.
fn is_sink(unit: &Unit, is_dropped: &dyn Fn(usize) -> bool) -> bool {
    let can_fault = matches!(&unit.work, Work::Phase(phase) if phase.call.can_fault());
    can_fault || unit.touches.iter().any(|touch| touch.writes && !is_dropped(touch.memory))
}

/// The axes that tiles can be cut along, where each unit is needed for one, and all that it touches.
fn reach(
    units: &[Unit],
    is_dropped: &dyn Fn(usize) -> bool,
) -> Result<(Axes, Vec<Block>, Vec<Touch>), &'static str> {
    let (mut splits, mut extents, mut touches) =
        (Axes::IJK, Vec::new(), BTreeMap::<usize, Touch>::new());
    for unit in units.iter().rev() {
        let own = if is_sink(unit, is_dropped) { Block::ZERO } else { Block::EMPTY };
        let outputs = unit.touches.iter().filter(|touch| touch.writes && is_dropped(touch.memory));
        let extent = outputs
            .filter_map(|touch| touches.get(&touch.memory))
            .fold(own, |hull, read| hull.hull(&read.offsets));
        for touch in unit.touches.iter().filter(|_| !extent.is_empty()) {
            let offsets = extent.widen(&touch.offsets).project(touch.axes);
            let all = touches.entry(touch.memory).or_insert(Touch { offsets, ..*touch });
            (all.offsets, all.writes) = (all.offsets.hull(&offsets), all.writes || touch.writes);
        }
        splits = splits & unit.splits;
        extents.push(extent);
    }
    extents.reverse();
    for touch in touches.values().filter(|touch| touch.writes && !is_dropped(touch.memory)) {
        splits = splits & Axes::such_that(|axis| touch.offsets[axis] == Interval::ZERO);
    }
    match (splits - Axis::I.into()).is_empty() {
        true => Err("tiles would overwrite what their neighbours read"),
        false => Ok((splits, extents, touches.into_values().collect())),
    }
}

impl Fused {
    fn new(splits: Axes, fields: &[Touch], tuning: &Tuning) -> Option<Self> {
        let overlap = |axis: Axis| {
            fields.iter().map(|touch| touch.offsets[axis].len() - 1).max().unwrap_or(0)
        };
        let size = Axis::ALL.map(|axis| match axis {
            _ if !splits.has(axis) => Interval::ALL.len(),
            Axis::I => LONGEST_ROW
                .min(fields.iter().map(|touch| touch.stored[axis].len()).max().unwrap_or(1)),
            _ => (LENGTH_PER_OVERLAP * overlap(axis)).max(1),
        });
        let size = Axis::ALL.map(|axis| {
            tuning.tile.filter(|_| splits.has(axis)).map_or(size[axis], |most| most[axis]).max(1)
        });
        let (mut homes, mut bytes) = (HashMap::new(), 0);
        for touch in fields {
            let moved = |axis: Axis| Interval::new(0, size[axis]).widen(touch.offsets[axis]);
            let span =
                Block::from_fn(
                    |axis| if splits.has(axis) { moved(axis) } else { touch.stored[axis] },
                );
            homes.insert(
                touch.memory,
                (*touch, lay_out(touch.axes, &span, touch.element, &mut bytes)?),
            );
        }
        Some(Self { parts: Vec::new(), splits, size, homes, bytes })
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        self.bytes + self.parts.iter().map(|(unit, _)| unit.scratch_bytes()).max().unwrap_or(0)
    }

    pub(super) fn units(&mut self) -> impl Iterator<Item = &mut Unit> {
        self.parts.iter_mut().map(|(unit, _)| unit)
    }

    /// # Safety
    /// As for [`Unit::run`].
    pub(super) unsafe fn run(&self, area: &Block, worker: &mut Worker<'_>) -> Result<(), Error> {
        let (scratch, mut buffers) = (worker.scratch, Vec::new());
        let mut worker = Worker {
            lists: worker.lists,
            scratch: scratch.wrapping_add(self.bytes),
            onward: worker.onward,
        };
        for tile in area.tiles(self.size) {
            for (unit, extent) in &self.parts {
                let Work::Phase(phase) = &unit.work else { continue };
                buffers.clone_from(&phase.buffers);
                for (id, memory) in &phase.fields {
                    let Some(&(touch, Array { strides, origin, .. })) = self.homes.get(memory)
                    else {
                        continue;
                    };
                    let skipped: i64 =
                        self.splits.iter().map(|axis| tile[axis].start * strides[axis]).sum();
                    let to_domain = phase.call.plan.first_level * strides[Axis::K] - skipped;
                    let origin =
                        scratch.wrapping_offset(origin + (to_domain * touch.element) as isize);
                    buffers[id.index()] =
                        Buffer { origins: [origin; 2], strides, ..buffers[id.index()] };
                }
                let needed = Block::from_fn(|axis| {
                    if self.splits.has(axis) {
                        tile[axis].widen(extent[axis])
                    } else {
                        Interval::ALL
                    }
                });
                // SAFETY: the caller's promise, and scratch holds all that a tile touches of each
                // dropped field.
                unsafe { phase.run(&needed, &buffers, &mut worker) }?;
            }
        }
        Ok(())
    }
}
