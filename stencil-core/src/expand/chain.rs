//! Fetches the bundles of an item's dependencies.
//!
//! Each function, stencil and struct has a macro under its own name. `m! { [next] rest }` expands
//! to `next! { rest { BUNDLE } }`, so a chain of them hands all bundles to the last.

use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};

use super::{function, stencil};
use crate::front::advice::instead_of_call;
use crate::front::library::{Definition, DefinitionId, Item, Library};
use crate::front::names::path_span;

/// What the end of a chain does.
#[derive(Clone, Copy)]
pub enum Task {
    Stencil,
    Function,
    /// Only reports the callees of a function that are no stencil functions.
    Probe,
}

/// An item on its way through a chain.
pub struct Request {
    pub task: Task,
    pub id: DefinitionId,
    pub arguments: TokenStream,
    pub function: syn::ItemFn,
}

impl ToTokens for Request {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { task, id, arguments, function } = self;
        let (task, id) = (*task as u8, Literal::u64_unsuffixed(*id));
        tokens.extend(quote!(#task #id [#arguments] { #function }));
    }
}

impl Request {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let task = match input.parse::<syn::LitInt>()?.base10_parse()? {
            0 => Task::Stencil,
            1 => Task::Function,
            _ => Task::Probe,
        };
        let id = input.parse::<syn::LitInt>()?.base10_parse()?;
        let (arguments, function);
        syn::bracketed!(arguments in input);
        syn::braced!(function in input);
        Ok(Self { task, id, arguments: arguments.parse()?, function: function.parse()? })
    }

    fn definition(&self) -> Definition {
        let mut function = self.function.clone();
        function.attrs.clear();
        let item = match self.task {
            Task::Stencil => Item::Stencil(function),
            Task::Function | Task::Probe => Item::Function(function),
        };
        Definition::new(self.id, item, Vec::new())
    }

    /// Starts a chain whose output are items of the current scope. Every link must be a macro.
    pub fn start(&self) -> TokenStream {
        let definition = self.definition();
        match &definition.names.dependencies[..] {
            [] => self.complete(definition, &Library::default()),
            [first, rest @ ..] => quote!(#first! { #([#rest])* [::stencil::__finish] #self }),
        }
    }

    /// Starts a chain in a scope of its own, where a link that is no macro gives an empty bundle.
    pub fn start_with_fallback(&self) -> TokenStream {
        let definition = self.definition();
        let paths = &definition.names.dependencies;
        let placeholders = self.placeholders(paths);
        let contents = match paths.is_empty() {
            true => self.complete(definition, &Library::default()),
            false => with_fallback(paths, &quote!([::stencil::__finish] #self)),
        };
        quote! {
            #[allow(unused_imports, clippy::all, clippy::pedantic, clippy::nursery)]
            const _: () = { #contents };
            #placeholders
        }
    }

    /// Lets the import of a callee such as `sqrt` succeed, so that our error is the only one.
    /// A glob yields to the user's own item of that name.
    fn placeholders(&self, callees: &[syn::Path]) -> Option<TokenStream> {
        let argument = syn::Expr::Verbatim(TokenStream::new());
        let is_foreign =
            |name: &&syn::Ident| instead_of_call(&name.to_string(), &[&argument]).is_some();
        let names: Vec<_> =
            callees.iter().filter_map(syn::Path::get_ident).filter(is_foreign).collect();
        let module = format_ident!("__placeholders_{:x}", self.id);
        (!names.is_empty()).then(|| {
            quote! {
                #[allow(unused_imports, unreachable_pub)]
                mod #module {
                    #(pub use ::stencil::__private::placeholder as #names;)*
                }
                #[allow(unused_imports, clippy::wildcard_imports)]
                use #module::*;
            }
        })
    }

    fn complete(&self, definition: Definition, library: &Library) -> TokenStream {
        match self.task {
            Task::Stencil => stencil::complete(self, &definition, library),
            Task::Function => function::complete(self, definition, library),
            Task::Probe => function::probe(self, &definition, library),
        }
    }
}

/// The statements of a block that goes through the macros of one or more `paths`, and on to `end`.
pub fn with_fallback(paths: &[syn::Path], end: &TokenStream) -> TokenStream {
    let links = Vec::from_iter((0..paths.len()).map(|number| format_ident!("__link{number}")));
    let imports = paths.iter().zip(&links).map(|(path, link)| {
        let (span, mut link) = (Span::call_site().located_at(path_span(path)), link.clone());
        link.set_span(span);
        quote_spanned!(span=> use #path as #link;)
    });
    let (first, rest) = (&links[0], &links[1..]);
    // With a block fewer, name resolution is ambiguous or stuck.
    quote! {
        #(use ::stencil::__private::not_a_function as #links;)*
        {
            #(#imports)*
            { #first! { #([#rest])* #end } }
        }
    }
}

/// The end of the chain of a stencil or a function.
pub fn finish(input: TokenStream) -> TokenStream {
    let parse = |input: ParseStream<'_>| {
        let request = Request::parse(input)?;
        let (mut definition, mut library) = (request.definition(), Library::default());
        for path in &definition.names.dependencies {
            let bundle;
            syn::braced!(bundle in input);
            definition.dependencies.push(library.add_bundle(&bundle, &path.to_token_stream())?);
        }
        Ok(request.complete(definition, &library))
    };
    parse.parse2(input).unwrap_or_else(|error| error.to_compile_error())
}

/// The macro that gives a bundle, under the item's name and with its visibility.
pub fn export(
    visibility: &syn::Visibility,
    name: &syn::Ident,
    id: DefinitionId,
    bundle: &dyn ToTokens,
) -> TokenStream {
    let unique = format_ident!("__stencil_{id:x}");
    let is_public = matches!(visibility, syn::Visibility::Public(_));
    let exported = is_public.then(|| quote!(#[macro_export]));
    quote! {
        #[doc(hidden)]
        #[allow(unused_macros, non_local_definitions, clippy::crate_in_macro_def)]
        #exported
        macro_rules! #unique {
            ([$($next:tt)*] $($rest:tt)*) => { $($next)*! { $($rest)* { #bundle } } };
        }
        #[doc(hidden)]
        #[allow(unused_imports, unreachable_pub, clippy::redundant_pub_crate)]
        #visibility use #unique as #name;
    }
}
