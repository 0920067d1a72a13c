//! A cold bubble falls, hits the ground and spreads: the benchmark of Straka et al. (1993).

mod benchmark;
mod dynamics;
#[cfg(feature = "netcdf")]
mod history;
#[path = "../support/mod.rs"]
mod support;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use dynamics::State;
use stencil::prelude::*;
use support::plot::{Colours, Heatmap};

/// Runs the density current of Straka et al. (1993), and checks it against their reference.
///
/// With `--features netcdf` it can also write its states, and restart from them.
#[derive(Parser)]
struct Options {
    /// Cells over the height of 6400 m; there are four times as many across
    #[arg(long, default_value_t = 128, value_parser = support::at_least::<32>)]
    levels: usize,
    /// When to stop, in seconds; there is a reference only for 900
    #[arg(long, default_value_t = benchmark::END)]
    until: usize,
    /// Where to write a picture of the last state
    #[arg(long, default_value = "density_current.png")]
    picture: PathBuf,
    /// Run on the GPU; needs `--features cuda`
    #[arg(long)]
    gpu: bool,
    /// A NetCDF file for the state of every minute, and the last
    #[cfg(feature = "netcdf")]
    #[arg(long)]
    output: Option<PathBuf>,
    /// Go on from the last state of an earlier output
    #[cfg(feature = "netcdf")]
    #[arg(long, conflicts_with = "levels")]
    restart: Option<PathBuf>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let state = support::in_space!(options.gpu, simulate(&options))?;
    let picture = Heatmap {
        title: &format!("Density current after {} s", options.until),
        x: ("x, km", 0.0..25.6),
        y: ("z, km", 0.0..6.4),
        quantity: "θ − 300 K",
        colours: Colours::Cold,
        size: (1024, 256),
    };
    picture.save(&state.theta, &options.picture)?;
    println!("Picture: {}", options.picture.display());
    if options.until != benchmark::END {
        println!("Not checked: the reference is for {} s.", benchmark::END);
        return Ok(());
    }
    benchmark::check(&state)
}

/// The state to start from, and its time in seconds.
fn first_state(options: &Options) -> Result<(State, usize)> {
    #[cfg(feature = "netcdf")]
    if let Some(path) = &options.restart {
        return history::last_state(path);
    }
    Ok((benchmark::initial_state(options.levels), 0))
}

fn simulate<S: Space>(options: &Options) -> Result<State> {
    let ((first, start), end) = (first_state(options)?, options.until);
    ensure!(start <= end, "the run starts at {start} s, after its end");
    let spacing = benchmark::spacing(&first);
    let mut state = first.to_space::<S>()?;
    let mut stages = [state.clone(), state.clone()];
    #[cfg(feature = "netcdf")]
    let mut output =
        options.output.as_ref().map(|path| history::create(path, &first)).transpose()?;

    let (bar, clock) = (support::progress(end, "s"), Instant::now());
    for second in start..=end {
        bar.set_position(second as u64);
        if second > start {
            dynamics::advance_one_second(&mut state, &mut stages, spacing)?;
        }
        #[cfg(feature = "netcdf")]
        if let Some(file) = output.as_mut().filter(|_| second % 60 == 0 || second == end) {
            history::append(file, &state.to_space()?, second)?;
        }
    }
    #[cfg(feature = "netcdf")]
    if let Some(file) = output {
        file.finish()?;
    }
    let last = state.to_space()?;
    bar.finish_and_clear();
    println!("{} s at a spacing of {spacing:.0} m took {:.2?}", end - start, clock.elapsed());
    Ok(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(flags: &[&str]) -> Result<State> {
        simulate::<Host>(&Options::parse_from([&["density_current"], flags].concat()))
    }

    #[test]
    fn a_coarse_grid_comes_near_the_reference() -> Result<()> {
        assert!(benchmark::check(&benchmark::initial_state(32)).is_err());
        benchmark::check(&run(&["--levels=32"])?)
    }

    #[cfg(feature = "netcdf")]
    #[test]
    fn a_restart_gives_the_same_bits() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("run.nc").display().to_string();
        run(&["--levels=32", "--until=70", "--output", &path])?;
        let restarted = run(&["--until=100", "--restart", &path])?;
        let unbroken = run(&["--levels=32", "--until=100"])?;
        let bits = |State { u, w, theta, exner }| {
            [u, w, theta, exner].map(|field| Vec::from_iter(field.iter().map(f64::to_bits)))
        };
        assert!(bits(restarted) == bits(unbroken));
        Ok(())
    }
}
