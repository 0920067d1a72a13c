//! The manual's pages, so that their examples run as doctests.

#[doc = include_str!("../docs/fields.md")]
struct Fields;

#[cfg(all(feature = "ndarray", feature = "netcdf", feature = "npy"))]
#[doc = include_str!("../docs/data.md")]
struct Data;
