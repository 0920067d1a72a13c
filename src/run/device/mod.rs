//! Runs compiled stencils on the GPU.
//!
//! As on the CPU, the first call with a new geometry makes a plan, and compiles kernels if no other
//! plan has. Later calls fill in each kernel's parameter and queue it.

mod execute;
mod joint;
mod ledger;
mod occupancy;
mod parameter;
mod plan;
mod primitives;
#[cfg(feature = "mpi")]
pub(crate) mod share;
mod tables;
mod tiles;
mod words;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use stencil_core::cuda::Program;
use stencil_core::scalar::ScalarType;
use stencil_core::table::Role;
use stencil_cuda::Card;

pub(crate) use joint::{Memory, queue};
pub(crate) use primitives::{Fill, Primitives, Strided};
pub use tiles::Tiles;
pub(crate) use tiles::with_tiles;

use super::call::MOST_PLANS;
use super::{Arguments, Compiled, program};
use crate::Error;
use execute::{Job, Pause};
use ledger::{LEDGER, Ledger};
use plan::Plan;

/// What all instantiations of a stencil share.
pub(super) struct Kernels {
    pub(super) bytes: &'static [u8],
    pub(super) text: &'static str,
    program: OnceLock<Program>,
    /// The most recently used comes first.
    plans: Mutex<Vec<Arc<Plan>>>,
    /// For each table. Only who has the card's queue locks it.
    tables: Mutex<Vec<tables::Copies>>,
}

impl Kernels {
    pub(super) const fn none() -> Self {
        let plans = Mutex::new(Vec::new());
        let tables = Mutex::new(Vec::new());
        Self { bytes: &[], text: "", program: OnceLock::new(), plans, tables }
    }

    fn program(&self) -> &Program {
        self.program.get_or_init(|| Program::decode(self.bytes))
    }

    fn plan(
        &'static self,
        generics: &[ScalarType],
        arguments: &Arguments<'_>,
    ) -> Result<Arc<Plan>, Error> {
        let program = self.program();
        let tiles = Tiles::current().map_err(failure(program))?;
        let lock = || self.plans.lock().unwrap_or_else(PoisonError::into_inner);
        let suits =
            |plan: &Arc<Plan>| plan.tiles == tiles && plan.key.matches(generics, arguments, 0);
        {
            let mut plans = lock();
            if let Some(found) = plans.iter().position(suits) {
                plans[..=found].rotate_right(1);
                return Ok(plans[0].clone());
            }
        }
        let plan = Arc::new(Plan::new(program, self.text, generics, arguments, tiles)?);
        let mut plans = lock();
        plans.truncate(MOST_PLANS - 1);
        plans.insert(0, plan.clone());
        Ok(plan)
    }

    /// # Safety
    /// As for [`call`]. The plan is for the arguments, and the ledger can open a page for it.
    unsafe fn launch(
        &self,
        plan: &Arc<Plan>,
        arguments: &Arguments<'_>,
        ledger: &mut Ledger,
        pause: &Pause<'_>,
    ) -> stencil_cuda::Result<()> {
        let mut queue = queue()?;
        let mut copies = self.tables.lock().unwrap_or_else(PoisonError::into_inner);
        copies.resize_with(arguments.tables.len(), Default::default);
        let tables = copies.iter_mut().zip(arguments.tables);
        // SAFETY: the caller's promise.
        let tables =
            tables.map(|(copies, table)| copies.address(&mut queue, unsafe { table.as_bytes() }));
        let tables = tables.collect::<Result<Vec<_>, _>>()?;
        let page = ledger.open(&mut queue, plan, arguments.message)?;
        let scratch = queue.scratch(plan.storage.shared_bytes)?;
        let (variant, is_trial) = plan.variant();
        let job =
            Job { queue: &queue, plan, variant, arguments, tables: &tables, scratch, page, pause };
        if !is_trial {
            return job.run();
        }
        let start = queue.wait().map(|()| Instant::now())?;
        job.run()?;
        queue.wait().map(|()| plan.end_trial(start.elapsed()))
    }
}

/// Puts off the call at a program's `line`, so that the next may share its kernel.
///
/// # Safety
/// As for [`Kernels::launch`]. The program has invited the call, which has no reason to run alone.
unsafe fn hold(
    line: u32,
    plan: &Arc<Plan>,
    arguments: &Arguments<'_>,
    ledger: &mut Ledger,
) -> stencil_cuda::Result<()> {
    let mut queue = Card::queue_in_use()?;
    let (page, (variant, _)) = (ledger.open(&mut queue, plan, arguments.message)?, plan.variant());
    let pause: &Pause<'_> = &|_, _| Ok(());
    let job = Job { queue: &queue, plan, variant, arguments, tables: &[], scratch: 0, page, pause };
    let origins = plan.program.launches[0].touched.iter().map(|touched| job.origin(touched.buffer));
    let call = joint::Call {
        line,
        plan: plan.clone(),
        words: job.parameter(0).collect(),
        origins: origins.collect(),
    };
    drop(queue);
    // SAFETY: until it settles, the program runs nothing that could touch the fields but through
    // `queue`, and their memory waits for held calls when it is dropped.
    unsafe { joint::hold(call) }
}

/// # Safety
/// As for [`call`](super::call).
pub(crate) unsafe fn call(compiled: Compiled, arguments: Arguments<'_>) -> Result<(), Error> {
    let (kernels, generics) = compiled.on_device();
    let plan = kernels.plan(generics, &arguments)?;
    // SAFETY: the caller's promise, and the plan is for the arguments.
    unsafe { run(kernels, &plan, arguments, program::take_invitation(), &|_, _| Ok(())) }
}

/// `line` is that of the call, if a program has invited it.
///
/// # Safety
/// As for [`call`], and the plan is for the arguments.
unsafe fn run(
    kernels: &Kernels,
    plan: &Arc<Plan>,
    arguments: Arguments<'_>,
    line: Option<u32>,
    pause: &Pause<'_>,
) -> Result<(), Error> {
    let alone = plan.reason_to_run_alone(&arguments);
    LEDGER.with_borrow_mut(|ledger| {
        // A loop might never end on what a fault has left.
        if !plan.looping.is_empty() || !ledger.has_room(plan) {
            ledger.settle()?;
        }
        // SAFETY: the caller's promise, and the ledger has room or no unread page.
        let queued = unsafe {
            match line.filter(|_| alone.is_none()) {
                Some(line) => hold(line, plan, &arguments, ledger),
                None => kernels.launch(plan, &arguments, ledger, pause),
            }
        };
        if let Some((line, reason)) = line.zip(alone) {
            program::note(|| format!("line {line} ran by itself, as it {reason}"));
        }
        if queued.is_ok() && line.is_some() && !plan.must_wait {
            program::defer_to_device(plan.can_fault);
            return Ok(());
        }
        let page = ledger.settle()?;
        queued.map_err(failure(plan.program))?;
        for (id, buffer) in plan.program.table.schedule.buffers.iter().filter(|_| plan.results > 0)
        {
            if let Role::Result(number) = buffer.role {
                arguments.results[number] = plan.value(id, page[number]);
            }
        }
        Ok(())
    })
}

/// Launches what this thread's program has put off, and waits if any of its calls can fault.
pub(super) fn settle() -> Result<(), Error> {
    let released = joint::release().map_err(Error::refusal);
    LEDGER.with_borrow_mut(Ledger::settle).and(released)
}

/// Names the stencil in an error of the card.
fn failure(program: &Program) -> impl FnOnce(String) -> Error {
    |cause| Error::refusal(format!("{}: {cause}", program.table.footprint.name))
}
