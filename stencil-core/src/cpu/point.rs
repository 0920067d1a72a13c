//! The loop over one row: all loads, then the arithmetic, then the stores.
//!
//! It has no branch, call or panic, as any of them would keep LLVM from vectorising it. Generated
//! code names the call's context `call`, the row's first point `at`, and the index along it `n`.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::{name, rust_type};
use crate::Compiled;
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

fn value(id: ExprId) -> Ident {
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
    fn form(&self, id: BufferId) -> TokenStream {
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

    pub fn row_loop(&self) -> TokenStream {
        let (mut before, mut within) = (Vec::new(), Vec::new());
        let exprs = &self.compiled.stencil.exprs;
        for id in exprs.reachable(&self.kernel.roots()) {
            let (variable, ty) = (value(id), rust_type(self.ty(id)));
            let text = self.expr(id, &mut before);
            let is_uniform = matches!(
                exprs[id],
                Expr::Literal(_) | Expr::Scalar(_) | Expr::Length(_) | Expr::TableLength(_)
            );
            let list = if is_uniform { &mut before } else { &mut within };
            list.push(quote!(let #variable: #ty = #text;));
        }
        let stores =
            self.kernel.stores.iter().map(|(place, stored)| self.store(place, value(*stored)));

        let checks = &self.kernel.checks;
        let firsts: Vec<_> = (0..checks.len()).map(|number| name("first", number)).collect();
        let fails = checks.iter().map(|check| value(check.fails));
        let sites = checks.iter().map(|check| check.site.0);
        let statements = checks.iter().map(|check| check.statement);
        let axis = self.row.unwrap_or(Axis::I) as usize;
        quote! {
            #(#before)*
            #(let mut #firsts = FirstFault::NONE;)*
            let mut n = 0;
            while n < len {
                #(#within)*
                #(#firsts = #firsts.note(#fails, n);)*
                #(#stores)*
                n += 1;
            }
            None #(.or(#firsts.fault(call, #statements, #sites, at, #axis)))*
        }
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

    /// What the loop needs ready is added to `before`.
    fn expr(&self, id: ExprId, before: &mut Vec<TokenStream>) -> TokenStream {
        let ty = rust_type(self.ty(id));
        match self.compiled.stencil.exprs[id] {
            Expr::Literal(constant) => literal(constant, self.ty(id)),
            Expr::Scalar(scalar) => {
                let number = scalar.index();
                quote!(call.scalar(#number))
            }
            Expr::Position(axis) => {
                let number = axis as usize;
                let along = (self.row == Some(axis)).then(|| quote!(.wrapping_add(n as i32)));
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
                let address = self.loaded_address(id, &place, before);
                quote!(Ops::load(#address))
            }
            Expr::Inside(buffer, axis, position) => {
                let (buffer, axis, position) =
                    (self.buffer(buffer), axis as usize, value(position));
                quote!(#buffer.has(#axis, #position))
            }
            Expr::Element(table, index) => {
                let (copy, number, index) = (name("p", id.0), table.index(), value(index));
                before.push(quote!(let #copy = call.table(#number);));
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
        before: &mut Vec<TokenStream>,
    ) -> TokenStream {
        if let Some(row) = self.written_row(place) {
            return quote!(#row.add(n));
        }
        if place.offsets().is_none() {
            return self.address_at_run_time(place);
        }
        let (row, address) = (name("p", id.0), self.address(place));
        before.push(quote!(let #row = #address;));
        let axes = self.compiled.stencil.buffers[place.buffer].axes;
        let along = self.row.is_some_and(|row| axes.has(row)).then(|| quote!(.add(n)));
        quote!(#row #along)
    }

    fn address_at_run_time(&self, place: &Place) -> TokenStream {
        let (buffer, form) = (self.buffer(place.buffer), self.form(place.buffer));
        let element = rust_type(self.compiled.stencil.buffers[place.buffer].ty);
        let position = Axis::ALL.map(|axis| {
            let (number, coordinate) = (axis as usize, self.coordinate(axis, place.index[axis]));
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
                let along = (self.row == Some(axis)).then(|| quote!(.wrapping_add(n as i64)));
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
            Cond::Within(field, _) => {
                let (number, position) = (field.index(), Axis::ALL.map(here));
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
