//! The arguments of `#[stencil(..)]`.

use proc_macro2::TokenStream;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;

use super::signature::{GenericKind, generics};
use crate::errors::{Errors, Outcome};
use crate::limits;

#[derive(Default)]
pub struct Options {
    pub staggered: bool,
    pub fast_math: bool,
    /// Whether making a NaN is a fault. The feature `checks` sets it, not the attribute.
    pub checks_nan: bool,
    /// The const generics whose values are listed.
    pub lists: Vec<(syn::Ident, Vec<i128>)>,
}

impl Options {
    pub fn parse(
        tokens: TokenStream,
        signature: &syn::Signature,
        errors: &mut Errors,
    ) -> Outcome<Self> {
        let entries = |input: ParseStream<'_>| {
            Punctuated::<_, syn::Token![,]>::parse_terminated_with(input, entry)
        };
        let entries =
            entries.parse2(tokens).map_err(|error| errors.at(error.span(), error, HELP))?;
        let mut options = Self::default();
        for (name, list) in entries {
            match list {
                None if name == "staggered" => options.staggered = true,
                None if name == "fast_math" => options.fast_math = true,
                None => return Err(errors.on(&name, format!("there is no option `{name}`"), HELP)),
                Some(values) => options.list(name, values, signature, errors)?,
            }
        }
        Ok(options)
    }

    fn list(
        &mut self,
        name: syn::Ident,
        mut values: Vec<i128>,
        signature: &syn::Signature,
        errors: &mut Errors,
    ) -> Outcome<()> {
        let mut declared = generics(signature).into_iter();
        if !declared.any(|(known, kind)| *known == name && matches!(kind, GenericKind::Constant(_)))
        {
            let help = format!("declare it, as in `fn {}<const {name}: i32>(..)`", signature.ident);
            return Err(errors.on(
                &name,
                format!("`{name}` is not a const generic of this stencil"),
                help,
            ));
        }
        if values.is_empty() || self.lists.iter().any(|(listed, _)| *listed == name) {
            return Err(errors.on(
                &name,
                format!("`{name}` needs one list, with at least one value"),
                HELP,
            ));
        }
        values.sort_unstable();
        values.dedup();
        if self.variants().len() * values.len() > limits::VARIANTS {
            let problem = format!("these lists give more than {} combinations", limits::VARIANTS);
            return Err(errors.on(
                &name,
                problem,
                "list fewer values: each combination is compiled",
            ));
        }
        self.lists.push((name, values));
        Ok(())
    }

    /// Every combination of the listed values.
    pub fn variants(&self) -> Vec<Vec<i128>> {
        self.lists.iter().fold(vec![Vec::new()], |variants, (_, values)| {
            let longer = |start: &Vec<i128>| {
                values.iter().map(|&value| [&start[..], &[value]].concat()).collect::<Vec<_>>()
            };
            variants.iter().flat_map(longer).collect()
        })
    }
}

const HELP: &str = "the options are `staggered`, `fast_math` and lists such as `R in [2, 4, 8]`";

fn entry(input: ParseStream<'_>) -> syn::Result<(syn::Ident, Option<Vec<i128>>)> {
    let name: syn::Ident = input.parse()?;
    if input.peek(syn::Token![=]) {
        return Err(syn::Error::new_spanned(&name, format!("there is no option `{name} = ..`")));
    }
    if input.parse::<Option<syn::Token![in]>>()?.is_none() {
        return Ok((name, None));
    }
    let list;
    syn::bracketed!(list in input);
    let values = list.parse_terminated(
        |input| input.parse::<syn::LitInt>()?.base10_parse::<i64>(),
        syn::Token![,],
    )?;
    Ok((name, Some(values.into_iter().map(i128::from).collect())))
}
