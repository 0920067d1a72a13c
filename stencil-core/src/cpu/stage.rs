//! The items for one stage.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::point::Point;
use super::prefetch::{leading_rows, leading_rows_of_pair, prefetched};
use super::row::{Blocks, RowLoop, row_loop};
use super::{name, rust_type, search};
use crate::Compiled;
use crate::analysis::cost;
use crate::geometry::{Axis, Interval};
use crate::ids::StageId;
use crate::oir::{Literal, Place};
use crate::scalar::Op;
use crate::schedule::Link;
use crate::table::{Direction, Stage, Work};

pub fn emit(compiled: &Compiled, id: StageId, types: &[Ident]) -> TokenStream {
    let (stage, kernel) = (&compiled.table.schedule.stages[id], &compiled.kernels[id]);
    let row = match stage.work {
        Work::Kernel | Work::Search => kernel.row,
        Work::Fold(_, Axis::I) => Some(Axis::I),
        Work::Fold(_, along) => stage.space.first().filter(|&first| first != along),
    };
    let point = Point::new(compiled, kernel, row);
    let RowLoop { definition, call, gathers, .. } = match (stage.work, compiled.chains.get(&id)) {
        (Work::Fold(op, along), _) => {
            RowLoop { call: fold(compiled, stage, &point, op, along), ..RowLoop::default() }
        }
        (Work::Search, _) => search::row_loop(&point, id, types),
        (Work::Kernel, Some(links)) => chain(compiled, stage, links, id, types),
        (Work::Kernel, None) => {
            let prefetched = prefetched(compiled, id);
            let blocks = (row == Some(Axis::I)).then_some(Blocks { stage, prefetched });
            row_loop(&point, &name("points", id.0), blocks, types)
        }
    };
    let longest = gathers.then(|| quote! { const LONGEST: usize = GATHERED; });
    let (stage_type, axis) = (name("Stage", id.0), row.unwrap_or(Axis::I) as usize);
    let (is_backward, warm_up) = (stage.direction == Direction::Backward, stage.warm_up);
    let signature = quote!(<W: Width>(call: Call<'_>, at: [i64; 3], len: usize, top: i64, soon: Soon) -> Option<Fault>);
    let (second, pair) = pair(compiled, id, types)
        .map(|RowLoop { definition, call, in_turns, .. }| {
            // Without turns, two levels need the 32 registers of AVX-512.
            let vector = match in_turns {
                Some(element) => quote!(if <#element as Ops>::TYPE.is_real() { 32 } else { 64 }),
                None => quote!(64),
            };
            let method = quote! {
                const PAIRS_FROM: usize = #vector;

                #[inline(always)]
                #[allow(unused_labels, unused_variables)]
                unsafe fn run_pair #signature {
                    // SAFETY: the promise of `Row::run_pair`.
                    unsafe { #call }
                }
            };
            (definition, method)
        })
        .unzip();
    quote! {
        #definition
        #second
        struct #stage_type<#(#types),*>(PhantomData<(#(#types,)*)>);

        impl<#(#types: Ops),*> Row for #stage_type<#(#types),*> {
            const AXIS: usize = #axis;
            const IS_BACKWARD: bool = #is_backward;
            const WARM_UP: i64 = #warm_up;
            #longest
            #pair

            #[inline(always)]
            #[allow(unused_labels, unused_variables)]
            unsafe fn run #signature {
                // SAFETY: the promise of `Row::run`.
                unsafe { #call }
            }
        }
    }
}

/// The loop for two levels, if the stage has one. It prefetches for both.
fn pair(compiled: &Compiled, id: StageId, types: &[Ident]) -> Option<RowLoop> {
    let (stage, kernel) = (&compiled.table.schedule.stages[id], compiled.pairs.get(&id)?);
    let prefetched = leading_rows_of_pair(compiled, stage, kernel.loads(&compiled.stencil));
    let blocks = Blocks { stage, prefetched };
    let point = Point::of_levels(compiled, kernel, Some(Axis::I), 2);
    Some(row_loop(&point, &name("pair", id.0), Some(blocks), types))
}

/// The loops of a chain in turn. The longest has time to prefetch for all. The others take blocks
/// to align their stores, as one across two pages can cost as much as the rest of the row.
fn chain(
    compiled: &Compiled,
    stage: &Stage,
    links: &[Link],
    id: StageId,
    types: &[Ident],
) -> RowLoop {
    let stencil = &compiled.stencil;
    let longest = (0..links.len())
        .max_by_key(|&number| cost(stencil, &links[number].kernel.roots(), stage.space));
    let (mut definition, mut calls, mut functions) = (TokenStream::new(), TokenStream::new(), 0..);
    let mut add = |link: &Link, blocks, parts: Vec<[TokenStream; 2]>| {
        let function = name(&format!("points{}_", id.0), functions.next().unwrap_or(0));
        let row = row_loop(&Point::of_link(compiled, link), &function, blocks, types);
        let (call, first_row) = (row.call, link.first_row);
        let parts = parts.iter().map(|[start, len]| {
            quote!(let _ = { let (at, len) = ([at[0] + #start, at[1], at[2]], #len); #call };)
        });
        definition.extend(row.definition);
        // LLVM moves no load of a stride out of the loop over rows from under a test.
        let test = (first_row > -stage.warm_up).then(|| quote!(if at[1] >= top + #first_row));
        calls.extend(quote!(#test { #(#parts)* }));
    };
    for (number, link) in links.iter().enumerate() {
        let Interval { start, end } = link.extent;
        for margin in &link.margins {
            let (outer, last) = (margin.extent.start, end - 1);
            let sides = [
                (quote!(#outer), start - outer),
                (quote!(len as i64 + #last), margin.extent.end - end),
            ];
            let sides = sides.into_iter().filter(|side| side.1 > 0);
            add(margin, None, sides.map(|(start, len)| [start, quote!(#len as usize)]).collect());
        }
        let loads = links
            .iter()
            .filter(|_| Some(number) == longest)
            .flat_map(|link| link.kernel.loads(stencil));
        let blocks = Blocks { stage, prefetched: leading_rows(compiled, stage, loads.collect()) };
        let more = (link.extent.len() - 1) as usize;
        add(link, Some(blocks), vec![[quote!(#start), quote!(len + #more)]]);
    }
    RowLoop { definition, call: quote!(#calls None), ..RowLoop::default() }
}

fn fold(compiled: &Compiled, stage: &Stage, point: &Point<'_>, op: Op, along: Axis) -> TokenStream {
    let [source, target] =
        [stage.reads[0], stage.writes[0]].map(|access| Place::centre(access.buffer));
    let ty = compiled.stencil.buffers[target.buffer].ty;
    let step = usize::from(compiled.stencil.buffers[source.buffer].axes.has(Axis::I));
    let (element, combine) = (rust_type(ty), name(op.name(), ""));
    let [source, target] = [source, target].map(|place| point.address(&place));
    let combine = quote!(<#element as Ops>::#combine);
    if along == Axis::I {
        let identity = super::point::literal(Literal::Identity(op), ty);
        let is_ordered = op == Op::Add;
        quote!(fold_row(#source, #step, #target, len, #identity, #is_ordered, #combine); None)
    } else {
        quote!(fold_rows(#source, #target, len, #combine); None)
    }
}
