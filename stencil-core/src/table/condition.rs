//! Conditions: formulas over region tests, switches and data.
//!
//! A condition without data is *static*: the sizes and switches of a call decide it at each point.
//! Static conditions choose the points that a kernel runs on, and never appear in it as tests.

use std::collections::HashMap;
use std::ops::Index;

use serde::{Deserialize, Serialize};

use crate::geometry::{Axes, Axis};
use crate::ids::{BufferId, CondId, FieldId, IdVec, ScalarId};

/// What is fixed for a whole call, and rules a branch out together with its halo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Switch {
    /// An optional field is given.
    Present(FieldId),
    /// A `bool` const generic, or `cfg!(debug_assertions)`.
    Constant(ScalarId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cond {
    True,
    /// The position is at least `bound`, or with `from_end` at least `len() + bound`.
    AtLeast {
        axis: Axis,
        bound: i64,
        from_end: bool,
    },
    Switch(Switch),
    /// Under `staggered`: the point is not beyond the end of this field's part of the domain.
    Within(FieldId, Axes),
    /// A `bool` temporary holds at this point.
    Data(BufferId),
    Not(CondId),
    /// The second operand is read only where the first may hold.
    And(CondId, CondId),
}

/// The conditions of a stencil. Equal formulas have equal ids, and operands come first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conds {
    formulas: IdVec<CondId, Cond>,
    is_static: IdVec<CondId, bool>,
    #[serde(skip)]
    ids: HashMap<Cond, CondId>,
}

impl CondId {
    pub const TRUE: Self = Self(0);
    pub const FALSE: Self = Self(1);
}

impl Default for Conds {
    fn default() -> Self {
        let mut conds =
            Self { formulas: IdVec::default(), is_static: IdVec::default(), ids: HashMap::new() };
        conds.add(Cond::True);
        conds.add(Cond::Not(CondId::TRUE));
        conds
    }
}

impl Index<CondId> for Conds {
    type Output = Cond;

    fn index(&self, id: CondId) -> &Cond {
        &self.formulas[id]
    }
}

impl Conds {
    pub fn formulas(&self) -> &IdVec<CondId, Cond> {
        &self.formulas
    }

    pub fn switches(&self) -> impl Iterator<Item = Switch> {
        self.formulas.values().filter_map(|cond| match *cond {
            Cond::Switch(switch) => Some(switch),
            _ => None,
        })
    }

    pub fn add(&mut self, cond: Cond) -> CondId {
        *self.ids.entry(cond).or_insert_with(|| {
            let is_static = match cond {
                Cond::True | Cond::AtLeast { .. } | Cond::Switch(_) | Cond::Within(..) => true,
                Cond::Data(_) => false,
                Cond::Not(a) => self.is_static[a],
                Cond::And(a, b) => self.is_static[a] && self.is_static[b],
            };
            self.is_static.push(is_static);
            self.formulas.push(cond)
        })
    }

    pub fn negate(&mut self, id: CondId) -> CondId {
        match self[id] {
            Cond::Not(inner) => inner,
            _ => self.add(Cond::Not(id)),
        }
    }

    pub fn and(&mut self, a: CondId, b: CondId) -> CondId {
        match (a, b) {
            (CondId::TRUE, _) | (_, CondId::FALSE) => b,
            (_, CondId::TRUE) | (CondId::FALSE, _) => a,
            _ if a == b => a,
            _ if self[a] == Cond::Not(b) || self[b] == Cond::Not(a) => CondId::FALSE,
            _ => self.add(Cond::And(a, b)),
        }
    }

    pub fn or(&mut self, a: CondId, b: CondId) -> CondId {
        let (not_a, not_b) = (self.negate(a), self.negate(b));
        let neither = self.and(not_a, not_b);
        self.negate(neither)
    }

    pub fn all(&mut self, conds: impl IntoIterator<Item = CondId>) -> CondId {
        conds.into_iter().fold(CondId::TRUE, |all, one| self.and(all, one))
    }

    pub fn is_static(&self, id: CondId) -> bool {
        self.is_static[id]
    }

    /// The operands of the outermost `&&`s, in order.
    pub fn conjuncts(&self, id: CondId) -> Vec<CondId> {
        let (mut found, mut pending) = (Vec::new(), vec![id]);
        while let Some(next) = pending.pop() {
            match self[next] {
                Cond::True => {}
                Cond::And(a, b) => pending.extend([b, a]),
                _ => found.push(next),
            }
        }
        found
    }

    /// The conjuncts that are not static.
    pub fn data_conjuncts(&self, id: CondId) -> Vec<CondId> {
        let mut found = self.conjuncts(id);
        found.retain(|&conjunct| !self.is_static(conjunct));
        found
    }

    /// The static condition that holds wherever `id` may have the value `wanted`.
    pub fn possibly(&mut self, id: CondId, wanted: bool) -> CondId {
        match self[id] {
            _ if self.is_static(id) && wanted => id,
            _ if self.is_static(id) => self.negate(id),
            Cond::Not(a) => self.possibly(a, !wanted),
            Cond::And(a, b) => {
                let (a, b) = (self.possibly(a, wanted), self.possibly(b, wanted));
                if wanted { self.and(a, b) } else { self.or(a, b) }
            }
            _ => CondId::TRUE,
        }
    }

    /// The formulas without operands that `id` is made of.
    pub fn leaves(&self, id: CondId) -> Vec<Cond> {
        let (mut found, mut pending) = (Vec::new(), vec![id]);
        while let Some(next) = pending.pop() {
            match self[next] {
                Cond::True => {}
                Cond::Not(a) => pending.push(a),
                Cond::And(a, b) => pending.extend([b, a]),
                leaf => found.push(leaf),
            }
        }
        found
    }

    /// The temporaries that a condition reads.
    pub fn masks(&self, id: CondId) -> impl Iterator<Item = BufferId> + use<> {
        self.leaves(id).into_iter().filter_map(|leaf| match leaf {
            Cond::Data(mask) => Some(mask),
            _ => None,
        })
    }

    /// The axes that a condition varies along, given those of its data.
    pub fn axes(&self, id: CondId, of_data: impl Fn(BufferId) -> Axes) -> Axes {
        self.leaves(id).into_iter().fold(Axes::NONE, |axes, leaf| match leaf {
            Cond::AtLeast { axis, .. } => axes | axis.into(),
            Cond::Within(_, of_field) => axes | of_field,
            Cond::Data(buffer) => axes | of_data(buffer),
            _ => axes,
        })
    }
}
