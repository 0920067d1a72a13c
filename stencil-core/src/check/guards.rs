//! Refuses to read at an offset what is only safe to compute where a branch on data is taken.
//!
//! A temporary that is declared in a branch has its value whichever way a neighbour's condition
//! went. A fault or a run-time loop, though, is guarded by that condition.

use std::collections::{HashMap, HashSet};

use proc_macro2::Span;

use super::axes::of_cond;
use super::{Hazard, Notes, Replayed, name, reads};
use crate::errors::Errors;
use crate::front::types::Check;
use crate::ids::{BufferId, CondId, ExprId};
use crate::oir::{Expr, Node, Place, Stencil, walk};
use crate::table::{Cond, Ty};

/// A condition, and the check that it guards; or a run-time loop, for `None`.
type Guarded = (CondId, Option<ExprId>);
/// With the buffer that is read at a neighbour, and that read.
type Finding = (Guarded, BufferId, Span);

pub fn check(
    stencil: &mut Stencil,
    notes: &Notes,
    checks: &mut Vec<(Check, Span)>,
    errors: &mut Errors,
) {
    let mut unguarded = HashSet::new();
    for ((_, cause), buffer, span) in read_beyond_guards(stencil, notes) {
        let what = match cause.map(|id| (id, &stencil.exprs[id])) {
            Some((id, Expr::Checked { site, .. })) => {
                match (notes.hazards[site], stencil.types[stencil.exprs.ty(id)]) {
                    (Hazard::Fixed, _) => {
                        unguarded.insert(id);
                        continue;
                    }
                    (Hazard::Division, ty @ Ty::Generic(_)) => {
                        checks.push((Check::RealDivision(ty), span));
                        unguarded.insert(id);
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
    // These fail everywhere or nowhere, and their guards would ask for halo.
    for id in unguarded {
        if let Expr::Checked { context, .. } = &mut stencil.exprs[id] {
            *context = CondId::TRUE;
        }
    }
}

pub fn read_beyond_guards(stencil: &Stencil, notes: &Notes) -> Vec<Finding> {
    let data = |cond| stencil.conds.data_conjuncts(cond);
    let mut tainted: HashMap<BufferId, Vec<Guarded>> = HashMap::new();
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

    let mut found = Vec::new();
    for &(read, span) in
        statements.iter().flat_map(|(_, _, reads)| reads).filter(|(read, _)| !read.is_centre())
    {
        let guarded = tainted.get(&read.buffer).into_iter().flatten();
        let differs = |&&(cond, _): &&Guarded| {
            !(of_cond(stencil, cond) & read.access().moves_along()).is_empty()
        };
        found.extend(guarded.filter(differs).map(|&guarded| (guarded, read.buffer, span)));
    }
    for replay in &notes.replays {
        let guarded = tainted.get(&replay.buffer).into_iter().flatten();
        let moved = guarded.filter(|(cond, _)| has_moved(stencil, replay, *cond));
        let (checks, loops): (Vec<_>, Vec<_>) = moved
            .map(|&guarded| (guarded, replay.buffer, replay.span))
            .partition(|((_, check), ..)| check.is_some());
        let copied = in_copy(stencil, replay, &[&checks[..], &found].concat());
        found.extend(loops.into_iter().chain(copied));
    }
    found
}

/// The copies of those checks, which have their sites.
fn in_copy(stencil: &Stencil, replay: &Replayed, originals: &[Finding]) -> Vec<Finding> {
    if originals.is_empty() {
        return Vec::new();
    }
    let site = |id: ExprId| match stencil.exprs[id] {
        Expr::Checked { site, .. } => Some(site),
        _ => None,
    };
    let is_copy = |place: Place| replay.copies.values().any(|&copy| copy == place.buffer);
    let copies = stencil.statements().into_iter().filter(|one| one.target().is_some_and(is_copy));
    let parts = stencil.exprs.reachable(&Vec::from_iter(copies.flat_map(|one| one.roots())));
    let found = parts.into_iter().filter_map(|id| {
        let own = Some(site(id)?);
        let &((cond, _), buffer, span) =
            originals.iter().find(|((_, check), ..)| check.and_then(site) == own)?;
        Some(((cond, Some(id)), buffer, span))
    });
    found.collect()
}

/// Whether the copy asks a condition at the neighbour. One from outside the statement stays with the reader.
fn has_moved(stencil: &Stencil, replay: &Replayed, cond: CondId) -> bool {
    let is_outer =
        |leaf: &Cond| matches!(leaf, Cond::Data(mask) if !replay.copies.contains_key(mask));
    !stencil.conds.leaves(cond).iter().any(is_outer)
        && !(of_cond(stencil, cond) & replay.along).is_empty()
}
