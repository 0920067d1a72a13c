//! Runs compiled stencils.
//!
//! The first call with a new geometry checks it and makes a *plan*: the points of each stage, the
//! tiles, and the layout of scratch memory. Later calls find the plan and run it.

mod ahead;
mod blocks;
mod brake;
mod call;
mod crew;
#[cfg(feature = "cuda")]
pub(crate) mod device;
mod execute;
mod fold;
mod gather;
mod isa;
pub mod kernel;
#[cfg(target_arch = "x86_64")]
mod lanes;
#[cfg(target_arch = "x86_64")]
mod pack;
mod padding;
mod pieces;
mod plan;
pub mod program;
#[cfg(target_arch = "x86_64")]
mod reals;
mod rims;
mod search;
mod sequence;
mod shapes;
#[cfg(feature = "mpi")]
pub(crate) mod share;
#[cfg(feature = "checks")]
mod stale;
mod storage;
mod team;
mod tile;
mod tiling;
mod trial;
mod tuning;
#[cfg(target_arch = "x86_64")]
mod turns;
mod watch;
mod window;
mod workspace;

pub(crate) use call::call_on_host;
pub use call::{Arguments, Compiled, RawTable, call, raw};
pub use execute::{RunStage, run_with};
pub(crate) use team::for_each_task;
pub use tuning::Tuning;
