//! Finds reads of temporaries that may not have been assigned.
//!
//! Walking backwards, each read leaves an obligation, and each assignment discharges the part
//! that it surely covers. An obligation remembers the conditions on data under which it arises,
//! so the two branches of an `if` discharge it together.

use super::truth::Truth;
use crate::geometry::{Block, PointSet};
use crate::ids::{BufferId, CondId, StepId};
use crate::table::{Access, Cond, Conds, Footprint, Repeat, Step};

/// A read that may find no value.
#[derive(Clone, Copy, Debug)]
pub struct Unassigned {
    pub buffer: BufferId,
    pub reader: StepId,
    /// A block of the points that may be unassigned.
    pub points: Block,
}

/// A condition on data, and the value that it has.
type Literal = (CondId, bool);

fn literal(conds: &Conds, cond: CondId) -> Literal {
    match conds[cond] {
        Cond::Not(inner) => (inner, false),
        _ => (cond, true),
    }
}

#[derive(Clone)]
struct Obligation {
    buffer: BufferId,
    reader: StepId,
    /// Sorted.
    given: Vec<Literal>,
    points: PointSet,
}

#[derive(Clone, Default)]
pub(super) struct Obligations {
    open: Vec<Obligation>,
    /// The masks of the enclosing loops whose first round surely runs.
    entered: Vec<BufferId>,
}

impl Obligations {
    pub fn unmet(&self) -> Option<Unassigned> {
        let first = self.open.iter().min_by_key(|obligation| obligation.reader)?;
        let points = *first.points.blocks().first()?;
        Some(Unassigned { buffer: first.buffer, reader: first.reader, points })
    }

    pub fn enter(&mut self, repeat: &Repeat) {
        self.entered.extend(repeat.runs_once.then_some(repeat.active));
    }

    pub fn leave(&mut self, repeat: &Repeat) {
        self.entered.retain(|&active| active != repeat.active);
    }

    pub fn add(
        &mut self,
        footprint: &Footprint,
        reader: StepId,
        access: &Access,
        points: PointSet,
    ) {
        let conds = &footprint.conds;
        let mut given = conds.data_conjuncts(footprint.steps[reader].context);
        // What holds at the reader says nothing of a neighbour.
        given.retain(|&cond| {
            let varies = conds.axes(cond, |mask| footprint.buffers[mask].axes);
            (varies & access.moves_along()).is_empty()
        });
        let given = given.into_iter().map(|cond| literal(conds, cond)).collect();
        self.insert(Obligation { buffer: access.buffer, reader, given, points });
    }

    /// Before the statement that computes a mask, conditions on it mean something else.
    pub fn forget_mask(&mut self, footprint: &Footprint, step: &Step, mask: BufferId) {
        let conds = &footprint.conds;
        let on_mask = |&(cond, _): &Literal| conds.leaves(cond).contains(&Cond::Data(mask));
        if step.mask != CondId::TRUE || !self.open.iter().flat_map(|o| &o.given).any(on_mask) {
            return;
        }
        for mut obligation in std::mem::take(&mut self.open) {
            obligation.given.retain(|literal| !on_mask(literal));
            self.insert(obligation);
        }
    }

    /// `land` gives the target's points that the statement stores to from some of its own.
    pub fn discharge(
        &mut self,
        footprint: &Footprint,
        step: &Step,
        target: &Access,
        points: &PointSet,
        truth: &mut Truth<'_>,
        land: impl Fn(&PointSet) -> PointSet,
    ) {
        let conds = &footprint.conds;
        let mut masks = conds.data_conjuncts(step.mask);
        masks.retain(|&mask| !matches!(conds[mask], Cond::Data(a) if self.entered.contains(&a)));
        // A mask is known at the point that stores, and obligations where the store lands.
        if !masks.is_empty() && !target.moves_along().is_empty() {
            return;
        }
        let reached = land(points);
        let ours: Vec<_> = self.open.extract_if(.., |o| o.buffer == target.buffer).collect();
        for obligation in ours {
            let skips = |&mask: &CondId| {
                let (cond, value) = literal(conds, mask);
                obligation.given.contains(&(cond, !value))
            };
            if masks.iter().any(skips) {
                self.insert(obligation);
                continue;
            }
            let covered = obligation.points.intersect(&reached);
            let mut given = obligation.given.clone();
            for &mask in &masks {
                let (cond, value) = literal(conds, mask);
                if !given.contains(&(cond, value)) {
                    self.insert(Obligation {
                        given: [&given[..], &[(cond, !value)]].concat(),
                        points: covered.subtract(&land(&truth.cut_to_sure(points, mask))),
                        ..obligation
                    });
                    given.push((cond, value));
                }
            }
            let points = obligation.points.subtract(&reached);
            self.insert(Obligation { points, ..obligation });
        }
    }

    fn insert(&mut self, mut new: Obligation) {
        if new.points.is_empty() {
            return;
        }
        new.given.sort_unstable();
        let alike = |old: &&mut Obligation| {
            (old.buffer, old.reader, &old.given) == (new.buffer, new.reader, &new.given)
        };
        match self.open.iter_mut().find(alike) {
            Some(old) => old.points = old.points.union(&new.points),
            None => self.open.push(new),
        }
    }
}
