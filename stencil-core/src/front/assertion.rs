//! `assert!` and its kin.

use quote::quote;
use syn::spanned::Spanned;

use super::Message;
use super::lowering::Lowering;
use super::names::{bare, captured_names, macro_arguments, path_span};
use super::value::{Flow, Stop, Tree, Value};
use crate::errors::source_text;
use crate::ids::{BufferId, CondId};
use crate::oir::Action;
use crate::scalar::{Op, ScalarType};
use crate::table::{Cond, Switch};

impl Lowering<'_> {
    pub fn assertion(&mut self, call: &syn::Macro) -> Flow<Value> {
        let name = call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        let plain = name.strip_prefix("debug_").unwrap_or(&name);
        let comparison = match plain {
            "assert" => None,
            "assert_eq" => Some(Op::Eq),
            "assert_ne" => Some(Op::Ne),
            _ if name == "println" => return self.print(call),
            _ => return Err(self.unknown_macro(&name, call)),
        };
        let arguments = macro_arguments(call).map_err(|error| self.errors.add(error))?;
        let Some((operands, message)) =
            arguments.split_at_checked(1 + usize::from(comparison.is_some()))
        else {
            return Err(self.fail(
                call,
                format!("`{name}!` lacks an argument"),
                "write `assert!(dp > 0.0)`",
            ));
        };
        let span = path_span(&call.path);
        let enabled = if plain == name { CondId::TRUE } else { self.debug_switch() };
        self.under(enabled, span, |this| {
            let holds = match comparison {
                None => this.condition(&operands[0])?,
                Some(op) => {
                    let pair = [
                        (this.scalar(&operands[0])?, (&operands[0]).into()),
                        (this.scalar(&operands[1])?, (&operands[1]).into()),
                    ];
                    let holds = this.operate(op, &pair, "an assertion", span)?;
                    this.test(holds, pair[0].1)?
                }
            };
            let fails = this.stencil.conds.negate(holds);
            let site = this.fault_site("assertion failed".into());
            let mut shown = Vec::new();
            if let [format, rest @ ..] = message {
                let message =
                    this.under(fails, span, |this| this.message(format, rest, &mut shown))?;
                this.messages.push((site, message));
            }
            shown.iter().for_each(|&buffer| this.stencil.declarations[buffer].is_pinned = true);
            this.stencil.sites[site].shown = shown.clone();
            let (value, fails) = (this.boolean(true, span), this.truth(fails, span));
            let value = this.checked(value, fails, site);
            this.emit(Action::Assert { shown }, value, this.context(), span);
            Ok(Tree::UNIT)
        })
    }

    fn unknown_macro(&mut self, name: &str, call: &syn::Macro) -> Stop {
        let help = match name {
            "panic" | "unreachable" | "todo" | "unimplemented" => "write `assert!(false, \"..\")`",
            "print" | "eprint" | "eprintln" | "dbg" => {
                "write `if I == 3 && J == 4 { println!(\"x = {x}\"); }`"
            }
            "matches" => "write `match`",
            "vec" => "write an array, as in `[0.0; 3]`",
            _ => {
                "the only macros are `println!`, `assert!` and its kin; write a `#[stencil::function]`"
            }
        };
        self.fail(&call.path, format!("a stencil cannot use `{name}!`"), help)
    }

    fn debug_switch(&mut self) -> CondId {
        let bool = self.types.known(ScalarType::Bool);
        let scalar = self.scalar_input(
            "debug_assertions".into(),
            quote!(::core::cfg!(debug_assertions)),
            bool,
        );
        self.stencil.conds.add(Cond::Switch(Switch::Constant(scalar)))
    }

    /// Evaluates what a message shows into `shown`.
    pub fn message(
        &mut self,
        format: &syn::Expr,
        arguments: &[syn::Expr],
        shown: &mut Vec<BufferId>,
    ) -> Flow<Message> {
        let syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(format), .. }) = bare(format) else {
            return Err(self.fail(
                format,
                "a message starts with a string literal",
                "write `\"dp = {dp}\"`",
            ));
        };
        let mut values: Vec<(Option<String>, syn::Expr)> = Vec::new();
        for argument in arguments {
            values.push(match argument {
                syn::Expr::Assign(named) => {
                    (Some(source_text(&named.left)), (*named.right).clone())
                }
                _ => (None, argument.clone()),
            });
        }
        for name in captured_names(&format.value()) {
            if let Ok(mut ident) = syn::parse_str::<syn::Ident>(&name)
                && values.iter().all(|(given, _)| given.as_ref() != Some(&name))
            {
                ident.set_span(format.span());
                values.push((Some(name), syn::parse_quote_spanned!(format.span()=> #ident)));
            }
        }
        let mut names = Vec::new();
        for (name, value) in values {
            let id = self.scalar(&value)?;
            let buffer = self.bind(name.as_deref().unwrap_or("shown"), id);
            shown.push(buffer);
            let named = name.map(|name| syn::parse_str::<syn::Ident>(&name)).transpose();
            names.push(named.map_err(|_| {
                self.errors.at(
                    value.span(),
                    "this argument's name is no name",
                    "write `name = value`",
                )
            })?);
        }
        Ok(Message { format: format.clone(), names })
    }
}
