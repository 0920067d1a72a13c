//! Where a field's values are kept.

use std::fmt::Debug;

use crate::boundary::{Faces, Rule};
use crate::field::{self, Memory};
use crate::run;
use crate::{Axes, Element, Error, Field, FieldRef};

/// Where a field's values are kept. This trait is sealed.
///
/// Code that is generic over the space can call stencils and [`boundary`](crate::boundary) fills,
/// and make, copy and swap fields. Only fields on the [`Host`] give access to single points.
///
/// ```
/// use stencil::prelude::*;
///
/// fn wrapped<S: Space>(u: &Field<f64, IJ, S>) -> Result<Field<f64, IJ, S>, stencil::Error> {
///     let mut copy = u.clone();
///     boundary::periodic(&mut copy, IJ)?;
///     Ok(copy)
/// }
///
/// let u = Field::<f64, IJ>::from_fn([4, 4], [1, 1], |[i, _]| i as f64);
/// assert_eq!(wrapped(&u)?[[-1, 0]], 3.0);
/// # Ok::<(), stencil::Error>(())
/// ```
///
/// A field is `Send` or `Sync` only if its space is, and not every space need be. Generic code
/// that shares fields between threads asks for `S: Space + Sync`:
///
/// ```compile_fail,E0277
/// # use stencil::prelude::*;
/// fn share<S: Space>(u: &Field<f64, IJK, S>) -> &dyn Sync {
///     u
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a space that holds fields",
    label = "expected `Host`, or a generic `S: Space`"
)]
#[expect(private_bounds, reason = "sealed")]
pub trait Space: Copy + Debug + 'static + Backend {}

/// What each space does in its own way.
pub(crate) trait Backend: Sized {
    /// Keeps an owned field's values alive.
    type Storage: Send + Sync;

    /// # Safety
    /// As for [`run::call`].
    unsafe fn call(compiled: run::Compiled, arguments: run::Arguments<'_>) -> Result<(), Error>;

    fn zeros_like<T: Element, A: Axes>(field: &FieldRef<T, A, Self>) -> Field<T, A, Self>
    where
        Self: Space;

    fn to_field<T: Element, A: Axes>(field: &FieldRef<T, A, Self>) -> Field<T, A, Self>
    where
        Self: Space;

    /// The field has the axes of `faces`, and the interior that `rule` needs along them.
    fn fill_halo<T: Element, A: Axes>(
        field: &mut FieldRef<T, A, Self>,
        faces: Faces,
        rule: Rule<T>,
    ) -> Result<(), Error>
    where
        Self: Space;

    /// A copy in this space, halo included. The source may be a view with gaps.
    fn upload<T: Element, A: Axes>(field: &FieldRef<T, A>) -> Result<Field<T, A, Self>, Error>
    where
        Self: Space;

    /// A copy on the host, halo included. The source may be a view with gaps.
    fn download<T: Element, A: Axes>(field: &FieldRef<T, A, Self>) -> Result<Field<T, A>, Error>
    where
        Self: Space;

    /// The positions are stored.
    fn read_points<T: Element, A: Axes>(
        field: &FieldRef<T, A, Self>,
        positions: &[A::Position],
    ) -> Result<Vec<T>, Error>
    where
        Self: Space;

    /// The positions are stored and distinct, and there is one value for each.
    fn write_points<T: Element, A: Axes>(
        field: &mut FieldRef<T, A, Self>,
        positions: &[A::Position],
        values: &[T],
    ) -> Result<(), Error>
    where
        Self: Space;

    /// Comes between an operation on a field and its refusal, for a space that others wait on.
    fn refuse<T, A>(_field: &FieldRef<T, A, Self>, refusal: Error) -> Error
    where
        Self: Space,
    {
        refusal
    }

    /// The same field, if its points can be read directly.
    fn as_host<T, A>(field: &FieldRef<T, A, Self>) -> Option<&FieldRef<T, A, Host>>
    where
        Self: Space;

    /// The same field, if the GPU can update its points without the host.
    #[cfg(feature = "cuda")]
    fn as_device<T, A>(_: &FieldRef<T, A, Self>) -> Option<&FieldRef<T, A, crate::Device>>
    where
        Self: Space,
    {
        None
    }
}

/// This process's memory. Stencils on such fields run on the CPU, on the current rayon pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Host;

impl Space for Host {}

impl Backend for Host {
    type Storage = Memory;

    #[inline]
    unsafe fn call(compiled: run::Compiled, arguments: run::Arguments<'_>) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { run::call_on_host(compiled, arguments) }
    }

    fn zeros_like<T: Element, A: Axes>(field: &FieldRef<T, A>) -> Field<T, A> {
        Field::zeros(field.shape(), field.halo())
    }

    fn to_field<T: Element, A: Axes>(field: &FieldRef<T, A>) -> Field<T, A> {
        Field::copy_of(field).unwrap_or_else(|error| panic!("{error}"))
    }

    fn fill_halo<T: Element, A: Axes>(
        field: &mut FieldRef<T, A>,
        faces: Faces,
        rule: Rule<T>,
    ) -> Result<(), Error> {
        field::fill_halo(field, faces, rule)
    }

    fn upload<T: Element, A: Axes>(field: &FieldRef<T, A>) -> Result<Field<T, A>, Error> {
        Field::copy_of(field)
    }

    fn download<T: Element, A: Axes>(field: &FieldRef<T, A>) -> Result<Field<T, A>, Error> {
        Field::copy_of(field)
    }

    fn read_points<T: Element, A: Axes>(
        field: &FieldRef<T, A>,
        positions: &[A::Position],
    ) -> Result<Vec<T>, Error> {
        Ok(positions.iter().map(|&at| field.get(at)).collect())
    }

    fn write_points<T: Element, A: Axes>(
        field: &mut FieldRef<T, A>,
        positions: &[A::Position],
        values: &[T],
    ) -> Result<(), Error> {
        for (&position, &value) in positions.iter().zip(values) {
            field.set(position, value);
        }
        Ok(())
    }

    fn as_host<T, A>(field: &FieldRef<T, A>) -> Option<&FieldRef<T, A>> {
        Some(field)
    }
}
