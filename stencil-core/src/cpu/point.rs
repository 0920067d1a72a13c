//! The loop over one row: all loads, then the arithmetic, then the stores.
//!
//! It has no branch, call or panic, as any of them would keep LLVM from vectorising it. Generated
//! code names the call's context `call`, the row's first point `at`, and the index along it `x`; in the
//! part of the row that starts at `from`, the index is `n`.

use std::collections::{BTreeSet, HashMap, HashSet};

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::arms::{self, Arm};
use super::legs::Body;
use super::levels::Gathers;
use super::packs::Packing;
use super::turns::Turn;
use super::{name, operand, rust_type};
use crate::Compiled;
use crate::analysis::varying;
use crate::geometry::Axis;
use crate::ids::{BufferId, CondId, ExprId, Id};
use crate::oir::{Expr, Index, Literal, Place};
use crate::scalar::{Op, ScalarType};
use crate::schedule::{Check, Kernel, Link};
use crate::table::{Cond, Switch, Ty};

pub struct Point<'a> {
    pub compiled: &'a Compiled,
    kernel: &'a Kernel,
    row: Option<Axis>,
    /// How many levels it computes at once.
    pub levels: i32,
    stars: BTreeSet<BufferId>,
    /// In a chain, the places that are needed only some rows after `top`.
    late: Option<&'a HashMap<Place, i64>>,
}

/// What a kernel does on a row.
#[derive(Default)]
pub struct Code {
    /// Works out all that is the same along the row.
    pub before: TokenStream,
    /// The variables of `before` that `part` uses, and their types.
    pub inputs: Vec<(Ident, TokenStream)>,
    /// What `part` starts with.
    start: TokenStream,
    /// Where each load finds its point.
    addresses: HashMap<ExprId, TokenStream>,
    /// The loop over `len` points.
    pub part: TokenStream,
    /// Whether `before` holds values for each point, which limits the row's length.
    pub gathers: bool,
    /// Whether running it again on a point can do no more than change its written rows there.
    pub may_repeat: bool,
    /// If it can take a row in turns.
    pub turn: Option<Turn>,
}

impl Code {
    pub fn lacks(&self, name: &Ident) -> bool {
        self.inputs.iter().all(|(known, _)| known != name)
    }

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
        Self::of_levels(compiled, kernel, row, 1)
    }

    /// For a kernel that computes `levels` at once.
    pub fn of_levels(
        compiled: &'a Compiled,
        kernel: &'a Kernel,
        row: Option<Axis>,
        levels: i32,
    ) -> Self {
        let mut stars =
            arms::stars(&compiled.table.schedule, &kernel.loads(&compiled.stencil), levels);
        stars.retain(|_| row == Some(Axis::I));
        Self { compiled, kernel, row, levels, stars, late: None }
    }

    pub fn of_link(compiled: &'a Compiled, link: &'a Link) -> Self {
        let mut point = Self::new(compiled, &link.kernel, Some(Axis::I));
        point.stars.retain(|&buffer| link.late.keys().all(|place| place.buffer != buffer));
        Self { late: Some(&link.late), ..point }
    }

    /// The places stored at fixed offsets. The loop gets the `n`th as `wn`.
    pub fn written_rows(&self) -> impl Iterator<Item = Place> {
        self.kernel.stores.iter().map(|store| store.0).filter(|place| place.offsets().is_some())
    }

    /// Whether it loads a row that it writes. Then a second run may change any of its written rows.
    pub fn updates(&self) -> bool {
        let loads = self.kernel.loads(&self.compiled.stencil);
        self.written_rows().any(|row| loads.contains(&row))
    }

    pub fn written_row(&self, place: &Place) -> Option<Ident> {
        self.written_rows().position(|row| row == *place).map(|number| name("w", number))
    }

    pub fn buffer(&self, id: BufferId) -> TokenStream {
        let number = id.index();
        quote!(call.buffer(#number))
    }

    /// Where a place with fixed offsets lies for the row's first point.
    pub fn address(&self, place: &Place) -> TokenStream {
        let [i, j, k] = place.offsets().unwrap_or_default();
        let (operand, element) = (operand(place.buffer), self.element(place.buffer));
        let at = match self.first_row(place) {
            Some(first) => quote!(from_row(at, top, #first)),
            None => quote!(at),
        };
        quote!(#operand.near::<#element>(call, #at, #i, #j, #k))
    }

    /// In a chain, the row from which on a place is needed, if that is not the first.
    pub fn first_row(&self, place: &Place) -> Option<i64> {
        self.late?.get(place).copied()
    }

    /// How a load finds its point from the centre of a star, if it does.
    pub fn arm(&self, place: &Place) -> Option<Arm> {
        let is_in_star = self.stars.contains(&place.buffer) && self.written_row(place).is_none();
        Arm::of(place, self.levels).filter(|_| is_in_star)
    }

    /// The address of a point.
    pub fn address_of(&self, id: BufferId, position: &TokenStream) -> TokenStream {
        let (operand, element) = (operand(id), self.element(id));
        quote!(#operand.near::<#element>(call, #position, 0, 0, 0))
    }

    fn element(&self, id: BufferId) -> Ident {
        rust_type(self.compiled.stencil.buffers[id].ty)
    }

    /// The code for a row. Only one that `has_blocks` can take turns.
    pub fn code(&self, has_blocks: bool) -> Code {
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
        let stored = self.kernel.stores.iter().map(|store| store.0);
        let mut places = self.kernel.loads(&self.compiled.stencil).into_iter().chain(stored);
        code.may_repeat = places.all(|place| place.offsets().is_some())
            && self.kernel.checks.iter().all(|check| !varying.contains(&check.fails));
        let checks = self.check_early(&gathers, &varying, &lets, &mut code);
        let [start, notes, fault] = self.first_fault(&checks);
        let stores =
            self.kernel.stores.iter().map(|(place, stored)| self.store(place, value(*stored)));
        let stores: TokenStream = stores.collect();
        let loops = if code.may_repeat && self.row.is_some() {
            if self.compiled.packing == Packing::Everywhere {
                code.input(&name("vector", ""), quote!(usize), quote!(W::BYTES));
            }
            let stored = self.kernel.stores.iter().map(|store| store.1).collect();
            let (lets, addresses, stores) = (&lets, &code.addresses, &stores);
            let body = Body { point: self, lets, addresses, stored, stores };
            let legs = body.legs();
            if has_blocks && self.compiled.packing != Packing::Nowhere && legs.is_none() {
                code.turn = Turn::new(&body, &code.start);
            }
            body.loops(legs)
        } else {
            let within = nodes.iter().filter_map(|id| lets.get(id));
            quote! {
                let mut n = 0;
                while n < len {
                    let x = from + n;
                    #(#within)*
                    #notes
                    #stores
                    n += 1;
                }
            }
        };
        let first = &code.start;
        code.part = quote!(#first #start #loops #fault);
        code
    }

    /// Makes the checks that need no test at each point before the loop, and gives the others.
    fn check_early(
        &self,
        gathers: &Gathers<'_>,
        varying: &HashSet<ExprId>,
        lets: &HashMap<ExprId, TokenStream>,
        code: &mut Code,
    ) -> Vec<Check> {
        let (mut checks, once): (Vec<Check>, Vec<_>) =
            self.kernel.checks.iter().partition(|check| varying.contains(&check.fails));
        if !once.is_empty() {
            let [start, notes, fault] = self.first_fault(&once);
            code.before.extend(quote!({
                let x = 0; #start #notes
                if let fault @ Some(_) = #fault { return fault; }
            }));
        }
        // No check may overtake another, whose failure could be what makes it fail.
        let tests: Vec<_> =
            checks.iter().map_while(|check| gathers.rules_out(self, check.fails)).collect();
        let later = checks.split_off(tests.len());
        if !tests.is_empty() {
            let [start, notes, fault] = self.first_fault(&checks);
            let roots: Vec<_> = checks.iter().map(|check| check.fails).collect();
            let search = self.early_loop(&roots, lets, &notes);
            code.before.extend(quote!(if !(#(#tests)&*) {
                #start #search
                if let fault @ Some(_) = #fault { return fault; }
            }));
        }
        later
    }

    /// What comes before a loop, what it does at each point, and the fault that it has then found.
    fn first_fault(&self, checks: &[Check]) -> [TokenStream; 3] {
        let axis = self.row.unwrap_or(Axis::I) as usize;
        let firsts: Vec<_> = (0..checks.len()).map(|number| name("first", number)).collect();
        let fails = checks.iter().map(|check| value(check.fails));
        let statements = checks.iter().map(|check| check.statement);
        let sites = checks.iter().map(|check| check.site.0);
        [
            quote!(#(let mut #firsts = FirstFault::NONE;)*),
            quote!(#(#firsts = #firsts.note(#fails, x);)*),
            quote!(None #(.or(#firsts.fault(call, #statements, #sites, at, #axis)))*),
        ]
    }

    /// A loop over the whole row that works out `roots`, and then does `last`.
    pub fn early_loop(
        &self,
        roots: &[ExprId],
        lets: &HashMap<ExprId, TokenStream>,
        last: &TokenStream,
    ) -> TokenStream {
        let needed = self.compiled.stencil.exprs.reachable(roots);
        let needed = needed.iter().filter_map(|id| lets.get(id));
        quote! {
            let mut n = 0;
            while n < len {
                let x = n;
                #(#needed)*
                #last
                n += 1;
            }
        }
    }

    fn store(&self, place: &Place, stored: Ident) -> TokenStream {
        match self.written_row(place) {
            Some(row) => quote!(*#row.add(n) = #stored;),
            None => self.store_at_run_time(place, stored),
        }
    }

    pub fn store_at_run_time(&self, place: &Place, stored: Ident) -> TokenStream {
        let address = self.address_at_run_time(place);
        let level = self.coordinate(Axis::K, place.index[Axis::K]);
        quote!(if (0..call.length(2)).contains(&#level) { *#address = #stored; })
    }

    pub fn ty(&self, id: ExprId) -> Ty {
        let stencil = &self.compiled.stencil;
        stencil.types[stencil.exprs.ty(id)]
    }

    pub fn expr(&self, id: ExprId, varies: bool, code: &mut Code) -> TokenStream {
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
                let load = quote!(Ops::load(#address));
                code.addresses.insert(id, address);
                load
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
        if let Some(arm) = self.arm(place) {
            return self.arm_address(place, arm, code);
        }
        code.input(&row, quote!(*mut #element), self.address(place));
        quote!(#row.add(x))
    }

    fn arm_address(
        &self,
        place: &Place,
        Arm { centre: level, axis, step, scale }: Arm,
        code: &mut Code,
    ) -> TokenStream {
        let (id, element) = (place.buffer, self.element(place.buffer));
        let centre = name(&format!("centre{level}_"), id.0);
        if code.lacks(&centre) {
            let mut place = Place::centre(id);
            place.index[Axis::K] = Index::Offset(level);
            code.input(&centre, quote!(*mut #element), self.address(&place));
            code.start.extend(quote!(let #centre = hidden(#centre.wrapping_add(from));));
        }
        let side = if step < 0 { "back" } else { "on" };
        let stride = name(&format!("{side}{}_{}_", step.abs(), axis as usize), id.0);
        if code.lacks(&stride) {
            let (buffer, axis) = (self.buffer(id), axis as usize);
            code.input(&stride, quote!(isize), quote!(#buffer.bytes::<#element>(#axis, #step)));
            code.start.extend(quote!(let #stride = opaque(#stride as i64) as isize;));
        }
        let (scale, along) = (scale as isize, place.offsets().unwrap_or_default()[0] as isize);
        quote!(#centre.wrapping_byte_offset(#stride * #scale).wrapping_offset(#along).add(n))
    }

    fn address_at_run_time(&self, place: &Place) -> TokenStream {
        let buffer = self.buffer(place.buffer);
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
        self.address_of(place.buffer, &quote!([#(#position),*]))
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
