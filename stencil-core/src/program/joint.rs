//! Compiles a run of calls as one *joint* stencil, which the run time may use in their place.
//!
//! Whatever stands in the way is no error: the calls are still there, and `stencil::explain` tells
//! the reason.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::parse::Parser;

use super::concatenate::{Concatenation, Obstacle};
use super::request::{Fetched, Request, parse};
use super::runs::{Argument, Case};
use super::{constants, guess};
use crate::errors::Errors;
use crate::front::library::{Definition, Item};
use crate::front::options::Options;
use crate::front::{Lowered, lower_stencil};
use crate::ids::{FieldId, Id, ScalarId};
use crate::oir::Literal;
use crate::scalar::{ScalarType, Value};
use crate::table::{Slot, Ty};
use crate::{Compiled, check, limits, oir};

/// A run with more sets of useful constants is compiled with none.
const MOST_CASES: usize = 4;
/// The additions for each point beyond which a run is not unrolled, nor compiled for several sets of
/// constants. Its time then goes on arithmetic, and each copy takes seconds to build.
const MOST_COST: u32 = 400;

/// The end of a run's chain of macros.
pub fn join(input: TokenStream) -> TokenStream {
    let Ok(request) = parse.parse2(input) else {
        return quote!(::core::result::Result::Err("their stencils could not be read"));
    };
    match variants(&request) {
        Ok(variants) => emit(&variants),
        Err(_) if request.is_quiet => emit(&[]),
        Err(reason) => quote!(::core::result::Result::Err(#reason)),
    }
}

/// A call of a run, lowered.
struct Member<'a> {
    function: &'a syn::ItemFn,
    lowered: Lowered,
    slots: Vec<Slot>,
}

impl Member<'_> {
    fn blame(&self, obstacle: Obstacle) -> String {
        format!("`{}` {obstacle}", self.lowered.stencil.name)
    }

    /// Those of the arguments' `values` that are worth compiling in.
    fn constants(
        &self,
        generics: &[ScalarType],
        values: &[Option<Literal>],
    ) -> Vec<(ScalarId, Value)> {
        let stencil = &self.lowered.stencil;
        let given = stencil.scalars.iter().filter_map(|(id, scalar)| {
            Some((id, (*values.get(parameter(self.function, &scalar.name)?)?)?))
        });
        constants::useful(stencil, generics, &Vec::from_iter(given))
    }
}

/// The joint stencil, for each precision that its generic types may have, and each set of constants.
fn variants(Request { is_unrolled, calls, cases, .. }: &Request) -> Result<Vec<Compiled>, String> {
    let (mut members, mut places) = (Vec::new(), Places::default());
    for Fetched { arguments, definition } in calls {
        let Some(definition @ Definition { item: Item::Stencil(function), .. }) = definition else {
            return Err("one of them is no stencil".into());
        };
        let member = lower(definition, function).and_then(|lowered| {
            Ok(Member { function, slots: places.slots(&lowered, function, arguments)?, lowered })
        });
        members.push(member.map_err(|obstacle| format!("`{}` {obstacle}", definition.name()))?);
    }
    let stencils = || members.iter().map(|member| &member.lowered.stencil);
    let size = |count: fn(&oir::Stencil) -> usize| stencils().map(count).sum::<usize>();
    if size(|part| part.exprs.count()) > limits::EXPRESSIONS
        || size(|part| part.statements().len()) > limits::STATEMENTS
    {
        return Err("they are too large".into());
    }
    let is_costly = stencils().map(cost).sum::<u32>() > MOST_COST;
    if *is_unrolled && is_costly {
        return Err("they compute too much to gain by unrolling".into());
    }
    // A path that leaves before the work fields are used.
    let assigns_kept = |it: &Member<'_>| {
        let mut fields = it.lowered.stencil.fields.values().zip(&it.slots);
        fields.any(|(field, slot)| field.assigned && matches!(slot, Slot::Kept(_)))
    };
    if !members.iter().any(assigns_kept) {
        return Ok(Vec::new());
    }
    let (mut variants, most_sets) = (Vec::new(), if is_costly { 1 } else { MOST_CASES });
    for real in precisions(stencils()) {
        let guess =
            |it: &Member<'_>| guess::generics(&it.lowered, real).map_err(|why| it.blame(why));
        match members.iter().map(guess).collect::<Result<Vec<_>, _>>() {
            Err(reason) => variants.push(Err(reason)),
            Ok(generics) => {
                let sets = sets_of_constants(&members, &generics, cases, most_sets);
                variants.extend(sets.iter().map(|set| compile(&members, &generics, set)));
            }
        }
    }
    match variants.iter().any(Result::is_ok) {
        true => Ok(variants.into_iter().flatten().collect()),
        false => variants.into_iter().collect(),
    }
}

/// Those of each member.
type Constants = Vec<Vec<(ScalarId, Value)>>;

fn sets_of_constants(
    members: &[Member<'_>],
    generics: &[Vec<ScalarType>],
    cases: &[Case],
    most: usize,
) -> Vec<Constants> {
    let (mut sets, none) = (Vec::new(), vec![Vec::new(); members.len()]);
    for case in cases {
        let each = members.iter().zip(generics).zip(case);
        let set =
            Vec::from_iter(each.map(|((it, generics), values)| it.constants(generics, values)));
        sets.extend((!sets.contains(&set)).then_some(set));
    }
    sets.retain(|set| *set != none);
    if sets.len() > most {
        sets.clear();
    }
    // The values are guesses, and several calls gain without them.
    sets.extend((members.len() > 1).then_some(none));
    sets
}

fn cost(stencil: &oir::Stencil) -> u32 {
    stencil.exprs.ids().map(|id| stencil.exprs[id].cost()).sum()
}

fn compile(
    members: &[Member<'_>],
    generics: &[Vec<ScalarType>],
    constants: &Constants,
) -> Result<Compiled, String> {
    let names = Vec::from_iter(members.iter().map(|member| member.lowered.stencil.name.as_str()));
    let mut joint = Concatenation::new(names.join(" + "), members[0].lowered.stencil.axes);
    for ((member, generics), constants) in members.iter().zip(generics).zip(constants) {
        let (part, slots) = (&member.lowered.stencil, member.slots.clone());
        joint.append(part, generics.clone(), slots, constants).map_err(|why| member.blame(why))?;
    }
    require_legal(&joint.stencil)?;
    let mut compiled = crate::compile(joint.stencil, &crate::Options::default());
    compiled.table.parts = joint.parts;
    Ok(compiled)
}

/// The position of a parameter.
fn parameter(function: &syn::ItemFn, name: &str) -> Option<usize> {
    function.sig.inputs.iter().position(|input| {
        matches!(input, syn::FnArg::Typed(typed)
            if matches!(&*typed.pat, syn::Pat::Ident(own) if own.ident == name))
    })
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

/// Those of the arguments that are fields.
#[derive(Default)]
struct Places {
    kept: Vec<usize>,
    work: Vec<usize>,
}

impl Places {
    fn slots(
        &mut self,
        lowered: &Lowered,
        function: &syn::ItemFn,
        arguments: &[Argument],
    ) -> Result<Vec<Slot>, Obstacle> {
        let slot = |field: &crate::table::Field| {
            let Argument { place, is_work } = *arguments.get(parameter(function, &field.name)?)?;
            let known = if is_work { &mut self.work } else { &mut self.kept };
            let number = known.iter().position(|&other| other == place).unwrap_or(known.len());
            known.extend((number == known.len()).then_some(place));
            Some(if is_work { Slot::Work(number) } else { Slot::Kept(FieldId::new(number)) })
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
    let mut errors = Errors::default();
    check::needs::check(joint, &mut errors);
    match errors.messages().first().and_then(|message| message.lines().next()) {
        Some(problem) => Err(format!("with their work fields as temporaries, {problem}")),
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
