//! Moving values between the host and any space: whole fields, or lists of points.

use std::collections::HashMap;

use stencil_core::scalar::{Ops, ScalarType};

use super::access::outside;
use super::deferred;
use crate::axes::widen;
use crate::{Axes, Element, Error, Field, FieldRef, IJ, Space};

impl<T: Element, A: Axes> FieldRef<T, A> {
    /// A copy in the space `S`, halo included, for code that serves every space.
    ///
    /// ```
    /// use stencil::prelude::*;
    ///
    /// fn wrapped<S: Space>(initial: &Field<f64, I>) -> Result<Field<f64, I>, stencil::Error> {
    ///     let mut u = initial.to_space::<S>()?;
    ///     boundary::periodic(&mut u, I)?;
    ///     u.to_host()
    /// }
    ///
    /// let initial = Field::<f64, I>::from_slice(&[1.0, 2.0], [2], [1])?;
    /// assert_eq!(wrapped::<Host>(&initial)?[[-1]], 2.0);
    /// # Ok::<(), stencil::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the space cannot be reached or has no memory for the field.
    pub fn to_space<S: Space>(&self) -> Result<Field<T, A, S>, Error> {
        S::upload(self)
    }
}

impl<T: Element, A: Axes, S: Space> FieldRef<T, A, S> {
    /// A copy on the host, halo included.
    ///
    /// # Errors
    /// If the field's space fails, or the host has no memory for the copy.
    pub fn to_host(&self) -> Result<Field<T, A>, Error> {
        S::download(self)
    }

    /// The values at a list of positions: receivers, probes or stations.
    ///
    /// ```
    /// use stencil::prelude::*;
    ///
    /// let mut pressure = Field::<f32>::zeros([8, 8, 8], [0; 3]);
    /// pressure.scatter_add(&[[4, 4, 4], [4, 4, 4]], &[1.0, 0.5])?;
    /// assert_eq!(pressure.gather(&[[4, 4, 4], [0, 4, 4]])?, [1.5, 0.0]);
    /// # Ok::<(), stencil::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a position is outside the interior and the halo.
    pub fn gather(&self, positions: &[A::Position]) -> Result<Vec<T>, Error> {
        self.require_stored(positions, "gather")?;
        S::read_points(self, positions)
    }

    /// Sets the values at a list of positions. Of a repeated position, the last value stays.
    ///
    /// # Errors
    /// If a position is outside the interior and the halo, or the lists differ in length. Nothing
    /// is written then.
    pub fn scatter(&mut self, positions: &[A::Position], values: &[T]) -> Result<(), Error> {
        self.update(positions, values, false)
    }

    /// Adds values at a list of positions, in the list's order: sources. A position may repeat.
    /// Integers wrap, and the sum of two `bool`s is their `|`.
    ///
    /// # Errors
    /// As for [`scatter`](Self::scatter).
    pub fn scatter_add(&mut self, positions: &[A::Position], values: &[T]) -> Result<(), Error> {
        self.update(positions, values, true)
    }

    /// Stores the value at the `n`th position in `traces[[n, sample]]`.
    ///
    /// Unlike [`gather`](Self::gather) it returns nothing, so a [program](macro@crate::program)
    /// need not finish its earlier calls first.
    ///
    /// ```
    /// use stencil::prelude::*;
    ///
    /// let u = Field::<f64, K>::from_fn([8], [0], |[k]| k as f64);
    /// let mut traces = Field::<f64, IJ>::zeros([2, 100], [0, 0]);
    /// u.record(&[[3], [5]], &mut traces, 40)?;
    /// assert_eq!(traces[[1, 40]], 5.0);
    /// # Ok::<(), stencil::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a position is not stored, or `traces` has no place for a value.
    pub fn record(
        &self,
        positions: &[A::Position],
        traces: &mut FieldRef<T, IJ, S>,
        sample: usize,
    ) -> Result<(), Error> {
        self.require_stored(positions, "record")?;
        let [receivers, samples] = traces.shape();
        if positions.len() > receivers || sample >= samples {
            return Err(self.refuse(format!(
                "record: sample {sample} of {} positions does not fit traces of shape [{receivers}, {samples}]",
                positions.len()
            )));
        }
        if let Some((field, traces)) = S::as_host(self).zip(S::as_host(traces))
            // SAFETY: `traces` is borrowed mutably, and both fields have the points.
            && unsafe { deferred::record(field, positions, traces, sample) }?
        {
            return Ok(());
        }
        let places: Vec<_> = (0..positions.len()).map(|n| [n as isize, sample as isize]).collect();
        #[cfg(feature = "cuda")]
        if let Some((field, traces)) = S::as_device(self).zip(S::as_device(traces)) {
            // SAFETY: `traces` is borrowed mutably, and both fields have the points.
            let outcome = unsafe { super::device::record(field, positions, traces, &places) };
            return outcome.map_err(Error::refusal);
        }
        S::write_points(traces, &places, &S::read_points(self, positions)?)
    }

    /// Every space adds in the list's order, so the bits are the same.
    fn update(&mut self, positions: &[A::Position], values: &[T], adds: bool) -> Result<(), Error> {
        let (call, combine): (_, fn(T, T) -> T) = match adds {
            false => ("scatter", |_, new| new),
            true => ("scatter_add", |old, new| {
                T::from_components(|index| sum(old.components()[index], new.components()[index]))
            }),
        };
        if positions.len() != values.len() {
            return Err(self.refuse(format!(
                "{call}: there are {} positions but {} values",
                positions.len(),
                values.len()
            )));
        }
        self.require_stored(positions, call)?;
        if let Some(field) = S::as_host(self)
            // SAFETY: `self` is borrowed mutably, and the positions are stored.
            && unsafe { deferred::update(field, call, positions, values, combine) }?
        {
            return Ok(());
        }
        #[cfg(feature = "cuda")]
        if let Some(field) = S::as_device(self) {
            // SAFETY: `self` is borrowed mutably, and the positions are stored.
            let outcome = unsafe { super::device::update(field, positions, values, adds) };
            return outcome.map_err(Error::refusal);
        }
        let (mut distinct, mut slot_of) = (Vec::new(), HashMap::new());
        for position in positions {
            slot_of.entry(position.as_ref()).or_insert_with(|| {
                distinct.push(*position);
                distinct.len() - 1
            });
        }
        let mut updated = S::read_points(self, &distinct)?;
        for (position, &value) in positions.iter().zip(values) {
            let slot = &mut updated[slot_of[position.as_ref()]];
            *slot = combine(*slot, value);
        }
        S::write_points(self, &distinct, &updated)
    }

    fn require_stored(&self, positions: &[A::Position], call: &str) -> Result<(), Error> {
        let stored = self.layout().stored();
        let mut widened = positions.iter().map(|at| widen::<A, _>(at.as_ref(), 0));
        match widened.find(|&position| !stored.contains(position)) {
            None => Ok(()),
            Some(position) => {
                let cause = outside(A::INDICES, position, stored);
                Err(self.refuse(format!("{call}: {cause}")))
            }
        }
    }

    fn refuse(&self, message: String) -> Error {
        S::refuse(self, Error::refusal(message))
    }
}

fn sum<S: Ops>(a: S, b: S) -> S {
    match S::TYPE {
        ScalarType::Bool => S::or(a, b),
        _ => S::plus(a, b),
    }
}
