//! Takes loads at run-time levels, and their checks, out of the loop over a row.
//!
//! A level is a *base*, which is the same along the row, plus a *step* of 32 bits. An earlier loop
//! works out the steps and how far they spread. Then the run time knows whether all levels are
//! stored, and whether they are all one, so that the row can be read in place. Levels that depend on
//! such loads take further rounds.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};

use super::point::{Code, Point, value};
use super::{name, operand, rust_type};
use crate::geometry::Axis;
use crate::ids::{BufferId, ExprId};
use crate::oir::{Expr, Index, Place, Stencil};
use crate::scalar::{Op, ScalarType};
use crate::schedule::Kernel;
use crate::table::Ty;

/// Each round repeats the arithmetic that leads to its levels. Later loads stay in the loop.
const MOST_ROUNDS: usize = 3;

struct Gather {
    buffer: BufferId,
    offsets: [i32; 2],
    level: ExprId,
    base: TokenStream,
    steps: Steps,
}

/// Loads such as `a[K + n]` and `b[K + n + 1]` have the same.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Steps {
    round: usize,
    /// An `i32`, or else the whole level.
    value: ExprId,
    /// A condition without which the loads are not used.
    guard: Option<ExprId>,
}

impl Steps {
    fn name(self, prefix: &str) -> Ident {
        let guard = self.guard.map(|guard| format!("_{}", guard.0)).unwrap_or_default();
        format_ident!("{prefix}{}{guard}", self.value.0)
    }
}

pub struct Gathers<'a> {
    stencil: &'a Stencil,
    loads: BTreeMap<ExprId, Gather>,
}

impl<'a> Gathers<'a> {
    /// The nodes come after their operands.
    pub fn find(
        stencil: &'a Stencil,
        kernel: &Kernel,
        nodes: &[ExprId],
        varying: &HashSet<ExprId>,
    ) -> Self {
        let (mut loads, mut rounds) = (BTreeMap::new(), HashMap::new());
        for &id in nodes.iter().filter(|_| kernel.row == Some(Axis::I)) {
            let operands = stencil.exprs[id].operands();
            let mut round = operands.iter().map(|operand| rounds[operand]).max().unwrap_or(0);
            if let Expr::Load(Place { buffer, index }) = stencil.exprs[id]
                && let [Index::Offset(i), Index::Offset(j), Index::At { position: level, .. }] =
                    index
                && [Axis::I, Axis::K].iter().all(|&axis| stencil.buffers[buffer].axes.has(axis))
                && varying.contains(&level)
                && round < MOST_ROUNDS
            {
                let (base, value) = split(stencil, level, varying).unwrap_or((quote!(0), level));
                let steps = Steps { round, value, guard: None };
                loads.insert(id, Gather { buffer, offsets: [i, j], level, base, steps });
                round += 1;
            }
            rounds.insert(id, round);
        }
        let guards = if loads.is_empty() { HashMap::new() } else { guards(stencil, kernel, nodes) };
        for (id, Gather { steps, .. }) in &mut loads {
            steps.guard =
                guards[id].filter(|guard| varying.contains(guard) && rounds[guard] <= steps.round);
        }
        Self { stencil, loads }
    }

    pub fn is_empty(&self) -> bool {
        self.loads.is_empty()
    }

    /// The value of a load, if it is gathered.
    pub fn loaded(&self, id: ExprId) -> Option<TokenStream> {
        let row = name("p", id.0);
        self.loads.contains_key(&id).then(|| quote!(Ops::load(#row.add(x))))
    }

    /// A test for the whole row, under which a check cannot fail.
    pub fn rules_out(&self, point: &Point<'_>, fails: ExprId) -> Option<TokenStream> {
        let (exprs, conjuncts) = (&self.stencil.exprs, conjuncts(self.stencil, fails));
        let (id, load) = self.loads.iter().find(|(_, load)| {
            let inside = Expr::Inside(load.buffer, Axis::K, load.level);
            let is_outside = |&id: &ExprId| {
                matches!(&exprs[id], Expr::Apply(Op::Not, operands) if exprs[operands[0]] == inside)
            };
            conjuncts.iter().any(is_outside)
                && load.steps.guard.is_none_or(|guard| conjuncts.contains(&guard))
        })?;
        let (buffer, levels) = (point.buffer(load.buffer), name("levels", id.0));
        Some(quote!(#buffer.has_all(#levels)))
    }

    /// Adds the rounds to what comes before the loop. `lets` defines each value that varies.
    pub fn gather(&self, point: &Point<'_>, lets: &HashMap<ExprId, TokenStream>, code: &mut Code) {
        for round in 0..MOST_ROUNDS {
            let loads = || self.loads.iter().filter(|(_, load)| load.steps.round == round);
            self.find_steps(&loads().map(|(_, load)| load.steps).collect(), point, lets, code);
            loads().for_each(|(&id, load)| self.load(id, load, point, code));
        }
    }

    fn find_steps(
        &self,
        all: &BTreeSet<Steps>,
        point: &Point<'_>,
        lets: &HashMap<ExprId, TokenStream>,
        code: &mut Code,
    ) {
        let (mut roots, mut notes) = (Vec::new(), TokenStream::new());
        for steps in all {
            let (row, spread, step) =
                (steps.name("steps"), steps.name("spread"), value(steps.value));
            let step = match is_step(self.stencil, steps.value) {
                true => quote!(#step),
                false => quote!(saturate(#step)),
            };
            let is_used = steps.guard.map_or(quote!(true), |id| value(id).into_token_stream());
            code.before.extend(
                quote!(let mut #row = Gathered::<i32>::EMPTY; let mut #spread = Spread::EMPTY;),
            );
            notes.extend(
                quote!(*#row.row().add(n) = #step; #spread = #spread.with(#step, #is_used);),
            );
            roots.extend(steps.guard.into_iter().chain([steps.value]));
        }
        if !roots.is_empty() {
            code.before.extend(point.early_loop(&roots, lets, &notes));
        }
    }

    fn load(&self, id: ExprId, load: &Gather, point: &Point<'_>, code: &mut Code) {
        let (levels, values) = (name("levels", id.0), name("values", id.0));
        let (base, steps, spread) =
            (&load.base, load.steps.name("steps"), load.steps.name("spread"));
        code.before.extend(quote! {
            let #levels = Levels { base: #base, steps: #steps.row(), spread: #spread, len };
            let mut #values = Gathered::EMPTY;
        });
        let (buffer, operand) = (point.buffer(load.buffer), operand(load.buffer));
        let element = rust_type(self.stencil.buffers[load.buffer].ty);
        let [i, j] = load.offsets.map(i64::from);
        let row = quote!(#buffer.gather(#operand.form, [at[0] + #i, at[1] + #j], #levels, &mut #values, soon));
        code.input(&name("p", id.0), quote!(*mut #element), row);
    }
}

fn is_step(stencil: &Stencil, id: ExprId) -> bool {
    stencil.types[stencil.exprs.ty(id)] == Ty::Known(ScalarType::I32)
}

/// The base and the step of an `i64` that varies.
fn split(
    stencil: &Stencil,
    id: ExprId,
    varying: &HashSet<ExprId>,
) -> Option<(TokenStream, ExprId)> {
    let (op, varies, fixed) = match stencil.exprs[id] {
        Expr::Cast(step) if is_step(stencil, step) => return Some((quote!(0_i64), step)),
        Expr::Apply(op @ (Op::Add | Op::Sub), ref both) if !varying.contains(&both[1]) => {
            (op, both[0], both[1])
        }
        Expr::Apply(Op::Add, ref both) if !varying.contains(&both[0]) => {
            (Op::Add, both[1], both[0])
        }
        _ => return None,
    };
    let ((base, step), op, fixed) =
        (split(stencil, varies, varying)?, name(op.name(), ""), value(fixed));
    Some((quote!(<i64 as Ops>::#op(#base, #fixed)), step))
}

/// A condition, and those that it holds by `&`.
fn conjuncts(stencil: &Stencil, root: ExprId) -> BTreeSet<ExprId> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![root]);
    while let Some(id) = pending.pop() {
        if let (true, Expr::Apply(Op::And, operands)) = (found.insert(id), &stencil.exprs[id]) {
            pending.extend(operands);
        }
    }
    found
}

/// For each node, the test of the selects that it is used by, if all its uses are under one.
/// In a search, the points that go on are mostly at one level.
fn guards(stencil: &Stencil, kernel: &Kernel, nodes: &[ExprId]) -> HashMap<ExprId, Option<ExprId>> {
    let mut guards: HashMap<_, _> = kernel.roots().into_iter().map(|root| (root, None)).collect();
    for &id in nodes.iter().rev() {
        let (own, expr) = (guards[&id], &stencil.exprs[id]);
        for (number, operand) in expr.operands().into_iter().enumerate() {
            let guard = match *expr {
                Expr::Select([test, ..]) if number == 1 => Some(test),
                _ => own,
            };
            let known = guards.entry(operand).or_insert(guard);
            *known = known.filter(|&known| Some(known) == guard);
        }
    }
    guards
}
