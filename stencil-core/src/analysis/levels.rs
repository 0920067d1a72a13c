//! Intervals of levels whose bounds count from either end of a column of unknown length.

use std::fmt;

use crate::geometry::{Axis, Interval};
use crate::ids::CondId;
use crate::table::{Cond, Conds};

/// The levels that lie in both intervals. `from_end` counts from `K.len()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Levels {
    from_start: Interval,
    from_end: Interval,
}

impl Levels {
    pub const ALL: Self = Self { from_start: Interval::ALL, from_end: Interval::ALL };

    /// An interval outside which a condition is false.
    pub fn of(conds: &Conds, cond: CondId) -> Self {
        let mut levels = Self::ALL;
        for conjunct in conds.conjuncts(cond) {
            let (test, holds) = match conds[conjunct] {
                Cond::Not(inner) => (conds[inner], false),
                test => (test, true),
            };
            let Cond::AtLeast { axis: Axis::K, bound, from_end } = test else { continue };
            let interval = if from_end { &mut levels.from_end } else { &mut levels.from_start };
            match holds {
                true => interval.start = interval.start.max(bound),
                false => interval.end = interval.end.min(bound),
            }
        }
        levels
    }

    pub fn shift(self, by: i64) -> Self {
        let shift = |interval: Interval| {
            let moved = |end: i64| if end.abs() < Interval::FAR { end + by } else { end };
            Interval::new(moved(interval.start), moved(interval.end))
        };
        Self { from_start: shift(self.from_start), from_end: shift(self.from_end) }
    }

    /// The common levels, unless there are none in a column of any length.
    pub fn overlap(self, other: Self) -> Option<Self> {
        let from_start = self.from_start.intersect(other.from_start);
        let from_end = self.from_end.intersect(other.from_end);
        (!from_start.is_empty() && !from_end.is_empty()).then_some(Self { from_start, from_end })
    }

    pub fn contains(self, other: Self) -> bool {
        self.from_start.contains(other.from_start) && self.from_end.contains(other.from_end)
    }
}

impl fmt::Display for Levels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bound = |from_start: i64, from_end: i64, both: &str| match (
            from_start.abs() < Interval::FAR,
            from_end.abs() < Interval::FAR,
        ) {
            (false, false) => String::new(),
            (true, false) => from_start.to_string(),
            (false, true) => format!("len{from_end:+}"),
            (true, true) => format!("{both}({from_start}, len{from_end:+})"),
        };
        let start = bound(self.from_start.start, self.from_end.start, "max");
        write!(f, "{start}..{}", bound(self.from_start.end, self.from_end.end, "min"))
    }
}
