//! Removes statements that no parameter, result or assertion depends on, and loops left empty.

use std::collections::HashSet;

use super::Rewriter;
use crate::analysis::Graph;
use crate::analysis::Nesting;
use crate::decisions::Mechanism;

pub fn prune_unused(rewriter: &mut Rewriter) {
    let stencil = &rewriter.stencil;
    let (graph, statements) = (Graph::new(stencil), stencil.statements());
    let nestings = Nesting::of_statements(&stencil.body);
    let has_effect = |&number: &usize| {
        let target = statements[number].target();
        target.is_none_or(|place| !stencil.buffers[place.buffer].role.is_temporary())
    };
    let mut pending: Vec<_> = (0..statements.len()).filter(has_effect).collect();
    let (mut is_used, mut needed) = (vec![false; statements.len()], HashSet::new());
    while let Some(number) = pending.pop() {
        is_used[number] = true;
        let reads = stencil.reads(statements[number]).into_iter().map(|place| place.buffer);
        let masks = nestings[number].loops.iter().filter_map(|around| around.active);
        for buffer in reads.chain(masks).filter(|&buffer| needed.insert(buffer)) {
            pending.extend(graph.writers(buffer));
        }
    }
    rewriter.replace_statements(|rewriter, statement, nesting| {
        if let (false, Some(place)) = (is_used[nesting.number], statement.target()) {
            rewriter.decisions.fire(Mechanism::Prune, place.buffer, "nothing reads it");
        }
        is_used[nesting.number].then_some(statement)
    });
}
