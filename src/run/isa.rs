//! A copy of each kernel for each instruction set, and the choice between them.

use std::sync::LazyLock;

use stencil_core::geometry::{Axis, Block, Interval};
#[cfg(target_arch = "x86_64")]
use stencil_core::scalar::Ops;
use stencil_core::scalar::Value;

use super::ahead::{Ahead, Soon};
use super::kernel::{Buffer, Call, Fault, Frame, Lane, Row};
use super::pieces::Piece;
#[cfg(target_arch = "x86_64")]
use super::turns::{OnePack, Packs, TwoPacks};
use crate::Error;

const VARIABLE: &str = "STENCIL_ISA";

/// An index into [`NAMES`], of an instruction set that this processor has.
#[derive(Clone, Copy)]
pub(super) struct Isa(usize);

impl Isa {
    /// The widest that the processor has, and that the environment allows.
    pub(super) fn best() -> Result<Self, Error> {
        static BEST: LazyLock<Result<Isa, String>> = LazyLock::new(|| {
            let Some(name) = std::env::var_os(VARIABLE) else { return Ok(Isa::detected()) };
            let limit = NAMES.iter().position(|known| name == *known);
            let limit = limit.ok_or(format!(
                "{VARIABLE} is {name:?}, but must be one of {}",
                NAMES.join(", ")
            ))?;
            Ok(Isa(Isa::detected().0.min(limit)))
        });
        BEST.clone().map_err(Error::refusal)
    }

    /// The bytes of its vectors.
    pub(super) fn vector(self) -> usize {
        VECTORS[self.0]
    }

    /// The widest that the processor has.
    pub(super) fn detected() -> Self {
        cfg_select! {
            target_arch = "x86_64" => {
                use std::arch::is_x86_feature_detected as has;
                let avx2 = has!("avx2") && has!("fma");
                let avx512 = has!("avx512f") && has!("avx512vl") && has!("avx512dq") && has!("avx512bw");
                Self(usize::from(avx2) + usize::from(avx2 && avx512))
            }
            _ => Self(0),
        }
    }
}

/// The vectors that one copy of a kernel is compiled for.
pub trait Width {
    const BYTES: usize;
    /// Of use only from 32 bytes on.
    #[cfg(target_arch = "x86_64")]
    type Packs<T: Ops>: Packs<T>;
}

pub(super) struct Bytes<const N: usize>;

/// The slices are parameters, so LLVM knows that no store changes them.
type Entry = unsafe fn(&[Buffer], &[Value], &Frame<'_>, &Piece) -> Option<Fault>;

/// A stage that tests interpret, a piece at a time.
pub trait Interpreted {
    fn run(call: Call<'_>, piece: &Piece) -> Option<Fault>;
}

#[derive(Clone, Copy)]
pub struct Kernel {
    entries: [Entry; NAMES.len()],
    /// As [`Row::PAIRS_FROM`].
    pairs_from: usize,
}

impl Kernel {
    pub const fn of<R: Row>() -> Self {
        let entries: [Entry; _] = cfg_select! {
            target_arch = "x86_64" => [R::baseline, R::avx2, R::avx512],
            _ => [R::baseline; _],
        };
        Self { entries, pairs_from: R::PAIRS_FROM }
    }

    pub const fn interpreted<Stage: Interpreted>() -> Self {
        let entry: Entry = |buffers, scalars, frame, piece| {
            Stage::run(Call { buffers, scalars, frame, enabled: piece.enabled }, piece)
        };
        Self { entries: [entry; _], pairs_from: usize::MAX }
    }

    /// Whether it computes two levels at once.
    pub(super) fn pairs_levels(&self, isa: Isa) -> bool {
        isa.vector() >= self.pairs_from
    }

    /// # Safety
    /// The promise of [`Row::run`] holds for the piece's points.
    #[inline]
    pub(super) unsafe fn run(&self, isa: Isa, call: Call<'_>, piece: &Piece) -> Option<Fault> {
        // SAFETY: the caller's promise, and that of `Isa`.
        unsafe { self.entries[isa.0](call.buffers, call.scalars, call.frame, piece) }
    }
}

/// From the narrowest on, each with the bytes of its vectors and their packs.
macro_rules! instruction_sets {
    ($($(#[$attribute:meta])* $name:ident: $bytes:literal, $packs:ident;)*) => {
        const NAMES: &[&str] = &[$(stringify!($name)),*];
        const VECTORS: &[usize] = &[$($bytes),*];

        $(impl Width for Bytes<$bytes> {
            const BYTES: usize = $bytes;
            #[cfg(target_arch = "x86_64")]
            type Packs<T: Ops> = $packs<T>;
        })*

        /// As methods, these are compiled with their stage's module, and so in parallel with others.
        trait Entries: Row + Sized {$(
            $(#[$attribute])*
            unsafe fn $name(buffers: &[Buffer], scalars: &[Value], frame: &Frame<'_>, piece: &Piece) -> Option<Fault> {
                let call = Call { buffers, scalars, frame, enabled: piece.enabled };
                // SAFETY: the promise of `Kernel::run`.
                unsafe { rows::<Self, Bytes<$bytes>>(call, piece) }
            }
        )*}
    };
}

instruction_sets! {
    baseline: 16, TwoPacks;
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    avx2: 32, TwoPacks;
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,avx512f,avx512vl,avx512dq,avx512bw")]
    avx512: 64, OnePack;
}

impl<R: Row> Entries for R {}

/// # Safety
/// As for [`Kernel::run`].
#[inline(always)]
unsafe fn rows<R: Row, W: Width>(call: Call<'_>, piece: &Piece) -> Option<Fault> {
    // LLVM aligns the vectors that it spills only in a frame that it aligns anyway. One that lay
    // across two pages would halve the kernel's speed, in some runs of a program.
    if const { W::BYTES > 16 } {
        let mut anchor = Lane::<u8, 1>::EMPTY;
        std::hint::black_box(anchor.row());
    }
    let block = piece.rows();
    let mut ks = block[Axis::K];
    if R::AXIS == Axis::K as usize {
        ks.end = Ord::min(ks.end, ks.start + 1);
    }
    let (sign, mut k) = if R::IS_BACKWARD { (-1, ks.end - 1) } else { (1, ks.start) };
    if const { W::BYTES >= R::PAIRS_FROM } {
        while k + 1 < ks.end {
            // SAFETY: the caller's promise. A stage with pairs goes upwards.
            let fault = unsafe { level::<R, W, true>(call, &block, piece.ahead, k) };
            if fault.is_some() {
                return fault;
            }
            k += 2;
        }
    }
    while ks.has(k) {
        // SAFETY: the caller's promise.
        if let fault @ Some(_) = unsafe { level::<R, W, false>(call, &block, piece.ahead, k) } {
            return fault;
        }
        k += sign;
    }
    None
}

/// The rows of a block at one level, or at a pair of them.
///
/// # Safety
/// As for [`Kernel::run`].
#[inline(always)]
unsafe fn level<R: Row, W: Width, const IS_PAIR: bool>(
    call: Call<'_>,
    block: &Block,
    ahead: Ahead,
    k: i64,
) -> Option<Fault> {
    let Block(mut block) = *block;
    let len = block[R::AXIS].len() as usize;
    block[R::AXIS] = Interval::point(block[R::AXIS].start);
    let ([is, js, _], sign) = (block, if R::IS_BACKWARD { -1 } else { 1 });
    let (mut j, k) = (js.start - R::WARM_UP, opaque(k));
    while j < js.end {
        let (mut soon, end) = ahead.run_from(j, k, if IS_PAIR { 2 } else { sign });
        let end = Ord::min(end, js.end);
        loop {
            let at = [is.start, opaque(j), k];
            // SAFETY: the caller's promise.
            let fault = unsafe {
                if const { IS_PAIR } {
                    R::run_pair::<W>(call, at, len, js.start, soon)
                } else {
                    row::<R, W>(call, at, len, js.start, soon)
                }
            };
            if fault.is_some() {
                return fault;
            }
            (j, soon) = (j + 1, ahead.after(soon));
            if j >= end {
                break;
            }
        }
    }
    None
}

/// What a stage of a convoy does when the front is at a row.
///
/// # Safety
/// As for [`Row::run`], on the stage's pieces.
#[inline(always)]
pub unsafe fn take_row<R: Row, W: Width>(
    call: Call<'_>,
    stage: usize,
    [_, front, k]: [i64; 3],
    lead: i64,
    soon: Soon,
) -> Option<Fault> {
    let j = front + lead;
    for &Piece { block: Block([is, js, ks]), enabled, .. } in call.pieces(stage) {
        if js.has(j) & ks.has(k) {
            let (call, len) = (Call { enabled, ..call }, is.len() as usize);
            // SAFETY: the caller's promise, and the row is one of the piece.
            let fault = unsafe { row::<R, W>(call, [is.start, opaque(j), k], len, j, soon) };
            if fault.is_some() {
                return fault;
            }
        }
    }
    None
}

/// One row, in parts of the length that the stage takes.
///
/// # Safety
/// As for [`Row::run`], but for the length.
#[inline(always)]
unsafe fn row<R: Row, W: Width>(
    call: Call<'_>,
    [i, j, k]: [i64; 3],
    len: usize,
    top: i64,
    soon: Soon,
) -> Option<Fault> {
    let mut done = 0;
    loop {
        let part = Ord::min(len - done, R::LONGEST);
        // SAFETY: the caller's promise; only rows along I have a limit.
        let fault = unsafe { R::run::<W>(call, [i + done as i64, j, k], part, top, soon) };
        done += part;
        if fault.is_some() || done == len {
            return fault;
        }
    }
}

/// Hides a value from LLVM, which would otherwise keep a pointer for each access in every loop
/// around a row, and spend more on updating them than on a short row.
#[inline(always)]
pub fn opaque(mut value: i64) -> i64 {
    #[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
    // SAFETY: it has no instructions.
    unsafe {
        std::arch::asm!("/* {0} */", inout(reg) value, options(pure, nomem, nostack, preserves_flags));
    }
    value
}

/// The same for a pointer.
#[inline(always)]
pub fn hidden<T>(mut pointer: *mut T) -> *mut T {
    #[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
    // SAFETY: it has no instructions.
    unsafe {
        std::arch::asm!("/* {0} */", inout(reg) pointer, options(pure, readonly, nostack, preserves_flags));
    }
    pointer
}
