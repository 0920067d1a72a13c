//! Restates ranges, patterns and other code as the tests and assignments of a program's graph.

use syn::visit::{self, Visit};
use syn::{BinOp, Expr, Pat, RangeLimits};

use super::Names;
use super::inert::is_assignment;
use crate::front::names::{as_path, bare};

/// `a..b` or `a..=b`, maybe reversed.
pub struct Range {
    pub first: Expr,
    pub last: Expr,
    /// Compares the counter with the last value.
    pub within: BinOp,
    /// Adds or subtracts.
    pub onward: BinOp,
}

impl Range {
    pub fn of(iterator: &Expr) -> Option<Self> {
        let minus = BinOp::Sub(Default::default());
        match bare(iterator) {
            Expr::Range(range) => {
                let (first, end) = (range.start.as_deref()?.clone(), range.end.as_deref()?);
                let last = match range.limits {
                    RangeLimits::Closed(_) => end.clone(),
                    RangeLimits::HalfOpen(_) => binary(end, minus, &one()),
                };
                let (within, onward) =
                    (BinOp::Le(Default::default()), BinOp::Add(Default::default()));
                Some(Self { first, last, within, onward })
            }
            Expr::MethodCall(call)
                if call.method == "rev" && matches!(bare(&call.receiver), Expr::Range(_)) =>
            {
                let Self { first, last, .. } = Self::of(&call.receiver)?;
                Some(Self {
                    first: last,
                    last: first,
                    within: BinOp::Ge(Default::default()),
                    onward: minus,
                })
            }
            _ => None,
        }
    }
}

/// The condition on which an arm is taken.
pub fn matches(subject: &Expr, pattern: &Pat) -> Option<Expr> {
    match pattern {
        Pat::Lit(value) => {
            Some(binary(subject, BinOp::Eq(Default::default()), &Expr::Lit(value.clone())))
        }
        Pat::Or(any) => {
            let each = any.cases.iter().map(|case| matches(subject, case));
            each.reduce(|a, b| Some(binary(&a?, BinOp::Or(Default::default()), &b?)))?
        }
        _ => None,
    }
}

pub fn binary(left: &Expr, op: BinOp, right: &Expr) -> Expr {
    let (left, right) = (Box::new(left.clone()), Box::new(right.clone()));
    Expr::Binary(syn::ExprBinary { attrs: Vec::new(), left, op, right })
}

pub fn path(name: &syn::Ident) -> Expr {
    syn::parse_quote!(#name)
}

pub fn one() -> Expr {
    syn::parse_quote!(1)
}

/// The variables that are bound, assigned or lent mutably.
#[derive(Default)]
pub struct Changed(Names);

impl Changed {
    pub fn names(self) -> Vec<syn::Ident> {
        self.0.0
    }

    fn add(&mut self, target: &Expr) {
        match bare(target) {
            Expr::Tuple(parts) => parts.elems.iter().for_each(|part| self.add(part)),
            other => self.0.0.extend(as_path(other).and_then(syn::Path::get_ident).cloned()),
        }
    }
}

impl Visit<'_> for Changed {
    fn visit_pat(&mut self, pattern: &Pat) {
        self.0.visit_pat(pattern);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Assign(assign) => self.add(&assign.left),
            Expr::Binary(update) if is_assignment(update.op) => self.add(&update.left),
            Expr::Reference(lent) if lent.mutability.is_some() => self.add(&lent.expr),
            _ => {}
        }
        visit::visit_expr(self, expr);
    }
}
