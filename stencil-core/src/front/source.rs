//! Lowering from text, for tests and tools that have no rustc around them.

use proc_macro2::TokenStream;
use quote::ToTokens;

use super::library::{Definition, Item, Library};
use super::options::Options;
use super::{Lowered, check_function, lower_stencil};
use crate::errors::{Errors, Outcome};
use crate::{limits, oir};

/// Lowers and checks the last `#[stencil]` of a source text, or gives the messages of its errors.
///
/// The text may also hold stencil functions and structs of parameters. Types must be primitive
/// to be known, and a listed const generic takes its least value. Scalars and tables are named
/// as they are written: `alpha`, `gravity[2]`, `state.dt`, `f64::NAN`, and `debug_assertions`.
pub fn lower_source(source: &str) -> Result<oir::Stencil, Vec<String>> {
    lower_generic_source(source).map(|(stencil, _)| stencil)
}

/// As [`lower_source`], and names each `Ty::Generic`: a type, or a constant that has it.
pub fn lower_generic_source(source: &str) -> Result<(oir::Stencil, Vec<String>), Vec<String>> {
    let mut errors = Errors::default();
    let tokens = source.parse().map_err(|error: proc_macro2::LexError| vec![error.to_string()])?;
    let lowered = lower_tokens(tokens, &mut errors).map_err(|_| errors.messages())?;
    Ok((lowered.stencil, lowered.witnesses.into_iter().map(|witness| witness.name).collect()))
}

fn lower_tokens(tokens: TokenStream, errors: &mut Errors) -> Outcome<Lowered> {
    limits::check_nesting(tokens.clone(), errors)?;
    let file: syn::File = syn::parse2(tokens).map_err(|error| errors.add(error))?;
    let items = file.items.into_iter().filter_map(|item| match item {
        syn::Item::Fn(function) if attribute(&function, "stencil").is_some() => {
            Some(Item::Stencil(function))
        }
        syn::Item::Fn(function) if attribute(&function, "function").is_some() => {
            Some(Item::Function(function))
        }
        syn::Item::Struct(members) => Some(Item::Struct(members)),
        _ => None,
    });
    let mut definitions: Vec<_> =
        (0..).zip(items).map(|(id, item)| Definition::new(id, item, Vec::new())).collect();
    let names: Vec<_> = definitions.iter().map(Definition::name).collect();
    let mut library = Library::default();
    for mut definition in definitions.drain(..) {
        let id_of = |path: &syn::Path| {
            let last = &path.segments.last()?.ident;
            names.iter().position(|name| last == name).map(|id| id as u64)
        };
        definition.dependencies = definition.names.dependencies.iter().map(id_of).collect();
        let owner = definition.name().parse().unwrap_or_default();
        library.add(definition, owner);
    }

    let mut stencil = None;
    for (definition, _) in library.iter() {
        match &definition.item {
            // Its callers would repeat a function's errors.
            Item::Function(function) => {
                drop(check_function(definition, function, &library, errors)?)
            }
            Item::Stencil(function) => stencil = Some((definition, function)),
            Item::Struct(_) | Item::Broken => {}
        }
    }
    let Some((definition, function)) = stencil else {
        return Err(errors.on(
            TokenStream::new(),
            "there is no stencil",
            "mark a function `#[stencil]`",
        ));
    };
    let arguments =
        attribute(function, "stencil").and_then(|attribute| attribute.meta.require_list().ok());
    let arguments = arguments.map(|list| list.tokens.to_token_stream()).unwrap_or_default();
    let options = Options::parse(arguments, &function.sig, errors)?;
    lower_stencil(definition, function, &library, &options, &options.variants()[0], errors)
}

fn attribute<'a>(function: &'a syn::ItemFn, name: &str) -> Option<&'a syn::Attribute> {
    let is_named = |attribute: &&syn::Attribute| {
        attribute.path().segments.last().is_some_and(|last| last.ident == name)
    };
    function.attrs.iter().find(is_named)
}
