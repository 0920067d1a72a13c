//! Which marches along J that are no chains go row by row.

use stencil_core::{Options, compile};

use crate::harness::lower;

/// The leads of each convoy's loops, and the decisions.
fn convoys(body: &str) -> (Vec<Vec<i64>>, String) {
    let compiled = compile(lower(body), &Options::default());
    let convoys = compiled.table.schedule.convoys.iter();
    (convoys.map(|all| all.iter().map(|one| one.1).collect()).collect(), compiled.decisions())
}

#[test]
fn regions_checks_and_outputs_go_in_a_convoy() {
    for (body, leads) in [
        ("let mut t = u.exp(); if I == 0 { t = a; } out = t[J + 1] - t;", &[1, 1, 0][..]),
        ("let t = u.exp(); out = t[J + 1] - t[J - 1] + a[K.at(level)];", &[1, 0]),
        ("out = u[I + 1]; if J == 0 { out = a; }", &[0, 0]),
    ] {
        assert_eq!(convoys(body).0, [leads], "{body}");
    }
}

#[test]
fn sections_sweeps_reductions_and_loops_without_neighbours_form_no_convoy() {
    for (body, reason) in [
        ("if K == 0 { out = u[I + 1]; } else { out = a[J + 1]; }", "levels of their own"),
        (
            "for K in forward(1..) { out = out[K - 1] + u[I + 1]; if J == 0 { out = a; } }",
            "a sweep",
        ),
        ("out = u; if J == 0 { out = a; }", "without neighbours"),
        ("out = u / reduce::sum_over(I, u[J + 1]);", "a reduction"),
    ] {
        let (convoys, decisions) = convoys(body);
        assert!(convoys.is_empty() && decisions.contains(reason), "{body}\n{decisions}");
    }
    assert!(convoys("let t = u.exp(); out = t[J + 1] - t[J - 1];").0.is_empty());
}
