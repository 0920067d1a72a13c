//! The values of expressions.

use stencil_core::geometry::{Axes, Axis};
use stencil_core::interpret::LANES;
use stencil_core::scalar::{Op, ScalarType, Value};

use super::{Leaves, Machine, Plane, Planes, and, integer, not, select};
use crate::syntax::{Along, Kind, Move, Node, Type};

fn operation(name: &str) -> Op {
    match name {
        "+" | "sum" => Op::Add,
        "-" => Op::Sub,
        "*" => Op::Mul,
        "/" => Op::Div,
        "%" => Op::Rem,
        "==" => Op::Eq,
        "!=" => Op::Ne,
        "<" => Op::Lt,
        "<=" => Op::Le,
        ">" => Op::Gt,
        ">=" => Op::Ge,
        "&" | "all" => Op::And,
        "|" | "any" => Op::Or,
        "^" => Op::Xor,
        "<<" => Op::Shl,
        ">>" => Op::Shr,
        _ => *Op::ALL.iter().find(|op| op.name() == name).expect("a method of the language"),
    }
}

pub(super) fn whole([i, j, k]: [Option<i64>; 3]) -> Option<[i64; 3]> {
    Some([i?, j?, k?])
}

fn dimensions(ty: &Type) -> Vec<usize> {
    match ty {
        Type::Array(element, length) => [vec![*length], dimensions(element)].concat(),
        _ => Vec::new(),
    }
}

impl Machine<'_> {
    pub(super) fn evaluate(&mut self, node: &Node) -> Planes {
        let children = &node.children;
        let ty = || node.ty.scalar().resolve(self.call.instance.real);
        match &node.kind {
            Kind::Literal(value) => vec![self.uniform(Value::new(*value).cast(ty()))],
            Kind::Name(name) => self.variable(name).planes.clone(),
            Kind::Position(along) => {
                vec![self.plane(|_, point| Some(Value::new(point[self.resolve(*along)] as i32)))]
            }
            Kind::Length(along) => {
                vec![self.uniform(Value::new(self.call.lengths[self.resolve(*along)] as i32))]
            }
            Kind::TableLength(table) => {
                vec![self.uniform(Value::new(self.variable(table).planes.len() as i32))]
            }
            Kind::Element(table) => self.component(self.variable(table).planes.clone(), node),
            Kind::Component => {
                let array = self.evaluate(&children[0]);
                self.component(array, node)
            }
            Kind::Shift(moves) => {
                let value = self.evaluate(&children[0]);
                let sources = self.moved(moves, &children[1..]);
                let gather = |plane: &Plane| {
                    self.plane(|at, _| match whole(sources[at]).and_then(|from| self.index(from)) {
                        Some(from) => plane[from],
                        None => self.at_any_level(plane, [sources[at][0], sources[at][1]]),
                    })
                };
                value.iter().map(gather).collect()
            }
            Kind::Unary(operator) => {
                let operand = self.evaluate(&children[0]);
                self.apply(if *operator == "-" { Op::Neg } else { Op::Not }, &[operand])
            }
            Kind::Binary(operator @ ("&&" | "||")) => {
                let first = self.evaluate(&children[0]);
                let goes_on = if *operator == "&&" { first[0].clone() } else { not(&first[0]) };
                let second = self.masked(goes_on.clone(), |this| this.evaluate(&children[1]));
                match *operator {
                    "&&" => vec![and(&goes_on, &second[0])],
                    _ => vec![not(&and(&goes_on, &not(&second[0])))],
                }
            }
            Kind::Binary(name) | Kind::Method(name) => self.method(name, children),
            Kind::Cast => {
                let (ty, value) = (ty(), self.evaluate(&children[0]));
                vec![self.plane(|at, _| Some(value[0][at]?.cast(ty)))]
            }
            Kind::Array | Kind::Tuple => {
                children.iter().flat_map(|child| self.evaluate(child)).collect()
            }
            Kind::Splat => {
                let component = self.evaluate(&children[0]).into_iter();
                component.cycle().take(node.ty.scalars().len()).collect()
            }
            Kind::Call(name, along) => self.inline(name, *along, children),
            Kind::Reduce(name, axes) => self.reduce(name, axes.unwrap_or(Axes::IJK), &children[0]),
            Kind::Block => {
                let outer = self.variables.len();
                let last = children.iter().map(|child| self.evaluate(child)).last();
                self.variables.truncate(outer);
                last.unwrap_or_default()
            }
            Kind::If => {
                let test = self.evaluate(&children[0]);
                self.choose(&test, &children[1..])
            }
            Kind::IfSome(name) => {
                let branch = children.get(usize::from(!self.call.fields.contains_key(name)));
                branch.map(|branch| self.evaluate(branch)).unwrap_or_default()
            }
            Kind::Match(ranges) => {
                let value = self.evaluate(&children[0]).remove(0);
                let is_in = |&[first, last]: &[i64; 2]| {
                    self.plane(|at, _| {
                        Some(Value::new((first..=last).contains(&integer(value[at])?)))
                    })
                };
                self.choose(&ranges.iter().map(is_in).collect::<Planes>(), &children[1..])
            }
            _ => {
                self.execute(node);
                Vec::new()
            }
        }
    }

    /// A value that may lack K is the same at every level, even at one that is missing.
    fn at_any_level(&self, plane: &Plane, [i, j]: [Option<i64>; 2]) -> Option<Value> {
        let levels = self.extent[Axis::K];
        let mut values = (levels.start..levels.end).map(|k| plane[self.index([i?, j?, k])?]);
        let first = values.next()?;
        first.filter(|_| values.all(|value| value == first))
    }

    fn resolve(&self, along: Along) -> Axis {
        match along {
            Along::Axis(axis) => axis,
            Along::Parameter => self.axis,
        }
    }

    /// Runs each branch where its test is the first that holds. A last branch may have no test.
    fn choose(&mut self, tests: &[Plane], branches: &[Node]) -> Planes {
        let Some(branch) = branches.first() else { return Vec::new() };
        let Some(test) = tests.first() else { return self.evaluate(branch) };
        let taken = self.masked(test.clone(), |this| this.evaluate(branch));
        let other = self.masked(not(test), |this| this.choose(&tests[1..], &branches[1..]));
        select(test, &taken, &other)
    }

    /// The part of `array` that a node's last child indexes.
    fn component(&mut self, array: Planes, node: &Node) -> Planes {
        let size = node.ty.scalars().len();
        let rows = self.row(&node.children[node.children.len() - 1], array.len() / size);
        (0..size).map(|column| self.plane(|at, _| array[rows[at]? * size + column][at])).collect()
    }

    /// An index at each point, if it is below `length`.
    pub(super) fn row(&mut self, index: &Node, length: usize) -> Vec<Option<usize>> {
        let index = self.evaluate(index).remove(0);
        let inside = |&value| usize::try_from(integer(value)?).ok().filter(|&row| row < length);
        let rows: Vec<_> = index.iter().map(inside).collect();
        self.check(|at| index[at].is_some() && rows[at].is_none());
        rows
    }

    /// Where some moves lead from each point, along each axis.
    pub(super) fn moved(&mut self, moves: &[Move], amounts: &[Node]) -> Vec<[Option<i64>; 3]> {
        let mut points: Vec<_> = self.points.iter().map(|point| point.map(Some)).collect();
        for (&step, node) in moves.iter().zip(amounts) {
            let amount = self.evaluate(node).remove(0);
            let (Move::By(along) | Move::To(along)) = step;
            let (axis, is_relative) = (self.resolve(along), step == Move::By(along));
            for (point, &amount) in points.iter_mut().zip(amount.iter()) {
                let from = if is_relative { point[axis] } else { Some(0) };
                point[axis] = from.zip(integer(amount)).map(|(from, by)| from.saturating_add(by));
            }
            let may_vary = self.has_run_time_bound || node.as_literal().is_none();
            if !is_relative || axis == Axis::K && may_vary {
                self.may_replay |= axis == Axis::K && self.level.is_some();
                // Every field holds at least this much. A staggered one may lack the last point.
                let sure = self.call.fields.values().filter(|field| field.axes.has(axis));
                let sure = sure.map(|field| field.components[0].extent()[axis]);
                let sure = sure.fold(self.call.domain[axis], |all, one| all.intersect(one));
                self.check(|at| points[at][axis].is_some_and(|to| !sure.has(to)));
            }
        }
        points
    }

    /// An operation on each component. A scalar operand serves all components.
    fn apply(&mut self, op: Op, operands: &[Planes]) -> Planes {
        let count = operands.iter().map(Vec::len).max().unwrap_or(0);
        let each = |component: usize| {
            let planes: Vec<_> =
                operands.iter().map(|planes| &planes[component % planes.len()]).collect();
            let divides_by_zero = |at: usize| {
                matches!(op, Op::Div | Op::Rem | Op::RemEuclid)
                    && planes[1][at]
                        .is_some_and(|b| b.ty().is_integer() && b == Value::zero(b.ty()))
            };
            if (0..self.points.len()).any(divides_by_zero) {
                self.check(divides_by_zero);
            }
            self.plane(|at, _| {
                let mut values = [Value::new(false); 3];
                for ((value, plane), fixed) in values.iter_mut().zip(&planes).zip(op.operands()) {
                    *value = plane[at].map(|value| fixed.map_or(value, |ty| value.cast(ty)))?;
                }
                (!divides_by_zero(at)).then(|| Value::apply(op, &values[..planes.len()]))
            })
        };
        (0..count).map(each).collect()
    }

    pub(super) fn operate(&mut self, name: &str, operands: &[Planes]) -> Planes {
        self.apply(operation(name), operands)
    }

    fn method(&mut self, name: &str, nodes: &[Node]) -> Planes {
        let operands: Vec<_> = nodes.iter().map(|node| self.evaluate(node)).collect();
        let (first, shape) = (&operands[0], dimensions(&nodes[0].ty));
        match name {
            "clamp" => {
                let raised = self.apply(Op::Max, &operands[..2]);
                self.apply(Op::Min, &[raised, operands[2].clone()])
            }
            "sum" => vec![self.add_up(first.clone())],
            "t" => (0..first.len())
                .map(|n| first[n % shape[0] * shape[1] + n / shape[0]].clone())
                .collect(),
            "dot" => {
                let inner = shape[shape.len() - 1];
                let columns = operands[1].len() / inner;
                let mut product = Vec::new();
                for row in first.chunks(inner) {
                    for column in 0..columns {
                        let column = operands[1].iter().skip(column).step_by(columns).cloned();
                        let terms = self.apply(Op::Mul, &[row.to_vec(), column.collect()]);
                        product.push(self.add_up(terms));
                    }
                }
                product
            }
            _ => self.operate(name, &operands),
        }
    }

    fn add_up(&mut self, terms: Planes) -> Plane {
        let sum =
            terms.into_iter().reduce(|a, b| self.apply(Op::Add, &[vec![a], vec![b]]).remove(0));
        sum.expect("an array has a component")
    }

    fn inline(&mut self, name: &str, along: Option<Along>, arguments: &[Node]) -> Planes {
        let function = self.program.definitions().find(|function| function.name == name);
        let function = function.expect("the stencil compiles");
        let values: Vec<_> = arguments.iter().map(|argument| self.evaluate(argument)).collect();
        let outer = (self.variables.len(), self.exits.len(), self.axis, self.exit_from);
        for (parameter, value) in function.parameters.iter().zip(values) {
            self.declare(&parameter.name, value, Axes::IJK);
        }
        self.axis = along.map_or(self.axis, |along| self.resolve(along));
        self.exit_from = self.next_age();
        let mut result = self.evaluate(&function.body);
        for exit in self.exits.split_off(outer.1).into_iter().rev() {
            if let Leaves::Function(value) = exit.leaves {
                result = select(&exit.mask.holds, &result, &value);
            }
        }
        self.variables.truncate(outer.0);
        (self.axis, self.exit_from) = (outer.2, outer.3);
        result
    }

    fn reduce(&mut self, name: &str, axes: Axes, term: &Node) -> Planes {
        let op = match name {
            "min" => Op::Least,
            "max" => Op::Greatest,
            _ => operation(name),
        };
        let ty: ScalarType = term.ty.scalar().resolve(self.call.instance.real);
        let combine = |a: Option<Value>, b: Option<Value>| Some(Value::apply(op, &[a?, b?]));
        let mut terms = self.evaluate(term).remove(0);
        for axis in (axes & self.axes).iter() {
            let (along, identity) = (self.call.domain[axis], Some(op.identity(ty)));
            terms = self.plane(|_, mut point| {
                let mut lanes = vec![identity; if axis == Axis::I { LANES } else { 1 }];
                for (number, position) in (along.start..along.end).enumerate() {
                    point[axis] = position;
                    let lane = number % lanes.len();
                    lanes[lane] = combine(lanes[lane], terms[self.index(point)?]);
                }
                lanes.into_iter().fold(identity, combine)
            });
        }
        vec![terms]
    }
}
