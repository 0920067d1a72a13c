//! Where a tile computes each stage of a launch, and whether the tiles are independent.
//!
//! A tile recomputes the private temporaries that it needs from beyond its edges. Condition: what
//! the launch writes to global memory, each thread touches only in its own column.

use std::collections::{BTreeMap, BTreeSet};

use super::stages::{Stages, Unit};
use crate::geometry::{Axes, Axis, Block, Interval};
use crate::ids::{BufferId, StageId};
use crate::table::{Access, Node, Stage, Work};

/// Tiles that overlap by more than this would mostly repeat each other's work.
const MOST_OVERLAP: i64 = 12;

/// The answer to a launch that cannot be made, and why.
pub type Obstacle = String;

pub struct Extents {
    /// The horizontal axes of the stages, and K if blocks can also share a column.
    pub axes: Axes,
    /// For each stage that is needed, the offsets from a tile's own points at which it is.
    pub stages: BTreeMap<StageId, Block>,
    /// The stages with an effect beyond the tile.
    pub sinks: BTreeSet<StageId>,
    /// For each buffer, the offsets at which a tile touches it.
    pub touched: BTreeMap<BufferId, Block>,
    pub written: BTreeSet<BufferId>,
}

pub fn is_own_column(offsets: &Block) -> bool {
    Axes::IJ.iter().all(|axis| offsets[axis] == Interval::ZERO)
}

impl Extents {
    pub fn new(
        all: &Stages,
        units: &[Unit],
        private: &BTreeSet<BufferId>,
    ) -> Result<Self, Obstacle> {
        let spaces = Node::statements(units).into_iter().map(|&id| all.stages[id].space);
        let extents = Self {
            axes: spaces.fold(Axes::NONE, |axes, space| axes | space),
            stages: BTreeMap::new(),
            sinks: BTreeSet::new(),
            touched: BTreeMap::new(),
            written: BTreeSet::new(),
        };
        let mut finder = Finder { all, private, extents };
        units.iter().rev().try_for_each(|unit| finder.visit(unit))?;
        finder.check()?;
        Ok(finder.extents)
    }

    /// Whether the threads of a block share a stage's points, as these are not their own columns.
    pub fn is_shared_out(&self, stage: StageId) -> bool {
        !is_own_column(&self.stages[&stage])
    }

    pub fn keep_columns_whole(&mut self) {
        self.axes = self.axes - Axes::K;
    }
}

struct Finder<'a> {
    all: &'a Stages,
    private: &'a BTreeSet<BufferId>,
    extents: Extents,
}

impl Finder<'_> {
    fn visit(&mut self, unit: &Unit) -> Result<(), Obstacle> {
        let body = match unit {
            Node::Statement(stage) => return self.visit_stage(*stage),
            Node::Sweep(_, body) => {
                self.extents.keep_columns_whole();
                body
            }
            Node::Repeat(_, body) => body,
        };
        // A later stage may feed an earlier one.
        let (within, mut before) = (Node::statements(body), Vec::new());
        loop {
            body.iter().rev().try_for_each(|unit| self.visit(unit))?;
            let extents = within.iter().map(|id| self.extents.stages.get(id));
            let now: Vec<_> =
                extents.map(|extent| Some(extent?.project(self.extents.axes))).collect();
            if now == before {
                return Ok(());
            }
            if let Node::Repeat(repeat, _) = unit
                && now.iter().any(Option::is_some)
            {
                if !now.iter().flatten().all(is_own_column) {
                    return Err("a run-time loop is needed at neighbours".into());
                }
                if now.iter().flatten().any(|extent| extent[Axis::K] != Interval::ZERO) {
                    self.extents.keep_columns_whole();
                }
                self.touch(&Access::centre(repeat.active), &Block::ZERO);
            }
            before = now;
        }
    }

    fn visit_stage(&mut self, id: StageId) -> Result<(), Obstacle> {
        let stage = &self.all.stages[id];
        let (private, global): (Vec<&Access>, Vec<_>) =
            stage.writes.iter().partition(|write| self.private.contains(&write.buffer));
        let is_sink = stage.is_sink || !global.is_empty();
        let needed = private.iter().filter_map(|write| {
            let offsets = write.offsets();
            Some(
                self.extents
                    .touched
                    .get(&write.buffer)?
                    .widen(&Block::from_fn(|axis| offsets[axis].reverse())),
            )
        });
        let own = if is_sink { Block::ZERO } else { Block::EMPTY };
        let extent = needed.fold(own, |hull, block| hull.hull(&block)).project(stage.space);
        if extent.is_empty() {
            return Ok(());
        }
        let is_near = |axis: Axis| extent[axis].hull(Interval::ZERO).len() <= MOST_OVERLAP;
        if !Axes::IJ.iter().all(is_near) {
            return Err("tiles would overlap too far".into());
        }
        if !is_near(Axis::K) || matches!(stage.work, Work::Fold(..)) {
            self.extents.keep_columns_whole();
        }
        if is_sink {
            self.check_sink(stage, &extent)?;
            self.extents.sinks.insert(id);
        }
        self.extents.stages.insert(id, extent);
        self.extents.written.extend(global.iter().map(|write| write.buffer));
        stage.accesses().for_each(|access| self.touch(access, &extent));
        Ok(())
    }

    fn check_sink(&mut self, stage: &Stage, extent: &Block) -> Result<(), Obstacle> {
        let missing = (self.extents.axes - stage.space) & Axes::IJ;
        if !missing.is_empty() {
            return Err(format!("an output lacks {missing}"));
        }
        if !is_own_column(extent) {
            return Err("an output is needed beyond a tile".into());
        }
        if !stage.space.has(Axis::K) || extent[Axis::K] != Interval::ZERO {
            self.extents.keep_columns_whole();
        }
        Ok(())
    }

    fn touch(&mut self, access: &Access, extent: &Block) {
        let axes = self.all.stencil().buffers[access.buffer].axes;
        let touched = self.extents.touched.entry(access.buffer).or_insert(Block::EMPTY);
        *touched = touched.hull(&extent.widen(&access.offsets()).project(axes));
    }

    fn check(&mut self) -> Result<(), Obstacle> {
        let (extents, buffers) = (&self.extents, &self.all.stencil().buffers);
        let mut crosses_levels = false;
        for &id in extents.stages.keys() {
            for access in self.all.stages[id]
                .accesses()
                .filter(|access| extents.written.contains(&access.buffer))
            {
                let (buffer, touched) = (&buffers[access.buffer], &extents.touched[&access.buffer]);
                let lacks_axis = !((extents.axes & Axes::IJ) - buffer.axes).is_empty();
                if extents.is_shared_out(id) || !is_own_column(touched) || lacks_axis {
                    return Err(format!("`{}` is assigned, and used at neighbours", buffer.name));
                }
                crosses_levels |= touched[Axis::K] != Interval::ZERO || !buffer.axes.has(Axis::K);
            }
        }
        if crosses_levels {
            self.extents.keep_columns_whole();
        }
        Ok(())
    }
}
