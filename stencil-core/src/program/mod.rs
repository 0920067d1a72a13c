//! `#[stencil::program]`: marks where a function's calls may be put off, and where they must be done.
//!
//! The function keeps its own statements. Before each goes a test, which rustc works out from the
//! types, of whether it is *inert*: whether it surely cannot touch a field. Before one that is not,
//! the run time completes all queued calls. The function's graph tells which calls pass work fields
//! to each other, or have constant arguments. Those are also compiled as one stencil, which is
//! offered to the run time.

mod calls;
mod concatenate;
mod constants;
mod desugar;
mod flow;
mod guess;
mod inert;
mod joint;
mod loops;
mod request;
mod runs;
mod traces;
mod values;
mod work;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{Block, Expr, Stmt, parse_quote};

use crate::front::names::bare;
use inert::Judge;
pub use joint::join;

pub fn expand(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let parsed = match arguments.is_empty() {
        true => syn::parse2::<syn::ItemFn>(item.clone()),
        false => {
            Err(syn::Error::new_spanned(arguments, "`#[stencil::program]` takes no arguments"))
        }
    };
    match parsed {
        Ok(function) => rewrite(function),
        Err(error) => error.to_compile_error().into_iter().chain(item).collect(),
    }
}

fn rewrite(mut function: syn::ItemFn) -> TokenStream {
    let mut names = Names::default();
    names.visit_item_fn(&function);
    let signature = &function.sig;
    let returned = match &signature.output {
        syn::ReturnType::Type(_, ty)
            if signature.asyncness.is_none() && signature.constness.is_none() =>
        {
            ty
        }
        // With no `Result` there is no `?`, and so no call that could be put off.
        _ => return function.into_token_stream(),
    };
    if returned
        .to_token_stream()
        .to_string()
        .split_whitespace()
        .any(|word| word == "impl" || word == "!")
    {
        return function.into_token_stream();
    }
    let (judge, work) = (Judge { locals: names.0 }, work::work_fields(&function));
    let marker = Marker { runs: runs::runs(&function.block, &judge, &work), judge };
    let (program, guard) = (program(), guard(&quote!(false), function.block.span()));
    let (statements, has_work_fields) = (marker.body(&function.block), !work.is_empty());
    let body = quote_spanned! {Span::mixed_site()=>
        {
            #[allow(unused_imports)]
            use ::stencil::__private::probe::answers::*;
            let failure = (&&::stencil::__private::probe::Probe::<#returned>(::core::marker::PhantomData)).failure();
            ::stencil::__private::Program::<#returned>::run(failure, #has_work_fields, |#program| { #guard #statements })
        }
    };
    function.attrs.push(parse_quote!(#[allow(clippy::needless_borrow, clippy::blocks_in_conditions, clippy::items_after_statements)]));
    let syn::ItemFn { attrs, vis, sig, .. } = function;
    quote!(#(#attrs)* #vis #sig #body)
}

/// Every name that a pattern binds.
#[derive(Default)]
struct Names(Vec<syn::Ident>);

impl Visit<'_> for Names {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.0.extend(Some(pattern.ident.clone()).filter(|name| name != "None"));
        syn::visit::visit_pat_ident(self, pattern);
    }
}

fn program() -> syn::Ident {
    syn::Ident::new("program", Span::mixed_site())
}

/// The variable that keeps the answer of a test for later.
fn verdict() -> TokenStream {
    quote_spanned!(Span::mixed_site()=> is_inert)
}

fn line(span: Span) -> TokenStream {
    let line = quote_spanned!(span=> ::core::line!());
    // Where the user's token is a `0`, Clippy takes that for the way the line's number is written.
    quote_spanned!(Span::mixed_site()=> { #[allow(clippy::zero_prefixed_literal)] let line = #line; line })
}

fn guard(is_inert: &TokenStream, span: Span) -> TokenStream {
    let (program, line) = (program(), line(span));
    quote_spanned!(Span::mixed_site()=> let _guard = #program.guard(#is_inert, #line);)
}

/// Completes the queued calls, unless what follows is inert, and returns their fault.
fn checkpoint(is_inert: &TokenStream, span: Span) -> TokenStream {
    let (program, line) = (program(), line(span));
    quote_spanned! {Span::mixed_site()=>
        if let ::core::option::Option::Some(returned) = #program.before(#is_inert, #line) {
            return returned;
        }
    }
}

/// Goes after the last call of a run.
fn offer(run: &runs::Run, span: Span) -> Option<TokenStream> {
    let (program, line, joint) = (program(), line(span), request::start(run));
    // SAFETY of the generated block: the offer is what `join` has compiled.
    cfg!(not(feature = "checks")).then(|| {
        quote_spanned! {Span::mixed_site()=>
            #[allow(unused_imports, clippy::all, clippy::pedantic, clippy::nursery)]
            let offer = { #joint };
            unsafe { #program.offer(offer, #line) };
        }
    })
}

/// It finds runs by the addresses of their calls, so it is never given a copy of the syntax.
struct Marker {
    judge: Judge,
    runs: runs::Runs,
}

impl Marker {
    fn statements(&self, block: &Block) -> TokenStream {
        self.statements_ending(block, None)
    }

    /// `last` may stand for the last statement.
    fn statements_ending(&self, block: &Block, mut last: Option<TokenStream>) -> TokenStream {
        let marked = block.stmts.iter().enumerate().map(|(number, statement)| {
            let is_last = number + 1 == block.stmts.len();
            let marked = last.take_if(|_| is_last);
            marked.unwrap_or_else(|| self.statement(statement, is_last))
        });
        marked.collect()
    }

    /// `first` goes at its start.
    fn block(&self, block: &Block, first: Option<TokenStream>) -> Block {
        let statements = self.statements(block);
        let marked = Stmt::Expr(Expr::Verbatim(quote!(#first #statements)), None);
        Block { brace_token: block.brace_token, stmts: vec![marked] }
    }

    fn statement(&self, statement: &Stmt, is_last: bool) -> TokenStream {
        let span = statement.span();
        let other = checkpoint(&quote!(false), span);
        // What an attribute removes must not be named in a test.
        if has_attribute(statement) {
            let guard = (!is_last).then(|| guard(&quote!(false), span));
            return quote!(#other #statement #guard);
        }
        match statement {
            Stmt::Item(item) => item.to_token_stream(),
            // A macro may declare variables.
            Stmt::Macro(_) => {
                let guard = (!is_last).then(|| guard(&quote!(false), span));
                quote!(#other #statement #guard)
            }
            Stmt::Local(local)
                if let Some(init) = local.init.as_ref().filter(|init| init.diverge.is_none())
                    && let Some(call) = self.invite_attempt(&init.expr) =>
            {
                let init =
                    Some(syn::LocalInit { expr: Box::new(Expr::Verbatim(call)), ..init.clone() });
                let (local, guard) =
                    (syn::Local { init, ..local.clone() }, guard(&quote!(false), span));
                quote!(#local #guard)
            }
            Stmt::Local(local) => {
                let is_inert = self.judge.binding(local);
                let name = verdict();
                let (before, guard) = (checkpoint(&name, span), guard(&name, span));
                let (program, line) = (program(), line(span));
                let release =
                    work::makes_field(local).then(|| quote!(#program.release_dropped(#line);));
                quote!(let #name = #is_inert; #release #before #local #guard)
            }
            Stmt::Expr(expr, semicolon) => {
                let marked = self.expr(expr);
                quote!(#marked #semicolon)
            }
        }
    }

    /// A call that may be put off, with its test.
    fn invite(&self, call: &Expr) -> Option<TokenStream> {
        let (is_inert, program, line) = (self.judge.call(call)?, program(), line(call.span()));
        let runs = self.runs.get(&std::ptr::from_ref(call)).into_iter().flatten();
        let offers = Vec::from_iter(runs.filter_map(|run| offer(run, call.span())));
        let (mut call, mut binding) = (bare(call).clone(), None);
        if let Expr::Call(syn::ExprCall { func, .. }) = &mut call {
            let mut callee = inert::callee();
            callee.set_span(callee.span().located_at(func.span()));
            binding = Some(quote!(let #callee = #func;));
            **func = Expr::Verbatim(callee.into_token_stream());
        }
        // The test runs first but is written last, as the call may settle the types in it.
        // SAFETY of the generated block: this module is what keeps the promise of `begin_call`.
        let invited = quote_spanned! {Span::mixed_site()=>
            #program.end_call({
                #binding
                let mut is_tested = false;
                loop {
                    if is_tested {
                        break #call;
                    }
                    let is_inert = #is_inert;
                    if let ::core::option::Option::Some(returned) = unsafe { #program.begin_call(is_inert, #line) } {
                        return returned;
                    }
                    is_tested = true;
                }
            })
        };
        Some(match offers.is_empty() {
            true => invited,
            false => quote_spanned!(Span::mixed_site()=> (#invited, { #(#offers)* }).0),
        })
    }

    /// The same for `call?`. A late fault is returned, so the program must return an early one too.
    fn invite_attempt(&self, expr: &Expr) -> Option<TokenStream> {
        let Expr::Try(syn::ExprTry { expr: call, question_token, .. }) = expr else { return None };
        self.invite(call).map(|call| quote!(#call #question_token))
    }

    /// The function's own block, whose last call needs no `?`.
    fn body(&self, block: &Block) -> TokenStream {
        match block.stmts.last() {
            Some(Stmt::Expr(last, None)) => self.statements_ending(block, self.invite(last)),
            _ => self.statements(block),
        }
    }

    /// Statements, of which the last is the expression.
    fn expr(&self, expr: &Expr) -> TokenStream {
        let before = |is_inert: TokenStream| checkpoint(&is_inert, expr.span());
        match expr {
            Expr::Try(_) if let Some(call) = self.invite_attempt(expr) => call,
            Expr::Assign(assign)
                if assign.attrs.is_empty()
                    && self.judge.is_local(&assign.left)
                    && let Some(call) = self.invite_attempt(&assign.right) =>
            {
                let (left, equals) = (&assign.left, assign.eq_token);
                quote!(#left #equals #call)
            }
            Expr::Block(inner) => {
                syn::ExprBlock { block: self.block(&inner.block, None), ..inner.clone() }
                    .into_token_stream()
            }
            Expr::Loop(inner) => {
                syn::ExprLoop { body: self.block(&inner.body, None), ..inner.clone() }
                    .into_token_stream()
            }
            Expr::While(inner) if !holds_let(&inner.cond) => {
                let cond = Box::new(self.condition(&inner.cond));
                syn::ExprWhile { cond, body: self.block(&inner.body, None), ..inner.clone() }
                    .into_token_stream()
            }
            Expr::ForLoop(inner) => {
                let [header, advances] = self.judge.iterator(&inner.expr);
                let first = Some(guard(&verdict(), inner.span()));
                let marked =
                    syn::ExprForLoop { body: self.block(&inner.body, first), ..inner.clone() };
                let (before, verdict) = (before(header), verdict());
                quote!(#before let #verdict = #advances; #marked)
            }
            Expr::If(inner) => self.branch(inner),
            Expr::Match(inner) => {
                let mut marked = inner.clone();
                for (arm, source) in marked.arms.iter_mut().zip(&inner.arms) {
                    let (guard, body) = (guard(&verdict(), arm.span()), self.expr(&source.body));
                    *arm.body =
                        Expr::Verbatim(quote_spanned!(Span::mixed_site()=> { #guard #body }));
                    arm.comma.get_or_insert_default();
                }
                let (is_inert, before, verdict) =
                    (self.judge.choice(inner), before(verdict()), verdict());
                quote!(let #verdict = #is_inert; #before #marked)
            }
            _ => {
                let before = before(self.judge.statement(expr));
                quote!(#before #expr)
            }
        }
    }

    fn condition(&self, cond: &Expr) -> Expr {
        let before = checkpoint(&self.judge.number(cond), cond.span());
        Expr::Verbatim(
            quote_spanned!(Span::mixed_site()=> { #before let holds: bool = #cond; holds }),
        )
    }

    fn branch(&self, branch: &syn::ExprIf) -> TokenStream {
        let mut marked = branch.clone();
        if let Some(((_, otherwise), (_, source))) =
            marked.else_branch.as_mut().zip(branch.else_branch.as_ref())
        {
            let inner = match &**source {
                Expr::Block(block) => self.statements(&block.block),
                chained => self.expr(chained),
            };
            // Before edition 2024, the temporaries of an `if let` outlive its `else`.
            let guard = holds_let(&branch.cond).then(|| guard(&quote!(false), branch.span()));
            **otherwise = Expr::Block(parse_quote!({}));
            if let Expr::Block(block) = &mut **otherwise {
                block.block.stmts.push(Stmt::Expr(Expr::Verbatim(quote!(#guard #inner)), None));
            }
        }
        if holds_let(&branch.cond) {
            marked.then_branch =
                self.block(&branch.then_branch, Some(guard(&quote!(false), branch.span())));
            let before = checkpoint(&quote!(false), branch.span());
            return quote!(#before #marked);
        }
        (*marked.cond, marked.then_branch) =
            (self.condition(&branch.cond), self.block(&branch.then_branch, None));
        marked.into_token_stream()
    }
}

fn has_attribute(statement: &Stmt) -> bool {
    statement.to_token_stream().into_iter().next().is_some_and(|first| first.to_string() == "#")
}

fn holds_let(cond: &Expr) -> bool {
    match cond {
        Expr::Let(_) => true,
        Expr::Binary(both) => holds_let(&both.left) || holds_let(&both.right),
        _ => false,
    }
}
