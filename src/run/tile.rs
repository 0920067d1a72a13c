//! Walks a phase's loop tree over one tile.

use stencil_core::geometry::{Axes, Axis, Block, Interval};
use stencil_core::ids::{Id, SiteId, StageId};
use stencil_core::table::{Direction, Lead, Nest, Repeat, Schedule, Stage};

use super::ahead::{Ahead, Onward};
use super::execute::Job;
use super::kernel::{Buffer, Call, Fault, Frame};
use super::pieces::Piece;
use super::storage::Home;
use super::tiling::Tiling;
use super::workspace::TileLists;
use crate::Error;

/// # Safety
/// The promise of `execute` holds, and `buffers` has the origins of all but the private
/// buffers. `scratch` is this thread's, with the plan's private bytes. `tile` is no larger than the
/// tiling's, unbounded along the axes that are not split, and no other thread runs a part of it.
pub(super) unsafe fn run_tile(
    job: &Job<'_>,
    phase: usize,
    tile: &Block,
    buffers: &[Buffer],
    lists: &mut TileLists,
    scratch: *mut u8,
) -> Result<(), Error> {
    let (plan, schedule) = (job.plan, &job.table.schedule);
    let tiling = &plan.tilings[phase];
    let has_private = plan.storage.private_bytes > 0;
    if has_private {
        buffers.clone_into(&mut lists.buffers);
    }
    for &id in tiling.touched.keys().filter(|_| has_private) {
        if let Home::Private(offset, moves) = plan.storage.homes[id] {
            let buffer = &mut lists.buffers[id.index()];
            let skipped: i64 =
                moves.iter().map(|axis| tile[axis].start * buffer.strides[axis]).sum();
            let origin = scratch
                .wrapping_offset(offset - skipped as isize * plan.storage.elements[id] as isize);
            buffer.origins = [origin; 2];
            buffer.scratch = plan.storage.buffers[id.index()].scratch_from(scratch);
        }
    }
    let buffers = if has_private { &lists.buffers } else { buffers };
    let call = Call { buffers, scalars: job.scalars, frame: &job.frame, enabled: 0 };
    if tiling.is_sequence {
        for &id in &tiling.stages {
            for piece in pieces_in(job, tiling, id, tile, buffers) {
                let call = Call { enabled: piece.enabled, ..call };
                if let Some(fault) = (job.run_stage)(id, call, &piece) {
                    return Err(describe(job, buffers, fault));
                }
            }
        }
        return Ok(());
    }
    lists.pieces.clear();
    lists.ranges.clear();
    lists.ranges.resize(schedule.stages.len(), (0..0, Block::EMPTY));
    for &id in &tiling.stages {
        let first = lists.pieces.len();
        lists.pieces.extend(pieces_in(job, tiling, id, tile, buffers));
        let hull =
            lists.pieces[first..].iter().fold(Block::EMPTY, |hull, one| hull.hull(&one.block));
        lists.ranges[id.index()] = (first..lists.pieces.len(), hull);
    }
    let frame = Frame { pieces: &lists.pieces, ranges: &lists.ranges, ..job.frame };
    let walk = Walk { job, tiling, tile, lists, call: Call { frame: &frame, ..call } };
    let outcome =
        schedule.phases[phase].body.iter().try_for_each(|nest| walk.run(nest, &Block::ALL));
    outcome.map_err(|fault| describe(job, buffers, fault))
}

/// A thread's means to run blocks of any size.
pub(super) struct Tiler<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) lists: &'a mut TileLists,
    pub(super) scratch: *mut u8,
}

impl Tiler<'_> {
    /// # Safety
    /// As for [`run_tile`], but for the block's size.
    pub(super) unsafe fn run(
        &mut self,
        phase: usize,
        block: &Block,
        buffers: &[Buffer],
    ) -> Result<(), Error> {
        let Self { job, ref mut lists, scratch } = *self;
        // SAFETY: the caller's promise. A tile is no larger than the tiling's, or else has no scratch
        // memory to outgrow.
        let mut run = |tile: Block| unsafe { run_tile(job, phase, &tile, buffers, lists, scratch) };
        match job.plan.storage.private_bytes {
            _ if block.is_empty() => Ok(()),
            0 => run(*block),
            _ => block.tiles(job.plan.tilings[phase].size).try_for_each(run),
        }
    }
}

/// What a stage does for a tile.
#[inline(always)]
fn pieces_in(
    job: &Job<'_>,
    tiling: &Tiling,
    id: StageId,
    tile: &Block,
    buffers: &[Buffer],
) -> impl Iterator<Item = Piece> {
    let (schedule, stage) = (&job.table.schedule, &job.table.schedule.stages[id]);
    let needed = around(tile, &stage.extent, tiling.splits & stage.space);
    job.plan.pieces[id].iter().filter_map(move |piece| {
        let block = Some(piece.block.intersect(&needed)).filter(|block| !block.is_empty())?;
        let rows = Interval::new(block[Axis::J].start - stage.warm_up, block[Axis::J].end);
        let reached = block.with(Axis::J, rows).with(Axis::K, piece.block[Axis::K]);
        let ahead = ahead(job, tiling, stage, &reached);
        let strides = if ahead.is_braided() {
            [0; 2]
        } else {
            common_strides(schedule, stage, buffers, &block)
        };
        Some(Piece { block, ahead, strides, enabled: piece.enabled })
    })
}

/// For a kernel that takes the rows of `block`, and may prefetch on its levels.
#[inline(always)]
fn ahead(job: &Job<'_>, tiling: &Tiling, stage: &Stage, block: &Block) -> Ahead {
    let Block([is, rows, levels]) = *block;
    let by = |distance| match stage.space.has(Axis::K) {
        true => Ahead::through_levels(distance, rows, levels),
        false => Ahead::along_j(distance),
    };
    let steady = || by(tiling.rows_ahead).with_source(tiling.source);
    match (job.onward, tiling.braid) {
        (Onward::AlongJ(rows), _) => Ahead::along_j(rows.max(tiling.rows_ahead)),
        (Onward::Paced { top, pace }, _) => Ahead::paced(rows.start - top, pace),
        (Onward::AsPlanned(_), _) if !tiling.prefetches => Ahead::idle(),
        (Onward::AsPlanned(_), Some(braid)) => {
            let run = braid.run(rows.len());
            by(run).braided(run, is.len(), braid)
        }
        (Onward::AsPlanned(brake), _) => steady().braked(brake),
        (Onward::NextLevel, _) => steady(),
    }
}

#[cold]
fn describe(job: &Job<'_>, buffers: &[Buffer], Fault { site, mut at }: Fault) -> Error {
    let details = &job.table.sites[SiteId(site)];
    // SAFETY: the faulting stage lists these buffers among its reads, and has only just returned.
    let shown = details.shown.iter().map(|&id| unsafe { job.read(buffers, id, at) });
    let message = (job.message)(site as usize, &shown.collect::<Vec<_>>());
    at[Axis::K] += job.plan.first_level;
    Error::fault(&job.table.footprint, details, at, message)
}

/// Along J and K, if the stage may join a block's rows there.
fn common_strides(
    schedule: &Schedule,
    stage: &Stage,
    buffers: &[Buffer],
    block: &Block,
) -> [i64; 2] {
    let is_common = |axis: Axis, stride: i64| {
        stage.joins.has(axis)
            && stage.accesses().all(|access| {
                let (buffer, axes) =
                    (&buffers[access.buffer.index()], schedule.buffers[access.buffer].axes);
                match axes.has(Axis::I) {
                    true => buffer.strides[axis] == stride && buffer.masks[axis] == -1,
                    false => !axes.has(axis),
                }
            })
    };
    let (row, plane) = (block[Axis::I].len(), block[Axis::I].len() * block[Axis::J].len());
    match is_common(Axis::J, row) {
        true => [row, if is_common(Axis::K, plane) { plane } else { 0 }],
        false => [0; 2],
    }
}

/// The points at `extent` from a tile along `axes`, and anywhere along the others.
fn around(tile: &Block, extent: &Block, axes: Axes) -> Block {
    Block::from_fn(
        |axis| if axes.has(axis) { tile[axis].widen(extent[axis]) } else { Interval::ALL },
    )
}

/// Only [`run_tile`] makes one, so its promise holds throughout.
struct Walk<'a> {
    job: &'a Job<'a>,
    tiling: &'a Tiling,
    tile: &'a Block,
    lists: &'a TileLists,
    call: Call<'a>,
}

impl Walk<'_> {
    fn pieces(&self, stage: StageId) -> &[Piece] {
        &self.lists.pieces[self.lists.ranges[stage.index()].0.clone()]
    }

    /// Runs the part of a nest that lies in `clip`.
    #[inline(always)]
    fn run(&self, nest: &Nest, clip: &Block) -> Result<(), Fault> {
        match nest {
            Nest::Stage(stage) => self.stage(*stage, clip),
            Nest::March { axis, direction, body } => self.march(*axis, *direction, body, clip),
            Nest::Repeat(repeat, body) => self.repeat(repeat, body, clip),
        }
    }

    #[inline(always)]
    fn stage(&self, stage: StageId, clip: &Block) -> Result<(), Fault> {
        for piece in self.pieces(stage) {
            let piece = Piece { block: piece.block.intersect(clip), ..*piece };
            let call = Call { enabled: piece.enabled, ..self.call };
            if !piece.block.is_empty()
                && let Some(fault) = (self.job.run_stage)(stage, call, &piece)
            {
                return Err(fault);
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn march(
        &self,
        axis: Axis,
        direction: Direction,
        body: &[Lead],
        clip: &Block,
    ) -> Result<(), Fault> {
        if let Some(Lead { nest: Nest::Stage(first), .. }) = body.first()
            && let Some((last, _)) = self.job.table.schedule.stages[*first].feeds
        {
            return self.stage(last, clip);
        }
        // A kernel keeps the order of the levels within a piece by itself.
        if let [Lead { nest: Nest::Stage(stage), .. }] = body
            && self.pieces(*stage).len() <= 1
        {
            return self.stage(*stage, clip);
        }
        let fronts = body
            .iter()
            .map(|lead| self.span(&lead.nest, axis).intersect(clip[axis]).shift(-lead.offset));
        let fronts = fronts.fold(Interval::EMPTY, Interval::hull);
        if let Some(Lead { nest: Nest::Stage(first), .. }) = body.first()
            && self.job.table.schedule.convoy_of(*first).is_some()
        {
            return self.convoy(*first, fronts, clip);
        }
        let (step, mut done) = (self.tiling.steps[axis], 0);
        while done < fronts.len() {
            let front = match direction {
                Direction::Forward => fronts.start + done,
                Direction::Backward => fronts.end - done - step,
            };
            for lead in body {
                let reached = Interval::new(front, front + step).shift(lead.offset);
                self.run(&lead.nest, &clip.with(axis, reached))?;
            }
            done += step;
        }
        Ok(())
    }

    /// Its kernel takes one point of each row for the front. In a march along K, `clip` has one level.
    fn convoy(&self, first: StageId, fronts: Interval, clip: &Block) -> Result<(), Fault> {
        debug_assert_eq!([clip[Axis::I], clip[Axis::J]], [Interval::ALL; 2]);
        if fronts.is_empty() {
            return Ok(());
        }
        let stage = &self.job.table.schedule.stages[first];
        let level = if stage.space.has(Axis::K) { clip[Axis::K] } else { Interval::ZERO };
        let block = Block([Interval::ZERO, fronts, level]);
        let levels = Interval::new(0, self.job.plan.domain[Axis::K].len());
        let ahead = ahead(self.job, self.tiling, stage, &block.with(Axis::K, levels));
        let piece = Piece { block, ahead, enabled: 0, strides: [0; 2] };
        (self.job.run_stage)(first, self.call, &piece).map_or(Ok(()), Err)
    }

    /// The positions along an axis at which a nest has work in this tile.
    #[inline(always)]
    fn span(&self, nest: &Nest, axis: Axis) -> Interval {
        match nest {
            Nest::Stage(stage) => self.lists.ranges[stage.index()].1[axis],
            Nest::March { body, .. } => self.spans(&mut body.iter().map(|lead| &lead.nest), axis),
            Nest::Repeat(_, body) => self.spans(&mut body.iter(), axis),
        }
    }

    #[inline(never)]
    fn spans(&self, nests: &mut dyn Iterator<Item = &Nest>, axis: Axis) -> Interval {
        nests.fold(Interval::EMPTY, |hull, nest| hull.hull(self.span(nest, axis)))
    }

    #[inline(never)]
    fn repeat(&self, repeat: &Repeat, body: &[Nest], clip: &Block) -> Result<(), Fault> {
        let Some(extent) = self.tiling.watched.get(&repeat.id) else { return Ok(()) };
        let axes = self.job.table.schedule.buffers[repeat.active].axes;
        let watched = around(self.tile, extent, self.tiling.splits & axes).intersect(clip);
        let watched =
            Block::from_fn(|axis| if axes.has(axis) { watched[axis] } else { Interval::ZERO });
        let looping = &self.job.plan.looping[repeat.id];
        while looping
            .iter()
            .any(|block| self.is_any_active(repeat, axes, &block.intersect(&watched)))
        {
            body.iter().try_for_each(|nest| self.run(nest, clip))?;
        }
        Ok(())
    }

    fn is_any_active(&self, repeat: &Repeat, axes: Axes, block: &Block) -> bool {
        let row = axes.first().unwrap_or(Axis::I);
        let mask = &self.call.buffers[repeat.active.index()];
        let is_active = |start| {
            // SAFETY: the mask was computed on these points for this tile, and its rows are contiguous.
            let flags = unsafe {
                std::slice::from_raw_parts(mask.address(start, 1), block[row].len() as usize)
            };
            flags.iter().fold(0, |any, flag| any | flag) != 0
        };
        let Block([is, js, ks]) = block.with(row, Interval::point(block[row].start));
        !block.is_empty()
            && (ks.start..ks.end).any(|k| (js.start..js.end).any(|j| is_active([is.start, j, k])))
    }
}
