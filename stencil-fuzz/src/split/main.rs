//! Runs random programs on split fields.

use std::process::ExitCode;

use clap::Parser;
use stencil::cluster::mpi::{self, traits::Communicator};
use stencil_fuzz::split::{Tally, check};

/// Holds random programs on split fields against the oracle. Start it with mpirun.
#[derive(Parser)]
struct Command {
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The number of programs.
    #[arg(long, default_value_t = 200)]
    count: u64,
}

fn main() -> ExitCode {
    let Command { seed, count } = Command::parse();
    let universe = mpi::initialize().expect("MPI has not started yet");
    let (world, mut tally) = (universe.world(), Tally::default());
    for seed in seed..seed.saturating_add(count) {
        if let Err(failure) = check(&world, seed, &mut tally) {
            eprintln!("Seed {seed}, on process {}: {failure}", world.rank());
            world.abort(1);
        }
    }
    if world.rank() == 0 {
        println!("{count} programs on {} processes, no failures: {tally:?}", world.size());
    }
    ExitCode::SUCCESS
}
