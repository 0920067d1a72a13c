//! Recognises a stencil by its OIR.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Node, Stencil};

impl Stencil {
    /// Stencils with the same one compute the same from the same arguments, but for `fast_math`.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        let Self {
            axes,
            staggered,
            fields,
            scalars,
            tables,
            buffers,
            types,
            exprs,
            conds,
            body,
            name: _,
            declarations: _,
            sites: _,
            repeats: _,
        } = self;
        (axes, staggered, fields.len(), scalars.len(), tables.len()).hash(&mut hasher);
        for buffer in buffers.values() {
            (buffer.role, buffer.axes, buffer.ty).hash(&mut hasher);
        }
        exprs.ids().for_each(|id| (&exprs[id], types[exprs.ty(id)]).hash(&mut hasher));
        conds.formulas().values().as_slice().hash(&mut hasher);
        add_nodes(body, &mut hasher);
        hasher.finish()
    }
}

fn add_nodes(nodes: &[Node], hasher: &mut DefaultHasher) {
    nodes.len().hash(hasher);
    for node in nodes {
        std::mem::discriminant(node).hash(hasher);
        match node {
            Node::Statement(statement) => {
                (&statement.action, statement.value, statement.mask, statement.space).hash(hasher);
            }
            Node::Sweep(sweep, body) => {
                (sweep.direction.sign(), sweep.range).hash(hasher);
                add_nodes(body, hasher);
            }
            Node::Repeat(repeat, body) => {
                repeat.active.hash(hasher);
                add_nodes(body, hasher);
            }
        }
    }
}
