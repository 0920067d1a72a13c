//! A stencil as the run time takes it from the macro, but with interpreted kernels.

use std::cell::Cell;

use stencil::__private::kernel::{self, Fault, Interpreted, Kernel, Piece, Shared};
use stencil::__private::{Arguments, call};
use stencil::cluster::Split;
use stencil::{Error, RawField};
use stencil_core::Compiled;
use stencil_core::ids::StageId;
use stencil_core::scalar::{ScalarType, Value};
use stencil_core::table::Role;

use crate::call::Call;
use crate::case::Case;
use crate::scheduled::kernels::Kernels;

thread_local! {
    /// Those of the call that this thread is making, if it is making one.
    static RUNNING: Cell<*mut Kernels<'static>> = const { Cell::new(std::ptr::null_mut()) };
}

struct Stage<const HIGH: u32, const LOW: u32>;

impl<const HIGH: u32, const LOW: u32> Interpreted for Stage<HIGH, LOW> {
    fn run(call: kernel::Call<'_>, piece: &Piece) -> Option<Fault> {
        run_stage(StageId(32 * HIGH + LOW), call, piece)
    }
}

#[inline(never)]
fn run_stage(stage: StageId, call: kernel::Call<'_>, piece: &Piece) -> Option<Fault> {
    // SAFETY: the pointer is set only while its kernels are alive and not otherwise used.
    let kernels = unsafe { RUNNING.get().as_mut() };
    kernels.expect("the tuning has one thread").run(stage, call, piece)
}

macro_rules! stages {
    ($($number:literal)*) => { stages!(@rows [$($number)*] $($number)*) };
    (@rows $lows:tt $($high:literal)*) => { [$(stages!(@row $high $lows)),*] };
    (@row $high:literal [$($low:literal)*]) => { [$(Kernel::interpreted::<Stage<$high, $low>>()),*] };
}

static STAGES: [[Kernel; 32]; 32] =
    stages!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);

pub struct Interpreter {
    compiled: Compiled,
    entry: kernel::Compiled,
}

impl Interpreter {
    pub fn new(compiled: Compiled, generics: &[ScalarType]) -> Self {
        let shared = Box::leak(Box::new(Shared::new(compiled.table.encode().leak())));
        let entry = kernel::Compiled::new(shared, generics.to_vec().leak(), STAGES.as_flattened());
        Self { compiled, entry }
    }

    /// The outer `Err` describes a kernel that was run against the executor's promise.
    ///
    /// # Safety
    /// The fields are split, have the stencil's types and axes, and are not otherwise used.
    pub unsafe fn call(
        &self,
        case: &Case,
        made: &Call,
        fields: &[Option<RawField>],
    ) -> Result<Result<Vec<Value>, Error>, String> {
        let inputs = case.inputs(made);
        let mut kernels = Kernels::new(&self.compiled, &inputs, made, false);
        kernels.has_ghosts = true;
        let ranges = made.named_domain().map(|domain| {
            let along = case.stencil.axes.iter().map(|axis| domain[axis]);
            Vec::from_iter(along.map(|along| along.start as isize..along.end as isize))
        });
        let returned =
            case.stencil.buffers.values().filter(|buffer| matches!(buffer.role, Role::Result(_)));
        let mut results = vec![Value::new(false); returned.count()];
        let arguments = Arguments {
            domain: ranges.as_deref(),
            fields,
            scalars: inputs.scalars.values().as_slice(),
            tables: &[],
            message: crate::call::message,
            results: &mut results,
        };
        RUNNING.set((&raw mut kernels).cast());
        // SAFETY: the caller's promise, and the kernels check each address before they use it.
        let ended = unsafe { call::<Split>(self.entry, arguments) };
        RUNNING.set(std::ptr::null_mut());
        kernels.verdict().map(|()| ended.map(|()| results))
    }
}
