//! Finds the points whose mask decides whether a tile goes round a run-time loop again.
//!
//! The stage that first sets a mask may be fused with others, and so cover more points than the
//! loop's body. Nothing clears the mask there, so a loop that watched them would never end.

use std::collections::BTreeMap;

use stencil_core::geometry::Block;
use stencil_core::ids::{RepeatId, StageId};
use stencil_core::table::{Nest, Phase, Schedule};

/// For each loop of a phase, the offsets from a tile's own points at which its body uses its mask.
/// Only the `running` stages count.
pub(super) fn watched(
    schedule: &Schedule,
    phase: &Phase,
    running: &[StageId],
) -> BTreeMap<RepeatId, Block> {
    let (mut watched, mut nests) = (BTreeMap::new(), Vec::from_iter(&phase.body));
    while let Some(nest) = nests.pop() {
        match nest {
            Nest::Stage(_) => {}
            Nest::March { body, .. } => nests.extend(body.iter().map(|lead| &lead.nest)),
            Nest::Repeat(repeat, body) => {
                nests.extend(body);
                let mut within = Vec::new();
                nest.collect_stages(&mut within);
                within.retain(|id| running.contains(id));
                let uses = within.into_iter().map(|id| &schedule.stages[id]).flat_map(|stage| {
                    let own = stage.accesses().filter(|access| access.buffer == repeat.active);
                    own.map(|access| stage.extent.widen(&access.offsets()))
                });
                watched.extend(uses.reduce(|a, b| a.hull(&b)).map(|all| (repeat.id, all)));
            }
        }
    }
    watched
}
