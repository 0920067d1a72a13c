//! Holds the copies that a loop makes of a statement's parts to the rule of [`super::guards`].
//!
//! A copy asks the statement's own conditions at the neighbour. But a value that is declared in a branch
//! is needed there whichever way the neighbour went.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use proc_macro2::Span;

use super::guards::{Tainted, drop_guards};
use crate::geometry::Axes;
use crate::ids::{BufferId, CondId, SiteId};
use crate::oir::{Expr, Statement, Stencil};

/// A read at an offset, which a loop has answered with a copy of the statements behind it.
pub struct Replayed {
    pub buffer: BufferId,
    pub along: Axes,
    /// The copy of each buffer that they assign, masks included.
    pub copies: HashMap<BufferId, BufferId>,
    pub span: Span,
}

/// A copy serves one reader, so its checks can do with that reader's conditions, which they have already.
pub fn guard_checks_by_their_readers(
    stencil: &mut Stencil,
    replays: &[Replayed],
    tainted: &Tainted,
) {
    // A copy has the site of its original, and a condition is known by its masks.
    let mut dropped: HashSet<(SiteId, Vec<BufferId>)> = HashSet::new();
    for replay in replays {
        let guarded = tainted.get(&replay.buffer).into_iter().flatten();
        let own = guarded.filter_map(|&(cond, check)| match stencil.exprs[check?] {
            Expr::Checked { site, .. } => Some((site, Vec::from_iter(stencil.conds.masks(cond)))),
            _ => None,
        });
        // Those dropped so far may have been copied again.
        let copied = own.chain(dropped.iter().cloned()).filter_map(|(site, masks)| {
            let copies = masks.iter().map(|mask| replay.copies.get(mask).copied());
            Some((site, copies.collect::<Option<_>>()?))
        });
        dropped.extend(Vec::from_iter(copied));
    }
    drop_guards(stencil, |conds, site, cond| {
        dropped.contains(&(site, Vec::from_iter(conds.masks(cond))))
    });
}

impl Replayed {
    /// Whether the value depends on a run-time loop that the neighbour may skip. That cannot just run there, as
    /// it might never end.
    pub fn needs_a_skipped_loop(&self, stencil: &Stencil, tainted: &Tainted) -> bool {
        let guarded = tainted.get(&self.buffer).into_iter().flatten();
        let differing = LazyCell::new(|| self.differing(stencil));
        guarded.filter(|(_, check)| check.is_none()).any(|&(cond, _)| {
            // One from outside the statement stays with the reader.
            stencil.conds.masks(cond).all(|mask| self.copies.contains_key(&mask))
                && self.may_differ(stencil, cond, &differing)
        })
    }

    /// The copied buffers that may have another value at the neighbour. Their axes do not tell, as all that a
    /// sweep assigns has `K`.
    fn differing(&self, stencil: &Stencil) -> HashSet<BufferId> {
        let mut found = HashSet::new();
        loop {
            let targets = stencil.statements().into_iter().filter_map(|statement| {
                let target = statement.target()?.buffer;
                let is_open = self.copies.contains_key(&target) && !found.contains(&target);
                (is_open && self.reads_what_differs(stencil, statement, &found)).then_some(target)
            });
            let targets = Vec::from_iter(targets);
            if targets.is_empty() {
                return found;
            }
            found.extend(targets);
        }
    }

    fn reads_what_differs(
        &self,
        stencil: &Stencil,
        statement: &Statement,
        differing: &HashSet<BufferId>,
    ) -> bool {
        let differs = |id| match stencil.exprs[id] {
            Expr::Load(place) if self.copies.contains_key(&place.buffer) => {
                differing.contains(&place.buffer)
            }
            Expr::Load(place) => !(stencil.buffers[place.buffer].axes & self.along).is_empty(),
            Expr::Position(axis) => self.along.has(axis),
            Expr::Test(cond) => self.may_differ(stencil, cond, differing),
            _ => false,
        };
        self.may_differ(stencil, statement.mask, differing)
            || stencil.exprs.reachable(&statement.roots()).into_iter().any(differs)
    }

    fn may_differ(&self, stencil: &Stencil, cond: CondId, differing: &HashSet<BufferId>) -> bool {
        let of_mask = |mask| if differing.contains(&mask) { self.along } else { Axes::NONE };
        !(stencil.conds.axes(cond, of_mask) & self.along).is_empty()
    }
}
