//! Reads of variables: offsets, run-time positions, components and tables.

use stencil_core::geometry::{Axes, Axis};

use super::scope::{Class, Variable, Want, is_subset};
use super::{Feature, Generator};
use crate::syntax::{Along, Kind, Move, Node, Scalar, Type};

pub fn position(axis: Axis) -> Node {
    Node::new(Kind::Position(Along::Axis(axis)), Scalar::I32, [])
}

pub fn length(axis: Axis) -> Node {
    Node::new(Kind::Length(Along::Axis(axis)), Scalar::I32, [])
}

pub fn shift(value: Node, moves: Vec<(Move, Node)>) -> Node {
    if moves.is_empty() {
        return value;
    }
    let (ty, mut children) = (value.ty.clone(), vec![value]);
    let (moves, amounts): (_, Vec<_>) = moves.into_iter().unzip();
    children.extend(amounts);
    Node::new(Kind::Shift(moves), ty, children)
}

/// `value[K + by]`
pub fn at_level(value: Node, by: i64) -> Node {
    shift(value, vec![(Move::By(Along::Axis(Axis::K)), Node::integer(by))])
}

pub fn convert(value: Node, to: Scalar) -> Node {
    match value.ty.scalar() {
        from if from == to => value,
        from if to == Scalar::BOOL => value.compare(">", Node::literal(1.0, from)),
        Scalar::BOOL if to.is_real() => convert(convert(value, Scalar::I32), to),
        _ => Node::new(Kind::Cast, to, [value]),
    }
}

impl Generator {
    /// A variable that an expression may read, of which `weight` gives more than 0.
    pub(super) fn readable(&mut self, want: Want, weight: impl Fn(&Type) -> u32) -> Option<usize> {
        self.choose(|this, variable| {
            let appeal = match variable.class {
                Class::Field if variable.is_mutable && !this.has(Feature::InPlace) => 0,
                Class::Temporary if !variable.is_used => 24,
                Class::Field | Class::Temporary => 4,
                Class::Value | Class::Known => 1,
                Class::Optional | Class::Table | Class::KnownTable => 0,
            };
            let fits = is_subset(variable.axes, want.within)
                && is_subset(want.shifted & variable.axes, variable.reach)
                && variable.ty.scalar() != Scalar::Mode;
            if fits { appeal * weight(&variable.ty) } else { 0 }
        })
    }

    /// A scalar without operations.
    pub(super) fn leaf(&mut self, ty: Scalar, want: Want) -> Node {
        let special = match self.rng.u32(..100) {
            0..7 => return self.literal(ty),
            7..10 => self.coordinate(want),
            10..24 if self.has(Feature::Tables) || self.has(Feature::OpaqueTypes) => {
                self.element(want)
            }
            24..42 if self.has(Feature::RunTimePositions) => self.at_run_time_position(want),
            _ => None,
        };
        let read = special.or_else(|| {
            let index = self.readable(want, |found| if found.scalar() == ty { 3 } else { 1 })?;
            Some(self.read(index, want))
        });
        match read {
            Some(read) => convert(self.down_to_scalar(read, want), ty),
            None => self.literal(ty),
        }
    }

    pub(super) fn literal(&mut self, ty: Scalar) -> Node {
        let value = match ty {
            Scalar::BOOL => self.pick(&[0.0, 1.0]),
            _ if ty.is_real() => self.pick(&[0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 0.1, -0.75, 1.5, 3.0]),
            _ if ty.is_unsigned() => self.pick(&[0.0, 1.0, 2.0, 3.0, 200.0]),
            _ => self.pick(&[0.0, 1.0, 1.0, -1.0, 2.0, -2.0, 3.0, 7.0, 100.0]),
        };
        Node::literal(value, ty)
    }

    fn coordinate(&mut self, want: Want) -> Option<Node> {
        if self.chance(25) {
            return self.pick_axis(self.axes).map(length);
        }
        let along = self.along(want.within)?;
        Some(Node::new(Kind::Position(along), Scalar::I32, []))
    }

    /// One of some axes, perhaps through the axis parameter.
    pub(super) fn along(&mut self, axes: Axes) -> Option<Along> {
        if self.place.has_axis_parameter && axes == self.axes && self.chance(50) {
            return Some(Along::Parameter);
        }
        self.pick_axis(axes).map(Along::Axis)
    }

    /// A variable, perhaps at a fixed offset.
    pub(super) fn read(&mut self, index: usize, want: Want) -> Node {
        self.variables[index].is_used = true;
        let variable = self.variables[index].clone();
        let mut free = (variable.axes & variable.reach) - variable.frozen;
        if variable.is_column_only {
            free = free - Axes::K;
            let [below, above] = self.place.margins;
            let by = self.rng.i64(-below..=above);
            if by != 0 && is_subset(want.shifted, Axes::IJ) && is_subset(variable.frozen, Axes::IJ)
            {
                return at_level(variable.node(), by);
            }
        }
        let moves = if self.chance(60) { self.offsets(free) } else { Vec::new() };
        shift(variable.node(), moves)
    }

    /// Known offsets along some of `axes`.
    pub(super) fn offsets(&mut self, axes: Axes) -> Vec<(Move, Node)> {
        let chosen = match self.along(axes) {
            Some(Along::Parameter) => vec![Along::Parameter],
            Some(Along::Axis(first)) => {
                let others = if self.chance(30) { self.subset(axes) } else { Axes::NONE };
                (others | first.into()).iter().map(Along::Axis).collect()
            }
            None => Vec::new(),
        };
        chosen.into_iter().map(|along| (Move::By(along), self.known())).collect()
    }

    /// A small known integer.
    pub(super) fn known(&mut self) -> Node {
        if let Some(variable) = self.choose_class(Class::Known).filter(|_| self.chance(50)) {
            return match self.rng.u32(..5) {
                0 => Node::integer(1).binary("-", variable.node()),
                1 => Node::new(Kind::Unary("-"), Scalar::I32, [variable.node()]),
                _ => variable.node(),
            };
        }
        if let Some(table) = self.choose_class(Class::KnownTable).filter(|_| self.chance(50)) {
            let index = Node::integer(self.rng.i64(0..3));
            return Node::new(Kind::Element(table.name), Scalar::I32, [index]);
        }
        Node::integer(self.pick(&[-1, -1, -1, -1, 1, 1, 1, 1, -2, 2, 2, -3]))
    }

    /// A run-time index, which lies in `0..length` unless it is meant to fault.
    pub(super) fn index_below(&mut self, length: Node, want: Want) -> Node {
        let index = self.scalar(Scalar::I32, want.at_most(2).deeper());
        if self.uses(Feature::Faults, 15) {
            index
        } else if self.chance(50) {
            index.method("rem_euclid", [length])
        } else {
            index.method("clamp", [Node::integer(0), length.binary("-", Node::integer(1))])
        }
    }

    /// A run-time position along an axis, within the grid.
    pub(super) fn run_time_move(&mut self, axis: Axis, want: Want) -> (Move, Node) {
        let along = Along::Axis(axis);
        if axis == Axis::K && want.within.has(axis) && self.chance(40) {
            let level = position(axis).binary("+", self.scalar(Scalar::I32, want.at_most(0)));
            let last = length(axis).binary("-", Node::integer(1));
            let level = level.method("clamp", [Node::integer(0), last]);
            return (Move::By(along), level.binary("-", position(axis)));
        }
        let to = match self.rng.u32(..5) {
            0 => Node::integer(0),
            1 => length(axis).binary("-", Node::integer(1)),
            _ => self.index_below(length(axis), want),
        };
        let is_narrowed = to.as_literal().is_none() && self.uses(Feature::ManyTypes, 30);
        let ty = if is_narrowed { self.integer_type() } else { Scalar::I32 };
        (Move::To(along), convert(to, ty))
    }

    pub(super) fn at_run_time_position(&mut self, want: Want) -> Option<Node> {
        let movable = |variable: &Variable| match variable.class {
            Class::Field if !variable.is_mutable => variable.axes,
            Class::Field | Class::Temporary => {
                (variable.axes & variable.reach & Axes::K) - variable.frozen
            }
            _ => Axes::NONE,
        };
        let index = self.choose(|_, variable| {
            let fits = is_subset(variable.axes - movable(variable), want.within)
                && is_subset(want.shifted & variable.axes, variable.reach);
            (fits && !movable(variable).is_empty()).into()
        });
        let index = index.filter(|_| self.may_check(want))?;
        self.variables[index].is_used = true;
        let variable = self.variables[index].clone();
        let levels = movable(&variable) & Axes::K;
        let chosen = if !levels.is_empty() && self.chance(60) {
            levels
        } else {
            self.subset(movable(&variable))
        };
        let at = chosen | (variable.axes - want.within);
        let mut moves: Vec<_> = at.iter().map(|axis| self.run_time_move(axis, want)).collect();
        if self.chance(30) {
            moves.extend(self.offsets((variable.axes & variable.reach) - variable.frozen - at));
        }
        Some(shift(variable.node(), moves))
    }

    fn element(&mut self, want: Want) -> Option<Node> {
        let table = self.choose_class(Class::Table).filter(|_| self.may_check(want))?;
        let length = Node::new(Kind::TableLength(table.name.clone()), Scalar::I32, []);
        let index = self.index_below(length, want);
        Some(Node::new(Kind::Element(table.name), table.ty, [index]))
    }

    /// A component of an array. Any other value stays as it is.
    pub(super) fn component(&mut self, array: Node, want: Want) -> Node {
        let Type::Array(element, length) = array.ty.clone() else { return array };
        let index = if self.uses(Feature::RunTimePositions, 30) && self.may_check(want) {
            // An index that starts with an axis would be an offset.
            Node::integer(0).binary("+", self.index_below(Node::integer(length as i64), want))
        } else {
            Node::integer(self.rng.i64(0..length as i64))
        };
        Node::new(Kind::Component, *element, [array, index])
    }

    pub(super) fn down_to_scalar(&mut self, value: Node, want: Want) -> Node {
        let row = self.component(value, want);
        self.component(row, want)
    }
}
