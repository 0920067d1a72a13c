//! Passes from OIR to OIR. None changes a bit of any result, or the halo that a call needs.

mod hoist;
mod in_place;
mod inline;
mod peel;
mod prune;
mod regions;
mod rename;
mod rewriter;
mod select;

pub use inline::Costs;
pub use rewriter::Rewriter;

use crate::compile::Options;
use crate::ids::StepId;
use crate::oir::{self, Node, Statement};
use crate::table::Footprint;

/// The passes that make statements with points of their own, and so come before the footprint.
pub fn restate(rewriter: &mut Rewriter, options: &Options) {
    regions::store_regions_directly(rewriter);
    hoist::hoist_invariants(rewriter);
    number_statements(rewriter);
    peel::peel_last_levels(rewriter, options);
    number_statements(rewriter);
}

fn number_statements(rewriter: &mut Rewriter) {
    let mut origins = (0..).map(StepId);
    rewriter.stencil.body = Node::flat_map(&rewriter.stencil.body, &mut |statement| {
        origins.next().map(|origin| Statement { origin, ..statement.clone() })
    });
    debug_assert_eq!(oir::verify(&rewriter.stencil), Ok(()));
}

/// Afterwards every mask is static, and every statement can run as one loop over its points.
pub fn transform(rewriter: &mut Rewriter, footprint: &Footprint, options: &Options, costs: Costs) {
    let mut run = |is_on: bool, pass: &dyn Fn(&mut Rewriter)| {
        if is_on {
            pass(rewriter);
            debug_assert_eq!(oir::verify(&rewriter.stencil), Ok(()));
        }
    };
    run(true, &|rewriter| select::branches_to_selects(rewriter, footprint));
    run(options.rename, &rename::rename_temporaries);
    run(true, &prune::prune_unused);
    run(options.inline, &|rewriter| inline::inline_temporaries(rewriter, costs));
    // Last, as inlining would undo it.
    run(true, &in_place::buffer_updates_in_place);
}
