//! Chooses the rows that a loop prefetches.

use std::collections::BTreeMap;

use crate::Compiled;
use crate::geometry::Axis;
use crate::ids::{BufferId, StageId};
use crate::oir::{Index, Place};
use crate::table::{Access, Placement, Stage};

/// For each shared buffer among `loads`, the row that a march reaches first.
pub fn leading_rows(compiled: &Compiled, stage: &Stage, loads: Vec<Place>) -> Vec<Place> {
    let (schedule, sign) = (&compiled.table.schedule, stage.direction.sign() as i32);
    let mut leading: BTreeMap<BufferId, Place> = BTreeMap::new();
    for place in loads {
        let lead = |place: &Place| place.offsets().map(|[i, j, k]| (sign * k, j, i));
        let is_shared = schedule.placements[place.buffer] == Placement::Shared;
        // One with fewer axes is read again and again, and so is cached.
        let is_row = schedule.buffers[place.buffer].axes == stage.space;
        if is_shared && is_row && lead(&place).is_some() {
            let best = leading.entry(place.buffer).or_insert(place);
            if lead(&place) > lead(best) {
                *best = place;
            }
        }
    }
    leading.into_values().collect()
}

/// The same on each of the two levels that a pair reaches first. The upper point may read the lower of them
/// rows before the lower point does.
pub fn leading_rows_of_pair(
    compiled: &Compiled,
    stage: &Stage,
    mut loads: Vec<Place>,
) -> Vec<Place> {
    let upper = leading_rows(compiled, stage, loads.clone());
    let plane = |place: &Place| (place.buffer, place.index[Axis::K]);
    loads.retain(|load| upper.iter().all(|row| plane(row) != plane(load)));
    [leading_rows(compiled, stage, loads), upper].concat()
}

/// In a convoy, the loops that run everywhere share their rows out by their costs, so that memory is
/// asked for each once, and steadily. A loop of a region adds only what none of those reads.
pub fn prefetched(compiled: &Compiled, id: StageId) -> Vec<Place> {
    let schedule = &compiled.table.schedule;
    let (stages, convoy) = (&schedule.stages, schedule.convoy_of(id).unwrap_or_default());
    let loads = |id: StageId| compiled.kernels[id].loads(&compiled.stencil);
    let is_shared = |write: &&Access| schedule.placements[write.buffer] == Placement::Shared;
    let wide = Vec::from_iter(convoy.iter().filter(|(id, _)| stages[*id].is_unconditional));
    let from_front =
        wide.iter().flat_map(|&&(id, lead)| loads(id).into_iter().map(move |load| on(load, lead)));
    let common = leading_rows(compiled, &stages[id], from_front.collect());

    let mut own = leading_rows(compiled, &stages[id], loads(id));
    own.retain(|row| common.iter().all(|other| other.buffer != row.buffer));
    let outputs = wide.iter().map(|(id, _)| stages[*id].writes.iter().filter(is_shared).count());
    let mut streams = Vec::from_iter(outputs);
    for row in common {
        let spare_time = |&n: &usize| 64 * stages[wide[n].0].cost as usize / (streams[n] + 1);
        let Some(idlest) = (0..wide.len()).max_by_key(spare_time) else { break };
        let &(stage, lead) = wide[idlest];
        streams[idlest] += 1;
        own.extend((stage == id).then(|| on(row, -lead)));
    }
    own
}

/// The place so many rows further.
fn on(mut place: Place, rows: i64) -> Place {
    if let Index::Offset(by) = &mut place.index[Axis::J] {
        *by = by.saturating_add(rows as i32);
    }
    place
}
