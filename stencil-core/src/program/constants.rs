//! Propagates the constant arguments of a call through its stencil.
//!
//! Only those are taken that save work: they decide a branch, or are an integer exponent.

use std::collections::{BTreeSet, HashMap};

use crate::ids::{BufferId, CondId, ExprId, ScalarId};
use crate::oir::{self, Expr, Literal, Stencil};
use crate::scalar::{Op, ScalarType, Value};
use crate::table::Role;

/// What follows from some scalars.
#[derive(Default)]
pub struct Folded {
    exprs: HashMap<ExprId, Known>,
    /// The temporaries that only ever have one value.
    buffers: HashMap<BufferId, Known>,
}

#[derive(Clone)]
struct Known {
    value: Value,
    /// The scalars that it comes from.
    sources: BTreeSet<ScalarId>,
}

/// Those of the `given` scalars that are worth compiling in.
pub fn useful(
    stencil: &Stencil,
    generics: &[ScalarType],
    given: &[(ScalarId, Literal)],
) -> Vec<(ScalarId, Value)> {
    let ty = |scalar| stencil.types[stencil.scalars[scalar].ty].resolve(generics);
    // The cast is for a literal of another kind, which rustc will refuse.
    let typed = given.iter().map(|&(id, literal)| (id, literal.value(ty(id)).cast(ty(id))));
    let mut constants = Vec::from_iter(typed);
    let folded = Folded::new(stencil, generics, &constants);
    let tests = folded.exprs.values().filter(|known| known.value.ty() == ScalarType::Bool);
    let exponents = stencil.exprs.ids().filter_map(|id| match &stencil.exprs[id] {
        Expr::Apply(Op::Powi | Op::Pow, operands) => folded.exprs.get(&operands[1]),
        _ => None,
    });
    let useful = BTreeSet::from_iter(tests.chain(exponents).flat_map(|known| &known.sources));
    constants.retain(|(scalar, _)| useful.contains(scalar));
    constants
}

impl Folded {
    pub fn new(stencil: &Stencil, generics: &[ScalarType], given: &[(ScalarId, Value)]) -> Self {
        if given.is_empty() {
            return Self::default();
        }
        let (mut folded, mut stores) = (Self::default(), HashMap::<_, usize>::new());
        for target in stencil.statements().iter().filter_map(|statement| statement.target()) {
            *stores.entry(target.buffer).or_default() += 1;
        }
        oir::walk(&stencil.body, &mut |statement, around| {
            for id in stencil.exprs.reachable(&statement.roots()) {
                let ty = stencil.types[stencil.exprs.ty(id)].resolve(generics);
                let known = folded.evaluate(&stencil.exprs[id], ty, given);
                folded.exprs.extend(known.map(|known| (id, known)));
            }
            if let oir::Action::Store(place) = statement.action
                && let Some(known) = folded.exprs.get(&statement.value)
                && place.is_centre()
                && stores[&place.buffer] == 1
                && statement.mask == CondId::TRUE
                && stencil.declarations[place.buffer].depth == around.len()
                && matches!(
                    stencil.buffers[place.buffer].role,
                    Role::Temporary { may_be_unassigned: false }
                )
            {
                folded.buffers.insert(place.buffer, known.clone());
            }
        });
        folded
    }

    fn evaluate(&self, expr: &Expr, ty: ScalarType, given: &[(ScalarId, Value)]) -> Option<Known> {
        let operands = expr.operands().into_iter().map(|id| self.exprs.get(&id));
        let operands: Vec<_> = operands.collect::<Option<_>>()?;
        let mut sources = BTreeSet::from_iter(operands.iter().flat_map(|it| &it.sources).copied());
        let operands = Vec::from_iter(operands.iter().map(|known| known.value));
        let value = match *expr {
            Expr::Load(place) if place.is_centre() => {
                return self.buffers.get(&place.buffer).cloned();
            }
            Expr::Scalar(scalar) => {
                sources.insert(scalar);
                given.iter().find(|(id, _)| *id == scalar)?.1
            }
            Expr::Literal(literal) => literal.value(ty),
            Expr::Apply(op, _) => Value::apply(op, &operands),
            Expr::Cast(_) => operands[0].cast(ty),
            Expr::Select(_) => operands[if operands[0].get() { 1 } else { 2 }],
            _ => return None,
        };
        Some(Known { value, sources })
    }

    /// What stands for an expression that the scalars decide.
    pub fn literal(&self, id: ExprId) -> Option<Literal> {
        let Known { value, .. } = self.exprs.get(&id).filter(|known| !known.sources.is_empty())?;
        Some(match value.ty() {
            ScalarType::Bool => Literal::Bool(value.get()),
            ty if ty.is_integer() => Literal::Integer(value.cast(ScalarType::I64).get()),
            _ => Literal::Real {
                single: value.cast(ScalarType::F32).get::<f32>().to_bits(),
                double: value.cast(ScalarType::F64).get::<f64>().to_bits(),
            },
        })
    }

    pub fn mask(&self, mask: BufferId) -> Option<bool> {
        self.buffers.get(&mask).map(|known| known.value.get())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::Id;

    #[test]
    fn a_literal_of_the_wrong_type_is_left_to_rustc() {
        let source =
            "#[stencil] fn f(out: &mut Field<f64>, x: f64) { if x.sqrt() > 0.5 { out = 1.0; } }";
        let (stencil, x) = (crate::front::lower_source(source).unwrap(), ScalarId::new(0));
        assert_eq!(useful(&stencil, &[], &[(x, Literal::Bool(true))]), [(x, Value::new(1.0))]);
    }
}
