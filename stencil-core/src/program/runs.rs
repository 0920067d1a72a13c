//! Cuts a program's traces into *runs*: the calls that are worth compiling as one stencil.
//!
//! This goes by names alone, and so is a guess. A wrong one costs only the time to compile it.

use std::collections::HashMap;

use petgraph::graph::NodeIndex;
use syn::Expr;

use super::flow::{self, Flow, Step};
use super::inert::Judge;
use super::traces::{Passed, Reached, traces};
use crate::oir::Literal;

/// A chain of macros cannot be much longer.
const MOST_CALLS: usize = 32;
/// The runs that end in one call. Each takes as long to build as its stencils did.
const MOST_RUNS: usize = 4;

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
}

/// Under the expression of their last call.
pub type Runs = HashMap<*const Expr, Vec<Run>>;

pub fn runs(body: &syn::Block, judge: &Judge, work: &[String]) -> Runs {
    let (flow, mut runs) = (flow::flow(body, judge), Runs::new());
    for trace in traces(&flow, work) {
        for calls in split(&trace, work) {
            add(&mut runs, &flow, calls, work);
        }
    }
    runs
}

/// A run lasts from where a work field is written to where that is last read.
fn split<'a>(trace: &'a [Reached], work: &[String]) -> Vec<&'a [Reached]> {
    let next_use = |number: usize, passed: &Passed| {
        let (later, next) =
            trace.iter().enumerate().skip(number + 1).find_map(|(later, call)| {
                Some((later, call.arguments.iter().find(|next| next.origin == passed.origin)?))
            })?;
        // A field that is assigned after it was read has most likely been put to a new use.
        (passed.is_mutable || !next.is_mutable).then_some(later)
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

fn add(runs: &mut Runs, flow: &Flow<'_>, reached: &[Reached], work: &[String]) {
    let calls = Vec::from_iter(reached.iter().filter_map(|one| match &flow[one.node] {
        Step::Call(call) => Some(call),
        _ => None,
    }));
    let Some(last) = calls.last() else { return };
    let passed = Vec::from_iter(reached.iter().flat_map(|call| &call.arguments));
    // A call by itself can gain only by its constants.
    let is_alone = calls.len() == 1;
    if is_alone && passed.iter().all(|one| one.value.is_none())
        || calls.len() > MOST_CALLS
        || calls.iter().any(|call| call.scope != last.scope)
    {
        return;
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
    };
    let known = runs.entry(last.expr).or_default();
    match known.iter().position(|it| it.nodes == run.nodes && it.arguments == run.arguments) {
        Some(same) if known[same].cases.contains(&run.cases[0]) => {}
        Some(same) => known[same].cases.extend(run.cases),
        None if known.len() < MOST_RUNS => known.push(run),
        None => {}
    }
}

fn for_arguments<T>(calls: &[Reached], map: impl Fn(&Passed) -> T) -> Vec<Vec<T>> {
    calls.iter().map(|call| call.arguments.iter().map(&map).collect()).collect()
}
