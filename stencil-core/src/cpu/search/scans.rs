//! Spells the lookups of a search in lanes, and the tests of their levels.
//!
//! A kernel with lookups is spelt twice. Mostly its levels are *near*: they are stored, and their bounds are
//! tight. Lookups whose levels differ by constants then share one test, and one *scan* that compares the lanes'
//! counts. Otherwise each level has tests and a scan of its own.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::counts::{Counted, counted};
use super::places::{Places, level};
use crate::cpu::name;
use crate::cpu::point::value;
use crate::geometry::Axis;
use crate::ids::{BufferId, ExprId};
use crate::oir::{Expr, Exprs};
use crate::schedule::Kernel;

/// What the levels of a scan have in common: the count, `K`, and the buffer whose line they are on.
pub type Family = (ExprId, Option<ExprId>, BufferId);

/// Those of one spelling of a kernel.
pub struct Scans {
    is_near: bool,
    /// For each lookup and each test of a level: its family, and its offset in that.
    members: BTreeMap<ExprId, (Family, i64)>,
    /// The levels at which the search ends.
    last: BTreeSet<ExprId>,
    /// The families whose scan has been spelt, in the order of their numbers.
    started: Vec<Family>,
}

impl Scans {
    pub fn new(places: &Places<'_>, kernel: &Kernel, is_near: bool) -> Self {
        let stencil = &places.point.compiled.stencil;
        let roots = kernel.roots().into_iter().chain(kernel.checks.iter().map(|check| check.fails));
        let members =
            stencil.exprs.reachable(&Vec::from_iter(roots)).into_iter().filter_map(|id| {
                let (buffer, level) = match stencil.exprs[id] {
                    Expr::Inside(buffer, Axis::K, level) if is_near => (buffer, level),
                    Expr::Load(place) => (place.buffer, level(&place)?),
                    _ => return None,
                };
                let whole = Counted { count: level, own: None, offset: 0 };
                let Counted { count, own, offset } =
                    if is_near { counted(stencil, level) } else { whole };
                Some((id, ((count, own, places.model(buffer, Axis::K)), offset)))
            });
        Self {
            is_near,
            members: members.collect(),
            last: places.last_levels(kernel),
            started: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn family(&self, id: ExprId) -> Option<Family> {
        self.members.get(&id).map(|member| member.0)
    }

    /// What `roots` are computed from, in order. Of a level, a scan needs only the count.
    pub fn needed(&self, exprs: &Exprs, roots: &[ExprId]) -> BTreeSet<ExprId> {
        let (mut needed, mut pending) = (BTreeSet::new(), roots.to_vec());
        while let Some(id) = pending.pop() {
            match self.family(id) {
                _ if !needed.insert(id) => {}
                Some((count, ..)) => pending.push(count),
                None => pending.extend(exprs[id].operands()),
            }
        }
        needed
    }

    /// Defines some members of a family. Near levels that turn out not to be leave `'near`.
    pub fn define(
        &mut self,
        places: &mut Places<'_>,
        family: Family,
        ids: &[ExprId],
    ) -> TokenStream {
        let (point, (_, own, model)) = (places.point, family);
        let offsets =
            self.members.values().filter(|member| member.0 == family).map(|member| member.1);
        let (least, greatest) = (offsets.clone().min().unwrap_or(0), offsets.max().unwrap_or(0));
        let own = own.map(|own| point.expr(own, true, &mut places.code)).into_iter();
        let (base, span) = (quote!((#(i64::from(#own) +)* #least)), greatest - least);
        let line = places.line(model, Axis::K);
        let mut text = self.start(family, &line, &base, span);
        let (mut found, mut bottoms, mut is_last) = (Vec::new(), Vec::new(), false);
        for &id in ids {
            let variable = value(id);
            let Expr::Load(place) = point.compiled.stencil.exprs[id] else {
                text.extend(quote!(let #variable = Lanes::<_, V>::splat(true);));
                continue;
            };
            let (bottom, above) = (places.address(&place), self.members[&id].1 - least);
            found.push(variable);
            bottoms.push(quote!(#line.above(#bottom, #above)));
            is_last |= level(&place).is_some_and(|level| self.last.contains(&level));
        }
        text.extend(
            is_last.then(|| quote!(furthest.note(scan.low + #base, scan.high + #base + #span);)),
        );
        text.extend((!found.is_empty()).then(|| {
            quote! {
                #(let mut #found = scan.load(#bottoms);)*
                while let Some(arrived) = scan.step() {
                    #(#found = arrived.select(scan.load(#bottoms), #found);)*
                }
            }
        }));
        text
    }

    /// Defines `scan`, at its start. That is worked out only once for a family.
    fn start(
        &mut self,
        family: Family,
        line: &Ident,
        base: &TokenStream,
        span: i64,
    ) -> TokenStream {
        if let Some(number) = self.started.iter().position(|&started| started == family) {
            let start = name("scan", number);
            return quote!(let mut scan = #start;);
        }
        let (start, count) = (name("scan", self.started.len()), value(family.0));
        self.started.push(family);
        let (first, exit) = match self.is_near {
            true => (quote!(scan_near(#line.counts(#base, #span))), quote!('near)),
            false => (quote!(scan(#line, running)), quote!('points)),
        };
        quote! {
            let Some(#start) = #count.#first else { break #exit };
            let mut scan = #start;
        }
    }
}
