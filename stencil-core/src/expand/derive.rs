//! `#[derive(stencil::Parameters)]`.

use proc_macro2::TokenStream;
use quote::quote;

use super::chain;
use crate::errors::Errors;
use crate::front::library::{Definition, DefinitionId, Item};
use crate::front::signature::{FIELD_NAMES, arguments_of, bare_type};

pub fn parameters(item: TokenStream, id: DefinitionId) -> TokenStream {
    let mut errors = Errors::default();
    match syn::parse2(item) {
        Ok(syn::Item::Struct(item)) => return structure(item, id),
        Ok(syn::Item::Enum(item)) => {
            match item.variants.iter().find(|variant| !variant.fields.is_empty()) {
                None => return enumeration(&item),
                Some(variant) => errors.on(
                    &variant.fields,
                    "an enum parameter cannot hold data",
                    "pass the data as further parameters",
                ),
            }
        }
        Ok(other) => errors.on(other, "this is neither a struct nor an enum", "use one of these"),
        Err(error) => errors.add(error),
    };
    errors.to_compile_errors()
}

fn enumeration(item: &syn::ItemEnum) -> TokenStream {
    let (name, variants, numbers) =
        (&item.ident, item.variants.iter().map(|variant| &variant.ident), 0_i32..);
    let arms =
        variants.zip(numbers).map(|(variant, number)| quote!(Self::#variant { .. } => #number));
    quote! {
        #[automatically_derived]
        impl ::stencil::__private::Datum for #name {
            type Class = Self;
            type Computed = i32;

            #[inline]
            fn computed(self) -> i32 {
                match self { #(#arms,)* }
            }
        }
    }
}

fn structure(mut item: syn::ItemStruct, id: DefinitionId) -> TokenStream {
    item.attrs.clear();
    item.fields.iter_mut().for_each(|member| member.attrs.clear());
    let mut generics = item.generics.clone();
    let space = item.fields.iter().find_map(|member| space_of(&member.ty)).unwrap_or_else(|| {
        generics.params.push(syn::parse_quote!(__S));
        quote!(__S)
    });
    let (parameters, (_, arguments, clause)) =
        (generics.split_for_impl().0, item.generics.split_for_impl());
    let (name, visibility) = (&item.ident, &item.vis);
    let bundle = Definition::new(id, Item::Struct(item.clone()), Vec::new());
    let export = chain::export(visibility, name, id, &bundle);
    quote! {
        #[automatically_derived]
        impl #parameters ::stencil::__private::InSpace<#space> for #name #arguments #clause {}

        #export
    }
}

/// The space of a member that is a field.
fn space_of(ty: &syn::Type) -> Option<TokenStream> {
    if let syn::Type::Reference(reference) = bare_type(ty) {
        return space_of(&reference.elem);
    }
    if let Some([inner]) = arguments_of(ty, &["Option"]).as_deref() {
        return space_of(inner);
    }
    let arguments = arguments_of(ty, &FIELD_NAMES)?;
    Some(arguments.get(2).map_or(quote!(::stencil::Host), |space| quote!(#space)))
}
