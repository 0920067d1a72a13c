//! `println!`: one line after the call, about the first point that reached it.
//!
//! The values are kept in temporaries, and reductions turn them into further results of the
//! stencil. So every back end can print, and none knows of it.

use proc_macro2::Span;

use super::Message;
use super::lowering::{Lowering, Position};
use super::names::{macro_arguments, path_span};
use super::value::{Flow, Tree, Value};
use crate::ids::{BufferId, CondId, ExprId};
use crate::oir::{Expr, Literal, Place};
use crate::scalar::{Op, ScalarType};

/// A `println!` that has been lowered.
pub struct Print {
    message: Message,
    /// Whether a point has reached it.
    reached: BufferId,
    shown: Vec<BufferId>,
    span: Span,
}

impl Lowering<'_> {
    pub fn print(&mut self, call: &syn::Macro) -> Flow<Value> {
        let arguments = macro_arguments(call).map_err(|error| self.errors.add(error))?;
        let [format, rest @ ..] = &arguments[..] else {
            return Err(self.fail(
                call,
                "`println!` lacks a text",
                "write `println!(\"u = {u}\")`",
            ));
        };
        let (span, mut values) = (path_span(&call.path), Vec::new());
        let message = self.message(format, rest, &mut values)?;
        let yes = self.boolean(true, span);
        let reached = self.keep(yes, span);
        let shown = values.iter().map(|&value| self.keep(self.locals[value].load, span)).collect();
        self.prints.push(Print { message, reached, shown, span });
        Ok(Tree::UNIT)
    }

    /// Stores a value, where this statement is reached, in a temporary that outlives the body.
    fn keep(&mut self, value: ExprId, span: Span) -> BufferId {
        let outermost = Position { path: 0, context: CondId::TRUE, loops: 0, serial: 0 };
        let buffer = self.declare("printed", self.type_of(value), outermost, span);
        self.stencil.buffers[buffer].axes = self.stencil.axes;
        self.stencil.declarations[buffer].has_fixed_axes = true;
        self.store(Place::centre(buffer), value, span);
        buffer
    }

    /// Comes after the body. Gives each message its results: the number of points that reached it,
    /// the first one's position along each of the stencil's axes, and the values there.
    pub fn finish_prints(&mut self, results: &mut Vec<ExprId>) -> Vec<Message> {
        let mut messages = Vec::new();
        for Print { message, reached, shown, span } in std::mem::take(&mut self.prints) {
            let length = self.bodies[0].len();
            let no = self.boolean(false, span);
            for &buffer in shown.iter().chain([&reached]) {
                let zero = self.cast(no, self.stencil.declarations[buffer].ty, span);
                self.store(Place::centre(buffer), zero, span);
            }
            let added = self.bodies[0].len() - length;
            self.bodies[0].rotate_right(added);

            let mut chosen = self.locals[reached].load;
            let one = self.wide_integer(1, span);
            results.push(self.fold_where(chosen, one, Op::Add, span));
            let first_position = results.len();
            for axis in self.stencil.axes.iter().collect::<Vec<_>>().into_iter().rev() {
                let position = self.add_typed(Expr::Position(axis), ScalarType::I32, span);
                let first = self.fold_where(chosen, position, Op::Least, span);
                let is_first = self.apply(Op::Eq, &[position, first], span);
                chosen = self.apply(Op::And, &[chosen, is_first], span);
                results.insert(first_position, first);
            }
            for buffer in shown {
                results.push(self.value_where(chosen, self.locals[buffer].load, span));
            }
            messages.push(message);
        }
        messages
    }

    fn fold_where(&mut self, chosen: ExprId, value: ExprId, op: Op, span: Span) -> ExprId {
        let ty = self.type_of(value);
        let identity = self.add(Expr::Literal(Literal::Identity(op)), ty, span);
        let operand = self.add(Expr::Select([chosen, value, identity]), ty, span);
        self.fold(operand, op, self.stencil.axes, &syn::Ident::new("printed", span))
    }

    /// The value at the one chosen point. No reduction takes every type, and the type may not be
    /// known yet, so it travels as an `f64` and as an `i64`, of which one holds it exactly.
    fn value_where(&mut self, chosen: ExprId, value: ExprId, span: Span) -> ExprId {
        let ty = self.type_of(value);
        let [real, integer] = [ScalarType::F64, ScalarType::I64].map(|wide| {
            let widened = self.add_typed(Expr::Cast(value), wide, span);
            self.fold_where(chosen, widened, Op::Greatest, span)
        });
        let [from_real, from_integer] =
            [real, integer].map(|wide| self.add(Expr::Cast(wide), ty, span));
        let again = self.add_typed(Expr::Cast(from_real), ScalarType::I64, span);
        let is_exact = self.apply(Op::Eq, &[again, integer], span);
        self.add(Expr::Select([is_exact, from_real, from_integer]), ty, span)
    }
}
