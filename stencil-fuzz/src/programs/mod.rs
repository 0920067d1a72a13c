//! Random programs, which must give the same bits with and without `#[stencil::program]`.
//!
//! Their fields are of integers, whose arithmetic wraps: no wrong value is ever rounded away or
//! drowned in a NaN, however many steps follow.

mod compare;
mod generate;
mod pool;
mod tree;

use std::io;

pub use compare::{FATES, State, compare};
pub use tree::Program;

use crate::batch::{Batch, Verdict};
use pool::Pool;

/// The number of successive seeds whose programs call the same stencils.
pub const FAMILY: u64 = 50;
/// The halo of a program's fields: enough to widen a call that reads neighbours.
const HALO: i64 = 2 * pool::MOST_REACH;

/// The stencils of some seeds, and the programs that call them.
pub struct Family(Pool);

impl Family {
    pub fn of(seed: u64) -> Self {
        Self(Pool::new(seed / FAMILY))
    }

    pub fn program(&self, seed: u64) -> Program {
        generate::program(&self.0, seed)
    }

    /// A program with the stencils that it calls.
    pub fn show(&self, program: &Program) -> String {
        let text = program.to_string();
        format!("{}#[stencil::program]\n{text}", self.0.called_in(&text))
    }

    /// A program that passes tells which of the [`FATES`] it met.
    pub fn check(&self, batch: &Batch, programs: &[(u64, Program)]) -> io::Result<Vec<Verdict>> {
        let test = |(seed, program): &(u64, Program)| {
            let uses = "use {crate::pool::*, stencil::prelude::*, stencil_fuzz::programs::State};";
            format!(
                "mod plain {{\n{uses}\n{program}}}
mod marked {{\n{uses}\n#[stencil::program]\n{program}}}
pub fn check() -> Result<(), String> {{
    stencil_fuzz::programs::compare({seed}, plain::program, marked::program)
}}
"
            )
        };
        let tests: Vec<_> = programs.iter().map(test).collect();
        let stencils = self.0.called_in(&tests.concat());
        batch.check(&format!("mod pool {{\nuse stencil::prelude::*;\n{stencils}}}"), &tests)
    }

    /// A program that fails, and no longer does without any one of its statements.
    pub fn shrink(
        &self,
        batch: &Batch,
        seed: u64,
        mut failing: (Program, String),
    ) -> io::Result<(Program, String)> {
        loop {
            let smaller = failing.0.smaller().into_iter().map(|program| (seed, program));
            let smaller: Vec<_> = smaller.collect();
            let verdicts = self.check(batch, &smaller)?;
            let failures = smaller.into_iter().zip(verdicts);
            let failures =
                failures.filter_map(|((_, program), verdict)| Some((program, verdict.err()?)));
            match failures.min_by_key(|(program, _)| program.to_string().len()) {
                Some(smallest) => failing = smallest,
                None => return Ok(failing),
            }
        }
    }
}
