//! Expressions. They are pure and total, and are evaluated whole: a `Select` evaluates both sides.

use std::collections::HashMap;

use proc_macro2::Span;

use crate::geometry::Axis;
use crate::ids::{BufferId, CondId, ExprId, IdVec, ScalarId, SiteId, TableId, TypeId};
use crate::scalar::{Op, ScalarType, Value};
use crate::table::{Access, Shift};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    Bool(bool),
    Integer(i64),
    /// The bits in each precision, each rounded once from the digits.
    Real {
        single: u32,
        double: u64,
    },
    /// What a reduction gives over no points.
    Identity(Op),
}

impl Literal {
    pub fn value(self, ty: ScalarType) -> Value {
        match self {
            Self::Bool(value) => Value::new(value),
            Self::Integer(value) => Value::new(value).cast(ty),
            Self::Real { single, .. } if ty == ScalarType::F32 => {
                Value::new(f32::from_bits(single))
            }
            Self::Real { double, .. } => Value::new(f64::from_bits(double)),
            Self::Identity(op) => op.identity(ty),
        }
    }
}

/// Where an access lands along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Index {
    Offset(i32),
    /// An `i64` position. One outside the buffer's limits reads some other point instead.
    /// `asks_for_column` tells whether the buffer must hold all the domain's levels.
    At {
        position: ExprId,
        asks_for_column: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub buffer: BufferId,
    pub index: [Index; 3],
}

impl Place {
    pub fn centre(buffer: BufferId) -> Self {
        Self { buffer, index: [Index::Offset(0); 3] }
    }

    pub fn is_centre(&self) -> bool {
        self.index == [Index::Offset(0); 3]
    }

    pub fn access(&self) -> Access {
        let shift = self.index.map(|index| match index {
            Index::Offset(by) => Shift::Fixed(by),
            Index::At { asks_for_column: true, .. } => Shift::Column,
            Index::At { asks_for_column: false, .. } => Shift::Free,
        });
        Access { buffer: self.buffer, shift }
    }

    /// The offsets, if none is left to run time.
    pub fn offsets(&self) -> Option<[i32; 3]> {
        match self.index {
            [Index::Offset(i), Index::Offset(j), Index::Offset(k)] => Some([i, j, k]),
            _ => None,
        }
    }

    pub fn positions(&self) -> impl Iterator<Item = ExprId> + use<> {
        self.index.into_iter().filter_map(|index| match index {
            Index::Offset(_) => None,
            Index::At { position, .. } => Some(position),
        })
    }

    pub fn map_positions(mut self, mut change: impl FnMut(ExprId) -> ExprId) -> Self {
        for index in &mut self.index {
            if let Index::At { position, .. } = index {
                *position = change(*position);
            }
        }
        self
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Literal(Literal),
    Scalar(ScalarId),
    /// The point's position, an `i32`.
    Position(Axis),
    /// `len()` of an axis, an `i32`.
    Length(Axis),
    TableLength(TableId),
    Load(Place),
    /// Whether an `i64` position lies within a buffer's limits: the storage of a parameter, or
    /// the domain's levels for a temporary.
    Inside(BufferId, Axis, ExprId),
    /// A table's element at an `i64` index. Any index outside the table reads some other value.
    Element(TableId, ExprId),
    Apply(Op, Vec<ExprId>),
    /// `as`, to the expression's own type.
    Cast(ExprId),
    /// Condition, value if true, value if false.
    Select([ExprId; 3]),
    Test(CondId),
    /// `value`; and the call faults if `context` and `fails` hold.
    Checked {
        value: ExprId,
        fails: ExprId,
        context: CondId,
        site: SiteId,
    },
}

impl Expr {
    pub fn operands(&self) -> Vec<ExprId> {
        let mut operands = Vec::new();
        self.map_operands(|id| {
            operands.push(id);
            id
        });
        operands
    }

    pub fn map_operands(&self, mut change: impl FnMut(ExprId) -> ExprId) -> Self {
        match *self {
            Self::Literal(_)
            | Self::Scalar(_)
            | Self::Position(_)
            | Self::Length(_)
            | Self::TableLength(_)
            | Self::Test(_) => self.clone(),
            Self::Load(place) => Self::Load(place.map_positions(change)),
            Self::Inside(buffer, axis, position) => Self::Inside(buffer, axis, change(position)),
            Self::Element(table, index) => Self::Element(table, change(index)),
            Self::Apply(op, ref operands) => {
                Self::Apply(op, operands.iter().copied().map(change).collect())
            }
            Self::Cast(operand) => Self::Cast(change(operand)),
            Self::Select(operands) => Self::Select(operands.map(change)),
            Self::Checked { value, fails, context, site } => {
                Self::Checked { value: change(value), fails: change(fails), context, site }
            }
        }
    }

    /// Roughly, the number of additions that evaluating this node is worth.
    pub fn cost(&self) -> u32 {
        use Op::*;
        match self {
            Self::Literal(_) | Self::Scalar(_) | Self::Length(_) | Self::TableLength(_) => 0,
            Self::Load(place) if place.offsets().is_none() => 8,
            Self::Element(..) => 4,
            Self::Apply(Div | Recip | Sqrt | Powi | Pow, _) => 8,
            Self::Apply(
                Rem | RemEuclid | Cbrt | Hypot | Powf | Exp | Exp2 | ExpM1 | Ln | Ln1p | Log2
                | Log10 | Sin | Cos | Tan | Asin | Acos | Atan | Atan2 | Sinh | Cosh | Tanh | Asinh
                | Acosh | Atanh | Erf | Erfc | Gamma,
                _,
            ) => 40,
            _ => 1,
        }
    }
}

/// An arena of expressions. Operands have lower ids than their users.
#[derive(Clone, Default)]
pub struct Exprs(IdVec<ExprId, (Expr, TypeId, Span)>);

impl std::ops::Index<ExprId> for Exprs {
    type Output = Expr;

    fn index(&self, id: ExprId) -> &Expr {
        &self.0[id].0
    }
}

impl std::ops::IndexMut<ExprId> for Exprs {
    fn index_mut(&mut self, id: ExprId) -> &mut Expr {
        &mut self.0[id].0
    }
}

impl Exprs {
    pub fn add(&mut self, expr: Expr, ty: TypeId, span: Span) -> ExprId {
        self.0.push((expr, ty, span))
    }

    /// Adds an expression with the type and span of another.
    pub fn add_like(&mut self, model: ExprId, expr: Expr) -> ExprId {
        self.add(expr, self.ty(model), self.span(model))
    }

    pub fn ty(&self, id: ExprId) -> TypeId {
        self.0[id].1
    }

    pub fn span(&self, id: ExprId) -> Span {
        self.0[id].2
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = ExprId> + use<> {
        self.0.ids()
    }

    pub fn retype(&mut self, change: impl Fn(TypeId) -> TypeId) {
        self.0.values_mut().for_each(|(_, ty, _)| *ty = change(*ty));
    }

    /// `roots` and all that they depend on, operands first.
    pub fn reachable(&self, roots: &[ExprId]) -> Vec<ExprId> {
        // Every pass calls this, mostly unoptimised, where hashing is slow.
        let mut seen = vec![0_u64; self.count().div_ceil(64)];
        let (mut found, mut pending) = (Vec::new(), roots.to_vec());
        while let Some(id) = pending.pop() {
            let (word, bit) = (&mut seen[id.0 as usize / 64], 1 << (id.0 % 64));
            if *word & bit == 0 {
                *word |= bit;
                found.push(id);
                match &self[id] {
                    Expr::Apply(_, operands) => pending.extend_from_slice(operands),
                    other => pending.append(&mut other.operands()),
                }
            }
        }
        found.sort_unstable();
        found
    }

    /// Rebuilds an expression from its leaves up. `change` is given each node with its operands
    /// rebuilt, and returns what stands for it.
    pub fn rewrite(
        &mut self,
        root: ExprId,
        mut change: impl FnMut(&mut Self, ExprId) -> ExprId,
    ) -> ExprId {
        let mut rebuilt = HashMap::new();
        for old in self.reachable(&[root]) {
            let expr = self[old].map_operands(|operand| rebuilt[&operand]);
            let same = if expr == self[old] { old } else { self.add_like(old, expr) };
            rebuilt.insert(old, change(self, same));
        }
        rebuilt[&root]
    }
}
