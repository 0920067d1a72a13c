//! What is no Rust. rustc reports it before the attribute runs, which may only add advice.

use stencil::prelude::*;

#[stencil]
fn commas(u: &Field<f64>, out: &mut Field<f64>) {
    out = u[1, 0, 0];
}

#[stencil::function]
fn inside(x: f64) -> bool {
    x > 0.0 and x < 1.0
}

#[stencil]
fn caller(u: &Field<f64>, out: &mut Field<bool>) {
    out = inside(u);
}

#[stencil]
fn brackets(u: &mut Field[f64]) {
    u = 0.0;
}

fn main() -> Result<(), Error> {
    let u = Field::<f64>::zeros([4; 3], [1; 3]);
    commas(&u, &mut u.zeros_like())
}
