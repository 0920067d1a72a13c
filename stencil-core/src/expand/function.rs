//! `#[stencil::function]`: a macro that gives its bundle, and a type whose *slots* give callers
//! the constants and types that it names, which need not be in their scope.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use super::chain::{self, Request, Task};
use super::parse::{Parsed, parse_function};
use super::signature::Signature;
use super::witnesses;
use crate::errors::Errors;
use crate::front::library::{Definition, DefinitionId, Item, Library};
use crate::front::names::FreeNames;
use crate::front::{Lowered, check_function};

pub fn function(arguments: TokenStream, item: TokenStream, id: DefinitionId) -> TokenStream {
    let mut errors = Errors::default();
    let Ok(Parsed { mut function, failure }) = parse_function(item, &mut errors) else {
        return errors.to_compile_errors();
    };
    if let Some(receiver) = function.sig.receiver() {
        errors.on(receiver, "a method cannot be a stencil function", "write a free function");
        return errors.to_compile_errors();
    }
    if !arguments.is_empty() {
        errors.on(
            &arguments,
            "a stencil function has no options",
            "give them to the `#[stencil]` that calls it",
        );
    }
    let attributes = std::mem::take(&mut function.attrs);
    let docs = attributes.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let (visibility, name) = (&function.vis, &function.sig.ident);
    let dependencies = FreeNames::of(&function).dependencies;
    if let Some(itself) = dependencies.iter().find(|path| path.is_ident(name)) {
        errors.on(itself, "a stencil function cannot be recursive", "write a loop");
    }
    let marker = quote! {
        #(#docs)*
        #[allow(non_camel_case_types, dead_code, unreachable_pub, missing_debug_implementations)]
        #[allow(clippy::module_name_repetitions, clippy::empty_enums)]
        #visibility enum #name {}
    };
    if errors.check().is_err() || failure.is_some() {
        let broken = broken(&function, id, &errors);
        return quote!(#marker #failure #broken);
    }
    let mut request = Request { task: Task::Probe, id, arguments, function };
    let probe = (!dependencies.is_empty()).then(|| request.start_with_fallback());
    request.task = Task::Function;
    let chain = request.start();
    quote!(#marker #probe #chain)
}

fn broken(function: &syn::ItemFn, id: DefinitionId, errors: &Errors) -> TokenStream {
    let bundle = Definition::new(id, Item::Broken, Vec::new());
    let export = chain::export(&function.vis, &function.sig.ident, id, &bundle);
    errors.to_compile_errors().into_iter().chain(export).collect()
}

/// The chain that defines the function stops at a callee that is no macro. This one tells why.
pub fn probe(request: &Request, definition: &Definition, library: &Library) -> TokenStream {
    let mut errors = Errors::default();
    if definition.dependencies.contains(&None) {
        let _ = check_function(definition, &request.function, library, &mut errors);
    }
    errors.to_compile_errors()
}

pub fn complete(request: &Request, definition: Definition, library: &Library) -> TokenStream {
    let (function, mut errors) = (&request.function, Errors::default());
    let Ok(lowered) = check_function(&definition, function, library, &mut errors) else {
        let (broken, checker) =
            (broken(function, request.id, &errors), checker(function, &definition, None, &errors));
        return quote! {
            #broken
            #[allow(warnings, clippy::all, clippy::pedantic, clippy::nursery)]
            const _: () = { #checker };
        };
    };
    let name = &function.sig.ident;
    let callees = library.iter().map(|(callee, _)| callee);
    let export = chain::export(&function.vis, name, request.id, &quote!(#definition #(#callees)*));
    let own = slots(&definition, None);
    let inherited = library.iter().map(|(callee, owner)| slots(callee, Some(owner)));
    let checker = checker(function, &definition, Some(&lowered), &errors);
    quote! {
        #export

        #[doc(hidden)]
        #[allow(warnings, clippy::all, clippy::pedantic, clippy::nursery)]
        impl #name {
            #own
            #(#inherited)*
            #checker
        }
    }
}

/// A definition's slots: from its own names, or else from those of the callee that has them.
fn slots(definition: &Definition, owner: Option<&TokenStream>) -> TokenStream {
    let (names, private) = (&definition.names, quote!(::stencil::__private));
    let hints = witnesses::hints(definition, &[]);
    let slot = |name: syn::Ident, ty: TokenStream, value: TokenStream| {
        let value = owner.map_or(quote!(#hints #value), |owner| quote!(#owner::#name()));
        quote!(#[inline(always)] pub fn #name() -> #ty { #value })
    };
    let constants = names.constants.iter().enumerate().map(|(number, path)| {
        slot(definition.constant_slot(number), quote!(impl #private::Datum), path.to_token_stream())
    });
    let tables = names.tables.iter().enumerate().map(|(number, path)| {
        slot(
            definition.table_slot(number),
            quote!(&'static [impl #private::Stored]),
            quote!(&(&#path)[..]),
        )
    });
    let types = names.types.iter().enumerate().map(|(number, path)| {
        let class = match owner {
            None => quote!(<#path as #private::Datum>::Class),
            Some(_) => quote!(impl #private::Datum),
        };
        slot(
            definition.type_slot(number),
            quote!(#private::Witness<#class>),
            quote!(#private::named::<#path>()),
        )
    });
    constants.chain(tables).chain(types).collect()
}

/// A function that is never called, in which rustc checks the types.
fn checker(
    function: &syn::ItemFn,
    definition: &Definition,
    lowered: Option<&Lowered>,
    errors: &Errors,
) -> TokenStream {
    let signature = Signature::new(function);
    let Signature { generics, inputs, .. } = &signature;
    let clause = &generics.where_clause;
    let (mentions, checks) =
        (witnesses::mentions(definition, &signature, errors), lowered.map(witnesses::checks));
    quote!(fn __check #generics (#inputs) #clause { #mentions #checks })
}
