//! Borrows threads of the current rayon pool, and keeps them for the next call.
//!
//! A worker of rayon's sleeps within microseconds. Waking it can take longer than a whole call, and a
//! virtual machine may put it on its waker's core. So helpers linger, and watch their caller's board.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::workspace::Workspace;

/// How long after a call its helpers stay. Other work in the pool may wait this long for them.
const LINGER: Duration = Duration::from_micros(200);
/// How long a helper waits for the others to finish a call.
const PATIENCE: Duration = Duration::from_millis(20);
/// Some microseconds, which outlasts the gap between two calls. A yield takes up to one.
const SPINS_PER_YIELD: usize = 256;
/// The end of a call that is running.
const NEVER: u64 = u64::MAX;

thread_local! {
    /// A thread's current pool never changes, so neither does that of its helpers.
    static BOARD: Arc<Board> = Arc::new(Board::new());
}

/// It is given the helper's place, a number from 1, and its workspace. Both stay the same while the helper lingers.
type Job<'a> = &'a (dyn Fn(usize, &mut Workspace) + Sync);

/// What a waiting thread watches has its cache line to itself, as a miss between cores can take 0.2 us.
struct Board {
    /// It is alive from when a seat is taken until that helper has `finished`.
    job: AtomicPtr<Job<'static>>,
    /// How many more helpers may start on the job.
    seats: AtomicUsize,
    finished: CachePadded<AtomicUsize>,
    /// The helpers that watch the board, or are on their way.
    helpers: AtomicUsize,
    /// When the last call ended, in nanoseconds from `epoch`.
    ended: CachePadded<AtomicU64>,
    epoch: Instant,
    panic: CachePadded<Mutex<Option<Box<dyn Any + Send>>>>,
}

/// Runs `own`, and meanwhile `job` up to `helpers` times on other threads.
pub(super) fn with_helpers(helpers: usize, job: Job<'_>, own: impl FnOnce()) {
    // A thread that is ending has no board any more, and one within a call has none to spare.
    let free = BOARD.try_with(Arc::clone).ok().filter(|board| board.ended.load(Relaxed) != NEVER);
    let Some(board) = free else { return own() };
    board.job.store((&raw const job).cast_mut().cast(), Relaxed);
    board.finished.store(0, Relaxed);
    board.ended.store(NEVER, Relaxed);
    board.seats.store(helpers, SeqCst);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        for _ in board.helpers.load(SeqCst)..helpers {
            let (place, board) = (board.helpers.fetch_add(1, SeqCst) + 1, board.clone());
            rayon::spawn(move || board.help(place));
        }
        own();
    }));
    let seated = helpers - board.seats.swap(0, SeqCst);
    while !spin_until(|| board.finished.load(SeqCst) == seated) {}
    board.ended.store(board.now(), Relaxed);
    let theirs = board.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
    if let Some(panic) = outcome.err().or(theirs) {
        resume_unwind(panic);
    }
}

/// Gives up soon, after letting another thread have the core.
pub(super) fn spin_until(is_ready: impl Fn() -> bool) -> bool {
    for _ in 0..SPINS_PER_YIELD {
        if is_ready() {
            return true;
        }
        std::hint::spin_loop();
    }
    std::thread::yield_now();
    false
}

impl Board {
    fn new() -> Self {
        Self {
            job: AtomicPtr::default(),
            seats: AtomicUsize::new(0),
            finished: CachePadded::default(),
            helpers: AtomicUsize::new(0),
            ended: CachePadded::default(),
            epoch: Instant::now(),
            panic: CachePadded::default(),
        }
    }

    fn now(&self) -> u64 {
        self.epoch.elapsed().as_nanos() as u64
    }

    fn help(&self, place: usize) {
        loop {
            Workspace::lend_to_helper(|workspace| {
                while self.wait_for_seat() {
                    self.take_seat(place, workspace);
                }
            });
            self.helpers.fetch_sub(1, SeqCst);
            // A call that started just now has counted on this helper.
            if self.seats.load(SeqCst) == 0 {
                return;
            }
            self.helpers.fetch_add(1, SeqCst);
        }
    }

    fn wait_for_seat(&self) -> bool {
        let start = Instant::now();
        while !spin_until(|| self.seats.load(Relaxed) > 0) {
            let idle = Duration::from_nanos(self.now().saturating_sub(self.ended.load(Relaxed)));
            if idle > LINGER || start.elapsed() > PATIENCE {
                return false;
            }
        }
        true
    }

    fn take_seat(&self, place: usize, workspace: &mut Workspace) {
        if self.seats.try_update(SeqCst, SeqCst, |seats| seats.checked_sub(1)).is_ok() {
            // SAFETY: the job was posted before its seats, and its caller waits for all who took one.
            let job = unsafe { *self.job.load(Relaxed) };
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| job(place, workspace))) {
                *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
            }
            self.finished.fetch_add(1, SeqCst);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    fn on_threads(threads: usize, test: impl FnOnce() + Send) {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(test);
    }

    #[test]
    fn every_call_gets_its_helpers_and_outlasts_them() {
        on_threads(3, || {
            for pause in 0..60 {
                let (all, done) = (Barrier::new(3), AtomicUsize::new(0));
                let job = || {
                    all.wait();
                    done.fetch_add(1, SeqCst);
                };
                with_helpers(2, &|_, _| job(), job);
                assert_eq!(done.into_inner(), 3);
                std::thread::sleep(LINGER * pause / 30);
            }
        });
    }

    #[test]
    fn a_call_does_not_wait_for_a_busy_pool() {
        let runs = AtomicUsize::new(0);
        on_threads(1, || {
            with_helpers(1, &|_, _| _ = runs.fetch_add(10, SeqCst), || {
                _ = runs.fetch_add(1, SeqCst)
            })
        });
        assert_eq!(runs.into_inner(), 1);
    }

    #[test]
    fn a_call_within_a_call_runs_alone_and_leaves_the_outer_one_its_helpers() {
        let (both, inner) = (Barrier::new(2), AtomicUsize::new(0));
        let own = || {
            with_helpers(2, &|_, _| _ = inner.fetch_add(10, SeqCst), || {
                _ = inner.fetch_add(1, SeqCst)
            });
            both.wait();
        };
        on_threads(3, || with_helpers(1, &|_, _| _ = both.wait(), own));
        assert_eq!(inner.into_inner(), 1);
    }

    #[test]
    #[should_panic(expected = "on a helper")]
    fn a_panic_reaches_the_caller() {
        let both = Barrier::new(2);
        let job = |_, _: &mut _| {
            both.wait();
            panic!("on a helper");
        };
        on_threads(2, || with_helpers(1, &job, || _ = both.wait()));
    }
}
