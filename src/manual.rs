//! The manual's pages, so that their examples run as doctests.

#[doc = include_str!("../docs/fields.md")]
struct Fields;

#[doc = include_str!("../docs/language.md")]
struct Language;

#[doc = include_str!("../docs/gtscript.md")]
struct GtScript;

#[doc = include_str!("../docs/programs.md")]
struct Programs;

#[doc = include_str!("../README.md")]
struct Readme;

#[doc = include_str!("../docs/debugging.md")]
struct Debugging;

#[cfg(feature = "cuda")]
#[doc = include_str!("../docs/cuda.md")]
struct Gpu;

#[cfg(all(feature = "mpi", feature = "netcdf"))]
#[doc = include_str!("../docs/cluster.md")]
struct Cluster;

#[cfg(all(feature = "ndarray", feature = "netcdf", feature = "npy"))]
#[doc = include_str!("../docs/data.md")]
struct Data;
