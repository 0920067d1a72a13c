//! Cuts a loop whose operations wait long for each other into *legs*, which take each block in turn.
//!
//! Pattern: a chain of operations that is too long for a processor to overlap with the next points'.
//! Condition: the loop is a [`Body`], and few values cross the cuts.
//! Rewrite: each operation goes to the last leg that leaves time for its users, and values are handed
//! on through the first cache. The last leg makes all stores.

use std::collections::{BTreeSet, HashMap};

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::packs::{Packing, whole_packs};
use super::point::{Point, value};
use super::{name, rust_type};
use crate::analysis::{OVERLAPPED_CYCLES, latency};
use crate::ids::ExprId;
use crate::scalar::ScalarType;
use crate::table::Ty;

/// The least cost of a loop, for each value that a leg receives.
const COST_PER_RECEIVED: usize = 6;

/// A loop that may repeat a point: it checks nothing at single points, and has only fixed offsets.
pub struct Body<'a> {
    pub point: &'a Point<'a>,
    /// The definition of each value that varies along the row.
    pub lets: &'a HashMap<ExprId, TokenStream>,
    /// Those of its loads.
    pub addresses: &'a HashMap<ExprId, TokenStream>,
    /// For each written row.
    pub stored: Vec<ExprId>,
    pub stores: &'a TokenStream,
}

#[derive(Default)]
pub struct Leg {
    pub received: BTreeSet<ExprId>,
    pub computed: BTreeSet<ExprId>,
    pub given: BTreeSet<ExprId>,
    pub is_last: bool,
}

/// Where a value waits for later legs.
pub fn handed(id: ExprId) -> Ident {
    name("handed", id.0)
}

impl Body<'_> {
    pub fn whole(&self) -> Leg {
        Leg { computed: self.lets.keys().copied().collect(), is_last: true, ..Leg::default() }
    }

    pub fn stored_by(&self, leg: &Leg) -> &[ExprId] {
        if leg.is_last { &self.stored } else { &[] }
    }

    /// Its legs, if they pay.
    pub fn legs(&self) -> Option<Vec<Leg>> {
        cut(self.point, &self.lets.keys().copied().collect(), &self.stored)
    }

    /// The loops over `len` points.
    pub fn loops(&self, legs: Option<Vec<Leg>>) -> TokenStream {
        let Some(legs) = legs else {
            let only = self.leg(&self.whole(), &quote!(let n = m; let x = from + n;));
            return quote!(let count = len; #only);
        };
        let head = quote!(let n = done + m; let x = from + n;);
        let loops = legs.iter().map(|leg| self.leg(leg, &head));
        let lanes = legs.iter().flat_map(|leg| &leg.given).map(|&id| {
            let (lane, ty) = (handed(id), rust_type(self.point.ty(id)));
            quote!(let mut #lane = Lane::<#ty, BLOCK>::EMPTY; let #lane = #lane.row();)
        });
        quote! {
            #(#lanes)*
            let mut done = 0;
            while done < len {
                let count = Ord::min(len - done, BLOCK);
                #(#loops)*
                done += BLOCK;
            }
        }
    }

    /// A loop of `m` up to `count`. `head` finds `n` and `x` from it.
    fn leg(&self, leg: &Leg, head: &TokenStream) -> TokenStream {
        let names = |&id: &ExprId| (value(id), handed(id));
        let received = leg.received.iter().map(names);
        let received = received.map(|(value, lane)| quote!(let #value = *#lane.add(m);));
        let computed = leg.computed.iter().map(|id| &self.lets[id]);
        let given =
            leg.given.iter().map(names).map(|(value, lane)| quote!(*#lane.add(m) = #value;));
        let stores = leg.is_last.then_some(self.stores);
        let packs = (self.point.compiled.packing == Packing::Everywhere)
            .then(|| whole_packs(self, leg, head));
        quote! {
            let mut m = 0;
            #packs
            while m < count {
                #head #(#received)* #(#computed)* #(#given)* #stores
                m += 1;
            }
        }
    }
}

fn cut(point: &Point<'_>, varying: &BTreeSet<ExprId>, stored: &[ExprId]) -> Option<Vec<Leg>> {
    let exprs = &point.compiled.stencil.exprs;
    // The cycles from each value to the end of the longest chain that waits for it.
    let mut remaining = HashMap::<ExprId, u32>::new();
    for &id in varying.iter().rev() {
        let from_start = *remaining.entry(id).or_default() + latency(&exprs[id]);
        for operand in exprs[id].operands() {
            let known = remaining.entry(operand).or_default();
            *known = from_start.max(*known);
        }
    }
    let total = u64::from(remaining.values().copied().max()?);
    let count = Some(total / u64::from(OVERLAPPED_CYCLES)).filter(|&count| count > 1)?;
    let home = |id: ExprId| {
        let middle = u64::from(remaining[&id] + latency(&exprs[id]) / 2);
        (count - 1 - middle * count / (total + 1)) as usize
    };
    // A load is no dearer than a handed value, and a mask would have to be packed.
    let is_repeated =
        |id: ExprId| exprs[id].operands().is_empty() || point.ty(id) == Ty::Known(ScalarType::Bool);

    let mut wanted = vec![Vec::new(); count as usize - 1];
    wanted.push(stored.to_vec());
    let mut legs = Vec::<Leg>::new();
    while let Some(mut pending) = wanted.pop() {
        let mut leg = Leg { is_last: legs.is_empty(), ..Leg::default() };
        while let Some(id) = pending.pop() {
            if !varying.contains(&id) {
                continue;
            }
            if home(id) < wanted.len() && !is_repeated(id) {
                leg.received.insert(id);
                wanted[home(id)].push(id);
            } else if leg.computed.insert(id) {
                pending.extend(exprs[id].operands());
            }
        }
        let is_received = |id: &ExprId| legs.iter().any(|later| later.received.contains(id));
        leg.given = leg.computed.iter().copied().filter(is_received).collect();
        legs.extend((leg.is_last || !leg.computed.is_empty()).then_some(leg));
    }
    legs.reverse();
    let cost: u32 = varying.iter().map(|&id| exprs[id].cost()).sum();
    let received: usize = legs.iter().map(|leg| leg.received.len()).sum();
    (legs.len() > 1 && COST_PER_RECEIVED * received <= cost as usize).then_some(legs)
}
