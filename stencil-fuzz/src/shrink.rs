//! Makes a failing stencil small.

use crate::syntax::{Function, Kind, Node, Program, Type};

/// A stencil that `still_fails`, and that no single step makes smaller without curing it.
///
/// Steps keep the types but not the other rules, so `still_fails` must be false of a stencil that
/// does not compile.
pub fn shrink(mut program: Program, mut still_fails: impl FnMut(&Program) -> bool) -> Program {
    loop {
        let before = program.clone();
        let mut attempt = |program: &mut Program, candidate: Program| {
            let is_better = candidate != *program && still_fails(&candidate);
            if is_better {
                *program = candidate;
            }
            is_better
        };
        for definition in (0..=program.functions.len()).rev() {
            let mut number = 0;
            while let Some(node) = nth(body(&mut program, definition), &mut { number }) {
                let is_improved = simpler(node).into_iter().any(|replacement| {
                    let mut candidate = program.clone();
                    let place = nth(body(&mut candidate, definition), &mut { number });
                    *place.expect("a copy has the same nodes") = replacement;
                    attempt(&mut program, candidate)
                });
                number += usize::from(!is_improved);
            }
        }
        for step in 0.. {
            let Some(candidate) = with_simpler_signature(&program, step) else { break };
            attempt(&mut program, candidate);
        }
        if program == before {
            return program;
        }
    }
}

fn body(program: &mut Program, definition: usize) -> &mut Node {
    &mut program.functions.get_mut(definition).unwrap_or(&mut program.stencil).body
}

/// The node that comes after `left` others, parents first.
fn nth<'a>(node: &'a mut Node, left: &mut usize) -> Option<&'a mut Node> {
    if *left == 0 {
        return Some(node);
    }
    *left -= 1;
    node.children.iter_mut().find_map(|child| nth(child, left))
}

/// What might stand for a node, the boldest first. Each is smaller in some way.
fn simpler(node: &Node) -> Vec<Node> {
    let mut found = Vec::new();
    let without = |index: usize| {
        let mut smaller = node.clone();
        smaller.children.remove(index);
        smaller
    };
    match &node.kind {
        Kind::Block => {
            let statements = node.children.iter().enumerate().rev();
            for (index, statement) in statements.filter(|(_, child)| child.ty == Type::Unit) {
                found.push(without(index));
                if statement.kind == Kind::Block {
                    let mut flat = node.clone();
                    flat.children.splice(index..=index, statement.children.clone());
                    found.push(flat);
                }
            }
        }
        Kind::If if node.ty == Type::Unit && node.children.len() == 3 => found.push(without(2)),
        Kind::Shift(moves) if moves.len() > 1 => found.extend((0..moves.len()).map(|index| {
            let kept = [&moves[..index], &moves[index + 1..]].concat();
            Node { kind: Kind::Shift(kept), ..without(index + 1) }
        })),
        Kind::Assign(operator) if !operator.is_empty() => {
            found.push(Node { kind: Kind::Assign(""), ..node.clone() });
        }
        Kind::Levels(_) => {
            for bound in (0..2).filter(|&bound| node.children[bound].kind != Kind::Open) {
                let mut wider = node.clone();
                wider.children[bound] = Node::statement(Kind::Open, []);
                found.push(wider);
            }
        }
        &Kind::Literal(value) if ![-1.0, 0.0, 1.0].contains(&value) => {
            found.push(Node { kind: Kind::Literal(value.signum()), ..node.clone() });
        }
        _ => {}
    }
    if let Type::Scalar(ty) = node.ty
        && node.as_literal().is_none()
    {
        found.extend([1.0, 0.0].map(|value| Node::literal(value, ty)));
    }
    let parts = node.descendants().into_iter().skip(1);
    found.extend(
        parts.filter(|part| part.ty == node.ty && part.kind != Kind::Open).take(12).cloned(),
    );
    found
}

/// The program after one of the steps that concern no single node, until there are no more.
fn with_simpler_signature(program: &Program, step: usize) -> Option<Program> {
    let mut simpler = program.clone();
    let Function { parameters, body, .. } = &mut simpler.stencil;
    match step {
        0 => simpler.is_staggered = false,
        1 => simpler
            .functions
            .retain(|callee| program.definitions().any(|caller| caller.mentions(&callee.name))),
        2 if body.kind == Kind::Block && body.ty != Type::Unit => {
            body.children.pop();
            body.ty = Type::Unit;
        }
        2 => {}
        _ if program.stencil.mentions(&parameters.get(step - 3)?.name) => {}
        _ => drop(parameters.remove(step - 3)),
    }
    Some(simpler)
}
