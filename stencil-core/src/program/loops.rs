//! The tree of a program's loops, found from the dominators of its graph, and their trip counts.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::Direction::Incoming;
use petgraph::algo::dominators::simple_fast;
use petgraph::graph::NodeIndex;
use petgraph::visit::EdgeRef;

use super::flow::{Flow, Step};
use super::values::Values;

/// Each under its header.
pub type Loops = BTreeMap<NodeIndex, Loop>;

pub struct Loop {
    /// With those of inner loops.
    pub nodes: BTreeSet<NodeIndex>,
    /// Those that every iteration passes exactly once, in order: none is under a branch or in an
    /// inner loop.
    spine: Vec<NodeIndex>,
}

pub fn loops(flow: &Flow<'_>) -> Loops {
    let dominators = simple_fast(flow, NodeIndex::new(0));
    let mut loops = Loops::new();
    for edge in flow.edge_references() {
        let (latch, header) = (edge.source(), edge.target());
        // Only an edge against the order of the source can lead back.
        let Some(chain) = dominators.dominators(latch).filter(|_| header < latch) else { continue };
        let mut spine = Vec::from_iter(chain.take_while(|&node| node >= header));
        spine.reverse();
        let (mut nodes, mut pending) = (BTreeSet::from([header]), vec![latch]);
        while let Some(node) = pending.pop() {
            if nodes.insert(node) {
                pending.extend(flow.neighbors_directed(node, Incoming));
            }
        }
        // Inner loops were closed first.
        spine.retain(|node| loops.range(header..).all(|(_, inner)| !inner.nodes.contains(node)));
        loops.insert(header, Loop { nodes, spine });
    }
    loops
}

impl Loop {
    /// Forgets the variables that change from one iteration to the next.
    pub fn forget_assigned(&self, flow: &Flow<'_>, values: &mut Values) {
        assigned(flow, &self.nodes).for_each(|name| values.forget(name));
    }

    /// How often the header is reached, if it is entered with `values` and that is known to be no
    /// more than `most`. The loop counts if a test of its spine ends it, on variables that change
    /// only there.
    pub fn count(&self, flow: &Flow<'_>, values: &Values, most: usize) -> Option<usize> {
        let aside = self.nodes.iter().filter(|node| !self.spine.contains(node));
        let (unsteady, mut values) = (Vec::from_iter(assigned(flow, aside)), values.clone());
        unsteady.iter().for_each(|name| values.forget(name));
        (1..=most).find(|_| {
            self.spine.iter().any(|&node| match &flow[node] {
                Step::Assign(name, value) if !unsteady.contains(&name.as_str()) => {
                    values.assign(name, value.as_ref());
                    false
                }
                Step::Test(cond) => {
                    let answer = values.truth(cond.as_ref());
                    flow.edges(node)
                        .any(|it| *it.weight() == answer && !self.nodes.contains(&it.target()))
                }
                _ => false,
            })
        })
    }
}

fn assigned<'a>(
    flow: &'a Flow<'_>,
    nodes: impl IntoIterator<Item = &'a NodeIndex>,
) -> impl Iterator<Item = &'a str> {
    nodes.into_iter().filter_map(|&node| match &flow[node] {
        Step::Assign(name, _) => Some(name.as_str()),
        _ => None,
    })
}
