//! Spells a whole row in packs, for processors whose widest vectors are those of AVX2.
//!
//! Condition: the loop has packs for all its operations, and no legs.
//! Rewrite: one loop takes a cache line at each turn, with one pointer for each row. A load that lies
//! between two others half a pack apart is shuffled out of those.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::legs::{Body, latency};
use super::packs::Packer;
use super::point::{Point, value};
use super::row::Blocks;
use super::{name, rust_type};
use crate::ids::{BufferId, ExprId};
use crate::oir::{Expr, Place};
use crate::scalar::ScalarType;
use crate::table::Ty;

/// A loop's work on one pack.
pub struct Packed {
    element: Ident,
    /// Finds the rows that it loads.
    rows: TokenStream,
    /// Computes the pack at `x`.
    body: TokenStream,
    /// For each written row.
    results: Vec<TokenStream>,
}

impl Packed {
    /// `start` is what the addresses of stars need.
    pub fn new(body: &Body<'_>, start: &TokenStream) -> Option<Self> {
        let (point, whole) = (body.point, body.whole());
        let packer = Packer::new(body, &whole)?;
        let loads = whole.computed.iter().filter_map(|&id| match point.compiled.stencil.exprs[id] {
            Expr::Load(place) => Some((id, place)),
            _ => None,
        });
        let loads = Loads::new(body, loads.collect());
        let lets = longest_first(body).into_iter().map(|id| {
            let text = match loads.places.contains_key(&id) {
                true => (point.ty(id) == packer.real).then(|| loads.pack(id, &packer))?,
                false => packer.native(id)?,
            };
            let value = value(id);
            Some(quote!(let #value = #text;))
        });
        let lets = lets.collect::<Option<TokenStream>>()?;
        Some(Self {
            element: rust_type(packer.real),
            rows: loads.rows(),
            body: quote!(let (from, n) = (x, 0_usize); #start #lets),
            results: body.stored.iter().map(|&id| packer.operand(id)).collect::<Option<_>>()?,
        })
    }

    /// Runs the row if packs suit the processor, and otherwise does `other`. `short` takes a row of less
    /// than a pack.
    pub fn call(
        &self,
        point: &Point<'_>,
        blocks: &Blocks<'_>,
        short: &TokenStream,
        other: &TokenStream,
    ) -> TokenStream {
        let Self { element, rows, body, results } = self;
        let last = name("w", results.len() - 1);
        let (mut further, mut fetch, mut stores) = (blocks.rows_ahead(point), quote!(), quote!());
        for number in 0..blocks.prefetched.len() {
            let row = name("soon", number);
            further.extend(quote!(let #row = hidden(#row);));
            fetch.extend(quote!(prefetch_line(#row.wrapping_add(ahead));));
        }
        let (written, mut streaming) = (Vec::from_iter(point.written_rows()), BTreeSet::new());
        let row = |number| name("w", number);
        further.extend((0..written.len()).map(row).map(|row| quote!(let #row = hidden(#row);)));
        for (number, (place, result)) in written.iter().zip(results).enumerate() {
            let (own, later, mut streams) = (row(number), name("later", number), quote!(false));
            if blocks.may_stream(point, place) {
                let (buffer, flag) = (point.buffer(place.buffer), name("streams", place.buffer.0));
                if streaming.insert(flag.clone()) {
                    let rows = (0..written.len()).filter(|&n| written[n].buffer == place.buffer).map(row);
                    further.extend(quote!(let #flag = #buffer.streams() #(& are_abreast(#rows, #last))*;));
                }
                further.extend(quote!(let #later = hidden(#buffer.soon(#own, soon));));
                fetch.extend(quote!(if !turn.streams(#flag) { prefetch_line(#later.wrapping_add(ahead)); }));
                streams = quote!(#flag);
            }
            let result = match point.updates() {
                true => quote!(turn.once(#result, #own.add(x))),
                false => result.clone(),
            };
            stores.extend(quote!(turn.store(#result, #own.add(x), #streams);));
        }
        let (may_stream, streaming) = (!streaming.is_empty(), streaming.iter());
        let fetch = blocks.if_wanted(fetch);
        quote!('row: {
            #[cfg(target_arch = "x86_64")]
            if const { Pack::<#element>::is_widest(VECTOR) } {
                #rows
                #further
                if len < Pack::<#element>::LANES {
                    let from = 0_usize;
                    break 'row #short;
                }
                in_turns::<_, #may_stream>(#last, len, soon, false #(| #streaming)*, #[inline(always)] move |ahead, turn| { #fetch }, #[inline(always)] move |x, turn| {
                    #body
                    #stores
                });
                break 'row None;
            }
            #other
        })
    }
}

/// The values of a loop, in an order that starts its longest chains first. LLVM mostly keeps it.
fn longest_first(body: &Body<'_>) -> Vec<ExprId> {
    let exprs = &body.point.compiled.stencil.exprs;
    let varying = |id: ExprId| exprs[id].operands().into_iter().filter(|one| body.lets.contains_key(one));
    let mut ready = BTreeMap::new();
    for id in body.whole().computed {
        let operands = varying(id).map(|operand| ready[&operand]).max().unwrap_or(0);
        ready.insert(id, operands + latency(&exprs[id]));
    }
    let by_time = |ids: &mut Vec<ExprId>| ids.sort_by_key(|id| (ready[id], Reverse(*id)));
    let mut pending = Vec::from_iter(body.stored.iter().copied().filter(|id| ready.contains_key(id)));
    by_time(&mut pending);
    let (mut order, mut done) = (Vec::new(), BTreeSet::new());
    while let Some(id) = pending.pop() {
        let mut missing = Vec::from_iter(varying(id).filter(|operand| !done.contains(operand)));
        if missing.is_empty() {
            order.extend(done.insert(id).then_some(id));
        } else {
            by_time(&mut missing);
            pending.push(id);
            pending.extend(missing);
        }
    }
    order
}

/// The loads that vary along a row.
struct Loads<'a> {
    body: &'a Body<'a>,
    places: BTreeMap<ExprId, Place>,
    /// For each row, the load at each offset along it.
    rows: BTreeMap<Row, BTreeMap<i32, ExprId>>,
}

/// A buffer, and offsets along J and K.
type Row = (BufferId, i32, i32);

fn row_of(place: &Place) -> (Row, i32) {
    let [i, j, k] = place.offsets().unwrap_or_default();
    ((place.buffer, j, k), i)
}

impl<'a> Loads<'a> {
    fn new(body: &'a Body<'a>, places: BTreeMap<ExprId, Place>) -> Self {
        let mut rows = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (&id, place) in &places {
            let (row, along) = row_of(place);
            rows.entry(row).or_default().insert(along, id);
        }
        Self { body, places, rows }
    }

    /// The load of a row by whose address the others go. In a chain it is the one that is needed first.
    fn leader(&self, row: &Row) -> ExprId {
        let loads = self.rows[row].iter();
        let first = loads.min_by_key(|(along, _)| along.unsigned_abs());
        *first.expect("a row has a load").1
    }

    fn rows(&self) -> TokenStream {
        let point = self.body.point;
        let own = self.places.iter().filter(|&(&id, place)| {
            self.base(id) == id && point.written_row(place).is_none() && !point.is_arm(place)
        });
        own.map(|(id, place)| {
            let (row, address) = (name("row", id.0), point.address(place));
            quote!(let #row = hidden(#address);)
        })
        .collect()
    }

    fn base(&self, id: ExprId) -> ExprId {
        let (point, place) = (self.body.point, &self.places[&id]);
        let leader = self.leader(&row_of(place).0);
        if point.first_row(place) == point.first_row(&self.places[&leader]) { leader } else { id }
    }

    fn address(&self, id: ExprId) -> TokenStream {
        let (point, place) = (self.body.point, &self.places[&id]);
        if point.is_arm(place) {
            return self.body.addresses[&id].clone();
        }
        let base = self.base(id);
        let row = point.written_row(&self.places[&base]).unwrap_or(name("row", base.0));
        let by = row_of(place).1 as isize - row_of(&self.places[&base]).1 as isize;
        quote!(#row.wrapping_add(x).wrapping_offset(#by))
    }

    fn pack(&self, id: ExprId, packer: &Packer<'_>) -> TokenStream {
        let pack = &packer.pack;
        let load = |id: ExprId| {
            let address = self.address(id);
            quote!(#pack::load(#address))
        };
        let (row, along) = row_of(&self.places[&id]);
        let row = &self.rows[&row];
        let half = 4;
        let is_single = matches!(packer.real, Ty::Known(ScalarType::F32) | Ty::Generic(_));
        let first = row.keys().next().copied().unwrap_or(along);
        let past = (along - first) % half;
        match [row.get(&(along - past)), row.get(&(along - past + half))] {
            [Some(&low), Some(&high)] if past > 0 && is_single => {
                let (low, high, own) = (load(low), load(high), load(id));
                let bytes = 4 * past;
                quote!(if const { #pack::LANES == 8 } { #pack::between::<#bytes>(#low, #high) } else { #own })
            }
            _ => load(id),
        }
    }
}
