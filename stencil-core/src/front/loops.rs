//! `for` over integers, `while` and `loop`: unrolled if the bounds are known, and otherwise repeated.

use proc_macro2::Span;

use super::block::Declared;
use super::exit::Kind;
use super::lowering::Lowering;
use super::names::{bare, span_of};
use super::operation::At;
use super::scope::{Binding, Bound};
use super::value::{Flow, Stop, Tree, Value};
use crate::ids::{CondId, ExprId, RepeatId};
use crate::limits;
use crate::oir::{Node, Place};
use crate::scalar::{Op, Requirement, ScalarType};
use crate::table::{Cond, Repeat};

/// A sweep or a run-time loop that is being lowered.
pub struct Loop {
    pub is_sweep: bool,
    /// The number of frames when it began.
    pub frames: usize,
    pub region: Region,
}

/// The start of the current statement of a loop's own function. What has been declared since is
/// the work of that one statement, and can be worked out again at another point.
#[derive(Clone, Copy)]
pub struct Region {
    pub serial: usize,
    pub first_node: usize,
}

/// The integers of a `for` loop.
struct Count {
    start: ExprId,
    end: ExprId,
    is_inclusive: bool,
    /// Each call of `rev` is `None`, and each of `step_by` its argument.
    adapters: Vec<Option<i128>>,
}

impl Lowering<'_> {
    /// Lowers the body of a sweep or a run-time loop, and gives its nodes.
    pub fn loop_body<T>(
        &mut self,
        is_sweep: bool,
        lower: impl FnOnce(&mut Self) -> T,
    ) -> (T, Vec<Node>) {
        let region = Region { serial: usize::MAX, first_node: 0 };
        self.loops.push(Loop { is_sweep, frames: self.frames.len(), region });
        self.bodies.push(Vec::new());
        let lowered = lower(self);
        self.loops.pop();
        (lowered, self.bodies.pop().unwrap_or_default())
    }

    pub fn for_loop(&mut self, each: &syn::ExprForLoop) -> Flow<Value> {
        if let Some(value) = self.vertical_loop(each) {
            return value;
        }
        let name = match &*each.pat {
            syn::Pat::Wild(_) => None,
            syn::Pat::Ident(name) if name.subpat.is_none() => Some(name),
            other => {
                let help = "a statement covers all points with no loop; `for n in 0..3` counts";
                return Err(self.fail(other, "a `for` loop takes one name, or `_`", help));
            }
        };
        let count = self.count(&each.expr)?;
        let at = At(&each.for_token, each.for_token.span);
        let round = |this: &mut Self, value: ExprId| {
            this.scoped(Vec::new(), |this| {
                if let Some(name) = name {
                    let value = Tree::Leaf(value);
                    let binding = match name.mutability {
                        Some(_) => this.variable(
                            &name.ident,
                            true,
                            Declared { value: Some(value), types: None, axes: None },
                        ),
                        None => Binding::Value(value),
                    };
                    this.define(&name.ident, binding)?;
                }
                this.round(&each.body)
            })
        };
        self.target(Kind::Loop, each.label.as_ref(), Some(Tree::UNIT), at, |this| {
            match (this.known_value(count.start), this.known_value(count.end)) {
                (Some(start), Some(end)) => this.unroll(&count, start, end, &each.expr, round),
                _ => this.count_at_run_time(&count, &each.expr, round),
            }
        })
    }

    fn count(&mut self, range: &syn::Expr) -> Flow<Count> {
        match bare(range) {
            syn::Expr::Range(syn::ExprRange {
                start: Some(start), end: Some(end), limits, ..
            }) => {
                let (first, last) = (self.scalar(start)?, self.scalar(end)?);
                let last = self.coerce(last, self.type_of(first), (&**end).into())?;
                self.require(first, Requirement::Integer, "a range", span_of(start));
                let is_inclusive = matches!(limits, syn::RangeLimits::Closed(_));
                Ok(Count { start: first, end: last, is_inclusive, adapters: Vec::new() })
            }
            syn::Expr::MethodCall(call) if call.method == "rev" && call.args.is_empty() => {
                let mut count = self.count(&call.receiver)?;
                count.adapters.push(None);
                Ok(count)
            }
            syn::Expr::MethodCall(call) if call.method == "step_by" && call.args.len() == 1 => {
                let (mut count, step) = (self.count(&call.receiver)?, self.scalar(&call.args[0])?);
                let Some(step @ 1..=0xffff_ffff) = self.known_value(step) else {
                    return Err(self.fail(
                        &call.args[0],
                        "a step must be a known, positive integer",
                        "write a `while` loop",
                    ));
                };
                count.adapters.push(Some(step));
                Ok(count)
            }
            _ => {
                let help = "write `for n in 0..count` and index with `n`, or `for K in forward(..)` for the levels";
                Err(self.fail(range, "a `for` loop needs a range with both bounds", help))
            }
        }
    }

    fn unroll(
        &mut self,
        count: &Count,
        start: i128,
        end: i128,
        range: &syn::Expr,
        round: impl Fn(&mut Self, ExprId) -> Flow<()>,
    ) -> Flow<Value> {
        let (mut first, mut step, span) = (start, 1_i128, span_of(range));
        let mut length = (end.saturating_sub(start) + i128::from(count.is_inclusive)).max(0);
        for adapter in &count.adapters {
            match adapter {
                _ if length <= 1 => break,
                None => (first, step) = (first + (length - 1) * step, -step),
                Some(by) => (length, step) = ((length + by - 1) / by, step * by),
            }
        }
        self.expand(length.try_into().unwrap_or(usize::MAX), span)?;
        for number in 0..length {
            let value = self.integer(first + number * step, self.type_of(count.start), span);
            let errors = self.errors.count();
            round(self, value)?;
            // The next round would only meet the same mistakes.
            if self.errors.count() > errors {
                return Err(Stop::Failed);
            }
        }
        Ok(Tree::UNIT)
    }

    fn count_at_run_time(
        &mut self,
        count: &Count,
        range: &syn::Expr,
        round: impl Fn(&mut Self, ExprId) -> Flow<()>,
    ) -> Flow<Value> {
        let (span, ty) = (span_of(range), self.type_of(count.start));
        let (descends, step) = match count.adapters[..] {
            [] => (false, 1),
            [None] => (true, 1),
            [Some(step)] => (false, step),
            [None, Some(step)] => (true, step),
            _ => {
                let problem =
                    "with run-time bounds, a range takes at most `.rev()` and then `.step_by(n)`";
                return Err(self.fail(range, problem, "write a `while` loop"));
            }
        };
        let (start, end) = (self.snapshot("start", count.start), self.snapshot("end", count.end));
        let enters =
            self.apply(if count.is_inclusive { Op::Le } else { Op::Lt }, &[start, end], span);
        let excluded = self.integer((!count.is_inclusive).into(), ty, span);
        let last = self.apply(Op::Sub, &[end, excluded], span);
        let counter = self.bind("counter", if descends { last } else { start });
        self.locals[counter].is_mutable = true;
        let (current, entry) = (self.locals[counter].load, self.mask(enters));
        self.repeat(
            entry,
            span,
            |this| round(this, current),
            |this| {
                // The test comes before the step, which may wrap.
                let [low, high] = if descends { [start, current] } else { [current, last] };
                let goes_on = if step == 1 {
                    this.apply(Op::Lt, &[low, high], span)
                } else {
                    let [low, high] = [low, high].map(|id| this.widen(id, "a range", span));
                    let (left, step) =
                        (this.apply(Op::Sub, &[high, low], span), this.wide_integer(step, span));
                    this.apply(Op::Ge, &[left, step], span)
                };
                let (goes_on, step) = (this.mask(goes_on), this.integer(step, ty, span));
                let next =
                    this.apply(if descends { Op::Sub } else { Op::Add }, &[current, step], span);
                this.store(Place::centre(counter), next, span);
                Ok(goes_on)
            },
        )?;
        Ok(Tree::UNIT)
    }

    pub fn while_loop(&mut self, repeat: &syn::ExprWhile) -> Flow<Value> {
        let span = repeat.while_token.span;
        let test = |this: &mut Self| -> Flow<CondId> {
            let (cond, bound): (_, Bound) = this.capture(|this| this.condition(&repeat.cond));
            if !bound.is_empty() {
                let help = "write `loop`, with an `if let` inside it";
                return Err(this.fail(
                    &repeat.cond,
                    "`while let` cannot bind a name in a stencil",
                    help,
                ));
            }
            cond
        };
        let entry = test(self);
        let at = At(&repeat.while_token, span);
        self.target(Kind::Loop, repeat.label.as_ref(), Some(Tree::UNIT), at, |this| {
            let again = |this: &mut Self| entry.and_then(|_| this.statement(&repeat.cond, test));
            let entry = match entry {
                Err(Stop::Failed) => this.unknown_condition(span),
                entry => entry?,
            };
            if entry != CondId::FALSE {
                this.repeat(entry, span, |this| this.round(&repeat.body), again)?;
            }
            Ok(Tree::UNIT)
        })
    }

    pub fn endless_loop(&mut self, repeat: &syn::ExprLoop) -> Flow<Value> {
        let (span, keyword) = (repeat.loop_token.span, &repeat.loop_token);
        self.target(Kind::Loop, repeat.label.as_ref(), None, At(keyword, span), |this| {
            let (exits, errors) = (this.exits.len(), this.errors.count());
            let ends = this.repeat(
                CondId::TRUE,
                span,
                |this| this.round(&repeat.body),
                |_| Ok(CondId::TRUE),
            )?;
            if this.errors.count() > errors {
                return Err(Stop::Failed);
            }
            if !ends && this.exits.len() == exits {
                return Err(this.fail(keyword, "this loop never ends", "leave it with `break`"));
            }
            Err(Stop::Diverged)
        })
    }

    /// Emits the loop of the innermost target. `again` gives the condition for a further round.
    /// Tells whether the loop has a `break` of its own.
    fn repeat(
        &mut self,
        entry: CondId,
        span: Span,
        round: impl FnOnce(&mut Self) -> Flow<()>,
        again: impl FnOnce(&mut Self) -> Flow<CondId>,
    ) -> Flow<bool> {
        if self.loops.iter().filter(|outer| !outer.is_sweep).count() == limits::LOOP_DEPTH {
            let what = format!("more than {} nested run-time loops", limits::LOOP_DEPTH);
            return Err(self.exhaust(span, what, "merge two of them"));
        }
        let (position, target, first_exit) =
            (self.here(), self.targets.len() - 1, self.exits.len());
        let guard = self.guard();
        let enters = self.stencil.conds.and(guard, entry);
        let enters = self.truth(enters, span);
        let active = self.bind("active", enters);
        self.locals[active].is_mutable = true;
        let is_active = self.stencil.conds.add(Cond::Data(active));

        let (mut flags, mut breaks) = (Vec::new(), false);
        let (lowered, body) = self.loop_body(false, |this| {
            this.assume(is_active, span);
            let stays = match round(this).and_then(|()| again(this)) {
                Ok(again) => {
                    let not_left = this.since(position.path + 1);
                    this.stencil.conds.and(not_left, again)
                }
                Err(Stop::Diverged) => CondId::FALSE,
                Err(Stop::Failed) => return Err(Stop::Failed),
            };
            this.retract(position.path + 1);
            // An exit that goes further out must be remembered beyond this round.
            for mut exit in this.exits.split_off(first_exit) {
                if exit.target == target {
                    breaks = true;
                    continue;
                }
                let bool = this.types.known(ScalarType::Bool);
                let flag = this.declare("left", bool, position, span);
                let taken = this.stencil.conds.all(exit.path.drain(position.path + 1..));
                let yes = this.boolean(true, span);
                this.under(taken, span, |this| this.store(Place::centre(flag), yes, span));
                exit.path[position.path] = this.stencil.conds.add(Cond::Data(flag));
                flags.push((flag, exit));
            }
            let stays = this.truth(stays, span);
            this.store(Place::centre(active), stays, span);
            Ok(())
        });
        self.retract(position.path);
        self.exits.truncate(first_exit);
        lowered?;
        for (flag, exit) in flags {
            let no = self.boolean(false, span);
            self.store(Place::centre(flag), no, span);
            self.exits.push(exit);
        }
        let repeat = Repeat { id: self.new_repeat(), active, runs_once: entry == CondId::TRUE };
        self.push(Node::Repeat(repeat, body));
        Ok(breaks)
    }

    pub fn new_repeat(&mut self) -> RepeatId {
        self.stencil.repeats += 1;
        RepeatId(self.stencil.repeats as u32 - 1)
    }
}
