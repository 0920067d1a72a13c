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

/// For a `swap` or `(a, b) = (b, a)`: each place, with the one whose contents it takes.
pub fn renamings(expr: &Expr) -> Option<Vec<[String; 2]>> {
    let texts = |pair: [&Expr; 2]| pair.map(|place| source_text(place));
    match bare(expr) {
        Expr::Call(call) => {
            as_path(&call.func)?.segments.last().filter(|last| last.ident == "swap")?;
            let [a, b] = Vec::from_iter(call.args.iter().map(place)).try_into().ok()?;
            Some(vec![texts([a, b]), texts([b, a])])
        }
        Expr::Assign(assign) => match (bare(&assign.left), bare(&assign.right)) {
            (Expr::Tuple(left), Expr::Tuple(right)) => {
                let pairs = left.elems.iter().zip(&right.elems).map(<[_; 2]>::from);
                pairs
                    .map(|pair| pair.iter().all(|it| as_path(it).is_some()).then(|| texts(pair)))
                    .collect()
            }
            _ => None,
        },
        _ => None,
    }
}
