//! The loop of a search, in which each point runs all its parts and loops before the next starts.
//!
//! On a *usual* row all checks and loops apply, and the columns that are looked up have the same
//! levels and strides, so they share their tests. With AVX2 or AVX-512 such a row starts in [`lanes`]. The
//! [`scalar`] loop does the rest.

mod counts;
mod lanes;
mod places;
mod scalar;
mod scans;

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::name;
use super::point::Point;
use super::row::RowLoop;
use crate::ids::StageId;
use crate::table::Direction;
use places::Places;

pub fn row_loop(point: &Point<'_>, id: StageId, types: &[Ident]) -> RowLoop {
    let stage = &point.compiled.table.schedule.stages[id];
    let is_backward = stage.direction == Direction::Backward;
    let parameters = quote!(call: Call<'_>, at: [i64; 3], len: usize, soon: Soon);
    let progress = quote!(mut x: usize, mut furthest: Furthest<#is_backward>);
    let [scalar, unusual, in_lanes] =
        ["search", "unusual_search", "search_in_lanes"].map(|prefix| name(prefix, id.0));
    let allowed = quote!(#[allow(unused_assignments, unused_mut, unused_variables)]);

    let body = scalar::body(Places::new(point, id));
    let mut definition = quote! {
        #[inline(always)]
        #allowed
        unsafe fn #scalar<const IS_USUAL: bool, #(#types: Ops),*>(#parameters, #progress) -> Option<Fault> {
            // SAFETY: the promise of `Row::run`.
            unsafe { #body }
        }

        #[inline(never)]
        unsafe fn #unusual<#(#types: Ops),*>(#parameters) -> Option<Fault> {
            // SAFETY: the promise of `Row::run`.
            unsafe { #scalar::<false, #(#types),*>(call, at, len, soon, 0, Furthest::NONE) }
        }
    };
    let mut start = TokenStream::new();
    if let Some(body) = lanes::body(Places::new(point, id)) {
        definition.extend(quote! {
            #[cfg(target_arch = "x86_64")]
            #[inline(always)]
            #allowed
            unsafe fn #in_lanes<V: Vectors, #(#types: Ops),*>(#parameters, #progress) -> (usize, Furthest<#is_backward>) {
                const IS_USUAL: bool = true;
                // SAFETY: the promise of `Row::run`, and the processor has `V`.
                unsafe { #body }
            }
        });
        start = quote! {
            #[cfg(target_arch = "x86_64")]
            let (x, furthest) = if const { W::BYTES == 64 } {
                #in_lanes::<Avx512, #(#types),*>(call, at, len, soon, x, furthest)
            } else if const { W::BYTES == 32 } {
                #in_lanes::<Avx2, #(#types),*>(call, at, len, soon, x, furthest)
            } else {
                (x, furthest)
            };
        };
    }
    let bits = (stage.checked.len() + stage.loops.len()) as u32;
    let columns = Places::new(point, id).columns.into_iter().map(|id| point.buffer(id));
    let call = quote! {
        if call.are_enabled(#bits) && Buffer::have_like_levels(&[#(#columns),*]) {
            let (x, furthest) = (0, Furthest::NONE);
            #start
            #scalar::<true, #(#types),*>(call, at, len, soon, x, furthest)
        } else {
            #unusual::<#(#types),*>(call, at, len, soon)
        }
    };
    RowLoop { definition, call, ..RowLoop::default() }
}
