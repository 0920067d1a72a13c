//! Heat conduction in a unit cube whose walls are held at zero, against the analytic solution.

mod support;

use std::f64::consts::PI;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use stencil::prelude::*;
use support::plot::{Colours, Heatmap};

/// The time step, in units of the spacing squared. The scheme is stable up to 1/6.
const FOURIER_NUMBER: f64 = 0.125;

#[stencil::function]
fn curvature<A: Axis>(u: &Field<f64>) -> f64 {
    u[A + 1] - 2.0 * u + u[A - 1]
}

#[stencil]
fn conduct(u: &Field<f64>, next: &mut Field<f64>) {
    next = u + FOURIER_NUMBER * (curvature::<I>(u) + curvature::<J>(u) + curvature::<K>(u));
}

#[stencil::program]
fn advance<S: Space>(
    u: &mut Field<f64, IJK, S>,
    next: &mut Field<f64, IJK, S>,
    steps: usize,
) -> Result<(), Error> {
    for _ in 0..steps {
        // The opposite value beyond each wall makes the wall itself zero.
        boundary::reflect(u, IJK, -1.0)?;
        conduct(u, next)?;
        std::mem::swap(u, next);
    }
    Ok(())
}

/// The exact temperature at the centres of the cells: standing waves that decay each by itself.
fn solution(size: usize, time: f64) -> Field<f64> {
    const WAVES: [[f64; 3]; 2] = [[1.0, 1.0, 1.0], [3.0, 2.0, 1.0]];
    Field::from_fn([size; 3], [1; 3], |position| {
        let along = |(index, wave): (isize, f64)| {
            let x = (index as f64 + 0.5) / size as f64;
            (wave * PI * x).sin() * (-(wave * PI).powi(2) * time).exp()
        };
        let mode = |waves| position.into_iter().zip(waves).map(along).product::<f64>();
        WAVES.into_iter().map(mode).sum()
    })
}

/// Solves the heat equation in a cube, and checks it against the analytic solution.
#[derive(Parser)]
struct Options {
    /// Cells along each edge
    #[arg(long, default_value_t = 128, value_parser = support::at_least::<8>)]
    size: usize,
    /// Time steps
    #[arg(long, default_value_t = 1000, value_parser = support::at_least::<1>)]
    steps: usize,
    /// Where to write a picture of the middle level
    #[arg(long, default_value = "heat.png")]
    picture: PathBuf,
    /// Run on the GPU; needs `--features cuda`
    #[arg(long)]
    gpu: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let u = support::in_space!(options.gpu, simulate(&options))?;
    let picture = Heatmap {
        title: "Temperature halfway up the cube",
        x: ("x", 0.0..1.0),
        y: ("y", 0.0..1.0),
        quantity: "temperature",
        colours: Colours::Sequential,
        size: (512, 512),
    };
    picture.save(&u.level(options.size as isize / 2), &options.picture)?;
    println!("Picture: {}", options.picture.display());
    check(&u, &options)
}

fn simulate<S: Space>(&Options { size, steps, .. }: &Options) -> Result<Field<f64>> {
    let mut u = solution(size, 0.0).to_space::<S>()?;
    let mut next = u.zeros_like();
    let (bar, start) = (support::progress(steps, "steps"), Instant::now());
    for batch in support::batches(0..steps, 50, &bar) {
        advance(&mut u, &mut next, batch.len())?;
    }
    let u = u.to_host()?;
    let time = start.elapsed();
    bar.finish_and_clear();
    let speed = (size as f64).powi(3) * steps as f64 / time.as_secs_f64() / 1e6;
    println!("{steps} steps of {size}³ cells took {time:.2?}: {speed:.0} million cells a second");
    Ok(u)
}

fn check(u: &Field<f64>, &Options { size, steps, .. }: &Options) -> Result<()> {
    let spacing = 1.0 / size as f64;
    let time = steps as f64 * FOURIER_NUMBER * spacing.powi(2);
    let error = u.compare(&solution(size, time))?;
    // The scheme is of second order.
    let tolerance = 2.0 * spacing.powi(2);
    println!("Greatest error at t = {time:.4}: {:.2e} (allowed: {tolerance:.2e})", error.max);
    ensure!(error.max < tolerance, "the analytic solution is missed: {error}");
    Ok(())
}

#[test]
fn a_small_cube_meets_the_analytic_solution() -> Result<()> {
    let options = Options::parse_from(["heat", "--size=24", "--steps=60"]);
    assert!(check(&solution(24, 0.0), &options).is_err());
    check(&simulate::<Host>(&options)?, &options)
}
