//! Scratch memory, kept between calls so that steady ones allocate nothing.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use stencil_core::geometry::Block;

use super::kernel::Buffer;
use super::pieces::Piece;
use super::team::Taken;
use crate::Error;
use crate::field::Memory;

/// A thread that waits inside a call may take up another, so these cannot be thread-local.
static CALLERS: Mutex<Vec<Workspace>> = Mutex::new(Vec::new());
/// Apart, as a helper keeps its own from call to call, and would hoard a caller's large one.
static HELPERS: Mutex<Vec<Workspace>> = Mutex::new(Vec::new());

#[derive(Default)]
pub(super) struct Workspace {
    memory: Option<Memory>,
    /// With the origins of all but the private ones.
    pub(super) buffers: Vec<Buffer>,
    pub(super) lists: TileLists,
}

/// What is worked out anew for each tile or phase.
#[derive(Default)]
pub(super) struct TileLists {
    pub(super) buffers: Vec<Buffer>,
    /// With the temporaries of a window moved.
    pub(super) moved: Vec<Buffer>,
    pub(super) pieces: Vec<Piece>,
    /// For each stage, its part of `pieces`, and the least block that holds those.
    pub(super) ranges: Vec<(Range<usize>, Block)>,
    /// With the stores that a trial asks for.
    pub(super) on_trial: Vec<Buffer>,
    /// The caller's has one for each thread.
    pub(super) taken: Vec<Taken>,
}

impl Workspace {
    /// One whose memory has `bytes`, for the thread that calls a stencil.
    pub(super) fn take_for(stencil: &str, bytes: usize) -> Result<Self, Error> {
        let mut workspace = {
            let mut pool = lock(&CALLERS);
            let fit = |index: &usize| {
                (pool[*index].bytes() < bytes, pool[*index].bytes().abs_diff(bytes))
            };
            let best = (0..pool.len()).rev().min_by_key(fit);
            best.map(|index| pool.swap_remove(index)).unwrap_or_default()
        };
        let refusal = || {
            Error::refusal(format!(
                "{stencil}: there is no memory for {bytes} bytes of temporaries"
            ))
        };
        workspace.reserve(bytes).ok_or_else(refusal)?;
        Ok(workspace)
    }

    pub(super) fn give_back(self) {
        lock(&CALLERS).push(self);
    }

    pub(super) fn lend_to_helper(help: impl FnOnce(&mut Self)) {
        let mut workspace = lock(&HELPERS).pop().unwrap_or_default();
        help(&mut workspace);
        lock(&HELPERS).push(workspace);
    }

    /// The start of `bytes` initialised bytes, of any value. `None` if there is no memory.
    pub(super) fn reserve(&mut self, bytes: usize) -> Option<*mut u8> {
        if self.bytes() < bytes {
            self.memory = None;
            self.memory = Some(Memory::try_zeroed(bytes)?);
        }
        Some(self.start())
    }

    /// Starts on a cache line.
    pub(super) fn start(&self) -> *mut u8 {
        self.memory.as_ref().map_or(std::ptr::null_mut(), Memory::as_ptr)
    }

    fn bytes(&self) -> usize {
        self.memory.as_ref().map_or(0, Memory::len)
    }
}

fn lock(pool: &Mutex<Vec<Workspace>>) -> MutexGuard<'_, Vec<Workspace>> {
    pool.lock().unwrap_or_else(PoisonError::into_inner)
}
