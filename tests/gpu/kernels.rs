//! Each way of running a stencil fires where it should, and gives the CPU's bits.

use stencil::Tiles;
use stencil::prelude::*;

use crate::workloads::{self, stencils};
use crate::{assert_alike, assert_same, noisy, stored};

/// More than one tile along each axis, and no multiple of one.
const SHAPE: [usize; 3] = [45, 19, 13];

/// Asserts that the GPU's part of an explanation has each of the phrases.
#[track_caller]
fn assert_explains(explanation: &str, launches: usize, phrases: &[&str]) {
    let (_, section) = explanation.split_once("GPU launches\n").unwrap();
    let (section, _) = section.split_once("\nCUDA\n").unwrap();
    assert_eq!(section.matches("launch k").count(), launches, "{section}");
    for phrase in phrases {
        assert!(section.contains(phrase), "no `{phrase}` in\n{section}");
    }
}

fn workload<S: Space>(name: &str, shape: [usize; 3]) -> Result<Vec<Vec<f64>>, Error> {
    let workload = workloads::named::<S>(&[name.into()]).unwrap().remove(0);
    let mut fields = workload.fields(shape)?;
    (workload.call)(&mut fields)?;
    fields.outputs()
}

#[test]
fn the_workloads_give_the_same_bits() {
    for name in workloads::all::<Host>().map(|one| one.name) {
        assert_alike!(workload(name, SHAPE));
    }
}

#[test]
fn the_workloads_are_one_launch_with_their_caches() {
    let cached = |name, levels| format!("{name}: K cache of {levels}, filled\n");
    assert_explains(stencils::triad::explain(), 1, &["a: prefetched", "b: prefetched"]);
    assert_explains(stencils::heat::explain(), 1, &[&cached("u", 3), "u: prefetched"]);
    assert_explains(stencils::wave::explain(), 1, &[&cached("p", 9)]);
    assert_explains(stencils::rain::explain(), 1, &["blocks along [IJ]", "falling: registers"]);
    assert_explains(stencils::hdiff::explain(), 1, &["coeff: prefetched"]);
    assert!(!stencils::hdiff::explain().contains("__shared__"), "all is recomputed");
    let plane = "half: shared memory, 1 x (tile + 0) x (tile + 6)";
    assert_explains(stencils::transport::explain(), 1, &[plane, "q: prefetched"]);
    let caches = [
        "upper: K cache of 2, never filled, flushed",
        "x: K cache of 2, never filled, flushed",
        "x: K cache of 2, filled, never flushed",
    ];
    assert_explains(stencils::vadv::explain(), 1, &caches);
}

#[test]
fn regions_of_one_plane_need_no_barrier_between_them() {
    assert_eq!(workloads::models::damping::explain().matches("__syncthreads").count(), 2);
}

#[test]
fn kernels_that_are_compiled_for_large_fields_give_the_same_bits() {
    #[stencil::program]
    fn joined<S: Space>([u, v, w]: &mut [Field<f64, IJK, S>; 3]) -> Result<(), Error> {
        stencils::heat(u, v, 0.1)?;
        stencils::triad(u, v, w, 3.0)?;
        Ok(())
    }
    fn calls<S: Space>(halos: [usize; 3]) -> Result<Vec<f64>, Error> {
        let mut fields = halos.map(|halo| noisy::<S>(1, [250, 130, 65], [halo; 3]).unwrap());
        joined(&mut fields)?;
        let [u, _, w] = &mut fields;
        stencils::heat(w, u, 0.1)?;
        u.to_host().map(|u| u.to_vec())
    }
    // The second round has the same domain, and other strides.
    for halos in [[1, 0, 2], [2, 1, 1]] {
        assert!(calls::<Device>(halos).unwrap() == calls::<Host>(halos).unwrap());
    }
}

#[test]
fn no_tile_changes_a_bit() {
    for tile in [[3, 2], [64, 4]] {
        Device::with_tiles(Tiles::Fixed(tile), || assert_alike!(workload("transport", SHAPE)));
    }
    assert_alike!(workload("heat", [3000, 1, 3]));
}

#[test]
fn tuning_makes_each_call_once() {
    #[stencil]
    fn grow(u: &mut Field<f64, I>) {
        u = 2.0 * u + I as f64;
    }
    fn calls<S: Space>() -> Result<Vec<f64>, Error> {
        let mut u = Field::<f64, I>::zeros([700], [0]).to_space::<S>()?;
        Device::with_tiles(Tiles::Tuned, || (0..12).try_for_each(|_| grow(&mut u)))?;
        stored(&u)
    }
    assert_alike!(calls());
}

#[test]
fn threads_share_the_card() {
    let expected = workload::<Host>("vadv", SHAPE).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_same(&workload::<Device>("vadv", SHAPE).unwrap(), &expected));
        }
    });
}

/// Asserts that a stencil of an input and an output gives the same on both.
macro_rules! assert_stencil_alike {
    ($stencil:ident) => {{
        fn call<S: Space>(shape: [usize; 3]) -> Result<impl std::fmt::Debug, Error> {
            let (u, mut out) = (noisy::<S>(1, shape, [3; 3])?, noisy::<S>(2, shape, [3; 3])?);
            Ok(($stencil(&u, &mut out)?, stored(&out)?))
        }
        for shape in [SHAPE, [1, 2, 1], [3, 0, 3]] {
            assert_alike!(call(shape));
        }
    }};
}

#[test]
fn an_update_in_place_takes_a_second_launch() {
    #[stencil]
    fn relax(u: &Field<f64>, out: &mut Field<f64>) {
        out = u + out[I - 1] + out[[J + 1, K - 1]];
    }
    assert_explains(relax::explain(), 2, &["new out: global memory", "used at neighbours"]);
    assert_stencil_alike!(relax);
}

#[test]
fn regions_need_not_be_boxes() {
    #[stencil]
    fn rim(u: &Field<f64>, out: &mut Field<f64>) {
        if I == 0 || J == J.len() - 1 || K == 1 {
            out += u[I - 1];
        } else {
            out *= u[K + 1];
        }
    }
    assert_explains(rim::explain(), 1, &[]);
    assert_stencil_alike!(rim);
}

#[test]
fn reductions_keep_the_order_of_the_cpu() {
    #[stencil]
    fn centre(u: &Field<f64>, out: &mut Field<f64>) -> (f64, f64, bool) {
        out = u - reduce::sum_over(K, u * u) + reduce::sum_over(J, u);
        (reduce::sum(out * u), reduce::max(u), reduce::any(u > 0.99))
    }
    assert!(centre::explain().contains("reduces along I"));
    assert_stencil_alike!(centre);
}

#[test]
fn a_block_shares_a_long_line() {
    #[stencil]
    fn totals(u: &Field<f64>) -> (f64, f64, i32) {
        // Whole numbers have one sum in any order.
        (reduce::sum((1e9 * u).floor()), reduce::min(u), reduce::sum((u > 0.5) as i32))
    }
    fn call<S: Space>(shape: [usize; 3]) -> Result<(f64, f64, i32), Error> {
        totals(&*noisy::<S>(1, shape, [0; 3])?)
    }
    assert_alike!(call([2500, 3, 2]));
    assert_alike!(call([2, 1030, 3]));
}

#[test]
fn each_thread_iterates_its_own_column() {
    #[stencil]
    fn solve(u: &Field<f64>, out: &mut Field<f64>) {
        let mut change: Field<f64, IJ> = 1.0;
        while change > 1e-3 {
            change = 0.0;
            for K in forward(..) {
                let better = u + 0.3 * (out[K - 1] + out[K + 1]);
                change = change.max((better - out).abs());
                out = better;
            }
        }
    }
    assert_explains(solve::explain(), 1, &["change: registers"]);
    assert_stencil_alike!(solve);
}

#[test]
fn points_that_have_left_a_loop_stay_as_they_are_while_their_warp_goes_on() {
    #[stencil]
    fn halve(u: &Field<f64>, out: &mut Field<f64>) {
        let mut rounds = 0;
        out = 1000.0 * u * u;
        while out > 1.0 {
            let mut part = out;
            while part > 0.5 * out {
                assert!(out > 1.0);
                part -= 0.2 * out;
                rounds += 1;
            }
            out = part;
        }
        out += rounds as f64;
    }
    assert_stencil_alike!(halve);
    // Its second warp has three lanes.
    Device::with_tiles(Tiles::Fixed([7, 5]), || assert_stencil_alike!(halve));
}

#[test]
fn a_level_is_loaded_only_where_it_is_not_assigned() {
    #[stencil]
    fn descend(u: &Field<f64>, out: &mut Field<f64>) {
        for K in backward(..) {
            if K != 4 {
                out = u + 0.5 * out[K + 1];
            }
        }
    }
    assert_explains(descend::explain(), 1, &["out: K cache of 2, filled where it is not assigned"]);
    assert_stencil_alike!(descend);
}

#[test]
fn the_host_runs_the_loops_in_which_blocks_need_each_other() {
    #[stencil]
    fn spread(wall: &mut Field<f64, I>, out: &mut Field<f64>) {
        for K in backward(..) {
            wall = 0.5 * wall + (I + K) as f64;
            out += wall;
        }
        while wall < 60.0 {
            wall += 7.0;
            out *= wall.sqrt();
        }
    }
    fn call<S: Space>() -> Result<[Vec<f64>; 2], Error> {
        let mut wall = Field::<f64, I>::zeros([SHAPE[0]], [0]).to_space::<S>()?;
        let mut out = noisy::<S>(1, SHAPE, [0; 3])?;
        spread(&mut wall, &mut out)?;
        Ok([stored(&wall)?, stored(&out)?])
    }
    for phrase in ["the host goes backward through the levels", "the host repeats"] {
        assert!(spread::explain().contains(phrase), "{}", spread::explain());
    }
    assert_alike!(call());
}
