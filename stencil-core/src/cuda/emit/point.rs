//! What a stage does at one point: all loads and arithmetic, then the stores, then the checks.

use std::collections::BTreeSet;

use super::Emitter;
use super::memory::lower;
use crate::cuda::program::Input;
use crate::geometry::Axis;
use crate::ids::{CondId, ExprId, StageId};
use crate::oir::{Expr, Literal, Place};
use crate::scalar::{Op, ScalarType, Value};
use crate::schedule::Check;
use crate::table::{Cond, Switch, Ty};

/// Each takes a register throughout a march.
const MOST_HOISTED: usize = 12;

pub fn value(id: ExprId) -> String {
    format!("v{}", id.0)
}

impl Emitter<'_> {
    pub fn point(&mut self, id: StageId) {
        let kernel = &self.all.kernels[id];
        self.values(&kernel.roots());
        kernel.stores.iter().for_each(|(place, stored)| self.store(place, &value(*stored)));
        kernel.checks.iter().for_each(|check| self.check(id, check));
    }

    pub fn values(&mut self, roots: &[ExprId]) {
        let mut needed = self.all.stencil().exprs.reachable(roots);
        needed.retain(|id| !self.hoisted.contains(id));
        for id in needed {
            let text = self.expr(id);
            self.line(format!("const {} {} = {text};", self.all.rewriter.ty(id), value(id)));
        }
    }

    /// Loads the elements of tables that are the same at all points of some stages, once for all.
    pub fn hoist_elements(&mut self, stages: impl Iterator<Item = StageId>) {
        let roots: Vec<_> = stages.flat_map(|id| self.all.kernels[id].roots()).collect();
        let (exprs, mut varying) = (&self.all.stencil().exprs, BTreeSet::new());
        let mut elements = exprs.reachable(&roots);
        elements.retain(|&id| {
            if matches!(exprs[id], Expr::Load(_) | Expr::Position(_) | Expr::Test(_))
                || exprs[id].operands().iter().any(|operand| varying.contains(operand))
            {
                varying.insert(id);
            }
            matches!(exprs[id], Expr::Element(..)) && !varying.contains(&id)
        });
        elements.truncate(MOST_HOISTED);
        self.values(&elements);
        self.hoisted = exprs.reachable(&elements).into_iter().collect();
    }

    fn check(&mut self, id: StageId, check: &Check) {
        let (region, fault) = (self.input(Input::Stage(id)), self.input(Input::Fault));
        let shown = self.all.stencil().sites[check.site].shown.iter();
        let shown: String =
            shown.map(|&buffer| format!(", {}", self.load(&Place::centre(buffer)))).collect();
        let point = Axis::ALL.map(|axis| self.coordinate(axis)).join(", ");
        self.block(
            format!("if ({} && {region}.checks({}, i, j, k))", value(check.fails), check.statement),
            |this| {
                this.line(format!("{fault}->report({}, {{{point}}}{shown});", check.site.0));
            },
        );
    }

    fn expr(&mut self, id: ExprId) -> String {
        let ty = self.all.rewriter.ty(id);
        match self.all.stencil().exprs[id] {
            Expr::Literal(constant) => literal(constant, ty),
            Expr::Scalar(scalar) => format!("{}.value", self.input(Input::Scalar(scalar))),
            Expr::Position(axis) => self.coordinate(axis).into(),
            Expr::Length(axis) => format!("{}.value", self.input(Input::Length(axis))),
            Expr::TableLength(table) => format!("i32({}.length)", self.input(Input::Table(table))),
            Expr::Load(place) => self.load(&place),
            Expr::Inside(buffer, axis, position) => {
                format!(
                    "{}.{}.has({})",
                    self.input(Input::Limits(buffer)),
                    lower(axis),
                    value(position)
                )
            }
            Expr::Element(table, index) => {
                format!("{}.element({})", self.input(Input::Table(table)), value(index))
            }
            Expr::Apply(op, ref operands) => apply(op, self.all.rewriter.ty(operands[0]), operands),
            Expr::Cast(operand) => format!("Cast<{ty}>({})", value(operand)),
            Expr::Select(operands) => {
                let [test, then, otherwise] = operands.map(value);
                format!("{test} ? {then} : {otherwise}")
            }
            Expr::Test(cond) => self.test(cond),
            Expr::Checked { .. } => unreachable!("a kernel lists its checks apart"),
        }
    }

    /// A static condition that is mixed with data, and so could not choose the stage's points.
    fn test(&mut self, cond: CondId) -> String {
        match self.all.stencil().conds[cond] {
            Cond::True => "true".into(),
            Cond::AtLeast { axis, bound, from_end } => {
                let length =
                    from_end.then(|| format!(" + {}.value", self.input(Input::Length(axis))));
                format!("{} >= {bound}ll{}", self.coordinate(axis), length.unwrap_or_default())
            }
            Cond::Switch(Switch::Present(field)) => {
                format!("{}.value", self.input(Input::Present(field)))
            }
            Cond::Switch(Switch::Constant(scalar)) => {
                format!("{}.value", self.input(Input::Scalar(scalar)))
            }
            Cond::Within(field, _) => {
                let point = Axis::ALL.map(|axis| self.coordinate(axis)).join(", ");
                format!("{}.has({point})", self.input(Input::Assignable(field)))
            }
            Cond::Not(inner) => format!("!({})", self.test(inner)),
            Cond::And(a, b) => format!("({}) & ({})", self.test(a), self.test(b)),
            Cond::Data(_) => unreachable!("masks have become loads"),
        }
    }
}

/// The prelude has a function for each operation, under the name of its variant.
fn apply(op: Op, ty: Ty, operands: &[ExprId]) -> String {
    let is_real = matches!(ty, Ty::Known(ty) if ty.is_real());
    let operands: Vec<_> = operands.iter().copied().map(value).collect();
    let operator = match op {
        Op::Add if is_real => " + ",
        Op::Sub if is_real => " - ",
        Op::Mul if is_real => " * ",
        Op::Div if is_real => " / ",
        Op::Lt => " < ",
        Op::Le => " <= ",
        Op::Gt => " > ",
        Op::Ge => " >= ",
        _ => return format!("{op:?}({})", operands.join(", ")),
    };
    operands.join(operator)
}

pub fn literal(literal: Literal, ty: Ty) -> String {
    let known = |ty| constant(literal.value(ty));
    match (ty, literal) {
        (Ty::Known(ty), _) => known(ty),
        (Ty::Generic(_), Literal::Real { .. }) => {
            format!("real<{ty}>({}, {})", known(ScalarType::F32), known(ScalarType::F64))
        }
        (Ty::Generic(_), Literal::Identity(_)) => format!("Cast<{ty}>({})", known(ScalarType::F64)),
        (Ty::Generic(_), Literal::Bool(value)) => format!("Cast<{ty}>({value})"),
        (Ty::Generic(_), Literal::Integer(_)) => format!("Cast<{ty}>({})", known(ScalarType::I64)),
    }
}

/// Rust prints the digits that give a normal number back; the rest are given by their bits.
fn constant(value: Value) -> String {
    let word = value.word();
    match value.ty() {
        ScalarType::F32 if value.get::<f32>().is_normal() || word == 0 => format!("{value:?}f"),
        ScalarType::F64 if value.get::<f64>().is_normal() || word == 0 => format!("{value:?}"),
        ScalarType::F32 => format!("from_bits({word:#x}u)"),
        ScalarType::F64 => format!("from_bits({word:#x}ull)"),
        ScalarType::I64 if value.get::<i64>() == i64::MIN => format!("i64({word:#x}ull)"),
        ScalarType::I64 => format!("{value}ll"),
        ScalarType::I8 | ScalarType::I16 | ScalarType::I32 | ScalarType::U8 | ScalarType::Bool => {
            value.to_string()
        }
    }
}
