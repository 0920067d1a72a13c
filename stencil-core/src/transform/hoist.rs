//! Computes once what a statement would compute again on every level or row.
//!
//! Pattern: a part of a value that varies along the row, but lacks another axis of its statement.
//! Condition: it cannot fault, the loops around it change nothing that it reads, and it costs more
//! than memory. Rewrite: it becomes a temporary over its own axes, before those loops. What does
//! not vary along the row needs no pass, as kernels compute it once for each row.

use std::collections::HashMap;
use std::ops::Range;

use super::{Costs, Rewriter};
use crate::analysis::{Graph, cost};
use crate::decisions::Mechanism;
use crate::geometry::Axes;
use crate::ids::{BufferId, CondId, ExprId};
use crate::oir::{Action, Expr, Node, Place, Statement};
use crate::table::Role;

pub fn hoist_invariants(rewriter: &mut Rewriter) {
    let (graph, mut end) = (Graph::new(&rewriter.stencil), 0);
    for node in std::mem::take(&mut rewriter.stencil.body) {
        let node = [node];
        let within = end..end + Node::statements(&node).len();
        end = within.end;
        let mut hoister =
            Hoister { rewriter, graph: &graph, within, before: Vec::new(), loads: HashMap::new() };
        let node = Node::flat_map(&node, &mut |statement| [hoister.statement(statement.clone())]);
        let before = hoister.before.into_iter().map(Node::Statement);
        rewriter.stencil.body.extend(before.chain(node));
    }
}

/// Works on one statement or loop of the stencil's body.
struct Hoister<'a> {
    rewriter: &'a mut Rewriter,
    graph: &'a Graph,
    /// The numbers of its statements.
    within: Range<usize>,
    before: Vec<Statement>,
    /// What stands for each expression that was hoisted.
    loads: HashMap<ExprId, ExprId>,
}

impl Hoister<'_> {
    fn statement(&mut self, mut statement: Statement) -> Statement {
        let Action::Store(target) = statement.action else { return statement };
        let invariants = self.invariants(statement.value, statement.space);
        if !invariants.values().any(|&axes| is_in_rows(axes, statement.space)) {
            return statement;
        }
        // Equal parts get equal ids, and so one temporary.
        let root = self.rewriter.rewrite(statement.value, |_, _| None);
        let (invariants, mut rebuilt) = (self.invariants(root, statement.space), HashMap::new());
        let settle = |this: &mut Self, id: ExprId, rebuilt: &HashMap<ExprId, ExprId>| {
            let hoist = |&axes| this.hoist(id, axes, &statement, target.buffer);
            invariants.get(&id).map(hoist).unwrap_or_else(|| rebuilt[&id])
        };
        for id in self.rewriter.stencil.exprs.reachable(&[root]) {
            if !invariants.contains_key(&id) {
                let (expr, ty) = (self.rewriter.stencil.exprs[id].clone(), self.rewriter.ty(id));
                let expr = expr.map_operands(|operand| settle(self, operand, &rebuilt));
                rebuilt.insert(id, self.rewriter.add(expr, ty));
            }
        }
        statement.value = settle(self, root, &rebuilt);
        statement
    }

    /// The parts of a value that may move and that lack an axis of `space`, with their own axes.
    fn invariants(&self, root: ExprId, space: Axes) -> HashMap<ExprId, Axes> {
        let (stencil, mut found) = (&self.rewriter.stencil, HashMap::<ExprId, Axes>::new());
        for id in stencil.exprs.reachable(&[root]) {
            let own = match stencil.exprs[id] {
                Expr::Load(place) if place.offsets().is_some() && self.is_settled(place.buffer) => {
                    stencil.buffers[place.buffer].axes
                }
                Expr::Position(axis) => axis.into(),
                Expr::Literal(_) | Expr::Scalar(_) | Expr::Length(_) | Expr::TableLength(_) => {
                    Axes::NONE
                }
                Expr::Apply(..) | Expr::Cast(_) | Expr::Select(_) | Expr::Element(..) => Axes::NONE,
                Expr::Load(_) | Expr::Inside(..) | Expr::Test(_) | Expr::Checked { .. } => continue,
            };
            let mut operands = stencil.exprs[id].operands().into_iter();
            let axes = operands.try_fold(own, |axes, operand| Some(axes | *found.get(&operand)?));
            found.extend(axes.filter(|&axes| axes != space).map(|axes| (id, axes)));
        }
        found
    }

    /// Whether a buffer has its values before the node, whichever way any branch went.
    fn is_settled(&self, buffer: BufferId) -> bool {
        let role = self.rewriter.stencil.buffers[buffer].role;
        role != Role::Temporary { may_be_unassigned: true }
            && !self.graph.writers(buffer).iter().any(|writer| self.within.contains(writer))
    }

    /// What stands for an invariant: a load if that pays, or else itself.
    fn hoist(&mut self, value: ExprId, axes: Axes, from: &Statement, target: BufferId) -> ExprId {
        let rewriter = &mut *self.rewriter;
        if !is_in_rows(axes, from.space)
            || cost(&rewriter.stencil, &[value], axes) <= Costs::CPU.memory
        {
            return value;
        }
        *self.loads.entry(value).or_insert_with(|| {
            let name = format!("part of {}", rewriter.stencil.buffers[target].name);
            let place = Place::centre(rewriter.temporary(name, rewriter.ty(value), axes, 0));
            let reason = format!("it does not vary along {}", from.space - axes);
            rewriter.decisions.fire(Mechanism::Hoist, place.buffer, reason);
            self.before.push(Statement {
                action: Action::Store(place),
                value,
                mask: CondId::TRUE,
                context: CondId::TRUE,
                space: axes,
                ..from.clone()
            });
            rewriter.load(place)
        })
    }
}

/// Whether what has these axes varies along the rows of a loop over `space`.
fn is_in_rows(axes: Axes, space: Axes) -> bool {
    space.first().is_some_and(|row| axes.has(row))
}
