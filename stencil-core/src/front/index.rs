//! What stands in square brackets: neighbours, positions, components and elements of tables.

use proc_macro2::Span;
use quote::ToTokens;

use super::advice::translated_access;
use super::lowering::Lowering;
use super::names::{as_path, bare, is_negative_literal, span_of};
use super::scope::Binding;
use super::value::{Flow, Stop, Tree, Value};
use crate::check::Hazard;
use crate::errors::source_text;
use crate::geometry::Axis;
use crate::ids::{BufferId, ExprId, SiteId, TableId};
use crate::limits;
use crate::oir::{Expr, Index, Place};
use crate::scalar::{Op, Requirement, ScalarType};

/// Where the user asks an access to land along one axis. Positions are `i64`.
#[derive(Clone, Copy, PartialEq)]
pub enum Move {
    By(i32),
    /// The position that a run-time offset gives.
    Relative(ExprId),
    /// The argument of `at`.
    Absolute(ExprId),
    /// An index that has its check already.
    Checked(Index),
}

pub type Moves = [Move; 3];

pub const STAY: Moves = [Move::By(0); 3];

/// The component that an index selects.
pub enum Component {
    Known(usize),
    /// An `i64`, with the test and the site of its fault.
    AtRunTime {
        index: ExprId,
        fails: ExprId,
        site: SiteId,
    },
}

impl Lowering<'_> {
    pub fn indexed(&mut self, access: &syn::ExprIndex) -> Flow<Value> {
        if let Some(table) = self.table(&access.expr) {
            return self.element(table?, &access.index).map(Tree::Leaf);
        }
        let is_constant = self.is_constant_array(&access.expr);
        let base = self.value(&access.expr)?;
        if !is_constant && let Some(moves) = self.moves(&access.index) {
            let moves = moves?;
            return base.try_map(&mut |id| self.moved(id, moves, access));
        }
        let Tree::Array(components) = &base else {
            return Err(self.not_an_array(&base, access));
        };
        let span = span_of(&access.index);
        match self.component(&access.index, components.len())? {
            Component::Known(number) => Ok(components[number].clone()),
            Component::AtRunTime { index, fails, site } => {
                let mut chosen = components[0].clone();
                for (number, component) in components.iter().enumerate().skip(1) {
                    let test = self.is_component(index, number, span);
                    chosen = self.select(test, component, &chosen, (&*access.expr).into())?;
                }
                Ok(chosen.map(|id| self.checked(id, fails, site)))
            }
        }
    }

    fn is_constant_array(&mut self, expr: &syn::Expr) -> bool {
        match bare(expr) {
            syn::Expr::Index(row) => self.is_constant_array(&row.expr),
            _ => matches!(self.entity(expr), Some(Binding::Constant(_))),
        }
    }

    pub fn is_component(&mut self, index: ExprId, number: usize, span: Span) -> ExprId {
        let number = self.wide_integer(number as i128, span);
        self.apply(Op::Eq, &[index, number], span)
    }

    pub fn not_an_array<T: Copy>(&mut self, base: &Tree<T>, access: &syn::ExprIndex) -> Stop {
        let name = source_text(&access.expr);
        let parts = match bare(&access.index) {
            syn::Expr::Array(syn::ExprArray { elems, .. })
            | syn::Expr::Tuple(syn::ExprTuple { elems, .. }) => elems.iter().collect(),
            single => vec![single],
        };
        let ours = translated_access(&name, &parts);
        let counts = parts.iter().any(|part| source_text(part).starts_with(['i', 'j', 'k']));
        let help = match (base, bare(&access.index), ours) {
            (Tree::Tuple(_), ..) => "a tuple's members are `.0`, `.1` and so on".into(),
            (_, _, Some(ours)) if counts => format!(
                "a statement covers all points with no loop, and the axes are `I`, `J` and `K`; write `{ours}`"
            ),
            (_, _, Some(ours)) => format!("an offset names the axes that move; write `{ours}`"),
            (_, syn::Expr::Array(_) | syn::Expr::Tuple(_), _) => {
                format!(
                    "name the axes that move, as in `{name}[I + 1]` or `{name}[[I - 1, K + 2]]`"
                )
            }
            (_, syn::Expr::Range(_), _) => format!(
                "a statement covers all points: write `{name}`, or `{name}[I + 1]` for a neighbour"
            ),
            _ => format!(
                "start the index with an axis: `{name}[I + 1]` is a neighbour, and `{name}[K.at(n)]` is level `n`"
            ),
        };
        let problem = format!(
            "`{name}` is {} at each point, and cannot be indexed like this",
            base.describe()
        );
        self.errors.explain(&quote::quote!(i j k));
        self.fail(&access.index, problem, help)
    }

    pub fn component(&mut self, index: &syn::Expr, length: usize) -> Flow<Component> {
        let (id, span) = (self.scalar(index)?, span_of(index));
        let id = self.widen(id, "an index", span);
        let Some(number) = self.known_value(id) else {
            let length = self.wide_integer(length as i128, span);
            let fails = self.is_outside(id, length, span);
            let site = self.index_site("a component's index is out of range".into(), id);
            return Ok(Component::AtRunTime { index: id, fails, site });
        };
        let known = usize::try_from(number).ok().filter(|&number| number < length);
        known.map(Component::Known).ok_or_else(|| {
            let help = format!("the components are numbered 0 to {}", length - 1);
            self.fail(index, format!("there is no component {number}"), help)
        })
    }

    fn index_site(&mut self, problem: String, index: ExprId) -> SiteId {
        let site = self.fault_site(problem);
        let hazard = if self.is_constant(index) { Hazard::Fixed } else { Hazard::Index };
        self.notes.hazards.insert(site, hazard);
        site
    }

    fn element(&mut self, table: TableId, index: &syn::Expr) -> Flow<ExprId> {
        let (id, span) = (self.scalar(index)?, span_of(index));
        // Small numbers are the same in every type.
        let known =
            self.known.get(&id).filter(|_| matches!(self.stencil.exprs[id], Expr::Literal(_)));
        let entry =
            known.filter(|known| (0..=127).contains(*known)).map(|&known| (table, known as usize));
        let id = self.widen(id, "a table's index", span);
        let length = self.add_typed(Expr::TableLength(table), ScalarType::I32, span);
        let fails = self.is_outside(id, length, span);
        let input = &self.stencil.tables[table];
        let (problem, ty) = (format!("an index of `{}` is out of range", input.name), input.ty);
        let site = self.index_site(problem, id);
        self.stencil.sites[site].entry = entry;
        let element = self.add(Expr::Element(table, id), ty, span);
        Ok(self.checked(element, fails, site))
    }

    /// Reads an index that starts with an axis. `None` for any other.
    pub fn moves(&mut self, index: &syn::Expr) -> Option<Flow<Moves>> {
        let parts: Vec<_> = match index {
            syn::Expr::Group(group) => return self.moves(&group.expr),
            syn::Expr::Array(list) => list.elems.iter().collect(),
            _ => vec![index],
        };
        let any_axis = parts.iter().any(|part| self.starts_with_axis(part));
        any_axis.then(|| {
            let mut moves = [None; 3];
            for part in parts {
                let (axis, step) = self.one_move(part)?;
                if moves[axis].replace(step).is_some() {
                    let problem = format!("`{axis}` is named twice");
                    return Err(self.fail(part, problem, "name each axis at most once"));
                }
            }
            Ok(moves.map(|step| step.unwrap_or(Move::By(0))))
        })
    }

    fn starts_with_axis(&self, expr: &syn::Expr) -> bool {
        match expr {
            syn::Expr::Group(group) => self.starts_with_axis(&group.expr),
            syn::Expr::Binary(binary) => self.starts_with_axis(&binary.left),
            syn::Expr::MethodCall(call) => {
                call.method == "at" && self.starts_with_axis(&call.receiver)
            }
            syn::Expr::Path(path) => self.axis_named(&path.path).is_some(),
            _ => false,
        }
    }

    fn one_move(&mut self, part: &syn::Expr) -> Flow<(Axis, Move)> {
        let (mut head, mut terms) = (bare(part), Vec::new());
        while let syn::Expr::Binary(sum) = head
            && matches!(sum.op, syn::BinOp::Add(_) | syn::BinOp::Sub(_))
        {
            terms.push((matches!(sum.op, syn::BinOp::Sub(_)), &*sum.right));
            head = bare(&sum.left);
        }
        if let syn::Expr::MethodCall(call) = head
            && let (true, 1, true) = (call.method == "at", call.args.len(), terms.is_empty())
            && let Some(axis) = self.axis(&call.receiver)
        {
            return self.absolute(axis?, &call.args[0]);
        }
        let Some(axis) = self.axis(head) else {
            let help = "write an offset such as `I + 1`, or a position such as `K.at(n + 1)`; \
                        put a component's index in parentheses, as in `v[(K % 3)]`";
            return Err(self.fail(part, "this is neither an offset nor a position", help));
        };
        let (axis, span) = (axis?, span_of(part));
        let mut offset = self.wide_integer(0, span);
        for (number, (subtracts, term)) in terms.into_iter().rev().enumerate() {
            let id = self.scalar(term)?;
            if self.is_plainly_real(id) {
                let help = format!(
                    "between two points, write `0.5 * (u + u[{axis} + 1])`; or convert it with `as i32`"
                );
                return Err(self.fail(term, "an offset is a whole number of points", help));
            }
            self.require(id, Requirement::Integer, "an offset", span_of(term));
            if axis != Axis::K && !self.known.contains_key(&id) {
                return Err(self.unknown_offset(axis, term));
            }
            let id = self.widen(id, "an offset", span);
            offset = match (subtracts, number) {
                (true, _) => self.apply(Op::Sub, &[offset, id], span),
                (false, 0) => id,
                (false, _) => self.apply(Op::Add, &[offset, id], span),
            };
        }
        match self.known_value(offset) {
            Some(by) if by.abs() <= limits::OFFSET.into() => Ok((axis, Move::By(by as i32))),
            Some(by) => {
                let problem =
                    format!("an offset of {by} is beyond the limit of {}", limits::OFFSET);
                Err(self.fail(part, problem, format!("read a far point with `{axis}.at(..)`")))
            }
            None => Ok((axis, Move::Relative(self.level_plus(offset, span)))),
        }
    }

    fn unknown_offset(&mut self, axis: Axis, term: &syn::Expr) -> Stop {
        let is_outer_constant = as_path(term).is_some_and(|path| self.lookup(path).is_none());
        let help = match is_outer_constant {
            true => "the macro cannot see the value of a `const` outside the body; move it inside"
                .into(),
            false => format!(
                "use a literal, a `const` inside the body or a const generic listed as in \
                 `#[stencil(R in [1, 2])]`; or read any position with `{axis}.at({axis} + n)`"
            ),
        };
        self.fail(term, format!("an offset along `{axis}` must be known at compile time"), help)
    }

    fn absolute(&mut self, axis: Axis, position: &syn::Expr) -> Flow<(Axis, Move)> {
        if axis == Axis::K && is_negative_literal(position) {
            let help =
                format!("write `K.at(K.len() {})`", source_text(position).replace('-', "- "));
            return Err(self.fail(position, "`K.at` does not count from the end", help));
        }
        let id = self.scalar(position)?;
        Ok((axis, Move::Absolute(self.widen(id, "a position", span_of(position)))))
    }

    /// `K + offset`, as an `i64`.
    pub fn level_plus(&mut self, offset: ExprId, span: Span) -> ExprId {
        let level = self.add_typed(Expr::Position(Axis::K), ScalarType::I32, span);
        let level = self.widen(level, "a position", span);
        self.apply(Op::Add, &[level, offset], span)
    }

    /// An expression at another point.
    fn moved(&mut self, id: ExprId, moves: Moves, access: &syn::ExprIndex) -> Flow<ExprId> {
        let buffer = match self.stencil.exprs[id] {
            _ if moves == STAY => return Ok(id),
            Expr::Load(place) if place.is_centre() => place.buffer,
            _ => self.bind("shifted", id),
        };
        self.read(buffer, moves, access, span_of(&access.expr))
    }

    /// Loads from a buffer, with the checks of its run-time positions.
    pub fn read(
        &mut self,
        buffer: BufferId,
        moves: Moves,
        at: &dyn ToTokens,
        span: Span,
    ) -> Flow<ExprId> {
        if moves == STAY {
            return Ok(self.locals[buffer].load);
        }
        let field = self.stencil.buffers[buffer].role.field();
        if [moves[Axis::I], moves[Axis::J]].iter().any(|step| matches!(step, Move::Absolute(_))) {
            let Some(field) = field else {
                let problem =
                    "`at` along `I` or `J` reads only a parameter that the stencil does not assign";
                return Err(self.fail(
                    at,
                    problem,
                    "store this in a field with an earlier stencil",
                ));
            };
            self.notes.gathers.push((field, self.span(span)));
        }
        if self.is_out_of_reach(buffer, moves) {
            return self.replay(buffer, moves, at, span);
        }
        let index = Axis::ALL.map(|axis| self.checked_index(buffer, axis, moves[axis], span));
        Ok(self.add(
            Expr::Load(Place { buffer, index }),
            self.stencil.declarations[buffer].ty,
            span,
        ))
    }

    fn checked_index(&mut self, buffer: BufferId, axis: Axis, step: Move, span: Span) -> Index {
        let field = self.stencil.buffers[buffer].role.field();
        let position = match self.position(axis, step, span) {
            Ok(position) => position,
            Err(index) => return index,
        };
        let is_absolute = matches!(step, Move::Absolute(_));
        if let (Some(field), false) = (field, is_absolute) {
            self.notes.offset_at_run_time.insert(field);
        }
        let inside = self.add_typed(Expr::Inside(buffer, axis, position), ScalarType::Bool, span);
        let fails = self.apply(Op::Not, &[inside], span);
        let name = &self.stencil.buffers[buffer].name;
        let site = self.fault_site(format!("a position along {axis} is outside `{name}`"));
        self.notes.hazards.insert(site, Hazard::Index);
        Index::At {
            position: self.checked(position, fails, site),
            asks_for_column: field.is_none() || !(is_absolute || self.has_run_time_bounds()),
        }
    }

    /// The run-time position that a move gives, or its index if it needs no check.
    pub fn position(&mut self, axis: Axis, step: Move, span: Span) -> Result<ExprId, Index> {
        match step {
            Move::By(by) if by != 0 && axis == Axis::K && self.has_run_time_bounds() => {
                let offset = self.wide_integer(by.into(), span);
                Ok(self.level_plus(offset, span))
            }
            Move::By(by) => Err(Index::Offset(by)),
            Move::Relative(position) | Move::Absolute(position) => Ok(position),
            Move::Checked(index) => Err(index),
        }
    }

    /// An `i64` level, which faults outside the domain.
    pub fn level_in_domain(&mut self, level: ExprId, problem: String, span: Span) -> ExprId {
        let length = self.add_typed(Expr::Length(Axis::K), ScalarType::I32, span);
        let fails = self.is_outside(level, length, span);
        let site = self.fault_site(problem);
        self.notes.hazards.insert(site, Hazard::Index);
        self.checked(level, fails, site)
    }
}
