//! Gathers queued units into groups that pass over memory once.
//!
//! In a group all units take the same tiles in turn, each shifted back by its *lag*. A unit's lag
//! exceeds that of each earlier one by as far as it depends on it ahead, so that all it needs is
//! done. A group ends before the values that are alive between its units outgrow the cache.

use std::collections::HashMap;

use stencil_core::geometry::{Axes, Axis, Block, Interval};

use super::lags::{Delay, History};
use super::unit::{Touch, Unit};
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
    pub(super) delay: Delay,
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
    pub(super) delay: Delay,
    shortest: [i64; 3],
    has_pairs: bool,
    fields: HashMap<usize, Field>,
}

#[derive(Clone)]
struct Field {
    touch: Touch,
    /// The offsets from the front of a tile at which the members touch it.
    reach: Block,
}

/// A group, before it has its units.
pub(super) struct Draft {
    shape: Shape,
    delays: Vec<Delay>,
    /// Why the next unit could not join.
    pub(super) obstacle: Option<&'static str>,
}

impl Draft {
    /// For as many of the first units as can share tiles.
    pub(super) fn new(units: &[Unit], tuning: &Tuning) -> Self {
        let shape = Shape {
            splits: Axes::IJK,
            delay: Delay::default(),
            shortest: [1; 3],
            has_pairs: false,
            fields: HashMap::new(),
        };
        let mut draft = Self { shape, delays: Vec::new(), obstacle: None };
        let mut history = History::default();
        for unit in units {
            let mut grown = draft.shape.clone();
            let delay = grown.add(unit, history.delay(unit));
            draft.obstacle = grown.obstacle(tuning).filter(|_| draft.len() > 0);
            if draft.obstacle.is_some() {
                break;
            }
            history.add(unit, delay);
            draft.shape = grown;
            draft.delays.push(delay);
        }
        draft
    }

    pub(super) fn len(&self) -> usize {
        self.delays.len()
    }

    pub(super) fn finish(self, units: Vec<Unit>, tuning: &Tuning) -> Group {
        let Self { shape, delays, .. } = self;
        let mut tile = shape.least_tile();
        while shape.is_blocked()
            && tile[Axis::J] < 2 * MOST_LAG
            && shape.alive([tile[0], tile[1] + 1, tile[2]]) <= shape.budget(tuning)
        {
            tile[Axis::J] += 1;
        }
        let members = units.into_iter().zip(delays);
        let members = members.map(|(unit, delay)| Member { unit, delay, pace: None }).collect();
        Group { members, shape, tile: tuning.tile.unwrap_or(tile) }
    }
}

impl Shape {
    /// Gives the unit's delay, which must be at least as given where tiles are cut.
    fn add(&mut self, unit: &Unit, Delay { mut lag, mut lead }: Delay) -> Delay {
        let is_bounded = |axis: Axis| lag[axis].max(lead[axis]) < Interval::FAR / 4;
        self.splits = self.splits & unit.splits & Axes::such_that(is_bounded);
        for axis in Axis::ALL {
            if !self.splits.has(axis) {
                (lag[axis], lead[axis]) = (0, 0);
            }
            self.shortest[axis] = self.shortest[axis].max(unit.shortest[axis]);
        }
        lag[Axis::I] = (lag[Axis::I] + ROW_GRAIN - 1) & -ROW_GRAIN;
        self.delay = self.delay.max(Delay { lag, lead });
        self.has_pairs |= unit.pairs_levels();
        for &touch in &unit.touches {
            let reach = Block::from_fn(|axis| touch.offsets[axis].shift(-lag[axis]));
            let field = self.fields.entry(touch.memory).or_insert(Field { touch, reach });
            field.reach = field.reach.hull(&reach);
        }
        Delay { lag, lead }
    }

    /// What is wrong with a group of this shape.
    fn obstacle(&self, tuning: &Tuning) -> Option<&'static str> {
        let across = self.splits - Axis::I.into();
        if across.is_empty() {
            Some("it leaves neither J nor K to cut tiles along")
        } else if tuning.tile.is_none() && self.alive(self.least_tile()) > self.budget(tuning) {
            Some("the cache is full")
        } else {
            across
                .iter()
                .any(|axis| self.delay.lag[axis] > MOST_LAG)
                .then_some("tiles are deep enough")
        }
    }

    /// The axis along which successive tiles follow each other.
    pub(super) fn innermost(&self) -> Axis {
        let lagging =
            self.splits.iter().rev().find(|&axis| axis != Axis::I && self.delay.lag[axis] > 0);
        lagging.or((self.splits - Axis::I.into()).first()).unwrap_or(Axis::I)
    }

    /// Whether it goes through the levels in strips of rows, which overlap.
    pub(super) fn is_blocked(&self) -> bool {
        self.splits.has(Axis::J) && self.innermost() != Axis::J && self.delay.lag[Axis::J] > 0
    }

    pub(super) fn bytes(&self) -> i64 {
        self.fields.values().map(|field| field.touch.bytes()).fold(0, i64::saturating_add)
    }

    pub(super) fn reach(&self, memory: usize) -> Block {
        self.fields[&memory].reach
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
            _ => self.shortest[axis].max(self.delay.lag[axis] * 3 / 2),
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
    pub(super) fn alive(&self, tile: [i64; 3]) -> i64 {
        let bytes = self.fields.values().map(|Field { touch, reach }| {
            let length = |axis: Axis| match self.splits.has(axis) {
                true => touch.stored[axis].len().min(tile[axis] + reach[axis].len() - 1),
                false => touch.stored[axis].len(),
            };
            touch.axes.iter().map(length).fold(touch.element, i64::saturating_mul)
        });
        bytes.fold(0, i64::saturating_add)
    }

    /// Tiles aim for the core's own cache, or for a part of a near one.
    fn budget(&self, tuning: &Tuning) -> i64 {
        let Tuning { core_cache, last_cache, threads, .. } = *tuning;
        match tuning.is_last_cache_near {
            true => (last_cache / (2 * threads as i64)).clamp(core_cache, 8 * core_cache),
            false if self.bytes() <= last_cache => core_cache / 2,
            false => core_cache / 5 * 4,
        }
    }
}
