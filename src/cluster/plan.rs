//! How a stencil runs on split fields of one geometry. All processes make the plan together.

use stencil_core::geometry::{Block, PointSet};
use stencil_core::ids::{FieldId, IdVec, StepId};
use stencil_core::table::Reduction;

use super::draft::Draft;
use super::ghosts::Reads;
use super::group::Group;
use super::join::Join;
use super::network::{Mail, decode, encode};
use super::overlap::Overlap;
use super::share::Share;

pub(super) struct Plan {
    pub(super) draft: Draft,
    pub(super) whole: Share,
    pub(super) overlap: Option<Overlap>,
    pub(super) components: Vec<Component>,
    /// For each field, what its part must hold.
    pub(super) reach: IdVec<FieldId, Block>,
    pub(super) joins: Vec<Join>,
}

/// The use of one component of a field, in the positions of its part.
pub(super) struct Component {
    pub(super) field: FieldId,
    pub(super) number: usize,
    pub(super) reads: Reads,
    /// By any process.
    pub(super) written: PointSet,
}

impl Plan {
    pub(super) fn new(draft: Draft, group: &Group) -> Self {
        let (stages, mut joins) = (&draft.table.schedule.stages, Vec::new());
        let reductions = Reduction::all(stages);
        let mut join = |step: StepId, needed: &PointSet| {
            let found = reductions.iter().find(|reduction| stages[reduction.last].steps == [step]);
            let Some(reduction) = found else { return PointSet::default() };
            joins.extend(Join::new(&draft, group, reduction, needed));
            let own = joins.last().filter(|join| join.last == reduction.last);
            own.map(|join| join.points.clone()).unwrap_or_default()
        };
        let whole = Share::new(&draft, draft.cell, &mut join);

        let (written, mut reach) =
            (draft.written(), draft.table.footprint.fields.map(|_| Block::EMPTY));
        let mut components = Vec::new();
        for (id, field, number) in draft.parameters() {
            let needed = draft.in_part(field, &whole.needs[id]);
            let touched = draft.in_part(field, &whole.touched[id].into()).hull();
            reach[field] = reach[field].hull(&touched).hull(&needed.hull());
            let (axes, rank) = (draft.table.footprint.fields[field].axes, group.network.rank);
            let holders = group.cuts.holders(&needed.hull(), axes, rank).into_iter();
            let ours = holders.filter(|&holder| holder != rank).map(|holder| {
                (holder, needed.intersect(&group.cuts.cell(holder).project_unbounded(axes).into()))
            });
            let ours = ours.filter(|(_, points)| !points.is_empty()).collect();
            let (reads, written) =
                (Reads { ours, ..Reads::default() }, draft.in_part(field, &written[id]));
            components.push(Component { field, number, reads, written });
        }
        announce_reads(&mut components, group);
        Self { overlap: Overlap::new(&draft, &whole), draft, whole, components, reach, joins }
    }
}

/// Tells each process what this one reads of its points, and learns the same from them.
fn announce_reads(components: &mut [Component], group: &Group) {
    let mut outgoing = Mail::new();
    for (index, component) in components.iter().enumerate() {
        for (&rank, points) in &component.reads.ours {
            let message = outgoing.entry(rank).or_default();
            for block in points.blocks() {
                message.extend(index.to_ne_bytes());
                encode(&block, message);
            }
        }
    }
    for (rank, message) in group.network.announce(&outgoing) {
        for entry in message.chunks_exact(size_of::<(usize, Block)>()) {
            let (index, block) = entry.split_first_chunk().expect("an entry starts with an index");
            let points =
                components[usize::from_ne_bytes(*index)].reads.theirs.entry(rank).or_default();
            *points = points.union(&decode(block).into());
        }
    }
}
