//! Patterns that can fail, in `match` and `if let`.

use quote::quote;
use syn::Pat;

use super::block::Declared;
use super::lowering::Lowering;
use super::names::{is_constant_pattern, span_of};
use super::operation::At;
use super::scope::Binding;
use super::value::{Flow, Stop, Tree, Value};
use crate::ids::CondId;
use crate::oir::Expr;
use crate::scalar::Op;

impl Lowering<'_> {
    /// What patterns are held against: an optional field, or a value that no arm can change.
    pub fn subject(&mut self, expr: &syn::Expr) -> Flow<Binding> {
        if let Some(optional @ Binding::Optional(..)) = self.entity(expr) {
            return Ok(optional);
        }
        let value = self.value(expr)?.map(|id| match self.stencil.exprs[id] {
            _ if self.known.contains_key(&id) => id,
            Expr::Position(_) | Expr::Scalar(_) | Expr::Test(_) => id,
            _ => self.snapshot("subject", id),
        });
        Ok(Binding::Value(value))
    }

    /// Where a pattern matches. Its names are bound in the current scope.
    pub fn pattern(&mut self, pattern: &Pat, subject: &Binding) -> Flow<CondId> {
        match (pattern, subject) {
            (Pat::Wild(_), _) => Ok(CondId::TRUE),
            (Pat::Paren(inner), _) => self.pattern(&inner.pat, subject),
            (Pat::Guard(guarded), _) => {
                let cond = self.pattern(&guarded.pat, subject)?;
                if cond == CondId::FALSE {
                    return Ok(cond);
                }
                let guard =
                    self.under(cond, guarded.if_token.span, |this| this.condition(&guarded.guard))?;
                Ok(self.stencil.conds.and(cond, guard))
            }
            (Pat::Or(or), _) => or.cases.iter().try_fold(CondId::FALSE, |any, case| {
                let (one, bound) = self.capture(|this| this.pattern(case, subject));
                if !bound.is_empty() {
                    let help = "write `name @ (a | b)`, or one arm for each";
                    return Err(self.fail(
                        case,
                        "an alternative cannot bind a name in a stencil",
                        help,
                    ));
                }
                Ok(self.stencil.conds.or(any, one?))
            }),
            (_, Binding::Optional(present, field)) => {
                self.optional_pattern(pattern, *present, field.as_deref())
            }
            (_, Binding::Value(value)) => self.value_pattern(pattern, value),
            _ => Err(Stop::Failed),
        }
    }

    fn optional_pattern(
        &mut self,
        pattern: &Pat,
        present: CondId,
        field: Option<&Binding>,
    ) -> Flow<CondId> {
        match pattern {
            Pat::Ident(name) if name.ident == "None" => {
                return Ok(self.stencil.conds.negate(present));
            }
            Pat::TupleStruct(some) if some.path.is_ident("Some") && some.elems.len() == 1 => {
                match &some.elems[0] {
                    Pat::Wild(_) => return Ok(present),
                    Pat::Ident(name) if name.subpat.is_none() => {
                        self.define(&name.ident, field.cloned().unwrap_or(Binding::Broken))?;
                        return Ok(present);
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        Err(self.fail(
            pattern,
            "this pattern does not fit an optional field",
            "write `Some(name)` or `None`",
        ))
    }

    fn value_pattern(&mut self, pattern: &Pat, value: &Value) -> Flow<CondId> {
        let (parts, is_tuple) = match pattern {
            Pat::Ident(name) if !is_constant_pattern(name) => {
                let subject = Binding::Value(value.clone());
                let inner = name.subpat.as_ref().map(|(_, inner)| self.pattern(inner, &subject));
                let binding = match name.mutability {
                    Some(_) => self.variable(
                        &name.ident,
                        true,
                        Declared { value: Some(value.clone()), types: None, axes: None },
                    ),
                    None => subject,
                };
                self.define(&name.ident, binding)?;
                return inner.unwrap_or(Ok(CondId::TRUE));
            }
            Pat::Ident(name) => {
                let path = syn::ExprPath {
                    attrs: Vec::new(),
                    qself: None,
                    path: name.ident.clone().into(),
                };
                return self.compare(Op::Eq, value, &syn::Expr::Path(path));
            }
            Pat::Path(path) => return self.compare(Op::Eq, value, &syn::Expr::Path(path.clone())),
            Pat::Lit(syn::ExprLit { lit: syn::Lit::Bool(wanted), .. })
                if let Tree::Leaf(id) = value =>
            {
                let cond = self.test(*id, At(pattern, wanted.span))?;
                return Ok(if wanted.value { cond } else { self.stencil.conds.negate(cond) });
            }
            Pat::Lit(literal) => {
                return self.compare(Op::Eq, value, &syn::Expr::Lit(literal.clone()));
            }
            Pat::Range(range) => {
                let up_to = if matches!(range.limits, syn::RangeLimits::Closed(_)) {
                    Op::Le
                } else {
                    Op::Lt
                };
                let mut all = CondId::TRUE;
                for (op, bound) in [(Op::Ge, &range.start), (up_to, &range.end)] {
                    let one = bound
                        .as_ref()
                        .map_or(Ok(CondId::TRUE), |bound| self.compare(op, value, bound))?;
                    all = self.stencil.conds.and(all, one);
                }
                return Ok(all);
            }
            Pat::Tuple(tuple) => (&tuple.elems, true),
            Pat::Slice(slice) => (&slice.elems, false),
            _ => {
                let problem = format!("this pattern does not fit {}", value.describe());
                let help = "match on integers, `bool`s and enums without data; only an `Option<&Field<..>>` is `Some`";
                return Err(self.fail(pattern, problem, help));
            }
        };
        let values = self.split(Some(value), parts.len(), is_tuple, pattern)?;
        parts.iter().zip(values.into_iter().flatten()).try_fold(
            CondId::TRUE,
            |all, (part, value)| {
                let one = self.pattern(part, &Binding::Value(value))?;
                Ok(self.stencil.conds.and(all, one))
            },
        )
    }

    fn compare(&mut self, op: Op, value: &Value, constant: &syn::Expr) -> Flow<CondId> {
        let (at, other) = (At::from(constant), self.scalar(constant)?);
        let Tree::Leaf(id) = *value else {
            let problem = format!("this pattern does not fit {}", value.describe());
            return Err(self.fail(constant, problem, "match on one component"));
        };
        let holds = self.operate(op, &[(id, at), (other, at)], "a pattern", at.1)?;
        self.test(holds, at)
    }

    /// Has rustc check that some pattern matches each value.
    pub fn require_exhaustive(
        &mut self,
        subject: &Binding,
        patterns: &[&Pat],
        expr: &syn::Expr,
    ) -> Flow<()> {
        let (Binding::Value(value), false) = (subject, patterns.is_empty()) else {
            return Err(self.fail(expr, "this `match` leaves a case out", "add an arm `_ => ..`"));
        };
        // Rust code cannot name the constants of the body.
        let names_local = |pattern: &Pat| {
            let mut names = super::names::mentions(pattern).into_iter();
            names.any(|name| name.starts_with(char::is_uppercase) && self.frame().is_bound(&name))
        };
        let patterns = patterns.iter().filter(|pattern| !names_local(pattern));
        let arms = quote!(#(#patterns => {})*);
        let site = self.site(span_of(expr));
        self.types.require_exhaustive(self.types_of(value), arms, site);
        Ok(())
    }
}
