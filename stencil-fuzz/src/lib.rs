//! Random stencils, held against the oracle. `docs/testing.md` tells how to run them.
//!
//! [`generate`] makes a [`syntax::Program`] of a seed, and [`shrink`] makes a failing one small.
//! Its text becomes a [`case::Case`], for which [`sample`] makes calls, and whose oracle says how
//! each must end. Three checks in [`trial`] compare that with something else:
//!
//! - [`mod@reference`], which knows nothing of the compiler, and so tests the front end;
//! - [`scheduled`], the optimised schedule on the real executor;
//! - [`compiled`], the code that the macro generates.
//!
//! [`programs`] holds random programs against themselves, without their attribute.

pub mod batch;
pub mod call;
pub mod case;
pub mod compiled;
pub mod generate;
pub mod programs;
pub mod reference;
pub mod sample;
pub mod scheduled;
mod setting;
pub mod shrink;
pub mod signature;
#[cfg(feature = "mpi")]
pub mod split;
pub mod syntax;
pub mod trial;

pub use ::stencil;
