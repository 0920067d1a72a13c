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

const LANES: &str = "8 points at once";

#[stencil]
fn interpolate<T: Real>(
    heights: &Field<T>,
    target: &Field<T>,
    q: &Field<f32>,
    out: &mut Field<f32>,
    steps: &mut Field<i8>,
) {
    let mut n = 0;
    while heights[K + n + 1] < target {
        n += 1;
    }
    while heights[K + n] > target {
        n -= 1;
    }
    out = q[K + n] - q[[I + 1, K + n + 1]];
    steps = n as i8;
}

const COLUMNS: [usize; 3] = [53, 3, 4];

/// Level `k` is at height `k`, and each point looks for the height `k + steps + 0.5`.
fn interpolate_by<T: Real + From<f32>>(
    halos: [usize; 2],
    steps: impl Fn([isize; 3]) -> isize + Sync,
) -> Result<(), Error> {
    let heights = Field::from_fn(COLUMNS, [1, 0, halos[0]], |[_, _, k]| T::from(k as f32));
    let target = Field::from_fn(COLUMNS, [0; 3], |at| T::from((at[2] + steps(at)) as f32 + 0.5));
    let value = |[i, j, k]: [isize; 3]| ((i + 7 * j + 1) * (k * k + k + 3)) as f32;
    let q = Field::from_fn(COLUMNS, [1, 0, halos[1]], value);
    let (mut out, mut taken) = (Field::zeros(COLUMNS, [0; 3]), Field::zeros(COLUMNS, [0; 3]));
    interpolate(&heights, &target, &q, &mut out, &mut taken)?;
    let expected = Field::from_fn(COLUMNS, [0; 3], |at @ [i, j, k]| {
        value([i, j, k + steps(at)]) - value([i + 1, j, k + steps(at) + 1])
    });
    assert_eq!(out.to_vec(), expected.to_vec());
    assert_eq!(taken.to_vec(), Field::from_fn(COLUMNS, [0; 3], |at| steps(at) as i8).to_vec());
    Ok(())
}

#[test]
fn neighbours_search_together() -> Result<(), Error> {
    assert!(interpolate::explain().contains(LANES));
    for (spread, middle) in [(1, 0), (1, 20), (5, -2), (5, -30), (23, -11), (90, -45)] {
        let steps = |[i, j, k]: [isize; 3]| middle + (i * i + 5 * j + k) % spread;
        interpolate_by::<f64>([50, 50], steps)?;
        interpolate_by::<f32>([50, 50], steps)?;
        interpolate_by::<f64>([50, 51], steps)?;
    }
    Ok(())
}

#[test]
fn one_of_the_neighbours_leaves_its_column() {
    for (i, far) in [(0, 9), (21, 9), (31, -9), (50, -9)] {
        let steps = |at: [isize; 3]| if at == [i, 1, 2] { far } else { at[0] % 3 - 1 };
        let fault = interpolate_by::<f64>([3, 3], steps).unwrap_err().to_string();
        assert!(fault.contains(&format!("I = {i}, J = 1, K = 2")), "{fault}");
    }
}

#[test]
fn levels_that_differ_by_constants_are_found_up_to_the_ends_of_a_column() -> Result<(), Error> {
    #[stencil]
    fn sweep(target: &Field<f64>, q: &Field<f64>, out: &mut Field<f64>) {
        let mut level: Field<i32, IJ> = 0;
        for K in forward(..) {
            while level + 1 < K.len() && q[K.at(1 + level)] <= target {
                level += 1;
            }
            let below = if level > 1 { q[K.at(level - 2)] } else { 0.5 };
            out = q[K.at(level)] * below + q[K.at(K.len() - 1 - level)];
        }
    }
    assert!(sweep::explain().contains(LANES));
    let (shape, top) = ([45, 30, 20], 19);
    let level = |[i, j, k]: [isize; 3]| (k + i * i % (j + 1) - 3).clamp(0, top);
    let target = Field::from_fn(shape, [0; 3], |at| level(at) as f64 + 0.5);
    let (q, mut out) =
        (Field::from_fn(shape, [0; 3], |[.., k]| k as f64), Field::zeros(shape, [0; 3]));
    sweep(&target, &q, &mut out)?;
    let formula = |n: isize| n as f64 * if n > 1 { (n - 2) as f64 } else { 0.5 } + (top - n) as f64;
    assert_eq!(out.to_vec(), Field::from_fn(shape, [0; 3], |at| formula(level(at))).to_vec());
    Ok(())
}

#[test]
fn a_level_that_wraps_around_is_found() -> Result<(), Error> {
    #[stencil]
    fn follow(marks: &Field<i32>, out: &mut Field<i32>) {
        let mut n: i8 = 124;
        while marks[K.at(n as i32 + 128)] == 0 {
            n += 1;
        }
        out = marks[K.at(n as i32 + 128)];
    }
    assert!(follow::explain().contains(LANES));
    let shape = [32, 1, 256];
    let marked = |i: isize| (253 + i % 6) % 256;
    let marks =
        Field::from_fn(shape, [0; 3], |[i, _, k]| if k == marked(i) { k as i32 + 1 } else { 0 });
    let mut out = Field::zeros(shape, [0; 3]);
    follow(&marks, &mut out)?;
    assert_eq!(
        out.to_vec(),
        Field::from_fn(shape, [0; 3], |[i, ..]| marked(i) as i32 + 1).to_vec()
    );
    Ok(())
}

#[test]
fn a_search_in_a_table_has_no_lanes() {
    #[stencil]
    fn classify(u: &Field<f64>, bins: &[f64], class: &mut Field<i32>) {
        let mut n = 0;
        while bins[n] < u {
            n += 1;
        }
        class = n;
    }
    let explanation = classify::explain();
    assert!(explanation.contains("one point at a time") && !explanation.contains(LANES));
}
