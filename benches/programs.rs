//! What `#[stencil::program]` gains: programs with and without it, timed in turns.

mod timing;

use anyhow::{Result, ensure};
use clap::Parser;
use stencil::prelude::*;
use timing::in_turns;

#[stencil]
fn laplacian(u: &Field<f64>, lap: &mut Field<f64>) {
    lap = 4.0 * u - (u[I + 1] + u[I - 1] + u[J + 1] + u[J - 1]);
}

#[stencil]
fn flux_x(u: &Field<f64>, lap: &Field<f64>, fx: &mut Field<f64>) {
    let free = lap[I + 1] - lap;
    fx = if free * (u[I + 1] - u) > 0.0 { 0.0 } else { free };
}

#[stencil]
fn flux_y(u: &Field<f64>, lap: &Field<f64>, fy: &mut Field<f64>) {
    let free = lap[J + 1] - lap;
    fy = if free * (u[J + 1] - u) > 0.0 { 0.0 } else { free };
}

#[stencil]
fn diverge(u: &Field<f64>, fx: &Field<f64>, fy: &Field<f64>, out: &mut Field<f64>) {
    out = u - 0.025 * (fx - fx[I - 1] + fy - fy[J - 1]);
}

#[stencil]
fn hdiff(u: &Field<f64>, out: &mut Field<f64>) {
    let lap = 4.0 * u - (u[I + 1] + u[I - 1] + u[J + 1] + u[J - 1]);
    let fx = lap[I + 1] - lap;
    let fx = if fx * (u[I + 1] - u) > 0.0 { 0.0 } else { fx };
    let fy = lap[J + 1] - lap;
    let fy = if fy * (u[J + 1] - u) > 0.0 { 0.0 } else { fy };
    out = u - 0.025 * (fx - fx[I - 1] + fy - fy[J - 1]);
}

/// `hdiff` as a Fortran model would have it: four loops, with work arrays between them.
#[stencil::program]
fn hdiff_in_parts(
    u: &Field<f64>,
    out: &mut Field<f64>,
    ni: isize,
    nj: isize,
    nk: isize,
) -> Result<(), Error> {
    let mut lap = u.zeros_like();
    let mut fx = u.zeros_like();
    let mut fy = u.zeros_like();
    laplacian::on([-1..ni + 1, -1..nj + 1, 0..nk]).run(u, &mut lap)?;
    flux_x::on([-1..ni, 0..nj, 0..nk]).run(u, &lap, &mut fx)?;
    flux_y::on([0..ni, -1..nj, 0..nk]).run(u, &lap, &mut fy)?;
    diverge(u, &fx, &fy, out)?;
    Ok(())
}

#[stencil]
fn accelerate_x(h: &Field<f64, IJ>, u: &mut Field<f64, IJ>, dt: f64) {
    u = if I == 0 { 0.0 } else { u - dt * (h - h[I - 1]) };
}

#[stencil]
fn accelerate_y(h: &Field<f64, IJ>, v: &mut Field<f64, IJ>, dt: f64) {
    v = if J == 0 { 0.0 } else { v - dt * (h - h[J - 1]) };
}

#[stencil]
fn converge(u: &Field<f64, IJ>, v: &Field<f64, IJ>, h: &mut Field<f64, IJ>, dt: f64) {
    h -= dt * (u[I + 1] - u + v[J + 1] - v);
}

/// Linear shallow water in a closed basin, forward-backward on a C grid.
#[stencil::program]
fn slosh(
    h: &mut Field<f64, IJ>,
    u: &mut Field<f64, IJ>,
    v: &mut Field<f64, IJ>,
) -> Result<(), Error> {
    for _ in 0..16 {
        accelerate_x(h, u, 0.5)?;
        accelerate_y(h, v, 0.5)?;
        converge(u, v, h, 0.5)?;
    }
    Ok(())
}

fn slosh_plainly(
    h: &mut Field<f64, IJ>,
    u: &mut Field<f64, IJ>,
    v: &mut Field<f64, IJ>,
) -> Result<(), Error> {
    for _ in 0..16 {
        accelerate_x(h, u, 0.5)?;
        accelerate_y(h, v, 0.5)?;
        converge(u, v, h, 0.5)?;
    }
    Ok(())
}

#[stencil]
fn conduct(u: &Field<f64>, out: &mut Field<f64>) {
    out = 0.4 * u + 0.1 * (u[I - 1] + u[I + 1] + u[J - 1] + u[J + 1] + u[K - 1] + u[K + 1]);
}

#[stencil]
fn absorb(u: &mut Field<f64>) {
    u *= 0.9;
}

/// Heat between insulating walls, with a sponge along one.
macro_rules! between_walls {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        fn $name(u: &mut Field<f64>, next: &mut Field<f64>) -> Result<(), Error> {
            let [_, nj, nk] = u.shape();
            for _ in 0..16 {
                boundary::mirror(u, IJK)?;
                conduct(u, next)?;
                absorb::on([0..4, 0..nj as isize, 0..nk as isize]).run(next)?;
                std::mem::swap(u, next);
            }
            Ok(())
        }
    };
}

between_walls!(
    #[stencil::program]
    cool
);
between_walls!(cool_plainly);

/// Eighth-order diffusion: four Laplacians on ever fewer points, in work fields that take turns.
#[stencil::program]
fn hyperdiffuse(u: &Field<f64>, out: &mut Field<f64>) -> Result<(), Error> {
    let [ni, nj, nk] = [u.shape()[0] as isize, u.shape()[1] as isize, u.shape()[2] as isize];
    let mut old = u.zeros_like();
    let mut new = u.zeros_like();
    laplacian::on([-3..ni + 3, -3..nj + 3, 0..nk]).run(u, &mut old)?;
    for margin in (1..3).rev() {
        laplacian::on([-margin..ni + margin, -margin..nj + margin, 0..nk]).run(&old, &mut new)?;
        std::mem::swap(&mut old, &mut new);
    }
    laplacian(&old, out)
}

#[stencil]
fn hyperdiffuse_at_once(u: &Field<f64>, out: &mut Field<f64>) {
    let mut lap = u;
    for _ in 0..4 {
        lap = 4.0 * lap - (lap[I + 1] + lap[I - 1] + lap[J + 1] + lap[J - 1]);
    }
    out = lap;
}

#[stencil]
fn radiate(temperature: &Field<f64>, flux: &mut Field<f64>, power: i32) {
    flux = 5.67e-8 * temperature.powi(power);
}

#[stencil::program]
fn radiate_as_black_body(temperature: &Field<f64>, flux: &mut Field<f64>) -> Result<(), Error> {
    radiate(temperature, flux, 4)
}

fn bumps([i, j, k]: [isize; 3]) -> f64 {
    let (i, j, k) = (i as f64, j as f64, k as f64);
    0.8 * (0.11 * i + 0.07 * j + 0.05 * k).sin() + 0.2 * (0.59 * i - 0.71 * j + 0.43 * k).sin()
}

fn four_calls() -> Result<()> {
    let u = Field::<f64>::from_fn([512, 512, 80], [2, 2, 0], bumps);
    let (mut a, mut b) = (u.zeros_like(), u.zeros_like());
    let [one, four] =
        in_turns([&mut || hdiff(&u, &mut a), &mut || hdiff_in_parts(&u, &mut b, 512, 512, 80)])?;
    ensure!(a == b, "the results differ");
    println!("`hdiff` in four calls is {:.2} times as fast as one stencil.", one / four);
    Ok(())
}

fn short_loop() -> Result<()> {
    let u = Field::<f64>::from_fn([512, 512, 80], [4, 4, 0], bumps);
    let (mut a, mut b) = (u.zeros_like(), u.zeros_like());
    let [one, looped] =
        in_turns([&mut || hyperdiffuse_at_once(&u, &mut a), &mut || hyperdiffuse(&u, &mut b)])?;
    ensure!(a == b, "the results differ");
    println!("A loop of Laplacians is {:.2} times as fast as one stencil.", one / looped);
    Ok(())
}

fn constant() -> Result<()> {
    let u = Field::<f64>::from_fn([512, 512, 80], [0; 3], |at| 280.0 + bumps(at));
    let (mut a, mut b) = (u.zeros_like(), u.zeros_like());
    let [plain, program] =
        in_turns([&mut || radiate(&u, &mut a, 4), &mut || radiate_as_black_body(&u, &mut b)])?;
    ensure!(a == b, "the results differ");
    println!("A constant exponent is {:.2} times as fast as the plain call.", plain / program);
    Ok(())
}

fn time_loop() -> Result<()> {
    let h = Field::<f64, IJ>::from_fn([4096, 4096], [1, 1], |[i, j]| bumps([i, j, 0]));
    let [mut a, mut b] = [(); 2].map(|()| (h.clone(), h.zeros_like(), h.zeros_like()));
    slosh_plainly(&mut a.0, &mut a.1, &mut a.2)?;
    slosh(&mut b.0, &mut b.1, &mut b.2)?;
    ensure!(a == b, "the results differ");
    let [plain, program] =
        in_turns([&mut || slosh_plainly(&mut a.0, &mut a.1, &mut a.2), &mut || {
            slosh(&mut b.0, &mut b.1, &mut b.2)
        }])?;
    println!("Shallow water is {:.2} times as fast as plain calls.", plain / program);
    Ok(())
}

fn walls() -> Result<()> {
    let u = Field::<f64>::from_fn([384, 384, 80], [1; 3], bumps);
    let [mut a, mut b] = [(); 2].map(|()| (u.clone(), u.zeros_like()));
    cool_plainly(&mut a.0, &mut a.1)?;
    cool(&mut b.0, &mut b.1)?;
    ensure!(a == b, "the results differ");
    let [plain, program] =
        in_turns([&mut || cool_plainly(&mut a.0, &mut a.1), &mut || cool(&mut b.0, &mut b.1)])?;
    println!("Heat between walls is {:.2} times as fast as plain calls.", plain / program);
    Ok(())
}

fn main() -> Result<()> {
    timing::NoOptions::parse();
    four_calls()?;
    short_loop()?;
    constant()?;
    time_loop()?;
    walls()
}
