//! Cuts a program's traces into *runs*: the calls that are worth compiling as one stencil.
//!
//! This goes by names alone, and so is a guess. A wrong one costs only the time to compile it.

use std::collections::HashMap;

use petgraph::graph::NodeIndex;
use syn::Expr;

use super::flow::{self, Flow, Step};
use super::inert::Judge;
use super::traces::{Passed, Paths, Reached};
use crate::oir::Literal;

/// A chain of macros cannot be much longer.
const MOST_CALLS: usize = 32;
/// The iterations that are unrolled, over all loops of a nest.
const MOST_ITERATIONS: usize = 16;
/// The runs that end in one call.
const MOST_RUNS: usize = 4;
/// Bounds a program's build time: the calls of all runs but the first to end in each call.
const MOST_EXTRA_CALLS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub struct Argument {
    /// Arguments with the same number are taken to be the same field.
    pub place: usize,
    pub is_work: bool,
}

/// For each call of a run, the known values of its arguments.
pub type Case = Vec<Vec<Option<Literal>>>;

pub struct Run {
    nodes: Vec<NodeIndex>,
    pub stencils: Vec<syn::Path>,
    pub arguments: Vec<Vec<Argument>>,
    /// Those with which it is reached.
    pub cases: Vec<Case>,
    /// Whether it is only there in case an unrolled run is of no use.
    pub is_spare: bool,
}

impl Run {
    pub fn is_unrolled(&self) -> bool {
        !self.nodes.is_sorted_by(|earlier, later| earlier < later)
    }
}

/// Under the expression of their last call.
pub type Runs = HashMap<*const Expr, Vec<Run>>;

pub fn runs(body: &syn::Block, judge: &Judge, work: &[String]) -> Runs {
    let (flow, mut runs) = (flow::flow(body, judge), Runs::new());
    let (paths, mut extra_calls) = (Paths::new(&flow, work), 0);
    let first = paths.walk(MOST_ITERATIONS);
    let spare = if first.has_unrolled { paths.walk(0).traces } else { Vec::new() };
    for (traces, is_spare) in [(first.traces, false), (spare, true)] {
        for calls in traces.iter().flat_map(|trace| split(trace, work)) {
            if let Some((last, run)) = run(&flow, calls, work, is_spare) {
                add(runs.entry(last).or_default(), run, &mut extra_calls);
            }
        }
    }
    runs
}

fn add(known: &mut Vec<Run>, run: Run, extra_calls: &mut usize) {
    match known.iter_mut().find(|it| it.nodes == run.nodes && it.arguments == run.arguments) {
        Some(same) if same.is_spare != run.is_spare || same.cases.contains(&run.cases[0]) => {}
        Some(same) => same.cases.extend(run.cases),
        None => {
            let is_first = known.iter().all(|it| it.is_unrolled() != run.is_unrolled());
            let extra = if is_first { 0 } else { run.nodes.len() };
            if is_first || known.len() < MOST_RUNS && *extra_calls + extra <= MOST_EXTRA_CALLS {
                *extra_calls += extra;
                known.push(run);
            }
        }
    }
}

/// A run lasts from where a work field is written to where that is last read.
fn split<'a>(trace: &'a [Reached], work: &[String]) -> Vec<&'a [Reached]> {
    let next_use = |number: usize, passed: &Passed| {
        let (later, next) =
            trace.iter().enumerate().skip(number + 1).find_map(|(later, call)| {
                Some((later, call.arguments.iter().find(|next| next.origin == passed.origin)?))
            })?;
        // A field is most likely put to a new use if it is assigned after it was read, or by the
        // call that first did.
        let first =
            trace.iter().find(|call| call.arguments.iter().any(|it| it.origin == next.origin))?;
        let starts_anew =
            next.is_mutable && (!passed.is_mutable || first.node == trace[later].node);
        (!starts_anew).then_some(later)
    };
    let (mut runs, mut start, mut end) = (Vec::new(), 0, 0);
    for (number, call) in trace.iter().enumerate() {
        let passed_on = call.arguments.iter().filter(|passed| work.contains(&passed.origin));
        end = passed_on.filter_map(|passed| next_use(number, passed)).fold(end, usize::max);
        if number >= end {
            runs.push(&trace[start..=number]);
            start = number + 1;
        }
    }
    runs
}

/// With its last call.
fn run(
    flow: &Flow<'_>,
    reached: &[Reached],
    work: &[String],
    is_spare: bool,
) -> Option<(*const Expr, Run)> {
    let calls = Vec::from_iter(reached.iter().filter_map(|one| match &flow[one.node] {
        Step::Call(call) => Some(call),
        _ => None,
    }));
    let last = calls.last()?;
    let passed = Vec::from_iter(reached.iter().flat_map(|call| &call.arguments));
    // A call by itself can gain only by its constants.
    let is_alone = calls.len() == 1;
    if is_alone && passed.iter().all(|one| one.value.is_none())
        || calls.len() > MOST_CALLS
        || calls.iter().any(|call| call.scope != last.scope)
    {
        return None;
    }
    let argument = |one: &Passed| Argument {
        place: passed.iter().take_while(|other| other.origin != one.origin).count(),
        is_work: !is_alone && work.contains(&one.origin),
    };
    let run = Run {
        nodes: reached.iter().map(|call| call.node).collect(),
        stencils: calls.iter().map(|call| call.form.path.clone()).collect(),
        arguments: for_arguments(reached, argument),
        cases: vec![for_arguments(reached, |one| one.value)],
        is_spare,
    };
    Some((last.expr, run))
}

fn for_arguments<T>(calls: &[Reached], map: impl Fn(&Passed) -> T) -> Vec<Vec<T>> {
    calls.iter().map(|call| call.arguments.iter().map(&map).collect()).collect()
}
