//! Offsets on what a loop's own statement has computed.
//!
//! A temporary that is declared inside a sweep has no value at other levels, and one inside a
//! run-time loop none at other points. Where it only holds part of one statement, such as a
//! function's local, the statements that made it are emitted again, moved by the offset.

use std::collections::{HashMap, HashSet};

use proc_macro2::Span;
use quote::ToTokens;

use super::index::{Move, Moves, STAY};
use super::loops::Region;
use super::lowering::Lowering;
use super::value::{Flow, Stop};
use crate::check::Replayed;
use crate::geometry::{Axes, Axis};
use crate::ids::{BufferId, CondId, ExprId, Id};
use crate::oir::{Action, Expr, Index, Node, Place, Statement, walk};
use crate::scalar::{Op, ScalarType};
use crate::table::{Cond, Repeat};

struct Replay<'a> {
    offsets: [i32; 3],
    /// An `i64` that replaces `K`, if the level is known only at run time.
    level: Option<ExprId>,
    /// The conditions around the declaration of what is read. It has its value wherever they fail, too.
    outer: Vec<CondId>,
    /// For the mask of each run-time loop, the conditions that hold back some assignment in it.
    loops: HashMap<BufferId, Vec<CondId>>,
    copies: HashMap<BufferId, BufferId>,
    at: &'a dyn ToTokens,
    span: Span,
}

impl Lowering<'_> {
    /// Whether a loop around a temporary's declaration keeps it from being read there.
    pub fn is_out_of_reach(&self, buffer: BufferId, moves: Moves) -> bool {
        let around = &self.loops[..self.locals[buffer].position.loops.min(self.loops.len())];
        let in_repeat = around.iter().any(|open| !open.is_sweep);
        let in_sweep = around.iter().any(|open| open.is_sweep);
        let vertically = if self.sweep().is_some() { in_sweep } else { in_repeat };
        (in_repeat && moves[..2] != STAY[..2]) || (vertically && moves[Axis::K] != Move::By(0))
    }

    pub fn declared_in_sweep(&mut self, name: &str, at: &dyn ToTokens) -> Stop {
        let problem = format!(
            "`{name}` is declared inside `forward` or `backward`, so it has no other levels"
        );
        let help = format!(
            "declare `{name}` before the loop, or put the offset on the fields that it is made of"
        );
        self.fail(at, problem, help)
    }

    pub fn replay(
        &mut self,
        buffer: BufferId,
        moves: Moves,
        at: &dyn ToTokens,
        span: Span,
    ) -> Flow<ExprId> {
        let local = self.locals[buffer];
        let depth = local.position.loops;
        let region = self.loops[depth - 1].region;
        if local.position.serial < region.serial || (local.is_mutable && depth < self.loops.len()) {
            let name = self.stencil.buffers[buffer].name.clone();
            if self.sweep().is_some_and(|sweep| sweep < depth) && moves[Axis::K] != Move::By(0) {
                return Err(self.declared_in_sweep(&name, at));
            }
            let (problem, help) = crate::check::neighbour_in_repeat(&name);
            return Err(self.fail(at, problem, help));
        }
        let level = match moves[Axis::K] {
            Move::By(_) | Move::Checked(Index::Offset(_)) => None,
            Move::Checked(Index::At { position, .. }) => Some(position),
            Move::Relative(level) | Move::Absolute(level) => Some(self.level_in_domain(
                level,
                "a position along K is outside the domain".into(),
                span,
            )),
        };
        let mut replay = Replay {
            offsets: moves.map(|step| if let Move::By(by) = step { by } else { 0 }),
            level: level.map(|level| self.snapshot("level", level)),
            outer: self.path.iter().copied().take(local.position.path).collect(),
            loops: HashMap::new(),
            copies: HashMap::new(),
            at,
            span,
        };
        self.searched += self.bodies[depth].len() - region.first_node;
        let mut needed = HashSet::from([buffer]);
        let nodes = self.slice(
            &self.bodies[depth][region.first_node..],
            region,
            level.is_some(),
            &mut needed,
        );
        walk(&nodes, &mut |statement, around| {
            for node in around {
                if let Node::Repeat(repeat, _) = node {
                    let masks = self.stencil.conds.conjuncts(statement.mask);
                    replay.loops.entry(repeat.active).or_default().extend(masks);
                }
            }
        });
        let mut needed: Vec<_> = needed.into_iter().collect();
        needed.sort_unstable();
        for old in needed {
            let (model, declaration) =
                (self.stencil.buffers[old].clone(), self.stencil.declarations[old]);
            let new = self.declare(&model.name, declaration.ty, self.here(), declaration.span);
            self.stencil.declarations[new].has_fixed_axes = declaration.has_fixed_axes;
            self.stencil.buffers[new] = model;
            replay.copies.insert(old, new);
        }
        for node in &nodes {
            let copy = self.copy_node(node, &replay)?;
            self.push(copy);
        }
        let (load, span) = (self.locals[replay.copies[&buffer]].load, self.span(span));
        let moved = Axis::ALL.into_iter().filter(|&axis| moves[axis] != Move::By(0));
        let along = moved.fold(Axes::NONE, |all, axis| all | axis.into());
        self.notes.replays.push(Replayed { buffer, along, copies: replay.copies, span });
        Ok(load)
    }

    /// The nodes that give the `needed` buffers their values. Adds what these read in the region.
    fn slice(
        &self,
        nodes: &[Node],
        region: Region,
        with_context: bool,
        needed: &mut HashSet<BufferId>,
    ) -> Vec<Node> {
        let mut kept = Vec::new();
        for node in nodes.iter().rev() {
            let body = match node {
                Node::Statement(statement) => {
                    if statement.target().is_some_and(|target| needed.contains(&target.buffer)) {
                        let mut inputs: Vec<_> =
                            self.stencil.reads(statement).iter().map(|read| read.buffer).collect();
                        inputs.extend(
                            self.stencil.conds.masks(statement.context).filter(|_| with_context),
                        );
                        needed.extend(
                            inputs.into_iter().filter(|&input| {
                                self.locals[input].position.serial >= region.serial
                            }),
                        );
                        kept.push(node.clone());
                    }
                    continue;
                }
                Node::Sweep(_, body) | Node::Repeat(_, body) => loop {
                    let count = needed.len();
                    let body = self.slice(body, region, with_context, needed);
                    if needed.len() == count {
                        break body;
                    }
                },
            };
            match node {
                Node::Sweep(sweep, _) if !body.is_empty() => kept.push(Node::Sweep(*sweep, body)),
                Node::Repeat(repeat, _) if !body.is_empty() => {
                    kept.push(Node::Repeat(*repeat, body))
                }
                _ => {}
            }
        }
        kept.reverse();
        kept
    }

    fn cannot_replay(&mut self, replay: &Replay<'_>) -> Stop {
        let problem = "inside this loop, the value cannot be worked out at another level";
        self.fail(
            replay.at,
            problem,
            "compute it into a temporary that is declared before the loop",
        )
    }

    fn copy_node(&mut self, node: &Node, replay: &Replay<'_>) -> Flow<Node> {
        self.check_size(replay.span)?;
        let copy_all = |this: &mut Self, body: &[Node]| -> Flow<Vec<Node>> {
            body.iter().map(|node| this.copy_node(node, replay)).collect()
        };
        match node {
            Node::Statement(statement) => {
                self.copy_statement(statement, replay).map(Node::Statement)
            }
            Node::Sweep(sweep, body) if replay.offsets[Axis::K] == 0 && replay.level.is_none() => {
                Ok(Node::Sweep(*sweep, copy_all(self, body)?))
            }
            Node::Sweep(..) => Err(self.cannot_replay(replay)),
            Node::Repeat(repeat, body) => {
                let copy = Repeat {
                    id: self.new_repeat(),
                    active: replay.copies[&repeat.active],
                    ..*repeat
                };
                Ok(Node::Repeat(copy, copy_all(self, body)?))
            }
        }
    }

    fn copy_statement(&mut self, statement: &Statement, replay: &Replay<'_>) -> Flow<Statement> {
        let Action::Store(target) = statement.action else {
            return Err(self.cannot_replay(replay));
        };
        let mask = self.moved_cond(statement.mask, replay);
        let region = self.region_of(statement, replay);
        let region = self.moved_cond(region, replay);
        let mut branches = self.stencil.conds.data_conjuncts(statement.context);
        branches.retain(|&cond| {
            self.stencil.conds.masks(cond).all(|mask| replay.copies.contains_key(&mask))
        });
        let branches = self.stencil.conds.all(branches);
        let branches = self.moved_cond(branches, replay);
        let context = self.stencil.conds.and(region, branches);
        self.under(context, replay.span, |this| {
            let mut moved = HashMap::new();
            for id in this.stencil.exprs.reachable(&statement.roots()) {
                let expr = this.stencil.exprs[id].map_operands(|operand| moved[&operand]);
                moved.insert(id, this.moved_expr(id, expr, replay)?);
            }
            let mut value = moved[&statement.value];
            // At a run-time level a region has become a branch on data, which a loop must heed by itself.
            if replay.loops.contains_key(&target.buffer) && !this.stencil.conds.is_static(region) {
                let tests = this.stencil.conds.data_conjuncts(region);
                let tests = this.stencil.conds.all(tests);
                let is_reached = this.truth(tests, replay.span);
                value = this.apply(Op::And, &[is_reached, value], replay.span);
            }
            let target = Place {
                buffer: replay.copies[&target.buffer],
                ..target.map_positions(|id| moved[&id])
            };
            Ok(this.new_statement(Action::Store(target), value, mask, statement.span))
        })
    }

    /// The static conditions without which what is read does not depend on a statement.
    fn region_of(&mut self, statement: &Statement, replay: &Replay<'_>) -> CondId {
        let (conds, path) = (&mut self.stencil.conds, &self.paths[statement.origin.index()]);
        let shared = path.iter().zip(&replay.outer).take_while(|(own, outer)| own == outer).count();
        let conjuncts =
            |path: &[CondId]| Vec::from_iter(path.iter().flat_map(|&cond| conds.conjuncts(cond)));
        let of_loop = statement.target().and_then(|target| replay.loops.get(&target.buffer));
        let masks = of_loop.cloned().unwrap_or_else(|| conds.conjuncts(statement.mask));
        let mut tests = conjuncts(&path[..shared]);
        tests.retain(|test| masks.contains(test));
        tests.extend(conjuncts(&path[shared..]));
        tests.retain(|&test| conds.is_static(test));
        conds.all(tests)
    }

    /// `expr` is the node `old` with its operands moved.
    fn moved_expr(&mut self, old: ExprId, expr: Expr, replay: &Replay<'_>) -> Flow<ExprId> {
        let span = replay.span;
        let expr = match expr {
            Expr::Position(Axis::K) if let Some(level) = replay.level => Expr::Cast(level),
            Expr::Position(axis) if replay.offsets[axis] != 0 => {
                let offset = self.integer(replay.offsets[axis].into(), self.type_of(old), span);
                Expr::Apply(Op::Add, vec![old, offset])
            }
            Expr::Load(place) if let Some(&buffer) = replay.copies.get(&place.buffer) => {
                if replay.level.is_some() && !place.is_centre() {
                    return Err(self.cannot_replay(replay));
                }
                Expr::Load(Place { buffer, ..place })
            }
            Expr::Load(place) => {
                let moves = Axis::ALL.map(|axis| match (place.index[axis], replay.level) {
                    (Index::Offset(by), Some(level)) if axis == Axis::K => {
                        let offset = self.wide_integer(by.into(), span);
                        Move::Relative(self.apply(Op::Add, &[level, offset], span))
                    }
                    (Index::Offset(by), _) => Move::By(by + replay.offsets[axis]),
                    (index, _) => Move::Checked(index),
                });
                return self.read(place.buffer, moves, replay.at, span);
            }
            Expr::Inside(buffer, axis, at) => {
                Expr::Inside(*replay.copies.get(&buffer).unwrap_or(&buffer), axis, at)
            }
            Expr::Test(cond) => Expr::Test(self.moved_cond(cond, replay)),
            Expr::Checked { value, fails, context, site } => {
                // The copy is also under the conditions of the read that asked for it.
                let (own, around) = (self.moved_cond(context, replay), self.guard());
                Expr::Checked { value, fails, context: self.stencil.conds.and(own, around), site }
            }
            expr => expr,
        };
        Ok(self.stencil.exprs.add_like(old, expr))
    }

    fn moved_cond(&mut self, cond: CondId, replay: &Replay<'_>) -> CondId {
        let mut conjuncts = self.stencil.conds.conjuncts(cond);
        for conjunct in &mut conjuncts {
            // One on a mask from outside the statement is about the point that reads.
            if self.stencil.conds.masks(*conjunct).all(|mask| replay.copies.contains_key(&mask)) {
                *conjunct = self.moved_formula(*conjunct, replay);
            }
        }
        self.stencil.conds.all(conjuncts)
    }

    fn moved_formula(&mut self, cond: CondId, replay: &Replay<'_>) -> CondId {
        match self.stencil.conds[cond] {
            Cond::AtLeast { axis: Axis::K, bound, from_end } if let Some(level) = replay.level => {
                let span = replay.span;
                let mut bound = self.wide_integer(bound.into(), span);
                if from_end {
                    let length = self.add_typed(Expr::Length(Axis::K), ScalarType::I32, span);
                    let length = self.widen(length, "a length", span);
                    bound = self.apply(Op::Add, &[length, bound], span);
                }
                let holds = self.apply(Op::Ge, &[level, bound], span);
                self.mask(holds)
            }
            Cond::AtLeast { axis, bound, from_end } => {
                let bound = bound - i64::from(replay.offsets[axis]);
                self.stencil.conds.add(Cond::AtLeast { axis, bound, from_end })
            }
            Cond::Data(mask) => self.stencil.conds.add(Cond::Data(replay.copies[&mask])),
            Cond::Not(inner) => {
                let inner = self.moved_formula(inner, replay);
                self.stencil.conds.negate(inner)
            }
            Cond::And(a, b) => {
                let (a, b) = (self.moved_formula(a, replay), self.moved_formula(b, replay));
                self.stencil.conds.and(a, b)
            }
            Cond::True | Cond::Switch(_) | Cond::Within(..) => cond,
        }
    }
}
