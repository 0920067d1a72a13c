//! What a call supplies: fields, scalars, tables, the members of structs, and Rust's constants.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};

use super::FieldSource;
use super::library::{Definition, Item};
use super::lowering::Lowering;
use super::names::{self, as_path, bare, path_span};
use super::scope::{Binding, Members, Mutability, Variable};
use super::signature::{FieldType, Kind, Parameter};
use super::types::{Witness, primitive};
use super::value::{Flow, Stop, Tree};
use crate::errors::{Errors, source_text};
use crate::geometry::Axes;
use crate::ids::{ExprId, ScalarId, TableId, TypeId};
use crate::oir::{Expr, Input};
use crate::scalar::{Requirement, ScalarType};
use crate::table::{Cond, Field, Role, Switch};

impl<'a> Lowering<'a> {
    pub fn bind_parameter(&mut self, parameter: &Parameter) -> Flow<Binding> {
        let (ident, source) = (&parameter.name, parameter.name.to_token_stream());
        let types = match &parameter.kind {
            Kind::Struct { path, is_mutable } => return self.structure(ident, path, *is_mutable),
            kind => self.parameter_types(kind)?,
        };
        self.input(ident.to_string(), source, &parameter.kind, &types, ident)
    }

    fn input(
        &mut self,
        name: String,
        source: TokenStream,
        kind: &Kind,
        types: &Tree<TypeId>,
        at: &syn::Ident,
    ) -> Flow<Binding> {
        if let Kind::Field(field) = kind {
            return self.field(name, source, field, types, at);
        }
        if let (Kind::Table(_), Tree::Leaf(ty)) = (kind, types) {
            return Ok(Binding::Table(self.table_input(name, source, *ty)));
        }
        let mut suffixes = types.suffixes().into_iter();
        Ok(Binding::Value(types.map(|ty| {
            let suffix = suffixes.next().unwrap_or_default();
            let access: TokenStream = suffix.replace('.', " . ").parse().unwrap_or_default();
            let scalar = self.scalar_input(format!("{name}{suffix}"), quote!(#source #access), ty);
            self.notes.parameters.insert(scalar);
            self.add(Expr::Scalar(scalar), self.stencil.scalars[scalar].ty, at.span())
        })))
    }

    fn field(
        &mut self,
        name: String,
        source: TokenStream,
        ty: &FieldType,
        types: &Tree<TypeId>,
        at: &syn::Ident,
    ) -> Flow<Binding> {
        let Some(dimensions) = types.dimensions().filter(|lengths| lengths.len() <= 2) else {
            let problem = format!("a field cannot hold {}", types.describe());
            return Err(self.fail(
                at,
                problem,
                "a field holds a scalar, a vector `[T; N]` or a matrix `[[T; N]; M]`",
            ));
        };
        let (axes, position, span) = (ty.axes, self.here(), at.span());
        self.stencil.axes |= axes;
        let field = self.stencil.fields.push(Field {
            name: name.clone(),
            axes,
            assigned: false,
            free: Axes::NONE,
        });
        self.sources.push(FieldSource {
            is_member: *at != name,
            place: source,
            dimensions,
            is_optional: ty.is_optional,
            span,
        });
        let buffers = self.declare_all(&name, types, position, span);
        for (component, id) in buffers.leaves().into_iter().enumerate() {
            let buffer = &mut self.stencil.buffers[id];
            (buffer.role, buffer.axes) = (Role::Parameter { field, component }, axes);
            self.stencil.declarations[id].has_fixed_axes = true;
        }
        let mutability = if ty.is_mutable { Mutability::Mutable } else { Mutability::Shared };
        self.variables.push(Variable {
            name,
            span,
            position,
            mutability,
            buffers: Some(buffers),
            is_broken: false,
        });
        let variable = Binding::Variable(self.variables.len() - 1);
        if !ty.is_optional {
            return Ok(variable);
        }
        let present = self.stencil.conds.add(Cond::Switch(Switch::Present(field)));
        Ok(Binding::Optional(present, Some(Box::new(variable))))
    }

    /// Binds the fields of a struct that the stencil or its functions may name.
    fn structure(
        &mut self,
        parameter: &syn::Ident,
        path: &syn::Path,
        is_mutable: bool,
    ) -> Flow<Binding> {
        let id = self.frame().definition.dependency(path);
        let (id, item) = match id.and_then(|id| self.library.get(id)) {
            Some((Definition { id, item: Item::Struct(item), .. }, _)) => (*id, item),
            Some((Definition { item: Item::Broken, .. }, _)) => {
                return Err(self.errors.inherit().into());
            }
            _ => {
                let problem = format!(
                    "`{}` is not a struct of parameters",
                    source_text(&names::plain_path(path))
                );
                let help = "add `#[derive(stencil::Parameters)]` to a struct; pass a scalar or an enum by value; \
                            and write `Field<..>` out, with no alias";
                return Err(self.fail(path, problem, help));
            }
        };
        let definitions = self
            .library
            .iter()
            .map(|(definition, _)| definition)
            .chain([self.frames[0].definition]);
        let named: BTreeSet<_> =
            definitions.flat_map(|definition| &definition.names.members).collect();
        let mut members =
            Members { definition: id, parameter: parameter.clone(), fields: HashMap::new() };
        for (member, declared) in item.fields.members().zip(&item.fields) {
            let name = source_text(&member);
            if named.contains(&name)
                && let Ok(Kind::Field(mut field)) =
                    Kind::parse_member(&declared.ty, &mut Errors::default())
            {
                field.is_mutable &= is_mutable;
                let binding = self.member_input(parameter, member, &Kind::Field(field))?;
                members.fields.insert(name, binding);
            }
        }
        Ok(Binding::Struct(Rc::new(members)))
    }

    pub fn member(&mut self, members: &Members, member: &syn::Member) -> Flow<Binding> {
        let name = source_text(member);
        if let Some(field) = members.fields.get(&name) {
            return Ok(field.clone());
        }
        let Some((Definition { item: Item::Struct(item), .. }, _)) =
            self.library.get(members.definition)
        else {
            return Err(Stop::Failed);
        };
        let Some((_, declared)) =
            item.fields.members().zip(&item.fields).find(|(known, _)| known == member)
        else {
            let known: Vec<_> =
                item.fields.members().map(|known| format!("`{}`", source_text(&known))).collect();
            let problem = format!("`{}` has no member `{name}`", item.ident);
            return Err(self.fail(
                member,
                problem,
                format!("its members are {}", known.join(", ")),
            ));
        };
        match Kind::parse_member(&declared.ty, &mut Errors::default()) {
            Ok(kind @ (Kind::Value(_) | Kind::Table(_))) => {
                self.member_input(&members.parameter, member.clone(), &kind)
            }
            _ => {
                let problem = format!(
                    "a stencil cannot use a member of type `{}`",
                    source_text(&declared.ty)
                );
                Err(self.fail(
                    member,
                    problem,
                    "members can be fields, scalars, enums, arrays and tables",
                ))
            }
        }
    }

    fn member_input(
        &mut self,
        parameter: &syn::Ident,
        mut member: syn::Member,
        kind: &Kind,
    ) -> Flow<Binding> {
        let span = parameter.span();
        match &mut member {
            syn::Member::Named(name) => name.set_span(span),
            syn::Member::Unnamed(number) => number.span = span,
        }
        let (name, source) =
            (format!("{parameter}.{}", source_text(&member)), quote!(#parameter.#member));
        // The struct's own names for types may not be in scope here, so the member is the witness.
        let shape = kind.element();
        let mut suffixes =
            shape.resolve(&mut |_| Ok(())).map_or(Vec::new(), |tree| tree.suffixes()).into_iter();
        let types = shape.resolve(&mut |path| {
            let access: TokenStream = suffixes.next().unwrap_or_default().replace('.', " . ").parse().unwrap_or_default();
            if let Some(known) = path.and_then(primitive) {
                return Ok(self.types.known(known));
            }
            let tokens = match kind {
                Kind::Field(field) if field.is_optional => {
                    quote_spanned!(span=> ::stencil::__private::if_present(#source.as_ref().map(|field| ::stencil::__private::element_of(field))))
                }
                Kind::Field(_) => quote_spanned!(span=> ::stencil::__private::element_of(&#source)),
                Kind::Table(_) => quote_spanned!(span=> ::stencil::__private::entry_of(&#source[..])),
                _ => quote_spanned!(span=> ::stencil::__private::type_of(&#source #access)),
            };
            let name = path.map(|path| source_text(path)).unwrap_or_default();
            Ok(self.types.opaque_as(format!("{parameter}: {name}"), Witness { tokens, name, needs_parameters: true, is_real: false }))
        })?;
        self.input(name, source, kind, &types, parameter)
    }

    pub fn scalar_input(&mut self, name: String, source: TokenStream, ty: TypeId) -> ScalarId {
        let scalars = &mut self.stencil.scalars;
        *self
            .scalar_ids
            .entry(source.to_string())
            .or_insert_with(|| scalars.push(Input { name, ty, source }))
    }

    fn table_input(&mut self, name: String, source: TokenStream, ty: TypeId) -> TableId {
        let tables = &mut self.stencil.tables;
        *self
            .table_ids
            .entry(source.to_string())
            .or_insert_with(|| tables.push(Input { name, ty, source }))
    }

    /// A scalar constant of the Rust code around the current function.
    pub fn constant(&mut self, path: &syn::Path) -> Flow<ExprId> {
        let (frame, span, name) = (self.frame(), path_span(path), source_text(path));
        if frame.was_bound(&name) && !name.starts_with(char::is_uppercase) {
            let problem = format!("`{name}` is declared in a block that has ended");
            let help = format!(
                "declare it before that block with `let mut {name};`, and assign it there with no `let`"
            );
            return Err(self.fail_once(path, problem, help));
        }
        let Some(number) = names::position(&frame.definition.names.constants, path) else {
            let help = match &*name {
                "None" => "only an optional parameter can be `None`",
                _ => "use a literal, a parameter or a `const` item",
            };
            return Err(self.fail(
                path,
                format!("`{name}` is not a value that a stencil can use"),
                help,
            ));
        };
        let source = match frame.owner {
            None => path.to_token_stream(),
            Some(owner) => {
                let slot = frame.definition.constant_slot(number);
                quote!(#owner::#slot())
            }
        };
        let ty = match standard_constant(path) {
            Some(known) => self.types.known(known),
            None => {
                let tokens = quote_spanned!(span=> ::stencil::__private::type_of(&#source));
                let name = name.clone();
                self.types.opaque(Witness { tokens, name, needs_parameters: false, is_real: false })
            }
        };
        let scalar = self.scalar_input(name, source, ty);
        Ok(self.add(Expr::Scalar(scalar), ty, span))
    }

    /// The table that an expression names, which may be a constant. `None` for anything else.
    pub fn table(&mut self, expr: &syn::Expr) -> Option<Flow<TableId>> {
        match (self.entity(expr), bare(expr)) {
            (Some(Binding::Table(table)), _) => return Some(Ok(table)),
            (Some(Binding::Broken), _) => return Some(Err(Stop::Failed)),
            (Some(_), _) => return None,
            (None, syn::Expr::Reference(reference)) => return self.table(&reference.expr),
            (None, _) => {}
        }
        let (frame, path) = (self.frame(), as_path(expr)?);
        let number = names::position(&frame.definition.names.tables, path)?;
        let source = match frame.owner {
            None => path.to_token_stream(),
            Some(owner) => {
                let slot = frame.definition.table_slot(number);
                quote!(#owner::#slot())
            }
        };
        let tokens = quote_spanned!(path_span(path)=> ::stencil::__private::entry_of(&#source[..]));
        let name = source_text(path);
        let ty =
            self.types.opaque(Witness { tokens, name, needs_parameters: false, is_real: false });
        Some(Ok(self.table_input(source_text(path), source, ty)))
    }

    /// A const generic of the stencil that a call supplies, or that is known to have `value`.
    pub fn const_generic(
        &mut self,
        name: &syn::Ident,
        ty: &syn::Type,
        value: Option<i128>,
    ) -> Flow<Binding> {
        let shape = super::signature::Shape::parse(ty, self.errors)?;
        let types = self.resolve_shape(&shape)?;
        Ok(Binding::Value(types.map(|ty| {
            let span = name.span();
            if let Some(value) = value {
                let reason = super::types::Reason::IntegerLiteral(value);
                self.types.require(ty, Requirement::Integer, reason, self.site(span));
                return self.integer(value, ty, span);
            }
            let scalar = self.scalar_input(name.to_string(), name.to_token_stream(), ty);
            self.switches.push(scalar);
            self.add(Expr::Scalar(scalar), ty, span)
        })))
    }
}

/// The type of a constant such as `f64::NAN` or `std::f32::consts::PI`.
fn standard_constant(path: &syn::Path) -> Option<ScalarType> {
    let names: Vec<_> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
    match names.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["std" | "core", ty, "consts", _]
        | [ty, "NAN" | "INFINITY" | "NEG_INFINITY" | "EPSILON" | "MIN" | "MAX" | "MIN_POSITIVE"] => {
            ScalarType::from_name(ty)
        }
        _ => None,
    }
}
