//! Register tiles: a second kernel for a stage, which computes two levels at once.
//!
//! Pattern: a loop with one output, many of whose rows the level before has loaded too. Those have
//! left the first cache by then, unlike the rows of one level.
//! Condition: it assigns a field by itself, is no sweep, checks nothing at single points, and touches
//! only shared buffers, at fixed offsets.
//! Rewrite: the kernel and its twin at `K + 1` become one, in which equal loads are made once.

use std::collections::{BTreeMap, HashSet};

use super::Kernel;
use crate::decisions::Mechanism;
use crate::geometry::{Axes, Axis};
use crate::ids::{ExprId, IdVec, StageId};
use crate::oir::{Expr, Exprs, Index};
use crate::table::{Nest, Placement, Schedule, Stage, Work};
use crate::transform::Rewriter;

/// Fewer do not repay compiling three times the code.
const LEAST_SHARED_ROWS: usize = 2;
/// With more, the addresses of the others cost what sharing saves.
const MOST_ROWS_PER_SHARED: usize = 4;
/// Two levels of a dearer loop run out of registers.
const MOST_COST: u32 = 96;

pub type Pairs = BTreeMap<StageId, Kernel>;

pub fn pair_levels(
    rewriter: &mut Rewriter,
    schedule: &Schedule,
    kernels: &IdVec<StageId, Kernel>,
) -> Pairs {
    let mut pairs = Pairs::new();
    let nests = schedule.phases.iter().flat_map(|phase| &phase.body);
    for id in nests.filter_map(alone).filter(|&id| suits(schedule, &schedule.stages[id])) {
        let kernel = &kernels[id];
        let [(target, value)] = kernel.stores[..] else { continue };
        if !target.is_centre() || !is_plain(&rewriter.stencil.exprs, kernel, value) {
            continue;
        }
        let loads = kernel.loads(&rewriter.stencil);
        let whole = loads.iter().filter(|place| schedule.buffers[place.buffer].axes == Axes::IJK);
        let rows = whole.filter_map(|place| Some((place.buffer, place.offsets()?)));
        let rows: HashSet<_> = rows.map(|(buffer, [_, j, k])| (buffer, j, k)).collect();
        let shared = rows.iter().filter(|&&(id, j, k)| rows.contains(&(id, j, k + 1))).count();
        let reason = format!("two levels share {shared} of their {} rows", rows.len());
        if shared < LEAST_SHARED_ROWS {
            continue;
        }
        if rows.len() > MOST_ROWS_PER_SHARED * shared {
            rewriter.decisions.decline(Mechanism::Pair, target.buffer, reason);
        } else {
            let mut above = target;
            above.index[Axis::K] = Index::Offset(1);
            let stores = vec![(target, value), (above, rewriter.shift(value, [0, 0, 1]))];
            pairs.insert(id, Kernel { stores, ..kernel.clone() });
            rewriter.decisions.fire(Mechanism::Pair, target.buffer, reason);
        }
    }
    pairs
}

/// The stage of a nest that has no other, with which it would take turns level by level.
fn alone(nest: &Nest) -> Option<StageId> {
    let mut stages = Vec::new();
    nest.collect_stages(&mut stages);
    <[_; 1]>::try_from(stages).ok().map(|[id]| id)
}

/// Whether its value can be shifted, and its checks are the same on every level.
fn is_plain(exprs: &Exprs, kernel: &Kernel, value: ExprId) -> bool {
    let is_fixed = |id| match exprs[id] {
        Expr::Load(place) => place.offsets().is_some(),
        Expr::Test(_) => false,
        _ => true,
    };
    let varies = |id| matches!(exprs[id], Expr::Load(_) | Expr::Position(_) | Expr::Test(_));
    let checks: Vec<_> = kernel.checks.iter().map(|check| check.fails).collect();
    exprs.reachable(&[value]).into_iter().all(is_fixed)
        && !exprs.reachable(&checks).into_iter().any(varies)
}

fn suits(schedule: &Schedule, stage: &Stage) -> bool {
    stage.work == Work::Kernel
        && stage.space == Axes::IJK
        && !stage.is_swept
        && stage.cost <= MOST_COST
        && stage.accesses().all(|access| schedule.placements[access.buffer] == Placement::Shared)
        // A window takes single levels of an update's temporary.
        && stage.writes.iter().map(|write| &schedule.buffers[write.buffer]).all(|buffer| buffer.axes == Axes::IJK && !buffer.role.is_temporary())
}
