//! What generated kernels are written in.

pub use std::hint::{cold_path, select_unpredictable as select};
pub use std::marker::PhantomData;
pub use std::mem::MaybeUninit;
use std::ops::Range;

use stencil_core::geometry::{Block, Interval};
pub use stencil_core::scalar::Ops;
use stencil_core::scalar::Value;

use super::ahead::Lookahead;
pub use super::ahead::{Soon, Source};
pub use super::blocks::{
    BLOCK, Lane, Spared, in_blocks, open, prefetch, prefetch_ends, prefetch_line, prefetch_near,
};
pub use super::call::{Compiled, RawTable, Shared};
pub use super::fold::{fold_row, fold_rows};
pub use super::gather::{GATHERED, Gathered, Levels, Spread, saturate};
pub use super::isa::{Interpreted, Kernel, Width, hidden, opaque, take_row};
#[cfg(target_arch = "x86_64")]
pub use super::lanes::{Avx2, Avx512, Kept, Lanes, Vectors};
#[cfg(target_arch = "x86_64")]
pub use super::pack::Pack;
pub use super::pieces::Piece;
use super::plan::Plan;
#[cfg(target_arch = "x86_64")]
pub use super::reals::Reals;
pub use super::search::{Furthest, Line, expected_level};
#[cfg(target_arch = "x86_64")]
pub use super::turns::{Packs, are_abreast};

/// One stage of a stencil.
pub trait Row {
    /// The axis along which a row runs.
    const AXIS: usize;
    const IS_BACKWARD: bool;
    /// It is also run on this many rows before a piece's first.
    const WARM_UP: i64;
    /// The most points that it takes at once.
    const LONGEST: usize = usize::MAX;
    /// It has [`Self::run_pair`] for vectors of at least so many bytes.
    const PAIRS_FROM: usize = usize::MAX;

    /// Computes `len` points from `at` on, in a piece whose first row is `top`. A convoy takes only the
    /// row and the level of its front from `at`, and its stages' points from [`Call::pieces`].
    ///
    /// # Safety
    /// `call` is one of the stencil. Each access that the stage and its feeders list stays in its
    /// buffer's memory from the piece's points, and no other thread touches what it writes, or writes
    /// what it reads. `len` is at most `LONGEST`, and the processor has vectors of `W::BYTES` bytes.
    unsafe fn run<W: Width>(
        call: Call<'_>,
        at: [i64; 3],
        len: usize,
        top: i64,
        soon: Soon,
    ) -> Option<Fault>;

    /// Computes the level above as well.
    ///
    /// # Safety
    /// As for [`Self::run`], on both levels.
    unsafe fn run_pair<W: Width>(
        _: Call<'_>,
        _: [i64; 3],
        _: usize,
        _: i64,
        _: Soon,
    ) -> Option<Fault> {
        unreachable!("the stage has no pairs")
    }
}

/// How a buffer's addresses follow from positions along one axis.
#[derive(Clone, Copy)]
pub enum Along {
    Absent,
    Adjacent,
    Strided,
    Ring,
}

/// What the compiler knows of a buffer's addresses. As a constant, it spares rustc much text.
#[derive(Clone, Copy)]
pub struct Operand {
    pub buffer: usize,
    pub form: [Along; 3],
}

impl Operand {
    /// The address of the point at offsets from `at`.
    ///
    /// # Safety
    /// The call's stencil has the buffer.
    #[inline(always)]
    pub unsafe fn near<T>(self, call: Call<'_>, at: [i64; 3], i: i32, j: i32, k: i32) -> *mut T {
        // SAFETY: the caller's promise.
        unsafe { call.buffer(self.buffer) }.near(self.form, at, [i as i64, j as i64, k as i64])
    }
}

/// The point, or its like in the row that lies `first` after `top`, if that comes later.
#[inline(always)]
pub fn from_row([i, j, k]: [i64; 3], top: i64, first: i64) -> [i64; 3] {
    [i, Ord::max(j, top + first), k]
}

/// Where a buffer's points are, for one tile.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    /// The address of position (0, 0, 0), which need not be stored, twice: LLVM cannot tell that
    /// the two are equal.
    pub(super) origins: [*mut u8; 2],
    /// In elements.
    pub(super) strides: [i64; 3],
    /// A ring's length less one, or else all ones.
    pub(super) masks: [i64; 3],
    /// The positions that a run-time index may have. The first is stored even if there is none.
    pub(super) limits: [Interval; 3],
    pub(super) lookahead: Lookahead,
    pub(super) streams: bool,
    /// The first address and the length of its part of scratch memory, unless it is a field.
    pub(super) scratch: Option<(usize, usize)>,
}

// SAFETY: it only describes memory; using that is unsafe.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// The address of the point at `by` from `at`. All that is near one point shares the first sum.
    #[inline(always)]
    pub(super) fn near<T>(&self, form: [Along; 3], at: [i64; 3], by: [i64; 3]) -> *mut T {
        let (mut shared, mut own, mut along, mut axis) = (0_i64, 0_i64, 0, 0);
        while axis < 3 {
            let stride = self.strides[axis];
            let (common, further) = match form[axis] {
                Along::Absent => (0, 0),
                Along::Adjacent => {
                    along = by[axis];
                    (at[axis], along)
                }
                Along::Strided => (at[axis].wrapping_mul(stride), by[axis].wrapping_mul(stride)),
                Along::Ring => (0, self.ring_offset(axis, at[axis].wrapping_add(by[axis]))),
            };
            (shared, own) = (shared.wrapping_add(common), own.wrapping_add(further));
            axis += 1;
        }
        // Seeing that two loads are adjacent, LLVM would carry one round the loop, which is slower.
        let origin = self.origins[(along & 1) as usize].cast::<T>();
        origin.wrapping_offset(shared as isize).wrapping_offset(own as isize)
    }

    /// From a point to that at `by` along an axis that is not a ring.
    #[inline(always)]
    pub fn bytes<T>(&self, axis: usize, by: i32) -> isize {
        self.strides[axis].wrapping_mul(i64::from(by) * size_of::<T>() as i64) as isize
    }

    #[inline(always)]
    fn ring_offset(&self, axis: usize, position: i64) -> i64 {
        (position & self.masks[axis]).wrapping_mul(self.strides[axis])
    }

    /// The address of a point, for code that knows only the size of an element.
    #[inline]
    pub fn address(&self, at: [i64; 3], size: usize) -> *mut u8 {
        let terms = [0, 1, 2].map(|axis| self.ring_offset(axis, at[axis]));
        self.origins[0].wrapping_offset((terms.iter().sum::<i64>() * size as i64) as isize)
    }

    /// Whether a point is in the buffer's memory. Only tests ask.
    pub fn holds(&self, at: [i64; 3], size: usize) -> bool {
        match self.scratch {
            Some((start, len)) => (start..start + len).contains(&self.address(at, size).addr()),
            None => (0..3).all(|axis| self.has(axis, at[axis])),
        }
    }

    pub fn limits(&self) -> [Interval; 3] {
        self.limits
    }

    /// Its part of scratch memory, given where the plan's offsets count from.
    pub(super) fn scratch_from(&self, start: *mut u8) -> Option<(usize, usize)> {
        self.scratch.map(|(offset, len)| (start.addr() + offset, len))
    }

    #[inline(always)]
    pub fn has(&self, axis: usize, position: i64) -> bool {
        self.line(axis).has(position)
    }

    /// The nearest position that is stored.
    #[inline(always)]
    pub fn confine(&self, axis: usize, position: i64) -> i64 {
        self.line(axis).nearest(position)
    }

    #[inline(always)]
    pub fn streams(&self) -> bool {
        self.streams
    }

    /// The row to prefetch while `row` is computed.
    #[inline(always)]
    pub fn soon<T>(&self, row: *mut T, soon: Soon) -> *mut T {
        row.wrapping_byte_offset(self.lookahead.bytes(soon))
    }
}

/// What few kernels need.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub(super) tables: &'a [RawTable],
    pub(super) lengths: [i64; 3],
    /// For each field that is given, the positions before which it may be assigned.
    pub(super) ends: &'a [Option<[i64; 3]>],
    /// For a convoy: those of the tile, and each stage's part of them.
    pub(super) pieces: &'a [Piece],
    pub(super) ranges: &'a [(Range<usize>, Block)],
}

impl<'a> Frame<'a> {
    pub(super) fn new(plan: &'a Plan, tables: &'a [RawTable]) -> Self {
        Self { tables, lengths: plan.lengths, ends: &plan.ends, pieces: &[], ranges: &[] }
    }
}

/// All that a kernel sees. Its accessors take the numbers that the stencil's table has.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub(super) buffers: &'a [Buffer],
    pub(super) scalars: &'a [Value],
    pub(super) frame: &'a Frame<'a>,
    pub(super) enabled: u64,
}

impl<'a> Call<'a> {
    /// # Safety
    /// The stencil has this buffer.
    #[inline(always)]
    pub unsafe fn buffer(self, number: usize) -> &'a Buffer {
        // SAFETY: the caller's promise.
        unsafe { &*self.buffers.as_ptr().add(number) }
    }

    /// # Safety
    /// The stencil has this scalar.
    #[inline(always)]
    pub unsafe fn scalar<T: Ops>(self, number: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { (*self.scalars.as_ptr().add(number)).get() }
    }

    #[inline(always)]
    pub fn table(self, number: usize) -> RawTable {
        self.frame.tables[number]
    }

    #[inline(always)]
    pub fn length(self, axis: usize) -> i64 {
        self.frame.lengths[axis]
    }

    /// What a stage of a convoy has in this tile.
    #[inline(always)]
    pub fn pieces(self, stage: usize) -> &'a [Piece] {
        &self.frame.pieces[self.frame.ranges[stage].0.clone()]
    }

    /// Whether a check or a run-time loop of the stage applies to these points.
    #[inline(always)]
    pub fn is_enabled(self, bit: usize) -> bool {
        self.enabled >> bit & 1 == 1
    }

    /// Whether the first `bits` all do.
    #[inline(always)]
    pub fn are_enabled(self, bits: u32) -> bool {
        self.enabled.trailing_ones() >= bits
    }

    #[inline(always)]
    pub fn is_present(self, field: usize) -> bool {
        matches!(self.frame.ends.get(field), Some(Some(_)))
    }

    #[inline(always)]
    pub fn is_within(self, field: usize, at: [i64; 3]) -> bool {
        let ends = self.frame.ends.get(field).copied().flatten().unwrap_or([i64::MAX; 3]);
        (at[0] < ends[0]) & (at[1] < ends[1]) & (at[2] < ends[2])
    }
}

/// A failed check.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub site: u32,
    pub at: [i64; 3],
}

/// The first point of a row at which one check fails, found without leaving the loop.
#[derive(Clone, Copy)]
pub struct FirstFault(u32);

impl FirstFault {
    pub const NONE: Self = Self(u32::MAX);

    #[inline(always)]
    pub fn note(self, fails: bool, n: usize) -> Self {
        Self(Ord::min(self.0, select(fails, n as u32, u32::MAX)))
    }

    /// Outside its own statement's points, a check means nothing.
    #[inline(always)]
    pub fn fault(
        self,
        call: Call<'_>,
        statement: usize,
        site: u32,
        mut at: [i64; 3],
        axis: usize,
    ) -> Option<Fault> {
        at[axis] += i64::from(self.0);
        (self.0 != u32::MAX && call.is_enabled(statement)).then_some(Fault { site, at })
    }
}
