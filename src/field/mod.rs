//! Fields, and views of other memory as fields.
//!
//! [`Field`], [`View`] and [`ViewMut`] each hold a `Header`, and lend it as a [`FieldRef`]. Whoever
//! makes a header vouches for its memory; all other unsafe code relies on that.

mod access;
#[cfg(feature = "ndarray")]
mod arrays;
mod block;
mod compare;
mod deferred;
#[cfg(feature = "cuda")]
pub(crate) mod device;
#[cfg(feature = "checks")]
mod fills;
mod halo;
#[cfg(any(feature = "ndarray", feature = "npy"))]
mod indexing;
mod layout;
mod memory;
mod owned;
mod parts;
mod reference;
mod transfer;
mod view;

pub use compare::Comparison;
pub(crate) use deferred::fill_halo;
#[cfg(any(feature = "ndarray", feature = "npy"))]
pub use indexing::Indexing;
pub(crate) use layout::Layout;
pub(crate) use memory::{LINE, Memory};
pub use owned::Field;
pub use reference::{FieldRef, RawField};
pub use view::{View, ViewMut};
