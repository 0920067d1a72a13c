//! Finds the names that a function takes from the Rust code around it.
//!
//! The macro cannot resolve them. It fetches the bodies of callees and structs through their
//! macros, and has rustc look up constants and types.

use std::collections::BTreeSet;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};

use super::operation::At;
use super::signature::{FIELD_NAMES, Kind, arguments_of};
use super::types::primitive;
use crate::errors::{Errors, source_text};
use crate::geometry::Axes;

#[derive(Default)]
pub struct FreeNames {
    /// Functions and structs.
    pub dependencies: Vec<syn::Path>,
    pub constants: Vec<syn::Path>,
    /// Constants that are indexed, or asked for their length.
    pub tables: Vec<syn::Path>,
    pub types: Vec<syn::Path>,
    pub axes: Vec<syn::Path>,
    /// Everything that follows a dot, which may be a member of a struct.
    pub members: BTreeSet<String>,
    /// Not free: the names that patterns bind, parameters among them.
    pub locals: BTreeSet<syn::Ident>,
}

impl FreeNames {
    pub fn of(item: &syn::ItemFn) -> Self {
        let mut finder = Finder::default();
        for generic in &item.sig.generics.params {
            match generic {
                syn::GenericParam::Type(ty) => finder.generic_types.push(ty.ident.to_string()),
                syn::GenericParam::Const(constant) => {
                    finder.bound.push(constant.ident.to_string());
                    finder.visit_type(&constant.ty);
                }
                syn::GenericParam::Lifetime(_) => {}
            }
        }
        for input in &item.sig.inputs {
            let syn::FnArg::Typed(typed) = input else { continue };
            match Kind::parse(&typed.ty, &mut Errors::default()) {
                Ok(Kind::Struct { path, .. }) => add(&mut finder.names.dependencies, &path),
                _ => finder.visit_type(&typed.ty),
            }
            finder.visit_pat(&typed.pat);
        }
        finder.visit_return_type(&item.sig.output);
        finder.visit_block(&item.block);
        finder.names
    }
}

/// A path without its generic arguments.
pub fn plain_path(path: &syn::Path) -> syn::Path {
    let mut plain = path.clone();
    plain.segments.iter_mut().for_each(|segment| segment.arguments = syn::PathArguments::None);
    plain
}

/// Where a path stands in one of the lists of [`FreeNames`].
pub fn position(list: &[syn::Path], path: &syn::Path) -> Option<usize> {
    let same = |a: &syn::PathSegment, b: &syn::PathSegment| a.ident == b.ident;
    list.iter().position(|listed| {
        listed.segments.len() == path.segments.len()
            && listed.segments.iter().zip(&path.segments).all(|(a, b)| same(a, b))
    })
}

fn add(list: &mut Vec<syn::Path>, path: &syn::Path) {
    if position(list, path).is_none() {
        list.push(plain_path(path));
    }
}

/// The axes that `I`, `IJ` or `stencil::K` names.
pub fn named_axes(path: &syn::Path) -> Option<Axes> {
    let is_ours = path.segments.len() == 1 || path.segments[0].ident == "stencil";
    Axes::from_name(&path.segments.last()?.ident.to_string()).filter(|_| is_ours)
}

/// The name of the reduction that `reduce::name` calls.
pub fn reduction(path: &syn::Path) -> Option<&syn::Ident> {
    let mut segments = path.segments.iter().rev();
    let name = &segments.next()?.ident;
    (segments.next()?.ident == "reduce").then_some(name)
}

/// In a pattern, a name in upper case is a constant or a variant, and any other is a binding.
pub fn is_constant_pattern(pattern: &syn::PatIdent) -> bool {
    pattern.ident.to_string().starts_with(char::is_uppercase)
}

/// Strips parentheses, and the invisible groups that `macro_rules!` leaves.
pub fn bare(expr: &syn::Expr) -> &syn::Expr {
    match expr {
        syn::Expr::Paren(inner) => bare(&inner.expr),
        syn::Expr::Group(inner) => bare(&inner.expr),
        _ => expr,
    }
}

pub fn as_path(expr: &syn::Expr) -> Option<&syn::Path> {
    match bare(expr) {
        syn::Expr::Path(path) if path.qself.is_none() => Some(&path.path),
        _ => None,
    }
}

pub fn macro_arguments(mac: &syn::Macro) -> syn::Result<Vec<syn::Expr>> {
    let list = mac.parse_body_with(Punctuated::<_, syn::Token![,]>::parse_terminated)?;
    Ok(list.into_iter().collect())
}

/// The names that a format string captures, such as `dp` in `"dp = {dp:.3}"`.
pub fn captured_names(format: &str) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for placeholder in format.replace("{{", "").split('{').skip(1) {
        let name = placeholder.split([':', '}']).next().unwrap_or_default().trim();
        if name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && !names.iter().any(|n| n == name)
        {
            names.push(name.to_owned());
        }
    }
    names
}

/// The span of a path's last name.
pub fn path_span(path: &syn::Path) -> Span {
    path.segments.last().map_or_else(Span::call_site, |last| last.ident.span())
}

/// A token that stands for an expression. Unlike `Spanned`, this does not print the expression.
pub fn span_of(expr: &syn::Expr) -> Span {
    match expr {
        syn::Expr::Path(path) => path_span(&path.path),
        syn::Expr::Lit(literal) => literal.lit.span(),
        syn::Expr::Binary(binary) => binary.op.span(),
        syn::Expr::Paren(inner) => inner.paren_token.span.join(),
        syn::Expr::Group(inner) => span_of(&inner.expr),
        syn::Expr::Index(access) => span_of(&access.expr),
        syn::Expr::Field(field) => field.member.span(),
        syn::Expr::Call(call) => span_of(&call.func),
        syn::Expr::MethodCall(call) => call.method.span(),
        syn::Expr::Cast(cast) => cast.ty.span(),
        syn::Expr::Unary(unary) => span_of(&unary.expr),
        syn::Expr::Assign(assign) => span_of(&assign.left),
        syn::Expr::Block(block) => block.block.brace_token.span.open(),
        syn::Expr::If(branch) => branch.if_token.span,
        syn::Expr::Match(choice) => choice.match_token.span,
        syn::Expr::ForLoop(each) => each.for_token.span,
        syn::Expr::While(repeat) => repeat.while_token.span,
        syn::Expr::Loop(repeat) => repeat.loop_token.span,
        _ => expr.span(),
    }
}

/// Where a block's value is written.
pub fn tail_of(block: &syn::Block) -> At<'_> {
    match block.stmts.last() {
        Some(syn::Stmt::Expr(tail, None)) => tail.into(),
        _ => At(block, block.brace_token.span.open()),
    }
}

pub fn is_negative_literal(expr: &syn::Expr) -> bool {
    match bare(expr) {
        syn::Expr::Unary(syn::ExprUnary { op: syn::UnOp::Neg(_), expr, .. }) => {
            matches!(bare(expr), syn::Expr::Lit(_))
        }
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(number), .. }) => {
            number.base10_digits().starts_with('-')
        }
        _ => false,
    }
}

/// Every identifier of some syntax.
pub fn mentions(syntax: &dyn ToTokens) -> BTreeSet<String> {
    let (mut found, mut pending): (_, Vec<TokenStream>) =
        (BTreeSet::new(), vec![syntax.to_token_stream()]);
    while let Some(tokens) = pending.pop() {
        for token in tokens {
            match token {
                TokenTree::Ident(ident) => drop(found.insert(ident.to_string())),
                TokenTree::Group(group) => pending.push(group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
    }
    found
}

/// The names that a pattern binds.
pub fn bound_names(pattern: &syn::Pat) -> Vec<String> {
    let mut finder = Finder::default();
    finder.visit_pat(pattern);
    finder.bound
}

/// The names that the `let`s of a condition bind.
pub fn tested_names(condition: &syn::Expr) -> Vec<String> {
    let mut finder = Finder::default();
    finder.visit_expr(condition);
    finder.bound
}

/// The first `#[cfg]` or `#[cfg_attr]` in a body.
pub fn conditional_attribute(body: &syn::Block) -> Option<&syn::Attribute> {
    struct First<'a>(Option<&'a syn::Attribute>);
    impl<'a> Visit<'a> for First<'a> {
        fn visit_attribute(&mut self, attribute: &'a syn::Attribute) {
            let path = attribute.path();
            self.0 =
                self.0.or((path.is_ident("cfg") || path.is_ident("cfg_attr")).then_some(attribute));
        }
    }
    let mut first = First(None);
    first.visit_block(body);
    first.0
}

#[derive(Default)]
struct Finder {
    names: FreeNames,
    bound: Vec<String>,
    generic_types: Vec<String>,
    /// Whether a pattern can fail, and so can name a constant.
    in_test: bool,
}

impl Finder {
    fn is_free(&self, path: &syn::Path) -> bool {
        let first = path.segments[0].ident.to_string();
        let is_local = path.segments.len() == 1 && (self.bound.contains(&first) || first == "None");
        !is_local && !self.generic_types.contains(&first) && named_axes(path).is_none()
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.bound.len();
        visit(self);
        self.bound.truncate(outer);
    }

    fn maybe_table(&mut self, expr: &syn::Expr) {
        match as_path(expr) {
            Some(path) if self.is_free(path) => add(&mut self.names.tables, path),
            _ => self.visit_expr(expr),
        }
    }

    fn test_pattern(&mut self, pattern: &syn::Pat) {
        self.in_test = true;
        self.visit_pat(pattern);
        self.in_test = false;
    }
}

impl Visit<'_> for Finder {
    fn visit_attribute(&mut self, _: &syn::Attribute) {}

    fn visit_block(&mut self, block: &syn::Block) {
        self.scoped(|this| {
            for statement in &block.stmts {
                if let syn::Stmt::Item(syn::Item::Const(constant)) = statement {
                    this.bound.push(constant.ident.to_string());
                }
            }
            visit::visit_block(this, block);
        });
    }

    fn visit_item(&mut self, item: &syn::Item) {
        if let syn::Item::Const(constant) = item {
            self.visit_item_const(constant);
        }
    }

    fn visit_local(&mut self, local: &syn::Local) {
        if let Some(init) = &local.init {
            self.visit_expr(&init.expr);
        }
        self.visit_pat(&local.pat);
    }

    fn visit_expr_if(&mut self, branch: &syn::ExprIf) {
        self.scoped(|this| {
            this.visit_expr(&branch.cond);
            this.visit_block(&branch.then_branch);
        });
        if let Some((_, otherwise)) = &branch.else_branch {
            self.visit_expr(otherwise);
        }
    }

    fn visit_expr_let(&mut self, test: &syn::ExprLet) {
        self.visit_expr(&test.expr);
        self.test_pattern(&test.pat);
    }

    fn visit_arm(&mut self, arm: &syn::Arm) {
        self.scoped(|this| {
            this.test_pattern(&arm.pat);
            this.visit_expr(&arm.body);
        });
    }

    fn visit_expr_for_loop(&mut self, each: &syn::ExprForLoop) {
        match bare(&each.expr) {
            syn::Expr::Call(order) => order.args.iter().for_each(|range| self.visit_expr(range)),
            range => self.visit_expr(range),
        }
        self.scoped(|this| {
            this.visit_pat(&each.pat);
            this.visit_block(&each.body);
        });
    }

    fn visit_expr_closure(&mut self, _: &syn::ExprClosure) {}

    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        let path = syn::Path::from(pattern.ident.clone());
        if !(self.in_test && is_constant_pattern(pattern)) {
            self.bound.push(pattern.ident.to_string());
            self.names.locals.insert(pattern.ident.clone());
        } else if self.is_free(&path) {
            add(&mut self.names.constants, &path);
        }
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_expr_path(&mut self, path: &syn::ExprPath) {
        if path.qself.is_none() && self.is_free(&path.path) {
            add(&mut self.names.constants, &path.path);
        } else if named_axes(&path.path).is_some() {
            add(&mut self.names.axes, &path.path);
        }
    }

    fn visit_expr_index(&mut self, index: &syn::ExprIndex) {
        self.maybe_table(&index.expr);
        self.visit_expr(&index.index);
    }

    fn visit_expr_reference(&mut self, reference: &syn::ExprReference) {
        self.maybe_table(&reference.expr);
    }

    fn visit_expr_field(&mut self, field: &syn::ExprField) {
        self.names.members.insert(source_text(&field.member));
        self.visit_expr(&field.base);
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        if call.method == "len" {
            self.maybe_table(&call.receiver);
        } else {
            visit::visit_expr_method_call(self, call);
        }
    }

    fn visit_expr_call(&mut self, call: &syn::ExprCall) {
        if let Some(path) = as_path(&call.func) {
            let first = &path.segments[0].ident;
            let of_type = primitive(&first.clone().into()).is_some()
                || path.segments.len() > 1
                    && FIELD_NAMES.iter().chain(&["Vec"]).any(|name| first == name);
            let is_built_in = super::vertical::order(call).is_some();
            if self.is_free(path)
                && !of_type
                && !is_built_in
                && reduction(path).is_none()
                && !path.is_ident("Some")
            {
                add(&mut self.names.dependencies, path);
            }
            self.visit_path(path);
        }
        call.args.iter().for_each(|argument| self.visit_expr(argument));
    }

    fn visit_macro(&mut self, mac: &syn::Macro) {
        for argument in macro_arguments(mac).unwrap_or_default() {
            match &argument {
                syn::Expr::Assign(named) => self.visit_expr(&named.right),
                syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(format), .. }) => {
                    for name in captured_names(&format.value()) {
                        let path = syn::parse_str(&name).ok();
                        let is_constant = name.starts_with(char::is_uppercase);
                        path.filter(|_| is_constant).inspect(|path| self.visit_expr_path(path));
                    }
                }
                _ => self.visit_expr(&argument),
            }
        }
    }

    fn visit_type(&mut self, ty: &syn::Type) {
        if let Some(arguments) = arguments_of(ty, &FIELD_NAMES).or(arguments_of(ty, &["Option"])) {
            return arguments.into_iter().take(1).for_each(|element| self.visit_type(element));
        }
        match ty {
            syn::Type::Path(path)
                if self.is_free(&path.path) && primitive(&path.path).is_none() =>
            {
                add(&mut self.names.types, &path.path);
            }
            _ => visit::visit_type(self, ty),
        }
    }
}
