//! Runs an update in place in one pass over memory, although it reads neighbours along every axis.
//!
//! Pattern: a phase fills whole temporaries from a field, and the next assigns that field from them.
//! Condition: the second touches what either writes only at its own points, and neither can fault or
//! reduces. Rewrite: threads take bands of rows. In a band the second phase follows the first as closely
//! as the reads allow, and the temporaries use the same few planes or rows again and again. Only a band's
//! edges, which its neighbours read, keep their new values until all bands are done.

use std::collections::BTreeSet;

use stencil_core::geometry::{Axes, Axis, Block, Interval};
use stencil_core::ids::{BufferId, Id};
use stencil_core::table::{Placement, Work};

use super::ahead::Lookahead;
use super::execute::Job;
use super::kernel::Buffer;
use super::plan::Sizes;
use super::storage::Storage;
use super::team::Team;
use super::tile::Tiler;
use super::tiling::Tiling;
use super::workspace::TileLists;
use crate::Error;

/// With fewer, the edges would take most of a band.
const ROWS_PER_EDGE: i64 = 8;

pub(super) struct Window {
    /// The number of the first phase.
    pub(super) phase: usize,
    area: Block,
    bands: i64,
    /// The rows on each side of a band that its neighbour reads.
    edge: i64,
    /// Both phases advance along it by `step`, the second `lag` steps behind.
    axis: Axis,
    step: i64,
    lag: i64,
    temporaries: Vec<BufferId>,
}

impl Window {
    /// No two share a phase.
    pub(super) fn all(sizes: &Sizes<'_>, tilings: &[Tiling], storage: &Storage) -> Vec<Self> {
        let mut all = Vec::<Self>::new();
        for second in 1..tilings.len() {
            if all.last().is_none_or(|last| last.phase + 2 < second) {
                all.extend(Self::new(sizes, tilings, second - 1, storage));
            }
        }
        all
    }

    fn new(sizes: &Sizes<'_>, tilings: &[Tiling], phase: usize, storage: &Storage) -> Option<Self> {
        let (schedule, tuning) = (&sizes.table.schedule, sizes.tuning);
        let both @ [first, second] = [&tilings[phase], &tilings[phase + 1]];
        let (axes, area) = (sizes.table.footprint.axes, first.area);
        let axis = if axes.has(Axis::K) { Axis::K } else { Axis::J };
        let stages =
            |tiling: &Tiling| Vec::from_iter(tiling.stages.iter().map(|&id| &schedule.stages[id]));
        let is_plain = |tiling: &&Tiling| {
            let mut stages = stages(tiling).into_iter();
            // A stage that lacks the axis would run again at each step.
            tiling.splits == axes
                && stages.all(|stage| {
                    stage.work == Work::Kernel && stage.checked.is_empty() && stage.space.has(axis)
                })
        };
        let has_rows = axes & Axes::IJ == Axes::IJ && !area.is_empty();
        if !has_rows || !both.iter().all(is_plain) || second.area != area {
            return None;
        }
        let [filled, assigned] = both.map(|tiling| {
            let writes = stages(tiling).into_iter().flat_map(|stage| &stage.writes);
            let is_shared = |&id: &BufferId| schedule.placements[id] == Placement::Shared;
            writes.map(|write| write.buffer).filter(is_shared).collect::<BTreeSet<_>>()
        });
        let is_own = |id| second.touched.get(id).is_none_or(|offsets| *offsets == Block::ZERO);
        let reads = assigned.iter().filter_map(|id| first.touched.get(id));
        let reach = reads.fold(Block::ZERO, |all, offsets| all.hull(offsets));
        if !filled.union(&assigned).all(is_own) || !reach.0.iter().all(|along| along.is_bounded()) {
            return None;
        }
        let is_fleeting = |id: &BufferId| {
            schedule.buffers[*id].role.is_temporary()
                && storage.spans[*id][axis] == area[axis]
                && tilings.iter().enumerate().all(|(number, tiling)| {
                    (phase..phase + 2).contains(&number) || !tiling.touched.contains_key(id)
                })
        };
        let temporaries: Vec<_> = filled.into_iter().filter(is_fleeting).collect();

        let (threads, is_forced) = (first.threads as i64, tuning.tile.is_some());
        let edge = (-reach[Axis::J].start).max(reach[Axis::J].end - 1);
        let least_rows = edge * if is_forced { 2 } else { ROWS_PER_EDGE } + 1;
        let (rows, most) = (area[Axis::J].len(), area[Axis::J].len() / least_rows);
        let bands = ((rows - 1) / first.size[Axis::J] / threads + 1) * threads;
        let bands = bands.min(most - most % threads);
        let is_cached = first.bytes(sizes) <= threads * tuning.core_cache && !is_forced;
        if temporaries.is_empty() || bands == 0 || is_cached {
            return None;
        }
        let shortest = |tiling: &Tiling| tiling.shortest_for_scratch(schedule, axis);
        let step = first.steps[axis].max(shortest(first)).max(shortest(second));
        let lag = (step - 1 - reach[axis].start) / step;
        Some(Self { phase, area, bands, edge, axis, step, lag, temporaries })
    }

    /// Runs both phases.
    ///
    /// # Safety
    /// As for [`Job::run_phase`], of the first.
    pub(super) unsafe fn run(
        &self,
        job: &Job<'_>,
        buffers: &[Buffer],
        lists: &mut TileLists,
        scratch: *mut u8,
    ) -> Result<(), Error> {
        let (plan, phase) = (job.plan, self.phase);
        let team = Team::new(plan.tilings[phase].threads, plan.storage.private_bytes);
        team.share_out(self.bands, lists, scratch, |band, lists, scratch| {
            let ([low, inner, high], mut tiler) = (self.parts(band), Tiler { job, lists, scratch });
            // SAFETY: the caller's promise. Other bands touch no more than the edges, of which only
            // the first phase runs now. That is before the inner rows change.
            unsafe {
                tiler.run(phase, &low, buffers)?;
                tiler.run(phase, &high, buffers)?;
                self.slide(&inner, buffers, &mut tiler)
            }
        })?;
        team.share_out(self.bands, lists, scratch, |band, lists, scratch| {
            let ([low, _, high], mut tiler) = (self.parts(band), Tiler { job, lists, scratch });
            // SAFETY: the caller's promise, and the first phase has finished.
            [low, high].iter().try_for_each(|edge| unsafe { tiler.run(phase + 1, edge, buffers) })
        })
    }

    /// A band's edges, and the rows between them.
    fn parts(&self, band: i64) -> [Block; 3] {
        let rows = self.area[Axis::J];
        let [start, end] = [band, band + 1].map(|band| rows.start + rows.len() * band / self.bands);
        let cuts = [start, start + self.edge, end - self.edge, end];
        [0, 1, 2].map(|part| self.area.with(Axis::J, Interval::new(cuts[part], cuts[part + 1])))
    }

    /// # Safety
    /// As for [`Self::run`]. No other thread touches the rows, and only the second phase is left to
    /// run on the edges beside them.
    unsafe fn slide(
        &self,
        rows: &Block,
        buffers: &[Buffer],
        tiler: &mut Tiler<'_>,
    ) -> Result<(), Error> {
        let (along, mut moved) = (rows[self.axis], std::mem::take(&mut tiler.lists.moved));
        let count = (along.len() + self.step - 1) / self.step;
        buffers.clone_into(&mut moved);
        let turns = (0..count + self.lag).flat_map(|front| [(0, front), (1, front - self.lag)]);
        let outcome =
            turns.filter(|turn| (0..count).contains(&turn.1)).try_for_each(|(which, number)| {
                let back = (number - number % (self.lag + 1)) * self.step;
                for &id in &self.temporaries {
                    let (buffer, size) =
                        (&buffers[id.index()], tiler.job.plan.storage.elements[id]);
                    let bytes = back * buffer.strides[self.axis] * size as i64;
                    let origins = [buffer.origins[0].wrapping_offset(-bytes as isize); 2];
                    moved[id.index()] =
                        Buffer { origins, lookahead: Lookahead::default(), ..*buffer };
                }
                let start = along.start + number * self.step;
                let slab =
                    rows.with(self.axis, Interval::new(start, start + self.step).intersect(along));
                // SAFETY: the caller's promise. The temporaries' points move to one of the first `lag + 1`
                // steps, which their arrays have, and whose last values have been used. By the lag, the
                // first phase has read all that the second assigns.
                unsafe { tiler.run(self.phase + which, &slab, &moved) }
            });
        tiler.lists.moved = moved;
        outcome
    }
}
