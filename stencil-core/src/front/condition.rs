//! Conditions. Region tests and switches stay formulas; all else is evaluated into a mask.

use proc_macro2::Span;
use syn::spanned::Spanned;

use super::lowering::Lowering;
use super::names::bare;
use super::operation::At;
use super::value::{Flow, Tree, Value};
use crate::geometry::Axis;
use crate::ids::{CondId, ExprId};
use crate::limits;
use crate::oir::Expr;
use crate::scalar::{Op, ScalarType};
use crate::table::{Cond, Switch};

/// A position that a call's sizes decide: `by`, or with `from_end`, `len() + by`.
#[derive(Clone, Copy)]
pub struct Bound {
    pub by: i128,
    pub from_end: bool,
}

impl Lowering<'_> {
    /// Evaluates a condition now, so that later stores do not change it.
    pub fn condition(&mut self, expr: &syn::Expr) -> Flow<CondId> {
        let meant = match bare(expr) {
            syn::Expr::Assign(_) => Some("=="),
            syn::Expr::Binary(syn::ExprBinary { op: syn::BinOp::DivAssign(_), .. }) => Some("!="),
            _ => None,
        };
        if let Some(meant) = meant {
            return Err(self.fail(
                expr,
                "this assigns, and is no condition",
                format!("compare with `{meant}`"),
            ));
        }
        let id = self.scalar(expr)?;
        self.test(id, expr.into())
    }

    pub fn test(&mut self, id: ExprId, at: At<'_>) -> Flow<CondId> {
        let bool = self.types.known(ScalarType::Bool);
        let id = self.coerce(id, bool, at)?;
        match self.formula(id, at)? {
            Some(cond) => Ok(cond),
            None => Ok(self.mask(id)),
        }
    }

    pub fn mask(&mut self, id: ExprId) -> CondId {
        let mask = self.bind("mask", id);
        self.stencil.conds.add(Cond::Data(mask))
    }

    /// A condition as a `bool`.
    pub fn truth(&mut self, cond: CondId, span: Span) -> ExprId {
        match self.stencil.conds[cond] {
            _ if cond == CondId::TRUE || cond == CondId::FALSE => {
                self.boolean(cond == CondId::TRUE, span)
            }
            _ => self.add_typed(Expr::Test(cond), ScalarType::Bool, span),
        }
    }

    /// The condition that a `bool` stands for, if it needs no new mask.
    fn formula(&mut self, id: ExprId, at: At<'_>) -> Flow<Option<CondId>> {
        if let Some(value) = self.known_value(id) {
            return Ok(Some(if value != 0 { CondId::TRUE } else { CondId::FALSE }));
        }
        Ok(match self.stencil.exprs[id].clone() {
            Expr::Test(cond) => Some(cond),
            Expr::Scalar(scalar) if self.switches.contains(&scalar) => {
                Some(self.stencil.conds.add(Cond::Switch(Switch::Constant(scalar))))
            }
            Expr::Apply(Op::Not, operand) => {
                self.formula(operand[0], at)?.map(|cond| self.stencil.conds.negate(cond))
            }
            Expr::Apply(op, operands) if operands.len() == 2 => {
                match self.region(op, operands[0], operands[1], at)? {
                    Some(cond) => Some(cond),
                    None => self.region(mirrored(op), operands[1], operands[0], at)?,
                }
            }
            _ => None,
        })
    }

    fn region(&mut self, op: Op, left: ExprId, right: ExprId, at: At<'_>) -> Flow<Option<CondId>> {
        let Expr::Position(axis) = self.stencil.exprs[left] else { return Ok(None) };
        let Some(bound) = self.bound(axis, right).filter(|_| op.result().is_some()) else {
            return Ok(None);
        };
        let from = self.at_least(axis, bound, at)?;
        let beyond = self.at_least(axis, Bound { by: bound.by + 1, ..bound }, at)?;
        let conds = &mut self.stencil.conds;
        let up_to = conds.negate(beyond);
        let equal = conds.and(from, up_to);
        Ok(Some(match op {
            Op::Eq => equal,
            Op::Ne => conds.negate(equal),
            Op::Lt => conds.negate(from),
            Op::Le => up_to,
            Op::Gt => beyond,
            _ => from,
        }))
    }

    /// Reads a known integer, or an axis's `len()` plus or minus such integers.
    pub fn bound(&mut self, axis: Axis, id: ExprId) -> Option<Bound> {
        if let Some(by) = self.known_value(id) {
            return Some(Bound { by, from_end: false });
        }
        let (rest, by) = match self.stencil.exprs[id].clone() {
            Expr::Length(along) if along == axis => return Some(Bound { by: 0, from_end: true }),
            Expr::Apply(Op::Sub, terms) => (terms[0], -self.known_value(terms[1])?),
            Expr::Apply(Op::Add, terms) => match self.known_value(terms[1]) {
                Some(by) => (terms[0], by),
                None => (terms[1], self.known_value(terms[0])?),
            },
            _ => return None,
        };
        self.bound(axis, rest).map(|bound| Bound { by: bound.by + by, ..bound })
    }

    pub fn at_least(&mut self, axis: Axis, bound: Bound, at: At<'_>) -> Flow<CondId> {
        let limit = if axis == Axis::K { limits::LEVEL } else { i32::MAX.into() };
        if bound.by.abs() > i128::from(limit) + 1 {
            let problem =
                format!("a known position along `{axis}` must lie within {limit} of an end");
            return Err(self.fail(at.0, problem, "pass it as a parameter"));
        }
        let Bound { by, from_end } = bound;
        Ok(self.stencil.conds.add(Cond::AtLeast { axis, bound: by as i64, from_end }))
    }

    /// `&&` and `||`.
    pub fn short_circuit(&mut self, binary: &syn::ExprBinary) -> Flow<Value> {
        let (is_or, span) = (matches!(binary.op, syn::BinOp::Or(_)), binary.op.span());
        let flip =
            |this: &mut Self, cond| if is_or { this.stencil.conds.negate(cond) } else { cond };
        let left = self.condition(&binary.left)?;
        let mut undecided = flip(self, left);
        if undecided != CondId::FALSE {
            let right = self.construct(span, |this| {
                this.assume(undecided, span);
                this.condition(&binary.right)
            });
            let right = match right {
                Err(super::value::Stop::Diverged) => CondId::FALSE,
                right => flip(self, right?),
            };
            undecided = self.stencil.conds.and(undecided, right);
        }
        let cond = flip(self, undecided);
        Ok(Tree::Leaf(self.truth(cond, span)))
    }
}

/// The comparison that holds with the operands exchanged.
fn mirrored(op: Op) -> Op {
    match op {
        Op::Lt => Op::Gt,
        Op::Le => Op::Ge,
        Op::Gt => Op::Lt,
        Op::Ge => Op::Le,
        _ => op,
    }
}
