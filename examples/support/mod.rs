//! What the examples share: the choice of space, a progress bar and pictures.

#![allow(dead_code, reason = "no example uses all of it")]

pub mod plot;

use std::ops::Range;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Calls a function that is generic over the space, on the GPU if `gpu` holds.
macro_rules! in_space {
    ($gpu:expr, $function:ident($($argument:expr),*)) => {
        match $gpu {
            false => $function::<stencil::Host>($($argument),*),
            #[cfg(feature = "cuda")]
            true => $function::<stencil::Device>($($argument),*),
            #[cfg(not(feature = "cuda"))]
            true => Err(anyhow::anyhow!("`--gpu` needs a build with `--features cuda`")),
        }
    };
}
pub(crate) use in_space;

/// A bar that shows only on a terminal, and goes when it is dropped.
pub fn progress(total: usize, unit: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} {msg}, {eta} left");
    ProgressBar::new(total as u64)
        .with_style(style.expect("the template is valid"))
        .with_message(unit)
        .with_finish(ProgressFinish::AndClear)
}

/// Cuts `steps` into batches, and moves the bar on before each. A program can tile only the steps
/// that it is given together.
pub fn batches(
    steps: Range<usize>,
    length: usize,
    bar: &ProgressBar,
) -> impl Iterator<Item = Range<usize>> {
    steps.clone().step_by(length).map(move |first| {
        bar.set_position(first as u64);
        first..steps.end.min(first + length)
    })
}

/// Parses a flag that must be a number of at least `LEAST`.
pub fn at_least<const LEAST: usize>(text: &str) -> Result<usize, String> {
    match text.parse() {
        Ok(number) if number >= LEAST => Ok(number),
        _ => Err(format!("expected a whole number of at least {LEAST}")),
    }
}
