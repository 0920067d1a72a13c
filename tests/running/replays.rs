//! Offsets on a function's locals within a sweep, which copies the statements behind them.

use stencil::prelude::*;

const SHAPE: [usize; 3] = [9, 2, 6];
const TABLE: [f64; 4] = [10.0, 11.0, 12.0, 13.0];

fn u(i: isize, k: isize) -> f64 {
    0.5 + 0.25 * ((5 * i + 3 * k + 40) % 7) as f64
}

fn m(i: isize, k: isize) -> i32 {
    ((3 * i + k + 40) % 4) as i32
}

fn halved(mut x: f64) -> f64 {
    while x > 0.3 {
        x *= 0.5;
    }
    x
}

/// What a sweep over some levels makes of a function's body, at each `i` and `k`.
macro_rules! swept {
    ($levels:expr, |$u:ident, $m:ident, $table:ident| $body:block) => {{
        #[stencil::function]
        #[allow(unused_variables)]
        fn function($u: &Field<f64>, $m: &Field<i32>, $table: &[f64]) -> f64 $body

        #[stencil]
        fn sweep(u: &Field<f64>, m: &Field<i32>, table: &[f64], out: &mut Field<f64>) {
            for K in forward($levels) {
                out = function(u, m, table);
            }
        }

        let u = Field::from_fn(SHAPE, [0, 0, 1], |[i, _, k]| u(i, k));
        let m = Field::from_fn(SHAPE, [0, 0, 1], |[i, _, k]| m(i, k));
        let mut out = Field::zeros(SHAPE, [0; 3]);
        sweep(&u, &m, &TABLE, &mut out).map(|()| out)
    }};
}

#[track_caller]
fn check(out: Result<Field<f64>, Error>, expected: impl Fn(isize, isize) -> f64) {
    let out = out.unwrap();
    for at @ [i, _, k] in out.positions() {
        assert_eq!(out[at], expected(i, k), "at {at:?}");
    }
}

#[test]
fn a_value_from_a_branch_faults_just_where_its_reader_takes_the_branch() {
    let within = swept!(.., |u, m, table| { if u > 1.0 { (table[m] + u)[K + 1] } else { 0.0 } });
    check(
        within,
        |i, k| if u(i, k) > 1.0 { TABLE[m(i, k + 1) as usize] + u(i, k + 1) } else { 0.0 },
    );
    // The level that is read has the other side of the branch.
    let beyond = swept!(.., |u, m, table| { if m == 2 { table[m + 1][K + 1] } else { 0.0 } });
    assert!(beyond.unwrap_err().is_fault());
    let unread = swept!(.., |u, m, table| { if u > 100.0 { (table[9] + u)[K + 1] } else { u } });
    check(unread, u);
}

#[test]
fn a_loop_may_stand_in_a_branch_that_all_levels_take_alike() {
    let out = swept!(.., |u, m, table| {
        if table.len() > 1 {
            let mut x = u;
            while x > 0.3 {
                x *= 0.5;
            }
            x[K + 1]
        } else {
            0.0
        }
    });
    check(out, |i, k| halved(u(i, k + 1)));
}

#[test]
fn a_region_holds_back_a_loop_at_a_run_time_level() {
    let out = swept!(.., |u, m, table| {
        let mut x = u;
        if K < 3 {
            while x > 0.3 {
                x *= 0.5;
            }
        }
        x[K.at(m)]
    });
    check(out, |i, k| if m(i, k) < 3 { halved(u(i, m(i, k) as isize)) } else { u(i, 3) });
}

#[test]
fn a_region_holds_back_nothing_that_is_declared_in_it() {
    let out = swept!(.., |u, m, table| {
        if K < 3 {
            let mut x = u;
            while x > 0.3 {
                x *= 0.5;
            }
            x[K.at(4)]
        } else {
            0.0
        }
    });
    check(out, |i, k| if k < 3 { halved(u(i, 4)) } else { 0.0 });
    let beyond = swept!(.., |u, m, table| { if K < 3 { table[K][K.at(4)] } else { 0.0 } });
    assert!(beyond.unwrap_err().is_fault());
}

#[test]
fn a_region_guards_a_division_even_if_the_sweep_has_the_same_levels() {
    let out = swept!(1.., |u, m, table| {
        let share = if K > 0 { 60 / K } else { 7 };
        share[K.at(0)] as f64
    });
    check(out, |_, k| if k > 0 { 7.0 } else { 0.0 });
}
