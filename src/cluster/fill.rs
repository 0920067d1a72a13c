//! Boundary fills of split fields. The outer processes own the halo, and fill it.

use stencil_core::geometry::{Axis, Block, Interval};
use stencil_core::scalar::{Op, Ops, ScalarType, Value};

use super::ghosts::{Expected, trade};
use super::group::FirstError;
use super::handle::Handle;
use super::local::Local;
use super::network::Mail;
use super::space::Split;
use super::transfer::words;
use crate::boundary::{Faces, Pattern, Rule};
use crate::{Axes, Element, Error, FieldRef};

const NAME: &str = "a boundary fill";

pub(super) fn fill_halo<T: Element, A: Axes, S: Local>(
    field: &mut FieldRef<T, A, Split<S>>,
    faces: Faces,
    rule: Rule<T>,
) -> Result<(), Error> {
    let (field, mut error) = (Handle::of(field), FirstError::default());
    let (pattern, value) = match rule {
        Rule::Constant(value) => (None, Some(value)),
        Rule::Copy(pattern) => (Some(pattern), None),
        Rule::Signed(pattern, sign) => (Some(pattern), Some(sign)),
    };
    field.group().begin(NAME, (field, faces, pattern, words(value.as_slice())))?;
    for axis in Axis::ALL.into_iter().filter(|&axis| field.layout.below[axis] > 0) {
        let filler = Filler { field, axis, pattern, value };
        let (mut here, mut runs) = ([false; 2], Vec::new());
        for side in (0..2).filter(|&side| faces[axis][side]) {
            let (halo, own) = (filler.halo(side), field.group().network.rank);
            let of_side = filler.runs(halo);
            let holder = filler.holder(halo.start);
            let is_within = |run: &Run| run.sender == holder && run.receiver == holder;
            match pattern.is_some() && of_side.iter().all(is_within) {
                true => here[side] = holder == own,
                false => runs.extend(of_side),
            }
            field.invalidate::<T>(&field.stored().with(axis, halo));
        }
        if pattern.is_none() {
            runs.retain(|run| run.receiver == field.group().network.rank);
            // SAFETY: these are the field's types, and it is borrowed mutably.
            runs.iter()
                .for_each(|run| error.attempt(|| unsafe { filler.set::<A, S>(run.target, rule) }));
            continue;
        }
        // SAFETY: as above.
        unsafe {
            error.attempt(|| filler.fill_here::<A, S>(here, rule));
            error.note(filler.deliver(&runs));
        }
    }
    field.group().network.conclude(NAME, error.outcome())
}

/// Fills along one axis, among the processes that differ only along it.
struct Filler<'a, T> {
    field: Handle<'a>,
    axis: Axis,
    pattern: Option<Pattern>,
    /// The constant, or the sign.
    value: Option<T>,
}

/// Positions in the halo that take those from `source` on, in the same order.
struct Run {
    target: Interval,
    source: i64,
    is_reversed: bool,
    sender: usize,
    receiver: usize,
}

impl<T: Element> Filler<'_, T> {
    fn halo(&self, side: usize) -> Interval {
        let (stored, interior) = (self.field.stored()[self.axis], self.field.interior()[self.axis]);
        [Interval::new(stored.start, 0), Interval::new(interior.end, stored.end)][side]
    }

    fn holder(&self, position: i64) -> usize {
        let (group, axis) = (self.field.group(), self.axis);
        let number = group.cuts.number(axis, position + self.field.window.offset[axis]);
        group.cuts.moved(group.network.rank, axis, number)
    }

    fn runs(&self, halo: Interval) -> Vec<Run> {
        let (mut runs, size) = (Vec::<Run>::new(), self.field.layout.shape[self.axis] as isize);
        for at in halo.start..halo.end {
            let found = self.pattern.map(|pattern| pattern.source(at as isize, size));
            let (source, is_reversed) =
                found.map_or((at, false), |(source, is)| (source as i64, is));
            let (sender, receiver) = (self.holder(source), self.holder(at));
            match runs.last_mut() {
                Some(run)
                    if (run.sender, run.receiver, run.is_reversed)
                        == (sender, receiver, is_reversed)
                        && run.source + run.target.len() == source =>
                {
                    run.target.end += 1;
                }
                _ => runs.push(Run {
                    target: Interval::point(at),
                    source,
                    is_reversed,
                    sender,
                    receiver,
                }),
            }
        }
        runs
    }

    /// The process's own points across the axis, at these positions along it.
    fn across(&self, along: Interval) -> Block {
        self.field.own().with(self.axis, along)
    }

    /// Has the local space fill the sides for which this process has the sources too.
    ///
    /// # Safety
    /// `A` and `S` are the field's, which is borrowed mutably.
    unsafe fn fill_here<A: Axes, S: Local>(
        &self,
        sides: [bool; 2],
        rule: Rule<T>,
    ) -> Result<(), Error> {
        let interior = self.field.own()[self.axis].intersect(self.field.interior()[self.axis]);
        // SAFETY: the caller's promise.
        unsafe {
            self.fill_around::<A, S>(interior, self.field.layout.below[self.axis], sides, rule)
        }
    }

    /// Sets positions of the process's own to a constant, as the halo after an empty interior.
    ///
    /// # Safety
    /// As for [`Self::fill_here`].
    unsafe fn set<A: Axes, S: Local>(&self, target: Interval, rule: Rule<T>) -> Result<(), Error> {
        let is_low = target.start < 0;
        let edge = if is_low { target.end } else { target.start };
        // SAFETY: the caller's promise.
        unsafe {
            self.fill_around::<A, S>(
                Interval::new(edge, edge),
                target.len() as usize,
                [is_low, !is_low],
                rule,
            )
        }
    }

    /// # Safety
    /// As for [`Self::fill_here`].
    unsafe fn fill_around<A: Axes, S: Local>(
        &self,
        interior: Interval,
        width: usize,
        sides: [bool; 2],
        rule: Rule<T>,
    ) -> Result<(), Error> {
        let stored =
            self.across(Interval::new(interior.start - width as i64, interior.end + width as i64));
        if sides == [false; 2] || stored.is_empty() {
            return Ok(());
        }
        let (mut halo, mut faces) = ([0; 3], Faces::default());
        (halo[self.axis], faces[self.axis]) = (width, sides);
        self.field.part.reserve(&self.field.in_part(&stored))?;
        // SAFETY: the caller's promise, and the part now holds the view's points.
        let mut view = unsafe { self.field.view::<T, A, S>(&self.across(interior), halo) };
        S::fill_halo(&mut view, faces, rule)
    }

    /// Copies runs through the host, with one message between any two processes.
    ///
    /// # Safety
    /// The field is borrowed mutably.
    unsafe fn deliver(&self, runs: &[Run]) -> Result<(), Error> {
        let (network, mut error) = (&self.field.group().network, FirstError::default());
        let array = |component| self.field.array().moved([0; 3], component);
        let (mut outgoing, mut expected) = (Mail::new(), Expected::new());
        for run in runs.iter().filter(|run| !self.across(run.target).is_empty()) {
            for component in 0..T::COMPONENTS {
                if run.sender == network.rank {
                    let message = outgoing.entry(run.receiver).or_insert_with(|| network.buffer());
                    let (start, source) =
                        (message.len(), run.target.shift(run.source - run.target.start));
                    // SAFETY: the points are the process's own.
                    error.note(unsafe { array(component).read(&self.across(source), message) });
                    if let Some(sign) = self.value.filter(|_| run.is_reversed) {
                        multiply(&mut message[start..], sign.components()[component]);
                    }
                }
                if run.receiver == network.rank {
                    expected
                        .entry(run.sender)
                        .or_default()
                        .push((array(component), self.across(run.target)));
                }
            }
        }
        // SAFETY: the caller's promise; the points are the process's own, and each sender has
        // packed as many of the same field.
        error.note(unsafe { trade(network, outgoing, &expected, |_| Ok(())) });
        error.outcome()
    }
}

fn multiply<S: Ops>(bytes: &mut [u8], sign: S) {
    let op = if S::TYPE == ScalarType::Bool { Op::And } else { Op::Mul };
    for scalar in bytes.chunks_exact_mut(size_of::<S>()) {
        Value::apply(op, &[Value::new(sign), Value::from_bytes(S::TYPE, scalar)]).to_bytes(scalar);
    }
}
