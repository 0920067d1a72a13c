//! The checks of one stencil that need no rustc, and the search for a stencil that fails one.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use stencil_core::{Compiled, Options, compile, oir};

use crate::call::{Call, Instance, Outcome};
use crate::case::Case;
use crate::generate::{Feature, generate};
use crate::sample::{Sizes, sample};
use crate::setting::{Setting, random_options};
use crate::shrink::shrink;
use crate::syntax::Program;
use crate::{reference, scheduled};

/// The calls that each check makes of a stencil.
const CALLS: usize = 4;
/// A longer stencil can take minutes to interpret on the smallest tiles.
const MOST_STATEMENTS: usize = 400;
/// A smaller stencil has other calls for the same seed, so it gets several seeds to fail on.
const SEEDS_WHILE_SHRINKING: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Check {
    /// The oracle against the reference.
    Meaning,
    /// The optimised schedule against the oracle.
    Schedule,
    /// The generated CUDA against the oracle.
    #[cfg(feature = "cuda")]
    Gpu,
}

/// How the calls of some checks ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub done: usize,
    pub faults: usize,
    pub refusals: usize,
    /// The stages that were searches, which few stencils have.
    pub searches: usize,
}

impl Tally {
    fn count(&mut self, outcome: &Outcome) {
        *match outcome {
            Outcome::Done { .. } => &mut self.done,
            Outcome::Fault(_) => &mut self.faults,
            Outcome::Refused { .. } => &mut self.refusals,
        } += 1;
    }
}

/// The first stencil of a seed that the compiler accepts, with the errors of those before it.
/// `Err` has one on which it panics.
pub fn accepted(
    seed: u64,
    allowed: &[Feature],
) -> Result<(Program, Case, Vec<String>), Box<Program>> {
    let (mut rng, mut errors) = (Rng::with_seed(seed), Vec::new());
    loop {
        let program = generate(rng.u64(..), allowed);
        match catch_unwind(|| Case::new(&program.to_string())) {
            Ok(Ok(case)) if case.stencil.statements().len() > MOST_STATEMENTS => {}
            Ok(Ok(case)) => return Ok((program, case, errors)),
            Ok(Err(refusal)) => errors.extend(refusal.into_iter().take(1)),
            Err(_) => return Err(program.into()),
        }
    }
}

impl Check {
    /// What its stencils may use. The GPU's inexact functions need not have the oracle's bits.
    pub fn features(self) -> Vec<Feature> {
        let has_own_math = !matches!(self, Self::Meaning | Self::Schedule);
        let is_allowed = |feature: &Feature| !(has_own_math && *feature == Feature::InexactMath);
        Feature::ALL.iter().copied().filter(is_allowed).collect()
    }

    /// `Err` starts with the kind of failure, before a colon. A stencil that is refused passes.
    pub fn run(self, program: &Program, seed: u64, tally: &mut Tally) -> Result<(), String> {
        without_panic(|| match (Case::new(&program.to_string()), self) {
            (Err(_), _) => Ok(()),
            (Ok(case), Self::Meaning) => check_meaning(program, &case, seed, tally),
            (Ok(case), Self::Schedule) => check_schedule(&case, seed, tally),
            #[cfg(feature = "cuda")]
            (Ok(case), Self::Gpu) => check_gpu(&case, seed, tally),
        })
    }

    /// A small stencil that fails in the same way, and how.
    pub fn shrink(self, program: Program, seed: u64, mut failure: String) -> (Program, String) {
        let small = shrink(program, |candidate| {
            let seeds = (0..SEEDS_WHILE_SHRINKING).map(|more| seed.wrapping_add(more));
            let mut failures =
                seeds.filter_map(|seed| self.run(candidate, seed, &mut Tally::default()).err());
            let alike = failures.find(|other| kind(other) == kind(&failure));
            alike.map(|other| failure = other).is_some()
        });
        (small, failure)
    }
}

/// What a failure's text starts with.
pub fn kind(failure: &str) -> &str {
    failure.split([':', '\n']).next().unwrap_or_default()
}

fn without_panic(check: impl FnOnce() -> Result<(), String>) -> Result<(), String> {
    catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        Err(format!(
            "a panic, {}",
            text.or(payload.downcast_ref::<&str>().copied()).unwrap_or_default()
        ))
    })
}

/// A random call that ends, and how it must.
fn expectation(
    case: &Case,
    sizes: &Sizes,
    rng: &mut Rng,
) -> Result<Option<(Call, Outcome)>, String> {
    let call = sample(case, Instance::random(rng), sizes, rng);
    let expected = case.expected(&call).map_err(|problem| format!("{problem}\n{call}"))?;
    Ok(expected.map(|expected| (call, expected)))
}

fn check_meaning(
    program: &Program,
    case: &Case,
    seed: u64,
    tally: &mut Tally,
) -> Result<(), String> {
    oir::verify(&case.stencil).map_err(|problem| format!("malformed OIR: {problem}"))?;
    let mut rng = Rng::with_seed(seed);
    for _ in 0..CALLS / 2 {
        let Some((call, outcome)) = expectation(case, &Sizes::TINY, &mut rng)? else {
            return Err("a loop that does not end".into());
        };
        reference::check(program, &call, &outcome)
            .map_err(|problem| format!("{problem}\n{call}"))?;
        tally.count(&outcome);
    }
    Ok(())
}

/// Tries the schedule that users get, and one with some optimisations off.
pub fn check_schedule(case: &Case, seed: u64, tally: &mut Tally) -> Result<(), String> {
    check_altered_schedule(case, seed, tally, |_| {})
}

/// Lets a test break the schedules, to see that the check can fail.
pub fn check_altered_schedule(
    case: &Case,
    seed: u64,
    tally: &mut Tally,
    alter: fn(&mut Compiled),
) -> Result<(), String> {
    let mut rng = Rng::with_seed(seed);
    let options = [Options::default(), random_options(&mut rng)];
    let mut schedules = options.each_ref().map(|options| compile(case.stencil.clone(), options));
    schedules.iter_mut().for_each(alter);
    tally.searches += schedules[0].searches.len();
    for _ in 0..CALLS {
        let Some((call, expected)) = expectation(case, &Sizes::SMALL, &mut rng)? else { continue };
        for (compiled, options) in schedules.iter().zip(&options) {
            let setting = Setting::random(&mut rng);
            let verdict = scheduled::run(case, compiled, &call, &setting)
                .and_then(|outcome| outcome.compare(&expected));
            verdict.map_err(|problem| {
                format!("{problem}\n{call}\n  {:?}\n  {options:?}", setting.0)
            })?;
        }
        tally.count(&expected);
    }
    Ok(())
}

/// Each schedule and tile costs a compilation, so a seed has one of each.
#[cfg(feature = "cuda")]
pub fn check_gpu(case: &Case, seed: u64, tally: &mut Tally) -> Result<(), String> {
    use stencil::Tiles::{Automatic, Fixed};

    let mut rng = Rng::with_seed(seed);
    let options = if rng.u32(..3) > 0 { Options::default() } else { random_options(&mut rng) };
    let tiles = [Automatic, Fixed([1, 1]), Fixed([3, 2]), Fixed([4, 4])][rng.usize(..4)];
    let shared = scheduled::gpu::load(&compile(case.stencil.clone(), &options));
    for _ in 0..2 * CALLS {
        let Some((call, expected)) = expectation(case, &Sizes::SMALL, &mut rng)? else { continue };
        let verdict = scheduled::gpu::run(case, shared, &call, tiles)
            .and_then(|outcome| outcome.compare(&expected));
        verdict.map_err(|problem| format!("{problem}\n{call}\n  {tiles:?}\n  {options:?}"))?;
        tally.count(&expected);
    }
    Ok(())
}
