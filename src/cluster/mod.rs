//! Fields that are split among processes, with the `mpi` feature. It links the system's MPI.
//!
//! Stencils, boundary fills and programs run on them unchanged, and give the same bits for any
//! number of processes. Each call exchanges the ghost cells that it needs.
//!
//! ```no_run
//! use stencil::cluster::{Decomposition, mpi};
//! use stencil::prelude::*;
//!
//! let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
//! let grid = Decomposition::new(&universe.world(), [64, 64])?;
//! let mut u = grid.from_fn([64, 64, 8], [1, 1, 0], |[i, j, k]| (i + j + k) as f64)?;
//! boundary::periodic(&mut u, IJ)?;
//! assert_eq!(u.gather(&[[-1, 64, 0]])?, [63.0]);
//! # Ok::<(), stencil::Error>(())
//! ```

mod call;
mod cuts;
mod decomposition;
#[cfg(feature = "cuda")]
mod device;
mod draft;
mod fill;
mod ghosts;
mod group;
mod handle;
mod join;
mod local;
#[cfg(feature = "netcdf")]
mod netcdf;
mod network;
mod overlap;
mod part;
mod plan;
mod share;
mod space;
mod transfer;

pub use decomposition::Decomposition;
pub use local::Local;
pub use mpi;
#[cfg(feature = "netcdf")]
pub use netcdf::Writer;
pub use network::Traffic;
pub(crate) use part::Window;
pub use space::Split;
