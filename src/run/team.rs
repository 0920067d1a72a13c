//! Shares independent tasks among the threads of the current rayon pool.
//!
//! Each thread starts on the same range of tasks in every call, and successive calls go through the
//! ranges in opposite directions. So a call begins with the data that the last one left in the caches.
//!
//! A thread that has finished takes tasks of the others. Where their data lies in another core's cache, that
//! can cost both more than the task, and so happen again in every call. A *patient* thread waits first,
//! unless it was no faster than memory, and so has little to lose.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::blocks::fence;
use super::crew::{spin_until, with_helpers};
use super::workspace::{TileLists, Workspace};
use crate::Error;

/// A backward call reverses so many parts of a range.
pub(super) const STRETCHES: i64 = 8;

thread_local! {
    static WENT_BACKWARD: Cell<bool> = const { Cell::new(true) };
}

/// How many tasks of one thread's range have been taken.
pub(super) type Taken = CachePadded<AtomicI64>;

#[derive(Clone, Copy)]
pub(super) struct Team {
    pub(super) threads: usize,
    pub(super) scratch_bytes: usize,
    /// A thread is patient if it does its own tasks in less than this.
    pub(super) patience: Duration,
    pub(super) turn: Turn,
}

/// What a backward call reverses in each thread's range.
#[derive(Clone, Copy)]
pub(super) enum Turn {
    /// Within one, it still follows memory upwards.
    Stretches,
    /// Only so many tasks at each end.
    Ends(i64),
}

impl Turn {
    /// The `number`th of `count` tasks in a backward call.
    fn task(self, number: i64, count: i64) -> i64 {
        match self {
            Self::Stretches => {
                let stretch = (count + STRETCHES - 1) / STRETCHES;
                (count - (number / stretch + 1) * stretch).max(0) + number % stretch
            }
            Self::Ends(end) if (end..count - end).contains(&number) => number,
            Self::Ends(_) => count - 1 - number,
        }
    }
}

impl Team {
    /// One whose threads never wait.
    pub(super) fn new(threads: usize, scratch_bytes: usize) -> Self {
        Self { threads, scratch_bytes, patience: Duration::ZERO, turn: Turn::Stretches }
    }

    /// Runs each of the tasks `0..count` once, or stops at an error. The caller works too, with
    /// `lists` and `scratch`; every other thread gets its own.
    pub(super) fn share_out(
        self,
        count: i64,
        lists: &mut TileLists,
        scratch: *mut u8,
        task: impl Fn(i64, &mut TileLists, *mut u8) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        let threads = self.threads.min(count as usize);
        if threads <= 1 {
            let outcome = (0..count).try_for_each(|number| task(number, lists, scratch));
            fence();
            return outcome;
        }
        let is_backward = !WENT_BACKWARD.replace(!WENT_BACKWARD.get());
        let turn = is_backward.then_some(self.turn);
        let mut taken = std::mem::take(&mut lists.taken);
        taken.clear();
        taken.resize_with(threads, Taken::default);
        let (counts, failure) = (&taken[..], CachePadded::new(OnceLock::new()));
        let first_error = &*failure;
        // Helpers read it all at once, and apart from what the caller keeps changing on its stack.
        let work =
            CachePadded::new(move |place: usize, lists: &mut TileLists, scratch: *mut u8| {
                let numbers = take(counts, count, place, turn, self.patience);
                for number in numbers.take_while(|_| first_error.get().is_none()) {
                    if let Err(error) = task(number, lists, scratch) {
                        first_error.get_or_init(|| error);
                    }
                }
                fence();
            });
        let work = &*work;
        // Without memory for a further thread, the others do its share.
        let help = move |place: usize, workspace: &mut Workspace| {
            if let Some(scratch) = workspace.reserve(self.scratch_bytes) {
                work(place, &mut workspace.lists, scratch);
            }
        };
        with_helpers(threads - 1, &help, || work(0, lists, scratch));
        lists.taken = taken;
        failure.into_inner().into_inner().map_or(Ok(()), Err)
    }
}

/// Runs each of the tasks `0..count` once. It is for light work between calls, and so leaves the next
/// call its direction.
pub(crate) fn for_each_task(count: usize, task: &(dyn Fn(usize) + Sync)) {
    let taken =
        Vec::from_iter((0..rayon::current_num_threads().min(count)).map(|_| Taken::default()));
    let work = |place| {
        take(&taken, count as i64, place, None, Duration::ZERO).for_each(|n| task(n as usize))
    };
    with_helpers(taken.len().saturating_sub(1), &|place, _| work(place), || work(0));
}

/// The tasks that the thread at `place` gets: those of its own range, and then what the others leave.
fn take(
    taken: &[Taken],
    count: i64,
    place: usize,
    turn: Option<Turn>,
    patience: Duration,
) -> impl Iterator<Item = i64> {
    let (threads, began, mut deadline) =
        (taken.len(), (!patience.is_zero()).then(Instant::now), None);
    (place..place + threads).map(move |owner| owner % threads).flat_map(move |owner| {
        let [start, end] = [owner, owner + 1].map(|owner| count * owner as i64 / threads as i64);
        let (taken, len) = (&taken[owner], end - start);
        if let Some(began) = began.filter(|_| owner != place % threads) {
            let deadline =
                *deadline.get_or_insert_with(|| Instant::now() + wait(began.elapsed(), patience));
            // It does not wait for a thread that may never come.
            let is_at_work = || (1..len).contains(&taken.load(Relaxed));
            while Instant::now() < deadline && !spin_until(|| !is_at_work()) {}
        }
        std::iter::from_fn(move || {
            let number = taken.try_update(Relaxed, Relaxed, |n| (n < len).then_some(n + 1)).ok()?;
            Some(start + turn.map_or(number, |turn| turn.task(number, len)))
        })
    })
}

/// How long a thread waits before it takes another's tasks.
fn wait(worked: Duration, patience: Duration) -> Duration {
    if worked < patience { worked } else { Duration::ZERO }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    /// The order in which a caller takes five tasks, when its helper never comes.
    fn order() -> Vec<i64> {
        let (team, order) =
            (Team { patience: Duration::MAX, ..Team::new(2, 0) }, Mutex::new(Vec::new()));
        let note = |number, _: &mut _, _| {
            order.lock().unwrap().push(number);
            Ok(())
        };
        team.share_out(5, &mut TileLists::default(), std::ptr::null_mut(), note).unwrap();
        order.into_inner().unwrap()
    }

    #[test]
    fn a_patient_thread_waits_as_long_as_it_has_worked_and_then_takes_the_rest() {
        let (taken, work) = ([0, 1].map(|n| Taken::new(n.into())), Duration::from_millis(5));
        let (began, mut tasks) = (Instant::now(), take(&taken, 6, 0, None, Duration::MAX));
        assert!(tasks.by_ref().take(3).eq(0..3));
        std::thread::sleep(work);
        assert!(tasks.eq(4..6) && began.elapsed() >= 2 * work);
    }

    #[test]
    fn a_thread_waits_as_long_as_it_has_worked_only_if_that_was_quick() {
        let [short, long] = [1, 9].map(Duration::from_millis);
        assert_eq!([wait(short, long), wait(long, short)], [short, Duration::ZERO]);
    }

    #[test]
    fn a_backward_call_takes_each_task_once() {
        for (turn, count) in (1..100).flat_map(|n| [(Turn::Stretches, n), (Turn::Ends(2), n)]) {
            let mut taken = Vec::from_iter((0..count).map(|number| turn.task(number, count)));
            taken.sort_unstable();
            assert!(taken.into_iter().eq(0..count));
        }
    }

    #[test]
    fn a_turn_of_the_ends_leaves_the_middle_in_order() {
        assert!((0..7).map(|number| Turn::Ends(2).task(number, 7)).eq([6, 5, 2, 3, 4, 1, 0]));
    }

    #[test]
    fn a_thread_takes_its_own_range_first_and_turns_round_between_calls() {
        let busy = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        assert_eq!(busy.install(|| [order(), order()]), [[0, 1, 2, 3, 4], [1, 0, 4, 3, 2]]);
    }
}
