//! The stages that are cut into launches.

use std::collections::BTreeSet;

use crate::analysis::Graph;
use crate::compile::Options;
use crate::geometry::Axis;
use crate::ids::{BufferId, ExprId, IdVec, StageId};
use crate::oir::{Expr, Literal, Place, Stencil};
use crate::schedule::{self, Kernel, Members, Staged};
use crate::table::{Access, Footprint, Node, Stage, Work};
use crate::transform::{self, Costs, Rewriter};

/// A temporary in shared memory costs a barrier, and tests of its extent, on top of its traffic.
const COSTS: Costs = Costs { memory: 48, carried: 48 };

pub type Unit = Node<StageId>;

pub struct Stages {
    pub rewriter: Rewriter,
    pub graph: Graph,
    pub tree: Vec<Unit>,
    pub stages: IdVec<StageId, Stage>,
    /// A reduction along I or J has one store, of its term. It starts from the identity unless it
    /// reads its target.
    pub kernels: IdVec<StageId, Kernel>,
    pub members: Members,
    pub readers: IdVec<BufferId, BTreeSet<StageId>>,
    pub writers: IdVec<BufferId, BTreeSet<StageId>>,
    pub options: Options,
}

impl Stages {
    pub fn new(source: &Stencil, footprint: &Footprint, options: &Options) -> Self {
        let (mut rewriter, options) =
            (Rewriter::new(source.clone()), Options { most_rows: usize::MAX, ..*options });
        transform::transform(&mut rewriter, footprint, &options, COSTS);
        let Staged { graph, tree, stages, kernels, members, .. } =
            schedule::stages(&mut rewriter, footprint, &options);
        let none = rewriter.stencil.buffers.map(|_| BTreeSet::new());
        let (readers, writers) = (none.clone(), none);
        let mut this =
            Self { rewriter, graph, tree, stages, kernels, members, readers, writers, options };
        this.stages.ids().for_each(|id| this.note_accesses(id));
        this.stages.ids().for_each(|id| this.spell_fold(id));
        let is_needed = |stage: &Stage| stage.is_sink || !stage.writes.is_empty();
        this.tree =
            Node::flat_map(&this.tree, &mut |&id| is_needed(&this.stages[id]).then_some(id));
        this
    }

    pub fn stencil(&self) -> &Stencil {
        &self.rewriter.stencil
    }

    /// Whether no harm comes of computing a stage on more points than its own.
    pub fn is_loose(&self, id: StageId) -> bool {
        let stage = &self.stages[id];
        let is_alone = |write: &Access| {
            let buffer = &self.stencil().buffers[write.buffer];
            buffer.role.is_temporary()
                && buffer.axes == stage.space
                && self.writers[write.buffer].len() == 1
                && write.moves_along().is_empty()
        };
        stage.work == Work::Kernel && stage.checked.is_empty() && stage.writes.iter().all(is_alone)
    }

    fn note_accesses(&mut self, id: StageId) {
        for read in &self.stages[id].reads {
            self.readers[read.buffer].insert(id);
        }
        for write in &self.stages[id].writes {
            self.writers[write.buffer].insert(id);
        }
    }

    /// Gives a stage without checks other stores, and the reads that they need.
    fn set_stores(&mut self, id: StageId, stores: Vec<(Place, ExprId)>) {
        for access in self.stages[id].accesses() {
            self.readers[access.buffer].remove(&id);
            self.writers[access.buffer].remove(&id);
        }
        self.stages[id].writes = stores.iter().map(|(place, _)| place.access()).collect();
        self.kernels[id].stores = stores;
        self.stages[id].reads =
            self.kernels[id].loads(self.stencil()).iter().map(Place::access).collect();
        self.note_accesses(id);
    }

    fn spell_fold(&mut self, id: StageId) {
        let Work::Fold(op, axis) = self.stages[id].work else { return };
        let stage = &self.stages[id];
        let [source, target] =
            [stage.reads[0], stage.writes[0]].map(|access| Place::centre(access.buffer));
        let loaded = self.rewriter.load(source);
        if axis == Axis::K {
            let before = self.rewriter.load(target);
            let value = self.rewriter.apply(op, &[before, loaded]);
            return self.set_stores(id, vec![(target, value)]);
        }
        let is_sole_reader = self.readers[source.buffer].len() == 1;
        let term = is_sole_reader.then(|| self.take_store(source, id, |_| true)).flatten();
        self.set_stores(id, vec![(target, term.unwrap_or(loaded))]);

        // Over no points the fold does not run, and only a target without axes is then needed.
        let has_axes = !self.stencil().buffers[target.buffer].axes.is_empty();
        let is_identity = |expr: &Expr| *expr == Expr::Literal(Literal::Identity(op));
        if !has_axes || self.take_store(target, id, is_identity).is_none() {
            self.stages[id].reads.push(target.access());
            self.note_accesses(id);
        }
    }

    /// Removes the one other store to a temporary, if `fold` can compute the same value itself.
    fn take_store(
        &mut self,
        place: Place,
        fold: StageId,
        suits: impl Fn(&Expr) -> bool,
    ) -> Option<ExprId> {
        let others: Vec<_> =
            self.writers[place.buffer].iter().filter(|&&writer| writer != fold).collect();
        let [&writer] = others[..] else { return None };
        let (stage, kernel) = (&self.stages[writer], &self.kernels[writer]);
        let (taken, kept): (Vec<_>, Vec<_>) =
            kernel.stores.iter().partition(|store| store.0.buffer == place.buffer);
        let [(stored, value)] = taken[..] else { return None };
        let loads = Kernel { stores: taken, ..Kernel::default() }.loads(self.stencil());
        let is_unchanged = |load: &Place| {
            self.writers[load.buffer].range(writer..=fold.max(writer)).next().is_none()
        };
        let all_loads = kernel.loads(self.stencil());
        let is_legal = self.rewriter.is_free(place.buffer)
            && stored == place
            && stage.work == Work::Kernel
            && stage.checked.is_empty()
            // Other reads are there to keep the checks of earlier stages.
            && stage.reads.iter().all(|read| all_loads.iter().any(|load| load.access() == *read))
            && writer < fold
            && are_siblings(&self.tree, [writer, fold])
            && loads.iter().all(is_unchanged);
        (is_legal && suits(&self.stencil().exprs[value])).then(|| {
            self.set_stores(writer, kept);
            value
        })
    }
}

/// Whether two stages lie in the same loops.
fn are_siblings(units: &[Unit], stages: [StageId; 2]) -> bool {
    let is_here = |wanted: &StageId| {
        units.iter().any(|unit| matches!(unit, Node::Statement(id) if id == wanted))
    };
    stages.iter().all(is_here)
        || units
            .iter()
            .any(|unit| matches!(unit, Node::Repeat(_, body) if are_siblings(body, stages)))
}
