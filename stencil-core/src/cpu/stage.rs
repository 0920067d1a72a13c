//! The items for one stage.

use std::collections::BTreeMap;

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::point::Point;
use super::{name, rust_type};
use crate::Compiled;
use crate::geometry::Axis;
use crate::ids::{BufferId, StageId};
use crate::oir::{Literal, Place};
use crate::scalar::Op;
use crate::table::{Direction, Placement, Stage, Work};

pub fn emit(compiled: &Compiled, id: StageId, types: &[Ident]) -> TokenStream {
    let stage = &compiled.table.schedule.stages[id];
    let row = match stage.work {
        Work::Kernel => compiled.kernels[id].row,
        Work::Fold(_, Axis::I) => Some(Axis::I),
        Work::Fold(_, along) => stage.space.first().filter(|&first| first != along),
    };
    let point = Point::new(compiled, &compiled.kernels[id], row);
    let (function, body) = match stage.work {
        Work::Kernel => row_loop(compiled, id, &point, types),
        Work::Fold(op, along) => (TokenStream::new(), fold(compiled, stage, &point, op, along)),
    };
    let stage_type = name("Stage", id.0);
    let axis = row.unwrap_or(Axis::I) as usize;
    let is_backward = stage.direction == Direction::Backward;
    let prefetches = leading_rows(compiled, id).map(|place| {
        let (buffer, row) = (point.buffer(place.buffer), point.address(&place));
        quote!(#buffer.prefetch(#row, #is_backward);)
    });
    quote! {
        #function
        struct #stage_type<#(#types),*>(PhantomData<(#(#types,)*)>);

        impl<#(#types: Ops),*> Row for #stage_type<#(#types),*> {
            const AXIS: usize = #axis;
            const IS_BACKWARD: bool = #is_backward;

            #[inline(always)]
            #[allow(unused_variables)]
            unsafe fn run(call: Call<'_>, at: [i64; 3], len: usize, is_far: bool) -> Option<Fault> {
                // SAFETY: the promise of `Row::run`.
                unsafe {
                    if is_far { #(#prefetches)* }
                    #body
                }
            }
        }
    }
}

/// For each shared buffer, the row that a march reaches first.
fn leading_rows(compiled: &Compiled, id: StageId) -> impl Iterator<Item = Place> {
    let schedule = &compiled.table.schedule;
    let sign = schedule.stages[id].direction.sign() as i32;
    let mut leading: BTreeMap<BufferId, Place> = BTreeMap::new();
    for place in compiled.kernels[id].loads(&compiled.stencil) {
        let lead = |place: &Place| place.offsets().map(|[i, j, k]| (sign * k, j, i));
        let is_shared = schedule.placements[place.buffer] == Placement::Shared;
        if is_shared && schedule.buffers[place.buffer].axes.has(Axis::I) && lead(&place).is_some() {
            let best = leading.entry(place.buffer).or_insert(place);
            if lead(&place) > lead(best) {
                *best = place;
            }
        }
    }
    leading.into_values()
}

/// The function with the loop, and the call of it.
fn row_loop(
    compiled: &Compiled,
    id: StageId,
    point: &Point<'_>,
    types: &[Ident],
) -> (TokenStream, TokenStream) {
    let function = name("points", id.0);
    let rows: Vec<_> = point.written_rows().collect();
    let names: Vec<_> = (0..rows.len()).map(|number| name("w", number)).collect();
    let lanes: Vec<_> = (0..rows.len()).map(|number| name("lane", number)).collect();
    let elements: Vec<_> =
        rows.iter().map(|row| rust_type(compiled.stencil.buffers[row.buffer].ty)).collect();
    let addresses = rows.iter().map(|row| point.address(row));
    let streams = rows.iter().map(|row| {
        let buffer = point.buffer(row.buffer);
        let is_read =
            compiled.table.schedule.stages[id].reads.iter().any(|read| read.buffer == row.buffer);
        let is_field = compiled.stencil.buffers[row.buffer].role.field().is_some();
        if is_field && !is_read { quote!(is_far && #buffer.streams()) } else { quote!(false) }
    });
    let body = point.row_loop();
    let definition = quote! {
        #[inline(always)]
        #[allow(unused_variables, clippy::too_many_arguments)]
        unsafe fn #function<#(#types: Ops),*>(
            call: Call<'_>, at: [i64; 3], len: usize, #(#names: &mut [MaybeUninit<#elements>]),*
        ) -> Option<Fault> {
            #(let #names = #names.as_mut_ptr().cast::<#elements>();)*
            // SAFETY: the promise of `Row::run`.
            unsafe { #body }
        }
    };
    // Called through a pointer, it is inlined by LLVM and not by rustc, and so keeps the knowledge
    // that nothing aliases a written row.
    let call = quote! {
        let points: unsafe fn(Call<'_>, [i64; 3], usize, #(&mut [MaybeUninit<#elements>]),*) -> Option<Fault>
            = #function::<#(#types),*>;
        #(let mut #lanes = Lane::<#elements>::new(); let #names = Output::new(#addresses, len, #streams);)*
        let fault = points(call, at, len, #(#names.open(&mut #lanes)),*);
        #(#names.close(&#lanes);)*
        fault
    };
    (definition, call)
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
        quote!(fold_row(#source, #step, #target, len, #identity, #combine); None)
    } else {
        quote!(fold_rows(#source, #target, len, #combine); None)
    }
}
