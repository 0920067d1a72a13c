//! How a stencil runs on one geometry.

use std::ops::Range;

use stencil_core::geometry::{Axis, Block, Interval, PointSet};
use stencil_core::ids::{Id, IdVec, RepeatId, ScalarId, StageId, TableId};
use stencil_core::scalar::ScalarType;
use stencil_core::table::{Switch, Table};

use super::call::Arguments;
use super::pieces::{Piece, pieces_on_host};
use super::shapes::{Accepted, accept};
use super::storage::Storage;
use super::tiling::Tiling;
use super::tuning::Tuning;
use super::window::Window;
use crate::Error;
use crate::field::Layout;

/// All that a plan depends on.
pub(super) struct Key {
    generics: Vec<ScalarType>,
    domain: Option<Vec<Range<isize>>>,
    layouts: Vec<Option<Layout>>,
    switches: Vec<(ScalarId, bool)>,
    threads: usize,
    /// If all that the stencil checks are fixed entries of tables: whether they are there, and which.
    entries: Option<(bool, Vec<(TableId, usize)>)>,
}

impl Key {
    pub(super) fn new(sizes: &Sizes<'_>, arguments: &Arguments<'_>, threads: usize) -> Self {
        let on = &sizes.accepted.geometry.switches;
        let switches = sizes.table.footprint.conds.switches().filter_map(|switch| match switch {
            Switch::Constant(scalar) => Some((scalar, on.contains(&switch))),
            Switch::Present(_) => None,
        });
        let sites = sizes.table.sites.values().filter(|site| !site.is_idle(sizes.generics));
        let entries: Option<Vec<_>> = sites.map(|site| site.entry).collect();
        Self {
            entries: entries.map(|entries| (has_entries(arguments, &entries), entries)),
            generics: sizes.generics.to_vec(),
            domain: arguments.domain.map(<[_]>::to_vec),
            layouts: sizes.layouts.to_vec(),
            switches: switches.collect(),
            threads,
        }
    }

    pub(super) fn can_fault(&self, pieces: &IdVec<StageId, Vec<Piece>>) -> bool {
        !matches!(self.entries, Some((true, _)))
            && pieces.values().flatten().any(|piece| piece.enabled != 0)
    }

    pub(super) fn generics(&self) -> &[ScalarType] {
        &self.generics
    }

    pub(super) fn matches(
        &self,
        generics: &[ScalarType],
        arguments: &Arguments<'_>,
        threads: usize,
    ) -> bool {
        let layouts =
            arguments.fields.iter().map(|field| field.as_ref().map(|field| &field.layout));
        self.domain.as_deref() == arguments.domain
            && self.layouts.iter().map(Option::as_ref).eq(layouts)
            && self.threads == threads
            && self.entries.iter().all(|(has, entries)| has_entries(arguments, entries) == *has)
            && self.generics == generics
            && self
                .switches
                .iter()
                .all(|&(id, is_on)| arguments.scalars[id.index()].get::<bool>() == is_on)
    }
}

fn has_entries(arguments: &Arguments<'_>, entries: &[(TableId, usize)]) -> bool {
    entries.iter().all(|&entry| arguments.has_entry(entry))
}

/// A call's sizes, and the points that they give each stage.
pub(super) struct Sizes<'a> {
    pub(super) table: &'a Table,
    pub(super) generics: &'a [ScalarType],
    pub(super) layouts: &'a [Option<Layout>],
    pub(super) accepted: &'a Accepted,
    pub(super) pieces: &'a IdVec<StageId, Vec<Piece>>,
    pub(super) tuning: &'a Tuning,
}

// Each call changes the counts of its `Arc`, which must not share a cache line with what helpers read.
#[repr(align(128))]
pub(super) struct Plan {
    pub(super) key: Key,
    pub(super) lengths: [i64; 3],
    /// In the positions of the fields.
    pub(super) domain: Block,
    pub(super) first_level: i64,
    /// For each field that is given, the positions before which it may be assigned.
    pub(super) ends: Vec<Option<[i64; 3]>>,
    /// In ascending order.
    pub(super) pieces: IdVec<StageId, Vec<Piece>>,
    pub(super) looping: IdVec<RepeatId, Vec<Block>>,
    /// One for each phase.
    pub(super) tilings: Vec<Tiling>,
    pub(super) storage: Storage,
    pub(super) windows: Vec<Window>,
}

impl Plan {
    pub(super) fn new(
        table: &Table,
        generics: &[ScalarType],
        arguments: &Arguments<'_>,
        tuning: &Tuning,
    ) -> Result<Self, Error> {
        let layouts = arguments.layouts();
        let accepted = accept(&table.footprint, &layouts, arguments.domain, arguments.scalars)?;
        Self::of(table, generics, arguments, &accepted, tuning)
    }

    /// The plan for the points and the storage that `accepted` has.
    pub(super) fn of(
        table: &Table,
        generics: &[ScalarType],
        arguments: &Arguments<'_>,
        accepted: &Accepted,
        tuning: &Tuning,
    ) -> Result<Self, Error> {
        let layouts = arguments.layouts();
        let pieces = pieces_on_host(&table.schedule, accepted);
        let sizes = Sizes { table, generics, layouts: &layouts, accepted, pieces: &pieces, tuning };
        let tilings: Vec<_> =
            table.schedule.phases.iter().map(|phase| Tiling::new(&sizes, phase)).collect();
        let storage = Storage::new(&sizes, &tilings)?;
        let key = Key::new(&sizes, arguments, tuning.threads);
        let geometry = &accepted.geometry;
        let ends = geometry.shorter.values().zip(&layouts).map(|(shorter, layout)| {
            let mut ends = [Interval::FAR; 3];
            shorter.iter().for_each(|axis| ends[axis] = geometry.domain[axis].end - 1);
            layout.map(|_| ends)
        });
        Ok(Self {
            lengths: geometry.lengths,
            domain: geometry
                .domain
                .with(Axis::K, geometry.domain[Axis::K].shift(accepted.first_level)),
            first_level: accepted.first_level,
            ends: ends.collect(),
            looping: accepted.demand.looping.map(PointSet::blocks),
            windows: Window::all(&sizes, &tilings, &storage),
            key,
            pieces,
            tilings,
            storage,
        })
    }
}

impl Sizes<'_> {
    /// The bytes in an element of a buffer.
    pub(super) fn element(&self, buffer: stencil_core::ids::BufferId) -> i64 {
        self.table.schedule.buffers[buffer].ty.resolve(self.generics).size() as i64
    }

    /// The least block that holds a stage's points.
    pub(super) fn hull(&self, stage: StageId) -> Block {
        self.pieces[stage].iter().fold(Block::EMPTY, |hull, piece| hull.hull(&piece.block))
    }
}
