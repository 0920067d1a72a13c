//! The Rust signature of a stencil: fields become `FieldRef`s in one further generic space.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::{self, VisitMut};

use crate::errors::Errors;
use crate::front::names::mentions;
use crate::front::signature::{FIELD_NAMES, Kind, arguments_of};

pub struct Signature {
    pub space: syn::Ident,
    pub generics: syn::Generics,
    /// The generic parameters, as the arguments of a turbofish.
    pub turbofish: TokenStream,
    pub names: Vec<syn::Ident>,
    pub inputs: TokenStream,
    pub output: TokenStream,
    /// The types of fields as the user wrote them.
    pub written: Vec<syn::Type>,
}

impl Signature {
    pub fn new(function: &syn::ItemFn) -> Self {
        let is_taken = mentions(function).contains("S");
        let space = format_ident!("{}", if is_taken { "__S" } else { "S" });
        let mut rewriter = Rewriter {
            space: &space,
            generics: function.sig.generics.clone(),
            written: Vec::new(),
            has_blank: false,
            has_failed: false,
        };
        let (mut names, mut types) = (Vec::new(), Vec::new());
        for (number, input) in function.sig.inputs.iter().enumerate() {
            let syn::FnArg::Typed(typed) = input else { continue };
            names.push(match &*typed.pat {
                syn::Pat::Ident(name) => name.ident.clone(),
                _ => format_ident!("__parameter{number}"),
            });
            types.push(rewriter.parameter(&typed.ty));
        }
        let Rewriter { mut generics, written, has_failed, .. } = rewriter;
        if has_failed && written.is_empty() {
            // No field is left for callers to infer the space from.
            let on_host =
                syn::parse_quote!(::stencil::Host: ::stencil::__private::check::SameAs<#space>);
            generics.make_where_clause().predicates.push(on_host);
        }
        generics.params.push(syn::parse_quote!(#space: ::stencil::Space));
        let arguments = generics.params.iter().filter_map(|generic| match generic {
            syn::GenericParam::Lifetime(_) => None,
            syn::GenericParam::Type(ty) => Some(&ty.ident),
            syn::GenericParam::Const(constant) => Some(&constant.ident),
        });
        let result = match &function.sig.output {
            syn::ReturnType::Default => quote!(()),
            syn::ReturnType::Type(_, ty) => match arguments_of(ty, &["Result"]).as_deref() {
                Some([value, ..]) => value.to_token_stream(),
                _ => ty.to_token_stream(),
            },
        };
        Self {
            turbofish: quote!(::<#(#arguments),*>),
            inputs: quote!(#(#names: #types),*),
            output: quote!(::core::result::Result<#result, ::stencil::Error>),
            space,
            generics,
            names,
            written,
        }
    }

    /// All that follows the function's name. `first` goes before the written parameters.
    pub fn with(&self, first: &TokenStream) -> TokenStream {
        let Self { generics, inputs, output, .. } = self;
        let clause = &generics.where_clause;
        quote!(#generics (#first #inputs) -> #output #clause)
    }
}

struct Rewriter<'a> {
    space: &'a syn::Ident,
    generics: syn::Generics,
    written: Vec<syn::Type>,
    has_blank: bool,
    has_failed: bool,
}

impl Rewriter<'_> {
    fn parameter(&mut self, written: &syn::Type) -> syn::Type {
        let (mut ty, space) = (written.clone(), self.space);
        self.has_blank = false;
        let kind = Kind::parse(written, &mut Errors::default());
        if kind.is_err() {
            // It has its error. Any argument will do, so that callers add none.
            self.has_failed = true;
            return syn::parse_quote!(impl ::core::marker::Sized);
        }
        self.visit_type_mut(&mut ty);
        // A struct that names no space has its own, or has no fields and goes with any.
        if let (Ok(Kind::Struct { .. }), false) = (kind, self.has_blank)
            && let Ok(Kind::Struct { path, .. }) = Kind::parse(&ty, &mut Errors::default())
        {
            let bound = syn::parse_quote!(#path: ::stencil::__private::InSpace<#space>);
            self.generics.make_where_clause().predicates.push(bound);
        }
        ty
    }
}

impl VisitMut for Rewriter<'_> {
    fn visit_type_mut(&mut self, ty: &mut syn::Type) {
        let space = self.space;
        if let syn::Type::Infer(_) = ty {
            self.has_blank = true;
            *ty = syn::parse_quote!(#space);
        } else if let Some([element, rest @ ..]) = arguments_of(ty, &FIELD_NAMES).as_deref() {
            let axes = rest.first().map_or(quote!(::stencil::IJK), ToTokens::to_token_stream);
            let field = syn::parse_quote!(::stencil::FieldRef<#element, #axes, #space>);
            let has_blank = rest.iter().any(|argument| matches!(argument, syn::Type::Infer(_)));
            let written = std::mem::replace(ty, field);
            self.written.extend((!has_blank).then_some(written));
        } else {
            visit_mut::visit_type_mut(self, ty);
        }
    }

    /// A `where` clause cannot leave a lifetime unnamed.
    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        if lifetime.ident == "_" {
            lifetime.ident = format_ident!("__{}", self.generics.params.len());
            self.generics.params.insert(0, syn::parse_quote!(#lifetime));
        }
    }
}
