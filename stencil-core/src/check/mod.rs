//! Finds the axes of temporaries, and refuses what the language does not allow but only the whole
//! stencil shows.

mod axes;
mod guards;
mod loops;
pub mod nan;
pub(crate) mod needs;
mod replays;

use std::collections::{HashMap, HashSet};

use proc_macro2::Span;

pub use loops::neighbour_in_repeat;
pub use replays::Replayed;

use crate::errors::{Errors, Outcome};
use crate::front::Lowered;
use crate::ids::{BufferId, CondId, FieldId, IdVec, ScalarId, SiteId};
use crate::oir::{Expr, Place, Statement, Stencil};

/// What lowering has seen, and OIR does not keep.
#[derive(Default)]
pub struct Notes {
    /// The conditions around each buffer's declaration.
    pub contexts: IdVec<BufferId, CondId>,
    pub uniform: Vec<(Uniform, Span)>,
    /// The reads with `I.at` or `J.at`.
    pub gathers: Vec<(FieldId, Span)>,
    /// The fields that are read at a vertical offset which is a run-time position.
    pub offset_at_run_time: HashSet<FieldId>,
    pub hazards: HashMap<SiteId, Hazard>,
    /// In the order in which they were made.
    pub replays: Vec<Replayed>,
    /// The scalars that are not constants.
    pub parameters: HashSet<ScalarId>,
    /// In the checking mode, each statement's source text.
    pub texts: Vec<String>,
}

/// Something that must not vary.
#[derive(Clone, Copy)]
pub enum Uniform {
    /// The conditions around a `for K` loop, along K.
    AroundLoop(CondId),
    /// The bound of a `for K` loop, along K.
    Bound(BufferId),
    /// The conditions around a reduction, along any axis.
    AroundReduction(CondId),
}

/// Why an expression can fault.
#[derive(Clone, Copy, PartialEq)]
pub enum Hazard {
    Division,
    Power,
    Index,
    /// By constants alone, and so at all points or at none.
    Fixed,
}

pub(crate) fn check(lowered: &mut Lowered, notes: &Notes, errors: &mut Errors) -> Outcome<()> {
    let stencil = &mut lowered.stencil;
    let inferred = axes::infer(stencil);
    axes::check_uniform(stencil, notes, errors);
    errors.check()?;
    axes::check_targets(stencil, &inferred, errors);
    axes::check_gathers(stencil, notes, errors);
    axes::find_free(stencil, notes);
    loops::check(stencil, &inferred, errors);
    guards::check(stencil, notes, &mut lowered.checks, errors);
    // The walk needs a bounded reach.
    errors.check()?;
    needs::check(stencil, errors);
    errors.check()
}

/// What a statement reads, each with the span to blame.
fn reads(stencil: &Stencil, statement: &Statement) -> Vec<(Place, Span)> {
    let (mut found, mut conds) = (Vec::new(), vec![statement.mask]);
    for id in stencil.exprs.reachable(&statement.roots()) {
        match stencil.exprs[id] {
            Expr::Load(place) if place.is_centre() => found.push((place, statement.span)),
            Expr::Load(place) => found.push((place, stencil.exprs.span(id))),
            Expr::Test(cond) | Expr::Checked { context: cond, .. } => conds.push(cond),
            _ => {}
        }
    }
    let masks = conds.into_iter().flat_map(|cond| stencil.conds.masks(cond));
    found.extend(masks.map(|mask| (Place::centre(mask), statement.span)));
    found
}

/// The name of the variable that a buffer is a component of.
fn name(stencil: &Stencil, buffer: BufferId) -> &str {
    let name = &stencil.buffers[buffer].name;
    name.split('[').next().unwrap_or(name)
}
