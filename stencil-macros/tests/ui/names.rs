//! Names that are misspelt, undeclared or out of scope.

use stencil::prelude::*;

#[stencil]
fn misspelt(wind: &Field<f64>, out: &mut Field<f64>) {
    let flux = wind[I + 1] - wind;
    out = flx[I - 1];
    out = wnd;
}

#[stencil]
fn undeclared(u: &Field<f64>, out: &mut Field<f64>) {
    lap = u[I + 1] + u[I - 1];
    lap += u;
    ouy = lap[J + 1];
    if u > 0.0 {
        let sign = 1.0;
    } else {
        let sign = -1.0;
    }
    out = sign * u;
    out = GRAVITY * u;
}

fn main() {}
