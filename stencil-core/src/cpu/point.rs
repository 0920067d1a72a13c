//! The loop over one row: all loads, then the arithmetic, then the stores.
//!
//! It has no branch, call or panic, as any of them would keep LLVM from vectorising it. Generated
//! code names the call's context `call`, the row's first point `at`, and the index along it `x`; in the
//! part of the row that starts at `from`, the index is `n`.

use std::collections::{HashMap, HashSet};

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::levels::Gathers;
use super::{name, rust_type};
use crate::Compiled;
use crate::analysis::varying;
use crate::geometry::Axis;
use crate::ids::{BufferId, CondId, ExprId, Id};
use crate::oir::{Expr, Index, Literal, Place};
use crate::scalar::{Op, ScalarType};
use crate::schedule::Kernel;
use crate::table::{Cond, Placement, Switch, Ty};

pub struct Point<'a> {
    compiled: &'a Compiled,
    kernel: &'a Kernel,
    row: Option<Axis>,
}

/// What a kernel does on a row.
#[derive(Default)]
pub struct Code {
    /// Works out all that is the same along the row.
    pub before: TokenStream,
    /// The variables of `before` that `part` uses, and their types.
    pub inputs: Vec<(Ident, TokenStream)>,
    /// The loop over `len` points.
    pub part: TokenStream,
    /// Whether `before` holds values for each point, which limits the row's length.
    pub gathers: bool,
}

impl Code {
    pub fn input(&mut self, name: &Ident, ty: TokenStream, value: TokenStream) {
        self.before.extend(quote!(let #name: #ty = #value;));
        self.inputs.push((name.clone(), ty));
    }
}

pub fn value(id: ExprId) -> Ident {
    name("v", id.0)
}

impl<'a> Point<'a> {
    pub fn new(compiled: &'a Compiled, kernel: &'a Kernel, row: Option<Axis>) -> Self {
        Self { compiled, kernel, row }
    }

    /// The places stored at fixed offsets. The loop gets the `n`th as `wn`.
    pub fn written_rows(&self) -> impl Iterator<Item = Place> {
        self.kernel.stores.iter().map(|store| store.0).filter(|place| place.offsets().is_some())
    }

    fn written_row(&self, place: &Place) -> Option<Ident> {
        self.written_rows().position(|row| row == *place).map(|number| name("w", number))
    }

    pub fn buffer(&self, id: BufferId) -> TokenStream {
        let number = id.index();
        quote!(call.buffer(#number))
    }

    /// Where a place with fixed offsets lies for the row's first point.
    pub fn address(&self, place: &Place) -> TokenStream {
        let [i, j, k] = place.offsets().unwrap_or_default().map(i64::from);
        let (buffer, form) = (self.buffer(place.buffer), self.form(place.buffer));
        let element = rust_type(self.compiled.stencil.buffers[place.buffer].ty);
        // Seeing that two loads are adjacent, LLVM would carry one round the loop, which is slower.
        let is_odd = self.row.is_some_and(|row| [i, j, k][row] % 2 != 0);
        quote!(#buffer.near::<#element>(#form, #is_odd, at, [#i, #j, #k]))
    }

    /// How a buffer's addresses follow from positions.
    pub fn form(&self, id: BufferId) -> TokenStream {
        let schedule = &self.compiled.table.schedule;
        let axes = schedule.buffers[id].axes;
        let along = Axis::ALL.map(|axis| match schedule.placements[id] {
            _ if !axes.has(axis) => quote!(Along::Absent),
            _ if axes.first() == Some(axis) => quote!(Along::Adjacent),
            Placement::Private { windows } if windows[axis].is_some() => quote!(Along::Ring),
            _ => quote!(Along::Strided),
        });
        quote!([#(#along),*])
    }

    /// The code for a row.
    pub fn code(&self) -> Code {
        let (exprs, mut code) = (&self.compiled.stencil.exprs, Code::default());
        let nodes = exprs.reachable(&self.kernel.roots());
        let varying = varying(&self.compiled.stencil, &nodes, self.row);
        let operands =
            nodes.iter().filter(|id| varying.contains(id)).flat_map(|&id| exprs[id].operands());
        let stored =
            self.kernel.stores.iter().flat_map(|(place, value)| place.positions().chain([*value]));
        let used: HashSet<_> = operands.chain(stored).collect();
        let gathers = Gathers::find(&self.compiled.stencil, self.kernel, &nodes, &varying);
        let mut lets = HashMap::new();
        for &id in &nodes {
            let (variable, ty) = (value(id), rust_type(self.ty(id)));
            let text = gathers
                .loaded(id)
                .unwrap_or_else(|| self.expr(id, varying.contains(&id), &mut code));
            match (varying.contains(&id), used.contains(&id)) {
                (true, _) => drop(lets.insert(id, quote!(let #variable: #ty = #text;))),
                (false, true) => code.input(&variable, quote!(#ty), text),
                (false, false) => code.before.extend(quote!(let #variable: #ty = #text;)),
            }
        }
        gathers.gather(self, &lets, &mut code);
        code.gathers = !gathers.is_empty();
        let mut within: TokenStream = nodes.iter().filter_map(|id| lets.remove(id)).collect();
        let (axis, mut firsts, mut reports) =
            (self.row.unwrap_or(Axis::I) as usize, Vec::new(), Vec::new());
        for (number, check) in self.kernel.checks.iter().enumerate() {
            let (first, fails) = (name("first", number), value(check.fails));
            let (statement, site) = (check.statement, check.site.0);
            let report = quote!(fault(call, #statement, #site, at, #axis));
            if varying.contains(&check.fails) {
                within.extend(quote!(#first = #first.note(#fails, from + n);));
                reports.push(quote!(#first.#report));
                firsts.push(first);
            } else {
                code.before.extend(quote! {
                    if let fault @ Some(_) = FirstFault::NONE.note(#fails, 0).#report { return fault; }
                });
            }
        }
        let stores =
            self.kernel.stores.iter().map(|(place, stored)| self.store(place, value(*stored)));
        code.part = quote! {
            #(let mut #firsts = FirstFault::NONE;)*
            let mut n = 0;
            while n < len {
                let x = from + n;
                #within
                #(#stores)*
                n += 1;
            }
            None #(.or(#reports))*
        };
        code
    }

    fn store(&self, place: &Place, stored: Ident) -> TokenStream {
        match (self.written_row(place), place.index[Axis::K]) {
            (Some(row), _) => quote!(*#row.add(n) = #stored;),
            (None, level) => {
                let address = self.address_at_run_time(place);
                let level = self.coordinate(Axis::K, level);
                quote!(if (0..call.length(2)).contains(&#level) { *#address = #stored; })
            }
        }
    }

    fn ty(&self, id: ExprId) -> Ty {
        let stencil = &self.compiled.stencil;
        stencil.types[stencil.exprs.ty(id)]
    }

    fn expr(&self, id: ExprId, varies: bool, code: &mut Code) -> TokenStream {
        let ty = rust_type(self.ty(id));
        match self.compiled.stencil.exprs[id] {
            Expr::Literal(constant) => literal(constant, self.ty(id)),
            Expr::Scalar(scalar) => {
                let number = scalar.index();
                quote!(call.scalar(#number))
            }
            Expr::Position(axis) => {
                let number = axis as usize;
                let along = (self.row == Some(axis)).then(|| quote!(.wrapping_add(x as i32)));
                quote!((at[#number] as i32) #along)
            }
            Expr::Length(axis) => {
                let number = axis as usize;
                quote!(call.length(#number) as i32)
            }
            Expr::TableLength(table) => {
                let number = table.index();
                quote!(call.table(#number).length() as i32)
            }
            Expr::Load(place) => {
                let address = self.loaded_address(id, &place, varies, code);
                quote!(Ops::load(#address))
            }
            Expr::Inside(buffer, axis, position) => {
                let (buffer, axis, position) =
                    (self.buffer(buffer), axis as usize, value(position));
                quote!(#buffer.has(#axis, #position))
            }
            Expr::Element(table, index) => {
                let (copy, number, index) = (name("p", id.0), table.index(), value(index));
                if !varies {
                    return quote!(call.table(#number).element(#index));
                }
                code.input(&copy, quote!(RawTable), quote!(call.table(#number)));
                quote!(#copy.element(#index))
            }
            Expr::Apply(op, ref operands) => self.apply(op, operands),
            Expr::Cast(operand) => {
                let operand = value(operand);
                quote!(Ops::cast::<#ty>(#operand))
            }
            Expr::Select(operands) => {
                let operands = operands.map(value);
                quote!(select(#(#operands),*))
            }
            Expr::Test(cond) => self.test(cond),
            Expr::Checked { .. } => unreachable!("a kernel lists its checks apart"),
        }
    }

    fn loaded_address(
        &self,
        id: ExprId,
        place: &Place,
        varies: bool,
        code: &mut Code,
    ) -> TokenStream {
        if let Some(row) = self.written_row(place) {
            return quote!(#row.add(n));
        }
        if place.offsets().is_none() {
            return self.address_at_run_time(place);
        }
        if !varies {
            return self.address(place);
        }
        let (row, element) = (name("p", id.0), rust_type(self.ty(id)));
        code.input(&row, quote!(*mut #element), self.address(place));
        quote!(#row.add(x))
    }

    fn address_at_run_time(&self, place: &Place) -> TokenStream {
        let (buffer, form) = (self.buffer(place.buffer), self.form(place.buffer));
        let element = rust_type(self.compiled.stencil.buffers[place.buffer].ty);
        let axes = self.compiled.stencil.buffers[place.buffer].axes;
        let position = Axis::ALL.map(|axis| {
            let (number, coordinate) = (axis as usize, self.coordinate(axis, place.index[axis]));
            if !axes.has(axis) {
                return quote!(0);
            }
            match place.index[axis] {
                Index::Offset(_) => coordinate,
                Index::At { .. } => quote!(#buffer.confine(#number, #coordinate)),
            }
        });
        quote!(#buffer.near::<#element>(#form, false, [#(#position),*], [0; 3]))
    }

    /// An `i64`.
    fn coordinate(&self, axis: Axis, index: Index) -> TokenStream {
        match index {
            Index::Offset(by) => {
                let (number, by) = (axis as usize, i64::from(by));
                let along = (self.row == Some(axis)).then(|| quote!(.wrapping_add(x as i64)));
                quote!(at[#number].wrapping_add(#by) #along)
            }
            Index::At { position, .. } => {
                let position = value(position);
                quote!(#position)
            }
        }
    }

    fn apply(&self, op: Op, operands: &[ExprId]) -> TokenStream {
        let is_real = matches!(self.ty(operands[0]), Ty::Known(ty) if ty.is_real());
        let ty = rust_type(self.ty(operands[0]));
        let operands: Vec<_> = operands.iter().copied().map(value).collect();
        // Operators are quicker to compile, and to run without optimisation.
        match (op, &operands[..]) {
            (Op::Add, [a, b]) if is_real => quote!(#a + #b),
            (Op::Sub, [a, b]) if is_real => quote!(#a - #b),
            (Op::Mul, [a, b]) if is_real => quote!(#a * #b),
            (Op::Div, [a, b]) if is_real => quote!(#a / #b),
            _ => {
                let function = name(op.name(), "");
                quote!(<#ty as Ops>::#function(#(#operands),*))
            }
        }
    }

    /// A static condition that is mixed with data, and so could not choose the stage's points.
    fn test(&self, cond: CondId) -> TokenStream {
        let conds = &self.compiled.stencil.conds;
        let here = |axis: Axis| self.coordinate(axis, Index::Offset(0));
        match conds[cond] {
            Cond::True => quote!(true),
            Cond::AtLeast { axis, bound, from_end } => {
                let (number, here) = (axis as usize, here(axis));
                let length = from_end.then(|| quote!(+ call.length(#number)));
                quote!(#here >= #bound #length)
            }
            Cond::Switch(Switch::Present(field)) => {
                let number = field.index();
                quote!(call.is_present(#number))
            }
            Cond::Switch(Switch::Constant(scalar)) => {
                let number = scalar.index();
                quote!(call.scalar::<bool>(#number))
            }
            Cond::Within(field, axes) => {
                let position =
                    Axis::ALL.map(|axis| if axes.has(axis) { here(axis) } else { quote!(0) });
                let number = field.index();
                quote!(call.is_within(#number, [#(#position),*]))
            }
            Cond::Not(inner) => {
                let inner = self.test(inner);
                quote!(<bool as Ops>::invert(#inner))
            }
            Cond::And(a, b) => {
                let (a, b) = (self.test(a), self.test(b));
                quote!(<bool as Ops>::and(#a, #b))
            }
            Cond::Data(_) => unreachable!("masks have become loads"),
        }
    }
}

/// Reals are given by their bits, so that nothing is rounded twice.
pub fn literal(literal: Literal, ty: Ty) -> TokenStream {
    let element = rust_type(ty);
    if let Ty::Known(ty) = ty {
        let word = literal.value(ty).word();
        return quote!(<#element as Ops>::from_word(#word));
    }
    let words = ScalarType::ALL.map(|ty| literal.value(ty).word());
    quote!(<#element as Ops>::from_word(const { [#(#words),*][<#element as Ops>::TYPE as usize] }))
}
