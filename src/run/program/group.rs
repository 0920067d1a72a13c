//! Gathers queued units into groups that pass over memory once.
//!
//! In a group all units take the same tiles in turn, each shifted back by its *lag*. A unit's lag
//! exceeds that of each earlier one by as far as it depends on it ahead, so that all it needs is
//! done. A group ends before the values that are alive between its units outgrow the cache.

use std::collections::HashMap;
use std::iter::Peekable;

use stencil_core::geometry::{Axes, Axis, Block, Interval};

use super::report;
use super::unit::{Touch, Unit, Work};
use crate::run::Tuning;

const LONGEST_ROW: i64 = 1024;
/// With such rows, the cache has room for a second pair of levels, which saves starting tiles.
const SHORT_ROW: i64 = 192;
/// Rows are shifted by multiples of this, so that their pieces start on cache lines.
pub(super) const ROW_GRAIN: i64 = 16;
/// A tile with fewer points costs more to start than to run.
const LEAST_POINTS: i64 = 4096;
/// Beyond this many passes over each field, a deeper group saves nothing more.
const MOST_LAG: i64 = 32;

pub(super) struct Member {
    pub(super) unit: Unit,
    /// Along each axis, how far its points depend on the first unit's ahead, and behind.
    pub(super) lag: [i64; 3],
    pub(super) lead: [i64; 3],
    /// That of its prefetches, if they serve the whole group.
    pub(super) pace: Option<i64>,
}

pub(super) struct Group {
    pub(super) members: Vec<Member>,
    pub(super) shape: Shape,
    pub(super) tile: [i64; 3],
}

/// What the members of a group have in common.
#[derive(Clone)]
pub(super) struct Shape {
    pub(super) splits: Axes,
    /// The greatest of any member.
    pub(super) lag: [i64; 3],
    pub(super) lead: [i64; 3],
    shortest: [i64; 3],
    has_pairs: bool,
    fields: HashMap<usize, Field>,
}

#[derive(Clone)]
struct Field {
    touch: Touch,
    /// The positions that members touch, relative to a tile; and those that writers touch.
    touched: [Reach; 2],
}

/// For the lags and for the leads, each of which is counted backwards.
#[derive(Clone, Copy)]
struct Reach {
    lagging: Block,
    leading: Block,
}

const NOWHERE: Reach = Reach { lagging: Block::EMPTY, leading: Block::EMPTY };

/// The groups of a queue, in order.
pub(super) fn groups(units: Vec<Unit>, tuning: &Tuning) -> impl Iterator<Item = Group> {
    let fields: HashMap<_, _> = units
        .iter()
        .flat_map(|unit| &unit.touches)
        .map(|touch| (touch.memory, touch.bytes()))
        .collect();
    // Then tiles would save nothing, and their wedges and narrow bands have a cost.
    let is_cached = tuning.is_last_cache_near
        && tuning.tile.is_none()
        && fields.into_values().fold(0, i64::saturating_add) <= tuning.last_cache / 4 * 3;
    if is_cached && units.len() > 1 {
        report::note(|| "the calls ran one by one, as their fields fit in a fast cache".into());
    }
    let mut units = units.into_iter().peekable();
    let alone = |unit| next_group(&mut std::iter::once(unit).peekable(), tuning);
    let batches = std::iter::from_fn(move || {
        units.peek()?;
        if is_cached {
            return Some(Vec::from_iter(units.next().map(alone)));
        }
        let group = next_group(&mut units, tuning);
        if !group.is_wasteful(tuning) {
            return Some(vec![group]);
        }
        let Unit { name, line, .. } = group.members[0].unit;
        report::note(|| {
            format!(
                "the calls from {name} at line {line} on ran one by one, as tiles would move more memory"
            )
        });
        Some(group.members.into_iter().map(|member| alone(member.unit)).collect())
    });
    batches.flatten()
}

impl Group {
    /// Whether its tiles are shifted so far, for so few calls, that they fetch more than plain calls do.
    fn is_wasteful(&self, tuning: &Tuning) -> bool {
        let (shape, rows) = (&self.shape, self.tile[Axis::J]);
        let is_steep = shape.is_blocked() && 2 * shape.lag[Axis::J] >= rows;
        if !is_steep || tuning.tile.is_some() || shape.bytes() <= tuning.last_cache {
            return false;
        }
        let calls = self.members.iter().filter(|one| !matches!(one.unit.work, Work::Points(_)));
        let plain = calls.flat_map(|call| &call.unit.touches).map(|touch| touch.bytes() as f64);
        let tiled = shape.fields.values().map(|Field { touch, touched: [all, written] }| {
            let fetched = rows + all.lagging[Axis::J].len() - 1;
            let ways = if written.lagging.is_empty() { 1.0 } else { 2.0 };
            ways * touch.bytes() as f64 * fetched as f64 / rows as f64
        });
        tiled.sum::<f64>() > plain.sum()
    }
}

fn next_group(units: &mut Peekable<impl Iterator<Item = Unit>>, tuning: &Tuning) -> Group {
    let mut shape = Shape {
        splits: Axes::IJK,
        lag: [0; 3],
        lead: [0; 3],
        shortest: [1; 3],
        has_pairs: false,
        fields: HashMap::new(),
    };
    let mut members = Vec::new();
    while let Some(unit) = units.peek() {
        let mut grown = shape.clone();
        let (lag, lead) = grown.add(unit);
        let obstacle = if (grown.splits - Axis::I.into()).is_empty() {
            Some("it leaves neither J nor K to cut tiles along")
        } else if tuning.tile.is_none() && grown.alive(grown.least_tile()) > grown.budget(tuning) {
            Some("the cache is full")
        } else {
            (grown.splits - Axis::I.into())
                .iter()
                .any(|axis| lag[axis] > MOST_LAG)
                .then_some("tiles are deep enough")
        };
        if let (Some(obstacle), false) = (obstacle, members.is_empty()) {
            report::note(|| {
                format!(
                    "{} at line {} starts a pass over memory, as {obstacle}",
                    unit.name, unit.line
                )
            });
            break;
        }
        shape = grown;
        members.extend(units.next().map(|unit| Member { unit, lag, lead, pace: None }));
    }
    let mut tile = shape.least_tile();
    while shape.is_blocked()
        && tile[Axis::J] < 2 * MOST_LAG
        && shape.alive([tile[0], tile[1] + 1, tile[2]]) <= shape.budget(tuning)
    {
        tile[Axis::J] += 1;
    }
    Group { members, shape, tile: tuning.tile.unwrap_or(tile) }
}

impl Shape {
    /// Gives the unit's lag and lead.
    fn add(&mut self, unit: &Unit) -> ([i64; 3], [i64; 3]) {
        let (mut lag, mut lead) = ([0; 3], [0; 3]);
        for touch in &unit.touches {
            let Some(field) = self.fields.get(&touch.memory) else { continue };
            let earlier = field.touched[usize::from(!touch.writes)];
            for axis in Axis::ALL.into_iter().filter(|_| !earlier.lagging.is_empty()) {
                let offsets = touch.offsets[axis];
                lag[axis] =
                    lag[axis].max(offsets.end - 1 - earlier.lagging[axis].start).min(Interval::FAR);
                lead[axis] = lead[axis]
                    .max(earlier.leading[axis].end - 1 - offsets.start)
                    .min(Interval::FAR);
            }
        }
        let is_bounded = |axis: Axis| lag[axis].max(lead[axis]) < Interval::FAR / 4;
        self.splits = self.splits & unit.splits & Axes::such_that(is_bounded);
        for axis in Axis::ALL {
            if !self.splits.has(axis) {
                (lag[axis], lead[axis]) = (0, 0);
            }
            if axis == Axis::I {
                lag[axis] = (lag[axis] + ROW_GRAIN - 1) & -ROW_GRAIN;
            }
            self.lag[axis] = self.lag[axis].max(lag[axis]);
            self.lead[axis] = self.lead[axis].max(lead[axis]);
            self.shortest[axis] = self.shortest[axis].max(unit.shortest[axis]);
        }
        self.has_pairs |= unit.pairs_levels();
        for touch in &unit.touches {
            let field = self
                .fields
                .entry(touch.memory)
                .or_insert(Field { touch: *touch, touched: [NOWHERE; 2] });
            let lagging = Block::from_fn(|axis| touch.offsets[axis].shift(-lag[axis]));
            let leading = Block::from_fn(|axis| touch.offsets[axis].shift(lead[axis]));
            for reach in &mut field.touched[..=usize::from(touch.writes)] {
                *reach = Reach {
                    lagging: reach.lagging.hull(&lagging),
                    leading: reach.leading.hull(&leading),
                };
            }
        }
        (lag, lead)
    }

    /// The axis along which successive tiles follow each other.
    pub(super) fn innermost(&self) -> Axis {
        let lagging = self.splits.iter().rev().find(|&axis| axis != Axis::I && self.lag[axis] > 0);
        lagging.or((self.splits - Axis::I.into()).first()).unwrap_or(Axis::I)
    }

    /// Whether it goes through the levels in strips of rows, which overlap.
    fn is_blocked(&self) -> bool {
        self.splits.has(Axis::J) && self.innermost() != Axis::J && self.lag[Axis::J] > 0
    }

    fn bytes(&self) -> i64 {
        self.fields.values().map(|field| field.touch.bytes()).fold(0, i64::saturating_add)
    }

    /// The offsets from the front of a tile at which the members touch a field.
    pub(super) fn reach(&self, memory: usize) -> Block {
        self.fields[&memory].touched[0].lagging
    }

    pub(super) fn length(&self, axis: Axis) -> i64 {
        self.fields.values().map(|field| field.touch.stored[axis].len()).max().unwrap_or(1).max(1)
    }

    fn least_tile(&self) -> [i64; 3] {
        let mut tile = Axis::ALL.map(|axis| match axis {
            _ if !self.splits.has(axis) => self.length(axis),
            Axis::I if self.length(axis) < 3 * LONGEST_ROW / 2 => Interval::FAR,
            Axis::I => LONGEST_ROW,
            Axis::K if axis == self.innermost() && self.has_pairs => {
                self.shortest[axis].max(if self.length(Axis::I) <= SHORT_ROW { 4 } else { 2 })
            }
            _ if axis == self.innermost() => self.shortest[axis],
            // A shifted tile finds as many rows as its lag outside the cache. For the cache that it
            // takes, it fetches least with somewhat more of its own.
            _ => self.shortest[axis].max(self.lag[axis] * 3 / 2),
        });
        let points = |tile: [i64; 3]| {
            Axis::ALL.iter().fold(1, |points: i64, &axis| {
                points.saturating_mul(tile[axis].min(self.length(axis)))
            })
        };
        for axis in (self.splits - Axis::I.into()).iter() {
            tile[axis] = (tile[axis] * (LEAST_POINTS / points(tile)).max(1))
                .min(self.length(axis))
                .max(tile[axis]);
        }
        tile
    }

    /// The bytes that must stay in cache from one tile to the next.
    fn alive(&self, tile: [i64; 3]) -> i64 {
        let bytes = self.fields.values().map(|Field { touch, touched: [all, _] }| {
            let length = |axis: Axis| match self.splits.has(axis) {
                true => touch.stored[axis].len().min(tile[axis] + all.lagging[axis].len() - 1),
                false => touch.stored[axis].len(),
            };
            touch.axes.iter().map(length).fold(touch.element, i64::saturating_mul)
        });
        bytes.fold(0, i64::saturating_add)
    }

    /// Tiles aim for the core's own cache, or for a near one if even that cannot hold the fields.
    fn budget(&self, tuning: &Tuning) -> i64 {
        match self.bytes() <= tuning.last_cache {
            true => tuning.core_cache / 2,
            false if !tuning.is_last_cache_near => tuning.core_cache / 5 * 4,
            false => (tuning.last_cache / (2 * tuning.threads as i64))
                .clamp(tuning.core_cache, 4 * tuning.core_cache),
        }
    }
}
