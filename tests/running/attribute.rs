//! Runs a body with and without `#[stencil::program]`.

use stencil::__private::Tuning;
use stencil::prelude::*;

type Body = fn(&mut Field<f64>, &mut Field<f64>) -> Result<f64, Error>;

/// What `stencil::explain` says of a body, on a machine with these bytes of cache for a core, and for all.
pub fn report(
    program: Body,
    plain: Body,
    [core_cache, last_cache]: [i64; 2],
    uses_joints: bool,
) -> String {
    let run = |body: Body| {
        let mut u = Field::from_fn([24, 96, 24], [1; 3], |[i, j, k]| {
            ((i * 7 + j * 13 + k * k) as f64).sin()
        });
        let mut v = u.clone();
        let (outcome, report) = stencil::explain(|| body(&mut u, &mut v));
        ((outcome.map_err(|error| error.to_string()), u, v), report)
    };
    let tuning = Tuning::for_threads(rayon::current_num_threads());
    Tuning { core_cache, last_cache, is_last_cache_near: true, uses_joints, ..tuning }.force();
    let (optimised, report) = run(program);
    assert!(optimised == run(plain).0, "{report}");
    report
}

/// The [`report`] of a body.
macro_rules! report_of {
    (|$u:ident, $v:ident| $body:block, $cache:expr) => {{
        #[stencil::program]
        fn program($u: &mut Field<f64>, $v: &mut Field<f64>) -> Result<f64, Error> $body
        fn plain($u: &mut Field<f64>, $v: &mut Field<f64>) -> Result<f64, Error> $body
        crate::attribute::report(program, plain, $cache, USES_JOINTS)
    }};
}

/// A test of a body with and without the attribute. One line of the report has all the `phrases`.
macro_rules! program {
    ($name:ident, |$u:ident, $v:ident| $body:block, $phrases:expr) => {
        program!($name, |$u, $v| $body, $phrases, [1 << 18; 2]);
    };
    ($name:ident, |$u:ident, $v:ident| $body:block, $phrases:expr, $cache:expr) => {
        #[test]
        fn $name() {
            let report = crate::attribute::report_of!(|$u, $v| $body, $cache);
            let has_all = |line: &str| $phrases.iter().all(|phrase| line.contains(phrase));
            assert!(report.lines().any(has_all), "{report}");
        }
    };
}

/// The same, where no line has the phrase.
macro_rules! program_without {
    ($name:ident, |$u:ident, $v:ident| $body:block, $phrase:expr) => {
        #[test]
        fn $name() {
            let report = crate::attribute::report_of!(|$u, $v| $body, [1 << 18; 2]);
            assert!(report.contains("were completed") && !report.contains($phrase), "{report}");
        }
    };
}

pub(crate) use {program, program_without, report_of};
