//! Turns in one register of AVX-512.

use std::arch::x86_64::*;
use std::marker::PhantomData;

use stencil_core::scalar::Ops;

use super::{Packs, Turn};
use crate::field::LINE;
use crate::run::ahead::Soon;
use crate::run::isa::opaque;
use crate::run::reals::{Reals, between, by_precision, comparisons, operations};

/// An end lies on a cache line too, and touches only its own lanes. LLVM keeps masks in their own registers.
#[derive(Clone, Copy)]
pub struct OnePack<T>(__m512, PhantomData<T>);

macro_rules! real {
    ($($all:tt)*) => { by_precision!(_mm512_castps_pd, _mm512_castpd_ps; $($all)*) };
}

macro_rules! compared {
    ($test:ident; $a:expr, $b:expr) => {
        real!(
            |a, b| _mm512_castsi512_ps(_mm512_movm_epi32(_mm512_cmp_ps_mask::<$test>(a, b))),
            |a, b| _mm512_castsi512_pd(_mm512_movm_epi64(_mm512_cmp_pd_mask::<$test>(a, b)));
            $a, $b
        )
    };
}

impl<T> OnePack<T> {
    #[inline(always)]
    fn of(vector: __m512) -> Self {
        Self(vector, PhantomData)
    }
}

impl<T: Ops> Reals<T> for OnePack<T> {
    between!("avx512bw", zmm_reg);
    comparisons!("avx512dq", compared);

    operations! {
        "avx512dq";
        splat(value: T) -> Self = Self::of(match size_of::<T>() {
            4 => _mm512_set1_ps(f32::from_word(value.to_word())),
            _ => _mm512_castpd_ps(_mm512_set1_pd(f64::from_word(value.to_word()))),
        });
        mask(holds: bool) -> Self = Self::of(_mm512_castsi512_ps(_mm512_set1_epi32(-i32::from(holds))));

        plus(a: Self, b: Self) -> Self = real!(_mm512_add_ps, _mm512_add_pd; a, b);
        minus(a: Self, b: Self) -> Self = real!(_mm512_sub_ps, _mm512_sub_pd; a, b);
        times(a: Self, b: Self) -> Self = real!(_mm512_mul_ps, _mm512_mul_pd; a, b);
        divide(a: Self, b: Self) -> Self = real!(_mm512_div_ps, _mm512_div_pd; a, b);
        mul_add(a: Self, b: Self, c: Self) -> Self = real!(_mm512_fmadd_ps, _mm512_fmadd_pd; a, b, c);
        sqrt(a: Self) -> Self = real!(_mm512_sqrt_ps, _mm512_sqrt_pd; a);

        select(mask: Self, a: Self, b: Self) -> Self = real!(
            |mask, a, b| _mm512_mask_blend_ps(_mm512_movepi32_mask(_mm512_castps_si512(mask)), b, a),
            |mask, a, b| _mm512_mask_blend_pd(_mm512_movepi64_mask(_mm512_castpd_si512(mask)), b, a);
            mask, a, b
        );
        unless(mask: Self, a: Self) -> Self = real!(_mm512_andnot_ps, _mm512_andnot_pd; mask, a);
        and(a: Self, b: Self) -> Self = real!(_mm512_and_ps, _mm512_and_pd; a, b);
        or(a: Self, b: Self) -> Self = real!(_mm512_or_ps, _mm512_or_pd; a, b);
        xor(a: Self, b: Self) -> Self = real!(_mm512_xor_ps, _mm512_xor_pd; a, b);
    }
}

impl<T: Ops> Packs<T> for OnePack<T> {
    const SHORTEST: usize = 0;

    #[inline(always)]
    fn in_turns<const MAY_STREAM: bool, const FETCHED: usize>(
        row: *mut T,
        len: usize,
        soon: Soon,
        streams: bool,
        work: impl Fn(usize, usize, Turn),
    ) {
        let (line, len) = ((LINE / size_of::<T>()) as i64, len as i64);
        let mut first = row.addr() % LINE / size_of::<T>();
        let (mut done, mut is_end) = (-(first as i64), first > 0);
        loop {
            // Both ends share one copy of `work`.
            if is_end {
                let (start, end) = (done as usize, Ord::min(len - done, line) as usize);
                work(
                    start,
                    soon.reached_within(start.wrapping_add(first)),
                    Turn::End { first, end },
                );
                (done, first) = (done + line, 0);
            }
            macro_rules! lines {
                ($turn:expr, $reached:ident) => {{
                    let mut ahead = soon.$reached(done as usize);
                    while done <= len - line {
                        // A turn early, or the prefetches would queue behind the turn's loads.
                        let next = opaque(soon.$reached((done + line) as usize) as i64);
                        work(done as usize, ahead, $turn);
                        ahead = next as usize;
                        done = opaque(soon.brake.hold::<FETCHED>(done + line));
                    }
                }};
            }
            // The first loop serves any row. A kernel that may stream has a second for cached rows, which
            // saves a twentieth by leaving out the braid's arithmetic.
            if const { !MAY_STREAM } || streams || soon.is_braided {
                lines!(Turn::Streaming, reached_within)
            } else {
                lines!(Turn::Within, paced)
            }
            if done >= len {
                return;
            }
            is_end = true;
        }
    }

    #[inline(always)]
    unsafe fn load(from: *const T, turn: Turn) -> Self {
        // SAFETY: the caller's promise. A lane that is masked off is not touched, and cannot fault.
        Self::of(unsafe {
            match turn {
                Turn::End { first, end } => {
                    _mm512_maskz_loadu_ps(words::<T>(first, end), from.cast())
                }
                _ => _mm512_loadu_ps(from.cast()),
            }
        })
    }

    #[inline(always)]
    unsafe fn store<const UPDATES: bool>(pack: Self, to: *mut T, turn: Turn, streams: bool) {
        // SAFETY: as for a load, and a whole turn of a row that is abreast starts a line.
        unsafe {
            match turn {
                Turn::End { first, end } => {
                    _mm512_mask_storeu_ps(to.cast(), words::<T>(first, end), pack.0)
                }
                _ if turn.streams(streams) => _mm512_stream_ps(to.cast(), pack.0),
                _ => _mm512_storeu_ps(to.cast(), pack.0),
            }
        }
    }
}

/// A bit for each four bytes of some lanes.
#[inline(always)]
fn words<T>(first: usize, end: usize) -> u16 {
    let words = size_of::<T>() / 4;
    ((1_u32 << (end * words)) - (1 << (first * words))) as u16
}
