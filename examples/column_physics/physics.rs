//! Warm rain in independent columns of air: evaporation from the sea, mixing, condensation, the
//! conversion of cloud to rain after Kessler (1969), and its fall.
//!
//! Each process only moves water, so what a column holds changes just by what crosses the surface.

use stencil::prelude::*;

/// The latent heat of condensation over the heat capacity of air, in K.
const LATENT_WARMING: f64 = 2.5e6 / 1004.0;

/// What changes. Water is in kg for each kg of air.
#[derive(stencil::Parameters)]
pub struct Columns<S: Space = Host> {
    /// The potential temperature, in K.
    pub theta: Field<f64, IJK, S>,
    pub vapour: Field<f64, IJK, S>,
    pub cloud: Field<f64, IJK, S>,
    pub rain: Field<f64, IJK, S>,
    /// From the sea so far, in kg/m².
    pub evaporated: Field<f64, IJ, S>,
    /// To the sea so far, in kg/m².
    pub fallen: Field<f64, IJ, S>,
}

/// What stays.
#[derive(stencil::Parameters)]
pub struct Environment<S: Space = Host> {
    /// In Pa.
    pub pressure: Field<f64, K, S>,
    /// The temperature over the potential temperature.
    pub exner: Field<f64, K, S>,
    /// The air in each layer, in kg/m².
    pub mass: Field<f64, K, S>,
    /// The air that eddies swap across the floor of each layer and the lid, in kg/(m² s).
    pub exchange: Field<f64, K, S>,
    /// In K.
    pub sea_temperature: Field<f64, IJ, S>,
    /// Of each layer, in metres.
    pub thickness: f64,
}

/// The vapour of saturated air, by Tetens's formula.
#[stencil::function]
fn saturation(temperature: f64, pressure: f64) -> f64 {
    380.0 / pressure * (17.27 * (temperature - 273.15) / (temperature - 35.86)).exp()
}

/// `q` after an implicit step of mixing, by the Thomas algorithm. `swapped` is zero at both ends.
#[stencil::function]
fn mixed(q: &Field<f64>, mass: &Field<f64, K>, swapped: &Field<f64, K>) -> f64 {
    let (below, above) = (swapped, swapped[K + 1]);
    let mut upper: Field<f64> = 0.0;
    let mut solution: Field<f64> = 0.0;
    for K in forward(..) {
        let pivot = mass + above + below * (1.0 - upper[K - 1]);
        upper = above / pivot;
        solution = (mass * q + below * solution[K - 1]) / pivot;
    }
    for K in backward(..-1) {
        solution += upper * solution[K + 1];
    }
    solution
}

#[stencil]
pub fn initialise(air: &mut Columns<_>, world: &Environment<_>) {
    let height = (K as f64 + 0.5) * world.thickness;
    let temperature = 296.0 - 0.0065 * height;
    air.theta = temperature / world.exner;
    air.vapour = 0.75 * saturation(temperature, world.pressure);
}

/// The sea moistens the lowest layer, and eddies mix each column.
#[stencil]
fn evaporate_and_mix(air: &mut Columns<_>, world: &Environment<_>, dt: f64) {
    // The air that touches the sea, in kg/(m² s).
    const CONTACT: f64 = 0.02;
    for K in forward(..1) {
        let deficit = saturation(world.sea_temperature, world.pressure) - air.vapour;
        let gain = (dt * CONTACT).min(world.mass) * deficit;
        air.vapour += gain / world.mass;
        air.evaporated += gain;
    }
    let swapped = dt * world.exchange;
    air.theta = mixed(air.theta, world.mass, swapped);
    air.vapour = mixed(air.vapour, world.mass, swapped);
    air.cloud = mixed(air.cloud, world.mass, swapped);
}

/// Vapour condenses until the air is just saturated, or cloud evaporates while there is any.
#[stencil]
fn condense(air: &mut Columns<_>, world: &Environment<_>, dt: f64) {
    // Cooling as by slow ascent, in K/s.
    const COOLING: f64 = 0.15 / 3600.0;
    let before = (air.theta - COOLING * dt) * world.exner;
    let mut condensed = 0.0;
    // Newton's method, since the latent heat raises the saturation.
    for _ in 0..3 {
        let temperature = before + LATENT_WARMING * condensed;
        let saturated = saturation(temperature, world.pressure);
        let slope = saturated * 4098.0 / (temperature - 35.86).powi(2);
        condensed += (air.vapour - condensed - saturated) / (1.0 + LATENT_WARMING * slope);
    }
    condensed = condensed.max(-air.cloud);
    air.vapour -= condensed;
    air.cloud += condensed;
    air.theta = (before + LATENT_WARMING * condensed) / world.exner;
}

/// Thick cloud turns into rain, which sweeps up more cloud and falls.
#[stencil]
fn precipitate(air: &mut Columns<_>, world: &Environment<_>, dt: f64) {
    let conversion = 1e-3 * (air.cloud - 5e-4).max(0.0);
    let accretion = 2.2 * air.cloud * air.rain.powf(0.875);
    let formed = (dt * (conversion + accretion)).min(air.cloud);
    air.cloud -= formed;
    air.rain += formed;

    let density = world.mass / world.thickness;
    let speed = 14.2 * (density * air.rain).powf(0.1364) * (1.2 / density).sqrt();
    // Implicit and upwind, so rain may cross many layers in a step and never goes negative.
    let crossed = speed * dt / world.thickness;
    let mut falling: Field<f64, IJ> = 0.0;
    for K in backward(..) {
        air.rain = (air.rain + falling / world.mass) / (1.0 + crossed);
        falling = crossed * air.rain * world.mass;
    }
    air.fallen += falling;
}

#[stencil::program]
pub fn step<S: Space>(air: &mut Columns<S>, world: &Environment<S>, dt: f64) -> Result<(), Error> {
    evaporate_and_mix(air, world, dt)?;
    condense(air, world, dt)?;
    precipitate(air, world, dt)
}

/// The water of each column and what it has given to the sea, in kg/m². It should never change.
#[stencil]
pub fn water_budget(air: &Columns<_>, world: &Environment<_>, total: &mut Field<f64, IJ>) {
    assert!(air.vapour >= 0.0 && air.cloud >= 0.0 && air.rain >= 0.0, "water is negative");
    let held = reduce::sum_over(K, world.mass * (air.vapour + air.cloud + air.rain));
    total = held + air.fallen - air.evaporated;
}
