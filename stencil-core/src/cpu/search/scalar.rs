//! A search, one point at a time.
//!
//! Checks are branches here, which cost little as they are never taken. Each comes before the loads
//! that it guards, so LLVM need not test their positions again.

use std::collections::HashSet;

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::places::Places;
use crate::cpu::point::value;
use crate::cpu::{name, rust_type};
use crate::ids::ExprId;
use crate::oir::{Expr, Index, Place};
use crate::schedule::{Kernel, Part};
use crate::table::Node;

/// Runs the points from `x` on, and gives the fault.
pub fn body(places: Places<'_>) -> TokenStream {
    let (search, buffers) = (places.search, &places.point.compiled.stencil.buffers);
    let mut speller = Speller(places);
    let (body, prefetches) = (speller.nodes(&search.body), speller.0.prefetches(false));
    let locals = search.locals.iter().map(|&id| {
        let (local, ty) = (name("local", id.0), rust_type(buffers[id].ty));
        quote!(let mut #local = <#ty as Ops>::from_word(0);)
    });
    let before = speller.0.code.before;
    quote! {
        #before
        while x < len {
            #prefetches
            let end = Ord::min(x + BLOCK, len);
            while x < end {
                #(#locals)*
                #body
                x += 1;
            }
        }
        furthest.remember(at[2]);
        None
    }
}

struct Speller<'a>(Places<'a>);

impl Speller<'_> {
    fn nodes(&mut self, nodes: &[Node<Part>]) -> TokenStream {
        let spelt = nodes.iter().map(|node| match node {
            Node::Statement(part) => self.kernel(&part.kernel),
            Node::Repeat(repeat, body) => {
                let (bit, body) = (self.0.stage.bit_of(repeat.id), self.nodes(body));
                let is_active = self.load(&Place::centre(repeat.active));
                quote!(if IS_USUAL || call.is_enabled(#bit) { while #is_active { #body } })
            }
            Node::Sweep(..) => unreachable!("a search holds no sweep"),
        });
        spelt.collect()
    }

    fn kernel(&mut self, kernel: &Kernel) -> TokenStream {
        let (mut text, mut known) = (TokenStream::new(), HashSet::new());
        for check in &kernel.checks {
            text.extend(self.values(&[check.fails], &mut known));
            let (fails, bit, site) = (value(check.fails), check.statement, check.site.0);
            let shown = kernel.shown(&self.0.point.compiled.stencil.sites[check.site]);
            let shown = self.stores(&shown, &mut known.clone());
            text.extend(quote!(if #fails && (IS_USUAL || call.is_enabled(#bit)) {
                cold_path();
                #shown
                return Some(Fault { site: #site, at: [at[0] + x as i64, at[1], at[2]] });
            }));
        }
        text.extend(self.stores(kernel, &mut known));
        let levels = self.0.last_levels(kernel).into_iter().map(value);
        quote!({ #text #(furthest.note(#levels, #levels);)* })
    }

    fn stores(&mut self, kernel: &Kernel, known: &mut HashSet<ExprId>) -> TokenStream {
        let mut text = self.values(&kernel.roots(), known);
        text.extend(kernel.stores.iter().map(|(place, stored)| self.store(place, value(*stored))));
        text
    }

    /// Defines those that `roots` need and that are not `known` yet.
    fn values(&mut self, roots: &[ExprId], known: &mut HashSet<ExprId>) -> TokenStream {
        let (point, mut text) = (self.0.point, TokenStream::new());
        let exprs = &point.compiled.stencil.exprs;
        for id in exprs.reachable(roots).into_iter().filter(|&id| known.insert(id)) {
            let (variable, ty) = (value(id), rust_type(point.ty(id)));
            let spelt = match exprs[id] {
                Expr::Load(place) => self.load(&place),
                Expr::Inside(buffer, axis, position) => {
                    let (line, position) = (self.0.line(buffer, axis), value(position));
                    quote!(#line.has(#position))
                }
                // A predicted branch lets the next lookup start before this one has come back.
                Expr::Select(operands) => {
                    let [test, then, otherwise] = operands.map(value);
                    quote!(if #test { #then } else { #otherwise })
                }
                _ => point.expr(id, true, &mut self.0.code),
            };
            text.extend(quote!(let #variable: #ty = #spelt;));
        }
        text
    }

    fn load(&mut self, place: &Place) -> TokenStream {
        if self.0.search.locals.contains(&place.buffer) {
            let local = name("local", place.buffer.0);
            return quote!(#local);
        }
        let mut address = self.0.address(place);
        for axis in self.0.point.compiled.stencil.buffers[place.buffer].axes.iter() {
            if let Index::At { position, .. } = place.index[axis] {
                let (line, position) = (self.0.line(place.buffer, axis), value(position));
                address.extend(quote!(.wrapping_offset(#line.to(#position))));
            }
        }
        quote!(Ops::load(#address))
    }

    fn store(&mut self, place: &Place, stored: Ident) -> TokenStream {
        if self.0.search.locals.contains(&place.buffer) {
            let local = name("local", place.buffer.0);
            return quote!(#local = #stored;);
        }
        if place.offsets().is_none() {
            return self.0.point.store_at_run_time(place, stored);
        }
        let address = self.0.address(place);
        quote!(*#address = #stored;)
    }
}
