//! K caches: the levels of a column that a march keeps in registers.
//!
//! Condition: a thread's own stages touch the column at fixed offsets, few levels apart, and if
//! they write it, nothing else in the march touches the buffer. Each level is then loaded once.

use std::collections::BTreeMap;

use super::stages::Stages;
use super::tiled::{Home, Item, March, Tiled, Use, window};
use crate::geometry::{Axes, Interval};
use crate::ids::BufferId;
use crate::table::Shift;

/// The values of global memory that one march may keep in registers.
const MOST_SLOTS: i64 = 24;

/// When a level is loaded.
#[derive(Clone, Copy, PartialEq)]
pub enum Fill {
    /// A step before it is needed.
    Ahead,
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

impl Cache {
    pub fn slots(&self) -> i64 {
        self.window.len() + i64::from(self.fill == Fill::Ahead)
    }
}

/// What a march does to hide the latency of memory.
#[derive(Default)]
pub struct Caches {
    pub columns: Vec<Cache>,
    /// The other inputs, each with how far ahead of the front it is read.
    pub prefetched: Vec<(BufferId, i64)>,
}

impl Caches {
    pub fn new(all: &Stages, tiled: &Tiled, march: &March) -> Self {
        let (mut caches, mut global, mut inputs) = (Self::default(), Vec::new(), Vec::new());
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
                (None, window) if uses.iter().any(|one| one.writes) => {
                    global.extend(
                        window.and_then(|window| assigned(all, march, buffer, &uses, window)),
                    );
                }
                (None, _) => {
                    global.extend(only_read(buffer, &uses));
                    inputs.extend(
                        uses.iter().filter_map(|one| one.ahead).max().map(|ahead| (buffer, ahead)),
                    );
                }
                (Some(_), _) => {}
            }
        }
        // First come those that a level waits for, then those that save loads, and last those that
        // only make them early.
        global.sort_by_key(|cache| (cache.window.len() == 1, cache.fill == Fill::Ahead));
        let mut room = MOST_SLOTS;
        for cache in global {
            if cache.slots() <= room {
                room -= cache.slots();
                caches.columns.push(cache);
            }
        }
        inputs.retain(|&(buffer, ahead)| {
            let covers = |cache: &Cache| cache.buffer == buffer && cache.window.end > ahead;
            !caches.columns.iter().any(covers)
        });
        Self { prefetched: inputs, ..caches }
    }
}

fn only_read(buffer: BufferId, uses: &[&Use]) -> impl Iterator<Item = Cache> {
    let mut columns = BTreeMap::<_, Vec<&Use>>::new();
    for &one in uses.iter().filter(|one| !one.is_shared_out) {
        if let [Shift::Fixed(i), Shift::Fixed(j), Shift::Fixed(_)] = one.access.shift {
            columns.entry([i, j]).or_default().push(one);
        }
    }
    // A neighbour's single level is in the first-level cache, from the thread whose column it is.
    columns.into_iter().filter_map(move |(column, uses)| {
        let window = window(uses).filter(|window| window.len() > 1 || column == [0; 2])?;
        Some(Cache { buffer, column, window, fill: Fill::Ahead, stores: Stores::None })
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
        (false, false) => Fill::Ahead,
    };
    let flushes = !is_fleeting || is_read_later || all.stencil().declarations[buffer].is_pinned;
    let stores = if flushes { Stores::Flushed } else { Stores::Kept };
    Some(Cache { buffer, column: [0; 2], window, fill, stores })
}
