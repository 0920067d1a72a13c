//! What would be valid Rust, but has no clear meaning on a grid.

use stencil::prelude::*;

#[stencil]
fn unassigned(u: &Field<f64>, out: &mut Field<f64>) {
    let (mut below, mut positive);
    for K in forward(..) {
        below = below[K - 1] + u;
    }
    if u > 0.0 {
        positive = u;
    }
    out = below + positive;
}

#[stencil]
fn no_running_sum(u: &Field<f64>, out: &mut Field<f64>) {
    let mut sum = 0.0;
    for K in forward(..) {
        sum += u;
        out = sum;
    }
}

#[stencil]
fn level_of_a_local(u: &Field<f64>, out: &mut Field<f64>) {
    for K in forward(1..) {
        let twice = 2.0 * u;
        out = twice[K - 1];
    }
}

#[stencil]
fn neighbours_in_a_sweep(u: &Field<f64>, out: &mut Field<f64>) {
    for K in forward(1..) {
        out = out[[I + 1, K - 1]] + out[[I - 1, K - 1]];
    }
    let mut slanted = u;
    for K in forward(1..) {
        slanted = slanted[[I + 1, K - 1]];
    }
    out += slanted;
}

#[stencil]
fn from_the_end(u: &Field<f64>, out: &mut Field<f64>, n: i32) {
    for K in forward(-n..) {
        out = u[K.at(-1)];
    }
    if K == -1 {
        out = u;
    }
}

#[stencil]
fn loop_beyond_the_domain(u: &mut Field<f64>, out: &mut Field<i32>) {
    let mut count = 0;
    while u > 1.0 {
        u *= 0.5;
        count += 1;
    }
    out = count[I + 1];
}

#[stencil]
fn guarded_at_a_neighbour(a: &Field<i32>, d: &Field<i32>, out: &mut Field<i32>) {
    if d != 0 {
        let quotient = a / d;
        out = quotient[I + 1];
    }
}

fn main() {}
