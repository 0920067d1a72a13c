//! Turns the arguments of a [`Call`] into what a compiled stencil takes, and back.

use std::ops::{Deref, DerefMut, Range};

use stencil::{Axes, Element, Error, Field, FieldRef, Scalar, ViewMut};
use stencil_core::geometry::Axis;
use stencil_core::scalar::Value;

use super::guarded::{Flush, Guarded};
use crate::call::{Arrays, Call, Outcome};

/// Where the fields are kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Owned,
    /// In views of slices, which are aligned only by chance.
    Guarded(Flush),
}

pub struct Arguments<'a> {
    call: &'a Call,
    layout: Layout,
    after: Arrays,
}

/// A field, or a view with the memory that it borrows.
pub struct Held<T: Element, A: Axes>(Storage<T, A>);

enum Storage<T: Element, A: Axes> {
    Owned(Field<T, A>),
    Borrowed { view: ViewMut<'static, T, A>, _memory: Guarded<T::Scalar> },
}

impl<T: Element, A: Axes> Deref for Held<T, A> {
    type Target = FieldRef<T, A>;

    fn deref(&self) -> &Self::Target {
        match &self.0 {
            Storage::Owned(field) => field,
            Storage::Borrowed { view, .. } => view,
        }
    }
}

impl<T: Element, A: Axes> DerefMut for Held<T, A> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        match &mut self.0 {
            Storage::Owned(field) => field,
            Storage::Borrowed { view, .. } => view,
        }
    }
}

/// The values along the axes of `A`.
pub(crate) fn narrow<A: Axes, V: Copy, R: Default + std::ops::IndexMut<usize, Output = V>>(
    all: [V; 3],
) -> R {
    let mut some = R::default();
    A::INDICES.iter().enumerate().for_each(|(index, &axis)| some[index] = all[axis]);
    some
}

impl<'a> Arguments<'a> {
    pub fn new(call: &'a Call, layout: Layout) -> Self {
        Self { call, layout, after: call.arrays() }
    }

    /// The ranges for `on`, if the call has them.
    pub fn domain<A: Axes, const N: usize>(&self) -> Option<[Range<isize>; N]> {
        let domain = self.call.named_domain()?;
        let range = |index: usize| domain[Axis::ALL[A::INDICES[index]]];
        Some(std::array::from_fn(|index| range(index).start as isize..range(index).end as isize))
    }

    pub fn value<T: Element>(&self, name: &str) -> T {
        T::from_components(|component| self.call.values[name][component].get())
    }

    pub fn table<T: Scalar>(&self, name: &str) -> Guarded<T> {
        let entries: Vec<T> = self.call.values[name].iter().map(|value| value.get()).collect();
        Guarded::new(&entries, self.flush())
    }

    /// A field, unless it is an optional one that is not given.
    pub fn field<T: Element, A: Axes>(&self, name: &str) -> Option<Held<T, A>> {
        let field = self.call.fields.get(name)?;
        let arrays = field.components.iter();
        let values =
            arrays.flat_map(|array| array.extent().points().filter_map(|at| array.get(at)));
        let memory = Guarded::new(&values.map(Value::get).collect::<Vec<_>>(), self.flush());
        // SAFETY: the view is the only user of the memory, is dropped first, and is lent only as a
        // `FieldRef` that borrows the `Held`.
        let slice = unsafe { &mut *memory.as_raw() };
        let view =
            ViewMut::new(slice, narrow::<A, _, _>(field.shape), narrow::<A, _, _>(field.halo));
        let view = view.expect("the arrays have the field's size");
        Some(Held(match self.layout {
            Layout::Owned => Storage::Owned(view.to_field()),
            Layout::Guarded(_) => Storage::Borrowed { view, _memory: memory },
        }))
    }

    /// Notes what a field holds after the call.
    pub fn keep<T: Element, A: Axes>(&mut self, name: &str, field: Option<&FieldRef<T, A>>) {
        let Some((field, arrays)) = field.zip(self.after.get_mut(name)) else { return };
        let positions = self.call.fields[name].storage().points();
        for (position, point) in positions.zip(arrays[0].extent().points()) {
            let element = field.get(narrow::<A, _, _>(position.map(|at| at as isize)));
            for (array, &value) in arrays.iter_mut().zip(element.components()) {
                *array.slot(point).expect("the point is the array's own") = Some(Value::new(value));
            }
        }
    }

    pub fn finish(self, returned: Result<impl Returned, Error>) -> Outcome {
        match returned {
            Ok(value) => Outcome::Done { fields: self.after, results: value.scalars() },
            Err(error) if error.is_fault() => Outcome::Fault(error.to_string()),
            Err(error) => Outcome::Refused { fields: self.after, message: error.to_string() },
        }
    }

    fn flush(&self) -> Flush {
        match self.layout {
            Layout::Owned => Flush::End,
            Layout::Guarded(flush) => flush,
        }
    }
}

/// What a generated stencil can return.
pub trait Returned {
    fn scalars(self) -> Vec<Value>;
}

impl Returned for () {
    fn scalars(self) -> Vec<Value> {
        Vec::new()
    }
}

impl<A: Returned, B: Returned> Returned for (A, B) {
    fn scalars(self) -> Vec<Value> {
        [self.0.scalars(), self.1.scalars()].concat()
    }
}

macro_rules! return_scalars {
    ($($ty:ty)*) => {$(
        impl Returned for $ty {
            fn scalars(self) -> Vec<Value> {
                vec![Value::new(self)]
            }
        }
    )*};
}

return_scalars!(f32 f64 i8 i16 i32 i64 u8 bool);
