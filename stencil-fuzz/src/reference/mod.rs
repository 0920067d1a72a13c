//! The meaning of a syntax tree, worked out with no help from the compiler.
//!
//! The oracle starts from OIR, so it cannot see a mistake of the front end. This can. It has no
//! notion of where a value is needed: it computes every expression on one box around the domain,
//! and a value is missing if it comes from outside a field or the box, or from a failed check.

mod expression;
mod statement;

use std::collections::BTreeMap;
use std::rc::Rc;

use stencil_core::geometry::{Axes, Axis, Block, Interval};
use stencil_core::interpret::Array;
use stencil_core::scalar::{ScalarType, Value};

use crate::call::{Call, Outcome};
use crate::syntax::{GRAV, Program, RADIUS, WEIGHTS};

/// How far the box reaches beyond the domain. A wider one is tried if a value is missing.
const MARGINS: [i64; 4] = [2, 7, 20, 40];

/// Describes how an outcome differs from what the stencil means.
pub fn check(program: &Program, call: &Call, outcome: &Outcome) -> Result<(), String> {
    if call.must_be_refused || call.domain.is_empty() {
        return Ok(());
    }
    for margin in MARGINS {
        let mut machine = Machine::new(program, call, margin);
        match (machine.run(), outcome) {
            (None, Outcome::Fault(_)) => return Ok(()),
            (Some(_), Outcome::Fault(_)) if machine.may_fault => return Ok(()),
            (Some(_), Outcome::Fault(fault))
                if machine.may_replay && fault.contains("along K is outside `t") =>
            {
                return Ok(());
            }
            (Some(expected), _) => return outcome.compare(&expected),
            (None, _) => {}
        }
    }
    Err("a missed fault, or a read outside a field".into())
}

/// A scalar, or none, at each point of the box.
type Plane = Rc<[Option<Value>]>;

/// The scalars of a value of any type.
type Planes = Vec<Plane>;

/// Masks and declarations are numbered in the order in which they are made. An assignment is masked
/// by the masks that are younger than its target.
type Age = usize;

struct Variable {
    name: String,
    planes: Planes,
    /// Those that were declared, or else all.
    axes: Axes,
    age: Age,
    /// For a field parameter, where it may be assigned.
    limits: Option<Block>,
}

struct Mask {
    holds: Plane,
    age: Age,
}

/// A `break`, `continue` or `return`, which masks all that follows it.
struct Exit {
    mask: Mask,
    leaves: Leaves,
}

enum Leaves {
    Round,
    Loop,
    Function(Planes),
}

struct Machine<'a> {
    program: &'a Program,
    call: &'a Call,
    axes: Axes,
    extent: Block,
    points: Rc<[[i64; 3]]>,
    variables: Vec<Variable>,
    masks: Vec<Mask>,
    exits: Vec<Exit>,
    age: Age,
    /// The age of the innermost loop or function.
    exit_from: Age,
    /// The level of the sweep that is running.
    level: Option<i64>,
    /// Whether the enclosing `for K` has a run-time bound.
    has_run_time_bound: bool,
    /// What the axis parameter of the running function stands for.
    axis: Axis,
    /// Whether a check fails at a point where it might be needed.
    may_fault: bool,
    must_fault: bool,
    /// Whether a sweep reads at a run-time level, which may make offsets on temporaries such too.
    may_replay: bool,
}

impl<'a> Machine<'a> {
    fn new(program: &'a Program, call: &'a Call, margin: i64) -> Self {
        let around = Block([Interval::new(-margin, margin + 1); 3]);
        let mut extent = call.domain.widen(&around);
        let mut axes = Axes::NONE;
        for field in call.fields.values() {
            axes |= field.axes;
            for axis in field.axes.iter() {
                extent[axis] = extent[axis].hull(field.components[0].extent()[axis]);
            }
        }
        let extent = extent.project(axes);
        Self {
            program,
            call,
            axes,
            extent,
            points: extent.points().collect(),
            variables: Vec::new(),
            masks: Vec::new(),
            exits: Vec::new(),
            age: 0,
            exit_from: 0,
            level: None,
            has_run_time_bound: false,
            axis: Axis::I,
            may_fault: false,
            must_fault: false,
            may_replay: false,
        }
    }

    /// What the call gives, unless something that it needs is missing.
    fn run(&mut self) -> Option<Outcome> {
        self.declare_arguments();
        let returned = self.evaluate(&self.program.stencil.body);
        let corner = self.index(self.call.domain.0.map(|along| along.start))?;
        let results = returned.iter().map(|plane| plane[corner]).collect::<Option<_>>()?;
        let mut fields = BTreeMap::new();
        for (name, field) in &self.call.fields {
            let planes = self.variable(name).planes.iter().zip(&field.components);
            let arrays = planes.map(|(plane, old)| self.to_array(plane, field.axes, old));
            fields.insert(name.clone(), arrays.collect::<Option<_>>()?);
        }
        (!self.must_fault).then_some(Outcome::Done { fields, results })
    }

    fn declare_arguments(&mut self) {
        let call = self.call;
        for (name, field) in &call.fields {
            let on_field = |point: [i64; 3]| {
                Axis::ALL.map(|axis| point[axis] * i64::from(field.axes.has(axis)))
            };
            let planes =
                field.components.iter().map(|array| self.plane(|_, at| array.get(on_field(at))));
            let mut limits = call.domain;
            field.shorter.iter().for_each(|axis| limits[axis].end -= 1);
            let variable = self.declare(name, planes.collect(), field.axes);
            variable.limits = Some(limits);
        }
        let constants = [
            ("GRAV", vec![Value::new(GRAV)]),
            ("WEIGHTS", WEIGHTS.map(Value::new).into()),
            ("LIMIT", vec![Value::new(call.instance.limit)]),
            ("R", vec![Value::new(RADIUS as i32)]),
        ];
        let values = call.values.iter().map(|(name, values)| (name.as_str(), values.clone()));
        for (name, values) in values.chain(constants) {
            self.declare(
                name,
                values.into_iter().map(|value| self.uniform(value)).collect(),
                Axes::IJK,
            );
        }
    }

    fn to_array(&self, plane: &Plane, axes: Axes, model: &Array) -> Option<Array> {
        let mut array = model.clone();
        for point in model.extent().points() {
            *array.slot(point)? = Some(plane[self.index(self.standing_for(point, axes))?]?);
        }
        Some(array)
    }

    /// The point of the box that decides the value at `point` of something that has only `axes`.
    fn standing_for(&self, point: [i64; 3], axes: Axes) -> [i64; 3] {
        Axis::ALL.map(|axis| match self.level {
            _ if axes.has(axis) => point[axis],
            Some(level) if axis == Axis::K => level,
            _ => self.call.domain[axis].start,
        })
    }

    fn index(&self, point: [i64; 3]) -> Option<usize> {
        Axis::ALL.into_iter().rev().try_fold(0, |outer, axis| {
            let (along, at) = (self.extent[axis], point[axis]);
            along.has(at).then(|| outer * along.len() as usize + (at - along.start) as usize)
        })
    }

    fn plane(&self, mut value: impl FnMut(usize, [i64; 3]) -> Option<Value>) -> Plane {
        self.points.iter().enumerate().map(|(index, &point)| value(index, point)).collect()
    }

    fn uniform(&self, value: Value) -> Plane {
        self.plane(|_, _| Some(value))
    }

    fn next_age(&mut self) -> Age {
        self.age += 1;
        self.age
    }

    fn declare(&mut self, name: &str, planes: Planes, axes: Axes) -> &mut Variable {
        let age = self.next_age();
        self.variables.push_mut(Variable { name: name.into(), planes, axes, age, limits: None })
    }

    fn find(&self, name: &str) -> usize {
        let found = self.variables.iter().rposition(|variable| variable.name == name);
        found.expect("the stencil compiles")
    }

    fn variable(&self, name: &str) -> &Variable {
        &self.variables[self.find(name)]
    }

    /// Runs `run` under a condition.
    fn masked<T>(&mut self, holds: Plane, run: impl FnOnce(&mut Self) -> T) -> T {
        let age = self.next_age();
        self.masks.push(Mask { holds, age });
        let result = run(self);
        self.masks.pop();
        result
    }

    /// Where all masks hold that are younger than `age`.
    fn mask_since(&self, age: Age) -> Plane {
        self.all_since(age, self.exits.iter())
    }

    /// The same, counting only these exits.
    fn all_since<'e>(&'e self, age: Age, exits: impl Iterator<Item = &'e Exit>) -> Plane {
        let masks = self.masks.iter().chain(exits.map(|exit| &exit.mask));
        let younger = masks.filter(|mask| mask.age > age);
        younger.fold(self.uniform(Value::new(true)), |all, mask| and(&all, &mask.holds))
    }

    /// Notes a check, which fails at the indices of which `fails` holds.
    fn check(&mut self, fails: impl Fn(usize) -> bool) {
        let context = self.mask_since(0);
        self.may_fault |=
            (0..context.len()).any(|at| truth(context[at]) == Some(true) && fails(at));
    }
}

fn truth(value: Option<Value>) -> Option<bool> {
    value.map(Value::get)
}

fn integer(value: Option<Value>) -> Option<i64> {
    value.map(|value| value.cast(ScalarType::I64).get())
}

fn and(a: &Plane, b: &Plane) -> Plane {
    let both = |(&a, &b)| {
        if truth(a) == Some(false) || truth(b) == Some(false) {
            Some(Value::new(false))
        } else {
            a.and(b)
        }
    };
    a.iter().zip(b.iter()).map(both).collect()
}

fn not(plane: &Plane) -> Plane {
    plane.iter().map(|&value| Some(Value::new(!truth(value)?))).collect()
}

fn select(test: &Plane, a: &Planes, b: &Planes) -> Planes {
    let choose = |(a, b): (&Plane, &Plane)| {
        (0..test.len()).map(|at| if truth(test[at])? { a[at] } else { b[at] }).collect()
    };
    a.iter().zip(b).map(choose).collect()
}
