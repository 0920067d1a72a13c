//! Copies, comparisons, parts, sources and receivers.

use stencil::prelude::*;

fn numbered(halo: [usize; 3]) -> Field<i32> {
    Field::from_fn([40, 3, 2], halo, |[i, j, k]| (i + 100 * j + 1000 * k) as i32)
}

#[test]
fn a_copy_covers_the_halo_that_both_have() {
    let mut target = Field::zeros([40, 3, 2], [2, 0, 1]);
    target.fill(7);
    target.copy_from(&numbered([1, 1, 1])).unwrap();
    assert_eq!(target, numbered([0; 3]));
    assert_eq!((target[[-1, 0, -1]], target[[-2, 0, 0]]), (-1001, 7));

    let error = target.copy_from(&Field::zeros([3, 40, 2], [0; 3])).unwrap_err();
    assert_eq!(error.to_string(), "copy_from: the shapes [40, 3, 2] and [3, 40, 2] differ");
}

#[test]
fn a_slice_is_a_field_of_its_own() {
    let mut u = numbered([1, 1, 0]);
    let copy = u.slice([0..2, 1..3, 1..2], [1, 1, 0]).to_field();
    assert_eq!(copy.to_vec(), [1100, 1101, 1200, 1201]);
    assert_eq!(copy[[-1, 2, 0]], 1299);

    u.slice_mut([5..7, 0..1, 0..2], [0; 3]).fill(-5);
    assert_eq!(u.compare(&numbered([0; 3])).unwrap().differing, 4);

    boundary::periodic(&mut u.slice_mut([10..13, 0..3, 0..2], [1, 0, 0]), I).unwrap();
    assert_eq!([8, 9, 13, 14].map(|i| u[[i, 1, 0]]), [108, 112, 110, 114]);
    assert_eq!(u.slice([41..41, 0..3, 0..2], [0; 3]).rows().len(), 0);
}

#[test]
#[should_panic(expected = "cannot slice J in 0..3 with a halo of 2")]
fn a_slice_stays_in_the_field() {
    numbered([1, 1, 0]).slice([0..1, 0..3, 0..1], [0, 2, 0]);
}

#[test]
#[should_panic(expected = "level 2 is outside")]
fn a_level_stays_in_the_field() {
    numbered([1, 1, 0]).level(2);
}

#[test]
#[should_panic(expected = "no component 1 in a field of 1")]
fn a_component_exists() {
    numbered([0; 3]).component(1);
}

#[test]
fn parts_of_matrix_fields_keep_their_components() {
    let value = |[i, j, k]: [isize; 3]| [[i as i32, j as i32], [k as i32, 9]];
    let mut m = Field::from_fn([40, 3, 2], [1, 1, 1], value);
    assert_eq!(m.level(-1).get([40, 2]), [[40, 2], [-1, 9]]);
    assert_eq!(m.level(1).component(2).to_vec(), [1; 120]);
    m.level_mut(0).component_mut(3).fill(4);
    assert_eq!([0, 1].map(|k| m.get([-1, 3, k])[1][1]), [4, 9]);
}

#[test]
fn rows_run_along_the_first_axis() {
    let u = numbered([2, 1, 1]);
    assert_eq!(u.rows().collect::<Vec<_>>().concat(), u.to_vec());
    let mut wall = Field::<u8, JK>::zeros([2, 3], [1, 1]);
    wall.rows_mut().zip(1..).for_each(|(row, k)| row.fill(k));
    assert_eq!(wall.to_vec(), [1, 1, 2, 2, 3, 3]);
}

#[test]
fn a_comparison_misses_nothing() {
    let line = |values: &[f64]| Field::<f64, I>::from_slice(values, [values.len()], [0]).unwrap();
    let with_nan = line(&[0.0, f64::NAN, 9.0]);
    let comparison = with_nan.compare(&line(&[5.0, 0.0, 0.0])).unwrap();
    assert!(comparison.max.is_nan() && comparison.rms.is_nan());
    assert_eq!(comparison.worst.unwrap().0, [1]);
    assert!(with_nan.compare(&with_nan).unwrap().max.is_nan());

    let infinite = line(&[f64::INFINITY]);
    assert_eq!(infinite.compare(&infinite).unwrap().to_string(), "no point differs");
    assert_eq!(line(&[1e-200]).compare(&line(&[0.0])).unwrap().rms, 1e-200);
    assert!(infinite.compare(&with_nan).is_err());

    let large = |value| Field::<i64, K>::from_fn([1], [0], move |_| value);
    assert_eq!(large(i64::MAX).compare(&large(i64::MAX - 1)).unwrap().max, 1.0);
}

#[test]
fn sources_add_in_order_and_receivers_read() {
    fn run<S: Space>() -> Result<Vec<[f64; 2]>, Error> {
        let mut u = Field::<[f64; 2], IK>::zeros([4, 4], [1, 0]).to_space::<S>()?;
        u.scatter(&[[1, 2], [1, 2]], &[[5.0, 5.0], [1.0, 1.0]])?;
        let values = [[1e20, 1.0], [3.0, 4.0], [-1e20, 1.0]];
        u.scatter_add(&[[1, 2], [-1, 0], [1, 2]], &values)?;
        assert_eq!(u.to_host()?.get([-1, 0]), [3.0, 4.0]);
        u.gather(&[[1, 2], [2, 1]])
    }
    assert_eq!(run::<Host>().unwrap(), [[0.0, 3.0], [0.0, 0.0]]);
}

#[test]
fn a_bad_list_writes_nothing() {
    let mut u = Field::<i32, I>::zeros([4], [0]);
    let error = u.scatter_add(&[[0], [4]], &[1, 1]).unwrap_err().to_string();
    assert!(error.starts_with("scatter_add: position [4] is outside"), "{error}");
    assert!(u.scatter(&[[0]], &[1, 1]).is_err());
    assert!(u.gather(&[[-1]]).is_err());
    assert_eq!(u.to_vec(), [0; 4]);
}
