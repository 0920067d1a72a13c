//! Compile errors. They are collected, so that independent mistakes are reported together.

use std::collections::HashSet;
use std::fmt::Display;

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;

/// Proof that an error has been reported, so that what follows from it can be left unsaid.
#[derive(Clone, Copy, Debug)]
pub struct Reported(());

pub type Outcome<T> = Result<T, Reported>;

#[derive(Debug, Default)]
pub struct Errors {
    errors: Vec<syn::Error>,
    /// An unrolled loop meets one mistake many times.
    seen: HashSet<String>,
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
        self.add(syn::Error::new_spanned(syntax, message(problem, help)))
    }

    pub fn add(&mut self, error: syn::Error) -> Reported {
        if self.seen.insert(format!("{:?} {error}", error.span())) {
            self.errors.push(error);
        }
        Reported(())
    }

    /// For what an error elsewhere has already made unusable.
    pub fn elsewhere() -> Reported {
        Reported(())
    }

    /// Fails if anything has been reported.
    pub fn check(&self) -> Outcome<()> {
        if self.errors.is_empty() { Ok(()) } else { Err(Reported(())) }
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
    text.replace("=[", "= [")
}
