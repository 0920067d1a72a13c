//! Which loops share tiles, and so one pass over memory.

use expect_test::expect;

use crate::harness::check_schedule;

#[test]
fn a_tile_recomputes_what_it_needs_beyond_its_edges() {
    check_schedule(
        "let t = u.exp(); out = t[I + 1] + t[J - 1] + t[K + 1];",
        expect![[r#"
            // t: not recomputed: 3 x 41 operations cost more than memory
            // t: not fused: read after write of `t` at another point
            // t: a tile's scratch over [IJK], a ring of 2 along K
            tiles along [IJK]:
              march forward along K:
                at K+1, loop over [IJK], I +0 to +1, J -1 to +0:
                  t = exp(u)
                loop over [IJK]:
                  out = (t[I + 1] + t[J - 1]) + t[K + 1]
        "#]],
    );
}

#[test]
fn an_output_that_is_read_at_neighbours_keeps_that_axis_whole() {
    check_schedule(
        "x = u; out = x[J + 1];",
        expect![[r#"
            // out: its march is no chain: not all its loops only feed the last
            // out: its march goes row by row: 2 loops in one kernel
            // x: not fused: read after write of `x` at another point
            tiles along [IK]:
              march forward along K:
                march forward along J:
                  at J+1, loop over [IJK]:
                    x = u
                  loop over [IJK]:
                    out = x[J + 1]
        "#]],
    );
}

#[test]
fn a_phase_ends_where_no_good_axis_is_left() {
    check_schedule(
        "x = u; out = x[[J + 1, K + 1]];",
        expect![[r#"
            // x: not fused: read after write of `x` at another point
            // x: ends a pass over memory: tiles cannot be cut along JK, as `x` is assigned, and used at neighbours
            tiles along [IJK]:
              loop over [IJK]:
                x = u
            tiles along [IJK]:
              loop over [IJK]:
                out = x[J + 1, K + 1]
        "#]],
    );
}

#[test]
fn a_temporary_of_two_phases_is_a_whole_array() {
    check_schedule(
        "x = x[I + 1] + x[J + 1] + x[K + 1];",
        expect![[r#"
            // x: buffered: its update reads other points of it
            // new x: not fused: write after read of `x` at another point
            // new x: ends a pass over memory: tiles cannot be cut along K, as `x` is assigned, and used at neighbours
            // new x: a whole array over [IJK]
            tiles along [IJK]:
              loop over [IJK]:
                new x = (x[I + 1] + x[J + 1]) + x[K + 1]
            tiles along [IJK]:
              loop over [IJK]:
                x = new x
        "#]],
    );
}

#[test]
fn tiles_do_not_overlap_far() {
    check_schedule(
        "let t = u.exp(); out = t + t[J + 40];",
        expect![[r#"
            // out: its march is one kernel: 2 loops became 1
            // t: not recomputed: 2 x 41 operations cost more than memory
            // t: not fused: read after write of `t` at another point
            // t: a tile's scratch over [IJK], a ring of 41 along J, a ring of 1 along K
            tiles along [IK]:
              march forward along K:
                march forward along J:
                  at J+40, loop over [IJK], J +0 to +40:
                    t = exp(u)
                  loop over [IJK]:
                    out = t + t[J + 40]
        "#]],
    );
}

#[test]
fn a_sweep_has_tiles_of_whole_columns() {
    check_schedule(
        "for K in backward(..-1) { x -= a * x[K + 1]; }",
        expect![[r#"
            tiles along [IJ]:
              march backward along K:
                loop over [IJK]:
                  x = x - (a * x[K + 1]) where K < K.len() - 1
        "#]],
    );
}
