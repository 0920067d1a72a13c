//! Each kind of stencil gives the bits of one process.

use stencil::prelude::*;

use crate::harness::{assert_alike, noise, noisy, on_layouts};

#[stencil]
pub fn smooth(u: &Field<f64>, out: &mut Field<f64>) {
    out = u + 0.125 * (u[I - 1] + u[I + 1] + u[J - 1] + u[J + 1] - 4.0 * u);
}

#[stencil]
pub fn smooth_twice(u: &Field<f64>, out: &mut Field<f64>) {
    let lap = u[I - 1] + u[I + 1] + u[J - 1] + u[J + 1] - 4.0 * u;
    out = u - 0.03 * (lap[I - 1] + lap[I + 1] + lap[J - 1] + lap[J + 1] - 4.0 * lap);
}

#[stencil]
fn one_sided(u: &Field<f64>, out: &mut Field<f64>) {
    let along = if I == 0 { u[I + 1] - u } else { u - u[I - 1] };
    let across = if J >= J.len() - 2 { u - u[J - 2] } else { u[J + 2] - u };
    out = along * across + (I + 100 * J + I.len() * J.len()) as f64;
}

#[stencil]
fn read_what_was_assigned(a: &mut Field<f64>, b: &mut Field<f64>) {
    a = a[I + 1] + b[J - 1];
    if a[[I - 1, J + 1]] > 0.0 {
        b = a[J + 1] - a[I - 1];
    }
    for K in forward(1..) {
        a = a[K - 1] + b[[I + 1, J + 1]];
    }
    b += a[J - 1];
}

#[stencil(staggered)]
fn fluxes(h: &Field<f64>, x: &mut Field<f64>, y: &mut Field<f64>) {
    x = h - h[I - 1];
    y = h - h[J - 1] + x[I + 1];
}

#[stencil]
fn fewer_axes(
    u: &mut Field<[f64; 2]>,
    surface: &mut Field<f64, IJ>,
    wall: &mut Field<f64, JK>,
    width: &Field<f64, I>,
    profile: &mut Field<f64, K>,
) {
    profile += 1.0;
    wall = wall[J + 1] * profile;
    surface = surface[I - 1] + width[I + 1];
    u[1] = u[J + 1][0] + wall[J - 1] + surface[[I + 1, J + 1]] + profile[K.at(0)];
}

#[stencil]
fn reductions(
    u: &Field<f64>,
    out: &mut Field<f64>,
    zonal: &mut Field<f64, JK>,
) -> (f64, f64, bool) {
    zonal = reduce::sum_over(I, u[I + 1]);
    let peak = reduce::max_over(J, u);
    let edge = if I == 0 { peak[I + 1] } else { zonal[J + 1] };
    out = edge - reduce::min_over(IJ, u) + reduce::sum(u);
    (reduce::sum(out[J - 1]), reduce::max(reduce::sum_over(I, out)), reduce::any(u > 15.0))
}

#[stencil]
fn extremes(u: &Field<f64>) -> (f64, f64) {
    (reduce::min(u), reduce::max(u))
}

#[stencil::program]
fn diffuse<S: Space>(u: &mut Field<f64, IJK, S>, steps: usize) -> Result<(), Error> {
    let mut next = u.zeros_like();
    for step in 0..steps {
        boundary::periodic(u, I)?;
        boundary::mirror(u, J)?;
        u.scatter_add(&[[4, 3, 1], [5, 4, 0]], &[1.0, step as f64])?;
        smooth_twice(u, &mut next)?;
        std::mem::swap(u, &mut next);
    }
    Ok(())
}

#[test]
fn neighbours_regions_and_domains() {
    on_layouts([9, 7], |grid| {
        let (u, out) =
            (noisy::<IJK>(1, [9, 7, 3], [2, 2, 0]), noisy::<IJK>(2, [9, 7, 3], [1, 0, 1]));
        assert_alike!(grid, [u, out], smooth_twice(u, out));
        assert_alike!(grid, [u, out], smooth::on([-1..3, 5..7, 1..3]).run(u, out));
        assert_alike!(grid, [u, out], smooth::on([2..2, 0..7, 0..3]).run(u, out));
        let u = noisy::<IJK>(1, [9, 7, 3], [0; 3]);
        assert_alike!(grid, [u, out], one_sided(u, out));
        Ok(())
    });
}

#[test]
fn blocks_that_are_empty_or_narrower_than_the_reach() {
    on_layouts([3, 2], |grid| {
        let (u, out) =
            (noisy::<IJK>(1, [3, 2, 2], [2, 2, 0]), noisy::<IJK>(2, [3, 2, 2], [2, 2, 0]));
        assert_alike!(grid, [u, out], smooth_twice(u, out));
        assert_alike!(grid, [u, out], read_what_was_assigned(u, out));
        Ok(())
    });
}

#[test]
fn blocks_with_an_interior_and_a_rim() {
    on_layouts([290, 141], |grid| {
        let (u, out) =
            (noisy::<IJK>(1, [290, 141, 1], [2, 2, 0]), noisy::<IJK>(2, [290, 141, 1], [1, 1, 0]));
        assert_alike!(
            grid,
            [u, out],
            smooth_twice(u, out).and_then(|()| read_what_was_assigned(u, out))
        );
        // The second stencil's parts would depend on each other.
        assert_eq!(grid.traffic().overlapped, 1);
        Ok(())
    });
}

#[test]
fn values_just_assigned_at_a_neighbour() {
    on_layouts([9, 7], |grid| {
        let (a, b) = (noisy::<IJK>(1, [9, 7, 3], [1, 1, 0]), noisy::<IJK>(2, [9, 7, 3], [1, 1, 0]));
        assert_alike!(grid, [a, b], (0..2).try_for_each(|_| read_what_was_assigned(a, b)));
        Ok(())
    });
}

#[test]
fn staggered_fields_and_those_over_fewer_axes() {
    on_layouts([8, 7], |grid| {
        let h = noisy::<IJK>(1, [8, 7, 2], [1, 1, 0]);
        let (x, y) = (noisy::<IJK>(2, [9, 7, 2], [0, 1, 0]), noisy::<IJK>(3, [8, 8, 2], [0; 3]));
        assert_alike!(grid, [h, x, y], fluxes(h, x, y));

        let u = Field::from_fn([8, 7, 2], [0, 1, 0], |at| [noise(1, &at), noise(2, &at)]);
        let (surface, wall) = (noisy::<IJ>(3, [8, 7], [1, 1]), noisy::<JK>(4, [7, 2], [1, 0]));
        let (width, profile) = (noisy::<I>(5, [8], [1]), noisy::<K>(6, [2], [0]));
        assert_alike!(
            grid,
            [u, surface, wall, width, profile],
            (0..2).try_for_each(|_| fewer_axes(u, surface, wall, width, profile))
        );
        Ok(())
    });
}

#[test]
fn reductions_give_all_the_same_value() {
    on_layouts([9, 7], |grid| {
        let (u, out) =
            (noisy::<IJK>(1, [9, 7, 3], [1, 1, 0]), noisy::<IJK>(2, [9, 7, 3], [1, 1, 0]));
        let zonal = noisy::<JK>(3, [7, 3], [1, 0]);
        assert_alike!(grid, [u, out, zonal], reductions(u, out, zonal));
        assert_alike!(grid, [u, out, zonal], reductions::on([0..2, 5..7, 1..3]).run(u, out, zonal));
        assert_alike!(grid, [u], extremes::on([0..0, 0..7, 0..3]).run(u));

        let zeros = Field::from_fn(
            [9, 7, 1],
            [0; 3],
            |[i, j, _]| if (i + j) % 3 == 1 { -0.0 } else { 0.0 },
        );
        assert_eq!(format!("{:?}", extremes(&grid.split(&zeros)?)?), "(-0.0, 0.0)");
        let spoilt =
            grid.from_fn([9, 7, 1], [0; 3], |at| if at == [8, 6, 0] { f64::NAN } else { 0.0 })?;
        assert!(extremes(&spoilt)?.0.is_nan());
        Ok(())
    });
}

#[test]
fn views_of_split_fields() {
    on_layouts([9, 7], |grid| {
        let u = Field::from_fn([9, 7, 3], [1, 1, 0], |at| [noise(1, &at), noise(2, &at)]);
        let out = noisy::<IJK>(2, [9, 7, 3], [0; 3]);
        assert_alike!(grid, [u, out], smooth(&u.component(1), out));
        assert_alike!(grid, [u, out], {
            let (whole, part) = (u.component(0), || [2..8, 1..7, 1..2]);
            one_sided(&whole.slice(part(), [0; 3]), &mut out.slice_mut(part(), [0; 3]))
        });
        assert_alike!(
            grid,
            [u],
            boundary::periodic(&mut u.slice_mut([3..6, 2..5, 0..2], [3, 2, 0]), IJ)
        );
        assert_alike!(
            grid,
            [u],
            boundary::constant(&mut u.slice_mut([4..5, 3..4, 0..2], [4, 3, 0]), IJ, [1.0, 2.0])
        );
        assert_alike!(
            grid,
            [u],
            u.level(2).slice([3..9, 1..4], [1, 1]).to_field().to_host().map(|copy| copy.to_vec())
        );
        Ok(())
    });
}

#[test]
fn programs_run_unchanged() {
    on_layouts([9, 7], |grid| {
        let u = noisy::<IJK>(1, [9, 7, 2], [2, 2, 0]);
        assert_alike!(grid, [u], diffuse(u, 3));
        Ok(())
    });
}
