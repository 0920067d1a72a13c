//! A mound of water collapses in a channel that is split among processes.
//!
//! ```text
//! cargo build --release --features mpi --example distributed
//! mpirun -n 4 target/release/examples/distributed
//! ```

mod model;
#[cfg(feature = "netcdf")]
mod restart;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};
use model::{DEPTH, STEP, Water, advance, survey};
use stencil::cluster::mpi::collective::SystemOperation;
use stencil::cluster::mpi::traits::CommunicatorCollectives;
use stencil::cluster::{Decomposition, Split, mpi};
use stencil::prelude::*;

const HALO: [usize; 2] = [1, 0];

/// Runs a shallow-water model under mpirun. The last line is the same for any number of processes.
#[derive(Parser)]
struct Options {
    /// Cells along and across the channel
    #[arg(long, num_args = 2, default_values_t = [301, 200], value_parser = value_parser!(u16).range(2..))]
    size: Vec<u16>,
    /// Processes along and across the channel [default: those with the least to exchange]
    #[arg(long, num_args = 2)]
    layout: Option<Vec<usize>>,
    /// Time steps
    #[arg(long, default_value_t = 200)]
    steps: usize,
    /// A file of --save to start from
    #[cfg(feature = "netcdf")]
    #[arg(long)]
    restart: Option<std::path::PathBuf>,
    /// Where to write the final fields, as NetCDF
    #[cfg(feature = "netcdf")]
    #[arg(long)]
    save: Option<std::path::PathBuf>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled)
        .context("MPI has already started")?;
    let (world, size) = (universe.world(), [options.size[0], options.size[1]].map(usize::from));
    let grid = match options.layout.as_deref() {
        Some(&[along, across]) => Decomposition::with_layout(&world, size, [along, across])?,
        _ => Decomposition::new(&world, size)?,
    };
    let mut water = cfg_select! {
        feature = "netcdf" => match &options.restart {
            Some(path) => restart::load(&grid, path)?,
            None => mound(&grid, size)?,
        },
        _ => mound(&grid, size)?,
    };

    let ((depth_before, _), start) = (survey(&water.h, &water.u)?, Instant::now());
    advance(&mut water, options.steps)?;
    let (seconds, traffic) = (start.elapsed().as_secs_f64(), grid.traffic());
    let (depth, speed) = survey(&water.h, &water.u)?;
    ensure!(
        (depth - depth_before).abs() < 1e-10 * DEPTH,
        "the mean depth went from {depth_before} to {depth}"
    );
    #[cfg(feature = "netcdf")]
    if let Some(path) = &options.save {
        restart::save(&grid, &water, path)?;
    }

    let mut checksum = 0_u64;
    world.all_reduce_into(&own_checksum(&water)?, &mut checksum, SystemOperation::bitwise_xor());
    if grid.rank() == 0 {
        let ([ni, nj], [pi, pj], steps) = (water.h.shape(), grid.layout(), options.steps);
        println!("{steps} steps of {ni} x {nj} cells on {pi} x {pj} processes in {seconds:.2} s");
        println!("Process 0 sent {} messages with {} bytes", traffic.messages, traffic.bytes);
        println!(
            "After {} s: mean depth {depth:.6} m, fastest flow {speed:.6} m/s",
            steps as f64 * STEP
        );
        println!("checksum {checksum:016x}");
    }
    Ok(())
}

/// Water at rest, with a mound near a wall and near the channel's seam.
fn mound(grid: &Decomposition, [ni, nj]: [usize; 2]) -> Result<Water<Split>, Error> {
    let depth = |[i, j]: [isize; 2]| {
        let (x, y) = (i as f64 - 0.2 * ni as f64, j as f64 - 0.25 * nj as f64);
        let radius = 0.15 * ni.min(nj) as f64;
        DEPTH + 2.0 * (1.0 - (x * x + y * y) / (radius * radius)).max(0.0).powi(2)
    };
    Ok(Water {
        h: grid.from_fn([ni, nj], HALO, depth)?,
        u: grid.zeros([ni, nj], HALO)?,
        v: grid.zeros([ni, nj + 1], HALO)?,
    })
}

/// The exclusive or of a hash of each position and its bits, so that no field need be gathered.
fn own_checksum(Water { h, u, v }: &Water<Split>) -> Result<u64, Error> {
    let mut checksum = 0;
    for (number, field) in [h, u, v].into_iter().enumerate() {
        let ([is, js], block) = (field.own_ranges(), field.own_block()?);
        for [i, j] in block.positions() {
            let mut hasher = DefaultHasher::new();
            (number, is.start + i, js.start + j, block[[i, j]].to_bits()).hash(&mut hasher);
            checksum ^= hasher.finish();
        }
    }
    Ok(checksum)
}
