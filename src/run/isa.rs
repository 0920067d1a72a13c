//! A copy of each kernel for each instruction set, and the choice between them.

use std::sync::LazyLock;

use stencil_core::geometry::{Block, Interval};
use stencil_core::scalar::Value;

use super::kernel::{Buffer, Call, Fault, Frame, Row};
use super::plan::Piece;
use super::stream::chunk_end;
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
            target_arch = "x86_64" => Self([baseline::<R>, avx2::<R>, avx512::<R>]),
            _ => Self([baseline::<R>; NAMES.len()]),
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
    ($($(#[$attribute:meta])* $name:ident;)*) => {$(
        $(#[$attribute])*
        unsafe fn $name<R: Row>(buffers: &[Buffer], scalars: &[Value], frame: &Frame<'_>, piece: &Piece) -> Option<Fault> {
            let call = Call { buffers, scalars, frame, enabled: piece.enabled };
            // SAFETY: the promise of `Kernel::run`.
            unsafe { rows::<R>(call, piece.block, piece.is_far) }
        }
    )*};
}

entries! {
    baseline;
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    avx2;
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,avx512f,avx512vl,avx512dq,avx512bw")]
    avx512;
}

/// # Safety
/// As for [`Kernel::run`].
#[inline(always)]
unsafe fn rows<R: Row>(call: Call<'_>, Block(mut block): Block, is_far: bool) -> Option<Fault> {
    let row = block[R::AXIS];
    block[R::AXIS] = Interval::point(row.start);
    let [_, js, ks] = block;
    let mut levels = 0;
    while levels < ks.end - ks.start {
        let k = if R::IS_BACKWARD { ks.end - 1 - levels } else { ks.start + levels };
        let mut j = js.start;
        while j < js.end {
            let mut at = [block[0].start, j, k];
            while at[R::AXIS] < row.end {
                let end = if is_far { chunk_end(at[R::AXIS], row.end) } else { row.end };
                // SAFETY: the caller's promise; a chunk fits a lane.
                let fault = unsafe { R::run(call, at, (end - at[R::AXIS]) as usize, is_far) };
                if fault.is_some() {
                    return fault;
                }
                at[R::AXIS] = end;
            }
            j += 1;
        }
        levels += 1;
    }
    None
}
