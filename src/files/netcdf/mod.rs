//! NetCDF files, with the `netcdf` feature. It links the NetCDF C library (Debian's
//! `libnetcdf-dev`).
//!
//! Dimensions are always named in the order of the field's axes, whatever their order in the file.
//!
//! ```
//! use stencil::{netcdf, prelude::*};
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("run.nc");
//!
//! let mut theta = Field::<f64, IK>::zeros([3, 2], [1, 1]);
//! let mut output = netcdf::Writer::create(&path)?;
//! output.coordinate("x", &[50.0, 150.0, 250.0], "m")?;
//! for time in [0.0, 60.0] {
//!     theta.fill(300.0 + time);
//!     output.next_time(time, "s")?;
//!     output.record("theta", &theta, ["x", "z"], "K")?;
//! }
//! output.finish()?;
//!
//! let input = netcdf::Reader::open(&path)?;
//! assert_eq!(input.variable("time")?.values()?, [0.0, 60.0]);
//! let last: Field<f64, IK> = input.variable("theta")?.at("time", 1).read(["x", "z"], [1, 1])?;
//! assert_eq!(last, theta);
//! # Ok::<(), stencil::Error>(())
//! ```

mod classic;
mod encoding;
mod reader;
mod writer;

pub use reader::{Reader, Variable};
pub use writer::Writer;
#[cfg(feature = "mpi")]
pub(crate) use writer::{Slab, Slabs};

use super::Cause;

/// Names the variable in a failure of `work`.
fn with_variable<R>(name: &str, work: impl FnOnce() -> Result<R, Cause>) -> Result<R, Cause> {
    work().map_err(|cause| format!("variable `{name}`: {cause}").into())
}

/// The library cannot be asked about other names: it fails, or follows a `/` into a group.
fn require_name(name: &str) -> Result<(), Cause> {
    const LONGEST: usize = 255;
    let starts_well = name.starts_with(|c: char| c.is_alphanumeric() || c == '_');
    let has_bad_character = name.contains(|c: char| c.is_control() || c == '/');
    if !starts_well || has_bad_character || name.ends_with(' ') || name.len() > LONGEST {
        return Err(format!("{name:?} is not a name that NetCDF allows").into());
    }
    Ok(())
}
