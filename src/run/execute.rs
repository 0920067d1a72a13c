//! Runs a plan: its phases in turn, and their tiles on the current rayon pool.

use stencil_core::ids::{Id, StageId};
use stencil_core::scalar::{ScalarType, Value};
use stencil_core::table::{Role, Table};

use super::ahead::Onward;
use super::brake::Setting;
use super::call::Arguments;
use super::kernel::{Buffer, Call, Fault, Frame};
use super::padding::{Way, copy_padded};
use super::pieces::Piece;
use super::plan::Plan;
use super::program::FirstPhase;
use super::team::Team;
use super::tile::run_tile;
use super::trial::Stores;
use super::tuning::Tuning;
use super::workspace::{TileLists, Workspace};
use crate::Error;

/// Runs a stage on a piece. The executor keeps the promise of `Row::run` for all its points.
pub type RunStage<'a> = dyn Fn(StageId, Call<'_>, &Piece) -> Option<Fault> + Sync + 'a;

/// What all threads of a call see.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub(super) table: &'a Table,
    pub(super) plan: &'a Plan,
    pub(super) scalars: &'a [Value],
    pub(super) frame: Frame<'a>,
    pub(super) message: fn(usize, &[Value]) -> Option<String>,
    pub(super) run_stage: &'a RunStage<'a>,
    pub(super) onward: Onward,
}

/// Runs a table with other kernels than generated ones, and other sizes than the machine's. All `calls`
/// share one plan.
///
/// # Safety
/// As for `call`, on the host; and `run_stage` touches only what the table lists.
pub unsafe fn run_with(
    table: &Table,
    generics: &[ScalarType],
    arguments: Arguments<'_>,
    tuning: &Tuning,
    run_stage: &RunStage<'_>,
    calls: usize,
) -> Result<(), Error> {
    let plan = Plan::new(table, generics, &arguments, tuning)?;
    (0..calls).try_for_each(|_| {
        let arguments = Arguments { results: &mut *arguments.results, ..arguments };
        // SAFETY: the caller's promise, and the plan is for these arguments.
        unsafe { execute(table, &plan, arguments, run_stage, None, |_, _| Ok(())) }
    })
}

/// Calls `pause` after each phase, with its number and the buffers. Both phases of a window, which have no
/// reductions, come before either's. A program may run the `first`.
///
/// # Safety
/// As for [`run_with`], and the plan was made for the table and for arguments like these.
#[inline]
pub(super) unsafe fn execute(
    table: &Table,
    plan: &Plan,
    arguments: Arguments<'_>,
    run_stage: &RunStage<'_>,
    mut first: Option<Box<FirstPhase>>,
    mut pause: impl FnMut(usize, &[Buffer]) -> Result<(), Error>,
) -> Result<(), Error> {
    let Arguments { fields, scalars, tables, message, results, .. } = arguments;
    let frame = Frame::new(plan, tables);
    let onward = Onward::AsPlanned(Setting::OFF);
    let job = Job { table, plan, scalars, frame, message, run_stage, onward };
    let storage = &plan.storage;

    // The caller's scratch follows the shared memory.
    let mut own = Workspace::take_for(
        &table.footprint.name,
        storage.shared_bytes.saturating_add(storage.private_bytes),
    )?;
    let shared = own.start();
    own.buffers.clear();
    own.buffers.extend(storage.locate(fields, shared));
    let scratch = shared.wrapping_add(storage.shared_bytes);
    // SAFETY: the caller's promise, and the buffers have their origins.
    let outcome = unsafe {
        copy_padded(storage, fields, &own.buffers, Way::In);
        let mut done = 0;
        let outcome = (0..plan.tilings.len()).try_for_each(|phase| {
            match (first.take(), plan.windows.iter().find(|window| window.phase == phase)) {
                _ if phase < done => {}
                (Some(first), _) => first.run(&own.buffers)?,
                (None, Some(window)) => {
                    window.run(&job, &own.buffers, &mut own.lists, scratch)?;
                    done = phase + 2;
                }
                (None, None) => job.run_phase(phase, &own.buffers, &mut own.lists, scratch)?,
            }
            pause(phase, &own.buffers)
        });
        copy_padded(storage, fields, &own.buffers, Way::Out);
        outcome
    };
    if !results.is_empty() {
        for (id, buffer) in table.schedule.buffers.iter() {
            if let Role::Result(number) = buffer.role {
                // SAFETY: a result has one element of shared memory, at its origin.
                results[number] = unsafe { job.read(&own.buffers, id, [0; 3]) };
            }
        }
    }
    own.give_back();
    outcome
}

impl Job<'_> {
    /// # Safety
    /// The buffer's memory holds the point, and no other thread writes it.
    pub(super) unsafe fn read(
        &self,
        buffers: &[Buffer],
        id: stencil_core::ids::BufferId,
        at: [i64; 3],
    ) -> Value {
        let ty = self.table.schedule.buffers[id].ty.resolve(self.plan.key.generics());
        // SAFETY: the caller's promise.
        unsafe { Value::read(ty, buffers[id.index()].address(at, ty.size())) }
    }

    /// # Safety
    /// The promise of [`execute`] holds, `buffers` has the origins of all but the private buffers,
    /// and all earlier phases have finished. `scratch` has the plan's private bytes.
    pub(super) unsafe fn run_phase(
        &self,
        phase: usize,
        buffers: &[Buffer],
        lists: &mut TileLists,
        scratch: *mut u8,
    ) -> Result<(), Error> {
        let tiling = &self.plan.tilings[phase];
        let team = Team {
            threads: tiling.threads,
            scratch_bytes: self.plan.storage.private_bytes,
            patience: tiling.patience,
            turn: tiling.turn(),
        };
        let run = |job: Self, stores: Stores<'_>, lists: &mut TileLists| {
            team.share_out(tiling.tasks(), lists, scratch, move |task, lists, scratch| {
                let (number, tile) = tiling.task(task);
                if tile.is_empty() {
                    return Ok(());
                }
                let buffers = stores.of_tile(number);
                // SAFETY: the caller's promise; each tile runs once, in its thread's own scratch.
                unsafe { run_tile(&job, phase, &tile, buffers, lists, scratch) }
            })
        };
        if let Some(brake) = &tiling.brake {
            let job = |setting| Self { onward: Onward::AsPlanned(setting), ..*self };
            return brake.time(|setting| run(job(setting), Stores::alike(buffers), lists));
        }
        let Some(trial) = &self.plan.storage.trials[phase] else {
            return run(*self, Stores::alike(buffers), lists);
        };
        let mut on_trial = std::mem::take(&mut lists.on_trial);
        let outcome = trial.time(buffers, &mut on_trial, |stores| run(*self, stores, lists));
        lists.on_trial = on_trial;
        outcome
    }
}
