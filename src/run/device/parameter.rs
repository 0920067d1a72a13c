//! A kernel's parameter: the words that a plan knows, and gaps for those that a call supplies.

use stencil_core::cuda::{Input, Program};
use stencil_core::geometry::{Axes, Block, Interval};
use stencil_core::ids::{BufferId, Id, IdVec, RepeatId, ScalarId, StageId, TableId};
use stencil_core::table::Node;
use stencil_cuda::{Allocation, Card, Result};

use super::words::box_words;
use crate::run::plan::Sizes;
use crate::run::storage::Storage;

#[derive(Clone, Copy)]
pub(super) enum Word {
    Known(u64),
    Origin(BufferId),
    Scalar(ScalarId),
    TableStart(TableId),
    TableLength(TableId),
    Fault,
}

/// The words after the launch's `Tiles`.
pub(super) struct Parameter(pub(super) Vec<Word>);

impl Parameter {
    pub(super) fn new(
        inputs: &[Input],
        sizes: &Sizes<'_>,
        storage: &Storage,
        regions: &Regions,
    ) -> Self {
        let (buffers, geometry) = (&sizes.table.schedule.buffers, &sizes.accepted.geometry);
        let known = |words: &[u64]| words.iter().copied().map(Word::Known).collect::<Vec<_>>();
        let words = inputs.iter().flat_map(|&input| match input {
            Input::Array(id) => {
                let strides = outer_strides(storage, id, buffers[id].axes);
                [vec![Word::Origin(id)], known(&strides.map(i64::cast_unsigned))].concat()
            }
            Input::Span(id) => known(&box_words(&spread(&storage.spans[id], buffers[id].axes))),
            Input::Limits(id) => known(&box_words(&Block(storage.buffers[id.index()].limits))),
            Input::Stage(id) => known(&regions.words(&regions.stages[id])),
            Input::Looping(id) => known(&regions.words(&regions.looping[id])),
            Input::Scalar(id) => vec![Word::Scalar(id)],
            Input::Table(id) => vec![Word::TableStart(id), Word::TableLength(id)],
            Input::Length(axis) => known(&[geometry.lengths[axis].cast_unsigned()]),
            Input::Present(id) => known(&[sizes.layouts[id.index()].is_some().into()]),
            Input::Assignable(id) => {
                let mut assignable = Block::ALL;
                for axis in geometry.shorter[id].iter() {
                    assignable[axis].end = geometry.domain[axis].end - 1;
                }
                known(&box_words(&assignable))
            }
            Input::Fault => vec![Word::Fault],
        });
        Self(words.collect())
    }
}

/// Along a buffer's second and third axes, or 0.
pub(super) fn outer_strides(storage: &Storage, id: BufferId, axes: Axes) -> [i64; 2] {
    let mut outer = axes.iter().skip(1).map(|axis| storage.buffers[id.index()].strides[axis]);
    [(); 2].map(|()| outer.next().unwrap_or(0))
}

/// A thread may be anywhere along the axes that a stage or a buffer lacks.
fn spread(block: &Block, axes: Axes) -> Block {
    match block.is_empty() {
        true => Block::EMPTY,
        false => Block::from_fn(|axis| if axes.has(axis) { block[axis] } else { Interval::ALL }),
    }
}

/// A set of points. Unless it is all of its hull, its pieces are listed on the card.
#[derive(Clone, Default)]
struct Region {
    /// A `Piece`.
    hull: [u64; 4],
    /// The number of its first piece in the list.
    first: usize,
    count: usize,
}

pub(super) struct Regions {
    stages: IdVec<StageId, Region>,
    looping: IdVec<RepeatId, Region>,
    pub(super) memory: Option<Allocation>,
}

impl Regions {
    pub(super) fn upload(program: &Program, sizes: &Sizes<'_>) -> Result<Self> {
        let mut list = Vec::new();
        let mut add = |pieces: Vec<(Block, u64)>, axes: Axes, is_loose: bool| {
            let piece = |&(block, enabled): &(Block, u64)| {
                let [i, j, k] = box_words(&spread(&block, axes));
                [i, j, k, enabled]
            };
            let hull = pieces.iter().fold(Block::EMPTY, |hull, (block, _)| hull.hull(block));
            let hull = piece(&(hull, pieces.first().map_or(0, |&(_, enabled)| enabled)));
            let first = list.len();
            if pieces.len() > 1 && !is_loose {
                list.extend(pieces.iter().map(piece));
            }
            Region { hull, first, count: list.len() - first }
        };
        let (schedule, demand) = (&sizes.table.schedule, &sizes.accepted.demand);
        let stages = schedule.stages.iter().map(|(id, stage)| {
            let pieces = sizes.pieces[id].iter().map(|piece| (piece.block, piece.enabled));
            add(pieces.collect(), stage.space, program.is_loose[id])
        });
        let (stages, mut looping) = (stages.collect(), demand.looping.map(|_| Region::default()));
        for repeat in Node::repeats(&sizes.table.footprint.body) {
            let pieces = demand.looping[repeat.id].blocks().into_iter().map(|block| (block, 0));
            looping[repeat.id] = add(pieces.collect(), schedule.buffers[repeat.active].axes, false);
        }
        if list.is_empty() {
            return Ok(Self { stages, looping, memory: None });
        }
        let (mut queue, len) = (Card::queue_in_use()?, size_of_val(&*list));
        let memory = queue.allocate(len)?;
        // SAFETY: the memory is new, and as long as the list.
        unsafe { queue.upload(memory.address(), list.as_ptr().cast(), len) }?;
        Ok(Self { stages, looping, memory: Some(memory) })
    }

    /// A `Region` of the prelude.
    fn words(&self, region: &Region) -> [u64; 6] {
        let ([i, j, k, enabled], list) = (region.hull, self.memory.as_ref());
        let skipped = (region.first * size_of_val(&region.hull)) as u64;
        [i, j, k, enabled, list.map_or(0, Allocation::address) + skipped, region.count as u64]
    }
}
