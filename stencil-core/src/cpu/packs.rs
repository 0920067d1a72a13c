//! Spells a loop's operations in *packs*, the vectors of AVX2 or AVX-512.
//!
//! Condition: the loop may repeat a point, all values that vary along it have one real type, and
//! its masks come from comparing those.
//! Rewrite: a row may take them in [turns](super::turns). At `opt-level = 1`, at which LLVM optimises but does
//! not vectorise, other loops start with whole packs of AVX2 too, and leave the last points to the plain loop.
//! Those packs also have exponentials, logarithms and powers. What they lack, such as `sin`, is done lane by lane.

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

macro_rules! names {
    ($($family:ident: $($name:ident $operands:tt)*;)*) => { &[$($(stringify!($name),)*)*] };
}

const MATH: &[&str] = crate::with_packed_math!(names);

/// Which loops are spelt in packs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// They would only slow a build that does not optimise.
    Nowhere,
    /// Those that can take their rows in turns.
    InTurns,
    /// Also the others that can, as LLVM will not vectorise them.
    Everywhere,
}

impl Packing {
    /// What this run of rustc gains by. A macro learns that only from rustc's arguments.
    pub(crate) fn wanted() -> Self {
        static WANTED: LazyLock<Packing> = LazyLock::new(|| {
            Packing::for_rustc(std::env::args_os().filter_map(|one| one.into_string().ok()))
        });
        *WANTED
    }

    fn for_rustc(arguments: impl Iterator<Item = String>) -> Self {
        let (mut packs, mut builds) = (Self::Nowhere, true);
        for argument in arguments {
            match argument.trim_start_matches("-C") {
                "opt-level=0" => packs = Self::Nowhere,
                "opt-level=1" => packs = Self::Everywhere,
                other if other == "-O" || other.starts_with("opt-level=") => packs = Self::InTurns,
                other if other.starts_with("--emit=") => builds = other.contains("link"),
                _ => {}
            }
        }
        if builds { packs } else { Self::Nowhere }
    }
}

/// The loop that advances `m` towards `count`. `head` finds `n` and `x` from it. The `vector` of its
/// scope has the bytes of the processor's.
pub fn whole_packs(body: &Body<'_>, leg: &Leg, head: &TokenStream) -> Option<TokenStream> {
    let packer = Packer::new(body, leg, &quote!(Pack))?;
    let (pack, stored) = (&packer.pack, body.stored_by(leg));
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

/// Spells the operations of a leg.
pub struct Packer<'a> {
    body: &'a Body<'a>,
    pub real: Ty,
    /// The type of its packs.
    pub pack: TokenStream,
}

impl<'a> Packer<'a> {
    /// `kind` is the run time's type, without its element.
    pub fn new(body: &'a Body<'a>, leg: &Leg, kind: &TokenStream) -> Option<Self> {
        let stored = body.stored_by(leg);
        let values = leg.received.iter().chain(&leg.computed).chain(stored);
        let real = values.map(|&id| body.point.ty(id)).find(|&ty| ty != MASK)?;
        let is_real = !matches!(real, Ty::Known(ty) if !ty.is_real());
        let mut crossing = leg.received.iter().chain(&leg.given).chain(stored);
        let element = rust_type(real);
        (is_real && crossing.all(|&id| body.point.ty(id) == real)).then(|| Self {
            body,
            real,
            pack: quote!(<#kind<#element>>),
        })
    }

    fn expr(&self, id: ExprId) -> Option<TokenStream> {
        let is_real = |id: ExprId| self.body.point.ty(id) == self.real;
        let exprs = &self.body.point.compiled.stencil.exprs;
        // Only in scalar code does LLVM see that these powers need no logarithm.
        let is_easy = |exponent| self.is_one_of(exponent, &[0.0, 1.0, 2.0]);
        self.native(id).or_else(|| match &exprs[id] {
            Expr::Apply(op, operands)
                if MATH.contains(&op.name())
                    && is_real(id)
                    && !operands[1..].iter().copied().any(is_easy) =>
            {
                self.call(op.name(), operands)
            }
            Expr::Load(_) if is_real(id) => {
                let (pack, address) = (&self.pack, self.body.addresses.get(&id)?);
                Some(quote!(#pack::load(#address)))
            }
            Expr::Apply(_, operands) if is_real(id) && is_real(operands[0]) => {
                self.lane_by_lane(id, operands)
            }
            _ => None,
        })
    }

    /// Whether it is a literal with the bits of one of the `numbers`.
    fn is_one_of(&self, id: ExprId, numbers: &[f64]) -> bool {
        let Expr::Literal(literal) = self.body.point.compiled.stencil.exprs[id] else {
            return false;
        };
        numbers.iter().any(|number| number.to_bits() == literal.value(ScalarType::F64).word())
    }

    fn call(&self, function: &str, operands: &[ExprId]) -> Option<TokenStream> {
        let (pack, function) = (&self.pack, name(function, ""));
        let operands = operands.iter().map(|&id| self.operand(id)).collect::<Option<Vec<_>>>()?;
        Some(quote!(#pack::#function(#(#operands),*)))
    }

    /// An operation that all packs have.
    pub fn native(&self, id: ExprId) -> Option<TokenStream> {
        let point = self.body.point;
        let is_real = |id: ExprId| point.ty(id) == self.real;
        let exprs = &point.compiled.stencil.exprs;
        let is_zero = |id| self.is_one_of(id, &[0.0]);
        match &exprs[id] {
            &Expr::Select([mask, zero, other]) if is_zero(zero) => {
                self.call("unless", &[mask, other])
            }
            &Expr::Select([mask, other, zero]) if is_zero(zero) => self.call("and", &[mask, other]),
            Expr::Select(operands) => self.call("select", operands),
            Expr::Apply(op, operands) if !is_real(operands[0]) => {
                self.call(op.name(), operands).filter(|_| ON_MASKS.contains(op))
            }
            Expr::Apply(op, operands) if COMPARISONS.contains(op) || ARITHMETIC.contains(op) => {
                self.call(op.name(), operands)
            }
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

    pub fn operand(&self, id: ExprId) -> Option<TokenStream> {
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
    fn a_build_gets_the_packs_of_its_last_level() {
        let wants = |line: &str| Packing::for_rustc(line.split(' ').map(String::from));
        assert_eq!(wants("rustc --emit=dep-info,link -C opt-level=1"), Packing::Everywhere);
        assert_eq!(wants("rustc --emit=dep-info,metadata -C opt-level=1"), Packing::Nowhere);
        assert_eq!(wants("rustc -C opt-level=1 -Copt-level=3"), Packing::InTurns);
        assert_eq!(wants("rustc -O main.rs"), Packing::InTurns);
        assert_eq!(wants("rustc -O -Copt-level=0"), Packing::Nowhere);
        assert_eq!(wants("rustc main.rs"), Packing::Nowhere);
    }
}
