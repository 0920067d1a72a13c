//! Fields, and views of other memory as fields.
//!
//! [`Field`], [`View`] and [`ViewMut`] each hold a `Header`, and lend it as a [`FieldRef`]. Whoever
//! makes a header vouches for its memory; all other unsafe code relies on that.

mod access;
mod block;
mod halo;
mod layout;
mod memory;
mod owned;
mod reference;
mod view;

pub(crate) use halo::fill_halo;
pub(crate) use layout::Layout;
pub(crate) use memory::Memory;
pub use owned::Field;
pub use reference::{FieldRef, RawField};
pub use view::{View, ViewMut};
