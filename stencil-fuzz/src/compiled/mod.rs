//! Stencils compiled through the macro, held against the oracle.

mod arguments;
mod glue;
mod guarded;

use std::io;

use fastrand::Rng;

#[cfg(feature = "mpi")]
pub(crate) use arguments::narrow;
pub use arguments::{Arguments, Layout};
pub use guarded::{Flush, Guarded};

use crate::batch::{Batch, Verdict};
use crate::call::{Instance, Outcome};
use crate::case::Case;
use crate::sample::{Sizes, sample};
use crate::setting::Setting;

/// The calls of each stencil. Each is made with every layout.
const CALLS: usize = 8;

/// Gives a verdict for each case, whose calls its seed decides.
pub fn check(batch: &Batch, cases: &[(u64, &Case)]) -> io::Result<Vec<Verdict>> {
    let test = |&(seed, case): &(u64, &Case)| glue::module(case, seed, batch.is_debug());
    batch.check("", &cases.iter().map(test).collect::<Vec<_>>())
}

/// The generics that a seed's stencil is compiled for.
fn instance(seed: u64, is_debug: bool) -> Instance {
    Instance { is_debug, ..Instance::random(&mut Rng::with_seed(seed)) }
}

/// What a batch runs for one stencil.
pub fn check_calls(
    source: &str,
    seed: u64,
    is_debug: bool,
    run: fn(Arguments) -> Outcome,
) -> Result<(), String> {
    let case = Case::new(source).map_err(|errors| errors.join("\n"))?;
    let mut rng = Rng::with_seed(seed);
    for _ in 0..CALLS {
        let call = sample(&case, instance(seed, is_debug), &Sizes::AWKWARD, &mut rng);
        let Some(expected) = case.expected(&call)? else { continue };
        for layout in [Layout::Owned, Layout::Guarded(Flush::Start), Layout::Guarded(Flush::End)] {
            let setting = Setting::random(&mut rng);
            println!("\n{call}\n  {layout:?}, {setting:?}");
            setting.install(|| run(Arguments::new(&call, layout))).compare(&expected)?;
        }
    }
    Ok(())
}
