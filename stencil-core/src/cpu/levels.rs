//! Takes loads at run-time levels out of the loop over a row.
//!
//! A processor's own gather is slow. So an earlier loop works out the levels of a row, and the run
//! time blends the few rows that they span. Levels that depend on such loads take further rounds.

use std::collections::{BTreeMap, HashMap, HashSet};

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use super::point::{Code, Point, value};
use super::{name, rust_type};
use crate::geometry::Axis;
use crate::ids::{BufferId, ExprId};
use crate::oir::{Expr, Index, Place, Stencil};
use crate::schedule::Kernel;

/// Each round repeats the arithmetic that leads to its levels. Later loads stay in the loop.
const MOST_ROUNDS: usize = 3;

struct Gather {
    round: usize,
    buffer: BufferId,
    offsets: [i32; 2],
    level: ExprId,
    /// A condition without which the value is not used.
    guard: Option<ExprId>,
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
                && let [Index::Offset(i), Index::Offset(j), Index::At { position, .. }] = index
                && [Axis::I, Axis::K].iter().all(|&axis| stencil.buffers[buffer].axes.has(axis))
                && varying.contains(&position)
                && round < MOST_ROUNDS
            {
                loads.insert(
                    id,
                    Gather { round, buffer, offsets: [i, j], level: position, guard: None },
                );
                round += 1;
            }
            rounds.insert(id, round);
        }
        let guards = if loads.is_empty() { HashMap::new() } else { guards(stencil, kernel, nodes) };
        for (id, load) in &mut loads {
            load.guard =
                guards[id].filter(|guard| varying.contains(guard) && rounds[guard] <= load.round);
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

    /// Adds the rounds to what comes before the loop. `lets` defines each value that varies.
    pub fn gather(&self, point: &Point<'_>, lets: &HashMap<ExprId, TokenStream>, code: &mut Code) {
        (0..MOST_ROUNDS).for_each(|round| self.round(round, point, lets, code));
    }

    fn round(
        &self,
        round: usize,
        point: &Point<'_>,
        lets: &HashMap<ExprId, TokenStream>,
        code: &mut Code,
    ) {
        let loads = || self.loads.iter().filter(|(_, load)| load.round == round);
        let roots: Vec<_> =
            loads().flat_map(|(_, load)| load.guard.into_iter().chain([load.level])).collect();
        if roots.is_empty() {
            return;
        }
        let needed = self.stencil.exprs.reachable(&roots);
        let mut find: TokenStream = needed.iter().filter_map(|id| lets.get(id)).cloned().collect();
        for (id, load) in loads() {
            let (levels, values) = (name("levels", id.0), name("values", id.0));
            let (buffer, level) = (point.buffer(load.buffer), value(load.level));
            let is_used = load.guard.map_or(quote!(true), |guard| value(guard).into_token_stream());
            code.before.extend(
                quote!(let (mut #levels, mut #values) = (Gathered::<i32>::EMPTY, Gathered::EMPTY);),
            );
            find.extend(quote!(*#levels.row().add(n) = #buffer.level_number(#level, #is_used);));
        }
        code.before.extend(quote! {
            let mut n = 0;
            while n < len {
                let x = n;
                #find
                n += 1;
            }
        });
        for (id, load) in loads() {
            let (levels, values) = (name("levels", id.0), name("values", id.0));
            let (buffer, form) = (point.buffer(load.buffer), point.form(load.buffer));
            let (element, [i, j]) =
                (rust_type(self.stencil.buffers[load.buffer].ty), load.offsets.map(i64::from));
            let first = quote!([at[0] + #i, at[1] + #j]);
            let row = quote!(#buffer.gather::<VECTOR, _>(#form, #first, &mut #levels, &mut #values, len, soon));
            code.input(&name("p", id.0), quote!(*mut #element), row);
        }
    }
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
