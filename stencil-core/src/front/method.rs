//! Methods: mathematics by component, products of vectors and matrices, and lengths.

use proc_macro2::Span;

use super::advice::{self, most_similar, our_name};
use super::lowering::Lowering;
use super::names::as_path;
use super::operation::At;
use super::scope::Binding;
use super::value::{Flow, Stop, Tree, Value};
use crate::errors::source_text;
use crate::ids::ExprId;
use crate::oir::Expr;
use crate::scalar::{Op, Requirement, ScalarType};

/// The operation that a method applies to each component.
pub fn method_op(name: &str) -> Option<Op> {
    use Op::*;
    Op::ALL.iter().copied().find(|&op| {
        let is_method = matches!(op, Min | Max | Abs | Signum | RemEuclid | Pow);
        op.name() == name && (is_method || op.requirement() == Requirement::Real)
    })
}

fn method_names<'a>() -> impl Iterator<Item = &'a str> {
    let operations = Op::ALL.iter().map(|op| op.name()).filter(|name| method_op(name).is_some());
    operations.chain(["clamp", "dot", "len", "sum"])
}

impl Lowering<'_> {
    pub fn method(&mut self, call: &syn::ExprMethodCall) -> Flow<Value> {
        let (name, span) = (call.method.to_string(), call.method.span());
        self.refuse_python_module(call)?;
        let op = method_op(&name);
        let wanted = match (op, &*name) {
            (Some(op), _) => op.operands().len() - 1,
            (_, "len" | "sum" | "t" | "is_some" | "is_none") => 0,
            (_, "dot") => 1,
            (_, "clamp") => 2,
            _ => return Err(self.unknown_method(call)),
        };
        if call.args.len() != wanted || call.turbofish.is_some() {
            let help = match (&*name, wanted) {
                ("min" | "max", _) if call.args.is_empty() => {
                    format!("for one value over the domain, write `reduce::{name}(..)`")
                }
                ("sum", _) => "for a sum along an axis, write `reduce::sum_over(K, ..)`".into(),
                _ => format!("write `x.{name}({})`", ["a", "b"][..wanted].join(", ")),
            };
            self.errors.explain(&call.args);
            let count = ["no arguments", "one argument", "two arguments"][wanted];
            return Err(self.fail(&call.method, format!("`{name}` takes {count}"), help));
        }
        match &*name {
            "len" => return self.length(call).map(Tree::Leaf),
            "is_some" | "is_none" => return self.presence(call).map(Tree::Leaf),
            _ => {}
        }
        let mut operands = Vec::new();
        for operand in [&*call.receiver].into_iter().chain(&call.args) {
            operands.push((self.value(operand)?, At::from(operand)));
        }
        self.refuse_wrong_power(op, &operands, call)?;
        let quoted = format!("`{name}`");
        match (op, &*name) {
            (Some(op), _) => {
                self.by_component(&operands, |this, row| this.operate(op, row, &quoted, span))
            }
            (_, "clamp") => self.by_component(&operands, |this, row| {
                let raised = this.operate(Op::Max, &row[..2], &quoted, span)?;
                this.operate(Op::Min, &[(raised, row[0].1), row[2]], &quoted, span)
            }),
            (_, "sum") => self.sum_of_components(&operands[0].0, call).map(Tree::Leaf),
            (_, "dot") => self.product(&operands[0], &operands[1], call),
            _ => match operands[0].0.dimensions().as_deref() {
                Some([_, _]) => Ok(transpose(&operands[0].0)),
                _ => {
                    let problem =
                        format!("`t` needs a matrix, but this is {}", operands[0].0.describe());
                    Err(self.fail(&call.receiver, problem, "a vector needs no transpose in `dot`"))
                }
            },
        }
    }

    /// Refuses `np.sqrt(x)`.
    fn refuse_python_module(&mut self, call: &syn::ExprMethodCall) -> Flow<()> {
        let is_module = |path: &syn::Path| {
            ["np", "numpy", "math"].iter().any(|name| path.is_ident(name))
                && self.lookup(path).is_none()
        };
        if !as_path(&call.receiver).is_some_and(is_module) {
            return Ok(());
        }
        let arguments: Vec<_> = call.args.iter().collect();
        let help = advice::instead_of_call(&call.method.to_string(), &arguments)
            .unwrap_or("write what happens at one point, as in `out = 2.0 * u;`".into());
        let problem = format!("a stencil cannot use `{}`", source_text(&call.receiver));
        Err(self.fail(call, problem, help))
    }

    fn refuse_wrong_power(
        &mut self,
        op: Option<Op>,
        operands: &[(Value, At<'_>)],
        call: &syn::ExprMethodCall,
    ) -> Flow<()> {
        let (operand, problem) = match op {
            Some(Op::Pow) => (0, "`pow` is the power of an integer"),
            Some(Op::Powi) => (1, "`powi` takes an integer exponent"),
            _ => return Ok(()),
        };
        if operands[operand].0.leaves().into_iter().any(|id| self.is_plainly_real(id)) {
            return Err(self.fail(&call.method, problem, "write `x.powi(2)` or `x.powf(2.5)`"));
        }
        Ok(())
    }

    fn unknown_method(&mut self, call: &syn::ExprMethodCall) -> Stop {
        let name = call.method.to_string();
        let help = match (our_name(&name), &*name) {
            (Some(ours), _) => format!("write `{ours}`"),
            (_, "at") => "a position stands in brackets, as in `u[K.at(0)]`".into(),
            (_, "shape" | "size") => advice::GRID_SIZE.into(),
            (_, "zeros_like") => advice::NO_ALLOCATION.into(),
            (_, "mean" | "any" | "all") => "use `reduce::sum`, `reduce::any` or `reduce::all`".into(),
            (_, "clone" | "copy" | "to_owned") => "`let` makes a copy by itself".into(),
            (_, "into" | "astype") => "convert with `as`".into(),
            (_, "iter" | "map" | "for_each" | "get" | "set" | "fill") => {
                "a statement covers all points, as in `out = 2.0 * u;`".into()
            }
            (_, "unwrap" | "unwrap_or" | "expect") => "write `if let Some(f) = f { .. }`".into(),
            _ if let Some(similar) = most_similar(&name, method_names()) => format!("did you mean `{similar}`?"),
            _ => "the methods are the mathematical ones of `f64`; write others as a `#[stencil::function]`".into(),
        };
        self.errors.explain(&call.args);
        self.fail(&call.method, format!("a stencil has no method `{name}`"), help)
    }

    fn length(&mut self, call: &syn::ExprMethodCall) -> Flow<ExprId> {
        let span = call.method.span();
        if let Some(axis) = self.axis(&call.receiver) {
            return Ok(self.add_typed(Expr::Length(axis?), ScalarType::I32, span));
        }
        if let Some(table) = self.table(&call.receiver) {
            return Ok(self.add_typed(Expr::TableLength(table?), ScalarType::I32, span));
        }
        let Tree::Array(components) = self.value(&call.receiver)? else {
            let problem = format!(
                "`{}` is one value at each point, and has no length",
                source_text(&call.receiver)
            );
            let help = "a statement covers all points with no loop; the grid's size is `I.len()`";
            return Err(self.fail(call, problem, help));
        };
        let ty = self.types.known(ScalarType::I32);
        Ok(self.integer(components.len() as i128, ty, span))
    }

    fn presence(&mut self, call: &syn::ExprMethodCall) -> Flow<ExprId> {
        match self.entity(&call.receiver) {
            Some(Binding::Optional(present, _)) => {
                let absent = self.stencil.conds.negate(present);
                let cond = if call.method == "is_some" { present } else { absent };
                Ok(self.truth(cond, call.method.span()))
            }
            Some(Binding::Broken) => Err(Stop::Failed),
            _ => Err(self.fail(
                &call.receiver,
                "this is not optional",
                "declare it as `Option<&Field<..>>`",
            )),
        }
    }

    fn sum_of_components(&mut self, value: &Value, call: &syn::ExprMethodCall) -> Flow<ExprId> {
        if value.dimensions().is_none_or(|lengths| lengths.is_empty()) {
            let problem = format!("`sum` adds components, but this is {}", value.describe());
            let help =
                "for a sum over the domain write `reduce::sum(..)`, or `reduce::sum_over(K, ..)`";
            return Err(self.fail(&call.method, problem, help));
        }
        self.add_up(&value.leaves(), (&*call.receiver).into(), call.method.span())
    }

    fn add_up(&mut self, terms: &[ExprId], at: At<'_>, span: Span) -> Flow<ExprId> {
        terms[1..].iter().try_fold(terms[0], |sum, &term| {
            self.operate(Op::Add, &[(sum, at), (term, at)], "a sum", span)
        })
    }

    fn product(
        &mut self,
        (a, a_at): &(Value, At<'_>),
        (b, b_at): &(Value, At<'_>),
        call: &syn::ExprMethodCall,
    ) -> Flow<Value> {
        let (left, right) =
            (a.dimensions().unwrap_or_default(), b.dimensions().unwrap_or_default());
        if !matches!((left.len(), right.len()), (1 | 2, 1 | 2)) || left.last() != right.first() {
            let problem = format!("`dot` cannot multiply {} by {}", a.describe(), b.describe());
            let help = if left.is_empty() || right.is_empty() {
                "multiply by a scalar with `*`; a `const` array is a vector only if the body declares it"
            } else {
                "the left side needs as many columns as the right has rows; `m.t()` transposes"
            };
            return Err(self.fail(call, problem, help));
        }
        let outer = left[..left.len() - 1].iter().chain(&right[1..]);
        self.limit_components(outer.product(), call)?;
        let columns = if right.len() == 2 { transpose(b) } else { b.clone() };
        let span = call.method.span();
        each_vector(a, &mut |row| {
            each_vector(&columns, &mut |column| {
                self.check_size(span)?;
                let pairs = row.iter().zip(column);
                let terms = pairs.map(|(&x, &y)| {
                    self.operate(Op::Mul, &[(x, *a_at), (y, *b_at)], "`dot`", span)
                });
                let terms = terms.collect::<Flow<Vec<_>>>()?;
                self.add_up(&terms, *b_at, span).map(Tree::Leaf)
            })
        })
    }
}

/// Replaces a vector, or each row of a matrix.
fn each_vector(value: &Value, change: &mut dyn FnMut(&[ExprId]) -> Flow<Value>) -> Flow<Value> {
    match value {
        Tree::Array(rows) if matches!(rows[0], Tree::Array(_)) => {
            let changed = rows.iter().map(|row| change(&row.leaves()));
            changed.collect::<Flow<_>>().map(Tree::Array)
        }
        _ => change(&value.leaves()),
    }
}

fn transpose(matrix: &Value) -> Value {
    let leaves = matrix.leaves();
    let columns = matrix.dimensions().map_or(1, |lengths| lengths[1]);
    let column = |first| leaves[first..].iter().step_by(columns).copied().map(Tree::Leaf).collect();
    Tree::Array((0..columns).map(column).map(Tree::Array).collect())
}
