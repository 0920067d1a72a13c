//! Gives a buffer to a statement that reads its own target at another point.
//!
//! Rewrite: `u = f(u[I + 1])` becomes `t = f(u[I + 1]); u = t`. The schedule then shrinks `t` to
//! the rows that are alive.

use super::Rewriter;
use crate::analysis::Nesting;
use crate::analysis::{Dependence, Hazard};
use crate::decisions::Mechanism;
use crate::ids::ExprId;
use crate::oir::{Action, Expr, Place, Statement};

pub fn buffer_updates_in_place(rewriter: &mut Rewriter) {
    rewriter.replace_statements(|rewriter, mut statement, nesting| {
        let Action::Store(target) = statement.action else { return vec![statement] };
        let mut statements = Vec::new();
        let mut settle = |value: ExprId| {
            if !conflicts(rewriter, value, &target, nesting) {
                return value;
            }
            let name = format!("new {}", rewriter.stencil.buffers[target.buffer].name);
            let buffer =
                rewriter.temporary(name, rewriter.ty(value), statement.space, nesting.loops.len());
            let action = Action::Store(Place::centre(buffer));
            statements.push(Statement { action, value, ..statement.clone() });
            rewriter.decisions.fire(
                Mechanism::Buffer,
                target.buffer,
                "its update reads other points of it",
            );
            rewriter.load(Place::centre(buffer))
        };
        let (value, target) = (settle(statement.value), target.map_positions(&mut settle));
        (statement.value, statement.action) = (value, Action::Store(target));
        statements.push(statement);
        statements
    });
}

fn conflicts(rewriter: &Rewriter, value: ExprId, target: &Place, nesting: &Nesting) -> bool {
    let stencil = &rewriter.stencil;
    stencil.exprs.reachable(&[value]).into_iter().any(|id| match stencil.exprs[id] {
        Expr::Load(read) if read.buffer == target.buffer => {
            let axes = stencil.buffers[read.buffer].axes;
            let dependence =
                Dependence::new(Hazard::WriteAfterRead, &read.access(), &target.access(), axes);
            !dependence.allows_one_loop(nesting.is_in_sweep())
        }
        _ => false,
    })
}
