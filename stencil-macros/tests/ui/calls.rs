//! Wrong arguments for a sound stencil.

use stencil::prelude::*;

#[stencil]
fn scale(u: &Field<f64>, out: &mut Field<f64>, factor: f64) {
    out = factor * u;
}

fn wrong_types(u: Field<f64>, single: Field<f32>, top: Field<f64, IJ>, mut out: Field<f64>) {
    let _ = scale(&u, &out, 2.0);
    let _ = scale(&single, &mut out, 2.0);
    let _ = scale(&top, &mut out, 2.0);
    let _ = scale(&u, &mut out, 2);
    let _ = scale(&u, &mut out);
}

fn input_as_output(mut u: Field<f64>) {
    let _ = scale(&u, &mut u, 2.0);
}

fn main() {}
