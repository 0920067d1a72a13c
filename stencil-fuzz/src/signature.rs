//! Reads a stencil's parameters back from its source, so that a case needs nothing but its text.

use quote::ToTokens;
use stencil_core::geometry::Axes;
use stencil_core::scalar::ScalarType;

use crate::syntax::{Parameter, Passing, STATE, STENCIL, Scalar, Type};

pub struct Signature {
    /// The members of the struct come last.
    pub parameters: Vec<Parameter>,
    /// Some of `T`, `LIMIT` and `R`.
    pub generics: Vec<String>,
}

impl Signature {
    /// Understands the names and types that the generator uses.
    pub fn parse(source: &str) -> Option<Self> {
        let (mut parameters, mut members, mut generics) = (Vec::new(), Vec::new(), Vec::new());
        for item in syn::parse_file(source).ok()?.items {
            match item {
                syn::Item::Struct(state) => {
                    for member in state.fields {
                        members.push(parameter(
                            format!("{STATE}{}", member.ident?),
                            &member.ty,
                            true,
                        )?);
                    }
                }
                syn::Item::Fn(function) if function.sig.ident == STENCIL => {
                    let listed = &function.sig.generics;
                    generics.extend(listed.type_params().map(|ty| ty.ident.to_string()));
                    generics.extend(listed.const_params().map(|value| value.ident.to_string()));
                    for input in function.sig.inputs {
                        let syn::FnArg::Typed(input) = input else { return None };
                        let name = input.pat.to_token_stream().to_string();
                        if format!("{name}.") != STATE {
                            parameters.push(parameter(name, &input.ty, false)?);
                        }
                    }
                }
                _ => {}
            }
        }
        parameters.extend(members);
        Some(Self { parameters, generics })
    }
}

fn parameter(name: String, ty: &syn::Type, is_mutable: bool) -> Option<Parameter> {
    let (ty, passing) = match (ty, generic_type(ty)) {
        (syn::Type::Reference(to), _) => return parameter(name, &to.elem, to.mutability.is_some()),
        (syn::Type::Slice(table), _) => (value_type(&table.elem)?, Passing::Table),
        (_, Some((outer, arguments))) if outer == "Option" => {
            let mut field = parameter(name, arguments[0], false)?;
            let Passing::Field { is_optional, .. } = &mut field.passing else { return None };
            *is_optional = true;
            return Some(field);
        }
        (_, Some((_, arguments))) => {
            let named = |axes: &&syn::Type| Axes::from_name(&axes.to_token_stream().to_string());
            let axes = arguments.get(1).map_or(Some(Axes::IJK), named)?;
            (value_type(arguments[0])?, Passing::Field { axes, is_mutable, is_optional: false })
        }
        _ => (value_type(ty)?, Passing::Value),
    };
    Some(Parameter { name, ty, passing })
}

/// The name and the arguments of `Name<A, B>`.
fn generic_type(ty: &syn::Type) -> Option<(&syn::Ident, Vec<&syn::Type>)> {
    let syn::Type::Path(path) = ty else { return None };
    let last = path.path.segments.last()?;
    let syn::PathArguments::AngleBracketed(list) = &last.arguments else { return None };
    let types = list.args.iter().filter_map(|argument| match argument {
        syn::GenericArgument::Type(ty) => Some(ty),
        _ => None,
    });
    Some((&last.ident, types.collect()))
}

fn value_type(ty: &syn::Type) -> Option<Type> {
    match ty {
        syn::Type::Array(array) => {
            let length = array.len.to_token_stream().to_string().parse().ok()?;
            Some(Type::array(value_type(&array.elem)?, length))
        }
        _ => scalar(&ty.to_token_stream().to_string()).map(Type::from),
    }
}

pub fn scalar(name: &str) -> Option<Scalar> {
    let opaque = [Scalar::Generic, Scalar::RealAlias, Scalar::IntegerAlias, Scalar::Mode];
    let mut all = opaque.into_iter().chain(ScalarType::ALL.map(Scalar::Plain));
    all.find(|ty| ty.to_string() == name)
}
