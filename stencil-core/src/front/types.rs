//! Scalar types, as far as a macro can know them.
//!
//! A primitive type is known. An alias, a generic or the type of a constant is *opaque*: it has a
//! witness, a Rust expression that carries it, and what it must satisfy is left for rustc to check
//! at the user's span. Literals start open, and take the first type that they meet.

use std::collections::{HashMap, HashSet};

use proc_macro2::{Span, TokenStream};

use super::value::Tree;
use crate::errors::Errors;
use crate::ids::{IdVec, TypeId};
use crate::scalar::{Requirement, ScalarType};
use crate::table::Ty;

/// The primitive type that a path names. `usize` and `isize` are computed as `i64`.
pub fn primitive(path: &syn::Path) -> Option<ScalarType> {
    match path.get_ident()?.to_string().as_str() {
        "usize" | "isize" => Some(ScalarType::I64),
        name => ScalarType::from_name(name),
    }
}

#[derive(Clone)]
pub struct Witness {
    pub tokens: TokenStream,
    /// The type as it is written, or the constant that has it.
    pub name: String,
    /// Whether the tokens name a parameter, and so cannot stand in a function of their own.
    pub needs_parameters: bool,
    /// Whether it is `f32` or `f64` in any program that compiles. At first, only a `T: Real` is.
    pub is_real: bool,
}

/// What is left for rustc.
#[derive(Clone)]
pub enum Check {
    Same {
        expected: Ty,
        found: Ty,
    },
    Meets(Ty, Requirement),
    /// An integer literal is one of the type's values.
    Holds(Ty, i64),
    /// The arms of a `match` on values of these types leave nothing out.
    Exhaustive(Tree<Ty>, TokenStream),
    /// A division is allowed where it stands only if it cannot fault.
    RealDivision(Ty),
}

/// Why a type must meet a requirement.
#[derive(Clone)]
pub enum Reason {
    IntegerLiteral(i128),
    RealLiteral {
        fits_single: bool,
    },
    /// What needs it, such as "`sqrt`" or "an index".
    Use(String),
    /// A known integer was worked out with no regard to overflow.
    Known(i128),
}

struct Demand {
    ty: TypeId,
    requirement: Requirement,
    reason: Reason,
    site: Site,
}

/// Where a type is used.
#[derive(Clone, Copy)]
pub struct Site {
    pub span: Span,
    /// Mistakes of one kind in one statement are one mistake.
    pub statement: usize,
    /// Whether rustc has checked this already, where a function was defined.
    pub is_checked: bool,
}

#[derive(Clone, Copy)]
enum Entry {
    Open,
    SameAs(TypeId),
    Is(Ty),
}

#[derive(Default)]
pub struct Types {
    entries: IdVec<TypeId, Entry>,
    pub witnesses: Vec<Witness>,
    witness_numbers: HashMap<String, usize>,
    real_parameters: Vec<usize>,
    demands: Vec<Demand>,
    /// The statements that have an error.
    failed: HashSet<usize>,
    compared: HashSet<(Ty, Ty)>,
    matches: Vec<(Tree<TypeId>, TokenStream, Span)>,
    pub checks: Vec<(Check, Span)>,
}

/// How two types that must be equal are related.
pub enum Agreement {
    Same,
    /// Only rustc can tell, so generated code needs a cast that does nothing.
    Deferred,
    Differ(Ty, Ty),
}

impl Types {
    pub fn open(&mut self) -> TypeId {
        self.entries.push(Entry::Open)
    }

    pub fn known(&mut self, ty: ScalarType) -> TypeId {
        self.entries.push(Entry::Is(Ty::Known(ty)))
    }

    pub fn opaque(&mut self, witness: Witness) -> TypeId {
        self.opaque_as(witness.tokens.to_string(), witness)
    }

    /// An opaque type that is the same as all others with this key.
    pub fn opaque_as(&mut self, key: String, witness: Witness) -> TypeId {
        let next = self.witnesses.len();
        let number = *self.witness_numbers.entry(key).or_insert(next);
        if number == next {
            self.real_parameters.extend(witness.is_real.then_some(number));
            self.witnesses.push(witness);
        }
        self.entries.push(Entry::Is(Ty::Generic(number)))
    }

    fn root(&self, mut id: TypeId) -> TypeId {
        while let Entry::SameAs(other) = self.entries[id] {
            id = other;
        }
        id
    }

    pub fn so_far(&self, id: TypeId) -> Option<Ty> {
        match self.entries[self.root(id)] {
            Entry::Is(ty) => Some(ty),
            Entry::Open | Entry::SameAs(_) => None,
        }
    }

    /// Whether a type is already known to be `f32` or `f64`.
    pub fn is_real(&self, id: TypeId) -> bool {
        self.so_far(id).is_some_and(|ty| self.is_surely_real(ty))
    }

    pub fn is_surely_real(&self, ty: Ty) -> bool {
        match ty {
            Ty::Known(ty) => ty.is_real(),
            Ty::Generic(number) => self.witnesses[number].is_real,
        }
    }

    /// Whether a type is a generic parameter with the bound `Real`.
    pub fn is_real_parameter(&self, ty: Ty) -> bool {
        matches!(ty, Ty::Generic(number) if self.real_parameters.contains(&number))
    }

    /// Whether a type is no alias, and so differs from any other that is none.
    fn is_distinct(&self, ty: Ty) -> bool {
        matches!(ty, Ty::Known(_)) || self.is_real_parameter(ty)
    }

    pub fn name(&self, ty: Ty) -> &str {
        match ty {
            Ty::Known(ty) => ty.name(),
            Ty::Generic(number) => &self.witnesses[number].name,
        }
    }

    /// Leaves the requirements of a statement unchecked, as it has an error already.
    pub fn overlook(&mut self, statement: usize) {
        self.failed.insert(statement);
    }

    pub fn unify(&mut self, expected: TypeId, found: TypeId, site: Site) -> Agreement {
        let (a, b) = (self.root(expected), self.root(found));
        match (self.so_far(a), self.so_far(b)) {
            _ if a == b => {}
            (None, None) => self.entries[a.max(b)] = Entry::SameAs(a.min(b)),
            (None, Some(_)) => self.entries[a] = Entry::SameAs(b),
            (Some(_), None) => self.entries[b] = Entry::SameAs(a),
            (Some(expected), Some(found)) if expected == found => {}
            (Some(expected), Some(found))
                if self.is_distinct(expected) && self.is_distinct(found) =>
            {
                return Agreement::Differ(expected, found);
            }
            (Some(expected), Some(found)) => {
                if !site.is_checked && self.compared.insert((expected, found)) {
                    self.compared.insert((found, expected));
                    self.checks.push((Check::Same { expected, found }, site.span));
                }
                return Agreement::Deferred;
            }
        }
        Agreement::Same
    }

    pub fn require(&mut self, ty: TypeId, requirement: Requirement, reason: Reason, site: Site) {
        self.demands.push(Demand { ty, requirement, reason, site });
    }

    pub fn require_exhaustive(&mut self, types: Tree<TypeId>, arms: TokenStream, site: Site) {
        if !site.is_checked {
            self.matches.push((types, arms, site.span));
        }
    }

    /// Gives open types their defaults, as Rust does, and checks all requirements.
    pub fn finish(&mut self, errors: &mut Errors) -> IdVec<TypeId, Ty> {
        let demands = std::mem::take(&mut self.demands);
        let integers =
            demands.iter().filter(|demand| matches!(demand.reason, Reason::IntegerLiteral(_)));
        let counted: HashSet<_> = integers.map(|demand| self.root(demand.ty)).collect();
        for demand in demands.iter().filter(|demand| demand.requirement == Requirement::Real) {
            let root = self.root(demand.ty);
            match self.so_far(root) {
                None if !counted.contains(&root)
                    || matches!(demand.reason, Reason::RealLiteral { .. }) =>
                {
                    self.entries[root] = Entry::Is(Ty::Known(ScalarType::F64));
                }
                Some(Ty::Generic(number)) => self.witnesses[number].is_real = true,
                _ => {}
            }
        }
        let default = Ty::Known(ScalarType::I32);
        let resolved: IdVec<TypeId, Ty> =
            self.entries.ids().map(|id| self.so_far(id).unwrap_or(default)).collect();

        let (mut failed, mut deferred) = (std::mem::take(&mut self.failed), HashSet::new());
        for Demand { ty, requirement, reason, site } in demands {
            match resolved[ty] {
                ty if self.is_distinct(ty) => {
                    let alike = if let Ty::Known(known) = ty { known } else { ScalarType::F64 };
                    let problem = problem(alike, self.name(ty), requirement, &reason);
                    if let Some((problem, help)) = problem.filter(|_| failed.insert(site.statement))
                    {
                        errors.at(site.span, problem, help);
                    }
                }
                Ty::Generic(_) if site.is_checked || requirement == Requirement::Any => {}
                ty => {
                    if deferred.insert((ty, requirement)) {
                        self.checks.push((Check::Meets(ty, requirement), site.span));
                    }
                    if let Reason::IntegerLiteral(value) | Reason::Known(value) = reason
                        && !(0..=127).contains(&value)
                    {
                        self.checks.push((Check::Holds(ty, value as i64), site.span));
                    }
                }
            }
        }
        for (types, arms, span) in std::mem::take(&mut self.matches) {
            let types = types.map(|ty| resolved[ty]);
            self.checks.push((Check::Exhaustive(types, arms), span));
        }
        resolved
    }
}

/// What is wrong with a type, and what to do about it.
fn problem(
    ty: ScalarType,
    name: &str,
    requirement: Requirement,
    reason: &Reason,
) -> Option<(String, String)> {
    Some(match reason {
        Reason::IntegerLiteral(value) if ty.is_real() => {
            (format!("expected `{name}`, found an integer"), format!("write `{value}.0`"))
        }
        Reason::IntegerLiteral(value) if ty.is_integer() && !ty.holds(*value) => {
            (format!("`{value}` is out of range for `{name}`"), "use a wider type".into())
        }
        Reason::Known(value) if ty.is_integer() && !ty.holds(*value) => {
            let problem = format!("this works out to {value}, which is out of range for `{name}`");
            (problem, "use a wider type".into())
        }
        Reason::RealLiteral { fits_single: false } if ty == ScalarType::F32 => {
            ("this number is out of range for `f32`".into(), "use `f64`".into())
        }
        Reason::Known(_) => return None,
        _ if requirement.is_met_by(ty) => return None,
        Reason::IntegerLiteral(_) => {
            ("expected `bool`, found an integer".into(), "compare it, as in `n != 0`".into())
        }
        Reason::RealLiteral { .. } => (
            format!("expected `{name}`, found a real number"),
            "convert the other side with `as f64`, or write an integer".into(),
        ),
        Reason::Use(user) => {
            let (wanted, help) = match requirement {
                Requirement::Real => ("`f32` or `f64`", "convert it first, as in `n as f64`"),
                Requirement::Integer if ty.is_real() && user == "`pow`" => {
                    ("an integer", "write `x.powi(n)` or `x.powf(y)`")
                }
                Requirement::Integer => ("an integer", "convert it first, as in `x as i32`"),
                Requirement::Bits if user == "`^`" => {
                    ("an integer or a `bool`", "for a power, write `x.powi(2)` or `x.powf(y)`")
                }
                Requirement::Bits => {
                    ("an integer or a `bool`", "compare it first, as in `x > 0.0`")
                }
                Requirement::Signed => ("a signed number", "convert it first, as in `n as i32`"),
                _ => ("a number", "convert it first, as in `flag as i32`"),
            };
            (format!("{user} needs {wanted}, but this is `{name}`"), help.into())
        }
    })
}
