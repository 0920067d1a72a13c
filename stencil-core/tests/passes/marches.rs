//! The order of the work within a tile, and the rings that it allows.

use expect_test::expect;

use crate::harness::check_schedule;

#[test]
fn a_producer_leads_its_consumer_and_keeps_a_ring_of_rows() {
    check_schedule(
        "let t = u.exp(); out = t[J - 1] + t[J + 1];",
        expect![[r#"
            // out: its march is one kernel: 2 loops became 1
            // t: not recomputed: 2 x 41 operations cost more than memory
            // t: not fused: read after write of `t` at another point
            // t: a tile's scratch over [IJK], a ring of 3 along J, a ring of 1 along K
            tiles along [IJK]:
              march forward along K:
                march forward along J:
                  at J+1, loop over [IJK], J -1 to +1:
                    t = exp(u)
                  loop over [IJK]:
                    out = t[J - 1] + t[J + 1]
        "#]],
    );
}

#[test]
fn a_plane_marches_as_a_level_does() {
    check_schedule(
        "let t = ground.exp(); top = t[J - 1] + t[J + 1];",
        expect![[r#"
        // top: its march is one kernel: 2 loops became 1
        // t: not recomputed: 2 x 41 operations cost more than memory
        // t: not fused: read after write of `t` at another point
        // t: a tile's scratch over [IJ], a ring of 3 along J
        tiles along [IJ]:
          march forward along J:
            at J+1, loop over [IJ], J -1 to +1:
              t = exp(ground)
            loop over [IJ]:
              top = t[J - 1] + t[J + 1]
    "#]],
    );
}

#[test]
fn planes_march_together_ahead_of_the_levels_between_them() {
    check_schedule(
        "let t = ground.exp(); out = u; top = t[J - 1] + t[J + 1];",
        expect![[r#"
        // top: its march is one kernel: 2 loops became 1
        // t: not recomputed: 2 x 41 operations cost more than memory
        // t: not fused: read after write of `t` at another point
        // t: a tile's scratch over [IJ], a ring of 3 along J
        tiles along [IJ]:
          march forward along J:
            at J+1, loop over [IJ], J -1 to +1:
              t = exp(ground)
            loop over [IJ]:
              top = t[J - 1] + t[J + 1]
          loop over [IJK]:
            out = u
    "#]],
    );
}

#[test]
fn parallel_levels_march_with_a_ring_of_planes() {
    check_schedule(
        "let t = u.exp(); out = t[K - 1] + t + t[K + 1];",
        expect![[r#"
            // t: not recomputed: 3 x 41 operations cost more than memory
            // t: not fused: read after write of `t` at another point
            // t: a tile's scratch over [IJK], a ring of 3 along K
            tiles along [IJK]:
              march forward along K:
                at K+1, loop over [IJK]:
                  t = exp(u)
                loop over [IJK]:
                  out = (t[K - 1] + t) + t[K + 1]
        "#]],
    );
}

#[test]
fn a_run_time_level_needs_the_whole_column() {
    check_schedule(
        "let t = u.exp(); out = t[K.at(level)];",
        expect![[r#"
            // out: starts a march: it needs all of `t` along K
            // t: not recomputed: it is read at a run-time level
            // t: not fused: read after write of `t` at another point
            // t: a tile's scratch over [IJK]
            tiles along [IJ]:
              loop over [IJK]:
                t = exp(u)
              loop over [IJK]:
                out = t[K.at(check((level as i64), faults if (!inside(t, K, (level as i64)))))]
        "#]],
    );
}

#[test]
fn sweeps_of_one_direction_merge() {
    check_schedule(
        "for K in forward(..1) { x = a; }
         for K in forward(1..) { x = x[K - 1] + a; }
         out = x * b;",
        expect![[r#"
            // out: its march has a kernel for each loop: it is part of a sweep
            tiles along [IJ]:
              march forward along K:
                march forward along J:
                  loop over [IJK]:
                    x = a where K < 1
                  loop over [IJK]:
                    x = x[K - 1] + a where K >= 1
                  loop over [IJK]:
                    out = x * b
        "#]],
    );
}

#[test]
fn sweeps_of_opposite_directions_stay_apart() {
    check_schedule(
        "let mut t = a;
         for K in forward(1..) { t += t[K - 1]; }
         for K in backward(..-1) { out = out[K + 1] + t; }",
        expect![[r#"
            // out: starts a march: it runs the other way
            // t: its march has a kernel for each loop: it is part of a sweep
            // t: a tile's scratch over [IJK]
            tiles along [IJ]:
              march forward along K:
                march forward along J:
                  loop over [IJK]:
                    t = a
                  loop over [IJK]:
                    t = t + t[K - 1] where K >= 1
              march backward along K:
                loop over [IJK]:
                  out = out[K + 1] + t where K < K.len() - 1
        "#]],
    );
}

#[test]
fn a_sweep_keeps_only_the_levels_that_it_looks_back_on() {
    check_schedule(
        "let mut t = a; for K in forward(2..) { t += t[K - 2]; out = t; }",
        expect![[r#"
            // out: its march has a kernel for each loop: it is part of a sweep
            // t: fused: with what depends on it
            // t: a tile's scratch over [IJK], a ring of 3 along K
            tiles along [IJ]:
              march forward along K:
                march forward along J:
                  loop over [IJK]:
                    t = a
                  loop over [IJK]:
                    t = t + t[K - 2] where K >= 2
                    out = t where K >= 2
        "#]],
    );
}

#[test]
fn a_value_that_is_carried_along_a_column_keeps_its_plane() {
    check_schedule(
        "let mut sum: Field<f64, IJ> = 0.0; for K in forward(..) { sum += a; out = sum; }",
        expect![[r#"
            // sum: fused: with what depends on it
            // sum: a tile's scratch over [IJ]
            tiles along [IJ]:
              loop over [IJ]:
                sum = 0.0
              march forward along K:
                loop over [IJK]:
                  sum = sum + a
                  out = sum
        "#]],
    );
}

#[test]
fn a_run_time_loop_around_a_sweep_keeps_whole_columns() {
    check_schedule(
        "while top > 1.0 { for K in forward(..) { top *= u; } }",
        expect![[r#"
            // mask: inlined: one statement reads it
            // mask#2: inlined: one statement reads it
            // active: a tile's scratch over [IJ], a ring of 1 along J
            tiles along [IJ]:
              march forward along J:
                loop over [IJ]:
                  active = top > 1.0
                march forward along I:
                  repeat while any point is active:
                    march forward along K:
                      loop over [IJK]:
                        top = select(active, (top * u), top)
                    loop over [IJ]:
                      active = select(active, (top > 1.0), active)
        "#]],
    );
}
