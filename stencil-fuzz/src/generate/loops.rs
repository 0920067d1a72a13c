//! Vertical loops, unrolled loops and run-time loops.

use stencil_core::geometry::{Axes, Axis};

use super::access::{at_level, convert, length};
use super::scope::{Class, Want};
use super::statement::{assign, bind};
use super::{Feature, Generator};
use crate::syntax::{Annotation, Kind, Node, Order, Scalar, Type};

/// The start and the end of a range of levels, where they are not left out.
type Range = [Option<i64>; 2];

fn open() -> Node {
    Node::statement(Kind::Open, [])
}

/// The levels that surely lie below and above those of a range.
fn margins([start, end]: Range) -> [i64; 2] {
    [start.unwrap_or(0).max(0), (-end.unwrap_or(0)).max(0)]
}

impl Generator {
    fn order(&mut self) -> Option<Order> {
        let sweeps =
            [Order::Forward, Order::Forward, Order::Backward].map(|order| (Feature::Sweeps, order));
        let orders = sweeps.into_iter().chain([(Feature::Sections, Order::Parallel); 2]);
        let orders: Vec<_> = orders.filter(|&(feature, _)| self.has(feature)).collect();
        self.rng.choice(orders).map(|(_, order)| order)
    }

    /// One loop, or several over adjacent ranges.
    pub(super) fn vertical_loops(&mut self) -> Option<Vec<Node>> {
        let order = self.order().filter(|_| self.may_hold_levels())?;
        let mut nodes = Vec::from_iter(self.chance(40).then(|| self.declaration(true)));
        if self.uses(Feature::RunTimeBounds, 50) {
            let bounds = [0, 1].map(|_| self.run_time_bound());
            nodes.push(self.levels(order, bounds, [0, 0], Self::block));
            return Some(nodes);
        }
        let ranges = if self.chance(30) {
            self.sections(order)
        } else {
            let start =
                self.pick(&[None, None, None, Some(1), Some(1), Some(2), Some(-1), Some(-2)]);
            vec![[
                start,
                self.pick(&[None, None, None, Some(-1), Some(-1), Some(-2), Some(1), Some(3)]),
            ]]
        };
        nodes
            .extend(ranges.into_iter().map(|range| self.literal_levels(order, range, Self::block)));
        Some(nodes)
    }

    /// Ranges that cover the column, in the order of a sweep.
    fn sections(&mut self, order: Order) -> Vec<Range> {
        let (low, high) = (Some(self.pick(&[1, 1, 2])), Some(self.pick(&[-1, -1, -2])));
        let mut ranges = match order {
            _ if self.chance(30) => vec![[None, low], [low, high], [high, None]],
            Order::Backward => vec![[None, high], [high, None]],
            Order::Forward | Order::Parallel => vec![[None, low], [low, None]],
        };
        if order == Order::Backward {
            ranges.reverse();
        }
        ranges
    }

    fn run_time_bound(&mut self) -> Node {
        let want = self.want(self.axes & Axes::IJ, Axes::NONE).at_most(1);
        let value = self.scalar(Scalar::I32, want);
        match self.rng.u32(..5) {
            0 => open(),
            1 => length(Axis::K).binary("-", value),
            2 => Node::integer(1),
            _ => value,
        }
    }

    fn literal_levels(
        &mut self,
        order: Order,
        range: Range,
        body: impl FnOnce(&mut Self) -> Node,
    ) -> Node {
        self.levels(
            order,
            range.map(|bound| bound.map_or_else(open, Node::integer)),
            margins(range),
            body,
        )
    }

    fn levels(
        &mut self,
        order: Order,
        [start, end]: [Node; 2],
        margins: [i64; 2],
        body: impl FnOnce(&mut Self) -> Node,
    ) -> Node {
        let is_fixed = |bound: &Node| matches!(bound.kind, Kind::Open | Kind::Literal(_));
        let on_data = !is_fixed(&start) || !is_fixed(&end);
        let body = self.masked(if on_data { self.axes } else { Axes::K }, on_data, |this| {
            this.place.in_levels = true;
            this.place.in_sweep = order != Order::Parallel;
            (this.place.margins, this.place.can_break) = (margins, false);
            if this.place.in_sweep { this.looping(Axes::IJ, body) } else { body(this) }
        });
        Node::statement(Kind::Levels(order), [start, end, body])
    }

    /// Chooses what a loop may assign, and keeps its `body` from offsets on that along `frozen`.
    fn looping(&mut self, frozen: Axes, body: impl FnOnce(&mut Self) -> Node) -> Node {
        let before = self.variables.clone();
        let assigns_parameters = self.chance(65);
        for (index, old) in before.iter().enumerate() {
            let is_parameter = old.class != Class::Temporary;
            let is_chosen =
                if is_parameter { assigns_parameters && self.chance(80) } else { self.chance(85) };
            let (is_daring, stays_local) = (self.chance(15), assigns_parameters && self.chance(70));
            let variable = &mut self.variables[index];
            variable.is_assignable &= is_chosen;
            if !variable.is_mutable || !variable.is_assignable {
                continue;
            }
            if is_parameter || stays_local {
                variable.reach = variable.reach - frozen;
            }
            if !is_daring || frozen == Axes::IJK {
                variable.frozen |= frozen;
            }
        }
        let body = body(self);
        for (variable, old) in self.variables.iter_mut().zip(before) {
            (variable.is_assignable, variable.frozen) = (old.is_assignable, old.frozen);
            if variable.class != Class::Temporary {
                variable.reach = old.reach;
            }
        }
        body
    }

    /// `let mut t: T;`, and loops that assign it on all the domain's levels.
    pub(super) fn column_by_sections(
        &mut self,
        name: &str,
        ty: Type,
        want: Want,
    ) -> Option<Vec<Node>> {
        let order = self.order()?;
        let want = Want { shifted: want.shifted - Axes::K, ..want };
        let mut nodes = vec![bind(name, true, Annotation::Value(ty.clone()), None)];
        for (number, range) in self.sections(order).into_iter().enumerate() {
            nodes.push(self.literal_levels(order, range, |this| {
                let mut value = this.expression(&ty, want);
                if number > 0 && order != Order::Parallel && ty.scalar() != Scalar::BOOL {
                    let by = if order == Order::Forward { -1 } else { 1 };
                    value = value.binary("-", at_level(Node::name(name, ty.clone()), by));
                }
                Node::block([assign(Node::name(name, ty.clone()), "", value)])
            }));
        }
        let variable = self.declare_temporary(name, ty, want);
        (variable.is_mutable, variable.is_column_only) = (true, true);
        Some(nodes)
    }

    pub(super) fn unrolled_loop(&mut self) -> Vec<Node> {
        let mut nodes = Vec::new();
        if self.chance(30) {
            let (name, values) = (self.fresh("C"), (0..3).map(|_| self.rng.i64(-1..=1)).collect());
            self.declare(&name, Scalar::I32.into(), Class::KnownTable, Axes::NONE);
            nodes.push(Node::statement(Kind::Const(name, values), []));
        }
        let (variable, is_inclusive) = (self.fresh("n"), self.rng.bool());
        let bounds = [self.pick(&[-1, 0, 0, 1]), self.pick(&[1, 1, 2])].map(Node::integer);
        let body = self.scoped(|this| {
            this.place.can_break = false;
            this.place.nesting += 1;
            this.declare(&variable, Scalar::I32.into(), Class::Known, Axes::NONE);
            this.block()
        });
        nodes.push(Node::statement(
            Kind::For { variable, is_inclusive },
            [&bounds[..], &[body]].concat(),
        ));
        nodes
    }

    /// A loop that a counter ends after a few rounds, if nothing else does. A search tests a value at
    /// a run-time position.
    pub(super) fn run_time_loop(&mut self, is_search: bool) -> Vec<Node> {
        let mut nodes = Vec::from_iter(self.chance(50).then(|| self.declaration(true)));
        let within = self.pick(&[
            self.axes,
            self.axes,
            self.axes & Axes::IJ,
            self.axes & Axes::IJ,
            Axes::NONE,
        ]);
        let within = if is_search { self.axes } else { within };
        let want = self.want(within, Axes::NONE).at_most(1);
        let (name, form) = (self.fresh("n"), if is_search { 1 } else { self.rng.u32(..3) });
        let counter = Node::name(&name, Scalar::I32);
        let limit = self.scalar(Scalar::I32, want).binary("&", Node::integer(3));
        let frozen = if self.place.in_sweep { Axes::IJ } else { Axes::IJK };
        let counter_axes = within | self.place.mask_axes(0);

        let mut head = None;
        let mut body = self.masked(within, true, |this| {
            (this.place.run_time_loop, this.place.can_break) = (Some(within), true);
            this.looping(frozen, |this| {
                this.declare(&name, Scalar::I32.into(), Class::Temporary, counter_axes).reach =
                    Axes::NONE;
                let found = is_search.then(|| this.at_run_time_position(want)).flatten();
                let found =
                    found.map(|found| convert(this.down_to_scalar(found, want), Scalar::BOOL));
                head = (form > 0).then(|| found.unwrap_or_else(|| this.scalar(Scalar::BOOL, want)));
                let mut body = this.block();
                if this.chance(30) {
                    body.children.extend(this.exit());
                    body.children.push(this.block());
                }
                body
            })
        });
        let Some(test) = head else {
            let kind = Kind::For { variable: name, is_inclusive: self.rng.bool() };
            nodes.push(Node::statement(kind, [Node::integer(self.rng.i64(-1..2)), limit, body]));
            return nodes;
        };
        nodes.push(bind(&name, true, Annotation::None, Some(Node::integer(0))));
        body.children.insert(0, assign(counter.clone(), "+", Node::integer(1)));
        nodes.push(if form == 1 {
            Node::statement(
                Kind::While,
                [counter.compare("<", Node::integer(3)).binary("&&", test), body],
            )
        } else {
            let is_done = counter.compare(">", limit);
            let exit = Node::statement(Kind::If, [is_done, Node::statement(Kind::Break, [])]);
            let is_last = !body.descendants().iter().any(|node| node.kind == Kind::Continue)
                && self.chance(50);
            body.children.insert(if is_last { body.children.len() } else { 1 }, exit);
            Node::statement(Kind::Loop, [body])
        });
        nodes
    }
}
