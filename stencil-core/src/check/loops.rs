//! What sweeps and run-time loops may read of what they assign.

use std::collections::{HashMap, HashSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use proc_macro2::Span;

use super::axes::Inferred;
use super::{name, reads};
use crate::errors::Errors;
use crate::geometry::{Axes, Axis};
use crate::ids::{BufferId, CondId, FieldId};
use crate::oir::{Index, Node, Place, Statement, Stencil, is_in_sweep, walk};
use crate::table::Direction;

pub fn check(stencil: &Stencil, inferred: &Inferred, errors: &mut Errors) {
    let mut initial = HashMap::new();
    for statement in stencil.statements() {
        if let Some(target) = statement.target() {
            initial.entry(target.buffer).or_insert(inferred[statement.value]);
        }
    }
    visit(&stencil.body, 0, false, &mut |node, depth, in_sweep| match node {
        Node::Sweep(sweep, body) => {
            running_sums(stencil, body, depth, &initial, errors);
            if !neighbours_of_parameters(stencil, body, errors) {
                growing_reach(stencil, sweep.direction, body, depth, errors);
            }
        }
        Node::Repeat(_, body) => neighbours_in_repeat(stencil, body, in_sweep, errors),
        Node::Statement(_) => {}
    });
}

/// Calls `each` on every loop, with the number of loops around it and whether one is a sweep.
fn visit(nodes: &[Node], depth: usize, in_sweep: bool, each: &mut impl FnMut(&Node, usize, bool)) {
    for node in nodes {
        if let Node::Sweep(_, body) | Node::Repeat(_, body) = node {
            each(node, depth, in_sweep);
            visit(body, depth + 1, in_sweep || matches!(node, Node::Sweep(..)), each);
        }
    }
}

fn targets(body: &[Node]) -> HashSet<BufferId> {
    Node::statements(body)
        .into_iter()
        .filter_map(Statement::target)
        .map(|place| place.buffer)
        .collect()
}

pub fn neighbour_in_repeat(name: &str) -> (String, &'static str) {
    (
        format!(
            "a run-time loop iterates at each point by itself, so it cannot read `{name}`, which it assigns, at an offset"
        ),
        "for a recurrence along K write `for K in forward(..)`; else give the loop known bounds, or call the stencil in a loop of a `#[stencil::program]`",
    )
}

fn neighbours_in_repeat(stencil: &Stencil, body: &[Node], in_sweep: bool, errors: &mut Errors) {
    let assigned = targets(body);
    walk(body, &mut |statement, around| {
        let exempt = if in_sweep || is_in_sweep(around) { Axes::K } else { Axes::NONE };
        for (read, span) in reads(stencil, statement) {
            if assigned.contains(&read.buffer) && !(read.access().moves_along() - exempt).is_empty()
            {
                let (problem, help) = neighbour_in_repeat(name(stencil, read.buffer));
                errors.at(span, problem, help);
            }
        }
    });
}

/// Refuses what looks like a running sum, and is none. `initial` has the axes of initialisers.
fn running_sums(
    stencil: &Stencil,
    body: &[Node],
    depth: usize,
    initial: &HashMap<BufferId, Axes>,
    errors: &mut Errors,
) {
    let mut pending = targets(body);
    pending.retain(|buffer| {
        let declaration = &stencil.declarations[*buffer];
        let is_level = initial.get(buffer).is_some_and(|axes| !axes.has(Axis::K));
        declaration.has_initialiser
            && !declaration.has_fixed_axes
            && declaration.depth <= depth
            && is_level
    });
    for statement in Node::statements(body) {
        for (read, _) in reads(stencil, statement) {
            if read.is_centre() && pending.remove(&read.buffer) {
                let (name, span) =
                    (name(stencil, read.buffer), stencil.declarations[read.buffer].span);
                let problem = format!(
                    "`{name}` has a value of its own at each level, so the `for K` loop that reads and assigns it carries nothing from level to level"
                );
                let help = format!(
                    "write `let mut {name}: Field<_, IJ>` to carry it, or `let mut {name}: Field<_>` to keep the levels apart"
                );
                errors.at(span, problem, help);
            }
        }
        if let Some(target) = statement.target() {
            pending.remove(&target.buffer);
        }
    }
}

/// Refuses horizontal offsets on what depends on a parameter that the sweep assigns. Tells if any.
fn neighbours_of_parameters(stencil: &Stencil, body: &[Node], errors: &mut Errors) -> bool {
    let statements = Node::statements(body).into_iter();
    let statements: Vec<_> =
        statements.map(|statement| (statement.target(), reads(stencil, statement))).collect();
    let parameters = targets(body)
        .into_iter()
        .filter_map(|buffer| Some((buffer, stencil.buffers[buffer].role.field()?)));
    let mut tainted: HashMap<BufferId, FieldId> = parameters.collect();
    while spread(&statements, &mut tainted) {}
    let mut reported = HashSet::new();
    for (read, span) in statements.iter().flat_map(|(_, reads)| reads) {
        let Some(&field) = tainted.get(&read.buffer) else { continue };
        if !(read.access().moves_along() & Axes::IJ).is_empty() {
            let (field, read) = (&stencil.fields[field].name, name(stencil, read.buffer));
            let through = if field == read { String::new() } else { format!(" through `{read}`") };
            let problem = format!(
                "this loop assigns `{field}`, so it cannot read it at a horizontal offset{through}"
            );
            let help = format!(
                "for the values before the loop, copy them first with `let old = {field};`; for the new ones, read them after the loop"
            );
            if reported.insert(problem.clone()) {
                errors.at(*span, problem, help);
            }
        }
    }
    !reported.is_empty()
}

type Accesses = (Option<Place>, Vec<(Place, Span)>);

/// Taints the targets of statements that read what is tainted. Tells whether any was new.
fn spread(statements: &[Accesses], tainted: &mut HashMap<BufferId, FieldId>) -> bool {
    let count = tainted.len();
    for (target, reads) in statements {
        let source = reads.iter().find_map(|(read, _)| tainted.get(&read.buffer).copied());
        if let (Some(target), Some(field)) = (target, source) {
            tainted.entry(target.buffer).or_insert(field);
        }
    }
    tainted.len() > count
}

/// A read of what an earlier level may have stored: its horizontal offset, buffer and span.
type Reach = ([i32; 2], BufferId, Span);

/// Refuses a cycle of dependences from level to level whose horizontal offsets do not cancel.
fn growing_reach(
    stencil: &Stencil,
    direction: Direction,
    body: &[Node],
    depth: usize,
    errors: &mut Errors,
) {
    let graph = dependences(stencil, direction, body, depth);
    for component in kosaraju_scc(&graph) {
        let members: HashSet<_> = component.iter().copied().collect();
        let inner = |node| graph.edges(node).filter(|edge| members.contains(&edge.target()));
        let (mut reached, mut pending) =
            (HashMap::from([(component[0], [0_i64; 2])]), vec![component[0]]);
        let mut grows = false;
        while let Some(node) = pending.pop() {
            for edge in inner(node) {
                let there =
                    [0, 1].map(|axis| reached[&node][axis] + i64::from(edge.weight().0[axis]));
                match reached.insert(edge.target(), there) {
                    None => pending.push(edge.target()),
                    Some(before) => grows |= before != there,
                }
            }
        }
        let moving =
            component.iter().flat_map(|&node| inner(node)).filter(|edge| edge.weight().0 != [0, 0]);
        if let Some(edge) = moving.min_by_key(EdgeRef::id).filter(|_| grows) {
            let (_, buffer, span) = *edge.weight();
            let problem = format!(
                "each level needs `{}` at a further horizontal neighbour, so the halo would grow with the number of levels",
                name(stencil, buffer)
            );
            errors.at(
                span,
                problem,
                "read what the loop carries at this column only, and shift it after the loop",
            );
        }
    }
}

/// Edges lead from each statement of a sweep to the stores whose values it may see.
fn dependences(
    stencil: &Stencil,
    direction: Direction,
    body: &[Node],
    depth: usize,
) -> DiGraph<(), Reach> {
    // A second round shows what a run-time loop carries.
    let rounds = body.iter().flat_map(|node| match node {
        Node::Repeat(_, inner) => Node::statements(inner).repeat(2),
        _ => Node::statements(std::slice::from_ref(node)),
    });
    let statements: Vec<_> = rounds.collect();
    let conjuncts = |cond: CondId| stencil.conds.conjuncts(cond);
    let mut common = statements.first().map_or(Vec::new(), |first| conjuncts(first.context));
    let (mut graph, mut last, mut off_centre) = (DiGraph::new(), HashMap::new(), HashSet::new());
    for statement in &statements {
        let (own, node) = (conjuncts(statement.context), graph.add_node(()));
        common.retain(|cond| own.contains(cond));
        if let Some(target) = statement.target() {
            last.insert(target.buffer, node);
            off_centre.extend((!target.is_centre()).then_some(target.buffer));
        }
    }
    let mut latest: HashMap<BufferId, NodeIndex> = HashMap::new();
    for (node, statement) in graph.node_indices().zip(statements) {
        let overwrites = |place: &Place| {
            place.is_centre() && conjuncts(statement.mask).iter().all(|cond| common.contains(cond))
        };
        let kept = statement.target().filter(|target| !overwrites(target));
        let kept = kept.map(|target| (Place::centre(target.buffer), statement.span));
        for (read, span) in reads(stencil, statement).into_iter().chain(kept) {
            let (buffer, earlier) = (read.buffer, latest.get(&read.buffer));
            let is_outside = stencil.declarations[buffer].depth <= depth;
            let (sees_this_level, sees_earlier_levels) = match read.index[Axis::K] {
                _ if off_centre.contains(&buffer) => (true, true),
                _ if !stencil.buffers[buffer].axes.has(Axis::K) => {
                    (true, is_outside && earlier.is_none())
                }
                Index::Offset(by) => (by == 0, i64::from(by) * direction.sign() < 0),
                Index::At { .. } => (true, true),
            };
            let offset = [Axis::I, Axis::J]
                .map(|axis| if let Index::Offset(by) = read.index[axis] { by } else { 0 });
            let stores = [
                earlier.filter(|_| sees_this_level),
                last.get(&buffer).filter(|_| sees_earlier_levels),
            ];
            for &store in stores.into_iter().flatten() {
                graph.add_edge(node, store, (offset, buffer, span));
            }
        }
        latest.extend(statement.target().map(|target| (target.buffer, node)));
    }
    graph
}
