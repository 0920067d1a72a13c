//! The items that the attributes expand to.
//!
//! An attribute sees only its own item. To get the bodies of its callees, it starts a [`chain`] of
//! their macros, which ends in [`finish`].

mod body;
mod chain;
mod derive;
mod function;
mod signature;
mod stencil;
mod witnesses;

pub use chain::finish;
pub use derive::parameters;
pub use function::function;
use proc_macro2::{Span, TokenStream};
pub use stencil::stencil;

use crate::errors::{Errors, Outcome};
use crate::limits;

fn parse_function(item: TokenStream, errors: &mut Errors) -> Outcome<syn::ItemFn> {
    limits::check_nesting(item.clone(), errors)?;
    match syn::parse2(item).map_err(|error| errors.add(error))? {
        syn::Item::Fn(function) => Ok(function),
        other => Err(errors.on(other, "this is not a function", "put the attribute on an `fn`")),
    }
}

/// A variable of generated code, which the user's names can neither hide nor see.
fn local(name: &str) -> syn::Ident {
    syn::Ident::new(name, Span::mixed_site())
}
