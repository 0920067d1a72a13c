//! Reads the function under an attribute. Its callers need its signature even if its body is bad.

use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};
use quote::quote;

use crate::errors::{Errors, Outcome};
use crate::limits;

pub struct Parsed {
    pub function: syn::ItemFn,
    /// If the body could not be read, and has been emptied: the items that say so.
    pub failure: Option<TokenStream>,
}

pub fn parse_function(item: TokenStream, errors: &mut Errors) -> Outcome<Parsed> {
    let mut own = Errors::default();
    let failure = match limits::check_nesting(item.clone(), &mut own) {
        Err(_) => own.to_compile_errors(),
        Ok(()) => match syn::parse2(item.clone()) {
            Ok(syn::Item::Fn(function)) => return Ok(Parsed { function, failure: None }),
            Ok(other) => {
                return Err(errors.on(
                    other,
                    "this is not a function",
                    "put the attribute on an `fn`",
                ));
            }
            Err(error) => syntax_error(item.clone(), &error),
        },
    };
    let mut tokens: Vec<_> = item.into_iter().collect();
    tokens.pop();
    let header = quote!(#(#tokens)* {});
    limits::check_nesting(header.clone(), errors)?;
    let function = syn::parse2(header.clone()).map_err(|error| match bracketed_field(header) {
        Some(arguments) => {
            let help = "write `Field<f64>`, or `Field<f64, IJ>` for fewer axes";
            errors.on(arguments, "a type's arguments stand in angle brackets", help)
        }
        None => errors.add(error),
    })?;
    Ok(Parsed { function, failure: Some(failure) })
}

/// The brackets of the first `Field[..]`.
fn bracketed_field(tokens: TokenStream) -> Option<Group> {
    let mut follows_field = false;
    tokens.into_iter().find_map(|token| {
        let is_field = matches!(&token, TokenTree::Ident(name) if name == "Field");
        match (std::mem::replace(&mut follows_field, is_field), token) {
            (true, TokenTree::Group(group)) if group.delimiter() == Delimiter::Bracket => {
                Some(group)
            }
            (_, TokenTree::Group(group)) => bracketed_field(group.stream()),
            _ => None,
        }
    })
}

/// rustc parses an item before its attribute runs, and has reported this. Only advice is added.
fn syntax_error(item: TokenStream, error: &syn::Error) -> TokenStream {
    if let Some(index) = foreign_index(item) {
        let mut errors = Errors::default();
        let help =
            "a statement covers all points; a neighbour is `u[I + 1]`, or `u[[I - 1, K + 2]]`";
        errors.on(index, "an index cannot hold `,` or `:`", help);
        return errors.to_compile_errors();
    }
    // Should rustc accept the syntax, this fails as code is generated, which no error gets to.
    let message = format!("the stencil compiler cannot parse a function: {error}");
    quote! {
        const _: () = {
            fn unparsed<T>() {
                const { ::core::panic!("{}", #message) }
            }
            #[used]
            static KEPT: fn() = unparsed::<()>;
        };
    }
}

/// The first index such as `u[1, 0, 0]` or `u[:]`.
fn foreign_index(tokens: TokenStream) -> Option<Group> {
    const BEFORE_ARRAY: [&str; 7] = ["break", "if", "in", "let", "match", "mut", "return"];
    let mut follows_value = false;
    tokens.into_iter().find_map(|token| {
        let is_value = match &token {
            TokenTree::Ident(name) => !BEFORE_ARRAY.iter().any(|keyword| name == keyword),
            TokenTree::Group(group) => group.delimiter() != Delimiter::Brace,
            TokenTree::Punct(_) | TokenTree::Literal(_) => false,
        };
        let indexes = std::mem::replace(&mut follows_value, is_value);
        let TokenTree::Group(group) = token else { return None };
        if indexes && group.delimiter() == Delimiter::Bracket && has_separator(&group) {
            return Some(group);
        }
        foreign_index(group.stream())
    })
}

/// Whether brackets hold a comma, or a colon that is no part of `::`.
fn has_separator(index: &Group) -> bool {
    let mut is_joined = false;
    index.stream().into_iter().any(|token| {
        let TokenTree::Punct(punct) = token else { return false };
        let starts_path = punct.as_char() == ':' && punct.spacing() == Spacing::Joint;
        let ends_path = std::mem::replace(&mut is_joined, starts_path);
        punct.as_char() == ',' || punct.as_char() == ':' && !starts_path && !ends_path
    })
}
