//! The points at which each statement is computed, and the part of each field that this needs.
//!
//! The statements are walked backwards, on actual sizes. The run time does so once for each
//! geometry that a stencil is called with, so short columns and narrow grids are no special case.
//! The compiler does so on a roomy geometry, to find mistakes and to see which statements go
//! together.

mod assigned;
mod share;
mod truth;

pub use assigned::Unassigned;
pub use share::JoinFold;

use crate::geometry::{Axes, Axis, Block, Interval, PointSet};
use crate::ids::{BufferId, FieldId, IdVec, RepeatId, StepId};
use crate::table::{Access, Direction, Effect, Footprint, Node, Repeat, Role, Shift, Step, Switch};
use assigned::Obligations;
use share::Share;
use truth::Truth;

/// A level of a need with more bands than this is widened to its rectangle, to bound the work.
const MOST_BANDS: usize = 24;

/// The sizes and switches of a call. The domain's levels count from 0.
#[derive(Clone, Debug)]
pub struct Geometry {
    pub domain: Block,
    /// What `len()` gives for each axis.
    pub lengths: [i64; 3],
    /// The switches that are on.
    pub switches: Vec<Switch>,
    /// For each field, the axes along which its assignments stop one point early.
    pub shorter: IdVec<FieldId, Axes>,
}

#[derive(Clone)]
pub struct Demand {
    pub points: IdVec<StepId, PointSet>,
    /// Where each run-time loop must run to its end.
    pub looping: IdVec<RepeatId, PointSet>,
    /// A read that may come before any assignment.
    pub unassigned: Option<Unassigned>,
}

impl Demand {
    pub fn new(footprint: &Footprint, geometry: &Geometry) -> Self {
        let mut walk = Walk::new(footprint, geometry);
        walk.nodes(&footprint.body);
        Self { unassigned: walk.obligations.unmet(), points: walk.points, looping: walk.looping }
    }

    /// What each parameter must hold. Along an axis where it asks for nothing, this is empty.
    pub fn boundaries(&self, footprint: &Footprint, geometry: &Geometry) -> IdVec<FieldId, Block> {
        let mut truth = Truth::new(&footprint.conds, geometry);
        let mut boundaries = footprint.fields.map(|_| Block::EMPTY);
        let mut add = |access: &Access, points: &Block| {
            let buffer = &footprint.buffers[access.buffer];
            if let Some(field) = buffer.role.field() {
                let reach = access.reach(points, buffer.axes, &geometry.domain, &Block::EMPTY);
                boundaries[field] =
                    Block::from_fn(|axis| boundaries[field][axis].hull(reach[axis]));
            }
        };
        for (id, step) in footprint.steps.iter() {
            for read in &step.reads {
                add(&read.access, &truth.cut(&self.points[id], read.cut).hull());
            }
            if let Effect::Store(target) = &step.effect {
                add(target, &self.points[id].hull());
            }
        }
        boundaries
    }

    /// A statement that stores at a fixed vertical offset outside the domain, and its target.
    pub fn stray_store(&self, footprint: &Footprint, domain: &Block) -> Option<(StepId, BufferId)> {
        footprint.steps.iter().find_map(|(id, step)| {
            let Effect::Store(target) = step.effect else { return None };
            let Shift::Fixed(by @ (..=-1 | 1..)) = target.shift[Axis::K] else { return None };
            let levels = self.points[id].hull()[Axis::K].shift(by.into());
            (!domain[Axis::K].contains(levels)).then_some((id, target.buffer))
        })
    }
}

struct Walk<'a> {
    footprint: &'a Footprint,
    domain: Block,
    truth: Truth<'a>,
    /// For each temporary, the points whose present value a later statement reads.
    needs: IdVec<BufferId, PointSet>,
    obligations: Obligations,
    points: IdVec<StepId, PointSet>,
    looping: IdVec<RepeatId, PointSet>,
    /// The level of the sweep that is being walked.
    level: Option<i64>,
    /// Counts the times that any statement's points have grown.
    growth: usize,
    /// In the walk for one process of several, parameters have needs too.
    share: Option<Share<'a>>,
}

impl<'a> Walk<'a> {
    fn new(footprint: &'a Footprint, geometry: &'a Geometry) -> Self {
        Self {
            footprint,
            domain: geometry.domain,
            truth: Truth::new(&footprint.conds, geometry),
            needs: footprint.buffers.map(|_| PointSet::default()),
            obligations: Obligations::default(),
            points: footprint.steps.map(|_| PointSet::default()),
            looping: (0..footprint.repeats).map(|_| PointSet::default()).collect(),
            level: None,
            growth: 0,
            share: None,
        }
    }

    fn nodes(&mut self, nodes: &[Node]) {
        for node in nodes.iter().rev() {
            match node {
                Node::Statement(step) => self.step(*step),
                Node::Repeat(repeat, body) => self.repeat(repeat, body),
                Node::Sweep(sweep, body) => {
                    let levels = self.truth.cut(&self.domain.into(), sweep.range).hull()[Axis::K];
                    for done in 0..levels.len() {
                        self.level = Some(match sweep.direction {
                            Direction::Forward => levels.end - 1 - done,
                            Direction::Backward => levels.start + done,
                        });
                        self.nodes(body);
                    }
                    self.level = None;
                }
            }
        }
    }

    fn repeat(&mut self, repeat: &Repeat, body: &[Node]) {
        // The first round decides what is assigned, so each pass starts from the same obligations.
        let after = self.obligations.clone();
        loop {
            let before = self.growth;
            self.obligations = after.clone();
            self.obligations.enter(repeat);
            self.nodes(body);
            self.obligations.leave(repeat);
            if self.growth == before {
                break;
            }
        }
        self.looping[repeat.id] = self.looping[repeat.id].union(&self.needs[repeat.active]);
    }

    fn step(&mut self, id: StepId) {
        let step = &self.footprint.steps[id];
        let wanted = self.wanted_by_share(id, self.wanted(step));
        let points = self.truth.cut(&wanted, step.mask);
        if let Effect::Store(target) = &step.effect {
            self.satisfy(step, target, &points);
        }
        if points.is_empty() {
            return;
        }
        for read in &step.reads {
            let buffer = &self.footprint.buffers[read.access.buffer];
            if self.share.is_some() && buffer.role.field().is_some() {
                let from = self.truth.cut(&points, read.cut);
                self.need_parameter(&from, step, &read.access);
            }
            let Role::Temporary { may_be_unassigned } = buffer.role else { continue };
            let from = self.truth.cut(&points, read.cut);
            let reached = self.reached(&from, step.space, &read.access);
            let need = &mut self.needs[read.access.buffer];
            *need = need.union(&reached);
            if need.raggedness() > MOST_BANDS {
                *need = need.rectangles();
            }
            if may_be_unassigned {
                self.obligations.add(self.footprint, id, &read.access, reached);
            }
        }
        let grown = self.points[id].union(&points);
        if grown != self.points[id] {
            self.points[id] = grown;
            self.growth += 1;
        }
    }

    /// The points at which a statement's effect matters, before its mask is considered.
    fn wanted(&self, step: &Step) -> PointSet {
        let in_domain = || match self.level {
            Some(k) => self.domain.with(Axis::K, Interval::point(k)).project(step.space).into(),
            None => self.domain.project(step.space).into(),
        };
        match step.effect {
            Effect::Assert => in_domain(),
            Effect::Fold(target, axis) if !self.domain.is_empty() => {
                self.needs[target].spread(axis, self.domain[axis])
            }
            Effect::Fold(..) => PointSet::default(),
            Effect::Store(target) => match self.footprint.buffers[target.buffer].role {
                Role::Parameter { .. } => in_domain(),
                Role::Result(_) => Block::ZERO.into(),
                Role::Temporary { .. } => self.storing(&self.needs[target.buffer], &target),
            },
        }
    }

    /// The points from which a store can land in `landed`.
    fn storing(&self, landed: &PointSet, target: &Access) -> PointSet {
        let Some(k) = self.level else { return landed.clone() };
        match target.shift[Axis::K] {
            Shift::Fixed(by) if self.footprint.buffers[target.buffer].axes.has(Axis::K) => {
                landed.level(k + i64::from(by)).shift(Axis::K, (-by).into())
            }
            _ => landed.spread(Axis::K, Interval::point(k)),
        }
    }

    /// Takes the points that a store surely assigns out of its target's need.
    fn satisfy(&mut self, step: &Step, target: &Access, points: &PointSet) {
        self.obligations.forget_mask(self.footprint, step, target.buffer);
        let role = self.footprint.buffers[target.buffer].role;
        let has_need = role.is_temporary() || self.share.is_some();
        if !has_need || !matches!(target.shift[Axis::K], Shift::Fixed(_)) {
            return;
        }
        let sure = self.truth.cut_to_sure(points, step.mask);
        let assigned = self.reached(&sure, step.space, target);
        self.needs[target.buffer] = self.needs[target.buffer].subtract(&assigned);

        if role == (Role::Temporary { may_be_unassigned: true }) {
            let (footprint, domain) = (self.footprint, self.domain);
            let land = |from: &PointSet| reached(footprint, &domain, from, step.space, target);
            self.obligations.discharge(footprint, step, target, points, &mut self.truth, land);
        }
    }

    fn reached(&self, from: &PointSet, space: Axes, access: &Access) -> PointSet {
        reached(self.footprint, &self.domain, from, space, access)
    }
}

/// The points of a temporary that an access touches, from points of a statement over `space`.
fn reached(
    footprint: &Footprint,
    domain: &Block,
    from: &PointSet,
    space: Axes,
    access: &Access,
) -> PointSet {
    let axes = footprint.buffers[access.buffer].axes;
    Axis::ALL.into_iter().fold(from.clone(), |points, axis| match access.shift[axis] {
        _ if !axes.has(axis) && space.has(axis) => points.spread(axis, Interval::ZERO),
        _ if !axes.has(axis) => points,
        Shift::Fixed(by) => points.shift(axis, by.into()),
        Shift::Column | Shift::Free => points.spread(axis, domain[axis]),
    })
}
