//! A call that cannot be made says why, and writes nothing.

use stencil::prelude::*;

#[stencil]
fn slopes(u: &Field<f64>, first: &mut Field<f64>, second: &mut Field<f64>) {
    first = u;
    second = u[J + 2] - u[K - 1];
}

#[track_caller]
fn assert_refused(u: &Field<f64>, second: [usize; 3], start: &str) {
    let [mut first, mut second] =
        [[6, 5, 4], second].map(|shape| Field::from_fn(shape, [0; 3], |_| 7.0));
    let error = slopes(u, &mut first, &mut second).unwrap_err();
    assert!(first.iter().chain(second.iter()).all(|value| value == 7.0));
    assert!(error.to_string().starts_with(start), "{error}");
}

#[test]
fn a_narrow_halo_is_named() {
    assert_refused(
        &Field::zeros([6, 5, 4], [0, 1, 1]),
        [6, 5, 4],
        "slopes: `u` needs the positions 0..7 along J, and holds only -1..6; give it a halo of 2",
    );
    assert_refused(
        &Field::zeros([6, 5, 4], [0, 2, 0]),
        [6, 5, 4],
        "slopes: `u` needs the positions -1..4 along K",
    );
}

#[test]
fn shapes_that_disagree_are_named() {
    assert_refused(
        &Field::zeros([9, 5, 4], [2; 3]),
        [6, 5, 4],
        "slopes: `u` has 9 points along I, and `first` has 6",
    );
    assert_refused(
        &Field::zeros([6, 5, 4], [2; 3]),
        [6, 5, 3],
        "slopes: `second` has 3 points along K, and `first` has 4",
    );
}
