//! Runs a plan: its phases in turn, and their tiles on the current rayon pool.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};

use stencil_core::ids::{Id, StageId};
use stencil_core::scalar::{ScalarType, Value};
use stencil_core::table::{Role, Table};

use super::call::Arguments;
use super::kernel::{Buffer, Call, Fault, Frame};
use super::padding::{Way, copy_padded};
use super::plan::{Piece, Plan};
use super::storage::Home;
use super::stream::fence;
use super::tile::run_tile;
use super::tuning::Tuning;
use super::workspace::Workspace;
use crate::Error;

/// Each thread takes tiles about this many times.
const BATCHES_PER_THREAD: i64 = 16;
/// The caller spins this often for the last tiles before it sleeps, which would cost more.
const MOST_SPINS: usize = 20_000;

/// Runs a stage on a piece. The executor keeps the promise of `Row::run` for all its points.
pub type RunStage<'a> = dyn Fn(StageId, Call<'_>, &Piece) -> Option<Fault> + Sync + 'a;

/// What all threads of a call see.
pub(super) struct Job<'a> {
    pub(super) table: &'a Table,
    pub(super) plan: &'a Plan,
    pub(super) scalars: &'a [Value],
    pub(super) frame: Frame<'a>,
    pub(super) message: fn(usize, &[Value]) -> Option<String>,
    pub(super) run_stage: &'a RunStage<'a>,
}

/// Runs a table with other kernels than generated ones, and other sizes than the machine's.
///
/// # Safety
/// As for `call`, on the host; and `run_stage` touches only what the table lists.
pub unsafe fn run_with(
    table: &Table,
    generics: &[ScalarType],
    arguments: Arguments<'_>,
    tuning: &Tuning,
    run_stage: &RunStage<'_>,
) -> Result<(), Error> {
    let plan = Plan::new(table, generics, &arguments, tuning)?;
    // SAFETY: the caller's promise, and the plan is for these arguments.
    unsafe { execute(table, &plan, arguments, run_stage) }
}

/// # Safety
/// As for [`run_with`], and the plan was made for the table and for arguments like these.
pub(super) unsafe fn execute(table: &Table, plan: &Plan, arguments: Arguments<'_>, run_stage: &RunStage<'_>) -> Result<(), Error> {
    let Arguments { fields, scalars, tables, message, results, .. } = arguments;
    let frame = Frame { tables, lengths: plan.lengths, ends: &plan.ends };
    let job = Job { table, plan, scalars, frame, message, run_stage };
    let storage = &plan.storage;

    // The caller's scratch follows the shared memory.
    let mut own = job.workspace(storage.shared_bytes.saturating_add(storage.private_bytes))?;
    let shared = own.start();
    own.buffers.clear();
    own.buffers.extend(storage.buffers.iter().zip(storage.homes.values()).map(|(buffer, home)| {
        let origin = match *home {
            Home::Field(field, offset) => fields[field.index()].map_or(shared, |field| field.origin).wrapping_offset(offset),
            Home::Shared(offset) => shared.wrapping_offset(offset),
            Home::Private(..) | Home::Nowhere => std::ptr::null_mut(),
        };
        Buffer { origins: [origin; 2], scratch: buffer.scratch_from(shared), ..*buffer }
    }));
    // SAFETY: the caller's promise, and the buffers have their origins.
    let outcome = unsafe {
        copy_padded(storage, fields, &own.buffers, Way::In);
        let outcome = (0..plan.tilings.len()).try_for_each(|phase| job.run_phase(phase, &mut own));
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
    fn workspace(&self, bytes: usize) -> Result<Workspace, Error> {
        Workspace::take(bytes).ok_or_else(|| {
            Error::refusal(format!("{}: there is no memory for {bytes} bytes of temporaries", self.table.footprint.name))
        })
    }

    /// # Safety
    /// The buffer's memory holds the point, and no other thread writes it.
    pub(super) unsafe fn read(&self, buffers: &[Buffer], id: stencil_core::ids::BufferId, at: [i64; 3]) -> Value {
        let ty = self.table.schedule.buffers[id].ty.resolve(self.plan.key.generics());
        // SAFETY: the caller's promise.
        unsafe { Value::read(ty, buffers[id.index()].address(at, ty.size())) }
    }

    /// # Safety
    /// `own` is the caller's workspace in [`execute`], and all earlier phases have finished.
    unsafe fn run_phase(&self, phase: usize, own: &mut Workspace) -> Result<(), Error> {
        let (tiling, storage) = (&self.plan.tilings[phase], &self.plan.storage);
        let scratch = own.start().wrapping_add(storage.shared_bytes);
        let count = tiling.count();
        if tiling.threads <= 1 {
            // SAFETY: the caller's promise.
            let outcome = (0..count).try_for_each(|tile| unsafe { run_tile(self, phase, &tiling.tile(tile), own, scratch) });
            fence();
            return outcome;
        }

        let batch = (count / (BATCHES_PER_THREAD * tiling.threads as i64)).max(1);
        let (next, working, failure) = (AtomicI64::new(0), AtomicUsize::new(tiling.threads - 1), OnceLock::new());
        let work = |workspace: &mut Workspace, scratch: *mut u8| {
            let batches = std::iter::repeat_with(|| next.fetch_add(batch, Ordering::Relaxed));
            let tiles = batches.flat_map(|first| first..first + batch);
            for tile in tiles.take_while(|&tile| tile < count && failure.get().is_none()) {
                // SAFETY: the caller's promise; each tile runs once, in its thread's own scratch.
                if let Err(error) = unsafe { run_tile(self, phase, &tiling.tile(tile), workspace, scratch) } {
                    failure.get_or_init(|| error);
                }
            }
            fence();
        };
        rayon::in_place_scope(|scope| {
            // Without memory for a further thread, the others do its share.
            for _ in 1..tiling.threads {
                let Some(mut workspace) = Workspace::take(storage.private_bytes) else {
                    working.fetch_sub(1, Ordering::Relaxed);
                    continue;
                };
                workspace.buffers.clone_from(&own.buffers);
                let (work, working) = (&work, &working);
                scope.spawn(move |_| {
                    let scratch = workspace.start();
                    work(&mut workspace, scratch);
                    workspace.give_back();
                    working.fetch_sub(1, Ordering::Relaxed);
                });
            }
            work(own, scratch);
            let spins = (0..MOST_SPINS).take_while(|_| working.load(Ordering::Relaxed) > 0);
            spins.for_each(|_| std::hint::spin_loop());
        });
        failure.into_inner().map_or(Ok(()), Err)
    }
}
