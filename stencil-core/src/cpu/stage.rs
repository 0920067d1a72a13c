//! The items for one stage.

use std::collections::BTreeMap;

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::point::{Code, Point};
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
    let code = point.code();
    let longest = code.gathers.then(|| {
        quote!(
            const LONGEST: usize = GATHERED;
        )
    });
    let (function, body) = match stage.work {
        Work::Kernel => row_loop(compiled, id, &point, code, types),
        Work::Fold(op, along) => (TokenStream::new(), fold(compiled, stage, &point, op, along)),
    };
    let stage_type = name("Stage", id.0);
    let axis = row.unwrap_or(Axis::I) as usize;
    let is_backward = stage.direction == Direction::Backward;
    quote! {
        #function
        struct #stage_type<#(#types),*>(PhantomData<(#(#types,)*)>);

        impl<#(#types: Ops),*> Row for #stage_type<#(#types),*> {
            const AXIS: usize = #axis;
            const IS_BACKWARD: bool = #is_backward;
            #longest

            #[inline(always)]
            #[allow(unused_variables)]
            unsafe fn run<const VECTOR: usize>(call: Call<'_>, at: [i64; 3], len: usize, soon: [i64; 2]) -> Option<Fault> {
                // SAFETY: the promise of `Row::run`.
                unsafe { #body }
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
    Code { before, inputs, part, .. }: Code,
    types: &[Ident],
) -> (TokenStream, TokenStream) {
    let function = name("points", id.0);
    let (inputs, input_types): (Vec<_>, Vec<_>) = inputs.into_iter().unzip();
    let rows: Vec<_> = point.written_rows().collect();
    let names: Vec<_> = (0..rows.len()).map(|number| name("w", number)).collect();
    let elements: Vec<_> =
        rows.iter().map(|row| rust_type(compiled.stencil.buffers[row.buffer].ty)).collect();
    let definition = quote! {
        #[inline(always)]
        #[allow(unused_variables, clippy::too_many_arguments)]
        unsafe fn #function<#(#types: Ops),*>(
            call: Call<'_>, at: [i64; 3], from: usize, len: usize,
            #(#inputs: #input_types,)* #(#names: &mut [MaybeUninit<#elements>]),*
        ) -> Option<Fault> {
            #(let #names = #names.as_mut_ptr().cast::<#elements>();)*
            // SAFETY: the promise of `Row::run`.
            unsafe { #part }
        }
    };
    // Called through a pointer, it is inlined by LLVM and not by rustc, and so keeps the knowledge
    // that nothing aliases a written row. A pointer that closures captured would be seen too late.
    let blanks =
        (0..4 + inputs.len()).map(|_| quote!(_)).chain(names.iter().map(|_| quote!(&mut _)));
    let points = quote!((#function::<#(#types),*> as unsafe fn(#(#blanks),*) -> _));
    let addresses = rows.iter().map(|row| point.address(row));
    let prepare = quote! {
        #(let #names = #addresses;)*
        #before
    };
    let call = |len: TokenStream, outputs: &[TokenStream]| quote!(#points(call, at, from, #len, #(#inputs,)* #(#outputs),*));
    let direct: Vec<_> = names.iter().map(|row| quote!(open(#row, from, len))).collect();
    let part = call(quote!(len), &direct);
    let (Some(Axis::I), Some(first)) = (compiled.kernels[id].row, names.first()) else {
        return (definition, quote!(#prepare let from = 0_usize; #part));
    };
    let Block { rows: further, start, outputs, end } = block(compiled, id, point, &rows);
    let block = call(quote!(BLOCK), &outputs);
    let body = quote! {
        #prepare
        #further
        in_blocks::<VECTOR, _>(#first, len, #[inline(always)] move |from, len| #part, #[inline(always)] move |from| {
            #start
            let fault = #block;
            #end
            fault
        })
    };
    (definition, body)
}

/// The code around the loop over a block.
#[derive(Default)]
struct Block {
    /// Finds the rows to prefetch.
    rows: TokenStream,
    start: TokenStream,
    outputs: Vec<TokenStream>,
    end: TokenStream,
}

fn block(compiled: &Compiled, id: StageId, point: &Point<'_>, written: &[Place]) -> Block {
    let (schedule, mut block) = (&compiled.table.schedule, Block::default());
    for place in leading_rows(compiled, id) {
        let (row, buffer, address) =
            (name("soon", place.buffer.0), point.buffer(place.buffer), point.address(&place));
        block
            .rows
            .extend(quote!(let #row = #buffer.soon(#address, soon); prefetch_ends(#row, len);));
        block.start.extend(quote!(prefetch(#row, from);));
    }
    for (number, place) in written.iter().enumerate() {
        let [row, lane, later, streams] =
            ["w", "lane", "later", "streams"].map(|prefix| name(prefix, number));
        let is_read = schedule.stages[id].reads.iter().any(|read| read.buffer == place.buffer);
        if is_read || schedule.placements[place.buffer] != Placement::Shared {
            block.outputs.push(quote!(open(#row, from, BLOCK)));
            continue;
        }
        let buffer = point.buffer(place.buffer);
        block.rows.extend(
            quote!(let (#later, #streams) = (#buffer.soon(#row, soon), #buffer.streams());),
        );
        block.start.extend(quote!(let mut #lane = Lane::EMPTY;));
        block.outputs.push(quote!(#lane.0.as_mut_slice()));
        block.end.extend(quote!(#lane.store::<VECTOR>(#row, #later, from, #streams);));
    }
    block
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
