//! `ndarray`'s arrays as fields, and fields as arrays.

use ndarray::{Array2, Array3, ArrayView3, Axis as ArrayAxis, ShapeBuilder, Slice, s};
use stencil::{Indexing, prelude::*};

fn numbered(shape: impl ShapeBuilder<Dim = ndarray::Ix3>) -> Array3<i32> {
    Array3::from_shape_fn(shape, |(a, b, c)| (100 * a + 10 * b + c) as i32)
}

fn assert_holds(field: &FieldRef<i32>, array: ArrayView3<i32>, indexing: Indexing) {
    assert_eq!(field.positions().len(), array.len());
    for ((a, b, c), &value) in array.indexed_iter() {
        let position = if indexing == Indexing::Ijk { [a, b, c] } else { [c, b, a] };
        assert_eq!(field[position.map(|at| at as isize)], value);
    }
    assert_eq!(field.as_array(indexing), array);
}

#[test]
fn the_two_usual_layouts_are_borrowed() {
    for (array, indexing) in
        [(numbered((4, 5, 6)), Indexing::Kji), (numbered((4, 5, 6).f()), Indexing::Ijk)]
    {
        for part in [array.view(), array.slice(s![1..3, 1..5, 2..5]), array.slice(s![.., ..;2, ..])]
        {
            let view = View::from_array(part, indexing, [0; 3]).unwrap();
            assert_holds(&view, part, indexing);
            assert_eq!(view.as_array(indexing).as_ptr(), part.as_ptr());
        }
    }
}

#[test]
fn every_layout_is_read_rightly_or_refused() {
    let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    let shapes = [(4, 4, 4), (1, 4, 4), (4, 1, 4), (4, 4, 1), (1, 1, 4), (4, 0, 4)];
    for (array, order) in
        shapes.into_iter().flat_map(|shape| orders.map(|order| (numbered(shape), order)))
    {
        for (axis, step) in (0..3).flat_map(|axis| [1, 2, -1].map(|step| (axis, step))) {
            let mut part = array.view().permuted_axes(order);
            part.slice_axis_inplace(ArrayAxis(axis), Slice::new(0, None, step));
            for indexing in [Indexing::Ijk, Indexing::Kji] {
                assert_holds(&Field::from_array(&part, indexing, [1; 3]).unwrap(), part, indexing);
                match View::from_array(part, indexing, [0; 3]) {
                    Ok(view) => assert_holds(&view.to_field(), part, indexing),
                    Err(error) => {
                        assert!(error.to_string().contains("Field::from_array"), "{error}")
                    }
                }
            }
        }
    }
}

#[test]
fn a_broadcast_a_wrong_rank_and_a_wide_halo_are_refused() {
    let plane = Array2::<f64>::zeros((3, 4));
    let broadcast = plane.broadcast((2, 3, 4)).unwrap();
    assert!(View::<f64>::from_array(broadcast, Indexing::Kji, [0; 3]).is_err());
    let error = View::<f64>::from_array(plane.view(), Indexing::Kji, [0; 3]).unwrap_err();
    assert!(error.to_string().contains("a field over IJK needs 3 dimensions"));
    let error = View::<f64, IK>::from_array(plane.view(), Indexing::Kji, [2, 2]).unwrap_err();
    assert!(error.to_string().contains("3 points along K"), "{error}");
}

#[test]
fn writes_stay_within_the_borrowed_box() {
    let mut array = Array2::<u8>::zeros((5, 6));
    let part = array.slice_mut(s![1..4, 1..5]);
    let mut view = ViewMut::<u8, IJ>::from_array(part, Indexing::Kji, [1, 1]).unwrap();
    view.fill(1);
    view.as_array_mut(Indexing::Ijk)[[1, 0]] = 50;
    assert_eq!((array.sum(), array[[2, 3]]), (61, 50));
}
