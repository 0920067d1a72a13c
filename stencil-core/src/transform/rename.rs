//! Gives each value of a temporary its own name, so that it has its own extent and storage.
//!
//! Pattern: a temporary is assigned again. Condition: at every point, and not in a loop that it
//! outlives. Rewrite: the statement and all later ones use a new temporary.

use std::collections::HashMap;

use super::Rewriter;
use crate::ids::{BufferId, CondId};
use crate::oir::{Action, Expr, Place};

pub fn rename_temporaries(rewriter: &mut Rewriter) {
    let mut names: HashMap<BufferId, BufferId> = HashMap::new();
    rewriter.replace_statements(|rewriter, mut statement, nesting| {
        rewriter.rewrite_statement(&mut statement, |rewriter, expr| match *expr {
            Expr::Load(place) => {
                Some(rewriter.load(Place { buffer: *names.get(&place.buffer)?, ..place }))
            }
            _ => None,
        });
        let (original, replaces_all) = match statement.action {
            Action::Store(place) => {
                (place.buffer, place.is_centre() && statement.mask == CondId::TRUE)
            }
            Action::Fold { target, .. } => (target, false),
            Action::Assert { .. } => return [statement],
        };
        let stencil = &rewriter.stencil;
        let is_local = stencil.declarations[original].depth == nesting.loops.len();
        let may_rename = replaces_all && is_local && rewriter.is_free(original);
        let name = names.entry(original).and_modify(|name| {
            if may_rename {
                let text = rewriter.stencil.buffers[original].name.clone();
                *name = rewriter.stencil.add_temporary_like(original, text);
            }
        });
        if let Action::Store(Place { buffer, .. }) | Action::Fold { target: buffer, .. } =
            &mut statement.action
        {
            *buffer = *name.or_insert(original);
        }
        [statement]
    });
}
