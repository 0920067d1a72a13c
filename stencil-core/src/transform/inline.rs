//! Replaces a cheap temporary by its expression, recomputing it at each offset where it is read.
//!
//! Pattern: a temporary that one statement assigns at every point, read at fixed offsets.
//! Condition: the statement cannot fault, nothing that it reads changes before its last reader,
//! and the extra arithmetic costs less than the stores and loads that it saves.

use std::cell::Cell;
use std::collections::BTreeSet;

use super::Rewriter;
use crate::analysis::Nesting;
use crate::analysis::{Graph, cost};
use crate::decisions::Mechanism;
use crate::geometry::{Axes, Axis};
use crate::ids::{BufferId, CondId, IdVec};
use crate::oir::{Action, Expr, Place, Statement};

/// What keeping a temporary is worth, in additions for each point.
#[derive(Clone, Copy)]
pub struct Costs {
    pub memory: u32,
    /// For one that is read only at other rows, and so needs no loop of its own in a chain.
    pub carried: u32,
}

impl Costs {
    pub const CPU: Self = Self { memory: 10, carried: 7 };
}

/// Chains are joined only to see what recomputing them costs; fusion does the rest.
const MOST_CHAIN_COST: u32 = 24;
/// A reader with more nodes than this is not rewritten again, which bounds the compiler's work.
const MOST_NODES: usize = 400;

pub fn inline_temporaries(rewriter: &mut Rewriter, costs: Costs) {
    let graph = Graph::new(&rewriter.stencil);
    let readers = rewriter.stencil.buffers.ids();
    let readers = readers.map(|id| graph.readers(id).iter().map(|&(reader, _)| reader).collect());
    let mut inliner = Inliner {
        statements: rewriter.stencil.statements().into_iter().cloned().map(Some).collect(),
        nestings: Nesting::of_statements(&rewriter.stencil.body),
        readers: readers.collect(),
        is_large: vec![Cell::new(false); rewriter.stencil.statements().len()],
        graph: &graph,
        costs,
        rewriter,
    };
    // Copies go first, from the top, so that no chain of them hides what is read.
    let numbers = 0..inliner.statements.len();
    numbers.clone().for_each(|number| inliner.consider(number, Round::Copies));
    numbers.clone().rev().for_each(|number| inliner.consider(number, Round::Chains));
    numbers.rev().for_each(|number| inliner.consider(number, Round::Recomputation));
    let mut statements = inliner.statements;
    rewriter.replace_statements(|_, _, nesting| statements[nesting.number].take());
}

#[derive(Clone, Copy, PartialEq)]
enum Round {
    Copies,
    Chains,
    Recomputation,
}

struct Inliner<'a> {
    rewriter: &'a mut Rewriter,
    /// Stores never move, so the graph's answers about them stay true.
    graph: &'a Graph,
    statements: Vec<Option<Statement>>,
    nestings: Vec<Nesting>,
    readers: IdVec<BufferId, BTreeSet<usize>>,
    /// The statements that have been found to have more than [`MOST_NODES`].
    is_large: Vec<Cell<bool>>,
    costs: Costs,
}

/// A read of the temporary under consideration.
struct Use<'a> {
    number: usize,
    reader: &'a Statement,
    offsets: [i32; 3],
}

impl Inliner<'_> {
    fn consider(&mut self, number: usize, round: Round) {
        let Some(buffer) = self.sole_value(number) else { return };
        let Some(statement) = &self.statements[number] else { return };
        let reads = self.rewriter.stencil.reads(statement);
        let verdict = self.uses(buffer).and_then(|uses| {
            let reason = self.gain(statement, &reads, &uses, round)?;
            uses.iter().try_for_each(|one| self.legal(number, statement, &reads, one))?;
            Ok(reason)
        });
        match verdict {
            Ok(reason) => {
                self.rewriter.decisions.fire(Mechanism::Inline, buffer, reason);
                self.substitute(number, buffer, &reads);
            }
            Err(Some(reason)) if round == Round::Recomputation => {
                self.rewriter.decisions.decline(Mechanism::Inline, buffer, reason);
            }
            Err(_) => {}
        }
    }

    /// The temporary that has only this statement's value.
    fn sole_value(&self, number: usize) -> Option<BufferId> {
        let statement = self.statements[number].as_ref()?;
        let Action::Store(place) = statement.action else { return None };
        let stencil = &self.rewriter.stencil;
        let is_sole = self.rewriter.is_free(place.buffer)
            && self.graph.writers(place.buffer) == [number]
            && stencil.declarations[place.buffer].depth == self.nestings[number].loops.len()
            && place.is_centre()
            && statement.mask == CondId::TRUE
            && !stencil.can_fault(statement);
        is_sole.then_some(place.buffer)
    }

    /// An error is the reason to decline, if it is worth telling.
    fn uses(&self, buffer: BufferId) -> Result<Vec<Use<'_>>, Option<String>> {
        let (stencil, mut uses) = (&self.rewriter.stencil, Vec::new());
        for &number in &self.readers[buffer] {
            let Some(reader) = &self.statements[number] else { continue };
            if matches!(reader.action, Action::Fold { .. }) || self.is_large[number].get() {
                return Err(None);
            }
            let nodes = stencil.exprs.reachable(&reader.roots());
            if nodes.len() > MOST_NODES {
                self.is_large[number].set(true);
                return Err(None);
            }
            for id in nodes {
                if let Expr::Load(place) = stencil.exprs[id]
                    && place.buffer == buffer
                {
                    let offsets =
                        place.offsets().ok_or(Some("it is read at a run-time level".into()))?;
                    uses.push(Use { number, reader, offsets });
                }
            }
        }
        Ok(uses)
    }

    fn gain(
        &self,
        statement: &Statement,
        reads: &[Place],
        uses: &[Use<'_>],
        round: Round,
    ) -> Result<String, Option<String>> {
        let stencil = &self.rewriter.stencil;
        let space = uses.iter().fold(Axes::NONE, |space, one| space | one.reader.space);
        let each = cost(stencil, &[statement.value], space);
        let is_centred = uses.iter().all(|one| one.offsets == [0; 3]);
        let is_reused = uses.iter().any(|one| {
            let loops = self.nestings[one.number].loops.iter();
            one.reader.space != statement.space
                || loops.filter_map(|around| around.active).count() > 0
        });
        match (round, uses) {
            (Round::Copies, _) if each <= 1 => Ok("it is no more than a load".into()),
            (Round::Chains, [only]) if is_centred && (!is_reused || each <= 2) => {
                let joined = cost(stencil, &[statement.value, only.reader.value], space);
                (joined <= MOST_CHAIN_COST).then(|| "one statement reads it".into()).ok_or(None)
            }
            (Round::Recomputation, _) if !is_centred || is_reused => {
                if reads.iter().any(|read| self.would_be_register(read.buffer)) && !is_centred {
                    return Err(Some("its operands would leave their registers".into()));
                }
                let times = uses.len() as u32;
                let extra =
                    if is_reused { 3 * times * each } else { times.saturating_sub(1) * each };
                let work = format!("{times} x {each} operations cost");
                let in_rows = uses.iter().all(|one| matches!(one.offsets, [0, _, 0]));
                let is_carried = in_rows && !is_reused && space.first() == Some(Axis::I);
                if extra <= if is_carried { self.costs.carried } else { self.costs.memory } {
                    Ok(work + " no more than memory")
                } else {
                    Err(Some(work + " more than memory"))
                }
            }
            _ => Err(None),
        }
    }

    fn would_be_register(&self, buffer: BufferId) -> bool {
        let reads = self.graph.readers(buffer);
        self.rewriter.is_free(buffer) && reads.iter().all(|(_, read)| read.moves_along().is_empty())
    }

    fn legal(
        &self,
        number: usize,
        statement: &Statement,
        reads: &[Place],
        one: &Use<'_>,
    ) -> Result<(), Option<String>> {
        let stencil = &self.rewriter.stencil;
        let (own, theirs) = (&self.nestings[number].loops, &self.nestings[one.number].loops);
        let is_shifted = one.offsets != [0; 3];
        let nodes = stencil.exprs.reachable(&[statement.value]);
        let tests_region = nodes.iter().any(|&id| matches!(stencil.exprs[id], Expr::Test(_)));
        if one.number <= number || !theirs.starts_with(own) || is_shifted && tests_region {
            return Err(None);
        }
        let last = theirs.get(own.len()).map_or(one.number, |around| around.statements.end);
        let target = one.reader.target().map(|place| place.buffer);
        let changed = reads.iter().find(|read| {
            let would_update_in_place =
                Some(read.buffer) == target && (is_shifted || !read.is_centre());
            would_update_in_place || self.graph.is_written_between(read.buffer, number, last)
        });
        changed.map_or(Ok(()), |read| {
            Err(Some(format!("`{}` changes before it is read", stencil.buffers[read.buffer].name)))
        })
    }

    fn substitute(&mut self, number: usize, buffer: BufferId, reads: &[Place]) {
        let Some(Statement { value, .. }) = self.statements[number].take() else { return };
        for reader in std::mem::take(&mut self.readers[buffer]) {
            let Some(statement) = &mut self.statements[reader] else { continue };
            self.rewriter.rewrite_statement(statement, |rewriter, expr| match expr {
                Expr::Load(place) if place.buffer == buffer => {
                    Some(rewriter.shift(value, place.offsets()?))
                }
                _ => None,
            });
            for read in reads {
                self.readers[read.buffer].insert(reader);
            }
        }
    }
}
