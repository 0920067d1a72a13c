//! Wrong signatures. Their callers add no errors.

use stencil::prelude::*;

#[stencil]
fn lacks_mut(u: &Field<f64>, out: &Field<f64>) {
    out = u;
    out += u[I + 1];
}

#[stencil]
fn by_value(u: Field<f64>) {
    u = 0.0;
}

#[stencil]
fn as_in_gtscript(top: &Field<IJ, f64>, out: &mut Field) {
    out = top;
}

#[stencil]
fn returns_a_field(u: &Field<f64>) -> Field<f64> {
    2.0 * u
}

#[stencil(backend = "gpu")]
fn with_a_back_end(u: &mut Field<f64>) {
    u = 0.0;
}

struct State {
    heat: Field<f64>,
}

#[stencil]
fn lacks_derive(state: &mut State) {
    state.heat = 0.0;
}

fn main() -> Result<(), Error> {
    let u = Field::<f64>::zeros([4; 3], [1; 3]);
    lacks_mut(&u, &u)?;
    lacks_mut::on([0..1, 0..1, 0..1]).run(&u, &u)?;
    by_value(u)
}
