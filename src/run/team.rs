//! Shares independent tasks among the threads of the current rayon pool.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, Ordering};

use super::blocks::fence;
use super::crew::with_helpers;
use super::workspace::{TileLists, Workspace};
use crate::Error;

/// Each thread takes tasks about this many times.
const BATCHES_PER_THREAD: i64 = 16;

#[derive(Clone, Copy)]
pub(super) struct Team {
    pub(super) threads: usize,
    pub(super) scratch_bytes: usize,
}

impl Team {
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
        let batch = (count / (BATCHES_PER_THREAD * threads as i64)).max(1);
        let (next, failure) = (AtomicI64::new(0), OnceLock::new());
        let work = |lists: &mut TileLists, scratch: *mut u8| {
            let batches = std::iter::repeat_with(|| next.fetch_add(batch, Ordering::Relaxed));
            let numbers = batches.flat_map(|first| first..first + batch);
            for number in numbers.take_while(|&number| number < count && failure.get().is_none()) {
                if let Err(error) = task(number, lists, scratch) {
                    failure.get_or_init(|| error);
                }
            }
            fence();
        };
        // Without memory for a further thread, the others do its share.
        let help = || {
            if let Some(mut workspace) = Workspace::take(self.scratch_bytes) {
                let scratch = workspace.start();
                work(&mut workspace.lists, scratch);
                workspace.give_back();
            }
        };
        with_helpers(threads - 1, &help, || work(lists, scratch));
        failure.into_inner().map_or(Ok(()), Err)
    }
}
