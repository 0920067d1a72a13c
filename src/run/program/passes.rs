//! Cuts the queue into passes over memory.

use std::collections::HashMap;

use super::group::{Draft, Group};
use super::report;
use super::unit::{Unit, Work};
use crate::run::Tuning;

pub(super) enum Pass {
    /// It runs as a plain call would.
    Alone(Unit),
    Tiled(Group),
}

/// Gives `run` the passes in order.
pub(super) fn for_each_pass<E>(
    units: Vec<Unit>,
    tuning: &Tuning,
    mut run: impl FnMut(Pass) -> Result<(), E>,
) -> Result<(), E> {
    if is_cached(&units, tuning) {
        if units.len() > 1 {
            report::note(|| "the calls ran one by one, as their fields fit in a fast cache".into());
        }
        return units.into_iter().try_for_each(|unit| run(alone(unit, tuning)));
    }
    let (drafts, mut units) = (even_drafts(&units, tuning), units.into_iter());
    for draft in drafts {
        let own = Vec::from_iter(units.by_ref().take(draft.len()));
        if let Some((obstacle, Unit { name, line, .. })) =
            draft.obstacle.zip(units.as_slice().first())
        {
            report::note(|| {
                format!("{name} at line {line} starts a pass over memory, as {obstacle}")
            });
        }
        let group = draft.finish(own, tuning);
        let is_wasteful = group.members.len() > 1 && group.is_wasteful(tuning);
        if is_wasteful {
            let Unit { name, line, .. } = group.members[0].unit;
            report::note(|| {
                format!(
                    "the calls from {name} at line {line} on ran one by one, as tiles would move more memory"
                )
            });
        }
        if is_wasteful || group.members.len() == 1 {
            group.members.into_iter().try_for_each(|member| run(alone(member.unit, tuning)))?;
        } else {
            run(Pass::Tiled(group))?;
        }
    }
    Ok(())
}

/// Then tiles would save nothing, and their wedges and narrow bands have a cost.
fn is_cached(units: &[Unit], tuning: &Tuning) -> bool {
    let touches = units.iter().flat_map(|unit| &unit.touches);
    let bytes = || {
        let fields: HashMap<_, _> = touches.map(|touch| (touch.memory, touch.bytes())).collect();
        fields.into_values().fold(0, i64::saturating_add)
    };
    tuning.is_last_cache_near && tuning.tile.is_none() && bytes() <= tuning.last_cache / 4 * 3
}

fn alone(unit: Unit, tuning: &Tuning) -> Pass {
    match unit.work {
        // It has no tiles of its own.
        Work::Fused(_) => {
            let draft = Draft::new(std::slice::from_ref(&unit), tuning);
            Pass::Tiled(draft.finish(vec![unit], tuning))
        }
        Work::Phase(_) | Work::Points(_) => Pass::Alone(unit),
    }
}

/// As few as can be. Of equal length, they have wider tiles, and no short one is left to wait for memory.
fn even_drafts(units: &[Unit], tuning: &Tuning) -> Vec<Draft> {
    let longest = drafts(units, units.len(), tuning);
    if longest.len() < 2 {
        return longest;
    }
    let mut even = drafts(units, units.len().div_ceil(longest.len()), tuning);
    if even.len() > longest.len() {
        return longest;
    }
    for (even, longest) in even.iter_mut().zip(longest) {
        even.obstacle = even.obstacle.or(longest.obstacle);
    }
    even
}

/// Each takes the `most` units that it can.
fn drafts(mut units: &[Unit], most: usize, tuning: &Tuning) -> Vec<Draft> {
    let next = || {
        let draft =
            (!units.is_empty()).then(|| Draft::new(&units[..most.min(units.len())], tuning))?;
        units = &units[draft.len()..];
        Some(draft)
    };
    std::iter::from_fn(next).collect()
}
