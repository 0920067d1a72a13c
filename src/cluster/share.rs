//! The work of a call that serves one box of positions.

use std::cell::RefCell;
use std::rc::Rc;

use stencil_core::demand::{Demand, JoinFold};
use stencil_core::geometry::{Block, PointSet};
use stencil_core::ids::{BufferId, FieldId, IdVec};

use super::draft::Draft;
use super::local::{Processor, Runner};
use crate::Error;
use crate::field::Layout;
use crate::run::share::Accepted;
use crate::run::{Arguments, Compiled};

/// Fields that take turns as an argument may differ in their room for ghost cells.
const MOST_RUNNERS: usize = 8;

/// Its positions are the call's.
pub(super) struct Share {
    demand: Demand,
    /// The points of each buffer that are read before they are assigned.
    pub(super) needs: IdVec<BufferId, PointSet>,
    /// What the stages touch of each buffer. A fused one may touch more than its statements need.
    pub(super) touched: IdVec<BufferId, Block>,
    runners: RefCell<Vec<(Setting, Rc<dyn Runner>)>>,
}

/// All that a runner depends on besides its share.
#[derive(Clone, PartialEq)]
pub(super) struct Setting {
    pub(super) layouts: Vec<Option<Layout>>,
    /// The points that this process holds of each field.
    pub(super) stored: IdVec<FieldId, Block>,
    pub(super) threads: usize,
    /// Whether the tables have all fixed entries that the stencil reads. If so, those go unchecked.
    pub(super) has_entries: bool,
}

impl Share {
    pub(super) fn new(draft: &Draft, cell: Block, join: &mut JoinFold<'_>) -> Self {
        let (table, accepted) = (draft.table, &draft.accepted);
        let (demand, needs) =
            accepted.demand.share(&table.footprint, &accepted.geometry, cell, join);
        let mut touched = table.schedule.buffers.map(|_| Block::EMPTY);
        for stage in table.schedule.stages.values() {
            let points = stage.steps.iter().map(|&step| demand.points[step].hull());
            let points = points.fold(Block::EMPTY, |hull, block| hull.hull(&block));
            for access in stage.accesses() {
                let axes = table.schedule.buffers[access.buffer].axes;
                let reach = access.reach(&points, axes, &Block::ALL, &Block::ALL);
                touched[access.buffer] = touched[access.buffer].hull(&reach);
            }
        }
        Self { demand, needs, touched, runners: RefCell::default() }
    }

    /// `arguments` has the process's own fields, which `setting` describes.
    pub(super) fn runner(
        &self,
        draft: &Draft,
        processor: &dyn Processor,
        (compiled, arguments): (Compiled, &Arguments<'_>),
        setting: &Setting,
        crowd: i64,
    ) -> Result<Rc<dyn Runner>, Error> {
        let mut runners = self.runners.borrow_mut();
        if let Some((_, runner)) = runners.iter().find(|(known, _)| known == setting) {
            return Ok(runner.clone());
        }
        let accepted = Accepted {
            geometry: draft.accepted.geometry.clone(),
            demand: self.demand.clone(),
            first_level: draft.accepted.first_level,
            stored: setting.stored.clone(),
        };
        let runner: Rc<dyn Runner> =
            processor.prepare(compiled, arguments, &accepted, crowd)?.into();
        runners.truncate(MOST_RUNNERS - 1);
        runners.insert(0, (setting.clone(), runner.clone()));
        Ok(runner)
    }
}
