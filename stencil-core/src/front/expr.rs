//! Expressions: the dispatch, literals, operators, casts, arrays and tuples.

use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{BinOp, UnOp};

use super::advice::our_name;
use super::lowering::Lowering;
use super::names::{bare, is_negative_literal, span_of};
use super::operation::At;
use super::signature::Shape;
use super::types::Reason;
use super::value::{Flow, Tree, Value};
use crate::errors::source_text;
use crate::geometry::Axis;
use crate::ids::{ExprId, TypeId};
use crate::limits;
use crate::oir::{Expr, Literal};
use crate::scalar::{Op, Requirement, ScalarType};
use crate::table::{Role, Ty};

impl Lowering<'_> {
    /// Lowers an expression for its value. Blocks in it may assign only their own locals.
    pub fn value(&mut self, expr: &syn::Expr) -> Flow<Value> {
        let outer = std::mem::replace(&mut self.barrier, self.variables.len());
        let value = self.evaluate(expr);
        self.barrier = outer;
        value
    }

    pub fn scalar(&mut self, expr: &syn::Expr) -> Flow<ExprId> {
        match self.value(expr)? {
            Tree::Leaf(id) => Ok(id),
            other => {
                let problem = format!("expected a scalar, found {}", other.describe());
                Err(self.fail(expr, problem, "take one component, as in `v[0]` or `pair.0`"))
            }
        }
    }

    /// Lowers an expression for its effects and its value.
    pub fn evaluate(&mut self, expr: &syn::Expr) -> Flow<Value> {
        self.check_size(span_of(expr))?;
        self.depth += 1;
        let value = self.dispatch(bare(expr));
        self.depth -= 1;
        value
    }

    fn dispatch(&mut self, expr: &syn::Expr) -> Flow<Value> {
        use syn::Expr as E;
        match expr {
            E::Lit(literal) => self.literal(&literal.lit, false),
            E::Path(_) | E::Field(_) => self.named(expr),
            E::Reference(reference) => self.value(&reference.expr),
            E::Unary(unary) => self.unary(unary),
            E::Binary(binary) => self.binary(binary),
            E::Cast(cast) => self.conversion(cast),
            E::Array(array) => self.array(array),
            E::Repeat(repeat) => self.repeated(repeat),
            E::Tuple(tuple) => self.tuple(tuple),
            E::Index(index) => self.indexed(index),
            E::MethodCall(call) => self.method(call),
            E::Call(call) => self.call(call),
            E::Assign(assign) => self.assignment(assign),
            E::Block(block) => self.labelled_block(block),
            E::If(branch) => self.branch(branch),
            E::Let(test) => self.let_test(test),
            E::Match(choice) => self.choice(choice),
            E::ForLoop(each) => self.for_loop(each),
            E::While(repeat) => self.while_loop(repeat),
            E::Loop(repeat) => self.endless_loop(repeat),
            E::Return(_) | E::Break(_) | E::Continue(_) => self.exit(expr),
            E::Macro(call) => self.assertion(&call.mac),
            _ => self.unsupported(expr),
        }
    }

    fn unsupported(&mut self, expr: &syn::Expr) -> Flow<Value> {
        let (what, help) = match expr {
            syn::Expr::Closure(_) => ("a closure", "write a `#[stencil::function]`"),
            syn::Expr::Range(_) => (
                "a slice or a range outside `for`",
                "a statement covers all points; choose some with `if I < 2` or `for K in parallel(1..)`",
            ),
            syn::Expr::Struct(_) => ("a struct literal", "use a tuple"),
            syn::Expr::Try(_) => ("`?`", "call stencils from a `#[stencil::program]`"),
            _ => ("this kind of expression", "compute it outside, and pass it as a parameter"),
        };
        Err(self.fail(expr, format!("a stencil cannot hold {what}"), help))
    }

    fn named(&mut self, expr: &syn::Expr) -> Flow<Value> {
        if let Some(binding) = self.entity(expr) {
            let value = self.value_of(binding, expr)?;
            return Ok(value.map(|id| self.located(id, span_of(expr))));
        }
        if let Some(axis) = self.axis(expr) {
            let position = self.add_typed(Expr::Position(axis?), ScalarType::I32, span_of(expr));
            return Ok(Tree::Leaf(position));
        }
        match expr {
            syn::Expr::Path(path) if path.qself.is_none() => {
                self.constant(&path.path).map(Tree::Leaf)
            }
            syn::Expr::Field(field) => {
                let base = self.value(&field.base)?;
                self.tuple_member(&base, &field.member).cloned()
            }
            _ => self.unsupported(expr),
        }
    }

    /// A read that may find no value gets a node of its own, so that an error can point at it.
    fn located(&mut self, id: ExprId, span: Span) -> ExprId {
        match self.stencil.exprs[id] {
            Expr::Load(place)
                if self.stencil.buffers[place.buffer].role
                    == (Role::Temporary { may_be_unassigned: true }) =>
            {
                self.add(Expr::Load(place), self.type_of(id), span)
            }
            _ => id,
        }
    }

    pub fn tuple_member<'t, T: Copy>(
        &mut self,
        base: &'t Tree<T>,
        member: &syn::Member,
    ) -> Flow<&'t Tree<T>> {
        let found = match (base, member) {
            (Tree::Tuple(members), syn::Member::Unnamed(at)) => members.get(at.index as usize),
            _ => None,
        };
        found.ok_or_else(|| {
            let name = source_text(member);
            let problem = format!("{} has no member `{name}`", base.describe());
            let help = match our_name(if name == "T" { "transpose" } else { &name }) {
                Some(method) => format!("call the method, as in `x.{method}()`"),
                None => "members belong to tuples and to parameters such as `state: &State`; \
                        the grid's size is `I.len()`, and a component is `v[0]`"
                    .into(),
            };
            self.fail(member, problem, help)
        })
    }

    pub fn literal(&mut self, literal: &syn::Lit, is_negated: bool) -> Flow<Value> {
        let (span, sign) = (literal.span(), if is_negated { "-" } else { "" });
        let (digits, is_real) = match literal {
            syn::Lit::Bool(value) => return Ok(Tree::Leaf(self.boolean(value.value, span))),
            syn::Lit::Int(number) => (number.base10_digits(), number.suffix().starts_with('f')),
            syn::Lit::Float(number) => (number.base10_digits(), true),
            _ => {
                let problem = "a stencil computes with numbers and `bool`s only";
                return Err(self.fail(literal, problem, "for a choice, pass an enum"));
            }
        };
        let digits = format!("{sign}{digits}").replace("--", "");
        let ty = match literal.suffix() {
            "" => self.types.open(),
            suffix if suffix.starts_with(['d', 'D']) || suffix == "wp" => {
                let help =
                    "write it as in `1.0` or `2.5e-3`: a literal takes the type that its use needs";
                return Err(self.fail(literal, format!("a number cannot end in `{suffix}`"), help));
            }
            suffix => self.resolve_type(&syn::Ident::new(suffix, span).into())?,
        };
        let site = self.site(span);
        if is_real
            && let (Ok(single), Ok(double)) = (digits.parse::<f32>(), digits.parse::<f64>())
            && double.is_finite()
        {
            let reason = Reason::RealLiteral { fits_single: single.is_finite() };
            self.types.require(ty, Requirement::Real, reason, site);
            let real = Literal::Real { single: single.to_bits(), double: double.to_bits() };
            Ok(Tree::Leaf(self.add(Expr::Literal(real), ty, span)))
        } else if let (false, Ok(value)) = (is_real, digits.parse::<i64>()) {
            self.types.require(
                ty,
                Requirement::Integer,
                Reason::IntegerLiteral(value.into()),
                site,
            );
            Ok(Tree::Leaf(self.integer(value.into(), ty, span)))
        } else {
            Err(self.fail(
                literal,
                "this number is out of range for every type",
                "use a smaller one",
            ))
        }
    }

    fn unary(&mut self, unary: &syn::ExprUnary) -> Flow<Value> {
        let (op, name) = match (&unary.op, bare(&unary.expr)) {
            (UnOp::Neg(_), syn::Expr::Lit(number)) if !matches!(number.lit, syn::Lit::Bool(_)) => {
                return self.literal(&number.lit, true);
            }
            (UnOp::Neg(_), _) => (Op::Neg, "`-`"),
            (UnOp::Not(_), _) => (Op::Not, "`!`"),
            _ => return self.value(&unary.expr),
        };
        let operand = (self.value(&unary.expr)?, At::from(&*unary.expr));
        let span = unary.op.span();
        self.by_component(&[operand], |this, operands| this.operate(op, operands, name, span))
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Flow<Value> {
        let Some((op, assigns)) = operator(&binary.op) else {
            return self.short_circuit(binary);
        };
        if assigns {
            return self.compound_assignment(binary, op);
        }
        let left = self.value(&binary.left)?;
        self.combine(op, left, binary)
    }

    /// Applies a binary operator, given the value of its left side.
    pub fn combine(&mut self, op: Op, left: Value, binary: &syn::ExprBinary) -> Flow<Value> {
        if let (BinOp::Mul(_), syn::Expr::Unary(right)) = (&binary.op, &*binary.right)
            && matches!(right.op, UnOp::Deref(_))
        {
            let help =
                "write `x.powi(2)` or `x.powf(y)`; to multiply, a field needs no `*` of its own";
            return Err(self.fail(binary, "there is no operator `**`", help));
        }
        if op == Op::Xor && left.leaves().into_iter().any(|id| self.is_plainly_real(id)) {
            let help = "for a power, write `x.powi(2)` or `x.powf(y)`";
            return Err(self.fail(binary, "`^` is the exclusive or of integers", help));
        }
        let right = self.value(&binary.right)?;
        let (name, span) = (format!("`{}`", source_text(&binary.op)), binary.op.span());
        let operands = [(left, At::from(&*binary.left)), (right, At::from(&*binary.right))];
        if op.result().is_none() {
            return self.by_component(&operands, |this, pair| this.operate(op, pair, &name, span));
        }
        self.refuse_level_from_end(op, &operands, binary)?;
        let [(left, left_at), (right, right_at)] = operands;
        let pairs = match (left.zip(&right), op) {
            (Some(Tree::Leaf(pair)), _) => vec![pair],
            (Some(pairs), Op::Eq | Op::Ne) => pairs.leaves(),
            _ => {
                let problem =
                    format!("{name} cannot compare {} with {}", left.describe(), right.describe());
                return Err(self.fail(
                    binary,
                    problem,
                    "compare single components, as in `v[0] > 0.0`",
                ));
            }
        };
        let (mut verdict, join) = (None, if op == Op::Eq { Op::And } else { Op::Or });
        for (a, b) in pairs {
            let one = self.operate(op, &[(a, left_at), (b, right_at)], &name, span)?;
            verdict = Some(verdict.map_or(one, |so_far| self.apply(join, &[so_far, one], span)));
        }
        Ok(Tree::Leaf(verdict.unwrap_or_else(|| self.boolean(op == Op::Eq, span))))
    }

    fn refuse_level_from_end(
        &mut self,
        op: Op,
        operands: &[(Value, At<'_>); 2],
        binary: &syn::ExprBinary,
    ) -> Flow<()> {
        for ((value, _), other) in operands.iter().zip([&binary.right, &binary.left]) {
            if let (Op::Eq | Op::Ne, Tree::Leaf(id)) = (op, value)
                && self.stencil.exprs[*id] == Expr::Position(Axis::K)
                && is_negative_literal(other)
            {
                let help = format!("write `K.len() {}`", source_text(other).replace('-', "- "));
                return Err(self.fail(other, "a test of `K` does not count from the end", help));
            }
        }
        Ok(())
    }

    fn conversion(&mut self, cast: &syn::ExprCast) -> Flow<Value> {
        let Shape::Scalar(path) = Shape::parse(&cast.ty, self.errors)? else {
            let help = "name the type, as in `as f64`; a vector is converted by component";
            return Err(self.fail(&cast.ty, "`as` needs a scalar type", help));
        };
        let (ty, span) = (self.resolve_type(&path)?, cast.as_token.span);
        if self.types.so_far(ty) == Some(Ty::Known(ScalarType::Bool)) {
            return Err(self.fail(cast, "`as` cannot give a `bool`", "compare it, as in `n != 0`"));
        }
        let operand = (self.value(&cast.expr)?, At::from(&*cast.expr));
        self.by_component(&[operand], |this, operands| {
            let converted = this.convert(operands[0].0, ty, &cast.expr, span)?;
            if !path.is_ident("usize") || !this.types.is_real(this.type_of(operands[0].0)) {
                return Ok(converted);
            }
            let zero = this.wide_integer(0, span);
            Ok(this.apply(Op::Max, &[converted, zero], span))
        })
    }

    fn convert(&mut self, id: ExprId, ty: TypeId, operand: &syn::Expr, span: Span) -> Flow<ExprId> {
        let at = At::from(operand);
        let is_literal = is_negative_literal(operand) || matches!(bare(operand), syn::Expr::Lit(_));
        let (from, to_real) = (self.types.so_far(self.type_of(id)), self.types.is_real(ty));
        // As in Rust, a literal has the type that it is cast to, if it can.
        let takes_type = match (&self.stencil.exprs[id], self.types.so_far(ty)) {
            (Expr::Literal(Literal::Integer(_)), Some(Ty::Known(_))) => !to_real,
            (Expr::Literal(Literal::Real { .. }), _) => to_real,
            _ => false,
        };
        if takes_type && from.is_none() && is_literal {
            return self.coerce(id, ty, at);
        }
        if to_real {
            self.require(id, Requirement::Number, "a cast to a real type", at.1);
        }
        let cast = self.cast(id, ty, span);
        self.require(cast, Requirement::Number, "`as`", span);
        Ok(cast)
    }

    fn array(&mut self, array: &syn::ExprArray) -> Flow<Value> {
        let mut components: Vec<Value> = Vec::new();
        for component in &array.elems {
            let value = self.value(component)?;
            components.push(match components.first() {
                Some(first) => self.conform(&value, &self.types_of(first), component.into())?,
                None => value,
            });
        }
        if components.is_empty() {
            return Err(self.fail(array, "an array cannot be empty", "give it a component"));
        }
        let value = Tree::Array(components);
        self.limit_components(value.size(), array).map(|()| value)
    }

    fn repeated(&mut self, repeat: &syn::ExprRepeat) -> Flow<Value> {
        let (value, length) = (self.value(&repeat.expr)?, self.scalar(&repeat.len)?);
        let length = self.known_value(length).and_then(|length| usize::try_from(length).ok());
        let Some(length @ 1..) = length else {
            let problem = "an array's length must be a known, positive integer";
            return Err(self.fail(&repeat.len, problem, "write the number, as in `[0.0; 3]`"));
        };
        self.limit_components(value.size().saturating_mul(length), repeat)?;
        Ok(Tree::Array(vec![value; length]))
    }

    fn tuple(&mut self, tuple: &syn::ExprTuple) -> Flow<Value> {
        let members = tuple.elems.iter().map(|member| self.value(member));
        let value = Tree::Tuple(members.collect::<Flow<_>>()?);
        self.limit_components(value.size(), tuple).map(|()| value)
    }

    pub fn limit_components(&mut self, count: usize, at: &dyn quote::ToTokens) -> Flow<()> {
        if count <= limits::COMPONENTS {
            return Ok(());
        }
        let problem = format!("this has more than {} components", limits::COMPONENTS);
        Err(self.fail(at, problem, "use a table, `&[T]`, or a further axis"))
    }
}

/// An operator's operation, and whether it assigns. `None` for `&&` and `||`.
fn operator(op: &BinOp) -> Option<(Op, bool)> {
    Some(match op {
        BinOp::Add(_) => (Op::Add, false),
        BinOp::Sub(_) => (Op::Sub, false),
        BinOp::Mul(_) => (Op::Mul, false),
        BinOp::Div(_) => (Op::Div, false),
        BinOp::Rem(_) => (Op::Rem, false),
        BinOp::BitXor(_) => (Op::Xor, false),
        BinOp::BitAnd(_) => (Op::And, false),
        BinOp::BitOr(_) => (Op::Or, false),
        BinOp::Shl(_) => (Op::Shl, false),
        BinOp::Shr(_) => (Op::Shr, false),
        BinOp::Eq(_) => (Op::Eq, false),
        BinOp::Ne(_) => (Op::Ne, false),
        BinOp::Lt(_) => (Op::Lt, false),
        BinOp::Le(_) => (Op::Le, false),
        BinOp::Gt(_) => (Op::Gt, false),
        BinOp::Ge(_) => (Op::Ge, false),
        BinOp::AddAssign(_) => (Op::Add, true),
        BinOp::SubAssign(_) => (Op::Sub, true),
        BinOp::MulAssign(_) => (Op::Mul, true),
        BinOp::DivAssign(_) => (Op::Div, true),
        BinOp::RemAssign(_) => (Op::Rem, true),
        BinOp::BitXorAssign(_) => (Op::Xor, true),
        BinOp::BitAndAssign(_) => (Op::And, true),
        BinOp::BitOrAssign(_) => (Op::Or, true),
        BinOp::ShlAssign(_) => (Op::Shl, true),
        BinOp::ShrAssign(_) => (Op::Shr, true),
        _ => return None,
    })
}
