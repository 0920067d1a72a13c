//! The attributes of `stencil`.
