//! Inlining of functions.

use super::advice;
use super::block::Declared;
use super::exit::Kind as TargetKind;
use super::library::Item;
use super::lowering::Lowering;
use super::names::{self, as_path, bare, path_span, tail_of};
use super::operation::At;
use super::scope::{Binding, Frame, Generic};
use super::signature::{self, GenericKind, Kind, Parameter, Shape};
use super::types::Reason;
use super::value::{Flow, Stop, Tree, Value};
use crate::errors::source_text;
use crate::ids::{CondId, TypeId};
use crate::oir::Expr;
use crate::scalar::Requirement;

impl<'a> Lowering<'a> {
    pub fn call(&mut self, call: &syn::ExprCall) -> Flow<Value> {
        let Some(path) = as_path(&call.func) else { return Err(self.not_a_function(call)) };
        if let Some(name) = names::reduction(path) {
            return self.reduction(name, call);
        }
        let id = self.frame().definition.dependency(path).filter(|_| self.lookup(path).is_none());
        let Some((definition, owner)) = id.and_then(|id| self.library.get(id)) else {
            return Err(self.not_a_function(call));
        };
        let function = match &definition.item {
            Item::Function(function) => function,
            Item::Broken => return Err(self.errors.inherit().into()),
            Item::Stencil(_) => {
                let problem = format!(
                    "`{}` is a stencil, and cannot be called from another",
                    source_text(path)
                );
                return Err(self.fail(
                    path,
                    problem,
                    "call both from a `#[stencil::program]`, or write a `#[stencil::function]`",
                ));
            }
            Item::Struct(_) => return Err(self.not_a_function(call)),
        };
        if self.frames.iter().any(|frame| frame.definition.id == definition.id) {
            return Err(self.fail(path, "a stencil function cannot be recursive", "write a loop"));
        }
        let span = path_span(path);
        self.expand(1, span)?;
        let parameters = signature::parameters(&function.sig, self.errors)?;
        if parameters.len() != call.args.len() {
            let names: Vec<_> =
                parameters.iter().map(|parameter| parameter.name.to_string()).collect();
            let problem = format!(
                "`{}` takes {} argument{}, not {}",
                function.sig.ident,
                names.len(),
                if names.len() == 1 { "" } else { "s" },
                call.args.len()
            );
            return Err(self.fail(call, problem, format!("give it `({})`", names.join(", "))));
        }
        let mut frame = Frame::new(definition, Some(owner), span);
        self.instantiate(&mut frame, &function.sig, path)?;

        // Types are named in the function, and the arguments are evaluated in its caller.
        self.frames.push(frame);
        let types: Flow<Vec<_>> =
            parameters.iter().map(|parameter| self.parameter_types(&parameter.kind)).collect();
        let mut frame = self.frames.pop().ok_or(Stop::Failed)?;
        let mut arguments = Vec::new();
        for ((parameter, types), argument) in parameters.iter().zip(types?).zip(&call.args) {
            let wanted = match &parameter.kind {
                Kind::Struct { path, .. } => definition.dependency(path),
                _ => None,
            };
            arguments.push(self.argument(parameter, &types, wanted, argument)?);
        }
        let barrier = std::mem::replace(&mut self.barrier, self.variables.len());
        for (parameter, mut binding) in parameters.iter().zip(arguments) {
            if let (true, Binding::Value(value)) = (parameter.is_mutable, &binding) {
                let declared = Declared { value: Some(value.clone()), types: None, axes: None };
                let mut name = parameter.name.clone();
                name.set_span(span);
                binding = self.variable(&name, true, declared);
            }
            frame.define(parameter.name.to_string(), binding);
        }
        self.frames.push(frame);
        let value = self.function_body(function);
        self.frames.pop();
        self.barrier = barrier;
        value
    }

    /// Lowers the body of the current frame, whose parameters are bound.
    pub fn function_body(&mut self, function: &syn::ItemFn) -> Flow<Value> {
        // It is not applied before a macro sees a body, and must not be ignored.
        if let Some(attribute) =
            names::conditional_attribute(&function.block).filter(|_| self.frames.len() == 1)
        {
            let help = "test a constant instead, such as `const CHECKED: bool = cfg!(..);` outside the body";
            return Err(self.fail(attribute, "`#[cfg]` does not work inside a stencil", help));
        }
        let shape = Shape::of_result(&function.sig.output, self.errors)?;
        let types = self.resolve_shape(&shape)?;
        let end = tail_of(&function.block);
        self.target(TargetKind::Function, None, Some(types.clone()), end, |this| {
            let value = this.block(&function.block)?;
            match (value.is_unit(), types.is_unit()) {
                (true, false) => {
                    let help = "end the body with the value, and no `;` after it";
                    Err(this.fail(&function.sig.output, "the body gives no value", help))
                }
                (false, true) => {
                    let help = "assign it, as in `out = ..;`, or declare a return type";
                    Err(this.fail(end.0, "this value is not used", help))
                }
                _ => Ok(value),
            }
        })
    }

    fn not_a_function(&mut self, call: &syn::ExprCall) -> Stop {
        let (text, path) = (source_text(&call.func), as_path(&call.func));
        let name = path.and_then(|path| path.segments.last()).map(|last| last.ident.to_string());
        let name = name.unwrap_or_default();
        let arguments: Vec<_> = call.args.iter().collect();
        self.errors.explain(call);
        if path.is_some_and(|path| self.lookup(path).is_some()) {
            let access = advice::translated_access(&text, &arguments);
            let access = access.unwrap_or(format!("{text}[I + 1]"));
            let help = format!("a neighbour stands in square brackets; write `{access}`");
            return self.fail(call, format!("`{text}` is not a function"), help);
        }
        let problem = format!("`{text}` is not a `#[stencil::function]`");
        let help = match &*name {
            _ if let Some(help) = advice::instead_of_call(&name, &arguments) => help,
            "forward" | "backward" | "parallel" => format!("write `for K in {name}(..) {{ .. }}`"),
            "Ok" | "Err" => {
                "leave it out: the body gives no `Result`, and fails with `assert!`".into()
            }
            _ => {
                let help = "define it with that attribute, or call it outside and pass its value as a parameter";
                return self.fail_once(&call.func, problem, help);
            }
        };
        self.fail(&call.func, problem, help)
    }

    /// Binds a function's generic parameters, from a turbofish or by inference.
    fn instantiate(
        &mut self,
        frame: &mut Frame<'a>,
        signature: &syn::Signature,
        path: &syn::Path,
    ) -> Flow<()> {
        let (generics, span) = (signature::generics(signature), path_span(path));
        let given: Vec<_> = match path.segments.last().map(|last| &last.arguments) {
            Some(syn::PathArguments::AngleBracketed(list)) => list.args.iter().collect(),
            _ => Vec::new(),
        };
        let wrong_count = !given.is_empty() && given.len() != generics.len();
        for (number, (name, kind)) in generics.iter().enumerate() {
            let argument = given
                .get(number)
                .filter(|_| !wrong_count)
                .and_then(|given| generic_argument(given));
            let named = argument.as_ref().and_then(as_path);
            match (kind, &argument) {
                _ if wrong_count => break,
                (GenericKind::Space, _) => {}
                (GenericKind::Type { is_real }, _) => {
                    let ty = named.map_or(Ok(self.types.open()), |path| self.resolve_type(path))?;
                    let requirement =
                        if *is_real { Requirement::Real } else { Requirement::Scalar };
                    let reason = Reason::Use(format!("`{name}` of `{}`", signature.ident));
                    self.types.require(ty, requirement, reason, self.site(span));
                    frame.generics.insert(name.to_string(), Generic::Type(ty));
                }
                (GenericKind::Axis, _)
                    if let Some(axis) = named.and_then(|path| self.axis_named(path)) =>
                {
                    frame.generics.insert(name.to_string(), Generic::Axis(axis));
                }
                (GenericKind::Constant(ty), Some(argument)) => {
                    let value = self.constant_argument(argument, ty)?;
                    frame.define(name.to_string(), Binding::Value(value));
                }
                (GenericKind::Axis | GenericKind::Constant(_), _) => {
                    let example = if let GenericKind::Axis = kind { "I" } else { "2" };
                    let help = format!(
                        "write it after the name, as in `{}::<{example}>(..)`",
                        signature.ident
                    );
                    return Err(self.fail(
                        path,
                        format!("this call must say what `{name}` is"),
                        help,
                    ));
                }
            }
        }
        if wrong_count {
            let problem =
                format!("`{}` takes {} generic arguments", signature.ident, generics.len());
            return Err(self.fail(
                path,
                problem,
                "write `_` for a type that follows from the arguments",
            ));
        }
        Ok(())
    }

    fn constant_argument(&mut self, argument: &syn::Expr, ty: &syn::Type) -> Flow<Value> {
        if let Some(path) = as_path(argument).filter(|path| self.lookup(path).is_none()) {
            let help = format!("write `{{ {} }}`", source_text(path));
            return Err(self.fail(
                path,
                "a constant from outside the body needs braces here",
                help,
            ));
        }
        let id = self.scalar(argument)?;
        if self
            .stencil
            .exprs
            .reachable(&[id])
            .iter()
            .any(|&id| matches!(self.stencil.exprs[id], Expr::Load(_) | Expr::Position(_)))
        {
            return Err(self.fail(
                argument,
                "this is not a constant",
                "pass it as an ordinary argument",
            ));
        }
        match Shape::parse(ty, self.errors)? {
            Shape::Scalar(path) if let Some(known) = super::types::primitive(&path) => {
                let ty = self.types.known(known);
                self.coerce(id, ty, argument.into()).map(Tree::Leaf)
            }
            _ => Ok(Tree::Leaf(id)),
        }
    }

    pub fn parameter_types(&mut self, kind: &Kind) -> Flow<Tree<TypeId>> {
        self.resolve_shape(&kind.element())
    }

    /// `wanted` is the struct that the parameter takes, if it takes one.
    fn argument(
        &mut self,
        parameter: &Parameter,
        types: &Tree<TypeId>,
        wanted: Option<u64>,
        argument: &syn::Expr,
    ) -> Flow<Binding> {
        let (at, entity) = (At::from(argument), self.entity(argument));
        let (what, help) = match (&parameter.kind, entity) {
            (_, Some(Binding::Broken)) => return Err(Stop::Failed),
            (Kind::Struct { .. }, Some(Binding::Struct(members)))
                if wanted == Some(members.definition) =>
            {
                return Ok(Binding::Struct(members));
            }
            (Kind::Struct { path, .. }, _) => {
                (format!("a `&{}`", source_text(path)), "pass a parameter of that type")
            }
            (Kind::Table(_), entity)
                if entity.is_some() || matches!(bare(argument), syn::Expr::Reference(_)) =>
            {
                if let Some(table) = self.table(argument).transpose()? {
                    let element =
                        self.add(Expr::TableLength(table), self.stencil.tables[table].ty, at.1);
                    self.conform(&Tree::Leaf(element), types, at)?;
                    return Ok(Binding::Table(table));
                }
                (
                    "a table".into(),
                    "pass a parameter `&[T]`, or a constant from outside the body as `&TABLE`",
                )
            }
            (Kind::Table(_), _) => {
                ("a table".into(), "pass a parameter `&[T]`, or a constant as `&TABLE`")
            }
            (Kind::Field(field), entity) if field.is_optional => match (entity, bare(argument)) {
                (Some(Binding::Optional(present, field)), _) => {
                    if let Some(field) = &field {
                        let value = self.value_of((**field).clone(), argument)?;
                        self.conform(&value, types, at)?;
                    }
                    return Ok(Binding::Optional(present, field));
                }
                (_, none) if as_path(none).is_some_and(|path| path.is_ident("None")) => {
                    return Ok(Binding::Optional(CondId::FALSE, None));
                }
                (_, syn::Expr::Call(some))
                    if some.args.len() == 1
                        && as_path(&some.func).is_some_and(|path| path.is_ident("Some")) =>
                {
                    let inner = self.value_argument(&parameter.name, types, &some.args[0])?;
                    return Ok(Binding::Optional(CondId::TRUE, Some(Box::new(inner))));
                }
                _ => ("optional".into(), "pass an optional parameter, `Some(..)` or `None`"),
            },
            _ => return self.value_argument(&parameter.name, types, argument),
        };
        Err(self.fail(argument, format!("the parameter `{}` is {what}", parameter.name), help))
    }

    /// Binds an argument as `let` would. A bare variable, which no function can assign, stays itself.
    fn value_argument(
        &mut self,
        name: &syn::Ident,
        types: &Tree<TypeId>,
        argument: &syn::Expr,
    ) -> Flow<Binding> {
        let value = self.value(argument)?;
        self.conform(&value, types, argument.into())?;
        let mut names = value.suffixes().into_iter().map(|suffix| format!("{name}{suffix}"));
        Ok(Binding::Value(value.map(|id| {
            let name = names.next().unwrap_or_default();
            match self.stencil.exprs[id] {
                Expr::Load(place) if place.is_centre() => id,
                Expr::Scalar(scalar) if !self.switches.contains(&scalar) => id,
                _ => self.snapshot(&name, id),
            }
        })))
    }
}

/// A generic argument as an expression, unless it is `_`.
fn generic_argument(argument: &syn::GenericArgument) -> Option<syn::Expr> {
    match argument {
        syn::GenericArgument::Const(expr) => Some(expr.clone()),
        syn::GenericArgument::Type(ty) => match signature::bare_type(ty) {
            syn::Type::Path(path) => Some(syn::Expr::Path(syn::ExprPath {
                attrs: Vec::new(),
                qself: None,
                path: path.path.clone(),
            })),
            _ => None,
        },
        _ => None,
    }
}
