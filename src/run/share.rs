//! Runs one process's share of a call on split fields.

use stencil_core::ids::{Id, StageId};
use stencil_core::table::Reduction;

use super::call::{Arguments, Compiled};
use super::execute::execute;
use super::isa::Isa;
use super::kernel::{Buffer, Call};
use super::pieces::Piece;
use super::plan::Plan;
pub(crate) use super::shapes::{Accepted, accept};
use super::tuning::Tuning;
use crate::Error;

/// Replaces the partial results of a reduction by whole ones. It is given the host's address of
/// the target's position (0, 0, 0), and its strides in elements.
pub(crate) type Combine<'a> = dyn FnMut(&Reduction, *mut u8, [i64; 3]) -> Result<(), Error> + 'a;

pub(crate) struct HostShare {
    plan: Plan,
    /// Those that each phase finishes.
    reductions: Vec<Vec<Reduction>>,
}

impl HostShare {
    /// `crowd` times as much as this share touches passes through the same last cache.
    pub(crate) fn new(
        compiled: Compiled,
        arguments: &Arguments<'_>,
        accepted: &Accepted,
        crowd: i64,
    ) -> Result<Self, Error> {
        let (table, tuning) =
            (compiled.table(), Tuning::in_crowd(rayon::current_num_threads(), crowd));
        let all = Reduction::all(&table.schedule.stages);
        let reductions = table.schedule.phases.iter().map(|phase| {
            let stages = phase.stages();
            all.iter().copied().filter(|reduction| stages.contains(&reduction.last)).collect()
        });
        let plan = Plan::of(table, compiled.generics, arguments, accepted, &tuning)?;
        Ok(Self { plan, reductions: reductions.collect() })
    }

    /// # Safety
    /// As for `call` on the host, but each field holds just the points that were accepted for it.
    /// The share was made for this stencil, and for arguments with these layouts.
    pub(crate) unsafe fn run(
        &self,
        compiled: Compiled,
        arguments: Arguments<'_>,
        combine: &mut Combine<'_>,
    ) -> Result<(), Error> {
        let isa = Isa::best()?;
        let run_stage = |stage: StageId, call: Call<'_>, piece: &Piece| {
            // SAFETY: the executor keeps the promise of `RunStage`, and the processor has `isa`.
            unsafe { compiled.kernels[stage.index()].run(isa, call, piece) }
        };
        let pause = |phase: usize, buffers: &[Buffer]| {
            self.reductions[phase].iter().try_for_each(|reduction| {
                let target = &buffers[reduction.target.index()];
                combine(reduction, target.origins[0], target.strides)
            })
        };
        // SAFETY: the caller's promise.
        unsafe { execute(compiled.table(), &self.plan, arguments, &run_stage, None, pause) }
    }
}
