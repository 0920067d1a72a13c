//! The axes that temporaries and statements vary along.

use super::{Notes, Uniform, name};
use crate::errors::Errors;
use crate::geometry::{Axes, Axis};
use crate::ids::{CondId, ExprId, IdVec};
use crate::oir::{Action, Expr, Index, Node, Place, Statement, Stencil, is_in_sweep, walk};
use crate::table::{Cond, Role, Shift};

/// The axes of each expression.
pub type Inferred = IdVec<ExprId, Axes>;

/// Grows temporaries to the axes of their values and masks, gives each statement its space, and
/// drops every move along an axis that a buffer lacks.
pub fn infer(stencil: &mut Stencil) -> Inferred {
    let mut statements = Vec::new();
    walk(&stencil.body, &mut |statement, around| {
        let parts = stencil.exprs.reachable(&statement.roots());
        statements.push((statement.clone(), parts, is_in_sweep(around)));
    });
    let mut inferred: Inferred = stencil.exprs.ids().map(|_| Axes::NONE).collect();
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for (statement, parts, in_sweep) in &mut statements {
            for &id in &*parts {
                inferred[id] = of_expr(stencil, &inferred, id);
            }
            let sweep = if *in_sweep { Axes::K } else { Axes::NONE };
            let given = of_statement(stencil, &inferred, statement) | sweep;
            let folded = match statement.action {
                Action::Fold { axis, .. } => axis.into(),
                _ => Axes::NONE,
            };
            statement.space = given | folded;
            if let Some(Place { buffer, .. }) = statement.target() {
                let axes = &mut stencil.buffers[buffer].axes;
                if !stencil.declarations[buffer].has_fixed_axes
                    && !(given - folded - *axes).is_empty()
                {
                    *axes |= given - folded;
                    has_grown = true;
                }
                statement.space |= *axes;
            }
        }
    }
    let buffers = &stencil.buffers;
    let flatten = |place: Place| {
        let axes = buffers[place.buffer].axes;
        let index =
            Axis::ALL.map(|axis| if axes.has(axis) { place.index[axis] } else { Index::Offset(0) });
        Place { index, ..place }
    };
    for id in stencil.exprs.ids() {
        if let Expr::Load(place) = &mut stencil.exprs[id] {
            *place = flatten(*place);
        }
    }
    let mut statements = statements.into_iter();
    stencil.body = Node::flat_map(&stencil.body, &mut |_| {
        let (mut statement, ..) = statements.next()?;
        if let Action::Store(place) = &mut statement.action {
            *place = flatten(*place);
        }
        Some(statement)
    });
    inferred
}

pub fn of_cond(stencil: &Stencil, cond: CondId) -> Axes {
    stencil.conds.axes(cond, |mask| stencil.buffers[mask].axes)
}

fn of_place(stencil: &Stencil, inferred: &Inferred, place: &Place) -> Axes {
    stencil.buffers[place.buffer].axes.iter().fold(Axes::NONE, |axes, axis| {
        match place.index[axis] {
            Index::Offset(_) => axes | axis.into(),
            Index::At { position, .. } => axes | inferred[position],
        }
    })
}

fn of_expr(stencil: &Stencil, inferred: &Inferred, id: ExprId) -> Axes {
    let expr = &stencil.exprs[id];
    let own = match *expr {
        Expr::Load(ref place) => return of_place(stencil, inferred, place),
        Expr::Position(axis) => axis.into(),
        Expr::Test(cond) | Expr::Checked { context: cond, .. } => of_cond(stencil, cond),
        _ => Axes::NONE,
    };
    expr.operands().into_iter().fold(own, |axes, operand| axes | inferred[operand])
}

/// The axes of all that a statement reads.
fn of_statement(stencil: &Stencil, inferred: &Inferred, statement: &Statement) -> Axes {
    let shown = match &statement.action {
        Action::Assert { shown } => &shown[..],
        _ => &[],
    };
    let shown = shown.iter().map(|&buffer| stencil.buffers[buffer].axes);
    let roots = statement.roots().into_iter().map(|root| inferred[root]);
    roots.chain(shown).fold(of_cond(stencil, statement.mask), |all, one| all | one)
}

pub fn check_uniform(stencil: &Stencil, notes: &Notes, errors: &mut Errors) {
    for &(uniform, span) in &notes.uniform {
        let (problem, help) = match uniform {
            Uniform::AroundLoop(cond) if of_cond(stencil, cond).has(Axis::K) => {
                let is_loop = |leaf: &Cond| matches!(*leaf, Cond::Data(mask) if name(stencil, mask) == "active" && stencil.buffers[mask].axes.has(Axis::K));
                match stencil.conds.leaves(cond).iter().any(is_loop) {
                    true => (
                        "a `for K` loop cannot stand inside a loop whose condition or `break` varies along K",
                        "decide it with a `Field<T, IJ>` that a `forward` loop assigns",
                    ),
                    false => (
                        "a `for K` loop cannot stand under a condition that varies along K",
                        "move the `if` inside the loop",
                    ),
                }
            }
            Uniform::Bound(bound) if stencil.buffers[bound].axes.has(Axis::K) => (
                "this bound varies along K",
                "use a scalar or a `Field<i32, IJ>`, or one level of it as in `top[K.at(0)]`",
            ),
            Uniform::AroundReduction(cond) if !of_cond(stencil, cond).is_empty() => (
                "a reduction cannot stand under a condition that varies from point to point",
                "reduce first with `let`, or move the condition inside, as in `reduce::sum(if c { x } else { 0.0 })`",
            ),
            _ => continue,
        };
        errors.at(span, problem, help);
    }
}

/// Refuses stores of what varies along an axis that the target lacks.
pub fn check_targets(stencil: &Stencil, inferred: &Inferred, errors: &mut Errors) {
    walk(&stencil.body, &mut |statement, around| {
        let Action::Store(place) = statement.action else { return };
        let target = &stencil.buffers[place.buffer];
        let exempt = if is_in_sweep(around) { Axes::K } else { Axes::NONE };
        let Some(axis) = (statement.space - target.axes - exempt).first() else { return };
        if let Role::Result(_) = target.role {
            let problem = format!("a stencil returns one value, but this varies along {axis}");
            errors.at(
                statement.span,
                problem,
                "reduce it, as in `reduce::sum(..)`, or assign it to a field",
            );
            return;
        }
        let name = name(stencil, place.buffer);
        let cause = if inferred[statement.value].has(axis) {
            "its value"
        } else {
            "a condition or range around it"
        };
        let help = match axis {
            Axis::K => "take one level with `K.at(n)`, reduce with `reduce::sum_over(K, ..)`, or assign it inside `forward`".into(),
            _ => format!("reduce with `reduce::sum_over({axis}, ..)`, or give `{name}` that axis"),
        };
        errors.at(
            statement.span,
            format!("`{name}` has no axis {axis}, but {cause} varies along {axis}"),
            help,
        );
    });
}

pub fn check_gathers(stencil: &Stencil, notes: &Notes, errors: &mut Errors) {
    for &(field, span) in notes.gathers.iter().filter(|(field, _)| stencil.fields[*field].assigned)
    {
        let name = &stencil.fields[field].name;
        let problem =
            format!("`at` along `I` or `J` cannot read `{name}`, which this stencil assigns");
        errors.at(span, problem, "read one field and assign another");
    }
}

/// Finds the axes along which a field is only read with `at`.
pub fn find_free(stencil: &mut Stencil, notes: &Notes) {
    let mut uses = stencil.fields.map(|_| (Axes::NONE, Axes::NONE));
    for read in stencil.statements().into_iter().flat_map(|statement| stencil.reads(statement)) {
        if let Some(field) = stencil.buffers[read.buffer].role.field() {
            let free = Axes::such_that(|axis| read.access().shift[axis] == Shift::Free);
            uses[field].0 |= free;
            uses[field].1 |= Axes::IJK - free;
        }
    }
    for (id, &(free, bound)) in uses.iter() {
        let relative = if notes.offset_at_run_time.contains(&id) { Axes::K } else { Axes::NONE };
        let field = &mut stencil.fields[id];
        field.free = if field.assigned { Axes::NONE } else { free - bound - relative };
    }
}
