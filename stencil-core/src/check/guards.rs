//! Refuses to read at an offset what is only safe to compute where a branch on data is taken.
//!
//! A temporary that is declared in a branch has its value whichever way a neighbour's condition
//! went. A fault or a run-time loop, though, is guarded by that condition.

use std::collections::{HashMap, HashSet};

use proc_macro2::Span;

use super::axes::of_cond;
use super::replays::guard_checks_by_their_readers;
use super::{Hazard, Notes, name, reads};
use crate::errors::Errors;
use crate::front::types::Check;
use crate::ids::{BufferId, CondId, ExprId, SiteId};
use crate::oir::{Expr, Node, Stencil, walk};
use crate::table::{Conds, Ty};

/// A condition, and the check that it guards; or a run-time loop, for `None`.
type Guarded = (CondId, Option<ExprId>);
/// For each buffer, what its value depends on under the conditions around its declaration.
pub type Tainted = HashMap<BufferId, Vec<Guarded>>;

pub fn check(
    stencil: &mut Stencil,
    notes: &Notes,
    checks: &mut Vec<(Check, Span)>,
    errors: &mut Errors,
) {
    let (tainted, mut unguarded) = (tainted(stencil, notes), HashSet::new());
    let read = read_beyond_guards(stencil, &tainted).into_iter();
    let replayed = notes.replays.iter().filter(|one| one.needs_a_skipped_loop(stencil, &tainted));
    let found = read
        .map(|((cond, check), buffer, span)| (check.map(|id| (id, cond)), buffer, span))
        .chain(replayed.map(|replay| (None, replay.buffer, replay.span)));
    for (cause, buffer, span) in found {
        let what = match cause.map(|(id, cond)| (id, cond, &stencil.exprs[id])) {
            Some((id, cond, Expr::Checked { site, .. })) => {
                match (notes.hazards[site], stencil.types[stencil.exprs.ty(id)]) {
                    (Hazard::Fixed, _) => {
                        unguarded.insert((*site, cond));
                        continue;
                    }
                    (Hazard::Division, ty @ Ty::Generic(_)) => {
                        checks.push((Check::RealDivision(ty), span));
                        unguarded.insert((*site, cond));
                        continue;
                    }
                    (Hazard::Division, _) => "an integer division",
                    (Hazard::Power, _) => "an integer power",
                    (Hazard::Index, _) => "a run-time index",
                }
            }
            _ => "a run-time loop",
        };
        let name = name(stencil, buffer);
        let problem = format!(
            "`{name}` depends on {what} inside a branch on data, and is read at a neighbour, where that branch may not be taken"
        );
        let help = "compute it before the branch with a value for every point, as in `let q = if d != 0 { a / d } else { 0 };`";
        errors.at(span, problem, help);
    }
    guard_checks_by_their_readers(stencil, &notes.replays, &tainted);
    // These fail everywhere or nowhere, and their values are needed whichever way the neighbour went.
    drop_guards(stencil, |_, site, cond| unguarded.contains(&(site, cond)));
}

/// Takes some conjuncts out of the conditions under which checks are made.
pub fn drop_guards(stencil: &mut Stencil, is_dropped: impl Fn(&Conds, SiteId, CondId) -> bool) {
    let roots = stencil.statements().into_iter().flat_map(|statement| statement.roots());
    for id in stencil.exprs.reachable(&Vec::from_iter(roots)) {
        let Expr::Checked { context, site, .. } = &mut stencil.exprs[id] else { continue };
        let (dropped, kept): (Vec<_>, Vec<_>) = (stencil.conds.conjuncts(*context).into_iter())
            .partition(|&cond| is_dropped(&stencil.conds, *site, cond));
        if !dropped.is_empty() {
            *context = stencil.conds.all(kept);
        }
    }
}

pub fn tainted(stencil: &Stencil, notes: &Notes) -> Tainted {
    let data = |cond| stencil.conds.data_conjuncts(cond);
    let mut tainted = Tainted::new();
    let mut statements = Vec::new();
    walk(&stencil.body, &mut |statement, around| {
        for node in around {
            if let Node::Repeat(repeat, _) = node {
                let guards = || {
                    data(notes.contexts[repeat.active])
                        .into_iter()
                        .map(|cond| (cond, None))
                        .collect()
                };
                tainted.entry(repeat.active).or_insert_with(guards);
            }
        }
        let parts = stencil.exprs.reachable(&statement.roots()).into_iter();
        let own = parts.flat_map(|id| match stencil.exprs[id] {
            Expr::Checked { context, .. } => {
                data(context).into_iter().map(|cond| (cond, Some(id))).collect()
            }
            _ => Vec::new(),
        });
        statements.push((statement.target(), own.collect::<Vec<_>>(), reads(stencil, statement)));
    });

    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for (target, own, reads) in &statements {
            let Some(target) = target.map(|place| place.buffer) else { continue };
            let around = data(notes.contexts[target]);
            let inherited =
                reads.iter().filter_map(|(read, _)| tainted.get(&read.buffer)).flatten();
            let mut all: Vec<_> =
                inherited.chain(own).filter(|(cond, _)| around.contains(cond)).copied().collect();
            let known = tainted.entry(target).or_default();
            all.extend(&*known);
            all.sort_unstable();
            all.dedup();
            has_grown |= all.len() > known.len();
            *known = all;
        }
    }
    tainted
}

pub fn read_beyond_guards(stencil: &Stencil, tainted: &Tainted) -> Vec<(Guarded, BufferId, Span)> {
    let mut found = Vec::new();
    let all = stencil.statements().into_iter().flat_map(|statement| reads(stencil, statement));
    for (read, span) in all.filter(|(read, _)| !read.is_centre()) {
        let guarded = tainted.get(&read.buffer).into_iter().flatten();
        let differs = |&&(cond, _): &&Guarded| {
            !(of_cond(stencil, cond) & read.access().moves_along()).is_empty()
        };
        found.extend(guarded.filter(differs).map(|&guarded| (guarded, read.buffer, span)));
    }
    found
}
