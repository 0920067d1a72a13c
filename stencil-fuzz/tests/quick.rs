//! A quick batch of each check, the stencils that once failed one, and proof that the checks can fail.

use std::fs;
use std::path::Path;

use stencil_core::Compiled;
use stencil_core::geometry::{Axes, Interval};
use stencil_core::table::{Nest, Placement};
use stencil_fuzz::batch::Batch;
use stencil_fuzz::case::Case;
use stencil_fuzz::compiled::{self, Flush};
use stencil_fuzz::generate::Feature;
use stencil_fuzz::programs::{FATES, Family};
use stencil_fuzz::syntax::Program;
use stencil_fuzz::trial::{Check, Tally, accepted, check_altered_schedule, check_schedule};

fn batch(name: &str, opt_level: u8) -> Batch {
    Batch { directory: Path::new(env!("CARGO_TARGET_TMPDIR")).join(name), opt_level }
}

fn stencil(seed: u64) -> (Program, Case) {
    match accepted(seed, Feature::ALL) {
        Ok((program, case, _)) => (program, case),
        Err(program) => panic!("the compiler panics on\n{program}"),
    }
}

fn interpret(check: Check, count: u64) {
    let mut tally = Tally::default();
    for seed in 0..count {
        let (program, _) = stencil(seed);
        if let Err(failure) = check.run(&program, seed, &mut tally) {
            let (program, failure) = check.shrink(program, seed, failure);
            panic!("seed {seed}: {failure}\n{program}");
        }
    }
    assert!(tally.faults > 0 && tally.refusals > 0, "{tally:?}");
    assert!(check != Check::Schedule || tally.searches > 0, "{tally:?}");
    assert!(tally.done > 5 * (tally.faults + tally.refusals), "{tally:?}");
}

fn compile(batch: &Batch, cases: &[Case]) {
    let seeded: Vec<_> = (0..).zip(cases).collect();
    for (case, verdict) in cases.iter().zip(compiled::check(batch, &seeded).unwrap()) {
        verdict.unwrap_or_else(|failure| panic!("{failure}\n{}", case.source));
    }
}

#[test]
fn the_oracle_agrees_with_the_reference() {
    interpret(Check::Meaning, 200);
}

#[test]
fn schedules_agree_with_the_oracle() {
    interpret(Check::Schedule, 300);
}

#[test]
fn compiled_stencils_agree_with_the_oracle() {
    let has_lanes = |case: &Case| {
        let compiled = stencil_core::compile(case.stencil.clone(), &Default::default());
        compiled.searches.values().any(|search| search.has_lanes)
    };
    let cases = || (0..).map(|seed| stencil(seed).1);
    let cases: Vec<_> = cases()
        .take(18)
        .chain(cases().filter(has_lanes).take(4))
        .chain(cases().skip(18).take(2))
        .collect();
    compile(&batch("debug", 0), &cases[..20]);
    compile(&batch("optimised", 3), &cases[20..]);
}

#[test]
fn stencils_that_once_failed_pass() {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("cases")).unwrap();
    let mut paths: Vec<_> = files.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let case = |path| Case::new(&fs::read_to_string(path).unwrap()).unwrap();
    let cases: Vec<_> = paths.iter().map(case).collect();
    for (case, seed) in cases.iter().flat_map(|case| (0..40).map(move |seed| (case, seed))) {
        let verdict = check_schedule(case, seed, &mut Tally::default());
        verdict.unwrap_or_else(|failure| panic!("{failure}\n{}", case.source));
    }
    compile(&batch("cases", 0), &cases);
}

#[test]
fn programs_give_the_bits_of_their_plain_calls() {
    let family = Family::of(0);
    let programs: Vec<_> = (0..40).map(|seed| (seed, family.program(seed))).collect();
    let verdicts = family.check(&batch("programs", 0), &programs).unwrap();
    let mut met = String::new();
    for ((_, program), verdict) in programs.iter().zip(verdicts) {
        met += &verdict.unwrap_or_else(|failure| panic!("{failure}\n{}", family.show(program)));
    }
    for (fate, _) in FATES {
        assert!(met.contains(fate), "no program was {fate}");
    }
}

fn assert_caught(alter: fn(&mut Compiled)) {
    let fails = |seed| {
        check_altered_schedule(&stencil(seed).1, seed, &mut Tally::default(), alter).is_err()
    };
    assert!((0..100).any(fails));
}

#[test]
fn tiles_that_depend_on_each_other_are_caught() {
    assert_caught(|compiled| {
        let phases = compiled.table.schedule.phases.iter_mut();
        phases.for_each(|phase| phase.splits |= Axes::K & compiled.stencil.axes);
    });
}

#[test]
fn a_march_without_leads_is_caught() {
    assert_caught(|compiled| {
        for nest in compiled.table.schedule.phases.iter_mut().flat_map(|phase| &mut phase.body) {
            if let Nest::March { body, .. } = nest {
                body.iter_mut().for_each(|lead| lead.offset = 0);
            }
        }
    });
}

#[test]
fn a_ring_that_is_one_too_short_is_caught() {
    assert_caught(|compiled| {
        for placement in compiled.table.schedule.placements.values_mut() {
            let Placement::Private { windows } = placement else { continue };
            for window in windows.iter_mut().flatten().filter(|window| window.len() > 1) {
                *window = Interval::new(window.start + 1, window.end);
            }
        }
    });
}

#[test]
fn a_read_just_beyond_either_end_hits_a_guard_page() {
    let test = |(flush, index): (Flush, isize)| {
        format!(
            "use stencil_fuzz::compiled::{{Flush, Guarded}};
            pub fn check() -> Result<(), String> {{
                let values = Guarded::new(&[1_u8, 2, 3], Flush::{flush:?});
                unsafe {{ values.as_raw().cast::<u8>().wrapping_offset({index}).read_volatile() }};
                Ok(())
            }}"
        )
    };
    let reads = [(Flush::Start, 0), (Flush::Start, -1), (Flush::End, 2), (Flush::End, 3)];
    let verdicts = batch("guards", 0).check("", &reads.map(test)).unwrap();
    let crashes = verdicts
        .iter()
        .map(|verdict| verdict.as_ref().is_err_and(|why| why.starts_with("a crash")));
    assert_eq!(crashes.collect::<Vec<_>>(), [false, true, false, true]);
}
