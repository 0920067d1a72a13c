//! Times two processes of one thread against one process of two, and models larger runs.
//!
//! It starts itself again for each measurement, so that each has its own peak of memory.

#[path = "workloads/stencils.rs"]
#[allow(dead_code, reason = "only some of the workloads are timed")]
mod stencils;

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use stencil::cluster::{Decomposition, mpi};
use stencil::prelude::*;

const SHAPE: [usize; 3] = [512, 512, 80];
const CALLS: usize = 9;

/// The model's grid has this many points along I and J, and the levels of `SHAPE`.
const MODEL_SIDE: usize = 4096;
/// The model's processes along I and along J.
const MODEL_COUNTS: [usize; 4] = [8, 16, 32, 64];
/// The model's seconds for a message, and for each round of an agreement.
const LATENCY: f64 = 2e-6;
/// The model's bytes a second, for each process.
const BANDWIDTH: f64 = 1e9;

/// Times the workloads on split fields.
#[derive(Parser)]
struct Options {
    /// How often the two ways take turns; the best median of each counts
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    #[arg(long, hide = true, requires = "workload")]
    role: Option<Role>,
    #[arg(long, hide = true)]
    workload: Option<Workload>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Role {
    Whole,
    Split,
    Count,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Workload {
    Heat,
    Hdiff,
    Transport,
}

impl Workload {
    /// The input, the output, and then the coefficients.
    fn fields<S: Space>(
        self,
        make: impl Fn(
            [usize; 3],
            &(dyn Fn([isize; 3]) -> f64 + Sync),
        ) -> Result<Field<f64, IJK, S>, Error>,
    ) -> Result<Vec<Field<f64, IJK, S>>, Error> {
        let (halo, coefficients): (_, &[[f64; 2]]) = match self {
            Self::Heat => ([1, 1, 1], &[]),
            Self::Hdiff => ([2, 2, 0], &[[0.025, 0.005]]),
            Self::Transport => ([3, 3, 0], &[[0.0, 0.4]; 2]),
        };
        let field = |(number, &[mean, swing]): (usize, &[f64; 2])| {
            make(halo, &|at| {
                let ([i, j, k], n) = (at.map(|along| along as f64), number.max(1) as f64);
                mean + swing * (0.11 * i + 0.07 * j + 0.05 * k + n).sin()
            })
        };
        [[0.0, 1.0]; 2].iter().chain(coefficients).enumerate().map(field).collect()
    }

    /// The output becomes the next input, so each call must exchange it.
    fn step<S: Space>(self, fields: &mut [Field<f64, IJK, S>]) -> Result<(), Error> {
        let [u, out, rest @ ..] = fields else { unreachable!("there is an input and an output") };
        match self {
            Self::Heat => stencils::heat(u, out, 0.1),
            Self::Hdiff => stencils::hdiff(u, &rest[0], out),
            Self::Transport => stencils::transport(u, &rest[0], &rest[1], out),
        }?;
        std::mem::swap(u, out);
        Ok(())
    }

    /// The median seconds of a call, and this process's peak of memory in bytes.
    fn time<S: Space>(self, mut fields: Vec<Field<f64, IJK, S>>) -> Result<Vec<f64>> {
        let mut times = Vec::new();
        for _ in 0..CALLS {
            let start = Instant::now();
            self.step(&mut fields)?;
            times.push(start.elapsed().as_secs_f64());
        }
        times.sort_by(f64::total_cmp);
        let status = std::fs::read_to_string("/proc/self/status")?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        Ok(vec![
            times[CALLS / 2],
            1024.0 * peak.context("no peak of memory")?.trim().parse::<f64>()?,
        ])
    }

    /// The numbers of a measurement, on the process that reports them.
    fn play(self, role: Role) -> Result<Option<Vec<f64>>> {
        if let Role::Whole = role {
            return self
                .time(self.fields(|halo, value| Ok(Field::from_fn(SHAPE, halo, value)))?)
                .map(Some);
        }
        let (universe, _) =
            mpi::initialize_with_threading(mpi::Threading::Funneled).context("no MPI")?;
        if let Role::Split = role {
            let grid = Decomposition::new(&universe.world(), [SHAPE[0], SHAPE[1]])?;
            let numbers =
                self.time(self.fields(|halo, value| grid.from_fn(SHAPE, halo, value))?)?;
            ensure!(grid.traffic().messages >= CALLS as u64, "a call exchanged nothing");
            return Ok((grid.rank() == 0).then_some(numbers));
        }
        // The middle one of nine blocks, on one level.
        let (mut numbers, mut rank) = (Vec::new(), 0);
        for side in MODEL_COUNTS.map(|count| 3 * MODEL_SIDE / count) {
            let grid = Decomposition::with_layout(&universe.world(), [side; 2], [3, 3])?;
            let mut fields = self.fields(|halo, _| grid.zeros([side, side, 1], halo))?;
            self.step(&mut fields)?;
            let before = grid.traffic();
            self.step(&mut fields)?;
            let after = grid.traffic();
            let bytes = (after.bytes - before.bytes) * SHAPE[2] as u64;
            let counts =
                [after.messages - before.messages, bytes, after.agreements - before.agreements];
            numbers.extend(counts.map(|count| count as f64));
            rank = grid.rank();
        }
        Ok((rank == 4).then_some(numbers))
    }

    fn measure(self, role: Role) -> Result<Vec<f64>> {
        let (program, mpirun) =
            (std::env::current_exe()?, concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/mpirun"));
        let (mut command, threads) = match role {
            Role::Whole => (Command::new(&program), "2"),
            Role::Split | Role::Count => (Command::new(mpirun), "1"),
        };
        match role {
            Role::Whole => &mut command,
            Role::Split => command.args(["-n", "2"]).arg(&program),
            Role::Count => command.args(["-n", "9"]).arg(&program),
        };
        let arguments = format!("--role={role:?} --workload={self:?}").to_lowercase();
        let output =
            command.args(arguments.split(' ')).env("RAYON_NUM_THREADS", threads).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout)?
            .split_whitespace()
            .map(|number| Ok(number.parse()?))
            .collect()
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some((role, workload)) = options.role.zip(options.workload) {
        workload.play(role)?.into_iter().flatten().for_each(|number| println!("{number}"));
        return Ok(());
    }
    println!("Measured on {SHAPE:?} points:\n");
    println!(
        "| Workload | 2 threads, ms | 2 processes, ms | Ratio | One process, MB | Each of two, MB | Ratio |"
    );
    let mut per_point = Vec::new();
    for &workload in Workload::value_variants() {
        let mut best = [[f64::INFINITY; 2]; 2];
        for _ in 0..options.rounds.max(1) {
            for (best, role) in best.iter_mut().zip([Role::Whole, Role::Split]) {
                best.iter_mut()
                    .zip(workload.measure(role)?)
                    .for_each(|(best, new)| *best = best.min(new));
            }
        }
        let [[whole, all], [split, half]] =
            best.map(|[seconds, bytes]| [seconds * 1e3, bytes / 1e6]);
        let (time, memory) = (split / whole, half / all);
        println!(
            "| {workload:?} | {whole:.1} | {split:.1} | {time:.2} | {all:.0} | {half:.0} | {memory:.2} |"
        );
        per_point.push((workload, 2.0 * best[1][0] / SHAPE.iter().product::<usize>() as f64));
    }

    println!(
        "\nA model of {:?} points, with nothing overlapped:\n",
        [MODEL_SIDE, MODEL_SIDE, SHAPE[2]]
    );
    println!(
        "| Workload | Processes | Block | Messages | kB | Work, ms | Network, ms | Efficiency |"
    );
    for (workload, per_point) in per_point {
        let counted = workload.measure(Role::Count)?;
        for (count, &[messages, bytes, agreements]) in
            MODEL_COUNTS.into_iter().zip(counted.as_chunks().0)
        {
            let (processes, side) = (count * count, MODEL_SIDE / count);
            let work = 1e3 * per_point * (side * side * SHAPE[2]) as f64;
            let network = 1e3
                * ((messages + agreements * f64::from(processes.ilog2())) * LATENCY
                    + bytes / BANDWIDTH);
            let (kilobytes, efficiency) = (bytes / 1e3, 100.0 * work / (work + network));
            println!(
                "| {workload:?} | {processes} | {side} x {side} | {messages} | {kilobytes:.0} | {work:.2} | {network:.2} | {efficiency:.0}% |"
            );
        }
    }
    Ok(())
}
