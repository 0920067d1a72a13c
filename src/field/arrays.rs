//! `ndarray`'s arrays as fields, and fields as arrays.

use ndarray::{ArrayRef, ArrayView, ArrayViewMut, Dim, Dimension, ShapeBuilder, StrideShape};

use super::layout::{Packing, Placement};
use super::{Indexing, RawField};
use crate::axes::NAMES;
use crate::{Axes, Error, Field, FieldRef, Scalar, View, ViewMut};

impl<'a, T: Scalar, A: Axes> View<'a, T, A> {
    /// Borrows an array as a field. Its outermost points are the halo; `halo` is in the order of
    /// the field's axes.
    ///
    /// ```
    /// use ndarray::Array3;
    /// use stencil::{Indexing, prelude::*};
    ///
    /// let array = Array3::from_shape_fn((4, 5, 8), |(k, _, i)| (100 * k + i) as f64);
    /// let u = View::<f64>::from_array(array.view(), Indexing::Kji, [1, 0, 0])?;
    /// assert_eq!((u.shape(), u[[-1, 0, 3]]), ([6, 5, 4], 300.0));
    /// # Ok::<(), stencil::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless the array has one dimension for each axis, room for the halo, and the order of a
    /// field in memory: the first axis contiguous, then the others, ascending. Rows and planes may
    /// have gaps between them. [`Field::from_array`] copies an array of any layout.
    pub fn from_array<D: Dimension>(
        array: ArrayView<'a, T, D>,
        indexing: Indexing,
        halo: A::Shape,
    ) -> Result<Self, Error> {
        let raw = describe::<T, A, D>(array.as_ptr().cast_mut(), &array, indexing, halo)?;
        // SAFETY: the field's points are the array's, which are borrowed for `'a`.
        Ok(unsafe { Self::from_raw(raw) })
    }
}

impl<'a, T: Scalar, A: Axes> ViewMut<'a, T, A> {
    /// As [`View::from_array`], for writing.
    ///
    /// # Errors
    /// As for [`View::from_array`].
    pub fn from_array<D: Dimension>(
        mut array: ArrayViewMut<'a, T, D>,
        indexing: Indexing,
        halo: A::Shape,
    ) -> Result<Self, Error> {
        let raw = describe::<T, A, D>(array.as_mut_ptr(), &array, indexing, halo)?;
        // SAFETY: the field's points are the array's, which are borrowed mutably for `'a`.
        Ok(unsafe { Self::from_raw(raw) })
    }
}

impl<T: Scalar, A: Axes> Field<T, A> {
    /// A field whose interior is a copy of an array of any layout, and whose halo is zero.
    ///
    /// ```
    /// use stencil::{Indexing, prelude::*};
    ///
    /// let array = ndarray::array![[1, 2, 3], [4, 5, 6]];
    /// let u = Field::<i32, IJ>::from_array(&array, Indexing::Ijk, [1, 1])?;
    /// assert_eq!((u.shape(), u[[1, 0]]), ([2, 3], 4));
    /// # Ok::<(), stencil::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless the array has one dimension for each axis, and where [`zeros`](Self::zeros) panics.
    pub fn from_array<D: Dimension>(
        array: &ArrayRef<T, D>,
        indexing: Indexing,
        halo: A::Shape,
    ) -> Result<Self, Error> {
        let shape = indexing.field_shape::<A>(array.shape());
        let shape =
            shape.map_err(|cause| Error::refusal(format!("cannot make a field: {cause}")))?;
        let by_axes = match indexing {
            Indexing::Ijk => array.view(),
            Indexing::Kji => array.t(),
        };
        Self::from_interior(shape, halo, |position| {
            let mut index = by_axes.raw_dim();
            for (axis, along) in position.into_iter().enumerate() {
                index[axis] = along as usize;
            }
            by_axes[index]
        })
    }
}

impl<T: Scalar, A: Axes> FieldRef<T, A>
where
    Dim<A::Shape>: Dimension,
{
    /// Borrows the interior as an array.
    ///
    /// ```
    /// use stencil::{Indexing, prelude::*};
    ///
    /// let u = Field::from_fn([8, 5, 4], [1, 1, 0], |[i, _, k]| (100 * k + i) as f64);
    /// let array = u.as_array(Indexing::Kji);
    /// assert_eq!((array.dim(), array[[3, 0, 7]]), ((4, 5, 8), 307.0));
    /// ```
    pub fn as_array(&self, indexing: Indexing) -> ArrayView<'_, T, Dim<A::Shape>> {
        let (shape, start) = self.interior_array(indexing);
        // SAFETY: the array's points are the interior's, and `&self` keeps writers out.
        unsafe { ArrayView::from_shape_ptr(shape, start) }
    }

    /// As [`as_array`](Self::as_array), for writing.
    pub fn as_array_mut(&mut self, indexing: Indexing) -> ArrayViewMut<'_, T, Dim<A::Shape>> {
        let (shape, start) = self.interior_array(indexing);
        // SAFETY: the array's points are the interior's, each once, and `&mut self` keeps all
        // others out.
        unsafe { ArrayViewMut::from_shape_ptr(shape, start) }
    }

    fn interior_array(&self, indexing: Indexing) -> (StrideShape<Dim<A::Shape>>, *mut T) {
        let layout = self.layout();
        let mut shape = Dim::<A::Shape>::zeros(A::INDICES.len());
        let mut strides = shape;
        for (index, &axis) in indexing.arrange(A::INDICES).into_iter().enumerate() {
            shape[index] = layout.shape[axis];
            strides[index] = layout.strides[axis].unsigned_abs();
        }
        match layout.interior().is_empty() {
            // The origin of an empty interior may lie outside the field's memory.
            true => (shape.into(), std::ptr::dangling_mut()),
            false => (shape.strides(strides), self.address([0; 3], 0)),
        }
    }
}

/// The field that has the points of `array`, whose first element is at `start`.
fn describe<T: Scalar, A: Axes, D: Dimension>(
    start: *mut T,
    array: &ArrayRef<T, D>,
    indexing: Indexing,
    halo: A::Shape,
) -> Result<RawField, Error> {
    let refusal = |cause| Error::refusal(format!("cannot make a view: {cause}"));
    let stored = indexing.field_shape::<A>(array.shape()).map_err(refusal)?;
    let mut shape = stored;
    for (index, &axis) in A::INDICES.iter().enumerate() {
        let (len, halo) = (stored[index], halo[index]);
        shape[index] = len.checked_sub(halo.saturating_mul(2)).ok_or_else(|| {
            refusal(format!(
                "the array has {len} points along {}, too few for a halo of {halo} on each side",
                NAMES[axis]
            ))
        })?;
    }
    let placement = Placement::new::<T, A>(shape, halo, Packing::Dense).map_err(refusal)?;
    let mut layout = placement.layout;
    if array.is_empty() {
        return Ok(RawField::new(start.cast(), layout));
    }

    let strides = indexing.arrange(array.strides().iter().copied());
    let mut spanned = 1;
    for (index, &axis) in A::INDICES.iter().enumerate() {
        // The stride of a single point means nothing, and `ndarray` leaves any value there.
        let stride = if stored[index] == 1 { spanned } else { strides[index] };
        if stride < spanned || (index == 0 && stride != 1) {
            return Err(refusal(wrong_layout(axis, stride, array.strides(), indexing)));
        }
        layout.strides[axis] = stride;
        spanned += stride * (stored[index] as isize - 1);
    }
    layout.component_stride = spanned;
    let origin = start.wrapping_offset(-layout.offset(layout.stored().start));
    Ok(RawField::new(origin.cast(), layout))
}

fn wrong_layout(axis: usize, stride: isize, strides: &[isize], indexing: Indexing) -> String {
    format!(
        "with `Indexing::{indexing:?}`, the array's strides {strides:?} give {} the stride \
         {stride}, but a field's first axis is contiguous and the others follow it in order; \
         copy the array with `Field::from_array(&array, Indexing::{indexing:?}, halo)`",
        NAMES[axis]
    )
}
