//! Spells a loop in vectors, for `opt-level = 1`, at which LLVM optimises but does not vectorise.
//!
//! Condition: the loop may repeat a point, all values that vary along it have one real type, and
//! its masks come from comparing those.
//! Rewrite: a loop over whole *packs* comes first, and leaves the last points to the plain one. What a
//! pack lacks, such as `exp`, is done lane by lane.

use std::sync::LazyLock;

use proc_macro2::TokenStream;
use quote::quote;

use super::legs::{Body, Leg, handed};
use super::point::value;
use super::{name, rust_type};
use crate::ids::ExprId;
use crate::oir::Expr;
use crate::scalar::{Op, ScalarType};
use crate::table::Ty;

const MASK: Ty = Ty::Known(ScalarType::Bool);
const ON_MASKS: [Op; 4] = [Op::And, Op::Or, Op::Xor, Op::Not];
const COMPARISONS: [Op; 6] = [Op::Eq, Op::Ne, Op::Lt, Op::Le, Op::Gt, Op::Ge];
const ARITHMETIC: [Op; 10] =
    [Op::Add, Op::Sub, Op::Mul, Op::Div, Op::MulAdd, Op::Sqrt, Op::Neg, Op::Abs, Op::Min, Op::Max];

/// Whether this run of rustc would gain by them. A macro learns that only from rustc's arguments.
pub fn are_packs_wanted() -> bool {
    static ARE_WANTED: LazyLock<bool> = LazyLock::new(|| {
        builds_at_level_one(std::env::args_os().filter_map(|one| one.into_string().ok()))
    });
    *ARE_WANTED
}

fn builds_at_level_one(arguments: impl Iterator<Item = String>) -> bool {
    let (mut is_one, mut builds) = (false, true);
    for argument in arguments {
        if let Some(level) = argument.trim_start_matches("-C").strip_prefix("opt-level=") {
            is_one = level == "1";
        } else if let Some(outputs) = argument.strip_prefix("--emit=") {
            builds = outputs.contains("link");
        }
    }
    is_one && builds
}

/// The loop that advances `m` towards `count`. `head` finds `n` and `x` from it. The `vector` of its
/// scope has the bytes of the processor's.
pub fn whole_packs(body: &Body<'_>, leg: &Leg, head: &TokenStream) -> Option<TokenStream> {
    let stored = if leg.is_last { &body.stored[..] } else { &[] };
    let values = leg.received.iter().chain(&leg.computed).chain(stored);
    let real = values.map(|&id| body.point.ty(id)).find(|&ty| ty != MASK)?;
    let is_real = !matches!(real, Ty::Known(ty) if !ty.is_real());
    let mut crossing = leg.received.iter().chain(&leg.given).chain(stored);
    if !is_real || crossing.any(|&id| body.point.ty(id) != real) {
        return None;
    }
    let element = rust_type(real);
    let packer = Packer { body, real, pack: quote!(Pack::<#element>) };
    let pack = &packer.pack;
    let received = leg.received.iter().map(|&id| {
        let (value, lane) = (value(id), handed(id));
        quote!(let #value = #pack::load(#lane.add(m));)
    });
    let computed = leg.computed.iter().map(|&id| {
        let (value, text) = (value(id), packer.expr(id)?);
        Some(quote!(let #value = #text;))
    });
    let computed = computed.collect::<Option<TokenStream>>()?;
    let given = leg.given.iter().map(|&id| (id, handed(id), quote!(m)));
    let stored = stored.iter().enumerate().map(|(row, &id)| (id, name("w", row), quote!(n)));
    let stores = given.chain(stored).map(|(id, row, index)| {
        let value = packer.operand(id)?;
        Some(quote!(#pack::store(#value, #row.add(#index));))
    });
    let stores = stores.collect::<Option<TokenStream>>()?;
    Some(quote! {
        #[cfg(target_arch = "x86_64")]
        while #pack::serves(vector) && count - m >= #pack::LANES {
            #head #(#received)* #computed #stores
            m += #pack::LANES;
        }
    })
}

struct Packer<'a> {
    body: &'a Body<'a>,
    real: Ty,
    pack: TokenStream,
}

impl Packer<'_> {
    fn expr(&self, id: ExprId) -> Option<TokenStream> {
        let (point, pack) = (self.body.point, &self.pack);
        let call = |function: &str, operands: &[ExprId]| {
            let function = name(function, "");
            let operands =
                operands.iter().map(|&id| self.operand(id)).collect::<Option<Vec<_>>>()?;
            Some(quote!(#pack::#function(#(#operands),*)))
        };
        let is_real = |id: ExprId| point.ty(id) == self.real;
        match &point.compiled.stencil.exprs[id] {
            Expr::Load(_) if is_real(id) => {
                let address = self.body.addresses.get(&id)?;
                Some(quote!(#pack::load(#address)))
            }
            Expr::Select(operands) => call("select", operands),
            Expr::Apply(op, operands) if !is_real(operands[0]) => {
                call(op.name(), operands).filter(|_| ON_MASKS.contains(op))
            }
            Expr::Apply(op, operands) if COMPARISONS.contains(op) || ARITHMETIC.contains(op) => {
                call(op.name(), operands)
            }
            Expr::Apply(_, operands) if is_real(id) => self.lane_by_lane(id, operands),
            _ => None,
        }
    }

    fn lane_by_lane(&self, id: ExprId, operands: &[ExprId]) -> Option<TokenStream> {
        let Self { body, real, pack } = self;
        let mut varying = Vec::from_iter(operands.iter().filter(|id| body.lets.contains_key(id)));
        varying.sort_unstable();
        varying.dedup();
        let names = Vec::from_iter(varying.iter().map(|&&id| value(id)));
        let (definition, result) = (&body.lets[&id], value(id));
        varying.iter().all(|&&id| body.point.ty(id) == *real).then(|| {
            quote!(#pack::from_fn(#[inline(always)] |lane| {
                #(let #names = #pack::lane(#names, lane);)*
                #definition
                #result
            }))
        })
    }

    fn operand(&self, id: ExprId) -> Option<TokenStream> {
        let (value, pack) = (value(id), &self.pack);
        match self.body.point.ty(id) {
            ty if ty != self.real && ty != MASK => None,
            _ if self.body.lets.contains_key(&id) => Some(quote!(#value)),
            MASK => Some(quote!(#pack::mask(#value))),
            _ => Some(quote!(#pack::splat(#value))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_build_whose_last_level_is_one_wants_packs() {
        let wants = |line: &str| builds_at_level_one(line.split(' ').map(String::from));
        assert!(wants("rustc --emit=dep-info,link -C opt-level=1") && wants("rustc -Copt-level=1"));
        assert!(!wants("rustc --emit=dep-info,metadata -C opt-level=1"));
        assert!(!wants("rustc -C opt-level=1 -Copt-level=3") && !wants("rustc main.rs"));
    }
}
