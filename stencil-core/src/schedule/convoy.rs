//! Makes one kernel of a march along J that is no chain. Its loops take each row in turn.
//!
//! Pattern: a march of loops along I within one level, none of them in a sweep.
//! Condition: they are few, one runs on all levels, and one reads a horizontal neighbour. Otherwise the
//! run time may find better, in sequences and joined rows.
//! Rewrite: the march advances a row at a time, without a call for each loop. Each loop keeps its own
//! points, so it may have regions, checks and outputs.

use super::Members;
use super::rows::RowMarch;
use crate::decisions::Mechanism;
use crate::geometry::{Axes, Axis};
use crate::ids::CondId;
use crate::oir::Stencil;
use crate::table::{Schedule, Stage, Work};
use crate::transform::Rewriter;

/// More would take LLVM long, and push each other's rows out of the first cache.
const MOST_LOOPS: usize = 16;

pub fn form_convoys(
    rewriter: &mut Rewriter,
    members: &Members,
    marches: Vec<RowMarch>,
    schedule: &mut Schedule,
) {
    let masks: Vec<_> = rewriter.stencil.statements().iter().map(|one| one.mask).collect();
    for RowMarch { leads: march, is_within_levels } in marches {
        let stages = Vec::from_iter(march.iter().map(|&(id, _)| &schedule.stages[id]));
        let subject = stages.iter().rev().find_map(|stage| stage.writes.last());
        let is_chain = stages.iter().any(|stage| stage.feeds.is_some());
        let Some(subject) = subject.filter(|_| !is_chain) else { continue };
        let masks = march.iter().filter_map(|&(id, _)| Some(masks[*members[id].last()?]));
        match check(&rewriter.stencil, &stages, masks, is_within_levels) {
            Err(reason) => rewriter.decisions.decline(Mechanism::Convoy, subject.buffer, reason),
            Ok(()) => {
                let reason = format!("{} loops in one kernel", march.len());
                rewriter.decisions.fire(Mechanism::Convoy, subject.buffer, reason);
                schedule.convoys.push(march);
            }
        }
    }
}

fn check(
    stencil: &Stencil,
    stages: &[&Stage],
    mut masks: impl Iterator<Item = CondId>,
    is_within_levels: bool,
) -> Result<(), &'static str> {
    let space = if is_within_levels { Axes::IJK } else { Axes::IJK - Axes::K };
    let mut reads = stages.iter().flat_map(|stage| &stage.reads);
    if stages.iter().any(|stage| stage.is_swept) {
        Err("it is part of a sweep")
    } else if stages.iter().any(|stage| stage.work != Work::Kernel || stage.space != space) {
        Err("a loop is a reduction or a search, or has other axes")
    } else if masks.all(|mask| stencil.conds.axes(mask, |_| Axes::IJK).has(Axis::K)) {
        Err("its loops have levels of their own")
    } else if reads.all(|read| (read.moves_along() - Axes::K).is_empty()) {
        Err("without neighbours, its rows may be joined")
    } else if stages.len() > MOST_LOOPS {
        Err("it has too many loops")
    } else {
        Ok(())
    }
}
