//! The front end: from the syntax of a stencil and its functions to OIR.
//!
//! One pass over the syntax, `Lowering`, inlines functions, unrolls loops, splits
//! vectors, and turns branches into masks. It infers scalar types as far as a macro can see them,
//! and leaves the rest as checks for rustc. The module `check` then finds the axes of temporaries,
//! and refuses what the language does not allow.

pub(crate) mod advice;
mod assertion;
mod assign;
mod block;
mod branch;
mod call;
mod condition;
mod exit;
mod expr;
mod finish;
mod index;
pub(crate) mod library;
mod loops;
mod lowering;
mod method;
pub(crate) mod names;
mod operation;
pub(crate) mod options;
mod parameters;
mod pattern;
mod print;
mod reduce;
mod replay;
mod scope;
pub(crate) mod signature;
mod source;
pub(crate) mod types;
pub(crate) mod value;
mod vertical;

use proc_macro2::{Span, TokenStream};

pub(crate) use scope::named_witness;
pub use source::{lower_generic_source, lower_source};

use crate::check;
use crate::errors::{Errors, Outcome};
use crate::geometry::{Axes, Axis};
use crate::ids::{FieldId, Id, IdVec, SiteId};
use crate::oir::{self, Place};
use crate::table::Role;
use library::{Definition, Library};
use lowering::Lowering;
use options::Options;
use scope::{Binding, Frame, Generic};
use signature::{GenericKind, Kind};
use types::{Check, Witness};
use value::{Flow, Stop};

/// A stencil's OIR, and what its Rust function needs besides.
pub(crate) struct Lowered {
    pub stencil: oir::Stencil,
    pub sources: IdVec<FieldId, FieldSource>,
    /// One for each generic type.
    pub witnesses: Vec<Witness>,
    pub checks: Vec<(Check, Span)>,
    pub messages: Vec<(SiteId, Message)>,
    /// Those of `println!`, whose results follow the stencil's own.
    pub prints: Vec<Message>,
}

/// Where a stencil's function finds a field.
pub(crate) struct FieldSource {
    pub place: TokenStream,
    /// The lengths of the arrays at each point, the outermost first.
    pub dimensions: Vec<usize>,
    pub is_optional: bool,
    /// Whether the place is in a struct, and so must be borrowed.
    pub is_member: bool,
    pub span: Span,
}

/// The message of an assertion or a `println!`.
pub(crate) struct Message {
    pub format: syn::LitStr,
    /// The name of each value that it shows, unless that is positional.
    pub names: Vec<Option<syn::Ident>>,
}

/// Lowers and checks a stencil, with one value for each listed const generic.
pub(crate) fn lower_stencil(
    definition: &Definition,
    function: &syn::ItemFn,
    library: &Library,
    options: &Options,
    listed: &[i128],
    errors: &mut Errors,
) -> Outcome<Lowered> {
    let (signature, span) = (&function.sig, function.sig.ident.span());
    let mut this = Lowering::new(Frame::new(definition, None, span), library, errors);
    this.stencil.name = signature.ident.to_string();
    this.stencil.staggered = options.staggered;
    this.texts = options.checks_nan.then(Vec::new);
    let known = |name: &syn::Ident, _| {
        Some(listed[options.lists.iter().position(|(listed, _)| listed == name)?])
    };
    let _ = this.bind_signature(signature, known, None);
    this.errors.check()?;
    if this.sources.values().all(|source| source.is_optional) {
        let help =
            "its fields give a stencil its grid: add a parameter such as `out: &mut Field<f64>`";
        return Err(errors.at(span, "a stencil needs a field that is not optional", help));
    }
    let mut prints = Vec::new();
    if let Ok(result) = this.function_body(function) {
        let mut results = result.leaves();
        prints = this.finish_prints(&mut results);
        for (number, value) in results.into_iter().enumerate() {
            let buffer = this.declare("result", this.type_of(value), this.here(), span);
            this.stencil.buffers[buffer].role = Role::Result(number);
            this.stencil.declarations[buffer].has_fixed_axes = true;
            let tail = names::tail_of(&function.block);
            this.statement(tail.0, |this| this.store(Place::centre(buffer), value, tail.1));
        }
    }
    let (mut lowered, notes) = this.finish()?;
    lowered.prints = prints;
    check::check(&mut lowered, &notes, errors)?;
    if options.checks_nan {
        check::nan::add_checks(&mut lowered.stencil, &notes);
    }
    oir::verify(&lowered.stencil).map_err(|problem| errors.internal(span, problem))?;
    Ok(lowered)
}

/// Lowers a function by itself, to report its mistakes where it is defined.
pub(crate) fn check_function(
    definition: &Definition,
    function: &syn::ItemFn,
    library: &Library,
    errors: &mut Errors,
) -> Outcome<Lowered> {
    use Axis::{I, J, K};
    // A generic function is sound if any typical choice of its axes and constants is.
    let generics = signature::generics(&function.sig);
    let is_generic = generics
        .iter()
        .any(|(_, kind)| matches!(kind, GenericKind::Axis | GenericKind::Constant(_)));
    let choices = [([I, J, K], 1), ([K, I, J], 1), ([J, K, I], 2), ([I, K, J], 0), ([K, J, I], 0)];
    let mut first_errors = None;
    for (axes, number) in choices.into_iter().take(if is_generic { choices.len() } else { 1 }) {
        let mut own = Errors::default();
        let frame = Frame::new(definition, None, function.sig.ident.span());
        let mut this = Lowering::new(frame, library, &mut own);
        this.stencil.axes = Axes::IJK;
        let known = |_: &syn::Ident, is_bool: bool| (!is_bool).then_some(number);
        if this.bind_signature(&function.sig, known, Some(axes)).is_ok() {
            let _ = this.function_body(function);
        }
        match this.finish() {
            Ok((lowered, _)) => return Ok(lowered),
            Err(_) => first_errors = first_errors.or(Some(own)),
        }
    }
    Err(errors.append(first_errors.unwrap_or_default()))
}

impl Lowering<'_> {
    /// `known` gives the const generics that are known. `axes` stand for a function's axis parameters.
    fn bind_signature(
        &mut self,
        signature: &syn::Signature,
        known: impl Fn(&syn::Ident, bool) -> Option<i128>,
        axes: Option<[Axis; 3]>,
    ) -> Flow<()> {
        signature::refuse_unbounded(signature, self.errors)?;
        let mut next_axis = axes.into_iter().flatten().cycle();
        for (name, kind) in signature::generics(signature) {
            let generic = match kind {
                GenericKind::Type { is_real } => {
                    let tokens = named_witness(&name.clone().into());
                    Generic::Type(self.types.opaque(Witness {
                        tokens,
                        name: name.to_string(),
                        needs_parameters: true,
                        is_real,
                    }))
                }
                GenericKind::Axis if let Some(axis) = next_axis.next() => Generic::Axis(axis),
                GenericKind::Space if axes.is_some() => continue,
                GenericKind::Axis => {
                    let help = "write a `#[stencil::function]` with this parameter, and call it with `I`, `J` or `K`";
                    return Err(self.fail(name, "a stencil cannot be generic over an axis", help));
                }
                GenericKind::Space => {
                    let help = "remove it, and write `Field<f64>` and `State<_>`";
                    return Err(self.fail(
                        name,
                        "a stencil is generic over the space already",
                        help,
                    ));
                }
                GenericKind::Constant(ty) => {
                    let is_bool = crate::errors::source_text(ty) == "bool";
                    let binding = self.const_generic(name, ty, known(name, is_bool))?;
                    self.define(name, binding)?;
                    continue;
                }
            };
            self.frame_mut().generics.insert(name.to_string(), generic);
        }
        let mut verdict = Ok(());
        for mut parameter in signature::parameters(signature, self.errors)? {
            if axes.is_some() {
                parameter.kind = self.as_argument(&parameter)?;
            }
            let binding = self.bind_parameter(&parameter).and_then(|binding| match binding {
                Binding::Value(_) | Binding::Variable(_)
                    if parameter.is_mutable
                        && (axes.is_some() || matches!(binding, Binding::Value(_))) =>
                {
                    let value = Some(self.value_of(binding, &parameter.name)?);
                    Ok(self.variable(
                        &parameter.name,
                        true,
                        block::Declared { value, types: None, axes: None },
                    ))
                }
                _ => Ok(binding),
            });
            verdict =
                binding.and_then(|binding| self.define(&parameter.name, binding)).and(verdict);
        }
        verdict
    }

    /// A function's parameter may be given a field, however its type is written.
    fn as_argument(&mut self, parameter: &signature::Parameter) -> Flow<Kind> {
        match &parameter.kind {
            Kind::Field(signature::FieldType { is_mutable: true, .. })
            | Kind::Struct { is_mutable: true, .. } => {
                let help = "take it with `&`, and return the new value";
                Err(self.fail(
                    &parameter.name,
                    "a stencil function is pure, and cannot take `&mut`",
                    help,
                ))
            }
            Kind::Value(shape) if shape.fits_in_a_field() => {
                Ok(Kind::Field(signature::FieldType {
                    element: shape.clone(),
                    axes: Axes::IJK,
                    is_mutable: false,
                    is_optional: false,
                }))
            }
            kind => Ok(kind.clone()),
        }
    }

    fn finish(mut self) -> Outcome<(Lowered, check::Notes)> {
        let _: Result<(), Stop> = self.check_size(self.frame().call);
        let resolved = self.types.finish(self.errors);
        self.errors.check()?;
        self.stencil.body = self.bodies.swap_remove(0);
        if let Some(texts) = &self.texts {
            let origins = self.stencil.statements().into_iter().map(|statement| statement.origin);
            self.notes.texts = origins.map(|origin| texts[origin.index()].clone()).collect();
        }
        let is_real = |ty| self.types.is_surely_real(ty);
        let sites = finish::finish(&mut self.stencil, &resolved, is_real, &mut self.messages);
        let hazards = self
            .notes
            .hazards
            .iter()
            .filter_map(|(site, &hazard)| Some((*sites.get(site)?, hazard)));
        self.notes.hazards = hazards.collect();
        let lowered = Lowered {
            stencil: self.stencil,
            sources: self.sources,
            witnesses: self.types.witnesses,
            checks: self.types.checks,
            messages: self.messages,
            prints: Vec::new(),
        };
        Ok((lowered, self.notes))
    }
}
