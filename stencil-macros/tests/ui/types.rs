//! Types that the macro sees, and then those that only rustc does.

use stencil::prelude::*;

#[stencil]
fn seen(u: &Field<f64>, single: &Field<f32>, m: &Field<i32>, out: &mut Field<f64>) {
    out = u + single;
    out = I * u;
    out = m / 2.0;
    out = (u > 0.0) * u;
    out = 2 * u + 3 * u;
    let mut sum = 0;
    sum += u;
}

#[stencil]
fn generic<T: Real>(u: &mut Field<T>, dt: f64) {
    u = dt * u;
    u = 2 * u;
}

#[stencil]
fn unbounded<T>(u: &mut Field<T>) {
    u = 2.0 * u;
}

type Float = f32;
const GRAVITY: f64 = 9.81;

#[stencil]
fn hidden(u: &mut Field<Float>) {
    u -= GRAVITY * u;
    u *= 2;
}

fn main() {}
