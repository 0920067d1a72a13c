//! Powers, functions and conditions as other languages spell them.

use stencil::prelude::*;

use std::f64::consts::PI;

#[stencil]
fn mathematics(u: &Field<f64>, m: &Field<i32>, out: &mut Field<f64>) {
    out = PI * u ** 2;
    out = u ^ 2;
    out = u.pow(2);
    out = u.powi(0.5);
    out = f64::sqrt(u);
    out = sqrt(u + 1.0);
    out = max(u, 0.0);
    out = np.log(u);
    out = u.log();
    out = u.sqr();
    out = u.sum(axis = 2);
    out = 1.0d0;
    if m /= 0 {
        out = u;
    }
}

#[stencil]
fn in_the_same_module(u: &mut Field<f64>) {
    u = sqrt(u);
}

fn main() {}
