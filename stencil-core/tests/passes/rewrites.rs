//! The passes from OIR to OIR, each where it fires and where it declines.

use expect_test::expect;
use stencil_core::{Options, compile};

use crate::harness::{check_schedule, lower};

#[test]
fn each_region_stores_its_own_value() {
    check_schedule(
        "out = dt * if I == 0 { a } else { b };",
        expect![[r#"
            // out: split by region: each region stores its own value
            // out: not fused: it is computed on other points than the next
            // out: its march has a kernel for each loop: without neighbours, its rows may be joined
            tiles along [IJK]:
              march forward along K:
                march forward along J:
                  loop over [IJK]:
                    out = dt * a where I >= 0 && I < 1
                  loop over [IJK]:
                    out = dt * b where !(I >= 0 && I < 1)
        "#]],
    );
}

#[test]
fn regions_meet_in_a_temporary_that_is_read_at_an_offset() {
    check_schedule(
        "let t = if I == 0 { a } else { b }; out = t - t[I - 1];",
        expect![[r#"
            // out: its march goes row by row: 3 loops in one kernel
            // value: not fused: read after write of `value` at another point
            // value: not fused: it is computed on other points than the next
            // t: inlined: it is no more than a load
            // value: a tile's scratch over [IJK], a ring of 1 along J, a ring of 1 along K
            tiles along [IJK]:
              march forward along K:
                march forward along J:
                  loop over [IJK], I -1 to +0:
                    value = a where I >= 0 && I < 1
                  loop over [IJK], I -1 to +0:
                    value = b where !(I >= 0 && I < 1)
                  loop over [IJK]:
                    out = value - value[I - 1]
        "#]],
    );
}

#[test]
fn a_branch_on_data_becomes_a_select() {
    check_schedule(
        "out = if u > 0.0 { u } else { a * u };",
        expect![[r#"
            // mask: inlined: one statement reads it
            tiles along [IJK]:
              loop over [IJK]:
                out = select((u > 0.0), u, (a * u))
        "#]],
    );
}

#[test]
fn a_branch_on_position_stays_a_region() {
    check_schedule(
        "if K == 0 { out = a; } else { out = b; }",
        expect![[r#"
            // out: not fused: it is computed on other points than the next
            // out: its march has a kernel for each loop: its loops have levels of their own
            tiles along [IJK]:
              march forward along K:
                march forward along J:
                  loop over [IJK]:
                    out = a where K >= 0 && K < 1
                  loop over [IJK]:
                    out = b where !(K >= 0 && K < 1)
        "#]],
    );
}

#[test]
fn a_mask_is_not_inlined_past_a_change() {
    check_schedule(
        "if x > 0.0 { x = -a; out = b; }",
        expect![[r#"
            // x: fused: with a loop that reads the same
            // mask: fused: with what depends on it
            // mask: a register
            tiles along [IJK]:
              loop over [IJK]:
                mask = x > 0.0
                x = select(mask, (-a), x)
                out = select(mask, b, out)
        "#]],
    );
}

#[test]
fn a_select_faults_only_where_its_side_is_taken() {
    check_schedule(
        "if level > 0 { out = u[K.at(level)]; }",
        expect![[r#"
            // mask: inlined: one statement reads it
            tiles along [IJK]:
              loop over [IJK]:
                out = select((level > 0), u[K.at(check((level as i64), faults if ((level > 0) & (!inside(u, K, (level as i64))))))], out)
        "#]],
    );
}

#[test]
fn each_value_gets_its_own_name() {
    check_schedule(
        "let mut t = a.exp(); x = t + t[J + 1]; t = b.exp(); out = t;",
        expect![[r#"
            // out: its march is no chain: not all its loops only feed the last
            // out: its march goes row by row: 3 loops in one kernel
            // t: not recomputed: 2 x 41 operations cost more than memory
            // t: not fused: read after write of `t` at another point
            // t#2: fused: with what depends on it
            // t: a tile's scratch over [IJK], a ring of 2 along J, a ring of 1 along K
            // t#2: a register
            tiles along [IJK]:
              march forward along K:
                march forward along J:
                  at J+1, loop over [IJK], J +0 to +1:
                    t = exp(a)
                  loop over [IJK]:
                    x = t + t[J + 1]
                  loop over [IJK]:
                    t#2 = exp(b)
                    out = t#2
        "#]],
    );
}

#[test]
fn a_partial_assignment_keeps_the_name() {
    check_schedule(
        "let mut t = a.exp(); if K == 0 { t = b; } out = t;",
        expect![[r#"
            // out: its march has a kernel for each loop: without neighbours, its rows may be joined
            // t: not fused: it is computed on other points than the next
            // t: a tile's scratch over [IJK], a ring of 1 along J, a ring of 1 along K
            tiles along [IJK]:
              march forward along K:
                march forward along J:
                  loop over [IJK]:
                    t = exp(a)
                  loop over [IJK]:
                    t = b where K >= 0 && K < 1
                  loop over [IJK]:
                    out = t
        "#]],
    );
}

#[test]
fn what_nothing_reads_is_removed() {
    check_schedule(
        "let mut t = a; for K in forward(1..) { t += t[K - 1]; } out = b;",
        expect![[r#"
            // t: removed: nothing reads it
            tiles along [IJK]:
              loop over [IJK]:
                out = b
        "#]],
    );
}

#[test]
fn an_assertion_keeps_what_it_reads() {
    check_schedule(
        "let t = a.exp(); assert!(t < 9.0); out = b;",
        expect![[r#"
            // out: its march has a kernel for each loop: without neighbours, its rows may be joined
            // t: fused: with what depends on it
            // mask: inlined: one statement reads it
            // t: a register
            tiles along [IJK]:
              march forward along K:
                march forward along J:
                  loop over [IJK]:
                    t = exp(a)
                    assert check(true, faults if (!(t < 9.0)))
                  loop over [IJK]:
                    out = b
        "#]],
    );
}

#[test]
fn a_cheap_temporary_is_recomputed() {
    check_schedule(
        "let flux = u[I + 1] - u; out = flux - flux[I - 1];",
        expect![[r#"
            // flux: inlined: 2 x 3 operations cost no more than memory
            tiles along [IJK]:
              loop over [IJK]:
                out = (u[I + 1] - u) - (u - u[I - 1])
        "#]],
    );
}

#[test]
fn recomputing_shifts_positions_too() {
    check_schedule(
        "let t = u * K as f64; out = t[K + 1];",
        expect![[r#"
            // t: inlined: 1 x 2 operations cost no more than memory
            tiles along [IJK]:
              loop over [IJK]:
                out = u[K + 1] * ((K + 1) as f64)
        "#]],
    );
}

#[test]
fn a_costly_temporary_is_not_recomputed() {
    check_schedule(
        "let t = u.exp(); out = t - t[I - 1];",
        expect![[r#"
            // out: its march goes row by row: 2 loops in one kernel
            // t: not recomputed: 2 x 41 operations cost more than memory
            // t: not fused: read after write of `t` at another point
            // t: a tile's scratch over [IJK], a ring of 1 along J, a ring of 1 along K
            tiles along [IJK]:
              march forward along K:
                march forward along J:
                  loop over [IJK], I -1 to +0:
                    t = exp(u)
                  loop over [IJK]:
                    out = t - t[I - 1]
        "#]],
    );
}

#[test]
fn a_temporary_is_not_recomputed_from_what_has_changed() {
    check_schedule(
        "let t = 2.0 * x; x = a; out = t[I - 1];",
        expect![[r#"
            // out: its march goes row by row: 3 loops in one kernel
            // t: not recomputed: `x` changes before it is read
            // t: not fused: it is computed on other points than the next
            // t: a tile's scratch over [IJK], a ring of 1 along J, a ring of 1 along K
            tiles along [JK]:
              march forward along K:
                march forward along J:
                  loop over [IJK], I -1 to -1:
                    t = 2.0 * x
                  loop over [IJK]:
                    x = a
                  loop over [IJK]:
                    out = t[I - 1]
        "#]],
    );
}

#[test]
fn an_update_that_reads_neighbours_gets_a_buffer() {
    check_schedule(
        "x = x[J + 1] + x[J - 1];",
        expect![[r#"
            // x: buffered: its update reads other points of it
            // x: its march is no chain: not all its loops only feed the last
            // x: its march goes row by row: 2 loops in one kernel
            // new x: not fused: write after read of `x` at another point
            // new x: a tile's scratch over [IJK], a ring of 2 along J, a ring of 1 along K
            tiles along [IK]:
              march forward along K:
                march forward along J:
                  at J+1, loop over [IJK]:
                    new x = x[J + 1] + x[J - 1]
                  loop over [IJK]:
                    x = new x
        "#]],
    );
}

#[test]
fn an_update_of_its_own_point_needs_no_copy() {
    check_schedule(
        "let t = x + dt * a; x = t;",
        expect![[r#"
            // t: inlined: one statement reads it
            tiles along [IJK]:
              loop over [IJK]:
                x = x + (dt * a)
        "#]],
    );
}

#[test]
fn a_sweep_reads_other_levels_in_place() {
    check_schedule(
        "for K in forward(1..) { x += x[K - 1]; }",
        expect![[r#"
            tiles along [IJ]:
              march forward along K:
                loop over [IJK]:
                  x = x + x[K - 1] where K >= 1
        "#]],
    );
}

#[test]
fn what_lacks_an_axis_is_hoisted() {
    check_schedule(
        "out = u * ground.exp();",
        expect![[r#"
            // part of out: hoisted: it does not vary along K
            // part of out: not recomputed: 1 x 41 operations cost more than memory
            // part of out: not fused: it is over [IJ], and the next over [IJK]
            // part of out: a tile's scratch over [IJ]
            tiles along [IJK]:
              loop over [IJ]:
                part of out = exp(ground)
              loop over [IJK]:
                out = u * part of out
        "#]],
    );
}

#[test]
fn what_a_sweep_repeats_is_hoisted_once() {
    check_schedule(
        "for K in forward(1..) { x = x[K - 1] * ground.exp(); out = x / ground.exp(); }",
        expect![[r#"
            // x: fused: with what depends on it
            // part of x: hoisted: it does not vary along K
            // part of x: not recomputed: 2 x 41 operations cost more than memory
            // part of x: a tile's scratch over [IJ]
            tiles along [IJ]:
              loop over [IJ]:
                part of x = exp(ground)
              march forward along K:
                loop over [IJK]:
                  x = x[K - 1] * part of x where K >= 1
                  out = x / part of x where K >= 1
        "#]],
    );
}

#[test]
fn what_is_cheap_is_not_hoisted() {
    check_schedule(
        "out = u * (ground + 1.0);",
        expect![[r#"
            tiles along [IJK]:
              loop over [IJK]:
                out = u * (ground + 1.0)
        "#]],
    );
}

#[test]
fn what_a_sweep_changes_is_not_hoisted() {
    check_schedule(
        "for K in forward(..) { out = top.exp(); top = out + u; }",
        expect![[r#"
            // out: fused: with what depends on it
            tiles along [IJ]:
              march forward along K:
                loop over [IJK]:
                  out = exp(top)
                  top = out + u
        "#]],
    );
}

#[test]
fn a_solver_takes_its_last_level_apart_and_the_others_in_one_loop() {
    check_schedule(
        "let mut t = a; for K in forward(1..) { let p = 1.0 / t[K - 1]; t = b * p; out = u * p; }",
        expect![[r#"
            // out: its march has a kernel for each loop: it is part of a sweep
            // t: its sweep has the last level apart: that level has no use for its value
            // t: not fused: it is computed on other points than the next
            // t: fused: with a loop that reads the same
            // p#2: fused: with what depends on it
            // p#3: not fused: it is computed on other points than the next
            // t: a tile's scratch over [IJK], a ring of 3 along K
            // p#2: a register
            // p#3: a tile's scratch over [IJK], a ring of 1 along J, a ring of 1 along K
            tiles along [IJ]:
              march forward along K:
                at K+1, march forward along J:
                  loop over [IJK]:
                    t = a
                  loop over [IJK]:
                    p#2 = 1.0 / t[K - 1]
                    t = b * p#2 where K >= 1 && K < K.len() - 1
                    out = u * p#2 where K >= 1 && K < K.len() - 1
                march forward along J:
                  loop over [IJK]:
                    p#3 = 1.0 / t[K - 1]
                  loop over [IJK]:
                    t = b * p#3 where K >= 1 && K >= K.len() - 1
                  loop over [IJK]:
                    out = u * p#3 where K >= 1 && K >= K.len() - 1
        "#]],
    );
}

fn is_peeled(range: &str, statements: &str) -> bool {
    let body = format!("let mut t = a; for K in {range} {{ {statements} }}");
    compile(lower(&body), &Options::default()).decisions().contains("the last level apart")
}

#[test]
fn a_last_level_is_peeled_in_either_direction_and_at_either_end() {
    for range in ["forward(1..)", "forward(1..5)"] {
        assert!(is_peeled(range, "out = t[K - 1]; t = b * out;"), "{range}");
    }
    for range in ["backward(..-1)", "backward(-5..-1)"] {
        assert!(is_peeled(range, "out = t[K + 1]; t = b * out;"), "{range}");
    }
}

#[test]
fn no_level_is_peeled_that_can_be_had_or_from_a_sweep_that_may_fault_or_branch() {
    for statements in [
        "out = t[K - 1] * b; t = b * out;",
        "out = t[K - 1]; t = b * table[0];",
        "out = t[K - 1]; if out > 0.0 { t = b; }",
    ] {
        assert!(!is_peeled("forward(1..)", statements), "{statements}");
    }
}
