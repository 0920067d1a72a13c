//! The space of split fields, and what only its fields can do.

use std::marker::PhantomData;
use std::ops::Range;
use std::rc::Rc;

use super::group::Group;
use super::handle::{Handle, zeros};
use super::local::Local;
use super::part::Part;
use super::transfer::staging;
use super::{Decomposition, call, fill, transfer};
use crate::boundary::{Faces, Rule};
use crate::space::Backend;
use crate::{Axes, Element, Error, Field, FieldRef, Host, Space, run};

/// The space of fields that are split among processes, each of which keeps its block in `S`.
///
/// A [`Decomposition`] makes such fields. Their shapes and positions are those of the whole grid.
/// Whatever reads or writes their values is *collective*: all processes must make the same call
/// with the same arguments, and then all get `Ok` or all get `Err`.
///
/// A stencil may write the ghost cells of a field that it only reads. So a split field lends no
/// reference to its points, and stays on its thread:
///
/// ```compile_fail,E0277
/// # use stencil::{cluster::Split, prelude::*};
/// fn share(u: &Field<f64, IJK, Split>) -> &dyn Sync {
///     u
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Split<S: Local = Host>(PhantomData<(S, *const ())>);

/// Keeps a field's part alive.
pub(crate) struct Keeper {
    _part: Rc<Part>,
}

impl Keeper {
    pub(super) fn new(_part: Rc<Part>) -> Self {
        Self { _part }
    }
}

// SAFETY: it is only ever within a split field, which its space keeps on one thread.
unsafe impl Send for Keeper {}
// SAFETY: as above.
unsafe impl Sync for Keeper {}

impl<S: Local> Space for Split<S> {}

impl<S: Local> Backend for Split<S> {
    type Storage = Keeper;

    unsafe fn call(compiled: run::Compiled, arguments: run::Arguments<'_>) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { call::call(S::PROCESSOR, compiled, arguments) }
    }

    fn zeros_like<T: Element, A: Axes>(field: &FieldRef<T, A, Self>) -> Field<T, A, Self> {
        field.make_like("zeros_like", |_| Ok(())).unwrap_or_else(|error| panic!("{error}"))
    }

    fn to_field<T: Element, A: Axes>(field: &FieldRef<T, A, Self>) -> Field<T, A, Self> {
        // SAFETY: the copy is new, and its own points are the field's.
        let copied = field
            .make_like("to_field", |copy| unsafe { copy.copy_own_from(Handle::of(field).array()) });
        copied.unwrap_or_else(|error| panic!("{error}"))
    }

    fn fill_halo<T: Element, A: Axes>(
        field: &mut FieldRef<T, A, Self>,
        faces: Faces,
        rule: Rule<T>,
    ) -> Result<(), Error> {
        fill::fill_halo(field, faces, rule)
    }

    fn upload<T: Element, A: Axes>(field: &FieldRef<T, A>) -> Result<Field<T, A, Self>, Error> {
        Decomposition::of(Group::only()?).split(field)
    }

    fn download<T: Element, A: Axes>(field: &FieldRef<T, A, Self>) -> Result<Field<T, A>, Error> {
        Ok(transfer::gather("to_host", field, None)?.expect("without a root, all receive"))
    }

    fn read_points<T: Element, A: Axes>(
        field: &FieldRef<T, A, Self>,
        positions: &[A::Position],
    ) -> Result<Vec<T>, Error> {
        transfer::read_points(field, positions)
    }

    fn write_points<T: Element, A: Axes>(
        field: &mut FieldRef<T, A, Self>,
        positions: &[A::Position],
        values: &[T],
    ) -> Result<(), Error> {
        transfer::write_points(field, positions, values)
    }

    fn refuse<T, A>(field: &FieldRef<T, A, Self>, refusal: Error) -> Error {
        Handle::of(field).group().refuse(refusal)
    }

    fn as_host<T, A>(_: &FieldRef<T, A, Self>) -> Option<&FieldRef<T, A>> {
        None
    }
}

impl<T: Element, A: Axes, S: Local> FieldRef<T, A, Split<S>> {
    /// The positions of the interior that this process owns, along each of the field's axes.
    /// This is not collective.
    pub fn own_ranges<const N: usize>(&self) -> [Range<isize>; N]
    where
        A: Axes<Position = [isize; N]>,
    {
        let own = Handle::of(self).own_interior();
        std::array::from_fn(|index| {
            let along = own.0[A::INDICES[index]];
            along.start as isize..along.end as isize
        })
    }

    /// A copy of the points in [`own_ranges`](Self::own_ranges), with position 0 at their start
    /// and no halo. This is not collective.
    ///
    /// # Errors
    /// If the local space fails, or the host has no memory for the copy.
    pub fn own_block(&self) -> Result<Field<T, A>, Error> {
        self.copy_own(&Handle::of(self).own_interior())
    }

    /// Replaces each value by `f(position, value)`, halo included. Each process does so for its
    /// own points, in any order, on the current rayon pool.
    ///
    /// # Errors
    /// If the local space fails. The values are then unspecified.
    pub fn map_points(&mut self, f: impl Fn(A::Position, T) -> T + Sync) -> Result<(), Error> {
        const NAME: &str = "map_points";
        let field = Handle::of(self);
        let (group, stored) = (field.group().clone(), field.stored());
        group.begin(NAME, field)?;
        let outcome = self.set_own(&stored, |field, slab| {
            let old = field.copy_own(slab)?;
            Ok(staging(slab, |position, local| f(position, old.get(local))))
        });
        group.network.conclude(NAME, outcome)
    }

    /// The whole field, halo included, on the process `root`; the others get `None`.
    /// [`to_host`](Self::to_host) gives it to all.
    ///
    /// # Errors
    /// If there is no such process, or it has no memory for the field.
    pub fn gather_to(&self, root: usize) -> Result<Option<Field<T, A>>, Error> {
        Handle::of(self).group().require_process("gather_to", root)?;
        transfer::gather("gather_to", self, Some(root))
    }

    fn make_like(
        &self,
        what: &str,
        fill: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<Field<T, A, Split<S>>, Error> {
        let model = Handle::of(self);
        model.group().begin(what, model)?;
        let mut margin = model.part.margin();
        margin[2] = 0;
        let made =
            zeros::<T, A, S>(model.group(), self.shape(), self.halo(), model.window.offset, margin);
        let made = made.and_then(|mut field| fill(&mut field).map(|()| field));
        model.group().network.conclude(what, made)
    }
}
