//! What a search touches, and the addresses that are worked out before its loop.

use std::collections::BTreeSet;

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use crate::cpu::name;
use crate::cpu::point::{Code, Point};
use crate::cpu::prefetch::leading_rows;
use crate::geometry::Axis;
use crate::ids::{BufferId, ExprId, StageId};
use crate::oir::{Index, Place};
use crate::schedule::{Kernel, Search};
use crate::table::{Node, Placement, Stage};

pub struct Places<'a> {
    pub point: &'a Point<'a>,
    pub stage: &'a Stage,
    pub search: &'a Search,
    pub code: Code,
    /// The shared buffers that are looked up at run-time levels near the point.
    pub columns: BTreeSet<BufferId>,
    /// The fixed offsets of the places so far. `rown` has the address of the `n`th.
    rows: Vec<(BufferId, [Option<i32>; 3])>,
}

/// The run-time level of a place, if its other indices are fixed.
pub fn level(place: &Place) -> Option<ExprId> {
    match place.index {
        [Index::Offset(_), Index::Offset(_), Index::At { position, .. }] => Some(position),
        _ => None,
    }
}

impl<'a> Places<'a> {
    pub fn new(point: &'a Point<'a>, id: StageId) -> Self {
        let (schedule, search) = (&point.compiled.table.schedule, &point.compiled.searches[&id]);
        let (stage, code) = (&schedule.stages[id], Code::default());
        let mut this = Self { point, stage, search, code, columns: [].into(), rows: Vec::new() };
        let looked_up = this.loads().filter(|place| level(place).is_some());
        let is_column = |&id: &BufferId| {
            schedule.placements[id] == Placement::Shared && schedule.buffers[id].axes == stage.space
        };
        this.columns = looked_up.map(|place| place.buffer).filter(is_column).collect();
        this
    }

    pub fn kernels(&self) -> impl DoubleEndedIterator<Item = &'a Kernel> + use<'a> {
        Node::statements(&self.search.body).into_iter().map(|part| &part.kernel)
    }

    pub fn loads(&self) -> impl Iterator<Item = Place> + use<'a> {
        let stencil = &self.point.compiled.stencil;
        self.kernels().flat_map(|kernel| kernel.loads(stencil))
    }

    pub fn stores(&self) -> impl Iterator<Item = Place> + use<'a> {
        self.kernels().flat_map(|kernel| kernel.stores.iter().map(|store| store.0))
    }

    /// The levels at which a search ends, if this is the last kernel to look columns up.
    pub fn last_levels(&self, kernel: &Kernel) -> BTreeSet<ExprId> {
        let levels = |kernel: &Kernel| {
            let loads = kernel.loads(&self.point.compiled.stencil).into_iter();
            let loads = loads.filter(|place| self.columns.contains(&place.buffer));
            loads.filter_map(|place| level(&place)).collect::<BTreeSet<_>>()
        };
        let last = self.kernels().rfind(|kernel| !levels(kernel).is_empty());
        last.filter(|&last| std::ptr::eq(last, kernel)).map(levels).unwrap_or_default()
    }

    /// The prefetches for the block at `x`. They leave out the outputs that stream, if `may_stream`.
    pub fn prefetches(&mut self, may_stream: bool) -> TokenStream {
        let (point, compiled) = (self.point, self.point.compiled);
        let fixed = self.loads().chain(self.stores());
        let fixed = fixed.filter(|place| !self.columns.contains(&place.buffer)).collect();
        let fixed = leading_rows(compiled, self.stage, fixed);
        let expected = quote!([at[0], at[1], expected_level(at[2])]);
        let found = self.columns.iter().map(|&id| (id, point.address_of(id, &expected)));
        let mut text = TokenStream::new();
        let written: Vec<_> = self.stores().map(|place| place.buffer).collect();
        for (id, address) in fixed.iter().map(|at| (at.buffer, point.address(at))).chain(found) {
            let (buffer, row) = (point.buffer(id), name("soon", id.0));
            self.code.before.extend(quote!(let #row = hidden(#buffer.soon(#address, soon));));
            let test = (may_stream && written.contains(&id)).then(|| quote!(if !#buffer.streams()));
            text.extend(quote!(#test { prefetch(#row, soon.reached(x)); }));
        }
        text
    }

    /// The address for the point `x`, with each run-time position at the first of its line.
    pub fn address(&mut self, place: &Place) -> TokenStream {
        let (point, id) = (self.point, place.buffer);
        let details = &point.compiled.stencil.buffers[id];
        let (mut first, mut offsets) = ([(); 3].map(|()| quote!(0)), [None; 3]);
        for axis in details.axes.iter() {
            first[axis] = match place.index[axis] {
                Index::Offset(by) => {
                    let (number, wide) = (axis as usize, i64::from(by));
                    offsets[axis] = Some(by);
                    quote!(at[#number] + #wide)
                }
                Index::At { .. } => {
                    let line = self.line(id, axis);
                    quote!(#line.first)
                }
            };
        }
        let known = self.rows.iter().position(|&row| row == (id, offsets));
        let row = name("row", known.unwrap_or(self.rows.len()));
        if known.is_none() {
            self.rows.push((id, offsets));
            let address = point.address_of(id, &quote!([#(#first),*]));
            self.code.before.extend(quote!(let #row = hidden(#address);));
        }
        let along = offsets[Axis::I].map(|_| quote!(.wrapping_add(x)));
        quote!(#row #along)
    }

    pub fn line(&mut self, id: BufferId, axis: Axis) -> Ident {
        let line = name(&format!("line{}_", axis as usize), id.0);
        if self.code.lacks(&line) {
            let model = self.model(id, axis);
            let ([own, model], axis) = ([id, model].map(|id| self.point.buffer(id)), axis as usize);
            let buffer = quote!(if IS_USUAL { #model } else { #own });
            self.code.input(&line, quote!(Line), quote!((#buffer).line(#axis)));
        }
        line
    }

    /// The buffer whose line serves this one on a usual row.
    pub fn model(&self, id: BufferId, axis: Axis) -> BufferId {
        let is_column = axis == Axis::K && self.columns.contains(&id);
        self.columns.first().filter(|_| is_column).map_or(id, |&first| first)
    }
}
