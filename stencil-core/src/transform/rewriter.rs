//! A stencil under transformation, in which equal expressions have equal ids.

use std::collections::HashMap;

use proc_macro2::Span;

use crate::analysis::Nesting;
use crate::decisions::Decisions;
use crate::geometry::{Axes, Axis};
use crate::ids::{BufferId, ExprId, TypeId};
use crate::oir::{Action, Declaration, Expr, Index, Literal, Node, Place, Statement, Stencil};
use crate::scalar::{Op, ScalarType};
use crate::table::{Buffer, Role, Ty};

pub struct Rewriter {
    pub stencil: Stencil,
    pub decisions: Decisions,
    numbers: HashMap<(Expr, Ty), ExprId>,
    types: HashMap<Ty, TypeId>,
}

impl Rewriter {
    pub fn new(stencil: Stencil) -> Self {
        Self {
            stencil,
            decisions: Decisions::default(),
            numbers: HashMap::new(),
            types: HashMap::new(),
        }
    }

    pub fn ty(&self, id: ExprId) -> Ty {
        self.stencil.types[self.stencil.exprs.ty(id)]
    }

    fn type_id(&mut self, ty: Ty) -> TypeId {
        *self.types.entry(ty).or_insert_with(|| self.stencil.type_id(ty))
    }

    pub fn add(&mut self, expr: Expr, ty: Ty) -> ExprId {
        let type_id = self.type_id(ty);
        let entry = self.numbers.entry((expr, ty));
        *entry.or_insert_with_key(|(expr, _)| {
            self.stencil.exprs.add(expr.clone(), type_id, Span::call_site())
        })
    }

    pub fn load(&mut self, place: Place) -> ExprId {
        self.add(Expr::Load(place), self.stencil.buffers[place.buffer].ty)
    }

    pub fn apply(&mut self, op: Op, operands: &[ExprId]) -> ExprId {
        let ty = op.result().map_or(self.ty(operands[0]), Ty::Known);
        self.add(Expr::Apply(op, operands.to_vec()), ty)
    }

    /// Drops the side that cannot be chosen, so neither side may hold a check.
    pub fn select(&mut self, test: ExprId, then: ExprId, otherwise: ExprId) -> ExprId {
        let exprs = &self.stencil.exprs;
        if let Expr::Apply(Op::Not, operands) = &exprs[test] {
            return self.select(operands[0], otherwise, then);
        }
        let side = |id: ExprId, number: usize| match exprs[id] {
            Expr::Select(inner) if inner[0] == test => inner[number],
            _ => id,
        };
        match [side(then, 1), side(otherwise, 2)] {
            [then, otherwise] if then == otherwise => then,
            [then, otherwise] => self.add(Expr::Select([test, then, otherwise]), self.ty(then)),
        }
    }

    /// Rebuilds an expression from its leaves up. `change` is given each node with its operands
    /// rebuilt, and returns what stands for it, if not that node.
    pub fn rewrite(
        &mut self,
        root: ExprId,
        mut change: impl FnMut(&mut Self, &Expr) -> Option<ExprId>,
    ) -> ExprId {
        let mut rebuilt = HashMap::new();
        for old in self.stencil.exprs.reachable(&[root]) {
            let expr = self.stencil.exprs[old].map_operands(|operand| rebuilt[&operand]);
            let new = change(self, &expr).unwrap_or_else(|| self.add(expr, self.ty(old)));
            rebuilt.insert(old, new);
        }
        rebuilt[&root]
    }

    /// Rewrites a statement's value and the position that it stores to.
    pub fn rewrite_statement(
        &mut self,
        statement: &mut Statement,
        mut change: impl FnMut(&mut Self, &Expr) -> Option<ExprId>,
    ) {
        statement.value = self.rewrite(statement.value, &mut change);
        if let Action::Store(place) = &mut statement.action {
            *place = place.map_positions(|position| self.rewrite(position, &mut change));
        }
    }

    /// The value of an expression without region tests, at a neighbour.
    pub fn shift(&mut self, root: ExprId, by: [i32; 3]) -> ExprId {
        if by == [0; 3] {
            return root;
        }
        self.rewrite(root, |this, expr| match *expr {
            Expr::Load(mut place) => {
                for axis in this.stencil.buffers[place.buffer].axes.iter() {
                    if let Index::Offset(offset) = &mut place.index[axis] {
                        *offset += by[axis];
                    }
                }
                Some(this.load(place))
            }
            Expr::Position(axis) if by[axis] != 0 => Some(this.position(axis, by[axis])),
            _ => None,
        })
    }

    fn position(&mut self, axis: Axis, offset: i32) -> ExprId {
        let ty = Ty::Known(ScalarType::I32);
        let here = self.add(Expr::Position(axis), ty);
        let offset = self.add(Expr::Literal(Literal::Integer(offset.into())), ty);
        self.apply(Op::Add, &[here, offset])
    }

    /// A new temporary, declared within `depth` loops.
    pub fn temporary(&mut self, name: String, ty: Ty, axes: Axes, depth: usize) -> BufferId {
        let declaration = Declaration {
            span: Span::call_site(),
            ty: self.type_id(ty),
            has_fixed_axes: true,
            depth,
            has_initialiser: false,
            is_pinned: false,
        };
        self.stencil.declarations.push(declaration);
        let role = Role::Temporary { may_be_unassigned: false };
        self.stencil.buffers.push(Buffer { name, role, axes, ty })
    }

    /// Whether a buffer is a temporary that passes may rename or remove.
    pub fn is_free(&self, buffer: BufferId) -> bool {
        self.stencil.buffers[buffer].role.is_temporary()
            && !self.stencil.declarations[buffer].is_pinned
    }

    /// Replaces each statement, in order, by any number of others.
    pub fn replace_statements<Others: IntoIterator<Item = Statement>>(
        &mut self,
        mut change: impl FnMut(&mut Self, Statement, &Nesting) -> Others,
    ) {
        let mut nestings = Nesting::of_statements(&self.stencil.body).into_iter();
        let body = std::mem::take(&mut self.stencil.body);
        self.stencil.body = Node::flat_map(&body, &mut |statement| {
            change(self, statement.clone(), &nestings.next().unwrap_or_default())
        });
    }
}
