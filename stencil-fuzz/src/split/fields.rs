//! Split fields whose types are known only at run time.

use fastrand::Rng;
use stencil::cluster::{Decomposition, Split};
use stencil::prelude::{Error, Field, FieldRef, I, IJ, IJK, IK, J, JK, K, Space, boundary};
use stencil::{Axis as _, RawField, Scalar};
use stencil_core::geometry::{Axes, Axis, Block, Interval};
use stencil_core::interpret::Array;
use stencil_core::scalar::{ScalarType, Value};

use crate::call::FieldArgument;
use crate::compiled::narrow;

/// The most that a stencil has. Every field has this many, so that few types are compiled.
const COMPONENTS: usize = 9;
/// A halo that most stencils can do with.
const WIDE_HALO: usize = 4;

/// All of a field, halo included: the components of each point, I fastest.
type Values = Vec<[Value; COMPONENTS]>;

/// A field of a program, with what it held when it was last gathered.
pub struct Shared {
    split: Box<dyn Erased>,
    values: Values,
    ty: ScalarType,
    axes: Axes,
    shape: [usize; 3],
    halo: [usize; 3],
}

enum Change {
    Fill {
        way: u32,
        axis: Axis,
    },
    /// Copies one point's value to another.
    Copy {
        from: [i64; 3],
        to: [i64; 3],
    },
}

/// A field of integers that have the size of the real scalars, and hold their bits.
trait Erased {
    fn raw(&self) -> RawField;
    fn values(&self, ty: ScalarType, stored: Block) -> Values;
    /// Makes the change to a gathered copy too, and tells whether the two still agree.
    fn change(&mut self, change: &Change, stored: Block) -> bool;
}

impl Shared {
    pub fn new(grid: &Decomposition, ty: ScalarType, model: &FieldArgument, is_wide: bool) -> Self {
        let FieldArgument { axes, shape, components, .. } = model;
        let least = |axis| if is_wide && axes.has(axis) && axis != Axis::K { WIDE_HALO } else { 0 };
        let halo = Axis::ALL.map(|axis| model.halo[axis].max(least(axis)));
        let (storage, extent) = (model.storage(), components[0].extent());
        let value = |at: [i64; 3], component: usize| {
            let wrapped =
                |axis: Axis| (at[axis] - storage[axis].start).rem_euclid(storage[axis].len());
            let point = Axis::ALL.map(|axis| extent[axis].start + wrapped(axis));
            components[component % components.len()]
                .get(point)
                .expect("an argument has all its values")
        };
        let make = match ty.size() {
            1 => make::<i8>,
            2 => make::<i16>,
            4 => make::<i32>,
            _ => make::<i64>,
        };
        let split = make(grid, *axes, [*shape, halo], &value);
        let mut shared = Self { split, values: Vec::new(), ty, axes: *axes, shape: *shape, halo };
        shared.gather();
        shared
    }

    pub fn raw(&self) -> RawField {
        self.split.raw()
    }

    pub fn gather(&mut self) {
        self.values = self.split.values(self.ty, self.stored());
    }

    pub fn serves(&self, ty: ScalarType, argument: &FieldArgument) -> bool {
        (self.ty, self.axes, self.shape) == (ty, argument.axes, argument.shape)
            && self.halo.iter().zip(argument.halo).all(|(&own, needed)| own >= needed)
    }

    pub fn is_like(&self, other: &Self) -> bool {
        (self.ty, self.axes, self.shape, self.halo)
            == (other.ty, other.axes, other.shape, other.halo)
    }

    /// Gives an argument this field's halo and values.
    pub fn describe(&self, argument: &mut FieldArgument, first_level: i64) {
        assert!(argument.components.len() <= COMPONENTS);
        argument.halo = self.halo;
        let mut extent = self.stored();
        extent[Axis::K] =
            extent[Axis::K].shift(if self.axes.has(Axis::K) { -first_level } else { 0 });
        for (component, array) in argument.components.iter_mut().enumerate() {
            let mut points = self.values.iter();
            *array =
                Array::from_fn(extent, |_| points.next().expect("all were gathered")[component]);
        }
    }

    pub fn fill(&mut self, rng: &mut Rng) -> Result<(), String> {
        let axes = Vec::from_iter(self.axes.iter());
        self.change(&Change::Fill { way: rng.u32(..3), axis: axes[rng.usize(..axes.len())] })
    }

    pub fn scatter(&mut self, rng: &mut Rng) -> Result<(), String> {
        let [from, to] =
            [(); 2].map(|()| self.stored().0.map(|along| rng.i64(along.start..along.end)));
        self.change(&Change::Copy { from, to })
    }

    fn change(&mut self, change: &Change) -> Result<(), String> {
        let agree = self.split.change(change, self.stored());
        self.gather();
        agree.then_some(()).ok_or("a fill or a write differs from that of one process".into())
    }

    fn stored(&self) -> Block {
        Block::from_fn(|axis| {
            Interval::new(-(self.halo[axis] as i64), (self.shape[axis] + self.halo[axis]) as i64)
        })
    }
}

fn make<T: Scalar>(
    grid: &Decomposition,
    axes: Axes,
    sizes: [[usize; 3]; 2],
    value: &(dyn Fn([i64; 3], usize) -> Value + Sync),
) -> Box<dyn Erased> {
    macro_rules! by_axes {
        ($($name:ident)*) => {
            match &*axes.to_string() {
                $(stringify!($name) => Box::new(make_over::<T, $name>(grid, sizes, value)),)*
                other => unreachable!("no field is over `{other}`"),
            }
        };
    }
    by_axes!(I J K IJ IK JK IJK)
}

fn make_over<T: Scalar, A: stencil::Axes>(
    grid: &Decomposition,
    [shape, halo]: [[usize; 3]; 2],
    value: &(dyn Fn([i64; 3], usize) -> Value + Sync),
) -> Field<[T; COMPONENTS], A, Split> {
    let field =
        grid.from_fn::<_, A, _>(narrow::<A, _, _>(shape), narrow::<A, _, _>(halo), |position| {
            let mut at = [0; 3];
            A::INDICES.iter().zip(position).for_each(|(&axis, along)| at[axis] = along as i64);
            std::array::from_fn(|component| recast(value(at, component), T::TYPE).get())
        });
    field.expect("the field is small")
}

/// The same bits as another type of the same size.
fn recast(value: Value, ty: ScalarType) -> Value {
    let bytes = &mut [0; 8][..ty.size()];
    value.to_bytes(bytes);
    Value::from_bytes(ty, bytes)
}

fn position<A: stencil::Axes>(at: [i64; 3]) -> A::Position {
    narrow::<A, _, _>(at.map(|along| along as isize))
}

impl<T: Scalar, A: stencil::Axes> Erased for Field<[T; COMPONENTS], A, Split> {
    fn raw(&self) -> RawField {
        stencil::__private::raw(self)
    }

    fn values(&self, ty: ScalarType, stored: Block) -> Values {
        let whole = self.to_host().expect("the field is small");
        stored
            .points()
            .map(|at| whole.get(position::<A>(at)).map(|bits| recast(Value::new(bits), ty)))
            .collect()
    }

    fn change(&mut self, change: &Change, stored: Block) -> bool {
        let mut expected = self.to_host().expect("the field is small");
        let succeeded = apply(self, change).is_ok() && apply(&mut expected, change).is_ok();
        let found = self.to_host().expect("the field is small");
        succeeded && stored.points().map(position::<A>).all(|at| found.get(at) == expected.get(at))
    }
}

fn apply<T: stencil::Element, A: stencil::Axes, S: Space>(
    field: &mut FieldRef<T, A, S>,
    change: &Change,
) -> Result<(), Error> {
    match *change {
        Change::Fill { way: 0, .. } => boundary::periodic(field, A::default()),
        Change::Fill { way, axis } => {
            let sides = [[I.low(), I.high()], [J.low(), J.high()], [K.low(), K.high()]];
            boundary::mirror(field, sides[axis][way as usize - 1])
        }
        Change::Copy { from, to } => {
            field.scatter(&[position::<A>(to)], &field.gather(&[position::<A>(from)])?)
        }
    }
}
