//! Fields that own their memory.

use std::fmt;
use std::ops::{Deref, DerefMut};

use super::Memory;
use super::block::Threads;
use super::layout::{Packing, Placement};
use super::reference::Header;
use crate::axes::{Sizes, narrow};
use crate::{Axes, Element, Error, FieldRef, Host, IJK, Shape, Space};

/// A value of type `T` at each point of a grid over the axes `A`, kept in the space `S`.
///
/// Along each axis the positions `0..shape` are the *interior*, and a *halo* lies on both sides of
/// it. Most methods are those of [`FieldRef`].
///
/// ```
/// use stencil::prelude::*;
///
/// let mut u = Field::from_fn([8, 8, 4], [1, 1, 0], |[i, j, k]| (i + j + k) as f64);
/// assert_eq!(u[[-1, 8, 3]], 10.0);
/// u[[0, 0, 0]] = 2.5;
///
/// let mut wind = Field::<[f32; 2], IJ>::zeros([8, 8], [0, 0]);
/// wind.set([3, 4], [1.0, -1.0]);
/// assert_eq!(wind.get([3, 4]), [1.0, -1.0]);
/// ```
pub struct Field<T, A = IJK, S: Space = Host> {
    header: Header<T, A, S>,
    _storage: S::Storage,
}

// Constructors exist for `Host` alone: a second `zeros` would make `Field::zeros` ambiguous.
// Each has its own bound on `T`, since only there does rustc show the message of `Element`.
impl<T, A: Axes<Shape = D>, D: Shape<A> + Copy + fmt::Debug> Field<T, A> {
    /// A field of zeros, or of `false`. `shape` and `halo` have one `usize` for each axis.
    ///
    /// A large field takes physical memory only as it is written.
    ///
    /// # Panics
    /// If an axis with its halo has more than `i32::MAX` points, if the size in bytes overflows,
    /// or if there is no memory for the field.
    #[must_use]
    #[track_caller]
    pub fn zeros(shape: D, halo: D) -> Self
    where
        T: Element,
    {
        match Self::allocate(shape, halo) {
            Ok(field) => field,
            Err(error) => panic!("{error}"),
        }
    }

    /// A field with the value `f(position)` at each point, halo included.
    ///
    /// `f` is called once for each point, in any order, on the current rayon pool.
    ///
    /// # Panics
    /// As [`zeros`](Self::zeros) does, and if `f` does.
    #[must_use]
    #[track_caller]
    pub fn from_fn(shape: D, halo: D, f: impl Fn(D::Position) -> T + Sync) -> Self
    where
        T: Element,
        D: Sizes<Position = A::Position>,
    {
        let mut field = Self::zeros(shape, halo);
        let stored = field.layout().stored();
        field.assign(Threads::Pool, stored, move |position| f(narrow::<A, _, _>(position)));
        field
    }

    /// A field whose interior is a copy of `values`, the first axis fastest, and whose halo is
    /// zero. [`to_vec`](FieldRef::to_vec) gives the values back.
    ///
    /// ```
    /// use stencil::prelude::*;
    ///
    /// let u = Field::<i32, IJ>::from_slice(&[1, 2, 3, 4, 5, 6], [3, 2], [1, 1])?;
    /// assert_eq!((u[[0, 1]], u[[-1, 1]]), (4, 0));
    /// # Ok::<(), stencil::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is not one value for each interior point, and where [`zeros`](Self::zeros) panics.
    pub fn from_slice(values: &[T], shape: D, halo: D) -> Result<Self, Error>
    where
        T: Element,
    {
        let mut field = Self::allocate(shape, halo)?;
        let interior = field.layout().interior();
        if values.len() != interior.points() {
            return Err(refusal(format!(
                "the shape {shape:?} needs {} values, but the slice has {}",
                interior.points(),
                values.len()
            )));
        }
        let [row, rows, _] = interior.len;
        field.assign(Threads::Pool, interior, |[i, j, k]| {
            values[(k as usize * rows + j as usize) * row + i as usize]
        });
        Ok(field)
    }

    /// A field with the interior `value(position)` and a halo of zeros.
    #[cfg(any(feature = "ndarray", feature = "netcdf", feature = "npy"))]
    pub(crate) fn from_interior(
        shape: D,
        halo: D,
        value: impl Fn(A::Position) -> T + Sync,
    ) -> Result<Self, Error>
    where
        T: Element,
    {
        let mut field = Self::allocate(shape, halo)?;
        let interior = field.layout().interior();
        field.assign(Threads::Pool, interior, |position| value(narrow::<A, _, _>(position)));
        Ok(field)
    }

    /// As [`FieldRef::to_field`], but with an error where that panics.
    pub(crate) fn copy_of(source: &FieldRef<T, A>) -> Result<Self, Error>
    where
        T: Element,
    {
        let mut copy = Self::allocate(source.shape(), source.halo())?;
        copy.copy_shared_points(source);
        Ok(copy)
    }

    pub(crate) fn allocate(shape: D, halo: D) -> Result<Self, Error>
    where
        T: Element,
    {
        let placement = Placement::new::<T, A>(shape, halo, Packing::Padded).map_err(refusal)?;
        let bytes = placement.len * size_of::<T::Scalar>();
        let memory = Memory::try_zeroed(bytes).ok_or_else(|| {
            refusal(format!(
                "there is no memory for the {bytes} bytes of the shape {shape:?} \
                 with the halo {halo:?}"
            ))
        })?;
        debug_assert_eq!(memory.len(), bytes);
        Ok(Self {
            // SAFETY: the memory is aligned, long enough and the field's alone, and zero bytes
            // are a value of every scalar.
            header: unsafe { Header::new(memory.as_ptr().cast(), placement).owned() },
            _storage: memory,
        })
    }
}

#[cfg(feature = "cuda")]
impl<T, A, S: Space> Field<T, A, S> {
    /// The storage keeps the header's memory alive.
    pub(super) fn from_parts(header: Header<T, A, S>, storage: S::Storage) -> Self {
        Self { header, _storage: storage }
    }
}

#[cfg(feature = "mpi")]
impl<T, A, S: Space> Field<T, A, S> {
    /// # Safety
    /// `raw` describes valid scalars of `T` over `A` in `S`, which `storage` alone keeps alive.
    pub(crate) unsafe fn from_raw(raw: super::RawField, storage: S::Storage) -> Self {
        // SAFETY: the caller's promise.
        Self { header: unsafe { Header::from_raw(raw) }, _storage: storage }
    }
}

fn refusal(cause: String) -> Error {
    Error::refusal(format!("cannot make a field: {cause}"))
}

impl<T, A, S: Space> Deref for Field<T, A, S> {
    type Target = FieldRef<T, A, S>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        self.header.lend()
    }
}

impl<T, A, S: Space> DerefMut for Field<T, A, S> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.header.lend_mut()
    }
}

impl<T: Element, A: Axes, S: Space> Clone for Field<T, A, S> {
    fn clone(&self) -> Self {
        self.to_field()
    }
}

impl<T: Element, A: Axes, S: Space> fmt::Debug for Field<T, A, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
