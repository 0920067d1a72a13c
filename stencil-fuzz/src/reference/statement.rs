//! The effects of statements.

use std::ops::Range;

use stencil_core::geometry::{Axes, Axis, Block};
use stencil_core::scalar::Value;

use super::expression::whole;
use super::{Exit, Leaves, Machine, Mask, Plane, Planes, and, integer, not, truth};
use crate::syntax::{Annotation, Kind, Node, Order, Type};

/// No generated loop has more rounds, where it is needed.
const MOST_ROUNDS: i32 = 8;

/// Where each point of the box stores: to which components, and to which point.
struct Target {
    variable: usize,
    /// If an index is missing, the error has all the components that it might choose from.
    components: Vec<Result<Range<usize>, Range<usize>>>,
    points: Vec<Option<[i64; 3]>>,
    /// Whether it may store to another level than its own.
    is_moved: bool,
}

impl Machine<'_> {
    pub(super) fn execute(&mut self, node: &Node) {
        let children = &node.children;
        match &node.kind {
            Kind::Let { names, annotation, .. } => self.bind(names, annotation, children.first()),
            Kind::Const(name, values) => {
                let planes = values.iter().map(|&value| self.uniform(Value::new(value as i32)));
                self.declare(name, planes.collect(), Axes::IJK);
            }
            Kind::Assign(operator) => self.assign(operator, &children[0], &children[1]),
            Kind::Levels(order) => self.levels(*order, children),
            Kind::For { variable, is_inclusive } => {
                let [start, end] = [0, 1].map(|bound| self.evaluate(&children[bound]));
                self.repeat(&children[2], |this, round| {
                    let counter =
                        this.operate("+", &[start.clone(), vec![this.uniform(Value::new(round))]]);
                    this.declare(variable, counter.clone(), Axes::IJK);
                    this.operate(if *is_inclusive { "<=" } else { "<" }, &[counter, end.clone()])
                        .remove(0)
                });
            }
            Kind::While => {
                self.repeat(&children[1], |this, _| this.evaluate(&children[0]).remove(0))
            }
            Kind::Loop => self.repeat(&children[0], |this, _| this.uniform(Value::new(true))),
            Kind::Break => self.leave(Leaves::Loop),
            Kind::Continue => self.leave(Leaves::Round),
            Kind::Return => {
                let value = self.evaluate(&children[0]);
                self.leave(Leaves::Function(value));
            }
            Kind::Assert { is_debug } if *is_debug && !self.call.instance.is_debug => {}
            Kind::Assert { .. } => {
                let fails = and(&self.mask_since(0), &not(&self.evaluate(&children[0])[0]));
                let mut points = self.call.domain.points().filter_map(|point| self.index(point));
                self.must_fault |= points.any(|at| truth(fails[at]) != Some(false));
                children[1..].iter().for_each(|shown| drop(self.evaluate(shown)));
            }
            kind => unreachable!("{kind:?} is no statement"),
        }
    }

    fn bind(&mut self, names: &[String], annotation: &Annotation, value: Option<&Node>) {
        let axes = if let Annotation::Field(_, axes) = annotation { *axes } else { Axes::IJK };
        let Some(value) = value else {
            self.declare(&names[0], Vec::new(), axes);
            return;
        };
        let sizes = match (&value.ty, names) {
            (Type::Tuple(members), [_, _, ..]) => members.clone(),
            (ty, _) => vec![ty.clone()],
        };
        let mut planes = self.evaluate(value).into_iter();
        for (name, ty) in names.iter().zip(sizes) {
            let own = planes.by_ref().take(ty.scalars().len());
            let spread = |plane: Plane| {
                self.plane(|_, at| plane[self.index(self.standing_for(at, axes))?])
            };
            self.declare(name, own.map(spread).collect(), axes);
        }
    }

    fn assign(&mut self, operator: &str, target: &Node, value: &Node) {
        let mut planes = self.evaluate(value);
        if !operator.is_empty() {
            let old = self.evaluate(target);
            planes = self.operate(operator, &[old, planes]);
        }
        let targets = if target.kind == Kind::Tuple {
            &target.children
        } else {
            std::slice::from_ref(target)
        };
        let located: Vec<_> = targets.iter().map(|target| self.locate(target)).collect();
        let mut planes = planes.into_iter();
        for (node, target) in targets.iter().zip(located) {
            self.store(&target, planes.by_ref().take(node.ty.scalars().len()).collect());
        }
    }

    fn locate(&mut self, node: &Node) -> Target {
        match &node.kind {
            Kind::Name(name) => {
                let (variable, unassigned) = (self.find(name), self.plane(|_, _| None));
                let size = node.ty.scalars().len();
                self.variables[variable].planes.resize(size, unassigned);
                let points = self.points.iter().copied().map(Some).collect();
                Target {
                    variable,
                    components: vec![Ok(0..size); self.points.len()],
                    points,
                    is_moved: false,
                }
            }
            Kind::Shift(moves) => {
                let points =
                    self.moved(moves, &node.children[1..]).into_iter().map(whole).collect();
                Target { points, is_moved: true, ..self.locate(&node.children[0]) }
            }
            _ => {
                let (mut target, size) = (self.locate(&node.children[0]), node.ty.scalars().len());
                let rows = self.row(&node.children[1], node.children[0].ty.scalars().len() / size);
                for (components, row) in target.components.iter_mut().zip(rows) {
                    *components = components.clone().and_then(|array| {
                        let first = array.start + row.ok_or(array)? * size;
                        Ok(first..first + size)
                    });
                }
                target
            }
        }
    }

    fn store(&mut self, target: &Target, values: Planes) {
        let variable = &self.variables[target.variable];
        let (axes, mask) = (variable.axes, self.mask_since(variable.age));
        let mut planes: Vec<_> = variable.planes.iter().map(|plane| plane.to_vec()).collect();
        for (own, &point) in self.points.iter().enumerate() {
            let is_outside = |limits: Block| axes.iter().any(|axis| !limits[axis].has(point[axis]));
            let from =
                self.index(self.standing_for(point, axes)).expect("the box holds the domain");
            if variable.limits.is_some_and(is_outside) || truth(mask[from]) == Some(false) {
                continue;
            }
            let landed = target.points[from].map(|[_, _, level]| {
                if target.is_moved { [point[0], point[1], level] } else { point }
            });
            let landed =
                landed.filter(|to| !target.is_moved || self.call.domain[Axis::K].has(to[Axis::K]));
            match (landed.and_then(|to| self.index(to)), target.components[from].clone()) {
                (Some(to), Ok(components)) => {
                    for (plane, value) in planes[components].iter_mut().zip(&values) {
                        plane[to] = mask[from].and(value[from]);
                    }
                }
                (_, Ok(components) | Err(components)) => {
                    planes[components].iter_mut().for_each(|plane| plane[own] = None);
                }
            }
        }
        self.variables[target.variable].planes = planes.into_iter().map(Plane::from).collect();
    }

    fn levels(&mut self, order: Order, children: &[Node]) {
        let count = self.call.lengths[Axis::K];
        let [start, end] =
            [(&children[0], 0), (&children[1], count)].map(|(bound, open)| match bound.kind {
                Kind::Open => self.uniform(Value::new(open)),
                Kind::Literal(level) if level < 0.0 => {
                    self.uniform(Value::new(count + level as i64))
                }
                _ => self.evaluate(bound).remove(0),
            });
        let is_fixed = |bound: &Node| matches!(bound.kind, Kind::Open | Kind::Literal(_));
        self.has_run_time_bound = !children[..2].iter().all(is_fixed);
        let steps = match order {
            Order::Parallel => vec![None],
            Order::Forward => (0..count).map(Some).collect(),
            Order::Backward => (0..count).rev().map(Some).collect(),
        };
        for level in steps {
            let is_reached = |k| level.map_or((0..count).contains(&k), |level| k == level);
            let reached = self.plane(|_, [_, _, k]| Some(Value::new(is_reached(k))));
            let begun = self.plane(|at, [_, _, k]| Some(Value::new(integer(start[at])? <= k)));
            let goes_on = self.plane(|at, [_, _, k]| Some(Value::new(k < integer(end[at])?)));
            let inside = and(&reached, &and(&begun, &goes_on));
            self.level = level;
            self.masked(inside, |this| this.evaluate(&children[2]));
        }
        (self.level, self.has_run_time_bound) = (None, false);
    }

    /// Runs `body` as long as `enter` holds, which is given the number of the round.
    fn repeat(&mut self, body: &Node, mut enter: impl FnMut(&mut Self, i32) -> Plane) {
        let outer = (self.variables.len(), self.exits.len(), self.exit_from);
        let (mut active, mut returns) = (self.uniform(Value::new(true)), Vec::new());
        for round in 0..=MOST_ROUNDS {
            active = and(&active, &self.masked(active.clone(), |this| enter(this, round)));
            if round == MOST_ROUNDS {
                active = and(&active, &self.plane(|_, _| None));
            }
            let has = |wanted| active.iter().any(|&value| truth(value) == wanted);
            // A last round spoils what is assigned where it is not known whether the loop goes on.
            let is_last = !has(Some(true));
            if !is_last || has(None) {
                self.masked(active.clone(), |this| {
                    this.exit_from = this.next_age();
                    this.evaluate(body)
                });
            }
            self.variables.truncate(outer.0);
            for exit in self.exits.split_off(outer.1) {
                let taken = and(&active, &not(&exit.mask.holds));
                match exit.leaves {
                    Leaves::Round => continue,
                    Leaves::Loop => {}
                    leaves @ Leaves::Function(_) => returns.push((taken, leaves)),
                }
                active = and(&active, &exit.mask.holds);
            }
            if is_last {
                break;
            }
        }
        self.exit_from = outer.2;
        for (taken, leaves) in returns {
            self.masked(taken, |this| this.leave(leaves));
        }
    }

    fn leave(&mut self, leaves: Leaves) {
        // A point that may have left by an earlier `break` is surely out after a second.
        let exits = self.exits.iter();
        let exits =
            exits.filter(|exit| !matches!((&exit.leaves, &leaves), (Leaves::Loop, Leaves::Loop)));
        let taken = self.all_since(self.exit_from, exits);
        let mask = Mask { holds: not(&taken), age: self.next_age() };
        self.exits.push(Exit { mask, leaves });
    }
}
