//! The kernel of a convoy, which runs its stages' rows in turn.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::name;
use crate::ids::{Id, StageId};

pub fn emit(convoy: &[(StageId, i64)], types: &[Ident]) -> TokenStream {
    let (own, arguments) = (name("Convoy", convoy[0].0.0), quote!(#(#types),*));
    let rows = convoy.iter().map(|&(id, lead)| {
        let (stage, number) = (name("Stage", id.0), id.index());
        quote! {
            if let fault @ Some(_) = take_row::<#stage<#arguments>, W>(call, #number, at, #lead, soon) {
                return fault;
            }
        }
    });
    quote! {
        struct #own<#arguments>(PhantomData<(#(#types,)*)>);

        impl<#(#types: Ops),*> Row for #own<#arguments> {
            const AXIS: usize = 0;
            const IS_BACKWARD: bool = false;
            const WARM_UP: i64 = 0;

            #[inline(always)]
            unsafe fn run<W: Width>(call: Call<'_>, at: [i64; 3], _: usize, _: i64, soon: Soon) -> Option<Fault> {
                // SAFETY: the promise of `Row::run`.
                unsafe { #(#rows)* }
                None
            }
        }
    }
}
