//! Makes one stencil of the statements of several, in which work fields are temporaries.
//!
//! Each statement finishes before the next starts, within a stencil as between calls, so the order
//! is that of the calls. Only the points differ, and the run time checks those.

use std::collections::BTreeMap;

use super::constants::Folded;
use crate::geometry::{Axes, Axis};
use crate::ids::{
    BufferId, CondId, ExprId, FieldId, Id, IdVec, RepeatId, ScalarId, StepId, TableId, TypeId,
};
use crate::oir::{Action, Declaration, Expr, Input, Literal, Node, Place, Statement, Stencil};
use crate::scalar::{ScalarType, Value};
use crate::table::{Buffer, Cond, Constant, Part, Repeat, Role, Slot, Sweep, Switch, Ty};

/// What a stencil has that keeps it from being a part. It ends a sentence about the stencil.
pub type Obstacle = &'static str;

pub struct Concatenation {
    pub stencil: Stencil,
    pub parts: Vec<Part>,
    /// The buffer of each component of each slot.
    shared: BTreeMap<(Slot, usize), BufferId>,
    steps: u32,
}

/// What the ids of a part have become.
#[derive(Default)]
struct Renaming {
    types: IdVec<TypeId, TypeId>,
    buffers: IdVec<BufferId, BufferId>,
    conds: IdVec<CondId, CondId>,
    exprs: IdVec<ExprId, ExprId>,
    scalars: IdVec<ScalarId, ScalarId>,
    tables: IdVec<TableId, TableId>,
    folded: Folded,
}

impl Renaming {
    fn place(&self, place: Place) -> Place {
        Place { buffer: self.buffers[place.buffer], ..place }
    }
}

impl Concatenation {
    pub fn new(name: String, axes: Axes) -> Self {
        let stencil = Stencil { name, axes, ..Stencil::default() };
        Self { stencil, parts: Vec::new(), shared: BTreeMap::new(), steps: 0 }
    }

    /// `slots` has one for each of the part's fields. Kept fields are numbered as they first appear.
    pub fn append(
        &mut self,
        part: &Stencil,
        generics: Vec<ScalarType>,
        slots: Vec<Slot>,
        constants: &[(ScalarId, Value)],
    ) -> Result<(), Obstacle> {
        if part.axes != self.stencil.axes {
            return Err("has other axes than the first");
        }
        // The run time has seen to it that fixed entries of tables are there.
        if part.sites.values().any(|site| site.entry.is_none() && !site.is_idle(&generics)) {
            return Err("can fault");
        }
        let types = part.types.map(|&ty| self.stencil.type_id(Ty::Known(ty.resolve(&generics))));
        let inputs = |joint: &Input| Input { ty: types[joint.ty], ..joint.clone() };
        let mut renaming = Renaming {
            scalars: part.scalars.map(|scalar| self.stencil.scalars.push(inputs(scalar))),
            tables: part.tables.map(|table| self.stencil.tables.push(inputs(table))),
            types,
            folded: Folded::new(part, &generics, constants),
            ..Renaming::default()
        };
        self.add_fields(part, &slots);
        for id in part.buffers.ids() {
            let declaration = part.declarations[id];
            let declaration = Declaration { ty: renaming.types[declaration.ty], ..declaration };
            let ty = Ty::Known(part.buffers[id].ty.resolve(&generics));
            let buffer = Buffer { ty, ..part.buffers[id].clone() };
            renaming.buffers.push(self.add_buffer(&buffer, declaration, &slots)?);
        }
        for &cond in part.conds.formulas().values() {
            renaming.conds.push(self.add_cond(cond, &renaming)?);
        }
        for id in part.exprs.ids() {
            renaming.exprs.push(self.add_expr(part, id, &renaming)?);
        }
        let nodes = self.nodes(&part.body, &renaming)?;
        self.stencil.body.extend(nodes);
        self.stencil.repeats += part.repeats;
        let (fingerprint, sees_levels) = (part.fingerprint(), sees_levels(part));
        let constants = constants.iter().map(|&(scalar, value)| Constant {
            scalar,
            name: part.scalars[scalar].name.clone(),
            word: value.word(),
        });
        let constants = constants.collect();
        self.parts.push(Part { fingerprint, generics, slots, constants, sees_levels });
        Ok(())
    }

    fn add_fields(&mut self, part: &Stencil, slots: &[Slot]) {
        for (field, &slot) in part.fields.values().zip(slots) {
            let Slot::Kept(id) = slot else { continue };
            if id == FieldId::new(self.stencil.fields.len()) {
                self.stencil.fields.push(field.clone());
            }
            self.stencil.fields[id].assigned |= field.assigned;
        }
    }

    fn add_buffer(
        &mut self,
        buffer: &Buffer,
        declaration: Declaration,
        slots: &[Slot],
    ) -> Result<BufferId, Obstacle> {
        let stencil = &mut self.stencil;
        let mut add = |role| {
            stencil.declarations.push(declaration);
            stencil.buffers.push(Buffer { role, ..buffer.clone() })
        };
        let id = match buffer.role {
            Role::Result(_) => return Err("returns or prints a value"),
            Role::Temporary { .. } => add(buffer.role),
            Role::Parameter { field, component } => {
                let slot = slots[field.index()];
                *self.shared.entry((slot, component)).or_insert_with(|| match slot {
                    Slot::Kept(field) => add(Role::Parameter { field, component }),
                    Slot::Work(_) => add(Role::Temporary { may_be_unassigned: true }),
                })
            }
        };
        let known = &self.stencil.buffers[id];
        let agrees = (known.axes, known.ty) == (buffer.axes, buffer.ty);
        agrees.then_some(id).ok_or("has a field of another type than an earlier call")
    }

    fn add_cond(&mut self, cond: Cond, renaming: &Renaming) -> Result<CondId, Obstacle> {
        let conds = &mut self.stencil.conds;
        Ok(match cond {
            Cond::True | Cond::AtLeast { .. } => conds.add(cond),
            Cond::Switch(Switch::Constant(scalar)) => {
                conds.add(Cond::Switch(Switch::Constant(renaming.scalars[scalar])))
            }
            Cond::Switch(Switch::Present(_)) | Cond::Within(..) => {
                return Err("has an optional or staggered field");
            }
            Cond::Data(mask) => match renaming.folded.mask(mask) {
                Some(true) => CondId::TRUE,
                Some(false) => CondId::FALSE,
                None => conds.add(Cond::Data(renaming.buffers[mask])),
            },
            Cond::Not(inner) => conds.negate(renaming.conds[inner]),
            Cond::And(a, b) => conds.and(renaming.conds[a], renaming.conds[b]),
        })
    }

    fn add_expr(
        &mut self,
        part: &Stencil,
        id: ExprId,
        renaming: &Renaming,
    ) -> Result<ExprId, Obstacle> {
        let expr = match part.exprs[id].map_operands(|operand| renaming.exprs[operand]) {
            _ if let Some(literal) = renaming.folded.literal(id) => Expr::Literal(literal),
            Expr::Checked { value, .. } => return Ok(value),
            Expr::Select([test, then, otherwise])
                if let Expr::Literal(Literal::Bool(holds)) = self.stencil.exprs[test] =>
            {
                return Ok(if holds { then } else { otherwise });
            }
            Expr::Load(place) if place.offsets().is_some() => Expr::Load(renaming.place(place)),
            Expr::Load(_) | Expr::Inside(..) => return Err("uses run-time positions"),
            Expr::Scalar(scalar) => Expr::Scalar(renaming.scalars[scalar]),
            Expr::TableLength(table) => Expr::TableLength(renaming.tables[table]),
            Expr::Element(table, index) => Expr::Element(renaming.tables[table], index),
            Expr::Test(cond) => match renaming.conds[cond] {
                CondId::TRUE => Expr::Literal(Literal::Bool(true)),
                CondId::FALSE => Expr::Literal(Literal::Bool(false)),
                open => Expr::Test(open),
            },
            same @ (Expr::Literal(_)
            | Expr::Position(_)
            | Expr::Length(_)
            | Expr::Apply(..)
            | Expr::Cast(_)
            | Expr::Select(_)) => same,
        };
        Ok(self.stencil.exprs.add(expr, renaming.types[part.exprs.ty(id)], part.exprs.span(id)))
    }

    fn nodes(&mut self, nodes: &[Node], renaming: &Renaming) -> Result<Vec<Node>, Obstacle> {
        let renamed = nodes.iter().map(|node| match node {
            Node::Statement(statement) => self.statement(statement, renaming).map(Node::Statement),
            Node::Sweep(sweep, body) => {
                let sweep = Sweep { range: renaming.conds[sweep.range], ..*sweep };
                Ok(Node::Sweep(sweep, self.nodes(body, renaming)?))
            }
            Node::Repeat(repeat, body) => {
                let id = RepeatId::new(self.stencil.repeats + repeat.id.index());
                let repeat = Repeat { id, active: renaming.buffers[repeat.active], ..*repeat };
                Ok(Node::Repeat(repeat, self.nodes(body, renaming)?))
            }
        });
        renamed.collect()
    }

    fn statement(&mut self, old: &Statement, renaming: &Renaming) -> Result<Statement, Obstacle> {
        let action = match old.action {
            Action::Store(place) if place.offsets().is_some() => {
                Action::Store(renaming.place(place))
            }
            Action::Store(_) => return Err("uses run-time positions"),
            Action::Fold { .. } => return Err("has a reduction"),
            Action::Assert { .. } => return Err("can fault"),
        };
        self.steps += 1;
        Ok(Statement {
            origin: StepId(self.steps - 1),
            action,
            value: renaming.exprs[old.value],
            mask: renaming.conds[old.mask],
            context: renaming.conds[old.context],
            ..*old
        })
    }
}

fn sees_levels(part: &Stencil) -> bool {
    let mut has_sweep = false;
    crate::oir::walk(&part.body, &mut |_, around| has_sweep |= crate::oir::is_in_sweep(around));
    let is_level = |id| matches!(part.exprs[id], Expr::Position(Axis::K) | Expr::Length(Axis::K));
    let tests_level = |cond: &Cond| matches!(cond, Cond::AtLeast { axis: Axis::K, .. });
    has_sweep || part.exprs.ids().any(is_level) || part.conds.formulas().values().any(tests_level)
}
