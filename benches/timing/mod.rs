//! Times calls on a machine whose speed drifts.

use std::time::{Duration, Instant};

use stencil::Error;

const LEAST_CALLS: usize = 5;

/// This benchmark takes no options. `docs/performance.md` explains its figures.
#[derive(clap::Parser)]
#[allow(dead_code, reason = "some benchmarks have options")]
pub struct NoOptions {
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// The median seconds of a call, over at least that `span`.
pub fn median(span: Duration, mut call: impl FnMut() -> Result<(), Error>) -> Result<f64, Error> {
    let (mut times, began) = (Vec::new(), Instant::now());
    while times.len() < LEAST_CALLS || began.elapsed() < span {
        let start = Instant::now();
        call()?;
        times.push(start.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

/// Each call's best median, when they take turns.
#[allow(dead_code, reason = "a comparison with other programs takes its turns outside")]
pub fn in_turns<const N: usize>(
    mut calls: [&mut dyn FnMut() -> Result<(), Error>; N],
) -> Result<[f64; N], Error> {
    const ROUNDS: usize = 8;
    let mut best = [f64::INFINITY; N];
    for _ in 0..ROUNDS {
        for (best, call) in best.iter_mut().zip(&mut calls) {
            *best = best.min(median(Duration::from_millis(50), call)?);
        }
    }
    Ok(best)
}
