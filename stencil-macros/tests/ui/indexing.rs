//! Indices and loops as GTScript, NumPy and Fortran have them.

use stencil::prelude::*;

#[stencil]
fn offsets(u: &Field<f64>, out: &mut Field<f64>, n: i32) {
    out = u[[1, 0, 0]];
    out = u[[-1, 0, 2]];
    out = u[(I + 1, J - 1)];
    out = u[i + 1];
    out = u[i][j][k];
    out = u(i + 1, j, k);
    out = u[1..];
    out = u[I + 0.5];
    out = u[I + n];
    out[I + 1] = u;
    out[K + 1] = u;
    // No mistake: `*` may stand before a field.
    *out = *u;
}

#[stencil]
fn loops(u: &Field<f64>, out: &mut Field<f64>, n: i32) {
    for i in 0..n {
        for j in 0..n {
            out[[i, j]] = u[[i + 1, j]] + u[[i - 1, j]];
        }
    }
    for i in 0..u.len() {
        out[i] = u[i];
    }
    for I in 0..n {
        out = u;
    }
    for K in 1..K.len() {
        out = out[K - 1];
    }
    for k in forward(1..) {
        out = out[k - 1];
    }
}

fn main() {}
