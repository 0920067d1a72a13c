//! Carries a run through the macros of its stencils, which deliver their tokens.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::{Parse, ParseStream};

use super::runs::{Argument, Case, Run};
use super::values::{Values, spell};
use crate::expand::with_fallback;
use crate::front::library::Definition;

/// An expression for the run time's `Offer`, which starts a chain that ends in [`super::join`].
pub fn start(run: &Run) -> TokenStream {
    let arguments = run.arguments.iter().map(|call| {
        let each = call.iter().map(|Argument { place, is_work }| quote!(#place #is_work));
        quote!([#(#each)*])
    });
    let cases = run.cases.iter().map(|case| {
        let calls = case.iter().map(|call| Vec::from_iter(call.iter().copied().map(spell)));
        quote!((#([#(#calls),*])*))
    });
    // Few calls by themselves have anything to gain, so that needs no excuse.
    let (is_unrolled, is_quiet) = (run.is_unrolled(), run.is_spare || run.stencils.len() == 1);
    with_fallback(
        &run.stencils,
        &quote!([::stencil::__join] #is_unrolled #is_quiet #(#arguments)* #(#cases)*),
    )
}

/// A [`Run`], at the end of its chain.
pub struct Request {
    pub is_unrolled: bool,
    /// Whether to keep the reason for a failure to itself.
    pub is_quiet: bool,
    pub calls: Vec<Fetched>,
    pub cases: Vec<Case>,
}

pub struct Fetched {
    pub arguments: Vec<Argument>,
    /// `None` for what is no item of ours.
    pub definition: Option<Definition>,
}

pub fn parse(input: ParseStream<'_>) -> syn::Result<Request> {
    let is_unrolled = input.parse::<syn::LitBool>()?.value;
    let is_quiet = input.parse::<syn::LitBool>()?.value;
    let (mut calls, mut cases) = (Vec::new(), Vec::new());
    while input.peek(syn::token::Bracket) {
        let (list, mut arguments);
        syn::bracketed!(list in input);
        arguments = Vec::new();
        while !list.is_empty() {
            let place = list.parse::<syn::LitInt>()?.base10_parse()?;
            arguments.push(Argument { place, is_work: list.parse::<syn::LitBool>()?.value });
        }
        calls.push(Fetched { arguments, definition: None });
    }
    while input.peek(syn::token::Paren) {
        let case;
        syn::parenthesized!(case in input);
        let values = calls.iter().map(|_| {
            let list;
            syn::bracketed!(list in case);
            let values = list.parse_terminated(syn::Expr::parse, syn::Token![,])?;
            Ok(values.iter().map(|value| Values::default().of(value)).collect())
        });
        cases.push(values.collect::<syn::Result<_>>()?);
    }
    for call in &mut calls {
        let bundle;
        syn::braced!(bundle in input);
        call.definition = (!bundle.is_empty()).then(|| bundle.parse()).transpose()?;
    }
    Ok(Request { is_unrolled, is_quiet, calls, cases })
}
