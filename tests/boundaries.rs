//! Boundary fills against their definitions, point by point.

use stencil::boundary::Sides;
use stencil::prelude::*;
use stencil::{Axes, Element};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fill {
    Periodic,
    Nearest,
    Mirror,
    Constant,
    Reflect,
    Staggered,
}

type Value = [i64; 2];

const SIGN: Value = [-1, 1];
const CONSTANT: Value = [77, -5];
const ONE_SIDED: [Fill; 5] =
    [Fill::Nearest, Fill::Mirror, Fill::Constant, Fill::Reflect, Fill::Staggered];

impl Fill {
    fn on_sides<A: Axes>(self, u: &mut FieldRef<Value, A>, sides: impl Sides) -> Result<(), Error> {
        match self {
            Self::Periodic => unreachable!(),
            Self::Nearest => boundary::nearest(u, sides),
            Self::Mirror => boundary::mirror(u, sides),
            Self::Constant => boundary::constant(u, sides, CONSTANT),
            Self::Reflect => boundary::reflect(u, sides, SIGN),
            Self::Staggered => boundary::reflect_staggered(u, sides, SIGN),
        }
    }

    /// Walks from a position to the interior, one wrap or reflection at a time.
    fn value(self, at: isize, size: isize, interior: &dyn Fn(isize) -> Value) -> Value {
        if (0..size).contains(&at) {
            return interior(at);
        }
        let from = |low, high| self.value(if at < 0 { low } else { high }, size, interior);
        let signed = |[a, b]: Value| [SIGN[0] * a, SIGN[1] * b];
        match self {
            Self::Periodic => from(at + size, at - size),
            Self::Nearest => from(0, size - 1),
            Self::Mirror => from(-1 - at, 2 * size - 1 - at),
            Self::Constant => CONSTANT,
            Self::Reflect => signed(from(-1 - at, 2 * size - 1 - at)),
            Self::Staggered => signed(from(-at, 2 * size - 2 - at)),
        }
    }
}

/// An axis, by its place among the field's own, and whether its low and high sides are filled.
type Pass = (usize, bool, bool);

fn start(position: impl IntoIterator<Item = isize>) -> Value {
    let digits = position.into_iter();
    let label = digits.fold(1, |label, along| label * 1000 + along as i64 + 20);
    [label, 3 * label]
}

fn expected<A: Axes>(fill: Fill, passes: &[Pass], shape: A::Shape, at: A::Position) -> Value {
    let Some((&(axis, low, high), earlier)) = passes.split_last() else {
        return start(at);
    };
    let before = |along| {
        let mut at = at;
        at[axis] = along;
        expected::<A>(fill, earlier, shape, at)
    };
    match if at[axis] < 0 { low } else { high } {
        true => fill.value(at[axis], shape[axis] as isize, &before),
        false => before(at[axis]),
    }
}

/// The values in the order of a view.
fn flatten<A: Axes>(u: &FieldRef<Value, A>) -> Vec<i64> {
    let (mut whole, halo) = (u.shape(), u.halo());
    let rank = whole.as_ref().len();
    (0..rank).for_each(|axis| whole[axis] += 2 * halo[axis]);
    let shifted = Field::<Value, A>::from_fn(whole, Default::default(), |mut at| {
        (0..rank).for_each(|axis| at[axis] -= halo[axis] as isize);
        u.get(at)
    });
    let component = |index| shifted.iter().map(move |value: Value| value[index]);
    component(0).chain(component(1)).collect()
}

type Call<'a, A> = dyn Fn(&mut FieldRef<Value, A>) -> Result<(), Error> + 'a;

/// Runs `call` on a field and on a view.
fn check<A: Axes>(
    (shape, halo): (A::Shape, A::Shape),
    fill: Fill,
    passes: &[Pass],
    call: &Call<A>,
) {
    let needed = match fill {
        Fill::Constant => 0,
        Fill::Staggered => 2,
        _ => 1,
    };
    let is_possible = |&(axis, ..): &Pass| halo[axis] == 0 || shape[axis] >= needed;
    let is_possible = passes.iter().all(is_possible);
    let done = if is_possible { passes } else { &[] };
    let right = Field::<Value, A>::from_fn(shape, halo, |at| expected::<A>(fill, done, shape, at));
    let right = flatten(&right);

    let case = format!("{fill:?} {passes:?} of {shape:?} with {halo:?}");
    let mut field = Field::<Value, A>::from_fn(shape, halo, start);
    let mut values = flatten(&field);
    let mut view = ViewMut::new(&mut values, shape, halo).unwrap();
    assert_eq!(call(&mut field).is_ok(), is_possible, "{case}");
    assert_eq!(call(&mut view).is_ok(), is_possible, "{case}");
    assert!(flatten(&field) == right, "a field: {case}");
    assert!(values == right, "a view: {case}");
}

fn check_axes<A: Axes>(sizes: (A::Shape, A::Shape), axes: impl Axes, places: &[usize]) {
    let passes: Vec<_> = places.iter().map(|&place| (place, true, true)).collect();
    check::<A>(sizes, Fill::Periodic, &passes, &|u| boundary::periodic(u, axes));
    for fill in ONE_SIDED {
        check::<A>(sizes, fill, &passes, &|u| fill.on_sides(u, axes));
    }
}

fn check_axis<A: Axes>(sizes: (A::Shape, A::Shape), axis: impl Axis, place: usize) {
    check_axes::<A>(sizes, axis, &[place]);
    for fill in ONE_SIDED {
        for (side, is_low) in [(axis.low(), true), (axis.high(), false)] {
            let passes = [(place, is_low, !is_low)];
            check::<A>(sizes, fill, &passes, &|u| fill.on_sides(u, side));
        }
    }
}

#[test]
fn one_axis_with_any_width_of_halo() {
    for size in 0..=5 {
        for halo in [0, 1, 2, 3, 4, 11] {
            check_axis::<I>(([size], [halo]), I, 0);
            check_axis::<J>(([size], [halo]), J, 0);
            check_axis::<K>(([size], [halo]), K, 0);
            check_axis::<IK>(([17, size], [1, halo]), K, 1);
            check_axis::<JK>(([size, 2], [halo, 1]), J, 0);
        }
    }
}

#[test]
fn two_axes_with_corners() {
    for shape in [[0, 2], [2, 0], [1, 1], [2, 3], [19, 4]] {
        for halo in [[0, 1], [1, 0], [2, 2], [5, 7]] {
            check_axes::<IJ>((shape, halo), IJ, &[0, 1]);
            check_axes::<IK>((shape, halo), IK, &[0, 1]);
            check_axes::<JK>((shape, halo), JK, &[0, 1]);
        }
    }
}

#[test]
fn three_axes_with_corners() {
    for shape in [[1, 1, 1], [2, 3, 2], [3, 0, 2], [4, 2, 1], [17, 2, 3]] {
        for halo in [[1, 1, 1], [3, 0, 2], [0, 5, 0]] {
            let sizes = (shape, halo);
            check_axis::<IJK>(sizes, I, 0);
            check_axis::<IJK>(sizes, J, 1);
            check_axis::<IJK>(sizes, K, 2);
            check_axes::<IJK>(sizes, IJ, &[0, 1]);
            check_axes::<IJK>(sizes, IK, &[0, 2]);
            check_axes::<IJK>(sizes, JK, &[1, 2]);
            check_axes::<IJK>(sizes, IJK, &[0, 1, 2]);
        }
    }
}

#[test]
fn large_halos_are_filled_in_parallel() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build();
    pool.unwrap().install(|| {
        check_axes::<IJK>(([3, 70, 41], [2, 1, 1]), IJK, &[0, 1, 2]);
        check_axes::<IJK>(([101, 3, 61], [1, 6, 1]), IJK, &[0, 1, 2]);
        check_axes::<JK>(([11003, 2], [1, 3]), JK, &[0, 1]);
    });
}

fn reflected<T: Element>(value: T, sign: T) -> T {
    let mut u = Field::<T, IJ>::from_fn([1, 1], [1, 1], |_| value);
    boundary::reflect(&mut u, IJ, sign).unwrap();
    assert_eq!(u.get([-1, 0]), u.get([0, 1]));
    u.get([-1, 0])
}

#[test]
fn every_type_has_a_sign() {
    assert_eq!(reflected(1.5_f32, -1.0), -1.5);
    assert_eq!(reflected(0.0_f64, -1.0).to_bits(), (-0.0_f64).to_bits());
    assert_eq!(reflected(i8::MIN, -1), i8::MIN);
    assert_eq!(reflected(3_u8, 1), 3);
    assert_eq!(reflected([true, true], [false, true]), [false, true]);
    let (stress, sign) = ([[1, 2], [3, 4]], [[1, -1], [-1, 1]]);
    assert_eq!(reflected(stress, sign), [[1, -2], [-3, 4]]);
}

#[test]
fn a_refusal_names_its_cause_and_writes_nothing() {
    fn fill_all<S: Space>(u: &mut Field<f64, IJ, S>) -> Result<(), Error> {
        boundary::constant(u, IJK, 1.0)
    }
    let mut u = Field::<f64, IJ>::zeros([1, 0], [1, 1]);
    let text = |result: Result<(), Error>| result.unwrap_err().to_string();
    assert_eq!(text(fill_all(&mut u)), "boundary::constant: a field over IJ has no axis K");
    assert_eq!(u[[-1, -1]], 0.0);
    assert_eq!(
        text(boundary::periodic(&mut u, IJ)),
        "boundary::periodic: filling the halo along J needs an interior of at least 1, \
         but the field's is 0"
    );
    assert_eq!(
        text(boundary::reflect_staggered(&mut u, I.low(), -1.0)),
        "boundary::reflect_staggered: filling the halo along I needs an interior of at least 2, \
         but the field's is 1"
    );
}
