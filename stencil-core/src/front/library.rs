//! The functions and structs that a stencil uses, as their macros deliver them.
//!
//! A *bundle* is the definition of one function or struct, followed by all that it depends on. So
//! a function's callees may be private, and may live in other modules or crates.

use std::collections::BTreeMap;

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::parse::{Parse, ParseStream};

use super::names::{self, FreeNames};

/// Tells definitions apart, also across crates.
pub type DefinitionId = u64;

pub enum Item {
    Function(syn::ItemFn),
    Stencil(syn::ItemFn),
    Struct(syn::ItemStruct),
    /// Its own errors have been reported.
    Broken,
}

pub struct Definition {
    pub id: DefinitionId,
    pub item: Item,
    pub names: FreeNames,
    /// What each of `names.dependencies` turned out to be.
    pub dependencies: Vec<Option<DefinitionId>>,
}

impl Definition {
    pub fn new(id: DefinitionId, item: Item, dependencies: Vec<Option<DefinitionId>>) -> Self {
        let names = match &item {
            Item::Function(function) | Item::Stencil(function) => FreeNames::of(function),
            Item::Struct(_) | Item::Broken => FreeNames::default(),
        };
        Self { id, item, names, dependencies }
    }

    pub fn name(&self) -> String {
        match &self.item {
            Item::Function(function) | Item::Stencil(function) => function.sig.ident.to_string(),
            Item::Struct(members) => members.ident.to_string(),
            Item::Broken => String::new(),
        }
    }

    pub fn dependency(&self, path: &syn::Path) -> Option<DefinitionId> {
        *self.dependencies.get(names::position(&self.names.dependencies, path)?)?
    }

    /// The associated function of an owner that gives one of the definition's constants.
    pub fn constant_slot(&self, number: usize) -> syn::Ident {
        format_ident!("__constant_{:x}_{number}", self.id)
    }

    pub fn table_slot(&self, number: usize) -> syn::Ident {
        format_ident!("__table_{:x}_{number}", self.id)
    }

    /// The associated function of an owner that gives the witness of one of the definition's types.
    pub fn type_slot(&self, number: usize) -> syn::Ident {
        format_ident!("__type_{:x}_{number}", self.id)
    }
}

impl ToTokens for Definition {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let id = Literal::u64_unsuffixed(self.id);
        let dependencies = self.dependencies.iter().map(|dependency| match dependency {
            Some(id) => Literal::u64_unsuffixed(*id).to_token_stream(),
            None => quote!(_),
        });
        let item = match &self.item {
            Item::Function(function) => function.to_token_stream(),
            Item::Stencil(function) => quote!(#[stencil] #function),
            Item::Struct(members) => members.to_token_stream(),
            Item::Broken => TokenStream::new(),
        };
        tokens.extend(quote!(#id [#(#dependencies)*] { #item }));
    }
}

impl Parse for Definition {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let number = |input: ParseStream<'_>| input.parse::<syn::LitInt>()?.base10_parse();
        let id = number(input)?;
        let (list, body);
        syn::bracketed!(list in input);
        syn::braced!(body in input);
        let mut dependencies = Vec::new();
        while !list.is_empty() {
            let is_missing = list.parse::<Option<syn::Token![_]>>()?.is_some();
            dependencies.push((!is_missing).then(|| number(&list)).transpose()?);
        }
        let item = match (!body.is_empty()).then(|| body.parse()).transpose()? {
            Some(syn::Item::Fn(mut function)) => match function.attrs.pop() {
                Some(_) => Item::Stencil(function),
                None => Item::Function(function),
            },
            Some(syn::Item::Struct(members)) => Item::Struct(members),
            _ => Item::Broken,
        };
        Ok(Self::new(id, item, dependencies))
    }
}

#[derive(Default)]
pub struct Library {
    /// Each with the type whose slots give its constants.
    definitions: BTreeMap<DefinitionId, (Definition, TokenStream)>,
}

impl Library {
    /// Adds a bundle, and tells what it defines. An empty one stands for something else than a
    /// stencil function or a struct of parameters.
    pub fn add_bundle(
        &mut self,
        bundle: ParseStream<'_>,
        owner: &TokenStream,
    ) -> syn::Result<Option<DefinitionId>> {
        let mut first = None;
        while !bundle.is_empty() {
            let definition: Definition = bundle.parse()?;
            if first.is_none() {
                // Only its own slots show the types of a definition's signature.
                first = Some(definition.id);
                self.definitions.remove(&definition.id);
            }
            self.add(definition, owner.clone());
        }
        Ok(first)
    }

    pub fn add(&mut self, definition: Definition, owner: TokenStream) {
        self.definitions.entry(definition.id).or_insert((definition, owner));
    }

    pub fn get(&self, id: DefinitionId) -> Option<&(Definition, TokenStream)> {
        self.definitions.get(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Definition, TokenStream)> {
        self.definitions.values()
    }
}
