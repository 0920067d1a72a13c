//! The body of a stencil's function: it gathers the arguments, and calls the run time.

use proc_macro2::{Literal, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};

use super::local;
use super::signature::Signature;
use super::witnesses::{self, witness};
use crate::Compiled;
use crate::errors::Errors;
use crate::front::signature::Shape;
use crate::front::value::Tree;
use crate::front::{Lowered, Message};
use crate::ids::{FieldId, Id};

/// A stencil, compiled for one value of each listed const generic.
pub struct Variant {
    pub listed: Vec<(syn::Ident, i128)>,
    /// Its OIR has moved to `compiled`.
    pub lowered: Lowered,
    pub compiled: Compiled,
}

/// The items that hold the kernels, and a body that calls the right variant.
pub fn dispatch(
    variants: &[Variant],
    function: &syn::ItemFn,
    signature: &Signature,
    hints: &TokenStream,
) -> (TokenStream, TokenStream) {
    let (mut items, mut calls, mut tests) = (TokenStream::new(), Vec::new(), Vec::new());
    for (number, variant) in variants.iter().enumerate() {
        let (kernels, compiled) = kernels(variant, number, hints);
        items.extend(kernels);
        calls.push(call(variant, &compiled, &function.sig.output, &signature.space));
        let equalities = variant.listed.iter().map(|(name, value)| {
            let value = Literal::i128_unsuffixed(*value);
            quote!(#name == #value)
        });
        tests.push(quote!((#(#equalities)&&*)));
    }
    if variants[0].listed.is_empty() {
        return (items, calls.swap_remove(0));
    }
    let name = &function.sig.ident;
    let message =
        format!("`{name}` is called with a const generic that its attribute does not list");
    let body = quote! {
        const { ::core::assert!(#(#tests)||*, #message) }
        #(if const { #tests } { return { #calls }; })*
        ::core::unreachable!()
    };
    (items, body)
}

/// The items with a variant's kernels, and an expression for the run time's `Compiled`.
fn kernels(variant: &Variant, number: usize, hints: &TokenStream) -> (TokenStream, TokenStream) {
    let witnesses = &variant.lowered.witnesses;
    let (module, instance) =
        (format_ident!("__variant{number}"), format_ident!("__instance{number}"));
    let kernels = variant.compiled.to_rust(witnesses.len());
    let types: Vec<_> = (0..witnesses.len()).map(|number| format_ident!("W{number}")).collect();
    let (declarations, values) = (witnesses::declare(witnesses), witnesses::names(witnesses));
    let mut items = quote! {
        mod #module {
            use ::stencil::__private::{Compiled, Datum, Witness};
            #kernels
            #[inline]
            pub(super) fn compiled<#(#types: Datum),*>(#(_: Witness<#types>),*) -> Compiled {
                __compiled::<#(#types::Computed),*>()
            }
        }
    };
    let compiled = quote!(#module::compiled(#(#values),*));
    if witnesses.iter().any(|witness| witness.needs_parameters) {
        return (items, compiled);
    }
    // Not generic, so the kernels are compiled here, and not again with each caller.
    items.extend(quote! {
        #[inline(never)]
        fn #instance() -> ::stencil::__private::Compiled {
            #hints
            #declarations
            #compiled
        }
    });
    (items, quote!(#instance()))
}

fn call(
    variant: &Variant,
    compiled: &TokenStream,
    output: &syn::ReturnType,
    space: &syn::Ident,
) -> TokenStream {
    let (lowered, stencil) = (&variant.lowered, &variant.compiled.source);
    let checks = witnesses::checks(lowered);
    let fields = stencil.fields.ids().map(|id| field(variant, id, space));
    let scalars = stencil.scalars.values().map(|scalar| &scalar.source);
    let tables = stencil.tables.values().map(|table| &table.source);
    let entries =
        stencil.tables.values().map(|table| witness(stencil.types[table.ty], Span::call_site()));
    let slices: Vec<_> = stencil.tables.ids().map(|id| local(&format!("table{}", id.0))).collect();
    let shape = Shape::of_result(output, &mut Errors::default()).ok();
    let shape = shape.and_then(|shape| shape.resolve(&mut |_| Ok(())).ok()).unwrap_or(Tree::UNIT);
    let mut count = 0;
    let (result, prints) = (result(&shape, &mut count), prints(variant, &mut count));
    let messages = messages(lowered);
    quote_spanned! {Span::mixed_site()=>
        #checks
        #(let #slices = &(&#tables)[..];)*
        let mut results = [::stencil::__private::Value::new(false); #count];
        let compiled = #compiled;
        let arguments = ::stencil::__private::Arguments {
            domain,
            scalars: &[#(::stencil::__private::scalar(#scalars)),*],
            tables: &[#(::stencil::__private::table(#entries, #slices)),*],
            fields: &[#(#fields),*],
            message: #messages,
            results: &mut results,
        };
        // SAFETY: `field` and `table` have checked the types that the kernels were made for, and
        // the parameters borrow all memory until the function returns.
        unsafe { ::stencil::__private::call::<#space>(compiled, arguments) }?;
        #prints
        ::core::result::Result::Ok(#result)
    }
}

/// An `Option<RawField>`.
fn field(variant: &Variant, id: FieldId, space: &syn::Ident) -> TokenStream {
    let (source, stencil) = (&variant.lowered.sources[id], &variant.compiled.source);
    let (place, field) = (&source.place, &stencil.fields[id]);
    let buffer = stencil.buffers.values().find(|buffer| buffer.role.field() == Some(id));
    let scalar = buffer.map(|buffer| witness(buffer.ty, source.span));
    let (axes, components) =
        (format_ident!("{}", field.axes.to_string()), source.dimensions.iter().product::<usize>());
    let (function, borrow) = match field.assigned {
        true => (quote!(field_mut), quote!(&mut)),
        false => (quote!(field), quote!(&)),
    };
    let borrow = source.is_member.then_some(borrow);
    let check =
        quote!(::stencil::__private::#function::<#space, ::stencil::#axes, #components, _, _>);
    let given = local("given");
    match source.is_optional {
        false => quote!(::core::option::Option::Some(#check(#scalar, #borrow #place))),
        true => quote! {
            match #borrow #place {
                ::core::option::Option::Some(#given) => ::core::option::Option::Some(#check(#scalar, #given)),
                ::core::option::Option::None => ::core::option::Option::None,
            }
        },
    }
}

/// The return value, from `results[next..]`.
fn result(shape: &Tree<()>, next: &mut usize) -> TokenStream {
    let mut all =
        |parts: &[Tree<()>]| parts.iter().map(|part| result(part, next)).collect::<Vec<_>>();
    match shape {
        Tree::Array(parts) => {
            let parts = all(parts);
            quote!([#(#parts),*])
        }
        Tree::Tuple(parts) => {
            let parts = all(parts);
            quote!((#(#parts,)*))
        }
        Tree::Leaf(()) => {
            let (results, number) = (local("results"), std::mem::replace(next, *next + 1));
            quote!(::stencil::__private::Stored::from_value(#results[#number]))
        }
    }
}

/// Statements that print each `println!`'s line, from `results[next..]`.
fn prints(variant: &Variant, next: &mut usize) -> TokenStream {
    let (stencil, results) = (&variant.compiled.source, local("results"));
    let (name, axes) = (&stencil.name, stencil.axes.to_string());
    let statements = variant.lowered.prints.iter().map(|message| {
        let (first, shown) = (*next, *next + 1 + axes.len());
        *next = shown + message.names.len();
        let arguments = format_arguments(message, &results, shown);
        quote! {
            ::stencil::__private::print(#name, #axes, &#results[#first..#shown], ::core::format_args!(#arguments));
        }
    });
    statements.collect()
}

/// The arguments of `format!`, with the message's values in `values[first..]`.
fn format_arguments(message: &Message, values: &syn::Ident, first: usize) -> TokenStream {
    let arguments = message.names.iter().zip(first..).map(|(name, number)| match name {
        Some(name) => quote!(#name = #values[#number]),
        None => quote!(#values[#number]),
    });
    let format = &message.format;
    quote!(#format, #(#arguments),*)
}

/// A function that formats the message of an assertion.
fn messages(lowered: &Lowered) -> TokenStream {
    let (site, values) = (local("site"), local("values"));
    let arms = lowered.messages.iter().map(|(id, message)| {
        let (number, arguments) = (id.index(), format_arguments(message, &values, 0));
        quote!(#number => ::core::option::Option::Some(::std::format!(#arguments)))
    });
    quote! {
        |#site, #values| match #site {
            #(#arms,)*
            _ => ::core::option::Option::None,
        }
    }
}
