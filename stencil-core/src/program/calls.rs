//! The forms of a stencil's call, and of a swap.

use syn::Expr;
use syn::punctuated::Punctuated;

use crate::errors::source_text;
use crate::front::names::{as_path, bare, plain_path};

type Arguments = Punctuated<Expr, syn::Token![,]>;

/// `path(arguments)` or `path::on(domain).run(arguments)`. The path may lead to anything.
pub struct StencilCall<'a> {
    pub path: syn::Path,
    pub domain: Option<&'a Arguments>,
    pub arguments: &'a Arguments,
}

pub fn stencil_call(expr: &Expr) -> Option<StencilCall<'_>> {
    match bare(expr) {
        Expr::Call(call) => {
            let path = plain_path(as_path(&call.func)?);
            Some(StencilCall { path, domain: None, arguments: &call.args })
        }
        Expr::MethodCall(call) if call.method == "run" => {
            let Expr::Call(on) = bare(&call.receiver) else { return None };
            let mut path = plain_path(as_path(&on.func)?);
            let mut segments = Vec::from_iter(std::mem::take(&mut path.segments));
            segments.pop().filter(|last| last.ident == "on" && !segments.is_empty())?;
            path.segments.extend(segments);
            Some(StencilCall { path, domain: Some(&on.args), arguments: &call.args })
        }
        _ => None,
    }
}

/// What an argument lends.
pub fn place(argument: &Expr) -> &Expr {
    match bare(argument) {
        Expr::Reference(lent) => place(&lent.expr),
        Expr::Unary(pointer) if matches!(pointer.op, syn::UnOp::Deref(_)) => place(&pointer.expr),
        other => other,
    }
}

/// A statement that may only exchange what some places hold.
pub enum Renaming<'a> {
    /// `swap(a, b)`. The path may lead to anything.
    Swap(&'a syn::ExprCall),
    /// `(a, b, c) = (b, c, a)`: each name on the left, with the one on the right.
    Rotation(Vec<[&'a Expr; 2]>),
}

pub fn renaming(expr: &Expr) -> Option<Renaming<'_>> {
    match bare(expr) {
        Expr::Call(call) if call.args.len() == 2 => {
            let last = as_path(&call.func)?.segments.last()?;
            (last.ident == "swap").then_some(Renaming::Swap(call))
        }
        Expr::Assign(assign) => match (bare(&assign.left), bare(&assign.right)) {
            (Expr::Tuple(left), Expr::Tuple(right)) if left.elems.len() == right.elems.len() => {
                let pairs =
                    left.elems.iter().zip(&right.elems).map(|(to, from)| [to, from].map(bare));
                let pairs = Vec::from_iter(pairs);
                let are_names = pairs.iter().flatten().all(|it| as_path(it).is_some());
                are_names.then_some(Renaming::Rotation(pairs))
            }
            _ => None,
        },
        _ => None,
    }
}

impl Renaming<'_> {
    /// Each place, with the one whose contents it takes.
    pub fn pairs(&self) -> Vec<[String; 2]> {
        let pairs = match self {
            Self::Swap(call) => {
                let [a, b] = [0, 1].map(|number| place(&call.args[number]));
                &vec![[a, b], [b, a]]
            }
            Self::Rotation(pairs) => pairs,
        };
        pairs.iter().map(|pair| pair.map(|place| source_text(place))).collect()
    }
}
