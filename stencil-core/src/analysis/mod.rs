//! What the compiler finds out about a stencil without changing it.

mod footprint;
mod graph;
mod levels;
mod samples;

pub use footprint::footprint;
pub use graph::{Dependence, Graph, Hazard};
pub use levels::Levels;
pub use samples::samples;
