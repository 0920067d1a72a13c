//! `return`, `break` and `continue`. What follows an exit runs where the exit was not taken.

use proc_macro2::Span;

use super::lowering::{Lowering, Position};
use super::names::span_of;
use super::operation::At;
use super::value::{Flow, Stop, Tree, Value};
use crate::ids::{BufferId, CondId, TypeId};
use crate::oir::{Action, Place};
use crate::table::Cond;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Function,
    Block,
    Loop,
    Vertical,
}

/// Something that can be left early.
pub struct Target {
    kind: Kind,
    label: Option<String>,
    result: Join,
}

/// An exit whose target is still being lowered.
pub struct Exit {
    /// An index into [`Lowering::targets`].
    pub target: usize,
    /// Whether it only ends one round of a loop.
    pub continues: bool,
    /// The conditions under which it is taken.
    pub path: Vec<CondId>,
}

/// A value that arrives by several ways, and so is gathered in a temporary.
pub struct Join {
    position: Position,
    types: Option<Tree<TypeId>>,
    buffers: Option<Tree<BufferId>>,
}

impl Join {
    pub fn new(position: Position, types: Option<Tree<TypeId>>) -> Self {
        Self { position, types, buffers: None }
    }
}

impl Lowering<'_> {
    /// Stores the value that arrives by one way.
    pub fn deliver(&mut self, join: &mut Join, value: &Value, at: At<'_>) -> Flow<()> {
        let types = join.types.get_or_insert_with(|| self.types_of(value));
        let values = self.conform(value, types, at)?.leaves();
        let mut mask = self.since(join.position.path);
        if join.buffers.is_none() && join.position.loops == self.loops.len() {
            // The later ways overwrite the first where they are taken, so it needs no test of data.
            let mut conjuncts = self.stencil.conds.conjuncts(mask);
            conjuncts.retain(|&conjunct| !self.is_only_data(conjunct));
            mask = self.stencil.conds.all(conjuncts);
        }
        let buffers = join
            .buffers
            .get_or_insert_with(|| self.declare_all("value", types, join.position, at.1));
        for (buffer, value) in buffers.leaves().into_iter().zip(values) {
            self.emit(Action::Store(Place::centre(buffer)), value, mask, at.1);
        }
        Ok(())
    }

    /// The value that has arrived, if any way has.
    pub fn joined(&self, join: &Join) -> Flow<Value> {
        join.buffers.as_ref().map(|buffers| self.loads(buffers)).ok_or(Stop::Diverged)
    }

    pub fn is_only_data(&self, cond: CondId) -> bool {
        self.stencil.conds.leaves(cond).iter().all(|leaf| matches!(leaf, Cond::Data(_)))
    }

    /// Lowers something that may add conditions. After it, only its exits are ruled out.
    pub fn construct<T>(&mut self, span: Span, lower: impl FnOnce(&mut Self) -> T) -> T {
        let (length, first) = (self.path.len(), self.exits.len());
        let lowered = lower(self);
        self.retract(length);
        for exit in first..self.exits.len() {
            let taken = self.stencil.conds.all(self.exits[exit].path[length..].iter().copied());
            let not_taken = self.stencil.conds.negate(taken);
            self.assume(not_taken, span);
        }
        lowered
    }

    /// Lowers something that exits can leave, and gives the value with which it ends.
    pub fn target(
        &mut self,
        kind: Kind,
        label: Option<&syn::Label>,
        types: Option<Tree<TypeId>>,
        at: At<'_>,
        lower: impl FnOnce(&mut Self) -> Flow<Value>,
    ) -> Flow<Value> {
        let (number, label) = (self.targets.len(), label.map(|label| label.name.to_string()));
        self.targets.push(Target { kind, label, result: Join::new(self.here(), types) });
        self.construct(at.1, |this| {
            let value = lower(this);
            this.exits.retain(|exit| exit.target != number);
            let mut result = this.targets.remove(number).result;
            match (value, &result.buffers, &result.types) {
                (Ok(value), None, None) => return Ok(value),
                (Ok(value), None, Some(types)) => return this.conform(&value, types, at),
                (Ok(value), Some(_), _) => this.deliver(&mut result, &value, at)?,
                (Err(Stop::Diverged), ..) => {}
                (Err(Stop::Failed), ..) => return Err(Stop::Failed),
            }
            this.joined(&result)
        })
    }

    /// Lowers one round of the innermost loop. It diverges if no point reaches the next.
    pub fn round(&mut self, body: &syn::Block) -> Flow<()> {
        let (number, span) = (self.targets.len() - 1, body.brace_token.span.join());
        self.construct(span, |this| {
            let (value, count) = (this.block(body), this.exits.len());
            this.exits.retain(|exit| !(exit.target == number && exit.continues));
            match (value, body.stmts.last()) {
                (Ok(value), Some(last)) => {
                    this.conform(&value, &Tree::UNIT, At(last, span)).map(drop)
                }
                (Err(Stop::Diverged), _) if this.exits.len() < count => Ok(()),
                (value, _) => value.map(drop),
            }
        })
    }

    pub fn exit(&mut self, expr: &syn::Expr) -> Flow<Value> {
        let (label, operand, continues) = match expr {
            syn::Expr::Return(exit) => (None, exit.expr.as_deref(), false),
            syn::Expr::Break(exit) => (exit.label.as_ref(), exit.expr.as_deref(), false),
            syn::Expr::Continue(exit) => (exit.label.as_ref(), None, true),
            _ => unreachable!("only exits are lowered here"),
        };
        let target = self.find_target(expr, label, continues)?;
        if !continues {
            let value = operand.map_or(Ok(Tree::UNIT), |operand| self.value(operand))?;
            let vacant = Join::new(self.here(), None);
            let mut result = std::mem::replace(&mut self.targets[target].result, vacant);
            let delivered = self.deliver(&mut result, &value, operand.unwrap_or(expr).into());
            self.targets[target].result = result;
            delivered?;
        }
        self.exits.push(Exit { target, continues, path: self.path.clone() });
        self.check_size(span_of(expr))?;
        Err(Stop::Diverged)
    }

    fn find_target(
        &mut self,
        expr: &syn::Expr,
        label: Option<&syn::Lifetime>,
        continues: bool,
    ) -> Flow<usize> {
        let (label, returns) =
            (label.map(ToString::to_string), matches!(expr, syn::Expr::Return(_)));
        for (number, target) in self.targets.iter().enumerate().rev() {
            let is_named = label.is_none() || label == target.label;
            match target.kind {
                Kind::Function if returns => return Ok(number),
                Kind::Function => break,
                Kind::Vertical if continues && is_named => return Ok(number),
                Kind::Vertical => {
                    let help = "carry a flag, `let mut done: Field<bool, IJ> = false;`, and put the body under `if !done`";
                    return Err(self.fail(expr, "a `for K` loop cannot be left early", help));
                }
                Kind::Loop if !returns && is_named => return Ok(number),
                Kind::Block if !continues && label.is_some() && is_named => return Ok(number),
                Kind::Loop | Kind::Block => {}
            }
        }
        Err(self.fail(expr, "this is not inside such a loop", "use `if`, or `return`"))
    }
}
