//! What to say of habits from GTScript, NumPy and Fortran, and of misspelt names.

use super::method::method_op;
use super::names::{as_path, bare};
use crate::errors::source_text;
use crate::geometry::Axis;

/// Our method for what NumPy, Fortran or C calls `name`.
pub fn our_name(name: &str) -> Option<&str> {
    Some(match name {
        "log" => "ln",
        "log1p" => "ln_1p",
        "expm1" => "exp_m1",
        "fabs" => "abs",
        "fmin" | "minimum" => "min",
        "fmax" | "maximum" => "max",
        "clip" | "clamp" => "clamp",
        "sign" => "signum",
        "power" => "powf",
        "fma" => "mul_add",
        "mod" | "modulo" => "rem_euclid",
        "arcsin" => "asin",
        "arccos" => "acos",
        "arctan" => "atan",
        "arctan2" => "atan2",
        "isnan" => "is_nan",
        "isinf" => "is_infinite",
        "isfinite" => "is_finite",
        "tgamma" => "gamma",
        "transpose" => "t",
        "matmul" | "dot_product" => "dot",
        _ => return method_op(name).map(|_| name),
    })
}

/// What to write for a call of `name`, if that is a function elsewhere and something else here.
pub fn instead_of_call(name: &str, arguments: &[&syn::Expr]) -> Option<String> {
    let method = if name == "pow" { Some("powf") } else { our_name(name) };
    Some(match (method, name, arguments) {
        (Some("min" | "max"), _, [only]) => {
            format!("for one value over the domain, write `reduce::{name}({})`", source_text(only))
        }
        (Some(method), _, [first, rest @ ..]) => {
            let rest: Vec<_> = rest.iter().map(|argument| source_text(argument)).collect();
            let (receiver, rest) = (as_receiver(first), rest.join(", "));
            format!("mathematical functions are methods: write `{receiver}.{method}({rest})`")
        }
        (_, "sum" | "any" | "all", _) => format!("write `reduce::{name}(..)`"),
        (_, "maxval" | "minval", _) => format!("write `reduce::{}(..)`", &name[..3]),
        (_, "from" | "into" | "float" | "float32" | "float64" | "real" | "dble" | "int", _) => {
            "convert with `as`, as in `n as f64`".into()
        }
        (_, "zeros" | "zeros_like", _) => NO_ALLOCATION.into(),
        (_, "len" | "size" | "shape", _) => GRID_SIZE.into(),
        (_, "merge", _) => "write `if c { a } else { b }`".into(),
        (_, "swap", _) => "write `(a, b) = (b, a);`".into(),
        _ => return None,
    })
}

pub const NO_ALLOCATION: &str = "a temporary needs no allocation: write `let mut t = 0.0;`";
pub const GRID_SIZE: &str = "the grid's size is `I.len()`, `J.len()` and `K.len()`";

fn as_receiver(expr: &syn::Expr) -> String {
    use syn::Expr::{Call, Field, Index, MethodCall, Paren, Path};
    match expr {
        Path(_) | Field(_) | Index(_) | Call(_) | MethodCall(_) | Paren(_) => source_text(expr),
        _ => format!("({})", source_text(expr)),
    }
}

/// Our access for GTScript's `[1, 0, 0]`, or for `[i + 1, j, k]` of a loop over the grid.
pub fn translated_access(field: &str, parts: &[&syn::Expr]) -> Option<String> {
    let mut moves = Vec::new();
    for (number, part) in parts.iter().enumerate() {
        let text = source_text(part);
        let (axis, offset) = match text.parse::<i32>() {
            Ok(by) if parts.len() == 3 => {
                let sign = if by < 0 { '-' } else { '+' };
                (Axis::ALL[number], (by != 0).then(|| format!(" {sign} {}", by.unsigned_abs())))
            }
            _ => {
                let (head, offset) = match bare(part) {
                    syn::Expr::Binary(sum) if is_sum(sum) => {
                        let (sign, by) = (source_text(&sum.op), source_text(&sum.right));
                        (&*sum.left, Some(format!(" {sign} {by}")))
                    }
                    head => (head, None),
                };
                let name = as_path(head)?.get_ident()?.to_string().to_uppercase();
                (Axis::ALL.into_iter().find(|axis| axis.to_string() == name)?, offset)
            }
        };
        moves.extend(offset.map(|offset| format!("{axis}{offset}")));
    }
    Some(match &moves[..] {
        [] => field.to_owned(),
        [only] => format!("{field}[{only}]"),
        _ => format!("{field}[[{}]]", moves.join(", ")),
    })
}

fn is_sum(binary: &syn::ExprBinary) -> bool {
    matches!(binary.op, syn::BinOp::Add(_) | syn::BinOp::Sub(_))
}

/// The name that `written` is probably a misspelling of.
pub fn most_similar<'a>(written: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let distances = names.map(|name| (strsim::osa_distance(written, name), name));
    distances.filter(|&(distance, _)| distance <= written.len() / 3).min().map(|(_, name)| name)
}
