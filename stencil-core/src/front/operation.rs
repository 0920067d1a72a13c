//! Typed operations on scalars, and the values of those whose operands are known.

use proc_macro2::Span;
use quote::ToTokens;

use super::lowering::Lowering;
use super::types::{Agreement, Reason};
use super::value::{Flow, Tree, Value};
use crate::check::Hazard;
use crate::ids::{ExprId, TypeId};
use crate::oir::{Expr, Literal};
use crate::scalar::{self, Op, Requirement, ScalarType};
use crate::table::Ty;

/// Syntax to blame: all of it in our own errors, and one token in rustc's.
#[derive(Clone, Copy)]
pub struct At<'a>(pub &'a dyn ToTokens, pub Span);

impl<'a> From<&'a syn::Expr> for At<'a> {
    fn from(expr: &'a syn::Expr) -> Self {
        Self(expr, super::names::span_of(expr))
    }
}

impl Lowering<'_> {
    pub fn integer(&mut self, value: i128, ty: TypeId, span: Span) -> ExprId {
        let id = self.add(Expr::Literal(Literal::Integer(value as i64)), ty, span);
        self.known.insert(id, value);
        id
    }

    pub fn wide_integer(&mut self, value: i128, span: Span) -> ExprId {
        let ty = self.types.known(ScalarType::I64);
        self.integer(value, ty, span)
    }

    pub fn boolean(&mut self, value: bool, span: Span) -> ExprId {
        let id = self.add_typed(Expr::Literal(Literal::Bool(value)), ScalarType::Bool, span);
        self.known.insert(id, value.into());
        id
    }

    /// The value of a known integer or condition, for a decision that rests on it.
    pub fn known_value(&mut self, id: ExprId) -> Option<i128> {
        let value = *self.known.get(&id)?;
        // Where a type was still open, the value was worked out as if nothing wraps.
        for part in self.stencil.exprs.reachable(&[id]) {
            if let Some(&value) = self.known.get(&part).filter(|v| !(0..=127).contains(*v)) {
                let site = self.site(self.stencil.exprs.span(part));
                self.types.require(
                    self.type_of(part),
                    Requirement::Scalar,
                    Reason::Known(value),
                    site,
                );
            }
        }
        Some(value)
    }

    /// Requires a type of a scalar. `user` names what needs it.
    pub fn require(&mut self, id: ExprId, requirement: Requirement, user: &str, span: Span) {
        let site = self.site(span);
        self.types.require(self.type_of(id), requirement, Reason::Use(user.into()), site);
    }

    /// A scalar that must have a type already.
    pub fn coerce(&mut self, id: ExprId, ty: TypeId, at: At<'_>) -> Flow<ExprId> {
        match self.types.unify(ty, self.type_of(id), self.site(at.1)) {
            Agreement::Same => Ok(id),
            Agreement::Deferred => Ok(self.retype(id, ty)),
            Agreement::Differ(expected, found) => {
                const BOOL: Ty = Ty::Known(ScalarType::Bool);
                let is_real = |ty| self.types.is_surely_real(ty);
                let help = match expected {
                    BOOL if is_real(found) => "compare it, as in `x > 0.0`".into(),
                    BOOL => "compare it, as in `n != 0`".into(),
                    _ if found == BOOL && is_real(expected) => {
                        "choose a value, as in `if flag { 1.0 } else { 0.0 }`".into()
                    }
                    _ => format!("convert it with `as {}`", self.types.name(expected)),
                };
                let (expected, found) = (self.types.name(expected), self.types.name(found));
                let problem = format!("mismatched types: expected `{expected}`, found `{found}`");
                Err(self.fail(at.0, problem, help))
            }
        }
    }

    /// The same value under another name for its type.
    fn retype(&mut self, id: ExprId, ty: TypeId) -> ExprId {
        let same = self.add(Expr::Cast(id), ty, self.stencil.exprs.span(id));
        self.known.extend(self.known.get(&id).map(|&value| (same, value)));
        same
    }

    /// A value that must have a shape and types already.
    pub fn conform(&mut self, value: &Value, types: &Tree<TypeId>, at: At<'_>) -> Flow<Value> {
        let Some(pairs) = value.zip(types) else {
            let help = match (types, value) {
                _ if value.is_unit() => "end each branch with a value, and no `;` after it",
                _ if types.is_unit() => "assign it to something, or end it with `;`",
                (Tree::Leaf(_), Tree::Array(_)) => "take one component, as in `v[0]`",
                (Tree::Array(_), Tree::Leaf(_)) => "repeat it for each component, as in `[x; 3]`",
                _ => "give both the same components",
            };
            let problem = format!("expected {}, found {}", types.describe(), value.describe());
            return Err(self.fail(at.0, problem, help));
        };
        pairs.try_map(&mut |(id, ty)| self.coerce(id, ty, at))
    }

    /// `as`, unchecked.
    pub fn cast(&mut self, id: ExprId, ty: TypeId, span: Span) -> ExprId {
        let cast = self.add(Expr::Cast(id), ty, span);
        if let (Some(&value), Some(Ty::Known(to))) = (self.known.get(&id), self.types.so_far(ty))
            && to.is_integer()
        {
            self.known.insert(cast, wrap(value, to));
        }
        cast
    }

    /// An integer of any type as an `i64`.
    pub fn widen(&mut self, id: ExprId, user: &str, span: Span) -> ExprId {
        self.require(id, Requirement::Integer, user, span);
        let wide = self.types.known(ScalarType::I64);
        self.cast(id, wide, span)
    }

    /// Applies an operation to operands that have its types.
    pub fn apply(&mut self, op: Op, operands: &[ExprId], span: Span) -> ExprId {
        let own = self.type_of(operands[0]);
        let ty = op.result().map_or(own, |fixed| self.types.known(fixed));
        let id = self.add(Expr::Apply(op, operands.to_vec()), ty, span);
        let known: Option<Vec<_>> = operands.iter().map(|id| self.known.get(id).copied()).collect();
        let value = known.and_then(|operands| work_out(op, &operands, self.types.so_far(own)));
        self.known.extend(value.map(|value| (id, value)));
        id
    }

    /// Applies an operation that the user wrote as `name`, with its checks and faults.
    pub fn operate(
        &mut self,
        op: Op,
        operands: &[(ExprId, At<'_>)],
        name: &str,
        span: Span,
    ) -> Flow<ExprId> {
        if let (&[a, b], [None, None]) = (operands, op.operands()) {
            self.blame_the_narrower(a, b)?;
            self.blame_the_narrower(b, a)?;
        }
        let first = self.type_of(operands[0].0);
        let mut ids = Vec::new();
        for (&(id, at), fixed) in operands.iter().zip(op.operands()) {
            ids.push(match *fixed {
                None => self.coerce(id, first, at)?,
                Some(ScalarType::I64) => self.widen(id, &format!("the operand of {name}"), at.1),
                Some(fixed) => {
                    let ty = self.types.known(fixed);
                    self.coerce(id, ty, at)?
                }
            });
        }
        // Compute in a primitive type if there is one, so that more is known of the result.
        if let ([_, (second, _)], [None, None]) = (operands, op.operands())
            && let Some(Ty::Generic(_)) = self.types.so_far(first)
            && let Some(Ty::Known(_)) = self.types.so_far(self.type_of(*second))
        {
            ids = vec![self.retype(ids[0], self.type_of(*second)), *second];
        }
        self.require(ids[0], op.requirement(), name, span);
        let result = self.apply(op, &ids, span);
        Ok(match op {
            Op::Div | Op::Rem | Op::RemEuclid => self.check_divisor(result, ids[1], span),
            Op::Pow => self.check_exponent(result, ids[1], span),
            _ => result,
        })
    }

    /// Of two operands that disagree, an integer should become a real, an `f64` a `T: Real`, and a
    /// constant or a scalar parameter what it is combined with.
    fn blame_the_narrower(
        &mut self,
        (id, at): (ExprId, At<'_>),
        (other, other_at): (ExprId, At<'_>),
    ) -> Flow<()> {
        let (own, wider) = (self.types.so_far(self.type_of(id)), self.type_of(other));
        let is_scalar = |id| matches!(self.stencil.exprs[id], Expr::Scalar(_));
        let may_be_real =
            self.types.is_real(wider) || matches!(self.types.so_far(wider), Some(Ty::Generic(_)));
        if is_scalar(id)
            && !is_scalar(other)
            && may_be_real
            && !own.is_some_and(|ty| self.types.is_real_parameter(ty))
        {
            return self.coerce(id, wider, at).map(drop);
        }
        let Some(Ty::Known(own)) = own else { return Ok(()) };
        match self.types.so_far(wider) {
            Some(ty)
                if self.types.is_real_parameter(ty)
                    || self.types.is_real(wider) && !own.is_real() =>
            {
                self.coerce(id, wider, at).map(drop)
            }
            None if !own.is_real() && self.is_plainly_real(other) => {
                let problem = format!("expected `{}`, found a real number", own.name());
                Err(self.fail(
                    other_at.0,
                    problem,
                    "convert the other side with `as f64`, or write an integer",
                ))
            }
            _ => Ok(()),
        }
    }

    /// Whether a scalar is a real literal, or has a type that is known to be real by now.
    pub fn is_plainly_real(&self, id: ExprId) -> bool {
        matches!(self.stencil.exprs[id], Expr::Literal(Literal::Real { .. }))
            || self.types.is_real(self.type_of(id))
    }

    fn check_divisor(&mut self, result: ExprId, divisor: ExprId, span: Span) -> ExprId {
        let is_real = self.types.is_real(self.type_of(divisor));
        if is_real || self.known.get(&divisor).is_some_and(|&value| value as u8 != 0) {
            return result;
        }
        if self.known_value(divisor).is_some_and(|value| value != 0) {
            return result;
        }
        let fails = self.apply(Op::IsIntegerZero, &[divisor], span);
        let site = self.fault_site("integer division by zero".into());
        let hazard = if self.is_constant(divisor) { Hazard::Fixed } else { Hazard::Division };
        self.notes.hazards.insert(site, hazard);
        self.checked(result, fails, site)
    }

    fn check_exponent(&mut self, result: ExprId, exponent: ExprId, span: Span) -> ExprId {
        if self.known_value(exponent).is_some_and(|value| value >= 0) {
            return result;
        }
        let zero = self.wide_integer(0, span);
        let fails = self.apply(Op::Lt, &[exponent, zero], span);
        let site = self.fault_site("negative power of an integer".into());
        self.notes.hazards.insert(site, Hazard::Power);
        self.checked(result, fails, site)
    }

    /// Whether an expression is made of literals and Rust's constants only.
    pub fn is_constant(&self, id: ExprId) -> bool {
        let exprs = &self.stencil.exprs;
        exprs.reachable(&[id]).into_iter().all(|part| match exprs[part] {
            Expr::Scalar(scalar) => !self.notes.parameters.contains(&scalar),
            Expr::Load(_) | Expr::Position(_) | Expr::Length(_) | Expr::Inside(..) => false,
            _ => true,
        })
    }

    /// Applies `combine` component by component. A scalar operand goes with every component.
    pub fn by_component<'s>(
        &mut self,
        operands: &[(Value, At<'s>)],
        mut combine: impl FnMut(&mut Self, &[(ExprId, At<'s>)]) -> Flow<ExprId>,
    ) -> Flow<Value> {
        let widest = operands.iter().find(|(value, _)| !matches!(value, Tree::Leaf(_)));
        let shape = &widest.unwrap_or(&operands[0]).0;
        for (value, at) in operands {
            if value.dimensions().is_none() {
                let problem =
                    format!("expected a scalar, a vector or a matrix, found {}", value.describe());
                return Err(self.fail(at.0, problem, "take one member, as in `pair.0`"));
            }
            if !matches!(value, Tree::Leaf(_)) && value.zip(shape).is_none() {
                let problem = format!("expected {}, found {}", shape.describe(), value.describe());
                let help = "operators act by component; for a matrix product write `a.dot(b)`";
                return Err(self.fail(at.0, problem, help));
            }
        }
        let columns: Vec<_> = operands.iter().map(|(value, at)| (value.leaves(), *at)).collect();
        let mut number = 0;
        shape.try_map(&mut |_| {
            let row: Vec<_> =
                columns.iter().map(|(ids, at)| (ids[number % ids.len()], *at)).collect();
            number += 1;
            combine(self, &row)
        })
    }

    /// Whether an `i64` index lies outside `0..length`.
    pub fn is_outside(&mut self, index: ExprId, length: ExprId, span: Span) -> ExprId {
        let (zero, length) = (self.wide_integer(0, span), self.widen(length, "a length", span));
        let below = self.apply(Op::Lt, &[index, zero], span);
        let above = self.apply(Op::Ge, &[index, length], span);
        self.apply(Op::Or, &[below, above], span)
    }
}

fn wrap(value: i128, ty: ScalarType) -> i128 {
    let wrapped = scalar::Value::new(value as i64).cast(ty);
    wrapped.cast(ScalarType::I64).get::<i64>().into()
}

/// An operation on known integers or conditions. In a type that is not known yet, nothing wraps.
fn work_out(op: Op, operands: &[i128], ty: Option<Ty>) -> Option<i128> {
    let (a, b) = (operands[0], operands.get(1).copied().unwrap_or_default());
    let is_bool = ty == Some(Ty::Known(ScalarType::Bool));
    let small_shift = || u32::try_from(b).ok().filter(|&by| by < 8 || (by < 64 && ty.is_none()));
    let value = match (op, ty) {
        (Op::Div | Op::Rem | Op::RemEuclid, _) if b == 0 => return None,
        (Op::Pow, _) if b < 0 => return None,
        (Op::Shl | Op::Shr | Op::Pow, Some(Ty::Known(ty))) if ty.is_integer() => {
            let [a, b] = [a, b].map(|operand| scalar::Value::new(operand as i64));
            let value = scalar::Value::apply(op, &[a.cast(ty), b]);
            value.cast(ScalarType::I64).get::<i64>().into()
        }
        (Op::Shl, _) => a.checked_mul(1 << small_shift()?)?,
        (Op::Shr, _) if a >> small_shift()? != 0 || b < 8 => a >> b,
        (Op::Pow, _) => a.checked_pow(b.try_into().ok()?)?,
        (Op::Add, _) => a.checked_add(b)?,
        (Op::Sub, _) => a.checked_sub(b)?,
        (Op::Mul, _) => a.checked_mul(b)?,
        (Op::Div, _) => a.checked_div(b)?,
        (Op::Rem, _) => a.checked_rem(b)?,
        (Op::RemEuclid, _) => a.checked_rem_euclid(b)?,
        (Op::Min, _) => a.min(b),
        (Op::Max, _) => a.max(b),
        (Op::Neg, _) => a.checked_neg()?,
        (Op::Abs, _) => a.checked_abs()?,
        (Op::Signum, _) => a.signum(),
        (Op::Not, _) if is_bool => a ^ 1,
        (Op::Not, _) => !a,
        (Op::And, _) => a & b,
        (Op::Or, _) => a | b,
        (Op::Xor, _) => a ^ b,
        (Op::Eq, _) => return Some((a == b).into()),
        (Op::Ne, _) => return Some((a != b).into()),
        (Op::Lt, _) => return Some((a < b).into()),
        (Op::Le, _) => return Some((a <= b).into()),
        (Op::Gt, _) => return Some((a > b).into()),
        (Op::Ge, _) => return Some((a >= b).into()),
        _ => return None,
    };
    match ty {
        Some(Ty::Known(ty)) if ty.is_integer() => Some(wrap(value, ty)),
        Some(Ty::Known(_)) if !is_bool => None,
        _ => Some(value),
    }
}
