//! Spells a whole row in packs, the vectors of AVX2 or of AVX-512.
//!
//! Condition: the loop is a [`Body`] along I without legs, and packs have all of its operations.
//! Rewrite: one loop takes a cache line at each *turn*, with one pointer for each row, and starts its
//! longest chains of operations first. With AVX2, a *tall* pair computes and stores one level before the other, and
//! loads what they share twice: the first cache has it, while the registers could not.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::legs::Body;
use super::loads::Loads;
use super::packs::Packer;
use super::point::{Point, value};
use super::row::{Blocks, Outlet};
use super::{name, rust_type};
use crate::analysis::latency;
use crate::ids::ExprId;

/// A loop that loads more rows can keep a core's queue of misses full, and then a prefetch may be dropped.
const MOST_ROWS_FETCHED_ONCE: usize = 8;
/// A pair that loads more rows is tall.
const MOST_ROWS_TOGETHER: usize = 16;

/// A loop's work in one turn.
pub struct Turn {
    pub element: Ident,
    /// The type of its values.
    packs: TokenStream,
    /// Finds the rows that it loads.
    rows: TokenStream,
    /// Starts the turn at `x`.
    start: TokenStream,
    values: TokenStream,
    /// For each written row.
    results: Vec<TokenStream>,
    may_repeat_prefetches: bool,
    tall: Option<Tall>,
}

struct Tall {
    /// The values of each level alone.
    levels: [TokenStream; 2],
    fronts: Vec<TokenStream>,
}

/// What a turn does for the rows that it writes.
#[derive(Default)]
struct Outputs {
    before: TokenStream,
    fetch: TokenStream,
    stores: Vec<TokenStream>,
    /// For each buffer that may stream, the variable that tells whether it does.
    flags: BTreeSet<Ident>,
}

impl Turn {
    /// `start` is what the addresses of stars need.
    pub fn new(body: &Body<'_>, start: &TokenStream) -> Option<Self> {
        let packer = Packer::new(body, &body.whole(), &quote!(W::Packs))?;
        let (loads, element) = (Loads::new(body, &packer)?, rust_type(packer.real));
        let spell = |roots: &[ExprId]| {
            let values = longest_first(body, roots).into_iter().map(|id| {
                let (value, text) = (value(id), loads.packs(id).or_else(|| packer.native(id))?);
                Some(quote!(let #value = #text;))
            });
            values.collect::<Option<TokenStream>>()
        };
        let tall = match body.stored[..] {
            [lower, upper] if body.point.levels == 2 && loads.row_count() > MOST_ROWS_TOGETHER => {
                Some(Tall { levels: [spell(&[lower])?, spell(&[upper])?], fronts: loads.fronts() })
            }
            _ => None,
        };
        Some(Self {
            rows: loads.rows(),
            start: quote!(let (from, n) = (x, 0_usize); #start),
            values: spell(&body.stored)?,
            tall,
            results: body.stored.iter().map(|&id| packer.operand(id)).collect::<Option<_>>()?,
            element,
            packs: packer.pack.clone(),
            may_repeat_prefetches: loads.row_count() > MOST_ROWS_FETCHED_ONCE,
        })
    }

    /// Runs the row in turns if they suit the processor, and otherwise does `other`. `short` takes a row that is
    /// too short for them.
    pub fn call(
        &self,
        point: &Point<'_>,
        blocks: &Blocks<'_>,
        short: &TokenStream,
        other: &TokenStream,
    ) -> TokenStream {
        let Self { element, packs, rows, start, results, .. } = self;
        let last = name("w", results.len() - 1);
        let Outputs { before, fetch, stores, flags } = self.outputs(point, blocks, &last);
        let fetched = blocks.prefetched.len();
        let soon = Vec::from_iter((0..fetched).map(|number| name("soon", number)));
        let fetch = blocks.if_wanted(quote!(#(prefetch_line(#soon.wrapping_add(ahead));)* #fetch));
        let [ends, work] = self.work(blocks.ends(), &fetch, &stores);
        let (ahead, may_stream, flags) =
            (blocks.rows_ahead(point), !flags.is_empty(), flags.iter());
        // The addresses come before any test, so that LLVM may hoist what they load.
        quote!('row: {
            #[cfg(target_arch = "x86_64")]
            if const { W::BYTES >= 32 && <#element as Ops>::TYPE.is_real() } {
                #rows
                #ahead
                #ends
                #(let #soon = hidden(#soon);)*
                #before
                if const { #packs::SHORTEST > 0 } && len < #packs::SHORTEST {
                    let from = 0_usize;
                    break 'row #short;
                }
                #packs::in_turns::<#may_stream, #fetched>(#last, len, soon, false #(| #flags)*, #[inline(always)] move |x, ahead, turn| {
                    #start
                    #work
                });
                break 'row None;
            }
            #other
        })
    }

    /// The prefetches before a row, and all of a turn.
    fn work(
        &self,
        ends: TokenStream,
        fetch: &TokenStream,
        stores: &[TokenStream],
    ) -> [TokenStream; 2] {
        let (values, is_far) = (&self.values, quote!(soon.source() == Source::Memory));
        let again = self.may_repeat_prefetches.then(|| quote!(if #is_far { #fetch }));
        let together = quote!(#fetch #values #(#stores)* #again);
        let (Some(Tall { levels: [lower, upper], fronts }), [first, second]) = (&self.tall, stores)
        else {
            return [ends, together];
        };
        // So many rows keep the queue of misses full, and requests for later ones would only wait in it.
        let fetch = quote! {
            match soon.source() {
                Source::Unknown => { #fetch }
                Source::LastCache => {}
                Source::Memory => { #(prefetch_near(#fronts);)* }
            }
        };
        [
            quote!(if W::BYTES > 32 || soon.source() == Source::Unknown { #ends }),
            quote!(if const { W::BYTES > 32 } { #together } else { #lower #first #fetch #upper #second }),
        ]
    }

    fn outputs(&self, point: &Point<'_>, blocks: &Blocks<'_>, last: &Ident) -> Outputs {
        let (written, updates) = (Vec::from_iter(point.written_rows()), point.updates());
        let packs = &self.packs;
        let rows = Vec::from_iter((0..written.len()).map(|number| name("w", number)));
        let mut all =
            Outputs { before: quote!(#(let #rows = hidden(#rows);)*), ..Outputs::default() };
        for (number, (place, result)) in written.iter().zip(&self.results).enumerate() {
            let (row, mut streams) = (&rows[number], quote!(false));
            if let Some(Outlet { streams: is_planned, later: ahead }) =
                blocks.outlet(point, number, place)
            {
                let flag = name("streams", place.buffer.0);
                if all.flags.insert(flag.clone()) {
                    let own = rows.iter().zip(&written).filter(|one| one.1.buffer == place.buffer);
                    let own = own.map(|(row, _)| quote!(& are_abreast(#row, #last)));
                    all.before.extend(quote!(let #flag = #is_planned #(#own)*;));
                }
                let later = name("later", number);
                all.before.extend(quote!(let #later = hidden(#ahead);));
                all.fetch.extend(
                    quote!(if !turn.streams(#flag) { prefetch_line(#later.wrapping_add(ahead)); }),
                );
                streams = quote!(#flag);
            }
            all.stores.push(
                quote!(#packs::store::<#updates>(#result, #row.wrapping_add(x), turn, #streams);),
            );
        }
        all
    }
}

/// The varying values that `roots` need, each just before its first use. LLVM mostly keeps this order.
fn longest_first(body: &Body<'_>, roots: &[ExprId]) -> Vec<ExprId> {
    let exprs = &body.point.compiled.stencil.exprs;
    let mut cycles = BTreeMap::new();
    for id in body.whole().computed {
        let operands = exprs[id].operands().iter().filter_map(|one| cycles.get(one)).max().copied();
        cycles.insert(id, operands.unwrap_or(0) + latency(&exprs[id]));
    }
    let (mut order, mut done) = (Vec::new(), BTreeSet::new());
    let longest_last = |ids: &[ExprId], done: &BTreeSet<_>| {
        let mut ids = ids.to_vec();
        ids.retain(|id| cycles.contains_key(id) && !done.contains(id));
        ids.sort_by_key(|&id| (cycles[&id], Reverse(id)));
        ids
    };
    let mut pending = longest_last(roots, &done);
    while let Some(id) = pending.pop() {
        let missing = longest_last(&exprs[id].operands(), &done);
        if missing.is_empty() {
            order.extend(done.insert(id).then_some(id));
        } else {
            pending.push(id);
            pending.extend(missing);
        }
    }
    order
}
