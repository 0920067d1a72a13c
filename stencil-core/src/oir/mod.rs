//! OIR: what a stencil computes.
//!
//! A stencil is a list of statements and loops over an arena of expressions. Functions are inlined,
//! loops with known bounds unrolled, and vectors split into scalars. There are no branches: each
//! statement has a mask, whose static part gives its section of levels and its region.

mod expr;
mod fingerprint;
mod print;
mod verify;

use proc_macro2::{Span, TokenStream};

pub use expr::{Expr, Exprs, Index, Literal, Place};
pub use print::Printer;
pub use verify::verify;

use crate::geometry::{Axes, Axis};
use crate::ids::{
    BufferId, CondId, ExprId, FieldId, IdVec, ScalarId, SiteId, StepId, TableId, TypeId,
};
use crate::scalar::Op;
use crate::table::{self, Buffer, Conds, Field, Site, Ty};

pub type Node = table::Node<Statement>;

#[derive(Clone, Default)]
pub struct Stencil {
    pub name: String,
    pub axes: Axes,
    pub staggered: bool,
    pub fields: IdVec<FieldId, Field>,
    pub scalars: IdVec<ScalarId, Input>,
    pub tables: IdVec<TableId, Input>,
    pub buffers: IdVec<BufferId, Buffer>,
    pub declarations: IdVec<BufferId, Declaration>,
    pub types: IdVec<TypeId, Ty>,
    pub exprs: Exprs,
    pub conds: Conds,
    pub sites: IdVec<SiteId, Site>,
    pub repeats: usize,
    pub body: Vec<Node>,
}

/// A scalar or a table that a call supplies.
#[derive(Clone)]
pub struct Input {
    pub name: String,
    pub ty: TypeId,
    /// The Rust expression for it, in the stencil's function.
    pub source: TokenStream,
}

/// What only the compiler needs to know of a buffer.
#[derive(Clone, Copy)]
pub struct Declaration {
    pub span: Span,
    pub ty: TypeId,
    /// Whether the buffer's axes were written out. Otherwise they grow to those of its values.
    pub has_fixed_axes: bool,
    /// The number of sweeps and run-time loops around the declaration.
    pub depth: usize,
    /// Whether a `let` gave it a value, as opposed to the compiler or a later assignment.
    pub has_initialiser: bool,
    /// Whether the run time reads it, so that it must stay in memory under this id.
    pub is_pinned: bool,
}

#[derive(Clone, Hash)]
pub enum Action {
    Store(Place),
    /// Combines the value, a load, along an axis into the target.
    Fold {
        target: BufferId,
        op: Op,
        axis: Axis,
    },
    /// Evaluates the value for its faults.
    Assert {
        shown: Vec<BufferId>,
    },
}

#[derive(Clone)]
pub struct Statement {
    /// The statement of the footprint on whose points this one is computed.
    pub origin: StepId,
    pub action: Action,
    pub value: ExprId,
    /// The conditions between the target's declaration and the statement.
    pub mask: CondId,
    /// All conditions around the statement.
    pub context: CondId,
    pub space: Axes,
    pub span: Span,
}

impl Statement {
    pub fn target(&self) -> Option<Place> {
        match self.action {
            Action::Store(place) => Some(place),
            Action::Fold { target, .. } => Some(Place::centre(target)),
            Action::Assert { .. } => None,
        }
    }

    /// The value, and the target's run-time position.
    pub fn roots(&self) -> Vec<ExprId> {
        let position = self.target().into_iter().flat_map(|place| place.positions());
        [self.value].into_iter().chain(position).collect()
    }
}

impl Stencil {
    pub fn statements(&self) -> Vec<&Statement> {
        Node::statements(&self.body)
    }

    /// Everything that a statement reads, masks included.
    pub fn reads(&self, statement: &Statement) -> Vec<Place> {
        let mut places = Vec::new();
        let mut conds = vec![statement.mask];
        for id in self.exprs.reachable(&statement.roots()) {
            match self.exprs[id] {
                Expr::Load(place) => places.push(place),
                Expr::Test(cond) | Expr::Checked { context: cond, .. } => conds.push(cond),
                _ => {}
            }
        }
        places.extend(conds.into_iter().flat_map(|cond| self.conds.masks(cond)).map(Place::centre));
        match &statement.action {
            Action::Store(_) => {}
            Action::Fold { target, .. } => places.push(Place::centre(*target)),
            Action::Assert { shown } => places.extend(shown.iter().copied().map(Place::centre)),
        }
        places
    }

    pub fn can_fault(&self, statement: &Statement) -> bool {
        let exprs = self.exprs.reachable(&statement.roots());
        exprs.into_iter().any(|id| matches!(self.exprs[id], Expr::Checked { .. }))
    }

    /// A new temporary with the type and axes of another buffer.
    pub fn add_temporary_like(&mut self, model: BufferId, name: String) -> BufferId {
        let role = table::Role::Temporary { may_be_unassigned: false };
        self.declarations.push(self.declarations[model]);
        self.buffers.push(Buffer { name, role, ..self.buffers[model] })
    }

    /// The type with this meaning.
    pub fn type_id(&mut self, ty: Ty) -> TypeId {
        let found = self.types.iter().find(|(_, known)| **known == ty).map(|(id, _)| id);
        found.unwrap_or_else(|| self.types.push(ty))
    }
}

/// Calls `visit` on each statement, with the loops around it from the outermost in.
pub fn walk<'a>(nodes: &'a [Node], visit: &mut impl FnMut(&'a Statement, &[&'a Node])) {
    fn descend<'a>(
        nodes: &'a [Node],
        around: &mut Vec<&'a Node>,
        visit: &mut impl FnMut(&'a Statement, &[&'a Node]),
    ) {
        for node in nodes {
            match node {
                Node::Statement(statement) => visit(statement, around),
                Node::Sweep(_, body) | Node::Repeat(_, body) => {
                    around.push(node);
                    descend(body, around, visit);
                    around.pop();
                }
            }
        }
    }
    descend(nodes, &mut Vec::new(), visit);
}

pub fn is_in_sweep(around: &[&Node]) -> bool {
    around.iter().any(|node| matches!(node, Node::Sweep(..)))
}
