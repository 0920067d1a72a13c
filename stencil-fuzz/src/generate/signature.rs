//! Whole stencils and functions, with their parameters.

use stencil_core::geometry::Axes;
use stencil_core::scalar::ScalarType;

use super::scope::{Class, Place};
use super::{Callee, Feature, Generator};
use crate::syntax::{Function, Kind, Node, Parameter, Passing, Program};
use crate::syntax::{STATE, STENCIL, Scalar, Type};

impl Generator {
    pub(super) fn program(mut self) -> Program {
        if self.uses(Feature::FewerAxes, 25) {
            self.axes = self.some_axes();
        }
        if self.uses(Feature::OpaqueTypes, 70) {
            self.real = self.pick(&[Scalar::Generic, Scalar::RealAlias]);
        } else if self.chance(20) {
            self.real = Scalar::Plain(ScalarType::F32);
        }
        while self.callees.len() < 3 && self.uses(Feature::Functions, 75) {
            self.function();
        }
        let parameters = self.parameters();
        self.declare_all(&parameters);
        self.declare_constants(true);

        let count = self.pick(&[1, 2, 3, 3, 4, 4, 5, 6, 8, 11]);
        let mut body = self.statements(count);
        body.extend(self.assign_outputs());
        if self.uses(Feature::Reductions, 70) {
            body.push(self.result());
        }
        let stencil =
            Function { name: STENCIL.into(), has_axis: false, parameters, body: Node::block(body) };
        Program {
            is_staggered: self.has(Feature::Staggered),
            functions: self.callees.into_iter().map(|callee| callee.function).collect(),
            stencil,
        }
    }

    /// At least one of the stencil's axes.
    pub(super) fn some_axes(&mut self) -> Axes {
        let some = if self.chance(50) { self.axes & Axes::IJ } else { self.subset(self.axes) };
        if some.is_empty() { self.axes } else { some }
    }

    pub(super) fn scalar_type(&mut self) -> Scalar {
        if self.uses(Feature::OpaqueTypes, 15) {
            self.pick(&[Scalar::IntegerAlias, Scalar::RealAlias, Scalar::F64])
        } else if self.uses(Feature::ManyTypes, 50) {
            Scalar::Plain(self.pick(&ScalarType::ALL))
        } else if self.chance(6) {
            Scalar::I32
        } else {
            self.real
        }
    }

    /// A scalar, a vector or a matrix.
    pub(super) fn element_type(&mut self) -> Type {
        let mut ty = Type::from(self.scalar_type());
        for percent in [40, 25] {
            if !self.uses(Feature::Vectors, percent) {
                break;
            }
            ty = Type::array(ty, self.pick(&[2, 2, 3]));
        }
        ty
    }

    fn parameters(&mut self) -> Vec<Parameter> {
        let mut parameters = Vec::new();
        for (prefix, is_mutable) in [("u", false), ("p", true)] {
            for number in 0..self.pick(&[1, 2, 2, 3]) {
                let is_plain = number == 0;
                let is_flat = !is_plain && self.uses(Feature::FewerAxes, 60);
                let axes = if is_flat { self.some_axes() } else { self.axes };
                let is_optional = !is_plain && self.uses(Feature::OptionalFields, 60);
                let ty =
                    if is_plain && !is_mutable { self.real.into() } else { self.element_type() };
                let passing = Passing::Field { axes, is_mutable, is_optional };
                parameters.push(self.parameter(prefix, ty, passing));
            }
        }
        for _ in 0..self.rng.usize(..3) {
            let ty = if self.chance(30) { Scalar::I32.into() } else { self.element_type() };
            parameters.push(self.parameter("s", ty, Passing::Value));
        }
        if self.has(Feature::Enums) {
            parameters.push(self.parameter("mode", Scalar::Mode.into(), Passing::Value));
        }
        if self.has(Feature::Tables) {
            let ty = self.scalar_type().into();
            parameters.push(self.parameter("table", ty, Passing::Table));
        }
        parameters
    }

    fn parameter(&mut self, prefix: &str, ty: Type, passing: Passing) -> Parameter {
        let fits_struct =
            matches!(passing, Passing::Value | Passing::Field { is_optional: false, .. })
                && ty.scalar() != Scalar::Generic;
        let owner = if fits_struct && self.uses(Feature::Structs, 50) { STATE } else { "" };
        Parameter { name: format!("{owner}{}", self.fresh(prefix)), ty, passing }
    }

    fn declare_all(&mut self, parameters: &[Parameter]) {
        for Parameter { name, ty, passing } in parameters {
            let (class, axes, is_mutable) = match *passing {
                Passing::Value => (Class::Value, Axes::NONE, false),
                Passing::Table => (Class::Table, Axes::NONE, false),
                Passing::Field { axes, is_mutable, is_optional } => {
                    (if is_optional { Class::Optional } else { Class::Field }, axes, is_mutable)
                }
            };
            self.declare(name, ty.clone(), class, axes).is_mutable = is_mutable;
        }
    }

    fn declare_constants(&mut self, in_stencil: bool) {
        let (has_items, has_generics) =
            (self.has(Feature::OpaqueTypes), in_stencil && self.has(Feature::ConstGenerics));
        let constants = [
            (has_items, "GRAV", Scalar::F64, Class::Value),
            (has_items, "WEIGHTS", Scalar::F64, Class::Table),
            (has_generics, "LIMIT", Scalar::BOOL, Class::Value),
            (has_generics, "R", Scalar::I32, Class::Known),
        ];
        for (is_allowed, name, ty, class) in constants {
            if is_allowed && self.chance(60) {
                self.declare(name, ty.into(), class, Axes::NONE).is_used = true;
            }
        }
    }

    fn result(&mut self) -> Node {
        let mut members = Vec::new();
        for _ in 0..self.rng.usize(1..3) {
            let (ty, want) = (self.scalar_type(), self.want(Axes::NONE, Axes::NONE));
            members.push(self.reduction(ty, want).unwrap_or_else(|| self.scalar(ty, want)));
        }
        let types = members.iter().map(|member| member.ty.clone()).collect();
        if members.len() == 1 {
            members.remove(0)
        } else {
            Node::new(Kind::Tuple, Type::Tuple(types), members)
        }
    }

    fn function(&mut self) {
        // A call names the axis, and so could not leave `T` to be inferred.
        let has_axis = self.real != Scalar::Generic && self.chance(40);
        let mut parameters = Vec::new();
        for number in 0..self.rng.usize(1..4) {
            let ty = if number == 0 { self.real.into() } else { self.element_type() };
            let as_field =
                Passing::Field { axes: Axes::IJK, is_mutable: false, is_optional: false };
            let passing = self.pick(&[as_field, Passing::Value]);
            parameters.push(Parameter { name: self.fresh("a"), ty, passing });
        }
        let mut ty = if self.chance(70) { self.real.into() } else { self.element_type() };
        if self.uses(Feature::Tuples, 40) {
            ty = Type::Tuple(vec![ty, self.element_type()]);
        }
        let shifts = if self.chance(50) { self.axes } else { self.subset(self.axes) };
        let body = self.scoped(|this| {
            let (returns, axes) = (Some(ty.clone()), this.axes);
            this.place =
                Place { returns, has_axis_parameter: has_axis, nesting: 1, ..Place::default() };
            this.declare_constants(false);
            for Parameter { name, ty, .. } in &parameters {
                this.declare(name, ty.clone(), Class::Temporary, axes).reach = shifts;
            }
            let count = this.rng.usize(..4);
            let mut body = this.statements(count);
            let want = this.want(axes, Axes::NONE);
            body.push(this.expression(&ty, want));
            Node::block(body)
        });
        let has_levels = body.descendants().iter().any(|node| match &node.kind {
            Kind::Levels(_) => true,
            Kind::Call(name, _) => {
                self.callees.iter().any(|callee| callee.has_levels && callee.function.name == *name)
            }
            _ => false,
        });
        let function = Function { name: self.fresh("g"), has_axis, parameters, body };
        self.callees.push(Callee { function, shifts, has_levels });
    }
}
