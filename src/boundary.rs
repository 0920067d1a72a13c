//! Fills a field's halo from its interior, or with a value.
//!
//! With the interior `a b c`, a halo of two and the sign `-1`:
//!
//! | Fill | Low halo | Interior | High halo |
//! | --- | --- | --- | --- |
//! | [`periodic`] | `b c` | `a b c` | `a b` |
//! | [`nearest`] | `a a` | `a b c` | `c c` |
//! | [`mirror`] | `b a` | `a b c` | `c b` |
//! | [`reflect`] | `-b -a` | `a b c` | `-c -b` |
//! | [`reflect_staggered`] | `-c -b` | `a b c` | `-b -a` |
//! | [`constant`] | `v v` | `a b c` | `v v` |
//!
//! A fill goes along I, then J, then K. Along each it covers the other axes' halos too, so corners
//! are filled. A halo wider than the interior repeats the pattern.
//!
//! ```
//! use stencil::prelude::*;
//!
//! let mut u = Field::from_fn([4, 4, 4], [1, 1, 1], |[i, j, k]| (100 * i + 10 * j + k) as f64);
//! boundary::periodic(&mut u, IJ)?;
//! boundary::reflect(&mut u, K.low(), -1.0)?;
//! boundary::constant(&mut u, K.high(), 0.0)?;
//! assert_eq!(u[[-1, 4, -1]], -300.0);
//! # Ok::<(), stencil::Error>(())
//! ```
//!
//! # Errors
//!
//! Before it writes anything, a fill refuses an axis that the field lacks, and a halo that has no
//! interior to take its values from.

use std::fmt;

use crate::axes::NAMES;
#[doc(hidden)]
pub use crate::{
    __boundary_fill as constant, __boundary_fill as mirror, __boundary_fill as nearest,
    __boundary_fill as periodic, __boundary_fill as reflect, __boundary_fill as reflect_staggered,
};
use crate::{Axes, Element, Error, FieldRef, Space};

/// Wraps around: position -1 takes the value of the last position.
///
/// It joins the two sides of an axis, so it does not take one alone:
///
/// ```compile_fail,E0277
/// # use stencil::prelude::*;
/// # let mut u = Field::<f64>::zeros([4, 4, 4], [1, 1, 1]);
/// boundary::periodic(&mut u, I.low());
/// ```
pub fn periodic<T: Element, A: Axes, S: Space>(
    field: &mut FieldRef<T, A, S>,
    axes: impl Axes,
) -> Result<(), Error> {
    let rule = Rule::Copy(Pattern::Periodic);
    fill("periodic", field, axes.faces(), rule)
}

/// Repeats the outermost point of the interior.
pub fn nearest<T: Element, A: Axes, S: Space>(
    field: &mut FieldRef<T, A, S>,
    axes: impl Sides,
) -> Result<(), Error> {
    fill("nearest", field, axes.faces(), Rule::Copy(Pattern::Nearest))
}

/// Reflects about the edge: position -1 takes the value of position 0.
pub fn mirror<T: Element, A: Axes, S: Space>(
    field: &mut FieldRef<T, A, S>,
    axes: impl Sides,
) -> Result<(), Error> {
    fill("mirror", field, axes.faces(), Rule::Copy(Pattern::Mirror))
}

/// Sets the halo to `value`.
pub fn constant<T: Element, A: Axes, S: Space>(
    field: &mut FieldRef<T, A, S>,
    axes: impl Sides,
    value: T,
) -> Result<(), Error> {
    fill("constant", field, axes.faces(), Rule::Constant(value))
}

/// Reflects about the edge with a sign: position -1 takes `sign` times the value of position 0.
///
/// A vector or matrix has a sign for each component. Integers wrap, and the product of two `bool`s
/// is their `&`.
///
/// ```
/// use stencil::prelude::*;
///
/// // A free-slip wall reverses only the velocity across it.
/// let mut velocity = Field::<[f64; 2], IJ>::from_fn([8, 8], [1, 1], |_| [3.0, 4.0]);
/// boundary::reflect(&mut velocity, I, [-1.0, 1.0])?;
/// assert_eq!(velocity.get([-1, 0]), [-3.0, 4.0]);
/// # Ok::<(), stencil::Error>(())
/// ```
pub fn reflect<T: Element, A: Axes, S: Space>(
    field: &mut FieldRef<T, A, S>,
    axes: impl Sides,
    sign: T,
) -> Result<(), Error> {
    let rule = Rule::Signed(Pattern::Mirror, sign);
    fill("reflect", field, axes.faces(), rule)
}

/// Reflects about the outermost point with a sign: position -1 takes `sign` times the value of
/// position 1.
///
/// The outermost point keeps its value, and the interior needs two points. `sign` is as for
/// [`reflect`].
pub fn reflect_staggered<T: Element, A: Axes, S: Space>(
    field: &mut FieldRef<T, A, S>,
    axes: impl Sides,
    sign: T,
) -> Result<(), Error> {
    let rule = Rule::Signed(Pattern::Staggered, sign);
    fill("reflect_staggered", field, axes.faces(), rule)
}

fn fill<T: Element, A: Axes, S: Space>(
    name: &'static str,
    field: &mut FieldRef<T, A, S>,
    faces: Faces,
    rule: Rule<T>,
) -> Result<(), Error> {
    let refuse =
        |cause| Err(S::refuse(field, Error::refusal(format!("boundary::{name}: {cause}"))));
    let (shape, halo, needed) = (field.shape(), field.halo(), rule.points_needed());
    for axis in (0..3).filter(|&axis| faces[axis] != [false; 2]) {
        let along = NAMES[axis];
        let Some(index) = A::INDICES.iter().position(|&own| own == axis) else {
            return refuse(format!("a field over {} has no axis {along}", A::NAME));
        };
        if halo[index] > 0 && shape[index] < needed {
            return refuse(format!(
                "filling the halo along {along} needs an interior of at least {needed}, \
                 but the field's is {}",
                shape[index]
            ));
        }
    }
    S::fill_halo(field, faces, rule)?;
    #[cfg(feature = "checks")]
    field.remember_fill(name, faces, rule)?;
    Ok(())
}

/// One side of one axis, made by [`Axis::low`](crate::Axis::low) or
/// [`Axis::high`](crate::Axis::high).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Side {
    axis: usize,
    is_high: bool,
}

impl Side {
    pub(crate) fn low(axis: usize) -> Self {
        let is_high = false;
        Self { axis, is_high }
    }

    pub(crate) fn high(axis: usize) -> Self {
        let is_high = true;
        Self { axis, is_high }
    }
}

impl fmt::Debug for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let side = if self.is_high { "high" } else { "low" };
        write!(f, "{}.{side}()", NAMES[self.axis])
    }
}

/// The sides to fill: both sides of any [`Axes`], or one [`Side`]. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not name sides of a field",
    label = "expected axes such as `I` or `IJK`, or one side such as `K.low()`"
)]
#[expect(private_bounds, reason = "sealed")]
pub trait Sides: Copy + ToFaces {}

#[diagnostic::do_not_recommend]
impl<A: Axes> Sides for A {}
impl Sides for Side {}

/// For each of I, J and K, whether its low and its high side are filled.
pub(crate) type Faces = [[bool; 2]; 3];

trait ToFaces {
    fn faces(self) -> Faces;
}

impl<A: Axes> ToFaces for A {
    fn faces(self) -> Faces {
        [0, 1, 2].map(|axis| [A::INDICES.contains(&axis); 2])
    }
}

impl ToFaces for Side {
    fn faces(self) -> Faces {
        let mut faces = Faces::default();
        faces[self.axis][usize::from(self.is_high)] = true;
        faces
    }
}

/// What a halo is filled with.
#[derive(Clone, Copy)]
pub(crate) enum Rule<T> {
    Constant(T),
    Copy(Pattern),
    /// A copy whose reversed stretches are multiplied by a sign.
    Signed(Pattern, T),
}

impl<T> Rule<T> {
    fn points_needed(&self) -> usize {
        match self {
            Self::Constant(_) => 0,
            Self::Copy(pattern) | Self::Signed(pattern, _) => pattern.points_needed(),
        }
    }

    /// How many points of the interior a side's halo can take its values from, unless it is periodic.
    pub(crate) fn depth(&self, halo: i64) -> i64 {
        match self {
            Self::Constant(_) => 0,
            Self::Copy(Pattern::Nearest) => 1,
            Self::Copy(_) | Self::Signed(..) => halo + self.points_needed() as i64 - 1,
        }
    }
}

/// How the interior continues beyond its ends.
#[derive(Clone, Copy, Hash)]
pub(crate) enum Pattern {
    Periodic,
    Nearest,
    Mirror,
    Staggered,
}

impl Pattern {
    pub(crate) fn points_needed(self) -> usize {
        match self {
            Self::Periodic | Self::Nearest | Self::Mirror => 1,
            Self::Staggered => 2,
        }
    }

    /// The position in `0..size` whose value `position` in the halo takes, and whether it is
    /// reached by an odd number of reflections. `size` is at least [`Self::points_needed`].
    #[inline]
    pub(crate) fn source(self, position: isize, size: isize) -> (isize, bool) {
        // Both sides are alike when counted from their own edge.
        let is_low = position < 0;
        let outwards = if is_low { -1 - position } else { position - size };
        // Few halos are wider than the interior, so few pay for the division.
        let laps = |length| match outwards < length {
            true => (0, outwards),
            false => (outwards / length, outwards % length),
        };
        let bounce = |skipped| match laps(size - skipped) {
            (lap, rest) if lap % 2 == 0 => (skipped + rest, true),
            (_, rest) => (size - 1 - skipped - rest, false),
        };
        let (inwards, is_reversed) = match self {
            Self::Periodic => (size - 1 - laps(size).1, false),
            Self::Nearest => (0, false),
            Self::Mirror => bounce(0),
            Self::Staggered => bounce(1),
        };
        let source = if is_low { inwards } else { size - 1 - inwards };
        (source, is_reversed)
    }
}
