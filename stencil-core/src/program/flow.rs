//! A program's control-flow graph. Every form of loop and branch becomes tests and assignments.
//!
//! It only tells which joint stencils are worth compiling, so it may err: the run time checks each.

use petgraph::graph::{DiGraph, NodeIndex};
use proc_macro2::Span;
use syn::visit::Visit;
use syn::{Block, Expr, Stmt};

use super::calls::{StencilCall, renaming, stencil_call};
use super::desugar::{Changed, Range, binary, matches, one, path};
use super::inert::{Judge, is_assignment, is_never};
use super::{Names, has_attribute, holds_let, work};
use crate::front::names::{as_path, bare};

/// The nodes are numbered in the order of the source, from the entry on. An edge from a test has
/// the answer for which it is taken.
pub type Flow<'a> = DiGraph<Step<'a>, Option<bool>>;

/// An expression that is `None` has a value that cannot be known.
pub enum Step<'a> {
    /// Where paths meet.
    Meet,
    /// What no joint stencil can span, such as other code.
    Cut,
    Call(Call<'a>),
    Assign(String, Option<Expr>),
    /// Each place takes what the second of its pair had.
    Rename(Vec<[String; 2]>),
    Test(Option<Expr>),
}

pub struct Call<'a> {
    pub expr: &'a Expr,
    pub form: StencilCall<'a>,
    /// Where this is the same, a path leads to the same stencil.
    pub scope: usize,
}

pub fn flow<'a>(body: &'a Block, judge: &Judge) -> Flow<'a> {
    let (graph, ends, loops) = Default::default();
    let mut builder = Builder { judge, graph, ends, loops, scope: 0 };
    builder.add(Step::Meet);
    for (number, statement) in body.stmts.iter().enumerate() {
        match statement {
            // A call in the function's last line needs no `?`.
            Stmt::Expr(last, None) if number + 1 == body.stmts.len() && builder.call(last) => {}
            _ => builder.statement(statement),
        }
    }
    builder.add(Step::Cut);
    builder.graph
}

/// Edges that have no target yet.
type Ends = Vec<(NodeIndex, Option<bool>)>;

struct OpenLoop<'a> {
    label: Option<&'a syn::Lifetime>,
    /// A labelled block takes only a `break` that names it.
    is_block: bool,
    breaks: Ends,
    continues: Ends,
}

struct Builder<'a, 'j> {
    judge: &'j Judge,
    graph: Flow<'a>,
    ends: Ends,
    loops: Vec<OpenLoop<'a>>,
    scope: usize,
}

impl<'a> Builder<'a, '_> {
    fn add(&mut self, step: Step<'a>) -> NodeIndex {
        let node = self.graph.add_node(step);
        self.connect(node);
        self.ends.push((node, None));
        node
    }

    fn connect(&mut self, target: NodeIndex) {
        for (source, answer) in self.ends.drain(..) {
            self.graph.add_edge(source, target, answer);
        }
    }

    /// Goes on where `cond` holds, and gives the other way.
    fn test(&mut self, cond: Option<Expr>) -> Ends {
        let test = self.add(Step::Test(cond));
        self.ends = vec![(test, Some(true))];
        vec![(test, Some(false))]
    }

    fn cut_if(&mut self, is_other_code: bool) {
        if is_other_code {
            self.add(Step::Cut);
        }
    }

    fn forget(&mut self, names: impl IntoIterator<Item = syn::Ident>) {
        for name in names {
            self.add(Step::Assign(name.to_string(), None));
        }
    }

    /// Forgets the variables that some syntax binds or may change.
    fn forget_in(&mut self, walk: impl FnOnce(&mut Changed)) {
        let mut changed = Changed::default();
        walk(&mut changed);
        self.forget(changed.names());
    }

    fn block(&mut self, block: &'a Block) {
        let (outer, mut declared, mut drops_field) = (self.scope, Names::default(), false);
        if block.stmts.iter().any(|one| matches!(one, Stmt::Item(_) | Stmt::Macro(_))) {
            self.scope = self.add(Step::Meet).index();
        }
        for statement in &block.stmts {
            self.statement(statement);
            if let Stmt::Local(local) = statement {
                declared.visit_pat(&local.pat);
                drops_field |= work::makes_field(local);
            }
        }
        self.scope = outer;
        self.forget(declared.0);
        // The queue runs once it holds a dropped field.
        self.cut_if(drops_field);
    }

    fn statement(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Item(_) => {}
            Stmt::Expr(expr, _) if !has_attribute(statement) => self.expr(expr),
            Stmt::Local(local) if !has_attribute(statement) => {
                self.cut_if(is_never(&self.judge.binding(local)));
                match (work::variable(&local.pat), &local.init) {
                    (Some(name), Some(init)) => self.assign(name, &init.expr),
                    _ => self.forget_in(|changed| changed.visit_local(local)),
                }
            }
            _ => {
                self.add(Step::Cut);
                self.forget_in(|changed| changed.visit_stmt(statement));
            }
        }
    }

    fn assign(&mut self, name: &syn::Ident, value: &Expr) {
        self.add(Step::Assign(name.to_string(), Some(value.clone())));
    }

    /// Whether it is a call that may be put off.
    fn call(&mut self, expr: &'a Expr) -> bool {
        let form = stencil_call(expr).filter(|_| self.judge.call(expr).is_some());
        form.map(|form| self.add(Step::Call(Call { expr, form, scope: self.scope }))).is_some()
    }

    fn expr(&mut self, expr: &'a Expr) {
        match expr {
            Expr::Try(attempt) if self.call(&attempt.expr) => {}
            Expr::Block(inner) => {
                let exits = self.within(&inner.label, true, &inner.block);
                self.ends.extend(exits);
            }
            Expr::Loop(inner) => self.repeat(&inner.label, &inner.body, |_| Vec::new()),
            Expr::While(inner) if !holds_let(&inner.cond) => {
                self.repeat(&inner.label, &inner.body, |this| this.condition(&inner.cond));
            }
            Expr::ForLoop(inner) => self.for_loop(inner),
            Expr::If(branch) => {
                let otherwise = self.condition(&branch.cond);
                self.block(&branch.then_branch);
                let then = std::mem::replace(&mut self.ends, otherwise);
                if let Some((_, otherwise)) = &branch.else_branch {
                    self.expr(otherwise);
                }
                self.ends.extend(then);
            }
            Expr::Match(choice) => self.choice(choice),
            _ => {
                self.cut_if(is_never(&self.judge.statement(expr)));
                self.simple(expr);
            }
        }
    }

    fn simple(&mut self, expr: &Expr) {
        let variable = |target| as_path(target).and_then(syn::Path::get_ident);
        match bare(expr) {
            Expr::Break(exit) => self.jump(&exit.label, |target| &mut target.breaks),
            Expr::Continue(next) => self.jump(&next.label, |target| &mut target.continues),
            Expr::Return(_) => {
                self.add(Step::Cut);
                self.ends.clear();
            }
            Expr::Assign(assign) if let Some(name) = variable(&assign.left) => {
                self.assign(name, &assign.right);
            }
            Expr::Binary(update)
                if let Some(name) = variable(&update.left).filter(|_| is_assignment(update.op)) =>
            {
                self.assign(name, expr);
            }
            _ => {
                if let Some(renaming) = renaming(expr) {
                    self.add(Step::Rename(renaming.pairs()));
                }
                self.forget_in(|changed| changed.visit_expr(expr));
            }
        }
    }

    fn jump(
        &mut self,
        label: &Option<syn::Lifetime>,
        list: impl for<'l> FnOnce(&'l mut OpenLoop<'a>) -> &'l mut Ends,
    ) {
        let is_target = |open: &&mut OpenLoop<'_>| match label {
            Some(label) => open.label == Some(label),
            None => !open.is_block,
        };
        if let Some(target) = self.loops.iter_mut().rev().find(is_target) {
            list(target).append(&mut self.ends);
        }
    }

    fn condition(&mut self, cond: &Expr) -> Ends {
        self.cut_if(is_never(&self.judge.number(cond)));
        self.forget_in(|changed| changed.visit_expr(cond));
        self.test(Some(cond.clone()))
    }

    fn choice(&mut self, choice: &'a syn::ExprMatch) {
        self.cut_if(is_never(&self.judge.choice(choice)));
        let mut done = Vec::new();
        for (number, arm) in choice.arms.iter().enumerate() {
            let is_last = number + 1 == choice.arms.len();
            let otherwise = (!is_last).then(|| self.test(matches(&choice.expr, &arm.pat)));
            self.forget_in(|changed| changed.visit_pat(&arm.pat));
            self.expr(&arm.body);
            done.extend(std::mem::replace(&mut self.ends, otherwise.unwrap_or_default()));
        }
        self.ends.extend(done);
    }

    /// A block that can be jumped out of. Goes on at its end and its `continue`s, and gives its `break`s.
    fn within(&mut self, label: &'a Option<syn::Label>, is_block: bool, body: &'a Block) -> Ends {
        let label = label.as_ref().map(|label| &label.name);
        self.loops.push(OpenLoop { label, is_block, breaks: Vec::new(), continues: Vec::new() });
        self.block(body);
        let Some(OpenLoop { breaks, continues, .. }) = self.loops.pop() else { return Vec::new() };
        self.ends.extend(continues);
        breaks
    }

    /// `start` begins each iteration, and gives the way out. One edge leads back.
    fn repeat(
        &mut self,
        label: &'a Option<syn::Label>,
        body: &'a Block,
        start: impl FnOnce(&mut Self) -> Ends,
    ) {
        let header = self.add(Step::Meet);
        let exits = [start(self), self.within(label, false, body)].concat();
        self.add(Step::Meet);
        self.connect(header);
        self.ends = exits;
    }

    fn for_loop(&mut self, inner: &'a syn::ExprForLoop) {
        self.cut_if(self.judge.iterator(&inner.expr).iter().any(is_never));
        let [next, end] = ["next", "end"].map(|name| {
            syn::Ident::new(&format!("__{name}{}", self.graph.node_count()), Span::call_site())
        });
        let range = Range::of(&inner.expr);
        if let Some(range) = &range {
            self.assign(&next, &range.first);
            self.assign(&end, &range.last);
        }
        self.repeat(&inner.label, &inner.body, |this| {
            let (counter, last) = (path(&next), path(&end));
            let exit = this.test(range.as_ref().map(|it| binary(&counter, it.within, &last)));
            match (&range, work::variable(&inner.pat)) {
                (Some(_), Some(name)) => this.assign(name, &counter),
                _ => this.forget_in(|changed| changed.visit_pat(&inner.pat)),
            }
            if let Some(range) = &range {
                this.assign(&next, &binary(&counter, range.onward, &one()));
            }
            exit
        });
        self.forget([next, end]);
        self.forget_in(|changed| changed.visit_pat(&inner.pat));
    }
}
