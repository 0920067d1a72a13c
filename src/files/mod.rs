//! Fields in files of other people's formats.

#[cfg(feature = "netcdf")]
pub mod netcdf;
#[cfg(feature = "npy")]
pub mod npy;
mod number;
mod replacement;

use std::path::Path;

use crate::{Axes, Error, Field, Scalar};

/// Why a file could not be read or written, without the file's name.
type Cause = Box<dyn std::error::Error>;

/// Names the file in a failure of `work`.
fn with_file<R>(
    verb: &str,
    path: &Path,
    work: impl FnOnce() -> Result<R, Cause>,
) -> Result<R, Error> {
    work().map_err(|cause| Error::refusal(format!("cannot {verb} {}: {cause}", path.display())))
}

fn require_length(needed: u64, found: u64) -> Result<(), Cause> {
    if found < needed {
        let sizes = format!("it needs {needed} bytes, but has {found}");
        return Err(format!("the file is cut off: {sizes}").into());
    }
    Ok(())
}

/// A field whose interior is taken from `values`, with one stride for each axis.
fn strided_field<T: Scalar, A: Axes>(
    values: &[T],
    strides: &[usize],
    shape: A::Shape,
    halo: A::Shape,
) -> Result<Field<T, A>, Cause> {
    Ok(Field::<T, A>::from_interior(shape, halo, |position| {
        let steps = position.into_iter().zip(strides);
        values[steps.map(|(at, stride)| at as usize * stride).sum::<usize>()]
    })?)
}
