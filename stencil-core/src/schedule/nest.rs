//! Orders the work on a tile into marches along K and J, so that values are used while in cache.
//!
//! In a march each stage works at a fixed lead from a moving front. Condition: every dependence
//! between its parts has a known distance along the axis, which the leads then cover. Sweeps are
//! marches along K, so those of one direction merge with each other and with parallel stages.

use std::collections::HashMap;

use super::Members;
use crate::analysis::{Dependence, Graph};
use crate::compile::Options;
use crate::decisions::Mechanism;
use crate::geometry::{Axes, Axis};
use crate::ids::{IdVec, StageId};
use crate::table::{Direction, Lead, Nest, Node, Stage, Work};
use crate::transform::Rewriter;

type Unit = Node<StageId>;

pub struct Nester<'a> {
    rewriter: &'a mut Rewriter,
    graph: &'a Graph,
    stages: &'a IdVec<StageId, Stage>,
    members: &'a Members,
    options: &'a Options,
}

/// The units gathered for one march.
#[derive(Default)]
struct Gathered<'a> {
    /// Units that cannot join the march, and run before it. They may march along an inner axis.
    before: Vec<&'a Unit>,
    units: Vec<&'a Unit>,
    /// For each of their statements, its unit's index.
    owners: HashMap<usize, usize>,
    direction: Option<Direction>,
}

impl<'a> Nester<'a> {
    pub fn new(
        rewriter: &'a mut Rewriter,
        graph: &'a Graph,
        stages: &'a IdVec<StageId, Stage>,
        members: &'a Members,
        options: &'a Options,
    ) -> Self {
        Self { rewriter, graph, stages, members, options }
    }

    pub fn nest(&mut self, units: &[Unit]) -> Vec<Nest> {
        self.along(Axis::K, &units.iter().collect::<Vec<_>>(), Axes::IJK)
    }

    /// Nests units in marches along `axis` and the axes within it. `whole` has those that no march
    /// around them has taken.
    fn along(&mut self, axis: Axis, units: &[&Unit], whole: Axes) -> Vec<Nest> {
        let (mut nests, mut open) = (Vec::new(), Gathered::default());
        for &unit in units {
            let sources = self.sources(unit, &open.owners);
            if !(whole.has(axis) && self.can_march(unit, axis)) {
                // It may go ahead of a march that it does not depend on.
                if !sources.is_empty() {
                    nests.extend(self.close(axis, std::mem::take(&mut open), whole));
                }
                open.before.push(unit);
                continue;
            }
            let direction = self.direction(unit, axis);
            let obstacle = match sources.iter().find(|(_, edge)| edge.distance[axis].is_none()) {
                Some((_, edge)) => Some(format!(
                    "it needs all of `{}` along {axis}",
                    self.rewriter.stencil.buffers[edge.buffer].name
                )),
                None => open
                    .direction
                    .zip(direction)
                    .filter(|(a, b)| a != b)
                    .map(|_| "it runs the other way".into()),
            };
            if obstacle.is_some() || !self.options.march {
                nests.extend(self.close(axis, std::mem::take(&mut open), whole));
            }
            let write = self.stages_of(unit).find_map(|stage| stage.writes.last());
            if let (Some(reason), Some(write)) = (obstacle, write) {
                self.rewriter.decisions.decline(Mechanism::March, write.buffer, reason);
            }
            open.direction = open.direction.or(direction);
            open.owners.extend(self.statements(unit).map(|number| (number, open.units.len())));
            open.units.push(unit);
        }
        nests.extend(self.close(axis, open, whole));
        nests
    }

    fn close(&mut self, axis: Axis, open: Gathered<'_>, whole: Axes) -> Vec<Nest> {
        let mut nests = self.within(axis, &open.before, whole);
        nests.extend(self.march(axis, open, whole));
        nests
    }

    /// Nests units along the axes within `axis`.
    fn within(&mut self, axis: Axis, units: &[&Unit], whole: Axes) -> Vec<Nest> {
        match axis {
            Axis::K => self.along(Axis::J, units, whole),
            Axis::J | Axis::I => units.iter().flat_map(|unit| self.leaf(unit, whole)).collect(),
        }
    }

    fn leaf(&mut self, unit: &Unit, whole: Axes) -> Vec<Nest> {
        match unit {
            Node::Statement(stage) => vec![Nest::Stage(*stage)],
            Node::Sweep(..) => self.along(Axis::K, &[unit], whole),
            Node::Repeat(repeat, body) => {
                // In pieces of a row, a slow point holds up only its piece.
                let in_pieces = whole.has(Axis::I) && self.can_march(unit, Axis::I);
                let inner = if in_pieces { whole - Axis::I.into() } else { whole };
                let nest = Nest::Repeat(
                    *repeat,
                    self.along(Axis::K, &body.iter().collect::<Vec<_>>(), inner),
                );
                if !in_pieces {
                    return vec![nest];
                }
                vec![Nest::March {
                    axis: Axis::I,
                    direction: Direction::Forward,
                    body: vec![Lead { offset: 0, nest }],
                }]
            }
        }
    }

    fn march(&mut self, axis: Axis, open: Gathered<'_>, whole: Axes) -> Vec<Nest> {
        if let [] | [Node::Statement(_)] = open.units[..] {
            return self.within(axis, &open.units, whole);
        }
        let direction = open.direction.unwrap_or(Direction::Forward);
        let mut leads: Vec<Option<i64>> = vec![None; open.units.len()];
        for (later, unit) in open.units.iter().enumerate().rev() {
            let own = *leads[later].get_or_insert(0);
            for (earlier, edge) in
                self.sources(unit, &open.owners).into_iter().filter(|source| source.0 != later)
            {
                let least = edge.distance[axis].map(|distance| own + direction.sign() * distance);
                // A sweep that lagged behind the next would only keep more levels alive.
                let is_sweep = matches!(open.units[earlier], Node::Sweep(..));
                let least = least.max(is_sweep.then_some(own));
                leads[earlier] = leads[earlier].max(least);
            }
        }
        let units: Vec<_> = leads.into_iter().flatten().zip(open.units).collect();
        let mut body = Vec::new();
        for run in units.chunk_by(|a, b| a.0 == b.0) {
            let parts = run.iter().flat_map(|&(_, unit)| match unit {
                Node::Sweep(_, level) => &level[..],
                _ => std::slice::from_ref(unit),
            });
            let nests = self.within(axis, &parts.collect::<Vec<_>>(), whole - axis.into());
            body.extend(
                nests.into_iter().map(|nest| Lead { offset: direction.sign() * run[0].0, nest }),
            );
        }
        vec![Nest::March { axis, direction, body }]
    }

    fn can_march(&self, unit: &Unit, axis: Axis) -> bool {
        match unit {
            Node::Sweep(..) => axis == Axis::K,
            Node::Statement(stage) => {
                let space = self.stages[*stage].space;
                space.has(axis) && space.first() != Some(axis)
            }
            Node::Repeat(_, body) => {
                let own = self.statements(unit).map(|number| (number, 0)).collect();
                let buffers = &self.rewriter.stencil.buffers;
                let has_axis = |stage: &Stage| {
                    stage.space.has(axis)
                        && stage.writes.iter().all(|write| buffers[write.buffer].axes.has(axis))
                };
                (axis != Axis::K || !holds_sweep(body))
                    && self.stages_of(unit).all(has_axis)
                    && self
                        .sources(unit, &own)
                        .iter()
                        .all(|(_, edge)| edge.distance[axis] == Some(0))
            }
        }
    }

    /// The order in which a unit must visit an axis.
    fn direction(&self, unit: &Unit, axis: Axis) -> Option<Direction> {
        match unit {
            Node::Sweep(sweep, _) => Some(sweep.direction),
            Node::Statement(stage) => {
                matches!(self.stages[*stage].work, Work::Fold(_, along) if along == axis)
                    .then_some(Direction::Forward)
            }
            Node::Repeat(..) => None,
        }
    }

    /// A unit's dependences on the statements that `owners` has, each with its owner.
    fn sources(&self, unit: &Unit, owners: &HashMap<usize, usize>) -> Vec<(usize, &'a Dependence)> {
        let graph = self.graph;
        let edges = self.statements(unit).flat_map(|number| graph.sources(number));
        edges.filter_map(|(earlier, edge)| Some((*owners.get(&earlier)?, edge))).collect()
    }

    fn statements(&self, unit: &Unit) -> impl Iterator<Item = usize> + use<'a> {
        let members = self.members;
        stage_ids(unit).flat_map(move |stage| members[stage].iter().copied())
    }

    fn stages_of(&self, unit: &Unit) -> impl Iterator<Item = &'a Stage> + use<'a> {
        let stages = self.stages;
        stage_ids(unit).map(move |stage| &stages[stage])
    }
}

fn stage_ids(unit: &Unit) -> std::vec::IntoIter<StageId> {
    Node::statements(std::slice::from_ref(unit))
        .into_iter()
        .copied()
        .collect::<Vec<_>>()
        .into_iter()
}

pub fn holds_sweep(nodes: &[Unit]) -> bool {
    nodes.iter().any(|node| match node {
        Node::Statement(_) => false,
        Node::Sweep(..) => true,
        Node::Repeat(_, body) => holds_sweep(body),
    })
}
