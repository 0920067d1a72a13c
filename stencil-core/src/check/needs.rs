//! Mistakes that show in the points where statements are computed, on a roomy grid.

use super::name;
use crate::analysis::{footprint, samples};
use crate::demand::{Demand, Geometry, Unassigned};
use crate::errors::Errors;
use crate::geometry::{Axes, Axis};
use crate::oir::{Expr, Node, Stencil, walk};
use crate::table::Role;

const MOST_UNASSIGNED: usize = 8;

pub fn check(stencil: &Stencil, errors: &mut Errors) {
    let statements = stencil.statements();
    let may_be_unassigned = stencil
        .buffers
        .values()
        .any(|buffer| buffer.role == Role::Temporary { may_be_unassigned: true });
    let stores_off_centre = statements
        .iter()
        .filter_map(|statement| statement.target())
        .any(|target| !target.is_centre());
    if !may_be_unassigned && !stores_off_centre && stencil.repeats == 0 {
        return;
    }
    let mut footprint = footprint(stencil);
    for geometry in samples(&footprint) {
        let mut demand = Demand::new(&footprint, &geometry);
        // A walk finds only the first.
        for _ in 0..MOST_UNASSIGNED {
            let Some(read) = demand.unassigned else { break };
            unassigned(stencil, &read, &geometry, errors);
            footprint.buffers[read.buffer].role = Role::Temporary { may_be_unassigned: false };
            demand = Demand::new(&footprint, &geometry);
        }
        if let Some((step, buffer)) = demand.stray_store(&footprint, &geometry.domain) {
            let problem = format!(
                "at an end of the loop, this store to `{}` lands outside the domain",
                name(stencil, buffer)
            );
            let help =
                "leave that level out, as in `for K in forward(..-1)` for a store at `K + 1`";
            errors.at(statements[step.0 as usize].span, problem, help);
        }
        loops_beyond_domain(stencil, &demand, &geometry, errors);
        if errors.check().is_err() {
            return;
        }
    }
}

fn unassigned(stencil: &Stencil, read: &Unassigned, geometry: &Geometry, errors: &mut Errors) {
    let statement = stencil.statements()[read.reader.0 as usize];
    let parts = stencil.exprs.reachable(&statement.roots()).into_iter();
    let of_buffer = parts.filter_map(|id| match stencil.exprs[id] {
        Expr::Load(place) if place.buffer == read.buffer => Some((place, stencil.exprs.span(id))),
        _ => None,
    });
    let span = of_buffer
        .max_by_key(|(place, _)| !place.is_centre())
        .map_or(statement.span, |(_, span)| span);
    let (levels, count) = (read.points[Axis::K], geometry.lengths[Axis::K]);
    let place = match levels.start {
        _ if levels.len() != 1 || !stencil.buffers[read.buffer].axes.has(Axis::K) => "where".into(),
        ..0 => "below level 0, where".into(),
        level if level >= count => "above the last level, where".into(),
        level if level >= count / 2 => format!("at level `K.len() - {}`, where", count - level),
        level => format!("at level {level}, where"),
    };
    let name = name(stencil, read.buffer);
    let problem = format!("`{name}` is read {place} it may not have been assigned");
    errors.at(
        span,
        problem,
        format!(
            "assign it there too, or give it a value to start with, as in `let mut {name} = 0.0;`"
        ),
    );
}

fn loops_beyond_domain(
    stencil: &Stencil,
    demand: &Demand,
    geometry: &Geometry,
    errors: &mut Errors,
) {
    let (mut assigning, mut beyond) = (Vec::new(), vec![false; stencil.repeats]);
    walk(&stencil.body, &mut |statement, around| {
        let (points, target) = (demand.points[statement.origin].hull(), statement.target());
        for node in around {
            let Node::Repeat(repeat, _) = node else { continue };
            let mut axes =
                (statement.space & (Axes::IJ | stencil.buffers[repeat.active].axes)).iter();
            beyond[repeat.id.0 as usize] |= !points.is_empty()
                && axes.any(|axis| !geometry.domain[axis].contains(points[axis]));
            let parameter =
                target.filter(|target| stencil.buffers[target.buffer].role.field().is_some());
            assigning.extend(parameter.map(|target| (repeat.id, target.buffer, statement.span)));
        }
    });
    for (repeat, buffer, span) in assigning {
        if std::mem::take(&mut beyond[repeat.0 as usize]) {
            let name = name(stencil, buffer);
            let problem = format!(
                "a run-time loop assigns `{name}`, which is never written outside the domain, but the loop's other results are read beyond it"
            );
            errors.at(
                span,
                problem,
                format!(
                    "iterate on a copy, `let mut t = {name};`, and assign `{name}` after the loop"
                ),
            );
        }
    }
}
