//! Finds the phases whose marches need no steps on a call's sizes.
//!
//! The sections of a sweep follow each other, and a kernel keeps the order of the levels within a
//! piece by itself. So each stage of such a phase runs just once for a tile.

use stencil_core::geometry::{Axis, Interval};
use stencil_core::table::{Direction, Lead, Nest, Phase};

use super::plan::Sizes;

pub(super) fn is_sequence(sizes: &Sizes<'_>, phase: &Phase) -> bool {
    phase.body.iter().all(|nest| match nest {
        Nest::Stage(_) => true,
        Nest::March { axis: Axis::K, direction, body } => {
            take_turns(sizes, body, *direction, &mut { i64::MIN })
        }
        _ => false,
    })
}

/// Whether each stage starts beyond the level that the last has `reached`, counted in `direction`.
fn take_turns(sizes: &Sizes<'_>, body: &[Lead], direction: Direction, reached: &mut i64) -> bool {
    body.iter().all(|Lead { offset, nest }| match nest {
        _ if *offset != 0 => false,
        Nest::March { axis: Axis::J, body, .. } => take_turns(sizes, body, direction, reached),
        Nest::Stage(id) if sizes.table.schedule.convoy_of(*id).is_some() => false,
        Nest::Stage(id) => match &sizes.pieces[*id][..] {
            [] => true,
            [piece] => {
                let Interval { start, end } = piece.block[Axis::K];
                let (first, next) = match direction {
                    Direction::Forward => (start, end),
                    Direction::Backward => (-end, -start),
                };
                std::mem::replace(reached, next) <= first
                    && sizes.table.schedule.stages[*id].direction == direction
            }
            _ => false,
        },
        _ => false,
    })
}
