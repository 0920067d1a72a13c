//! Reading and writing the points of a field on the host.

use std::ops::{Index, IndexMut};
use std::ptr;

use super::block::{Block, Threads};
use crate::axes::{NAMES, narrow, widen};
use crate::{Axes, Element, Error, FieldRef, Scalar, Space};

impl<T: Element, A: Axes> FieldRef<T, A> {
    /// The value at a position in the interior or the halo.
    ///
    /// # Panics
    /// If the position is outside both.
    #[inline]
    #[track_caller]
    pub fn get(&self, position: A::Position) -> T {
        let position = self.checked(position);
        // SAFETY: the position is stored, and `&self` keeps writers out.
        T::from_components(|component| unsafe { *self.address(position, component) })
    }

    /// Changes the value at a position in the interior or the halo.
    ///
    /// # Panics
    /// If the position is outside both.
    #[inline]
    #[track_caller]
    pub fn set(&mut self, position: A::Position, value: T) {
        let position = self.checked(position);
        for (component, &scalar) in value.components().iter().enumerate() {
            // SAFETY: the position is stored, and `&mut self` keeps all others out.
            unsafe { *self.address(position, component) = scalar };
        }
    }

    /// Sets every point to `value`, halo included.
    pub fn fill(&mut self, value: T) {
        self.assign(Threads::Crew, self.layout().stored(), move |_| value);
    }

    /// The positions of the interior, the first axis fastest. The iterator does not borrow the
    /// field.
    ///
    /// ```
    /// use stencil::prelude::*;
    ///
    /// let mut u = Field::<i32, IJ>::zeros([2, 2], [1, 1]);
    /// for [i, j] in u.positions() {
    ///     u[[i, j]] = (i + 10 * j) as i32;
    /// }
    /// assert_eq!(u.to_vec(), [0, 1, 10, 11]);
    /// ```
    pub fn positions(&self) -> impl ExactSizeIterator<Item = A::Position> + use<T, A> {
        self.layout().interior().positions().map(narrow::<A, _, _>)
    }

    /// The values of the interior, the first axis fastest.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = T> {
        self.positions().map(|position| self.get(position))
    }

    /// The values of the interior, the first axis fastest, as
    /// [`Field::from_slice`](crate::Field::from_slice) takes them.
    pub fn to_vec(&self) -> Vec<T> {
        let (interior, first) = (self.layout().interior(), A::INDICES[0]);
        let mut values = Vec::with_capacity(interior.points());
        let row = interior.len[first];
        for start in interior.with(first, 0..(row > 0).into()).positions() {
            // SAFETY: the row is stored and contiguous, and `&self` keeps writers out.
            let read =
                |step| T::from_components(|part| unsafe { *self.address(start, part).add(step) });
            values.extend((0..row).map(read));
        }
        values
    }

    /// Sets the points of `block`, in any order.
    pub(super) fn assign(
        &mut self,
        threads: Threads,
        block: Block,
        value: impl Fn([isize; 3]) -> T + Sync,
    ) {
        assert!(self.layout().stored().encloses(&block));
        let field = &*self;
        block.for_each_run::<A>(threads, T::COMPONENTS, |mut position, len| {
            let run = field.address(position, 0);
            let component_stride = field.layout().component_stride as usize;
            for step in 0..len {
                for (component, &scalar) in value(position).components().iter().enumerate() {
                    // SAFETY: the run is stored and contiguous, and no other run has this point.
                    unsafe { *run.add(component * component_stride + step) = scalar };
                }
                position[A::INDICES[0]] += 1;
            }
        });
    }

    /// Copies the interior of a field with the same shape, and as much of the halo as both have.
    ///
    /// # Errors
    /// If the shapes differ.
    pub fn copy_from(&mut self, source: &Self) -> Result<(), Error> {
        self.require_shape_of(source, "copy_from")?;
        self.copy_shared_points(source);
        Ok(())
    }

    pub(super) fn require_shape_of(&self, other: &Self, call: &str) -> Result<(), Error> {
        let (ours, theirs) = (self.shape(), other.shape());
        match ours == theirs {
            true => Ok(()),
            false => {
                Err(Error::refusal(format!("{call}: the shapes {ours:?} and {theirs:?} differ")))
            }
        }
    }

    /// Copies the positions that both fields store.
    pub(super) fn copy_shared_points(&mut self, source: &Self) {
        let target = &*self;
        let shared = self.layout().stored().intersect(&source.layout().stored());
        shared.for_each_run::<A>(Threads::Crew, T::COMPONENTS, |position, len| {
            for component in 0..T::COMPONENTS {
                let from = source.address(position, component);
                // SAFETY: both fields store the run, and `&mut self` keeps them apart.
                unsafe { ptr::copy_nonoverlapping(from, target.address(position, component), len) };
            }
        });
    }

    #[inline]
    #[track_caller]
    fn checked(&self, position: A::Position) -> [isize; 3] {
        let (position, stored) = (widen::<A, _>(position.as_ref(), 0), self.layout().stored());
        if !stored.contains(position) {
            out_of_range(A::INDICES, position, stored);
        }
        position
    }
}

impl<T: Element, A: Axes, S: Space> FieldRef<T, A, S> {
    /// Valid in the field's space if the position is stored and the component exists.
    #[inline]
    pub(super) fn address(&self, position: [isize; 3], component: usize) -> *mut T::Scalar {
        let layout = self.layout();
        let offset = layout.offset(position) + component as isize * layout.component_stride;
        let origin = self.raw().origin.cast::<T::Scalar>();
        origin.wrapping_offset(offset)
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn out_of_range(axes: &[usize], position: [isize; 3], stored: Block) -> ! {
    panic!("{}", outside(axes, position, stored))
}

pub(super) fn outside(axes: &[usize], position: [isize; 3], stored: Block) -> String {
    let position: Vec<_> = axes.iter().map(|&axis| position[axis]).collect();
    let bounds = |&axis: &usize| format!("{} in {:?}", NAMES[axis], stored.range(axis));
    let bounds = axes.iter().map(bounds).collect::<Vec<_>>().join(", ");
    format!("position {position:?} is outside the field, which with its halo has {bounds}")
}

impl<T: Scalar, A: Axes> Index<A::Position> for FieldRef<T, A> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, position: A::Position) -> &T {
        // SAFETY: the position is stored, and the result borrows `self`.
        unsafe { &*self.address(self.checked(position), 0) }
    }
}

impl<T: Scalar, A: Axes> IndexMut<A::Position> for FieldRef<T, A> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, position: A::Position) -> &mut T {
        // SAFETY: the position is stored, and the result borrows `self` mutably.
        unsafe { &mut *self.address(self.checked(position), 0) }
    }
}
