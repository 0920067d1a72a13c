//! Split fields against whole ones. Each test starts itself again under `mpirun`.

mod boundaries;
mod failures;
#[cfg(feature = "netcdf")]
mod files;
mod harness;
mod messages;
mod stencils;
mod transfers;
