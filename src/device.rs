//! The space of fields on an NVIDIA GPU.

use stencil_cuda::Card;

use crate::boundary::{Faces, Rule};
use crate::field::device as fields;
use crate::run::{self, device};
use crate::space::Backend;
use crate::{Axes, Element, Error, Field, FieldRef, Space, Tiles};

/// The memory of this process's NVIDIA card. Stencils on such fields run there.
///
/// Work on the card runs in the order in which it was asked for, from any thread. A call waits
/// for it only to return a value or a fault.
///
/// ```
/// use stencil::prelude::*;
///
/// let u = Field::<f64, I>::from_slice(&[1.0, 2.0, 3.0], [3], [1])?;
/// let mut u: Field<f64, I, Device> = u.to_device()?;
/// boundary::periodic(&mut u, I)?;
/// assert_eq!(u.to_host()?[[-1]], 3.0);
/// # Ok::<(), stencil::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Device;

impl Device {
    /// The number of cards that the driver shows.
    ///
    /// # Errors
    /// If the driver does not start.
    pub fn count() -> Result<usize, Error> {
        Card::count().map_err(Error::refusal)
    }

    /// Chooses this process's card, in place of the one that `STENCIL_DEVICE` names, or card 0.
    ///
    /// # Errors
    /// If there is no such card, it cannot be used, or another is in use already.
    pub fn select(number: usize) -> Result<(), Error> {
        Card::select(number).map_err(Error::refusal)
    }

    /// The name of the card in use.
    ///
    /// # Errors
    /// If no card can be used.
    pub fn name() -> Result<&'static str, Error> {
        Card::get().map(Card::name).map_err(Error::refusal)
    }

    /// Waits until the card has done all that it was asked to. Only timings need this.
    ///
    /// # Errors
    /// If no card can be used, or it has failed.
    pub fn wait() -> Result<(), Error> {
        device::queue().and_then(|queue| queue.wait()).map_err(Error::refusal)
    }

    /// Runs `body`, in which the stencils that this thread calls have these tiles.
    pub fn with_tiles<R>(tiles: Tiles, body: impl FnOnce() -> R) -> R {
        device::with_tiles(tiles, body)
    }
}

impl<T: Element, A: Axes> FieldRef<T, A> {
    /// A copy on the GPU, halo included.
    ///
    /// # Errors
    /// If no card can be used, or it has no memory for the field.
    pub fn to_device(&self) -> Result<Field<T, A, Device>, Error> {
        self.to_space()
    }
}

impl Space for Device {}

impl Backend for Device {
    type Storage = device::Memory;

    #[inline]
    unsafe fn call(compiled: run::Compiled, arguments: run::Arguments<'_>) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { device::call(compiled, arguments) }
    }

    fn zeros_like<T: Element, A: Axes>(field: &FieldRef<T, A, Self>) -> Field<T, A, Self> {
        fields::zeros_like(field).unwrap_or_else(|error| panic!("{error}"))
    }

    fn to_field<T: Element, A: Axes>(field: &FieldRef<T, A, Self>) -> Field<T, A, Self> {
        fields::copy_of(field).unwrap_or_else(|error| panic!("{error}"))
    }

    fn fill_halo<T: Element, A: Axes>(
        field: &mut FieldRef<T, A, Self>,
        faces: Faces,
        rule: Rule<T>,
    ) -> Result<(), Error> {
        fields::fill_halo(field, faces, rule).map_err(Error::refusal)
    }

    fn upload<T: Element, A: Axes>(field: &FieldRef<T, A>) -> Result<Field<T, A, Self>, Error> {
        fields::upload(field)
    }

    fn download<T: Element, A: Axes>(field: &FieldRef<T, A, Self>) -> Result<Field<T, A>, Error> {
        fields::download(field)
    }

    fn read_points<T: Element, A: Axes>(
        field: &FieldRef<T, A, Self>,
        positions: &[A::Position],
    ) -> Result<Vec<T>, Error> {
        fields::read_points(field, positions).map_err(Error::refusal)
    }

    fn write_points<T: Element, A: Axes>(
        field: &mut FieldRef<T, A, Self>,
        positions: &[A::Position],
        values: &[T],
    ) -> Result<(), Error> {
        // SAFETY: the field is borrowed mutably.
        unsafe { fields::update(field, positions, values, false) }.map_err(Error::refusal)
    }

    fn as_host<T, A>(_: &FieldRef<T, A, Self>) -> Option<&FieldRef<T, A>> {
        None
    }

    fn as_device<T, A>(field: &FieldRef<T, A, Self>) -> Option<&FieldRef<T, A, Self>> {
        Some(field)
    }
}
