//! Assignments.

use std::collections::HashSet;

use proc_macro2::Span;

use super::advice::most_similar;
use super::index::{Component, Move};
use super::lowering::Lowering;
use super::names::{bare, span_of};
use super::operation::At;
use super::scope::{Binding, Mutability};
use super::value::{Flow, Stop, Tree, Value};
use crate::errors::source_text;
use crate::geometry::{Axes, Axis};
use crate::ids::{BufferId, CondId, ExprId};
use crate::oir::{Expr, Index, Place};
use crate::scalar::Op;
use crate::table::Cond;

/// The left side of an assignment.
struct Destination {
    /// The buffers, and where they are chosen: a run-time component gives several.
    choices: Vec<(CondId, Tree<BufferId>)>,
    level: Index,
}

struct Store {
    place: Place,
    value: ExprId,
    chosen: CondId,
    span: Span,
}

impl Lowering<'_> {
    pub fn assignment(&mut self, assign: &syn::ExprAssign) -> Flow<Value> {
        let value = self.value(&assign.right);
        if let Err(Stop::Failed) = value {
            self.errors.explain(&assign.left);
            self.give_up_on(&assign.left);
        }
        self.assign(&assign.left, &value?, (&*assign.right).into())
    }

    pub fn compound_assignment(&mut self, binary: &syn::ExprBinary, op: Op) -> Flow<Value> {
        let old = self.value(&binary.left)?;
        let value = self.combine(op, old, binary)?;
        self.assign(&binary.left, &value, (&*binary.right).into())
    }

    /// A variable that was to get its shape from a failed assignment gives no further errors.
    fn give_up_on(&mut self, left: &syn::Expr) {
        if let Some(Binding::Variable(number)) = self.entity(left)
            && self.variables[number].buffers.is_none()
        {
            self.variables[number].is_broken = true;
        }
    }

    fn assign(&mut self, left: &syn::Expr, value: &Value, at: At<'_>) -> Flow<Value> {
        let mut stores = Vec::new();
        self.collect_stores(left, value, at, &mut stores)?;
        self.read_before_storing(&mut stores);
        for Store { place, value, chosen, span } in stores {
            let buffer = &mut self.stencil.buffers[place.buffer];
            let mut within = CondId::TRUE;
            if let Some(field) = buffer.role.field() {
                self.stencil.fields[field].assigned = true;
                if self.stencil.staggered {
                    within = self.stencil.conds.add(Cond::Within(field, buffer.axes));
                }
            } else if self.vertical.is_some()
                && !self.stencil.declarations[place.buffer].has_fixed_axes
            {
                buffer.axes |= Axes::K;
            }
            let cond = self.stencil.conds.and(within, chosen);
            self.under(cond, span, |this| this.store(place, value, span));
        }
        Ok(Tree::UNIT)
    }

    /// Binds the values and levels of several stores, if one would read what an earlier one stored.
    fn read_before_storing(&mut self, stores: &mut [Store]) {
        let (exprs, mut stored) = (&self.stencil.exprs, HashSet::new());
        let conflicts = stores.len() > 1
            && stores.iter().any(|store| {
                let roots: Vec<_> = store.place.positions().chain([store.value]).collect();
                let mut parts = exprs.reachable(&roots).into_iter();
                let conflicts = parts.any(
                    |id| matches!(exprs[id], Expr::Load(read) if stored.contains(&read.buffer)),
                );
                stored.insert(store.place.buffer);
                conflicts
            });
        if conflicts {
            let mut bound = std::collections::HashMap::new();
            let mut once = |id| *bound.entry(id).or_insert_with(|| self.snapshot("stored", id));
            for store in stores {
                store.value = once(store.value);
                store.place = store.place.map_positions(&mut once);
            }
        }
    }

    fn collect_stores(
        &mut self,
        left: &syn::Expr,
        value: &Value,
        at: At<'_>,
        stores: &mut Vec<Store>,
    ) -> Flow<()> {
        let (parts, is_tuple) = match bare(left) {
            syn::Expr::Infer(_) => return Ok(()),
            syn::Expr::Tuple(tuple) => (&tuple.elems, true),
            syn::Expr::Array(array) => (&array.elems, false),
            _ => {
                let Destination { choices, level } = self.destination(left, Some(value))?;
                let types = choices[0].1.map(|buffer| self.stencil.declarations[buffer].ty);
                let values = self.conform(value, &types, at)?.leaves();
                let index = [Index::Offset(0), Index::Offset(0), level];
                for (chosen, buffers) in choices {
                    for (buffer, &value) in buffers.leaves().into_iter().zip(&values) {
                        stores.push(Store {
                            place: Place { buffer, index },
                            value,
                            chosen,
                            span: span_of(left),
                        });
                    }
                }
                return Ok(());
            }
        };
        let values = self.split(Some(value), parts.len(), is_tuple, left)?;
        let mut pairs = parts.iter().zip(values.iter().flatten());
        pairs.try_for_each(|(part, value)| self.collect_stores(part, value, at, stores))
    }

    /// `whole` is the value, if `left` is all of the left side.
    fn destination(&mut self, left: &syn::Expr, whole: Option<&Value>) -> Flow<Destination> {
        match (self.entity(left), bare(left)) {
            (Some(Binding::Variable(number)), _) => {
                self.check_assignable(number, left)?;
                let types =
                    whole.map_or(Tree::Leaf(self.types.open()), |value| self.types_of(value));
                let choices = vec![(CondId::TRUE, self.buffers_of(number, &types))];
                Ok(Destination { choices, level: Index::Offset(0) })
            }
            (Some(Binding::Broken), _) => Err(Stop::Failed),
            (None, syn::Expr::Index(access)) => {
                let base = self.destination(&access.expr, None)?;
                match self.moves(&access.index) {
                    Some(moves) => self.at_level(base, moves?, access),
                    None => self.at_component(base, access),
                }
            }
            (None, syn::Expr::Field(field)) => {
                let mut base = self.destination(&field.base, None)?;
                for (_, buffers) in &mut base.choices {
                    *buffers = self.tuple_member(buffers, &field.member)?.clone();
                }
                Ok(base)
            }
            (binding, other) => {
                let name = source_text(left);
                let help = match (binding, other) {
                    (Some(Binding::Optional(..)), _) => {
                        format!("assign it inside `if let Some({name}) = {name} {{ .. }}`")
                    }
                    (Some(Binding::Table(_)), _) => "a table is only read; use a field".into(),
                    (Some(Binding::Value(_)), _) => {
                        format!("make a temporary of it: `let mut {name} = {name};`")
                    }
                    (None, syn::Expr::Path(_))
                        if let Some(similar) = most_similar(&name, self.frame().names()) =>
                    {
                        format!("did you mean `{similar}`? A new temporary is declared with `let`")
                    }
                    (None, syn::Expr::Path(_)) => format!(
                        "declare a temporary with `let {name} = ..;`, or add a `&mut Field` parameter"
                    ),
                    _ => "only `&mut` fields and temporaries can be assigned".into(),
                };
                Err(self.fail_once(left, format!("cannot assign to `{name}`"), help))
            }
        }
    }

    fn check_assignable(&mut self, number: usize, left: &syn::Expr) -> Flow<()> {
        let variable = &self.variables[number];
        let name = &variable.name;
        let (problem, help) = match variable.mutability {
            _ if variable.is_broken => return Err(Stop::Failed),
            Mutability::Shared => (
                format!("cannot assign to `{name}`, which is not `&mut`"),
                "declare the parameter with `&mut`".to_owned(),
            ),
            Mutability::Immutable => (
                format!("cannot assign twice to `{name}`"),
                format!("declare it with `let mut {name}`"),
            ),
            Mutability::Mutable if number < self.barrier => (
                format!(
                    "a block that is used as a value cannot assign to `{name}`, which is declared outside it"
                ),
                "assign it in a statement of its own".to_owned(),
            ),
            Mutability::Mutable => return Ok(()),
        };
        Err(self.fail_once(left, problem, help))
    }

    fn at_level(
        &mut self,
        base: Destination,
        moves: [Move; 3],
        access: &syn::ExprIndex,
    ) -> Flow<Destination> {
        let (name, span) = (source_text(&access.expr), span_of(&access.expr));
        if moves[..2] != [Move::By(0); 2] {
            let problem = format!("cannot assign to `{name}` at a horizontal neighbour");
            return Err(self.fail(
                &access.index,
                problem,
                "assign at this point, and shift the right side the other way",
            ));
        }
        if moves[Axis::K] == Move::By(0) {
            return Ok(base);
        }
        let Some(sweep) = self.sweep().filter(|_| base.level == Index::Offset(0)) else {
            let problem = format!(
                "`{name}` can be assigned at another level only in `forward` or `backward`"
            );
            let help = "shift the right side the other way, or choose the level with `if K == ..`";
            return Err(self.fail(&access.index, problem, help));
        };
        if base.choices[0]
            .1
            .leaves()
            .iter()
            .any(|&buffer| self.locals[buffer].position.loops > sweep)
        {
            return Err(self.declared_in_sweep(&name, access));
        }
        let level = match self.position(Axis::K, moves[Axis::K], span) {
            Ok(level) => {
                let problem = format!("a store to `{name}` lands outside the domain");
                Index::At {
                    position: self.level_in_domain(level, problem, span),
                    asks_for_column: true,
                }
            }
            Err(index) => index,
        };
        Ok(Destination { level, ..base })
    }

    fn at_component(&mut self, base: Destination, access: &syn::ExprIndex) -> Flow<Destination> {
        let Tree::Array(first) = &base.choices[0].1 else {
            return Err(self.not_an_array(&base.choices[0].1, access));
        };
        let span = span_of(&access.index);
        let selected: Vec<_> = match self.component(&access.index, first.len())? {
            Component::Known(number) => vec![(CondId::TRUE, number)],
            Component::AtRunTime { index, fails, site } => {
                let index = self.checked(index, fails, site);
                let index = self.snapshot("component", index);
                let tests = (0..first.len()).map(|number| {
                    let test = self.is_component(index, number, span);
                    (self.mask(test), number)
                });
                tests.collect()
            }
        };
        let mut choices = Vec::new();
        for (outer, buffers) in &base.choices {
            let Tree::Array(components) = buffers else { continue };
            for &(inner, number) in &selected {
                choices.push((self.stencil.conds.and(*outer, inner), components[number].clone()));
            }
        }
        Ok(Destination { choices, ..base })
    }
}
