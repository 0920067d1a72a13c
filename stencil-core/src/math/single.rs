//! The functions of `f32`, and the constants that depend on the precision.

#[path = "arc.rs"]
mod arc;
#[path = "bits.rs"]
mod bits;
#[path = "exp.rs"]
mod exp;
#[path = "log.rs"]
mod log;
#[cfg(target_arch = "x86_64")]
#[path = "packed.rs"]
pub mod packed;
#[path = "pow.rs"]
mod pow;
#[path = "powi.rs"]
mod powi;
#[path = "root.rs"]
mod root;
#[path = "trig.rs"]
mod trig;

use std::f32::consts;
use std::hint::select_unpredictable as select;

pub use arc::{acos, asin, atan, atan2};
use bits::square;
pub use exp::{cosh, exp, exp_m1, exp2, sinh, tanh};
pub use log::{acosh, asinh, atanh, ln, ln_1p, log2, log10};
pub use pow::powf;
pub use powi::powi;
pub use root::{cbrt, hypot};
pub use trig::{cos, sin, tan};

use super::{equal, less, less_or_equal};

type Float = f32;
type Word = u32;
type Real = Float;
type Bits = Word;

// What each constant loses by being rounded.
const FRAC_PI_2_LOW: Real = -4.371139e-8;
const LN_2_LOW: Real = -1.9046542e-9;
const LOG2_E_LOW: Real = 1.925963e-8;
const LOG10_2_LOW: Real = -1.4320989e-8;
const THIRD_LOW: Real = -9.934108e-9;

polynomials! {
    /// `(e^r - 1 - r) / r^2` for `|r| <= ln 2 / 2`.
    exp_series(r) = [0.49999997, 0.1666655, 0.041667167, 0.008366042, 0.00138832];
    /// `(2^r - 1 - r ln 2) / r^2` for `|r| <= 0.511`.
    exp2_series(r) = [0.24022648, 0.055503603, 0.009618533, 0.0013391639, 0.0001532103];
    /// `2 (atanh s - s) / s^3` for `z = s^2 <= 0.0294`.
    ln_series(z) = [0.66666776, 0.3997754, 0.29871836];
    /// `(atanh s - s - s^3 / 3) / s^5` for `z = s^2 <= 0.0294`.
    atanh_series(z) = [0.20000076, 0.14273565, 0.11709352];
    /// `cbrt(1 + f)`, to a third of the precision, for `sqrt(1/2) <= 1 + f <= sqrt(2)`.
    cbrt_estimate(f) = [0.99989074, 0.33870786, -0.10747649];
    /// `(atan q - q) / q^3` for `z = q^2 <= 1`.
    atan_series(z) = [
        -0.33333153, 0.19993773, -0.14211062, 0.10666029, -0.07552269, 0.043212544,
        -0.016368367, 0.0029208064,
    ];
    /// `(asin s - s) / s^3` for `z = s^2 <= 1 / 4`.
    asin_series(z) = [0.16666754, 0.074952416, 0.045477085, 0.02414764, 0.04221851];
    /// `(sin r - r) / r^3` for `z = r^2 <= (pi / 4)^2`.
    sin_series(z) = [-0.16666655, 0.008332178, -0.00019517224];
    /// `(cos r - 1) / r^2` for `z = r^2 <= (pi / 4)^2`.
    cos_series(z) = [-0.5, 0.04166662, -0.0013886681, 2.4383471e-5];
}

/// Four words of the binary fraction `2^-25 * 2 / pi`, from the one that holds the given bit.
#[inline(always)]
fn two_over_pi(bit: Bits) -> [Bits; 4] {
    const WORDS: [Bits; 7] =
        [0x0000_0051, 0x7cc1_b727, 0x220a_94fe, 0x13ab_e8fa, 0x9a6e_e06d, 0xb14a_cc9e, 0x21c8_20ff];
    let words = skip!(WORDS, 2 if bit & 64 != 0, [0 1 2 3 4]);
    skip!(words, 1 if bit & 32 != 0, [0 1 2 3])
}
