//! What goes wrong on one process is an `Err` on all, and none waits for ever.

use stencil::cluster::mpi::traits::Communicator;
use stencil::cluster::{Decomposition, Split};
use stencil::prelude::*;

use crate::harness::{Blocks, assert_alike, assert_same, grid, noisy, on_processes};
use crate::stencils::{smooth, smooth_twice};

#[stencil]
fn require_positive(u: &Field<f64>, out: &mut Field<f64>, least: f64) -> f64 {
    assert!(u > least, "u = {u}");
    out = u[I + 1];
    reduce::sum(out)
}

#[stencil]
fn turn(u: &Field<f64>, out: &mut Field<f64>) {
    out = u[[I.at(I.len() - 1 - I), J + 1]];
}

#[track_caller]
fn assert_refused<R>(outcome: Result<R, Error>, words: &str) {
    let error = outcome.err().expect("it is refused");
    assert!(!error.is_fault() && error.to_string().contains(words), "{error}");
}

#[test]
fn a_fault_on_one_process() {
    on_processes(3, |world| {
        let grid = grid(world, [9, 4], [3, 1])?;
        let mut u =
            grid.from_fn([9, 4, 1], [1, 0, 0], |at| if at == [7, 2, 0] { -3.0 } else { 1.0 })?;
        let mut out = u.zeros_like();
        let error = require_positive(&u, &mut out, 0.0).unwrap_err();
        let text = error.to_string();
        assert!(error.is_fault() && text.contains("I = 7, J = 2, K = 0"), "{text}");
        assert!(text.ends_with("u = -3 (on process 2)"), "{text}");
        u.scatter(&[[7, 2, 0]], &[2.0])?;
        assert_eq!(require_positive(&u, &mut out, 0.0)?, 37.0);
        Ok(())
    });
}

#[test]
fn a_table_that_has_become_too_short() {
    #[stencil]
    fn scale(u: &Field<f64>, factors: &[f64], out: &mut Field<f64>) {
        out = factors[2] * u;
    }
    on_processes(2, |world| {
        let u = grid(world, [9, 4], [2, 1])?.from_fn([9, 4, 1], [0; 3], |_| 1.0)?;
        let mut out = u.zeros_like();
        scale(&u, &[1.0, 2.0, 3.0], &mut out)?;
        assert!(scale(&u, &[1.0], &mut out).unwrap_err().is_fault());
        Ok(())
    });
}

#[test]
fn a_refusal_or_another_call_on_one_process() {
    on_processes(3, |world| {
        let (grid, is_odd) = (grid(world, [9, 4], [3, 1])?, world.rank() == 1);
        let (whole, other) =
            (noisy::<IJK>(1, [9, 4, 2], [1, 1, 0]), "another process is making another call");
        let (u, v, mut out) = (grid.split(&whole)?, grid.split(&whole)?, grid.split(&whole)?);
        let to = |usual, odd| [0..if is_odd { odd } else { usual }, 0..4, 0..2];
        for _ in 0..2 {
            assert_refused(
                smooth::on(to(9, 10)).run(&u, &mut out),
                "shrink the domain with `on` (on process 1)",
            );
            assert_refused(smooth::on(to(9, 8)).run(&u, &mut out), other);
            assert_refused(smooth(if is_odd { &v } else { &u }, &mut out), other);
            assert_refused(
                require_positive(&u, &mut out, if is_odd { -99.0 } else { -98.0 }),
                other,
            );
            assert_refused(
                if is_odd { boundary::mirror(&mut out, I) } else { smooth(&u, &mut out) },
                other,
            );
            assert_refused(
                out.gather(&[[if is_odd { 10 } else { 0 }, 0, 0]]),
                "is outside the field",
            );
            assert_refused(out.scatter(&[[0; 3]], &[f64::from(is_odd)]), other);
            assert_same(&out, &whole);
            // The second round finds a plan.
            smooth::on(to(9, 9)).run(&u, &mut out.clone())?;
        }
        let mut plane = grid.zeros::<f64, IJ, _>([9, 4], [1, 1])?;
        assert_refused(
            boundary::nearest(&mut plane, if is_odd { K.low() } else { J.low() }),
            "no axis K",
        );
        assert_refused(grid.zeros::<f64, I, _>([if is_odd { 8 } else { 9 }], [0]), other);
        assert_refused(
            grid.scatter_from::<f64, I>(2, None),
            "the root has no field (on process 2)",
        );
        assert_refused(u.gather_to(3), "there is no process 3 among 3");
        assert_refused(
            grid.agree(if is_odd { Err("no file") } else { Ok(()) }),
            "no file (on process 1)",
        );

        let text = |error: Error| error.to_string();
        assert_eq!(
            smooth_twice(&u, &mut out).map_err(text),
            smooth_twice(&whole, &mut whole.clone()).map_err(text)
        );
        Ok(())
    });
}

#[test]
fn what_cannot_be_distributed_is_named() {
    on_processes(2, |world| {
        let (across, along) = (grid(world, [6, 4], [1, 2])?, grid(world, [6, 4], [2, 1])?);
        let (u, out) = (noisy::<IJK>(1, [6, 4, 1], [1, 1, 0]), noisy::<IJK>(2, [6, 4, 1], [0; 3]));
        assert_alike!(across, [u, out], turn(u, out));
        let (split, mut result) = (along.split(&u)?, along.split(&out)?);
        assert_refused(turn(&split, &mut result), "turn: `u` is read at any position along I");
        assert_refused(
            smooth(&across.split(&u)?, &mut result),
            "`u` and `out` are of different decompositions",
        );
        let (moved, mut kept) = (
            split.slice([1..6, 0..4, 0..1], [1, 1, 0]),
            result.slice_mut([0..5, 0..4, 0..1], [0; 3]),
        );
        assert_refused(smooth(&moved, &mut kept), "`u` is a slice from 1 and `out` one from 0");
        assert_refused(u.to_space::<Split<Blocks>>(), "this thread has 2 decompositions");
        assert_refused(
            along.zeros::<f64, IJK, _>([1 << 30, 1 << 20, 100], [0; 3]),
            "cannot make a field",
        );

        assert_refused(
            Decomposition::with_layout(world, [6, 4], [3, 1]),
            "[3, 1] does not fit 2 processes",
        );
        assert_refused(Decomposition::new(world, [usize::MAX, 4]), "beyond `i32`");
        assert_refused(
            Decomposition::new(world, [6, 4 + world.rank() as usize]),
            "other arguments",
        );
        Ok(())
    });
}

#[test]
fn a_process_that_returns_or_panics() {
    on_processes(3, |world| {
        for panics in [false, true] {
            let run = || {
                let grid = grid(world, [9, 4], [3, 1])?;
                let u = grid.from_fn([9, 4, 1], [1, 1, 0], |[i, ..]| {
                    if panics && i == 4 { panic!() } else { 0.0 }
                })?;
                if grid.rank() == 1 {
                    return Ok(());
                }
                assert!(u.gather(&[]).is_err());
                u.to_host().map(drop)
            };
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
            match world.rank() {
                1 => assert_eq!(outcome.is_err(), panics),
                _ => assert_refused(outcome.unwrap(), "process 1 has dropped its decomposition"),
            }
        }
        Ok(())
    });
}
