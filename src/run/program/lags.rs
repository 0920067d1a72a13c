//! How far a unit must keep from the earlier units of its group.
//!
//! Two uses of a field constrain each other only where both reach. So work on an edge, such as a
//! boundary fill or a sponge layer, holds back little of the work on the interior.

use stencil_core::geometry::{Axis, Block, Interval};

use super::unit::{Touch, Unit};

/// Along each axis, how far a unit's points depend on the first unit's ahead, and behind.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Delay {
    pub(super) lag: [i64; 3],
    pub(super) lead: [i64; 3],
}

impl Delay {
    pub(super) fn max(self, other: Self) -> Self {
        Self {
            lag: Axis::ALL.map(|axis| self.lag[axis].max(other.lag[axis])),
            lead: Axis::ALL.map(|axis| self.lead[axis].max(other.lead[axis])),
        }
    }
}

/// Which points of a field a unit touches, and from which of its own.
#[derive(Clone, Copy, PartialEq)]
struct Use {
    memory: usize,
    writes: bool,
    area: Block,
    offsets: Block,
    reached: Block,
}

/// The uses so far. Of equal ones, only the greatest delay matters.
#[derive(Default)]
pub(super) struct History(Vec<(Use, Delay)>);

impl History {
    /// The least delay with which the unit finds all done that it depends on.
    pub(super) fn delay(&self, unit: &Unit) -> Delay {
        let pairs = Use::all(unit).flat_map(|own| self.0.iter().map(move |earlier| (own, earlier)));
        let delays = pairs.filter_map(|(own, (earlier, delay))| own.after(earlier, delay));
        delays.fold(Delay::default(), Delay::max)
    }

    pub(super) fn add(&mut self, unit: &Unit, delay: Delay) {
        for own in Use::all(unit) {
            match self.0.iter_mut().find(|(known, _)| *known == own) {
                Some((_, known)) => *known = known.max(delay),
                None => self.0.push((own, delay)),
            }
        }
    }
}

impl Use {
    fn all(unit: &Unit) -> impl Iterator<Item = Self> {
        unit.touches.iter().map(|touch| Self::new(touch, unit.area))
    }

    fn new(touch: &Touch, area: Block) -> Self {
        let &Touch { memory, writes, offsets, .. } = touch;
        Self { memory, writes, area, offsets, reached: touch.reached(&area) }
    }

    /// The delay that follows from an earlier use, unless the two may come in any order.
    fn after(&self, earlier: &Self, delay: &Delay) -> Option<Delay> {
        if self.memory != earlier.memory || !(self.writes || earlier.writes) {
            return None;
        }
        let common = Some(self.reached.intersect(&earlier.reached)).filter(|it| !it.is_empty())?;
        let beyond = |from: [i64; 3], ahead: &Self, behind: &Self| {
            let gap = |axis| ahead.furthest_beyond(behind, axis, common[axis]);
            Axis::ALL.map(|axis| (from[axis] + gap(axis)).min(Interval::FAR))
        };
        Some(Delay {
            lag: beyond(delay.lag, earlier, self),
            lead: beyond(delay.lead, self, earlier),
        })
    }

    /// The greatest distance from a point of `other` to one of these that touches the same of `common`.
    fn furthest_beyond(&self, other: &Self, axis: Axis, common: Interval) -> i64 {
        if !(self.offsets[axis].is_bounded() && other.offsets[axis].is_bounded()) {
            return Interval::FAR;
        }
        let (least, greatest) = (self.offsets[axis].start, other.offsets[axis].end - 1);
        let nearest = |at: i64, along: Interval| at.min(along.end - 1).max(along.start);
        let gap = |at: i64| {
            nearest(at - least, self.area[axis]) - nearest(at - greatest, other.area[axis])
        };
        // The gap is linear but for bends, and can stop growing only at these.
        let bends = [self.area[axis].end - 1 + least, other.area[axis].start + greatest];
        let places = [common.start, common.end - 1].into_iter().chain(bends);
        places.map(|at| gap(nearest(at, common))).fold(i64::MIN, i64::max)
    }
}

#[cfg(test)]
mod tests {
    use stencil_core::geometry::Axes;

    use super::*;

    const STORED: Interval = Interval::new(-6, 12);

    fn along_j(area: Interval, offsets: Interval, has_halos: bool) -> Use {
        let [stored, area, offsets] =
            [STORED, area, offsets].map(|along| Block::ZERO.with(Axis::J, along));
        let (axes, with_halos) = (Axes::IJK, Axes::such_that(|axis| has_halos && axis == Axis::J));
        let touch =
            Touch { memory: 1, axes, stored, element: 8, offsets, with_halos, writes: true };
        Use::new(&touch, area)
    }

    /// Each point of the area with each that it touches.
    fn touched(area: Interval, offsets: Interval, has_halos: bool) -> Vec<[i64; 2]> {
        let pairs = (area.start..area.end).flat_map(|at| {
            let (start, end) = (at + offsets.start, at + offsets.end);
            let start = if has_halos && at == area.start { STORED.start } else { start };
            let end = if has_halos && at == area.end - 1 { STORED.end } else { end };
            (start..end).map(move |to| [at, to])
        });
        pairs.collect()
    }

    #[test]
    fn a_delay_is_that_of_the_furthest_points_that_touch_the_same() {
        let intervals = |low, high| {
            (low..high).flat_map(move |start| (start..high).map(move |end| (start, end + 1)))
        };
        let mut uses = Vec::new();
        for area in intervals(0, 5).map(|(start, end)| Interval::new(start, end)) {
            let near =
                intervals(-2, 3).map(|(start, end)| (area, Interval::new(start, end), false));
            uses.extend(near.chain([(area, Interval::ZERO, true)]));
        }
        for (&(a, b, c), &(x, y, z)) in uses.iter().flat_map(|a| uses.iter().map(move |b| (a, b))) {
            let (earlier, later) = (touched(a, b, c), touched(x, y, z));
            let pairs = earlier.iter().flat_map(|one| later.iter().map(move |other| (one, other)));
            let gaps = pairs.filter(|(one, other)| one[1] == other[1]).map(|(p, q)| p[0] - q[0]);
            let wanted = gaps.clone().max().zip(gaps.map(|gap| -gap).max());
            let found = along_j(x, y, z).after(&along_j(a, b, c), &Delay::default());
            assert_eq!(found.map(|it| (it.lag[Axis::J], it.lead[Axis::J])), wanted);
        }
    }
}
