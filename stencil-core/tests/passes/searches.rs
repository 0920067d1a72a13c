//! Which run-time loops take one point at a time, and with which stages beside them.

use expect_test::expect;
use stencil_core::table::Work;
use stencil_core::{Options, compile};

use crate::harness::lower;

const SEARCH: &str = "let mut n = 0; while u[K + n] < a { n += 1; }";

/// The verdict on each loop, the temporaries in memory, and the stages by what they write.
fn searches(body: &str) -> String {
    let compiled = compile(lower(body), &Options::default());
    let (decisions, storage) = (compiled.decisions(), compiled.storage());
    let is_verdict = |line: &&str| line.contains("point at a time") || line.contains("lanes");
    let stored = storage.lines().filter(|line| !line.ends_with("a register"));
    let mut text: String = decisions
        .lines()
        .filter(is_verdict)
        .chain(stored)
        .map(|line| format!("{line}\n"))
        .collect();
    let schedule = &compiled.table.schedule;
    for stage in schedule.stages.values() {
        let names = stage.writes.iter().map(|write| schedule.buffers[write.buffer].name.as_str());
        let kind = if stage.work == Work::Search { "scalar" } else { "vector" };
        text += &format!("{kind}: {}\n", Vec::from_iter(names).join(", "));
    }
    text
}

#[test]
fn a_search_and_its_use_are_one_scalar_loop() {
    let body = format!("{SEARCH} while u[K + n] > b {{ n -= 1; }} out = b[K + n];");
    expect![[r#"
        active: one point at a time: its loop mostly looks levels up; but AVX2 takes 8 points at once, and AVX-512 16
        scalar: out
    "#]]
    .assert_eq(&searches(&body));
}

#[test]
fn a_search_in_a_sweep_keeps_what_it_carries_in_memory() {
    expect![[r#"
        active: one point at a time: its loop mostly looks levels up; but AVX2 takes 8 points at once, and AVX-512 16
        n: a tile's scratch over [IJ]
        vector: n
        scalar: n, out
    "#]]
    .assert_eq(&searches(
        "let mut n: Field<i32, IJ> = 0;
        for K in forward(..) { while u[K.at(n)] < a { n += 1; } out = b[K.at(n)]; }",
    ));
}

#[test]
fn a_bisection_has_no_lanes() {
    expect![[r#"
        active: one point at a time: its loop mostly looks values up
        scalar: out
    "#]]
    .assert_eq(&searches(
        "let mut low = 0;
        let mut high = K.len() - 1;
        while high - low > 1 {
            let middle = (low + high) / 2;
            if u[K.at(middle)] < a { low = middle; } else { high = middle; }
        }
        out = b[K.at(low)];",
    ));
}

#[test]
fn a_search_leaves_heavy_arithmetic_to_vectors() {
    expect![[r#"
        active: one point at a time: its loop mostly looks levels up; but AVX2 takes 8 points at once, and AVX-512 16
        n: a tile's scratch over [IJK], a ring of 1 along J, a ring of 1 along K
        scalar: n
        vector: out
    "#]]
    .assert_eq(&searches(&format!("{SEARCH} out = b[K + n].exp();")));
}

#[test]
fn a_search_takes_no_stage_that_reads_its_neighbours() {
    expect![[r#"
        active: one point at a time: its loop mostly looks levels up; but AVX2 takes 8 points at once, and AVX-512 16
        scalar: x
        vector: out
    "#]]
    .assert_eq(&searches(&format!("{SEARCH} x = b[K + n]; out = x[I + 1];")));
}

#[test]
fn a_search_takes_no_stage_of_another_region() {
    let body = format!("{SEARCH} x = b[K + n]; if I == 0 {{ out = x; }}");
    expect![[r#"
        active: one point at a time: its loop mostly looks levels up; but AVX2 takes 8 points at once, and AVX-512 16
        scalar: x
        vector: out
    "#]]
    .assert_eq(&searches(&body));
}

#[test]
fn a_loop_of_arithmetic_stays_in_vector_lanes() {
    let body = "let mut n = 0; while u[K + n].exp() < a { n += 1; } out = b[K + n];";
    expect![[r#"
        active: in vector lanes: its loop has arithmetic enough for vectors
        n: a tile's scratch over [IJK], a ring of 1 along J, a ring of 1 along K
        active: a tile's scratch over [IJK], a ring of 1 along J, a ring of 1 along K
        vector: n, active
        vector: n, active
        vector: out
    "#]]
    .assert_eq(&searches(body));
}
