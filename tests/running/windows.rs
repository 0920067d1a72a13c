//! Updates in place that read neighbours along every axis give what a second field would.

use stencil::__private::Tuning;
use stencil::prelude::*;

#[stencil::function]
fn around(u: &Field<f64>) -> f64 {
    u[I + 1] + u[[J - 2, K + 1]] + u[J + 1] + u[[I - 1, K - 2]]
}

#[stencil]
fn in_place(u: &mut Field<f64>, total: &mut Field<f64>) {
    let change = around(u);
    u = 0.25 * change - u;
    total += change;
}

#[stencil]
fn apart(u: &Field<f64>, out: &mut Field<f64>, total: &mut Field<f64>) {
    out = 0.25 * around(u) - u;
    total += around(u);
}

#[stencil]
fn plane_in_place(u: &mut Field<f32, IJ>) {
    u = u[I - 1] + u[[I + 1, J - 3]] - u[J + 1];
}

#[stencil]
fn plane_apart(u: &Field<f32, IJ>, out: &mut Field<f32, IJ>) {
    out = u[I - 1] + u[[I + 1, J - 3]] - u[J + 1];
}

/// With caches so small that every field outgrows them.
fn on_some_threads(check: impl Fn() -> Result<(), Error> + Sync) -> Result<(), Error> {
    (1..=3).try_for_each(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            let tuning = Tuning::for_threads(threads);
            Tuning { core_cache: 1 << 14, least_parallel_work: 1, ..tuning }.force();
            check()
        })
    })
}

#[test]
fn a_window_slides_through_the_levels() -> Result<(), Error> {
    on_some_threads(|| {
        let value = |[i, j, k]: [isize; 3]| ((i * i + 3 * j * k + j) % 101) as f64;
        let mut u = Field::from_fn([37, 113, 11], [2; 3], value);
        let (mut expected, mut totals) = (u.clone(), [u.clone(), u.clone()]);
        apart(&u, &mut expected, &mut totals[0])?;
        in_place(&mut u, &mut totals[1])?;
        assert!(u == expected && totals[0] == totals[1]);
        Ok(())
    })
}

#[test]
fn a_window_slides_through_the_rows_of_a_plane() -> Result<(), Error> {
    on_some_threads(|| {
        let value = |[i, j]: [isize; 2]| ((i * i + 3 * j * j) % 101) as f32;
        let mut u = Field::<f32, IJ>::from_fn([150, 611], [1, 3], value);
        let mut expected = u.clone();
        plane_apart(&u, &mut expected)?;
        plane_in_place(&mut u)?;
        assert!(u == expected);
        Ok(())
    })
}
