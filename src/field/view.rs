//! Fields that borrow a slice.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::layout::{Packing, Placement};
use super::reference::{Header, RawField};
use crate::{Axes, Element, Error, FieldRef, Host, IJK, Shape, Space};

/// A slice, read as a field without a copy.
///
/// The slice holds every point, halo included, without gaps and with the first axis fastest. Each
/// component of a vector or matrix is a block of its own, as in Fortran's `q(i, j, k, n)`.
///
/// ```
/// use stencil::prelude::*;
///
/// let values = [0.0, 1.0, 2.0, 3.0, 10.0, 11.0, 12.0, 13.0];
/// let u = View::<f64, IJ>::new(&values, [2, 2], [1, 0])?;
/// assert_eq!((u[[-1, 0]], u[[0, 1]]), (0.0, 11.0));
///
/// let v = View::<[f64; 2], K>::new(&values, [4], [0])?;
/// assert_eq!(v.get([3]), [3.0, 13.0]);
/// # Ok::<(), stencil::Error>(())
/// ```
///
/// It cannot be written:
///
/// ```compile_fail,E0596
/// # use stencil::prelude::*;
/// let mut u = View::<f64, K>::new(&[0.0], [1], [0]).unwrap();
/// u.fill(1.0);
/// ```
#[derive(Clone, Copy)]
pub struct View<'a, T, A = IJK, S: Space = Host> {
    header: Header<T, A, S>,
    borrow: PhantomData<&'a FieldRef<T, A, S>>,
}

/// A mutable slice, read and written as a field without a copy.
///
/// The slice is ordered as for a [`View`].
///
/// ```
/// use stencil::prelude::*;
///
/// let mut values = [0, 1, 2, 3, 0];
/// let mut u = ViewMut::<i32, I>::new(&mut values, [3], [1])?;
/// boundary::periodic(&mut u, I)?;
/// assert_eq!(values, [3, 1, 2, 3, 1]);
/// # Ok::<(), stencil::Error>(())
/// ```
///
/// It cannot outlive the slice:
///
/// ```compile_fail,E0505
/// # use stencil::prelude::*;
/// let mut values = vec![0.0];
/// let mut u = ViewMut::<f64, K>::new(&mut values, [1], [0]).unwrap();
/// drop(values);
/// u.fill(1.0);
/// ```
pub struct ViewMut<'a, T, A = IJK, S: Space = Host> {
    header: Header<T, A, S>,
    borrow: PhantomData<&'a mut FieldRef<T, A, S>>,
}

impl<'a, T: Element, A: Axes<Shape = D>, D: Shape<A>> View<'a, T, A> {
    /// Borrows `values` as a field with this shape and halo.
    ///
    /// # Errors
    /// If the slice is longer or shorter than the field, if an axis with its halo has more than
    /// `i32::MAX` points, or if the size in bytes overflows.
    pub fn new(values: &'a [T::Scalar], shape: D, halo: D) -> Result<Self, Error> {
        let placement = place::<T, A>(values.len(), shape, halo)?;
        Ok(Self {
            // SAFETY: the slice has the length and is borrowed for `'a`, and a `View` never lends
            // its header mutably.
            header: unsafe { Header::new(values.as_ptr().cast_mut(), placement) },
            borrow: PhantomData,
        })
    }
}

impl<'a, T: Element, A: Axes<Shape = D>, D: Shape<A>> ViewMut<'a, T, A> {
    /// Borrows `values` as a field with this shape and halo.
    ///
    /// # Errors
    /// As for [`View::new`].
    pub fn new(values: &'a mut [T::Scalar], shape: D, halo: D) -> Result<Self, Error> {
        let placement = place::<T, A>(values.len(), shape, halo)?;
        Ok(Self {
            // SAFETY: the slice has the length, and is borrowed mutably for `'a`.
            header: unsafe { Header::new(values.as_mut_ptr(), placement) },
            borrow: PhantomData,
        })
    }
}

impl<T, A, S: Space> View<'_, T, A, S> {
    /// # Safety
    /// `raw` describes valid scalars of `T` over `A` in `S`, borrowed for the view's lifetime.
    pub(super) unsafe fn from_raw(raw: RawField) -> Self {
        // SAFETY: the caller's promise, and a `View` never lends its header mutably.
        let header = unsafe { Header::from_raw(raw) };
        let borrow = PhantomData;
        Self { header, borrow }
    }
}

impl<T, A, S: Space> ViewMut<'_, T, A, S> {
    /// # Safety
    /// As for [`View::from_raw`], and the borrow is mutable.
    pub(crate) unsafe fn from_raw(raw: RawField) -> Self {
        // SAFETY: the caller's promise.
        let header = unsafe { Header::from_raw(raw) };
        let borrow = PhantomData;
        Self { header, borrow }
    }
}

fn place<T: Element, A: Axes>(
    len: usize,
    shape: A::Shape,
    halo: A::Shape,
) -> Result<Placement, Error> {
    let refusal = |cause| Error::refusal(format!("cannot make a view: {cause}"));
    let placement = Placement::new::<T, A>(shape, halo, Packing::Dense).map_err(refusal)?;
    if placement.len != len {
        let components = match T::COMPONENTS {
            1 => String::new(),
            count => format!(" and {count} components"),
        };
        return Err(refusal(format!(
            "the shape {shape:?} with the halo {halo:?}{components} needs {} values, \
             but the slice has {len}",
            placement.len
        )));
    }
    Ok(placement)
}

impl<T, A, S: Space> Deref for View<'_, T, A, S> {
    type Target = FieldRef<T, A, S>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        self.header.lend()
    }
}

impl<T, A, S: Space> Deref for ViewMut<'_, T, A, S> {
    type Target = FieldRef<T, A, S>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        self.header.lend()
    }
}

impl<T, A, S: Space> DerefMut for ViewMut<'_, T, A, S> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.header.lend_mut()
    }
}

impl<T: Element, A: Axes, S: Space> fmt::Debug for View<'_, T, A, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: Element, A: Axes, S: Space> fmt::Debug for ViewMut<'_, T, A, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
