//! Gives the last level of a sweep a sweep of its own, so that the others can share one loop.
//!
//! Pattern: a statement is not needed on the last level, and would read there what a field need not hold. So it is
//! with the upper diagonal of a tridiagonal solver. Condition: the sweep is short, and has no branch on data, loop or
//! fault; and its own temporaries stay on their level. Rewrite: two copies of the sweep part its levels.

use std::collections::HashMap;

use super::Rewriter;
use crate::analysis::{Sample, cost, footprint, samples};
use crate::compile::Options;
use crate::decisions::Mechanism;
use crate::geometry::{Axis, Interval};
use crate::ids::{BufferId, CondId};
use crate::oir::{Action, Expr, Node, Place, Statement, Stencil};
use crate::table::{Buffer, Cond, Direction, Role, Sweep};

/// The statements' origins must number them in order.
pub fn peel_last_levels(rewriter: &mut Rewriter, options: &Options) {
    let stencil = &rewriter.stencil;
    if !stencil.body.iter().any(|node| plain_sweep(stencil, node, options).is_some()) {
        return;
    }
    let footprint = footprint(stencil);
    let sample = Sample::new(&footprint, samples(&footprint).swap_remove(0));
    let mut body = Vec::new();
    for node in std::mem::take(&mut rewriter.stencil.body) {
        let found =
            plain_sweep(&rewriter.stencil, &node, options).and_then(|(sweep, statements)| {
                let (last, target) =
                    level_to_peel(&sample, &rewriter.stencil, sweep, &statements, options)?;
                Some((sweep, statements, last, target))
            });
        let Some((sweep, statements, last, target)) = found else {
            body.push(node);
            continue;
        };
        let last = onward_from(&sample, &mut rewriter.stencil, last, sweep.direction);
        let parts = [rewriter.stencil.conds.negate(last), last];
        body.extend(parts.map(|levels| copy(rewriter, sweep, &statements, levels)));
        rewriter.decisions.fire(Mechanism::Peel, target, "that level has no use for its value");
    }
    rewriter.stencil.body = body;
}

/// The node's parts, if it is a sweep that may be copied, and cheap enough to be one loop.
fn plain_sweep<'a>(
    stencil: &Stencil,
    node: &'a Node,
    options: &Options,
) -> Option<(Sweep, Vec<&'a Statement>)> {
    let Node::Sweep(sweep, body) = node else { return None };
    let stays = |place: &Place| {
        let Buffer { axes, role, .. } = stencil.buffers[place.buffer];
        let is_fresh = axes.has(Axis::K) || role == Role::Temporary { may_be_unassigned: false };
        !is_local(stencil, place.buffer) || is_fresh && !place.access().moves_along().has(Axis::K)
    };
    let is_plain = |statement: &Statement| {
        let is_static = |id| match stencil.exprs[id] {
            Expr::Test(cond) => stencil.conds.is_static(cond),
            _ => true,
        };
        matches!(statement.action, Action::Store(place) if place.is_centre())
            && stencil.conds.is_static(statement.context)
            && stencil.conds.is_static(statement.mask)
            && stencil.exprs.reachable(&statement.roots()).into_iter().all(is_static)
            && !stencil.can_fault(statement)
            && stencil.reads(statement).iter().all(stays)
    };
    let statements = Node::statements(body);
    let costs = statements.iter().map(|one| cost(stencil, &one.roots(), one.space));
    (body.iter().all(|node| matches!(node, Node::Statement(one) if is_plain(one)))
        && costs.fold(0, u32::saturating_add) <= options.most_loop_cost)
        .then_some((*sweep, statements))
}

/// Whether a buffer that an outermost sweep touches is declared within it.
fn is_local(stencil: &Stencil, buffer: BufferId) -> bool {
    stencil.declarations[buffer].depth > 0
}

/// The sweep's last level, and the target of a statement that cannot be given it.
fn level_to_peel(
    sample: &Sample,
    stencil: &Stencil,
    sweep: Sweep,
    statements: &[&Statement],
    options: &Options,
) -> Option<(i64, BufferId)> {
    let hull = |statement: &Statement| sample.points[statement.origin].hull();
    let levels = statements.iter().map(|one| hull(one)[Axis::K]);
    let Interval { start, end } = levels.fold(Interval::EMPTY, Interval::hull);
    let (last, others) = match sweep.direction {
        Direction::Forward => (end - 1, Interval::new(start, end - 1)),
        Direction::Backward => (start, Interval::new(start + 1, end)),
    };
    let needs_more = |statement: &Statement| {
        let points = hull(statement).with(Axis::K, Interval::point(last));
        !sample.has_halo_for(stencil, statement, &points)
    };
    let mut early = statements.iter().filter(|one| hull(one)[Axis::K] == others);
    let culprit = early.find(|one| others.len() > 1 && needs_more(one));
    let culprit = culprit.or(statements.first().filter(|_| options.peel_all))?;
    Some((last, culprit.target()?.buffer))
}

/// The condition that holds from a level on. It counts from the nearer end of the column.
fn onward_from(sample: &Sample, stencil: &mut Stencil, level: i64, direction: Direction) -> CondId {
    let lowest = level + i64::from(direction == Direction::Backward);
    let length = sample.geometry.lengths[Axis::K];
    let from_end = 2 * lowest > length;
    let bound = if from_end { lowest - length } else { lowest };
    let above = stencil.conds.add(Cond::AtLeast { axis: Axis::K, bound, from_end });
    match direction {
        Direction::Forward => above,
        Direction::Backward => stencil.conds.negate(above),
    }
}

/// The sweep on some of its levels, with temporaries of its own.
fn copy(rewriter: &mut Rewriter, sweep: Sweep, statements: &[&Statement], levels: CondId) -> Node {
    let mut locals = HashMap::new();
    let mut renamed = |stencil: &mut Stencil, old: BufferId| {
        *locals.entry(old).or_insert_with(|| {
            stencil.declarations.push(stencil.declarations[old]);
            stencil.buffers.push(stencil.buffers[old].clone())
        })
    };
    let body = statements.iter().map(|&statement| {
        let mut copy = statement.clone();
        rewriter.rewrite_statement(&mut copy, |rewriter, expr| match *expr {
            Expr::Load(place) if is_local(&rewriter.stencil, place.buffer) => {
                let buffer = renamed(&mut rewriter.stencil, place.buffer);
                Some(rewriter.load(Place { buffer, ..place }))
            }
            _ => None,
        });
        let stencil = &mut rewriter.stencil;
        match &mut copy.action {
            Action::Store(place) if is_local(stencil, place.buffer) => {
                place.buffer = renamed(stencil, place.buffer);
            }
            _ => copy.mask = stencil.conds.and(copy.mask, levels),
        }
        copy.context = stencil.conds.and(copy.context, levels);
        Node::Statement(copy)
    });
    let body = body.collect();
    Node::Sweep(Sweep { range: rewriter.stencil.conds.and(sweep.range, levels), ..sweep }, body)
}
