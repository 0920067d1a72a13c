//! Cuts a loop whose operations wait long for each other into *legs*, which take each block in turn.
//!
//! Pattern: a chain of operations that is too long for a processor to overlap with the next points'.
//! Condition: the loop checks nothing at single points, has only fixed offsets, and few values cross
//! the cuts.
//! Rewrite: each operation goes to the last leg that leaves time for its users, and values are handed
//! on through the first cache. The last leg makes all stores.

use std::collections::{BTreeSet, HashMap};

use proc_macro2::TokenStream;
use quote::quote;

use super::point::{Point, value};
use super::{name, rust_type};
use crate::ids::ExprId;
use crate::oir::Expr;
use crate::scalar::{Op, ScalarType};
use crate::table::Ty;

/// The least cycles of a leg.
const CYCLES: u32 = 45;
/// The least cost of a loop, for each value that a leg receives.
const COST_PER_RECEIVED: usize = 6;

#[derive(Default)]
struct Leg {
    received: BTreeSet<ExprId>,
    computed: BTreeSet<ExprId>,
}

/// The loops over `len` points, if legs pay. `lets` defines each value that varies along the row.
pub fn loops(
    point: &Point<'_>,
    lets: &HashMap<ExprId, TokenStream>,
    stored: &[ExprId],
    stores: &TokenStream,
) -> Option<TokenStream> {
    let legs = cut(point, &lets.keys().copied().collect(), stored)?;
    let handed: BTreeSet<_> = legs.iter().flat_map(|leg| &leg.received).copied().collect();
    let names = |id: &ExprId| (value(*id), name("handed", id.0));
    let loops = legs.iter().enumerate().map(|(number, leg)| {
        let received = leg.received.iter().map(names);
        let received = received.map(|(value, lane)| quote!(let #value = *#lane.add(m);));
        let computed = leg.computed.iter().map(|id| &lets[id]);
        let given = leg.computed.intersection(&handed).map(names);
        let given = given.map(|(value, lane)| quote!(*#lane.add(m) = #value;));
        let stores = (number + 1 == legs.len()).then_some(stores);
        quote! {
            let mut m = 0;
            while m < count {
                let n = done + m;
                let x = from + n;
                #(#received)* #(#computed)* #(#given)* #stores
                m += 1;
            }
        }
    });
    let lanes = handed.iter().map(|id| {
        let (lane, ty) = (names(id).1, rust_type(point.ty(*id)));
        quote!(let mut #lane = Lane::<#ty, BLOCK>::EMPTY; let #lane = #lane.row();)
    });
    Some(quote! {
        #(#lanes)*
        let mut done = 0;
        while done < len {
            let count = Ord::min(len - done, BLOCK);
            #(#loops)*
            done += BLOCK;
        }
    })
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
    let count = Some(total / u64::from(CYCLES)).filter(|&count| count > 1)?;
    let home = |id: ExprId| {
        let middle = u64::from(remaining[&id] + latency(&exprs[id]) / 2);
        (count - 1 - middle * count / (total + 1)) as usize
    };
    // A load is no dearer than a handed value, and a mask would have to be packed.
    let is_repeated =
        |id: ExprId| exprs[id].operands().is_empty() || point.ty(id) == Ty::Known(ScalarType::Bool);

    let mut wanted = vec![Vec::new(); count as usize - 1];
    wanted.push(stored.to_vec());
    let mut legs = Vec::new();
    while let Some(mut pending) = wanted.pop() {
        let mut leg = Leg::default();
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
        legs.extend((legs.is_empty() || !leg.computed.is_empty()).then_some(leg));
    }
    legs.reverse();
    let cost: u32 = varying.iter().map(|&id| exprs[id].cost()).sum();
    let received: usize = legs.iter().map(|leg| leg.received.len()).sum();
    (legs.len() > 1 && COST_PER_RECEIVED * received <= cost as usize).then_some(legs)
}

/// Roughly, in cycles.
fn latency(expr: &Expr) -> u32 {
    match expr {
        Expr::Apply(Op::Add | Op::Sub | Op::Mul, _) => 3,
        Expr::Apply(..) | Expr::Select(_) | Expr::Cast(_) => 3 * expr.cost() / 2,
        _ => 0,
    }
}
