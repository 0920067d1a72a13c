//! Decides how the statements run: in which loops, on which tiles, and with what storage.

mod chain;
mod convoy;
mod fuse;
mod kernel;
mod nest;
mod pair;
mod phase;
mod rows;
mod search;
mod share;
mod storage;

pub use chain::{Chains, Link};
pub use kernel::{Check, Kernel};
pub use nest::Nester;
pub use pair::Pairs;
pub use search::{Part, Search, Searches};

use crate::analysis::{Graph, Nesting};
use crate::compile::Options;
use crate::ids::{IdVec, StageId};
use crate::table::{Footprint, Node, Phase, Schedule, Stage};
use crate::transform::Rewriter;

/// Statements that run in one loop, by their numbers in the graph.
pub type Members = IdVec<StageId, Vec<usize>>;

pub struct Scheduled {
    pub schedule: Schedule,
    pub chains: Chains,
    pub pairs: Pairs,
    pub searches: Searches,
    pub kernels: IdVec<StageId, Kernel>,
    pub members: Members,
}

/// The statements gathered into loops, which every back end starts from.
pub struct Staged {
    pub graph: Graph,
    pub tree: Vec<Node<StageId>>,
    pub stages: IdVec<StageId, Stage>,
    pub kernels: IdVec<StageId, Kernel>,
    pub members: Members,
    confinements: IdVec<StageId, fuse::Confinement>,
}

pub fn stages(rewriter: &mut Rewriter, footprint: &Footprint, options: &Options) -> Staged {
    let graph = Graph::new(&rewriter.stencil);
    let nestings = Nesting::of_statements(&rewriter.stencil.body);
    let groups = fuse::fuse_statements(rewriter, &graph, &nestings, footprint, options);
    let (tree, stages, kernels) = kernel::build(rewriter, &groups, options);
    let groups = Node::statements(&groups);
    let members = groups.iter().map(|group| group.members.clone()).collect();
    let confinements = groups.iter().map(|group| group.confinement).collect();
    Staged { graph, tree, stages, kernels, members, confinements }
}

pub fn schedule(rewriter: &mut Rewriter, footprint: &Footprint, options: &Options) -> Scheduled {
    let mut staged = stages(rewriter, footprint, options);
    let searches = match options.search {
        true => search::find_searches(rewriter, footprint, &mut staged),
        false => Searches::new(),
    };
    let Staged { graph, tree, mut stages, kernels, members, .. } = staged;
    let (parts, mut placements) = phase::cut_into_phases(rewriter, &tree, &mut stages, options);
    let mut nester = Nester::new(rewriter, &graph, &stages, &members, options);
    let phases = parts
        .into_iter()
        .map(|part| Phase { splits: part.splits, body: nester.nest(&tree[part.nodes]) });
    let phases: Vec<_> = phases.collect();
    let buffers = rewriter.stencil.buffers.clone();
    storage::find_windows(&phases, &stages, &buffers, &mut placements);
    let marches = rows::RowMarch::all_in(&phases);
    let mut schedule = Schedule { buffers, placements, stages, phases, convoys: Vec::new() };
    let chainer = chain::Chainer { rewriter, kernels: &kernels, members: &members, options };
    let chains =
        if options.chain { chainer.chain_marches(&marches, &mut schedule) } else { Chains::new() };
    if options.convoy {
        convoy::form_convoys(rewriter, &members, marches, &mut schedule);
    }
    let pairs = pair::pair_levels(rewriter, &schedule, &kernels);
    pairs.keys().for_each(|&id| schedule.stages[id].is_paired = true);
    Scheduled { schedule, chains, pairs, searches, kernels, members }
}
