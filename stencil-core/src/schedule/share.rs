//! Lets the two sides of a branch share their arithmetic.
//!
//! Pattern: `select(c, f(a), f(b))`, as a function called in both branches leaves. Rewrite:
//! `f(select(c, a, b))`, which gives the same bits. Condition: the kernel becomes cheaper.

use std::collections::{HashMap, HashSet};

use super::Kernel;
use crate::analysis::cost;
use crate::decisions::Mechanism;
use crate::geometry::Axes;
use crate::ids::ExprId;
use crate::oir::Expr;
use crate::transform::Rewriter;

/// Bound the compiler's work on a large kernel.
const MOST_TRIED: usize = 24;
const MOST_DEPTH: usize = 64;

pub fn share_branches(rewriter: &mut Rewriter, kernel: &mut Kernel) {
    let space = kernel.row.map_or(Axes::NONE, Axes::from);
    let mut tried = HashSet::new();
    while tried.len() < MOST_TRIED {
        let nodes = rewriter.stencil.exprs.reachable(&kernel.roots());
        let candidate = nodes.into_iter().rev().find_map(|id| match rewriter.stencil.exprs[id] {
            Expr::Select([test, a, b]) if alike(rewriter, a, b) && tried.insert(id) => {
                Some((id, test, a, b))
            }
            _ => None,
        });
        let Some((select, test, a, b)) = candidate else { return };
        let old = rewriter.stencil.exprs[select].clone();
        let merged = Merger { rewriter, test, merged: HashMap::new() }.merge(a, b, 0);
        let mut changed = kernel.clone();
        for (_, value) in &mut changed.stores {
            *value = rewriter.rewrite(*value, |_, expr| (*expr == old).then_some(merged));
        }
        let [before, after] =
            [&*kernel, &changed].map(|one| cost(&rewriter.stencil, &one.roots(), space));
        if after < before {
            *kernel = changed;
            if let Some((place, _)) = kernel.stores.last() {
                let reason = format!("{after} operations in place of {before}");
                rewriter.decisions.fire(Mechanism::ShareBranches, place.buffer, reason);
            }
        }
    }
}

/// Whether two expressions are one operation on operands of the same types.
fn alike(rewriter: &Rewriter, a: ExprId, b: ExprId) -> bool {
    let exprs = &rewriter.stencil.exprs;
    let same_operation = match (&exprs[a], &exprs[b]) {
        (Expr::Apply(first, _), Expr::Apply(second, _)) => first == second,
        (Expr::Select(_), Expr::Select(_)) | (Expr::Cast(_), Expr::Cast(_)) => true,
        _ => false,
    };
    let types = |id: ExprId| exprs[id].operands().into_iter().map(|operand| rewriter.ty(operand));
    same_operation && types(a).eq(types(b))
}

struct Merger<'a> {
    rewriter: &'a mut Rewriter,
    test: ExprId,
    merged: HashMap<(ExprId, ExprId), ExprId>,
}

impl Merger<'_> {
    /// An expression that is `a` where the test holds, and `b` elsewhere.
    fn merge(&mut self, a: ExprId, b: ExprId, depth: usize) -> ExprId {
        if let Some(&known) = self.merged.get(&(a, b)) {
            return known;
        }
        let merged = if a != b && depth < MOST_DEPTH && alike(self.rewriter, a, b) {
            let exprs = &self.rewriter.stencil.exprs;
            let (first, mut others) = (exprs[a].clone(), exprs[b].operands().into_iter());
            let expr =
                first.map_operands(|own| self.merge(own, others.next().unwrap_or(own), depth + 1));
            self.rewriter.add(expr, self.rewriter.ty(a))
        } else {
            self.rewriter.select(self.test, a, b)
        };
        self.merged.insert((a, b), merged);
        merged
    }
}
