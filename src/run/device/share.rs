//! Runs one process's share of a call on split fields, on its card.

use std::cell::RefCell;
use std::sync::Arc;

use stencil_core::ids::Id;
use stencil_core::table::{Reduction, Table};

use super::execute::Job;
use super::plan::Plan;
use super::{Tiles, failure};
use crate::Error;
use crate::run::share::{Accepted, Combine};
use crate::run::storage::Home;
use crate::run::{Arguments, Compiled};

pub(crate) struct DeviceShare {
    plan: Arc<Plan>,
    reductions: Vec<Reduction>,
}

impl DeviceShare {
    pub(crate) fn table(compiled: Compiled) -> &'static Table {
        &compiled.on_device().0.program().table
    }

    pub(crate) fn new(
        compiled: Compiled,
        arguments: &Arguments<'_>,
        accepted: &Accepted,
    ) -> Result<Self, Error> {
        let (kernels, generics) = compiled.on_device();
        let program = kernels.program();
        let tiles = Tiles::current().map_err(failure(program))?;
        let plan = Plan::of(program, kernels.text, generics, arguments, accepted, tiles)?;
        Ok(Self {
            plan: Arc::new(plan),
            reductions: Reduction::all(&program.table.schedule.stages),
        })
    }

    /// # Safety
    /// As for `HostShare::run`, on the card.
    pub(crate) unsafe fn run(
        &self,
        compiled: Compiled,
        arguments: Arguments<'_>,
        combine: &mut Combine<'_>,
    ) -> Result<(), Error> {
        let (combine, stopped) = (RefCell::new(combine), RefCell::new(None));
        let pause = |job: &Job<'_>, launch: usize| {
            let sinks = &self.plan.program.launches[launch].sinks;
            let mut finished =
                self.reductions.iter().filter(|reduction| sinks.contains(&reduction.last));
            finished.try_for_each(|reduction| {
                on_host(job, reduction, |origin, strides| {
                    let outcome = combine.borrow_mut()(reduction, origin, strides);
                    outcome.map_err(|error| stopped.borrow_mut().insert(error).to_string())
                })
            })
        };
        // SAFETY: the caller's promise.
        let outcome =
            unsafe { super::run(compiled.on_device().0, &self.plan, arguments, None, &pause) };
        stopped.into_inner().map_or(outcome, Err)
    }
}

/// Lets `change` work on a copy of a reduction's target.
fn on_host(
    job: &Job<'_>,
    reduction: &Reduction,
    change: impl FnOnce(*mut u8, [i64; 3]) -> stencil_cuda::Result<()>,
) -> stencil_cuda::Result<()> {
    let (storage, id) = (&job.plan.storage, reduction.target);
    let buffer = &storage.buffers[id.index()];
    let (Home::Shared(origin), Some((start, len))) = (storage.homes[id], buffer.scratch) else {
        unreachable!("a launch of its own makes the target");
    };
    let mut words = vec![0_u64; len.div_ceil(size_of::<u64>())];
    let (address, copy) = (job.scratch + start as u64, words.as_mut_ptr().cast::<u8>());
    // SAFETY: both have `len` bytes, and the scratch memory is the job's.
    unsafe { job.queue.download(copy, address, len) }?;
    change(copy.wrapping_offset(origin.wrapping_sub_unsigned(start)), buffer.strides)?;
    // SAFETY: as above.
    unsafe { job.queue.upload(address, copy, len) }
}
