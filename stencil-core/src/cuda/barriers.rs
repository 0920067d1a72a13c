//! Puts a barrier wherever a block's threads hand a plane of shared memory to each other.

use std::collections::HashSet;

use super::extents::Obstacle;
use super::stages::Stages;
use super::tiled::{Home, Item, March, Tiled};
use crate::geometry::{Axis, Block, Interval};
use crate::ids::BufferId;
use crate::table::Access;

/// The planes that are touched with no barrier in between, each with its [`Owners`].
#[derive(Clone, Default)]
struct Touches {
    read: HashSet<(BufferId, Owners)>,
    written: HashSet<(BufferId, Owners)>,
}

/// What decides which thread touches which element. Both are along I and J.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Owners {
    /// The stage's.
    extent: [Interval; 2],
    /// The access's.
    offsets: [Interval; 2],
}

impl Touches {
    fn conflicts(&self, other: &Self) -> bool {
        let hands_over = |ours: &HashSet<(BufferId, Owners)>, theirs: &HashSet<_>| {
            ours.iter().any(|(plane, owners)| {
                theirs.iter().any(|(other, others)| plane == other && owners != others)
            })
        };
        hands_over(&self.written, &other.read)
            || hands_over(&self.written, &other.written)
            || hands_over(&self.read, &other.written)
    }

    fn add(&mut self, other: &Self) {
        self.read.extend(&other.read);
        self.written.extend(&other.written);
    }
}

pub fn insert(all: &Stages, tiled: &Tiled, body: Vec<Item>) -> Result<Vec<Item>, Obstacle> {
    Inserter { all, tiled }.items(body, &mut Touches::default())
}

struct Inserter<'a> {
    all: &'a Stages,
    tiled: &'a Tiled,
}

impl Inserter<'_> {
    fn items(&self, items: Vec<Item>, pending: &mut Touches) -> Result<Vec<Item>, Obstacle> {
        let mut ordered = Vec::new();
        for item in items {
            let touches = self.touches(std::slice::from_ref(&item));
            if pending.conflicts(&touches) {
                ordered.push(Item::Barrier);
                *pending = Touches::default();
            }
            pending.add(&touches);
            ordered.push(match item {
                Item::March(march) => Item::March(self.march(march)?),
                // Warps leave the loop one by one, so it can hold no barrier.
                Item::Repeat { .. } if !touches.written.is_empty() => {
                    return Err("a run-time loop assigns what neighbours read".into());
                }
                Item::Repeat { .. } | Item::Stage { .. } | Item::Barrier => item,
            });
        }
        Ok(ordered)
    }

    fn march(&self, march: March) -> Result<March, Obstacle> {
        let mut last = Touches::default();
        let mut body = self.items(march.body, &mut last)?;
        let first = body.split(|item| matches!(item, Item::Barrier)).next().unwrap_or_default();
        if last.conflicts(&self.touches(first)) {
            body.push(Item::Barrier);
        }
        Ok(March { body, ..march })
    }

    fn touches(&self, items: &[Item]) -> Touches {
        let planes = |accesses: &[Access], extent: &Block| {
            let is_plane = |access: &&Access| {
                matches!(self.tiled.homes.get(&access.buffer), Some(Home::Plane(..)))
            };
            let owners = |access: &Access| {
                let [extent, offsets] =
                    [*extent, access.offsets()].map(|block| [block[Axis::I], block[Axis::J]]);
                Owners { extent, offsets }
            };
            let touches = accesses.iter().filter(is_plane);
            touches.map(|access| (access.buffer, owners(access))).collect::<HashSet<_>>()
        };
        let mut touches = Touches::default();
        for item in items {
            match item {
                Item::Stage { id, .. } => {
                    let (stage, extent) = (&self.all.stages[*id], &self.tiled.extents.stages[id]);
                    touches.add(&Touches {
                        read: planes(&stage.reads, extent),
                        written: planes(&stage.writes, extent),
                    });
                }
                Item::March(march) => touches.add(&self.touches(&march.body)),
                Item::Repeat { repeat, body, .. } => {
                    touches.read.extend(planes(&[Access::centre(repeat.active)], &Block::ZERO));
                    touches.add(&self.touches(body));
                }
                Item::Barrier => {}
            }
        }
        touches
    }
}
