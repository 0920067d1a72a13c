//! The work that this thread's program has put off, and the program's handle on it.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::joint::Offer;
use super::passes::for_each_pass;
use super::unit::{PointWork, Unit, Work};
use super::{report, wavefront, work};
use crate::field::Memory;
use crate::run::Tuning;
use crate::run::call::{Arguments, Compiled};
use crate::run::isa::Isa;
use crate::run::kernel::Buffer;
use crate::run::plan::Plan;
use crate::{Error, RawField};

/// The queue is run when it has this many units.
const MOST_UNITS: usize = 512;
/// A call with larger tables is run at once, as they would have to be copied.
const MOST_TABLE_BYTES: usize = 1 << 16;

thread_local! {
    /// For the call that is about to be made, if it may be put off.
    static INVITED: Cell<Option<Invitation>> = const { Cell::new(None) };
    static HAS_WORK: Cell<bool> = const { Cell::new(false) };
    static QUEUE: RefCell<Queue> = RefCell::default();
}

#[derive(Clone, Copy)]
struct Invitation {
    line: u32,
    has_work_fields: bool,
}

#[derive(Default)]
struct Queue {
    units: Vec<Unit>,
    /// The memory of fields that were dropped since the first unit was queued.
    dropped: Vec<Memory>,
    /// The components of traces that queued work writes, each with the sample.
    recorded: Vec<(usize, usize)>,
    /// The stencils that may stand for some of the queued calls.
    joints: Vec<Compiled>,
    can_fault: bool,
    /// The line of the call that is being queued.
    line: u32,
}

#[inline]
pub(crate) fn has_deferred_work() -> bool {
    HAS_WORK.get()
}

pub(crate) fn keep_alive(memory: Memory) {
    QUEUE.with_borrow_mut(|queue| queue.dropped.push(memory));
}

fn tuning() -> Tuning {
    Tuning::current(rayon::current_num_threads())
}

/// Runs all queued work. `why` ends the sentence "the queue ran, as ..".
fn finish_queued(why: impl FnOnce() -> String) -> Result<(), Error> {
    if !HAS_WORK.replace(false) {
        return Ok(());
    }
    // While it waits for others, this thread may start another program, which finds no queue.
    let Queue { units, dropped, joints, .. } = QUEUE.take();
    #[cfg(feature = "cuda")]
    crate::run::device::settle()?;
    let tuning = tuning();
    let units = work::elide_dropped(units, &dropped, &joints, &tuning);
    // SAFETY: a queued field is still borrowed by the program or is in `dropped`, and the program has
    // run no code since that could touch it.
    for_each_pass(units, &tuning, |pass| unsafe { wavefront::run(pass, &tuning) })?;
    report::note(|| format!("the calls above were completed, as {}", why()));
    Ok(())
}

/// Whether the program has invited this call, and can wait for it. If not, nothing is queued.
#[inline]
pub(crate) fn may_defer<'a>(
    fields: impl IntoIterator<Item = &'a RawField> + Clone,
) -> Result<bool, Error> {
    match INVITED.take() {
        None => Ok(false),
        Some(invitation) => accept_invitation(invitation, &mut fields.into_iter(), None),
    }
}

/// The line of this call, if the program has invited it.
#[cfg(feature = "cuda")]
pub(in crate::run) fn take_invitation() -> Option<u32> {
    INVITED.take().map(|invitation| invitation.line)
}

/// Has the program settle the GPU's calls when it runs the queue.
#[cfg(feature = "cuda")]
pub(in crate::run) fn defer_to_device(can_fault: bool) {
    QUEUE.with_borrow_mut(|queue| queue.can_fault |= can_fault);
    HAS_WORK.set(true);
}

fn accept_invitation(
    Invitation { line, has_work_fields }: Invitation,
    fields: &mut dyn Iterator<Item = &RawField>,
    obstacle: Option<&str>,
) -> Result<bool, Error> {
    let (is_owned, points) = fields.fold((true, 0), |(is_owned, points), field| {
        (is_owned && field.is_owned, points + field.layout.shape.iter().product::<usize>() as i64)
    });
    // In a near cache only work fields gain by the queue, and it would slow such short calls.
    let Tuning { core_cache, last_cache, is_last_cache_near, tile, .. } = tuning();
    let near =
        if is_last_cache_near && !has_work_fields && tile.is_none() { last_cache / 8 } else { 0 };
    let is_small = points.saturating_mul(size_of::<f64>() as i64) <= core_cache.max(near);
    let obstacle = obstacle
        .or((!is_owned).then_some("has a view, which cannot be kept"))
        .or((is_small && !HAS_WORK.get()).then_some("has too few points to gain by waiting"))
        .or(cfg!(feature = "checks").then_some("is made under the `checks` feature"));
    if let Some(obstacle) = obstacle {
        finish_queued(|| format!("line {line} cannot wait"))?;
        report::note(|| format!("line {line} ran by itself, as it {obstacle}"));
        return Ok(false);
    }
    // Dropped fields must not pile up.
    if QUEUE.with_borrow(|queue| !queue.dropped.is_empty() || queue.units.len() >= MOST_UNITS) {
        finish_queued(|| format!("the queue was full or held a dropped field at line {line}"))?;
    }
    QUEUE.with_borrow_mut(|queue| queue.line = line);
    Ok(true)
}

/// What a program does with a call.
pub(in crate::run) enum Deferral {
    /// The call runs by itself, and nothing is queued.
    None,
    Whole,
    /// The call cannot wait, but its first phase can run with the queue.
    Joins(Box<FirstPhase>),
}

pub(in crate::run) struct FirstPhase(Unit, &'static str);

impl FirstPhase {
    /// Runs the queue with this phase at its end.
    ///
    /// # Safety
    /// `buffers` are the call's, with the origins of all but the private ones.
    pub(in crate::run) unsafe fn run(self, buffers: &[Buffer]) -> Result<(), Error> {
        let Self(mut unit, obstacle) = self;
        if let Work::Phase(phase) = &mut unit.work {
            buffers.clone_into(&mut phase.buffers);
        }
        let line = unit.line;
        push(unit, None)?;
        finish_queued(|| format!("line {line} {obstacle}"))
    }
}

/// # Safety
/// As for `call`, and the plan is for these arguments.
#[inline]
pub(in crate::run) unsafe fn defer_call(
    compiled: Compiled,
    plan: &Arc<Plan>,
    isa: Isa,
    arguments: &Arguments<'_>,
) -> Result<Deferral, Error> {
    let Some(invitation) = INVITED.take() else { return Ok(Deferral::None) };
    let table_bytes: usize = arguments.tables.iter().map(|table| table.bytes()).sum();
    let haste = None.or((!arguments.results.is_empty()).then_some("returns a value")).or((plan
        .storage
        .shared_bytes
        > 0)
    .then_some("needs a whole temporary"));
    let can_join = HAS_WORK.get()
        && plan.storage.padded.is_empty()
        && plan.windows.iter().all(|window| window.phase > 0)
        && plan.tilings.first().is_some_and(|tiling| !tiling.area.is_empty());
    let obstacle = haste
        .filter(|_| !can_join)
        .or((table_bytes > MOST_TABLE_BYTES).then_some("has large tables"));
    if !accept_invitation(invitation, &mut arguments.fields.iter().flatten(), obstacle)? {
        return Ok(Deferral::None);
    }
    // SAFETY: the caller's promise.
    let mut units = unsafe { Unit::of_call(compiled, plan, isa, arguments, invitation.line) };
    match haste {
        Some(haste) => Ok(Deferral::Joins(Box::new(FirstPhase(units.swap_remove(0), haste)))),
        None => units.into_iter().try_for_each(|unit| push(unit, None)).map(|()| Deferral::Whole),
    }
}

/// Queues work that [`may_defer`] has accepted.
pub(crate) fn defer(
    PointWork { name, splits, area, touches, records, run }: PointWork,
) -> Result<(), Error> {
    let line = QUEUE.with_borrow(|queue| queue.line);
    push(
        Unit { name, line, splits, area, shortest: [1; 3], touches, work: Work::Points(run) },
        records,
    )
}

fn push(unit: Unit, records: Option<(Vec<usize>, usize)>) -> Result<(), Error> {
    let (traces, sample) = records.unwrap_or_default();
    // Traces are not written at the positions of a tile, so nothing else in the queue may use them.
    let clashes = QUEUE.with_borrow(|queue| {
        let is_recorded = |memory| queue.recorded.iter().any(|&(trace, _)| trace == memory);
        let is_touched = |memory| {
            queue.units.iter().flat_map(|unit| &unit.touches).any(|touch| touch.memory == memory)
        };
        unit.touches.iter().any(|touch| is_recorded(touch.memory))
            || traces.iter().any(|&trace| {
                queue.recorded.contains(&(trace, sample))
                    || !is_recorded(trace) && is_touched(trace)
            })
    });
    if clashes {
        finish_queued(|| format!("line {} uses traces that are being recorded", unit.line))?;
    }
    QUEUE.with_borrow_mut(|queue| {
        queue.recorded.extend(traces.into_iter().map(|trace| (trace, sample)));
        queue.can_fault |= matches!(&unit.work, Work::Phase(phase) if phase.call.can_fault());
        queue.units.push(unit);
    });
    HAS_WORK.set(true);
    Ok(())
}

/// One run of a program that returns an `R`. Its methods give `Some` to return a fault.
pub struct Program<R> {
    /// Without it no fault could be returned, so nothing is put off.
    fail: Option<fn(Error) -> R>,
    has_work_fields: bool,
    /// A fault found where the program could not return.
    fault: Cell<Option<Error>>,
}

impl<R> Program<R> {
    #[inline]
    pub fn run(
        fail: Option<fn(Error) -> R>,
        has_work_fields: bool,
        body: impl FnOnce(&Self) -> R,
    ) -> R {
        let program = Self { fail, has_work_fields, fault: Cell::new(None) };
        let result = body(&program);
        program.returned().unwrap_or(result)
    }

    /// Comes before a call. Until [`Self::end_call`], the first stencil or fill may be put off.
    ///
    /// # Safety
    /// If `is_inert`, that call is all that runs until then. A [`Self::guard`] is alive that is
    /// dropped before the borrows of the call's fields can end, and until the queue is run, the
    /// thread runs no code that could touch a field, other than through this type.
    #[inline]
    pub unsafe fn begin_call(&self, is_inert: bool, line: u32) -> Option<R> {
        let returned = self.before(is_inert, line);
        let invitation = Invitation { line, has_work_fields: self.has_work_fields };
        INVITED.set((is_inert && returned.is_none() && self.fail.is_some()).then_some(invitation));
        returned
    }

    #[inline]
    pub fn end_call<T>(&self, outcome: T) -> T {
        INVITED.set(None);
        outcome
    }

    /// Comes after the last call of a run that was compiled as one stencil.
    ///
    /// # Safety
    /// The offer is the macro's, and so computes what its parts do.
    pub unsafe fn offer(&self, offer: Offer, line: u32) {
        QUEUE.with_borrow_mut(|Queue { units, joints, .. }| match offer {
            _ if units.is_empty() => {}
            Err(reason) => report::note(|| {
                format!("the calls up to line {line} were not compiled as one stencil, as {reason}")
            }),
            Ok(offered) => {
                for joint in offered.iter().map(|compiled| compiled()) {
                    if !joints.iter().any(|known| std::ptr::eq(known.table(), joint.table())) {
                        joints.push(joint);
                    }
                }
            }
        });
    }

    /// Comes before other code, which is inert if it cannot touch a field.
    #[inline]
    pub fn before(&self, is_inert: bool, line: u32) -> Option<R> {
        if !is_inert && HAS_WORK.get() {
            self.finish(|| format!("line {line} is other code"));
        }
        self.returned()
    }

    /// Comes before a field is made, so that it can have the memory of those that were dropped.
    pub fn release_dropped(&self, line: u32) {
        if HAS_WORK.get() && QUEUE.with_borrow(|queue| !queue.dropped.is_empty()) {
            self.finish(|| format!("line {line} makes a field, and the queue held a dropped one"));
        }
    }

    /// Otherwise a change that the program's caller can see must wait, as a fault would prevent it.
    #[inline]
    pub fn cannot_fault(&self) -> bool {
        !(HAS_WORK.get() && QUEUE.with_borrow(|queue| queue.can_fault))
    }

    /// Runs the queue when dropped, unless what is dropped after it is inert.
    #[inline]
    pub fn guard(&self, is_inert: bool, line: u32) -> Guard<'_, R> {
        Guard((!is_inert).then_some(self), line)
    }

    fn finish(&self, why: impl FnOnce() -> String) {
        INVITED.set(None);
        if let Err(fault) = finish_queued(why) {
            self.fault.set(self.fault.take().or(Some(fault)));
        }
    }

    #[inline]
    fn returned(&self) -> Option<R> {
        self.fault.take().zip(self.fail).map(|(fault, fail)| fail(fault))
    }
}

pub struct Guard<'a, R>(Option<&'a Program<R>>, u32);

impl<R> Drop for Guard<'_, R> {
    #[inline]
    fn drop(&mut self) {
        if let Some(program) = self.0 {
            program.finish(|| format!("the scope that starts at line {} ended", self.1));
        }
    }
}
