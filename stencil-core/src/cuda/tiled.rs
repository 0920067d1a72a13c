//! One launch on IJ tiles: its loops, and a home for each temporary that only it uses.

use std::collections::{BTreeMap, BTreeSet};

use super::extents::{Extents, Obstacle, is_own_column};
use super::program::{Plane, SHARED_BYTES};
use super::stages::{Stages, Unit};
use crate::geometry::{Axes, Axis, Block, Interval};
use crate::ids::{BufferId, StageId};
use crate::schedule::Nester;
use crate::table::{Access, Direction, Nest, Repeat, Shift, Ty};

/// The levels of one column that may be kept in registers.
pub const LONGEST_WINDOW: i64 = 10;
/// A stage that far from the front would mostly wait for the others.
const LONGEST_LEAD: i64 = 1 << 10;
/// The planes must fit in shared memory for a tile of this size.
const LEAST_TILE: [i64; 2] = [32, 8];

/// Within a march, work is at `lead` levels from the front.
pub enum Item {
    Stage { id: StageId, lead: i64 },
    March(March),
    Repeat { repeat: Repeat, lead: i64, body: Vec<Item> },
    Barrier,
}

pub struct March {
    pub number: usize,
    pub direction: Direction,
    pub body: Vec<Item>,
    /// Whether a run-time loop holds it.
    pub is_repeated: bool,
}

/// Where a private temporary is kept.
#[derive(Clone, Copy)]
pub enum Home {
    Register,
    /// Registers that move with a march.
    Window,
    /// Shared memory, at these offsets from the tile. The levels are a ring.
    Plane(Block, Plane),
}

/// An access, and where in the launch it is made.
#[derive(Clone, Copy)]
pub struct Use {
    pub access: Access,
    pub writes: bool,
    pub is_shared_out: bool,
    pub march: Option<usize>,
    /// The levels by which it is ahead of the march's front, if that is known.
    pub ahead: Option<i64>,
}

pub struct Tiled {
    pub extents: Extents,
    pub body: Vec<Item>,
    pub uses: BTreeMap<BufferId, Vec<Use>>,
    pub homes: BTreeMap<BufferId, Home>,
}

impl Tiled {
    /// Those of `private` that fit nowhere on the chip go to global memory.
    pub fn new(
        all: &mut Stages,
        units: &[Unit],
        mut private: BTreeSet<BufferId>,
        is_repeated: bool,
    ) -> Result<Self, Obstacle> {
        let mut extents = Extents::new(all, units, &private)?;
        let nests =
            Nester::new(&mut all.rewriter, &all.graph, &all.stages, &all.members, &all.options)
                .nest(units);
        loop {
            let mut builder =
                Builder { all, extents, uses: BTreeMap::new(), marches: 0, longest_lead: 0 };
            let body = builder.items(&nests, Position { march: None, lead: 0, is_repeated });
            if builder.longest_lead > LONGEST_LEAD {
                return Err("its levels are too far from those of the next".into());
            }
            let mut tiled =
                Self { extents: builder.extents, body, uses: builder.uses, homes: BTreeMap::new() };
            let homeless = tiled.find_homes(all, &private);
            if homeless.is_empty() {
                let body = std::mem::take(&mut tiled.body);
                tiled.body = super::barriers::insert(all, &tiled, body)?;
                return Ok(tiled);
            }
            private = &private - &homeless;
            extents = Extents::new(all, units, &private)?;
        }
    }

    /// A stage of a sweep whose levels the host goes through, with all its buffers in global memory.
    pub fn of_one_level(all: &Stages, id: StageId) -> Self {
        let extents = Extents {
            axes: all.stages[id].space | Axes::K,
            stages: [(id, Block::ZERO)].into(),
            sinks: [id].into(),
            touched: BTreeMap::new(),
            written: all.stages[id].writes.iter().map(|write| write.buffer).collect(),
        };
        let body = vec![Item::Stage { id, lead: 0 }];
        let march = March { number: 0, direction: Direction::Forward, body, is_repeated: true };
        Self {
            extents,
            body: vec![Item::March(march)],
            uses: BTreeMap::new(),
            homes: BTreeMap::new(),
        }
    }

    pub fn planes(&self) -> impl Iterator<Item = Plane> {
        self.homes.values().filter_map(|home| match home {
            Home::Plane(_, plane) => Some(*plane),
            Home::Register | Home::Window => None,
        })
    }

    /// Gives the buffers for which there is none.
    fn find_homes(&mut self, all: &Stages, private: &BTreeSet<BufferId>) -> BTreeSet<BufferId> {
        let (mut homeless, mut room) = (BTreeSet::new(), SHARED_BYTES);
        let least_tile = match self.extents.axes & Axes::IJ {
            Axes::IJ => LEAST_TILE,
            axes => [Axis::I, Axis::J]
                .map(|axis| if axes.has(axis) { LEAST_TILE[0] * LEAST_TILE[1] } else { 1 }),
        };
        for &id in private.iter().filter(|id| self.uses.contains_key(id)) {
            let home = self.home(all, id);
            if let Some(Home::Plane(_, plane)) = home {
                room -= plane
                    .bytes(least_tile, if let Ty::Known(ty) = plane.ty { ty.size() } else { 8 });
            }
            match home {
                Some(Home::Plane(..)) if room < 0 => drop(homeless.insert(id)),
                Some(home) => drop(self.homes.insert(id, home)),
                None => drop(homeless.insert(id)),
            }
        }
        homeless
    }

    fn home(&self, all: &Stages, id: BufferId) -> Option<Home> {
        let (buffer, uses, touched) =
            (&all.stencil().buffers[id], &self.uses[&id], self.extents.touched[&id]);
        let levels = if buffer.axes.has(Axis::K) { window(uses)?.len() } else { 1 };
        let horizontal = buffer.axes & Axes::IJ;
        let is_own = horizontal.is_empty()
            || is_own_column(&touched) && !uses.iter().any(|one| one.is_shared_out);
        if is_own {
            return Some(if buffer.axes.has(Axis::K) { Home::Window } else { Home::Register });
        }
        let plane = Plane {
            ty: buffer.ty,
            margins: [Axis::I, Axis::J].map(|axis| touched[axis].len() - 1),
            levels: levels.cast_unsigned().next_power_of_two().cast_signed(),
        };
        let is_near = plane.margins.iter().all(|&margin| margin < SHARED_BYTES);
        (horizontal == self.extents.axes & Axes::IJ && is_near)
            .then_some(Home::Plane(touched, plane))
    }
}

/// How far ahead of the front accesses are, if they lie in one march and few levels apart.
pub fn window<'a>(uses: impl IntoIterator<Item = &'a Use>) -> Option<Interval> {
    let (mut window, mut march) = (Interval::EMPTY, None);
    for one in uses {
        if *march.get_or_insert(one.march) != one.march {
            return None;
        }
        window = window.hull(Interval::point(one.ahead?));
    }
    (1..=LONGEST_WINDOW).contains(&window.len()).then_some(window)
}

impl Item {
    /// The stages within, each with its lead.
    pub fn stages(items: &[Self]) -> Vec<(StageId, i64)> {
        let within = items.iter().flat_map(|item| match item {
            Self::Stage { id, lead } => vec![(*id, *lead)],
            Self::March(March { body, .. }) | Self::Repeat { body, .. } => Self::stages(body),
            Self::Barrier => Vec::new(),
        });
        within.collect()
    }
}

#[derive(Clone, Copy)]
struct Position {
    march: Option<(usize, Direction)>,
    lead: i64,
    is_repeated: bool,
}

/// Keeps the marches along K of a loop tree. A block does all of I and J at once.
struct Builder<'a> {
    all: &'a Stages,
    extents: Extents,
    uses: BTreeMap<BufferId, Vec<Use>>,
    marches: usize,
    longest_lead: i64,
}

impl Builder<'_> {
    fn items(&mut self, nests: &[Nest], position: Position) -> Vec<Item> {
        nests.iter().flat_map(|nest| self.nest(nest, position)).collect()
    }

    fn nest(&mut self, nest: &Nest, position: Position) -> Vec<Item> {
        match *nest {
            Nest::Stage(id) if !self.extents.stages.contains_key(&id) => Vec::new(),
            Nest::Stage(id)
                if position.march.is_none() && self.all.stages[id].space.has(Axis::K) =>
            {
                self.march(Direction::Forward, [(0, nest)], position)
            }
            Nest::Stage(id) => {
                let stage = &self.all.stages[id];
                stage.reads.iter().for_each(|&read| self.note(read, Some(id), false, position));
                stage.writes.iter().for_each(|&write| self.note(write, Some(id), true, position));
                vec![Item::Stage { id, lead: position.lead }]
            }
            Nest::March { axis: Axis::K, direction, ref body } => {
                self.march(direction, body.iter().map(|part| (part.offset, &part.nest)), position)
            }
            Nest::March { ref body, .. } => {
                body.iter().flat_map(|part| self.nest(&part.nest, position)).collect()
            }
            Nest::Repeat(repeat, ref body) => {
                let body = self.items(body, Position { is_repeated: true, ..position });
                if body.is_empty() {
                    return body;
                }
                if position.march.is_none() {
                    self.extents.keep_columns_whole();
                }
                self.note(Access::centre(repeat.active), None, false, position);
                vec![Item::Repeat { repeat, lead: position.lead, body }]
            }
        }
    }

    fn march<'n>(
        &mut self,
        direction: Direction,
        parts: impl IntoIterator<Item = (i64, &'n Nest)>,
        around: Position,
    ) -> Vec<Item> {
        let number = self.marches;
        self.marches += 1;
        let mut body = Vec::new();
        for (lead, nest) in parts {
            self.longest_lead = self.longest_lead.max(lead.abs());
            body.extend(
                self.nest(nest, Position { march: Some((number, direction)), lead, ..around }),
            );
        }
        let march = March { number, direction, body, is_repeated: around.is_repeated };
        if march.body.is_empty() { Vec::new() } else { vec![Item::March(march)] }
    }

    fn note(&mut self, access: Access, stage: Option<StageId>, writes: bool, position: Position) {
        let ahead = match (position.march, access.shift[Axis::K]) {
            (Some((_, direction)), Shift::Fixed(by)) => {
                Some(direction.sign() * (position.lead + i64::from(by)))
            }
            _ => None,
        };
        let is_shared_out = stage.is_some_and(|stage| self.extents.is_shared_out(stage));
        let march = position.march.map(|(number, _)| number);
        self.uses.entry(access.buffer).or_default().push(Use {
            access,
            writes,
            is_shared_out,
            march,
            ahead,
        });
    }
}
