//! The values of a program's expressions, as far as literals decide them.
//!
//! Types are not known here, so a value is a guess, which the run time compares with the truth.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{BinOp, Expr, Lit, UnOp};

use crate::errors::source_text;
use crate::front::names::{as_path, bare};
use crate::oir::Literal;

/// The variables whose values are known.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Values(BTreeMap<String, Literal>);

impl Values {
    pub fn forget(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub fn assign(&mut self, name: &str, value: Option<&Expr>) {
        match value.and_then(|value| self.of(value)) {
            Some(value) => drop(self.0.insert(name.to_owned(), value)),
            None => self.forget(name),
        }
    }

    pub fn truth(&self, cond: Option<&Expr>) -> Option<bool> {
        if let Literal::Bool(holds) = self.of(cond?)? { Some(holds) } else { None }
    }

    pub fn of(&self, expr: &Expr) -> Option<Literal> {
        match bare(expr) {
            Expr::Lit(literal) => literal_value(&literal.lit),
            Expr::Path(_) => self.0.get(&as_path(expr)?.get_ident()?.to_string()).copied(),
            Expr::Unary(unary) => match (unary.op, self.of(&unary.expr)?) {
                (UnOp::Not(_), Literal::Bool(value)) => Some(Literal::Bool(!value)),
                (UnOp::Neg(_), Literal::Integer(value)) => {
                    value.checked_neg().map(Literal::Integer)
                }
                (UnOp::Neg(_), Literal::Real { double, .. }) => real(-f64::from_bits(double)),
                _ => None,
            },
            Expr::Cast(cast) => {
                let Literal::Integer(value) = self.of(&cast.expr)? else { return None };
                match source_text(&cast.ty).as_str() {
                    "f32" | "f64" => real(value as f64),
                    _ => Some(Literal::Integer(value)),
                }
            }
            Expr::Binary(binary) => {
                match (binary.op, self.of(&binary.left), self.of(&binary.right)) {
                    (BinOp::And(_), left, right) => logic(left, right, false),
                    (BinOp::Or(_), left, right) => logic(left, right, true),
                    (op, Some(Literal::Integer(a)), Some(Literal::Integer(b))) => {
                        arithmetic(op, a, b)
                    }
                    // Arithmetic on reals would need their precision.
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

/// An expression that [`Values::of`] reads back.
pub fn spell(value: Option<Literal>) -> TokenStream {
    match value {
        Some(Literal::Bool(value)) => value.into_token_stream(),
        Some(Literal::Integer(value)) => value.into_token_stream(),
        Some(Literal::Real { double, .. }) => f64::from_bits(double).into_token_stream(),
        Some(Literal::Identity(_)) | None => quote!(unknown),
    }
}

fn literal_value(literal: &Lit) -> Option<Literal> {
    match literal {
        Lit::Bool(value) => Some(Literal::Bool(value.value)),
        Lit::Int(value) if value.suffix().starts_with('f') => real(value.base10_parse().ok()?),
        Lit::Int(value) => value.base10_parse().ok().map(Literal::Integer),
        Lit::Float(value) => real(value.base10_parse().ok()?),
        _ => None,
    }
}

fn real(value: f64) -> Option<Literal> {
    let (single, double) = ((value as f32).to_bits(), value.to_bits());
    value.is_finite().then_some(Literal::Real { single, double })
}

/// `&&` or `||`, which one operand decides if it is `decisive`.
fn logic(left: Option<Literal>, right: Option<Literal>, decisive: bool) -> Option<Literal> {
    let decided = Some(Literal::Bool(decisive));
    if left == decided || right == decided { decided } else { left.and(right) }
}

/// For an operator that assigns, the value that it assigns.
fn arithmetic(op: BinOp, a: i64, b: i64) -> Option<Literal> {
    let (integer, bool) = (Literal::Integer, |holds| Some(Literal::Bool(holds)));
    match op {
        BinOp::Add(_) | BinOp::AddAssign(_) => a.checked_add(b).map(integer),
        BinOp::Sub(_) | BinOp::SubAssign(_) => a.checked_sub(b).map(integer),
        BinOp::Mul(_) | BinOp::MulAssign(_) => a.checked_mul(b).map(integer),
        BinOp::Div(_) | BinOp::DivAssign(_) => a.checked_div(b).map(integer),
        BinOp::Rem(_) | BinOp::RemAssign(_) => a.checked_rem(b).map(integer),
        BinOp::Eq(_) => bool(a == b),
        BinOp::Ne(_) => bool(a != b),
        BinOp::Lt(_) => bool(a < b),
        BinOp::Le(_) => bool(a <= b),
        BinOp::Gt(_) => bool(a > b),
        BinOp::Ge(_) => bool(a >= b),
        _ => None,
    }
}
