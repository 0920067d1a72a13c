//! The attributes of `stencil`, which documents them. All their work is in `stencil-core`.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, PoisonError};

use proc_macro::{Span, TokenStream};
use stencil_core::{expand, program};

/// Compiles a function of fields into fused, vectorised, parallel loops.
#[proc_macro_attribute]
pub fn stencil(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let id = identify(&item);
    expand::stencil(arguments.into(), item.into(), id).into()
}

/// Defines a pure function that stencils inline.
#[proc_macro_attribute]
pub fn function(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let id = identify(&item);
    expand::function(arguments.into(), item.into(), id).into()
}

/// Optimises a function's stencil calls together.
#[proc_macro_attribute]
pub fn program(arguments: TokenStream, item: TokenStream) -> TokenStream {
    program::expand(arguments.into(), item.into()).into()
}

/// Lets a struct of fields and values, or an enum without data, be a stencil's parameter.
#[proc_macro_derive(Parameters)]
pub fn parameters(item: TokenStream) -> TokenStream {
    let id = identify(&item);
    expand::parameters(item.into(), id).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn __finish(input: TokenStream) -> TokenStream {
    expand::finish(input.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn __join(input: TokenStream) -> TokenStream {
    program::join(input.into()).into()
}

/// A number that no other item has, although a `macro_rules!` may make the same one twice.
fn identify(item: &TokenStream) -> u64 {
    static REPEATS: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());
    let (span, mut hasher) = (Span::call_site(), DefaultHasher::new());
    let package = ["CARGO_CRATE_NAME", "CARGO_PKG_VERSION"].map(std::env::var_os);
    (package, span.file(), span.line(), span.column(), item.to_string()).hash(&mut hasher);
    let mut repeats = REPEATS.lock().unwrap_or_else(PoisonError::into_inner);
    let count = repeats.entry(hasher.finish()).or_default();
    *count += 1;
    count.hash(&mut hasher);
    hasher.finish()
}
