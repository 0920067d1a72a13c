//! The kernel of a launch on tiles.

use super::{Emitter, plus};
use crate::cuda::caches::{Cache, Caches, Fill};
use crate::cuda::program::{Input, Launch, Shape, Touched};
use crate::cuda::stages::Stages;
use crate::cuda::tiled::{Home, Item, March, Tiled};
use crate::geometry::{Axes, Axis, Block, Interval};
use crate::ids::StageId;
use crate::oir::Place;
use crate::table::{Direction, Repeat};

/// A march that costs no more is unrolled, so that two levels are in flight.
const MOST_UNROLLED_COST: u32 = 64;
/// The levels by which a prefetch comes before its load. More would crowd the second-level cache.
const AHEAD: i32 = 1;

pub fn tiles(all: &Stages, number: usize, tiled: &Tiled) -> (Launch, String) {
    let mut out = Emitter::new(all, Some(tiled));
    out.line(format!("constexpr int TI = TILE_I{number}, TJ = TILE_J{number};"));
    out.line("const Tile tile = p.tiles.own(TI, TJ);");
    out.line("[[maybe_unused]] const int i = tile.i + threadIdx.x % TI, j = tile.j + threadIdx.x / TI, k = 0;");
    out.line("[[maybe_unused]] const Range columns = {tile.i, tile.i + TI}, rows = {tile.j, tile.j + TJ};");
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
        let (head, region) = (self.at_lead(lead), self.input(Input::Stage(id)));
        let (level, has) = match self.march {
            Some(_) => (
                format!("part{}.levels.has(k)", id.0),
                format!("{region}.has(part{}, i, j, k)", id.0),
            ),
            None => ("true".into(), format!("{region}.has(i, j, k)")),
        };
        self.show(id);
        if self.is_shared_out {
            return self.block(format!("{head}{level})"), |this| {
                this.share_out(&tiled.extents.stages[&id], id, &has)
            });
        }
        self.point_if(&format!("{head}{level} && {has})"), id);
    }

    fn point_if(&mut self, head: &str, id: StageId) {
        self.block(head, |this| {
            this.prefetch(id);
            this.point(id);
        });
    }

    /// The block's threads take the points of the widened tile in turn. Barriers are placed on the
    /// promise that only the extent decides which thread has which point.
    fn share_out(&mut self, extent: &Block, id: StageId, has: &str) {
        // An extent on one side of the tile is a shifted tile, with a margin.
        let [(along_i, left, right), (along_j, below, above)] = [Axis::I, Axis::J].map(|axis| {
            let (first, last) = (extent[axis].start, extent[axis].end - 1);
            let shift = 0.clamp(first, last);
            (shift, shift - first, last - shift)
        });
        self.line(format!("using Points = Widened<TI, TJ, {left}, {right}, {below}, {above}>;"));
        self.line("#pragma unroll 2");
        self.block("for (int turn = 0; turn < Points::TURNS; ++turn)", |this| {
            let (i, j) = (plus("tile.i", along_i), plus("tile.j", along_j));
            this.line("const Point own = Points::point(turn);");
            this.line(format!("const int i = {i} + own.i, j = {j} + own.j;"));
            this.point_if(&format!("if (Points::has(turn) && {has})"), id);
        });
    }

    /// A warp loops until none of its points is active, or of its columns if no march gives a level. Threads
    /// that left one by one would never meet again, if the loop can report a fault.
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
        let (head, is_sound) = match can_fault {
            true => (
                "for (u32 round = 0;; ++round)",
                format!(" && !{}->ends_loop(round)", self.input(Input::Fault)),
            ),
            false => ("while (true)", String::new()),
        };
        self.block(head, |this| {
            this.line("bool is_active = false;");
            this.line(tests.join(" "));
            this.line(format!("if (!in_any_lane<TI * TJ>(is_active{is_sound})) break;"));
            this.items(tiled, body);
        });
    }

    fn march(&mut self, tiled: &Tiled, march: &March) {
        self.block("", |this| {
            let mut fronts = Vec::new();
            for (id, lead) in Item::stages(&march.body) {
                this.part(tiled, id);
                fronts.push(match lead {
                    0 => format!("part{}.levels", id.0),
                    _ => format!("part{}.levels.shift({})", id.0, -lead),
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

    /// Declares what a stage has of the points at which the block needs it.
    fn part(&mut self, tiled: &Tiled, id: StageId) {
        let [i, j, k] = tiled.extents.stages[&id].0.map(|Interval { start, end }| (start, end - 1));
        let levels = match tiled.extents.axes.has(Axis::K) {
            true => format!("tile.k.widen{k:?}"),
            false => "ANYWHERE".into(),
        };
        let region = self.input(Input::Stage(id));
        self.line(format!(
            "const Part part{} = {region}.part({{columns.widen{i:?}, rows.widen{j:?}, {levels}}});",
            id.0
        ));
    }

    fn steps(&mut self, tiled: &Tiled, march: &March) {
        let (caches, sign) = (Caches::new(self.all, tiled, march), march.direction.sign());
        let (first, steps) = match march.direction {
            Direction::Forward => ("fronts.start", "for (; front < fronts.end; ++front)"),
            Direction::Backward => ("fronts.end - 1", "for (; front >= fronts.start; --front)"),
        };
        self.line(format!("int front = {first};"));
        for (number, cache) in caches.columns.iter().enumerate() {
            self.open_window(number, cache, sign);
        }
        let stages = Item::stages(&march.body);
        self.hoist_elements(stages.iter().map(|&(id, _)| id));
        let cost: u32 = stages.iter().map(|&(id, _)| self.all.stages[id].cost).sum();
        let is_plain = march.body.iter().all(|item| matches!(item, Item::Stage { .. }));
        self.line(format!(
            "#pragma unroll {}",
            if is_plain && cost <= MOST_UNROLLED_COST { 2 } else { 1 }
        ));
        self.block(steps, |this| this.step(tiled, march, caches));
        self.hoisted.clear();
    }

    /// Declares a cache, and fills all but the slot that each step does.
    fn open_window(&mut self, number: usize, cache: &Cache, sign: i64) {
        let (ty, slots) = (self.all.stencil().buffers[cache.buffer].ty, cache.window.len());
        self.line(format!("Window<{ty}, {slots}> {};", self.window(number, cache)));
        if cache.fill == Fill::Never {
            return;
        }
        (0..slots - 1).for_each(|slot| self.fill(number, cache, slot, sign, ""));
    }

    fn step(&mut self, tiled: &Tiled, march: &March, caches: Caches) {
        let sign = march.direction.sign();
        let fill_last = |this: &mut Self, number, cache: &Cache, condition: &str| {
            this.fill(number, cache, cache.window.len() - 1, sign, condition);
        };
        for (number, cache) in caches.columns.iter().enumerate() {
            match cache.fill {
                Fill::Early => fill_last(self, number, cache, ""),
                Fill::Late => self.line(format!("bool is_assigned{number} = false;")),
                Fill::Never => {}
            }
        }
        self.march = Some((march.direction, caches));
        self.items(tiled, &march.body);
        let (_, caches) = self.march.take().unwrap_or((march.direction, Caches::default()));
        for (number, cache) in caches.columns.iter().enumerate() {
            if cache.fill == Fill::Late {
                fill_last(self, number, cache, &format!("!is_assigned{number} && "));
            }
            if cache.window.len() > 1 {
                self.line(format!("{}.advance();", self.window(number, cache)));
            }
        }
    }

    /// Loads a slot, where its point is sure to be in memory.
    fn fill(&mut self, number: usize, cache: &Cache, slot: i64, sign: i64, condition: &str) {
        let [i, j] = cache.column.map(i64::from);
        let point = [plus("i", i), plus("j", j), plus("front", sign * (cache.window.start + slot))];
        let test = format!("{}.has({})", self.input(Input::Span(cache.buffer)), point.join(", "));
        let address = self.global(cache.buffer, point);
        let (window, value) =
            (self.window(number, cache), self.load_global(cache.buffer, &address));
        self.line(format!("if ({condition}{test}) {window}[{slot}] = {value};"));
    }

    /// Asks for what a stage will load at a later level, if it has that level.
    fn prefetch(&mut self, id: StageId) {
        let Some((direction, caches)) = &self.march else { return };
        let (ahead, own) = (direction.sign() as i32 * AHEAD, caches.prefetched.get(&id).cloned());
        let Some(reads) = own else { return };
        self.block(format!("if (part{}.levels.has({}))", id.0, plus("k", ahead.into())), |this| {
            for (buffer, [i, j, k]) in reads {
                let address = this.near(buffer, [i, j, k.saturating_add(ahead)]);
                this.line(format!("prefetch({address});"));
            }
        });
    }
}
