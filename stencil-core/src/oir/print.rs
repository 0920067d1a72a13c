//! OIR as text, for snapshots and explanations.

use std::collections::HashMap;
use std::fmt::{self, Write};

use super::{Action, Expr, Exprs, Index, Literal, Node, Place, Statement, Stencil};
use crate::geometry::Axis;
use crate::ids::{BufferId, CondId, ExprId, IdVec};
use crate::scalar::Op;
use crate::table::{Cond, Direction, Role, Switch, Ty};

/// An expression longer than this is cut off: shared operands can make the text exponential.
const LONGEST: usize = 2000;

pub struct Printer<'a> {
    stencil: &'a Stencil,
    names: IdVec<BufferId, String>,
}

impl<'a> Printer<'a> {
    pub fn new(stencil: &'a Stencil) -> Self {
        let mut seen = HashMap::new();
        let names = stencil.buffers.map(|buffer| {
            let count = seen.entry(buffer.name.clone()).and_modify(|n| *n += 1).or_insert(1);
            if *count == 1 { buffer.name.clone() } else { format!("{}#{count}", buffer.name) }
        });
        Self { stencil, names }
    }

    /// A buffer's name, numbered if it is not the first of that name.
    pub fn name(&self, buffer: BufferId) -> &str {
        &self.names[buffer]
    }

    pub fn statement(&self, statement: &Statement) -> String {
        let exprs = &self.stencil.exprs;
        let value = self.expr(exprs, statement.value);
        let text = match &statement.action {
            Action::Store(place) => format!("{} = {value}", self.place(exprs, place)),
            Action::Fold { target, op, axis } => {
                format!("{} = fold {} of {value} along {axis}", self.names[*target], op.name())
            }
            Action::Assert { .. } => format!("assert {value}"),
        };
        match statement.mask {
            CondId::TRUE => text,
            mask => format!("{text} where {}", self.cond(mask)),
        }
    }

    pub fn cond(&self, id: CondId) -> String {
        let (stencil, conds) = (self.stencil, &self.stencil.conds);
        let bound = |axis: Axis, bound: i64, from_end: bool| match (from_end, bound) {
            (false, _) => bound.to_string(),
            (true, 0) => format!("{axis}.len()"),
            (true, _) => format!("{axis}.len(){}", signed(bound)),
        };
        match conds[id] {
            Cond::True => "true".into(),
            Cond::AtLeast { axis, bound: by, from_end } => {
                format!("{axis} >= {}", bound(axis, by, from_end))
            }
            Cond::Switch(Switch::Present(field)) => {
                format!("{}.is_some()", stencil.fields[field].name)
            }
            Cond::Switch(Switch::Constant(scalar)) => stencil.scalars[scalar].name.clone(),
            Cond::Within(field, _) => format!("within({})", stencil.fields[field].name),
            Cond::Data(mask) => self.names[mask].clone(),
            Cond::Not(inner) => match conds[inner] {
                Cond::AtLeast { axis, bound: by, from_end } => {
                    format!("{axis} < {}", bound(axis, by, from_end))
                }
                Cond::And(..) => format!("!({})", self.cond(inner)),
                _ => format!("!{}", self.cond(inner)),
            },
            Cond::And(..) => {
                let conjuncts = conds.conjuncts(id).into_iter();
                conjuncts.map(|one| self.cond(one)).collect::<Vec<_>>().join(" && ")
            }
        }
    }

    pub fn place(&self, exprs: &Exprs, place: &Place) -> String {
        self.place_with(place, |id| self.expr(exprs, id))
    }

    pub fn expr(&self, exprs: &Exprs, root: ExprId) -> String {
        let mut texts: HashMap<ExprId, String> = HashMap::new();
        for id in exprs.reachable(&[root]) {
            let text = self.node(exprs, id, |operand| match exprs[operand] {
                _ if texts[&operand].len() > LONGEST => "(..)".into(),
                Expr::Apply(op, _) if symbol(op).is_none() => texts[&operand].clone(),
                Expr::Apply(..) | Expr::Cast(_) | Expr::Test(_) => format!("({})", texts[&operand]),
                _ => texts[&operand].clone(),
            });
            texts.insert(id, text);
        }
        texts.remove(&root).unwrap_or_default()
    }

    fn node(&self, exprs: &Exprs, id: ExprId, text: impl Fn(ExprId) -> String) -> String {
        let stencil = self.stencil;
        let list = |ids: &[ExprId]| ids.iter().map(|&id| text(id)).collect::<Vec<_>>().join(", ");
        match &exprs[id] {
            Expr::Literal(Literal::Bool(value)) => value.to_string(),
            Expr::Literal(Literal::Integer(value)) => value.to_string(),
            Expr::Literal(Literal::Real { double, .. }) => format!("{:?}", f64::from_bits(*double)),
            Expr::Literal(Literal::Identity(op)) => format!("identity({})", op.name()),
            Expr::Scalar(scalar) => stencil.scalars[*scalar].name.clone(),
            Expr::Position(axis) => axis.to_string(),
            Expr::Length(axis) => format!("{axis}.len()"),
            Expr::TableLength(table) => format!("{}.len()", stencil.tables[*table].name),
            Expr::Load(place) => self.place_with(place, &text),
            Expr::Inside(buffer, axis, at) => {
                format!("inside({}, {axis}, {})", self.names[*buffer], text(*at))
            }
            Expr::Element(table, at) => format!("{}[{}]", stencil.tables[*table].name, text(*at)),
            Expr::Apply(op, operands) => match (symbol(*op), &operands[..]) {
                (Some(symbol), [a]) => format!("{symbol}{}", text(*a)),
                (Some(symbol), [a, b]) => format!("{} {symbol} {}", text(*a), text(*b)),
                _ => format!("{}({})", op.name(), list(operands)),
            },
            Expr::Cast(operand) => format!("{} as {}", text(*operand), stencil.types[exprs.ty(id)]),
            Expr::Select(operands) => format!("select({})", list(operands)),
            Expr::Test(cond) => self.cond(*cond),
            Expr::Checked { value, fails, context: CondId::TRUE, .. } => {
                format!("check({}, faults if {})", text(*value), text(*fails))
            }
            Expr::Checked { value, fails, context, .. } => {
                let context = self.cond(*context);
                format!("check({}, faults if {context} && {})", text(*value), text(*fails))
            }
        }
    }

    fn place_with(&self, place: &Place, text: impl Fn(ExprId) -> String) -> String {
        let moved = Axis::ALL.into_iter().filter_map(|axis| match place.index[axis] {
            Index::Offset(0) => None,
            Index::Offset(by) => Some(format!("{axis}{}", signed(by.into()))),
            Index::At { position, .. } => Some(format!("{axis}.at({})", text(position))),
        });
        let (name, moved) = (&self.names[place.buffer], moved.collect::<Vec<_>>());
        if moved.is_empty() { name.clone() } else { format!("{name}[{}]", moved.join(", ")) }
    }

    fn nodes(&self, nodes: &[Node], indent: usize, out: &mut impl Write) -> fmt::Result {
        for node in nodes {
            let (header, body) = match node {
                Node::Statement(statement) => {
                    writeln!(out, "{:indent$}{}", "", self.statement(statement))?;
                    continue;
                }
                Node::Sweep(sweep, body) => {
                    (format!("{} over {}", sweep.direction, self.cond(sweep.range)), body)
                }
                Node::Repeat(repeat, body) => {
                    (format!("while {}", self.names[repeat.active]), body)
                }
            };
            writeln!(out, "{:indent$}{header}:", "")?;
            self.nodes(body, indent + 4, out)?;
        }
        Ok(())
    }
}

fn signed(by: i64) -> String {
    format!(" {} {}", if by < 0 { '-' } else { '+' }, by.abs())
}

fn symbol(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::Add => "+",
        Op::Sub | Op::Neg => "-",
        Op::Mul => "*",
        Op::Div => "/",
        Op::Rem => "%",
        Op::Eq => "==",
        Op::Ne => "!=",
        Op::Lt => "<",
        Op::Le => "<=",
        Op::Gt => ">",
        Op::Ge => ">=",
        Op::Not => "!",
        Op::And => "&",
        Op::Or => "|",
        Op::Xor => "^",
        _ => return None,
    })
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(ty) => f.write_str(ty.name()),
            Self::Generic(number) => write!(f, "T{number}"),
        }
    }
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Forward => "forward",
            Self::Backward => "backward",
        })
    }
}

impl fmt::Display for Stencil {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let printer = Printer::new(self);
        writeln!(f, "stencil {} over {}:", self.name, self.axes)?;
        let mut is_assigned = self.buffers.map(|_| false);
        for target in self.statements().into_iter().filter_map(Statement::target) {
            is_assigned[target.buffer] = true;
        }
        for (id, buffer) in self.buffers.iter() {
            let role = match buffer.role {
                Role::Parameter { .. } => "field",
                Role::Temporary { .. } if is_assigned[id] => "temporary",
                Role::Temporary { .. } => continue,
                Role::Result(_) => "result",
            };
            writeln!(f, "    {role} {}: {} [{}]", printer.name(id), buffer.ty, buffer.axes)?;
        }
        printer.nodes(&self.body, 4, f)
    }
}
