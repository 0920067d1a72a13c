//! Fields and views on the host.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use stencil::prelude::*;
use stencil::{Axes, Element};

fn label(position: impl IntoIterator<Item = isize>) -> i64 {
    let digits = position.into_iter();
    digits.fold(1, |label, along| label * 1000 + along as i64 + 10)
}

/// Every position, halo included, the first axis fastest.
fn stored<A: Axes>(shape: A::Shape, halo: A::Shape) -> Vec<A::Position> {
    let mut all = vec![A::Position::default()];
    for (axis, (size, halo)) in shape.into_iter().zip(halo).enumerate() {
        let moved = |along| {
            all.iter().copied().map(move |mut position| {
                position[axis] = along;
                position
            })
        };
        let range = -(halo as isize)..(size + halo) as isize;
        all = range.flat_map(moved).collect();
    }
    all
}

fn panic_text<R>(action: impl FnOnce() -> R) -> String {
    let payload = catch_unwind(AssertUnwindSafe(action)).err();
    *payload.expect("a panic").downcast().expect("a String")
}

fn on_three_threads(action: impl FnOnce() + Send) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build();
    pool.unwrap().install(action);
}

fn check_values<T: Element, A: Axes>(shape: A::Shape, halo: A::Shape, from: fn(i64) -> T, zero: T) {
    let value = |position: A::Position| from(label(position));
    let all = stored::<A>(shape, halo);
    let interior = stored::<A>(shape, Default::default());
    let holds = |field: &FieldRef<T, A>, value: &dyn Fn(A::Position) -> T| {
        assert_eq!((field.shape(), field.halo()), (shape, halo));
        for &at in &all {
            assert_eq!(field.get(at), value(at), "{at:?} of {field:?}");
        }
    };

    let field = Field::<T, A>::from_fn(shape, halo, value);
    holds(&field, &value);
    holds(&field.clone(), &value);
    assert_eq!(field.positions().collect::<Vec<_>>(), interior);
    let values: Vec<_> = interior.iter().map(|&at| value(at)).collect();
    assert_eq!(field.to_vec(), values);

    let inside = |at: A::Position| {
        let mut pairs = at.into_iter().zip(shape);
        pairs.all(|(along, size)| (0..size as isize).contains(&along))
    };
    let copied = Field::<T, A>::from_slice(&values, shape, halo).unwrap();
    holds(&copied, &|at| if inside(at) { value(at) } else { zero });

    let mut other = field.zeros_like();
    holds(&other, &|_| zero);
    all.iter().for_each(|&at| other.set(at, value(at)));
    holds(&other, &value);
    other.fill(from(7));
    holds(&other, &|_| from(7));
}

fn check_types<A: Axes>(shape: A::Shape, halo: A::Shape) {
    check_values::<f64, A>(shape, halo, |n| n as f64, 0.0);
    check_values::<u8, A>(shape, halo, |n| (n % 251) as u8, 0);
    check_values::<bool, A>(shape, halo, |n| n % 3 == 1, false);
    let matrix = |n: i64| [[n, n + 1, n + 2], [-n, -n - 1, -n - 2]];
    check_values::<[[i64; 3]; 2], A>(shape, halo, matrix, [[0; 3]; 2]);
}

#[test]
fn every_point_keeps_its_own_value() {
    for size in [0, 1, 2, 15, 17, 130] {
        for halo in [0, 1, 3] {
            check_types::<I>([size], [halo]);
            check_types::<J>([size], [halo]);
            check_types::<K>([size], [halo]);
            check_types::<IJ>([size, 9], [halo, 1]);
            check_types::<IK>([3, size], [0, halo]);
            check_types::<JK>([size, 2], [halo, 2]);
            check_types::<IJK>([size, 3, 2], [halo, 0, 1]);
            check_types::<IJK>([1, size, 2], [0, halo, 0]);
            check_types::<IJK>([2, 1, size], [1, 1, halo]);
        }
    }
}

#[test]
fn large_fields_are_filled_in_parallel() {
    on_three_threads(|| {
        check_types::<IJK>([67, 31, 19], [2, 1, 0]);
        check_types::<JK>([9001, 5], [1, 0]);
        check_values::<f64, IJ>([512, 600], [0, 1], |n| n as f64, 0.0);
    });
}

#[test]
fn from_fn_calls_once_for_each_point() {
    let seen = Mutex::new(HashSet::new());
    let first_visit = |at| seen.lock().unwrap().insert(at);
    on_three_threads(|| {
        assert!(Field::from_fn([40; 3], [1; 3], first_visit).iter().all(|new| new))
    });
    assert_eq!(seen.into_inner().unwrap().len(), 42 * 42 * 42);
}

#[test]
fn a_panic_in_from_fn_reaches_the_caller() {
    for size in [4, 40] {
        let value = |[i, j, k]: [isize; 3]| {
            assert!([i, j, k] != [1, 2, 3], "no value at {i}");
            1.0
        };
        let text = panic_text(|| Field::from_fn([size; 3], [0; 3], value));
        assert_eq!(text, "no value at 1");
    }
}

#[test]
fn three_sizes_and_a_use_give_the_type() {
    let mut u = Field::zeros([2, 2, 2], [1, 1, 1]);
    u[[-1, 2, 0]] = 1.5_f32;
    assert_eq!(u.get([-1, 2, 0]), 1.5);
    let surface: Field<i8, IJ> = Field::zeros([2, 3], [0, 0]);
    assert_eq!(surface.shape(), [2, 3]);
}

#[test]
fn rows_start_on_a_cache_line() {
    let u = Field::<f32>::zeros([100, 3, 3], [3, 1, 1]);
    for [j, k] in [[-1, -1], [0, 0], [1, 0], [3, 3]] {
        assert_eq!((&raw const u[[0, j, k]]).addr() % 64, 0);
    }
}

#[test]
fn a_position_outside_panics_with_the_bounds() {
    let mut u = Field::<f64, IK>::zeros([4, 3], [1, 0]);
    let bounds = "is outside the field, which with its halo has I in -1..5, K in 0..3";
    for at in [[-2, 0], [5, 0], [0, -1], [0, 3], [isize::MAX, isize::MIN]] {
        let expected = format!("position {at:?} {bounds}");
        assert_eq!(panic_text(|| u[at]), expected);
        assert_eq!(panic_text(|| u.get(at)), expected);
        assert_eq!(panic_text(|| u[at] = 1.0), expected);
        assert_eq!(panic_text(|| u.set(at, 1.0)), expected);
    }
    let empty = Field::<f64, K>::zeros([0], [0]);
    assert!(panic_text(|| empty[[0]]).ends_with("K in 0..0"));
}

#[test]
fn impossible_shapes_are_refused_by_name() {
    let most = i32::MAX as usize;
    let text = |shape, halo| panic_text(|| Field::<f64>::zeros(shape, halo));
    assert!(text([1, most + 1, 1], [0; 3]).contains("axis J has 2147483648 points"));
    assert!(text([1, 1, most - 1], [0, 0, 1]).contains("axis K"));
    assert!(text([1; 3], [usize::MAX, 0, 0]).contains("axis I"));
    assert!(text([most; 3], [0; 3]).contains("overflows"));
    assert!(text([1 << 30, 1 << 30, 1], [0; 3]).contains("overflows"));
    assert!(text([1 << 29, 1 << 29, 1], [0; 3]).contains("no memory"));

    let view = |shape| View::<f64>::new(&[], shape, [0; 3]).unwrap_err();
    assert!(view([0, most + 1, 0]).to_string().contains("axis J"));
    // The product is zero if it wraps.
    assert!(view([1 << 30, 1 << 30, 16]).to_string().contains("overflows"));
}

#[test]
fn an_empty_field_may_be_long() {
    let most = i32::MAX as usize;
    let u = Field::<f64>::from_fn([most, most, 0], [0; 3], |_| unreachable!());
    assert_eq!((u.clone().shape(), u.iter().len()), ([most, most, 0], 0));
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_field_may_have_more_points_than_an_i32_counts() {
    let mut u = Field::<u8>::zeros([2048, 1024, 1025], [0; 3]);
    u[[2047, 1023, 1024]] = 9;
    assert_eq!((u[[2047, 1023, 1024]], u[[2047, 1023, 0]]), (9, 0));
    let span = (&raw const u[[2047, 1023, 1024]]).addr() - (&raw const u[[0, 0, 0]]).addr();
    assert!(span > 1 << 31);
    assert_eq!(u.iter().len(), 2048 * 1024 * 1025);
}

#[test]
fn a_view_is_dense_with_a_block_for_each_component() {
    let (shape, halo) = ([3, 2, 2], [1, 0, 2]);
    let (all, points) = (stored::<IJK>(shape, halo), 5 * 2 * 6);
    let mut values: Vec<i32> = (0..4 * points).collect();
    let view = View::<[[i32; 2]; 2]>::new(&values, shape, halo).unwrap();
    let copy = view.to_field();
    for (n, &at) in (0..).zip(&all) {
        let expected = [[n, n + points], [n + 2 * points, n + 3 * points]];
        assert_eq!((view.get(at), copy.get(at)), (expected, expected));
    }

    let mut view = ViewMut::<[i32; 4]>::new(&mut values, shape, halo).unwrap();
    view.fill([0; 4]);
    view.set([0, 1, -2], [1, 2, 3, 4]);
    let written: Vec<_> = (0..).zip(values).filter(|&(_, value)| value != 0).collect();
    assert_eq!(written, [(6, 1), (66, 2), (126, 3), (186, 4)]);
}

#[test]
fn a_slice_of_the_wrong_length_is_refused() {
    let error = View::<[f64; 2], IJ>::new(&[0.0; 23], [2, 3], [1, 0]).unwrap_err();
    assert_eq!(
        format!("{error:?}"),
        "cannot make a view: the shape [2, 3] with the halo [1, 0] and 2 components \
         needs 24 values, but the slice has 23"
    );
    assert!(!error.is_fault());
    assert!(ViewMut::<u8, K>::new(&mut [0; 4], [3], [0]).is_err());
    let error = Field::<u8, K>::from_slice(&[0; 5], [3], [1]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "cannot make a field: the shape [3] needs 3 values, but the slice has 5"
    );
}

#[test]
fn generic_code_makes_and_swaps_fields() {
    fn take<T: Real, A: Axes, S: Space>(u: &mut Field<T, A, S>) -> Field<T, A, S> {
        let mut other = u.zeros_like();
        std::mem::swap(u, &mut other);
        other
    }
    let mut u = Field::<f32, J>::from_fn([2], [1], |[j]| j as f32 + 5.0);
    assert_eq!((take(&mut u)[[-1]], u[[-1]]), (4.0, 0.0));
}

#[test]
fn debug_is_short() {
    let u = Field::<i32, IJ>::from_fn([100, 100], [1, 0], |[i, _]| i as i32);
    assert_eq!(
        format!("{u:?}"),
        "Field<i32, IJ> { shape: [100, 100], halo: [1, 0], values: [0, 1, 2, 3, 4, 5, ..] }"
    );
    let v = View::<[u8; 2], K>::new(&[1, 2], [1], [0]).unwrap();
    assert_eq!(format!("{v:?}"), "Field<[u8; 2], K> { shape: [1], halo: [0], values: [[1, 2]] }");
}

#[test]
fn fields_and_errors_cross_threads() {
    fn crosses<T: Send + Sync + ?Sized>() {}
    fn in_a_shared_space<S: Space + Send + Sync>() {
        crosses::<Field<f64, IJK, S>>();
        crosses::<FieldRef<f64, IJK, S>>();
        crosses::<(View<f64, IJK, S>, ViewMut<f64, IJK, S>)>();
    }
    in_a_shared_space::<Host>();
    crosses::<Error>();
    assert_eq!(size_of::<Result<(), Error>>(), size_of::<usize>());
}

#[test]
fn the_closure_of_from_fn_may_wait_for_the_pool() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let threads = |[i, j, _]: [isize; 3]| match i + j {
        0 => rayon::broadcast(|_| ()).len() as i32,
        _ => 0,
    };
    let field = pool.install(|| Field::from_fn([64, 64, 32], [0; 3], threads));
    assert_eq!(field.iter().sum::<i32>(), 2 * 32);
}
