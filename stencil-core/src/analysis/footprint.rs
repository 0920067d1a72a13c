//! Reduces OIR to what each statement reads and writes.

use std::collections::HashSet;

use crate::ids::CondId;
use crate::oir::{Action, Expr, Statement, Stencil};
use crate::table::{Access, Cond, Conds, Effect, Footprint, Node, Read, Step};

/// The statements' origins must number them in order.
pub fn footprint(stencil: &Stencil) -> Footprint {
    let mut conds = stencil.conds.clone();
    let statements = stencil.statements().into_iter();
    let steps = statements.map(|statement| step(stencil, statement, &mut conds));
    Footprint {
        name: stencil.name.clone(),
        axes: stencil.axes,
        staggered: stencil.staggered,
        fields: stencil.fields.clone(),
        buffers: stencil.buffers.clone(),
        steps: steps.collect(),
        conds,
        body: Node::flat_map(&stencil.body, &mut |statement| [statement.origin]),
        repeats: stencil.repeats,
    }
}

fn step(stencil: &Stencil, statement: &Statement, conds: &mut Conds) -> Step {
    let everywhere = |access| Read { access, cut: CondId::TRUE };
    let mut reads = Vec::new();
    // The statement's points are cut by each static conjunct already.
    for conjunct in conds.data_conjuncts(statement.mask) {
        read_condition(conds, conjunct, &mut reads);
    }
    for id in stencil.exprs.reachable(&statement.roots()) {
        match stencil.exprs[id] {
            Expr::Load(place) => reads.push(everywhere(place.access())),
            Expr::Test(cond) | Expr::Checked { context: cond, .. } => {
                read_condition(conds, cond, &mut reads);
            }
            _ => {}
        }
    }
    let effect = match &statement.action {
        Action::Store(place) => Effect::Store(place.access()),
        Action::Fold { target, axis, .. } => Effect::Fold(*target, *axis),
        Action::Assert { shown } => {
            reads.extend(shown.iter().copied().map(Access::centre).map(everywhere));
            Effect::Assert
        }
    };
    let mut seen = HashSet::new();
    reads.retain(|&read| seen.insert(read));
    Step { space: statement.space, mask: statement.mask, context: statement.context, effect, reads }
}

/// Reads each mask of a condition where short-circuiting may reach it.
fn read_condition(conds: &mut Conds, cond: CondId, reads: &mut Vec<Read>) {
    let mut pending = vec![(cond, CondId::TRUE)];
    while let Some((cond, cut)) = pending.pop() {
        match conds[cond] {
            _ if conds.is_static(cond) => {}
            Cond::Data(mask) => reads.push(Read { access: Access::centre(mask), cut }),
            Cond::Not(inner) => pending.push((inner, cut)),
            Cond::And(first, second) => {
                let reached = conds.possibly(first, true);
                pending.extend([(second, conds.and(cut, reached)), (first, cut)]);
            }
            _ => {}
        }
    }
}
