//! The compiler behind `stencil`, and what it shares with the run time.

pub mod demand;
pub mod geometry;
pub mod ids;
pub mod math;
pub mod scalar;
pub mod table;
