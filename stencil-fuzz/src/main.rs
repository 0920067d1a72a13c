//! Runs long batches of random stencils.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use clap::{Parser, ValueEnum};
use stencil_fuzz::batch::Batch;
use stencil_fuzz::case::Case;
use stencil_fuzz::compiled;
use stencil_fuzz::generate::Feature;
use stencil_fuzz::programs::{FAMILY, FATES, Family};
use stencil_fuzz::shrink::shrink;
use stencil_fuzz::trial::{Check, Tally, accepted, check_schedule, kind};

/// The stencils in one crate.
const BATCH: usize = 50;
/// An interpreted stencil that takes longer is taken never to end.
const PATIENCE: Duration = Duration::from_secs(120);

/// Holds random stencils against the oracle, and prints a small form of each that fails.
#[derive(Parser)]
struct Command {
    #[arg(default_value = "all")]
    task: Task,
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The number of seeds [default: 20000, or 1000 to compile, or 500 programs, or 1 to show]
    #[arg(long)]
    count: Option<u64>,
    /// Stop after this many failures.
    #[arg(long, default_value_t = 3)]
    failures: usize,
    /// Print failing stencils as they are. Shrinking a compiled one takes minutes.
    #[arg(long)]
    whole: bool,
    /// Compile at this level. Only 0 has debug assertions. It has no packs, and 1 has most.
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u8).range(..=3))]
    opt_level: u8,
    /// Take the stencil from this file, and only its calls from the seeds.
    #[arg(long)]
    file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Task {
    /// The four checks.
    All,
    /// The front end, against the reference.
    Meaning,
    /// The optimised schedule, with interpreted kernels.
    Schedule,
    /// Code that the macro generates.
    Compiled,
    /// Programs, with and without their attribute.
    Programs,
    /// The generated CUDA, on a card or under `stencil-cuda/simulate`.
    #[cfg(feature = "cuda")]
    Gpu,
    /// Print the stencils and their OIR.
    Show,
    /// Count the errors of the stencils that the compiler refuses.
    Refusals,
}

/// The number of failures.
type Failures = Result<usize, Box<dyn Error>>;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let command = Command::parse();
    let failures = match &command.file {
        Some(path) => command.check_file(path)?,
        None => command.run(command.task)?,
    };
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn report(seed: u64, program: impl Display, failure: &str) {
    println!("// Seed {seed}: {}\n{program}", failure.replace('\n', "\n// "));
}

/// Ends the process with a report, unless the result is dropped in time.
fn watchdog(seed: u64, program: String) -> Sender<()> {
    let (guard, dropped) = mpsc::channel();
    std::thread::spawn(move || {
        if dropped.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            report(seed, program, "a call that does not end");
            std::process::exit(1);
        }
    });
    guard
}

impl Command {
    fn seeds(&self, usual: u64) -> std::ops::Range<u64> {
        self.seed..self.seed.saturating_add(self.count.unwrap_or(usual))
    }

    fn batch(&self) -> Batch {
        let name = format!("../target/fuzz/{:?}-{}", self.task, self.seed);
        let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
        Batch { directory, opt_level: self.opt_level }
    }

    fn run(&self, task: Task) -> Failures {
        match task {
            Task::All => [Task::Meaning, Task::Schedule, Task::Compiled, Task::Programs]
                .map(|task| self.run(task))
                .into_iter()
                .sum(),
            Task::Meaning => Ok(self.interpret(Check::Meaning)),
            Task::Schedule => Ok(self.interpret(Check::Schedule)),
            Task::Compiled => self.compile(),
            Task::Programs => self.programs(),
            #[cfg(feature = "cuda")]
            Task::Gpu => Ok(self.interpret(Check::Gpu)),
            Task::Show => {
                for (program, case, _) in
                    self.seeds(1).flat_map(|seed| accepted(seed, Feature::ALL))
                {
                    println!("{program}\n{}", case.stencil);
                }
                Ok(0)
            }
            Task::Refusals => {
                let mut counts = BTreeMap::<String, usize>::new();
                for error in self
                    .seeds(1000)
                    .flat_map(|seed| accepted(seed, Feature::ALL))
                    .flat_map(|found| found.2)
                {
                    let words = error.lines().next().unwrap_or_default().split('`').step_by(2);
                    *counts.entry(words.collect::<Vec<_>>().join("_")).or_default() += 1;
                }
                counts.iter().for_each(|(error, count)| println!("{count:6} {error}"));
                Ok(0)
            }
        }
    }

    fn interpret(&self, check: Check) -> usize {
        // Panics are failures, and shrinking one would print it hundreds of times.
        std::panic::set_hook(Box::new(|_| {}));
        let (mut tally, mut count, mut failures) = (Tally::default(), 0, 0);
        for seed in self.seeds(20_000) {
            let program =
                accepted(seed, &check.features()).map_or_else(|program| *program, |found| found.0);
            count += 1;
            let guard = watchdog(seed, program.to_string());
            let Err(failure) = check.run(&program, seed, &mut tally) else { continue };
            drop(guard);
            let (program, failure) =
                if self.whole { (program, failure) } else { check.shrink(program, seed, failure) };
            report(seed, &program, &failure);
            failures += 1;
            if failures == self.failures {
                break;
            }
        }
        drop(std::panic::take_hook());
        println!("{check:?}: {count} stencils, {failures} failures; their calls: {tally:?}");
        failures
    }

    fn compile(&self) -> Failures {
        let (batch, mut count, mut failures) = (self.batch(), 0, 0);
        for seeds in self.seeds(1000).collect::<Vec<_>>().chunks(BATCH) {
            let found: Vec<_> = seeds
                .iter()
                .filter_map(|&seed| Some((seed, accepted(seed, Feature::ALL).ok()?)))
                .collect();
            let cases: Vec<_> = found.iter().map(|(seed, (_, case, _))| (*seed, case)).collect();
            for ((seed, (program, ..)), verdict) in
                found.iter().zip(compiled::check(&batch, &cases)?)
            {
                let Err(mut failure) = verdict else { continue };
                let program = shrink(program.clone(), |candidate| {
                    let Some(case) = Case::new(&candidate.to_string()).ok().filter(|_| !self.whole)
                    else {
                        return false;
                    };
                    let other = compiled::check(&batch, &[(*seed, &case)])
                        .ok()
                        .and_then(|mut verdicts| verdicts.pop()?.err());
                    other
                        .filter(|other| kind(other) == kind(&failure))
                        .map(|other| failure = other)
                        .is_some()
                });
                report(*seed, &program, &failure);
                failures += 1;
            }
            count += cases.len();
            println!("Compiled: {count} stencils, {failures} failures");
            if failures >= self.failures {
                break;
            }
        }
        Ok(failures)
    }

    fn programs(&self) -> Failures {
        let (batch, mut count, mut failures) = (self.batch(), 0, 0);
        let mut fates = BTreeMap::from(FATES.map(|(fate, _)| (fate, 0)));
        for seeds in self.seeds(500).collect::<Vec<_>>().chunk_by(|a, b| a / FAMILY == b / FAMILY) {
            let family = Family::of(seeds[0]);
            let programs: Vec<_> = seeds.iter().map(|&seed| (seed, family.program(seed))).collect();
            let verdicts = family.check(&batch, &programs)?;
            for ((seed, program), verdict) in programs.into_iter().zip(verdicts) {
                count += 1;
                let mut failing = match verdict {
                    Ok(met) => {
                        fates
                            .iter_mut()
                            .for_each(|(fate, count)| *count += usize::from(met.contains(fate)));
                        continue;
                    }
                    Err(failure) => (program, failure),
                };
                if !self.whole && failures < self.failures {
                    failing = family.shrink(&batch, seed, failing)?;
                }
                report(seed, family.show(&failing.0), &failing.1);
                failures += 1;
            }
            println!("Programs: {count} programs, {failures} failures; their calls were {fates:?}");
            if failures >= self.failures {
                break;
            }
        }
        Ok(failures)
    }

    fn check_file(&self, path: &Path) -> Failures {
        let source = std::fs::read_to_string(path)
            .map_err(|error| format!("{}: {error}", path.display()))?;
        let case = Case::new(&source).map_err(|errors| errors.join("\n"))?;
        let verdicts = match self.task {
            Task::Schedule => self
                .seeds(100)
                .map(|seed| check_schedule(&case, seed, &mut Tally::default()))
                .collect(),
            Task::Compiled => {
                let cases: Vec<_> = self.seeds(1).map(|seed| (seed, &case)).collect();
                let verdicts = compiled::check(&self.batch(), &cases)?;
                verdicts.into_iter().map(|verdict| verdict.map(drop)).collect()
            }
            Task::Show => {
                println!("{}", case.stencil);
                Vec::new()
            }
            _ => return Err("`--file` goes with `schedule`, `compiled` or `show`".into()),
        };
        let failures: Vec<_> = verdicts.into_iter().filter_map(Result::err).collect();
        failures.iter().take(self.failures).for_each(|failure| println!("{failure}"));
        Ok(failures.len())
    }
}
