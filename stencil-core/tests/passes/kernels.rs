//! What one loop does at each point.

use expect_test::{Expect, expect};
use stencil_core::analysis::varying;
use stencil_core::oir::{Expr, Printer};
use stencil_core::{Options, Packing, compile};

use crate::harness::lower;

fn kernels(body: &str, options: &Options) -> String {
    let compiled = compile(lower(body), options);
    let (stencil, mut text) = (&compiled.stencil, String::new());
    let (printer, exprs) = (Printer::new(stencil), &stencil.exprs);
    for kernel in compiled.kernels.values() {
        text += &kernel.row.map_or("one point:\n".into(), |row| format!("a row along {row}:\n"));
        let nodes = exprs.reachable(&kernel.roots());
        let varying = varying(stencil, &nodes, kernel.row);
        for id in nodes {
            match (&exprs[id], varying.contains(&id)) {
                (Expr::Load(_), true) => text += &format!("  load {}\n", printer.expr(exprs, id)),
                (Expr::Apply(..), false) => {
                    text += &format!("  once {}\n", printer.expr(exprs, id))
                }
                _ => {}
            }
        }
        for (place, value) in &kernel.stores {
            let (place, value) = (printer.place(exprs, place), printer.expr(exprs, *value));
            text += &format!("  store {place} = {value}\n");
        }
    }
    text
}

#[track_caller]
fn check_kernels(body: &str, expected: Expect) {
    expected.assert_eq(&kernels(body, &Options::default()));
}

#[test]
fn only_fast_math_contracts() {
    let (body, fast) = ("out = a * b + u;", Options { fast_math: true, ..Options::default() });
    assert!(kernels(body, &fast).contains("store out = mul_add(a, b, u)\n"));
    assert!(kernels(body, &Options::default()).contains("store out = (a * b) + u\n"));
}

#[test]
fn each_place_is_loaded_once() {
    check_kernels(
        "out = curvature(u) + u[I + 1];",
        expect![[r#"
            a row along I:
              load u
              load u[I - 1]
              load u[I + 1]
              store out = ((u[I - 1] - (2.0 * u)) + u[I + 1]) + u[I + 1]
        "#]],
    );
}

#[test]
fn a_field_that_is_updated_often_is_stored_once() {
    check_kernels(
        "out = a; for n in 1..=2 { out += u[I + n]; }",
        expect![[r#"
            a row along I:
              load a
              load u[I + 1]
              load u[I + 2]
              store out = (a + u[I + 1]) + u[I + 2]
        "#]],
    );
}

#[test]
fn a_temporary_that_another_loop_reads_is_stored() {
    check_kernels(
        "let t = u.exp(); x = t; out = t[I - 1];",
        expect![[r#"
            a row along I:
              load u
              store t = exp(u)
            a row along I:
              load t
              load t[I - 1]
              store x = t
              store out = t[I - 1]
        "#]],
    );
}

#[test]
fn what_is_the_same_along_a_row_is_computed_once_for_it() {
    check_kernels(
        "out = u * height.exp();",
        expect![[r#"
            a row along I:
              load u
              once exp(height)
              store out = u * exp(height)
        "#]],
    );
}

#[test]
fn rows_run_along_the_first_axis() {
    check_kernels(
        "slice = 2.0 * slice;",
        expect![[r#"
            a row along J:
              load slice
              store slice = 2.0 * slice
        "#]],
    );
    check_kernels(
        "top = 2.0 * top;",
        expect![[r#"
            a row along I:
              load top
              store top = 2.0 * top
        "#]],
    );
}

#[test]
fn a_sweep_has_columns_in_its_lanes() {
    check_kernels(
        "for K in backward(..-1) { x -= a * x[K + 1]; }",
        expect![[r#"
            a row along I:
              load a
              load x
              load x[K + 1]
              store x = x - (a * x[K + 1])
        "#]],
    );
}

#[test]
fn branches_share_their_arithmetic() {
    check_kernels(
        "out = if u > 0.0 { dt * a.exp() } else { dt * b.exp() };",
        expect![[r#"
            a row along I:
              load u
              load a
              load b
              store out = dt * exp(select((u > 0.0), a, b))
        "#]],
    );
}

#[test]
fn branches_share_nothing_that_would_take_more_selects() {
    check_kernels(
        "out = if u > 0.0 { a + b } else { x + dt };",
        expect![[r#"
            a row along I:
              load u
              load a
              load b
              load x
              store out = select((u > 0.0), (a + b), (x + dt))
        "#]],
    );
}

#[test]
fn a_sweep_of_one_column_has_no_rows() {
    check_kernels(
        "let mut sum = height; for K in forward(1..) { sum += sum[K - 1]; } out = sum;",
        expect![[r#"
            a row along K:
              load height
              store sum = height
            one point:
              load sum
              load sum[K - 1]
              store sum = sum + sum[K - 1]
            a row along I:
              store out = sum
        "#]],
    );
}

#[test]
fn only_a_long_star_is_addressed_by_strides() {
    let has_arms = |reach: u32| {
        let body =
            format!("for n in 1..={reach} {{ out += u[J - n] + u[J + n] + u[K - n] + u[K + n]; }}");
        rust(&body, Packing::Nowhere).contains("hidden")
    };
    assert_eq!([has_arms(4), has_arms(2)], [true, false]);
}

#[test]
fn a_load_at_each_points_own_level_is_gathered() {
    assert!(rust("out = u[K + level];", Packing::Nowhere).contains(". gather ("));
}

#[test]
fn a_level_that_a_row_shares_is_not_gathered() {
    assert!(!rust("out = u[K + dt as i32];", Packing::Nowhere).contains(". gather ("));
}

fn repeats_ends(body: &str) -> bool {
    let code = rust(body, Packing::Nowhere);
    let (_, call) = code.split_once("in_blocks").unwrap();
    call.split_once(", len , ").unwrap().1.starts_with("true")
}

#[test]
fn the_ends_of_a_plain_loop_may_overlap() {
    assert!(repeats_ends("out += u.exp();"));
}

#[test]
fn the_ends_of_a_loop_that_may_fault_or_looks_up_do_not_overlap() {
    assert!(!repeats_ends("assert!(u > 0.0); out += u.exp();"));
    assert!(!repeats_ends("out += u[K + level];"));
}

fn has_legs(body: &str) -> bool {
    rust(body, Packing::Nowhere).contains("handed")
}

#[test]
fn a_long_chain_of_operations_is_cut_into_legs() {
    assert!(has_legs("out = (1.0 + u.exp()).ln();"));
}

#[test]
fn a_short_chain_and_one_that_can_fault_stay_whole() {
    assert!(!has_legs("out = u.exp() + u[I + 1].exp();"));
    assert!(!has_legs("let v = (1.0 + u.exp()).ln(); assert!(v > 0.0); out = v;"));
}

fn rust(body: &str, packing: Packing) -> String {
    compile(lower(body), &Options { packing, ..Options::default() }).to_rust(0).to_string()
}

/// The loops that are spelt in packs at `opt-level = 1`.
fn packed(body: &str) -> usize {
    rust(body, Packing::Everywhere).matches("serves").count()
}

#[test]
fn reals_and_their_masks_are_packed_in_every_leg() {
    assert_eq!(packed("out = if u > u[I + 1] { u.sin() } else { J as f64 };"), 1);
    assert!(packed("out = (1.0 + u.exp()).ln();") > 1);
}

#[test]
fn only_what_packs_lack_and_easy_powers_go_lane_by_lane() {
    let goes = |body| rust(body, Packing::Everywhere).contains("from_fn");
    assert!(goes("out = u.sin();") && goes("out = u.powf(2.0);"));
    assert!(!goes("out = u.tanh() + u.ln() * u.powf(2.5);"));
}

#[test]
fn other_types_checks_and_other_builds_have_no_packs() {
    assert_eq!(packed("out = u + I as f64;"), 0);
    assert_eq!(packed("out = (u as f32).sqrt() as f64;"), 0);
    assert_eq!(packed("assert!(u > 0.0); out = u;"), 0);
    assert!(!rust("out = 2.0 * u;", Packing::Nowhere).contains("Pack"));
}

fn takes_turns(body: &str) -> bool {
    rust(body, Packing::InTurns).contains("in_turns")
}

#[test]
fn plain_arithmetic_takes_its_row_in_turns() {
    assert!(takes_turns("out += if u > u[I + 1] { u.sqrt() } else { J as f64 / u[K - 1] };"));
}

#[test]
fn math_functions_legs_and_checks_take_no_turns() {
    assert!(!takes_turns("out = u.exp();"));
    assert!(!takes_turns("let mut v = u; for _ in 0..12 { v = u / (v + 1.0); } out = v;"));
    assert!(!takes_turns("assert!(u > 0.0); out = u;"));
}

#[test]
fn a_turn_starts_its_longest_chain_first() {
    let text = rust("out = u.abs() + (u[J + 1] / u[J - 1]).sqrt();", Packing::InTurns);
    let first = |operation: &str| text.find(&format!("Packs < f64 >> :: {operation}")).unwrap();
    assert!(first("sqrt") < first("abs"));
}

#[test]
fn only_a_turn_of_many_rows_can_repeat_its_prefetches() {
    let repeats = |reach| {
        let body = format!("out = u; for n in 1..={reach} {{ out += u[J - n] + u[J + n]; }}");
        rust(&body, Packing::InTurns).contains("Source :: Memory")
    };
    assert_eq!([3, 4].map(repeats), [false, true]);
}

fn is_paired(body: &str) -> bool {
    !compile(lower(body), &Options::default()).pairs.is_empty()
}

const TALL: &str = "u[K - 1] + u + u[K + 1]";

#[test]
fn a_tall_star_computes_two_levels_at_once() {
    assert!(is_paired(&format!("out = {TALL};")));
}

#[test]
fn a_flat_star_an_update_and_a_sweep_take_one_level() {
    assert!(!is_paired("out = u[K - 1] + u + u[J - 2] + u[J + 2];"));
    assert!(!is_paired(&format!("out = {TALL}; for n in 1..=3 {{ out += u[J - n] + u[J + n]; }}")));
    assert!(!is_paired("out = out[K - 1] + out + out[K + 1] + out[I + 1] + out[J + 1];"));
    assert!(!is_paired(&format!("for K in forward(..) {{ out = out[K - 1] + {TALL}; }}")));
}

#[test]
fn only_a_pair_of_many_rows_is_tall_and_prefetches_each_plane_nearby() {
    let planes = |arm| {
        let body = format!("out = u; for n in 1..=2 {{ out += u[K - n] + u[K + n]{arm}; }}");
        rust(&body, Packing::InTurns).matches("prefetch_near").count()
    };
    assert_eq!(["", " + u[J - n] + u[J + n] + a + b"].map(planes), [0, 10]);
    // That of `tests/running/turns.rs`.
    let leap = "let mut s = ground * u[I + 1]; for n in 1..=3 { s += u[J - n] - u[J + n] + u[K - n] * u[K + n]; }";
    assert!(rust(&format!("{leap} x = s - x;"), Packing::InTurns).contains("prefetch_near"));
}

#[test]
fn a_pair_prefetches_the_row_that_either_point_reaches_first_on_each_level() {
    let text = rust(&format!("out = {TALL} + u[J + 1];"), Packing::InTurns).replace(' ', "");
    let pair = text.split_once("unsafefnrun_pair").unwrap().1.split("unsafefnrun<").next().unwrap();
    let offsets = |row: &str| {
        let address = pair.split_once(&format!("let{row}=")).unwrap().1;
        address.split_once("at,").unwrap().1.split(')').next().unwrap().replace("i32", "")
    };
    assert_eq!(["soon0", "soon1"].map(offsets), ["0,1,1", "0,0,2"]);
}
