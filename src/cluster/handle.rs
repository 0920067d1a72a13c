//! A borrowed split field without its types, and the making of new ones.

use std::hash::{Hash, Hasher};
use std::ptr::NonNull;
use std::rc::Rc;

use stencil_core::geometry::{self, Axis, Block, Interval, PointSet};

use super::group::Group;
use super::local::{Array, Local, lengths, starts};
use super::part::{Form, Part, Window, clamped};
use super::space::{Keeper, Split};
use crate::field::Layout;
use crate::{Axes, Element, Error, Field, FieldRef, RawField, ViewMut};

/// Its positions are the field's own, which differ from the part's if it is a slice.
#[derive(Clone, Copy)]
pub(super) struct Handle<'a> {
    pub(super) part: &'a Part,
    pub(super) window: Window,
    /// Of the whole field.
    pub(super) layout: Layout,
}

/// Alike for the same field on all processes.
impl Hash for Handle<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.part.number, self.window.offset, self.window.component, self.layout).hash(state);
    }
}

impl<'a> Handle<'a> {
    pub(super) fn of<T, A, S: Local>(field: &'a FieldRef<T, A, Split<S>>) -> Self {
        // SAFETY: the field is split, and borrowed.
        unsafe { Self::from_raw(&field.raw()) }
    }

    /// # Safety
    /// The field is split, and alive for `'a`.
    pub(super) unsafe fn from_raw(raw: &RawField) -> Self {
        let window = raw.window.expect("a split field has a window");
        // SAFETY: the caller's promise, and a part is only ever shared.
        Self { part: unsafe { window.part.as_ref() }, window, layout: raw.layout }
    }

    pub(super) fn group(&self) -> &'a Rc<Group> {
        &self.part.group
    }

    pub(super) fn axes(&self) -> geometry::Axes {
        geometry::Axes::such_that(|axis| self.layout.strides[axis] != 0)
    }

    pub(super) fn interior(&self) -> Block {
        interior(&self.layout)
    }

    /// The interior and the halo, on all processes.
    pub(super) fn stored(&self) -> Block {
        stored(&self.layout)
    }

    pub(super) fn in_part(&self, block: &Block) -> Block {
        shifted(block, self.window.offset)
    }

    pub(super) fn in_field(&self, block: &Block) -> Block {
        shifted(block, self.window.offset.map(|by| -by))
    }

    /// The stored points that a process owns.
    pub(super) fn owned_by(&self, rank: usize) -> Block {
        let cell = self.group().cuts.cell(rank).project_unbounded(self.axes());
        self.in_field(&cell).intersect(&self.stored())
    }

    pub(super) fn own(&self) -> Block {
        self.owned_by(self.group().network.rank)
    }

    /// Where it is empty, it still lies within the interior.
    pub(super) fn own_interior(&self) -> Block {
        clamped(&self.own(), &self.interior())
    }

    /// It holds the process's own points, and is valid until the part is next made larger.
    pub(super) fn array(&self) -> Array {
        let mut array = self.part.array().moved(self.window.offset, self.window.component);
        (geometry::Axes::IJK - self.axes()).iter().for_each(|axis| array.strides[axis] = 0);
        array
    }

    /// Notes a change to the points of a block, which all processes do alike.
    pub(super) fn invalidate<T: Element>(&self, block: &Block) {
        let points = PointSet::from(self.in_part(block));
        let components = self.window.component..self.window.component + T::COMPONENTS;
        components.for_each(|component| self.part.invalidate(component, &points));
    }

    /// A block as a field in the local space, with position 0 at its start.
    ///
    /// # Safety
    /// These are the field's types, and the part holds the block with the halo. While the view
    /// lives, the part is not used otherwise.
    pub(super) unsafe fn view<T, A, S: Local>(
        &self,
        block: &Block,
        halo: [usize; 3],
    ) -> ViewMut<'a, T, A, S> {
        let Array { origin, strides, component_stride, .. } = self.array().moved(starts(block), 0);
        let layout =
            Layout { shape: lengths(block), below: halo, above: halo, strides, component_stride };
        // SAFETY: the caller's promise.
        unsafe { ViewMut::from_raw(RawField::new(origin, layout)) }
    }
}

/// Zeros whose position (0, 0, 0) is the decomposition's `offset`, with room for `margin` ghost
/// cells. All processes have agreed to make them.
pub(super) fn zeros<T: Element, A: Axes, S: Local>(
    group: &Rc<Group>,
    shape: A::Shape,
    halo: A::Shape,
    offset: [i64; 3],
    margin: [usize; 3],
) -> Result<Field<T, A, Split<S>>, Error> {
    let refusal = |cause| Error::refusal(format!("cannot make a field: {cause}"));
    let layout = Layout::of_whole::<T, A>(shape, halo).map_err(refusal)?;
    let axes = geometry::Axes::such_that(|axis| layout.strides[axis] != 0);
    let offset = Axis::ALL.map(|axis| if axes.has(axis) { offset[axis] } else { 0 });
    let form = Form {
        processor: S::PROCESSOR,
        axes,
        scalar: size_of::<T::Scalar>(),
        components: T::COMPONENTS,
        interior: shifted(&interior(&layout), offset),
        stored: shifted(&stored(&layout), offset),
    };
    let margin = Axis::ALL.map(|axis| margin[axis].max(layout.below[axis]));
    let part = Rc::new(Part::new(group, form, margin).map_err(|cause| refusal(cause.to_string()))?);
    let window = Some(Window { part: NonNull::from(&*part), offset, component: 0 });
    let raw = RawField { window, ..RawField::new(std::ptr::null_mut(), layout) };
    // SAFETY: the part is new and has these types, and zero bytes are a value of every scalar.
    Ok(unsafe { Field::from_raw(raw, Keeper::new(part)) })
}

pub(super) fn shifted(block: &Block, by: [i64; 3]) -> Block {
    Block::from_fn(|axis| block[axis].shift(by[axis]))
}

fn interior(layout: &Layout) -> Block {
    Block(layout.shape.map(|size| Interval::new(0, size as i64)))
}

pub(super) fn stored(layout: &Layout) -> Block {
    Block::from_fn(|axis| {
        Interval::new(
            -(layout.below[axis] as i64),
            (layout.shape[axis] + layout.above[axis]) as i64,
        )
    })
}
