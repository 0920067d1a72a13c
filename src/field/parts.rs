//! Parts of a field, borrowed without a copy.

use std::ops::Range;
use std::slice;

use super::block::Block;
use super::{Layout, RawField};
use crate::axes::{NAMES, widen};
use crate::{Axes, Element, FieldRef, IJ, IJK, Scalar, Space, View, ViewMut};

impl<T: Element, A: Axes, S: Space> FieldRef<T, A, S> {
    /// A box of this field as a field of its own, whose position 0 is the start of each range.
    /// The points around the box are its halo, as far as `halo` says.
    ///
    /// ```
    /// use stencil::prelude::*;
    ///
    /// let u = Field::<i32, IJ>::from_fn([8, 8], [0, 0], |[i, j]| (10 * i + j) as i32);
    /// let part = u.slice([2..4, 5..6], [1, 0]);
    /// assert_eq!(part.to_vec(), [25, 35]);
    /// assert_eq!(part[[-1, 0]], 15);
    /// ```
    ///
    /// # Panics
    /// If a range is reversed, or with its halo leaves the field's interior and halo.
    #[track_caller]
    pub fn slice<const N: usize>(
        &self,
        ranges: [Range<isize>; N],
        halo: A::Shape,
    ) -> View<'_, T, A, S>
    where
        A: Axes<Position = [isize; N]>,
    {
        // SAFETY: these are some of the field's points, which stay borrowed.
        unsafe { View::from_raw(self.raw_slice(&ranges, halo)) }
    }

    /// As [`slice`](Self::slice), for writing.
    #[track_caller]
    pub fn slice_mut<const N: usize>(
        &mut self,
        ranges: [Range<isize>; N],
        halo: A::Shape,
    ) -> ViewMut<'_, T, A, S>
    where
        A: Axes<Position = [isize; N]>,
    {
        // SAFETY: these are some of the field's points, which stay borrowed mutably.
        unsafe { ViewMut::from_raw(self.raw_slice(&ranges, halo)) }
    }

    /// One component of a vector or matrix field. Those of a matrix are numbered row by row.
    ///
    /// ```
    /// use stencil::prelude::*;
    ///
    /// let mut wind = Field::<[f64; 2], K>::zeros([3], [0]);
    /// wind.component_mut(1).fill(5.0);
    /// assert_eq!(wind.get([2]), [0.0, 5.0]);
    /// assert_eq!(wind.component(0).to_vec(), [0.0; 3]);
    /// ```
    ///
    /// # Panics
    /// If there is no such component.
    #[track_caller]
    pub fn component(&self, index: usize) -> View<'_, T::Scalar, A, S> {
        // SAFETY: these are some of the field's scalars, which stay borrowed.
        unsafe { View::from_raw(self.raw_component(index)) }
    }

    /// As [`component`](Self::component), for writing.
    #[track_caller]
    pub fn component_mut(&mut self, index: usize) -> ViewMut<'_, T::Scalar, A, S> {
        // SAFETY: these are some of the field's scalars, which stay borrowed mutably.
        unsafe { ViewMut::from_raw(self.raw_component(index)) }
    }

    #[track_caller]
    fn raw_slice(&self, ranges: &[Range<isize>], halo: A::Shape) -> RawField {
        let (mut layout, stored) = (*self.layout(), self.layout().stored());
        let halo = widen::<A, _>(halo.as_ref(), 0);
        let mut start = [0; 3];
        for (&axis, range) in A::INDICES.iter().zip(ranges) {
            let (bounds, halo) = (stored.range(axis), halo[axis]);
            let fits = range.start <= range.end
                && bounds.start <= range.start.saturating_sub_unsigned(halo)
                && range.end.saturating_add_unsigned(halo) <= bounds.end;
            assert!(
                fits,
                "cannot slice {} in {range:?} with a halo of {halo} from a field that, \
                 with its halo, has {bounds:?}",
                NAMES[axis]
            );
            start[axis] = range.start;
            layout.shape[axis] = range.len();
        }
        (layout.below, layout.above) = (halo, halo);
        self.raw_part(start, 0, layout)
    }

    #[track_caller]
    fn raw_component(&self, index: usize) -> RawField {
        let count = T::COMPONENTS;
        assert!(index < count, "no component {index} in a field of {count}");
        self.raw_part([0; 3], index, *self.layout())
    }

    /// The part that has this position and this component as its first.
    fn raw_part(&self, start: [isize; 3], component: usize, layout: Layout) -> RawField {
        RawField {
            #[cfg(feature = "mpi")]
            window: self.raw().window.map(|window| window.moved(start, component)),
            ..RawField::new(self.address(start, component).cast(), layout)
        }
    }
}

impl<T: Element, S: Space> FieldRef<T, IJK, S> {
    /// The horizontal plane at level `k`, with its halo.
    ///
    /// ```
    /// use stencil::prelude::*;
    ///
    /// let u = Field::from_fn([2, 1, 4], [0; 3], |[i, _, k]| (10 * k + i) as f64);
    /// assert_eq!(u.level(3).to_vec(), [30.0, 31.0]);
    /// ```
    ///
    /// # Panics
    /// If the level is outside the interior and the halo.
    #[track_caller]
    pub fn level(&self, k: isize) -> View<'_, T, IJ, S> {
        // SAFETY: these are some of the field's points, which stay borrowed.
        unsafe { View::from_raw(self.raw_level(k)) }
    }

    /// As [`level`](Self::level), for writing.
    #[track_caller]
    pub fn level_mut(&mut self, k: isize) -> ViewMut<'_, T, IJ, S> {
        // SAFETY: these are some of the field's points, which stay borrowed mutably.
        unsafe { ViewMut::from_raw(self.raw_level(k)) }
    }

    #[track_caller]
    fn raw_level(&self, k: isize) -> RawField {
        let levels = self.layout().stored().range(2);
        assert!(
            levels.contains(&k),
            "level {k} is outside the field, which with its halo has K in {levels:?}"
        );
        let mut layout = *self.layout();
        (layout.shape[2], layout.strides[2]) = (1, 0);
        (layout.below[2], layout.above[2]) = (0, 0);
        self.raw_part([0, 0, k], 0, layout)
    }
}

impl<T: Scalar, A: Axes> FieldRef<T, A> {
    /// The interior as slices along the first axis, in the order of [`iter`](Self::iter).
    ///
    /// ```
    /// use stencil::prelude::*;
    ///
    /// let mut u = Field::<i32, IJ>::zeros([3, 2], [1, 1]);
    /// u.rows_mut().for_each(|row| row.copy_from_slice(&[1, 2, 3]));
    /// assert_eq!(u.rows().collect::<Vec<_>>(), [[1, 2, 3], [1, 2, 3]]);
    /// ```
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[T]> {
        let (starts, len) = self.row_starts();
        // SAFETY: a row is stored and contiguous, and `&self` keeps writers out.
        let row = move |start| unsafe { slice::from_raw_parts(self.address(start, 0), len) };
        starts.positions().map(row)
    }

    /// As [`rows`](Self::rows), for writing.
    pub fn rows_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [T]> {
        let (field, (starts, len)) = (&*self, self.row_starts());
        // SAFETY: a row is stored and contiguous, comes once, and `&mut self` keeps others out.
        let row = move |start| unsafe { slice::from_raw_parts_mut(field.address(start, 0), len) };
        starts.positions().map(row)
    }

    /// The first point of each row, and the rows' length. An empty interior has no rows.
    fn row_starts(&self) -> (Block, usize) {
        let (interior, axis) = (self.layout().interior(), A::INDICES[0]);
        let len = interior.len[axis];
        (interior.with(axis, 0..len.min(1) as isize), len)
    }
}
