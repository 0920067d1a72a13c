//! Values between split fields and the host.

use stencil::cluster::{Decomposition, Split};
use stencil::prelude::*;

use crate::harness::{Blocks, assert_alike, assert_same, noise, noisy, on_layouts, on_processes};

#[test]
fn scatter_and_gather() {
    on_layouts([9, 7], |grid| {
        let whole = Field::from_fn([10, 7, 2], [1, 2, 1], |at| {
            [noise(1, &at) as f32, noise(2, &at) as f32]
        });
        let split = grid.scatter_from(2, (grid.rank() == 2).then_some(&*whole))?;
        assert_same(&split, &whole);
        assert_eq!(split.gather_to(1)?, (grid.rank() == 1).then_some(whole.clone()));
        assert_same(&whole.to_space::<Split<Blocks>>()?, &whole);
        assert_same(&split.clone(), &whole);
        assert_same(&split.zeros_like(), &whole.zeros_like());
        assert_eq!(split.own_block()?, whole.slice(split.own_ranges(), [0; 3]).to_field());

        // Each process has a copy of its part of a wall.
        let wall = noisy::<JK>(3, [7, 2], [1, 1]);
        let split = grid.scatter_from(0, Some(&*wall))?;
        assert_eq!(split.own_block()?, wall.slice(split.own_ranges(), [0; 2]).to_field());
        Ok(())
    });
}

#[test]
fn positions_are_global() {
    on_layouts([9, 7], |grid| {
        let mut u = grid.from_fn([9, 7, 2], [1, 1, 1], |at| noise(1, &at))?;
        assert_same(&u, &noisy(1, [9, 7, 2], [1, 1, 1]));
        u.map_points(|at, value| value + noise(2, &at))?;
        assert_same(&u, &Field::from_fn([9, 7, 2], [1, 1, 1], |at| noise(1, &at) + noise(2, &at)));

        let (u, traces) = (noisy::<IJK>(1, [9, 7, 2], [1, 1, 1]), noisy::<IJ>(2, [4, 9], [0, 0]));
        let points = [[-1, 7, 2], [8, 0, 0], [4, 3, 1], [4, 3, 1]];
        assert_alike!(
            grid,
            [u],
            u.scatter_add(&points, &[1.0, 2.0, 3.0, 4.0]).and_then(|()| u.gather(&points))
        );
        assert_alike!(grid, [u, traces], u.record(&points, traces, 5));
        Ok(())
    });
}

#[test]
fn fields_of_many_slabs_and_uneven_blocks() {
    on_processes(3, |world| {
        let grid = Decomposition::new(world, [700, 500])?.in_space::<Blocks>();
        assert_eq!(grid.layout(), [1, 3]);
        let value = |[i, j, k]: [isize; 3]| (i + 1000 * j + 1_000_000 * k) as i32;
        let split = grid.from_fn([700, 500, 3], [0; 3], value)?;
        assert_eq!(split.own_ranges()[1], [0..167, 167..334, 334..500][grid.rank()]);
        assert_eq!(split.to_host()?, Field::from_fn([700, 500, 3], [0; 3], value));
        Ok(())
    });
}
