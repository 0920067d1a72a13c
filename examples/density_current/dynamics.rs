//! Dry, compressible air in a vertical plane between free-slip walls.
//!
//! The grid is Arakawa's C grid: `u[[i, k]]` lies on the left face of cell `[i, k]`, and `w[[i, k]]`
//! on its lower face. Advection is fifth-order upwind, and the time step is the three-stage
//! Runge-Kutta scheme of Wicker and Skamarock (2002), short enough for sound waves.

use stencil::prelude::*;

/// In m/s².
const GRAVITY: f64 = 9.81;
/// The heat capacity at constant pressure, in J/(kg K).
const CP: f64 = 1004.0;
/// The gas constant, in J/(kg K).
const GAS: f64 = 287.0;
/// The potential temperature of the air at rest, in K.
const THETA_AT_REST: f64 = 300.0;
/// In m²/s.
const DIFFUSIVITY: f64 = 75.0;
/// How fast the Exner pressure of the air at rest falls from 1 at the ground, in 1/m.
pub const EXNER_LAPSE: f64 = GRAVITY / (CP * THETA_AT_REST);

/// As far as advection reaches.
pub const HALO: [usize; 2] = [3, 3];

/// Departures from the air at rest.
#[derive(Clone, stencil::Parameters)]
pub struct State<S: Space = Host> {
    /// The horizontal wind, in m/s.
    pub u: Field<f64, IK, S>,
    /// The vertical wind, in m/s.
    pub w: Field<f64, IK, S>,
    /// The potential temperature, in K.
    pub theta: Field<f64, IK, S>,
    /// The Exner pressure.
    pub exner: Field<f64, IK, S>,
}

impl<S: Space> State<S> {
    /// A copy in any space.
    pub fn to_space<To: Space>(&self) -> Result<State<To>, Error> {
        let copy = |field: &Field<f64, IK, S>| field.to_host()?.to_space();
        let Self { u, w, theta, exner } = self;
        Ok(State { u: copy(u)?, w: copy(w)?, theta: copy(theta)?, exner: copy(exner)? })
    }
}

/// The mean of this point and the one before it: the value on the face between them.
#[stencil::function]
fn between<A: Axis>(q: &Field<f64, IK>) -> f64 {
    0.5 * (q + q[A - 1])
}

#[stencil::function]
fn laplacian(q: &Field<f64, IK>) -> f64 {
    (q[I - 1] + q[I + 1]) + (q[K - 1] + q[K + 1]) - 4.0 * q
}

/// `wind` times the slope of `q` along one axis, with the wind on the face before each point.
#[stencil::function]
fn advection<A: Axis>(q: &Field<f64, IK>, wind: &Field<f64, IK>) -> f64 {
    let centred = 37.0 * (q + q[A - 1]) - 8.0 * (q[A + 1] + q[A - 2]) + (q[A + 2] + q[A - 3]);
    let upwind = 10.0 * (q - q[A - 1]) - 5.0 * (q[A + 1] - q[A - 2]) + (q[A + 2] - q[A - 3]);
    let flux = (wind * centred - wind.abs() * upwind) * (1.0 / 60.0);
    flux[A + 1] - flux - q * (wind[A + 1] - wind)
}

/// One stage: `next` is `start` plus `dt` times the tendencies of `now`.
#[stencil(staggered)]
fn stage(start: &State<_>, now: &State<_>, next: &mut State<_>, dt: f64, spacing: f64) {
    let (u, w, theta, exner) = (now.u, now.w, now.theta, now.exner);
    // Slopes are for each cell, not each metre, so every tendency is scaled by this.
    let scale = dt / spacing;
    let mixing = DIFFUSIVITY / spacing;
    let full_theta = THETA_AT_REST + theta;

    let u_push = CP * between::<I>(full_theta) * (exner[I - 1] - exner);
    let u_carried = advection::<I>(u, between::<I>(u)) + advection::<K>(u, between::<I>(w));
    let is_side_wall = I == 0 || I == I.len() - 1;
    let u_change = u_push - u_carried + mixing * laplacian(u);
    next.u = if is_side_wall { 0.0 } else { start.u + scale * u_change };

    let w_push = CP * between::<K>(full_theta) * (exner[K - 1] - exner);
    let w_carried = advection::<I>(w, between::<K>(u)) + advection::<K>(w, between::<K>(w));
    let buoyancy = spacing * GRAVITY / THETA_AT_REST * between::<K>(theta);
    let is_ground_or_lid = K == 0 || K == K.len() - 1;
    let w_change = w_push + buoyancy - w_carried + mixing * laplacian(w);
    next.w = if is_ground_or_lid { 0.0 } else { start.w + scale * w_change };

    let heating = mixing * laplacian(theta);
    let theta_carried = advection::<I>(theta, u) + advection::<K>(theta, w);
    next.theta = start.theta + scale * (heating - theta_carried);

    let full_exner = 1.0 - EXNER_LAPSE * spacing * (K as f64 + 0.5) + exner;
    let divergence = u[I + 1] - u + w[K + 1] - w;
    let compression = GAS / (CP - GAS) * full_exner * (heating / full_theta - divergence);
    let lifting = EXNER_LAPSE * spacing * 0.5 * (w + w[K + 1]);
    let exner_carried = advection::<I>(exner, u) + advection::<K>(exner, w);
    next.exner = start.exner + scale * (compression + lifting - exner_carried);
}

/// The wind through a wall changes sign beyond it. All else is mirrored.
#[stencil::program]
fn fill_walls<S: Space>(state: &mut State<S>) -> Result<(), Error> {
    boundary::reflect_staggered(&mut state.u, I, -1.0)?;
    boundary::mirror(&mut state.u, K)?;
    boundary::mirror(&mut state.w, I)?;
    boundary::reflect_staggered(&mut state.w, K, -1.0)?;
    boundary::mirror(&mut state.theta, IK)?;
    boundary::mirror(&mut state.exner, IK)
}

/// Advances `state` by one second. `stages` is scratch space of the same shape.
#[stencil::program]
pub fn advance_one_second<S: Space>(
    state: &mut State<S>,
    stages: &mut [State<S>; 2],
    spacing: f64,
) -> Result<(), Error> {
    // At most 0.15 s for each 100 m, in which sound crosses half a cell.
    let steps = (1.0 / (0.0015 * spacing)).ceil() as u32;
    let dt = 1.0 / f64::from(steps);
    let [first, second] = stages;
    for _ in 0..steps {
        fill_walls(state)?;
        stage(state, state, first, dt / 3.0, spacing)?;
        fill_walls(first)?;
        stage(state, first, second, dt / 2.0, spacing)?;
        fill_walls(second)?;
        stage(state, second, first, dt, spacing)?;
        std::mem::swap(state, first);
    }
    Ok(())
}
