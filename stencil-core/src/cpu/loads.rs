//! The loads of a turn.
//!
//! Those of one row share a pointer. An `f32` that lies between two others, which are four apart, is
//! shuffled out of those; but not at a row's ends, where AVX-512 masks some of their lanes.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::quote;

use super::legs::Body;
use super::name;
use super::packs::Packer;
use crate::geometry::Axis;
use crate::ids::{BufferId, ExprId};
use crate::oir::{Expr, Place};
use crate::scalar::ScalarType;
use crate::table::Ty;

/// The `f32` in 16 bytes. No cheap shuffle crosses between such groups.
const GROUP: i32 = 4;

pub struct Loads<'a> {
    body: &'a Body<'a>,
    packer: &'a Packer<'a>,
    places: BTreeMap<ExprId, Place>,
    /// For each row, the load at each offset along it.
    rows: BTreeMap<Row, BTreeMap<i32, ExprId>>,
    /// For each load, the one by whose pointer it goes.
    bases: BTreeMap<ExprId, ExprId>,
}

/// A buffer, and offsets along J and K.
type Row = (BufferId, i32, i32);

fn split(place: &Place) -> (Row, i32) {
    let [i, j, k] = place.offsets().unwrap_or_default();
    ((place.buffer, j, k), i)
}

impl<'a> Loads<'a> {
    /// Those that vary along I, if all have the packer's type.
    pub fn new(body: &'a Body<'a>, packer: &'a Packer<'a>) -> Option<Self> {
        let (places, rows, bases) = Default::default();
        let mut all = Self { body, packer, places, rows, bases };
        for &id in body.lets.keys() {
            if let Expr::Load(place) = body.point.compiled.stencil.exprs[id] {
                let (row, along) = split(&place);
                all.rows.entry(row).or_default().insert(along, id);
                all.places.insert(id, place);
            }
        }
        all.bases = all.places.keys().map(|&id| (id, all.find_base(id))).collect();
        all.places.keys().all(|&id| body.point.ty(id) == packer.real).then_some(all)
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// Finds the pointers, but for those of written rows and of stars.
    pub fn rows(&self) -> TokenStream {
        let point = self.body.point;
        let own = self.places.iter().filter(|&(&id, place)| {
            self.bases[&id] == id
                && point.written_row(place).is_none()
                && point.arm(place).is_none()
        });
        let rows = own.map(|(id, place)| {
            let (row, address) = (name("row", id.0), point.address(place));
            quote!(let #row = hidden(#address);)
        });
        rows.collect()
    }

    /// The value of a load, or nothing for another expression.
    pub fn packs(&self, id: ExprId) -> Option<TokenStream> {
        let (row, along) = split(self.places.get(&id)?);
        let (row, own, packs) = (&self.rows[&row], self.load(id), &self.packer.pack);
        let past = (i64::from(along) - i64::from(*row.keys().next()?)) as i32 & (GROUP - 1);
        let below = along - past;
        let may_be_single = matches!(self.packer.real, Ty::Known(ScalarType::F32) | Ty::Generic(_));
        Some(match [below, below.saturating_add(GROUP)].map(|along| row.get(&along).copied()) {
            [Some(low), Some(high)]
                if past > 0 && may_be_single && self.share_a_pointer([low, id, high]) =>
            {
                let (low, high, bytes) = (self.load(low), self.load(high), 4 * past);
                let element = super::rust_type(self.packer.real);
                quote!(if const { size_of::<#element>() == 4 } && turn.is_whole() { #packs::between::<#bytes>(#low, #high) } else { #own })
            }
            _ => own,
        })
    }

    fn share_a_pointer(&self, ids: [ExprId; 3]) -> bool {
        ids.iter().all(|&id| self.bases[&id] == self.bases[&ids[0]])
    }

    /// In a chain, another row stands in for a place until it is needed, so a load and its base must
    /// be needed from the same row on.
    fn find_base(&self, id: ExprId) -> ExprId {
        let first_row = |id: &ExprId| self.body.point.first_row(&self.places[id]);
        let alike = self.rows[&split(&self.places[&id]).0].iter();
        let alike = alike.filter(|(_, other)| first_row(other) == first_row(&id));
        alike.min_by_key(|(along, _)| along.unsigned_abs()).map_or(id, |(_, &nearest)| nearest)
    }

    /// For each level of each buffer, the turn's address in the row that a march along J reaches first.
    pub fn fronts(&self) -> Vec<TokenStream> {
        let rows = self.rows.iter().map(|(&(buffer, _, k), row)| ((buffer, k), row));
        let loads = BTreeMap::from_iter(rows).into_values().filter_map(|row| row.values().next());
        let has_rows = |id: &&ExprId| {
            self.body.point.compiled.stencil.buffers[self.places[id].buffer].axes.has(Axis::J)
        };
        loads.filter(has_rows).map(|id| self.address(self.bases[id])).collect()
    }

    fn load(&self, id: ExprId) -> TokenStream {
        let (packs, address) = (&self.packer.pack, self.address(id));
        quote!(#packs::load(#address, turn))
    }

    fn address(&self, id: ExprId) -> TokenStream {
        let (point, place) = (self.body.point, &self.places[&id]);
        if point.arm(place).is_some() {
            return self.body.addresses[&id].clone();
        }
        let base = self.bases[&id];
        let row = point.written_row(&self.places[&base]).unwrap_or(name("row", base.0));
        let by = split(place).1 as isize - split(&self.places[&base]).1 as isize;
        quote!(#row.wrapping_add(x).wrapping_offset(#by))
    }
}
