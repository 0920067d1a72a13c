//! How reductions share the pass that makes their operands.

use expect_test::expect;

use crate::harness::check_schedule;

#[test]
fn a_column_sum_takes_its_operand_level_by_level() {
    check_schedule(
        "top = reduce::sum_over(K, a * b);",
        expect![[r#"
            // reduced: not fused: a reduction has a loop of its own
            // sum_over: not fused: a reduction has a loop of its own
            // sum_over: its march has a kernel for each loop: a loop is a reduction or a search, or has other axes
            // reduced: a tile's scratch over [IJK], a ring of 1 along J, a ring of 1 along K
            // sum_over: a tile's scratch over [IJ]
            tiles along [IJ]:
              loop over [IJ]:
                sum_over = identity(plus)
              march forward along K:
                march forward along J:
                  loop over [IJK]:
                    reduced = a * b
                  loop over [IJK]:
                    sum_over = fold plus of reduced along K
              loop over [IJ]:
                top = sum_over
        "#]],
    );
}

#[test]
fn a_norm_takes_its_operand_row_by_row() {
    check_schedule(
        "out = u + a; reduce::max((out - u).abs())",
        expect![[r#"
            // out: fused: with what depends on it
            // reduced: not fused: a reduction has a loop of its own
            // max: not fused: a reduction has a loop of its own
            // max: ends a pass over memory: tiles cannot be cut along IJK, as an output lacks it
            // max: its march has a kernel for each loop: a loop is a reduction or a search, or has other axes
            // max#2: not fused: a reduction has a loop of its own
            // max#2: ends a pass over memory: what follows needs the whole reduction
            // max#3: not fused: a reduction has a loop of its own
            // max#3: ends a pass over memory: tiles cannot be cut along K, as an output lacks it
            // reduced: a tile's scratch over [IJK], a ring of 1 along J, a ring of 1 along K
            // max: a whole array over [JK]
            // max#2: a whole array over [K]
            // max#3: a whole array over []
            tiles along [JK]:
              march forward along K:
                loop over [JK]:
                  max = identity(greatest)
                march forward along J:
                  loop over [IJK]:
                    out = u + a
                    reduced = abs((out - u))
                  loop over [IJK]:
                    max = fold greatest of reduced along I
            tiles along []:
              loop over []:
                max#3 = identity(greatest)
            tiles along [K]:
              loop over [K]:
                max#2 = identity(greatest)
              loop over [JK]:
                max#2 = fold greatest of max along J
            tiles along []:
              loop over [K]:
                max#3 = fold greatest of max#2 along K
              loop over []:
                result = max#3
        "#]],
    );
}

#[test]
fn what_needs_a_whole_sum_waits_for_it() {
    check_schedule(
        "out = u / reduce::sum_over(J, u);",
        expect![[r#"
            // reduced: not fused: a reduction has a loop of its own
            // sum_over: not fused: a reduction has a loop of its own
            // sum_over: ends a pass over memory: what follows needs the whole reduction
            // sum_over: its march has a kernel for each loop: a loop is a reduction or a search, or has other axes
            // reduced: a tile's scratch over [IJK], a ring of 1 along J, a ring of 1 along K
            // sum_over: a whole array over [IK]
            tiles along [IK]:
              march forward along K:
                loop over [IK]:
                  sum_over = identity(plus)
                march forward along J:
                  loop over [IJK]:
                    reduced = u
                  loop over [IJK]:
                    sum_over = fold plus of reduced along J
            tiles along [IJK]:
              loop over [IJK]:
                out = u / sum_over
        "#]],
    );
}
