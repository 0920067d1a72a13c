//! Expressions and conditions at one point.
//!
//! A value is `None` if it depends on one that was never assigned. Such a value does no harm on the
//! side of a branch that is not taken.

use std::collections::HashMap;

use super::Inputs;
use crate::geometry::{Axis, Interval};
use crate::ids::{BufferId, CondId, ExprId, SiteId};
use crate::oir::{Expr, Exprs, Index, Place, Stencil};
use crate::scalar::{Op, ScalarType, Value};
use crate::table::Cond;

/// Where buffers keep their values.
pub trait Memory {
    /// The value at a point, which is 0 along the axes that the buffer lacks.
    fn load(&self, buffer: BufferId, point: [i64; 3]) -> Option<Value>;

    /// The run-time positions that may be read.
    fn limits(&self, buffer: BufferId, axis: Axis) -> Interval;
}

/// A check that fails, or of which that cannot be told.
#[derive(Clone, Copy, Debug)]
pub struct Alarm {
    pub site: SiteId,
    pub is_certain: bool,
}

/// Some expressions, ready to be evaluated at one point after another.
pub struct Evaluator<'a> {
    stencil: &'a Stencil,
    inputs: &'a Inputs,
    /// Operands first. Here an `ExprId` is an index into this list.
    nodes: Vec<(Expr, ScalarType)>,
    renumbered: HashMap<ExprId, ExprId>,
    values: Vec<Option<Value>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(stencil: &'a Stencil, inputs: &'a Inputs, exprs: &Exprs, roots: &[ExprId]) -> Self {
        let (mut nodes, mut renumbered) = (Vec::new(), HashMap::new());
        for id in exprs.reachable(roots) {
            let expr = exprs[id].map_operands(|operand| renumbered[&operand]);
            renumbered.insert(id, ExprId(nodes.len() as u32));
            nodes.push((expr, stencil.types[exprs.ty(id)].resolve(&inputs.generics)));
        }
        Self { stencil, inputs, nodes, renumbered, values: Vec::new() }
    }

    /// Evaluates everything at a point, and gives the first alarm.
    pub fn evaluate(&mut self, memory: &impl Memory, point: [i64; 3]) -> Option<Alarm> {
        let mut first = None;
        self.values.clear();
        for (expr, ty) in &self.nodes {
            if let Expr::Checked { fails, context, site, .. } = *expr {
                let fails = self.operand(fails).map(Value::get::<bool>);
                let faults = both(self.holds(memory, context, point), fails);
                if faults != Some(false) {
                    first = first.or(Some(Alarm { site, is_certain: faults.is_some() }));
                }
            }
            let value = self.node(memory, expr, *ty, point);
            self.values.push(value);
        }
        first
    }

    /// The value of a root at the point that was evaluated last.
    pub fn value(&self, root: ExprId) -> Option<Value> {
        self.operand(self.renumbered[&root])
    }

    /// The point of its buffer that a place names. Its positions are among the roots.
    pub fn locate(&self, place: &Place, from: [i64; 3]) -> Option<[i64; 3]> {
        self.land(&place.map_positions(|root| self.renumbered[&root]), from)
    }

    pub fn holds(&self, memory: &impl Memory, cond: CondId, point: [i64; 3]) -> Option<bool> {
        let geometry = &self.inputs.geometry;
        match self.stencil.conds[cond] {
            Cond::True => Some(true),
            Cond::AtLeast { axis, bound, from_end } => {
                Some(point[axis] >= bound + if from_end { geometry.lengths[axis] } else { 0 })
            }
            Cond::Switch(switch) => Some(geometry.switches.contains(&switch)),
            Cond::Within(field, _) => {
                let mut shorter = geometry.shorter[field].iter();
                Some(shorter.all(|axis| point[axis] < geometry.domain[axis].end - 1))
            }
            Cond::Data(mask) => self.load(memory, &Place::centre(mask), point).map(Value::get),
            Cond::Not(inner) => self.holds(memory, inner, point).map(|holds| !holds),
            Cond::And(a, b) => match self.holds(memory, a, point) {
                Some(false) => Some(false),
                first => both(first, self.holds(memory, b, point)),
            },
        }
    }

    fn operand(&self, id: ExprId) -> Option<Value> {
        self.values[id.0 as usize]
    }

    fn node(
        &self,
        memory: &impl Memory,
        expr: &Expr,
        ty: ScalarType,
        point: [i64; 3],
    ) -> Option<Value> {
        let inputs = self.inputs;
        match *expr {
            Expr::Literal(literal) => Some(literal.value(ty)),
            Expr::Scalar(scalar) => Some(inputs.scalars[scalar]),
            Expr::Position(axis) => Some(Value::new(point[axis] as i32)),
            Expr::Length(axis) => Some(Value::new(inputs.geometry.lengths[axis] as i32)),
            Expr::TableLength(table) => Some(Value::new(inputs.tables[table].len() as i32)),
            Expr::Load(ref place) => self.load(memory, place, point),
            Expr::Inside(buffer, axis, at) => {
                Some(Value::new(memory.limits(buffer, axis).has(self.operand(at)?.get())))
            }
            Expr::Element(table, at) => {
                let index = usize::try_from(self.operand(at)?.get::<i64>()).ok()?;
                inputs.tables[table].get(index).copied()
            }
            Expr::Apply(op, ref operands) => self.apply(op, operands),
            Expr::Cast(operand) => Some(self.operand(operand)?.cast(ty)),
            Expr::Select([test, a, b]) => {
                self.operand(if self.operand(test)?.get() { a } else { b })
            }
            Expr::Test(cond) => self.holds(memory, cond, point).map(Value::new),
            Expr::Checked { value, .. } => self.operand(value),
        }
    }

    fn apply(&self, op: Op, operands: &[ExprId]) -> Option<Value> {
        if let Op::And | Op::Or = op {
            let decisive = Some(Value::new(op == Op::Or));
            if operands.iter().any(|&operand| self.operand(operand) == decisive) {
                return decisive;
            }
        }
        let mut values = [Value::new(false); 3];
        for (value, &operand) in values.iter_mut().zip(operands) {
            *value = self.operand(operand)?;
        }
        Some(Value::apply(op, &values[..operands.len()]))
    }

    fn load(&self, memory: &impl Memory, place: &Place, from: [i64; 3]) -> Option<Value> {
        let point = self.land(place, from)?;
        let is_allowed = |axis: Axis| match place.index[axis] {
            Index::Offset(_) => true,
            Index::At { .. } => memory.limits(place.buffer, axis).has(point[axis]),
        };
        Axis::ALL.into_iter().all(is_allowed).then(|| memory.load(place.buffer, point))?
    }

    fn land(&self, place: &Place, from: [i64; 3]) -> Option<[i64; 3]> {
        let mut point = [0; 3];
        for axis in self.stencil.buffers[place.buffer].axes.iter() {
            point[axis] = match place.index[axis] {
                Index::Offset(by) => from[axis] + i64::from(by),
                Index::At { position, .. } => self.operand(position)?.get(),
            };
        }
        Some(point)
    }
}

/// `a && b`, which is known to be false as soon as either is.
fn both(a: Option<bool>, b: Option<bool>) -> Option<bool> {
    if a == Some(false) || b == Some(false) { Some(false) } else { a.and(b) }
}
