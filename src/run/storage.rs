//! Finds a home for every buffer that holds all that the stages touch of it.
//!
//! The safety of the kernels rests on this file: it works from the stages' own points and accesses,
//! not from the halo that the contract asks for.

use std::collections::HashSet;

use stencil_core::geometry::{Axes, Axis, Block, Interval};
use stencil_core::ids::{BufferId, FieldId, Id, IdVec};
use stencil_core::table::{Node, Placement, Role};

use super::ahead::Lookahead;
use super::kernel::Buffer;
use super::plan::Sizes;
use super::tiling::Tiling;
use super::trial::Trial;
use crate::{Error, RawField};

const LINE: i64 = crate::field::LINE as i64;

/// Offsets are in bytes, to position (0, 0, 0).
#[derive(Clone, Copy)]
pub(super) enum Home {
    Nowhere,
    /// From the field's own origin.
    Field(FieldId, isize),
    /// In the call's memory.
    Shared(isize),
    /// In a thread's memory, for a tile that starts at 0 along the axes that the buffer moves with.
    Private(isize, Axes),
}

/// A parameter that is copied to shared memory for the call, because fused stages reach beyond it.
pub(super) struct Padded {
    pub(super) buffer: BufferId,
    pub(super) field: FieldId,
    /// The buffer in the field, and the offset of its origin there.
    pub(super) original: (Buffer, isize),
    pub(super) read: Block,
    pub(super) written: Block,
}

pub(super) struct Storage {
    /// Without their origins.
    pub(super) buffers: Vec<Buffer>,
    pub(super) homes: IdVec<BufferId, Home>,
    /// The bytes in each buffer's elements.
    pub(super) elements: IdVec<BufferId, usize>,
    pub(super) shared_bytes: usize,
    /// The most that any phase needs for a tile.
    pub(super) private_bytes: usize,
    pub(super) padded: Vec<Padded>,
    /// All that the stages touch of each buffer.
    pub(super) spans: IdVec<BufferId, Block>,
    /// For each phase.
    pub(super) trials: Vec<Option<Trial>>,
}

impl Storage {
    pub(super) fn new(sizes: &Sizes<'_>, tilings: &[Tiling]) -> Result<Self, Error> {
        let schedule = &sizes.table.schedule;
        let ids = || schedule.buffers.ids();
        let mut storage = Self {
            buffers: ids().map(|id| blank(sizes, id)).collect(),
            homes: schedule.buffers.map(|_| Home::Nowhere),
            elements: ids().map(|id| sizes.element(id) as usize).collect(),
            shared_bytes: 0,
            private_bytes: 0,
            padded: Vec::new(),
            spans: IdVec::default(),
            trials: Vec::new(),
        };
        let too_large = || {
            Error::refusal(format!(
                "{}: its temporaries are larger than any memory",
                sizes.table.footprint.name
            ))
        };
        let spans = storage.spans(sizes);
        for id in ids().filter(|&id| schedule.placements[id] == Placement::Shared) {
            storage.place_shared(sizes, id, &spans[id]).ok_or_else(too_large)?;
        }
        for tiling in tilings {
            storage.place_private(sizes, tiling, &spans).ok_or_else(too_large)?;
        }
        storage.hint_caches(sizes, tilings, &spans);
        storage.spans = spans;
        Ok(storage)
    }

    fn spans(&self, sizes: &Sizes<'_>) -> IdVec<BufferId, Block> {
        let schedule = &sizes.table.schedule;
        let mut spans = schedule.buffers.map(|_| Block::EMPTY);
        for (id, stage) in schedule.stages.iter() {
            for access in stage.accesses() {
                let limits = self.buffers[access.buffer.index()].limits;
                let free = Block(limits.map(|along| along.hull(Interval::point(along.start))));
                let reach = access.reach(
                    &sizes.hull(id),
                    schedule.buffers[access.buffer].axes,
                    &free,
                    &free,
                );
                spans[access.buffer] = spans[access.buffer].hull(&reach);
            }
        }
        for repeat in Node::repeats(&sizes.table.footprint.body) {
            spans[repeat.active] =
                spans[repeat.active].hull(&sizes.accepted.demand.looping[repeat.id].hull());
        }
        spans
    }

    fn place_shared(&mut self, sizes: &Sizes<'_>, id: BufferId, span: &Block) -> Option<()> {
        let buffer = &sizes.table.schedule.buffers[id];
        let mut span = *span;
        if let Role::Parameter { field, component } = buffer.role {
            let stored = sizes.accepted.stored[field];
            let mut offset = 0;
            if let Some(layout) = &sizes.layouts[field.index()] {
                self.buffers[id.index()].strides = layout.strides.map(|stride| stride as i64);
                let first_level =
                    (sizes.accepted.first_level as isize).wrapping_mul(layout.strides[Axis::K]);
                offset = first_level
                    .wrapping_add(component as isize * layout.component_stride)
                    .wrapping_mul(self.elements[id] as isize);
            }
            if stored.contains(&span) {
                self.homes[id] = Home::Field(field, offset);
                return Some(());
            }
            let read = stored.intersect(&span);
            let domain = sizes.accepted.geometry.domain.project(buffer.axes);
            let is_assigned = sizes.table.footprint.fields[field].assigned;
            let written = if is_assigned { read.intersect(&domain) } else { Block::EMPTY };
            self.padded.push(Padded {
                buffer: id,
                field,
                original: (self.buffers[id.index()], offset),
                read,
                written,
            });
        }
        if let Role::Result(_) = buffer.role {
            span = Block::ZERO;
        }
        let array = lay_out(buffer.axes, &span, sizes.element(id), &mut self.shared_bytes)?;
        self.homes[id] = Home::Shared(array.assign_to(&mut self.buffers[id.index()]));
        Some(())
    }

    fn place_private(
        &mut self,
        sizes: &Sizes<'_>,
        tiling: &Tiling,
        spans: &IdVec<BufferId, Block>,
    ) -> Option<()> {
        let (schedule, mut bytes) = (&sizes.table.schedule, 0);
        let by_rows = tiling
            .stages
            .iter()
            .filter(|&&id| schedule.stages[id].feeds.is_some() || schedule.convoy_of(id).is_some());
        let writes = by_rows.flat_map(|&id| &schedule.stages[id].writes);
        let fed: HashSet<_> = writes.map(|write| write.buffer).collect();
        for (&id, offsets) in &tiling.touched {
            let Placement::Private { windows } = schedule.placements[id] else { continue };
            let (buffer, axes) = (&mut self.buffers[id.index()], schedule.buffers[id].axes);
            let (mut span, mut moves) = (spans[id], Axes::NONE);
            for axis in axes.iter() {
                if tiling.splits.has(axis) {
                    span[axis] = Interval::new(0, tiling.size[axis]).widen(offsets[axis]);
                    moves |= axis.into();
                }
                if let Some(window) = windows[axis] {
                    let step = if fed.contains(&id) { 1 } else { tiling.steps[axis] };
                    let alive = span[axis].len().min(window.len() + step - 1);
                    span[axis] =
                        Interval::new(0, alive.cast_unsigned().next_power_of_two().cast_signed());
                    buffer.masks[axis] = span[axis].end - 1;
                    moves = moves - axis.into();
                }
            }
            let array = lay_out(axes, &span, sizes.element(id), &mut bytes)?;
            self.homes[id] = Home::Private(array.assign_to(buffer), moves);
        }
        self.private_bytes = self.private_bytes.max(bytes);
        Some(())
    }

    /// Turns on prefetches; and streaming stores, if the call touches more than the caches hold. If it may
    /// do so, they are put on trial.
    fn hint_caches(
        &mut self,
        sizes: &Sizes<'_>,
        tilings: &[Tiling],
        spans: &IdVec<BufferId, Block>,
    ) {
        let schedule = &sizes.table.schedule;
        let shared =
            || schedule.buffers.ids().filter(|&id| schedule.placements[id] == Placement::Shared);
        let bytes = |id: BufferId| spans[id].len().saturating_mul(sizes.element(id));
        let (bytes, cache) =
            (shared().map(bytes).fold(0, i64::saturating_add), sizes.tuning.last_cache);
        let mut outputs = Vec::new();
        let reads = schedule.stages.values().flat_map(|stage| &stage.reads);
        let read: HashSet<_> = reads.map(|read| read.buffer).collect();
        for id in shared() {
            let buffer = &mut self.buffers[id.index()];
            let is_whole = schedule.buffers[id].axes == sizes.table.footprint.axes;
            let is_field = matches!(self.homes[id], Home::Field(..));
            buffer.lookahead.strides =
                [Axis::J, Axis::K].map(|axis| buffer.strides[axis].wrapping_mul(sizes.element(id)));
            let may_stream = is_whole && is_field && !read.contains(&id);
            buffer.streams = may_stream && bytes > cache;
            outputs.extend(may_stream.then_some(id));
        }
        let trial = |tiling: &Tiling| {
            let own = outputs.iter().copied().filter(|id| tiling.touched.contains_key(id));
            Trial::of(own.collect(), bytes, cache)
        };
        self.trials = tilings.iter().map(trial).collect();
    }

    /// The buffers, with the origins of all but the private ones.
    pub(super) fn locate(
        &self,
        fields: &[Option<RawField>],
        shared: *mut u8,
    ) -> impl Iterator<Item = Buffer> {
        self.buffers.iter().zip(self.homes.values()).map(move |(buffer, home)| {
            let origin = match *home {
                Home::Field(field, offset) => fields[field.index()]
                    .map_or(shared, |field| field.origin)
                    .wrapping_offset(offset),
                Home::Shared(offset) => shared.wrapping_offset(offset),
                Home::Private(..) | Home::Nowhere => std::ptr::null_mut(),
            };
            Buffer { origins: [origin; 2], scratch: buffer.scratch_from(shared), ..*buffer }
        })
    }
}

fn blank(sizes: &Sizes<'_>, id: BufferId) -> Buffer {
    let limits = match sizes.table.schedule.buffers[id].role {
        Role::Parameter { field, .. } => sizes.accepted.stored[field],
        Role::Temporary { .. } | Role::Result(_) => sizes.accepted.geometry.domain,
    };
    Buffer {
        origins: [std::ptr::null_mut(); 2],
        strides: [0; 3],
        masks: [-1; 3],
        limits: limits.0,
        lookahead: Lookahead::default(),
        streams: false,
        scratch: None,
    }
}

/// A part of scratch memory.
#[derive(Clone, Copy)]
pub(super) struct Array {
    pub(super) strides: [i64; 3],
    /// The offset of position (0, 0, 0).
    pub(super) origin: isize,
    /// The offset and length of all of it.
    bytes: (usize, usize),
}

impl Array {
    /// Makes it a buffer's memory, and gives its origin.
    fn assign_to(self, buffer: &mut Buffer) -> isize {
        (buffer.strides, buffer.scratch) = (self.strides, Some(self.bytes));
        self.origin
    }
}

/// Adds an array over `span` to `bytes`.
///
/// Position 0 of each row starts a cache line. Rows and planes take an odd number of lines, so
/// that their neighbours fall in other cache sets.
pub(super) fn lay_out(axes: Axes, span: &Block, element: i64, bytes: &mut usize) -> Option<Array> {
    let (mut size, mut origin) = (element, i64::try_from(*bytes).ok()?);
    let mut strides = [0; 3];
    for axis in axes.iter() {
        let mut along = span[axis];
        if axes.first() == Some(axis) && along.len() * element > LINE {
            along.start &= -(LINE / element);
        }
        strides[axis] = size / element;
        origin = origin.wrapping_sub(along.start.wrapping_mul(size));
        size = size.checked_mul(along.len())?;
        if size > LINE {
            size = (((size - 1) / LINE + 1) | 1).checked_mul(LINE)?;
        }
    }
    let array = Array { strides, origin: origin as isize, bytes: (*bytes, size as usize) };
    *bytes =
        bytes.checked_add(usize::try_from(size).ok()?)?.checked_next_multiple_of(LINE as usize)?;
    Some(array)
}
