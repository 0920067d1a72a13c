//! Queued work, in units that can run on any tile.

use std::sync::Arc;

use stencil_core::geometry::{Axes, Axis, Block, Interval};
use stencil_core::ids::{BufferId, Id, StageId};
use stencil_core::scalar::Value;
use stencil_core::table::Table;

use super::fused::Fused;
use crate::run::ahead::{Lookahead, Onward};
use crate::run::call::{Arguments, Compiled, RawTable};
use crate::run::execute::Job;
use crate::run::isa::Isa;
use crate::run::kernel::{Buffer, Call, Frame};
use crate::run::pieces::Piece;
use crate::run::plan::Plan;
use crate::run::storage::Home;
use crate::run::tile::Tiler;
use crate::run::workspace::TileLists;
use crate::{Error, RawField};

/// A unit's use of one component of a field. All positions here are the fields' own.
#[derive(Clone, Copy)]
pub(crate) struct Touch {
    /// The address of position (0, 0, 0).
    pub(crate) memory: usize,
    pub(crate) axes: Axes,
    pub(crate) stored: Block,
    pub(crate) element: i64,
    /// From a tile's own points.
    pub(crate) offsets: Block,
    /// Along these, the points at the ends of the unit's area also touch all that lies beyond them.
    pub(crate) with_halos: Axes,
    pub(crate) writes: bool,
}

impl Touch {
    pub(super) fn bytes(&self) -> i64 {
        self.stored.len().saturating_mul(self.element)
    }

    /// The field's points that a unit with this area may touch.
    pub(super) fn reached(&self, area: &Block) -> Block {
        let near = area.widen(&self.offsets).project(self.axes);
        Block::from_fn(
            |axis| if self.with_halos.has(axis) { self.stored[axis] } else { near[axis] },
        )
    }
}

/// Work of the library's own, such as a boundary fill.
pub(crate) struct PointWork {
    pub(crate) name: &'static str,
    pub(crate) splits: Axes,
    pub(crate) area: Block,
    pub(crate) touches: Vec<Touch>,
    /// The components of the traces that it writes besides, and which sample.
    pub(crate) records: Option<(Vec<usize>, usize)>,
    pub(crate) run: Box<dyn Fn(&Block) + Sync>,
}

pub(super) struct Unit {
    pub(super) name: &'static str,
    pub(super) line: u32,
    /// The axes along which it can be cut into tiles. Along the others it is run whole.
    pub(super) splits: Axes,
    pub(super) area: Block,
    /// The shortest tile that wastes little.
    pub(super) shortest: [i64; 3],
    pub(super) touches: Vec<Touch>,
    pub(super) work: Work,
}

pub(super) enum Work {
    Phase(Phase),
    Points(Box<dyn Fn(&Block) + Sync>),
    Fused(Fused),
}

/// A call that has passed its checks, with copies of its values.
pub(super) struct Queued {
    pub(super) compiled: Compiled,
    pub(super) isa: Isa,
    pub(super) table: &'static Table,
    pub(super) plan: Arc<Plan>,
    pub(super) fields: Vec<Option<RawField>>,
    pub(super) scalars: Vec<Value>,
    pub(super) tables: Vec<RawTable>,
    _table_words: Vec<Vec<u64>>,
    message: fn(usize, &[Value]) -> Option<String>,
}

// SAFETY: its fields only describe memory, and other threads do not look at them.
unsafe impl Sync for Queued {}
// SAFETY: as above.
unsafe impl Send for Queued {}

pub(super) struct Phase {
    pub(super) call: Arc<Queued>,
    pub(super) number: usize,
    pub(super) buffers: Vec<Buffer>,
    /// The buffers that are fields, each with its memory.
    pub(super) fields: Vec<(BufferId, usize)>,
}

/// A thread's own memory.
pub(super) struct Worker<'a> {
    pub(super) lists: &'a mut TileLists,
    pub(super) scratch: *mut u8,
    pub(super) onward: Onward,
}

impl Unit {
    /// A unit for each phase of a call. Buffers in shared memory are left without origins.
    ///
    /// # Safety
    /// The arguments' tables are alive.
    pub(super) unsafe fn of_call(
        compiled: Compiled,
        plan: &Arc<Plan>,
        isa: Isa,
        arguments: &Arguments<'_>,
        line: u32,
    ) -> Vec<Self> {
        // SAFETY: the caller's promise.
        let (tables, _table_words) =
            arguments.tables.iter().map(|table| unsafe { table.copied() }).unzip();
        let (table, scalars, message) =
            (compiled.table(), arguments.scalars.to_vec(), arguments.message);
        let call = Arc::new(Queued {
            compiled,
            isa,
            table,
            plan: plan.clone(),
            fields: arguments.fields.to_vec(),
            scalars,
            tables,
            _table_words,
            message,
        });
        let buffers: Vec<_> = plan.storage.locate(arguments.fields, std::ptr::null_mut()).collect();
        let phases =
            (0..plan.tilings.len()).filter(|&number| !plan.tilings[number].area.is_empty());
        phases
            .map(|number| {
                Self::of_phase(
                    Phase {
                        call: call.clone(),
                        number,
                        buffers: buffers.clone(),
                        fields: Vec::new(),
                    },
                    line,
                )
            })
            .collect()
    }

    fn of_phase(mut phase: Phase, line: u32) -> Self {
        let call = phase.call.clone();
        let (schedule, plan) = (&call.table.schedule, &call.plan);
        let tiling = &plan.tilings[phase.number];
        let mut touches = Vec::new();
        for (&id, &offsets) in tiling
            .touched
            .iter()
            .filter(|(id, _)| matches!(plan.storage.homes[**id], Home::Field(..)))
        {
            let (buffer, axes, element) =
                (&phase.buffers[id.index()], schedule.buffers[id].axes, plan.storage.elements[id]);
            let memory = buffer.address([0, 0, -plan.first_level], element).addr();
            let mut writes = tiling.stages.iter().flat_map(|&stage| &schedule.stages[stage].writes);
            let stored = call.in_fields(&Block(buffer.limits)).project(axes);
            touches.push(Touch {
                memory,
                axes,
                stored,
                element: element as i64,
                offsets,
                with_halos: Axes::NONE,
                writes: writes.any(|write| write.buffer == id),
            });
            phase.fields.push((id, memory));
        }
        // With fewer rows, starting each stage would cost as much as running it. But a narrow strip
        // costs little either way, and must not make the tiles of whole rows any longer.
        let widest = touches.iter().map(|touch| touch.stored[Axis::I].len()).fold(1, i64::max);
        let is_strip = 2 * tiling.area[Axis::I].len() < widest;
        let rows = if is_strip { 1 } else { tiling.steps[Axis::J] };
        Self {
            name: &call.table.footprint.name,
            line,
            splits: tiling.splits,
            area: call.in_fields(&tiling.area),
            shortest: Axis::ALL.map(|axis| {
                let least = if axis == Axis::J { rows } else { 1 };
                tiling.shortest_for_scratch(&call.table.schedule, axis).max(least)
            }),
            touches,
            work: Work::Phase(phase),
        }
    }

    /// Whether a kernel of its own computes two levels at once.
    pub(super) fn pairs_levels(&self) -> bool {
        let Work::Phase(Phase { call, number, .. }) = &self.work else { return false };
        let mut stages = call.plan.tilings[*number].stages.iter();
        stages.any(|stage| call.compiled.kernels[stage.index()].pairs_levels(call.isa))
    }

    /// Whether its stores to a field go past the caches.
    pub(super) fn streams(&self, memory: usize) -> bool {
        let Work::Phase(Phase { fields, buffers, .. }) = &self.work else { return false };
        fields.iter().any(|&(id, own)| own == memory && buffers[id.index()].streams)
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        match &self.work {
            Work::Phase(phase) => phase.call.plan.storage.private_bytes,
            Work::Points(_) => 0,
            Work::Fused(fused) => fused.scratch_bytes(),
        }
    }

    /// Prefetches only the fields that `is_new`, and streams only to those that `is_final`.
    pub(super) fn limit_hints(
        &mut self,
        is_new: &dyn Fn(usize) -> bool,
        is_final: &dyn Fn(usize) -> bool,
    ) {
        match &mut self.work {
            Work::Phase(phase) => phase.limit_hints(is_new, is_final),
            Work::Points(_) => {}
            Work::Fused(fused) => fused.units().for_each(|unit| unit.limit_hints(is_new, is_final)),
        }
    }

    /// # Safety
    /// The fields are alive, and the worker has the unit's scratch bytes. The tile is unbounded
    /// along the axes that are not split. All that its points depend on is done, and no other thread
    /// meanwhile writes what it touches, or touches what it writes.
    pub(super) unsafe fn run(&self, tile: &Block, worker: &mut Worker<'_>) -> Result<(), Error> {
        let tile = tile.intersect(&self.area);
        match &self.work {
            _ if tile.is_empty() => Ok(()),
            // SAFETY: the caller's promise.
            Work::Phase(phase) => unsafe { phase.run(&tile, &phase.buffers, worker) },
            // SAFETY: the caller's promise.
            Work::Fused(fused) => unsafe { fused.run(&tile, worker) },
            Work::Points(run) => {
                run(&tile);
                Ok(())
            }
        }
    }
}

impl Queued {
    /// A block of the call's positions, in those of its fields.
    pub(super) fn in_fields(&self, block: &Block) -> Block {
        block.with(Axis::K, block[Axis::K].shift(self.plan.first_level))
    }

    pub(super) fn can_fault(&self) -> bool {
        self.plan.key.can_fault(&self.plan.pieces)
    }

    pub(super) fn with_job<R>(&self, onward: Onward, run: impl FnOnce(&Job<'_>) -> R) -> R {
        let (plan, message) = (&*self.plan, self.message);
        let run_stage = |stage: StageId, call: Call<'_>, piece: &Piece| {
            // SAFETY: the executor keeps the promise of `RunStage`, and the processor has `isa`.
            unsafe { self.compiled.kernels[stage.index()].run(self.isa, call, piece) }
        };
        let frame = Frame::new(plan, &self.tables);
        run(&Job {
            table: self.table,
            plan,
            scalars: &self.scalars,
            frame,
            message,
            run_stage: &run_stage,
            onward,
        })
    }
}

impl Phase {
    pub(super) fn limit_hints(
        &mut self,
        is_new: &dyn Fn(usize) -> bool,
        is_final: &dyn Fn(usize) -> bool,
    ) {
        for &(id, memory) in &self.fields {
            let buffer = &mut self.buffers[id.index()];
            buffer.streams &= is_new(memory) && is_final(memory);
            if !is_new(memory) {
                buffer.lookahead = Lookahead::default();
            }
        }
    }

    /// # Safety
    /// As for [`Unit::run`], with `buffers` in place of the phase's own.
    pub(super) unsafe fn run(
        &self,
        tile: &Block,
        buffers: &[Buffer],
        worker: &mut Worker<'_>,
    ) -> Result<(), Error> {
        let plan = &self.call.plan;
        let tiling = &plan.tilings[self.number];
        let tile = tile.with(Axis::K, tile[Axis::K].shift(-plan.first_level));
        let tile =
            Block::from_fn(|axis| if tiling.splits.has(axis) { tile[axis] } else { Interval::ALL });
        self.call.with_job(worker.onward, |job| {
            let mut tiler = Tiler { job, lists: worker.lists, scratch: worker.scratch };
            // SAFETY: the caller's promise.
            unsafe { tiler.run(self.number, &tile.intersect(&tiling.area), buffers) }
        })
    }
}
