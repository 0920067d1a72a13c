//! Four more workloads, with the shapes that whole models have.

use stencil::prelude::*;

#[stencil::function]
fn advection(q: &Field<f64>, u: f64, v: f64, w: f64) -> f64 {
    -0.5 * (u * (q[I + 1] - q[I - 1]) + v * (q[J + 1] - q[J - 1]) + w * (q[K + 1] - q[K - 1]))
}

/// The right sides of a moist compressible model: eight inputs and six outputs.
#[stencil]
pub fn tendencies(
    u: &Field<f64>,
    v: &Field<f64>,
    w: &Field<f64>,
    theta: &Field<f64>,
    pressure: &Field<f64>,
    density: &Field<f64>,
    vapour: &Field<f64>,
    cloud: &Field<f64>,
    du: &mut Field<f64>,
    dv: &mut Field<f64>,
    dw: &mut Field<f64>,
    dtheta: &mut Field<f64>,
    dvapour: &mut Field<f64>,
    dcloud: &mut Field<f64>,
    coriolis: f64,
) {
    let volume = 0.5 / density;
    let buoyancy = 0.0327 * (theta - 300.0) + 9.81 * (0.61 * vapour - cloud);
    du = advection(u, u, v, w) - volume * (pressure[I + 1] - pressure[I - 1]) + coriolis * v;
    dv = advection(v, u, v, w) - volume * (pressure[J + 1] - pressure[J - 1]) - coriolis * u;
    dw = advection(w, u, v, w) - volume * (pressure[K + 1] - pressure[K - 1]) + buoyancy;
    dtheta = advection(theta, u, v, w);
    dvapour = advection(vapour, u, v, w);
    dcloud = advection(cloud, u, v, w);
}

/// Divergence damping on a skewed grid: metric terms over IJ, and other formulas on edges and corners.
#[stencil]
pub fn damping(
    u: &Field<f64>,
    v: &Field<f64>,
    dx: &Field<f64, IJ>,
    dy: &Field<f64, IJ>,
    skew: &Field<f64, IJ>,
    per_area: &Field<f64, IJ>,
    new_u: &mut Field<f64>,
    new_v: &mut Field<f64>,
    strength: f64,
) {
    let mut fx = (u - 0.25 * skew * (v[I - 1] + v + v[[I - 1, J + 1]] + v[J + 1])) * dy;
    if I == 0 || I == I.len() - 1 {
        fx = u * dy;
    }
    let mut fy = (v - 0.25 * skew * (u[J - 1] + u + u[[I + 1, J - 1]] + u[I + 1])) * dx;
    if J == 0 || J == J.len() - 1 {
        fy = v * dx;
    }
    let mut divergence = (fx[I + 1] - fx + fy[J + 1] - fy) * per_area;
    if (I == 0 || I == I.len() - 1) && J == 0 {
        divergence += fy * per_area;
    }
    new_u = u + strength * dy * (divergence - divergence[I - 1]);
    new_v = v + strength * dx * (divergence - divergence[J - 1]);
}

/// Interpolates `q` from moving levels to fixed ones: each point searches its column.
#[stencil]
pub fn remap(moved: &Field<f64>, fixed: &Field<f64>, q: &Field<f64>, out: &mut Field<f64>) {
    let mut n = 0;
    while moved[K + n + 1] < fixed {
        n += 1;
    }
    while moved[K + n] > fixed {
        n -= 1;
    }
    let weight = (fixed - moved[K + n]) / (moved[K + n + 1] - moved[K + n]);
    out = q[K + n] + weight * (q[K + n + 1] - q[K + n]);
}

/// Implicit turbulent mixing: solves for both winds, and then for the heat that their friction adds to.
#[stencil]
pub fn mixing(
    height: &Field<f64>,
    u: &Field<f64>,
    v: &Field<f64>,
    theta: &Field<f64>,
    new_u: &mut Field<f64>,
    new_v: &mut Field<f64>,
    new_theta: &mut Field<f64>,
    dt: f64,
) {
    let per_dz = 1.0 / (height[K + 1] - height);
    let (du, dv) = ((u[K + 1] - u) * per_dz, (v[K + 1] - v) * per_dz);
    let shear = du * du + dv * dv + 1e-6;
    let richardson = 0.0327 * (theta[K + 1] - theta) * per_dz / shear;
    let stability = (1.0 - 16.0 * richardson.min(0.0)).sqrt() / (1.0 + 5.0 * richardson.max(0.0));
    let length = 4.0 * (1.0 + 0.1 * height).ln();
    let momentum = dt * length * length * shear.sqrt() * stability * per_dz * per_dz;
    let heat = 1.25 * momentum;

    let mut upper: f64;
    for K in forward(..1) {
        let pivot = 1.0 / (1.0 + momentum);
        upper = momentum * pivot;
        new_u = u * pivot;
        new_v = v * pivot;
    }
    for K in forward(1..) {
        let below = momentum[K - 1];
        let pivot = 1.0 / (1.0 + momentum + below * (1.0 - upper[K - 1]));
        upper = momentum * pivot;
        new_u = (u + below * new_u[K - 1]) * pivot;
        new_v = (v + below * new_v[K - 1]) * pivot;
    }
    for K in backward(..-1) {
        new_u += upper * new_u[K + 1];
        new_v += upper * new_v[K + 1];
    }

    let warmed = theta + 0.0005 * (u * u + v * v - new_u * new_u - new_v * new_v);
    for K in forward(..1) {
        let pivot = 1.0 / (1.0 + heat);
        upper = heat * pivot;
        new_theta = warmed * pivot;
    }
    for K in forward(1..) {
        let below = heat[K - 1];
        let pivot = 1.0 / (1.0 + heat + below * (1.0 - upper[K - 1]));
        upper = heat * pivot;
        new_theta = (warmed + below * new_theta[K - 1]) * pivot;
    }
    for K in backward(..-1) {
        new_theta += upper * new_theta[K + 1];
    }
}
