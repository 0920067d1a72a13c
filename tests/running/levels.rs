//! Loads at run-time levels, for each way that a row can be gathered.

use stencil::prelude::*;

#[stencil]
fn look_up(
    level: &Field<i32>,
    wide: &Field<f64>,
    narrow: &Field<f32>,
    byte: &Field<u8>,
    out: &mut Field<f64>,
) {
    if level >= -1 {
        let further = byte[K.at(level)] as i32;
        out = wide[[I + 1, K.at(level)]] + narrow[K.at(further)] as f64;
    }
}

const LEVELS: isize = 30;

#[test]
fn each_point_gets_its_own_level() -> Result<(), Error> {
    for (points, spread) in
        [1, 31, 32, 100, 256, 600].into_iter().flat_map(|n| [1, 5, LEVELS].map(|s| (n, s)))
    {
        let shape = [points, 2, LEVELS as usize];
        let is_skipped = |i| i % 7 == 3;
        let level_at =
            move |[i, j, k]: [isize; 3]| (i * i + j) % spread + k % (LEVELS + 1 - spread) - 1;
        let level = Field::from_fn(shape, [0; 3], |at| {
            if is_skipped(at[0]) { -99 } else { level_at(at) as i32 }
        });
        let wide = Field::from_fn(shape, [1, 0, 1], |[i, j, k]| {
            (1e3 * i as f64 + j as f64) * 1e3 + k as f64
        });
        let narrow = Field::from_fn(shape, [0; 3], |[i, _, k]| (i + k) as f32 / 1024.0);
        let byte = Field::from_fn(shape, [0, 0, 1], |[i, _, k]| ((k + 1 + i % 2) % LEVELS) as u8);
        let mut out = Field::zeros(shape, [0; 3]);
        look_up(&level, &wide, &narrow, &byte, &mut out)?;
        let expected = Field::from_fn(shape, [0; 3], |at @ [i, j, _]| {
            let further = byte[[i, j, level_at(at)]].into();
            let sum = wide[[i + 1, j, level_at(at)]] + f64::from(narrow[[i, j, further]]);
            if is_skipped(i) { 0.0 } else { sum }
        });
        assert!(
            out == expected,
            "{points} points over {spread} levels: {}",
            out.compare(&expected)?
        );
    }
    Ok(())
}

#[test]
fn a_level_beyond_the_field_is_a_fault_at_its_point() {
    let shape = [600, 1, 4];
    let level =
        Field::from_fn(shape, [0; 3], |[i, _, _]| if i == 555 { i32::MAX } else { i as i32 % 4 });
    let (wide, narrow, byte) =
        (Field::zeros(shape, [1, 0, 0]), Field::zeros(shape, [0; 3]), Field::zeros(shape, [0; 3]));
    let error =
        look_up(&level, &wide, &narrow, &byte, &mut Field::zeros(shape, [0; 3])).unwrap_err();
    assert!(error.to_string().contains("I = 555"), "{error}");
}

#[stencil::function]
fn share_at(count: i32, level: i32, is_wanted: bool) -> i32 {
    let share = 12 / count[K.at(2 * K)];
    if is_wanted { share[K.at(level)] } else { -1 }
}

#[stencil]
fn shares(count: &Field<i32>, level: &Field<i32>, out: &mut Field<i32>) {
    for K in forward(..2) {
        out = share_at(count, level, level < 2);
    }
}

#[test]
fn a_local_at_another_level_does_not_fault_in_a_branch_that_is_not_taken() {
    let count = Field::from_fn([4, 1, 4], [0; 3], |[_, _, k]| k as i32 + 1);
    let level = Field::from_fn([4, 1, 4], [0; 3], |[i, _, _]| i as i32);
    let mut out = count.zeros_like();
    shares(&count, &level, &mut out).unwrap();
    assert_eq!([0, 1, 2, 3].map(|i| out[[i, 0, 1]]), [12, 4, -1, -1]);
}
