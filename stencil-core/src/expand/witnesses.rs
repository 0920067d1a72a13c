//! Has rustc check what the macro cannot see, at the user's own spans.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};

use super::signature::Signature;
use crate::errors::Errors;
use crate::front::Lowered;
use crate::front::library::Definition;
use crate::front::types::{Check, Witness};
use crate::front::value::Tree;
use crate::scalar::Requirement;
use crate::table::Ty;

/// Generated code that errors blame on `at`.
fn blamed(at: Span) -> Span {
    Span::mixed_site().located_at(at)
}

/// An expression for a type's witness, after [`declare`].
pub fn witness(ty: Ty, at: Span) -> TokenStream {
    let span = blamed(at);
    match ty {
        Ty::Known(ty) => {
            let name = syn::Ident::new(ty.name(), span);
            quote_spanned!(span=> ::stencil::__private::named::<::core::primitive::#name>())
        }
        Ty::Generic(number) => {
            let name = format_ident!("type{number}", span = span);
            quote!(#name)
        }
    }
}

pub fn names(witnesses: &[Witness]) -> Vec<TokenStream> {
    (0..witnesses.len()).map(|number| witness(Ty::Generic(number), Span::call_site())).collect()
}

pub fn declare(witnesses: &[Witness]) -> TokenStream {
    let (names, values) = (names(witnesses), witnesses.iter().map(|witness| &witness.tokens));
    quote!(#(let #names = #values;)*)
}

/// Declares the witnesses, and states all that is required of them.
pub fn checks(lowered: &Lowered) -> TokenStream {
    let checks = lowered.checks.iter().map(|(check, at)| {
        let (span, of) = (blamed(*at), |ty| witness(ty, *at));
        let (function, arguments) = match check {
            Check::Same { expected, found } => (quote_spanned!(span=> same), vec![of(*expected), of(*found)]),
            Check::Meets(ty, requirement) => {
                let name = syn::Ident::new(test_of(*requirement), span);
                (quote!(#name), vec![of(*ty)])
            }
            Check::Holds(ty, value) => (quote_spanned!(span=> holds::<{ #value }, _>), vec![of(*ty)]),
            Check::RealDivision(ty) => (quote_spanned!(span=> cannot_fault_dividing), vec![of(*ty)]),
            Check::Exhaustive(types, arms) => {
                let subject = subject(types, *at);
                return quote_spanned!(span=> #[allow(unused, unreachable_patterns)] let _ = || match #subject { #arms };);
            }
        };
        quote_spanned!(span=> ::stencil::__private::check::#function(#(#arguments),*);)
    });
    declare(&lowered.witnesses).into_iter().chain(checks.flatten()).collect()
}

fn test_of(requirement: Requirement) -> &'static str {
    match requirement {
        Requirement::Any => "is_any",
        Requirement::Scalar => "is_scalar",
        Requirement::Number => "is_number",
        Requirement::Signed => "is_signed",
        Requirement::Real => "is_real",
        Requirement::Integer => "is_integer",
        Requirement::Bits => "is_bits",
    }
}

/// An expression of these types.
fn subject(types: &Tree<Ty>, at: Span) -> TokenStream {
    let all = |parts: &[Tree<Ty>]| parts.iter().map(|part| subject(part, at)).collect::<Vec<_>>();
    match types {
        Tree::Leaf(ty) => {
            let witness = witness(*ty, at);
            quote_spanned!(blamed(at)=> ::stencil::__private::check::any_value(#witness))
        }
        Tree::Array(parts) => {
            let parts = all(parts);
            quote_spanned!(blamed(at)=> [#(#parts),*])
        }
        Tree::Tuple(parts) => {
            let parts = all(parts);
            quote_spanned!(blamed(at)=> (#(#parts,)*))
        }
    }
}

/// Names what the body takes from around it, so that rustc finds no import or constant unused,
/// and reports the names that it cannot find beside our errors.
pub fn mentions(definition: &Definition, signature: &Signature, errors: &Errors) -> TokenStream {
    let (names, fields) = (&definition.names, &signature.written);
    let is_open = |path: &&syn::Path| path.get_ident().is_none_or(|name| !errors.explains(name));
    let values = names.constants.iter().chain(&names.tables).filter(is_open).chain(&names.axes);
    let hints = hints(definition, &signature.names);
    quote! {
        #hints
        #(let _ = &#values;)*
        #(let _: ::core::marker::PhantomData<#fields>;)*
    }
}

/// Declares the body's variables, other than those `in_scope`, if a free name looks like one.
/// rustc then suggests them for a misspelt name, and merges its errors from several functions.
pub fn hints(definition: &Definition, in_scope: &[syn::Ident]) -> TokenStream {
    let names = &definition.names;
    let free = || names.constants.iter().chain(&names.tables).filter_map(syn::Path::get_ident);
    let is_lower = |name: &syn::Ident| name.to_string().starts_with(char::is_lowercase);
    if !free().any(is_lower) {
        return TokenStream::new();
    }
    let is_new = |name: &&syn::Ident| !in_scope.contains(name) && free().all(|free| free != *name);
    let locals = names.locals.iter().filter(|name| is_lower(name)).filter(is_new);
    quote!(#(#[allow(unused_variables, non_snake_case)] let #locals = ();)*)
}
