//! Which statements share a loop, and what stays in registers.

use expect_test::expect;
use stencil_core::{Options, compile};

use crate::harness::{check_schedule, lower};

#[test]
fn a_producer_joins_its_consumer() {
    check_schedule(
        "let t = a + b; out = t * t;",
        expect![[r#"
            // t: inlined: one statement reads it
            tiles along [IJK]:
              loop over [IJK]:
                out = (a + b) * (a + b)
        "#]],
    );
}

#[test]
fn a_read_at_a_neighbour_parts_two_loops() {
    check_schedule(
        "x = a + b; out = x[I + 1];",
        expect![[r#"
            // out: its march goes row by row: 2 loops in one kernel
            // x: not fused: read after write of `x` at another point
            tiles along [JK]:
              march forward along K:
                march forward along J:
                  loop over [IJK]:
                    x = a + b
                  loop over [IJK]:
                    out = x[I + 1]
        "#]],
    );
}

#[test]
fn overwriting_what_a_neighbour_reads_parts_two_loops() {
    check_schedule(
        "out = x[I + 1]; x = a;",
        expect![[r#"
            // out: not fused: write after read of `x` at another point
            // x: its march goes row by row: 2 loops in one kernel
            tiles along [JK]:
              march forward along K:
                march forward along J:
                  loop over [IJK]:
                    out = x[I + 1]
                  loop over [IJK]:
                    x = a
        "#]],
    );
}

#[test]
fn loops_that_read_the_same_field_join() {
    check_schedule(
        "x = u + a; out = u * b;",
        expect![[r#"
            // x: fused: with a loop that reads the same
            tiles along [IJK]:
              loop over [IJK]:
                x = u + a
                out = u * b
        "#]],
    );
}

#[test]
fn loops_with_nothing_in_common_stay_apart() {
    check_schedule(
        "x = 2.0 * a; out = 2.0 * b;",
        expect![[r#"
            // out: its march has a kernel for each loop: without neighbours, its rows may be joined
            tiles along [IJK]:
              march forward along K:
                march forward along J:
                  loop over [IJK]:
                    x = 2.0 * a
                  loop over [IJK]:
                    out = 2.0 * b
        "#]],
    );
}

#[test]
fn statements_of_one_branch_share_its_mask() {
    check_schedule(
        "if u > 0.0 { x = a; out = b; }",
        expect![[r#"
            // x: fused: with a loop that reads the same
            // mask: fused: with what depends on it
            // mask: a register
            tiles along [IJK]:
              loop over [IJK]:
                mask = u > 0.0
                x = select(mask, a, x)
                out = select(mask, b, out)
        "#]],
    );
}

#[test]
fn statements_on_other_points_stay_apart() {
    check_schedule(
        "x = u; if I > 0 { out = x; }",
        expect![[r#"
            // out: its march has a kernel for each loop: without neighbours, its rows may be joined
            // x: not fused: it is computed on other points than the next
            tiles along [IJK]:
              march forward along K:
                march forward along J:
                  loop over [IJK]:
                    x = u
                  loop over [IJK]:
                    out = x where I >= 1
        "#]],
    );
}

#[test]
fn many_updates_of_a_field_are_one_output() {
    let body = "out = a; for n in -6..=6 { out += u[K + n]; }";
    let compiled = compile(lower(body), &Options::default());
    assert_eq!((compiled.kernels.len(), compiled.pairs.len()), (1, 1));
}

#[test]
fn a_full_loop_takes_no_more() {
    check_schedule(
        "x = u.powf(a).powf(b); out = a.powf(u).powf(x);",
        expect![[r#"
            // out: its march has a kernel for each loop: without neighbours, its rows may be joined
            // x: not fused: the next loop is full
            tiles along [IJK]:
              march forward along K:
                march forward along J:
                  loop over [IJK]:
                    x = powf(powf(u, a), b)
                  loop over [IJK]:
                    out = powf(powf(a, u), x)
        "#]],
    );
}

#[test]
fn a_loop_takes_no_output_that_adds_too_many_rows() {
    let loops = |reach: u32| {
        let sum = |field| (1..=reach).map(|n| format!(" + {field}[J + {n}]")).collect::<String>();
        let body = format!("x = a{}; out = a{};", sum("u"), sum("b"));
        compile(lower(&body), &Options::default()).kernels.len()
    };
    assert_eq!([loops(4), loops(12)], [1, 2]);
}

#[test]
fn work_over_fewer_axes_has_its_own_loop() {
    check_schedule(
        "let t = ground.exp(); out = u * t;",
        expect![[r#"
            // t: not recomputed: 1 x 41 operations cost more than memory
            // t: not fused: it is over [IJ], and the next over [IJK]
            // t: a tile's scratch over [IJ]
            tiles along [IJK]:
              loop over [IJ]:
                t = exp(ground)
              loop over [IJK]:
                out = u * t
        "#]],
    );
}

#[test]
fn a_run_time_loop_holds_only_its_own_statements() {
    check_schedule(
        "x = u * u; while x > 1.0 { x *= 0.5; } out = x + a;",
        expect![[r#"
            // x: fused: with what depends on it
            // mask: inlined: one statement reads it
            // mask#2: inlined: one statement reads it
            // active: a tile's scratch over [IJK], a ring of 1 along J, a ring of 1 along K
            tiles along [IJK]:
              march forward along K:
                march forward along J:
                  loop over [IJK]:
                    x = u * u
                    active = x > 1.0
                  march forward along I:
                    repeat while any point is active:
                      loop over [IJK]:
                        x = select(active, (x * 0.5), x)
                        active = select(active, (x > 1.0), active)
                  loop over [IJK]:
                    out = x + a
        "#]],
    );
}

#[test]
fn a_temporary_gets_a_level_more_to_share_a_loop() {
    check_schedule(
        "let mut t = a; for K in forward(1..) { out = t[K - 1] * u; t = u * u; }",
        expect![[r#"
            // out: fused: with what depends on it
            // t: its march has a kernel for each loop: it is part of a sweep
            // t: a tile's scratch over [IJK], a ring of 2 along K
            tiles along [IJ]:
              march forward along K:
                march forward along J:
                  loop over [IJK]:
                    t = a
                  loop over [IJK]:
                    out = t[K - 1] * u where K >= 1
                    t = u * u where K >= 1
        "#]],
    );
}

#[test]
fn a_temporary_gets_no_level_that_would_need_a_halo() {
    check_schedule(
        "let mut t = a; for K in forward(1..) { out = t[K - 1] * u; t = b[K + 1] * table[0]; }",
        expect![[r#"
            // out: not fused: it is computed on other points than the next
            // t: its march has a kernel for each loop: it is part of a sweep
            // t: a tile's scratch over [IJK], a ring of 2 along K
            tiles along [IJ]:
              march forward along K:
                march forward along J:
                  loop over [IJK]:
                    t = a
                  loop over [IJK]:
                    out = t[K - 1] * u where K >= 1
                  loop over [IJK]:
                    t = b[K + 1] * check(table[(0 as i64)], faults if (((0 as i64) < 0) | ((0 as i64) >= (table.len() as i64)))) where K >= 1
        "#]],
    );
}
