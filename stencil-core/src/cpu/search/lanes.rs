//! A search, sixteen points at a time, in the `Vectors` that generated code calls `V`.
//!
//! Condition: every lookup is at a run-time level of a buffer that has rows, and that the search does
//! not write; and its loops do not jump about. Nothing is stored until all sixteen are done. So where a
//! check fails, or their levels lie far apart, they can leave the rest of the row to the scalar loop.

use std::collections::{BTreeSet, HashSet};

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::places::{Places, level};
use crate::cpu::point::value;
use crate::cpu::{name, rust_type};
use crate::geometry::Axis;
use crate::ids::{BufferId, ExprId};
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
    let mut speller = Speller { places, variables, scans: BTreeSet::new() };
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
        start.extend(quote!(let mut #variable = Lanes::<_, V>::load(#address);));
        end.extend(quote!(#variable.store(#address, #buffer.streams());));
    }
    let prefetches = speller.places.prefetches(true);
    let before = speller.places.code.before;
    Some(quote! {
        #before
        'points: while x + LANES <= len {
            if x % BLOCK == 0 { #prefetches }
            let running = Lanes::<_, V>::splat(true);
            #start
            #body
            #end
            x += LANES;
        }
        (x, furthest)
    })
}

struct Speller<'a> {
    places: Places<'a>,
    /// The locals and all that is stored. `localn` has the `n`th.
    variables: Vec<Place>,
    /// Those of the present kernel.
    scans: BTreeSet<Scan>,
}

/// The levels of lookups, and the buffer whose line they are on.
type Scan = (ExprId, BufferId);

fn scan_name((level, model): Scan) -> Ident {
    name(&format!("scan{}_", level.0), model.0)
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
            #(let mut #kept = #variables;)*
            while running.any() {
                #(#mask = Lanes::splat(true);)*
                #body
                #(#kept = running.select(#variables, #kept);)*
                running = running.and(#is_active);
            }
            #(#variables = #kept;)*
        })
    }

    fn kernel(&mut self, kernel: &Kernel) -> TokenStream {
        let (mut text, mut known) = (TokenStream::new(), HashSet::new());
        self.scans.clear();
        for check in &kernel.checks {
            let fails = value(check.fails);
            text.extend(self.values(&[check.fails], &mut known));
            text.extend(quote!(if running.and(#fails).any() { cold_path(); break 'points; }));
        }
        text.extend(self.values(&kernel.roots(), &mut known));
        for (place, stored) in &kernel.stores {
            let (variable, stored) = (self.load(place), value(*stored));
            text.extend(quote!(#variable = #stored;));
        }
        let last = self.places.last_levels(kernel);
        let scans = self.scans.iter().filter(|scan| last.contains(&scan.0));
        let scans = scans.map(|&scan| scan_name(scan));
        quote!({ #text #(furthest.note(#scans.low, #scans.high);)* })
    }

    /// Defines those that `roots` need and that are not `known` yet.
    fn values(&mut self, roots: &[ExprId], known: &mut HashSet<ExprId>) -> TokenStream {
        let (point, mut text) = (self.places.point, TokenStream::new());
        let exprs = &point.compiled.stencil.exprs;
        let needed = exprs.reachable(roots);
        for &id in &needed {
            if known.contains(&id) {
                continue;
            }
            if let Some(key) = self.scan_of(id) {
                let together = needed.iter().filter(|&&id| self.scan_of(id) == Some(key));
                let together = Vec::from_iter(together.copied().filter(|&id| known.insert(id)));
                text.extend(self.look_up(key, &together));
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
                if operands.is_empty() && !matches!(expr, Expr::Position(Axis::I) | Expr::Test(_)) {
                    return quote!(Lanes::splat(#scalar));
                }
                let operands: BTreeSet<_> = operands.iter().collect();
                quote!(running.map(#[inline(always)] |n| {
                    let x = x + n;
                    #(let #operands = #operands.lane(n);)*
                    #scalar
                }))
            }
        }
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
            true => quote!(Lanes::load(#address)),
            false => quote!(Lanes::splat(Ops::load(#address))),
        }
    }

    /// The scan that serves an expression, if that is a lookup.
    fn scan_of(&self, id: ExprId) -> Option<Scan> {
        let Expr::Load(place) = self.places.point.compiled.stencil.exprs[id] else { return None };
        Some((level(&place)?, self.places.model(place.buffer, Axis::K)))
    }

    /// Defines lookups that share a scan, in one walk.
    fn look_up(&mut self, key: Scan, lookups: &[ExprId]) -> TokenStream {
        let exprs = &self.places.point.compiled.stencil.exprs;
        let (scan, levels, line) = (scan_name(key), value(key.0), self.places.line(key.1, Axis::K));
        let bottoms = lookups.iter().map(|&id| match exprs[id] {
            Expr::Load(place) => self.places.address(&place),
            _ => unreachable!("a lookup is a load"),
        });
        let (bottoms, found) =
            (Vec::from_iter(bottoms), Vec::from_iter(lookups.iter().copied().map(value)));
        self.scans.insert(key);
        quote! {
            let Some(mut #scan) = #levels.scan(#line, running) else { break 'points };
            #(let mut #found = #scan.load(#bottoms);)*
            while let Some(arrived) = #scan.step() {
                #(#found = arrived.select(#scan.load(#bottoms), #found);)*
            }
        }
    }
}
