//! The functions of `f64`, and the constants that depend on the precision.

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

use std::f64::consts;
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

type Float = f64;
type Word = u64;
type Real = Float;
type Bits = Word;

// What each constant loses by being rounded.
const FRAC_PI_2_LOW: Real = 6.123233995736766e-17;
const LN_2_LOW: Real = 2.3190468138462996e-17;
const LOG2_E_LOW: Real = 2.0355273740931033e-17;
const LOG10_2_LOW: Real = -2.8037281277851704e-18;
const THIRD_LOW: Real = 1.850371707708594e-17;

polynomials! {
    /// `(e^r - 1 - r) / r^2` for `|r| <= ln 2 / 2`.
    exp_series(r) = [
        0.5000000000000002, 0.16666666666666605, 0.041666666666602035, 0.008333333333385132,
        0.0013888888924914213, 0.0001984126971977384, 2.4801512027710845e-5,
        2.755741325022461e-6, 2.7623699256793155e-7, 2.5050319567405013e-8,
    ];
    /// `(2^r - 1 - r ln 2) / r^2` for `|r| <= 0.511`.
    exp2_series(r) = [
        0.24022650695910103, 0.055504108664820716, 0.009618129107602097, 0.0013333558146710002,
        0.00015403530450349518, 1.525273351507987e-5, 1.3215437389072284e-6,
        1.0178198309446538e-7, 7.073594378267724e-9, 4.434499755958402e-10,
    ];
    /// `2 (atanh s - s) / s^3` for `z = s^2 <= 0.0294`.
    ln_series(z) = [
        0.6666666666666734, 0.399999999994143, 0.2857142874247893, 0.2222219856319451,
        0.18183564874158883, 0.15314035851448077, 0.14796103221830825,
    ];
    /// `(atanh s - s - s^3 / 3) / s^5` for `z = s^2 <= 0.0294`.
    atanh_series(z) = [
        0.20000000000001128, 0.14285714285049533, 0.11111111260003133, 0.09090892180216487,
        0.07693378807606242, 0.06628405808175523, 0.06598190884066357,
    ];
    /// `cbrt(1 + f)`, to a third of the precision, for `sqrt(1/2) <= 1 + f <= sqrt(2)`.
    cbrt_estimate(f) = [
        0.9999998766948018, 0.33333567921749485, -0.11108613323929793, 0.06156230254781935,
        -0.04181646683265091, 0.0334603039071481, -0.02038171928094212,
    ];
    /// `(atan q - q) / q^3` for `z = q^2 <= 1`.
    atan_series(z) = [
        -0.3333333333333307, 0.19999999999951468, -0.14285714282575426, 0.11111111007035095,
        -0.09090907003148949, 0.07692279841132284, -0.0666640407254869, 0.05880527902996899,
        -0.05253518942387916, 0.04722323524623673, -0.042191823465736626, 0.0366419793337692,
        -0.029903966174737867, 0.021984985106190204, -0.013900684144798862,
        0.007196591326621027, -0.0028849641493813288, 0.0008313381524141801,
        -0.00015216444393305036, 1.3225439587747724e-5,
    ];
    /// `(asin s - s) / s^3` for `z = s^2 <= 1 / 4`.
    asin_series(z) = [
        0.16666666666665383, 0.07500000000343122, 0.04464285682340993, 0.030381959334230317,
        0.022371753456197487, 0.017359772032705077, 0.01388459020241711, 0.012173328208293395,
        0.006510663034901362, 0.01957437479007705, -0.016294735591449304, 0.031959374390413436,
    ];
    /// `(sin r - r) / r^3` for `z = r^2 <= (pi / 4)^2`.
    sin_series(z) = [
        -0.16666666666666632, 0.008333333333322411, -0.00019841269829806658,
        2.7557313691501903e-6, -2.5050758046127127e-8, 1.589679138230512e-10,
    ];
    /// `(cos r - 1) / r^2` for `z = r^2 <= (pi / 4)^2`.
    cos_series(z) = [
        -0.5, 0.04166666666666647, -0.0013888888888861973, 2.480158728407979e-5,
        -2.7557313113339657e-7, 2.0875581612985973e-9, -1.1353255275995463e-11,
    ];
}

/// Four words of the binary fraction `2^-54 * 2 / pi`, from the one that holds the given bit.
#[inline(always)]
fn two_over_pi(bit: Bits) -> [Bits; 4] {
    const WORDS: [Bits; 19] = [
        0x0000_0000_0000_028b,
        0xe60d_b939_1054_a7f0,
        0x9d5f_47d4_d377_036d,
        0x8a56_64f1_0e41_07f9,
        0x458e_af7a_ef15_86dc,
        0x91b8_e909_374b_8019,
        0x24bb_a827_4648_73f8,
        0x77ac_72c4_a69c_fba2,
        0x08d7_d4ba_ed12_13a6,
        0x71c0_9ad1_7df9_04e6,
        0x4758_e60d_4ce7_d272,
        0x117e_2ef7_e4a0_ec7f,
        0xe25f_ff78_1660_3fbc,
        0xbc46_2d68_29b4_7db4,
        0xd9fb_3c9f_2c26_dd3d,
        0x18fd_9a79_7fa8_b5d4,
        0x9eeb_1faf_97c5_ecf4,
        0x1ce7_de29_4a4b_a9af,
        0xed7e_c47e_3574_2158,
    ];
    let words = skip!(WORDS, 8 if bit & 512 != 0, [0 1 2 3 4 5 6 7 8 9 10]);
    let words = skip!(words, 4 if bit & 256 != 0, [0 1 2 3 4 5 6]);
    let words = skip!(words, 2 if bit & 128 != 0, [0 1 2 3 4]);
    skip!(words, 1 if bit & 64 != 0, [0 1 2 3])
}
