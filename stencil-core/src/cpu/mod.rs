//! Spells a schedule's kernels as Rust.
//!
//! Each stage becomes a scalar loop over one row, in the shape that LLVM vectorises; for x86-64, most are also
//! spelt in vectors. The run time supplies the loops around it, and a copy for each instruction set.

mod arms;
mod convoy;
mod legs;
mod levels;
mod loads;
mod packs;
mod point;
mod prefetch;
mod row;
mod search;
mod stage;
mod turns;

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote;

use crate::Compiled;
use crate::geometry::Axis;
use crate::ids::{BufferId, Id};
use crate::table::{Placement, Ty};
pub use packs::Packing;

impl Compiled {
    /// Items that define `fn __compiled<T0: Ops, ..>() -> Compiled`, where `Tn` is `Ty::Generic(n)`.
    pub fn to_rust(&self, generics: usize) -> TokenStream {
        let types: Vec<_> = (0..generics).map(|number| rust_type(Ty::Generic(number))).collect();
        let table = Literal::byte_string(&self.table.encode());
        let cuda = cfg_select! {
            feature = "cuda" => self.cuda.to_rust(),
            _ => TokenStream::new(),
        };
        // A feeder is part of another stage's kernel.
        let owner = |id| self.table.schedule.stages[id].feeds.map_or(id, |(last, _)| last);
        let stages = self.kernels.ids().filter(|&id| owner(id) == id);
        let stages = stages.map(|id| stage::emit(self, id, &types));
        let convoys = self.table.schedule.convoys.iter().map(|one| convoy::emit(one, &types));
        let names = self.kernels.ids().map(|id| match self.table.schedule.convoy_of(id) {
            Some(convoy) => name("Convoy", convoy[0].0.0),
            None => name("Stage", owner(id).0),
        });
        let operands = self.table.schedule.buffers.ids().filter_map(|id| self.define_operand(id));
        let arguments = quote!(<#(#types),*>);
        quote! {
            // In a module, none of the user's names is in scope.
            mod __kernels {
                use ::stencil::__private::kernel::*;

                static SHARED: Shared = Shared::new(#table) #cuda;
                #(#operands)*
                #(#stages)*
                #(#convoys)*

                #[inline]
                pub(super) fn compiled<#(#types: Ops),*>() -> Compiled {
                    let kernels: &[Kernel] = const { &[#(Kernel::of::<#names #arguments>()),*] };
                    Compiled::new(&SHARED, const { &[#(#types::TYPE),*] }, kernels)
                }
            }
            use __kernels::compiled as __compiled;
        }
    }

    /// A constant that tells how a buffer's addresses follow from positions, if it has any.
    fn define_operand(&self, id: BufferId) -> Option<TokenStream> {
        let schedule = &self.table.schedule;
        let (axes, placement) = (schedule.buffers[id].axes, schedule.placements[id]);
        let along = Axis::ALL.map(|axis| match placement {
            _ if !axes.has(axis) => quote!(Along::Absent),
            _ if axes.first() == Some(axis) => quote!(Along::Adjacent),
            Placement::Private { windows } if windows[axis].is_some() => quote!(Along::Ring),
            _ => quote!(Along::Strided),
        });
        let (name, buffer) = (operand(id), id.index());
        (placement != Placement::Nowhere).then(|| {
            quote! {
                #[allow(dead_code)]
                const #name: Operand = Operand { buffer: #buffer, form: [#(#along),*] };
            }
        })
    }
}

fn operand(id: BufferId) -> Ident {
    name("B", id.0)
}

fn name(prefix: &str, number: impl std::fmt::Display) -> Ident {
    Ident::new(&format!("{prefix}{number}"), Span::call_site())
}

fn rust_type(ty: Ty) -> Ident {
    Ident::new(&ty.to_string(), Span::call_site())
}
