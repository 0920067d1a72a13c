//! Shrinks a tile's temporaries to rings.
//!
//! Pattern: all accesses to a temporary lie in one march, at fixed offsets along its axis. Then a
//! position is alive only while the front is near it, and positions far apart can share memory.

use std::collections::HashMap;

use crate::geometry::{Axis, Interval};
use crate::ids::{BufferId, IdVec, StageId};
use crate::table::{Buffer, Nest, Phase, Placement, Shift, Stage};

/// Where something works, relative to a march.
#[derive(Clone, Copy, PartialEq)]
struct Front {
    march: usize,
    /// Whether the march starts again for each level.
    is_within_levels: bool,
    offsets: Interval,
}

struct Finder<'a> {
    stages: &'a IdVec<StageId, Stage>,
    marches: usize,
    alive: HashMap<BufferId, [Option<Front>; 3]>,
}

pub fn find_windows(
    phases: &[Phase],
    stages: &IdVec<StageId, Stage>,
    buffers: &IdVec<BufferId, Buffer>,
    placements: &mut IdVec<BufferId, Placement>,
) {
    let mut finder = Finder { stages, marches: 0, alive: HashMap::new() };
    phases.iter().flat_map(|phase| &phase.body).for_each(|nest| finder.visit(nest, [None; 3]));
    for (id, fronts) in finder.alive {
        let Placement::Private { windows } = &mut placements[id] else { continue };
        // Along its first axis a buffer must stay contiguous.
        let axes = buffers[id].axes;
        let front =
            |axis: Axis| fronts[axis].filter(|_| axes.has(axis) && axes.first() != Some(axis));
        windows[Axis::K] = front(Axis::K).map(|front| front.offsets);
        let is_carried = windows[Axis::K].is_none_or(|levels| levels.len() > 1);
        let rows = front(Axis::J).filter(|front| !(front.is_within_levels && is_carried));
        windows[Axis::J] = rows.map(|front| front.offsets);
    }
}

impl Finder<'_> {
    fn visit(&mut self, nest: &Nest, mut fronts: [Option<Front>; 3]) {
        match nest {
            Nest::Stage(stage) => self.visit_stage(&self.stages[*stage], fronts),
            Nest::Repeat(_, body) => body.iter().for_each(|nest| self.visit(nest, fronts)),
            Nest::March { axis, body, .. } => {
                self.marches += 1;
                let (march, is_within_levels) = (self.marches, fronts[Axis::K].is_some());
                for lead in body {
                    fronts[*axis] = Some(Front {
                        march,
                        is_within_levels,
                        offsets: Interval::point(lead.offset),
                    });
                    self.visit(&lead.nest, fronts);
                }
            }
        }
    }

    fn visit_stage(&mut self, stage: &Stage, fronts: [Option<Front>; 3]) {
        for access in stage.accesses() {
            let touched = Axis::ALL.map(|axis| match (fronts[axis], access.shift[axis]) {
                (Some(front), Shift::Fixed(by)) => {
                    Some(Front { offsets: front.offsets.shift(by.into()), ..front })
                }
                _ => None,
            });
            let alive = self.alive.entry(access.buffer).or_insert(touched);
            for (alive, touched) in alive.iter_mut().zip(touched) {
                let both = alive.zip(touched).filter(|(a, b)| a.march == b.march);
                *alive = both.map(|(a, b)| Front { offsets: a.offsets.hull(b.offsets), ..a });
            }
        }
    }
}
