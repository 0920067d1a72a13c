//! The checking mode: each statement faults where it makes a NaN out of numbers.
//!
//! One that only passes a NaN on does not, as that may be a missing value, and is never the cause.

use std::collections::HashMap;

use proc_macro2::Span;

use super::axes::of_cond;
use super::{Notes, guards};
use crate::ids::{ExprId, Id};
use crate::oir::{Action, Expr, Literal, Node, Statement, Stencil};
use crate::scalar::{Op, ScalarType};
use crate::table::{Site, Ty};

/// Changes no halo: a check reads only what its statement reads, and the masks around it.
pub fn add_checks(stencil: &mut Stencil, notes: &Notes) {
    let body = std::mem::take(&mut stencil.body);
    stencil.body = Node::flat_map(&body, &mut |statement| {
        let text = &notes.texts[statement.origin.index()];
        let value = checked(stencil, statement, text).unwrap_or(statement.value);
        [Statement { value, ..statement.clone() }]
    });
    // A temporary that a neighbour reads has its value whichever way its branch went.
    for ((branch, check), ..) in
        guards::read_beyond_guards(stencil, &guards::tainted(stencil, notes))
    {
        if let Some(id) = check
            && let Expr::Checked { context, .. } = &mut stencil.exprs[id]
        {
            let conjuncts = stencil.conds.conjuncts(*context);
            *context = stencil.conds.all(conjuncts.into_iter().filter(|&cond| cond != branch));
        }
    }
}

fn checked(stencil: &mut Stencil, statement: &Statement, text: &str) -> Option<ExprId> {
    let (value, parts) = (statement.value, stencil.exprs.reachable(&[statement.value]));
    let mut builder = Builder { stencil, span: statement.span };
    let computes = |&id: &ExprId| {
        builder.may_be_real(id) && matches!(builder.stencil.exprs[id], Expr::Apply(..))
    };
    let is_store = matches!(statement.action, Action::Store(_));
    if !is_store || !builder.may_be_real(value) || !parts.iter().any(computes) {
        return None;
    }
    let mut fails = builder.is_nan(value);
    if let Some(passed) = builder.passed_on(&parts).get(&value) {
        let is_new = builder.apply(Op::Not, &[*passed]);
        fails = builder.apply(Op::And, &[fails, is_new]);
    }

    let mut branches = stencil.conds.data_conjuncts(statement.context);
    branches.retain(|&cond| (of_cond(stencil, cond) - statement.space).is_empty());
    let context = stencil.conds.all(branches);
    let site = Site {
        problem: "a NaN is made".into(),
        statement: text.into(),
        shown: Vec::new(),
        entry: None,
        divided: None,
    };
    let site = stencil.sites.push(site);
    Some(stencil.exprs.add_like(value, Expr::Checked { value, fails, context, site }))
}

/// Adds `bool` expressions.
struct Builder<'a> {
    stencil: &'a mut Stencil,
    span: Span,
}

impl Builder<'_> {
    fn may_be_real(&self, id: ExprId) -> bool {
        !matches!(self.stencil.types[self.stencil.exprs.ty(id)], Ty::Known(ty) if !ty.is_real())
    }

    fn add(&mut self, expr: Expr) -> ExprId {
        let bool = self.stencil.type_id(Ty::Known(ScalarType::Bool));
        self.stencil.exprs.add(expr, bool, self.span)
    }

    fn apply(&mut self, op: Op, operands: &[ExprId]) -> ExprId {
        self.add(Expr::Apply(op, operands.to_vec()))
    }

    /// Serves a generic type too, which may be an integer.
    fn is_nan(&mut self, id: ExprId) -> ExprId {
        self.apply(Op::Ne, &[id, id])
    }

    /// For each part that can, whether it passes on a NaN that the statement has read.
    fn passed_on(&mut self, parts: &[ExprId]) -> HashMap<ExprId, ExprId> {
        use Op::{Copysign, Hypot, Max, Min, Powf, Powi};
        let mut passed = HashMap::new();
        for &id in parts {
            let expr = self.stencil.exprs[id].clone();
            let test = match expr {
                _ if !self.may_be_real(id) => None,
                Expr::Load(_) | Expr::Scalar(_) | Expr::Element(..) => Some(self.is_nan(id)),
                Expr::Select([test, yes, no]) => {
                    let never = self.add(Expr::Literal(Literal::Bool(false)));
                    let [yes, no] = [yes, no].map(|side| *passed.get(&side).unwrap_or(&never));
                    Some(self.add(Expr::Select([test, yes, no])))
                }
                _ => {
                    let operands = expr.operands();
                    let tests = operands.iter().filter_map(|operand| passed.get(operand).copied());
                    tests.reduce(|a, b| self.apply(Op::Or, &[a, b]))
                }
            };
            let Some(mut test) = test else { continue };
            // These can give a number for a NaN.
            if let Expr::Apply(Copysign | Hypot | Max | Min | Powf | Powi, _) = expr {
                let is_nan = self.is_nan(id);
                test = self.apply(Op::And, &[test, is_nan]);
            }
            passed.insert(id, test);
        }
        passed
    }
}
