//! The shapes that a loop over rows can take, each against its formula at awkward sizes.

use stencil::__private::Tuning;
use stencil::prelude::*;

const SHAPES: [[usize; 3]; 6] =
    [[1, 1, 1], [3, 2, 5], [8, 8, 8], [33, 7, 2], [64, 40, 3], [257, 90, 20]];

fn rough([i, j, k]: [isize; 3]) -> f64 {
    2.0 + ((i * 7 + j * j * 3 + k * 11).rem_euclid(17) as f64).sqrt()
}

#[stencil]
fn chained(u: &Field<f64>, out: &mut Field<f64>) {
    let inverse = 1.0 / u;
    let flux = inverse[J + 1] / (inverse[I + 1] + inverse[I - 1]);
    out = flux - flux[J - 1] + inverse[J - 1];
}

#[test]
fn a_chain_fills_its_rings_before_each_tile() -> Result<(), Error> {
    assert!(chained::explain().to_string().contains("its march is one kernel"));
    let inverse = |i, j, k| 1.0 / rough([i, j, k]);
    let flux = |i, j, k| inverse(i, j + 1, k) / (inverse(i + 1, j, k) + inverse(i - 1, j, k));
    for shape in SHAPES {
        let (u, mut out) = (Field::from_fn(shape, [1, 1, 0], rough), Field::zeros(shape, [0; 3]));
        chained(&u, &mut out)?;
        let formula =
            |[i, j, k]: [isize; 3]| flux(i, j, k) - flux(i, j - 1, k) + inverse(i, j - 1, k);
        assert!(out == Field::from_fn(shape, [0; 3], formula), "{shape:?}");
    }
    Ok(())
}

#[stencil]
fn star(u: &Field<f64>, out: &mut Field<f64>) {
    let mut sum = u;
    for n in 1..=6 {
        sum = 0.5 * sum + u[J - n] - u[[I + 1, J + n]] + u[K - n] * u[K + n];
    }
    out = sum;
}

#[test]
fn each_arm_of_a_long_star_is_found() -> Result<(), Error> {
    let formula = |[i, j, k]: [isize; 3]| {
        (1..=6).fold(rough([i, j, k]), |sum, n| {
            0.5 * sum + rough([i, j - n, k]) - rough([i + 1, j + n, k])
                + rough([i, j, k - n]) * rough([i, j, k + n])
        })
    };
    for shape in SHAPES {
        let (u, mut out) = (Field::from_fn(shape, [1, 6, 6], rough), Field::zeros(shape, [0; 3]));
        star(&u, &mut out)?;
        assert!(out == Field::from_fn(shape, [0; 3], formula), "{shape:?}");
    }
    Ok(())
}

#[stencil]
fn iterate(u: &Field<f64>, root: &mut Field<f64>, change: &mut Field<f32>) {
    let is_large = u > 4.0;
    let mut guess = root;
    change = (u - guess) as f32;
    for n in 0..8 {
        guess = 0.5 * (guess + if is_large { u[I + n % 2] } else { I as f64 } / guess);
    }
    root += guess;
}

#[test]
fn legs_hand_each_point_its_own_values() -> Result<(), Error> {
    let first = |[i, j, k]: [isize; 3]| rough([j, k, i]);
    let formula = |at @ [i, j, k]: [isize; 3]| {
        let square = |n: isize| if rough(at) > 4.0 { rough([i + n % 2, j, k]) } else { i as f64 };
        first(at) + (0..8).fold(first(at), |guess, n| 0.5 * (guess + square(n) / guess))
    };
    for shape in SHAPES {
        let u = Field::from_fn(shape, [1, 0, 0], rough);
        let (mut root, mut change) =
            (Field::from_fn(shape, [0; 3], first), Field::zeros(shape, [0; 3]));
        iterate(&u, &mut root, &mut change)?;
        assert!(root == Field::from_fn(shape, [0; 3], formula), "{shape:?}");
        assert!(change == Field::from_fn(shape, [0; 3], |at| (rough(at) - first(at)) as f32));
    }
    Ok(())
}

#[stencil]
fn edged(u: &Field<f64>, out: &mut Field<f64>) {
    let mut slope = (u[I + 1] - u[I - 1]) / u;
    if I == 0 || I == I.len() - 1 {
        slope = u;
    }
    let flux = if J < 0 { slope[J + 1] } else { slope / u[J + 1] };
    assert!(u > 0.0, "no mass");
    out = flux - flux[J - 1];
}

#[test]
fn a_convoy_keeps_each_loop_to_its_own_points() -> Result<(), Error> {
    assert!(edged::explain().to_string().contains("its march goes row by row"));
    for shape in SHAPES {
        let slope = |i, j, k| match i == 0 || i == shape[0] as isize - 1 {
            true => rough([i, j, k]),
            false => (rough([i + 1, j, k]) - rough([i - 1, j, k])) / rough([i, j, k]),
        };
        let flux = |i, j, k| match j {
            ..0 => slope(i, j + 1, k),
            0.. => slope(i, j, k) / rough([i, j + 1, k]),
        };
        let mut u = Field::from_fn(shape, [0, 1, 0], rough);
        let mut out = u.zeros_like();
        edged(&u, &mut out)?;
        assert!(
            out.positions().all(|[i, j, k]| out[[i, j, k]] == flux(i, j, k) - flux(i, j - 1, k))
        );
        u[shape.map(|len| len as isize / 2)] = -1.0;
        assert!(edged(&u, &mut out).is_err_and(|error| error.to_string().contains("no mass")));
    }
    Ok(())
}

/// The `dev` profile spells it in packs.
#[stencil]
fn limit<T: Real>(u: &Field<T>, out: &mut Field<T>, is_strict: bool, power: i32) {
    let (left, right) = (u - u[I - 1], u[I + 1] - u);
    let is_flat = !(left * right > 0.0) && (is_strict || left <= right);
    out += if is_flat { -u.sqrt() } else { left.abs().min(right).powi(power) / u.hypot(u) };
}

#[test]
fn packs_give_each_point_its_own_values() -> Result<(), Error> {
    macro_rules! check {
        ($($real:ty),*) => {$(for (shape, is_strict) in SHAPES.into_iter().zip([true, false].into_iter().cycle()) {
            let (halo, value) = ([1, 0, 0], |at| rough(at) as $real);
            let (u, mut out) = (Field::from_fn(shape, halo, value), Field::from_fn(shape, halo, value));
            let mut singly = out.clone();
            limit(&u, &mut out, is_strict, 3)?;
            for i in 0..shape[0] as isize {
                let column = [i..i + 1, 0..shape[1] as isize, 0..shape[2] as isize];
                limit::on(column).run(&u, &mut singly, is_strict, 3)?;
            }
            assert!(out == singly && out != u, "{shape:?}");
        })*};
    }
    check!(f32, f64);
    Ok(())
}

#[stencil]
fn weigh(u: &Field<f64>, weight: &Field<f64, K>, out: &mut Field<f64>) {
    out = (u[J + 1] - u) * weight;
}

#[test]
fn rows_are_joined_only_where_all_fields_allow() -> Result<(), Error> {
    let formula = |[i, j, k]: [isize; 3]| (rough([i, j + 1, k]) - rough([i, j, k])) * k as f64;
    for (shape, halo) in SHAPES.into_iter().flat_map(|shape| [(shape, 0), (shape, 1)]) {
        let u = Field::from_fn(shape, [0, 1, 0], rough);
        let weight = Field::<f64, K>::from_fn([shape[2]], [0], |[k]| k as f64);
        let mut out = Field::zeros(shape, [halo, 1, 0]);
        weigh(&u, &weight, &mut out)?;
        let is_inside = |at: [isize; 3]| (0..3).all(|n| (0..shape[n] as isize).contains(&at[n]));
        let expected =
            Field::from_fn(shape, [halo, 1, 0], |at| if is_inside(at) { formula(at) } else { 0.0 });
        assert!(out == expected, "{shape:?} with a halo of {halo}");
    }
    Ok(())
}

/// Two outputs are updated in place, and the third follows from one of those.
#[stencil]
fn accumulate(u: &Field<f64>, sum: &mut Field<f64>, count: &mut Field<u8>, mean: &mut Field<f32>) {
    sum += u;
    count += 1;
    mean = (0.5 * sum) as f32;
}

#[test]
fn the_ends_of_a_row_update_each_point_once() -> Result<(), Error> {
    let shape = [130, 2, 1];
    let u = Field::from_fn(shape, [0; 3], rough);
    for (start, end) in (0..17).flat_map(|start| (96..130).map(move |end| (start, end))) {
        let (mut sum, mut count) = (u.clone(), Field::zeros(shape, [0; 3]));
        let mut mean = Field::from_fn(shape, [0; 3], |_| 4.0);
        accumulate::on([start..end, 0..2, 0..1]).run(&u, &mut sum, &mut count, &mut mean)?;
        let is_in = |at: [isize; 3]| (start..end).contains(&at[0]);
        let sums = |at| if is_in(at) { 2.0 * rough(at) } else { rough(at) };
        let means = |at| if is_in(at) { rough(at) as f32 } else { 4.0 };
        assert!(sum == Field::from_fn(shape, [0; 3], sums), "{start}..{end}");
        assert!(mean == Field::from_fn(shape, [0; 3], means), "{start}..{end}");
        assert!(count == Field::from_fn(shape, [0; 3], |at| u8::from(is_in(at))), "{start}..{end}");
    }
    Ok(())
}

#[stencil]
fn tall(u: &Field<f64>, weight: &Field<f64, IJ>, out: &mut Field<f64>) {
    let mut sum = K as f64 * u;
    for n in 1..=4 {
        sum += u[J - n] - u[[I + 1, J + n]] + u[K - n] * u[K + n];
    }
    out += weight * sum;
}

#[test]
fn both_levels_of_a_pair_get_their_own_values() -> Result<(), Error> {
    assert!(tall::explain().contains("two levels at once"));
    let formula = |[i, j, k]: [isize; 3]| {
        let arm = |n| {
            rough([i, j - n, k]) - rough([i + 1, j + n, k])
                + rough([i, j, k - n]) * rough([i, j, k + n])
        };
        let sum = (1..=4).fold(k as f64 * rough([i, j, k]), |sum, n| sum + arm(n));
        rough([i, j, k]) + rough([i, j, 1]) * sum
    };
    for shape @ [columns, rows, _] in SHAPES.into_iter().chain([[77, 3, 7]]) {
        let (u, mut out) =
            (Field::from_fn(shape, [4; 3], rough), Field::from_fn(shape, [0; 3], rough));
        let weight = Field::<f64, IJ>::from_fn([columns, rows], [0; 2], |[i, j]| rough([i, j, 1]));
        tall(&u, &weight, &mut out)?;
        assert!(out == Field::from_fn(shape, [0; 3], formula), "{shape:?}");
    }
    Ok(())
}

#[stencil]
fn curvature(u: &Field<f32>, out: &mut Field<f32>) {
    out = u[K - 1] - 2.0 * u + u[K + 1];
}

#[test]
fn pairs_may_stream_and_join_their_rows() -> Result<(), Error> {
    assert!(curvature::explain().contains("two levels at once"));
    Tuning { last_cache: 0, ..Tuning::for_threads(2) }.force();
    let value = |i, j, k| rough([i, j, k]) as f32;
    let formula =
        |[i, j, k]: [isize; 3]| value(i, j, k - 1) - 2.0 * value(i, j, k) + value(i, j, k + 1);
    for shape in SHAPES {
        let u = Field::from_fn(shape, [0, 0, 1], |[i, j, k]| value(i, j, k));
        let mut out = Field::zeros(shape, [0; 3]);
        curvature(&u, &mut out)?;
        assert!(out == Field::from_fn(shape, [0; 3], formula), "{shape:?}");
    }
    Ok(())
}
