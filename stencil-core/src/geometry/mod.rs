//! Axes, intervals, blocks and sets of points: the vocabulary of the compiler and the run time.
//!
//! Every point has three coordinates. Along an axis that a field or a statement lacks, its points
//! all have the coordinate 0.

mod set;

use std::cmp::Ordering;
use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Index, IndexMut, Sub};

use serde::{Deserialize, Serialize};

pub use set::PointSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Axis {
    I,
    J,
    K,
}

impl Axis {
    pub const ALL: [Self; 3] = [Self::I, Self::J, Self::K];
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl<T> Index<Axis> for [T; 3] {
    type Output = T;

    #[inline(always)]
    fn index(&self, axis: Axis) -> &T {
        &self[axis as usize]
    }
}

impl<T> IndexMut<Axis> for [T; 3] {
    #[inline(always)]
    fn index_mut(&mut self, axis: Axis) -> &mut T {
        &mut self[axis as usize]
    }
}

/// A set of axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Axes(u8);

impl Axes {
    pub const NONE: Self = Self(0);
    pub const IJ: Self = Self(0b011);
    pub const K: Self = Self(0b100);
    pub const IJK: Self = Self(0b111);

    /// The axes of which `test` holds.
    pub fn such_that(mut test: impl FnMut(Axis) -> bool) -> Self {
        let chosen = Axis::ALL.into_iter().filter(|&axis| test(axis));
        chosen.fold(Self::NONE, |axes, axis| axes | axis.into())
    }

    /// Reads a name such as `IK`.
    pub fn from_name(name: &str) -> Option<Self> {
        (1..8).map(Self).find(|axes| axes.to_string() == name)
    }

    #[inline(always)]
    pub fn has(self, axis: Axis) -> bool {
        self.0 >> axis as u8 & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = Axis> {
        Axis::ALL.into_iter().filter(move |&axis| self.has(axis))
    }

    pub fn first(self) -> Option<Axis> {
        self.iter().next()
    }
}

impl From<Axis> for Axes {
    fn from(axis: Axis) -> Self {
        Self(1 << axis as u8)
    }
}

impl BitOr for Axes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Axes {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Axes {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Axes {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Display for Axes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().try_for_each(|axis| write!(f, "{axis}"))
    }
}

/// The integers `start..end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Interval {
    pub start: i64,
    pub end: i64,
}

impl Interval {
    /// Beyond every position, and far from overflow.
    pub const FAR: i64 = 1 << 48;
    pub const ALL: Self = Self::new(-Self::FAR, Self::FAR);
    pub const EMPTY: Self = Self::new(0, 0);
    pub const ZERO: Self = Self::point(0);

    #[inline(always)]
    pub const fn new(start: i64, end: i64) -> Self {
        Self { start, end }
    }

    #[inline(always)]
    pub const fn point(at: i64) -> Self {
        Self::new(at, at + 1)
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    #[inline(always)]
    pub fn len(self) -> i64 {
        (self.end - self.start).max(0)
    }

    #[inline(always)]
    pub fn has(self, at: i64) -> bool {
        self.start <= at && at < self.end
    }

    pub fn contains(self, other: Self) -> bool {
        other.is_empty() || self.start <= other.start && other.end <= self.end
    }

    #[inline(always)]
    pub fn intersect(self, other: Self) -> Self {
        Self::new(self.start.max(other.start), self.end.min(other.end))
    }

    /// The least interval that contains both.
    #[inline]
    pub fn hull(self, other: Self) -> Self {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => other,
            (_, true) => self,
            _ => Self::new(self.start.min(other.start), self.end.max(other.end)),
        }
    }

    #[inline(always)]
    pub fn shift(self, by: i64) -> Self {
        Self::new(self.start + by, self.end + by)
    }

    /// All sums of one of these and one of `offsets`. What is unbounded stays so.
    #[inline]
    pub fn widen(self, offsets: Self) -> Self {
        if self.is_empty() || offsets.is_empty() {
            return Self::EMPTY;
        }
        Self::new(self.start + offsets.start, self.end + offsets.end - 1).intersect(Self::ALL)
    }

    /// The same offsets, in the other direction.
    pub fn reverse(self) -> Self {
        Self::new(1 - self.end, 1 - self.start)
    }

    /// Whether both ends lie far from those of [`Self::ALL`].
    pub fn is_bounded(self) -> bool {
        self.start > -Self::FAR / 2 && self.end < Self::FAR / 2
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{}", self.start, self.end)
    }
}

/// A box of points, or of offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Block(pub [Interval; 3]);

impl Block {
    pub const ALL: Self = Self([Interval::ALL; 3]);
    pub const EMPTY: Self = Self([Interval::EMPTY; 3]);
    pub const ZERO: Self = Self([Interval::ZERO; 3]);

    #[inline(always)]
    pub fn from_fn(mut along: impl FnMut(Axis) -> Interval) -> Self {
        Self([along(Axis::I), along(Axis::J), along(Axis::K)])
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0[0].is_empty() || self.0[1].is_empty() || self.0[2].is_empty()
    }

    /// The number of points, or `i64::MAX` if there are more.
    pub fn len(&self) -> i64 {
        let lengths = self.0.iter().map(|along| along.len());
        lengths.fold(1, i64::saturating_mul)
    }

    pub fn contains(&self, other: &Self) -> bool {
        other.is_empty() || self.intersect(other) == *other
    }

    #[inline(always)]
    pub fn intersect(&self, other: &Self) -> Self {
        Self::from_fn(|axis| self[axis].intersect(other[axis]))
    }

    /// The least block that contains both.
    #[inline]
    pub fn hull(&self, other: &Self) -> Self {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => *other,
            (_, true) => *self,
            _ => Self::from_fn(|axis| self[axis].hull(other[axis])),
        }
    }

    /// All sums of one of these points and one of `offsets`.
    #[inline]
    pub fn widen(&self, offsets: &Self) -> Self {
        Self::from_fn(|axis| self[axis].widen(offsets[axis]))
    }

    #[inline(always)]
    pub fn with(self, axis: Axis, along: Interval) -> Self {
        Self::from_fn(|own| if own == axis { along } else { self[own] })
    }

    /// The block's shadow on a field that has only `axes`.
    pub fn project(&self, axes: Axes) -> Self {
        if self.is_empty() {
            return Self::EMPTY;
        }
        Self::from_fn(|axis| if axes.has(axis) { self[axis] } else { Interval::ZERO })
    }

    /// The block along `axes`, and everything along the others.
    pub fn project_unbounded(&self, axes: Axes) -> Self {
        Self::from_fn(|axis| if axes.has(axis) { self[axis] } else { Interval::ALL })
    }

    /// The block cut into tiles of at most `size`, with I fastest.
    #[inline]
    pub fn tiles(self, size: [i64; 3]) -> impl Iterator<Item = Self> {
        let cut = move |axis: Axis, start: i64| {
            Interval::new(start, start + size[axis]).intersect(self[axis])
        };
        let first = (!self.is_empty()).then(|| Self::from_fn(|axis| cut(axis, self[axis].start)));
        std::iter::successors(first, move |tile| {
            let moved = Axis::ALL.into_iter().find(|&axis| tile[axis].end < self[axis].end)?;
            Some(Self::from_fn(|axis| match axis.cmp(&moved) {
                Ordering::Less => cut(axis, self[axis].start),
                Ordering::Equal => cut(axis, tile[axis].end),
                Ordering::Greater => tile[axis],
            }))
        })
    }

    /// The points, with I fastest.
    pub fn points(self) -> impl Iterator<Item = [i64; 3]> {
        let [is, js, ks] = self.0;
        let rows = (ks.start..ks.end).flat_map(move |k| (js.start..js.end).map(move |j| (j, k)));
        rows.flat_map(move |(j, k)| (is.start..is.end).map(move |i| [i, j, k]))
    }
}

impl Index<Axis> for Block {
    type Output = Interval;

    #[inline(always)]
    fn index(&self, axis: Axis) -> &Interval {
        &self.0[axis]
    }
}

impl IndexMut<Axis> for Block {
    #[inline(always)]
    fn index_mut(&mut self, axis: Axis) -> &mut Interval {
        &mut self.0[axis]
    }
}
