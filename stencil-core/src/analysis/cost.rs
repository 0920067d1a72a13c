//! What evaluating expressions costs.

use std::collections::HashSet;

use crate::geometry::{Axes, Axis};
use crate::ids::ExprId;
use crate::oir::{Expr, Index, Stencil};
use crate::scalar::Op;

/// The longest chain of operations that a processor overlaps well with the next points'.
pub const OVERLAPPED_CYCLES: u32 = 45;
/// Roughly, how many points share what is computed once for a row.
const ROW: u32 = 32;

/// Roughly, the additions for each point that `roots` are worth in a loop over `space`.
pub fn cost(stencil: &Stencil, roots: &[ExprId], space: Axes) -> u32 {
    let nodes = stencil.exprs.reachable(roots);
    let varying = varying(stencil, &nodes, space.first());
    let total = |varies: bool| -> u32 {
        let chosen = nodes.iter().filter(|id| varying.contains(id) == varies);
        chosen.map(|&id| stencil.exprs[id].cost()).sum()
    };
    total(true) + total(false) / ROW
}

/// Roughly, in cycles.
pub fn latency(expr: &Expr) -> u32 {
    match expr {
        Expr::Apply(Op::Add | Op::Sub | Op::Mul, _) => 3,
        Expr::Apply(..) | Expr::Select(_) | Expr::Cast(_) => 3 * expr.cost() / 2,
        _ => 0,
    }
}

/// Those of `nodes` that change along a row. The nodes come after their operands.
pub fn varying(stencil: &Stencil, nodes: &[ExprId], row: Option<Axis>) -> HashSet<ExprId> {
    let mut varying = HashSet::new();
    for &id in nodes {
        let expr = &stencil.exprs[id];
        let varies = row.is_none_or(|row| match *expr {
            Expr::Load(place) => {
                stencil.buffers[place.buffer].axes.has(row)
                    && matches!(place.index[row], Index::Offset(_))
            }
            Expr::Position(axis) => axis == row,
            Expr::Test(cond) => stencil.conds.axes(cond, |_| Axes::IJK).has(row),
            _ => false,
        });
        if varies || expr.operands().iter().any(|operand| varying.contains(operand)) {
            varying.insert(id);
        }
    }
    varying
}
