//! K caches: the levels of a column that a march keeps in registers.
//!
//! Condition: a thread's own stages touch the column at fixed offsets, few levels apart, and if
//! they write it, nothing else in the march touches the buffer. Each level is then loaded once.

use std::collections::BTreeMap;

use super::stages::Stages;
use super::tiled::{Home, Item, March, Tiled, Use, window};
use crate::geometry::{Axes, Interval};
use crate::ids::{BufferId, CondId, StageId};
use crate::table::Shift;

/// The values of global memory that one march may keep in registers.
const MOST_SLOTS: i64 = 24;

/// When a level is loaded.
#[derive(Clone, Copy, PartialEq)]
pub enum Fill {
    /// At the start of the first step that needs it.
    Early,
    /// After the step that could have assigned it, if that did not.
    Late,
    /// Memory holds nothing of use.
    Never,
}

/// Where a march's stores go.
#[derive(Clone, Copy, PartialEq)]
pub enum Stores {
    None,
    /// Only to the registers.
    Kept,
    /// To memory too.
    Flushed,
}

pub struct Cache {
    pub buffer: BufferId,
    /// The column's offsets along I and J.
    pub column: [i32; 2],
    /// How far ahead of the front its levels are.
    pub window: Interval,
    pub fill: Fill,
    pub stores: Stores,
}

/// What a march does to hide the latency of memory.
#[derive(Default)]
pub struct Caches {
    pub columns: Vec<Cache>,
    /// For a stage, the reads that it prefetches.
    pub prefetched: BTreeMap<StageId, Vec<(BufferId, [i32; 3])>>,
}

impl Caches {
    pub fn new(all: &Stages, tiled: &Tiled, march: &March) -> Self {
        let (mut caches, mut global, mut leading) = (Self::default(), Vec::new(), BTreeMap::new());
        for (&buffer, uses) in &tiled.uses {
            let uses: Vec<_> = uses.iter().filter(|one| one.march == Some(march.number)).collect();
            let axes = all.stencil().buffers[buffer].axes;
            match (tiled.homes.get(&buffer), window(uses.iter().copied())) {
                (Some(Home::Window), Some(window)) => {
                    caches.columns.push(Cache {
                        buffer,
                        column: [0; 2],
                        window,
                        fill: Fill::Never,
                        stores: Stores::Kept,
                    });
                }
                (None, _) if axes != tiled.extents.axes | Axes::K => {}
                (None, window) => {
                    let mut reads_memory = true;
                    if uses.iter().any(|one| one.writes) {
                        let cache = window
                            .and_then(|all_levels| assigned(all, march, buffer, &uses, all_levels));
                        reads_memory = cache.as_ref().is_none_or(|cache| cache.fill == Fill::Early);
                        global.extend(cache);
                    } else {
                        global.extend(only_read(buffer, &uses));
                    }
                    let reads = uses.iter().filter(|one| reads_memory && !one.writes);
                    let ahead = reads.filter_map(|one| one.ahead).max();
                    leading.extend(ahead.map(|ahead| (buffer, ahead)));
                }
                (Some(_), _) => {}
            }
        }
        // First come those that a level waits for, and then those that save most loads.
        global.sort_by_key(|cache| (cache.window.len() == 1, cache.fill == Fill::Early));
        let mut room = MOST_SLOTS;
        for cache in global {
            if cache.window.len() <= room {
                room -= cache.window.len();
                caches.columns.push(cache);
            }
        }
        Self { prefetched: prefetched(all, march, leading), ..caches }
    }
}

/// Leaves each buffer to the stages that read it furthest ahead, which is `leading` from the front.
fn prefetched(
    all: &Stages,
    march: &March,
    mut leading: BTreeMap<BufferId, i64>,
) -> BTreeMap<StageId, Vec<(BufferId, [i32; 3])>> {
    let (statements, mut prefetched) = (all.stencil().statements(), BTreeMap::new());
    for item in &march.body {
        let Item::Stage { id, lead } = *item else { continue };
        let reads = all.stages[id].reads.iter().filter_map(|read| match read.shift {
            [Shift::Fixed(i), Shift::Fixed(j), Shift::Fixed(k)] => Some((read.buffer, [i, j, k])),
            _ => None,
        });
        let mut reads: Vec<_> = reads.collect();
        reads.retain(|(buffer, [_, _, k])| {
            leading.get(buffer) == Some(&(march.direction.sign() * (lead + i64::from(*k))))
        });
        reads.sort_by_key(|&(buffer, [i, j, _])| (buffer, j.unsigned_abs(), i.unsigned_abs()));
        reads.dedup_by_key(|&mut (buffer, _)| buffer);
        if all.members[id].iter().any(|&number| statements[number].mask == CondId::TRUE) {
            // It runs everywhere, so no later stage need repeat these.
            leading.retain(|buffer, _| reads.iter().all(|(read, _)| read != buffer));
        }
        prefetched.extend((!reads.is_empty()).then_some((id, reads)));
    }
    prefetched
}

fn only_read(buffer: BufferId, uses: &[&Use]) -> impl Iterator<Item = Cache> {
    let mut columns = BTreeMap::<_, Vec<&Use>>::new();
    for &one in uses.iter().filter(|one| !one.is_shared_out) {
        if let [Shift::Fixed(i), Shift::Fixed(j), Shift::Fixed(_)] = one.access.shift {
            columns.entry([i, j]).or_default().push(one);
        }
    }
    columns.into_iter().filter_map(move |(column, uses)| {
        let window = window(uses).filter(|window| window.len() > 1)?;
        Some(Cache { buffer, column, window, fill: Fill::Early, stores: Stores::None })
    })
}

/// By the launch's own condition, all the uses are in the thread's column.
fn assigned(
    all: &Stages,
    march: &March,
    buffer: BufferId,
    uses: &[&Use],
    window: Interval,
) -> Option<Cache> {
    if uses.iter().all(|one| one.writes) {
        return None;
    }
    let stages: Vec<_> = Item::stages(&march.body).into_iter().map(|(id, _)| id).collect();
    let (first, last) = (stages.iter().min()?, stages.iter().max()?);
    let is_fleeting = all.stencil().buffers[buffer].role.is_temporary() && !march.is_repeated;
    let has_values = all.writers[buffer].range(..last).any(|writer| !stages.contains(writer));
    let is_read_later = all.readers[buffer].range(first..).any(|reader| !stages.contains(reader));
    let only_looks_back = uses.iter().all(|one| one.writes == (one.ahead == Some(window.end - 1)));
    let fill = match (is_fleeting && !has_values, only_looks_back) {
        (true, _) => Fill::Never,
        (false, true) => Fill::Late,
        (false, false) => Fill::Early,
    };
    let flushes = !is_fleeting || is_read_later || all.stencil().declarations[buffer].is_pinned;
    let stores = if flushes { Stores::Flushed } else { Stores::Kept };
    Some(Cache { buffer, column: [0; 2], window, fill, stores })
}
