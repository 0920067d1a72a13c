//! Expressions of a given type.

use stencil_core::geometry::Axes;

use super::access::{convert, shift};
use super::scope::Want;
use super::{Feature, Generator};
use crate::syntax::{Along, Kind, Move, Node, Scalar, Type};

/// Methods of reals without arguments.
const EXACT: &[&str] = &[
    "abs",
    "signum",
    "recip",
    "sqrt",
    "exp",
    "ln",
    "floor",
    "ceil",
    "trunc",
    "fract",
    "round",
    "round_ties_even",
];
const INEXACT: &[&str] = &[
    "cbrt", "exp2", "exp_m1", "ln_1p", "log2", "log10", "sin", "cos", "tan", "asin", "acos",
    "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc", "gamma",
];

impl Generator {
    pub(super) fn expression(&mut self, ty: &Type, want: Want) -> Node {
        match ty {
            Type::Unit => Node::block([]),
            Type::Scalar(scalar) => self.scalar(*scalar, want),
            Type::Array(element, length) => {
                self.compound(ty, want).unwrap_or_else(|| self.array(element, *length, want))
            }
            Type::Tuple(members) => self.compound(ty, want).unwrap_or_else(|| {
                let members = members.iter().map(|member| self.expression(member, want));
                Node::new(Kind::Tuple, ty.clone(), members.collect::<Vec<_>>())
            }),
        }
    }

    pub(super) fn scalar(&mut self, ty: Scalar, want: Want) -> Node {
        if want.depth == 0 || self.chance(8) {
            return self.leaf(ty, want);
        }
        if let Some(compound) = self.compound(&ty.into(), want) {
            return compound;
        }
        if self.uses(Feature::Reductions, 15)
            && let Some(reduction) = self.reduction(ty, want)
        {
            return reduction;
        }
        if self.uses(Feature::ManyTypes, 12) {
            let from = self.scalar_type();
            return convert(self.scalar(from, want.deeper()), ty);
        }
        match ty {
            Scalar::BOOL => self.test(want),
            _ if self.uses(Feature::Vectors, 12) => self.contraction(ty, want.deeper()),
            _ if ty.is_real() => self.real_operation(ty, want.deeper()),
            _ => self.integer_operation(ty, want.deeper()),
        }
    }

    pub(super) fn integer_type(&mut self) -> Scalar {
        Some(self.scalar_type()).filter(|ty| ty.is_integer()).unwrap_or(Scalar::I32)
    }

    /// Sometimes, one of the forms that a value of any type can take.
    fn compound(&mut self, ty: &Type, want: Want) -> Option<Node> {
        let inner = want.deeper();
        match self.rng.u32(..100) {
            _ if want.depth == 0 => None,
            0..14 => self.branches(inner, true, |this| this.value_block(ty, inner)),
            14..21 if !matches!(ty, Type::Tuple(_)) && self.place.run_time_loop.is_none() => {
                let moves = self.offsets(want.within);
                let along = |(step, _): &(_, _)| match step {
                    Move::By(Along::Axis(axis)) => Axes::from(*axis),
                    _ => self.axes,
                };
                let shifted = moves.iter().map(along).fold(want.shifted, |all, one| all | one);
                Some(shift(self.expression(ty, Want { shifted, ..inner }), moves))
            }
            21..23 => Some(self.value_block(ty, inner)),
            23..60 => self.call(ty, inner),
            _ => None,
        }
    }

    /// A block with a value, which assigns only its own variables.
    fn value_block(&mut self, ty: &Type, want: Want) -> Node {
        let outer: Vec<bool> =
            self.variables.iter().map(|variable| variable.is_assignable).collect();
        self.variables.iter_mut().for_each(|variable| variable.is_assignable = false);
        let block = self.scoped(|this| {
            (this.place.can_break, this.place.returns) =
                (false, this.place.returns.as_ref().map(|_| Type::Unit));
            this.place.nesting += 2;
            let count =
                if this.place.nesting < 5 && this.chance(20) { this.rng.usize(1..3) } else { 0 };
            let mut nodes = this.statements(count);
            nodes.push(this.expression(ty, want));
            Node::block(nodes)
        });
        for (variable, was_assignable) in self.variables.iter_mut().zip(outer) {
            variable.is_assignable = was_assignable;
        }
        block
    }

    fn call(&mut self, ty: &Type, want: Want) -> Option<Node> {
        let fitting = self.callees.iter().filter(|callee| {
            callee.function.body.ty == *ty
                && want.within == self.axes
                && (!callee.has_levels || self.may_hold_levels())
                && (self.place.run_time_loop.is_none() || callee.shifts.is_empty())
        });
        let callee = self.rng.choice(fitting.collect::<Vec<_>>())?.clone();
        let along = self.along(self.axes).filter(|_| callee.function.has_axis);
        let want = Want { shifted: want.shifted | callee.shifts, ..want.at_most(1) };
        let parameters = callee.function.parameters.iter();
        let arguments: Vec<_> =
            parameters.map(|parameter| self.expression(&parameter.ty, want)).collect();
        Some(Node::new(Kind::Call(callee.function.name, along), ty.clone(), arguments))
    }

    pub(super) fn reduction(&mut self, ty: Scalar, want: Want) -> Option<Node> {
        if !self.place.mask_axes(0).is_empty() || self.place.returns.is_some() {
            return None;
        }
        let name = match ty {
            Scalar::BOOL => self.pick(&["any", "all"]),
            _ => self.pick(&["sum", "sum", "min", "max"]),
        };
        let named = (!want.within.is_empty() && self.chance(70)).then(|| self.some_axes());
        let reduced = named.unwrap_or(self.axes);
        let inner = Want {
            within: want.within | reduced,
            shifted: want.shifted - reduced,
            ..want.deeper()
        };
        Some(Node::new(Kind::Reduce(name, named), ty, [self.scalar(ty, inner)]))
    }

    fn real_operation(&mut self, ty: Scalar, want: Want) -> Node {
        let a = self.scalar(ty, want);
        if self.uses(Feature::InexactMath, 20) {
            return match self.rng.u32(..8) {
                0 => a.method(self.pick(&["hypot", "atan2"]), [self.scalar(ty, want)]),
                _ => self.apply_within_range(a, INEXACT),
            };
        }
        if !self.uses(Feature::ExactMath, 35) {
            let operator = self.pick(&["+", "+", "+", "-", "-", "-", "*", "*"]);
            return a.binary(operator, self.scalar(ty, want));
        }
        let (b, small) = (self.scalar(ty, want), want.at_most(0));
        match self.rng.u32(..16) {
            0..3 => a.method(self.pick(&["min", "max"]), [b]),
            3..5 => a.binary("/", b),
            5 => a.binary("%", b),
            6 => a.method("rem_euclid", [b]),
            7 => a.method(self.pick(&["clamp", "mul_add"]), [b, self.leaf(ty, small)]),
            // The sign of a NaN is unspecified.
            8 => a.method("copysign", [b.method("max", [Node::literal(-3.0, ty)])]),
            9 => a.method("abs", []).method("powf", [b]),
            10 => a.method("powi", [self.scalar(Scalar::I32, small)]),
            11 => a.method("powi", [Node::integer(self.rng.i64(-2..5))]),
            12 => Node::new(Kind::Unary("-"), ty, [a]).binary("+", b),
            _ => self.apply_within_range(a, EXACT).binary("-", b),
        }
    }

    /// Applies one of some methods, mostly so that it gives a number: NaNs hide mistakes.
    fn apply_within_range(&mut self, value: Node, names: &[&'static str]) -> Node {
        let name = self.pick(names);
        let one = Node::literal(1.0, value.ty.scalar());
        let argument = match name {
            _ if self.chance(10) => value,
            "sqrt" | "ln" | "ln_1p" | "log2" | "log10" => value.method("abs", []),
            "asin" | "acos" | "atanh" => value.method("fract", []),
            "acosh" => value.method("abs", []).binary("+", one),
            _ => value,
        };
        argument.method(name, [])
    }

    fn integer_operation(&mut self, ty: Scalar, want: Want) -> Node {
        let (a, b) = (self.scalar(ty, want), self.scalar(ty, want));
        match self.rng.u32(..20) {
            0..2 => a.binary(self.pick(&["&", "|", "^"]), b),
            2 => a.binary(self.pick(&["<<", ">>"]), b.binary("&", Node::literal(3.0, ty))),
            3..5 => a.method(self.pick(&["min", "max"]), [b]),
            5 => a.method("pow", [Node::integer(self.rng.i64(0..4))]),
            6 => Node::new(Kind::Unary("!"), ty, [a]).binary("+", b),
            7 if !ty.is_unsigned() => Node::new(Kind::Unary("-"), ty, [a]).binary("^", b),
            8 if !ty.is_unsigned() => a.method(self.pick(&["abs", "signum"]), []).binary("-", b),
            9..12 if self.may_check(want) => self.division(a, b),
            _ => a.binary(self.pick(&["+", "-", "*"]), b),
        }
    }

    fn division(&mut self, a: Node, divisor: Node) -> Node {
        let (ty, operator) = (a.ty.scalar(), self.pick(&["/", "%"]));
        if divisor.as_literal().is_none() && self.uses(Feature::Faults, 20) {
            return a.binary(operator, divisor);
        }
        if divisor.as_literal().is_some() || self.chance(50) {
            return a.binary(operator, divisor.binary("|", Node::literal(1.0, ty)));
        }
        let guard = divisor.clone().compare("!=", Node::literal(0.0, ty));
        Node::new(Kind::If, ty, [guard, a.binary(operator, divisor), self.literal(ty)])
    }

    /// A scalar made of vectors.
    fn contraction(&mut self, ty: Scalar, want: Want) -> Node {
        let vector = Type::array(ty, self.pick(&[2, 3]));
        let a = self.expression(&vector, want);
        match self.rng.u32(..3) {
            0 => Node::new(Kind::Method("sum"), ty, [a]),
            1 => Node::new(Kind::Method("dot"), ty, [a, self.expression(&vector, want)]),
            _ => self.component(a, want),
        }
    }

    fn array(&mut self, element: &Type, length: usize, want: Want) -> Node {
        let (ty, scalar, inner) =
            (Type::array(element.clone(), length), element.scalar(), want.deeper());
        if want.depth > 0 && scalar != Scalar::BOOL && self.chance(70) {
            return self.array_operation(element, length, inner);
        }
        if let Some(index) =
            self.readable(want, |found| (*found == ty).into()).filter(|_| self.chance(85))
        {
            return self.read(index, want);
        }
        if self.chance(25) {
            return Node::new(Kind::Splat, ty, [self.expression(element, inner)]);
        }
        let components = (0..length).map(|_| self.expression(element, inner.at_most(0)));
        Node::new(Kind::Array, ty, components.collect::<Vec<_>>())
    }

    fn array_operation(&mut self, element: &Type, length: usize, want: Want) -> Node {
        let (ty, scalar) = (Type::array(element.clone(), length), element.scalar());
        let operator = self.pick(&["+", "-", "*"]);
        match (self.rng.u32(..8), element) {
            (0, _) => {
                let matrix =
                    self.expression(&Type::array(Type::array(scalar, 2), length), want.at_most(1));
                let other = self.expression(&Type::array(element.clone(), 2), want.at_most(1));
                Node::new(Kind::Method("dot"), ty, [matrix, other])
            }
            (1, Type::Array(_, columns)) => {
                let transposed = Type::array(Type::array(scalar, length), *columns);
                Node::new(Kind::Method("t"), ty, [self.expression(&transposed, want)])
            }
            (2, _) => self.expression(&ty, want).binary(operator, self.scalar(scalar, want)),
            (3, _) => {
                let operands = [self.scalar(scalar, want), self.expression(&ty, want)];
                Node::new(Kind::Binary(operator), ty, operands)
            }
            (4, _) => self.expression(&ty, want).method("max", [self.expression(&ty, want)]),
            (5, _) if scalar.is_real() => self.expression(&ty, want).method("abs", []),
            _ => self.expression(&ty, want).binary(operator, self.expression(&ty, want)),
        }
    }
}
