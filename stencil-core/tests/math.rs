//! The math functions, as kernels call them, against the standard library and `libm`.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LN_2, SQRT_2};

use stencil_core::scalar::Ops;

const SAMPLES: usize = 60_000;

/// SplitMix64.
struct Random(u64);

impl Random {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    /// Between -1 and 1.
    fn signed(&mut self) -> f64 {
        self.bits() as i64 as f64 / 2f64.powi(63)
    }
}

macro_rules! tests {
    ($module:ident, $real:ident) => {
        mod $module {
            use super::*;

            type Real = $real;

            /// The error of an `f64` reference, in ulps of `Real`, that a test must allow for.
            const SLACK: f64 = f64::EPSILON / Real::EPSILON as f64;
            const TOP: f64 = Real::MAX_EXP as f64;
            const BOTTOM: f64 = (Real::MIN_EXP - Real::MANTISSA_DIGITS as i32) as f64;

            /// The distance in ulps, with infinity as the number after the greatest.
            fn error(got: Real, want: f64) -> f64 {
                if got.is_nan() && want.is_nan() {
                    return 0.0;
                }
                if got.is_nan()
                    || want.is_nan()
                    || got.is_sign_negative() != want.is_sign_negative()
                {
                    return f64::INFINITY;
                }
                let (got, want) = (got.abs(), want.abs());
                let near = want as Real;
                let steps = (got.to_bits() as i64 - near.to_bits() as i64) as f64;
                let rest = (want - near as f64) / (near.next_up() - near) as f64;
                (steps - if rest.is_finite() { rest } else { 0.0 }).abs()
            }

            #[track_caller]
            fn check(call: std::fmt::Arguments, got: Real, want: f64, ulps: f64) {
                let error = error(got, want);
                assert!(error <= ulps + SLACK, "{call} = {got:e}, not {want:e}: {error} ulp");
            }

            /// Where cases meet, and the ends of the range, each with its neighbours.
            fn edges() -> Vec<Real> {
                let plain = [0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0, 50.0, f64::NAN];
                let reductions = [FRAC_1_SQRT_2, SQRT_2, LN_2 / 2.0, FRAC_PI_2 / 2.0, FRAC_PI_2];
                let exponents = [TOP, TOP + 1.0, BOTTOM, BOTTOM - 1.0, 2.0 - TOP];
                let powers = [-1.0, 1.0, 64.0, 128.0].map(|factor| factor / Real::EPSILON);
                let ends = [Real::MIN_POSITIVE, Real::EPSILON / 4.0, Real::MAX / 2.0, Real::MAX];
                let wide = plain.into_iter().chain(reductions).chain(exponents);
                let wide = wide.chain(exponents.map(|exponent| exponent * LN_2));
                wide.map(|x| x as Real)
                    .chain(powers)
                    .chain(ends)
                    .flat_map(|x| [x.next_down(), x, x.next_up()])
                    .flat_map(|x| [x, -x])
                    .collect()
            }

            fn sample(random: &mut Random) -> Real {
                let x = match random.bits() % 6 {
                    0 | 1 => return Real::from_bits(random.bits() as _),
                    2 => random.signed() * 2.0,
                    3 => random.signed() * (random.signed() * 11.0).exp2(),
                    4 => 1.0 + random.signed() * (random.signed().abs() * -53.0).exp2(),
                    _ => (random.signed() * 1e4).round() * FRAC_PI_2,
                };
                x as Real
            }

            #[track_caller]
            fn unary(name: &str, ours: fn(Real) -> Real, reference: fn(f64) -> f64, ulps: f64) {
                let mut random = Random(1);
                let samples = (0..SAMPLES).map(|_| sample(&mut random));
                for x in edges().into_iter().chain(samples) {
                    check(format_args!("{name}({x:e})"), ours(x), reference(x as f64), ulps);
                }
            }

            #[track_caller]
            fn binary(name: &str, ours: fn(Real, Real) -> Real, reference: fn(f64, f64) -> f64) {
                let mut random = Random(2);
                let samples = (0..SAMPLES).map(|_| (sample(&mut random), sample(&mut random)));
                let edges = edges();
                let pairs = edges.iter().flat_map(|&x| edges.iter().map(move |&y| (x, y)));
                for (x, y) in pairs.chain(samples) {
                    let (got, want) = (ours(x, y), reference(x as f64, y as f64));
                    check(format_args!("{name}({x:e}, {y:e})"), got, want, 3.0);
                    if x == 0.0 || y == 0.0 || x.is_infinite() || y.is_infinite() {
                        assert!(error(got, want) <= 0.5, "{name}({x:e}, {y:e}) = {got:e}");
                    }
                }
            }

            #[test]
            fn exponentials() {
                unary("exp", Ops::exp, f64::exp, 1.5);
                unary("exp2", Ops::exp2, f64::exp2, 1.5);
                unary("exp_m1", Ops::exp_m1, f64::exp_m1, 2.0);
                unary("sinh", Ops::sinh, f64::sinh, 3.0);
                unary("cosh", Ops::cosh, f64::cosh, 3.0);
                unary("tanh", Ops::tanh, f64::tanh, 3.0);
            }

            #[test]
            fn logarithms() {
                unary("ln", Ops::ln, f64::ln, 1.5);
                unary("ln_1p", Ops::ln_1p, f64::ln_1p, 2.0);
                unary("log2", Ops::log2, f64::log2, 2.0);
                unary("log10", Ops::log10, f64::log10, 2.5);
            }

            #[test]
            fn roots() {
                // Some C libraries are 3 ulp out.
                unary("cbrt", Ops::cbrt, libm::cbrt, 1.0);
                binary("hypot", Ops::hypot, f64::hypot);
            }

            #[test]
            fn trigonometry() {
                unary("sin", Ops::sin, libm::sin, 2.0);
                unary("cos", Ops::cos, libm::cos, 2.0);
                unary("tan", Ops::tan, libm::tan, 3.5);
                unary("asin", Ops::asin, f64::asin, 2.5);
                unary("acos", Ops::acos, f64::acos, 2.0);
                unary("atan", Ops::atan, f64::atan, 2.0);
                binary("atan2", Ops::atan2, f64::atan2);
            }

            #[test]
            fn angles_nearest_to_a_multiple_of_a_right_angle() {
                let hardest = [6381956970095103.0 * 2f64.powi(797), 16367173.0 * 2f64.powi(72)];
                for x in hardest.map(|x| x as Real) {
                    check(format_args!("cos({x:e})"), Ops::cos(x), libm::cos(x as f64), 1.0);
                    check(format_args!("tan({x:e})"), Ops::tan(x), libm::tan(x as f64), 2.0);
                }
            }

            #[test]
            fn inverse_hyperbolic_functions() {
                // The standard library's overflow early, and `libm` accepts some negative x.
                let acosh = |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) };
                unary("asinh", Ops::asinh, libm::asinh, 3.0);
                unary("acosh", Ops::acosh, acosh, 3.0);
                unary("atanh", Ops::atanh, libm::atanh, 3.0);
            }

            #[test]
            fn special_functions_match_mpmath() {
                let cases: [(Real, f64); 6] = [
                    (Ops::erf(0.5), 0.5204998778130465),
                    (Ops::erf(-2.0), -0.9953222650189527),
                    (Ops::erfc(-1.0), 1.8427007929497148),
                    (Ops::erfc(8.0), 1.1224297172982926e-29),
                    (Ops::gamma(-2.5), -0.9453087204829419),
                    (Ops::gamma(30.25), 2.0628053137753467e31),
                ];
                for (index, (got, want)) in cases.into_iter().enumerate() {
                    check(format_args!("case {index}"), got, want, 4.0);
                }
            }

            #[test]
            fn powf() {
                binary("powf", Ops::powf, f64::powf);
                // Results all over the range, where the error of the logarithm counts most.
                let mut random = Random(3);
                for _ in 0..2 * SAMPLES {
                    let x = sample(&mut random).abs();
                    let y = (random.signed() * BOTTOM / (x as f64).log2()) as Real;
                    let want = (x as f64).powf(y as f64);
                    check(format_args!("powf({x:e}, {y:e})"), Ops::powf(x, y), want, 2.5);
                }
            }

            #[test]
            fn powi() {
                let mut random = Random(4);
                let large = [1000, -1001, (1 << 24) + 1, -(1 << 28) - 7, i32::MAX, i32::MIN];
                for n in (-34..=34).chain(large) {
                    let root = |power: f64| (power / f64::from(n)).exp2() as Real;
                    let mut bases = edges();
                    bases.extend((0..1000).map(|_| root(random.signed() * BOTTOM)));
                    bases.extend((0..200).map(|_| root(random.signed() * 3.0 - TOP)));
                    // Every base whose power is about to overflow.
                    let last = (Real::MAX as f64).powf(1.0 / f64::from(n)) as Real;
                    let around = |step| Real::from_bits(last.to_bits().wrapping_add_signed(step));
                    bases.extend((-200..200).map(around));
                    for x in bases.into_iter().flat_map(|x| [x, -x]).filter(|x| !x.is_nan()) {
                        let want = (x as f64).powf(n.into());
                        check(format_args!("powi({x:e}, {n})"), Ops::powi(x, n), want, 3.0);
                    }
                }
            }

            #[test]
            fn small_powers_are_plain_arithmetic() {
                let same =
                    |a: Real, b: Real| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
                let mut random = Random(6);
                for x in edges().into_iter().chain((0..1000).map(|_| sample(&mut random))) {
                    for (n, want) in [(0, 1.0), (1, x), (2, x * x)] {
                        assert!(same(Ops::powi(x, n), want), "powi({x:e}, {n})");
                        assert!(same(Ops::powf(x, n as Real), want), "powf({x:e}, {n})");
                    }
                    assert!(same(Ops::powi(x, -1), 1.0 / x), "powi({x:e}, -1)");
                }
            }

            #[test]
            fn the_extremes_of_reductions_order_zeros_and_keep_nans() {
                let sizes = [0.0, Real::from_bits(1), 1.0, 1.5, Real::INFINITY];
                let values = Vec::from_iter(sizes.into_iter().flat_map(|size| [size, -size]));
                for (&a, &b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
                    let wanted = std::cmp::min_by(a, b, Real::total_cmp);
                    assert_eq!(Ops::least(a, b).to_bits(), wanted.to_bits(), "{a} {b}");
                    assert_eq!(Ops::greatest(-a, -b).to_bits(), (-wanted).to_bits(), "{a} {b}");
                    for [a, b] in [[a, Real::NAN], [-Real::NAN, b]] {
                        assert!(Ops::least(a, b).is_nan() && Ops::greatest(a, b).is_nan());
                    }
                }
            }

            #[test]
            fn round_numbers_are_exact() {
                assert_eq!([Ops::exp(0.0 as Real), Ops::cos(0.0), Ops::cosh(0.0)], [1.0; 3]);
                assert_eq!([Ops::ln(1.0 as Real), Ops::acos(1.0), Ops::exp(Real::MIN)], [0.0; 3]);
                assert_eq!([Ops::tanh(50.0 as Real), Ops::exp_m1(-50.0)], [1.0, -1.0]);
                for n in BOTTOM as i32..TOP as i32 {
                    let power = libm::ldexp(1.0, n) as Real;
                    assert_eq!(Ops::exp2(n as Real), power);
                    assert_eq!(Ops::powf(2.0, n as Real), power);
                    assert_eq!(Ops::powi(2.0 as Real, n), power);
                    assert_eq!(Ops::log2(power), n as Real);
                }
                for n in Real::MIN_10_EXP..=Real::MAX_10_EXP {
                    let power: Real = format!("1e{n}").parse().unwrap();
                    assert_eq!(Ops::log10(power), n as Real);
                    if (0..=10).contains(&n) {
                        assert_eq!(Ops::powi(10.0 as Real, n), power);
                    }
                }
                for root in (1..256).map(|n| n as Real) {
                    assert_eq!(Ops::cbrt(root * root * root), root);
                    assert_eq!(Ops::hypot(3.0 * root, 4.0 * root), 5.0 * root);
                }
            }
        }
    };
}

tests!(single, f32);
tests!(double, f64);
