//! Compile errors. They are collected, so that independent mistakes are reported together.

use std::collections::HashSet;
use std::fmt::Display;

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;

use crate::front::names::mentions;

/// Proof that an error has been reported, so that what follows from it can be left unsaid.
#[derive(Clone, Copy, Debug)]
pub struct Reported(());

pub type Outcome<T> = Result<T, Reported>;

#[derive(Debug, Default)]
pub struct Errors {
    errors: Vec<syn::Error>,
    /// An unrolled loop meets one mistake many times.
    seen: HashSet<String>,
    /// How often an error has been met, here or in a function that is used.
    count: usize,
    /// The names that an error accounts for, so that rustc need not look them up.
    explained: HashSet<String>,
}

impl Errors {
    /// Reports a problem at one token, with what to write instead.
    pub fn at(&mut self, span: Span, problem: impl Display, help: impl Display) -> Reported {
        self.add(syn::Error::new(span, message(problem, help)))
    }

    /// Reports a problem that covers some syntax.
    pub fn on(
        &mut self,
        syntax: impl ToTokens,
        problem: impl Display,
        help: impl Display,
    ) -> Reported {
        self.explain(&syntax);
        self.add(syn::Error::new_spanned(syntax, message(problem, help)))
    }

    /// Fails silently if this problem has been reported anywhere: one change mends all its places.
    pub fn repeated(&mut self, problem: &str) -> Outcome<()> {
        let mut messages = self.errors.iter().map(syn::Error::to_string);
        match messages.any(|message| message.lines().next() == Some(problem)) {
            true => Err(self.inherit()),
            false => Ok(()),
        }
    }

    /// Notes that an error accounts for a name, or for the variables in some syntax. rustc must
    /// still see the constants there, or it would find their imports unused.
    pub fn explain(&mut self, syntax: &dyn ToTokens) {
        let is_alone = syn::parse2::<syn::Ident>(syntax.to_token_stream()).is_ok();
        let names = mentions(syntax).into_iter();
        self.explained
            .extend(names.filter(|name| is_alone || !name.starts_with(char::is_uppercase)));
    }

    pub fn explains(&self, name: &syn::Ident) -> bool {
        self.explained.contains(&name.to_string())
    }

    pub fn add(&mut self, error: syn::Error) -> Reported {
        self.count += 1;
        if self.seen.insert(format!("{:?} {error}", error.span())) {
            self.errors.push(error);
        }
        Reported(())
    }

    /// Reports a fault of the compiler itself.
    pub fn internal(&mut self, span: Span, problem: impl Display) -> Reported {
        let problem = format!("the stencil compiler has failed: {problem}");
        self.at(
            span,
            problem,
            "this is a bug in `stencil-dsl`; please report it with this function",
        )
    }

    /// Fails for the sake of an error that another macro has reported.
    pub fn inherit(&mut self) -> Reported {
        self.count += 1;
        Reported(())
    }

    pub fn append(&mut self, other: Self) -> Reported {
        other.errors.into_iter().fold(self.inherit(), |_, error| self.add(error))
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Fails if anything has been reported.
    pub fn check(&self) -> Outcome<()> {
        if self.count == 0 { Ok(()) } else { Err(Reported(())) }
    }

    pub fn messages(&self) -> Vec<String> {
        self.errors.iter().map(syn::Error::to_string).collect()
    }

    pub fn to_compile_errors(&self) -> TokenStream {
        self.errors.iter().map(syn::Error::to_compile_error).collect()
    }
}

fn message(problem: impl Display, help: impl Display) -> String {
    format!("{problem}\nhelp: {help}")
}

/// Syntax as text, spaced much as a person would.
pub fn source_text(syntax: &dyn ToTokens) -> String {
    const TIGHT: [(&str, &str); 6] =
        [(" [", "["), (" :: ", "::"), (" ,", ","), (" ;", ";"), (" . ", "."), (" ! (", "!(")];
    let text = syntax.to_token_stream().to_string();
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let text = TIGHT.iter().fold(text, |text, (loose, tight)| text.replace(loose, tight));
    let text = text.replace("=[", "= [");
    text.strip_prefix("- ").map_or_else(|| text.clone(), |operand| format!("-{operand}"))
}
