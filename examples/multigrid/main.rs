//! The MG kernel of the NAS Parallel Benchmarks 3.4 (NASA Ames Research Center), which define the
//! problem and publish the norms: Bailey et al. (1991), Int. J. Supercomputer Applications 5, 63-73.

mod cycle;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BinaryHeap;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use stencil::prelude::*;

const CYCLES: usize = 4;
/// Relative, as the benchmark demands.
const TOLERANCE: f64 = 1e-8;

/// Runs the NAS MG benchmark, and checks the official norm of its residual.
#[derive(Parser)]
struct Options {
    /// The size of the problem
    #[arg(long, value_enum, ignore_case = true, default_value_t = Class::W)]
    class: Class,
    /// Run on the GPU; needs `--features cuda`
    #[arg(long)]
    gpu: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
#[value(rename_all = "verbatim")]
enum Class {
    /// 32³ points
    S,
    /// 128³ points
    W,
    /// 256³ points
    A,
}

impl Class {
    fn size(self) -> usize {
        match self {
            Self::S => 32,
            Self::W => 128,
            Self::A => 256,
        }
    }

    fn published_norm(self) -> f64 {
        match self {
            Self::S => 5.307_707_005_734e-5,
            Self::W => 6.467_329_375_339e-6,
            Self::A => 2.433_365_309_069e-6,
        }
    }
}

/// Charges of -1 and +1 at the ten least and the ten greatest of one random draw for each point.
fn charges(size: usize) -> Result<Field<f64>> {
    const COUNT: usize = 10;
    let mut source = Field::<f64>::zeros([size; 3], [0; 3]);
    for sign in [-1, 1] {
        let mut draw: i64 = 314_159_265;
        let mut extremes = BinaryHeap::new();
        for position in source.positions() {
            draw = draw.wrapping_mul(5_i64.pow(13)) & ((1 << 46) - 1);
            let candidate = (-sign * draw, position);
            if extremes.len() < COUNT {
                extremes.push(candidate);
            } else if let Some(mut mildest) = extremes.peek_mut().filter(|top| candidate < **top) {
                *mildest = candidate;
            }
        }
        let positions = Vec::from_iter(extremes.into_iter().map(|(_, position)| position));
        source.scatter(&positions, &[sign as f64; COUNT])?;
    }
    Ok(source)
}

fn main() -> Result<()> {
    let options = Options::parse();
    support::in_space!(options.gpu, solve(options.class))
}

fn solve<S: Space>(class: Class) -> Result<()> {
    let mut solver = cycle::Solver::<S>::new(&charges(class.size())?)?;
    let (bar, clock) = (support::progress(CYCLES, "cycles"), Instant::now());
    let mut norm = f64::NAN;
    for _ in bar.wrap_iter(0..CYCLES) {
        norm = solver.iterate()?;
    }
    bar.finish_and_clear();

    let published = class.published_norm();
    let difference = (norm / published - 1.0).abs();
    println!(
        "Class {class:?}: {CYCLES} cycles on {}³ points took {:.2?}",
        class.size(),
        clock.elapsed()
    );
    println!("L2 norm:   {norm:.12e}");
    println!("Published: {published:.12e} (relative difference {difference:.1e})");
    ensure!(difference <= TOLERANCE, "verification failed");
    println!("Verification successful.");
    Ok(())
}

#[test]
fn class_s_has_the_published_norm() -> Result<()> {
    assert_eq!(charges(32)?.gather(&[[0, 11, 2], [1, 16, 21]])?, [-1.0, 1.0]);
    solve::<Host>(Class::S)
}
