//! A constant index in a value that is declared in a branch on data, and read at a neighbour.

use stencil::prelude::*;

const SHAPE: [usize; 3] = [9, 2, 3];

#[stencil]
fn scaled(u: &Field<f64>, table: &[f64], has_factor: bool, limit: f64, out: &mut Field<f64>) {
    if u > 2.0 {
        let mut q = u;
        if has_factor {
            q *= table[9];
        }
        if u > limit {
            q += table[9];
        }
        out = q[I + 1];
    }
}

fn call(has_factor: bool, limit: f64) -> Result<Field<f64>, Error> {
    let u = Field::from_fn(SHAPE, [1, 0, 0], |[i, _, _]| i as f64);
    let mut out = Field::zeros(SHAPE, [0; 3]);
    scaled(&u, &[1.0; 4], has_factor, limit, &mut out).map(|()| out)
}

#[test]
fn it_does_not_fault_under_an_inner_condition_that_is_false() {
    let out = call(false, 100.0).unwrap();
    for at @ [i, _, _] in out.positions() {
        assert_eq!(out[at], if i > 2 { i as f64 + 1.0 } else { 0.0 }, "at {at:?}");
    }
}

#[test]
fn it_faults_under_one_that_is_true_if_only_in_the_halo() {
    assert!(call(true, 100.0).unwrap_err().is_fault());
    assert!(call(false, 8.5).unwrap_err().is_fault());
}
