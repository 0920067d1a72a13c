//! The dataflow graph: which statements must keep their order, and at what distance.
//!
//! Nodes are the statements, numbered in order. An edge joins two that touch one buffer on common
//! levels, if either writes it. Edges that follow from a path through a later write are left out.
//! What a loop carries from one round to the next needs no edge, as rounds are never reordered.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::fmt;

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::{Levels, Nesting};
use crate::geometry::{Axes, Axis};
use crate::ids::{BufferId, IdVec};
use crate::oir::{Statement, Stencil};
use crate::table::{Access, Shift};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    ReadAfterWrite,
    WriteAfterRead,
    WriteAfterWrite,
}

impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ReadAfterWrite => "read after write",
            Self::WriteAfterRead => "write after read",
            Self::WriteAfterWrite => "write after write",
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Dependence {
    pub hazard: Hazard,
    pub buffer: BufferId,
    /// The buffer's levels that both statements may touch.
    pub levels: Levels,
    /// The later statement at a point depends on the earlier one at that point plus this. `None`
    /// stands for any distance: the position is left to run time, or the buffer lacks the axis.
    pub distance: [Option<i64>; 3],
    /// The buffer's axes.
    axes: Axes,
}

impl Dependence {
    pub fn new(hazard: Hazard, earlier: &Access, later: &Access, axes: Axes) -> Self {
        let distance = Axis::ALL.map(|axis| match (earlier.shift[axis], later.shift[axis]) {
            (Shift::Fixed(a), Shift::Fixed(b)) if axes.has(axis) => Some(i64::from(b - a)),
            _ => None,
        });
        Self { hazard, buffer: earlier.buffer, levels: Levels::ALL, distance, axes }
    }

    /// Whether one loop over the points may run both statements. In a sweep, it runs one level.
    pub fn allows_one_loop(&self, in_sweep: bool) -> bool {
        let joins_levels = self.distance[Axis::K].is_some_and(|levels| levels != 0);
        in_sweep && joins_levels || self.axes.iter().all(|axis| self.distance[axis] == Some(0))
    }
}

#[derive(Clone, Copy)]
struct Touch {
    statement: usize,
    /// The first statement of the sweep around it.
    sweep: Option<usize>,
    access: Access,
    /// The axes along which the access moves, and those of its buffer.
    moves: Axes,
    axes: Axes,
    levels: Levels,
    writes: bool,
}

type Edges = DiGraph<(), Dependence>;

pub struct Graph {
    statements: usize,
    touches: Vec<Touch>,
    /// Made when first asked for: most passes need none, and many sweeps have very many.
    edges: OnceCell<Edges>,
    writers: IdVec<BufferId, Vec<usize>>,
    readers: IdVec<BufferId, Vec<(usize, Access)>>,
}

impl Graph {
    pub fn new(stencil: &Stencil) -> Self {
        let nestings = Nesting::of_statements(&stencil.body);
        let statements = stencil.statements().into_iter().zip(&nestings);
        let touches: Vec<_> = statements
            .flat_map(|(statement, nesting)| touches(stencil, statement, nesting))
            .collect();
        let (mut writers, mut readers) =
            (stencil.buffers.map(|_| Vec::new()), stencil.buffers.map(|_| Vec::new()));
        for &Touch { statement, access, writes, .. } in &touches {
            match writes {
                true => writers[access.buffer].push(statement),
                false => readers[access.buffer].push((statement, access)),
            }
        }
        Self { statements: nestings.len(), touches, edges: OnceCell::new(), writers, readers }
    }

    fn edges(&self) -> &Edges {
        self.edges.get_or_init(|| {
            let mut edges = Edges::new();
            for _ in 0..self.statements {
                edges.add_node(());
            }
            let mut open = self.writers.map(|_| Vec::<Touch>::new());
            // Nothing but reads is the common case, and must not take quadratic time.
            for touch in
                self.touches.iter().filter(|touch| !self.writers[touch.access.buffer].is_empty())
            {
                let open = &mut open[touch.access.buffer];
                if touch.writes || self.writers[touch.access.buffer][0] < touch.statement {
                    connect(&mut edges, open, touch);
                }
                if touch.writes {
                    open.retain(|earlier| !touch.stands_in_for(earlier));
                }
                open.push(*touch);
            }
            edges
        })
    }

    /// The later statements that depend on one.
    pub fn dependents(&self, statement: usize) -> impl Iterator<Item = (usize, &Dependence)> {
        let edges = self.edges().edges_directed(NodeIndex::new(statement), Outgoing);
        edges.map(|edge| (edge.target().index(), edge.weight()))
    }

    /// The earlier statements that one depends on.
    pub fn sources(&self, statement: usize) -> impl Iterator<Item = (usize, &Dependence)> {
        let edges = self.edges().edges_directed(NodeIndex::new(statement), Incoming);
        edges.map(|edge| (edge.source().index(), edge.weight()))
    }

    /// The statements that store to a buffer, in order.
    pub fn writers(&self, buffer: BufferId) -> &[usize] {
        &self.writers[buffer]
    }

    /// The reads of a buffer, in order.
    pub fn readers(&self, buffer: BufferId) -> &[(usize, Access)] {
        &self.readers[buffer]
    }

    /// Whether any of the statements `after + 1..before` stores to a buffer.
    pub fn is_written_between(&self, buffer: BufferId, after: usize, before: usize) -> bool {
        let writers = self.writers(buffer);
        let next = writers.partition_point(|&writer| writer <= after);
        writers.get(next).is_some_and(|&writer| writer < before)
    }
}

fn connect(edges: &mut Edges, open: &[Touch], later: &Touch) {
    for earlier in open.iter().filter(|earlier| earlier.statement != later.statement) {
        let hazard = match (earlier.writes, later.writes) {
            (true, false) => Hazard::ReadAfterWrite,
            (false, true) => Hazard::WriteAfterRead,
            (true, true) => Hazard::WriteAfterWrite,
            (false, false) => continue,
        };
        if let Some(levels) = earlier.levels.overlap(later.levels) {
            let dependence = Dependence::new(hazard, &earlier.access, &later.access, later.axes);
            let (from, to) = (NodeIndex::new(earlier.statement), NodeIndex::new(later.statement));
            edges.add_edge(from, to, Dependence { levels, ..dependence });
        }
    }
}

impl Touch {
    /// Whether, of this write and an earlier touch, later statements need only be tied to this.
    fn stands_in_for(&self, earlier: &Self) -> bool {
        let moves = earlier.moves;
        // Within a sweep the levels interleave, so a path through this write proves no distance.
        let path_holds = self.sweep.is_none() || self.sweep == earlier.sweep && !moves.has(Axis::K);
        self.moves.is_empty()
            && (moves.is_empty() || !earlier.writes)
            && path_holds
            && earlier.statement != self.statement
            && self.levels.contains(earlier.levels)
    }
}

/// The distinct reads of a statement, and then its write.
fn touches(stencil: &Stencil, statement: &Statement, nesting: &Nesting) -> Vec<Touch> {
    let section = Levels::of(&stencil.conds, statement.mask);
    let touch = |access: Access, writes| {
        let (moves, axes) = (access.moves_along(), stencil.buffers[access.buffer].axes);
        let levels = match access.shift[Axis::K] {
            Shift::Fixed(by) if axes.has(Axis::K) => section.shift(by.into()),
            _ => Levels::ALL,
        };
        Touch {
            statement: nesting.number,
            sweep: nesting.sweep(),
            access,
            moves,
            axes,
            levels,
            writes,
        }
    };
    let mut seen = HashSet::new();
    let reads = stencil.reads(statement).into_iter().map(|place| place.access());
    let reads = reads.filter(|&access| seen.insert(access)).map(|access| touch(access, false));
    reads.chain(statement.target().map(|place| touch(place.access(), true))).collect()
}
