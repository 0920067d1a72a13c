//! A loop over a row, and the code that prepares and calls it.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::point::{Code, Point};
use super::{name, rust_type};
use crate::geometry::Axis;
use crate::oir::Place;
use crate::table::{Placement, Stage};

#[derive(Default)]
pub struct RowLoop {
    /// The function with the loop.
    pub definition: TokenStream,
    /// Runs it on `len` points from `at`, and gives the fault.
    pub call: TokenStream,
    /// Whether `len` is limited.
    pub gathers: bool,
    /// The type of its values, if it takes its row in turns. An alias may yet be no real, and have none.
    pub in_turns: Option<Ident>,
}

/// What a loop does between its blocks.
pub struct Blocks<'a> {
    pub stage: &'a Stage,
    pub prefetched: Vec<Place>,
}

/// A written row that may be streamed.
pub struct Outlet {
    /// Whether the plan has it streamed.
    pub streams: TokenStream,
    /// The row to prefetch if not.
    pub later: TokenStream,
}

pub fn row_loop(
    point: &Point<'_>,
    function: &Ident,
    blocks: Option<Blocks<'_>>,
    types: &[Ident],
) -> RowLoop {
    let Code { before, inputs, part, gathers, may_repeat, turn, .. } = point.code(blocks.is_some());
    let buffers = &point.compiled.stencil.buffers;
    let (inputs, input_types): (Vec<_>, Vec<_>) = inputs.into_iter().unzip();
    let rows: Vec<_> = point.written_rows().collect();
    let names: Vec<_> = (0..rows.len()).map(|number| name("w", number)).collect();
    let elements: Vec<_> = rows.iter().map(|row| rust_type(buffers[row.buffer].ty)).collect();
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
    let (Some(blocks), Some(last)) = (blocks, names.last()) else {
        return RowLoop {
            definition,
            call: quote!(#prepare let from = 0_usize; #part),
            gathers,
            in_turns: None,
        };
    };
    let Block { rows: further, fetch, start, outputs, end, streams } = block(point, &blocks, &rows);
    let block = call(quote!(BLOCK), &outputs);
    let spoilt = if may_repeat && point.updates() { &names[..] } else { &[] };
    let copies: Vec<_> = (0..spoilt.len()).map(|number| name("spared", number)).collect();
    let in_blocks = quote! {
        #further
        in_blocks::<W, _>(#last, len, #may_repeat #(& !#streams)*, #[inline(always)] move |from, len, spared| {
            if len > BLOCK / 4 { #fetch }
            #(let #copies = Spared::new(#spoilt, spared);)*
            let fault = #part;
            #(#copies.put_back();)*
            fault
        }, #[inline(always)] move |from| {
            #fetch
            #start
            let fault = #block;
            #end
            fault
        })
    };
    let call = match &turn {
        Some(turn) => turn.call(point, &blocks, &part, &in_blocks),
        None => in_blocks,
    };
    RowLoop {
        definition,
        call: quote!(#prepare #call),
        gathers,
        in_turns: turn.map(|turn| turn.element),
    }
}

impl Blocks<'_> {
    /// Finds the `n`th row to prefetch as `soonn`.
    pub fn rows_ahead(&self, point: &Point<'_>) -> TokenStream {
        let rows = self.prefetched.iter().enumerate().map(|(number, place)| {
            let (row, buffer, address) =
                (name("soon", number), point.buffer(place.buffer), point.address(place));
            quote!(let #row = #buffer.soon(#address, soon);)
        });
        rows.collect()
    }

    /// Asks for the ends of those rows.
    pub fn ends(&self) -> TokenStream {
        let ends = self.prefetched.iter().enumerate().map(|(number, place)| {
            let mut reads = self.stage.reads.iter().filter(|read| read.buffer == place.buffer);
            let looks_back =
                reads.any(|read| read.offsets()[Axis::I].start < 0) || self.stage.warm_up > 0;
            let row = name("soon", number);
            quote!(prefetch_ends(#row, len, #looks_back);)
        });
        ends.collect()
    }

    /// For the `n`th written row, if its old values are of no use to it and its memory is no scratch.
    pub fn outlet(&self, point: &Point<'_>, number: usize, written: &Place) -> Option<Outlet> {
        let may_stream = self.stage.reads.iter().all(|read| read.buffer != written.buffer)
            && point.compiled.table.schedule.placements[written.buffer] == Placement::Shared;
        let (buffer, row) = (point.buffer(written.buffer), name("w", number));
        may_stream.then(|| Outlet {
            streams: quote!(#buffer.streams()),
            later: quote!(#buffer.soon(#row, soon)),
        })
    }

    /// Lets a plan turn prefetches off. The test would cost other loops a few percent.
    pub fn if_wanted(&self, fetch: TokenStream) -> TokenStream {
        if self.stage.is_bound_by_memory() { quote!(if soon.is_wanted() { #fetch }) } else { fetch }
    }
}

/// The code around the loop over a block.
#[derive(Default)]
struct Block {
    /// Finds the rows to prefetch.
    rows: TokenStream,
    fetch: TokenStream,
    start: TokenStream,
    outputs: Vec<TokenStream>,
    end: TokenStream,
    /// Whether each output streams. If so, no end may overlap, as that would fetch the line back.
    streams: Vec<Ident>,
}

fn block(point: &Point<'_>, blocks: &Blocks<'_>, written: &[Place]) -> Block {
    let mut block = Block { rows: blocks.rows_ahead(point), ..Block::default() };
    block.rows.extend(blocks.ends());
    for row in (0..blocks.prefetched.len()).map(|number| name("soon", number)) {
        block.fetch.extend(quote!(prefetch(#row, soon.reached(from));));
    }
    for (number, place) in written.iter().enumerate() {
        let [row, lane, later, streams] =
            ["w", "lane", "later", "streams"].map(|prefix| name(prefix, number));
        let Some(Outlet { streams: is_planned, later: ahead }) =
            blocks.outlet(point, number, place)
        else {
            block.outputs.push(quote!(open(#row, from, BLOCK)));
            continue;
        };
        block.rows.extend(quote!(let (#later, #streams) = (#ahead, #is_planned);));
        block.start.extend(quote!(let mut #lane = Lane::<_, BLOCK>::EMPTY;));
        block.outputs.push(quote!(#lane.0.as_mut_slice()));
        block.end.extend(quote!(#lane.store::<W>(#row, from, #streams);));
        block.fetch.extend(quote!(if !#streams { prefetch(#later, soon.reached(from)); }));
        block.streams.push(streams);
    }
    Block { fetch: blocks.if_wanted(block.fetch), ..block }
}
