//! The sizes beyond which the compiler gives an error, so that it never hangs or runs out of stack.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};

use crate::errors::{Errors, Outcome};

/// Expressions, after inlining and unrolling.
pub const EXPRESSIONS: usize = 400_000;
/// Statements, after inlining, unrolling and splitting vectors.
pub const STATEMENTS: usize = 20_000;
/// The iterations of all unrolled loops and the inlined calls, together.
pub const EXPANSIONS: usize = 20_000;
/// The statements that are searched to work out, inside a loop, a value at another point.
pub const SEARCHED: usize = 2_000_000;
/// The tokens of one expression along its deepest path; a bracket counts as several.
pub const NESTING: usize = 2_000;
/// The depth of an expression, with its functions inlined.
pub const DEPTH: usize = 1_000;
/// Nested run-time loops.
pub const LOOP_DEPTH: usize = 6;
/// The terms of the conditions around one statement.
pub const CONDITION_TERMS: usize = 2_000;
/// The components of a vector or matrix.
pub const COMPONENTS: usize = 1_024;
/// The combinations of the listed values of const generics.
pub const VARIANTS: usize = 64;
/// A fixed offset.
pub const OFFSET: i64 = 1_024;
/// A literal level in a range or a test of `K`.
pub const LEVEL: i64 = 10_000;

/// What a bracket adds to [`NESTING`]: the parser recurses several times for one.
const BRACKET: usize = 12;

/// Refuses syntax that is nested so deeply that parsing it could overflow the stack.
pub fn check_nesting(tokens: TokenStream, errors: &mut Errors) -> Outcome<()> {
    depth(tokens, NESTING).map(drop).map_err(|span| {
        let problem = "this expression is too long, or nested too deeply";
        errors.at(span, problem, "split it with `let`, or use a loop")
    })
}

/// An upper bound on the depth of the syntax tree, or where that passes `budget`.
fn depth(tokens: TokenStream, budget: usize) -> Result<usize, Span> {
    let (mut deepest, mut length, mut inner, mut after_block) = (0, 0, 0, false);
    for token in tokens {
        let ends_statement = match &token {
            TokenTree::Punct(punct) => matches!(punct.as_char(), ';' | ','),
            TokenTree::Ident(ident) => after_block && ident != "else" && ident != "as",
            TokenTree::Literal(_) => after_block,
            TokenTree::Group(_) => false,
        };
        if ends_statement {
            (length, inner) = (0, 0);
        }
        after_block = false;
        length += 1;
        if let TokenTree::Group(group) = &token {
            after_block = group.delimiter() == Delimiter::Brace;
            let left = budget.checked_sub(BRACKET).ok_or(group.span())?;
            inner = inner.max(BRACKET + depth(group.stream(), left)?);
        }
        if length + inner > budget {
            return Err(token.span());
        }
        deepest = deepest.max(length + inner);
    }
    Ok(deepest)
}
