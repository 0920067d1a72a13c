//! `#[stencil]`: a function, a type of the same name with `on` and `explain`, and a macro.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};

use super::body::{self, Variant};
use super::chain::{self, Request, Task};
use super::parse::{Parsed, parse_function};
use super::signature::Signature;
use super::{local, witnesses};
use crate::errors::{Errors, Outcome};
use crate::front::library::{Definition, DefinitionId, Item, Library};
use crate::front::lower_stencil;
use crate::front::options::Options;

pub fn stencil(arguments: TokenStream, item: TokenStream, id: DefinitionId) -> TokenStream {
    let mut errors = Errors::default();
    let Ok(Parsed { mut function, failure }) = parse_function(item, &mut errors) else {
        return errors.to_compile_errors();
    };
    if let Some(receiver) = function.sig.receiver() {
        let help = "write a free function that takes `&State`, and derive `stencil::Parameters`";
        errors.on(receiver, "a method cannot be a stencil", help);
        return errors.to_compile_errors();
    }
    let attributes = std::mem::take(&mut function.attrs);
    let signature = Signature::new(&function);
    let (visibility, name) = (&function.vis, &function.sig.ident);
    let (header, turbofish, names) =
        (signature.with(&quote!()), &signature.turbofish, &signature.names);
    let summary = format!("[`{name}()`] on a chosen domain, and what the compiler made of it.");
    let unresolved = Definition::new(id, Item::Stencil(function.clone()), Vec::new());
    let bundle = chain::export(visibility, name, id, &unresolved);
    let stand_in = (!unresolved.names.dependencies.is_empty()).then(|| stand_in(name, &signature));
    let items = quote! {
        #(#attributes)*
        #[allow(clippy::too_many_arguments, clippy::missing_errors_doc, clippy::used_underscore_binding)]
        #[allow(clippy::fn_params_excessive_bools, clippy::similar_names, clippy::many_single_char_names)]
        #[inline]
        #visibility fn #name #header {
            #stand_in
            #name::__run #turbofish (::core::option::Option::None, #(#names),*)
        }

        #[doc = #summary]
        #[allow(non_camel_case_types, dead_code, unreachable_pub, clippy::module_name_repetitions)]
        #[derive(Clone, Debug)]
        #visibility enum #name {
            #[doc(hidden)]
            __On(::stencil::__private::Domain),
        }

        #bundle
    };
    if let Some(failure) = failure {
        let methods = methods(&function, &unresolved, &[], &errors);
        return quote!(#items #failure #methods);
    }
    let chain = Request { task: Task::Stencil, id, arguments, function }.start_with_fallback();
    quote!(#items #chain)
}

/// A `__run` that the real one hides. It is called if rustc has refused a link of the chain.
fn stand_in(name: &syn::Ident, signature: &Signature) -> TokenStream {
    let header = signature.with(&quote!(_: ::core::option::Option<()>,));
    quote! {
        #[allow(warnings, clippy::all, clippy::pedantic, clippy::nursery)]
        trait __StandIn {
            fn __run #header { ::core::unreachable!() }
        }
        impl __StandIn for #name {}
    }
}

pub fn complete(request: &Request, definition: &Definition, library: &Library) -> TokenStream {
    let mut errors = Errors::default();
    let variants = compile_variants(request, definition, library, &mut errors).unwrap_or_default();
    methods(&request.function, definition, &variants, &errors)
}

/// The type's methods. After an error they have no bodies, so that callers add no errors.
fn methods(
    function: &syn::ItemFn,
    definition: &Definition,
    variants: &[Variant],
    errors: &Errors,
) -> TokenStream {
    let signature = Signature::new(function);
    let (name, domain) = (&function.sig.ident, local("domain"));
    let (items, body) = match variants {
        [] => (errors.to_compile_errors(), quote!(::core::unreachable!())),
        _ => body::dispatch(variants, function, &signature, &witnesses::hints(definition, &[])),
    };
    let mentions = witnesses::mentions(definition, &signature, errors);
    let (rank, generic_rank) = match variants.first() {
        Some(variant) => {
            let rank = variant.compiled.source.axes.iter().count();
            (quote!(#rank), None)
        }
        None => (quote!(N), Some(quote!(<const N: usize>))),
    };
    let ranges = quote!(::core::ops::Range<isize>);
    let run = signature.with(&quote!(&self,));
    let inner = signature.with(&quote!(#domain: ::core::option::Option<&[#ranges]>,));
    let (turbofish, names, insight) = (&signature.turbofish, &signature.names, insight(variants));
    quote! {
        #items

        #[allow(dead_code, unused_variables, non_snake_case, non_upper_case_globals, unreachable_pub)]
        #[allow(private_interfaces, private_bounds, unused_qualifications, non_local_definitions)]
        impl #name {
            /// Chooses the points to compute: one range of the fields' positions for each axis.
            #[must_use]
            #[inline]
            pub fn on #generic_rank (#domain: [#ranges; #rank]) -> Self {
                Self::__On(::stencil::__private::Domain::new(#domain))
            }

            /// Calls the stencil on the chosen points.
            #[inline]
            pub fn run #run {
                let Self::__On(#domain) = self;
                Self::__run #turbofish (::core::option::Option::Some(#domain.ranges()), #(#names),*)
            }

            #[doc(hidden)]
            fn __run #inner {
                #mentions
                #body
            }

            #insight
        }
    }
}

fn compile_variants(
    request: &Request,
    definition: &Definition,
    library: &Library,
    errors: &mut Errors,
) -> Outcome<Vec<Variant>> {
    let function = &request.function;
    let mut options = Options::parse(request.arguments.clone(), &function.sig, errors)?;
    let mut settings = crate::Options { fast_math: options.fast_math, ..crate::Options::default() };
    if cfg!(feature = "checks") {
        // Each statement finishes before the next starts, so the first to fail is the one named.
        (options.checks_nan, settings.fuse, settings.tile) = (true, false, false);
    }
    let variants = options.variants().into_iter().map(|values| {
        let mut lowered = lower_stencil(definition, function, library, &options, &values, errors)?;
        let compiled = crate::compile(std::mem::take(&mut lowered.stencil), &settings);
        let listed = options.lists.iter().map(|(name, _)| name.clone()).zip(values).collect();
        Ok(Variant { listed, lowered, compiled })
    });
    variants.collect()
}

/// `explain`, `dot` and `halo`.
fn insight(variants: &[Variant]) -> TokenStream {
    let explained = variants.iter().map(|variant| {
        let values =
            variant.listed.iter().map(|(name, value)| format!("With {name} = {value}\n\n"));
        values.collect::<String>() + &variant.compiled.explain()
    });
    let explained = explained.collect::<Vec<_>>().join("\n");
    let dot = variants.last().map(|variant| variant.compiled.dot()).unwrap_or_default();
    let mut halos = std::collections::BTreeMap::<&str, [usize; 3]>::new();
    for Variant { compiled, .. } in variants {
        for (field, reach) in compiled.source.fields.values().zip(compiled.reach().values()) {
            for (width, [before, after]) in
                halos.entry(&field.name).or_default().iter_mut().zip(reach)
            {
                *width = (*width).max(*before.max(after) as usize);
            }
        }
    }
    let halos = halos
        .iter()
        .map(|(name, [i, j, k])| quote!(#name => ::core::option::Option::Some([#i, #j, #k])));
    quote_spanned! {Span::mixed_site()=>
        /// The halo of each field, the OIR, what was fused and why not more, and where each
        /// temporary lives.
        #[must_use]
        #[inline]
        pub const fn explain() -> &'static str {
            #explained
        }

        /// The dataflow graph, in Graphviz's language.
        #[must_use]
        #[inline]
        pub const fn dot() -> &'static str {
            #dot
        }

        /// A halo along I, J and K that is enough for the field of this name, on a grid of any
        /// usual size and in every branch.
        #[must_use]
        #[inline]
        pub fn halo(field: &str) -> ::core::option::Option<[usize; 3]> {
            match field {
                #(#halos,)*
                _ => ::core::option::Option::None,
            }
        }
    }
}
