//! Lanes against scalar code, with each instruction set that the processor has.

use super::*;

const MOST_LANES: usize = 16;

/// For `f32`, `f64` and each integer, some of these are extreme or not numbers.
const WORDS: [u64; MOST_LANES] = [
    0,
    1,
    3,
    0x7f,
    0x80,
    0x7fff_ffff,
    0x8000_0000,
    0x3fc0_0000,
    0xc020_0000,
    0x1_0000_0001,
    0x3ff8 << 48,
    0xc004 << 48,
    i64::MAX as u64,
    1 << 63,
    u64::MAX - 1,
    u64::MAX,
];

/// `Debug` tells all values apart but NaNs.
#[track_caller]
fn assert_lanes<T: Ops, V: Vectors>(lanes: Lanes<T, V>, expected: impl Fn(usize) -> T) {
    let listed =
        |lane: &dyn Fn(usize) -> T| format!("{:?}", Vec::from_iter((0..V::LANES).map(lane)));
    let mut stored = [T::default(); MOST_LANES];
    // SAFETY: the array has a point for each lane.
    unsafe { lanes.store(stored.as_mut_ptr(), false) };
    assert_eq!(listed(&|n| stored[n]), listed(&expected));
    assert_eq!(listed(&|n| lanes.lane(n)), listed(&expected));
}

/// # Safety
/// The processor has `V`.
unsafe fn operations<T: Ops, V: Vectors>() {
    for (first, turn) in
        [0, 8].into_iter().flat_map(|first| (0..MOST_LANES).map(move |turn| (first, turn)))
    {
        let [mut xs, mut ys] =
            [first, turn].map(|by| each!(n => T::from_word(WORDS[(n + by) % MOST_LANES])));
        // SAFETY: the caller's promise, and the arrays have a point for each lane.
        let [x, y] = [&mut xs, &mut ys].map(|row| unsafe { Lanes::<T, V>::load(row.as_mut_ptr()) });
        macro_rules! assert_each {
            ($($name:ident)*) => {{ $(assert_lanes(x.$name(y), |n| T::$name(xs[n], ys[n]));)* }};
        }
        assert_each!(plus minus times equal not_equal less less_or_equal greater greater_or_equal);
        let (is_less, is_same) = (x.less(y), x.equal(y));
        assert_lanes(is_less.select(x, y), |n| if xs[n] < ys[n] { xs[n] } else { ys[n] });
        assert_lanes(is_less.invert().select(is_same, is_less), |n| xs[n] <= ys[n]);
        assert_lanes(is_less.or(is_same).and(is_same.invert()), |n| xs[n] < ys[n]);
        assert_eq!(is_same.any(), (0..V::LANES).any(|n| xs[n] == ys[n]));
        let (wide, chosen) = (x.cast::<i64>(), (0..V::LANES).filter(|&n| xs[n] < ys[n]));
        let chosen = Vec::from_iter(chosen.map(|n| wide.lane(n)));
        if let Some((&least, &greatest)) = chosen.iter().min().zip(chosen.iter().max()) {
            // SAFETY: the caller's promise.
            assert_eq!(unsafe { wide.vectors.extremes(is_less.vectors) }, (least, greatest));
        }
        match T::TYPE.is_real() {
            true => assert_each!(divide),
            false => assert_lanes(x.minus(y).cast::<i64>(), |n| T::minus(xs[n], ys[n]).cast()),
        }
    }
}

/// # Safety
/// The processor has `V`.
unsafe fn bounds<T: Ops, V: Vectors>() {
    // SAFETY: the caller's promise.
    let splat = |word: u64| unsafe { Lanes::<T, V>::splat(T::from_word(word)) };
    let is_odd = splat(0).map(|n| n % 2 == 1);
    let near = |word: u64| is_odd.select(splat(word), splat(word.wrapping_sub(2)));
    for (x, y) in WORDS.into_iter().flat_map(|x| WORDS.map(|y| (near(x), near(y)))) {
        let kept = Kept::new(x).with(is_odd, y).with(x.less(y), y.plus(splat(1))).lanes();
        for lanes in
            [kept, x.plus(y), x.minus(y), is_odd.invert().select(x, y), x.times(y).bounded()]
        {
            for wide in [lanes.cast::<i64>(), lanes.cast::<i8>().cast()] {
                let Bounds { least, spread } = wide.bounds;
                assert!((0..V::LANES).all(|n| wide.lane(n).wrapping_sub(least) as u64 <= spread));
            }
        }
    }
    assert!(near(9).plus(near(5)).cast::<i64>().bounds == Bounds { least: 10, spread: 4 });
}

macro_rules! for_each_set {
    ($test:ident: $($ty:ty),*) => {
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            // SAFETY: it was detected.
            $(unsafe { $test::<$ty, Avx2>() };)*
        }
        if is_x86_feature_detected!("avx512f") {
            // SAFETY: it was detected.
            $(unsafe { $test::<$ty, Avx512>() };)*
        }
    };
}

#[test]
fn each_lane_has_the_result_of_scalar_code() {
    for_each_set!(operations: f64, f32, i64, i32, i8, u8);
}

#[test]
fn bounds_hold_every_lane_even_if_it_wraps_around() {
    for_each_set!(bounds: i64, i32, i16, u8);
}
