//! Follows the paths of a program's graph, and gives the calls that succeed each other on them.
//!
//! Known values decide tests, so a short counting loop is unrolled. Of any other loop, the first
//! iteration is peeled off, and the rest are taken as one. An open test, such as that for the last
//! iteration, is followed both ways. A swap only changes which field a name stands for.

use std::collections::{BTreeMap, HashSet};

use petgraph::graph::NodeIndex;
use petgraph::visit::EdgeRef;
use syn::Expr;

use super::calls::place;
use super::flow::{Flow, Step};
use super::loops::{Loops, loops};
use super::values::Values;
use crate::errors::source_text;
use crate::front::names::bare;
use crate::oir::Literal;

/// Paths multiply with each branch. Beyond so many, those that reach a node forget their values, and
/// beyond twice as many their calls too.
const MOST_VISITS: usize = 64;

/// Calls with nothing between them that a joint stencil could not span.
pub type Trace = Vec<Reached>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Reached {
    pub node: NodeIndex,
    pub arguments: Vec<Passed>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Passed {
    /// The place that held it when the trace began.
    pub origin: String,
    pub is_mutable: bool,
    pub value: Option<Literal>,
}

/// What is known on a path.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct State {
    values: Values,
    /// The headers of the loops that are being unrolled, from the outermost in, with their iterations.
    unrolled: Vec<(NodeIndex, usize)>,
    trace: Trace,
    /// The origin of each place that was renamed during the trace.
    origins: BTreeMap<String, String>,
    /// The last node that names one of the trace's work fields.
    until: NodeIndex,
}

/// A graph, with what every walk asks of it.
pub struct Paths<'a> {
    flow: &'a Flow<'a>,
    loops: Loops,
    /// For each node, the last that names one of its work fields.
    last_mentions: Vec<NodeIndex>,
}

pub struct Walk<'a> {
    paths: &'a Paths<'a>,
    most_iterations: usize,
    pub traces: Vec<Trace>,
    pub has_unrolled: bool,
}

impl<'a> Paths<'a> {
    pub fn new(flow: &'a Flow<'a>, work: &[String]) -> Self {
        let mut mentions = Vec::from_iter(flow.node_weights().map(mentioned));
        mentions.iter_mut().for_each(|names| names.retain(|name| work.contains(name)));
        let nodes = flow.node_indices().zip(&mentions);
        let last = BTreeMap::from_iter(
            nodes.flat_map(|(node, names)| names.iter().map(move |name| (name, node))),
        );
        let last_of =
            |names: &Vec<String>| names.iter().map(|name| last[name]).max().unwrap_or_default();
        Self { flow, loops: loops(flow), last_mentions: mentions.iter().map(last_of).collect() }
    }

    /// Unrolls at most so many iterations, over all loops of a nest.
    pub fn walk(&self, most_iterations: usize) -> Walk<'_> {
        let mut walk =
            Walk { paths: self, most_iterations, traces: Vec::new(), has_unrolled: false };
        let flow = self.flow;
        let mut seen = vec![HashSet::new(); flow.node_count()];
        let mut pending = vec![(NodeIndex::new(0), State::default())];
        while let Some((node, mut state)) = pending.pop() {
            let seen = &mut seen[node.index()];
            match seen.len() / MOST_VISITS {
                0 => {}
                1 => (state.values, state.unrolled) = Default::default(),
                _ => state = State::default(),
            }
            if !seen.insert(state.clone()) {
                continue;
            }
            let answer = walk.take(node, &mut state);
            for edge in flow.edges(node).filter(|edge| answer.is_none() || *edge.weight() == answer)
            {
                let mut state = state.clone();
                walk.cross(node, edge.target(), &mut state);
                pending.push((edge.target(), state));
            }
        }
        walk
    }
}

fn mentioned(step: &Step<'_>) -> Vec<String> {
    match step {
        Step::Call(call) => call.form.arguments.iter().map(|it| source_text(place(it))).collect(),
        Step::Rename(pairs) => pairs.iter().map(|[name, _]| name.clone()).collect(),
        _ => Vec::new(),
    }
}

impl Walk<'_> {
    /// Does a node's step. For a test, gives the answer if it is known.
    fn take(&mut self, node: NodeIndex, state: &mut State) -> Option<bool> {
        state.until = state.until.max(self.paths.last_mentions[node.index()]);
        match &self.paths.flow[node] {
            Step::Meet => {}
            Step::Cut => self.end_trace(state),
            Step::Call(call) => {
                let arguments = call.form.arguments.iter().map(|it| state.passed(it)).collect();
                state.trace.push(Reached { node, arguments });
            }
            Step::Assign(name, value) => state.values.assign(name, value.as_ref()),
            Step::Rename(pairs) => {
                let moved = pairs.iter().map(|[to, from]| (to.clone(), state.origin(from.clone())));
                state.origins.extend(Vec::from_iter(moved));
            }
            Step::Test(cond) => return state.values.truth(cond.as_ref()),
        }
        None
    }

    fn cross(&mut self, from: NodeIndex, to: NodeIndex, state: &mut State) {
        let Paths { flow, loops, .. } = self.paths;
        state.unrolled.retain(|(header, _)| loops[header].nodes.contains(&to));
        let is_unrolled = state.unrolled.iter().any(|&(header, _)| header == to);
        if let Some(entered) = loops.get(&to).filter(|_| !is_unrolled) {
            let room =
                self.most_iterations / state.unrolled.iter().map(|it| it.1).product::<usize>();
            // The header is reached once more than the body.
            let count = (from < to).then(|| entered.count(flow, &state.values, room + 1));
            match count {
                Some(Some(count)) => {
                    self.has_unrolled = true;
                    return state.unrolled.push((to, (count - 1).max(1)));
                }
                Some(None) => {}
                None => entered.forget_assigned(flow, &mut state.values),
            }
            self.end_trace(state);
        }
        // Only an unrolled loop brings the trace back to earlier nodes.
        if state.until < state.unrolled.first().map_or(to, |&(header, _)| header) {
            self.end_trace(state);
        }
    }

    fn end_trace(&mut self, state: &mut State) {
        let trace = std::mem::take(&mut state.trace);
        self.traces.extend((!trace.is_empty()).then_some(trace));
        (state.origins, state.until) = Default::default();
    }
}

impl State {
    fn origin(&self, place: String) -> String {
        self.origins.get(&place).cloned().unwrap_or(place)
    }

    fn passed(&self, argument: &Expr) -> Passed {
        let text = match place(argument) {
            Expr::Index(entry)
                if let Some(Literal::Integer(index)) = self.values.of(&entry.index) =>
            {
                format!("{}[{index}]", source_text(&entry.expr))
            }
            other => source_text(other),
        };
        Passed {
            origin: self.origin(text),
            is_mutable: matches!(bare(argument), Expr::Reference(lent) if lent.mutability.is_some()),
            value: self.values.of(argument),
        }
    }
}
