//! Gives lowered OIR its final types, and drops what was only needed while they were open.

use std::collections::HashMap;

use super::Message;
use crate::ids::{ExprId, IdVec, SiteId, StepId, TypeId};
use crate::oir::{Action, Expr, Exprs, Node, Stencil};
use crate::scalar::Op;
use crate::table::{Site, Ty};

/// `is_real` tells the types that cannot be integers, so that dividing by them needs no check.
/// Gives the new number of each site that is left.
pub fn finish(
    stencil: &mut Stencil,
    resolved: &IdVec<TypeId, Ty>,
    is_real: impl Fn(Ty) -> bool,
    messages: &mut Vec<(SiteId, Message)>,
) -> HashMap<SiteId, SiteId> {
    let types = resolved.map(|&ty| stencil.type_id(ty));
    for input in stencil.scalars.values_mut().chain(stencil.tables.values_mut()) {
        input.ty = types[input.ty];
    }
    for (buffer, declaration) in stencil.buffers.values_mut().zip(stencil.declarations.values_mut())
    {
        buffer.ty = resolved[declaration.ty];
        declaration.ty = types[declaration.ty];
    }

    let roots: Vec<_> =
        stencil.statements().into_iter().flat_map(|statement| statement.roots()).collect();
    let (old, old_sites) = (std::mem::take(&mut stencil.exprs), std::mem::take(&mut stencil.sites));
    let (mut exprs, mut sites) = (Exprs::default(), HashMap::new());
    let mut new: HashMap<ExprId, ExprId> = HashMap::new();
    for id in old.reachable(&roots) {
        let (mut expr, ty) = (old[id].map_operands(|operand| new[&operand]), types[old.ty(id)]);
        let same = match &mut expr {
            Expr::Cast(operand) if exprs.ty(*operand) == ty => Some(*operand),
            Expr::Checked { value, fails, site, .. } => {
                let divided = match &exprs[*fails] {
                    Expr::Apply(Op::IsIntegerZero, by) => Some(stencil.types[exprs.ty(by[0])]),
                    _ => None,
                };
                if divided.is_some_and(&is_real) {
                    Some(*value)
                } else {
                    let details = Site { divided, ..old_sites[*site].clone() };
                    *site = *sites.entry(*site).or_insert_with(|| stencil.sites.push(details));
                    None
                }
            }
            _ => None,
        };
        new.insert(id, same.unwrap_or_else(|| exprs.add(expr, ty, old.span(id))));
    }
    stencil.exprs = exprs;

    let mut count = 0;
    stencil.body = Node::flat_map(&stencil.body, &mut |statement| {
        let mut statement = statement.clone();
        (statement.origin, statement.value) = (StepId(count), new[&statement.value]);
        if let Action::Store(place) = &mut statement.action {
            *place = place.map_positions(|position| new[&position]);
        }
        count += 1;
        [statement]
    });
    messages.retain_mut(|(site, _)| sites.get(site).map(|&new| *site = new).is_some());
    sites
}
