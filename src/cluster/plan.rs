//! How a stencil runs on split fields of one geometry. All processes make the plan together.

use std::ops::Range;

use stencil_core::geometry::{Axes, Axis, Block, Interval, PointSet};
use stencil_core::ids::{BufferId, FieldId, Id, IdVec, StageId, StepId};
use stencil_core::scalar::{ScalarType, Value};
use stencil_core::table::{Effect, Reduction, Role, Shift, Switch, Table};

use super::ghosts::Reads;
use super::group::Group;
use super::handle::{Handle, shifted};
use super::network::{Mail, fingerprint};
use super::overlap::Overlap;
use super::share::Share;
use crate::Error;
use crate::field::Layout;
use crate::run::Arguments;
use crate::run::share::{Accepted, accept};

/// All that a plan depends on besides the table.
#[derive(PartialEq, Hash)]
pub(super) struct Key {
    generics: &'static [ScalarType],
    domain: Option<Vec<Range<isize>>>,
    /// Each field's layout, and its offset in its part.
    fields: Vec<Option<(Layout, [i64; 3])>>,
    switches: Vec<Value>,
}

impl Key {
    pub(super) fn new(
        table: &Table,
        generics: &'static [ScalarType],
        arguments: &Arguments<'_>,
        fields: &[Option<Handle<'_>>],
    ) -> Self {
        let switches = table.footprint.conds.switches().filter_map(|switch| match switch {
            Switch::Constant(scalar) => Some(arguments.scalars[scalar.index()]),
            Switch::Present(_) => None,
        });
        Self {
            generics,
            domain: arguments.domain.map(<[_]>::to_vec),
            fields: fields
                .iter()
                .map(|field| field.map(|field| (field.layout, field.window.offset)))
                .collect(),
            switches: switches.collect(),
        }
    }
}

/// A call that can be distributed, as each process finds by itself.
pub(super) struct Draft {
    pub(super) table: &'static Table,
    pub(super) key: Key,
    pub(super) fingerprint: u64,
    pub(super) accepted: Accepted,
    /// This process's, in the call's positions.
    pub(super) cell: Block,
    /// For each field, what turns the call's positions into those of its part.
    pub(super) shifts: IdVec<FieldId, [i64; 3]>,
}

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

/// The processes that combine the partial results of a reduction, and at which points.
pub(super) struct Join {
    pub(super) last: StageId,
    pub(super) team: Vec<usize>,
    pub(super) points: PointSet,
}

impl Draft {
    pub(super) fn new(
        table: &'static Table,
        key: Key,
        arguments: &Arguments<'_>,
        group: &Group,
    ) -> Result<Self, Error> {
        let footprint = &table.footprint;
        let accepted =
            accept(footprint, &arguments.layouts(), arguments.domain, arguments.scalars)?;
        let offset = |id: FieldId| key.fields[id.index()].map(|(_, offset)| offset);
        let mut origin = [0; 3];
        for axis in group.cuts.split().iter() {
            refuse_free_reads(table, &accepted, axis)?;
            let along = footprint.fields.iter().filter(|(_, field)| field.axes.has(axis));
            let mut starts = along.filter_map(|(id, field)| Some((&field.name, offset(id)?[axis])));
            let Some((first, start)) = starts.next() else { continue };
            if let Some((other, differing)) = starts.find(|other| other.1 != start) {
                return Err(Error::refusal(format!(
                    "{}: along {axis}, which is split, `{first}` is a slice from {start} and `{other}` \
                     one from {differing}, so their points are on different processes; use `on`",
                    footprint.name
                )));
            }
            origin[axis] = -start;
        }
        let shifts = footprint.fields.iter().map(|(id, field)| {
            let mut shift = offset(id).unwrap_or_default();
            shift[Axis::K] += if field.axes.has(Axis::K) { accepted.first_level } else { 0 };
            shift
        });
        Ok(Self {
            table,
            fingerprint: fingerprint((table.encode(), &key)),
            cell: shifted(&group.cell(), origin).project_unbounded(footprint.axes),
            shifts: shifts.collect(),
            key,
            accepted,
        })
    }

    /// Each buffer that is a component of a field that is given, with the field and its number.
    pub(super) fn parameters(&self) -> impl Iterator<Item = (BufferId, FieldId, usize)> {
        self.table.footprint.buffers.iter().filter_map(|(id, buffer)| match buffer.role {
            Role::Parameter { field, component } if self.key.fields[field.index()].is_some() => {
                Some((id, field, component))
            }
            _ => None,
        })
    }

    /// Those of `points` that the field stores, in the positions of its part.
    fn in_part(&self, field: FieldId, points: &PointSet) -> PointSet {
        let stored = points.intersect(&self.accepted.stored[field].into());
        Axis::ALL
            .into_iter()
            .fold(stored, |points, axis| points.shift(axis, self.shifts[field][axis]))
    }

    /// The points of each buffer that any process assigns.
    fn written(&self) -> IdVec<BufferId, PointSet> {
        let (footprint, accepted) = (&self.table.footprint, &self.accepted);
        let mut written = footprint.buffers.map(|_| PointSet::default());
        for (id, step) in footprint.steps.iter() {
            let Effect::Store(target) = &step.effect else { continue };
            let (axes, domain) = (footprint.buffers[target.buffer].axes, &accepted.geometry.domain);
            for block in accepted.demand.points[id].blocks() {
                let landed = target.reach(&block, axes, domain, domain);
                written[target.buffer] = written[target.buffer].union(&landed.into());
            }
        }
        written
    }
}

fn refuse_free_reads(table: &Table, accepted: &Accepted, axis: Axis) -> Result<(), Error> {
    let footprint = &table.footprint;
    let made = footprint.steps.iter().filter(|&(id, _)| !accepted.demand.points[id].is_empty());
    for read in made.flat_map(|(_, step)| &step.reads) {
        let buffer = &footprint.buffers[read.access.buffer];
        if let Some(field) = buffer.role.field()
            && buffer.axes.has(axis)
            && !matches!(read.access.shift[axis], Shift::Fixed(_))
        {
            return Err(Error::refusal(format!(
                "{}: `{}` is read at any position along {axis}, and is split among processes there; \
                 choose a layout with one process along {axis}, or pass the values as a table",
                footprint.name, footprint.fields[field].name
            )));
        }
    }
    Ok(())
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

impl Join {
    /// `None` if no process has a partner.
    fn new(draft: &Draft, group: &Group, reduction: &Reduction, needed: &PointSet) -> Option<Self> {
        let across = reduction.axes & group.cuts.split();
        if across == Axes::NONE {
            return None;
        }
        let team = group.cuts.holders(&Block::ALL, across, group.network.rank);
        let mut hull = Vec::new();
        encode(&needed.hull(), &mut hull);
        group.network.combine(&team, &mut hull, |ours, theirs| {
            let mut both = Vec::new();
            encode(&decode(ours).hull(&decode(theirs)), &mut both);
            ours.copy_from_slice(&both);
        });
        let Draft { table, accepted, .. } = draft;
        let folded = &accepted.demand.points[table.schedule.stages[reduction.last].steps[0]];
        let lacking = Axes::IJK - table.schedule.buffers[reduction.target].axes;
        let results =
            lacking.iter().fold(folded.clone(), |points, axis| points.spread(axis, Interval::ZERO));
        Some(Self { last: reduction.last, team, points: results.intersect(&decode(&hull).into()) })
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

fn encode(block: &Block, bytes: &mut Vec<u8>) {
    bytes.extend(
        block.0.iter().flat_map(|along| [along.start, along.end]).flat_map(i64::to_ne_bytes),
    );
}

fn decode(bytes: &[u8]) -> Block {
    let end = |number: usize| i64::from_ne_bytes(bytes.as_chunks().0[number]);
    Block([0, 2, 4].map(|number| Interval::new(end(number), end(number + 1))))
}
