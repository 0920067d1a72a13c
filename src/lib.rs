//! The stencil compiler.
