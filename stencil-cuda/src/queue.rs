//! Memory on the card, and the work that is queued on it.

use std::sync::MutexGuard;

use cust::error::CudaError;
use cust::memory::{DevicePointer, cuda_free, cuda_malloc, mem_get_info};

use crate::driver::{self, check, describe};
use crate::{Card, Kernel, Result};

/// Growing the reserve waits for the card, which short lists of points should not make it do.
const LEAST_RESERVE: usize = 1 << 14;

/// Bytes on the card, which start on a cache line.
pub struct Allocation {
    card: &'static Card,
    address: u64,
    len: usize,
}

impl Allocation {
    fn new(card: &'static Card, len: usize) -> Result<Self> {
        // SAFETY: nothing reads the memory here.
        let address = match unsafe { cuda_malloc::<u8>(len.max(1)) } {
            Ok(pointer) => pointer.as_raw(),
            Err(error) => {
                let free = mem_get_info().ok().filter(|_| error == CudaError::OutOfMemory);
                let free = free.map(|(free, all)| format!(", with {free} of {all} free"));
                let action = format!("allocate {len} bytes{}", free.unwrap_or_default());
                return Err(describe(error, &action));
            }
        };
        Ok(Self { card, address, len })
    }

    /// Where the bytes start.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// How many there are.
    pub fn bytes(&self) -> usize {
        self.len
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // If the card has failed, the next call says so.
        if self.card.enter().and_then(|()| self.card.wait()).is_ok() {
            // SAFETY: this owns the memory, and no queued work is left to use it.
            let _ = unsafe { cuda_free(DevicePointer::<u8>::from_raw(self.address)) };
        }
    }
}

/// The pool of scratch memory. Work runs in order, so all calls can share one allocation.
pub(crate) type Reserve = Option<Allocation>;

/// One thread's turn at the card. Only what says so waits for it.
pub struct Queue {
    card: &'static Card,
    reserve: MutexGuard<'static, Reserve>,
}

impl Queue {
    pub(crate) fn new(card: &'static Card, reserve: MutexGuard<'static, Reserve>) -> Self {
        Self { card, reserve }
    }

    /// The number of threads that fill the card.
    pub fn resident_threads(&self) -> u64 {
        self.card.resident_threads()
    }

    /// Memory of any contents. It may take back that of [`Self::scratch`].
    pub fn allocate(&mut self, len: usize) -> Result<Allocation> {
        Allocation::new(self.card, len).or_else(|_| {
            *self.reserve = None;
            Allocation::new(self.card, len)
        })
    }

    /// The address of `len` bytes of any contents, for work that is queued in this turn, before
    /// the next call of this function or of [`Self::allocate`].
    pub fn scratch(&mut self, len: usize) -> Result<u64> {
        match &*self.reserve {
            Some(reserve) if reserve.len >= len => Ok(reserve.address),
            _ => {
                *self.reserve = None;
                let reserve = Allocation::new(self.card, len.max(LEAST_RESERVE))?;
                Ok(self.reserve.insert(reserve).address)
            }
        }
    }

    /// Sets bytes to zero.
    ///
    /// # Safety
    /// The caller may write `len` bytes of the card at `to`.
    pub unsafe fn clear(&self, to: u64, len: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        let code = unsafe { driver::cuMemsetD8Async(to, 0, len, self.card.stream().as_inner()) };
        check(code, "clear memory")
    }

    /// Copies to the card. The source is free again when this returns.
    ///
    /// # Safety
    /// The caller may read `len` bytes at `from`, which are not page-locked, and write as many of
    /// the card at `to`.
    pub unsafe fn upload(&self, to: u64, from: *const u8, len: usize) -> Result<()> {
        let stream = self.card.stream().as_inner();
        // SAFETY: the caller's promise; the driver stages pageable memory before it returns.
        let code = unsafe { driver::cuMemcpyHtoDAsync_v2(to, from, len, stream) };
        check(code, "copy to the card")
    }

    /// Copies from the card, and waits.
    ///
    /// # Safety
    /// The caller may write `len` bytes at `to`, and read as many of the card at `from`.
    pub unsafe fn download(&self, to: *mut u8, from: u64, len: usize) -> Result<()> {
        let stream = self.card.stream().as_inner();
        // SAFETY: the caller's promise, which lasts through the wait.
        let code = unsafe { driver::cuMemcpyDtoHAsync_v2(to, from, len, stream) };
        check(code, "copy from the card")?;
        self.wait()
    }

    /// Copies within the card.
    ///
    /// # Safety
    /// The caller may read `len` bytes of the card at `from`, and write as many others at `to`.
    pub unsafe fn copy(&self, to: u64, from: u64, len: usize) -> Result<()> {
        let stream = self.card.stream().as_inner();
        // SAFETY: the caller's promise.
        check(unsafe { driver::cuMemcpyDtoDAsync_v2(to, from, len, stream) }, "copy on the card")
    }

    /// Runs `blocks` blocks of `threads` threads.
    ///
    /// # Safety
    /// `parameter` is the kernel's one parameter, and the caller may touch all that it then does.
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        blocks: u64,
        threads: u32,
        parameter: &[u64],
    ) -> Result<()> {
        match i32::try_from(blocks) {
            Ok(0) => return Ok(()),
            Ok(_) => {}
            Err(_) => return Err(format!("cannot launch {blocks} blocks: use larger tiles")),
        }
        let (stream, parameters) = (self.card.stream(), [parameter.as_ptr().cast_mut().cast()]);
        // SAFETY: the caller's promise; the driver copies the parameter before it returns.
        let outcome = unsafe { stream.launch(&kernel.0, blocks as u32, threads, 0, &parameters) };
        outcome.map_err(|error| describe(error, "launch a kernel"))
    }

    /// Waits until all queued work is done.
    pub fn wait(&self) -> Result<()> {
        self.card.wait()
    }
}
