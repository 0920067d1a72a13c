//! The oracle: a plain interpreter of OIR, which tests hold the optimised code against.
//!
//! It runs one statement at a time over whole arrays, and reads a right side at every point before
//! it stores anything. The points come from [`Demand`], but are not trusted: a value that was never
//! assigned, or that lies outside a field, is followed through the computation and reported if it
//! decides a result or a fault.

mod array;
mod evaluate;

use std::collections::{BTreeMap, HashMap};

pub use array::Array;
pub use evaluate::{Alarm, Evaluator, Memory};

use crate::demand::{Demand, Geometry};
use crate::geometry::{Axis, Block, Interval, PointSet};
use crate::ids::{BufferId, IdVec, ScalarId, SiteId, TableId};
use crate::oir::{Action, Node, Place, Printer, Statement, Stencil};
use crate::scalar::{Op, ScalarType, Value};
use crate::table::{Direction, Footprint, Repeat, Role};

/// A fold along I keeps this many partial results, whatever the vector width.
pub const LANES: usize = 16;
/// A run-time loop that goes on for longer is taken never to end.
const MOST_ROUNDS: usize = 10_000;

/// What a call supplies besides its fields.
#[derive(Clone, Debug)]
pub struct Inputs {
    pub geometry: Geometry,
    /// What each generic type stands for.
    pub generics: Vec<ScalarType>,
    pub scalars: IdVec<ScalarId, Value>,
    pub tables: IdVec<TableId, Vec<Value>>,
}

/// The storage of each component of each field that is given. The domain's first level is 0.
pub type Fields = HashMap<BufferId, Array>;

/// Why the interpreter did not reach the end.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// The stencil faults, as the language defines it. `shown` has the values for the site's message.
    Fault { site: SiteId, point: [i64; 3], shown: Vec<Value> },
    /// A run-time loop did not end.
    Endless,
    /// The outcome depends on memory that the call need not have, or has not assigned. Either the
    /// call should have been refused, or the compiler is wrong.
    Undefined(String),
}

/// Runs a stencil on `fields`, and gives the scalars of its return value.
pub fn interpret(
    stencil: &Stencil,
    footprint: &Footprint,
    inputs: &Inputs,
    fields: &mut Fields,
) -> Result<Vec<Value>, Stop> {
    let demand = Demand::new(footprint, &inputs.geometry);
    let mut storage = Storage::new(stencil, &demand, inputs.geometry.domain);
    for (&buffer, array) in fields.iter_mut() {
        std::mem::swap(&mut storage.arrays[buffer], array);
    }
    let mut machine = Machine { stencil, inputs, demand, storage, level: None };
    let outcome = machine.nodes(&stencil.body).and_then(|()| machine.results());
    for (&buffer, array) in fields.iter_mut() {
        std::mem::swap(&mut machine.storage.arrays[buffer], array);
    }
    outcome
}

struct Storage<'a> {
    stencil: &'a Stencil,
    domain: Block,
    arrays: IdVec<BufferId, Array>,
}

impl<'a> Storage<'a> {
    /// Makes room for all that is stored, except to parameters.
    fn new(stencil: &'a Stencil, demand: &Demand, domain: Block) -> Self {
        let mut extents = stencil.buffers.map(|_| Block::EMPTY);
        for statement in stencil.statements() {
            let Some(target) = statement.target() else {
                continue;
            };
            let buffer = &stencil.buffers[target.buffer];
            if buffer.role.field().is_none() {
                let points = demand.points[statement.origin].hull();
                let reach = target.access().reach(&points, buffer.axes, &domain, &domain);
                extents[target.buffer] = extents[target.buffer].hull(&reach);
            }
        }
        Self { stencil, domain, arrays: extents.map(|&extent| Array::unassigned(extent)) }
    }

    /// Tells whether this store is allowed: a parameter takes only values, and only in the domain.
    fn store(&mut self, buffer: BufferId, point: [i64; 3], value: Option<Value>) -> bool {
        let declared = &self.stencil.buffers[buffer];
        let is_in_domain = || declared.axes.iter().all(|axis| self.domain[axis].has(point[axis]));
        let is_allowed = declared.role.field().is_none() || value.is_some() && is_in_domain();
        let slot = self.arrays[buffer].slot(point).filter(|_| is_allowed);
        slot.map(|slot| *slot = value).is_some()
    }
}

impl Memory for Storage<'_> {
    fn load(&self, buffer: BufferId, point: [i64; 3]) -> Option<Value> {
        self.arrays[buffer].get(point)
    }

    fn limits(&self, buffer: BufferId, axis: Axis) -> Interval {
        match self.stencil.buffers[buffer].role {
            Role::Parameter { .. } => self.arrays[buffer].extent()[axis],
            Role::Temporary { .. } | Role::Result(_) => self.domain[axis],
        }
    }
}

/// What a statement gives at a point where its mask may hold.
struct Computed {
    from: [i64; 3],
    /// The point of the target.
    to: [i64; 3],
    value: Option<Value>,
}

struct Machine<'a> {
    stencil: &'a Stencil,
    inputs: &'a Inputs,
    demand: Demand,
    storage: Storage<'a>,
    /// The level of the sweep that is running.
    level: Option<i64>,
}

impl Machine<'_> {
    fn nodes(&mut self, nodes: &[Node]) -> Result<(), Stop> {
        nodes.iter().try_for_each(|node| match node {
            Node::Statement(statement) => self.statement(statement),
            Node::Sweep(sweep, body) => self.sweep(sweep.direction, body),
            Node::Repeat(repeat, body) => self.repeat(repeat, body),
        })
    }

    fn sweep(&mut self, direction: Direction, body: &[Node]) -> Result<(), Stop> {
        let levels = self.storage.domain[Axis::K];
        for done in 0..levels.len() {
            self.level = Some(match direction {
                Direction::Forward => levels.start + done,
                Direction::Backward => levels.end - 1 - done,
            });
            self.nodes(body)?;
        }
        self.level = None;
        Ok(())
    }

    fn repeat(&mut self, repeat: &Repeat, body: &[Node]) -> Result<(), Stop> {
        let mask = &self.stencil.buffers[repeat.active];
        let looping = &self.demand.looping[repeat.id];
        let points = list(looping, self.level.filter(|_| mask.axes.has(Axis::K)));
        for _ in 0..MOST_ROUNDS {
            let mut goes_on = false;
            for &point in &points {
                let active = self.storage.load(repeat.active, point).ok_or_else(|| {
                    Stop::Undefined(format!("the loop over `{}` at {point:?}", mask.name))
                })?;
                goes_on |= active.get::<bool>();
            }
            if !goes_on {
                return Ok(());
            }
            self.nodes(body)?;
        }
        Err(Stop::Endless)
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), Stop> {
        let computed = self.compute(statement)?;
        let (buffer, stores) = match statement.action {
            Action::Assert { .. } => return Ok(()),
            Action::Store(Place { buffer, .. }) => (buffer, computed),
            Action::Fold { target, op, axis } => (target, self.fold(target, op, axis, &computed)),
        };
        for Computed { from, to, value } in stores {
            if !self.storage.store(buffer, to, value) {
                return Err(self.undefined("the store", statement, from));
            }
        }
        Ok(())
    }

    fn compute(&self, statement: &Statement) -> Result<Vec<Computed>, Stop> {
        let points = list(&self.demand.points[statement.origin], self.level);
        let mut computed = Vec::with_capacity(points.len());
        let (stencil, storage) = (self.stencil, &self.storage);
        let mut evaluator =
            Evaluator::new(stencil, self.inputs, &stencil.exprs, &statement.roots());
        for from in points {
            match evaluator.evaluate(storage, from) {
                None => {}
                Some(Alarm { site, is_certain: true }) => {
                    let load = |&id| storage.load(id, evaluator.locate(&Place::centre(id), from)?);
                    return Err(match stencil.sites[site].shown.iter().map(load).collect() {
                        Some(shown) => Stop::Fault { site, point: from, shown },
                        None => self.undefined("a message", statement, from),
                    });
                }
                Some(_) => return Err(self.undefined("a check", statement, from)),
            }
            let mask = evaluator.holds(storage, statement.mask, from);
            if let Some(target) = statement.target().filter(|_| mask != Some(false)) {
                let to = evaluator.locate(&target, from);
                let to = to.ok_or_else(|| self.undefined("the position", statement, from))?;
                computed.push(Computed {
                    from,
                    to,
                    value: mask.and(evaluator.value(statement.value)),
                });
            }
        }
        Ok(computed)
    }

    /// Combines terms, which are in ascending order, with what the target holds.
    fn fold(&self, target: BufferId, op: Op, axis: Axis, terms: &[Computed]) -> Vec<Computed> {
        let combine = |a: Option<Value>, b: Option<Value>| Some(Value::apply(op, &[a?, b?]));
        let mut lines = BTreeMap::<_, Vec<_>>::new();
        terms.iter().for_each(|term| lines.entry(term.to).or_default().push(term));

        let ty = self.stencil.buffers[target].ty.resolve(&self.inputs.generics);
        let fold_line = |(to, line): ([i64; 3], Vec<&Computed>)| {
            let before = self.storage.load(target, to);
            let value = if axis == Axis::I {
                let mut lanes = [Some(op.identity(ty)); LANES];
                for term in &line {
                    let lane = (term.from[axis] - self.storage.domain[axis].start) as usize % LANES;
                    lanes[lane] = combine(lanes[lane], term.value);
                }
                lanes.into_iter().fold(before, combine)
            } else {
                line.iter().map(|term| term.value).fold(before, combine)
            };
            Computed { from: line[0].from, to, value }
        };
        lines.into_iter().map(fold_line).collect()
    }

    fn results(&self) -> Result<Vec<Value>, Stop> {
        let mut results = Vec::new();
        for (id, buffer) in self.stencil.buffers.iter() {
            if let Role::Result(number) = buffer.role {
                let value = self.storage.load(id, [0; 3]);
                results.push((number, value.ok_or(Stop::Undefined(format!("result {number}")))?));
            }
        }
        results.sort_by_key(|&(number, _)| number);
        Ok(results.into_iter().map(|(_, value)| value).collect())
    }

    fn undefined(&self, what: &str, statement: &Statement, point: [i64; 3]) -> Stop {
        let text = Printer::new(self.stencil).statement(statement);
        Stop::Undefined(format!("{what} in `{text}` at {point:?}"))
    }
}

/// The points of a set, or those on one level. Along each axis they ascend.
fn list(points: &PointSet, level: Option<i64>) -> Vec<[i64; 3]> {
    let points = level.map_or_else(|| points.clone(), |k| points.level(k));
    points.blocks().into_iter().flat_map(Block::points).collect()
}
