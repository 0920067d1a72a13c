//! Random calls of a stencil: awkward sizes, and halos no wider than the call needs.

use fastrand::Rng;
use stencil_core::demand::Demand;
use stencil_core::geometry::{Axes, Axis, Block, Interval};
use stencil_core::interpret::Array;
use stencil_core::scalar::{ScalarType, Value};

use crate::call::{Call, FieldArgument, Instance};
use crate::case::Case;
use crate::syntax::{MODES, Passing, Scalar};

/// The lengths to choose from along each axis, and the most points in all.
pub struct Sizes {
    pub(crate) lengths: [&'static [i64]; 3],
    pub(crate) most_points: i64,
}

impl Sizes {
    pub const TINY: Self =
        Self { lengths: [&[1, 2, 3, 4, 5], &[1, 2, 3, 4], &[1, 2, 3, 4, 5, 6]], most_points: 60 };
    /// For tiles of a few points.
    pub const SMALL: Self = Self {
        lengths: [
            &[1, 2, 3, 4, 5, 7, 9, 17, 33],
            &[1, 2, 3, 4, 5, 7, 11],
            &[1, 2, 3, 4, 5, 6, 7, 10],
        ],
        most_points: 600,
    };
    /// Around the widths of vectors and of tiles.
    pub const AWKWARD: Self = Self {
        lengths: [
            &[1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 129, 257, 515],
            &[1, 2, 3, 4, 5, 7, 8, 9, 17, 33],
            &[1, 2, 3, 4, 5, 6, 9, 17],
        ],
        most_points: 2500,
    };

    fn choose(&self, axes: Axes, rng: &mut Rng) -> [i64; 3] {
        loop {
            let mut along = |axis: Axis| rng.choice(self.lengths[axis]).filter(|_| axes.has(axis));
            let lengths = Axis::ALL.map(|axis| along(axis).copied().unwrap_or(1));
            if lengths.iter().product::<i64>() <= self.most_points {
                return lengths;
            }
        }
    }
}

/// A call that is mostly valid, and sometimes must be refused.
pub fn sample(case: &Case, instance: Instance, sizes: &Sizes, rng: &mut Rng) -> Call {
    let grid = sizes.choose(case.stencil.axes, rng);
    let mut call = Call {
        instance,
        lengths: grid,
        domain: Block(grid.map(|length| Interval::new(0, length))),
        first_level: None,
        fields: Default::default(),
        values: Default::default(),
        must_be_refused: false,
    };
    if rng.u32(..100) < 30 {
        name_domain(&mut call, case.stencil.axes, rng);
    }
    choose_shapes(case, &mut call, grid, rng);
    fit_halos(case, &mut call, rng);
    fill(case, &mut call, rng);
    call
}

fn name_domain(call: &mut Call, axes: Axes, rng: &mut Rng) {
    for axis in axes.iter() {
        let (start, end) = (rng.i64(-2..=2), call.lengths[axis] + rng.i64(-2..=2));
        if start < end || start == end && rng.u32(..4) == 0 {
            call.domain[axis] = Interval::new(start, end);
        }
    }
    let levels = call.domain[Axis::K];
    call.first_level = Some(levels.start);
    call.lengths[Axis::K] = levels.len();
    call.domain[Axis::K] = levels.shift(-levels.start);
}

/// The axes along which an assigned field that is given fixes the grid.
fn fixed_axes(case: &Case, call: &Call) -> Axes {
    let assigned = call.fields.iter().filter(|(name, _)| case.is_assigned(name));
    assigned.fold(Axes::NONE, |axes, (_, field)| axes | field.axes)
}

fn choose_shapes(case: &Case, call: &mut Call, grid: [i64; 3], rng: &mut Rng) {
    let mut parameters = case.signature.parameters.clone();
    rng.shuffle(&mut parameters);
    let mut covered = Axes::NONE;
    for parameter in parameters {
        let Passing::Field { axes, is_optional, .. } = parameter.passing else { continue };
        if is_optional && (axes - covered).is_empty() && rng.bool() {
            continue;
        }
        covered |= case.field(&parameter.name).map_or(Axes::NONE, |_| axes);
        let (is_assigned, fixed) = (case.is_assigned(&parameter.name), fixed_axes(case, call));
        let mut field = FieldArgument {
            axes,
            shape: [1; 3],
            halo: [0; 3],
            shorter: Axes::NONE,
            components: Vec::new(),
        };
        for axis in axes.iter() {
            let may_differ = fixed.has(axis) && grid[axis] > 1;
            let difference = match rng.u32(..8) {
                0..4 if may_differ && is_assigned && case.stencil.staggered => -1,
                0 if may_differ && !is_assigned => -1,
                1 if may_differ && !is_assigned => 1,
                _ => 0,
            };
            field.shape[axis] = (grid[axis] + difference) as usize;
            if is_assigned && difference < 0 {
                field.shorter |= axis.into();
            }
        }
        call.fields.insert(parameter.name, field);
    }
}

fn fit_halos(case: &Case, call: &mut Call, rng: &mut Rng) {
    let geometry = case.geometry(call);
    let demand = Demand::new(&case.footprint, &geometry);
    let boundaries = demand.boundaries(&case.footprint, &geometry);
    call.must_be_refused =
        demand.unassigned.is_some() || demand.stray_store(&case.footprint, &call.domain).is_some();

    let (fixed, is_empty) = (fixed_axes(case, call), call.domain.is_empty());
    for (name, field) in &mut call.fields {
        let Some((id, declared)) = case.field(name) else { continue };
        for axis in field.axes.iter() {
            let mut needed = boundaries[id][axis];
            if declared.assigned && !is_empty {
                let mut own = call.domain[axis];
                own.end -= i64::from(field.shorter.has(axis));
                needed = needed.hull(own);
            }
            if needed.is_empty() {
                continue;
            }
            needed = needed.shift(call.first_level.filter(|_| axis == Axis::K).unwrap_or(0));
            // With `on`, an input's storage can end exactly at both ends of what is needed.
            if call.first_level.is_some() && !declared.assigned && fixed.has(axis) && rng.bool() {
                field.shape[axis] = (needed.end + needed.start.min(0)).max(1) as usize;
            }
            let halo = (-needed.start).max(needed.end - field.shape[axis] as i64).max(0);
            let is_starved = halo > 0 && rng.u32(..300) == 0;
            field.halo[axis] = halo as usize - usize::from(is_starved);
            call.must_be_refused |= is_starved;
        }
    }
}

fn fill(case: &Case, call: &mut Call, rng: &mut Rng) {
    let has_special_values = rng.u32(..10) == 0;
    let (real, first_level) = (call.instance.real, call.first_level.unwrap_or(0));
    for parameter in &case.signature.parameters {
        let (ty, mut count) = (parameter.ty.scalar(), parameter.ty.scalars().len());
        if parameter.passing == Passing::Table {
            count = rng.usize(1..6);
        }
        let mut value = || random_value(ty, real, has_special_values, rng);
        if let Some(field) = call.fields.get_mut(&parameter.name) {
            let mut extent = field.storage();
            if field.axes.has(Axis::K) {
                extent[Axis::K] = extent[Axis::K].shift(-first_level);
            }
            field.components = (0..count).map(|_| Array::from_fn(extent, |_| value())).collect();
        } else if matches!(parameter.passing, Passing::Value | Passing::Table) {
            call.values.insert(parameter.name.clone(), (0..count).map(|_| value()).collect());
        }
    }
}

fn random_value(ty: Scalar, real: ScalarType, may_be_special: bool, rng: &mut Rng) -> Value {
    const SPECIAL: [f64; 8] = [0.0, -0.0, 1.0, 1e-40, 1e-310, 1e30, f64::NEG_INFINITY, f64::NAN];
    let number = match ty {
        Scalar::Mode => rng.usize(..MODES.len()) as f64,
        Scalar::BOOL => f64::from(rng.bool()),
        _ if may_be_special && rng.u32(..8) == 0 => SPECIAL[rng.usize(..SPECIAL.len())],
        _ if ty.is_real() => rng.f64() * 7.0 - 3.0,
        _ => f64::from(rng.i32(-3..6)),
    };
    Value::new(number).cast(ty.resolve(real))
}
