//! Which marches along J become one kernel, and with which loops.

use expect_test::expect;
use stencil_core::oir::Printer;
use stencil_core::{Options, compile};

use crate::harness::lower;

/// The loops of each chain, and why a march is none.
fn chains(body: &str) -> String {
    let compiled = compile(lower(body), &Options::default());
    let (printer, exprs) = (Printer::new(&compiled.stencil), &compiled.stencil.exprs);
    let decisions = compiled.decisions();
    let declined = decisions.lines().filter(|line| line.contains("is no chain"));
    let mut text: String = declined.map(|line| format!("{line}\n")).collect();
    for link in compiled.chains.values().flatten() {
        let (row, extent, margins) = (link.first_row, link.extent, link.margins.len());
        text += &format!("from row {row}, I {extent}, {margins} margins:\n");
        for (place, value) in &link.kernel.stores {
            text +=
                &format!("  {} = {}\n", printer.place(exprs, place), printer.expr(exprs, *value));
        }
    }
    text
}

#[test]
fn the_newest_row_of_a_ring_stays_in_registers() {
    expect![[r#"
        from row -2, I 0..1, 0 margins:
          t[J + 1] = exp(u[J + 1])
          out = exp(u[J + 1]) - t[J - 1]
    "#]]
    .assert_eq(&chains("let t = u.exp(); out = t[J + 1] - t[J - 1];"));
}

#[test]
fn a_wider_feeder_gets_its_ends_apart() {
    expect![[r#"
        from row -1, I 0..1, 1 margins:
          t[J + 1] = u[J + 1] / a[J + 1]
          out = ((u[J + 1] / a[J + 1]) - t[I + 1]) - t[I - 1]
    "#]]
    .assert_eq(&chains("let t = u / a; out = t[J + 1] - t[I + 1] - t[I - 1];"));
}

#[test]
fn the_newest_row_at_a_neighbour_takes_a_second_loop() {
    expect![[r#"
        from row -2, I 0..2, 0 margins:
          t[J + 1] = exp(u[J + 1])
        from row 0, I 0..1, 0 margins:
          out = t[I + 1, J + 1] - t[J - 1]
    "#]]
    .assert_eq(&chains("let t = u.exp(); out = t[[I + 1, J + 1]] - t[J - 1];"));
}

#[test]
fn loops_stay_apart_if_only_together_their_operations_wait_too_long() {
    let loops = |first, second| {
        let body = format!("let t = {first}; let d = t[J + 1] - t[J - 1]; out = {second};");
        chains(&body).matches("from row").count()
    };
    assert_eq!(loops("(u / a).sqrt()", "1.0 / d"), 1);
    assert_eq!(loops("(u / a).sqrt()", "(1.0 / d).sqrt()"), 2);
    assert_eq!(loops("u.exp()", "(1.0 / d).sqrt()"), 1);
}

#[test]
fn a_march_that_can_fault_is_no_chain() {
    expect![[r#"
        out: its march is no chain: a loop can fault
    "#]]
    .assert_eq(&chains("let t = u.exp(); out = t[J + 1] - t[J - 1] + a[K.at(level)];"));
}

#[test]
fn a_march_whose_first_loop_reads_the_output_is_no_chain() {
    expect![[r#"
        x: its march is no chain: not all its loops only feed the last
    "#]]
    .assert_eq(&chains("let t = x.exp(); x = t[J + 1] - t[J - 1];"));
}
