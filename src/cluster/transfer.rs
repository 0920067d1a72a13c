//! Moving values between split fields and the host.

use stencil_core::geometry::{Axis, Block, Interval};
use stencil_core::scalar::{Ops, Value};

use super::group::FirstError;
use super::handle::Handle;
use super::local::{Array, Local, lengths, starts};
use super::part::{copy, slabs};
use super::space::Split;
use crate::axes::{narrow, widen};
use crate::{Axes, Element, Error, Field, FieldRef};

/// A longer list of written points makes all of its bounding box stale.
const MOST_POINTS_TRACKED: usize = 256;

/// The bits of values, which can be hashed.
pub(super) fn words<T: Element>(values: &[T]) -> Vec<u64> {
    values.iter().flat_map(T::components).map(|scalar| scalar.to_word()).collect()
}

/// A field with position 0 at a block's start. `value` is given each point's position in the
/// block's terms, and in the field's.
pub(super) fn staging<T: Element, A: Axes>(
    block: &Block,
    value: impl Fn(A::Position, A::Position) -> T + Sync,
) -> Field<T, A> {
    let start = starts(block);
    Field::<T, A>::from_fn(narrow::<A, _, _>(lengths(block)), A::Shape::default(), |at| {
        let wide = widen::<A, _>(at.as_ref(), 0);
        value(narrow::<A, _, _>([0, 1, 2].map(|axis| wide[axis] + start[axis] as isize)), at)
    })
}

impl<T: Element, A: Axes, S: Local> FieldRef<T, A, Split<S>> {
    /// A copy of some of the process's own points, with position 0 at the block's start.
    pub(super) fn copy_own(&self, block: &Block) -> Result<Field<T, A>, Error> {
        let field = Handle::of(self);
        assert!(field.own().contains(block));
        let copied =
            Field::<T, A>::allocate(narrow::<A, _, _>(lengths(block)), A::Shape::default())?;
        let array = Array::of_host(&copied).moved(starts(block).map(|at| -at), 0);
        // SAFETY: both hold the block, and the copy is new.
        unsafe { copy(field.array(), array, block, T::COMPONENTS) }?;
        Ok(copied)
    }

    /// Sets the process's own points in `block`, a slab at a time. All processes do so.
    /// `slab` gives a field with a slab's values, and with position 0 at its start.
    pub(super) fn set_own(
        &mut self,
        block: &Block,
        mut slab: impl FnMut(&Self, &Block) -> Result<Field<T, A>, Error>,
    ) -> Result<(), Error> {
        let field = Handle::of(self);
        field.invalidate::<T>(block);
        for block in slabs(field.own().intersect(block)) {
            let values = slab(self, &block)?;
            assert_eq!(values.shape(), narrow::<A, _, A::Shape>(lengths(&block)));
            let array = Array::of_host(&values).moved(starts(&block).map(|at| -at), 0);
            // SAFETY: both hold the slab, and this field is borrowed mutably.
            unsafe { copy(array, field.array(), &block, T::COMPONENTS) }?;
        }
        Ok(())
    }

    /// Copies the process's own points from a field that has the same shape and halo.
    ///
    /// # Safety
    /// `source` holds these points, of this type. This field is new.
    pub(super) unsafe fn copy_own_from(&mut self, source: Array) -> Result<(), Error> {
        let field = Handle::of(self);
        // SAFETY: the caller's promise.
        unsafe { copy(source, field.array(), &field.own(), T::COMPONENTS) }
    }
}

/// Slabs that hold each point of `block` once, each with a process that owns it.
pub(super) fn pieces<'a>(
    field: &'a Handle<'a>,
    block: &'a Block,
) -> impl Iterator<Item = (usize, Block)> + 'a {
    let holders = field.group().cuts.holders(&field.in_part(block), field.axes(), 0).into_iter();
    holders.flat_map(move |rank| {
        slabs(field.owned_by(rank).intersect(block)).map(move |slab| (rank, slab))
    })
}

/// Copies a slab from an array of one process to one of another, or with `to` as `None`, of all.
///
/// # Safety
/// The sender's `source` and each receiver's `target` hold the slab and the components, with
/// scalars of one type, and nothing else uses the targets.
pub(super) unsafe fn relay(
    field: &Handle<'_>,
    (from, source): (usize, Array),
    (to, target): (Option<usize>, Array),
    (slab, components): (&Block, usize),
    error: &mut FirstError,
) {
    let network = &field.group().network;
    let (sends, receives) = (from == network.rank, to.is_none_or(|to| to == network.rank));
    let mut bytes = Vec::new();
    match (sends, receives) {
        (true, _) => (0..components).for_each(|number| {
            // SAFETY: the caller's promise.
            error.note(unsafe { source.moved([0; 3], number).read(slab, &mut bytes) })
        }),
        (false, true) => bytes.resize(target.bytes(slab) * components, 0),
        (false, false) => return,
    }
    match to {
        None => network.broadcast(from, &mut bytes),
        Some(to) if to == from => {}
        Some(to) if sends => network.send(to, &bytes),
        Some(_) => network.receive(from, &mut bytes),
    }
    let mut rest = &bytes[..];
    for number in (0..components).filter(|_| receives) {
        // SAFETY: the caller's promise.
        error.attempt(|| unsafe { target.moved([0; 3], number).write(slab, &mut rest) });
    }
}

/// All of a field, on the process `root` or on all.
pub(super) fn gather<T: Element, A: Axes, S: Local>(
    what: &str,
    split: &FieldRef<T, A, Split<S>>,
    root: Option<usize>,
) -> Result<Option<Field<T, A>>, Error> {
    let (field, mut error) = (Handle::of(split), FirstError::default());
    let network = &field.group().network;
    field.group().begin(what, (field, root))?;
    let receives = root.is_none_or(|root| root == network.rank);
    let whole = receives.then(|| Field::<T, A>::allocate(split.shape(), split.halo()));
    let whole = network.conclude(what, whole.transpose())?;
    let target = whole.as_deref().map_or(field.array(), Array::of_host);
    for (holder, slab) in pieces(&field, &field.stored()) {
        // SAFETY: the holder owns the slab, and each receiver has a new field with all points.
        unsafe {
            relay(
                &field,
                (holder, field.array()),
                (root, target),
                (&slab, T::COMPONENTS),
                &mut error,
            )
        };
    }
    network.conclude(what, error.outcome().map(|()| whole))
}

/// The positions that this process owns, by their numbers, and counted from its first point.
fn own_positions<A: Axes>(
    field: &Handle<'_>,
    positions: &[A::Position],
) -> (Vec<usize>, Vec<A::Position>) {
    let own = field.own();
    let points =
        positions.iter().map(point::<A>).enumerate().filter(|(_, point)| own.contains(point));
    let local = |point: Block| Axis::ALL.map(|axis| (point[axis].start - own[axis].start) as isize);
    points.map(|(number, point)| (number, narrow::<A, _, A::Position>(local(point)))).unzip()
}

fn point<A: Axes>(position: &A::Position) -> Block {
    Block(widen::<A, _>(position.as_ref(), 0).map(|at| Interval::point(at as i64)))
}

pub(super) fn read_points<T: Element, A: Axes, S: Local>(
    field: &FieldRef<T, A, Split<S>>,
    positions: &[A::Position],
) -> Result<Vec<T>, Error> {
    const NAME: &str = "reading points";
    let field = Handle::of(field);
    let network = &field.group().network;
    field.group().begin(NAME, (field, Vec::from_iter(positions.iter().map(point::<A>))))?;
    let (numbers, own) = own_positions::<A>(&field, positions);
    let values = match own.is_empty() {
        true => Ok(Vec::new()),
        // SAFETY: the part holds its own points, and the view is only read, by this thread.
        false => S::read_points(&unsafe { field.view::<T, A, S>(&field.own(), [0; 3]) }, &own),
    };
    let values = network.conclude(NAME, values)?;

    // Each value is zero bits on all but its owners.
    let size = size_of::<T::Scalar>();
    let mut bytes = vec![0; positions.len() * T::COMPONENTS * size];
    let place = |number: usize, component: usize| (number * T::COMPONENTS + component) * size;
    for (number, value) in numbers.into_iter().zip(values) {
        for (component, &scalar) in value.components().iter().enumerate() {
            Value::new(scalar).to_bytes(&mut bytes[place(number, component)..][..size]);
        }
    }
    network.combine(&Vec::from_iter(0..network.size), &mut bytes, |ours, theirs| {
        ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours |= theirs);
    });
    let scalar = |start: usize| Value::from_bytes(T::Scalar::TYPE, &bytes[start..][..size]).get();
    let value = |number| T::from_components(|component| scalar(place(number, component)));
    Ok((0..positions.len()).map(value).collect())
}

pub(super) fn write_points<T: Element, A: Axes, S: Local>(
    field: &mut FieldRef<T, A, Split<S>>,
    positions: &[A::Position],
    values: &[T],
) -> Result<(), Error> {
    const NAME: &str = "writing points";
    let field = Handle::of(field);
    let points = Vec::from_iter(positions.iter().map(point::<A>));
    field.group().begin(NAME, (field, &points, words(values)))?;
    match points.len() > MOST_POINTS_TRACKED {
        true => {
            field.invalidate::<T>(&points.iter().fold(Block::EMPTY, |hull, point| hull.hull(point)))
        }
        false => points.iter().for_each(|point| field.invalidate::<T>(point)),
    }
    let (numbers, own) = own_positions::<A>(&field, positions);
    let values = Vec::from_iter(numbers.into_iter().map(|number| values[number]));
    let outcome = match own.is_empty() {
        true => Ok(()),
        // SAFETY: the part holds its own points, and the field is borrowed mutably.
        false => S::write_points(
            &mut unsafe { field.view::<T, A, S>(&field.own(), [0; 3]) },
            &own,
            &values,
        ),
    };
    field.group().network.conclude(NAME, outcome)
}
