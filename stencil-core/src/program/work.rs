//! Finds a program's work fields. This goes by names alone, and so is a guess.

use syn::visit::{self, Visit};
use syn::{Expr, Pat, Stmt};

use super::calls::{renaming, stencil_call};
use crate::errors::source_text;
use crate::front::names::bare;

/// The methods of a field that do not look at its values.
const OF_THE_LAYOUT: [&str; 3] = ["zeros_like", "shape", "halo"];

/// The variables that `zeros_like()` makes and that only calls are given, or that are swapped
/// with such variables.
pub fn work_fields(function: &syn::ItemFn) -> Vec<String> {
    let mut uses = Uses::default();
    uses.visit_block(&function.block);
    uses.made.retain(|name| !uses.other.contains(name));
    let is_mixed =
        |made: &[String], pair: &[String; 2]| made.contains(&pair[0]) != made.contains(&pair[1]);
    while let Some(pair) = uses.renamed.iter().find(|pair| is_mixed(&uses.made, pair)) {
        uses.made.retain(|name| !pair.contains(name));
    }
    uses.made
}

/// The name that a pattern is, with or without a type.
pub fn variable(pattern: &Pat) -> Option<&syn::Ident> {
    match pattern {
        Pat::Type(typed) => variable(&typed.pat),
        Pat::Ident(name) => Some(&name.ident),
        _ => None,
    }
}

pub fn makes_field(local: &syn::Local) -> bool {
    made(local).next().is_some()
}

/// The patterns of a `let` that take a `zeros_like()`, alone or in a tuple.
fn made(local: &syn::Local) -> impl Iterator<Item = &Pat> {
    let pairs = match (&local.pat, local.init.as_ref().map(|init| bare(&init.expr))) {
        (Pat::Tuple(names), Some(Expr::Tuple(values))) => {
            names.elems.iter().zip(&values.elems).collect()
        }
        (pattern, value) => Vec::from_iter(value.map(|value| (pattern, value))),
    };
    let is_made =
        |value| matches!(bare(value), Expr::MethodCall(call) if call.method == "zeros_like");
    pairs.into_iter().filter_map(move |(pattern, value)| is_made(value).then_some(pattern))
}

#[derive(Default)]
struct Uses {
    made: Vec<String>,
    /// The names that stand anywhere but as an argument, or before a method of the layout.
    other: Vec<String>,
    renamed: Vec<[String; 2]>,
}

impl Visit<'_> for Uses {
    fn visit_local(&mut self, local: &syn::Local) {
        let Some(init) = &local.init else { return };
        self.made.extend(made(local).filter_map(variable).map(ToString::to_string));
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
            _ if let Some(renaming) = renaming(expr) => self.renamed.extend(renaming.pairs()),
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
