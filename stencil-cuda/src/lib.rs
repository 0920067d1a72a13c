//! Compiles and launches the CUDA kernels of `stencil-dsl`. Use that crate's `cuda` feature; this
//! interface may change in any release.

#![cfg(feature = "driver")]

mod cache;
mod card;
mod driver;
mod nvrtc;
mod queue;

pub use card::{Card, Kernel, Module, Multiprocessor, Usage};
pub use queue::{Allocation, Queue};

/// An error is a sentence that names the cause, and says what to do about it.
pub type Result<T> = std::result::Result<T, String>;

/// The text that comes before a module's settings, and that which comes after them.
const PRELUDE: [&str; 2] = [
    concat!(include_str!("../include/scalar.cuh"), include_str!("../include/math.cuh")),
    include_str!("../include/kernel.cuh"),
];

/// The kernels that copy fields and fill halos, for elements of the type `T0`.
pub const FIELD_KERNELS: &str = include_str!("../include/fields.cu");
