//! The edges of the dataflow graph.

use expect_test::{Expect, expect};
use stencil_core::analysis::Graph;
use stencil_core::oir::{Printer, Stencil};

use crate::harness::lower;

/// Under each statement are its edges from earlier ones. A `*` is any distance.
pub fn edges(stencil: &Stencil) -> String {
    let (graph, printer) = (Graph::new(stencil), Printer::new(stencil));
    let mut text = String::new();
    for (number, statement) in stencil.statements().into_iter().enumerate() {
        text += &format!("{number}: {}\n", printer.statement(statement));
        let edges = graph.sources(number).map(|(source, edge)| {
            let distance = edge.distance.map(|by| by.map_or("*".into(), |by| by.to_string()));
            let (name, distance) = (printer.name(edge.buffer), distance.join(", "));
            (source, format!("{} of {name} at ({distance}), levels {}", edge.hazard, edge.levels))
        });
        let mut edges: Vec<_> = edges.collect();
        edges.sort();
        text.extend(edges.iter().map(|(source, edge)| format!("   {source}: {edge}\n")));
    }
    text
}

#[track_caller]
fn check_edges(body: &str, expected: Expect) {
    expected.assert_eq(&edges(&lower(body)));
}

#[test]
fn each_hazard_has_its_distance() {
    check_edges(
        "x = out[J - 1]; out = x[I + 2]; x = a;",
        expect![[r#"
            0: x = out[J - 1]
            1: out = x[I + 2]
               0: read after write of x at (2, 0, 0), levels ..
               0: write after read of out at (0, 1, 0), levels ..
            2: x = a
               0: write after write of x at (0, 0, 0), levels ..
               1: write after read of x at (-2, 0, 0), levels ..
        "#]],
    );
}

#[test]
fn reads_alone_have_no_edge() {
    check_edges(
        "x = u[I + 1]; out = u;",
        expect![[r#"
            0: x = u[I + 1]
            1: out = u
        "#]],
    );
}

#[test]
fn a_later_write_stands_in_for_an_earlier_one() {
    check_edges(
        "x = a; x = b; out = x;",
        expect![[r#"
            0: x = a
            1: x = b
               0: write after write of x at (0, 0, 0), levels ..
            2: out = x
               1: read after write of x at (0, 0, 0), levels ..
        "#]],
    );
}

#[test]
fn sections_that_cannot_meet_have_no_edge() {
    check_edges(
        "for K in parallel(..2) { x = a; }
         for K in parallel(2..) { x = b; }
         for K in parallel(3..) { out = x[K - 1]; }",
        expect![[r#"
            0: x = a where K >= 0 && K < K.len() && K < 2
            1: x = b where K >= 2 && K < K.len()
            2: out = x[K - 1] where K >= 3 && K < K.len()
               1: read after write of x at (0, 0, -1), levels 2..len-1
        "#]],
    );
}

#[test]
fn the_two_ends_meet_in_a_short_column() {
    check_edges(
        "for K in parallel(..1) { x = a; } for K in parallel(-1..) { x = b; }",
        expect![[r#"
            0: x = a where K >= 0 && K < K.len() && K < 1
            1: x = b where K >= 0 && K < K.len() && K >= K.len() - 1
               0: write after write of x at (0, 0, 0), levels max(0, len-1)..min(1, len+0)
        "#]],
    );
}

#[test]
fn a_run_time_level_has_any_distance() {
    check_edges(
        "x = a; out = x[K.at(level)];",
        expect![[r#"
            0: x = a
            1: out = x[K.at(check((level as i64), faults if (!inside(x, K, (level as i64)))))]
               0: read after write of x at (0, 0, *), levels ..
        "#]],
    );
}

#[test]
fn an_axis_that_a_field_lacks_has_any_distance() {
    check_edges(
        "top = ground; out = top[I + 1];",
        expect![[r#"
            0: top = ground
            1: out = top[I + 1]
               0: read after write of top at (1, 0, *), levels ..
        "#]],
    );
}
