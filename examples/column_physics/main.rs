//! Moist columns over a warm patch of sea, which cloud over and rain while conserving water.

mod physics;
#[path = "../support/mod.rs"]
mod support;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use physics::{Columns, Environment};
use stencil::prelude::*;
use support::plot::{Colours, Heatmap};

/// In metres.
const HEIGHT: f64 = 4000.0;
/// In seconds.
const TIME_STEP: f64 = 60.0;

/// Runs warm-rain physics in many columns, and checks that each conserves water to rounding.
#[derive(Parser)]
struct Options {
    /// Columns along each side
    #[arg(long, default_value_t = 64, value_parser = support::at_least::<1>)]
    size: usize,
    /// Layers over the height of 4 km
    #[arg(long, default_value_t = 64, value_parser = support::at_least::<2>)]
    levels: usize,
    /// Time steps of one minute
    #[arg(long, default_value_t = 720, value_parser = support::at_least::<1>)]
    steps: usize,
    /// Where to write a picture of the rain through the middle of the patch
    #[arg(long, default_value = "column_physics.png")]
    picture: PathBuf,
    /// Run on the GPU; needs `--features cuda`
    #[arg(long)]
    gpu: bool,
}

struct Outcome {
    rain: Field<f64>,
    fallen: Field<f64, IJ>,
    /// Each column's budget at the start and at the end.
    budgets: [Field<f64, IJ>; 2],
}

fn environment<S: Space>(size: usize, levels: usize) -> Result<Environment<S>, Error> {
    let thickness = HEIGHT / levels as f64;
    let pressure = |level: f64| 1e5 * (-level * thickness / 8400.0).exp();
    let mass = |level: f64| (pressure(level) - pressure(level + 1.0)) / 9.81;
    let profile = |len, value: &(dyn Fn(f64) -> f64 + Sync)| {
        Field::<f64, K>::from_fn([len], [0], |[k]| value(k as f64)).to_space::<S>()
    };
    let exchange = |level: f64| {
        let share = level / levels as f64;
        let diffusivity = 400.0 * share * (1.0 - share).powi(4);
        diffusivity * mass(level - 0.5) / thickness.powi(2)
    };
    let sea_temperature = Field::<f64, IJ>::from_fn([size; 2], [0; 2], |position| {
        let [x, y] = position.map(|index| (index as f64 + 0.5) / size as f64 - 0.5);
        294.0 + 10.0 * (-16.0 * (x * x + y * y)).exp()
    });
    Ok(Environment {
        pressure: profile(levels, &|level| pressure(level + 0.5))?,
        exner: profile(levels, &|level| (pressure(level + 0.5) / 1e5).powf(287.0 / 1004.0))?,
        mass: profile(levels, &mass)?,
        exchange: profile(levels + 1, &exchange)?,
        sea_temperature: sea_temperature.to_space()?,
        thickness,
    })
}

fn main() -> Result<()> {
    let options = Options::parse();
    let outcome = support::in_space!(options.gpu, simulate(&options))?;
    let middle = options.size as isize / 2;
    let section = Field::<f64, IK>::from_fn([options.size, options.levels], [0; 2], |[i, k]| {
        1e3 * outcome.rain[[i, middle, k]]
    });
    let picture = Heatmap {
        title: &format!("Rain over a warm patch of sea after {} minutes", options.steps),
        x: ("column", 0.0..options.size as f64),
        y: ("z, km", 0.0..HEIGHT / 1e3),
        quantity: "rain, g/kg",
        colours: Colours::Sequential,
        size: (640, 384),
    };
    picture.save(&section, &options.picture)?;
    println!("Picture: {}", options.picture.display());
    check(&outcome, options.steps)
}

fn simulate<S: Space>(&Options { size, levels, steps, .. }: &Options) -> Result<Outcome> {
    let world = environment::<S>(size, levels)?;
    let volume = Field::<f64>::zeros([size, size, levels], [0; 3]).to_space::<S>()?;
    let mut air = Columns {
        theta: volume.zeros_like(),
        vapour: volume.zeros_like(),
        cloud: volume.zeros_like(),
        rain: volume,
        evaporated: world.sea_temperature.zeros_like(),
        fallen: world.sea_temperature.zeros_like(),
    };
    physics::initialise(&mut air, &world)?;
    let budget = |air: &Columns<S>| {
        let mut total = air.fallen.zeros_like();
        physics::water_budget(air, &world, &mut total)?;
        total.to_host()
    };

    let first_budget = budget(&air)?;
    let (bar, clock) = (support::progress(steps, "steps"), Instant::now());
    for _ in bar.wrap_iter(0..steps) {
        physics::step(&mut air, &world, TIME_STEP)?;
    }
    let budgets = [first_budget, budget(&air)?];
    bar.finish_and_clear();
    println!("{steps} steps of {size}² columns with {levels} layers took {:.2?}", clock.elapsed());
    Ok(Outcome { rain: air.rain.to_host()?, fallen: air.fallen.to_host()?, budgets })
}

fn check(Outcome { fallen, budgets: [first, last], .. }: &Outcome, steps: usize) -> Result<()> {
    let (water, drift) = (first[[0, 0]], last.compare(first)?);
    // Some roundings for each step.
    let tolerance = 16.0 * f64::EPSILON * steps as f64;
    let wettest = fallen.iter().fold(0.0, f64::max);
    println!("Each column began with {water:.2} kg/m² of water; up to {wettest:.2} kg/m² fell.");
    println!("Greatest relative drift: {:.1e} (allowed: {tolerance:.1e})", drift.max / water);
    ensure!(drift.max / water <= tolerance, "water is not conserved: {drift}");
    Ok(())
}

#[test]
fn a_few_columns_rain_and_conserve_water() -> Result<()> {
    let options = Options::parse_from(["column_physics", "--size=5", "--levels=20"]);
    let outcome = simulate::<Host>(&options)?;
    assert!(outcome.fallen[[2, 2]] > outcome.fallen[[0, 0]].max(0.1));
    check(&outcome, options.steps)
}
