//! Rows in turns, from every place in a cache line and at every short length.

use std::ops::Range;

use stencil::__private::Tuning;
use stencil::prelude::*;

/// Several pages, so that some rows end across one.
const SHAPE: [usize; 3] = [70, 17, 3];

fn rough([i, j, k]: [isize; 3]) -> f32 {
    ((i * 7 + j * j * 3 + k * 11).rem_euclid(23) as f32).sqrt() - 2.0
}

/// Calls `check` with parts of the rows, first without streaming stores and then with them; on AMD's cores, and on others.
fn on_all_spans(check: impl Fn([Range<isize>; 3]) -> Result<(), Error>) -> Result<(), Error> {
    let [len, rows, levels] = SHAPE.map(|len| len as isize);
    let machines = [(1 << 30, true), (0, true), (0, false)];
    machines.into_iter().try_for_each(|(last_cache, is_last_cache_near)| {
        let usual = Tuning::for_threads(1);
        let may_braid = usual.may_braid && !is_last_cache_near;
        Tuning { last_cache, is_last_cache_near, may_braid, ..usual }.force();
        let spans = (0..17).flat_map(|start| (start + 1..=len).map(move |end| start..end));
        spans.step_by(3).try_for_each(|span| check([span, 0..rows, 0..levels]))
    })
}

fn holds(domain: &[Range<isize>; 3], at: [isize; 3]) -> bool {
    domain.iter().zip(at).all(|(range, at)| range.contains(&at))
}

/// With `f32`, the loads within four points are shuffled out of three.
#[stencil]
fn spread<T: Real>(u: &Field<T>, sum: &mut Field<T>, limited: &mut Field<T>) {
    let mut total = u;
    for n in 1..=5 {
        total = 0.5 * total + u[I - n] - u[I + n];
    }
    sum += total;
    limited = if sum > u { 0.0 } else { total } - if sum < 0.0 { u } else { 0.0 };
}

#[test]
fn an_update_and_a_second_output_get_each_point_once() -> Result<(), Error> {
    macro_rules! check {
        ($real:ty) => {
            on_all_spans(|domain| {
                let value = |at| rough(at) as $real;
                let u = Field::from_fn(SHAPE, [5, 0, 0], value);
                let mut sum = Field::from_fn(SHAPE, [0; 3], value);
                let mut limited = Field::from_fn(SHAPE, [1, 0, 0], value);
                spread::on(domain.clone()).run(&u, &mut sum, &mut limited)?;
                for at @ [i, j, k] in u.positions() {
                    let add = |total, n| 0.5 * total + u[[i - n, j, k]] - u[[i + n, j, k]];
                    let (own, total) = (u[at], (1..=5).fold(u[at], add));
                    let new = own + total;
                    let rest =
                        if new > own { 0.0 } else { total } - if new < 0.0 { own } else { 0.0 };
                    let wanted = if holds(&domain, at) { [new, rest] } else { [own; 2] };
                    assert_eq!([sum[at], limited[at]], wanted, "{at:?} of {domain:?}");
                }
                Ok(())
            })
        };
    }
    check!(f32)?;
    check!(f64)
}

#[stencil]
fn tall(u: &Field<f32>, out: &mut Field<f32>) {
    out = u[K - 1] - 2.0 * u + u[K + 1] * u[I + 1];
}

#[test]
fn a_pair_of_levels_gets_its_own_points() -> Result<(), Error> {
    on_all_spans(|domain| {
        let u = Field::from_fn(SHAPE, [1, 0, 1], rough);
        let mut out = u.zeros_like();
        tall::on(domain.clone()).run(&u, &mut out)?;
        for at @ [i, j, k] in u.positions() {
            let value = u[[i, j, k - 1]] - 2.0 * u[at] + u[[i, j, k + 1]] * u[[i + 1, j, k]];
            assert_eq!(
                out[at],
                if holds(&domain, at) { value } else { 0.0 },
                "{at:?} of {domain:?}"
            );
        }
        Ok(())
    })
}

#[stencil]
fn leap(u: &Field<f32>, weight: &Field<f32, IJ>, older: &mut Field<f32>) {
    let mut sum = weight * u[I + 1];
    for n in 1..=3 {
        sum = 0.5 * sum + (u[J - n] - u[J + n] + u[K - n] * u[K + n]);
    }
    older = sum - older;
}

#[test]
fn a_tall_pair_updates_each_point_once_wherever_its_rows_come_from() -> Result<(), Error> {
    assert!(leap::explain().contains("two levels at once"));
    let u = Field::from_fn(SHAPE, [1, 3, 3], rough);
    let weight = Field::from_fn([SHAPE[0], SHAPE[1]], [0; 2], |[i, j]| rough([i, j, 9]));
    on_all_spans(|domain| {
        let mut older = u.to_field();
        leap::on(domain.clone()).run(&u, &weight, &mut older)?;
        for at @ [i, j, k] in u.positions() {
            let arms = |n: isize| {
                u[[i, j - n, k]] - u[[i, j + n, k]] + u[[i, j, k - n]] * u[[i, j, k + n]]
            };
            let sum = (1..=3).fold(weight[[i, j]] * u[[i + 1, j, k]], |sum, n| 0.5 * sum + arms(n));
            let value = if holds(&domain, at) { sum - u[at] } else { u[at] };
            assert_eq!(older[at], value, "{at:?} of {domain:?}");
        }
        Ok(())
    })
}

#[stencil]
fn gathered(a: &Field<f32>, b: &Field<f32>, c: &Field<f32>, sum: &mut Field<f32>) {
    sum += a[I + 1] * b - c;
}

/// Every second call tries a brake, until each has had a turn.
#[test]
fn every_brake_leaves_each_point_one_update() -> Result<(), Error> {
    let tuning = Tuning::for_threads(1);
    Tuning { last_cache: 0, is_last_cache_near: true, may_braid: false, ..tuning }.force();
    let (u, mut sum) = (Field::from_fn(SHAPE, [1, 0, 0], rough), Field::zeros(SHAPE, [0; 3]));
    let mut expected = sum.clone();
    for _ in 0..24 {
        gathered(&u, &u, &u, &mut sum)?;
        for at @ [i, j, k] in u.positions() {
            expected[at] += u[[i + 1, j, k]] * u[at] - u[at];
        }
    }
    assert!(sum == expected);
    Ok(())
}
