//! The OIR that the front end makes.

use expect_test::{Expect, expect};

use crate::harness::lower;

#[track_caller]
fn check_oir(body: &str, expected: Expect) {
    let text = lower(body).to_string();
    let lines = text.lines().skip(1).filter_map(|line| line.strip_prefix("    "));
    let lines = lines.filter(|line| !line.starts_with("field "));
    expected.assert_eq(&lines.map(|line| format!("{line}\n")).collect::<String>());
}

#[test]
fn functions_are_inlined() {
    check_oir(
        "out = curvature(curvature(u));",
        expect![[r#"
            temporary u#2: f64 [IJK]
            u#2 = (u[I - 1] - (2.0 * u)) + u[I + 1]
            out = (u#2[I - 1] - (2.0 * u#2)) + u#2[I + 1]
        "#]],
    );
}

#[test]
fn a_loop_with_known_bounds_is_unrolled() {
    check_oir(
        "let mut s = u; for n in 1..=2 { s += u[I + n]; } out = s;",
        expect![[r#"
            temporary s: f64 [IJK]
            s = u
            s = s + u[I + 1]
            s = s + u[I + 2]
            out = s
        "#]],
    );
}

#[test]
fn a_loop_with_run_time_bounds_stays() {
    check_oir(
        "for n in 0..level { out += table[n]; }",
        expect![[r#"
            temporary start: i32 []
            temporary end: i32 [IJK]
            temporary counter: i32 [IJK]
            temporary mask: bool [IJK]
            temporary active: bool [IJK]
            temporary mask#2: bool [IJK]
            start = 0
            end = level
            counter = start
            mask = start < end
            active = mask
            while active:
                out = out + check(table[(counter as i64)], faults if active && (((counter as i64) < 0) | ((counter as i64) >= (table.len() as i64)))) where active
                mask#2 = counter < (end - 1)
                counter = counter + 1 where active
                active = mask#2 where active
        "#]],
    );
}

#[test]
fn vectors_become_scalars() {
    check_oir(
        "let w = [a, b]; out = w[0] * w[1][I + 1];",
        expect![[r#"
            temporary w[0]: f64 [IJK]
            temporary w[1]: f64 [IJK]
            w[0] = a
            w[1] = b
            out = w[0] * w[1][I + 1]
        "#]],
    );
}

#[test]
fn branches_become_masks() {
    check_oir(
        "if I == 0 { out = a; } else if u > 0.0 { out = b; }",
        expect![[r#"
            temporary mask: bool [IJK]
            out = a where I >= 0 && I < 1
            mask = u > 0.0
            out = b where !(I >= 0 && I < 1) && mask
        "#]],
    );
}

#[test]
fn a_sweep_keeps_its_levels() {
    check_oir(
        "for K in forward(..1) { out = a; } for K in forward(1..-1) { out = out[K - 1] + a; }",
        expect![[r#"
            forward over K < 1:
                out = a where K < 1
            forward over K >= 1 && K < K.len() - 1:
                out = out[K - 1] + a where K >= 1 && K < K.len() - 1
        "#]],
    );
}

#[test]
fn a_temporary_has_only_the_axes_of_its_value() {
    check_oir(
        "let decay = height.exp(); let rate = 2.0 * dt; out = u * decay * rate;",
        expect![[r#"
            temporary decay: f64 [K]
            temporary rate: f64 []
            decay = exp(height)
            rate = 2.0 * dt
            out = (u * decay) * rate
        "#]],
    );
}

#[test]
fn a_reduction_is_a_fold_for_each_axis() {
    check_oir(
        "reduce::sum(u * u)",
        expect![[r#"
            temporary reduced: f64 [IJK]
            temporary sum: f64 [JK]
            temporary sum#2: f64 [K]
            temporary sum#3: f64 []
            result result: f64 []
            reduced = u * u
            sum = identity(plus)
            sum = fold plus of reduced along I
            sum#2 = identity(plus)
            sum#2 = fold plus of sum along J
            sum#3 = identity(plus)
            sum#3 = fold plus of sum#2 along K
            result = sum#3
        "#]],
    );
}
