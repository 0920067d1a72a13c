//! Where conditions hold, for one geometry.

use super::Geometry;
use crate::geometry::{Block, Interval, PointSet};
use crate::ids::{CondId, IdVec};
use crate::table::{Cond, Conds};

#[derive(Clone)]
struct Holds {
    maybe: PointSet,
    surely: PointSet,
}

pub(super) struct Truth<'a> {
    conds: &'a Conds,
    geometry: &'a Geometry,
    everywhere: PointSet,
    /// Worked out in the order of the ids, as far as they have been asked for.
    known: IdVec<CondId, Holds>,
}

impl<'a> Truth<'a> {
    pub fn new(conds: &'a Conds, geometry: &'a Geometry) -> Self {
        Self { conds, geometry, everywhere: Block::ALL.into(), known: IdVec::default() }
    }

    /// Those of `points` where the condition may hold.
    pub fn cut(&mut self, points: &PointSet, cond: CondId) -> PointSet {
        if cond == CondId::TRUE {
            return points.clone();
        }
        points.intersect(&self.holds(cond).maybe)
    }

    /// Those of `points` where the condition holds whatever the data.
    pub fn cut_to_sure(&mut self, points: &PointSet, cond: CondId) -> PointSet {
        if cond == CondId::TRUE {
            return points.clone();
        }
        points.intersect(&self.holds(cond).surely)
    }

    fn holds(&mut self, cond: CondId) -> &Holds {
        for next in self.known.len() as u32..=cond.0 {
            let holds = self.evaluate(self.conds[CondId(next)]);
            self.known.push(holds);
        }
        &self.known[cond]
    }

    fn evaluate(&self, cond: Cond) -> Holds {
        let (geometry, everywhere) = (self.geometry, &self.everywhere);
        let exactly = |points: PointSet| Holds { maybe: points.clone(), surely: points };
        match cond {
            Cond::True => exactly(everywhere.clone()),
            Cond::AtLeast { axis, bound, from_end } => {
                let start = bound + if from_end { geometry.lengths[axis] } else { 0 };
                exactly(Block::ALL.with(axis, Interval::new(start, Interval::FAR)).into())
            }
            Cond::Switch(switch) if geometry.switches.contains(&switch) => {
                exactly(everywhere.clone())
            }
            Cond::Switch(_) => exactly(PointSet::default()),
            Cond::Within(field, _) => {
                let mut within = Block::ALL;
                for axis in geometry.shorter[field].iter() {
                    within[axis].end = geometry.domain[axis].end - 1;
                }
                exactly(within.into())
            }
            Cond::Data(_) => Holds { maybe: everywhere.clone(), surely: PointSet::default() },
            Cond::Not(a) => Holds {
                maybe: everywhere.subtract(&self.known[a].surely),
                surely: everywhere.subtract(&self.known[a].maybe),
            },
            Cond::And(a, b) => Holds {
                maybe: self.known[a].maybe.intersect(&self.known[b].maybe),
                surely: self.known[a].surely.intersect(&self.known[b].surely),
            },
        }
    }
}
