//! Stencils compiled through the macro, held against the oracle.
//!
//! [`Batch`] writes a crate with many stencils and builds it. Its program calls [`serve`], in one
//! process for each stencil, so that touching a guard page is a failure like any other.

mod arguments;
mod batch;
mod glue;
mod guarded;

use std::process::ExitCode;

use fastrand::Rng;

pub use arguments::{Arguments, Layout};
pub use batch::Batch;
pub use guarded::{Flush, Guarded};

use crate::call::{Instance, Outcome};
use crate::case::Case;
use crate::sample::{Sizes, sample};
use crate::setting::Setting;

/// The calls of each stencil. Each is made with every layout.
const CALLS: usize = 12;

/// A stencil in a batch's program.
pub struct Entry {
    pub seed: u64,
    pub source: &'static str,
    pub call: fn(Arguments) -> Outcome,
}

/// The generics that a seed's stencil is compiled for.
fn instance(seed: u64, is_debug: bool) -> Instance {
    Instance { is_debug, ..Instance::random(&mut Rng::with_seed(seed)) }
}

/// Checks the entry whose index is the program's argument.
pub fn serve(entries: &[Entry], is_debug: bool) -> ExitCode {
    let index: usize =
        std::env::args().nth(1).and_then(|text| text.parse().ok()).expect("an index");
    match check(&entries[index], is_debug) {
        Ok(()) => ExitCode::SUCCESS,
        Err(problem) => {
            eprintln!("{problem}");
            ExitCode::FAILURE
        }
    }
}

fn check(entry: &Entry, is_debug: bool) -> Result<(), String> {
    let case = Case::new(entry.source).map_err(|errors| errors.join("\n"))?;
    let mut rng = Rng::with_seed(entry.seed);
    for _ in 0..CALLS {
        let call = sample(&case, instance(entry.seed, is_debug), &Sizes::AWKWARD, &mut rng);
        let Some(expected) = case.expected(&call)? else { continue };
        for layout in [Layout::Owned, Layout::Guarded(Flush::Start), Layout::Guarded(Flush::End)] {
            let setting = Setting::random(&mut rng);
            // Printed first, in case the call does not return.
            println!("{}", format!("{call}\n  {layout:?}, {setting:?}").replace('\n', ";"));
            setting.install(|| (entry.call)(Arguments::new(&call, layout))).compare(&expected)?;
        }
    }
    Ok(())
}
