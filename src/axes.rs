//! The axes that a field can have, as types and as values.

use std::fmt::Debug;
use std::ops::IndexMut;

use crate::boundary::Side;

/// The axes' names, by their index.
pub(crate) const NAMES: [&str; 3] = ["I", "J", "K"];

trait Sealed {}

/// A set of axes: [`I`], [`J`], [`K`], [`IJ`], [`IK`], [`JK`] or [`IJK`]. This trait is sealed.
///
/// ```
/// use stencil::{Axes, prelude::*};
///
/// fn points<A: Axes>(u: &Field<f64, A>) -> usize {
///     u.shape().into_iter().product()
/// }
///
/// assert_eq!(points(&Field::<f64, IK>::zeros([4, 3], [1, 0])), 12);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a set of axes",
    label = "expected `I`, `J`, `K`, `IJ`, `IK`, `JK` or `IJK`"
)]
#[expect(private_bounds, reason = "sealed")]
pub trait Axes: Copy + Debug + Default + Eq + Send + Sync + 'static + Sealed {
    /// `[usize; N]`, with one size for each axis.
    type Shape: Shape<Self>
        + Sizes<Position = Self::Position>
        + Copy
        + Debug
        + Default
        + Eq
        + Send
        + Sync
        + AsRef<[usize]>
        + IndexMut<usize, Output = usize>
        + IntoIterator<Item = usize>;

    /// `[isize; N]`, with one coordinate for each axis.
    type Position: Copy
        + Debug
        + Default
        + Eq
        + Send
        + Sync
        + AsRef<[isize]>
        + IndexMut<usize, Output = isize>
        + IntoIterator<Item = isize>;

    /// The index of each axis in the set, ascending: 0 is I, 1 is J and 2 is K.
    #[doc(hidden)]
    const INDICES: &'static [usize];

    #[doc(hidden)]
    const NAME: &'static str;
}

/// One axis: [`I`], [`J`] or [`K`]. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a single axis",
    label = "expected `I`, `J` or `K`"
)]
pub trait Axis: Axes<Shape = [usize; 1], Position = [isize; 1]> {
    /// The side before position 0, for a [`boundary`](crate::boundary) fill.
    fn low(self) -> Side {
        Side::low(Self::INDICES[0])
    }

    /// The side after the last position, for a [`boundary`](crate::boundary) fill.
    fn high(self) -> Side {
        Side::high(Self::INDICES[0])
    }
}

/// An array with one `usize` for each axis of `A`. This trait is sealed.
///
/// It lets the compiler conclude from three sizes that a field is over [`IJK`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the shape of a field over `{A}`",
    label = "expected an array with one `usize` for each axis"
)]
#[expect(private_bounds, reason = "sealed")]
pub trait Shape<A>: SealedShape<A> {}

trait SealedShape<A> {}

/// Gives the type of a position from that of a shape, for where the axes are inferred only later.
pub trait Sizes {
    /// `[isize; N]`.
    type Position;
}

impl<const N: usize> Sizes for [usize; N] {
    type Position = [isize; N];
}

macro_rules! axes {
    ($($(#[$doc:meta])* $name:ident: $rank:literal = $indices:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name;

        impl Sealed for $name {}
        impl SealedShape<$name> for [usize; $rank] {}
        impl Shape<$name> for [usize; $rank] {}

        impl Axes for $name {
            type Shape = [usize; $rank];
            type Position = [isize; $rank];
            const INDICES: &'static [usize] = &$indices;
            const NAME: &'static str = stringify!($name);
        }
    )*};
}

axes! {
    /// The first horizontal axis, along which memory is contiguous.
    I: 1 = [0];
    /// The second horizontal axis.
    J: 1 = [1];
    /// The vertical axis.
    K: 1 = [2];
    /// The axes of a horizontal plane.
    IJ: 2 = [0, 1];
    /// The axes of a vertical plane along I.
    IK: 2 = [0, 2];
    /// The axes of a vertical plane along J.
    JK: 2 = [1, 2];
    /// All three axes, which a field has unless its type names others.
    IJK: 3 = [0, 1, 2];
}

impl Axis for I {}
impl Axis for J {}
impl Axis for K {}

/// Spreads one value for each axis of `A` over I, J and K.
#[inline]
pub(crate) fn widen<A: Axes, V: Copy>(values: &[V], lacking: V) -> [V; 3] {
    let mut all = [lacking; 3];
    for (&axis, &value) in A::INDICES.iter().zip(values) {
        all[axis] = value;
    }
    all
}

/// Picks the values of the axes of `A`, as its shape or position.
#[inline]
pub(crate) fn narrow<A: Axes, V: Copy, R: Default + IndexMut<usize, Output = V>>(all: [V; 3]) -> R {
    let mut values = R::default();
    for (index, &axis) in A::INDICES.iter().enumerate() {
        values[index] = all[axis];
    }
    values
}
