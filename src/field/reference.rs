//! The type that fields and views all lend.

use std::any::type_name;
use std::marker::PhantomData;
use std::{fmt, ptr};

use super::Layout;
use super::layout::Placement;
use crate::axes::narrow;
use crate::{Axes, Element, Field, Host, IJK, Space};

/// A field's memory without its types or its lifetime.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct RawField {
    /// The address of component 0 at position (0, 0, 0), which an empty interior may not store.
    pub(crate) origin: *mut u8,
    pub(crate) layout: Layout,
    /// Whether this is all of a [`Field`] on the host, whose memory a program can keep alive.
    pub(crate) is_owned: bool,
    #[cfg(feature = "checks")]
    pub(crate) fills: super::fills::Fills,
    /// A split field has this in place of an origin.
    #[cfg(feature = "mpi")]
    pub(crate) window: Option<crate::cluster::Window>,
}

impl RawField {
    pub(crate) fn new(origin: *mut u8, layout: Layout) -> Self {
        Self {
            origin,
            layout,
            is_owned: false,
            #[cfg(feature = "checks")]
            fills: Default::default(),
            #[cfg(feature = "mpi")]
            window: None,
        }
    }
}

/// The contents of a [`FieldRef`], in a form that can be stored and moved.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Header<T, A, S> {
    raw: RawField,
    types: PhantomData<(T, A, S)>,
}

// SAFETY: a header stands for its values as a slice does: writing takes `&mut`.
unsafe impl<T: Send, A: Send, S: Send> Send for Header<T, A, S> {}
// SAFETY: as above.
unsafe impl<T: Sync, A: Sync, S: Sync> Sync for Header<T, A, S> {}

impl<T: Element, A: Axes> Header<T, A, Host> {
    /// # Safety
    /// `placement` was made for `T` and `A`, and `start` points to its `len` valid scalars. While
    /// the header is lent they stay alive, and nothing else writes them. If it is lent mutably,
    /// `start` may write them and nothing else reads them.
    pub(super) unsafe fn new(start: *mut T::Scalar, placement: Placement) -> Self {
        let origin = start.wrapping_add(placement.origin).cast();
        let layout = placement.layout;
        Self { raw: RawField::new(origin, layout), types: PhantomData }
    }
}

impl<T, A> Header<T, A, Host> {
    /// # Safety
    /// The header describes all of a field whose `Memory` is dropped with it.
    pub(super) unsafe fn owned(mut self) -> Self {
        self.raw.is_owned = true;
        self
    }
}

impl<T, A, S: Space> Header<T, A, S> {
    /// # Safety
    /// `raw` describes valid scalars of `T` over `A`, in the space `S`. While the header is lent,
    /// the promises of [`Header::new`] hold for them.
    pub(super) unsafe fn from_raw(raw: RawField) -> Self {
        let types = PhantomData;
        Self { raw, types }
    }

    #[inline]
    pub(super) fn lend(&self) -> &FieldRef<T, A, S> {
        let wide = ptr::slice_from_raw_parts(ptr::from_ref(self).cast::<()>(), 0);
        // SAFETY: `FieldRef` is `repr(C)`: a header, then a slice that takes no bytes.
        unsafe { &*(wide as *const FieldRef<T, A, S>) }
    }

    #[inline]
    pub(super) fn lend_mut(&mut self) -> &mut FieldRef<T, A, S> {
        let wide = ptr::slice_from_raw_parts_mut(ptr::from_mut(self).cast::<()>(), 0);
        // SAFETY: as in `lend`.
        unsafe { &mut *(wide as *mut FieldRef<T, A, S>) }
    }
}

/// A borrowed field, which is to [`Field`] and the views what `[T]` is to `Vec<T>`.
///
/// A function that takes `&FieldRef` or `&mut FieldRef` accepts a [`Field`], a
/// [`View`](crate::View) and a [`ViewMut`](crate::ViewMut) alike. Stencils do so.
///
/// ```
/// use stencil::prelude::*;
///
/// fn total(u: &FieldRef<f64, K>) -> f64 {
///     u.iter().sum()
/// }
///
/// assert_eq!(total(&Field::<f64, K>::from_fn([3], [0], |[k]| k as f64)), 3.0);
/// assert_eq!(total(&View::new(&[9.0, 1.0, 2.0, 9.0], [2], [1]).unwrap()), 3.0);
/// ```
///
/// It is unsized, so two cannot be swapped, which would let a view outlive its slice:
///
/// ```compile_fail,E0277
/// # use stencil::prelude::*;
/// fn exchange(a: &mut FieldRef<f64>, b: &mut FieldRef<f64>) {
///     std::mem::swap(a, b);
/// }
/// ```
#[repr(C)]
pub struct FieldRef<T, A = IJK, S: Space = Host> {
    header: Header<T, A, S>,
    _unsized: [()],
}

impl<T, A, S: Space> FieldRef<T, A, S> {
    /// The pointer may write for as long as the caller holds this field mutably.
    #[inline]
    pub(crate) fn raw(&self) -> RawField {
        self.header.raw
    }

    #[cfg(feature = "checks")]
    pub(super) fn set_fills(&mut self, fills: super::fills::Fills) {
        self.header.raw.fills = fills;
    }

    #[inline]
    pub(super) fn layout(&self) -> &Layout {
        &self.header.raw.layout
    }
}

impl<T: Element, A: Axes, S: Space> FieldRef<T, A, S> {
    /// The number of interior points along each axis.
    pub fn shape(&self) -> A::Shape {
        narrow::<A, _, _>(self.layout().shape)
    }

    /// The number of points on either side of the interior, along each axis.
    pub fn halo(&self) -> A::Shape {
        let Layout { below, above, .. } = self.layout();
        narrow::<A, _, _>([0, 1, 2].map(|axis| below[axis].min(above[axis])))
    }

    /// A new field of zeros with the same shape and halo, in the same space.
    ///
    /// # Panics
    /// If there is no memory for it.
    #[must_use]
    pub fn zeros_like(&self) -> Field<T, A, S> {
        S::zeros_like(self)
    }

    /// A copy that owns its values, halo included, in the same space.
    ///
    /// # Panics
    /// If there is no memory for it.
    #[must_use]
    pub fn to_field(&self) -> Field<T, A, S> {
        S::to_field(self)
    }
}

/// The type, the shape, the halo and the first few values of the interior.
impl<T: Element, A: Axes, S: Space> fmt::Debug for FieldRef<T, A, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 6;
        let mut text = f.debug_struct(&format!("Field<{}, {}>", type_name::<T>(), A::NAME));
        text.field("shape", &format_args!("{:?}", self.shape()));
        text.field("halo", &format_args!("{:?}", self.halo()));
        let Some(field) = S::as_host(self) else {
            return text.finish_non_exhaustive();
        };
        let values = fmt::from_fn(|f| {
            let mut list = f.debug_list();
            list.entries(field.iter().take(SHOWN));
            match field.iter().len() > SHOWN {
                true => list.finish_non_exhaustive(),
                false => list.finish(),
            }
        });
        text.field("values", &values).finish()
    }
}
