//! The stencil compiler.

mod axes;
pub mod boundary;
#[cfg(feature = "cuda")]
mod device;
mod element;
mod error;
mod field;
#[cfg(any(feature = "netcdf", feature = "npy"))]
mod files;
#[cfg(doctest)]
mod manual;
#[allow(missing_docs, reason = "hidden from users")]
mod run;
mod space;
#[allow(missing_docs, reason = "hidden from users")]
mod support;
mod words;

pub use axes::{Axes, Axis, I, IJ, IJK, IK, J, JK, K, Shape};
#[cfg(feature = "cuda")]
pub use device::Device;
pub use element::{Element, Real, Scalar};
pub use error::Error;
pub use field::Comparison;
#[cfg(any(feature = "ndarray", feature = "npy"))]
pub use field::Indexing;
#[doc(hidden)]
pub use field::RawField;
pub use field::{Field, FieldRef, View, ViewMut};
#[cfg(feature = "netcdf")]
pub use files::netcdf;
#[cfg(feature = "npy")]
pub use files::npy;
#[cfg(feature = "cuda")]
pub use run::device::Tiles;
pub use run::program::explain;
pub use space::{Host, Space};
#[doc(hidden)]
pub use stencil_macros::__finish;
pub use stencil_macros::{Parameters, function, program, stencil};
pub use words::{backward, forward, parallel, reduce};

/// The names that stencils and their callers use: `use stencil::prelude::*;`.
pub mod prelude {
    #[cfg(feature = "cuda")]
    pub use crate::Device;
    pub use crate::{Axis, I, IJ, IJK, IK, J, JK, K};
    pub use crate::{Error, Field, FieldRef, Host, Real, Space, View, ViewMut};
    pub use crate::{backward, boundary, forward, parallel, reduce, stencil};
}

/// What generated code and the project's own tests need. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use stencil_core::scalar::{Ops, Value};

    pub use crate::__not_a_function as not_a_function;
    pub use crate::run::program::{Program, probe};
    pub use crate::run::{Arguments, Compiled, RawTable, RunStage, Tuning};
    pub use crate::run::{call, kernel, raw, run_with};
    pub use crate::support::*;
}
