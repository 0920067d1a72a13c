//! Fields on the GPU. They are laid out as on the host, so that one copy moves all of a field.

use std::ops::Range;

use stencil_core::geometry::{self, Axis, Interval};
use stencil_core::scalar::Ops;
use stencil_cuda::Queue;

use super::layout::{Packing, Placement};
use super::reference::Header;
use super::{Layout, RawField};
use crate::axes::widen;
use crate::boundary::{Faces, Rule};
use crate::run::device::{Fill, Primitives, Strided, queue};
use crate::{Axes, Device, Element, Error, Field, FieldRef, IJ, Space};

type Outcome<T> = stencil_cuda::Result<T>;

/// A field like `model`, whose memory `fill` is given with its length in bytes.
fn allocate<T: Element, A: Axes, S: Space>(
    model: &FieldRef<T, A, S>,
    fill: impl FnOnce(&Queue, u64, usize) -> Outcome<()>,
) -> Result<Field<T, A, Device>, Error> {
    let make = || {
        let Placement { layout, origin, len } = placement(model)?;
        let (mut queue, size) = (queue()?, size_of::<T::Scalar>());
        let memory = queue.allocate(len * size)?;
        fill(&queue, memory.address(), len * size)?;
        let origin = std::ptr::without_provenance_mut(memory.address() as usize + origin * size);
        // SAFETY: the memory holds the placement, is the field's alone, and `fill` has given it
        // valid scalars.
        Ok(Field::from_parts(
            unsafe { Header::from_raw(RawField::new(origin, layout)) },
            memory.into(),
        ))
    };
    make().map_err(|cause: String| Error::refusal(format!("cannot make a device field: {cause}")))
}

fn placement<T: Element, A: Axes, S: Space>(field: &FieldRef<T, A, S>) -> Outcome<Placement> {
    Placement::new::<T, A>(field.shape(), field.halo(), Packing::Padded)
}

pub(crate) fn zeros_like<T: Element, A: Axes>(
    field: &FieldRef<T, A, Device>,
) -> Result<Field<T, A, Device>, Error> {
    // SAFETY: this is new memory.
    allocate(field, |queue, start, len| unsafe { queue.clear(start, len) })
}

pub(crate) fn copy_of<T: Element, A: Axes>(
    field: &FieldRef<T, A, Device>,
) -> Result<Field<T, A, Device>, Error> {
    let copy = zeros_like(field)?;
    let (to, from, stored) = (strided(&copy), strided(field), stored(copy.layout()));
    // SAFETY: both fields store these points, and the copy is new.
    let outcome = primitives::<T>().and_then(|primitives| unsafe {
        primitives.copy(&queue()?, &stored, to, from, T::COMPONENTS)
    });
    outcome.map(|()| copy).map_err(Error::refusal)
}

pub(crate) fn upload<T: Element, A: Axes>(
    field: &FieldRef<T, A>,
) -> Result<Field<T, A, Device>, Error> {
    // The gaps of a view may be another's.
    if !field.raw().is_owned {
        return upload(&Field::copy_of(field)?);
    }
    allocate(field, |queue, to, len| {
        let start = field.address([0; 3], 0).wrapping_sub(placement(field)?.origin);
        // SAFETY: an owned field has all of its placement, and the card's memory is new.
        unsafe { queue.upload(to, start.cast(), len) }
    })
}

pub(crate) fn download<T: Element, A: Axes>(
    field: &FieldRef<T, A, Device>,
) -> Result<Field<T, A>, Error> {
    let copy = Field::<T, A>::allocate(field.shape(), field.halo())?;
    if copy.layout() != field.layout() {
        return download(&copy_of(field)?);
    }
    let stored = field.layout().stored();
    if stored.is_empty() || T::COMPONENTS == 0 {
        return Ok(copy);
    }
    let last = field.address([0, 1, 2].map(|axis| stored.range(axis).end - 1), T::COMPONENTS - 1);
    let (to, from) = (copy.address(stored.start, 0), field.address(stored.start, 0));
    let len = last.addr() - from.addr() + size_of::<T::Scalar>();
    // SAFETY: in both fields, all from the first scalar to the last lies in one allocation of
    // valid scalars. The copy is new.
    let outcome =
        queue().and_then(|queue| unsafe { queue.download(to.cast(), from.addr() as u64, len) });
    outcome.map(|()| copy).map_err(Error::refusal)
}

pub(crate) fn fill_halo<T: Element, A: Axes>(
    field: &mut FieldRef<T, A, Device>,
    faces: Faces,
    rule: Rule<T>,
) -> Outcome<()> {
    let (pattern, given) = match rule {
        Rule::Constant(value) => (None, Some(value)),
        Rule::Copy(pattern) => (Some(pattern), None),
        Rule::Signed(pattern, sign) => (Some(pattern), Some(sign)),
    };
    let words = |value: T| value.components().iter().map(|scalar| scalar.to_word()).collect();
    let (values, layout): (Option<Vec<_>>, _) = (given.map(words), field.layout());
    let (primitives, queue) = (primitives::<T>()?, queue()?);
    Axis::ALL.into_iter().try_for_each(|axis| {
        let [low, high] = faces[axis].map(usize::from);
        let fill = Fill {
            stored: stored(layout),
            axis,
            size: layout.shape[axis],
            widths: [low * layout.below[axis], high * layout.above[axis]],
            pattern,
            values: values.as_deref(),
        };
        // SAFETY: the field is borrowed mutably, and has the interior that the rule needs.
        unsafe { primitives.fill(&queue, strided(field), T::COMPONENTS, &fill) }
    })
}

/// The positions are stored.
pub(crate) fn read_points<T: Element, A: Axes>(
    field: &FieldRef<T, A, Device>,
    positions: &[A::Position],
) -> Outcome<Vec<T>> {
    let moves = (0..).zip(offsets(field, positions)).map(|(to, from)| [to, from]).collect();
    let (size, count) = (size_of::<T::Scalar>(), positions.len() * T::COMPONENTS);
    let (primitives, mut queue) = (primitives::<T>()?, queue()?);
    let (list, staged) = stage(&mut queue, count, count * size)?;
    let mut scalars = vec![T::Scalar::default(); count];
    // SAFETY: the offsets are those of stored points, and scratch memory has room for their
    // scalars, as has the vector.
    unsafe {
        primitives.move_points(&queue, [staged, strided(field).origin], moves, list, false)?;
        queue.download(scalars.as_mut_ptr().cast(), staged, count * size)?;
    }
    let element = |n: usize| T::from_components(|index| scalars[n * T::COMPONENTS + index]);
    Ok((0..positions.len()).map(element).collect())
}

/// Stores or adds the values, in order.
///
/// # Safety
/// The caller holds the field mutably. It stores the positions, and each has a value.
pub(crate) unsafe fn update<T: Element, A: Axes>(
    field: &FieldRef<T, A, Device>,
    positions: &[A::Position],
    values: &[T],
    adds: bool,
) -> Outcome<()> {
    let moves = (0..).zip(offsets(field, positions)).map(|(from, to)| [to, from]).collect();
    let scalars: Vec<_> = values.iter().flat_map(T::components).copied().collect();
    let (primitives, mut queue) = (primitives::<T>()?, queue()?);
    let (list, staged) = stage(&mut queue, scalars.len(), size_of_val(&*scalars))?;
    // SAFETY: the caller's promise, and scratch memory has room for the scalars.
    unsafe {
        queue.upload(staged, scalars.as_ptr().cast(), size_of_val(&*scalars))?;
        primitives.move_points(&queue, [strided(field).origin, staged], moves, list, adds)
    }
}

/// # Safety
/// The caller holds `traces` mutably, and each field stores its positions.
pub(super) unsafe fn record<T: Element, A: Axes>(
    field: &FieldRef<T, A, Device>,
    positions: &[A::Position],
    traces: &FieldRef<T, IJ, Device>,
    places: &[[isize; 2]],
) -> Outcome<()> {
    let moves = offsets(traces, places).zip(offsets(field, positions)).map(Into::into).collect();
    let (primitives, mut queue) = (primitives::<T>()?, queue()?);
    let (list, _) = stage(&mut queue, positions.len() * T::COMPONENTS, 0)?;
    let origins = [strided(traces).origin, strided(field).origin];
    // SAFETY: the caller's promise.
    unsafe { primitives.move_points(&queue, origins, moves, list, false) }
}

/// Scratch memory for a list of moves, and for `bytes` of scalars.
fn stage(queue: &mut Queue, moves: usize, bytes: usize) -> Outcome<(u64, u64)> {
    let list = moves * size_of::<[i64; 2]>();
    queue.scratch(list + bytes).map(|start| (start, start + list as u64))
}

/// The scalars from the origin to each component at each position.
fn offsets<T: Element, A: Axes>(
    field: &FieldRef<T, A, Device>,
    positions: &[A::Position],
) -> impl Iterator<Item = i64> {
    let layout = field.layout();
    positions.iter().flat_map(move |position| {
        let first = layout.offset(widen::<A, _>(position.as_ref(), 0));
        (0..T::COMPONENTS as isize).map(move |n| (first + n * layout.component_stride) as i64)
    })
}

fn primitives<T: Element>() -> Outcome<&'static Primitives> {
    Primitives::of(T::Scalar::TYPE)
}

fn strided<T, A>(field: &FieldRef<T, A, Device>) -> Strided {
    let RawField { origin, layout, .. } = field.raw();
    Strided {
        origin: origin.addr() as u64,
        strides: layout.strides.map(|stride| stride as i64),
        component_stride: layout.component_stride as i64,
    }
}

fn stored(layout: &Layout) -> geometry::Block {
    geometry::Block::from_fn(|axis| {
        let Range { start, end } = layout.stored().range(axis as usize);
        Interval::new(start as i64, end as i64)
    })
}
