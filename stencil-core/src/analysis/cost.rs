//! What evaluating expressions costs.

use std::collections::HashSet;

use crate::geometry::Axes;
use crate::ids::ExprId;
use crate::oir::{Expr, Index, Stencil};

/// Roughly, how many points share what is computed once for a row.
const ROW: u32 = 32;

/// Roughly, the additions for each point that `roots` are worth in a loop over `space`.
pub fn cost(stencil: &Stencil, roots: &[ExprId], space: Axes) -> u32 {
    let (mut varying, mut for_point, mut for_row) = (HashSet::new(), 0, 0);
    for id in stencil.exprs.reachable(roots) {
        let expr = &stencil.exprs[id];
        let varies = space.first().is_none_or(|row| match *expr {
            Expr::Load(place) => {
                stencil.buffers[place.buffer].axes.has(row)
                    && matches!(place.index[row], Index::Offset(_))
            }
            Expr::Position(axis) => axis == row,
            Expr::Test(_) => true,
            _ => false,
        });
        if varies || expr.operands().iter().any(|operand| varying.contains(operand)) {
            varying.insert(id);
            for_point += expr.cost();
        } else {
            for_row += expr.cost();
        }
    }
    for_point + for_row / ROW
}
