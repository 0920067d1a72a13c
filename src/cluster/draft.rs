//! The checks of a call on split fields, which each process makes by itself.

use std::ops::Range;

use stencil_core::geometry::{Axis, Block, PointSet};
use stencil_core::ids::{BufferId, FieldId, Id, IdVec};
use stencil_core::scalar::{ScalarType, Value};
use stencil_core::table::{Effect, Role, Shift, Switch, Table};

use super::group::Group;
use super::handle::{Handle, shifted};
use super::network::fingerprint;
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
    pub(super) fn in_part(&self, field: FieldId, points: &PointSet) -> PointSet {
        let stored = points.intersect(&self.accepted.stored[field].into());
        Axis::ALL
            .into_iter()
            .fold(stored, |points, axis| points.shift(axis, self.shifts[field][axis]))
    }

    /// The points of each buffer that any process assigns.
    pub(super) fn written(&self) -> IdVec<BufferId, PointSet> {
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
