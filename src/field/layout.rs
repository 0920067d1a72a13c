//! Where each point of a field lies in memory.

use super::block::Block;
use super::memory::{CACHE_PERIOD, LINE, STORE_PERIOD};
use crate::axes::{NAMES, widen};
use crate::{Axes, Element, RawField};

/// Shorter rows are packed: whole lines would take up to 64 times their memory.
const ALIGN_ROWS_FROM: usize = 2 * LINE;
/// Smaller planes and components are not worth up to two lines of padding.
const SPREAD_FROM: usize = 16 * LINE;

/// The extent and strides of a field, by I, J and K.
///
/// Each axis with its halo is at most `i32::MAX` long. The first axis that the field has is
/// contiguous, and no two points or components share a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    /// The interior; 1 for an axis that the field lacks.
    pub(crate) shape: [usize; 3],
    /// The halo before position 0; 0 for an axis that the field lacks.
    pub(crate) below: [usize; 3],
    /// The halo after the interior; 0 for an axis that the field lacks.
    pub(crate) above: [usize; 3],
    /// In scalars; 0 just for an axis that the field lacks.
    pub(crate) strides: [isize; 3],
    /// In scalars.
    pub(crate) component_stride: isize,
}

impl Layout {
    /// The scalars from the origin to a position, which must be stored.
    #[inline]
    pub(super) fn offset(&self, [i, j, k]: [isize; 3]) -> isize {
        i * self.strides[0] + j * self.strides[1] + k * self.strides[2]
    }

    pub(super) fn interior(&self) -> Block {
        Block { start: [0; 3], len: self.shape }
    }

    /// The interior and the halo.
    #[inline]
    pub(super) fn stored(&self) -> Block {
        let len = |axis: usize| self.below[axis] + self.shape[axis] + self.above[axis];
        let start = |axis: usize| -(self.below[axis] as isize);
        Block { start: [start(0), start(1), start(2)], len: [len(0), len(1), len(2)] }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Packing {
    /// Without gaps, as in a borrowed slice.
    Dense,
    /// Padded for vectors and caches, in memory that starts on a line.
    Padded,
}

/// A layout, placed in an array of scalars that holds all its points.
pub(super) struct Placement {
    pub(super) layout: Layout,
    /// The index of position (0, 0, 0).
    pub(super) origin: usize,
    /// The array's length. Its bytes fit in an `isize`.
    pub(super) len: usize,
}

impl Placement {
    /// `Err` says why no field has this shape and halo.
    pub(super) fn new<T: Element, A: Axes>(
        shape: A::Shape,
        halo: A::Shape,
        packing: Packing,
    ) -> Result<Self, String> {
        let request = Request {
            axes: A::INDICES,
            shape: widen::<A, _>(shape.as_ref(), 1),
            halo: widen::<A, _>(halo.as_ref(), 0),
            scalar: size_of::<T::Scalar>(),
            components: T::COMPONENTS,
            packing,
        };
        request.check_axes()?;
        request.place().ok_or_else(|| {
            format!("the size in bytes of the shape {shape:?} with the halo {halo:?} overflows")
        })
    }
}

#[cfg(feature = "mpi")]
impl Layout {
    /// As for a `Field`, with the index of position (0, 0, 0) and the number of scalars in all.
    /// A scalar has `scalar` bytes. `None` if the size overflows.
    pub(crate) fn padded(
        axes: &[usize],
        shape: [usize; 3],
        halo: [usize; 3],
        scalar: usize,
        components: usize,
    ) -> Option<(Self, usize, usize)> {
        let request = Request { axes, shape, halo, scalar, components, packing: Packing::Padded };
        request.place().map(|Placement { layout, origin, len }| (layout, origin, len))
    }

    /// That of all of a field that is stored elsewhere. `Err` says why there is no such field.
    pub(crate) fn of_whole<T: Element, A: Axes>(
        shape: A::Shape,
        halo: A::Shape,
    ) -> Result<Self, String> {
        Ok(Placement::new::<T, A>(shape, halo, Packing::Dense)?.layout)
    }
}

impl RawField {
    /// A view of memory whose types are known only at run time, ordered as for a `View`.
    /// `axes` has the index of each axis, and a scalar has `size` bytes.
    pub fn dense(
        start: *mut u8,
        size: usize,
        axes: &[usize],
        shape: [usize; 3],
        halo: [usize; 3],
    ) -> Option<Self> {
        let request =
            Request { axes, shape, halo, scalar: size, components: 1, packing: Packing::Dense };
        let Placement { layout, origin, .. } = request.place()?;
        Some(Self::new(start.wrapping_add(origin * size), layout))
    }
}

struct Request<'a> {
    axes: &'a [usize],
    shape: [usize; 3],
    halo: [usize; 3],
    /// The bytes in a scalar.
    scalar: usize,
    components: usize,
    packing: Packing,
}

impl Request<'_> {
    fn check_axes(&self) -> Result<(), String> {
        for &axis in self.axes {
            let (size, halo) = (self.shape[axis], self.halo[axis]);
            if size.saturating_add(halo.saturating_mul(2)) > i32::MAX as usize {
                return Err(format!(
                    "axis {} has {size} points and a halo of {halo} on each side, \
                     but positions are `i32`, so together they can be at most {}",
                    NAMES[axis],
                    i32::MAX
                ));
            }
        }
        Ok(())
    }

    /// `None` if the size overflows.
    fn place(&self) -> Option<Placement> {
        let mut layout = Layout {
            shape: self.shape,
            below: self.halo,
            above: self.halo,
            strides: [0, 1, 2].map(|axis| self.axes.contains(&axis).into()),
            component_stride: 0,
        };
        let stored = layout.stored();
        if stored.is_empty() {
            let (origin, len) = (0, 0);
            return Some(Placement { layout, origin, len });
        }

        let is_padded = self.packing == Packing::Padded && self.axes[0] == 0;
        let mut bytes = self.scalar;
        for (rank, &axis) in self.axes.iter().enumerate() {
            layout.strides[axis] = isize::try_from(bytes / self.scalar).ok()?;
            bytes = bytes.checked_mul(stored.len[axis])?;
            if is_padded {
                bytes = if rank == 0 { pad_row(bytes, self.halo[1]) } else { pad_plane(bytes) }?;
            }
        }
        layout.component_stride = isize::try_from(bytes / self.scalar).ok()?;

        let line = LINE / self.scalar;
        let lead = match is_padded {
            true => self.halo[0].wrapping_neg() % line,
            false => 0,
        };
        // Even without components, offsets within one must not overflow.
        isize::try_from(bytes).ok()?;
        let bytes = bytes.checked_mul(self.components)?;
        let bytes = bytes.checked_add(lead * self.scalar)?;
        isize::try_from(bytes).ok()?;
        Some(Placement {
            layout,
            origin: lead + layout.offset(stored.start).unsigned_abs(),
            len: bytes / self.scalar,
        })
    }
}

/// Whole lines, so that every row is aligned like the first, and no stride that aliases.
fn pad_row(bytes: usize, halo_along_j: usize) -> Option<usize> {
    if bytes < ALIGN_ROWS_FROM {
        return Some(bytes);
    }
    let bytes = bytes.checked_next_multiple_of(LINE)?;
    // A stencil that needs a wide halo has so many rows that every second must not alias either.
    let aliases = bytes.is_multiple_of(CACHE_PERIOD / if halo_along_j > 2 { 2 } else { 1 });
    bytes.checked_add(if aliases { LINE } else { 0 })
}

/// An odd number of lines, so that a column's points fall in every cache set in turn.
fn pad_plane(bytes: usize) -> Option<usize> {
    if bytes < SPREAD_FROM {
        return Some(bytes);
    }
    // Nor may a few planes come to just over or under the period, or a sweep would wait for its stores.
    let period = STORE_PERIOD / 4;
    let aliases =
        bytes > period / 2 && bytes.checked_add(CACHE_PERIOD)? % period < 2 * CACHE_PERIOD;
    let bytes = bytes.checked_add(if aliases { 2 * CACHE_PERIOD } else { 0 })?;
    (bytes.div_ceil(LINE) | 1).checked_mul(LINE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{IJK, IK, JK};

    fn padded<T: Element, A: Axes>(shape: A::Shape, halo: A::Shape) -> Placement {
        Placement::new::<T, A>(shape, halo, Packing::Padded).unwrap()
    }

    #[test]
    fn long_rows_are_aligned_and_strides_do_not_alias() {
        for size in [16, 100, 504, 510, 512, 1024] {
            for halo in 0..=9 {
                let placed = padded::<[f64; 2], IJK>([size, 64, 8], [halo, 0, 1]);
                let [one, row, plane] = placed.layout.strides;
                assert_eq!((one, placed.origin % 8, row % 8), (1, 0, 0));
                assert_ne!(row % 512, 0);
                assert_eq!((plane % 16, placed.layout.component_stride % 16), (8, 8));
            }
        }
    }

    #[test]
    fn with_a_wide_halo_every_second_row_does_not_alias() {
        let row = |halo| padded::<f32, IJK>([504, 8, 8], [4, halo, 4]).layout.strides[1];
        assert_eq!([2, 3].map(row), [512, 528]);
    }

    #[test]
    fn no_near_level_lies_a_period_of_stores_away() {
        for (rows, levels) in (1..1100).flat_map(|rows| [1, 2, 4].map(|levels| (rows, levels))) {
            let plane = padded::<f64, IJK>([256, rows, 8], [0; 3]).layout.strides[2] as usize * 8;
            let (apart, near) = (levels * plane, CACHE_PERIOD / 2);
            assert!(apart <= near || (apart + near) % STORE_PERIOD > 2 * near, "{rows} rows");
        }
    }

    #[test]
    fn padding_is_small() {
        for halo in 0..=4 {
            let placed = padded::<f64, IJK>([512, 16, 16], [halo, 0, 0]);
            assert!(placed.len * 100 <= (512 + 2 * halo) * 256 * 102);
        }
        assert!(padded::<f64, IJK>([1, 1, 1000], [0; 3]).len <= 1016);
        assert!(padded::<u8, IJK>([1, 1, 1000], [1; 3]).len <= 9 * 1002 + 192);
    }

    #[test]
    fn lacking_axes_have_no_stride() {
        let wall = padded::<f32, JK>([100, 50], [1, 2]);
        assert_eq!(wall.layout.shape, [1, 100, 50]);
        assert_eq!(wall.layout.below, [0, 1, 2]);
        assert_eq!((wall.layout.strides, wall.len), ([0, 1, 102], 102 * 54));
        let slice = padded::<f32, IK>([100, 50], [1, 2]);
        assert_eq!(slice.layout.strides, [1, 0, 112]);
        assert_eq!(padded::<f32, IK>([0, 5], [0, 0]).layout.strides, [1, 0, 1]);
    }
}
