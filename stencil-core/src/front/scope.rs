//! What names stand for.

use std::collections::HashMap;
use std::rc::Rc;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use super::library::{Definition, DefinitionId};
use super::lowering::{Lowering, Position};
use super::names::{self, as_path, bare};
use super::signature::Shape;
use super::types::{Witness, primitive};
use super::value::{Flow, Stop, Tree, Value};
use crate::errors::source_text;
use crate::geometry::Axis;
use crate::ids::{BufferId, CondId, TableId, TypeId};

#[derive(Clone)]
pub enum Binding {
    Value(Value),
    /// A `const` item of the body. Like a table, it is only ever indexed by integers.
    Constant(Value),
    /// An index into [`Lowering::variables`].
    Variable(usize),
    Table(TableId),
    /// Where an optional field is present, and the field unless it is surely absent.
    Optional(CondId, Option<Box<Binding>>),
    Struct(Rc<Members>),
    /// Its own error has been reported.
    Broken,
}

/// A parameter that is a struct.
pub struct Members {
    pub definition: DefinitionId,
    pub parameter: syn::Ident,
    pub fields: HashMap<String, Binding>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mutability {
    Mutable,
    /// A `let` without `mut`.
    Immutable,
    /// A field behind `&`.
    Shared,
}

/// A field parameter or a temporary.
pub struct Variable {
    pub name: String,
    pub span: Span,
    pub position: Position,
    pub mutability: Mutability,
    /// `None` until the first use of one that was declared with neither a value nor a type.
    pub buffers: Option<Tree<BufferId>>,
    /// Whether the assignment that was to give it a shape has failed.
    pub is_broken: bool,
}

/// What a generic parameter that is not a constant stands for.
#[derive(Clone, Copy)]
pub enum Generic {
    Type(TypeId),
    Axis(Axis),
}

/// The stencil, or a function while it is inlined.
pub struct Frame<'a> {
    pub definition: &'a Definition,
    /// The type that gives a function's constants. The stencil's own are in scope.
    pub owner: Option<&'a TokenStream>,
    pub call: Span,
    pub generics: HashMap<String, Generic>,
    /// The bindings of each name, the innermost last.
    bindings: HashMap<String, Vec<Binding>>,
    /// The names in the order of their binding.
    order: Vec<String>,
}

impl<'a> Frame<'a> {
    pub fn new(definition: &'a Definition, owner: Option<&'a TokenStream>, call: Span) -> Self {
        let (generics, bindings, order) = Default::default();
        Self { definition, owner, call, generics, bindings, order }
    }

    pub fn name(&self) -> String {
        self.definition.name()
    }

    pub fn is_bound(&self, name: &str) -> bool {
        self.bindings.get(name).is_some_and(|bindings| !bindings.is_empty())
    }

    /// Whether a name that is not bound has been, in a block that has ended.
    pub fn was_bound(&self, name: &str) -> bool {
        self.bindings.get(name).is_some_and(Vec::is_empty)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.order.iter().map(String::as_str)
    }

    pub fn define(&mut self, name: String, binding: Binding) {
        self.bindings.entry(name.clone()).or_default().push(binding);
        self.order.push(name);
    }
}

/// The names that a pattern or a condition has bound.
pub type Bound = Vec<(String, Binding)>;

impl<'a> Lowering<'a> {
    pub fn frame(&self) -> &Frame<'a> {
        &self.frames[self.frames.len() - 1]
    }

    pub fn frame_mut(&mut self) -> &mut Frame<'a> {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    pub fn define(&mut self, name: &syn::Ident, binding: Binding) -> Flow<()> {
        let text = name.to_string();
        if matches!(&*text, "I" | "J" | "K") {
            let problem = format!("`{name}` is the position of the current point");
            return Err(self.fail(name, problem, "choose another name"));
        }
        self.frame_mut().define(text, binding);
        Ok(())
    }

    /// Lowers something in a scope of its own, and gives what it has bound there.
    pub fn capture<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> (T, Bound) {
        let outer = self.frame().order.len();
        let lowered = lower(self);
        let frame = self.frame_mut();
        let names = frame.order.split_off(outer).into_iter().rev();
        let bound = names.filter_map(|name| {
            let binding = frame.bindings.get_mut(&name)?.pop()?;
            Some((name, binding))
        });
        let mut bound: Bound = bound.collect();
        bound.reverse();
        (lowered, bound)
    }

    /// Lowers something in a scope that starts with some bindings.
    pub fn scoped<T>(&mut self, bound: Bound, lower: impl FnOnce(&mut Self) -> T) -> T {
        let (lowered, _) = self.capture(|this| {
            for (name, binding) in bound {
                this.frame_mut().define(name, binding);
            }
            lower(this)
        });
        lowered
    }

    pub fn lookup(&self, path: &syn::Path) -> Option<&Binding> {
        self.frame().bindings.get(&path.get_ident()?.to_string())?.last()
    }

    /// The axis that a name such as `I`, or an axis parameter, stands for.
    pub fn axis_named(&self, path: &syn::Path) -> Option<Axis> {
        let name = path.get_ident().map(syn::Ident::to_string);
        match name.and_then(|name| self.frame().generics.get(&name)) {
            Some(Generic::Axis(axis)) => Some(*axis),
            Some(Generic::Type(_)) => None,
            None => {
                let axes = names::named_axes(path)?;
                axes.first().filter(|&axis| axes == axis.into())
            }
        }
    }

    /// The axis that an expression names, which the stencil must have.
    pub fn axis(&mut self, expr: &syn::Expr) -> Option<Flow<Axis>> {
        let axis = self.axis_named(as_path(expr)?)?;
        Some(self.require_axis(axis, expr).map(|()| axis))
    }

    pub fn require_axis(&mut self, axis: Axis, at: &dyn ToTokens) -> Flow<()> {
        let axes = self.stencil.axes;
        if axes.has(axis) {
            return Ok(());
        }
        let problem = format!("this stencil has no axis `{axis}`: its fields are over {axes}");
        Err(self.fail_once(
            at,
            problem,
            format!("give it a field that has `{axis}`, or use another axis"),
        ))
    }

    /// What a name, or a member of a struct, is bound to. `None` for any other expression.
    pub fn entity(&mut self, expr: &syn::Expr) -> Option<Binding> {
        match bare(expr) {
            syn::Expr::Path(_) => self.lookup(as_path(expr)?).cloned(),
            syn::Expr::Reference(reference) => self.entity(&reference.expr),
            syn::Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr, .. }) => {
                self.entity(expr)
            }
            syn::Expr::Field(field) => match self.entity(&field.base)? {
                Binding::Struct(members) => {
                    Some(self.member(&members, &field.member).unwrap_or(Binding::Broken))
                }
                Binding::Broken => Some(Binding::Broken),
                _ => None,
            },
            syn::Expr::MethodCall(call) if is_borrow(call) => {
                let receiver = self.entity(&call.receiver)?;
                matches!(receiver, Binding::Optional(..)).then_some(receiver)
            }
            _ => None,
        }
    }

    /// The value of a binding at the current point.
    pub fn value_of(&mut self, binding: Binding, at: &dyn ToTokens) -> Flow<Value> {
        let (what, help) = match binding {
            Binding::Value(value) | Binding::Constant(value) => return Ok(value),
            Binding::Variable(variable) if self.variables[variable].is_broken => {
                return Err(Stop::Failed);
            }
            Binding::Variable(variable) => {
                let scalar = Tree::Leaf(self.types.open());
                let buffers = self.buffers_of(variable, &scalar);
                return Ok(self.loads(&buffers));
            }
            Binding::Broken => return Err(Stop::Failed),
            Binding::Table(_) => ("a table", "take one element, as in `table[n]`"),
            Binding::Optional(..) => ("optional", "use it inside `if let Some(f) = f { .. }`"),
            Binding::Struct(_) => ("a struct", "name one of its members, as in `state.t`"),
        };
        Err(self.fail(at, format!("`{}` is {what}, not a value", source_text(at)), help))
    }

    /// A variable's buffers. One that has none yet gets them with these types.
    pub fn buffers_of(&mut self, variable: usize, types: &Tree<TypeId>) -> Tree<BufferId> {
        let Variable { ref name, span, position, ref buffers, .. } = self.variables[variable];
        if let Some(buffers) = buffers {
            return buffers.clone();
        }
        let buffers = self.declare_all(&name.clone(), types, position, span);
        for buffer in buffers.leaves() {
            self.stencil.buffers[buffer].role =
                crate::table::Role::Temporary { may_be_unassigned: true };
            self.locals[buffer].is_mutable = true;
        }
        self.variables[variable].buffers = Some(buffers.clone());
        buffers
    }

    pub fn resolve_shape(&mut self, shape: &Shape) -> Flow<Tree<TypeId>> {
        shape.resolve(&mut |path| match path {
            Some(path) => self.resolve_type(path),
            None => Ok(self.types.open()),
        })
    }

    pub fn resolve_type(&mut self, path: &syn::Path) -> Flow<TypeId> {
        if let Some(ty) = primitive(path) {
            return Ok(self.types.known(ty));
        }
        let (frame, name) = (self.frame(), source_text(path));
        if let Some(Generic::Type(ty)) = frame.generics.get(&name) {
            return Ok(*ty);
        }
        let number = names::position(&frame.definition.names.types, path);
        let is_unsupported = matches!(&*name, "u16" | "u32" | "u64" | "u128" | "i128" | "char");
        let Some(number) = number.filter(|_| !is_unsupported) else {
            let help = "use `f32`, `f64`, `i8`, `i16`, `i32`, `i64`, `u8` or `bool`";
            return Err(self.fail(path, format!("a stencil cannot compute with `{name}`"), help));
        };
        let tokens = match frame.owner {
            None => named_witness(path),
            Some(owner) => {
                let slot = frame.definition.type_slot(number);
                quote!(#owner::#slot())
            }
        };
        Ok(self.types.opaque(Witness { tokens, name, needs_parameters: false, is_real: false }))
    }
}

/// The witness of a type that is in scope.
pub fn named_witness(path: &syn::Path) -> TokenStream {
    quote_spanned!(names::path_span(path)=> ::stencil::__private::named::<#path>())
}

/// Whether a call only borrows an `Option`, as Rust would need and a stencil does not.
fn is_borrow(call: &syn::ExprMethodCall) -> bool {
    ["as_ref", "as_mut", "as_deref", "as_deref_mut"].iter().any(|name| call.method == name)
}
