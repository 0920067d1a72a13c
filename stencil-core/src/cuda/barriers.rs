//! Puts a barrier wherever a block's threads hand a plane of shared memory to each other.

use std::collections::{BTreeMap, BTreeSet};

use super::extents::Obstacle;
use super::stages::Stages;
use super::tiled::{Home, Item, March};
use crate::ids::BufferId;
use crate::table::Access;

/// Planes that are touched with no barrier in between.
#[derive(Clone, Default)]
struct Touches {
    read: BTreeSet<BufferId>,
    written: BTreeSet<BufferId>,
}

impl Touches {
    fn conflicts(&self, other: &Self) -> bool {
        !(self.written.is_disjoint(&other.read)
            && self.written.is_disjoint(&other.written)
            && self.read.is_disjoint(&other.written))
    }

    fn add(&mut self, other: &Self) {
        self.read.extend(&other.read);
        self.written.extend(&other.written);
    }
}

pub fn insert(
    all: &Stages,
    homes: &BTreeMap<BufferId, Home>,
    body: Vec<Item>,
) -> Result<Vec<Item>, Obstacle> {
    Inserter { all, homes }.items(body, &mut Touches::default())
}

struct Inserter<'a> {
    all: &'a Stages,
    homes: &'a BTreeMap<BufferId, Home>,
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
                // Threads leave the loop one by one, so it can hold no barrier.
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
        let planes = |accesses: &[Access]| {
            let buffers = accesses.iter().map(|access| access.buffer);
            buffers.filter(|id| matches!(self.homes.get(id), Some(Home::Plane(..)))).collect()
        };
        let mut touches = Touches::default();
        for item in items {
            match item {
                Item::Stage { id, .. } => {
                    let stage = &self.all.stages[*id];
                    touches.add(&Touches {
                        read: planes(&stage.reads),
                        written: planes(&stage.writes),
                    });
                }
                Item::March(march) => touches.add(&self.touches(&march.body)),
                Item::Repeat { repeat, body, .. } => {
                    touches.read.extend(planes(&[Access::centre(repeat.active)]));
                    touches.add(&self.touches(body));
                }
                Item::Barrier => {}
            }
        }
        touches
    }
}
