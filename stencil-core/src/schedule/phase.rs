//! Cuts the stages into phases, each of which is one pass over memory in independent tiles.
//!
//! A tile recomputes the temporaries that it needs from beyond its edges, so they can stay in its
//! scratch memory. Condition for cutting tiles along an axis: what the phase writes to shared
//! memory, it touches only at a tile's own positions. A phase ends where no useful axis is left.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::compile::Options;
use crate::decisions::{Decisions, Mechanism};
use crate::geometry::{Axes, Axis, Block, Interval};
use crate::ids::{BufferId, IdVec, StageId};
use crate::table::{Access, Buffer, Node, Placement, Reduction, Stage, Work};
use crate::transform::Rewriter;

/// Tiles that overlap by more than this would mostly repeat each other's work.
const MOST_OVERLAP: i64 = 32;

pub struct Part {
    pub nodes: Range<usize>,
    pub splits: Axes,
}

/// Also sets each stage's extent, and whether it is a sink.
pub fn cut_into_phases(
    rewriter: &mut Rewriter,
    tree: &[Node<StageId>],
    stages: &mut IdVec<StageId, Stage>,
    options: &Options,
) -> (Vec<Part>, IdVec<BufferId, Placement>) {
    let stencil = &rewriter.stencil;
    let mut is_shared = stencil.buffers.map(|buffer| !buffer.role.is_temporary());
    loop {
        for stage in stages.values_mut() {
            stage.is_sink |= stage.writes.iter().any(|write| is_shared[write.buffer]);
        }
        let mut cutter = Cutter {
            buffers: &stencil.buffers,
            is_shared: &is_shared,
            stages,
            decisions: Decisions::default(),
        };
        let parts = cutter.cut(tree, stencil.axes, options);
        let decisions = cutter.decisions;

        // A temporary that two phases use must be shared, which may call for further cuts.
        let (before, mut homes) = (is_shared.clone(), HashMap::new());
        for (number, part) in parts.iter().enumerate() {
            for &stage in Node::statements(&tree[part.nodes.clone()]) {
                for access in stages[stage].accesses() {
                    is_shared[access.buffer] |=
                        *homes.entry(access.buffer).or_insert(number) != number;
                }
            }
        }
        if is_shared == before {
            rewriter.decisions.0.extend(decisions.0);
            let placements =
                is_shared.iter().map(|(id, &is_shared)| match homes.contains_key(&id) {
                    _ if is_shared => Placement::Shared,
                    true => Placement::Private { windows: [None; 3] },
                    false => Placement::Nowhere,
                });
            return (parts, placements.collect());
        }
    }
}

/// A phase that is growing towards the first statement.
#[derive(Default)]
struct Open {
    splits: Axes,
    space: Axes,
    /// For each buffer, the offsets from a tile's own points at which the tile touches it.
    touched: HashMap<BufferId, Block>,
    written: HashSet<BufferId>,
    /// What last took an axis from `splits`.
    obstacle: Option<String>,
}

impl Open {
    fn new(axes: Axes) -> Self {
        Self { splits: axes, ..Self::default() }
    }

    fn forbid(&mut self, axes: Axes, reason: impl FnOnce() -> String) {
        let lost = self.splits & axes;
        if !lost.is_empty() {
            self.splits = self.splits - axes;
            self.obstacle = Some(format!("tiles cannot be cut along {lost}, as {}", reason()));
        }
    }
}

/// How well tiles cut along these axes keep threads and caches busy.
fn rank(splits: Axes) -> usize {
    [Axis::I, Axis::K, Axis::J]
        .iter()
        .rposition(|&axis| splits.has(axis))
        .map_or(0, |best| best + 1)
}

struct Cutter<'a> {
    buffers: &'a IdVec<BufferId, Buffer>,
    is_shared: &'a IdVec<BufferId, bool>,
    stages: &'a mut IdVec<StageId, Stage>,
    decisions: Decisions,
}

impl Cutter<'_> {
    fn cut(&mut self, tree: &[Node<StageId>], axes: Axes, options: &Options) -> Vec<Part> {
        let (mut parts, mut open, mut end) = (Vec::new(), Open::new(axes), tree.len());
        let reductions = Reduction::all(self.stages);
        for (number, node) in tree.iter().enumerate().rev() {
            // Between phases, processes combine their partial results.
            let is_awaited = reductions.iter().any(|reduction| {
                matches!(node, Node::Statement(stage) if *stage == reduction.last)
                    && open.touched.contains_key(&reduction.target)
            });
            let mut alone = Open::new(axes);
            self.visit(node, &mut alone);
            let (splits, space) = (open.splits, open.space);
            self.visit(node, &mut open);
            // A cut is cheap next to work over fewer axes, so there no rank is given up for it.
            let enough = if space == alone.space { rank(Axes::K) } else { usize::MAX };
            let keeps = |splits: Axes, own: Axes, other: Axes| {
                own != other && (own - other).is_empty()
                    || rank(open.splits) >= rank(splits & own).min(enough)
            };
            if is_awaited {
                open.obstacle = Some("what follows needs the whole reduction".into());
            }
            let joins = !is_awaited
                && keeps(splits, space, alone.space)
                && keeps(alone.splits, alone.space, space);
            if number + 1 < end && !(joins && options.tile) {
                let last = Node::statements(std::slice::from_ref(node)).pop();
                if let Some(write) = last.and_then(|&stage| self.stages[stage].writes.last()) {
                    let reason =
                        open.obstacle.take().unwrap_or("what follows has other tiles".into());
                    self.decisions.decline(Mechanism::Tile, write.buffer, reason);
                }
                parts.push(Part { nodes: number + 1..end, splits });
                (open, end) = (Open::new(axes), number + 1);
                self.visit(node, &mut open);
            }
        }
        parts.extend((end > 0).then_some(Part { nodes: 0..end, splits: open.splits }));
        parts.reverse();
        parts
    }

    fn visit(&mut self, node: &Node<StageId>, open: &mut Open) {
        let body = match node {
            Node::Statement(stage) => return self.visit_stage(*stage, open),
            Node::Repeat(_, body) => body,
            Node::Sweep(_, body) => {
                open.forbid(Axes::K, || "a sweep runs along it".into());
                body
            }
        };
        // A later stage may feed an earlier one. Reach that keeps growing soon leaves its axis whole.
        let within = Node::statements(body);
        let mut extents = Vec::new();
        loop {
            body.iter().rev().for_each(|node| self.visit(node, open));
            let now: Vec<_> =
                within.iter().map(|&&id| self.stages[id].extent.project(open.splits)).collect();
            if std::mem::replace(&mut extents, now) == extents {
                return;
            }
        }
    }

    fn visit_stage(&mut self, id: StageId, open: &mut Open) {
        let stage = &mut self.stages[id];
        let own = if stage.is_sink { Block::ZERO } else { Block::EMPTY };
        let private = stage.writes.iter().filter(|write| !self.is_shared[write.buffer]);
        let needed = private.filter_map(|write| {
            let offsets = write.offsets();
            Some(
                open.touched
                    .get(&write.buffer)?
                    .widen(&Block::from_fn(|axis| offsets[axis].reverse())),
            )
        });
        stage.extent = needed.fold(own, |hull, block| hull.hull(&block)).project(stage.space);

        let stage = &self.stages[id];
        open.space |= stage.space;
        if let Work::Fold(_, axis) = stage.work {
            open.forbid(axis.into(), || "a reduction runs along it".into());
        }
        let too_wide = Axes::such_that(|axis| stage.extent[axis].len() > MOST_OVERLAP);
        open.forbid(too_wide, || "they would overlap too far".into());
        if stage.is_sink {
            open.forbid(Axes::IJK - stage.space, || "an output lacks it".into());
            let beyond = Axes::such_that(|axis| stage.extent[axis] != Interval::ZERO);
            open.forbid(beyond, || "an output is needed beyond a tile".into());
        }
        open.written.extend(
            stage.writes.iter().map(|write| write.buffer).filter(|&buffer| self.is_shared[buffer]),
        );
        for access in stage.accesses() {
            self.touch(access, &stage.extent, open);
        }
    }

    fn touch(&self, access: &Access, extent: &Block, open: &mut Open) {
        let buffer = &self.buffers[access.buffer];
        let touched = open.touched.entry(access.buffer).or_insert(Block::EMPTY);
        *touched = touched.hull(&extent.widen(&access.offsets()).project(buffer.axes));
        let touched = *touched;
        if !self.is_shared[access.buffer] {
            let unbounded = Axes::such_that(|axis| !touched[axis].is_bounded());
            open.forbid(unbounded, || format!("`{}` is read at any position", buffer.name));
        } else if open.written.contains(&access.buffer) {
            let beyond = Axes::such_that(|axis| !Interval::ZERO.contains(touched[axis]));
            open.forbid(beyond, || {
                format!("`{}` is assigned, and used at neighbours", buffer.name)
            });
        }
    }
}
