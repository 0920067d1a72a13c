//! Cuts the queue into passes over memory.

use std::collections::HashMap;

use stencil_core::geometry::{Axis, Block};

use super::group::{Draft, Group, Member};
use super::report;
use super::unit::{Touch, Unit, Work};
use crate::run::Tuning;

/// Tiles may move this many times the bytes of plain calls, as they find more in the nearer caches.
const MOST_TRAFFIC: f64 = 1.1;
/// But plain calls find much of their fields in a near cache that has room for them.
const MOST_CACHED_TRAFFIC: f64 = 0.5;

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
        let is_wasteful = group.members.len() > 1 && is_wasteful(&group, tuning);
        if is_wasteful {
            let Unit { name, line, .. } = group.members[0].unit;
            report::note(|| {
                format!(
                    "the calls from {name} at line {line} on ran one by one, as tiles would save no memory traffic"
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

/// Then tiles would save nothing, and their wedges and narrow bands have a cost. Other cores use that cache too.
fn is_cached(units: &[Unit], tuning: &Tuning) -> bool {
    let touches = units.iter().flat_map(|unit| &unit.touches);
    let bytes = || {
        let fields: HashMap<_, _> = touches.map(|touch| (touch.memory, touch.bytes())).collect();
        fields.into_values().fold(0, i64::saturating_add)
    };
    tuning.is_last_cache_near && tuning.tile.is_none() && bytes() <= tuning.last_cache / 2
}

/// Whether a group's tiles would save no memory traffic. They fetch their neighbours' rows too, and
/// cannot stream to a field that they use again. A single call has better tiles of its own.
fn is_wasteful(Group { members, shape, tile }: &Group, tuning: &Tuning) -> bool {
    let fits = shape.bytes() <= tuning.last_cache;
    if tuning.tile.is_some() || fits && !tuning.is_last_cache_near {
        return false;
    }
    let is_call = |unit: &Unit| !matches!(unit.work, Work::Points(_));
    if members.iter().filter(|member| is_call(&member.unit)).count() < 2 {
        return true;
    }
    // A store that does not stream also fetches its line.
    let ways = |writes: bool, streams: bool| if writes && !streams { 2.0 } else { 1.0 };
    let (mut plain, mut fields) = (0.0, HashMap::new());
    for Member { unit, .. } in members {
        for touch in &unit.touches {
            let (streams, reached) = (unit.streams(touch.memory), touch.reached(&unit.area));
            let reached =
                if is_call(unit) { reached.intersect(&touch.stored) } else { Block::EMPTY };
            plain += ways(touch.writes, streams) * reached.len() as f64 * touch.element as f64;
            fields
                .entry(touch.memory)
                .and_modify(|(all, streams, hull): &mut (Touch, bool, Block)| {
                    (all.writes, *streams) = (all.writes || touch.writes, false);
                    *hull = hull.hull(&reached);
                })
                .or_insert((*touch, streams, reached));
        }
    }
    let tiled = fields.into_values().map(|(touch, streams, reached)| {
        let beside =
            if shape.is_blocked() { shape.reach(touch.memory)[Axis::J].len() - 1 } else { 0 };
        let overlap = 1.0 + beside as f64 / tile[Axis::J] as f64;
        ways(touch.writes, streams) * reached.len() as f64 * touch.element as f64 * overlap
    });
    tiled.sum::<f64>() > plain * if fits { MOST_CACHED_TRAFFIC } else { MOST_TRAFFIC }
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
    let longest = drafts(units, 1, tuning);
    if longest.len() < 2 {
        return longest;
    }
    let mut even = drafts(units, longest.len(), tuning);
    if even.len() > longest.len() {
        return longest;
    }
    for (even, longest) in even.iter_mut().zip(longest) {
        even.obstacle = even.obstacle.or(longest.obstacle);
    }
    even
}

/// Each takes its share of the units that are left for so many `passes`, if it can.
fn drafts(mut units: &[Unit], passes: usize, tuning: &Tuning) -> Vec<Draft> {
    let mut drafts = Vec::new();
    while !units.is_empty() {
        let share = units.len().div_ceil(passes.saturating_sub(drafts.len()).max(1));
        let draft = Draft::new(&units[..share], tuning);
        units = &units[draft.len()..];
        drafts.push(draft);
    }
    drafts
}
