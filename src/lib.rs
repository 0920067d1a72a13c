//! A stencil compiler. Write the mathematics of one grid point as a function, and get fused,
//! vectorised loops on every core, or kernels on a GPU, with the same bits.
//!
//! ```
//! use stencil::prelude::*;
//!
//! #[stencil]
//! fn diffuse(u: &Field<f64>, next: &mut Field<f64>, rate: f64) {
//!     let flux = u[I + 1] - u;
//!     next = u + rate * (flux - flux[I - 1]);
//! }
//!
//! // 64 × 32 × 8 points, and one more on each side along I.
//! let mut u = Field::from_fn([64, 32, 8], [1, 0, 0], |[i, _, _]| if i == 0 { 1.0 } else { 0.0 });
//! let mut next = u.zeros_like();
//! boundary::periodic(&mut u, I)?;
//! diffuse(&u, &mut next, 0.25)?;
//! assert_eq!(next[[63, 0, 0]], 0.25);
//! # Ok::<(), stencil::Error>(())
//! ```
//!
//! | To | See |
//! | --- | --- |
//! | write a stencil | [`stencil`](macro@stencil), [`function`], [`Parameters`], [`reduce`] |
//! | hold values, or borrow them | [`Field`], [`FieldRef`], [`View`], [`ViewMut`] |
//! | set boundary conditions | [`boundary`] |
//! | optimise many calls together | [`program`], [`explain`] |
//! | write one model for CPU and GPU | [`Space`] |
//!
//! The manual is in the package's `docs` folder; start with `tutorial.md`.
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | Gives |
//! | --- | --- |
//! | `cuda` | `Device`, the space of an NVIDIA GPU |
//! | `mpi` | `cluster`, with fields that are split among processes |
//! | `ndarray` | arrays as fields and fields as arrays, without a copy |
//! | `npy`, `netcdf` | modules that read and write these files |
//! | `checks` | an error where a stencil makes a NaN or reads a stale halo |
//! | `tracing` | a span for each call |

mod axes;
pub mod boundary;
#[cfg(feature = "mpi")]
pub mod cluster;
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
/// ```
/// use stencil::prelude::*;
///
/// #[derive(stencil::Parameters)]
/// struct Air<S: Space = Host> {
///     heat: Field<f64, IJK, S>,
///     cooling: f64,
/// }
///
/// #[stencil]
/// fn cool(air: &mut Air<_>, dt: f64) {
///     air.heat -= dt * air.cooling;
/// }
///
/// let mut air = Air { heat: Field::zeros([4, 4, 4], [0; 3]), cooling: 0.5 };
/// cool(&mut air, 4.0)?;
/// assert_eq!(air.heat[[1, 2, 3]], -2.0);
/// # Ok::<(), stencil::Error>(())
/// ```
///
/// A stencil's own space fills the blank in `Air<_>`. An enum derives `Clone`, `Copy` and
/// `PartialEq` too, and is used with `==` and `match`.
pub use stencil_macros::Parameters;
/// ```
/// use stencil::prelude::*;
///
/// #[stencil::function]
/// fn curvature<A: Axis>(u: &Field<f64>) -> f64 {
///     u[A + 1] - 2.0 * u + u[A - 1]
/// }
///
/// #[stencil]
/// fn laplacian(u: &Field<f64>, out: &mut Field<f64>) {
///     out = curvature::<I>(u) + curvature::<J>(u);
/// }
///
/// let u = Field::from_fn([8, 8, 1], [1, 1, 0], |[i, j, _]| (i * i + j * j) as f64);
/// let mut out = u.zeros_like();
/// laplacian(&u, &mut out)?;
/// assert!(out.iter().all(|value| value == 4.0));
/// # Ok::<(), stencil::Error>(())
/// ```
///
/// Any expression can be an argument. The function can be imported from another module or crate.
pub use stencil_macros::function;
/// ```
/// use stencil::prelude::*;
///
/// #[stencil]
/// fn advect(u: &Field<f64, IJ>, next: &mut Field<f64, IJ>) {
///     next = u[I - 1];
/// }
///
/// #[stencil::program]
/// fn advance(u: &mut Field<f64, IJ>, steps: usize) -> Result<(), stencil::Error> {
///     let mut next = u.zeros_like();
///     for _ in 0..steps {
///         boundary::periodic(u, I)?;
///         advect(u, &mut next)?;
///         std::mem::swap(u, &mut next);
///     }
///     Ok(())
/// }
///
/// let mut u = Field::<f64, IJ>::from_fn([4, 1], [1, 0], |[i, _]| i as f64);
/// advance(&mut u, 3)?;
/// assert_eq!(u.to_vec(), [1.0, 2.0, 3.0, 0.0]);
/// # Ok::<(), stencil::Error>(())
/// ```
///
/// The function gives the same bits without the attribute: any other code in it finds all earlier
/// calls completed. [`explain`] tells what was gained, and which lines stood in the way.
pub use stencil_macros::program;
/// The body describes one point. Each statement finishes at all points before the next starts, as
/// in NumPy or Fortran. The function returns a `Result`, with an [`Error`] if the fields do not
/// fit, or if an assertion or an index fails.
///
/// ```
/// use stencil::prelude::*;
///
/// /// Sums up each column, and returns the greatest sum.
/// #[stencil]
/// fn integrate(u: &mut Field<f64>) -> f64 {
///     for K in forward(1..) {
///         u += u[K - 1];
///     }
///     reduce::max(u)
/// }
///
/// let mut u = Field::from_fn([4, 4, 10], [0; 3], |_| 1.0);
/// assert_eq!(integrate(&mut u)?, 10.0);
/// assert_eq!(integrate::on([0..4, 0..4, 0..3]).run(&mut u)?, 6.0);
/// # Ok::<(), stencil::Error>(())
/// ```
///
/// | Beside `name(..)` there is | Which |
/// | --- | --- |
/// | `name::on(ranges).run(..)` | computes only these points |
/// | `name::halo("u")` | gives a halo that is enough for a field |
/// | `name::explain()`, `name::dot()` | tell what the compiler made |
///
/// | Option | Effect |
/// | --- | --- |
/// | `#[stencil(staggered)]` | assigned fields may differ by one point along an axis |
/// | `#[stencil(R in [2, 4])]` | the const generic `R` is compiled for each value, and can be an offset |
/// | `#[stencil(fast_math)]` | arithmetic may be reordered and contracted |
///
/// `docs/language.md` is the reference.
pub use stencil_macros::stencil;
#[doc(hidden)]
pub use stencil_macros::{__finish, __join};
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
