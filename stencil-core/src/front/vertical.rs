//! `for K in forward(..)`, `backward(..)` and `parallel(..)`.

use proc_macro2::Span;

use super::condition::Bound;
use super::exit::Kind;
use super::lowering::Lowering;
use super::names::{as_path, bare, is_negative_literal, span_of};
use super::operation::At;
use super::value::{Flow, Stop, Tree, Value};
use crate::check::Uniform;
use crate::errors::source_text;
use crate::geometry::Axis;
use crate::ids::{CondId, ExprId};
use crate::oir::Node;
use crate::scalar::{Op, Requirement};
use crate::table::{Direction, Sweep};

/// The `for K` loop that is being lowered.
#[derive(Clone, Copy)]
pub struct Vertical {
    has_run_time_bounds: bool,
}

/// The levels of a loop.
struct Levels {
    fixed: CondId,
    /// How `K` compares with each run-time bound, an `i64`.
    tests: Vec<(Op, ExprId)>,
}

impl Lowering<'_> {
    pub fn has_run_time_bounds(&self) -> bool {
        self.vertical.is_some_and(|vertical| vertical.has_run_time_bounds)
    }

    /// The number of loops outside the current sweep, if there is one.
    pub fn sweep(&self) -> Option<usize> {
        self.loops.iter().position(|open| open.is_sweep)
    }

    /// Lowers a loop over an axis. `None` for any other `for` loop.
    pub fn vertical_loop(&mut self, each: &syn::ExprForLoop) -> Option<Flow<Value>> {
        let axis = match &*each.pat {
            syn::Pat::Ident(name) => self.axis_named(&name.ident.clone().into()),
            _ => None,
        };
        let order = match bare(&each.expr) {
            syn::Expr::Call(call) => order(call).map(|direction| (direction, call)),
            _ => None,
        };
        Some(match (axis, order) {
            (None, None) => return None,
            (Some(Axis::K), Some((direction, call))) => self.levels_loop(each, direction, call),
            (Some(Axis::K), None) => {
                let help = "write `forward(..)` or `backward(..)` for one level after the other, \
                            and `parallel(..)` for all at once";
                Err(self.fail(&each.expr, "a `for K` loop needs an order", help))
            }
            (Some(axis), _) => {
                let help =
                    format!("a statement covers all points; choose some with `if {axis} < 2`");
                Err(self.fail(&each.pat, format!("there are no loops over `{axis}`"), help))
            }
            (None, Some(_)) => Err(self.fail(
                &each.pat,
                "the variable of a vertical loop is `K`",
                "write `for K in`",
            )),
        })
    }

    fn levels_loop(
        &mut self,
        each: &syn::ExprForLoop,
        direction: Option<Direction>,
        call: &syn::ExprCall,
    ) -> Flow<Value> {
        let (keyword, span) = (&each.for_token, each.for_token.span);
        self.require_axis(Axis::K, &each.pat)?;
        if self.vertical.is_some() {
            let help = "end the outer loop first, or read other levels with `for n in 0..K.len()` and `u[K.at(n)]`";
            let header = quote::quote!(#keyword K in #call);
            return Err(self.fail(&header, "`for K` loops do not nest", help));
        }
        let levels = self.levels(call, direction.is_some());
        self.notes.uniform.push((Uniform::AroundLoop(self.context()), self.span(span)));
        let (is_sound, levels) = match levels {
            Err(Stop::Failed) => (false, Levels { fixed: CondId::TRUE, tests: Vec::new() }),
            levels => (true, levels?),
        };
        self.vertical = Some(Vertical { has_run_time_bounds: !levels.tests.is_empty() });
        let lowered =
            self.target(Kind::Vertical, each.label.as_ref(), None, At(keyword, span), |this| {
                this.assume(levels.fixed, span);
                let round = |this: &mut Self| {
                    this.assume_within(&levels.tests, span);
                    this.round(&each.body).map(|()| Tree::UNIT)
                };
                let Some(direction) = direction else { return round(this) };
                let (lowered, body) = this.loop_body(true, round);
                if !body.is_empty() && levels.fixed != CondId::FALSE {
                    this.push(Node::Sweep(Sweep { direction, range: levels.fixed }, body));
                }
                lowered
            });
        self.vertical = None;
        if is_sound { lowered } else { Err(Stop::Failed) }
    }

    fn assume_within(&mut self, tests: &[(Op, ExprId)], span: Span) {
        let mut within = None;
        for &(op, bound) in tests {
            let zero = self.wide_integer(0, span);
            let level = self.level_plus(zero, span);
            let one = self.apply(op, &[level, bound], span);
            within = Some(within.map_or(one, |other| self.apply(Op::And, &[other, one], span)));
        }
        if let Some(within) = within {
            let cond = self.mask(within);
            self.assume(cond, span);
        }
    }

    fn levels(&mut self, call: &syn::ExprCall, is_sweep: bool) -> Flow<Levels> {
        let (Some(syn::Expr::Range(range)), 1) = (call.args.first().map(bare), call.args.len())
        else {
            let order = source_text(&call.func);
            let help = format!(
                "write `{order}(..)` for all levels, `{order}(1..-1)` for the inner ones, or `{order}(..1)` for level 0"
            );
            return Err(self.fail(call, format!("`{order}` takes one range"), help));
        };
        let up_to =
            if matches!(range.limits, syn::RangeLimits::Closed(_)) { Op::Le } else { Op::Lt };
        // Ranges are cut to the domain. A sweep never leaves it, but `parallel` would for a temporary.
        let at = At(call, span_of(&call.func));
        let mut ends = [Bound { by: 0, from_end: false }, Bound { by: 0, from_end: true }];
        let (mut tests, mut inner) = (Vec::new(), Vec::new());
        for (side, (op, expr)) in
            [(Op::Ge, &range.start), (up_to, &range.end)].into_iter().enumerate()
        {
            let Some(expr) = expr else { continue };
            match self.level_bound(expr)? {
                Ok(bound) => {
                    let bound = Bound { by: bound.by + i128::from(op == Op::Le), ..bound };
                    let is_inside =
                        bound.from_end == ends[side].from_end && (bound.by > 0) == (side == 0);
                    if is_inside {
                        ends[side] = bound;
                    } else if bound.from_end != ends[side].from_end {
                        inner.push((side, bound));
                    }
                }
                Err(level) => tests.push((op, level)),
            }
        }
        let mut fixed = CondId::TRUE;
        for (side, bound) in ends.into_iter().enumerate().chain(inner) {
            if is_sweep && bound.by == 0 && bound.from_end == (side == 1) {
                continue;
            }
            let from = self.at_least(Axis::K, bound, at)?;
            let cond = if side == 0 { from } else { self.stencil.conds.negate(from) };
            fixed = self.stencil.conds.and(fixed, cond);
        }
        Ok(Levels { fixed, tests })
    }

    /// A bound that the sizes decide, or else a run-time one.
    fn level_bound(&mut self, expr: &syn::Expr) -> Flow<Result<Bound, ExprId>> {
        let is_literal = is_negative_literal(expr);
        if !is_literal && starts_with_minus(expr) {
            let help = format!(
                "write `K.len() - {}`",
                source_text(bare(expr)).trim_start_matches(['-', ' '])
            );
            return Err(self.fail(expr, "only a literal bound counts from the end", help));
        }
        let (id, span) = (self.scalar(expr)?, span_of(expr));
        self.require(id, Requirement::Integer, "a bound", span);
        if let Some(bound) = self.bound(Axis::K, id) {
            return Ok(Ok(Bound {
                from_end: bound.from_end || (is_literal && bound.by < 0),
                ..bound
            }));
        }
        let level = self.widen(id, "a bound", span);
        let buffer = self.bind("bound", level);
        self.notes.uniform.push((Uniform::Bound(buffer), self.span(span)));
        Ok(Err(self.locals[buffer].load))
    }
}

/// The direction of `forward(..)` or `backward(..)`, and none for `parallel(..)`.
pub fn order(call: &syn::ExprCall) -> Option<Option<Direction>> {
    match as_path(&call.func)?.segments.last()?.ident.to_string().as_str() {
        "forward" => Some(Some(Direction::Forward)),
        "backward" => Some(Some(Direction::Backward)),
        "parallel" => Some(None),
        _ => None,
    }
}

fn starts_with_minus(expr: &syn::Expr) -> bool {
    match bare(expr) {
        syn::Expr::Unary(unary) => matches!(unary.op, syn::UnOp::Neg(_)),
        syn::Expr::Binary(binary) => starts_with_minus(&binary.left),
        syn::Expr::Cast(cast) => starts_with_minus(&cast.expr),
        _ => false,
    }
}
