//! Schedules a stencil for NVIDIA GPUs, and spells its kernels as CUDA C++.
//!
//! The stages are those of the CPU, with more recomputation. They are cut into *launches*. In a
//! launch each block has an IJ tile and each thread a column of it, along which it marches.

mod program;

#[cfg(feature = "compiler")]
mod barriers;
#[cfg(feature = "compiler")]
mod caches;
#[cfg(feature = "compiler")]
mod emit;
#[cfg(feature = "compiler")]
mod explain;
#[cfg(feature = "compiler")]
mod extents;
#[cfg(feature = "compiler")]
mod launches;
#[cfg(feature = "compiler")]
mod stages;
#[cfg(feature = "compiler")]
mod tiled;

#[cfg(feature = "compiler")]
pub use launches::{Kernels, compile};
pub use program::{
    HALF_WARP, Input, LINE_THREADS, Launch, NEAR, Plane, Program, SHARED_BYTES, Shape, Step,
    Touched,
};
