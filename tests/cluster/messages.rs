//! What is sent, to the byte. Each count is that of all processes together.

use stencil::cluster::mpi::collective::SystemOperation;
use stencil::cluster::mpi::topology::SimpleCommunicator;
use stencil::cluster::mpi::traits::CommunicatorCollectives;
use stencil::prelude::*;

use crate::harness::{Grid, Outcome, Spread, grid, on_processes};
use crate::stencils::{smooth, smooth_twice};

const SHAPE: [usize; 3] = [8, 8, 3];
/// The points on one side of a cut between two blocks, for each point of depth.
const FACE: u64 = 4 * 3;
/// Each of the four blocks has two neighbours across a face, and one across a corner.
const FACES: u64 = 8;

#[stencil]
fn pointwise(u: &Field<f64>, out: &mut Field<f64>) {
    out = u[K.at(0)] + u;
}

#[stencil]
fn upwind(a: &Field<f64>, b: &Field<[f64; 3]>, out: &mut Field<f64>) {
    out = a[I - 1] + b[I - 1][2];
}

#[stencil]
fn at_the_edge(u: &Field<f64>, out: &mut Field<f64>) {
    if I == 0 {
        out = u[I + 1];
    }
}

#[stencil]
fn overwrite_and_read(a: &mut Field<f64>, out: &mut Field<f64>) {
    a = I as f64;
    out = a[I + 1];
}

struct Meter<'a>(&'a SimpleCommunicator, &'a Grid);

impl Meter<'_> {
    /// The messages, and the `f64`s in them.
    fn count(&self, work: impl FnOnce() -> Outcome) -> [u64; 2] {
        let before = self.1.traffic();
        work().unwrap();
        let (after, mut total) = (self.1.traffic(), [0; 2]);
        let own = [after.messages - before.messages, (after.bytes - before.bytes) / 8];
        self.0.all_reduce_into(&own[..], &mut total[..], SystemOperation::sum());
        total
    }
}

fn on_four(body: impl FnOnce(Meter<'_>, Spread<f64>, Spread<f64>) -> Outcome) {
    on_processes(4, |world| {
        let grid = grid(world, [8, 8], [2, 2])?;
        body(Meter(world, &grid), grid.zeros(SHAPE, [2, 2, 0])?, grid.zeros(SHAPE, [2, 2, 0])?)
    });
}

#[test]
fn only_what_is_stale_and_only_as_deep_as_needed() {
    on_four(|meter, mut u, mut out| {
        assert_eq!(meter.count(|| smooth(&u, &mut out)), [FACES, FACES * FACE]);
        assert_eq!(meter.count(|| smooth(&u, &mut out)), [0, 0]);
        // The second ring, and the first at the one point in the halo; and one corner column each.
        assert_eq!(
            meter.count(|| smooth_twice(&u, &mut out)),
            [FACES + 4, FACES * (FACE + 3) + 4 * 3]
        );
        assert_eq!(meter.count(|| smooth(&u, &mut out)), [0, 0]);
        assert_eq!(meter.count(|| smooth(&out, &mut u)), [FACES, FACES * FACE]);
        assert_eq!(meter.count(|| smooth(&u, &mut out)), [FACES, FACES * FACE]);
        Ok(())
    });
}

#[test]
fn only_what_is_read() {
    on_four(|meter, mut u, mut out| {
        assert_eq!(meter.count(|| pointwise(&u, &mut out)), [0, 0]);
        assert_eq!(meter.count(|| at_the_edge(&u, &mut out)), [0, 0]);
        assert_eq!(meter.count(|| overwrite_and_read(&mut u, &mut out)), [0, 0]);
        assert_eq!(meter.count(|| smooth::on([0..3, 0..3, 0..3]).run(&u, &mut out)), [0, 0]);
        assert_eq!(meter.count(|| smooth::on([0..4, 0..2, 1..2]).run(&u, &mut out)), [1, 2]);
        // Two fields in one message, in one direction, and one component of three.
        let (a, b) = (meter.1.zeros(SHAPE, [1, 0, 0])?, meter.1.zeros(SHAPE, [1, 0, 0])?);
        assert_eq!(meter.count(|| upwind(&a, &b, &mut out)), [2, 2 * 2 * FACE]);
        Ok(())
    });
}

#[test]
fn a_write_makes_only_its_own_points_stale() {
    on_four(|meter, mut u, mut out| {
        smooth(&u, &mut out)?;
        u.scatter(&[[1, 1, 1], [3, 0, 2]], &[1.0, 2.0])?;
        assert_eq!(meter.count(|| smooth(&u, &mut out)), [1, 1]);
        at_the_edge(&out, &mut u)?;
        assert_eq!(meter.count(|| smooth(&u, &mut out)), [2, 2 * 3]);
        assert_eq!(meter.count(|| boundary::mirror(&mut u, IJ)), [0, 0]);
        assert_eq!(meter.count(|| boundary::periodic(&mut u, I)), [4, 4 * 2 * (4 + 2) * 3]);
        assert_eq!(meter.count(|| smooth(&u, &mut out)), [0, 0]);
        u.map_points(|_, value| value + 1.0)?;
        assert_eq!(meter.count(|| smooth(&u, &mut out)), [FACES, FACES * FACE]);

        let before = meter.1.traffic().agreements;
        smooth(&u, &mut out)?;
        assert_eq!(meter.1.traffic().agreements - before, 2);
        Ok(())
    });
}
