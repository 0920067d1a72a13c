//! Chooses the tiles of a phase.
//!
//! A tile keeps whole rows where it can, as long rows vectorise and prefetch best. It has as many
//! rows as let the values that it will use again stay in the core's cache, and is cut further until
//! every thread has several.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use stencil_core::geometry::{Axes, Axis, Block, Interval};
use stencil_core::ids::{BufferId, Id, RepeatId, StageId};
use stencil_core::table::{Phase, Placement, Schedule};

use super::ahead::{Braid, Source};
use super::brake::{Brake, LEAST_BRAKED};
use super::plan::Sizes;
use super::rims::Rims;
use super::sequence::is_sequence;
use super::team::Turn;
use super::watch::watched;

/// The tiles that each thread should get, so that a slow one delays the rest little.
const TILES_PER_THREAD: i64 = 4;
/// A tile is at least this many times as long as its overlap with the next.
const LENGTH_PER_OVERLAP: i64 = 4;
/// Rows are cut at multiples of this.
const ROW_GRAIN: i64 = 64;
/// Longer rows would push each other out of the first caches.
const LONGEST_ROW: i64 = 2048;
/// But memory that is far is read best without gaps, so these stay whole if no plane is read again.
const LONGEST_WHOLE_ROW: i64 = 8192;
/// More fields are streams enough for memory, without a braid.
const MOST_BRAIDED: usize = 4;
/// A core takes some of these points to notice a stream.
const LONG_STRETCH: i64 = 8192;
/// Shorter rows are fetched from memory too slowly, whatever they save in the cache.
const SHORTEST_ROW: i64 = 256;
/// To fill a step, a tile may have this many times the rows that fit the cache.
const MOST_SPILL: i64 = 4;
/// A thread's share of the last cache is this many times the planes that it may spill there.
const SHARE_PER_SPILL: i64 = 6;
/// Run-time levels are taken to spread over this many.
const LEVELS_SEARCHED: i64 = 8;
/// The prefetches of all fields together reach at least this far, and twice that from memory. Some cores keep
/// them in the first cache, which more would crowd.
const BYTES_AHEAD: i64 = 8192;
/// About what a core gets from memory.
const BYTES_PER_NANOSECOND: i64 = 16;

pub(super) struct Tiling {
    pub(super) stages: Vec<StageId>,
    /// Whether the stages just run one after the other.
    pub(super) is_sequence: bool,
    pub(super) splits: Axes,
    /// What the tiles cover. It is unbounded along an axis that is not split.
    pub(super) area: Block,
    pub(super) size: [i64; 3],
    /// The positions that a march along each axis advances at once.
    pub(super) steps: [i64; 3],
    /// How many rows a prefetch reaches ahead.
    pub(super) rows_ahead: i64,
    pub(super) braid: Option<Braid>,
    pub(super) prefetches: bool,
    pub(super) source: Source,
    pub(super) brake: Option<Brake>,
    pub(super) threads: usize,
    /// If its threads may keep the fields in last caches of their own, the time that each would take from memory.
    pub(super) patience: Duration,
    rims: Option<Rims>,
    is_reversed: bool,
    /// For each buffer, the offsets from a tile's own points at which the tile touches it.
    pub(super) touched: BTreeMap<BufferId, Block>,
    /// For each run-time loop, those at which its mask keeps it going.
    pub(super) watched: BTreeMap<RepeatId, Block>,
}

impl Tiling {
    pub(super) fn new(sizes: &Sizes<'_>, phase: &Phase) -> Self {
        let (schedule, tuning) = (&sizes.table.schedule, sizes.tuning);
        let mut stages = phase.stages();
        stages.retain(|&id| !sizes.pieces[id].is_empty() && !schedule.stages[id].extent.is_empty());
        let (mut sinks, mut work, mut touched) = (Block::EMPTY, 0_i64, BTreeMap::new());
        for &id in &stages {
            let stage = &schedule.stages[id];
            if stage.is_sink {
                sinks = sinks.hull(&sizes.hull(id));
            }
            for piece in &sizes.pieces[id] {
                work = work.saturating_add(piece.block.len().saturating_mul(stage.cost.into()));
            }
            for access in stage.accesses() {
                let offsets = stage
                    .extent
                    .widen(&access.offsets())
                    .project(schedule.buffers[access.buffer].axes);
                touched
                    .entry(access.buffer)
                    .and_modify(|all: &mut Block| *all = all.hull(&offsets))
                    .or_insert(offsets);
            }
        }
        let splits = phase.splits;
        let area = Block::from_fn(|axis| {
            if splits.has(axis) || sinks.is_empty() { sinks[axis] } else { Interval::ALL }
        });
        let threads = (work.saturating_mul(2) / tuning.least_parallel_work.max(1))
            .clamp(1, tuning.threads as i64) as usize;
        let size = area.0.map(|along| along.len().max(1));
        let mut tiling = Self {
            is_sequence: is_sequence(sizes, phase),
            watched: watched(schedule, phase, &stages),
            stages,
            splits,
            area,
            size,
            steps: [1; 3],
            rows_ahead: 1,
            braid: None,
            prefetches: true,
            source: Source::Unknown,
            brake: None,
            threads,
            patience: Duration::ZERO,
            rims: None,
            is_reversed: tuning.is_reversed,
            touched,
        };
        let bytes = tiling.bytes(sizes);
        let is_far = bytes > tuning.last_cache;
        match tuning.tile {
            Some(most) => Axis::ALL.into_iter().for_each(|axis| tiling.limit(axis, most[axis])),
            None => {
                tiling.fit_cache(sizes, phase);
                tiling.feed_threads(sizes, phase, bytes);
            }
        }
        tiling.threads = tiling.threads.min(tiling.count() as usize);
        tiling.rims = Rims::of(&tiling, sizes);
        let point: i64 = tiling.shared(schedule).map(|id| sizes.element(id)).sum();
        if tuning.is_last_cache_near && bytes / 2 <= tuning.last_cache {
            let each = bytes / tiling.threads.max(1) as i64;
            tiling.patience = Duration::from_nanos((each / BYTES_PER_NANOSECOND) as u64);
        }
        tiling.braid = if is_far && tuning.may_braid { tiling.braid(sizes) } else { None };
        tiling.prefetches = !tiling.is_left_to_processor(sizes);
        if tuning.is_last_cache_near {
            tiling.source = if is_far { Source::Memory } else { Source::LastCache };
        }
        let may_overrun = tiling.source == Source::Memory && tiling.prefetches;
        tiling.brake = (may_overrun && tiling.reads_many_fields(schedule)).then(Brake::default);
        let bytes_ahead = if is_far { 2 * BYTES_AHEAD } else { BYTES_AHEAD };
        let levels = 1 + i64::from(tiling.is_paired(schedule));
        let row = tiling.length(sizes, Axis::I) * point.max(1) * levels;
        tiling.rows_ahead = (bytes_ahead - 1) / row + 1;
        tiling.steps = [tuning.points_per_loop, tiling.rows_per_step(sizes), 1];
        tiling
    }

    fn shared(&self, schedule: &Schedule) -> impl Iterator<Item = BufferId> {
        self.touched.keys().copied().filter(|&id| schedule.placements[id] == Placement::Shared)
    }

    /// What its shared buffers have on the domain.
    pub(super) fn bytes(&self, sizes: &Sizes<'_>) -> i64 {
        let (schedule, domain) = (&sizes.table.schedule, &sizes.accepted.geometry.domain);
        let points = |id| domain.project(schedule.buffers[id].axes).len();
        let bytes = self.shared(schedule).map(|id| points(id).saturating_mul(sizes.element(id)));
        bytes.fold(0, i64::saturating_add)
    }

    /// For one kernel that reads long stretches of a few fields from memory.
    fn braid(&self, sizes: &Sizes<'_>) -> Option<Braid> {
        let schedule = &sizes.table.schedule;
        let mut kernels = self.stages.iter().filter(|&&id| schedule.stages[id].feeds.is_none());
        let kernel = *kernels.next()?;
        let space = schedule.stages[kernel].space;
        let fields = self.shared(schedule).filter(|&id| schedule.buffers[id].axes == space);
        let strides = fields.map(|id| {
            let layout = sizes.layouts[schedule.buffers[id].role.field()?.index()]?;
            Some(layout.strides[Axis::J] as i64)
        });
        let strides: Vec<_> = strides.collect::<Option<_>>()?;
        let pays = kernels.next().is_none()
            && schedule.convoy_of(kernel).is_none()
            && strides.len() <= MOST_BRAIDED;
        let [len, rows] = [Axis::I, Axis::J].map(|axis| self.length(sizes, axis));
        Braid::new(rows, len, &strides).filter(|_| pays)
    }

    /// Whether it only moves long stretches, which AMD's cores fetch faster by themselves.
    fn is_left_to_processor(&self, sizes: &Sizes<'_>) -> bool {
        let [len, rows] = [Axis::I, Axis::J].map(|axis| self.length(sizes, axis));
        let is_long = len >= LONGEST_ROW / 2
            || len == sizes.accepted.geometry.domain[Axis::I].len() && len * rows >= LONG_STRETCH;
        sizes.tuning.is_last_cache_near && is_long && self.is_bound_by_memory(&sizes.table.schedule)
    }

    fn reads_many_fields(&self, schedule: &Schedule) -> bool {
        let reads = self.stages.iter().flat_map(|&id| &schedule.stages[id].reads);
        let read: BTreeSet<_> = reads.map(|read| read.buffer).collect();
        self.shared(schedule).filter(|id| read.contains(id)).count() >= LEAST_BRAKED
    }

    fn is_paired(&self, schedule: &Schedule) -> bool {
        self.stages.iter().all(|&id| schedule.stages[id].is_paired)
    }

    fn is_bound_by_memory(&self, schedule: &Schedule) -> bool {
        self.stages.iter().all(|&id| schedule.stages[id].is_bound_by_memory())
    }

    pub(super) fn count(&self) -> i64 {
        Axis::ALL.into_iter().map(|axis| self.count_along(axis)).product()
    }

    /// The tiles, or their parts, that the threads share out.
    pub(super) fn tasks(&self) -> i64 {
        self.rims.map_or_else(|| self.count(), |rims| rims.tasks() * self.threads as i64)
    }

    /// The number of a task's tile, and its points there, which may be none.
    pub(super) fn task(&self, number: i64) -> (i64, Block) {
        self.rims.map_or_else(|| (number, self.tile(number)), |rims| rims.task(number, self))
    }

    pub(super) fn turn(&self) -> Turn {
        self.rims.map_or(Turn::Stretches, |rims| rims.turn)
    }

    fn count_along(&self, axis: Axis) -> i64 {
        (self.area[axis].len() + self.size[axis] - 1) / self.size[axis]
    }

    /// Tiles with successive numbers are neighbours.
    pub(super) fn tile(&self, mut number: i64) -> Block {
        Block::from_fn(|axis| {
            let count = self.count_along(axis);
            let place = if self.is_reversed { count - 1 - number % count } else { number % count };
            let start = self.area[axis].start + place * self.size[axis];
            number /= count;
            Interval::new(start, start + self.size[axis]).intersect(self.area[axis])
        })
    }

    /// The points that a tile has along an axis.
    pub(super) fn length(&self, sizes: &Sizes<'_>, axis: Axis) -> i64 {
        self.size[axis].min(sizes.accepted.geometry.domain[axis].len()).max(1)
    }

    fn rows_per_step(&self, sizes: &Sizes<'_>) -> i64 {
        (sizes.tuning.points_per_step / self.length(sizes, Axis::I)).max(1)
    }

    /// Cuts an axis into equal tiles of about `most` points, if it may be cut.
    fn limit(&mut self, axis: Axis, most: i64) {
        let most = most.max(1);
        if self.splits.has(axis) && most < self.size[axis] {
            let divide_up = |a: i64, b: i64| (a + b - 1) / b;
            let size = divide_up(self.area[axis].len(), divide_up(self.area[axis].len(), most));
            let grain = if axis == Axis::I && most >= ROW_GRAIN { ROW_GRAIN } else { 1 };
            self.size[axis] = divide_up(size, grain) * grain;
        }
    }

    /// Whether neighbouring tiles touch the same points.
    pub(super) fn overlaps(&self, axis: Axis) -> bool {
        self.touched.values().any(|offsets| offsets[axis].len() > 1)
    }

    /// The shortest tile that wastes little on what its neighbours touch too.
    fn shortest(&self, axis: Axis) -> i64 {
        shortest(axis, self.touched.values())
    }

    /// The shortest tile that wastes little on what its neighbours compute too.
    pub(super) fn shortest_for_scratch(&self, schedule: &Schedule, axis: Axis) -> i64 {
        let private =
            self.touched.iter().filter(|(id, _)| schedule.placements[**id] != Placement::Shared);
        shortest(axis, private.map(|(_, offsets)| offsets))
    }

    fn fit_cache(&mut self, sizes: &Sizes<'_>, phase: &Phase) {
        let schedule = &sizes.table.schedule;
        let (cache, is_near) = (sizes.tuning.core_cache / 2, sizes.tuning.is_last_cache_near);
        let revisited = revisited(schedule, phase);
        let stays_whole =
            (!is_near || self.is_bound_by_memory(schedule)) && self.alive(sizes, &revisited) == 0;
        self.limit(Axis::I, if stays_whole { LONGEST_WHOLE_ROW } else { LONGEST_ROW });
        let keeps_all_levels = |id: &BufferId| {
            let is_whole =
                matches!(schedule.placements[*id], Placement::Private { windows: [_, _, None] });
            is_whole && schedule.buffers[*id].axes.has(Axis::K)
        };
        if self.touched.keys().any(keeps_all_levels) {
            self.limit(Axis::K, self.shortest(Axis::K));
        }
        let alive = self.alive(sizes, &revisited);
        if alive > cache && !is_near {
            let fitting = self.length(sizes, Axis::I) * cache / alive;
            self.limit(Axis::I, fitting.max(SHORTEST_ROW));
        }
        let alive = self.alive(sizes, &revisited);
        if let Some(rows) = cache.checked_div(alive) {
            // Short steps are dearer than scratch that spills into a near cache.
            let step = if is_near && !self.is_sequence { self.rows_per_step(sizes) } else { 1 };
            let step = step.min(rows.max(1) * MOST_SPILL);
            // To load more of the neighbours' rows costs less than to spill into a far cache.
            let shortest = self.shortest(Axis::J) / if is_near { 1 } else { 2 };
            let mut shortest = shortest.max(self.shortest_for_scratch(schedule, Axis::J));
            // If its planes come from a near cache anyway, a taller tile loads fewer of its neighbours' rows.
            let spills = alive > sizes.tuning.core_cache / shortest;
            if spills && is_near && self.is_paired(schedule) {
                let room = sizes.tuning.last_cache / self.threads as i64 / SHARE_PER_SPILL;
                shortest = (room / alive).clamp(shortest, shortest * MOST_SPILL);
            }
            self.limit(Axis::J, rows.max(step).max(shortest));
        }
    }

    /// The bytes that a tile will use again, for each of its rows.
    fn alive(&self, sizes: &Sizes<'_>, revisited: &BTreeSet<BufferId>) -> i64 {
        let (schedule, levels) = (&sizes.table.schedule, self.length(sizes, Axis::K));
        let alive = self.touched.iter().map(|(&id, offsets)| {
            let axes = schedule.buffers[id].axes;
            let planes = match schedule.placements[id] {
                _ if !axes.has(Axis::J) => 0,
                Placement::Private { windows: [_, Some(_), _] } | Placement::Nowhere => 0,
                Placement::Private { windows: [_, _, Some(window)] } => window.len(),
                Placement::Private { .. } if axes.has(Axis::K) => levels,
                Placement::Private { .. } => 1,
                Placement::Shared if !axes.has(Axis::K) => (levels > 1).into(),
                Placement::Shared if revisited.contains(&id) => levels,
                Placement::Shared if offsets[Axis::K].len() == 1 => 0,
                Placement::Shared if offsets[Axis::K].is_bounded() => {
                    offsets[Axis::K].len().min(levels)
                }
                Placement::Shared => LEVELS_SEARCHED.min(levels),
            };
            planes
                * sizes.element(id)
                * if axes.has(Axis::I) { self.length(sizes, Axis::I) } else { 1 }
        });
        alive.fold(0, i64::saturating_add)
    }

    fn feed_threads(&mut self, sizes: &Sizes<'_>, phase: &Phase, bytes: i64) {
        let threads = self.threads as i64;
        // A thread that took another's tile would have to fetch it from that one's cache.
        let stays = bytes <= threads * sizes.tuning.core_cache
            && !sizes.tuning.is_last_cache_near
            && phase.body.len() == 1;
        let each = if stays { 1 } else { TILES_PER_THREAD };
        // Spare tiles are cut only where that wastes next to nothing; those that threads need, anyway.
        let rounds = [(each * threads, 16), (threads, LENGTH_PER_OVERLAP), (threads, 1)];
        for (wanted, length_per_overlap) in rounds {
            let mut axes = [Axis::J, Axis::K];
            axes.sort_by_key(|&axis| {
                (self.shortest(axis), axis == Axis::J && self.shortest(axis) == 1)
            });
            for axis in axes.into_iter().chain([Axis::I]) {
                let count = self.count().max(1);
                if threads > 1 && count < wanted && (axis != Axis::I || count < threads) {
                    let least =
                        (self.shortest(axis) / LENGTH_PER_OVERLAP * length_per_overlap).max(1);
                    let parts = self.count_along(axis) * ((wanted + count - 1) / count);
                    self.cut_into(axis, parts.min(self.area[axis].len() / least));
                }
            }
        }
        // A few tiles must come out even, or some threads would idle through the last.
        let is_uneven = |tiling: &Self| {
            tiling.count() < TILES_PER_THREAD * threads && tiling.count() % threads != 0
        };
        let mut parts = self.count_along(Axis::J);
        while is_uneven(self)
            && parts < self.area[Axis::J].len() / self.shortest(Axis::J)
            && self.splits.has(Axis::J)
        {
            parts += 1;
            self.cut_into(Axis::J, parts);
        }
    }

    fn cut_into(&mut self, axis: Axis, parts: i64) {
        let parts = parts.max(1);
        self.limit(axis, (self.area[axis].len() + parts - 1) / parts);
    }
}

/// The buffers that more than one of a tile's passes touches.
fn revisited(schedule: &Schedule, phase: &Phase) -> BTreeSet<BufferId> {
    let (mut seen, mut again) = (BTreeSet::new(), BTreeSet::new());
    for nest in &phase.body {
        let mut stages = Vec::new();
        nest.collect_stages(&mut stages);
        let accesses = stages.into_iter().flat_map(|id| schedule.stages[id].accesses());
        let touched: BTreeSet<_> = accesses.map(|access| access.buffer).collect();
        again.extend(touched.into_iter().filter(|&id| !seen.insert(id)));
    }
    again
}

fn shortest<'a>(axis: Axis, touched: impl Iterator<Item = &'a Block>) -> i64 {
    let overlap = touched.map(|offsets| match offsets[axis] {
        along if along.is_bounded() => along.len() - 1,
        _ if axis == Axis::K => LEVELS_SEARCHED,
        _ => 0,
    });
    let overlap = overlap.max().unwrap_or(0);
    (LENGTH_PER_OVERLAP * overlap).max(if axis == Axis::I { ROW_GRAIN } else { 1 })
}
