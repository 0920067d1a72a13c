//! Makes one scalar loop of a search, in which each point goes round as often as it needs.
//!
//! Pattern: a run-time loop that looks values up at run-time positions and does little else, and
//! such loops and stages beside it. Vector lanes would load one by one, and wait for the slowest.
//! Condition: all have the same points, and no dependence between them leaves its point.
//! Rewrite: they become one stage, which keeps the temporaries that no other uses in registers.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::{Range, RangeInclusive};

use super::fuse::{Confinement, MOST_CHECKED};
use super::nest::holds_sweep;
use super::{Kernel, Staged};
use crate::analysis::samples;
use crate::decisions::Mechanism;
use crate::demand::Demand;
use crate::geometry::{Axes, Axis, PointSet};
use crate::ids::{BufferId, CondId, ExprId, IdVec, StageId};
use crate::oir::{Expr, Index, Place, Stencil};
use crate::scalar::Op;
use crate::table::{Access, Footprint, Node, Repeat, Stage, Ty, Work};
use crate::transform::Rewriter;

/// Scalar code is as fast with this much arithmetic on reals, and with this much more for each lookup.
const FREE_COST: u32 = 8;
const COST_PER_LOOKUP: u32 = 6;
/// A search takes at most this many loops and stages from each side of its first loop.
const MOST_BESIDE: usize = 8;

pub type Searches = BTreeMap<StageId, Search>;

/// What a stage does at each point, in order.
pub struct Search {
    pub body: Vec<Node<Part>>,
    /// The temporaries that have no memory.
    pub locals: BTreeSet<BufferId>,
    /// Whether it only steps through levels, of buffers that it does not write. Neighbouring points
    /// can then search together.
    pub has_lanes: bool,
}

/// A stage that has become a part of a search. Its checks count among those of the search.
pub struct Part {
    pub kernel: Kernel,
    pub members: Vec<usize>,
}

type Tree = Node<StageId>;

pub fn find_searches(
    rewriter: &mut Rewriter,
    footprint: &Footprint,
    staged: &mut Staged,
) -> Searches {
    let mut finder = Finder {
        stencil: &rewriter.stencil,
        footprint,
        staged,
        users: users(&staged.stages),
        demands: OnceCell::new(),
        verdicts: Vec::new(),
        stages: IdVec::default(),
        origins: IdVec::default(),
        searches: Searches::new(),
    };
    let tree = finder.nodes(&staged.tree);
    let Finder { verdicts, stages, origins, searches, .. } = finder;
    for (subject, verdict) in verdicts {
        match verdict {
            Ok(reason) => rewriter.decisions.fire(Mechanism::Search, subject, reason),
            Err(reason) => rewriter.decisions.decline(Mechanism::Search, subject, reason),
        }
    }
    let kernel = |(id, old): (StageId, &Vec<StageId>)| match searches.contains_key(&id) {
        true => Kernel { row: Some(Axis::I), ..Kernel::default() },
        false => staged.kernels[old[0]].clone(),
    };
    staged.kernels = origins.iter().map(kernel).collect();
    staged.members =
        origins.map(|old| old.iter().flat_map(|&id| &staged.members[id]).copied().collect());
    staged.confinements = origins.map(|old| staged.confinements[old[old.len() - 1]]);
    (staged.tree, staged.stages) = (tree, stages);
    searches
}

/// The first and the last stage that touch each buffer, if none does at another point.
fn users(stages: &IdVec<StageId, Stage>) -> HashMap<BufferId, Option<RangeInclusive<StageId>>> {
    let mut users = HashMap::new();
    for (id, stage) in stages.iter() {
        for access in stage.accesses() {
            let known = users.entry(access.buffer).or_insert(Some(id..=id));
            let so_far = known.take().filter(|_| access.moves_along().is_empty());
            *known = so_far.map(|range| *range.start()..=id);
        }
    }
    users
}

fn stage_ids(nodes: &[Tree]) -> Vec<StageId> {
    Node::statements(nodes).into_iter().copied().collect()
}

/// Whether a stage matters only to the same point of a search.
fn only_feeds(stage: &Stage, locals: &BTreeSet<BufferId>) -> bool {
    !stage.is_sink && stage.writes.iter().all(|to| locals.contains(&to.buffer))
}

struct Finder<'a> {
    stencil: &'a Stencil,
    footprint: &'a Footprint,
    staged: &'a Staged,
    users: HashMap<BufferId, Option<RangeInclusive<StageId>>>,
    /// On typical calls.
    demands: OnceCell<Vec<Demand>>,
    verdicts: Vec<(BufferId, Result<&'static str, &'static str>)>,
    /// The new stages, and the old ones that each is made of.
    stages: IdVec<StageId, Stage>,
    origins: IdVec<StageId, Vec<StageId>>,
    searches: Searches,
}

impl Finder<'_> {
    /// Does not enter run-time loops, whose rounds may carry what looks like a local.
    fn nodes(&mut self, nodes: &[Tree]) -> Vec<Tree> {
        let (mut made, mut done) = (Vec::new(), 0);
        for (place, node) in nodes.iter().enumerate() {
            let Node::Repeat(repeat, body) = node else { continue };
            if place < done || self.weigh(body).lookups == 0 {
                continue;
            }
            let verdict = self.widest(&nodes[done..], place - done).map(|(range, locals)| {
                made.extend(self.keep(&nodes[done..][..range.start]));
                let id = self.merge(&nodes[done..][range.clone()], locals);
                made.push(Node::Statement(id));
                done += range.end;
                match self.searches[&id].has_lanes {
                    true => "its loop mostly looks levels up; but AVX2 takes 8 points at once, and AVX-512 16",
                    false => "its loop mostly looks values up",
                }
            });
            self.verdicts.push((repeat.active, verdict));
        }
        made.extend(self.keep(&nodes[done..]));
        made
    }

    fn keep(&mut self, nodes: &[Tree]) -> Vec<Tree> {
        let mut made = Vec::new();
        for node in nodes {
            match node {
                Node::Sweep(sweep, body) => made.push(Node::Sweep(*sweep, self.nodes(body))),
                _ => made.extend(Node::flat_map(std::slice::from_ref(node), &mut |&id| {
                    self.stages.push(self.staged.stages[id].clone());
                    [self.origins.push(vec![id])]
                })),
            }
        }
        made
    }

    /// The most nodes around a loop that may be one search, and its locals.
    fn widest(
        &self,
        nodes: &[Tree],
        seed: usize,
    ) -> Result<(Range<usize>, BTreeSet<BufferId>), &'static str> {
        let is_light = |node: &&Tree| self.weigh(std::slice::from_ref(node)).is_light();
        if !is_light(&&nodes[seed]) {
            return Err("its loop has arithmetic enough for vectors");
        }
        let before = nodes[..seed].iter().rev().take(MOST_BESIDE).take_while(is_light).count();
        let after = nodes[seed + 1..].iter().take(MOST_BESIDE).take_while(is_light).count();
        let ends = |start| (seed..=seed + after).map(move |last| start..last + 1);
        let mut ranges: Vec<_> = (seed - before..=seed).flat_map(ends).collect();
        ranges.sort_by_key(Range::len);
        let mut tries = ranges.into_iter().rev().map(|range| {
            let locals = self.check(&nodes[range.clone()])?;
            Ok((range, locals))
        });
        let alone = tries.next_back().expect("the loop alone is a range");
        tries.find(Result::is_ok).unwrap_or(alone)
    }

    fn weigh(&self, nodes: &[Tree]) -> Weight {
        let (exprs, mut weight) = (&self.stencil.exprs, Weight { lookups: 0, arithmetic: 0 });
        let is_real = |id| match self.stencil.types[exprs.ty(id)] {
            Ty::Known(ty) => ty.is_real(),
            Ty::Generic(_) => true,
        };
        for stage in stage_ids(nodes) {
            for id in exprs.reachable(&self.staged.kernels[stage].roots()) {
                match exprs[id] {
                    Expr::Load(place) => weight.lookups += u32::from(place.offsets().is_none()),
                    Expr::Element(_, index) => {
                        weight.lookups += u32::from(self.depends_on_loads(index))
                    }
                    Expr::Apply(..) if is_real(id) => weight.arithmetic += exprs[id].cost(),
                    _ => {}
                }
            }
        }
        weight
    }

    /// The locals, if the nodes may run one point at a time.
    fn check(&self, nodes: &[Tree]) -> Result<BTreeSet<BufferId>, &'static str> {
        let (Staged { stages, kernels, graph, members, .. }, ids) = (self.staged, stage_ids(nodes));
        let (first, repeats) = (&stages[ids[0]], Node::repeats(nodes));
        let is_plain = |&id: &StageId| {
            stages[id].work == Work::Kernel
                && stages[id].space == first.space
                && kernels[id].row == Some(Axis::I)
        };
        let is_per_point =
            |repeat: &Repeat| self.stencil.buffers[repeat.active].axes == first.space;
        if holds_sweep(nodes) || !ids.iter().all(is_plain) || !repeats.iter().all(is_per_point) {
            return Err("its loop has parts over other axes");
        }
        let own: HashSet<_> = ids.iter().flat_map(|&id| &members[id]).collect();
        let mut edges = own.iter().flat_map(|&&number| graph.sources(number));
        if edges
            .any(|(earlier, edge)| own.contains(&earlier) && !edge.allows_one_loop(first.is_swept))
        {
            return Err("the points of its loop depend on each other");
        }
        if ids.iter().map(|&id| stages[id].checked.len()).sum::<usize>() + repeats.len()
            > MOST_CHECKED
        {
            return Err("its loop has too many checks");
        }
        let locals = self.locals(&ids, &repeats);
        match self.may_share_points(&ids, &locals) && self.have_the_same_points(&ids) {
            true => Ok(locals),
            false => Err("its loop has regions"),
        }
    }

    fn locals(&self, ids: &[StageId], repeats: &[Repeat]) -> BTreeSet<BufferId> {
        let (stencil, stages) = (self.stencil, &self.staged.stages);
        let is_local = |&buffer: &BufferId| {
            let is_within = |users: &RangeInclusive<StageId>| {
                ids.contains(users.start()) && ids.contains(users.end())
            };
            let is_own_mask = repeats.iter().any(|repeat| repeat.active == buffer);
            stencil.buffers[buffer].role.is_temporary()
                && stencil.buffers[buffer].axes == stages[ids[0]].space
                && (is_own_mask || !stencil.declarations[buffer].is_pinned)
                && self.users[&buffer].as_ref().is_some_and(is_within)
        };
        let written = ids.iter().flat_map(|&id| &stages[id].writes).map(|write| write.buffer);
        written.filter(is_local).collect()
    }

    /// Whether each stage may run on the points of the others too, whatever the call.
    fn may_share_points(&self, ids: &[StageId], locals: &BTreeSet<BufferId>) -> bool {
        let Staged { stages, confinements, .. } = self.staged;
        let only_feeds = |&id: &StageId| only_feeds(&stages[id], locals);
        let Some(&leader) = ids.iter().find(|id| !only_feeds(id)) else { return false };
        let has_its_mask = |id: &StageId| {
            let mask = confinements[*id].mask;
            mask == confinements[leader].mask || mask == CondId::TRUE && only_feeds(id)
        };
        let any = |test: fn(Confinement) -> bool| ids.iter().any(|&id| test(confinements[id]));
        ids.iter().all(has_its_mask) && !(any(|one| one.is_confined) && any(|one| one.may_stray))
    }

    /// On typical calls. Further points could read beyond a halo, and so need a padded copy.
    fn have_the_same_points(&self, ids: &[StageId]) -> bool {
        let demands = self.demands.get_or_init(|| {
            samples(self.footprint).iter().map(|call| Demand::new(self.footprint, call)).collect()
        });
        demands.iter().all(|demand| {
            let points = |id: StageId| {
                let steps = self.staged.stages[id].steps.iter();
                steps.fold(PointSet::default(), |all, &step| all.union(&demand.points[step]))
            };
            let first = points(ids[0]);
            ids.iter().all(|&id| points(id) == first)
        })
    }

    fn merge(&mut self, nodes: &[Tree], locals: BTreeSet<BufferId>) -> StageId {
        let (old, ids) = (self.staged, stage_ids(nodes));
        let mut stage = Stage {
            work: Work::Search,
            steps: Vec::new(),
            reads: Vec::new(),
            writes: Vec::new(),
            checked: Vec::new(),
            loops: Node::repeats(nodes).iter().map(|repeat| repeat.id).collect(),
            is_copy: false,
            joins: Axes::NONE,
            cost: 0,
            ..old.stages[ids[0]].clone()
        };
        let add = |all: &mut Vec<Access>, more: &[Access]| {
            for access in more.iter().filter(|access| !locals.contains(&access.buffer)) {
                all.extend((!all.contains(access)).then_some(access));
            }
        };
        let body = Node::flat_map(nodes, &mut |&id| {
            let (part, mut kernel) = (&old.stages[id], old.kernels[id].clone());
            kernel.checks.iter_mut().for_each(|check| check.statement += stage.checked.len());
            // A feeder may have points beyond the mask of the others, which do not test it.
            if !only_feeds(part, &locals) {
                stage.steps.extend(&part.steps);
            }
            stage.checked.extend(&part.checked);
            add(&mut stage.reads, &part.reads);
            add(&mut stage.writes, &part.writes);
            stage.is_sink |= part.is_sink;
            stage.cost += part.cost;
            [Part { kernel, members: old.members[id].clone() }]
        });
        for repeat in Node::repeats(nodes) {
            add(&mut stage.reads, &[Access::centre(repeat.active)]);
        }
        self.origins.push(ids);
        let has_lanes = self.has_lanes(&stage, &body);
        let id = self.stages.push(stage);
        self.searches.insert(id, Search { body, locals, has_lanes });
        id
    }

    fn has_lanes(&self, stage: &Stage, body: &[Node<Part>]) -> bool {
        let (exprs, buffers) = (&self.stencil.exprs, &self.stencil.buffers);
        let is_row = |place: &Place| buffers[place.buffer].axes.has(Axis::I);
        let suits = |id: ExprId| match exprs[id] {
            Expr::Load(place) if place.offsets().is_none() => {
                matches!(place.index, [Index::Offset(_), Index::Offset(_), _])
                    && is_row(&place)
                    && stage.writes.iter().all(|write| write.buffer != place.buffer)
            }
            Expr::Element(_, index) => !self.depends_on_loads(index),
            _ => true,
        };
        Node::statements(body).into_iter().all(|Part { kernel, .. }| {
            kernel.stores.iter().all(|(place, _)| place.offsets().is_some() && is_row(place))
                && exprs.reachable(&kernel.roots()).into_iter().all(suits)
        }) && body.iter().all(|node| !matches!(node, Node::Repeat(_, round) if self.jumps(round)))
    }

    /// Whether a loop does more with its integers than count and clamp, as a bisection does. Lanes would take
    /// that one by one, and lose track of their levels.
    fn jumps(&self, round: &[Node<Part>]) -> bool {
        let (exprs, parts) = (&self.stencil.exprs, Node::statements(round));
        let is_integer =
            |id| matches!(self.stencil.types[exprs.ty(id)], Ty::Known(ty) if ty.is_integer());
        let mut all = parts.into_iter().flat_map(|part| exprs.reachable(&part.kernel.roots()));
        all.any(|id| match exprs[id] {
            Expr::Apply(Op::Add | Op::Sub | Op::Min | Op::Max, _) => false,
            Expr::Apply(..) => is_integer(id) && self.depends_on_loads(id),
            _ => false,
        })
    }

    fn depends_on_loads(&self, id: ExprId) -> bool {
        let exprs = &self.stencil.exprs;
        exprs.reachable(&[id]).into_iter().any(|id| matches!(exprs[id], Expr::Load(_)))
    }
}

struct Weight {
    /// Loads at run-time positions, and of a table's entries that a point chooses.
    lookups: u32,
    arithmetic: u32,
}

impl Weight {
    fn is_light(&self) -> bool {
        self.arithmetic <= FREE_COST + COST_PER_LOOKUP * self.lookups
    }
}
