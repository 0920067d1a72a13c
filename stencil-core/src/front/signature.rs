//! What the syntax of a type says: fields, axes, vectors, tables. Scalar types stay as written.

use syn::{GenericArgument, PathArguments, Type};

use super::value::{Flow, Tree};
use crate::errors::{Errors, Outcome, source_text};
use crate::geometry::Axes;
use crate::limits;

/// A scalar, or arrays and tuples of them.
#[derive(Clone)]
pub enum Shape {
    Scalar(syn::Path),
    Array(Box<Shape>, usize),
    Tuple(Vec<Shape>),
    /// `_`
    Unknown,
}

#[derive(Clone)]
pub struct FieldType {
    pub element: Shape,
    pub axes: Axes,
    pub is_mutable: bool,
    pub is_optional: bool,
}

/// The type of a parameter, or of a member of a struct.
#[derive(Clone)]
pub enum Kind {
    Value(Shape),
    Field(FieldType),
    Table(syn::Path),
    Struct { path: syn::Path, is_mutable: bool },
}

/// Strips parentheses, and the invisible groups that `macro_rules!` leaves.
pub fn bare_type(ty: &Type) -> &Type {
    match ty {
        Type::Paren(inner) => bare_type(&inner.elem),
        Type::Group(inner) => bare_type(&inner.elem),
        _ => ty,
    }
}

/// The type arguments of a path that ends in one of `names`.
pub fn arguments_of<'a>(ty: &'a Type, names: &[&str]) -> Option<Vec<&'a Type>> {
    let Type::Path(path) = bare_type(ty) else { return None };
    let last = path.path.segments.last()?;
    if !names.iter().any(|name| last.ident == name) {
        return None;
    }
    let PathArguments::AngleBracketed(list) = &last.arguments else { return Some(Vec::new()) };
    let types = list.args.iter().filter_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    });
    Some(types.collect())
}

pub const FIELD_NAMES: [&str; 4] = ["Field", "FieldRef", "View", "ViewMut"];

impl Shape {
    pub fn parse(ty: &Type, errors: &mut Errors) -> Outcome<Self> {
        match bare_type(ty) {
            Type::Path(path)
                if path.qself.is_none() && arguments_of(ty, &FIELD_NAMES).is_none() =>
            {
                Ok(Self::Scalar(path.path.clone()))
            }
            Type::Array(array) => {
                let element = Self::parse(&array.elem, errors)?;
                let length = array_length(&array.len, errors)?;
                if length.saturating_mul(element.scalars()) > limits::COMPONENTS {
                    let problem = format!("this has more than {} components", limits::COMPONENTS);
                    return Err(errors.on(ty, problem, "use a table, `&[T]`, or a further axis"));
                }
                Ok(Self::Array(Box::new(element), length))
            }
            Type::Tuple(tuple) => {
                let members = tuple.elems.iter().map(|member| Self::parse(member, errors));
                members.collect::<Outcome<_>>().map(Self::Tuple)
            }
            Type::Infer(_) => Ok(Self::Unknown),
            _ => Err(errors.on(
                ty,
                "a stencil cannot compute with values of this type",
                "use a scalar such as `f64`, an array such as `[f64; 3]`, or a tuple of these",
            )),
        }
    }

    pub fn of_result(output: &syn::ReturnType, errors: &mut Errors) -> Outcome<Self> {
        match output {
            syn::ReturnType::Default => Ok(Self::Tuple(Vec::new())),
            syn::ReturnType::Type(_, ty) if arguments_of(ty, &["Result"]).is_some() => {
                let help = "write only the type of the value, or none: a stencil's function returns a `Result` of it";
                Err(errors.on(ty, "the body does not return a `Result`", help))
            }
            syn::ReturnType::Type(_, ty) if arguments_of(ty, &FIELD_NAMES).is_some() => {
                let help = "a stencil assigns a `&mut Field` parameter, and a function returns the value at one point, such as `f64`";
                Err(errors.on(ty, "a field cannot be returned", help))
            }
            syn::ReturnType::Type(_, ty) => Self::parse(ty, errors),
        }
    }

    /// Replaces each scalar's name, which `_` lacks.
    pub fn resolve<T: Copy>(
        &self,
        scalar: &mut dyn FnMut(Option<&syn::Path>) -> Flow<T>,
    ) -> Flow<Tree<T>> {
        match self {
            Self::Scalar(path) => scalar(Some(path)).map(Tree::Leaf),
            Self::Unknown => scalar(None).map(Tree::Leaf),
            Self::Array(element, length) => {
                (0..*length).map(|_| element.resolve(scalar)).collect::<Flow<_>>().map(Tree::Array)
            }
            Self::Tuple(members) => members
                .iter()
                .map(|member| member.resolve(scalar))
                .collect::<Flow<_>>()
                .map(Tree::Tuple),
        }
    }

    pub fn fits_in_a_field(&self) -> bool {
        let dimensions = self.resolve(&mut |_| Ok(())).ok().and_then(|tree| tree.dimensions());
        dimensions.is_some_and(|lengths| lengths.len() <= 2)
    }

    pub fn scalars(&self) -> usize {
        match self {
            Self::Scalar(_) | Self::Unknown => 1,
            Self::Array(element, length) => element.scalars() * length,
            Self::Tuple(members) => members.iter().map(Self::scalars).sum(),
        }
    }
}

fn array_length(length: &syn::Expr, errors: &mut Errors) -> Outcome<usize> {
    match length {
        syn::Expr::Group(group) => array_length(&group.expr, errors),
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(literal), .. }) => {
            match literal.base10_parse().unwrap_or(usize::MAX) {
                0 => Err(errors.on(length, "an array cannot be empty", "give it a component")),
                parsed => Ok(parsed),
            }
        }
        _ => Err(errors.on(
            length,
            "an array's length must be a literal here",
            "write the number, as in `[f64; 3]`: the compiler splits a vector into its components",
        )),
    }
}

impl FieldType {
    /// Reads `Field<T, A>`. Gives `None` for any other type.
    pub fn parse(ty: &Type, errors: &mut Errors) -> Option<Outcome<Self>> {
        let arguments = arguments_of(ty, &FIELD_NAMES)?;
        Some(Self::from_arguments(ty, &arguments, errors))
    }

    fn from_arguments(ty: &Type, arguments: &[&Type], errors: &mut Errors) -> Outcome<Self> {
        let Some(element) = arguments.first() else {
            return Err(errors.on(ty, "this field has no element type", "write `Field<f64>`"));
        };
        if axes_of(element).is_some()
            && arguments.get(1).is_some_and(|second| axes_of(second).is_none())
        {
            let [axes, element] = [0, 1].map(|number| source_text(arguments[number]));
            let help = format!("write `Field<{element}, {axes}>`");
            return Err(errors.on(ty, "a field's axes come after its element type", help));
        }
        let axes = match arguments.get(1) {
            None => Axes::IJK,
            Some(axes) => axes_of(axes).ok_or_else(|| {
                let help = "write one of `I`, `J`, `K`, `IJ`, `IK`, `JK` and `IJK`, with no alias";
                errors.on(axes, "these are not the axes of a field", help)
            })?,
        };
        refuse_pointer_sized(element, errors)?;
        let element = Shape::parse(element, errors)?;
        Ok(Self { element, axes, is_mutable: false, is_optional: false })
    }
}

/// Fields and tables are read in place, so their scalars cannot be converted to `i64`.
fn refuse_pointer_sized(element: &Type, errors: &mut Errors) -> Outcome<()> {
    match bare_type(element) {
        Type::Array(array) => refuse_pointer_sized(&array.elem, errors),
        _ if arguments_of(element, &["usize", "isize"]).is_some() => Err(errors.on(
            element,
            "a field or a table cannot hold this type",
            "use `i32` or `i64`: any integer can be an index",
        )),
        _ => Ok(()),
    }
}

fn axes_of(ty: &Type) -> Option<Axes> {
    let Type::Path(path) = bare_type(ty) else { return None };
    Axes::from_name(&path.path.segments.last()?.ident.to_string())
}

impl Kind {
    /// What it holds at one point, or at one index.
    pub fn element(&self) -> Shape {
        match self {
            Self::Value(shape) | Self::Field(FieldType { element: shape, .. }) => shape.clone(),
            Self::Table(element) => Shape::Scalar(element.clone()),
            Self::Struct { .. } => Shape::Tuple(Vec::new()),
        }
    }

    /// Reads the type of a parameter.
    pub fn parse(ty: &Type, errors: &mut Errors) -> Outcome<Self> {
        if arguments_of(ty, &FIELD_NAMES).is_some() {
            let help = "write `&Field<..>` to read it, or `&mut Field<..>` to assign it";
            return Err(errors.on(ty, "a field is passed by reference", help));
        }
        if arguments_of(ty, &["Vec"]).is_some() {
            return Err(errors.on(ty, "a table is passed as a slice", "write `&[T]`"));
        }
        if let Some([inner]) = arguments_of(ty, &["Option"]).as_deref() {
            return Self::optional(Self::parse(inner, errors)?, ty, errors);
        }
        let Type::Reference(reference) = bare_type(ty) else {
            return Shape::parse(ty, errors).map(Self::Value);
        };
        let (target, is_mutable) = (bare_type(&reference.elem), reference.mutability.is_some());
        if let Some(field) = FieldType::parse(target, errors) {
            return Ok(Self::Field(FieldType { is_mutable, ..field? }));
        }
        match target {
            Type::Slice(slice) if !is_mutable => Self::table(&slice.elem, errors),
            Type::Slice(_) => {
                Err(errors.on(ty, "a table cannot be assigned", "write `&[T]`, or use a field"))
            }
            Type::Path(path) if is_struct_name(target) => {
                Ok(Self::Struct { path: path.path.clone(), is_mutable })
            }
            _ => Err(errors.on(
                ty,
                "a stencil cannot take a reference to this type",
                "pass a scalar or an array by value, a table as `&[T]`, and a field as `&Field<T>`",
            )),
        }
    }

    /// Reads the type of a member of a struct, which may also own a field or a table.
    pub fn parse_member(ty: &Type, errors: &mut Errors) -> Outcome<Self> {
        if let Some(field) = FieldType::parse(ty, errors) {
            let is_mutable = arguments_of(ty, &["View"]).is_none();
            return Ok(Self::Field(FieldType { is_mutable, ..field? }));
        }
        if let Some([element]) = arguments_of(ty, &["Vec"]).as_deref() {
            return Self::table(element, errors);
        }
        if let Some([inner]) = arguments_of(ty, &["Option"]).as_deref() {
            return Self::optional(Self::parse_member(inner, errors)?, ty, errors);
        }
        Self::parse(ty, errors)
    }

    fn optional(inner: Self, ty: &Type, errors: &mut Errors) -> Outcome<Self> {
        match inner {
            Self::Field(field) if !field.is_optional => {
                Ok(Self::Field(FieldType { is_optional: true, ..field }))
            }
            _ => Err(errors.on(ty, "only a field can be optional", "pass a value and a `bool`")),
        }
    }

    fn table(element: &Type, errors: &mut Errors) -> Outcome<Self> {
        refuse_pointer_sized(element, errors)?;
        match Shape::parse(element, errors)? {
            Shape::Scalar(path) => Ok(Self::Table(path)),
            _ => Err(errors.on(
                element,
                "a table holds scalars",
                "flatten it with `as_flattened()`, and index it as `table[3 * row + column]`",
            )),
        }
    }
}

fn is_struct_name(ty: &Type) -> bool {
    let Type::Path(path) = ty else { return false };
    let is_scalar = super::types::primitive(&path.path).is_some();
    !is_scalar && arguments_of(ty, &["Vec", "Option", "str"]).is_none()
}

pub enum GenericKind<'a> {
    Type { is_real: bool },
    Axis,
    Space,
    Constant(&'a Type),
}

/// The generic parameters other than lifetimes, told apart by their bounds.
pub fn generics(signature: &syn::Signature) -> Vec<(&syn::Ident, GenericKind<'_>)> {
    let clauses = signature.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let kinds = signature.generics.params.iter().filter_map(|generic| match generic {
        syn::GenericParam::Lifetime(_) => None,
        syn::GenericParam::Const(constant) => Some((&constant.ident, GenericKind::Constant(&constant.ty))),
        syn::GenericParam::Type(ty) => {
            let later = clauses.clone().filter_map(|predicate| match predicate {
                syn::WherePredicate::Type(clause) => {
                    arguments_of(&clause.bounded_ty, &[&ty.ident.to_string()]).map(|_| &clause.bounds)
                }
                _ => None,
            });
            let bounds: Vec<_> = ty.bounds.iter().chain(later.flatten()).collect();
            let has = |name: &str| {
                bounds.iter().any(|bound| matches!(bound, syn::TypeParamBound::Trait(bound) if bound.path.segments.last().is_some_and(|last| last.ident == name)))
            };
            Some((&ty.ident, match (has("Axis") || has("Axes"), has("Space")) {
                (true, _) => GenericKind::Axis,
                (_, true) => GenericKind::Space,
                _ => GenericKind::Type { is_real: has("Real") },
            }))
        }
    });
    kinds.collect()
}

/// Refuses a generic type without a bound, of which rustc would refuse every use.
pub fn refuse_unbounded(signature: &syn::Signature, errors: &mut Errors) -> Outcome<()> {
    let generics = &signature.generics;
    match generics.type_params().find(|ty| ty.bounds.is_empty() && generics.where_clause.is_none())
    {
        Some(syn::TypeParam { ident, .. }) => {
            let help = format!("write `{ident}: Real` for `f32` and `f64`");
            Err(errors.on(ident, format!("`{ident}` needs a bound"), help))
        }
        None => Ok(()),
    }
}

/// A parameter of a stencil or of a function.
#[derive(Clone)]
pub struct Parameter {
    pub name: syn::Ident,
    pub is_mutable: bool,
    pub kind: Kind,
}

/// Reads the parameters, and reports all that are wrong.
pub fn parameters(signature: &syn::Signature, errors: &mut Errors) -> Outcome<Vec<Parameter>> {
    if signature.constness.is_some()
        || signature.asyncness.is_some()
        || signature.abi.is_some()
        || !matches!(signature.safety, syn::Safety::Default)
    {
        let problem = "this cannot be `const`, `async`, `unsafe` or `extern`";
        return Err(errors.on(&signature.ident, problem, "write a plain `fn`"));
    }
    let parsed: Vec<_> = signature.inputs.iter().map(|input| parameter(input, errors)).collect();
    parsed.into_iter().collect()
}

fn parameter(input: &syn::FnArg, errors: &mut Errors) -> Outcome<Parameter> {
    let syn::FnArg::Typed(typed) = input else {
        let help = "write a free function that takes `&State`, and derive `stencil::Parameters`";
        return Err(errors.on(input, "a method cannot be a stencil or a stencil function", help));
    };
    let syn::Pat::Ident(syn::PatIdent { ident, mutability, by_ref: None, subpat: None, .. }) =
        &*typed.pat
    else {
        return Err(errors.on(&typed.pat, "a parameter needs a plain name", "write `name: Type`"));
    };
    let kind = Kind::parse(&typed.ty, errors)?;
    Ok(Parameter { name: ident.clone(), is_mutable: mutability.is_some(), kind })
}
