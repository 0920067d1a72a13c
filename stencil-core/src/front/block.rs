//! Blocks, `let` and `const`.

use quote::ToTokens;
use syn::spanned::Spanned;

use super::exit::Kind;
use super::lowering::Lowering;
use super::names::{bound_names, mentions};
use super::operation::At;
use super::scope::{Binding, Mutability, Variable};
use super::signature::{FieldType, Shape, bare_type};
use super::value::{Flow, Stop, Tree, Value};
use crate::geometry::Axes;
use crate::ids::TypeId;
use crate::oir::{Expr, Place};

/// What a `let` says of a variable, or of a part of a pattern.
#[derive(Clone)]
pub struct Declared {
    pub value: Option<Value>,
    pub types: Option<Tree<TypeId>>,
    pub axes: Option<Axes>,
}

impl Lowering<'_> {
    pub fn labelled_block(&mut self, block: &syn::ExprBlock) -> Flow<Value> {
        match &block.label {
            None => self.block(&block.block),
            Some(label) => {
                self.target(Kind::Block, Some(label), None, At(label, label.span()), |this| {
                    this.block(&block.block)
                })
            }
        }
    }

    /// Lowers every statement, also after one has failed, and gives the value of the last.
    pub fn block(&mut self, block: &syn::Block) -> Flow<Value> {
        self.scoped(Vec::new(), |this| {
            this.constants(block);
            let mut value = Ok(Tree::UNIT);
            for (number, statement) in block.stmts.iter().enumerate() {
                let is_last = number + 1 == block.stmts.len();
                value = this.statement(statement, |this| this.one_statement(statement, is_last));
                if let Err(Stop::Diverged) = value {
                    break;
                }
            }
            value
        })
    }

    fn one_statement(&mut self, statement: &syn::Stmt, is_last: bool) -> Flow<Value> {
        match statement {
            syn::Stmt::Local(local) => self.local(local)?,
            syn::Stmt::Expr(expr, None) if is_last => return self.evaluate(expr),
            syn::Stmt::Expr(syn::Expr::Verbatim(nothing), _) if nothing.is_empty() => {}
            syn::Stmt::Expr(expr, _) => {
                if !self.evaluate(expr)?.is_unit() {
                    let help =
                        "assign it, as in `out = ..;`; a function's value has no `;` after it";
                    return Err(self.fail(expr, "this value is not used", help));
                }
            }
            syn::Stmt::Macro(call) => return self.assertion(&call.mac),
            syn::Stmt::Item(syn::Item::Const(_)) => {}
            syn::Stmt::Item(item) => {
                let problem = "the only items that a body can hold are `const`s";
                return Err(self.fail(item, problem, "move this out of the function"));
            }
        }
        Ok(Tree::UNIT)
    }

    /// Defines a block's constants, each after those that it mentions.
    fn constants(&mut self, block: &syn::Block) {
        let items = block.stmts.iter().filter_map(|statement| match statement {
            syn::Stmt::Item(syn::Item::Const(constant)) => Some(constant),
            _ => None,
        });
        let mut pending: Vec<_> = items.map(|item| (item, mentions(&item.expr))).collect();
        while !pending.is_empty() {
            let names: Vec<_> = pending.iter().map(|(item, _)| item.ident.to_string()).collect();
            let ready =
                pending.iter().position(|(_, used)| !names.iter().any(|name| used.contains(name)));
            let (constant, _) = pending.remove(ready.unwrap_or(0));
            let value = match ready {
                Some(_) => self.statement(constant, |this| this.constant_item(constant)),
                None => Err(self.fail(
                    &constant.ident,
                    "this constant depends on itself",
                    "break the cycle",
                )),
            };
            let _ = self.define(&constant.ident, value.map_or(Binding::Broken, Binding::Constant));
        }
    }

    fn constant_item(&mut self, constant: &syn::ItemConst) -> Flow<Value> {
        let shape = Shape::parse(&constant.ty, self.errors)?;
        let (types, value) = (self.resolve_shape(&shape)?, self.value(&constant.expr)?);
        let exprs = &self.stencil.exprs;
        let mut parts = exprs.reachable(&value.leaves()).into_iter();
        if parts.any(|id| matches!(exprs[id], Expr::Load(_) | Expr::Position(_) | Expr::Test(_))) {
            return Err(self.fail(
                &constant.expr,
                "this is not a constant",
                "write `let` for `const`",
            ));
        }
        self.conform(&value, &types, (&*constant.expr).into())
    }

    fn local(&mut self, local: &syn::Local) -> Flow<()> {
        let bound = self.try_local(local);
        if let Err(Stop::Failed) = bound {
            for name in bound_names(&local.pat) {
                self.frame_mut().define(name, Binding::Broken);
            }
        }
        bound
    }

    fn try_local(&mut self, local: &syn::Local) -> Flow<()> {
        let mut declared = Declared { value: None, types: None, axes: None };
        let Some(init) = &local.init else {
            return self.bind_pattern(&local.pat, declared, At(&local.pat, local.let_token.span));
        };
        if let Some((_, otherwise)) = &init.diverge {
            return self.let_else(&local.pat, &init.expr, otherwise);
        }
        if let syn::Pat::Ident(name) = &local.pat
            && let Some(alias @ (Binding::Table(_) | Binding::Struct(_) | Binding::Optional(..))) =
                self.entity(&init.expr)
        {
            return self.define(&name.ident, alias);
        }
        if let syn::Expr::Reference(borrow @ syn::ExprReference { mutability: Some(_), .. }) =
            &*init.expr
        {
            let problem = "`let` makes a temporary, not a reference";
            return Err(self.fail(borrow, problem, "assign the field under its own name"));
        }
        declared.value = Some(self.value(&init.expr)?);
        self.bind_pattern(&local.pat, declared, (&*init.expr).into())
    }

    pub fn bind_pattern(&mut self, pattern: &syn::Pat, declared: Declared, at: At<'_>) -> Flow<()> {
        let (parts, is_tuple) = match pattern {
            syn::Pat::Wild(_) => return Ok(()),
            syn::Pat::Paren(inner) => return self.bind_pattern(&inner.pat, declared, at),
            syn::Pat::Type(typed) => {
                let declared = self.annotate(declared, &typed.ty, at)?;
                return self.bind_pattern(&typed.pat, declared, at);
            }
            syn::Pat::Ident(name @ syn::PatIdent { by_ref: None, subpat: None, .. }) => {
                let variable = self.variable(&name.ident, name.mutability.is_some(), declared);
                return self.define(&name.ident, variable);
            }
            syn::Pat::Tuple(tuple) => (&tuple.elems, true),
            syn::Pat::Slice(slice) => (&slice.elems, false),
            _ => {
                let help = "use names, `_`, tuples and arrays";
                return Err(self.fail(
                    pattern,
                    "`let` cannot take this pattern in a stencil",
                    help,
                ));
            }
        };
        let values = self.split(declared.value.as_ref(), parts.len(), is_tuple, pattern)?;
        let types = self.split(declared.types.as_ref(), parts.len(), is_tuple, pattern)?;
        for ((part, value), types) in parts.iter().zip(values).zip(types) {
            self.bind_pattern(part, Declared { value, types, axes: declared.axes }, at)?;
        }
        Ok(())
    }

    /// The parts of a tuple or an array, for a pattern that has `count` of them.
    pub fn split<T: Copy>(
        &mut self,
        tree: Option<&Tree<T>>,
        count: usize,
        is_tuple: bool,
        pattern: &dyn ToTokens,
    ) -> Flow<Vec<Option<Tree<T>>>> {
        match (tree, is_tuple) {
            (None, _) => Ok(vec![None; count]),
            (Some(Tree::Tuple(parts)), true) | (Some(Tree::Array(parts)), false)
                if parts.len() == count =>
            {
                Ok(parts.iter().cloned().map(Some).collect())
            }
            (Some(tree), _) => {
                let problem = format!("this pattern does not fit {}", tree.describe());
                Err(self.fail(pattern, problem, "give each part a name or a `_`"))
            }
        }
    }

    fn annotate(&mut self, declared: Declared, ty: &syn::Type, at: At<'_>) -> Flow<Declared> {
        let ty = match bare_type(ty) {
            syn::Type::Reference(reference) if reference.mutability.is_none() => &*reference.elem,
            ty => ty,
        };
        let (shape, axes) = match FieldType::parse(ty, self.errors).transpose()? {
            Some(field) => (field.element, Some(field.axes & self.stencil.axes)),
            None => (Shape::parse(ty, self.errors)?, None),
        };
        let types = match (&shape, &declared.value) {
            (Shape::Unknown, Some(value)) => self.types_of(value),
            _ => self.resolve_shape(&shape)?,
        };
        let value = declared.value.map(|value| self.conform(&value, &types, at)).transpose()?;
        Ok(Declared { value, types: Some(types), axes })
    }

    /// Declares a temporary of the user's.
    pub fn variable(&mut self, name: &syn::Ident, is_mut: bool, declared: Declared) -> Binding {
        let is_mutable = is_mut || declared.value.is_none();
        let (position, span, number) = (self.here(), name.span(), self.variables.len());
        let mutability = if is_mutable { Mutability::Mutable } else { Mutability::Immutable };
        let name = name.to_string();
        self.variables.push(Variable {
            name: name.clone(),
            span,
            position,
            mutability,
            buffers: None,
            is_broken: false,
        });
        let buffers = match (&declared.value, &declared.types) {
            (Some(value), _) => self.declare_all(&name, &self.types_of(value), position, span),
            (None, Some(types)) => self.buffers_of(number, types),
            (None, None) => return Binding::Variable(number),
        };
        for buffer in buffers.leaves() {
            self.locals[buffer].is_mutable = is_mutable;
            self.stencil.buffers[buffer].axes = declared.axes.unwrap_or(Axes::NONE);
            let declaration = &mut self.stencil.declarations[buffer];
            declaration.has_fixed_axes = declared.axes.is_some();
            declaration.has_initialiser = declared.value.is_some();
        }
        let values = declared.value.iter().flat_map(Tree::leaves);
        for (buffer, value) in buffers.leaves().into_iter().zip(values) {
            self.store(Place::centre(buffer), value, span);
        }
        self.variables[number].buffers = Some(buffers);
        Binding::Variable(number)
    }
}
