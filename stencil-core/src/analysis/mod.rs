//! What the compiler finds out about a stencil without changing it.

mod cost;
mod footprint;
mod graph;
mod levels;
mod nesting;
mod samples;

pub use cost::{OVERLAPPED_CYCLES, cost, latency, varying};
pub use footprint::footprint;
pub use graph::{Dependence, Graph, Hazard};
pub use levels::Levels;
pub use nesting::Nesting;
pub use samples::{Sample, samples};
