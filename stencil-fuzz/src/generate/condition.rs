//! Conditions, and the branches that they choose between.

use stencil_core::geometry::Axes;

use super::scope::{Class, Want};
use super::{Feature, Generator};
use crate::syntax::{Kind, Node, Scalar};

const COMPARISONS: [&str; 6] = ["<", "<=", ">", ">=", "==", "!="];

impl Generator {
    /// A `bool` with an operation.
    pub(super) fn test(&mut self, want: Want) -> Node {
        let inner = want.deeper();
        if let Some(region) = self.region(want.within, 1).filter(|_| self.chance(25)) {
            return region;
        }
        if let Some(mode) = self.mode().filter(|_| self.chance(30)) {
            let variant = Node::literal(self.pick(&[0.0, 1.0, 2.0]), Scalar::Mode);
            return mode.compare(self.pick(&["==", "!="]), variant);
        }
        match self.rng.u32(..20) {
            0..5 if want.depth > 0 => {
                let first = self.scalar(Scalar::BOOL, inner);
                let second =
                    self.masked(want.within, true, |this| this.scalar(Scalar::BOOL, inner));
                first.binary(self.pick(&["&&", "&&", "||", "||", "&", "|", "^", "=="]), second)
            }
            5 if want.depth > 0 => Node::new(Kind::Unary("!"), Scalar::BOOL, [self.test(inner)]),
            6 if self.has(Feature::ExactMath) => {
                let name = self.pick(&["is_nan", "is_finite", "is_infinite"]);
                let (a, b) = (self.scalar(self.real, inner), self.leaf(self.real, inner));
                Node::new(Kind::Method(name), Scalar::BOOL, [a.method("sqrt", []).binary("/", b)])
            }
            _ => {
                let ty = self.scalar_type();
                let operators =
                    if ty.is_real() && self.chance(90) { &COMPARISONS[..4] } else { &COMPARISONS };
                self.scalar(ty, inner).compare(self.pick(operators), self.leaf(ty, inner))
            }
        }
    }

    /// A condition that the sizes and switches of a call decide.
    fn region(&mut self, within: Axes, depth: u32) -> Option<Node> {
        let limit = self.variables.iter().find(|variable| variable.name == "LIMIT");
        if let Some(limit) = limit.map(|limit| limit.node()).filter(|_| self.chance(40)) {
            return Some(limit);
        }
        if let Some(known) = self.choose_class(Class::Known).filter(|_| self.chance(30)) {
            return Some(known.node().compare(self.pick(&COMPARISONS), Node::integer(1)));
        }
        let along = self.along(within).filter(|_| self.has(Feature::Regions))?;
        if depth > 0 && self.chance(30) {
            let (a, b) = (self.region(within, depth - 1)?, self.region(within, depth - 1)?);
            let joined = a.binary(self.pick(&["&&", "||"]), b);
            let is_negated = self.chance(20);
            return Some(if is_negated {
                Node::new(Kind::Unary("!"), Scalar::BOOL, [joined])
            } else {
                joined
            });
        }
        let mut bound = Node::integer(self.pick(&[0, 0, 1, 1, 2, 3]));
        if self.chance(45) {
            let operator = if self.chance(90) { "-" } else { "+" };
            bound = Node::new(Kind::Length(along), Scalar::I32, []).binary(operator, bound);
        }
        let (position, operator) =
            (Node::new(Kind::Position(along), Scalar::I32, []), self.pick(&COMPARISONS));
        Some(if self.chance(85) {
            position.compare(operator, bound)
        } else {
            bound.compare(operator, position)
        })
    }

    fn mode(&mut self) -> Option<Node> {
        let index = self.choose(|_, variable| (variable.ty == Scalar::Mode.into()).into())?;
        Some(self.variables[index].node())
    }

    /// An `if` or a `match`, if the features allow one. `branch` makes each block.
    pub(super) fn branches(
        &mut self,
        want: Want,
        needs_else: bool,
        mut branch: impl FnMut(&mut Self) -> Node,
    ) -> Option<Node> {
        let mut count = if needs_else || self.chance(50) { 2 } else { 1 };
        let optional = self.choose(|_, variable| (variable.class == Class::Optional).into());
        if let Some(index) = optional.filter(|_| self.chance(50)) {
            return Some(self.if_given(index, count == 2, branch));
        }
        let (kind, head, on_data) =
            if (self.has(Feature::Matches) || self.has(Feature::Enums)) && self.chance(40) {
                let (value, ranges) = self.scrutinee(want);
                count = ranges.len() + 1;
                (Kind::Match(ranges), value, true)
            } else if let Some(region) = self.region(want.within, 2).filter(|_| self.chance(70)) {
                (Kind::If, region, false)
            } else if self.has(Feature::Branches) {
                (Kind::If, self.scalar(Scalar::BOOL, want), true)
            } else {
                return None;
            };
        let blocks: Vec<_> =
            (0..count).map(|_| self.masked(want.within, on_data, &mut branch)).collect();
        Some(Node::new(kind, blocks[0].ty.clone(), [vec![head], blocks].concat()))
    }

    /// `if let Some(field) = field`
    pub(super) fn if_given(
        &mut self,
        index: usize,
        has_else: bool,
        mut branch: impl FnMut(&mut Self) -> Node,
    ) -> Node {
        self.variables[index].class = Class::Field;
        let mut blocks = vec![self.masked(Axes::NONE, false, &mut branch)];
        self.variables[index].class = Class::Optional;
        if has_else {
            blocks.push(self.masked(Axes::NONE, false, branch));
        }
        Node::new(Kind::IfSome(self.variables[index].name.clone()), blocks[0].ty.clone(), blocks)
    }

    fn scrutinee(&mut self, want: Want) -> (Node, Vec<[i64; 2]>) {
        if let Some(mode) = self.mode().filter(|_| self.chance(60)) {
            return (mode, self.pick(&[vec![[1, 1]], vec![[2, 2], [0, 0]]]));
        }
        let ty = self.integer_type();
        let ranges = self.pick(&[vec![[0, 0]], vec![[1, 2], [0, 0]], vec![[0, 2], [2, 3]]]);
        (self.scalar(ty, want.at_most(1)), ranges)
    }
}
