//! The scalar loop of a search: each point runs all its parts and loops before the next starts.
//!
//! Checks are branches here, which cost little as they are never taken. Each comes before the loads
//! that it guards, so LLVM need not test their positions again.

use std::collections::{BTreeMap, HashSet};

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::point::{Code, Point, value};
use super::row::{RowLoop, leading_rows};
use super::{name, rust_type};
use crate::geometry::Axis;
use crate::ids::{BufferId, ExprId, StageId};
use crate::oir::{Expr, Index, Place};
use crate::schedule::{Kernel, Part, Search};
use crate::table::{Node, Placement, Stage};

pub fn row_loop(point: &Point<'_>, id: StageId, types: &[Ident]) -> RowLoop {
    let compiled = point.compiled;
    let (stage, search) = (&compiled.table.schedule.stages[id], &compiled.searches[&id]);
    let touched = Node::statements(&search.body).into_iter().flat_map(|Part { kernel, .. }| {
        kernel.loads(&compiled.stencil).into_iter().chain(kernel.stores.iter().map(|store| store.0))
    });
    let touched: Vec<_> = touched.collect();
    let mut speller = Speller {
        stage,
        search,
        point,
        code: Code::default(),
        rows: Vec::new(),
        last_lookups: BTreeMap::new(),
    };
    let body = speller.nodes(&search.body);
    let prefetches = leading_rows(compiled, stage, touched).into_iter().map(|place| {
        let (buffer, address) = (point.buffer(place.buffer), point.address(&place));
        quote!(prefetch(#buffer.soon(#address, soon), soon.reached(x));)
    });
    let locals = search.locals.iter().map(|&id| {
        let (local, ty) = (name("local", id.0), rust_type(compiled.stencil.buffers[id].ty));
        quote!(let mut #local = <#ty as Ops>::from_word(0);)
    });
    // Where a point's search of a field ends, that of a point some rows on will mostly end too.
    let (found, ahead): (Vec<_>, Vec<_>) = speller.last_lookups.into_values().unzip();
    let (before, bits) = (speller.code.before, (stage.checked.len() + stage.loops.len()) as u32);
    let (function, partly) = (name("search", id.0), name("search_partly", id.0));
    let parameters = quote!(call: Call<'_>, at: [i64; 3], len: usize, soon: Soon);
    let definition = quote! {
        #[inline(always)]
        #[allow(unused_assignments, unused_variables)]
        unsafe fn #function<const ALL_ENABLED: bool, #(#types: Ops),*>(#parameters) -> Option<Fault> {
            // SAFETY: the promise of `Row::run`.
            unsafe {
                #before
                let mut x = 0;
                while x < len {
                    #(#prefetches)*
                    let end = Ord::min(x + BLOCK, len);
                    while x < end {
                        #(#locals)*
                        #(let mut #found = ::core::ptr::null_mut();)*
                        #body
                        #(prefetch_line(#found.wrapping_byte_offset(#ahead));)*
                        x += 1;
                    }
                }
                None
            }
        }

        #[inline(never)]
        unsafe fn #partly<#(#types: Ops),*>(#parameters) -> Option<Fault> {
            // SAFETY: the promise of `Row::run`.
            unsafe { #function::<false, #(#types),*>(call, at, len, soon) }
        }
    };
    let call = quote!(match call.are_enabled(#bits) {
        true => #function::<true, #(#types),*>(call, at, len, soon),
        false => #partly::<#(#types),*>(call, at, len, soon),
    });
    RowLoop { definition, call, gathers: false }
}

struct Speller<'a> {
    stage: &'a Stage,
    search: &'a Search,
    point: &'a Point<'a>,
    code: Code,
    /// The fixed offsets of the places so far. `rown` has the address of the `n`th.
    rows: Vec<(BufferId, [Option<i32>; 3])>,
    /// For each field that is looked up, the variables for the last address and the way to prefetch.
    last_lookups: BTreeMap<BufferId, (Ident, Ident)>,
}

impl Speller<'_> {
    fn nodes(&mut self, nodes: &[Node<Part>]) -> TokenStream {
        let spelt = nodes.iter().map(|node| match node {
            Node::Statement(part) => self.kernel(&part.kernel),
            Node::Repeat(repeat, body) => {
                let (bit, body) = (self.stage.bit_of(repeat.id), self.nodes(body));
                let is_active = self.load(&Place::centre(repeat.active));
                quote!(if ALL_ENABLED || call.is_enabled(#bit) { while #is_active { #body } })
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
            let shown = kernel.shown(&self.point.compiled.stencil.sites[check.site]);
            let shown = self.stores(&shown, &mut known.clone());
            text.extend(quote!(if #fails && (ALL_ENABLED || call.is_enabled(#bit)) {
                cold_path();
                #shown
                return Some(Fault { site: #site, at: [at[0] + x as i64, at[1], at[2]] });
            }));
        }
        text.extend(self.stores(kernel, &mut known));
        quote!({ #text })
    }

    fn stores(&mut self, kernel: &Kernel, known: &mut HashSet<ExprId>) -> TokenStream {
        let mut text = self.values(&kernel.roots(), known);
        text.extend(kernel.stores.iter().map(|(place, stored)| self.store(place, value(*stored))));
        text
    }

    /// Defines those that `roots` need and that are not `known` yet.
    fn values(&mut self, roots: &[ExprId], known: &mut HashSet<ExprId>) -> TokenStream {
        let (point, mut text) = (self.point, TokenStream::new());
        let exprs = &point.compiled.stencil.exprs;
        for id in exprs.reachable(roots).into_iter().filter(|&id| known.insert(id)) {
            let (variable, ty) = (value(id), rust_type(point.ty(id)));
            let spelt = match exprs[id] {
                Expr::Load(place) => self.load(&place),
                Expr::Inside(buffer, axis, position) => {
                    let (line, position) = (self.line(buffer, axis), value(position));
                    quote!(#line.has(#position))
                }
                // A predicted branch lets the next lookup start before this one has come back.
                Expr::Select(operands) => {
                    let [test, then, otherwise] = operands.map(value);
                    quote!(if #test { #then } else { #otherwise })
                }
                _ => point.expr(id, true, &mut self.code),
            };
            text.extend(quote!(let #variable: #ty = #spelt;));
        }
        text
    }

    fn load(&mut self, place: &Place) -> TokenStream {
        let id = place.buffer;
        if self.search.locals.contains(&id) {
            let local = name("local", id.0);
            return quote!(#local);
        }
        let address = self.address(place);
        let is_shared = self.point.compiled.table.schedule.placements[id] == Placement::Shared;
        if place.offsets().is_some() || !is_shared {
            return quote!(Ops::load(#address));
        }
        let (found, ahead, buffer) =
            (name("found", id.0), name("ahead", id.0), self.point.buffer(id));
        if self.last_lookups.insert(id, (found.clone(), ahead.clone())).is_none() {
            self.code.before.extend(quote!(let #ahead = #buffer.bytes_to(soon);));
        }
        quote!({ #found = #address; Ops::load(#found) })
    }

    fn store(&mut self, place: &Place, stored: Ident) -> TokenStream {
        if self.search.locals.contains(&place.buffer) {
            let local = name("local", place.buffer.0);
            return quote!(#local = #stored;);
        }
        if place.offsets().is_none() {
            return self.point.store_at_run_time(place, stored);
        }
        let address = self.address(place);
        quote!(*#address = #stored;)
    }

    /// Only the steps to the point and to run-time positions are left for the loop.
    fn address(&mut self, place: &Place) -> TokenStream {
        let (point, id) = (self.point, place.buffer);
        let details = &point.compiled.stencil.buffers[id];
        let (mut first, mut steps) = ([(); 3].map(|()| quote!(0)), TokenStream::new());
        let mut offsets = [None; 3];
        for axis in details.axes.iter() {
            match place.index[axis] {
                Index::Offset(by) => {
                    let (number, wide) = (axis as usize, i64::from(by));
                    (offsets[axis], first[axis]) = (Some(by), quote!(at[#number] + #wide));
                    steps.extend((axis == Axis::I).then(|| quote!(.wrapping_add(x))));
                }
                Index::At { position, .. } => {
                    let (line, position) = (self.line(id, axis), value(position));
                    first[axis] = quote!(#line.first);
                    steps.extend(quote!(.wrapping_byte_offset(#line.to(#position))));
                }
            }
        }
        let known = self.rows.iter().position(|&row| row == (id, offsets));
        let row = name("row", known.unwrap_or(self.rows.len()));
        if known.is_none() {
            self.rows.push((id, offsets));
            let (buffer, form, ty) = (point.buffer(id), point.form(id), rust_type(details.ty));
            let address = quote!(#buffer.near::<#ty>(#form, false, [#(#first),*], [0; 3]));
            self.code.before.extend(quote!(let #row = hidden(#address);));
        }
        quote!(#row #steps)
    }

    fn line(&mut self, id: BufferId, axis: Axis) -> Ident {
        let line = name(&format!("line{}_", axis as usize), id.0);
        if self.code.lacks(&line) {
            let ty = rust_type(self.point.compiled.stencil.buffers[id].ty);
            let (buffer, axis) = (self.point.buffer(id), axis as usize);
            self.code.input(&line, quote!(Line), quote!(#buffer.line::<#ty>(#axis)));
        }
        line
    }
}
