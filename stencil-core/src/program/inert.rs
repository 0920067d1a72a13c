//! Tests of whether a piece of a program is inert.
//!
//! The syntax must be simple, and each test is then a `bool` expression about the types of the
//! variables in it. A test runs no code of the user's, and it looks at a member only if reaching
//! that runs none either.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{BinOp, Expr, Pat, UnOp};

use super::calls::{Renaming, StencilCall, renaming, stencil_call};
use crate::front::names::{as_path, bare, named_axes, path_span};
use crate::scalar::{Op, ScalarType};

/// Methods of numbers, besides those that stencils have.
const NUMBER_METHODS: [&str; 7] = [
    "clamp",
    "saturating_sub",
    "saturating_add",
    "wrapping_add",
    "is_multiple_of",
    "div_ceil",
    "to_radians",
];
/// Methods of lists that only move their elements.
const PERMUTATIONS: [&str; 4] = ["swap", "rotate_left", "rotate_right", "reverse"];
/// Each with the number of its arguments.
const FIELD_CALLS: [(&str, usize); 3] = [("scatter", 2), ("scatter_add", 2), ("record", 3)];
/// A function of one of these names would lead to the standard macro, or clash with the prelude.
const STANDARD_MACROS: [&str; 35] = [
    "forward",
    "backward",
    "parallel",
    "assert",
    "assert_eq",
    "assert_ne",
    "cfg",
    "column",
    "compile_error",
    "concat",
    "dbg",
    "debug_assert",
    "derive",
    "env",
    "eprint",
    "eprintln",
    "file",
    "format",
    "format_args",
    "include",
    "line",
    "matches",
    "module_path",
    "panic",
    "print",
    "println",
    "stringify",
    "test",
    "bench",
    "thread_local",
    "unreachable",
    "vec",
    "write",
    "writeln",
    "option_env",
];

pub struct Judge {
    pub locals: Vec<syn::Ident>,
}

/// Tests that must all hold, in order. `None` if the syntax is not simple.
type Tests = Option<Vec<TokenStream>>;

/// The variable that holds the function of a plain call.
pub fn callee() -> syn::Ident {
    syn::Ident::new("callee", Span::mixed_site())
}

fn all(tests: Tests) -> TokenStream {
    match tests {
        None => quote!(false),
        Some(tests) => tests.into_iter().reduce(|a, b| quote!(#a && #b)).unwrap_or(quote!(true)),
    }
}

/// Whether a test is that of syntax which is not simple, and so fails whatever the types.
pub fn is_never(test: &TokenStream) -> bool {
    test.clone().into_iter().next().is_some_and(|first| first.to_string() == "false")
}

fn join(parts: impl IntoIterator<Item = Tests>) -> Tests {
    parts.into_iter().collect::<Option<Vec<_>>>().map(|parts| parts.concat())
}

fn either(first: Tests, second: Tests) -> Tests {
    let (first, second) = (all(first), all(second));
    Some(vec![quote!((#first || #second))])
}

/// A change that the program's caller may see is inert only if no queued call can fault.
fn visible() -> Tests {
    let program = super::program();
    Some(vec![quote!(#program.cannot_fault())])
}

/// Whether a pattern binds no name.
fn only_tests(pattern: &Pat) -> bool {
    match pattern {
        Pat::Lit(_) | Pat::Path(_) | Pat::Range(_) | Pat::Wild(_) => true,
        Pat::Ident(name) => {
            name.subpat.is_none() && name.ident.to_string().starts_with(char::is_uppercase)
        }
        Pat::Or(any) => any.cases.iter().all(only_tests),
        _ => false,
    }
}

fn has_bare_name(pattern: &Pat) -> bool {
    match pattern {
        Pat::Or(any) => any.cases.iter().any(has_bare_name),
        other => matches!(other, Pat::Ident(_)),
    }
}

fn last_name(expr: &Expr) -> Option<String> {
    Some(as_path(bare(expr))?.segments.last()?.ident.to_string())
}

fn is_constant(expr: &Expr) -> bool {
    last_name(expr).is_some_and(|name| !name.contains(char::is_lowercase))
}

fn is_variant(expr: &Expr) -> bool {
    last_name(expr).is_some_and(|name| name.starts_with(char::is_uppercase)) && !is_constant(expr)
}

pub fn is_assignment(op: BinOp) -> bool {
    let text = op.to_token_stream().to_string();
    text.ends_with('=') && !["==", "!=", "<=", ">="].contains(&text.as_str())
}

/// What an enum's constructor is given.
fn wrapped<'a>(expr: &'a Expr, constructors: &[&str]) -> Option<&'a Expr> {
    let Expr::Call(call) = bare(expr) else { return None };
    let path = as_path(&call.func)?;
    constructors.iter().find(|name| path.is_ident(name)).and(call.args.first())
}

impl Judge {
    /// Whether naming a place runs no code. It is a variable, a constant, or a member of one. Any
    /// other name may be generic, as `None` and stencils are, and so has no type by itself.
    fn reach(&self, place: &Expr) -> Tests {
        match bare(place) {
            name if self.is_local(name) && !is_variant(name) || is_constant(name) => {
                Some(Vec::new())
            }
            Expr::Field(member) => self.ask(&member.base, "is_inert"),
            Expr::Unary(pointer) if matches!(pointer.op, UnOp::Deref(_)) => {
                self.ask(&pointer.expr, "is_inert")
            }
            _ => None,
        }
    }

    fn ask(&self, place: &Expr, question: &str) -> Tests {
        let mut tests = self.reach(place)?;
        let (question, place) = (syn::Ident::new(question, Span::call_site()), bare(place));
        tests.push(
            quote_spanned!(Span::mixed_site()=> (&&&&&::stencil::__probe!(#place)).#question()),
        );
        Some(tests)
    }

    /// Whether a method is called on a `kind` of value, and is the one that such values have.
    fn method(&self, call: &syn::ExprMethodCall, kind: &str) -> Tests {
        let mut tests = self.ask(&call.receiver, &format!("is_{kind}"))?;
        let (kind, method) = (syn::Ident::new(kind, Span::call_site()), &call.method);
        tests.push(quote!(::stencil::__has_no_namesake!(#kind #method)));
        Some(tests)
    }

    fn numbers(&self, expr: &Expr) -> Tests {
        match bare(expr) {
            Expr::Lit(_) => Some(Vec::new()),
            Expr::Unary(unary) if !matches!(unary.op, UnOp::Deref(_)) => self.numbers(&unary.expr),
            Expr::Binary(binary) if !is_assignment(binary.op) => {
                join([self.numbers(&binary.left), self.numbers(&binary.right)])
            }
            Expr::Cast(cast) => self.numbers(&cast.expr),
            Expr::Call(call) => {
                let [ty, name] = Vec::from_iter(&as_path(&call.func)?.segments).try_into().ok()?;
                let is_conversion = is_primitive(&ty.ident.to_string()) && name.ident == "from";
                join(call.args.iter().map(|part| self.numbers(part))).filter(|_| is_conversion)
            }
            Expr::Array(array) => join(array.elems.iter().map(|part| self.numbers(part))),
            Expr::Tuple(tuple) => join(tuple.elems.iter().map(|part| self.numbers(part))),
            Expr::Range(range) => {
                join([&range.start, &range.end].into_iter().flatten().map(|end| self.numbers(end)))
            }
            Expr::Index(index) if matches!(bare(&index.expr), Expr::MethodCall(_)) => {
                join([self.numbers(&index.expr), self.numbers(&index.index)])
            }
            Expr::Index(index) => {
                join([self.ask(&index.expr, "is_table"), self.numbers(&index.index)])
            }
            Expr::If(branch) => {
                let value = |block: &syn::Block| match &block.stmts[..] {
                    [syn::Stmt::Expr(value, None)] => self.numbers(value),
                    _ => None,
                };
                let otherwise = match &*branch.else_branch.as_ref()?.1 {
                    Expr::Block(block) => value(&block.block),
                    chained => self.numbers(chained),
                };
                join([self.numbers(&branch.cond), value(&branch.then_branch), otherwise])
            }
            Expr::MethodCall(call) if call.method == "len" => self.method(call, "list"),
            Expr::MethodCall(call) if call.method == "shape" || call.method == "halo" => {
                self.method(call, "field")
            }
            Expr::MethodCall(call) => {
                let is_real = |op: &&Op| {
                    !op.requirement().is_met_by(ScalarType::I32)
                        || matches!(op, Op::Min | Op::Max | Op::Abs)
                };
                let names = Op::ALL.iter().filter(is_real).map(|op| op.name());
                names.chain(NUMBER_METHODS).find(|name| call.method == name)?;
                join([&*call.receiver].into_iter().chain(&call.args).map(|part| self.numbers(part)))
            }
            place => self.ask(place, "is_number"),
        }
    }

    fn argument(&self, expr: &Expr) -> Tests {
        match bare(expr) {
            Expr::Reference(lent) if !is_variant(&lent.expr) => self.argument(&lent.expr),
            Expr::MethodCall(side)
                if (side.method == "low" || side.method == "high") && side.args.is_empty() =>
            {
                as_path(&side.receiver).and_then(named_axes).map(|_| Vec::new())
            }
            some if let Some(inner) = wrapped(some, &["Some"]) => self.argument(inner),
            // If a pattern has the name too, it may be a variable.
            variant if is_variant(variant) => (!self.is_local(variant)).then(Vec::new),
            Expr::Index(index) => join([
                either(self.ask(&index.expr, "is_table"), self.ask(&index.expr, "has_fields")),
                self.numbers(&index.index),
            ]),
            other => self.ask(other, "is_inert").or_else(|| self.numbers(other)),
        }
    }

    pub fn number(&self, expr: &Expr) -> TokenStream {
        all(self.numbers(expr))
    }

    pub fn is_local(&self, expr: &Expr) -> bool {
        let name = as_path(bare(expr)).and_then(syn::Path::get_ident);
        name.is_some_and(|name| name == "self" || self.locals.contains(name))
    }

    pub fn binding(&self, local: &syn::Local) -> TokenStream {
        let init = local.init.as_ref().filter(|init| init.diverge.is_none());
        all(init.and_then(|init| self.bound(&init.expr)))
    }

    /// Numbers and new fields.
    fn bound(&self, value: &Expr) -> Tests {
        match bare(value) {
            Expr::MethodCall(call) if call.method == "zeros_like" => self.method(call, "field"),
            Expr::Tuple(tuple) => join(tuple.elems.iter().map(|part| self.bound(part))),
            other => self.numbers(other),
        }
    }

    /// Whether making the iterator of a `for` is inert, and whether advancing it is.
    pub fn iterator(&self, expr: &Expr) -> [TokenStream; 2] {
        let (mut bounds, mut sources) = (Vec::new(), vec![expr]);
        let mut advances = Vec::new();
        while let Some(source) = sources.pop() {
            match bare(source) {
                // Only ranges of the language's own types can be iterated.
                Expr::Range(_) => bounds.push(self.numbers(source)),
                Expr::Reference(lent) => advances.push(self.ask(&lent.expr, "is_list")),
                Expr::MethodCall(call) => match call.method.to_string().as_str() {
                    "iter" | "iter_mut" => advances.push(self.method(call, "list")),
                    // A list is no iterator, so a method of it with such a name is the user's.
                    _ if !matches!(bare(&call.receiver), Expr::Range(_) | Expr::MethodCall(_)) => {
                        advances.push(None);
                    }
                    "zip" => sources.extend(call.args.iter().chain([&*call.receiver])),
                    "rev" | "step_by" | "enumerate" | "skip" | "take" => {
                        bounds.extend(call.args.iter().map(|part| self.numbers(part)));
                        sources.push(&call.receiver);
                    }
                    _ => advances.push(None),
                },
                place => advances.push(self.ask(place, "lends_list")),
            }
        }
        let advances = join(advances);
        [all(join([advances.clone(), join(bounds)])), all(advances)]
    }

    /// Whether choosing an arm is inert, and leaves nothing to drop.
    pub fn choice(&self, choice: &syn::ExprMatch) -> TokenStream {
        // What looks like a variant may be a variable, which would take the value and drop it.
        let tests = match choice.arms.iter().any(|arm| has_bare_name(&arm.pat)) {
            true => self.ask(&choice.expr, "drops_nothing"),
            false => self.reach(&choice.expr),
        };
        let tests = tests.or_else(|| self.numbers(&choice.expr));
        all(tests.filter(|_| choice.arms.iter().all(|arm| only_tests(&arm.pat))))
    }

    /// Whether an expression statement is inert.
    pub fn statement(&self, expr: &Expr) -> TokenStream {
        let changed = |target: &Expr| match bare(target) {
            Expr::Index(_) => join([self.numbers(target), visible()]),
            _ if as_path(target).is_some() => self.ask(target, "is_number"),
            _ => join([self.ask(target, "is_number"), visible()]),
        };
        all(match bare(expr) {
            _ if let Some(renaming) = renaming(expr) => match renaming {
                Renaming::Swap(call) => self.swap(call),
                Renaming::Rotation(pairs) => self.rotation(&pairs),
            },
            Expr::Break(exit) if exit.expr.is_none() => Some(Vec::new()),
            Expr::Continue(_) => Some(Vec::new()),
            Expr::Assign(assign) => match (bare(&assign.left), bare(&assign.right)) {
                // A variable may have no value yet; it has the type of the right side.
                (left, right) if as_path(left).is_some() => self.numbers(right),
                (left, right) => join([changed(left), self.numbers(right)]),
            },
            Expr::Binary(update) if is_assignment(update.op) => {
                join([changed(&update.left), self.numbers(&update.right)])
            }
            Expr::Return(exit) => {
                exit.expr.as_ref().and_then(|value| self.numbers(wrapped(value, &["Ok"])?))
            }
            result if let Some(value) = wrapped(result, &["Ok"]) => self.numbers(value),
            Expr::Tuple(unit) if unit.elems.is_empty() => Some(Vec::new()),
            Expr::MethodCall(call) if PERMUTATIONS.iter().any(|name| call.method == name) => {
                let amounts = join(call.args.iter().map(|part| self.numbers(part)));
                join([self.method(call, "list"), amounts, visible()])
            }
            _ => None,
        })
    }

    /// It only moves variables if both sides have the same ones.
    fn rotation(&self, pairs: &[[&Expr; 2]]) -> Tests {
        let names = |side: usize| {
            let name =
                |pair: &[&Expr; 2]| last_name(pair[side]).filter(|_| self.is_local(pair[side]));
            let mut names = pairs.iter().map(name).collect::<Option<Vec<_>>>()?;
            names.sort();
            Some(names)
        };
        (names(0)? == names(1)?).then(Vec::new)
    }

    fn swap(&self, call: &syn::ExprCall) -> Tests {
        let (function, arguments) = (&call.func, &call.args);
        if self.is_local(function) {
            return None;
        }
        // The call that is never made settles the function's generics.
        let is_standard = quote_spanned! {Span::mixed_site()=>
            ({
                let function = #function;
                if false {
                    let _ = function(#arguments);
                    ::core::unreachable!()
                }
                ::core::any::type_name_of_val(&function).starts_with("core::mem::swap<")
            })
        };
        let each = |question| {
            join(call.args.iter().map(|argument| match bare(argument) {
                Expr::Reference(reference) => self.ask(&reference.expr, question),
                place => self.ask(place, question),
            }))
        };
        join([each("is_inert"), either(each("is_field"), visible()), Some(vec![is_standard])])
    }

    /// For a call that may be one that can be put off: whether it is, and has inert arguments.
    /// The test of a plain call finds its function in [`callee`].
    pub fn call(&self, expr: &Expr) -> Option<TokenStream> {
        let (is_deferrable, arguments) = match bare(expr) {
            Expr::MethodCall(call)
                if FIELD_CALLS.contains(&(&call.method.to_string(), call.args.len())) =>
            {
                (self.method(call, "field"), &call.args)
            }
            _ => match stencil_call(expr)? {
                StencilCall { path, domain: None, arguments } => {
                    (self.is_deferrable(path, Some(callee())), arguments)
                }
                StencilCall { path, domain: Some(domain), arguments } => {
                    let ranges = join(domain.iter().map(|part| self.numbers(part)));
                    (join([self.is_deferrable(path, None), ranges]), arguments)
                }
            },
        };
        join([is_deferrable].into_iter().chain(arguments.iter().map(|part| self.argument(part))))
            .map(|tests| all(Some(tests)))
    }

    /// Asks the macro that a stencil has under its own name. Only a free function can be imported.
    fn is_deferrable(&self, path: syn::Path, function: Option<syn::Ident>) -> Tests {
        let names: Vec<_> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        let is_type = |name: &String| name.starts_with(char::is_uppercase) || is_primitive(name);
        let is_local = path.get_ident().is_some_and(|name| {
            self.locals.contains(name) || STANDARD_MACROS.iter().any(|known| name == known)
        });
        if is_local || names.iter().any(is_type) || ["std", "core"].contains(&names[0].as_str()) {
            return None;
        }
        let span = Span::call_site().located_at(path_span(&path));
        let import = quote_spanned!(span=> use #path as __callee;);
        let identity = function.map(|function| quote!(#function __callee));
        Some(vec![quote! {
            ({
                #[allow(unused_imports)]
                use ::stencil::__private::not_a_function as __callee;
                {
                    #[allow(unused_imports)]
                    #import
                    { __callee! { [::stencil::__is_deferrable] #identity } }
                }
            })
        }])
    }
}

fn is_primitive(name: &str) -> bool {
    let width = name.strip_prefix(['i', 'u', 'f']);
    width.is_some_and(|width| width == "size" || width.parse::<u8>().is_ok())
        || ["str", "char", "bool"].contains(&name)
}
