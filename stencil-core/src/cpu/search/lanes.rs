//! A search, several points at a time, in the `Vectors` that generated code calls `V`.
//!
//! Condition: every lookup is at a run-time level of a buffer that has rows, and that the search does
//! not write; and its loops do not jump about. Nothing is stored until all lanes are done. So where a
//! check fails, or their levels lie far apart, they can leave the rest of the row to the scalar loop.

use std::collections::{BTreeSet, HashSet};

use proc_macro2::TokenStream;
use quote::quote;

use super::places::Places;
use super::scans::Scans;
use crate::cpu::point::value;
use crate::cpu::{name, rust_type};
use crate::geometry::Axis;
use crate::ids::ExprId;
use crate::oir::{Expr, Place};
use crate::scalar::{Op, ScalarType};
use crate::schedule::{Kernel, Part};
use crate::table::{Node, Ty};

/// Runs points from `x` on, and gives the first that is left, and `furthest`.
pub fn body(places: Places<'_>) -> Option<TokenStream> {
    let (point, search) = (places.point, places.search);
    if !search.has_lanes {
        return None;
    }
    let mut variables: Vec<_> = search.locals.iter().map(|&id| Place::centre(id)).collect();
    for place in places.stores() {
        variables.extend((!variables.contains(&place)).then_some(place));
    }
    let mut speller = Speller { places, variables };
    let body = speller.nodes(&search.body);
    let (mut start, mut end) = (TokenStream::new(), TokenStream::new());
    for (number, place) in speller.variables.iter().enumerate() {
        let variable = name("local", number);
        if search.locals.contains(&place.buffer) {
            let ty = rust_type(point.compiled.stencil.buffers[place.buffer].ty);
            start.extend(
                quote!(let mut #variable = Lanes::<_, V>::splat(<#ty as Ops>::from_word(0));),
            );
            continue;
        }
        let (address, buffer) = (speller.places.address(place), point.buffer(place.buffer));
        start.extend(quote!(let mut #variable = Lanes::<_, V>::load(#address).bounded();));
        end.extend(quote!(#variable.store(#address, #buffer.streams());));
    }
    let prefetches = speller.places.prefetches(true);
    let before = speller.places.code.before;
    Some(quote! {
        #before
        'points: while x + V::LANES <= len {
            if x % BLOCK == 0 { #prefetches }
            let running = Lanes::<_, V>::splat(true);
            #start
            #body
            #end
            x += V::LANES;
        }
        (x, furthest)
    })
}

struct Speller<'a> {
    places: Places<'a>,
    /// The locals and all that is stored. `localn` has the `n`th.
    variables: Vec<Place>,
}

impl Speller<'_> {
    fn nodes(&mut self, nodes: &[Node<Part>]) -> TokenStream {
        let spelt = nodes.iter().map(|node| match node {
            Node::Statement(part) => self.kernel(&part.kernel),
            Node::Repeat(repeat, body) => self.repeat(&Place::centre(repeat.active), body),
            Node::Sweep(..) => unreachable!("a search holds no sweep"),
        });
        spelt.collect()
    }

    /// The body works on copies as if no lane had stopped, which keeps the bounds of levels tight.
    fn repeat(&mut self, active: &Place, body: &[Node<Part>]) -> TokenStream {
        let stores = Node::statements(body).into_iter().flat_map(|part| &part.kernel.stores);
        let assigned: BTreeSet<_> = stores.filter_map(|store| self.number(&store.0)).collect();
        let [variables, kept] = ["local", "kept"]
            .map(|prefix| assigned.iter().map(|number| name(prefix, number)).collect::<Vec<_>>());
        let (is_active, body) = (self.load(active), self.nodes(body));
        let mask = self.number(active).filter(|number| assigned.contains(number));
        let mask = mask.into_iter().map(|number| name("local", number));
        quote!({
            let mut running = running.and(#is_active);
            #(let mut #kept = Kept::new(#variables);)*
            while running.any() {
                #(#mask = Lanes::splat(true);)*
                #body
                #(#kept = #kept.with(running, #variables);)*
                running = running.and(#is_active);
            }
            #(#variables = #kept.lanes();)*
        })
    }

    fn kernel(&mut self, kernel: &Kernel) -> TokenStream {
        let [near, any] = [true, false].map(|is_near| Scans::new(&self.places, kernel, is_near));
        let general = self.spelling(kernel, any);
        if near.is_empty() {
            return general;
        }
        let near = self.spelling(kernel, near);
        quote!('kernel: {
            'near: { #near break 'kernel; }
            cold_path();
            #general
        })
    }

    /// It assigns no variable before its end, so it may be left until then.
    fn spelling(&mut self, kernel: &Kernel, mut scans: Scans) -> TokenStream {
        let (mut text, mut known) = (TokenStream::new(), HashSet::new());
        for check in &kernel.checks {
            let fails = value(check.fails);
            text.extend(self.values(&[check.fails], &mut scans, &mut known));
            text.extend(quote!(if running.and(#fails).any() { cold_path(); break 'points; }));
        }
        text.extend(self.values(&kernel.roots(), &mut scans, &mut known));
        for (place, stored) in &kernel.stores {
            let (variable, stored) = (self.load(place), value(*stored));
            text.extend(quote!(#variable = #stored;));
        }
        quote!({ #text })
    }

    /// Defines those that `roots` need and that are not `known` yet.
    fn values(
        &mut self,
        roots: &[ExprId],
        scans: &mut Scans,
        known: &mut HashSet<ExprId>,
    ) -> TokenStream {
        let (point, mut text) = (self.places.point, TokenStream::new());
        let exprs = &point.compiled.stencil.exprs;
        let needed = scans.needed(exprs, roots);
        for &id in &needed {
            if known.contains(&id) {
                continue;
            }
            if let Some(key) = scans.family(id) {
                let together = needed.iter().filter(|&&id| scans.family(id) == Some(key));
                let together = Vec::from_iter(together.copied().filter(|&id| known.insert(id)));
                text.extend(scans.define(&mut self.places, key, &together));
                continue;
            }
            known.insert(id);
            let spelt = match exprs[id] {
                Expr::Load(place) => self.load(&place),
                _ => self.expr(id),
            };
            let (variable, ty) = (value(id), rust_type(point.ty(id)));
            text.extend(quote!(let #variable: Lanes<#ty, V> = #spelt;));
        }
        text
    }

    fn expr(&mut self, id: ExprId) -> TokenStream {
        let point = self.places.point;
        let expr = &point.compiled.stencil.exprs[id];
        let ty = expr.operands().first().map(|&first| point.ty(first));
        let is_integer = matches!(ty, Some(Ty::Known(ty)) if ty.is_integer());
        let is_bool = ty == Some(Ty::Known(ScalarType::Bool));
        let operands: Vec<_> = expr.operands().into_iter().map(value).collect();
        let method = |name: TokenStream| {
            let (first, rest) = (&operands[0], &operands[1..]);
            quote!(#first.#name(#(#rest),*))
        };
        let by_name = |op: Op| {
            let name = name(op.name(), "");
            method(quote!(#name))
        };
        match *expr {
            Expr::Inside(buffer, axis, _) => {
                let line = self.places.line(buffer, axis);
                quote!(#(#operands)*.are_on(#line))
            }
            Expr::Select(_) => method(quote!(select)),
            Expr::Cast(_) if is_integer => method(quote!(cast)),
            Expr::Apply(op @ (Op::Add | Op::Sub | Op::Mul | Op::Div), _) => by_name(op),
            Expr::Apply(op @ (Op::And | Op::Or | Op::Not), _) if is_bool => by_name(op),
            Expr::Apply(op @ (Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge), _) => {
                by_name(op)
            }
            _ => {
                let scalar = point.expr(id, true, &mut self.places.code);
                let operands: BTreeSet<_> = operands.iter().collect();
                if self.is_uniform(id) {
                    return quote!(Lanes::splat({ #(let #operands = #operands.lane(0);)* #scalar }));
                }
                quote!(running.map(#[inline(always)] |n| {
                    let x = x + n;
                    #(let #operands = #operands.lane(n);)*
                    #scalar
                }).bounded())
            }
        }
    }

    /// Whether all lanes surely have the same value.
    fn is_uniform(&self, id: ExprId) -> bool {
        let exprs = &self.places.point.compiled.stencil.exprs;
        let varies =
            |id| matches!(exprs[id], Expr::Load(_) | Expr::Position(Axis::I) | Expr::Test(_));
        !exprs.reachable(&[id]).into_iter().any(varies)
    }

    fn number(&self, place: &Place) -> Option<usize> {
        self.variables.iter().position(|variable| variable == place)
    }

    /// At fixed offsets.
    fn load(&mut self, place: &Place) -> TokenStream {
        if let Some(number) = self.number(place) {
            let variable = name("local", number);
            return quote!(#variable);
        }
        let address = self.places.address(place);
        match self.places.point.compiled.stencil.buffers[place.buffer].axes.has(Axis::I) {
            true => quote!(Lanes::load(#address).bounded()),
            false => quote!(Lanes::splat(Ops::load(#address))),
        }
    }
}
