//! Turns branches on data into selects, which vector lanes can take independently.
//!
//! Pattern: `x = v where m`. Rewrite: `x = select(m, v, x)`, wherever `m` may hold. It is always
//! legal, as expressions are total and the statement was computed on those points anyway.

use std::collections::{HashMap, HashSet};

use super::Rewriter;
use crate::ids::{CondId, ExprId};
use crate::oir::{Action, Expr, Place};
use crate::scalar::{Op, ScalarType};
use crate::table::{Cond, Footprint, Ty};

pub fn branches_to_selects(rewriter: &mut Rewriter, footprint: &Footprint) {
    // A mask behind a short circuit has fewer points than its readers, so it cannot join them.
    for read in footprint.steps.values().flat_map(|step| &step.reads) {
        rewriter.stencil.declarations[read.access.buffer].is_pinned |= read.cut != CondId::TRUE;
    }
    let (mut tests, mut stored) = (Tests::default(), HashSet::new());
    rewriter.replace_statements(|rewriter, mut statement, nesting| {
        for active in nesting.loops.iter().filter_map(|around| around.active) {
            rewriter.stencil.declarations[active].is_pinned = true;
        }
        rewriter.rewrite_statement(&mut statement, |rewriter, expr| tests.expand(rewriter, expr));
        let conds = &mut rewriter.stencil.conds;
        let data = conds.data_conjuncts(statement.mask);
        let data = conds.all(data);
        statement.mask = conds.possibly(statement.mask, true);

        if let Action::Store(place) = statement.action {
            let is_first = stored.insert(place.buffer)
                && rewriter.stencil.buffers[place.buffer].role.is_temporary()
                && rewriter.stencil.declarations[place.buffer].depth == nesting.loops.len();
            if data != CondId::TRUE && !is_first {
                let (test, old) = (tests.value(rewriter, data), rewriter.load(place));
                let select = Expr::Select([test, statement.value, old]);
                statement.value = rewriter.add(select, rewriter.ty(old));
            }
        }
        (statement.mask != CondId::FALSE).then_some(statement)
    });
}

/// Conditions as expressions, in which masks are ordinary loads.
#[derive(Default)]
struct Tests(HashMap<CondId, ExprId>);

impl Tests {
    fn expand(&mut self, rewriter: &mut Rewriter, expr: &Expr) -> Option<ExprId> {
        match *expr {
            Expr::Test(cond) => Some(self.value(rewriter, cond)),
            Expr::Checked { value, fails, context, site } if context != CondId::TRUE => {
                let reached = self.value(rewriter, context);
                let fails = rewriter.apply(Op::And, &[reached, fails]);
                let checked = Expr::Checked { value, fails, context: CondId::TRUE, site };
                Some(rewriter.add(checked, rewriter.ty(value)))
            }
            _ => None,
        }
    }

    fn value(&mut self, rewriter: &mut Rewriter, cond: CondId) -> ExprId {
        if let Some(&known) = self.0.get(&cond) {
            return known;
        }
        let is_static = rewriter.stencil.conds.is_static(cond);
        let value = match rewriter.stencil.conds[cond] {
            Cond::Data(mask) => rewriter.load(Place::centre(mask)),
            Cond::Not(inner) if !is_static => {
                let inner = self.value(rewriter, inner);
                rewriter.apply(Op::Not, &[inner])
            }
            Cond::And(a, b) if !is_static => {
                let operands = [a, b].map(|operand| self.value(rewriter, operand));
                rewriter.apply(Op::And, &operands)
            }
            _ => rewriter.add(Expr::Test(cond), Ty::Known(ScalarType::Bool)),
        };
        self.0.insert(cond, value);
        value
    }
}
