//! The shallow-water equations in a rotating channel, on Arakawa's C grid.
//!
//! The channel is periodic along I and has walls along J. The depth is at the cells' centres, `u`
//! on their low faces along I, and `v` on the faces along J, of which there is one more.

use stencil::prelude::*;

const GRAVITY: f64 = 9.81;
/// In metres, when at rest.
pub const DEPTH: f64 = 100.0;
/// In metres.
const SPACING: f64 = 2000.0;
/// In seconds. A gravity wave crosses less than a third of a cell.
pub const STEP: f64 = 20.0;
const CORIOLIS: f64 = 1e-4;
/// In square metres a second.
const VISCOSITY: f64 = 500.0;

pub struct Water<S: Space> {
    pub h: Field<f64, IJ, S>,
    pub u: Field<f64, IJ, S>,
    pub v: Field<f64, IJ, S>,
}

/// Conserves the mass. `v` is zero on the walls, where the depth beyond is not read.
#[stencil]
fn move_mass(h: &mut Field<f64, IJ>, u: &Field<f64, IJ>, v: &Field<f64, IJ>) {
    let along = 0.5 * (h[I - 1] + h) * u;
    let across = if J == 0 || J == J.len() { 0.0 } else { 0.5 * (h[J - 1] + h) * v };
    h -= STEP / SPACING * (along[I + 1] - along + across[J + 1] - across);
}

/// The water slips freely along the walls.
#[stencil]
fn accelerate_along(
    u: &Field<f64, IJ>,
    v: &Field<f64, IJ>,
    h: &Field<f64, IJ>,
    next: &mut Field<f64, IJ>,
) {
    let below = if J == 0 { u } else { u[J - 1] };
    let above = if J == J.len() - 1 { u } else { u[J + 1] };
    let across = 0.25 * (v + v[J + 1] + v[I - 1] + v[[I - 1, J + 1]]);
    let carried = 0.5 * (u * (u[I + 1] - u[I - 1]) + across * (above - below));
    let spread = u[I - 1] + u[I + 1] + below + above - 4.0 * u;
    let force = VISCOSITY / SPACING * spread - carried - GRAVITY * (h - h[I - 1]);
    next = u + STEP * (force / SPACING + CORIOLIS * across);
}

#[stencil]
fn accelerate_across(
    u: &Field<f64, IJ>,
    v: &Field<f64, IJ>,
    h: &Field<f64, IJ>,
    next: &mut Field<f64, IJ>,
) {
    if J == 0 || J == J.len() - 1 {
        next = 0.0;
    } else {
        let along = 0.25 * (u + u[I + 1] + u[J - 1] + u[[I + 1, J - 1]]);
        let carried = 0.5 * (along * (v[I + 1] - v[I - 1]) + v * (v[J + 1] - v[J - 1]));
        let spread = v[I - 1] + v[I + 1] + v[J - 1] + v[J + 1] - 4.0 * v;
        let force = VISCOSITY / SPACING * spread - carried - GRAVITY * (h - h[J - 1]);
        next = v + STEP * (force / SPACING - CORIOLIS * along);
    }
}

/// The mean depth and the fastest flow along the channel.
#[stencil]
pub fn survey(h: &Field<f64, IJ>, u: &Field<f64, IJ>) -> (f64, f64) {
    (reduce::sum(h) / (I.len() as f64 * J.len() as f64), reduce::max(u.abs()))
}

/// Nothing here knows of processes.
#[stencil::program]
pub fn advance<S: Space>(water: &mut Water<S>, steps: usize) -> Result<(), Error> {
    let Water { h, u, v } = water;
    let (mut next_u, mut next_v) = (u.zeros_like(), v.zeros_like());
    boundary::periodic(h, I)?;
    boundary::periodic(u, I)?;
    for _ in 0..steps {
        boundary::periodic(v, I)?;
        move_mass(h, u, v)?;
        boundary::periodic(h, I)?;
        accelerate_along(u, v, h, &mut next_u)?;
        std::mem::swap(u, &mut next_u);
        boundary::periodic(u, I)?;
        accelerate_across(u, v, h, &mut next_v)?;
        std::mem::swap(v, &mut next_v);
    }
    Ok(())
}
