//! `reduce::sum` and its kin: one fold for each axis, in the order I, J, K.

use super::lowering::Lowering;
use super::names::{as_path, named_axes};
use super::value::{Flow, Value};
use crate::check::Uniform;
use crate::geometry::Axes;
use crate::ids::{CondId, ExprId};
use crate::oir::{Action, Expr, Literal};
use crate::scalar::{Op, ScalarType};

impl Lowering<'_> {
    pub fn reduction(&mut self, name: &syn::Ident, call: &syn::ExprCall) -> Flow<Value> {
        let (text, span) = (name.to_string(), name.span());
        let kind = text.strip_suffix("_over").unwrap_or(&text);
        let op = match kind {
            "sum" => Op::Add,
            "min" => Op::Least,
            "max" => Op::Greatest,
            "any" => Op::Or,
            "all" => Op::And,
            _ => {
                let help = "the reductions are `sum`, `min`, `max`, `any` and `all`, and each with `_over`";
                return Err(self.fail(name, format!("there is no reduction `{name}`"), help));
            }
        };
        let (axes, operand) = match (kind == text, call.args.iter().collect::<Vec<_>>().as_slice())
        {
            (true, &[operand]) => (self.stencil.axes, operand),
            (false, &[axes, operand]) => (self.reduced_axes(axes)?, operand),
            _ => {
                let help = format!(
                    "write `reduce::{kind}(e)` for the domain, or `reduce::{kind}_over(K, e)` for some axes"
                );
                return Err(self.fail(
                    call,
                    format!("these are not the arguments of `{name}`"),
                    help,
                ));
            }
        };
        if self.vertical.is_some() {
            let help =
                "reduce before the loop; to choose levels, reduce `if K < n { e } else { 0.0 }`";
            return Err(self.fail(call, "a reduction cannot stand inside a `for K` loop", help));
        }
        if !self.loops.is_empty() {
            let help = "return it from a stencil, and write the loop in a `#[stencil::program]`; \
                        along a column, carry a `Field<T, IJ>` through `forward`";
            return Err(self.fail(call, "a reduction cannot stand inside a run-time loop", help));
        }
        self.notes.uniform.push((Uniform::AroundReduction(self.context()), self.span(span)));
        let operand = (self.value(operand)?, operand.into());
        self.by_component(&[operand], |this, row| {
            let (mut id, at) = row[0];
            if let Op::Or | Op::And = op {
                let bool = this.types.known(ScalarType::Bool);
                id = this.coerce(id, bool, at)?;
            }
            this.require(id, op.requirement(), &format!("`{name}`"), span);
            Ok(this.fold(id, op, axes, name))
        })
    }

    fn reduced_axes(&mut self, expr: &syn::Expr) -> Flow<Axes> {
        let path = as_path(expr);
        let axes = path.and_then(|path| self.axis_named(path).map(Axes::from).or(named_axes(path)));
        let Some(axes) = axes else {
            return Err(self.fail(
                expr,
                "these are not axes",
                "write one of `I`, `J`, `K`, `IJ`, `IK`, `JK` and `IJK`",
            ));
        };
        axes.iter().try_for_each(|axis| self.require_axis(axis, expr))?;
        Ok(axes)
    }

    pub fn fold(&mut self, operand: ExprId, op: Op, axes: Axes, name: &syn::Ident) -> ExprId {
        let (ty, span) = (self.type_of(operand), name.span());
        let mut value = self.snapshot("reduced", operand);
        for axis in axes.iter() {
            let identity = self.add(Expr::Literal(Literal::Identity(op)), ty, span);
            let target = self.bind(&name.to_string(), identity);
            self.emit(Action::Fold { target, op, axis }, value, CondId::TRUE, span);
            value = self.locals[target].load;
        }
        value
    }
}
