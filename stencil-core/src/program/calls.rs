//! The two forms of a stencil's call.

use syn::Expr;
use syn::punctuated::Punctuated;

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
