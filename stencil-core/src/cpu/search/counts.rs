//! Splits a run-time level into a *count*, which differs between lanes, and a rest that they share.

use crate::geometry::Axis;
use crate::ids::ExprId;
use crate::oir::{Expr, Literal, Stencil};
use crate::scalar::{Op, ScalarType};
use crate::table::Ty;

/// Of all the numbers in a level together. No sum of a few small terms then wraps around.
const MOST_ADDED: u64 = 1 << 16;

/// The level is `count + offset`, and maybe `K`, unless some term is so large that a sum wraps around.
pub struct Counted {
    /// An `i32` or an `i64`.
    pub count: ExprId,
    /// The expression of `K`, if that is added.
    pub own: Option<ExprId>,
    pub offset: i64,
}

pub fn counted(stencil: &Stencil, level: ExprId) -> Counted {
    let exprs = &stencil.exprs;
    let uncast = |id: ExprId| match exprs[id] {
        Expr::Cast(inner) if stencil.types[exprs.ty(inner)] == Ty::Known(ScalarType::I32) => inner,
        _ => id,
    };
    let (mut split, mut room) =
        (Counted { count: uncast(level), own: None, offset: 0 }, MOST_ADDED);
    while let Expr::Apply(op @ (Op::Add | Op::Sub), terms) = &exprs[split.count] {
        let sign = if *op == Op::Add { 1 } else { -1 };
        let [first, second] = [terms[0], terms[1]].map(uncast);
        let mut takes = |term: ExprId| match exprs[term] {
            Expr::Literal(Literal::Integer(by)) if by.unsigned_abs() <= room => {
                (split.offset, room) = (split.offset + sign * by, room - by.unsigned_abs());
                true
            }
            Expr::Position(Axis::K) if sign > 0 && split.own.is_none() => {
                split.own = Some(term);
                true
            }
            _ => false,
        };
        split.count = match () {
            _ if takes(second) => first,
            _ if sign > 0 && takes(first) => second,
            _ => break,
        };
    }
    split
}
