//! The compiler behind `stencil`, and what it shares with the run time.

pub mod math;
pub mod scalar;
