//! Mistakes in functions and in their calls. One in a function is not repeated by its callers.

use stencil::prelude::*;

fn plain(x: f64) -> f64 {
    x * x
}

#[stencil::function]
fn slope<A: Axis>(u: &Field<f64>) -> f64 {
    u[A + 1] - u
}

#[stencil::function]
fn broken(x: f64) -> f64 {
    x ** 2
}

#[stencil]
fn clear(u: &mut Field<f64>) {
    u = 0.0;
}

#[stencil]
fn calls(u: &Field<f64>, single: &Field<f32>, out: &mut Field<f64>) {
    out = plain(u);
    out += plain(u[I + 1]);
    out = slope::<I>(u, u);
    out = slope(u);
    out = slope::<I>(single);
    out = broken(u);
    clear(out);
}

#[stencil]
fn lacks_a_module(u: &mut Field<f64>) {
    u = physics::slope(u);
}

fn main() {}
