//! The Rust source around a stencil that lets a test call it.

use std::fmt::Write;

use super::instance;
use crate::case::Case;
use crate::syntax::{MODES, Parameter, Passing, RADIUS, STATE, STENCIL, Scalar};

/// A test for a batch.
pub fn module(case: &Case, seed: u64, is_debug: bool) -> String {
    let instance = instance(seed, is_debug);
    let (mut before, mut after) = (String::new(), String::new());
    let (mut arguments, mut members) = (Vec::new(), Vec::new());
    for Parameter { name, ty, passing } in &case.signature.parameters {
        let member = name.strip_prefix(STATE);
        let local = member.unwrap_or(name);
        let value = match passing {
            Passing::Value if ty.scalar() == Scalar::Mode => {
                let modes = MODES.map(|mode| format!("Mode::{mode}")).join(", ");
                format!("[{modes}][arguments.value::<i32>({name:?}) as usize]")
            }
            Passing::Value => format!("arguments.value::<{ty}>({name:?})"),
            Passing::Table => format!("arguments.table::<{ty}>({name:?})"),
            Passing::Field { axes, .. } => format!("arguments.field::<{ty}, {axes}>({name:?})"),
        };
        let _ = writeln!(before, "    let mut {local} = {value};");
        let (passed, kept) = match *passing {
            Passing::Value => (local.to_owned(), None),
            Passing::Table => (format!("{local}.as_slice()"), None),
            Passing::Field { .. } if member.is_some() => {
                (format!("{local}.unwrap().to_field()"), Some(format!("Some(&*{name})")))
            }
            Passing::Field { is_mutable, is_optional, .. } => {
                let borrow = if is_mutable { "as_deref_mut" } else { "as_deref" };
                let unwrap = if is_optional { "" } else { ".unwrap()" };
                (format!("{local}.{borrow}(){unwrap}"), Some(format!("{local}.as_deref()")))
            }
        };
        if let Some(kept) = kept {
            let _ = writeln!(after, "    arguments.keep({name:?}, {kept});");
        }
        match member {
            Some(member) => members.push(format!("{member}: {passed}")),
            None => arguments.push(passed),
        }
    }
    if !members.is_empty() {
        let _ = writeln!(before, "    let mut state = State {{ {} }};", members.join(", "));
        arguments.push("&mut state".into());
    }
    let generics = case.signature.generics.iter().map(|name| match name.as_str() {
        "LIMIT" => format!("{}, ", instance.limit),
        "R" => format!("{RADIUS}, "),
        _ => format!("{name}, "),
    });
    let call = format!("::<{}_>({})", generics.collect::<String>(), arguments.join(", "));
    let (source, real, axes) = (&case.source, instance.real.name(), case.stencil.axes);
    format!(
        "use stencil::prelude::*;

{source}
pub fn check() -> Result<(), String> {{
    stencil_fuzz::compiled::check_calls({source:?}, {seed}, {is_debug}, call)
}}

fn call(mut arguments: stencil_fuzz::compiled::Arguments) -> stencil_fuzz::call::Outcome {{
    type T = {real};
{before}    let returned = match arguments.domain::<{axes}, _>() {{
        None => {STENCIL}{call},
        Some(domain) => {STENCIL}::on(domain).run{call},
    }};
{after}    arguments.finish(returned)
}}
"
    )
}
