//! Copies, views, boundary fills and lists of points.

use stencil::prelude::*;

use crate::{assert_alike, noise, noisy, stored};

#[test]
fn fields_and_views_come_back_whole() {
    fn copies<S: Space>(shape: [usize; 3]) -> Result<Vec<Vec<f64>>, Error> {
        let host = Field::<[f64; 2]>::from_fn(shape, [2, 1, 1], |at| [noise(1, at), noise(2, at)]);
        let (u, box_of) = (host.to_space::<S>()?, [-1..1, 0..1, -1..0]);
        Ok(vec![
            stored(&u)?.into_flattened(),
            stored(&u.clone())?.into_flattened(),
            stored(&u.zeros_like())?.into_flattened(),
            stored(&u.component(1))?,
            stored(&u.level(-1))?.into_flattened(),
            stored(&u.slice(box_of.clone(), [1, 0, 0]).to_field())?.into_flattened(),
            stored(&host.slice(box_of, [1, 0, 0]).to_space::<S>()?)?.into_flattened(),
        ])
    }
    for shape in [[37, 5, 3], [1, 1, 1], [0, 4, 0]] {
        assert_alike!(copies(shape));
    }
    let empty = Field::<f64>::zeros([0, 3, 3], [0; 3]).to_device().unwrap();
    assert_eq!(empty.clone().to_host().unwrap().shape(), [0, 3, 3]);
}

#[test]
fn every_fill_is_that_of_the_host() {
    fn fills<S: Space>(shape: [usize; 3], halo: [usize; 3]) -> Result<Vec<Vec<f64>>, Error> {
        type Fill<S> = fn(&mut FieldRef<f64, IJK, S>) -> Result<(), Error>;
        let fills: [Fill<S>; _] = [
            |u| boundary::periodic(u, IJK),
            |u| boundary::periodic(u, J),
            |u| boundary::nearest(u, IK),
            |u| boundary::mirror(u, IJK),
            |u| boundary::mirror(u, J.high()),
            |u| boundary::constant(u, JK, 7.0),
            |u| boundary::constant(u, I.low(), 7.0),
            |u| boundary::reflect(u, IJK, -2.0),
            |u| boundary::reflect_staggered(u, IJK, -2.0),
            |u| boundary::reflect_staggered(u, K.low(), -2.0),
        ];
        let filled = |fill: Fill<S>| {
            let mut u = noisy::<S>(1, shape, halo)?;
            fill(&mut u).and_then(|()| stored(&u))
        };
        fills.into_iter().map(filled).collect()
    }
    assert_alike!(fills([21, 9, 4], [2, 1, 3]));
    assert_alike!(fills([2, 3, 2], [7, 0, 5]));
}

#[test]
fn each_of_many_components_has_its_own_sign() {
    fn filled<S: Space>() -> Result<Vec<[[f64; 7]; 5]>, Error> {
        let matrix = |seed: f64| {
            std::array::from_fn(|row| std::array::from_fn(|n| seed + (7 * row + n) as f64))
        };
        let u = Field::<[[f64; 7]; 5], JK>::from_fn([3, 2], [1, 1], |at| matrix(noise(1, at)));
        let mut u = u.to_space::<S>()?;
        boundary::reflect(&mut u, J, matrix(-9.0))?;
        boundary::constant(&mut u, K.high(), matrix(0.5))?;
        stored(&u)
    }
    assert_alike!(filled());
}

#[test]
fn points_are_set_and_added_in_order() {
    fn points<S: Space>() -> Result<[Vec<[f64; 2]>; 3], Error> {
        let mut u = Field::<[f64; 2], IK>::zeros([5, 4], [1, 1]).to_space::<S>()?;
        let mut traces = Field::<[f64; 2], IJ>::zeros([600, 2], [0, 0]).to_space::<S>()?;
        let positions: Vec<_> = (0..600).map(|n| [n % 7 - 1, n * n % 6 - 1]).collect();
        let values: Vec<_> = (0..600).map(|n| [noise(1, [n]), 1e9 * noise(2, [n])]).collect();
        u.scatter(&positions[..300], &values[..300])?;
        u.scatter_add(&positions, &values)?;
        u.scatter_add(&[], &[])?;
        u.record(&positions, &mut traces, 1)?;
        Ok([stored(&u)?, stored(&traces)?, u.gather(&positions)?])
    }
    assert_alike!(points());
}
