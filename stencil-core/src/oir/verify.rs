//! Checks what every pass may assume of OIR, and must keep:
//!
//! - operands come before their users, and have the types that their operation takes;
//! - a stored value has its target's type;
//! - an access moves only along axes that its buffer has;
//! - a statement has every axis of its target, and of what it reads at a fixed offset;
//! - only parameters marked as assigned are stored to, and off centre only along K in a sweep;
//! - sweeps do not nest.

use super::{Action, Expr, Index, Node, Place, Printer, Statement, Stencil, is_in_sweep, walk};
use crate::geometry::{Axes, Axis};
use crate::ids::ExprId;
use crate::scalar::ScalarType;
use crate::table::Ty;

/// Describes the first statement that is malformed.
pub fn verify(stencil: &Stencil) -> Result<(), String> {
    let mut verdict = Ok(());
    walk(&stencil.body, &mut |statement, around| {
        if let (Ok(()), Err(problem)) = (&verdict, check(stencil, statement, around)) {
            verdict = Err(format!("{problem} in `{}`", Printer::new(stencil).statement(statement)));
        }
    });
    verdict
}

fn require(holds: bool, problem: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(problem)
}

fn check(stencil: &Stencil, statement: &Statement, around: &[&Node]) -> Result<(), &'static str> {
    let sweeps = around.iter().filter(|node| matches!(node, Node::Sweep(..)));
    require(sweeps.count() <= 1, "nested sweeps")?;
    for id in stencil.exprs.reachable(&statement.roots()) {
        check_expr(stencil, id)?;
    }
    for place in stencil.reads(statement).iter().chain(&statement.target()) {
        check_place(stencil, statement, place)?;
    }
    if let Action::Store(place) = &statement.action {
        let buffer = &stencil.buffers[place.buffer];
        let stored = stencil.types[stencil.exprs.ty(statement.value)];
        require(stored == buffer.ty, "a value of another type than its target")?;
        let is_assigned = buffer.role.field().is_none_or(|field| stencil.fields[field].assigned);
        require(is_assigned, "a store to an input")?;
        let may_move = if is_in_sweep(around) { Axes::K } else { Axes::NONE };
        require((place.access().moves_along() - may_move).is_empty(), "a store off centre")?;
    }
    Ok(())
}

fn check_place(
    stencil: &Stencil,
    statement: &Statement,
    place: &Place,
) -> Result<(), &'static str> {
    let axes = stencil.buffers[place.buffer].axes;
    Axis::ALL.into_iter().try_for_each(|axis| match place.index[axis] {
        index if !axes.has(axis) => require(index == Index::Offset(0), "a move along no axis"),
        Index::Offset(_) => require(statement.space.has(axis), "an access along no loop"),
        Index::At { .. } => Ok(()),
    })
}

fn check_expr(stencil: &Stencil, id: ExprId) -> Result<(), &'static str> {
    let ty = |id: ExprId| stencil.types[stencil.exprs.ty(id)];
    let is = |id: ExprId, wanted: ScalarType| ty(id) == Ty::Known(wanted);
    let expr = &stencil.exprs[id];
    require(expr.operands().iter().all(|&operand| operand < id), "an operand after its user")?;
    let is_well_typed = match expr {
        Expr::Literal(_) | Expr::Cast(_) => true,
        Expr::Scalar(scalar) => ty(id) == stencil.types[stencil.scalars[*scalar].ty],
        Expr::Position(_) | Expr::Length(_) | Expr::TableLength(_) => is(id, ScalarType::I32),
        Expr::Load(place) => {
            ty(id) == stencil.buffers[place.buffer].ty
                && place.positions().all(|at| is(at, ScalarType::I64))
        }
        Expr::Inside(_, _, at) => is(id, ScalarType::Bool) && is(*at, ScalarType::I64),
        Expr::Element(table, at) => {
            ty(id) == stencil.types[stencil.tables[*table].ty] && is(*at, ScalarType::I64)
        }
        Expr::Apply(op, operands) => {
            let expected = |fixed: Option<ScalarType>| fixed.map_or(ty(operands[0]), Ty::Known);
            let mut pairs = operands.iter().zip(op.operands());
            operands.len() == op.operands().len()
                && ty(id) == expected(op.result())
                && pairs.all(|(&operand, &fixed)| ty(operand) == expected(fixed))
        }
        Expr::Select([test, a, b]) => {
            is(*test, ScalarType::Bool) && ty(*a) == ty(id) && ty(*b) == ty(id)
        }
        Expr::Test(_) => is(id, ScalarType::Bool),
        Expr::Checked { value, fails, .. } => ty(*value) == ty(id) && is(*fails, ScalarType::Bool),
    };
    require(is_well_typed, "mismatched types")
}
