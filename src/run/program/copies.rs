//! Removes a call that only copies a work field, or copies to one.
//!
//! Rewrite: the calls that use the work field use the other field instead.
//! Condition: they read only what was written. A copy from it comes last and takes all that was
//! written, and until then nothing touches its target. A copy to it comes first, and from then on
//! neither field is written.

use stencil_core::geometry::Axis;
use stencil_core::ids::Id;

use super::report;
use super::unit::{Touch, Unit, Work};
use super::work::written_points;
use crate::run::kernel::Buffer;

pub(super) fn remove_copies(units: &mut Vec<Unit>, is_dropped: &dyn Fn(usize) -> bool) {
    for number in (0..units.len()).rev() {
        let Some([from, to]) = ends_of_copy(&units[number]) else { continue };
        let needless = [(from, to), (to, from)].into_iter().find(|(work, kept)| {
            is_dropped(work.memory) && can_stand_in(units, number, work, kept)
        });
        if let Some((work, kept)) = needless {
            let copy = units.remove(number);
            report::note(|| {
                format!("{} at line {} was left out, as it only copies", copy.name, copy.line)
            });
            units.iter_mut().for_each(|unit| redirect(unit, &work, &kept, &copy));
        }
    }
}

/// Its source and its target.
fn ends_of_copy(unit: &Unit) -> Option<[Touch; 2]> {
    let Work::Phase(phase) = &unit.work else { return None };
    let (&[stage], &[first, second]) =
        (&phase.call.plan.tilings[phase.number].stages[..], &unit.touches[..])
    else {
        return None;
    };
    let ends = if first.writes { [second, first] } else { [first, second] };
    (phase.call.table.schedule.stages[stage].is_copy && first.axes == second.axes).then_some(ends)
}

fn can_stand_in(units: &[Unit], copy: usize, work: &Touch, kept: &Touch) -> bool {
    let uses = |unit: &Unit| unit.touches.iter().any(|touch| touch.memory == work.memory);
    let (first, last) = (units.iter().position(uses), units.iter().rposition(uses));
    let (Some(first), Some(last)) = (first, last) else { return false };
    let written = |units, memory| {
        written_points(units, &|other| other == memory).ok().and_then(|mut all| all.remove(&memory))
    };
    let Some(filled) = written(&units[first..=last], work.memory) else { return false };
    let others = (first..=last).filter(|&number| number != copy);
    let mut touches = others.flat_map(|number| &units[number].touches);
    if kept.writes {
        let copied = written(&units[copy..=copy], kept.memory).unwrap_or_default();
        copy == last
            && filled.subtract(&copied).is_empty()
            && touches.all(|touch| touch.memory != kept.memory)
    } else {
        copy == first
            && !touches
                .any(|touch| touch.writes && [work.memory, kept.memory].contains(&touch.memory))
    }
}

fn redirect(unit: &mut Unit, work: &Touch, kept: &Touch, copy: &Unit) {
    let (Work::Phase(phase), Work::Phase(copy)) = (&mut unit.work, &copy.work) else { return };
    let Some(model) = copy.fields.iter().find(|field| field.1 == kept.memory) else { return };
    let model = copy.buffers[model.0.index()];
    let levels = phase.call.plan.first_level - copy.call.plan.first_level;
    let to_domain = levels * model.strides[Axis::K] * kept.element;
    for (id, memory) in phase.fields.iter_mut().filter(|field| field.1 == work.memory) {
        let origins = model.origins.map(|origin| origin.wrapping_offset(to_domain as isize));
        let buffer = &mut phase.buffers[id.index()];
        *buffer = Buffer { origins, strides: model.strides, lookahead: model.lookahead, ..*buffer };
        *memory = kept.memory;
    }
    for touch in unit.touches.iter_mut().filter(|touch| touch.memory == work.memory) {
        (touch.memory, touch.stored) = (kept.memory, kept.stored);
    }
}
