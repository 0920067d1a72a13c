//! Boundary fills across processes.

use stencil::prelude::*;

use crate::harness::{assert_alike, noise, noisy, on_layouts};

fn fill_every_way<S: Space>(u: &mut FieldRef<[f64; 2], IJK, S>, way: usize) -> Result<(), Error> {
    match way {
        0 => boundary::periodic(u, IJK),
        1 => boundary::nearest(u, IJ),
        2 => boundary::mirror(u, IJK),
        3 => boundary::constant(u, IJ, [1.5, -2.0]),
        4 => boundary::reflect(u, IJ, [-1.0, 1.0]),
        5 => boundary::reflect_staggered(u, IJ, [1.0, -1.0]),
        6 => boundary::reflect(u, I.high(), [-1.0, 2.0]),
        _ => boundary::constant(u, J.low(), [3.0, 4.0]),
    }
}

#[test]
fn halos_narrower_and_wider_than_the_blocks() {
    on_layouts([9, 3], |grid| {
        for (halo, way) in
            [[1, 1, 1], [4, 7, 0]].into_iter().flat_map(|halo| (0..8).map(move |way| (halo, way)))
        {
            let u = Field::from_fn([9, 3, 2], halo, |at| [noise(1, &at), noise(2, &at)]);
            assert_alike!(grid, [u], fill_every_way(u, way));
        }
        Ok(())
    });
}

#[test]
fn fields_over_fewer_axes_and_of_other_types() {
    on_layouts([8, 6], |grid| {
        let (wall, line) = (noisy::<JK>(1, [7, 2], [2, 1]), noisy::<I>(2, [5], [3]));
        assert_alike!(
            grid,
            [wall, line],
            boundary::periodic(wall, JK).and(boundary::mirror(line, I))
        );
        let mask = Field::<bool, IJ>::from_fn([8, 6], [3, 3], |at| noise(3, &at) > 0.0);
        let count = Field::<i16, IJ>::from_fn([8, 6], [3, 3], |at| noise(4, &at) as i16);
        assert_alike!(
            grid,
            [mask, count],
            boundary::reflect(mask, IJ, true).and(boundary::reflect(count, IJ, -1))
        );
        Ok(())
    });
}
