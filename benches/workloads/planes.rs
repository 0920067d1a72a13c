//! Twins of three workloads on IJ fields.

use stencil::prelude::*;

use crate::workloads::stencils::crossing;
use crate::workloads::w;

#[stencil]
fn triad(a: &Field<f64, IJ>, b: &Field<f64, IJ>, out: &mut Field<f64, IJ>, scale: f64) {
    out = a + scale * b;
}

#[stencil]
fn hdiff(u: &Field<f64, IJ>, coeff: &Field<f64, IJ>, out: &mut Field<f64, IJ>) {
    let lap = 4.0 * u - (u[I + 1] + u[I - 1] + u[J + 1] + u[J - 1]);
    let fx = lap[I + 1] - lap;
    let fx = if fx * (u[I + 1] - u) > 0.0 { 0.0 } else { fx };
    let fy = lap[J + 1] - lap;
    let fy = if fy * (u[J + 1] - u) > 0.0 { 0.0 } else { fy };
    out = u - coeff * (fx - fx[I - 1] + fy - fy[J - 1]);
}

#[stencil]
fn transport(
    q: &Field<f64, IJ>,
    cx: &Field<f64, IJ>,
    cy: &Field<f64, IJ>,
    out: &mut Field<f64, IJ>,
) {
    let edge = 7.0 / 12.0 * (q[I - 1] + q) - 1.0 / 12.0 * (q[I - 2] + q[I + 1]);
    let flux = if cx > 0.0 {
        cx * crossing(q[I - 1], edge, edge[I - 1], cx)
    } else {
        cx * crossing(q, edge, edge[I + 1], -cx)
    };
    let half = q + flux - flux[I + 1];

    let edge = 7.0 / 12.0 * (half[J - 1] + half) - 1.0 / 12.0 * (half[J - 2] + half[J + 1]);
    let flux = if cy > 0.0 {
        cy * crossing(half[J - 1], edge, edge[J - 1], cy)
    } else {
        cy * crossing(half, edge, edge[J + 1], -cy)
    };
    out = half + flux - flux[J + 1];
}

/// A call of a workload's twin, with its fields.
pub fn twin(name: &str, shape: [usize; 2]) -> Option<impl FnMut() -> Result<(), Error>> {
    type Plane = Field<f64, IJ>;
    let (halo, call): (_, fn(&[Plane; 3], &mut Plane) -> _) = match name {
        "triad" => (0, |[a, b, _], out| triad(a, b, out, 3.0)),
        "hdiff" => (2, |[u, coeff, _], out| hdiff(u, coeff, out)),
        "transport" => (3, |[q, cx, cy], out| transport(q, cx, cy, out)),
        _ => return None,
    };
    let inputs = [1.0, 2.0, 3.0]
        .map(|n| Plane::from_fn(shape, [halo; 2], |[i, j]| 0.4 * w(n, [i as f64, j as f64, 0.0])));
    let mut out = inputs[0].zeros_like();
    Some(move || call(&inputs, &mut out))
}
