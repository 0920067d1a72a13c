//! A copy of each kernel for each instruction set, and the choice between them.

use std::sync::LazyLock;

use stencil_core::geometry::{Block, Interval};
use stencil_core::scalar::Value;

use super::kernel::{Buffer, Call, Fault, Frame, Row};
use super::plan::Piece;
use crate::Error;

const VARIABLE: &str = "STENCIL_ISA";
const NAMES: [&str; 3] = ["baseline", "avx2", "avx512"];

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

    fn detected() -> Self {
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

/// The slices are parameters, so LLVM knows that no store changes them.
type Entry = unsafe fn(&[Buffer], &[Value], &Frame<'_>, &Piece) -> Option<Fault>;

/// A stage that tests interpret, a piece at a time.
pub trait Interpreted {
    fn run(call: Call<'_>, piece: &Piece) -> Option<Fault>;
}

#[derive(Clone, Copy)]
pub struct Kernel([Entry; NAMES.len()]);

impl Kernel {
    pub const fn of<R: Row>() -> Self {
        cfg_select! {
            target_arch = "x86_64" => Self([R::baseline, R::avx2, R::avx512]),
            _ => Self([R::baseline; NAMES.len()]),
        }
    }

    pub const fn interpreted<Stage: Interpreted>() -> Self {
        Self(
            [|buffers, scalars, frame, piece| {
                Stage::run(Call { buffers, scalars, frame, enabled: piece.enabled }, piece)
            }; NAMES.len()],
        )
    }

    /// # Safety
    /// The promise of [`Row::run`] holds for the piece's points.
    #[inline]
    pub(super) unsafe fn run(&self, isa: Isa, call: Call<'_>, piece: &Piece) -> Option<Fault> {
        // SAFETY: the caller's promise, and that of `Isa`.
        unsafe { self.0[isa.0](call.buffers, call.scalars, call.frame, piece) }
    }
}

macro_rules! entries {
    ($($(#[$attribute:meta])* $name:ident: $vector:literal;)*) => {
        /// As methods, these are compiled with their stage's module, and so in parallel with others.
        trait Entries: Row + Sized {$(
            $(#[$attribute])*
            unsafe fn $name(buffers: &[Buffer], scalars: &[Value], frame: &Frame<'_>, piece: &Piece) -> Option<Fault> {
                let call = Call { buffers, scalars, frame, enabled: piece.enabled };
                // SAFETY: the promise of `Kernel::run`.
                unsafe { rows::<Self, $vector>(call, piece) }
            }
        )*}
    };
}

entries! {
    baseline: 16;
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    avx2: 32;
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,avx512f,avx512vl,avx512dq,avx512bw")]
    avx512: 64;
}

impl<R: Row> Entries for R {}

/// # Safety
/// As for [`Kernel::run`].
#[inline(always)]
unsafe fn rows<R: Row, const VECTOR: usize>(call: Call<'_>, piece: &Piece) -> Option<Fault> {
    let Block(mut block) = piece.rows();
    let ahead = piece.ahead;
    let len = block[R::AXIS].len() as usize;
    block[R::AXIS] = Interval::point(block[R::AXIS].start);
    let [is, js, ks] = block;
    let (sign, mut k) = if R::IS_BACKWARD { (-1, ks.end - 1) } else { (1, ks.start) };
    while ks.has(k) {
        let mut j = js.start - R::WARM_UP;
        while j < js.end {
            let (mut soon, end) = ahead.run_from(j, k, sign);
            let end = Ord::min(end, js.end);
            loop {
                let mut done = 0;
                loop {
                    let (at, part) = (
                        [is.start + done as i64, opaque(j), opaque(k)],
                        Ord::min(len - done, R::LONGEST),
                    );
                    // SAFETY: the caller's promise; only rows along I have a limit.
                    let fault = unsafe { R::run::<VECTOR>(call, at, part, js.start, soon) };
                    if fault.is_some() {
                        return fault;
                    }
                    done += part;
                    if done == len {
                        break;
                    }
                }
                (j, soon) = (j + 1, ahead.after(soon));
                if j >= end {
                    break;
                }
            }
        }
        k += sign;
    }
    None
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
