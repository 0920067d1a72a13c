//! Stores the branches of a region test straight to the parameter that they are for.
//!
//! Pattern: `t = a where r; t = b where !r; x = f(t)`, which `x = f(if r { a } else { b })` leaves.
//! Rewrite: `x = f(a) where r; x = f(b) where !r`, so the interior is one loop. Condition: the
//! regions part all points, and `x` is read only at the point that is stored.

use super::Rewriter;
use crate::analysis::{Graph, Nesting, cost};
use crate::decisions::Mechanism;
use crate::ids::{BufferId, CondId};
use crate::oir::{Action, Expr, Place, Statement};
use crate::scalar::ScalarType;
use crate::table::{Conds, Ty};

/// Each region gets a copy of the reader, so both are bounded.
const MOST_REGIONS: usize = 5;
const MOST_COST: u32 = 40;

pub fn store_regions_directly(rewriter: &mut Rewriter) {
    if rewriter.stencil.statements().iter().all(|statement| statement.mask == CondId::TRUE) {
        return;
    }
    let (graph, nestings) =
        (Graph::new(&rewriter.stencil), Nesting::of_statements(&rewriter.stencil.body));
    let statements: Vec<_> = rewriter.stencil.statements().into_iter().cloned().collect();
    let mut replacements: Vec<_> =
        statements.iter().map(|statement| vec![statement.clone()]).collect();
    let matcher = Matcher { graph: &graph, statements: &statements, nestings: &nestings };
    for (number, reader) in statements.iter().enumerate() {
        let reads = rewriter.stencil.reads(reader);
        let mut buffers = reads.iter().map(|read| read.buffer);
        let Some(buffer) = buffers.find(|&buffer| matcher.applies(rewriter, buffer, number)) else {
            continue;
        };
        let copies = graph.writers(buffer).iter().map(|&writer| {
            replacements[writer].clear();
            in_region(rewriter, reader, buffer, &statements[writer])
        });
        replacements[number] = copies.collect();
        let target = reader.target().map_or(buffer, |place| place.buffer);
        rewriter.decisions.fire(Mechanism::Regions, target, "each region stores its own value");
    }
    rewriter.replace_statements(|_, _, nesting| std::mem::take(&mut replacements[nesting.number]));
}

fn in_region(
    rewriter: &mut Rewriter,
    reader: &Statement,
    buffer: BufferId,
    writer: &Statement,
) -> Statement {
    let (mut copy, load) = (reader.clone(), Expr::Load(Place::centre(buffer)));
    rewriter.rewrite_statement(&mut copy, |_, expr| (*expr == load).then_some(writer.value));
    let conds = &mut rewriter.stencil.conds;
    (copy.mask, copy.context) =
        (conds.and(copy.mask, writer.mask), conds.and(copy.context, writer.mask));
    copy
}

struct Matcher<'a> {
    graph: &'a Graph,
    statements: &'a [Statement],
    nestings: &'a [Nesting],
}

impl Matcher<'_> {
    fn applies(&self, rewriter: &mut Rewriter, buffer: BufferId, number: usize) -> bool {
        let (stencil, reader, writers) =
            (&rewriter.stencil, &self.statements[number], self.graph.writers(buffer));
        let Action::Store(target) = reader.action else { return false };
        let is_sole_reader =
            matches!(self.graph.readers(buffer), [(_, read)] if read.moves_along().is_empty());
        let is_candidate = (2..=MOST_REGIONS).contains(&writers.len())
            && is_sole_reader
            && rewriter.is_free(buffer)
            && stencil.buffers[buffer].ty != Ty::Known(ScalarType::Bool)
            && stencil.buffers[target.buffer].role.field().is_some()
            && target.is_centre()
            && cost(stencil, &[reader.value], reader.space) <= MOST_COST;
        let stays_at_its_point = |read: &Place| read.buffer != target.buffer || read.is_centre();
        let can_move = |&writer: &usize| {
            let statement = &self.statements[writer];
            let is_unchanged =
                |read: &Place| !self.graph.is_written_between(read.buffer, writer, number);
            writer < number
                && matches!(statement.action, Action::Store(place) if place.is_centre())
                && statement.space == reader.space
                && self.nestings[writer].loops == self.nestings[number].loops
                && stencil
                    .reads(statement)
                    .iter()
                    .all(|read| stays_at_its_point(read) && is_unchanged(read))
        };
        is_candidate
            && stencil.reads(reader).iter().all(stays_at_its_point)
            && writers.iter().all(can_move)
            && is_partition(
                &mut rewriter.stencil.conds,
                writers.iter().map(|&writer| self.statements[writer].mask),
            )
    }
}

/// Whether the masks are the static arms of one `if`, `else if`, .. `else`.
fn is_partition(conds: &mut Conds, masks: impl Iterator<Item = CondId>) -> bool {
    let mut rest = CondId::TRUE;
    for mask in masks {
        let (mut own, passed) = (conds.conjuncts(mask), conds.conjuncts(rest));
        if !conds.is_static(mask) || !passed.iter().all(|test| own.contains(test)) {
            return false;
        }
        own.retain(|test| !passed.contains(test));
        let taken = conds.all(own);
        let not_taken = conds.negate(taken);
        rest = conds.and(rest, not_taken);
    }
    rest == CondId::FALSE
}
