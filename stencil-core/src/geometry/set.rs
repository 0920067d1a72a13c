//! Exact sets of points, as bands along K of bands along J of intervals along I.

use std::rc::Rc;

use super::{Axis, Block, Interval};

/// Sorted, disjoint bands, each with what it holds along the next axis. No band is empty, and
/// bands that touch differ, so equal sets are equal structures.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
enum Bands {
    #[default]
    Empty,
    /// Past the last axis: the point is in the set.
    Full,
    Split(Rc<[(Interval, Bands)]>),
}

#[derive(Clone, Copy, PartialEq)]
enum Combine {
    Union,
    Intersect,
    Subtract,
}

impl Bands {
    fn of(bands: Vec<(Interval, Self)>) -> Self {
        if bands.is_empty() { Self::Empty } else { Self::Split(bands.into()) }
    }

    fn single(along: Interval, inner: Self) -> Self {
        if along.is_empty() || matches!(inner, Self::Empty) {
            return Self::Empty;
        }
        Self::Split(Rc::new([(along, inner)]))
    }

    fn bands(&self) -> &[(Interval, Self)] {
        match self {
            Self::Split(bands) => bands,
            Self::Empty | Self::Full => &[],
        }
    }

    fn combine(&self, other: &Self, how: Combine) -> Self {
        let (ours, theirs) = match (self, other, how) {
            (Self::Empty, _, Combine::Union) | (_, Self::Empty, Combine::Intersect) => {
                return other.clone();
            }
            (Self::Empty, _, _) | (_, Self::Empty, _) => return self.clone(),
            (Self::Split(ours), Self::Split(theirs), _) if !Rc::ptr_eq(ours, theirs) => {
                (ours, theirs)
            }
            (_, _, Combine::Subtract) => return Self::Empty,
            _ => return self.clone(),
        };
        let (mut ours, mut theirs) = (Cursor(ours), Cursor(theirs));
        let (mut result, mut at) = (Vec::new(), i64::MIN);
        loop {
            let ((a, a_end), (b, b_end)) = (ours.advance(at), theirs.advance(at));
            let end = a_end.min(b_end);
            if end == i64::MAX {
                return Self::of(result);
            }
            append(&mut result, Interval::new(at, end), a.combine(b, how));
            at = end;
        }
    }

    /// Rebuilds the bands `depth` axes in.
    fn map_at(&self, depth: usize, change: &impl Fn(&Self) -> Self) -> Self {
        if depth == 0 {
            return change(self);
        }
        let mut result = Vec::new();
        for (along, inner) in self.bands() {
            append(&mut result, *along, inner.map_at(depth - 1, change));
        }
        Self::of(result)
    }
}

fn append(bands: &mut Vec<(Interval, Bands)>, along: Interval, inner: Bands) {
    match bands.last_mut() {
        _ if matches!(inner, Bands::Empty) => {}
        Some((last, held)) if last.end == along.start && *held == inner => last.end = along.end,
        _ => bands.push((along, inner)),
    }
}

struct Cursor<'a>(&'a [(Interval, Bands)]);

impl<'a> Cursor<'a> {
    /// What lies at a position, and where that changes.
    fn advance(&mut self, at: i64) -> (&'a Bands, i64) {
        loop {
            match self.0 {
                [] => return (&Bands::Empty, i64::MAX),
                [(along, _), rest @ ..] if along.end <= at => self.0 = rest,
                [(along, _), ..] if at < along.start => return (&Bands::Empty, along.start),
                [(along, inner), ..] => return (inner, along.end),
            }
        }
    }
}

/// Any set of points.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PointSet(Bands);

impl From<Block> for PointSet {
    fn from(Block([is, js, ks]): Block) -> Self {
        Self(Bands::single(ks, Bands::single(js, Bands::single(is, Bands::Full))))
    }
}

impl PointSet {
    pub fn is_empty(&self) -> bool {
        matches!(self.0, Bands::Empty)
    }

    pub fn union(&self, other: &Self) -> Self {
        Self(self.0.combine(&other.0, Combine::Union))
    }

    pub fn intersect(&self, other: &Self) -> Self {
        Self(self.0.combine(&other.0, Combine::Intersect))
    }

    pub fn subtract(&self, other: &Self) -> Self {
        Self(self.0.combine(&other.0, Combine::Subtract))
    }

    pub fn shift(&self, axis: Axis, by: i64) -> Self {
        if by == 0 {
            return self.clone();
        }
        self.along(axis, |bands| {
            let moved = |(along, inner): &(Interval, Bands)| (along.shift(by), inner.clone());
            Bands::of(bands.bands().iter().map(moved).collect())
        })
    }

    /// Replaces each point by all points that differ from it only along `axis`, within `over`.
    pub fn spread(&self, axis: Axis, over: Interval) -> Self {
        self.along(axis, |bands| {
            let inner = bands.bands().iter().map(|(_, inner)| inner);
            let shadow = inner.fold(Bands::Empty, |all, one| all.combine(one, Combine::Union));
            Bands::single(over, shadow)
        })
    }

    /// The points of one level.
    pub fn level(&self, k: i64) -> Self {
        let (plane, _) = Cursor(self.0.bands()).advance(k);
        Self(Bands::single(Interval::point(k), plane.clone()))
    }

    /// Widens each level to its bounding rectangle.
    pub fn rectangles(&self) -> Self {
        Self(self.0.map_at(1, &|plane| {
            let Block([is, js, _]) = Self(Bands::single(Interval::ZERO, plane.clone())).hull();
            Bands::single(js, Bands::single(is, Bands::Full))
        }))
    }

    /// The set as disjoint blocks, in ascending order of K, then J, then I.
    pub fn blocks(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        for (ks, plane) in self.0.bands() {
            for (js, row) in plane.bands() {
                blocks.extend(row.bands().iter().map(|(is, _)| Block([*is, *js, *ks])));
            }
        }
        blocks
    }

    /// The greatest number of bands along J in any level.
    pub fn raggedness(&self) -> usize {
        let planes = self.0.bands().iter();
        planes.map(|(_, plane)| plane.bands().len()).max().unwrap_or(0)
    }

    /// The least block that contains the set.
    pub fn hull(&self) -> Block {
        self.blocks().iter().fold(Block::EMPTY, |hull, block| hull.hull(block))
    }

    fn along(&self, axis: Axis, change: impl Fn(&Bands) -> Bands) -> Self {
        Self(self.0.map_at(2 - axis as usize, &change))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    type Listed = BTreeSet<[i64; 3]>;

    fn listed(set: &PointSet) -> Listed {
        set.blocks().into_iter().flat_map(Block::points).collect()
    }

    fn random_set(rng: &mut fastrand::Rng) -> PointSet {
        (0..rng.usize(0..4)).fold(PointSet::default(), |set, _| {
            set.union(&Block::from_fn(|_| Interval::new(rng.i64(-3..2), rng.i64(-1..4))).into())
        })
    }

    #[test]
    fn operations_agree_with_listed_points() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (a, b) = (random_set(&mut rng), random_set(&mut rng));
            let (listed_a, listed_b) = (listed(&a), listed(&b));
            assert_eq!(listed(&a.union(&b)), &listed_a | &listed_b);
            assert_eq!(listed(&a.intersect(&b)), &listed_a & &listed_b);
            assert_eq!(listed(&a.subtract(&b)), &listed_a - &listed_b);
            assert_eq!(a.subtract(&b).union(&a.intersect(&b)), a);

            let mapped = |to: fn([i64; 3]) -> [i64; 3]| listed_a.iter().copied().map(to).collect();
            assert_eq!(listed(&a.shift(Axis::J, 2)), mapped(|[i, j, k]| [i, j + 2, k]));
            let shadow = a.spread(Axis::J, Interval::ZERO);
            assert_eq!(listed(&shadow), mapped(|[i, _, k]| [i, 0, k]));
        }
    }
}
