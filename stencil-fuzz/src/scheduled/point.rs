//! Runs a stage at one point.

use std::cell::RefCell;

use stencil::__private::kernel::Fault;
use stencil_core::geometry::{Axis, Interval};
use stencil_core::interpret::{Evaluator, Inputs, Memory};
use stencil_core::oir::{Place, Stencil};
use stencil_core::scalar::Value;
use stencil_core::schedule::Kernel;
use stencil_core::table::{Node, Repeat, Stage};

use super::shadow::{Shadow, Slot};

/// A point that goes round a search more often than this does not end.
const MOST_ROUNDS: usize = 100_000;

pub type Problem = &'static str;

pub struct Prepared<'a> {
    stencil: &'a Stencil,
    kernel: &'a Kernel,
    evaluator: RefCell<Evaluator<'a>>,
}

impl<'a> Prepared<'a> {
    pub fn new(stencil: &'a Stencil, inputs: &'a Inputs, kernel: &'a Kernel) -> Self {
        let evaluator = Evaluator::new(stencil, inputs, &stencil.exprs, &kernel.roots());
        Self { stencil, kernel, evaluator: evaluator.into() }
    }
}

pub struct Point<'a, 'b> {
    pub memory: &'a mut Shadow<'b>,
    pub at: [i64; 3],
    pub stage: &'a Stage,
    pub enabled: u64,
    /// The domain's levels.
    pub column: Interval,
    pub has_ghosts: bool,
}

impl Point<'_, '_> {
    pub fn run(&mut self, nodes: &[Node<Prepared<'_>>]) -> Result<Option<Fault>, Problem> {
        for node in nodes {
            let fault = match node {
                Node::Statement(prepared) => self.kernel(prepared)?,
                Node::Repeat(repeat, body) => self.repeat(repeat, body)?,
                Node::Sweep(..) => return Err("a sweep within a stage"),
            };
            if fault.is_some() {
                return Ok(fault);
            }
        }
        Ok(None)
    }

    fn is_enabled(&self, bit: usize) -> bool {
        self.enabled >> bit & 1 == 1
    }

    fn repeat(
        &mut self,
        repeat: &Repeat,
        body: &[Node<Prepared<'_>>],
    ) -> Result<Option<Fault>, Problem> {
        if !self.is_enabled(self.stage.bit_of(repeat.id)) {
            return Ok(None);
        }
        for _ in 0..MOST_ROUNDS {
            let is_active = self.memory.load(repeat.active, self.at);
            if !is_active.ok_or("a loop whose mask is unassigned")?.get::<bool>() {
                return Ok(None);
            }
            if let fault @ Some(_) = self.run(body)? {
                return Ok(fault);
            }
        }
        Err("a search that does not end")
    }

    fn kernel(&mut self, prepared: &Prepared<'_>) -> Result<Option<Fault>, Problem> {
        let (kernel, at, mut evaluator) =
            (prepared.kernel, self.at, prepared.evaluator.borrow_mut());
        evaluator.evaluate(self.memory, at);
        let mut failed = None;
        for check in kernel.checks.iter().filter(|check| self.is_enabled(check.statement)) {
            if evaluator.value(check.fails).ok_or("a check of an unassigned value")?.get() {
                failed = Some(check.site);
                break;
            }
        }
        let shown = failed.map(|site| kernel.shown(&prepared.stencil.sites[site]));
        for (place, value) in &shown.as_ref().unwrap_or(kernel).stores {
            let to = match (evaluator.locate(place, at), evaluator.value(*value)) {
                (Some(to), _) => to,
                // Where its mask is false, a store puts back what it finds, at any level.
                (None, None) => continue,
                (None, Some(_)) => return Err("a store at an unassigned position"),
            };
            if Place::offsets(place).is_some() || self.column.has(to[Axis::K]) {
                let Slot { ty, stored } = self.memory.slots[place.buffer];
                let junk = (self.has_ghosts && stored.is_some()).then(|| Value::new(77).cast(ty));
                self.memory.store(place.buffer, to, evaluator.value(*value).or(junk))?;
            }
        }
        Ok(failed.map(|site| Fault { site: site.0, at }))
    }
}
