//! The compiler behind `stencil`, and what it shares with the run time.

#[cfg(feature = "cuda")]
pub mod cuda;
pub mod demand;
pub mod geometry;
pub mod ids;
pub mod math;
pub mod scalar;
pub mod table;

#[cfg(feature = "compiler")]
pub mod analysis;
#[cfg(feature = "compiler")]
mod check;
#[cfg(feature = "compiler")]
pub mod errors;
#[cfg(feature = "compiler")]
pub mod front;
#[cfg(feature = "compiler")]
pub mod interpret;
#[cfg(feature = "compiler")]
pub mod limits;
#[cfg(feature = "compiler")]
pub mod oir;

#[cfg(feature = "compiler")]
mod compile;
#[cfg(feature = "compiler")]
pub mod decisions;
#[cfg(feature = "compiler")]
pub mod schedule;
#[cfg(feature = "compiler")]
pub mod transform;
#[cfg(feature = "compiler")]
pub use compile::{Compiled, Options, compile};
#[cfg(feature = "compiler")]
pub use cpu::Packing;
#[cfg(feature = "compiler")]
mod cpu;
#[cfg(feature = "compiler")]
pub mod expand;
#[cfg(feature = "compiler")]
mod explain;
#[cfg(feature = "compiler")]
pub mod program;
