//! The kernel of a launch on tiles.

use super::{Emitter, plus};
use crate::cuda::caches::{Cache, Caches, Fill};
use crate::cuda::program::{Input, Launch, Shape, Touched};
use crate::cuda::stages::Stages;
use crate::cuda::tiled::{Home, Item, March, Tiled};
use crate::geometry::{Axes, Axis, Block, Interval};
use crate::ids::{BufferId, StageId};
use crate::oir::Place;
use crate::table::{Direction, Repeat};

/// A march that costs no more is unrolled, so that two levels are in flight.
const MOST_UNROLLED_COST: u32 = 64;

pub fn tiles(all: &Stages, number: usize, tiled: &Tiled) -> (Launch, String) {
    let mut out = Emitter::new(all, Some(tiled));
    out.line(format!("constexpr int TI = TILE_I{number}, TJ = TILE_J{number};"));
    out.line("const Tile tile = p.tiles.own(TI, TJ);");
    out.line("[[maybe_unused]] const int i = tile.i + threadIdx.x % TI, j = tile.j + threadIdx.x / TI, k = 0;");
    for (&id, home) in &tiled.homes {
        let (ty, name) = (all.stencil().buffers[id].ty, out.temporary(id));
        match home {
            Home::Register => out.line(format!("{ty} {name} = {{}};")),
            Home::Window => {}
            Home::Plane(_, plane) => {
                let (columns, rows) = (plus("TI", plane.margins[0]), plus("TJ", plane.margins[1]));
                out.line(format!("__shared__ {ty} {name}[{}][{rows}][{columns}];", plane.levels));
            }
        }
    }
    out.items(tiled, &tiled.body);

    let extents = &tiled.extents;
    let reaches = extents
        .touched
        .values()
        .map(|offsets| offsets[Axis::K])
        .filter(|levels| levels.is_bounded());
    let overlap = reaches.map(|levels| levels.len() - 1).max().unwrap_or(0);
    let shape = Shape::Tiles { axes: extents.axes, planes: tiled.planes().collect(), overlap };
    let (name, inputs, text) = out.finish(number);
    let global = extents.touched.iter().filter(|(id, _)| !tiled.homes.contains_key(id));
    let touched = global.map(|(&buffer, &offsets)| Touched {
        buffer,
        offsets,
        writes: extents.written.contains(&buffer),
    });
    let sinks = extents.sinks.iter().copied().collect();
    (Launch { name, shape, sinks, inputs, touched: touched.collect() }, text)
}

impl Emitter<'_> {
    fn items(&mut self, tiled: &Tiled, items: &[Item]) {
        for item in items {
            match item {
                Item::Stage { id, lead } => self.stage(tiled, *id, *lead),
                Item::March(march) => self.march(tiled, march),
                Item::Repeat { repeat, lead, body } => self.repeat(tiled, repeat, *lead, body),
                Item::Barrier => self.line("__syncthreads();"),
            }
        }
    }

    /// The start of an `if` that sets `k`, if a march gives it.
    fn at_lead(&mut self, lead: i64) -> String {
        self.lead = lead;
        match self.march {
            Some(_) => format!("if (const int k = {}; ", plus("front", lead)),
            None => "if (".into(),
        }
    }

    fn stage(&mut self, tiled: &Tiled, id: StageId, lead: i64) {
        (self.space, self.is_shared_out) =
            (self.all.stages[id].space, tiled.extents.is_shared_out(id));
        let (head, has) =
            (self.at_lead(lead), format!("{}.has(i, j, k)", self.input(Input::Stage(id))));
        let level =
            if self.march.is_some() { format!("levels{}.has(k)", id.0) } else { "true".into() };
        self.show(id);
        if self.is_shared_out {
            return self.block(format!("{head}{level})"), |this| {
                this.share_out(&tiled.extents.stages[&id], id, &has)
            });
        }
        let test = if tiled.extents.axes.has(Axis::K) { format!("{level} && {has}") } else { has };
        self.block(format!("{head}{test})"), |this| this.point(id));
    }

    /// The block's threads take the points of the widened tile in turn.
    fn share_out(&mut self, extent: &Block, id: StageId, has: &str) {
        let (columns, rows) =
            (plus("TI", extent[Axis::I].len() - 1), plus("TJ", extent[Axis::J].len() - 1));
        self.line(format!("constexpr u32 COLUMNS = {columns}, ROWS = {rows};"));
        self.block("for (u32 n = threadIdx.x; n < COLUMNS * ROWS; n += TI * TJ)", |this| {
            let (i, j) =
                (plus("tile.i", extent[Axis::I].start), plus("tile.j", extent[Axis::J].start));
            this.line(format!("const int i = {i} + int(n % COLUMNS), j = {j} + int(n / COLUMNS);"));
            this.block(format!("if ({has})"), |this| this.point(id));
        });
    }

    /// Each thread loops by itself, for its point, or for its column if no march gives a level.
    fn repeat(&mut self, tiled: &Tiled, repeat: &Repeat, lead: i64, body: &[Item]) {
        (self.space, self.is_shared_out) = (Axes::IJK, false);
        let (head, region) = (self.at_lead(lead), self.input(Input::Looping(repeat.id)));
        let mut test =
            format!("{region}.has(i, j, k) && {}", self.load(&Place::centre(repeat.active)));
        if self.march.is_some() && tiled.extents.axes.has(Axis::K) {
            test = format!("tile.k.has(k) && {test}");
        }
        let mut tests = vec![format!("{head}{test}) is_active = true;")];
        if self.march.is_none() && self.all.stencil().buffers[repeat.active].axes.has(Axis::K) {
            let levels = format!("{region}.hull.box.k");
            tests.insert(
                0,
                format!("for (int k = {levels}.start; k < {levels}.end && !is_active; ++k)"),
            );
        }
        let can_fault = self.all.stages.values().any(|stage| !stage.checked.is_empty());
        let head = match can_fault {
            true => format!(
                "for (u32 round = 0; !{}->ends_loop(round); ++round)",
                self.input(Input::Fault)
            ),
            false => "while (true)".into(),
        };
        self.block(head, |this| {
            this.line("bool is_active = false;");
            this.line(tests.join(" "));
            this.line("if (!is_active) break;");
            this.items(tiled, body);
        });
    }

    fn march(&mut self, tiled: &Tiled, march: &March) {
        self.block("", |this| {
            let mut fronts = Vec::new();
            for (id, lead) in Item::stages(&march.body) {
                let Interval { start, end } = tiled.extents.stages[&id][Axis::K];
                let own = tiled
                    .extents
                    .axes
                    .has(Axis::K)
                    .then(|| format!(".cut(tile.k.widen({start}, {}))", end - 1));
                let region = this.input(Input::Stage(id));
                this.line(format!(
                    "const Range levels{} = {region}.hull.box.k{};",
                    id.0,
                    own.unwrap_or_default()
                ));
                fronts.push(if lead == 0 {
                    format!("levels{}", id.0)
                } else {
                    format!("levels{}.shift({})", id.0, -lead)
                });
            }
            let fronts = fronts
                .into_iter()
                .reduce(|all, one| format!("{all}.hull({one})"))
                .unwrap_or_default();
            this.block(format!("if (const Range fronts = {fronts}; !fronts.is_empty())"), |this| {
                this.steps(tiled, march)
            });
        });
    }

    fn steps(&mut self, tiled: &Tiled, march: &March) {
        let (caches, sign) = (Caches::new(self.all, tiled, march), march.direction.sign());
        let (first, steps) = match march.direction {
            Direction::Forward => ("fronts.start", "for (; front < fronts.end; ++front)"),
            Direction::Backward => ("fronts.end - 1", "for (; front >= fronts.start; --front)"),
        };
        self.line(format!("int front = {first};"));
        for (number, cache) in caches.columns.iter().enumerate() {
            let ty = self.all.stencil().buffers[cache.buffer].ty;
            self.line(format!("Window<{ty}, {}> {};", cache.slots(), self.window(number, cache)));
            if cache.fill != Fill::Never {
                (0..cache.slots() - 1).for_each(|slot| self.fill(number, cache, slot, sign, ""));
            }
        }
        let cost: u32 =
            Item::stages(&march.body).iter().map(|&(id, _)| self.all.stages[id].cost).sum();
        let is_plain = march.body.iter().all(|item| matches!(item, Item::Stage { .. }));
        self.line(format!(
            "#pragma unroll {}",
            if is_plain && cost <= MOST_UNROLLED_COST { 2 } else { 1 }
        ));
        self.block(steps, |this| this.step(tiled, march, caches));
    }

    fn step(&mut self, tiled: &Tiled, march: &March, caches: Caches) {
        let sign = march.direction.sign();
        let goes_on = format!("fronts.has({}) && ", plus("front", sign));
        for (number, cache) in caches.columns.iter().enumerate() {
            match cache.fill {
                Fill::Ahead => self.fill(number, cache, cache.slots() - 1, sign, &goes_on),
                Fill::Late => self.line(format!("bool is_assigned{number} = false;")),
                Fill::Never => {}
            }
        }
        for &(buffer, ahead) in &caches.prefetched {
            let (head, address) = self.if_touched(buffer, [0; 2], sign * (ahead + 1), &goes_on);
            self.line(format!("{head} prefetch({address});"));
        }
        self.march = Some((march.direction, caches));
        self.items(tiled, &march.body);
        let (_, caches) = self.march.take().unwrap_or((march.direction, Caches::default()));
        for (number, cache) in caches.columns.iter().enumerate() {
            if cache.fill == Fill::Late {
                self.fill(
                    number,
                    cache,
                    cache.slots() - 1,
                    sign,
                    &format!("!is_assigned{number} && "),
                );
            }
            if cache.slots() > 1 {
                self.line(format!("{}.advance();", self.window(number, cache)));
            }
        }
    }

    fn fill(&mut self, number: usize, cache: &Cache, slot: i64, sign: i64, condition: &str) {
        let (head, address) = self.if_touched(
            cache.buffer,
            cache.column,
            sign * (cache.window.start + slot),
            condition,
        );
        self.line(format!(
            "{head} {}[{slot}] = {};",
            self.window(number, cache),
            self.load_global(cache.buffer, &address)
        ));
    }

    /// An `if` that holds where a point near the front is sure to be in memory, and its address.
    fn if_touched(
        &mut self,
        buffer: BufferId,
        column: [i32; 2],
        level: i64,
        condition: &str,
    ) -> (String, String) {
        let position =
            [plus("i", column[0].into()), plus("j", column[1].into()), plus("front", level)];
        let head = format!(
            "if ({condition}{}.has({}))",
            self.input(Input::Span(buffer)),
            position.join(", ")
        );
        (head, self.global(buffer, position))
    }
}
