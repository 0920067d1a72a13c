//! `if` and `match`.

use proc_macro2::Span;

use super::exit::Join;
use super::lowering::Lowering;
use super::names::{span_of, tail_of, tested_names};
use super::operation::At;
use super::scope::{Binding, Bound};
use super::value::{Flow, Stop, Tree, Value};
use crate::ids::{CondId, ExprId};
use crate::oir::Expr;

#[derive(Clone, Copy)]
enum Body<'a> {
    Block(&'a syn::Block),
    Expr(&'a syn::Expr),
    /// The `else` that an `if` lacks.
    Missing(&'a syn::Token![if]),
}

struct Arm<'a> {
    /// Where it is taken, if no earlier arm is.
    cond: CondId,
    bound: Bound,
    body: Body<'a>,
}

impl<'a> Body<'a> {
    /// Where its value is written.
    fn end(self) -> At<'a> {
        match self {
            Self::Block(block) | Self::Expr(syn::Expr::Block(syn::ExprBlock { block, .. })) => {
                tail_of(block)
            }
            Self::Expr(expr) => expr.into(),
            Self::Missing(keyword) => At(keyword, keyword.span),
        }
    }
}

impl Lowering<'_> {
    pub fn branch(&mut self, branch: &syn::ExprIf) -> Flow<Value> {
        let (cond, mut bound) = self.capture(|this| this.condition(&branch.cond));
        let cond = match cond {
            Err(Stop::Failed) => {
                bound.extend(
                    tested_names(&branch.cond).into_iter().map(|name| (name, Binding::Broken)),
                );
                self.unknown_condition(branch.if_token.span)
            }
            cond => cond?,
        };
        let otherwise = match &branch.else_branch {
            Some((_, otherwise)) => Body::Expr(otherwise),
            None => Body::Missing(&branch.if_token),
        };
        let arms = vec![
            Arm { cond, bound, body: Body::Block(&branch.then_branch) },
            Arm { cond: CondId::TRUE, bound: Vec::new(), body: otherwise },
        ];
        self.arms(arms, branch.if_token.span)
    }

    /// Stands for a condition that has failed, so that the mistakes under it are found too.
    pub fn unknown_condition(&mut self, span: Span) -> CondId {
        let anything = self.boolean(true, span);
        self.mask(anything)
    }

    pub fn choice(&mut self, choice: &syn::ExprMatch) -> Flow<Value> {
        let (subject, span) = (self.subject(&choice.expr)?, choice.match_token.span);
        let mut arms = Vec::new();
        let length = self.path.len();
        for arm in &choice.arms {
            let (cond, bound) = self.capture(|this| this.pattern(&arm.pat, &subject));
            let cond = cond.inspect_err(|_| self.retract(length))?;
            arms.push(Arm { cond, bound, body: Body::Expr(&arm.body) });
            if cond == CondId::TRUE {
                break;
            }
            // A guard is evaluated only where no earlier arm is taken.
            let passed = self.stencil.conds.negate(cond);
            self.assume(passed, span);
        }
        self.retract(length);

        let unguarded =
            choice.arms.iter().zip(&arms).filter(|(arm, _)| !matches!(arm.pat, syn::Pat::Guard(_)));
        let (patterns, conds): (Vec<_>, Vec<_>) =
            unguarded.map(|(arm, ours)| (&arm.pat, ours.cond)).unzip();
        let any = conds.into_iter().fold(CondId::FALSE, |any, one| self.stencil.conds.or(any, one));
        if any != CondId::TRUE {
            self.require_exhaustive(&subject, &patterns, &choice.expr)?;
        }
        let is_guarded = |arm: &syn::Arm| matches!(arm.pat, syn::Pat::Guard(_));
        if let Some(last) = choice.arms[..arms.len()].iter().rposition(|arm| !is_guarded(arm)) {
            arms[last].cond = CondId::TRUE;
        }
        self.arms(arms, span)
    }

    /// Lowers the arms in order, each where it is taken. The last one's condition is true.
    fn arms(&mut self, mut arms: Vec<Arm<'_>>, span: Span) -> Flow<Value> {
        arms.retain(|arm| arm.cond != CondId::FALSE);
        arms.truncate(arms.iter().take_while(|arm| arm.cond != CondId::TRUE).count() + 1);
        // A selection is evaluated after all arms, and at every point.
        let assigns_nothing = self.barrier == self.variables.len();
        let selects = arms.len() == 1
            || assigns_nothing && arms.iter().all(|arm| self.is_only_data(arm.cond));
        let (mut join, mut values, mut verdict) =
            (Join::new(self.here(), None), Vec::new(), Ok(()));
        self.construct(span, |this| {
            for Arm { cond, bound, body } in arms {
                let lowered = this.under(cond, span, |this| {
                    let value = this.scoped(bound, |this| this.arm(body))?;
                    if let (Body::Missing(keyword), true) = (body, this.has_value(&join, &values)) {
                        let help = "add an `else` with a value, or end the branch with `;`";
                        return Err(this.fail(
                            keyword,
                            "this `if` gives no value where its condition is false",
                            help,
                        ));
                    }
                    if selects {
                        values.push((cond, value, body.end()));
                        return Ok(());
                    }
                    this.deliver(&mut join, &value, body.end())
                });
                if let Err(Stop::Failed) = lowered {
                    verdict = lowered;
                }
                let passed = this.stencil.conds.negate(cond);
                this.assume(passed, span);
            }
        });
        verdict?;
        if selects { self.selection(values, span) } else { self.joined(&join) }
    }

    fn has_value(&self, join: &Join, values: &[(CondId, Value, At<'_>)]) -> bool {
        self.joined(join).is_ok_and(|value| !value.is_unit())
            || values.iter().any(|(_, value, _)| !value.is_unit())
    }

    fn arm(&mut self, body: Body<'_>) -> Flow<Value> {
        match body {
            Body::Block(block) => self.block(block),
            Body::Expr(syn::Expr::Block(block)) => self.labelled_block(block),
            Body::Expr(expr) => self.statement(expr, |this| this.evaluate(expr)),
            Body::Missing(_) => Ok(Tree::UNIT),
        }
    }

    fn selection(&mut self, mut values: Vec<(CondId, Value, At<'_>)>, span: Span) -> Flow<Value> {
        let types = self.types_of(&values.first().ok_or(Stop::Diverged)?.1);
        for (_, value, at) in &mut values {
            *value = self.conform(value, &types, *at)?;
        }
        let (_, mut chosen, _) = values.pop().ok_or(Stop::Diverged)?;
        for (cond, value, at) in values.into_iter().rev() {
            let test = self.truth(cond, span);
            chosen = self.select(test, &value, &chosen, at)?;
        }
        Ok(chosen)
    }

    pub fn select(&mut self, test: ExprId, yes: &Value, no: &Value, at: At<'_>) -> Flow<Value> {
        let mut others = self.conform(no, &self.types_of(yes), at)?.leaves().into_iter();
        Ok(yes.map(|yes| {
            let no = others.next().unwrap_or(yes);
            self.stencil.exprs.add_like(yes, Expr::Select([test, yes, no]))
        }))
    }

    /// The `let` of an `if let` or a `while let`.
    pub fn let_test(&mut self, test: &syn::ExprLet) -> Flow<Value> {
        let subject = self.subject(&test.expr)?;
        let cond = self.pattern(&test.pat, &subject)?;
        Ok(Tree::Leaf(self.truth(cond, test.let_token.span)))
    }

    pub fn let_else(
        &mut self,
        pattern: &syn::Pat,
        expr: &syn::Expr,
        otherwise: &syn::Expr,
    ) -> Flow<()> {
        let subject = self.subject(expr)?;
        let (cond, bound) = self.capture(|this| this.pattern(pattern, &subject));
        let (fails, span) = (self.stencil.conds.negate(cond?), span_of(otherwise));
        if fails != CondId::FALSE {
            match self
                .construct(span, |this| this.under(fails, span, |this| this.evaluate(otherwise)))
            {
                Err(Stop::Diverged) if fails != CondId::TRUE => {}
                Err(stop) => return Err(stop),
                Ok(_) => {
                    let help = "end it with `return`, `break` or `continue`";
                    return Err(self.fail(
                        otherwise,
                        "the `else` of a `let` must not reach its end",
                        help,
                    ));
                }
            }
        }
        for (name, binding) in bound {
            self.frame_mut().define(name, binding);
        }
        Ok(())
    }
}
