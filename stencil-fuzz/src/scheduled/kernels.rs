//! Runs a stage on a piece, as generated code would, and checks all that the code relies on.

use std::collections::HashMap;

use stencil::__private::kernel::{self, Fault, Piece};
use stencil_core::Compiled;
use stencil_core::geometry::{Axes, Axis, Block, Interval};
use stencil_core::ids::{BufferId, Id, IdVec, StageId};
use stencil_core::interpret::{Inputs, LANES, Memory};
use stencil_core::scalar::{Op, Value};
use stencil_core::table::{Access, Direction, Node, Stage, Work};

use super::point::{Point, Prepared, Problem};
use super::shadow::{Record, Shadow, Slot};
use crate::call::Call;

/// A call with run-time loops that runs more pieces than this does not end.
const MOST_PIECES: usize = 2_000_000;

pub struct Kernels<'a> {
    compiled: &'a Compiled,
    inputs: &'a Inputs,
    bodies: IdVec<StageId, Vec<Node<Prepared<'a>>>>,
    slots: IdVec<BufferId, Slot>,
    record: Record,
    /// Whether the points of a level are taken from the last to the first.
    is_reversed: bool,
    /// Whether an output may get a value that was never assigned, as a ghost cell that no later
    /// statement reads may.
    pub has_ghosts: bool,
    pieces: usize,
    problem: Option<String>,
}

impl<'a> Kernels<'a> {
    pub fn new(compiled: &'a Compiled, inputs: &'a Inputs, call: &Call, is_reversed: bool) -> Self {
        let stencil = &compiled.stencil;
        let stored = |field| {
            let given = call.fields.get(&stencil.fields[field].name);
            given.map_or(Block::EMPTY, |given| given.components[0].extent())
        };
        let prepare = |kernel| Prepared::new(stencil, inputs, kernel);
        let body = |id| match compiled.searches.get(&id) {
            Some(search) => Node::flat_map(&search.body, &mut |part| [prepare(&part.kernel)]),
            None => vec![Node::Statement(prepare(&compiled.kernels[id]))],
        };
        Self {
            compiled,
            inputs,
            bodies: compiled.kernels.ids().map(body).collect(),
            slots: stencil.buffers.map(|buffer| Slot {
                ty: buffer.ty.resolve(&inputs.generics),
                stored: buffer.role.field().map(stored),
            }),
            record: Record::new(),
            is_reversed,
            has_ghosts: false,
            pieces: 0,
            problem: None,
        }
    }

    pub fn verdict(self) -> Result<(), String> {
        self.problem.map_or(Ok(()), Err)
    }

    pub fn run(&mut self, id: StageId, call: kernel::Call<'_>, piece: &Piece) -> Option<Fault> {
        let outcome = match self.compiled.table.schedule.convoy_of(id) {
            Some(convoy) => self.run_convoy(convoy, call, &piece.block),
            None => self.run_chain(id, call, piece),
        };
        outcome.unwrap_or_else(|problem| {
            let Block([is, js, ks]) = piece.block;
            self.problem.get_or_insert(format!("{problem}: stage {} on [{is}, {js}, {ks}]", id.0));
            assert!(self.pieces < 2 * MOST_PIECES, "the call does not end");
            None
        })
    }

    fn run_convoy(
        &mut self,
        convoy: &[(StageId, i64)],
        call: kernel::Call<'_>,
        fronts: &Block,
    ) -> Result<Option<Fault>, Problem> {
        for [_, front, k] in points(fronts, Direction::Forward, false) {
            for &(id, lead) in convoy {
                let line =
                    Block([Interval::ALL, Interval::point(front + lead), Interval::point(k)]);
                for mut row in call.pieces(id.index()).iter().copied() {
                    row.block = row.block.intersect(&line);
                    if !row.block.is_empty()
                        && let fault @ Some(_) = self.try_run(id, call, &row)?
                    {
                        return Ok(fault);
                    }
                }
            }
        }
        Ok(None)
    }

    /// A stage that has feeders takes each row in turn with theirs. None of them can fault.
    fn run_chain(
        &mut self,
        last: StageId,
        call: kernel::Call<'_>,
        piece: &Piece,
    ) -> Result<Option<Fault>, Problem> {
        let schedule = &self.compiled.table.schedule;
        if schedule.stages.values().all(|stage| stage.feeds.is_none_or(|feeds| feeds.0 != last)) {
            return self.try_run(last, call, piece);
        }
        let ids = schedule.phases.iter().flat_map(|phase| phase.stages());
        let feeders = ids.filter_map(|id| {
            Some((id, schedule.stages[id].feeds.filter(|feeds| feeds.0 == last)?.1))
        });
        let chain: Vec<_> = feeders.chain([(last, Block::ZERO)]).collect();
        let (stage, rows) = (&schedule.stages[last], piece.block[Axis::J]);
        let fronts = piece.block.with(Axis::I, Interval::ZERO);
        let fronts = fronts.with(Axis::J, Interval::new(rows.start - stage.warm_up, rows.end));
        for [_, j, k] in points(&fronts, stage.direction, false) {
            for (id, extent) in &chain {
                let mut row = *piece;
                row.block = piece.block.with(Axis::K, Interval::point(k)).widen(extent);
                row.block[Axis::J] =
                    row.block[Axis::J].intersect(Interval::point(j + extent[Axis::J].end - 1));
                if !row.block.is_empty() {
                    self.try_run(*id, call, &row)?;
                }
            }
        }
        Ok(None)
    }

    fn try_run(
        &mut self,
        id: StageId,
        call: kernel::Call<'_>,
        piece: &Piece,
    ) -> Result<Option<Fault>, Problem> {
        let stage = &self.compiled.table.schedule.stages[id];
        let mut memory =
            Shadow { call, slots: &self.slots, record: &mut self.record, locals: HashMap::new() };
        self.pieces += usize::from(self.compiled.table.footprint.repeats > 0);
        if self.pieces > MOST_PIECES {
            return Err("a loop that does not end");
        }
        for access in stage.accesses() {
            check_bounds(
                &memory,
                access,
                self.compiled.stencil.buffers[access.buffer].axes,
                &piece.block,
            )?;
        }
        if let Work::Fold(op, axis) = stage.work {
            let axes = self.compiled.stencil.buffers[stage.reads[0].buffer].axes;
            return fold(&mut memory, stage, axes, op, axis, &piece.block).map(|()| None);
        }
        let search = self.compiled.searches.get(&id);
        for at in points(&piece.block, stage.direction, self.is_reversed) {
            let locals = search.iter().flat_map(|search| &search.locals);
            memory.locals = locals.map(|&local| (local, None)).collect();
            let mut point = Point {
                memory: &mut memory,
                at,
                stage,
                enabled: piece.enabled,
                column: self.inputs.geometry.domain[Axis::K],
                has_ghosts: self.has_ghosts,
            };
            if let Some(fault) = point.run(&self.bodies[id])? {
                return Ok(Some(fault));
            }
        }
        Ok(None)
    }
}

fn points(block: &Block, direction: Direction, is_reversed: bool) -> Vec<[i64; 3]> {
    let mut points: Vec<_> = block.points().collect();
    if is_reversed {
        points.reverse();
    }
    points.sort_by_key(|point| point[Axis::K] * direction.sign());
    points
}

/// Generated code makes every access at every point, whether or not it needs the value.
fn check_bounds(
    memory: &Shadow<'_>,
    access: &Access,
    axes: Axes,
    block: &Block,
) -> Result<(), Problem> {
    let free = Block::from_fn(|axis| {
        let limits = memory.limits(access.buffer, axis);
        limits.hull(Interval::point(limits.start))
    });
    let reach = access.reach(block, axes, &free, &free);
    let corners = Block([Interval::new(0, 2); 3]).points().map(|ends| {
        Axis::ALL.map(|axis| if ends[axis] == 0 { reach[axis].start } else { reach[axis].end - 1 })
    });
    let mut addresses = corners.map(|corner| memory.address(access.buffer, corner));
    addresses.all(|address| address.is_some()).then_some(()).ok_or("an access outside memory")
}

/// `axes` are those of the terms.
fn fold(
    memory: &mut Shadow<'_>,
    stage: &Stage,
    axes: Axes,
    op: Op,
    axis: Axis,
    block: &Block,
) -> Result<(), Problem> {
    let (source, target) = (stage.reads[0].buffer, stage.writes[0].buffer);
    let combine = |a: Option<Value>, b: Option<Value>| Some(Value::apply(op, &[a?, b?]));
    for to in block.with(axis, Interval::ZERO).points() {
        let line = Block(to.map(Interval::point)).with(axis, block[axis]);
        let own = |at: [i64; 3]| Axis::ALL.map(|axis| at[axis] * i64::from(axes.has(axis)));
        let mut terms: Vec<_> = line.points().map(|at| memory.load(source, own(at))).collect();
        if axis == Axis::I {
            let identity = Some(op.identity(memory.slots[target].ty));
            let lane =
                |first| terms.iter().copied().skip(first).step_by(LANES).fold(identity, combine);
            terms = (0..LANES).map(lane).collect();
        }
        memory.store(target, to, terms.into_iter().fold(memory.load(target, to), combine))?;
    }
    Ok(())
}
