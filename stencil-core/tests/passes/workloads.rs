//! What becomes of the benchmarks, which must not get worse unseen.

use expect_test::expect_file;
use quote::ToTokens;
use stencil_core::front::lower_source;
use stencil_core::oir::{Printer, Stencil};
use stencil_core::{Options, compile};

use crate::extents::extents;
use crate::graph::edges;

const STENCILS: &str = include_str!("../../../benches/workloads/stencils.rs");
const MODELS: &str = include_str!("../../../benches/workloads/models.rs");

fn workload(name: &str) -> Stencil {
    let items = [STENCILS, MODELS].map(|text| syn::parse_file(text).unwrap().items).concat();
    // The last stencil of a source is the one that is lowered.
    let is_named = |item: &_| matches!(item, syn::Item::Fn(function) if function.sig.ident == name);
    let items = &items[..=items.iter().position(is_named).unwrap()];
    let source: String = items.iter().map(|item| item.to_token_stream().to_string()).collect();
    lower_source(&source).unwrap()
}

/// The halos, the temporaries that have memory, and the loops with what each stores.
fn outline(name: &str) -> String {
    let compiled = compile(workload(name), &Options::default());
    let printer = Printer::new(&compiled.stencil);
    let mut text = format!("# {name}\n");
    for line in (compiled.halos() + &compiled.storage()).lines() {
        if !line.ends_with(": none") && !line.ends_with(": a register") {
            text += &format!("{line}\n");
        }
    }
    let schedule = &compiled.table.schedule;
    let mut stages = schedule.phases.iter().flat_map(|phase| phase.stages());
    for line in compiled.schedule().lines().filter(|line| line.ends_with(':')) {
        text += line;
        if line.contains("loop over") {
            let stage = &schedule.stages[stages.next().unwrap()];
            text.extend(
                stage.writes.iter().map(|write| format!(" {},", printer.name(write.buffer))),
            );
            text += &format!(" cost {}", stage.cost);
        }
        text += "\n";
    }
    text
}

#[test]
fn schedules() {
    let names = ["triad", "heat", "hdiff", "vadv", "wave", "transport", "rain"];
    expect_file!["workloads/schedules.txt"].assert_eq(&names.map(outline).join("\n"));
}

#[test]
fn schedules_of_the_models() {
    let names = ["tendencies", "damping", "remap", "mixing"];
    expect_file!["workloads/models.txt"].assert_eq(&names.map(outline).join("\n"));
}

#[test]
fn statements_edges_and_extents() {
    let analyse = |name| {
        let stencil = workload(name);
        format!("# {name}\n{}\n{}", edges(&stencil), extents(&stencil, 10))
    };
    expect_file!["workloads/analyses.txt"].assert_eq(&["hdiff", "vadv"].map(analyse).join("\n"));
}
