//! Finds the marches that a chain or a convoy could make one kernel of.

use crate::geometry::Axis;
use crate::ids::StageId;
use crate::table::{Nest, Phase};

/// A march along J that holds only stages, and more than one.
pub struct RowMarch {
    /// Each stage, and its offset from the front.
    pub leads: Vec<(StageId, i64)>,
    /// Whether it lies in a march along K.
    pub is_within_levels: bool,
}

impl RowMarch {
    pub fn all_in(phases: &[Phase]) -> Vec<Self> {
        let mut marches = Vec::new();
        for nest in phases.iter().flat_map(|phase| &phase.body) {
            find(nest, false, &mut marches);
        }
        marches
    }

    pub fn leads_over_last(&self) -> Vec<(StageId, i64)> {
        let last = self.leads.last().map_or(0, |&(_, lead)| lead);
        self.leads.iter().map(|&(id, lead)| (id, lead - last)).collect()
    }
}

fn find(nest: &Nest, is_within_levels: bool, marches: &mut Vec<RowMarch>) {
    match nest {
        // One kernel runs its loops on all their points in a row, so no march along I may clip them.
        Nest::Stage(_) | Nest::Repeat(..) | Nest::March { axis: Axis::I, .. } => {}
        Nest::March { axis: Axis::J, body, .. } => {
            let leads = body.iter().map(|lead| match lead.nest {
                Nest::Stage(id) => Some((id, lead.offset)),
                _ => None,
            });
            let leads = leads.collect::<Option<Vec<_>>>().filter(|leads| leads.len() > 1);
            marches.extend(leads.map(|leads| RowMarch { leads, is_within_levels }));
        }
        Nest::March { axis: Axis::K, body, .. } => {
            body.iter().for_each(|lead| find(&lead.nest, true, marches));
        }
    }
}
