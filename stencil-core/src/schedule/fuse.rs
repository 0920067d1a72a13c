//! Gathers statements into loops.
//!
//! From the last statement to the first, each joins the loop of the first statement that depends on
//! it, or else an independent loop that reads the same buffers. Condition: both are computed on the
//! same points, or but for a level that needs no more halo, and no dependence between them leaves
//! its point. A loop that has grown too large for the registers takes no more.

use std::collections::HashSet;
use std::ops::Range;

use crate::analysis::{Graph, Nesting, Sample, cost, samples};
use crate::compile::Options;
use crate::decisions::{Decisions, Mechanism};
use crate::geometry::{Axes, Axis, PointSet};
use crate::ids::{BufferId, CondId, IdVec, StepId};
use crate::oir::{self, Action, Statement, Stencil};
use crate::table::{Access, Footprint, Node, Shift};
use crate::transform::Rewriter;

const MOST_OUTPUTS: usize = 8;
/// Each has a bit in a kernel's mask of enabled checks.
pub const MOST_CHECKED: usize = 64;
/// How many independent loops a statement tries to join.
const MOST_TRIED: usize = 16;
const OTHER_POINTS: &str = "it is computed on other points than the next";

#[derive(Clone)]
pub struct Group {
    /// The statements' numbers, ascending.
    pub members: Vec<usize>,
    /// The group runs on the points of these. The other members only feed them.
    pub steps: Vec<StepId>,
    /// The last member.
    leader: usize,
    reads: HashSet<BufferId>,
    /// The rows of fields that it touches. Each takes a register, and a stream from memory.
    rows: HashSet<(BufferId, [Shift; 2])>,
    /// The steps, but for those whose place a later one assigns again.
    outputs: usize,
    cost: u32,
    checked: usize,
    pub confinement: Confinement,
    /// Whether a member runs on a level where it is not needed.
    is_widened: bool,
}

/// What bounds the points on which a group may run.
#[derive(Clone, Copy)]
pub struct Confinement {
    pub mask: CondId,
    /// Whether a member must not run outside the domain, and whether one may have to.
    pub is_confined: bool,
    pub may_stray: bool,
}

pub fn fuse_statements(
    rewriter: &mut Rewriter,
    graph: &Graph,
    nestings: &[Nesting],
    footprint: &Footprint,
    options: &Options,
) -> Vec<Node<Group>> {
    let Rewriter { stencil, decisions, .. } = rewriter;
    let statements = stencil.statements();
    let mut fuser = Fuser {
        beyond: beyond_domain(stencil, &statements, nestings),
        samples: samples(footprint).into_iter().map(|call| Sample::new(footprint, call)).collect(),
        stencil,
        statements,
        graph,
        nestings,
        options,
        decisions,
    };
    fuser.nodes(&stencil.body, 0..nestings.len())
}

/// For each temporary, the axes along which it may be needed outside the domain.
fn beyond_domain(
    stencil: &Stencil,
    statements: &[&Statement],
    nestings: &[Nesting],
) -> IdVec<BufferId, Axes> {
    let mut beyond = stencil.buffers.map(|_| Axes::NONE);
    let reads: Vec<_> = statements.iter().map(|statement| stencil.reads(statement)).collect();
    loop {
        let before = beyond.clone();
        for (number, statement) in statements.iter().enumerate().rev() {
            let own = strays(&beyond, statement, &nestings[number]);
            for read in
                reads[number].iter().filter(|read| stencil.buffers[read.buffer].role.is_temporary())
            {
                beyond[read.buffer] |=
                    (own | read.access().moves_along()) & stencil.buffers[read.buffer].axes;
            }
        }
        if beyond == before {
            return beyond;
        }
    }
}

/// The axes along which a statement may be computed outside the domain.
fn strays(beyond: &IdVec<BufferId, Axes>, statement: &Statement, nesting: &Nesting) -> Axes {
    let axes = statement.target().map_or(Axes::NONE, |place| beyond[place.buffer]);
    if nesting.is_in_sweep() { axes - Axes::K } else { axes }
}

struct Fuser<'a> {
    stencil: &'a Stencil,
    statements: Vec<&'a Statement>,
    graph: &'a Graph,
    nestings: &'a [Nesting],
    options: &'a Options,
    decisions: &'a mut Decisions,
    beyond: IdVec<BufferId, Axes>,
    samples: Vec<Sample>,
}

/// The nodes made so far of one list, from the last to the first.
struct Placed {
    nodes: Vec<Node<Group>>,
    numbers: Range<usize>,
    /// For each statement of the list, its index in `nodes`.
    places: Vec<Option<usize>>,
}

impl Placed {
    fn place_of(&self, number: usize) -> Option<usize> {
        *self.places.get(number.checked_sub(self.numbers.start)?)?
    }

    fn assign(&mut self, numbers: Range<usize>, place: usize) {
        let start = self.numbers.start;
        self.places[numbers.start - start..numbers.end - start].fill(Some(place));
    }

    fn insert(&mut self, place: usize, node: Node<Group>, numbers: Range<usize>) {
        if place < self.nodes.len() {
            self.places
                .iter_mut()
                .flatten()
                .filter(|later| **later >= place)
                .for_each(|later| *later += 1);
        }
        self.nodes.insert(place, node);
        self.assign(numbers, place);
    }
}

impl Fuser<'_> {
    fn nodes(&mut self, nodes: &[oir::Node], numbers: Range<usize>) -> Vec<Node<Group>> {
        let mut end = numbers.end;
        let mut placed = Placed { nodes: Vec::new(), places: vec![None; numbers.len()], numbers };
        for node in nodes.iter().rev() {
            let within = end - Node::statements(std::slice::from_ref(node)).len()..end;
            end = within.start;
            let fused = match node {
                Node::Statement(_) => {
                    self.place(within.start, &mut placed);
                    continue;
                }
                Node::Sweep(sweep, body) => Node::Sweep(*sweep, self.nodes(body, within.clone())),
                Node::Repeat(repeat, body) => {
                    Node::Repeat(*repeat, self.nodes(body, within.clone()))
                }
            };
            placed.insert(placed.nodes.len(), fused, within);
        }
        placed.nodes.reverse();
        placed.nodes
    }

    fn place(&mut self, number: usize, placed: &mut Placed) {
        let statement = self.statements[number];
        let dependents = self.graph.dependents(number);
        let first_dependent = dependents.filter_map(|(later, _)| placed.place_of(later)).max();
        let after_it = first_dependent.map_or(0, |place| place + 1);
        let independent = (after_it..placed.nodes.len()).rev().take(MOST_TRIED);
        let own = self.alone(number);

        let mut obstacle = None;
        for place in first_dependent.into_iter().chain(independent).filter(|_| self.options.fuse) {
            let Node::Statement(group) = &placed.nodes[place] else { continue };
            let is_dependent = Some(place) == first_dependent;
            if !is_dependent && own.reads.is_disjoint(&group.reads) {
                continue;
            }
            let is_here = |later: usize| placed.place_of(later) == Some(place);
            match self.joined(&own, group, is_here) {
                Ok(joined) => {
                    placed.nodes[place] = Node::Statement(joined);
                    placed.assign(number..number + 1, place);
                    if let Some(target) = statement.target() {
                        let reason = if is_dependent {
                            "with what depends on it"
                        } else {
                            "with a loop that reads the same"
                        };
                        self.decisions.fire(Mechanism::Fuse, target.buffer, reason);
                    }
                    return;
                }
                Err(reason) => obstacle = obstacle.or(Some(reason)),
            }
        }
        if let (Some(target), Some(reason)) = (statement.target(), obstacle) {
            self.decisions.decline(Mechanism::Fuse, target.buffer, reason);
        }
        // Small statements go as late as they can, so that they do not part the large ones.
        let place =
            if statement.space == self.stencil.axes { placed.nodes.len() } else { after_it };
        placed.insert(place, Node::Statement(own), number..number + 1);
    }

    fn alone(&self, number: usize) -> Group {
        let (stencil, statement) = (self.stencil, self.statements[number]);
        let (target, reads) = (statement.target(), stencil.reads(statement));
        let fields = reads
            .iter()
            .chain(&target)
            .filter(|place| !stencil.buffers[place.buffer].role.is_temporary());
        let row = |Access { buffer, shift: [_, j, k] }| (buffer, [j, k]);
        Group {
            members: vec![number],
            steps: vec![statement.origin],
            leader: number,
            outputs: 1,
            reads: reads.iter().map(|place| place.buffer).collect(),
            rows: fields.map(|place| row(place.access())).collect(),
            cost: cost(stencil, &statement.roots(), statement.space),
            checked: stencil.can_fault(statement).into(),
            confinement: Confinement {
                mask: statement.mask,
                is_confined: target
                    .is_none_or(|place| !stencil.buffers[place.buffer].role.is_temporary()),
                may_stray: !strays(&self.beyond, statement, &self.nestings[number]).is_empty(),
            },
            is_widened: false,
        }
    }

    /// `own` is one statement, which comes before all of `group`.
    fn joined(
        &self,
        own: &Group,
        group: &Group,
        is_here: impl Fn(usize) -> bool,
    ) -> Result<Group, String> {
        let [statement, leader] = [own, group].map(|group| self.statements[group.leader]);
        let in_sweep = self.nestings[own.leader].is_in_sweep();
        let mut dependents = self.graph.dependents(own.leader);
        if let Some((_, edge)) =
            dependents.find(|(later, edge)| is_here(*later) && !edge.allows_one_loop(in_sweep))
        {
            let name = &self.stencil.buffers[edge.buffer].name;
            return Err(format!("{} of `{name}` at another point", edge.hazard));
        }
        if [statement, leader].iter().any(|one| matches!(one.action, Action::Fold { .. })) {
            return Err("a reduction has a loop of its own".into());
        }
        if statement.space != leader.space {
            return Err(format!(
                "it is over [{}], and the next over [{}]",
                statement.space, leader.space
            ));
        }
        let mut joined = Group {
            members: [&own.members[..], &group.members].concat(),
            reads: &own.reads | &group.reads,
            rows: &own.rows | &group.rows,
            cost: own.cost + group.cost,
            checked: own.checked + group.checked,
            ..group.clone()
        };
        if !self.only_feeds(own.leader, leader, is_here) {
            let most_rows = self.options.most_rows.max(own.rows.len()).max(group.rows.len());
            let has_target =
                |&member: &usize| self.statements[member].target() == statement.target();
            let is_update = group.members.iter().any(has_target);
            if joined.rows.len() > most_rows && !is_update {
                return Err("the next loop has no registers for more rows".into());
            }
            joined.steps.push(statement.origin);
            joined.outputs += usize::from(!is_update || statement.target().is_none());
            let both = &mut joined.confinement;
            both.is_confined |= own.confinement.is_confined;
            both.may_stray |= own.confinement.may_stray;
            joined.is_widened |= self
                .samples
                .iter()
                .any(|one| one.points[statement.origin] != one.points[leader.origin]);
            if statement.mask != leader.mask || both.is_confined && both.may_stray {
                return Err(OTHER_POINTS.into());
            }
        }
        if joined.is_widened && !self.samples.iter().all(|one| self.may_widen(&joined, one)) {
            return Err(OTHER_POINTS.into());
        }
        if joined.cost > self.options.most_loop_cost
            || joined.outputs > MOST_OUTPUTS
            || joined.checked > MOST_CHECKED
        {
            return Err("the next loop is full".into());
        }
        Ok(joined)
    }

    /// Whether the members lack at most one level of the group's, and would read only what fields
    /// must hold there too. A solver's coefficient is seldom needed on the last level.
    fn may_widen(&self, group: &Group, sample: &Sample) -> bool {
        let points = || group.steps.iter().map(|&step| &sample.points[step]);
        let all = points().fold(PointSet::default(), |all, points| all.union(points));
        let hull = all.hull();
        let lacks_little = |points: &PointSet| {
            hull[Axis::K].len() > 1 && all.subtract(points).hull()[Axis::K].len() <= 1
        };
        let has_halo =
            |&one: &usize| sample.has_halo_for(self.stencil, self.statements[one], &hull);
        points().all(lacks_little) && group.members.iter().all(has_halo)
    }

    /// Whether a statement's value is used only by the same point of a loop.
    fn only_feeds(
        &self,
        number: usize,
        leader: &Statement,
        is_here: impl Fn(usize) -> bool,
    ) -> bool {
        let (stencil, statement) = (self.stencil, self.statements[number]);
        statement.target().is_some_and(|place| {
            let mut reads = self.graph.readers(place.buffer).iter();
            stencil.buffers[place.buffer].role.is_temporary()
                && !stencil.declarations[place.buffer].is_pinned
                && place.is_centre()
                && [CondId::TRUE, leader.mask].contains(&statement.mask)
                && self.graph.writers(place.buffer) == [number]
                && reads.all(|(reader, read)| is_here(*reader) && read.moves_along().is_empty())
        })
    }
}
