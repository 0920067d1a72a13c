//! What a decomposition and all its fields share.

use std::cell::{Cell, RefCell};
use std::hash::Hash;
use std::rc::{Rc, Weak};

use stencil_core::geometry::Block;

use super::cuts::Cuts;
use super::network::{Network, fingerprint};
use super::plan::Plan;
use crate::Error;

thread_local! {
    static GROUPS: RefCell<Vec<Weak<Group>>> = const { RefCell::new(Vec::new()) };
}

pub(super) struct Group {
    pub(super) network: Network,
    pub(super) cuts: Cuts,
    /// Alike on all processes, since it changes only after an agreement. The latest comes first.
    pub(super) plans: RefCell<Vec<Rc<Plan>>>,
    /// Whether a stencil is running. While it waits for others, its thread may take up any task.
    pub(super) is_busy: Cell<bool>,
    fields_made: Cell<u64>,
}

impl Group {
    pub(super) fn new(network: Network, cuts: Cuts) -> Rc<Self> {
        let group = Rc::new(Self {
            network,
            cuts,
            plans: RefCell::default(),
            is_busy: Cell::new(false),
            fields_made: Cell::new(0),
        });
        GROUPS.with_borrow_mut(|groups| {
            groups.retain(|group| group.strong_count() > 0);
            groups.push(Rc::downgrade(&group));
        });
        group
    }

    /// This thread's one group, for code that knows only the space.
    pub(super) fn only() -> Result<Rc<Self>, Error> {
        let all =
            GROUPS.with_borrow(|groups| Vec::from_iter(groups.iter().filter_map(Weak::upgrade)));
        match &all[..] {
            [group] => Ok(group.clone()),
            _ => Err(Error::refusal(format!(
                "to_space: this thread has {} decompositions, and not just one; use `Decomposition::split`",
                all.len()
            ))),
        }
    }

    /// This process's.
    pub(super) fn cell(&self) -> Block {
        self.cuts.cell(self.network.rank)
    }

    /// Starts an operation, if all processes start it with the same arguments.
    pub(super) fn begin(&self, what: &str, arguments: impl Hash) -> Result<(), Error> {
        self.require_idle(what)?;
        self.network.agree(what, Ok((fingerprint((what, arguments)), ())))
    }

    pub(super) fn require_idle(&self, what: &str) -> Result<(), Error> {
        match self.is_busy.get() {
            true => Err(Error::refusal(format!(
                "{what}: a stencil on this decomposition has not returned"
            ))),
            false => Ok(()),
        }
    }

    /// Takes the place of [`Self::begin`] on a process that refuses its arguments.
    pub(super) fn refuse(&self, refusal: Error) -> Error {
        let Err(error) = self.network.conclude::<std::convert::Infallible>("a call", Err(refusal));
        error
    }

    pub(super) fn require_process(&self, what: &str, rank: usize) -> Result<(), Error> {
        let size = self.network.size;
        match rank < size {
            true => Ok(()),
            false => Err(self.refuse(Error::refusal(format!(
                "{what}: there is no process {rank} among {size}"
            )))),
        }
    }

    /// Names a new field alike on all processes, which have agreed to make it.
    pub(super) fn next_field(&self) -> u64 {
        self.fields_made.replace(self.fields_made.get() + 1)
    }
}

/// Lets an operation go on after an error, so that it still sends what others wait for.
#[derive(Default)]
pub(super) struct FirstError(Option<Error>);

impl FirstError {
    pub(super) fn note(&mut self, outcome: Result<(), Error>) {
        self.0 = self.0.take().or(outcome.err());
    }

    /// Runs `work` unless there has been an error.
    pub(super) fn attempt(&mut self, work: impl FnOnce() -> Result<(), Error>) {
        self.0 = self.0.take().or_else(|| work().err());
    }

    pub(super) fn outcome(self) -> Result<(), Error> {
        self.0.map_or(Ok(()), Err)
    }
}
