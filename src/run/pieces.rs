//! The blocks of points on which each stage runs.

use stencil_core::geometry::{Axis, Block, Interval, PointSet};
use stencil_core::ids::{IdVec, StageId};
use stencil_core::table::{Access, Schedule, Stage, Work};

use super::ahead::{Ahead, Source};
use super::shapes::Accepted;

/// To start a row costs as much as this many points.
const ROW_COST: i64 = 16;

/// A block of a stage's points.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub block: Block,
    /// A bit for each of the stage's `checked` statements and `loops` that is computed here.
    pub enabled: u64,
    pub(super) ahead: Ahead,
    /// The strides along J and K that all its buffers have, if rows may be joined there; or else 0.
    pub(super) strides: [i64; 2],
}

impl Piece {
    /// The block, with rows that follow each other in memory joined into one.
    #[inline(always)]
    pub fn rows(&self) -> Block {
        if self.strides[0] == 0 { self.block } else { self.joined() }
    }

    /// Only tests ask.
    pub fn is_braided(&self) -> bool {
        self.ahead.is_braided()
    }

    /// Only tests ask.
    pub fn prefetches(&self) -> bool {
        !self.ahead.is_idle()
    }

    /// Only tests ask.
    pub fn source(&self) -> Source {
        self.ahead.run_from(0, 0, 1).0.source()
    }

    /// Only tests ask.
    pub fn is_braked(&self) -> bool {
        self.ahead.is_braked()
    }

    #[inline(never)]
    fn joined(&self) -> Block {
        let mut block = self.block;
        for (axis, stride) in [Axis::J, Axis::K].into_iter().zip(self.strides) {
            if block[Axis::I].len() != stride {
                break;
            }
            block[Axis::I].end = block[Axis::I].start + stride * block[axis].len();
            block[axis] = Interval::point(block[axis].start);
        }
        block
    }
}

pub(super) fn pieces_on_host(
    schedule: &Schedule,
    accepted: &Accepted,
) -> IdVec<StageId, Vec<Piece>> {
    schedule.stages.map(|stage| match stage.feeds {
        Some((last, extent)) => around(&pieces(&schedule.stages[last], accepted), &extent),
        None if may_overrun(schedule, stage) => without_gaps(pieces(stage, accepted)),
        None => pieces(stage, accepted),
    })
}

/// Whether a stage does no harm on points where nothing needs it.
fn may_overrun(schedule: &Schedule, stage: &Stage) -> bool {
    let is_own = |write: &Access| {
        schedule.buffers[write.buffer].role.is_temporary() && write.moves_along().is_empty()
    };
    stage.is_unconditional
        && stage.work == Work::Kernel
        && stage.checked.is_empty()
        && stage.writes.iter().all(is_own)
}

/// Their hull, if the gaps that regions have cut in them cost less to compute than to skip.
fn without_gaps(pieces: Vec<Piece>) -> Vec<Piece> {
    let cost = |piece: &Piece| {
        let rows = piece.block.with(Axis::I, Interval::ZERO).len();
        rows.saturating_mul(piece.block[Axis::I].len() + ROW_COST)
    };
    let whole = around(&pieces, &Block::ZERO);
    let total = |pieces: &[Piece]| pieces.iter().map(cost).fold(0, i64::saturating_add);
    if total(&whole) <= total(&pieces) { whole } else { pieces }
}

/// One piece with all points at `extent` from the others.
fn around(others: &[Piece], extent: &Block) -> Vec<Piece> {
    let hull = others.iter().fold(Block::EMPTY, |hull, piece| hull.hull(&piece.block));
    others.iter().take(1).map(|&piece| Piece { block: hull.widen(extent), ..piece }).collect()
}

/// A stage's points, parted so that the same checks and loops are enabled throughout each piece.
pub(super) fn pieces(stage: &Stage, accepted: &Accepted) -> Vec<Piece> {
    let points = &accepted.demand.points;
    let all = stage.steps.iter().fold(PointSet::default(), |all, &step| all.union(&points[step]));
    let mut parts = vec![(all, 0)];
    let loops = stage.loops.iter().map(|&repeat| &accepted.demand.looping[repeat]);
    for (bit, own) in stage.checked.iter().map(|&step| &points[step]).chain(loops).enumerate() {
        let halves = parts.into_iter().flat_map(|(part, enabled): (PointSet, u64)| {
            [(part.intersect(own), enabled | 1 << bit), (part.subtract(own), enabled)]
        });
        parts = halves.filter(|(part, _)| !part.is_empty()).collect();
    }
    let blocks = |(part, enabled): (PointSet, u64)| {
        part.blocks().into_iter().map(move |block| Piece {
            block,
            enabled,
            ahead: Ahead::along_j(0),
            strides: [0; 2],
        })
    };
    parts.into_iter().flat_map(blocks).collect()
}
