//! Compiles a run of calls as one *joint* stencil, which the run time may use in their place.
//!
//! The stencils' macros deliver their tokens. Whatever stands in the way is no error: the calls
//! are still there, and `stencil::explain` tells the reason.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::parse::{ParseStream, Parser};

use super::concatenate::{Concatenation, Obstacle};
use super::guess;
use super::runs::{Argument, Call};
use crate::errors::Errors;
use crate::expand::with_fallback;
use crate::front::library::{Definition, Item};
use crate::front::options::Options;
use crate::front::{Lowered, lower_stencil};
use crate::ids::{FieldId, Id};
use crate::scalar::ScalarType;
use crate::table::{Slot, Ty};
use crate::{Compiled, check, limits, oir};

/// An expression for the run time's `Offer`, which starts a chain that ends in [`join`].
pub fn start(run: &[Call]) -> TokenStream {
    let paths = Vec::from_iter(run.iter().map(|call| call.stencil.clone()));
    let arguments = run.iter().map(|call| {
        let each = call.arguments.iter().map(|Argument { text, is_work }| quote!(#text #is_work));
        quote!([#(#each)*])
    });
    with_fallback(&paths, &quote!([::stencil::__join] #(#arguments)*))
}

/// The end of that chain.
pub fn join(input: TokenStream) -> TokenStream {
    let calls = parse.parse2(input).map_err(|_| "their stencils could not be read".to_owned());
    match calls.and_then(|calls| variants(&calls)) {
        Ok(variants) => emit(&variants),
        Err(reason) => quote!(::core::result::Result::Err(#reason)),
    }
}

struct Fetched {
    arguments: Vec<Argument>,
    /// `None` for what is no item of ours.
    definition: Option<Definition>,
}

fn parse(input: ParseStream<'_>) -> syn::Result<Vec<Fetched>> {
    let mut calls = Vec::new();
    while input.peek(syn::token::Bracket) {
        let (list, mut arguments);
        syn::bracketed!(list in input);
        arguments = Vec::new();
        while !list.is_empty() {
            let text = list.parse::<syn::LitStr>()?.value();
            arguments.push(Argument { text, is_work: list.parse::<syn::LitBool>()?.value });
        }
        calls.push(Fetched { arguments, definition: None });
    }
    for call in &mut calls {
        let bundle;
        syn::braced!(bundle in input);
        call.definition = (!bundle.is_empty()).then(|| bundle.parse()).transpose()?;
    }
    Ok(calls)
}

/// The joint stencil, for each precision that its generic types may have.
fn variants(calls: &[Fetched]) -> Result<Vec<Compiled>, String> {
    let (mut parts, mut names) = (Vec::new(), Names::default());
    for Fetched { arguments, definition } in calls {
        let Some(definition @ Definition { item: Item::Stencil(function), .. }) = definition else {
            return Err("one of them is no stencil".into());
        };
        let part = lower(definition, function).and_then(|lowered| {
            let slots = names.slots(&lowered, function, arguments)?;
            Ok((lowered, slots))
        });
        parts.push(part.map_err(|obstacle| format!("`{}` {obstacle}", definition.name()))?);
    }
    let stencils = || parts.iter().map(|(lowered, _)| &lowered.stencil);
    let size = |count: fn(&oir::Stencil) -> usize| stencils().map(count).sum::<usize>();
    if size(|part| part.exprs.count()) > limits::EXPRESSIONS
        || size(|part| part.statements().len()) > limits::STATEMENTS
    {
        return Err("they are too large".into());
    }
    let name = stencils().map(|part| part.name.as_str()).collect::<Vec<_>>().join(" + ");
    let compile = |real| {
        let mut joint = Concatenation::new(name.clone(), parts[0].0.stencil.axes);
        for (part, slots) in &parts {
            let appended = guess::generics(part, real)
                .and_then(|generics| joint.append(&part.stencil, generics, slots.clone()));
            appended.map_err(|obstacle| format!("`{}` {obstacle}", part.stencil.name))?;
        }
        require_legal(&joint.stencil)?;
        let mut compiled = crate::compile(joint.stencil, &crate::Options::default());
        compiled.table.parts = joint.parts;
        Ok(compiled)
    };
    let variants = Vec::from_iter(precisions(stencils()).into_iter().map(compile));
    match variants.iter().any(Result::is_ok) {
        true => Ok(variants.into_iter().flatten().collect()),
        false => variants.into_iter().collect(),
    }
}

fn lower(definition: &Definition, function: &syn::ItemFn) -> Result<Lowered, Obstacle> {
    // Their paths lead from the stencil's module, and maybe nowhere from the program's.
    if !definition.names.dependencies.is_empty() {
        return Err("uses a stencil function or a struct");
    }
    let (library, options, mut errors) =
        (Default::default(), Options::default(), Errors::default());
    let lowered = lower_stencil(definition, function, &library, &options, &[], &mut errors);
    lowered.map_err(|_| "needs its options")
}

/// The texts of the arguments that are fields.
#[derive(Default)]
struct Names {
    kept: Vec<String>,
    work: Vec<String>,
}

impl Names {
    fn slots(
        &mut self,
        lowered: &Lowered,
        function: &syn::ItemFn,
        arguments: &[Argument],
    ) -> Result<Vec<Slot>, Obstacle> {
        let slot = |field: &crate::table::Field| {
            let is_named = |input: &syn::FnArg| {
                matches!(input, syn::FnArg::Typed(typed)
                    if matches!(&*typed.pat, syn::Pat::Ident(name) if name.ident == field.name))
            };
            let Argument { text, is_work } =
                arguments.get(function.sig.inputs.iter().position(is_named)?)?;
            let known = if *is_work { &mut self.work } else { &mut self.kept };
            let number = known.iter().position(|other| other == text).unwrap_or(known.len());
            known.extend((number == known.len()).then(|| text.clone()));
            Some(if *is_work { Slot::Work(number) } else { Slot::Kept(FieldId::new(number)) })
        };
        let slots: Option<_> = lowered.stencil.fields.values().map(slot).collect();
        slots.ok_or("has a field that is not an argument")
    }
}

/// That of the first field whose type is written out, or else both.
fn precisions<'a>(parts: impl Iterator<Item = &'a oir::Stencil> + Clone) -> Vec<ScalarType> {
    let is_generic = |ty: &Ty| matches!(ty, Ty::Generic(_));
    let has_generics = parts.clone().any(|part| part.types.values().any(is_generic));
    let mut fields =
        parts.flat_map(|part| part.buffers.values()).filter(|buffer| buffer.role.field().is_some());
    let written = fields.find_map(|buffer| match buffer.ty {
        Ty::Known(ty) if ty.is_real() => Some(ty),
        _ => None,
    });
    match written {
        None if has_generics => vec![ScalarType::F64, ScalarType::F32],
        _ => vec![written.unwrap_or(ScalarType::F64)],
    }
}

/// Holds the joint to the rules for temporaries, which its work fields have become.
fn require_legal(joint: &oir::Stencil) -> Result<(), String> {
    if !joint.fields.values().any(|field| field.assigned) {
        return Err("they assign only work fields".into());
    }
    let mut errors = Errors::default();
    check::needs::check(joint, &mut errors);
    match errors.messages().first().and_then(|message| message.lines().next()) {
        Some(problem) => Err(problem.into()),
        None => oir::verify(joint),
    }
}

fn emit(variants: &[Compiled]) -> TokenStream {
    let modules = Vec::from_iter((0..variants.len()).map(|n| format_ident!("__joint{n}")));
    let kernels = variants.iter().map(|variant| variant.to_rust(0).into_token_stream());
    quote! {{
        #(mod #modules {
            #kernels
            #[inline(never)]
            pub(super) fn compiled() -> ::stencil::__private::Compiled {
                __compiled()
            }
        })*
        ::core::result::Result::Ok(&[#(#modules::compiled as fn() -> ::stencil::__private::Compiled),*][..])
    }}
}
