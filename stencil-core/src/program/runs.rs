//! Finds the runs of calls that pass work fields to each other.
//!
//! This goes by names alone, and so is a guess. A wrong one costs only the time to compile it.

use std::collections::BTreeMap;

use syn::visit::{self, Visit};
use syn::{Expr, Pat, Stmt};

use super::calls::{StencilCall, stencil_call};
use super::inert::Judge;
use crate::errors::source_text;
use crate::front::names::{as_path, bare};

/// A chain of macros cannot be much longer.
const MOST_CALLS: usize = 32;
/// The methods of a field that do not look at its values.
const OF_THE_LAYOUT: [&str; 3] = ["zeros_like", "shape", "halo"];

/// An argument, by its text.
#[derive(Clone, PartialEq)]
pub struct Argument {
    pub text: String,
    pub is_work: bool,
}

pub struct Call {
    pub stencil: syn::Path,
    pub arguments: Vec<Argument>,
}

/// The variables that `zeros_like()` makes and that only calls are given.
pub fn work_fields(function: &syn::ItemFn) -> Vec<String> {
    let mut uses = Uses::default();
    uses.visit_block(&function.block);
    uses.made.retain(|name| !uses.other.contains(name));
    uses.made
}

pub fn makes_field(local: &syn::Local) -> bool {
    let value = local.init.as_ref().map(|init| bare(&init.expr));
    matches!(value, Some(Expr::MethodCall(call)) if call.method == "zeros_like")
}

#[derive(Default)]
struct Uses {
    made: Vec<String>,
    /// The names that stand anywhere but as an argument, or before a method of the layout.
    other: Vec<String>,
}

impl Visit<'_> for Uses {
    fn visit_local(&mut self, local: &syn::Local) {
        let Some(init) = &local.init else { return };
        let pattern = if let Pat::Type(typed) = &local.pat { &*typed.pat } else { &local.pat };
        if let Pat::Ident(name) = pattern
            && makes_field(local)
        {
            self.made.push(name.ident.to_string());
        }
        match bare(&init.expr) {
            // A call that gives a value is in no run, so its fields are needed after one.
            Expr::Try(attempt) => self.visit_expr(&attempt.expr),
            _ => visit::visit_local(self, local),
        }
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Try(attempt) if may_be_stencil(&attempt.expr) => {}
            Expr::MethodCall(call) if OF_THE_LAYOUT.iter().any(|name| call.method == name) => {}
            Expr::Path(name) => self.other.push(source_text(name)),
            _ => visit::visit_expr(self, expr),
        }
    }

    /// A call in the function's last line needs no `?`.
    fn visit_stmt(&mut self, statement: &Stmt) {
        if !matches!(statement, Stmt::Expr(last, None) if may_be_stencil(last)) {
            visit::visit_stmt(self, statement);
        }
    }
}

/// `Ok(field)` has the form of a call too.
fn may_be_stencil(expr: &Expr) -> bool {
    stencil_call(expr).is_some_and(|call| !call.path.is_ident("Ok"))
}

/// The runs of a block, each under the number of its last statement. A run lasts from a work
/// field's first use to its last.
pub fn runs(statements: &[Stmt], judge: &Judge, work: &[String]) -> BTreeMap<usize, Vec<Call>> {
    // What a `let` does cannot be told here, and mostly it is no call.
    let numbered = statements.iter().enumerate().filter(|(_, one)| !matches!(one, Stmt::Local(_)));
    let calls = Vec::from_iter(numbered.map(|(number, one)| (number, call(one, judge, work))));
    let mut last_uses = BTreeMap::new();
    for (number, call) in &calls {
        let arguments = call.iter().flat_map(|call| &call.arguments).filter(|one| one.is_work);
        last_uses.extend(arguments.map(|argument| (argument.text.clone(), *number)));
    }
    let (mut runs, mut open, mut end) = (BTreeMap::new(), Vec::new(), 0);
    for (number, call) in calls {
        let arguments = call.iter().flat_map(|call| &call.arguments);
        end = arguments.filter_map(|one| last_uses.get(&one.text)).fold(end, |a, &b| a.max(b));
        open.push(call);
        if number >= end {
            let run: Option<Vec<_>> = open.drain(..).collect();
            let run = run.filter(|run| (2..=MOST_CALLS).contains(&run.len()));
            runs.extend(run.map(|run| (number, run)));
        }
    }
    runs
}

fn call(statement: &Stmt, judge: &Judge, work: &[String]) -> Option<Call> {
    let expr = match statement {
        _ if super::has_attribute(statement) => return None,
        Stmt::Expr(Expr::Try(attempt), _) => &*attempt.expr,
        Stmt::Expr(last, None) => last,
        _ => return None,
    };
    let StencilCall { path: stencil, arguments, .. } =
        stencil_call(expr).filter(|_| judge.call(expr).is_some())?;
    let arguments = arguments.iter().map(|argument| {
        let place = place(argument);
        let text = source_text(place);
        Argument { is_work: as_path(place).is_some() && work.contains(&text), text }
    });
    Some(Call { stencil, arguments: arguments.collect() })
}

/// What an argument lends.
fn place(argument: &Expr) -> &Expr {
    match bare(argument) {
        Expr::Reference(lent) => place(&lent.expr),
        Expr::Unary(pointer) if matches!(pointer.op, syn::UnOp::Deref(_)) => place(&pointer.expr),
        other => other,
    }
}
