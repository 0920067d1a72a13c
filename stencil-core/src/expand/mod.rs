//! The items that the attributes expand to.
//!
//! An attribute sees only its own item. To get the bodies of its callees, it starts a chain of
//! their macros, which ends in [`finish`].

mod body;
mod chain;
mod derive;
mod function;
mod parse;
mod signature;
mod stencil;
mod witnesses;

pub use chain::finish;
pub(crate) use chain::with_fallback;
pub use derive::parameters;
pub use function::function;
use proc_macro2::Span;
pub use stencil::stencil;

/// A variable of generated code, which the user's names can neither hide nor see.
fn local(name: &str) -> syn::Ident {
    syn::Ident::new(name, Span::mixed_site())
}
