//! Snapshots of what the compiler makes of small stencils, and of the workloads.
//!
//! Values are tested elsewhere, against the oracle. `UPDATE_EXPECT=1` rewrites the snapshots.

mod chains;
mod convoys;
mod extents;
mod fusion;
mod graph;
mod harness;
mod kernels;
mod lowering;
mod marches;
mod phases;
mod reductions;
mod rewrites;
mod searches;
mod workloads;
