//! Loops that take one point at a time: their messages, and the points that they assign.

use stencil::prelude::*;

#[stencil]
fn find(heights: &Field<f64>, target: &Field<f64>, level: &mut Field<i32>, most: i32) {
    assert!(target < 50.0, "before: {target}");
    let mut n = 0;
    while n < K.len() && heights[K.at(n)] < target {
        n += 1;
        assert!(n <= most, "within: {n}");
    }
    assert!(n < K.len(), "after: {target} and {n}");
    level = n;
}

#[test]
fn a_message_shows_the_values_of_the_point_that_fails() {
    assert!(find::explain().to_string().contains("one point at a time"));
    let heights = Field::from_fn([5, 2, 4], [0; 3], |[_, _, k]| k as f64);
    for (odd, most, end) in
        [(99.0, 9, "before: 99"), (9.0, 2, "within: 3"), (9.0, 9, "after: 9 and 4")]
    {
        let target =
            Field::from_fn([5, 2, 4], [0; 3], |at| if at == [3, 1, 2] { odd } else { 1.5 });
        let mut level = Field::zeros([5, 2, 4], [0; 3]);
        let fault = find(&heights, &target, &mut level, most).unwrap_err().to_string();
        assert!(fault.contains("I = 3, J = 1, K = 2") && fault.ends_with(end), "{fault}");
    }
}

/// The region has so many bands that `n` is computed on the rectangle around it.
#[rustfmt::skip]
#[stencil]
fn find_in_stripes(heights: &Field<f64>, target: &Field<f64>, level: &mut Field<i32>) {
    let mut n = 0;
    while heights[K.at(n)] < target {
        n += 1;
    }
    if J >= J.len() - 60
        && (J == 0 || J == 2 || J == 4 || J == 6 || J == 8 || J == 10 || J == 12
            || J == 14 || J == 16 || J == 18 || J == 20 || J == 22 || J == 24 || J == 26
            || J == 28 || J == 30 || J == 32 || J == 34 || J == 36 || J == 38 || J == 40
            || J == 42 || J == 44 || J == 46 || J == 48 || J == 50)
    {
        level = n;
    }
}

#[test]
fn an_output_keeps_to_a_ragged_region() -> Result<(), Error> {
    assert!(find_in_stripes::explain().to_string().contains("one point at a time"));
    let shape = [3, 54, 4];
    let heights = Field::from_fn(shape, [0; 3], |[_, _, k]| k as f64);
    let (target, mut level) = (Field::from_fn(shape, [0; 3], |_| 1.5), Field::zeros(shape, [0; 3]));
    find_in_stripes(&heights, &target, &mut level)?;
    let expected = Field::from_fn(shape, [0; 3], |[_, j, _]| 2 * i32::from(j % 2 == 0 && j <= 50));
    assert_eq!(level.to_vec(), expected.to_vec());
    Ok(())
}
