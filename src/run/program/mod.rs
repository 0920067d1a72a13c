//! Programs: calls are checked at once, queued, and run together.
//!
//! The queue is the program's loops unrolled, its branches taken and its swaps resolved, so it needs
//! no analysis of control flow. The attribute sees to it that nothing but plain arithmetic runs
//! while work is queued, and a field that is dropped meanwhile leaves its memory with the queue.

mod copies;
mod fused;
mod group;
mod joint;
mod lags;
mod pace;
mod passes;
pub mod probe;
mod queue;
mod report;
mod unit;
mod wavefront;
mod work;

pub use queue::Program;
pub(super) use queue::{Deferral, FirstPhase, defer_call};
pub(crate) use queue::{defer, has_deferred_work, keep_alive, may_defer};
pub use report::explain;
pub(crate) use unit::{PointWork, Touch};
#[cfg(feature = "cuda")]
pub(super) use {
    queue::{defer_to_device, take_invitation},
    report::note,
};
