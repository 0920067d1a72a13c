//! Declarations, assignments and branches.

use stencil_core::geometry::{Axes, Axis};

use super::access::{at_level, convert, shift};
use super::scope::{Class, Variable, Want, is_subset};
use super::{Feature, Generator};
use crate::syntax::{Annotation, Kind, Node, Scalar, Type};

pub fn assign(target: Node, operator: &'static str, value: Node) -> Node {
    Node::statement(Kind::Assign(operator), [target, value])
}

pub fn bind(name: &str, is_mutable: bool, annotation: Annotation, value: Option<Node>) -> Node {
    let kind = Kind::Let { names: vec![name.into()], is_mutable, annotation };
    Node::statement(kind, Vec::from_iter(value))
}

impl Generator {
    /// About `count` statements, in the current scope.
    pub(super) fn statements(&mut self, count: usize) -> Vec<Node> {
        let mut nodes = Vec::new();
        for _ in 0..count {
            nodes.extend((0..8).find_map(|_| self.statement()).unwrap_or_default());
        }
        nodes
    }

    /// A block that ends by assigning something.
    pub(super) fn block(&mut self) -> Node {
        self.scoped(|this| {
            this.place.nesting += 1;
            let count = this.pick(&[0, 0, 1, 1, 2, 3]);
            let mut nodes = this.statements(count);
            nodes.extend(this.assignment());
            Node::block(nodes)
        })
    }

    fn statement(&mut self) -> Option<Vec<Node>> {
        let may_nest = self.place.nesting < 3;
        let one = |node: Node| vec![node];
        match self.rng.u32(..100) {
            0..22 => Some(one(self.declaration(false))),
            22..32 => Some(one(self.declaration(true))),
            32..46 => self.assignment().map(one),
            46..58 if may_nest => self.branching().map(one),
            58..64 if may_nest && self.has(Feature::Searches) => Some(self.run_time_loop(true)),
            58..76 if may_nest => self.vertical_loops(),
            76..80 if may_nest && self.has(Feature::UnrolledLoops) => Some(self.unrolled_loop()),
            80..86 if may_nest && self.has(Feature::RunTimeLoops) => {
                Some(self.run_time_loop(false))
            }
            86..90 if may_nest && self.has(Feature::LateValues) => self.late_value(),
            90..92 if self.has(Feature::Tuples) => Some(one(self.tuple_declaration())),
            92..94 if self.has(Feature::Tuples) => self.tuple_assignment().map(one),
            94..96 if self.has(Feature::Assertions) => self.assertion().map(one),
            96..100 => self.exit().map(one),
            _ => None,
        }
    }

    /// The axes and the reach of a new temporary.
    pub(super) fn temporary_shape(&mut self) -> Want {
        let within =
            if self.uses(Feature::FewerAxes, 25) { self.subset(self.axes) } else { self.axes };
        let shifted = match &self.place {
            place if place.run_time_loop.is_some() => Axes::NONE,
            place if place.in_sweep => {
                if self.chance(50) {
                    Axes::IJ
                } else {
                    Axes::NONE
                }
            }
            _ => {
                if self.chance(85) {
                    Axes::IJK
                } else {
                    Axes::NONE
                }
            }
        };
        // In a function, the arguments limit the reach.
        let arguments = self.variables.iter().find(|variable| variable.class == Class::Temporary);
        let limit = arguments
            .filter(|_| self.place.returns.is_some())
            .map_or(self.axes, |first| first.reach);
        self.want(within, shifted & limit)
    }

    pub(super) fn declare_temporary(&mut self, name: &str, ty: Type, shape: Want) -> &mut Variable {
        let variable = self.declare(name, ty, Class::Temporary, shape.within);
        variable.reach = shape.shifted;
        variable
    }

    pub(super) fn declaration(&mut self, is_mutable: bool) -> Node {
        let (ty, want) = (self.element_type(), self.temporary_shape());
        let is_constant = is_mutable && self.chance(30);
        let value = self.expression(
            &ty,
            if is_constant { Want { within: Axes::NONE, depth: 0, ..want } } else { want },
        );
        let is_field = !want.within.is_empty()
            && (is_constant || self.chance(if is_mutable { 65 } else { 5 }));
        let annotation = match is_field {
            true => Annotation::Field(ty.clone(), want.within),
            false if self.chance(10) => Annotation::Value(ty.clone()),
            false => Annotation::None,
        };
        let shadowed = self
            .choose_class(Class::Temporary)
            .filter(|old| old.name.starts_with('t') && self.chance(4));
        let name = shadowed.map_or_else(|| self.fresh("t"), |old| old.name);
        let variable = self.declare_temporary(&name, ty, want);
        (variable.is_mutable, variable.has_fixed_axes) = (is_mutable, is_field);
        bind(&name, is_mutable, annotation, Some(value))
    }

    fn tuple_declaration(&mut self) -> Node {
        let mut returned = self.callees.iter().map(|callee| &callee.function.body.ty);
        let types = match returned.rfind(|ty| matches!(ty, Type::Tuple(_))) {
            Some(Type::Tuple(types)) => types.clone(),
            _ => vec![self.element_type(), self.element_type()],
        };
        let want = self.temporary_shape();
        let value = self.expression(&Type::Tuple(types.clone()), want);
        let names: Vec<_> = types.iter().map(|_| self.fresh("t")).collect();
        for (name, ty) in names.iter().zip(types) {
            self.declare_temporary(name, ty, want);
        }
        Node::statement(
            Kind::Let { names, is_mutable: false, annotation: Annotation::None },
            [value],
        )
    }

    /// `let t;`, and statements that assign it everywhere.
    fn late_value(&mut self) -> Option<Vec<Node>> {
        let (name, ty, want) = (self.fresh("t"), self.element_type(), self.temporary_shape());
        if want.within == self.axes && self.may_hold_levels() && self.chance(60) {
            return self.column_by_sections(&name, ty, want);
        }
        let target = Node::name(&name, ty.clone());
        let branches = self.branches(want, true, |this| {
            Node::block([assign(target.clone(), "", this.expression(&ty, want))])
        })?;
        self.declare_temporary(&name, ty, want);
        Some(vec![bind(&name, false, Annotation::None, None), branches])
    }

    fn target(&mut self) -> Option<usize> {
        self.choose(|this, variable| match this.room(variable) {
            None => 0,
            // A parameter's value would be lost unread.
            Some(_) if variable.was_assigned && !variable.is_used => 1,
            Some(_) => 3,
        })
    }

    fn assignment(&mut self) -> Option<Node> {
        let index = self.target()?;
        Some(self.assignment_to(index))
    }

    /// What a value for a variable must satisfy.
    fn want_for(&mut self, variable: &Variable) -> Want {
        let shifted = match variable.class {
            Class::Temporary if self.place.in_sweep => variable.reach - Axes::K,
            Class::Temporary => variable.reach,
            _ => Axes::NONE,
        };
        self.want(self.room(variable).unwrap_or(variable.axes), shifted)
    }

    pub(super) fn assignment_to(&mut self, index: usize) -> Node {
        let variable = self.variables[index].clone();
        let want = self.want_for(&variable);
        let mut target = variable.node();
        let has_levels = variable.axes.has(Axis::K) && variable.frozen != Axes::IJK;
        let is_carried = self.place.in_sweep && has_levels && variable.reach.has(Axis::K);
        if is_carried && self.uses(Feature::OffsetStores, 40) {
            let [below, above] = self.place.margins;
            target = match self.rng.i64(-below..=above) {
                0 if self.has(Feature::RunTimePositions) => {
                    shift(target, vec![self.run_time_move(Axis::K, want)])
                }
                0 => target,
                by => at_level(target, by),
            };
        }
        while matches!(target.ty, Type::Array(..)) && self.chance(40) {
            target = self.component(target, want);
        }
        let mut value = self.expression(&target.ty, want);
        let ty = target.ty.scalar();
        if is_carried
            && value.ty == variable.ty
            && ty != Scalar::BOOL
            && !variable.is_column_only
            && self.chance(50)
        {
            value = value.binary("-", at_level(variable.node(), self.pick(&[-1, -1, 1, 1, -2, 2])));
        }
        let is_update =
            self.chance(if variable.was_assigned && !variable.is_used { 70 } else { 20 });
        let operator = match ty {
            _ if !is_update => "",
            Scalar::BOOL if target.ty == ty.into() => self.pick(&["^", "|", "&"]),
            Scalar::BOOL => "",
            _ => self.pick(&["+", "+", "-", "*"]),
        };
        (self.variables[index].was_assigned, self.variables[index].is_used) = (true, false);
        assign(target, operator, value)
    }

    fn tuple_assignment(&mut self) -> Option<Node> {
        let (first, second) = (self.target()?, self.target()?);
        let targets = [first, second].map(|index| self.variables[index].clone());
        let values = targets.each_ref().map(|variable| {
            let want = self.want_for(variable);
            self.expression(&variable.ty, want)
        });
        let ty = Type::Tuple(targets.iter().map(|variable| variable.ty.clone()).collect());
        let targets = Node::new(Kind::Tuple, ty.clone(), targets.map(|variable| variable.node()));
        (first != second).then(|| assign(targets, "", Node::new(Kind::Tuple, ty, values)))
    }

    fn branching(&mut self) -> Option<Node> {
        let within = match self.rng.u32(..10) {
            0..3 => self.axes & Axes::IJ,
            3 => self.subset(self.axes),
            _ => self.axes,
        };
        let want = self.want(within, Axes::NONE);
        self.branches(want, false, Self::block)
    }

    fn assertion(&mut self) -> Option<Node> {
        let want = self.want(self.axes, Axes::NONE);
        let value = self.scalar(self.real, want);
        let limit = if self.uses(Feature::Faults, 50) { 4.0 } else { 1e9 };
        let fails = value.clone().compare(">", Node::literal(limit, self.real));
        let mut children = vec![Node::new(Kind::Unary("!"), Scalar::BOOL, [fails])];
        children.extend(self.chance(50).then_some(value));
        let assertion = Node::statement(Kind::Assert { is_debug: self.chance(25) }, children);
        self.place.returns.is_none().then_some(assertion)
    }

    /// `if .. { break; }` and its kin.
    pub(super) fn exit(&mut self) -> Option<Node> {
        let (within, exit) = match (self.place.run_time_loop, self.place.returns.clone()) {
            (Some(axes), _) if self.place.can_break && is_subset(self.place.mask_axes(0), axes) => {
                (axes, Node::statement(self.pick(&[Kind::Break, Kind::Break, Kind::Continue]), []))
            }
            (None, Some(ty)) if ty != Type::Unit && !self.place.in_levels => {
                let want = self.want(self.axes, Axes::NONE);
                (self.axes, Node::statement(Kind::Return, [self.expression(&ty, want)]))
            }
            _ => return None,
        };
        let want = self.want(within, Axes::NONE);
        let test = self.scalar(Scalar::BOOL, want);
        self.place.masks.push(within);
        self.place.in_data_branch = true;
        Some(Node::statement(Kind::If, [test, Node::block([exit])]))
    }

    /// Assigns the outputs that nothing has assigned, and makes them depend on every temporary.
    pub(super) fn assign_outputs(&mut self) -> Vec<Node> {
        let mut nodes = Vec::new();
        for index in 0..self.variables.len() {
            let Variable { class, is_mutable, was_assigned, .. } = self.variables[index];
            match class {
                _ if !is_mutable || was_assigned => {}
                Class::Field => nodes.push(self.assignment_to(index)),
                Class::Optional => {
                    nodes.push(
                        self.if_given(index, false, |this| {
                            Node::block([this.assignment_to(index)])
                        }),
                    );
                }
                _ => {}
            }
        }
        let is_output = |variable: &Variable| variable.class == Class::Field && variable.is_mutable;
        while let Some(unused) =
            self.choose(|_, v| (v.class == Class::Temporary && !v.is_used).into())
            && let Some(output) =
                self.choose(|this, v| (is_output(v) && v.axes == this.axes).into())
        {
            let want = Want { within: self.axes, shifted: Axes::NONE, depth: 0 };
            let (target, value) = (self.variables[output].node(), self.read(unused, want));
            let (target, value) =
                (self.down_to_scalar(target, want), self.down_to_scalar(value, want));
            let ty = target.ty.scalar();
            nodes.push(assign(
                target,
                if ty == Scalar::BOOL { "^" } else { "+" },
                convert(value, ty),
            ));
        }
        nodes
    }
}
