//! Where kernels leave their faults and results, for the calling thread to fetch in one copy.
//!
//! Each call that has any takes a *page*. A program's calls leave theirs unread until it must know.

use std::cell::RefCell;
use std::sync::Arc;

use stencil_core::geometry::Axis;
use stencil_core::ids::SiteId;
use stencil_core::scalar::Value;
use stencil_cuda::{Allocation, Queue, Result};

use super::plan::Plan;
use crate::Error;

/// Room for the pages of a thousand calls or more.
const LEAST_WORDS: usize = 1 << 13;
/// A `Fault` of the prelude, without the values that it shows.
const FAULT_WORDS: usize = 2;
const WORD: usize = size_of::<u64>();

pub(super) type Message = fn(usize, &[Value]) -> Option<String>;

thread_local! {
    pub(super) static LEDGER: RefCell<Ledger> = RefCell::default();
}

#[derive(Default)]
pub(super) struct Ledger {
    memory: Option<Allocation>,
    /// Those that are unread, each with its first word.
    pages: Vec<(usize, Arc<Plan>, Message)>,
    used: usize,
}

/// A call's results, then a word for the host's loops, then its fault.
#[derive(Clone, Copy, Default)]
pub(super) struct Page {
    address: u64,
    results: usize,
}

impl Page {
    pub(super) fn result(self, number: usize) -> u64 {
        self.address + (number * WORD) as u64
    }

    pub(super) fn found(self) -> u64 {
        self.result(self.results)
    }

    pub(super) fn fault(self) -> u64 {
        self.result(self.results + 1)
    }
}

impl Ledger {
    fn words(plan: &Plan) -> usize {
        let shown = plan.program.table.sites.values().map(|site| site.shown.len()).max();
        plan.results + 1 + FAULT_WORDS + shown.unwrap_or(0)
    }

    pub(super) fn has_room(&self, plan: &Plan) -> bool {
        self.used + Self::words(plan) <= LEAST_WORDS
    }

    /// A page of zeros, if the call needs one. Unless the ledger has room, it has no unread page.
    pub(super) fn open(
        &mut self,
        queue: &mut Queue,
        plan: &Arc<Plan>,
        message: Message,
    ) -> Result<Page> {
        if !(plan.can_fault || plan.must_wait) {
            return Ok(Page::default());
        }
        let words = Self::words(plan);
        let memory = match self.memory.take().filter(|memory| memory.bytes() >= words * WORD) {
            Some(memory) => memory,
            None => queue.allocate(words.max(LEAST_WORDS) * WORD)?,
        };
        let address = self.memory.insert(memory).address() + (self.used * WORD) as u64;
        // SAFETY: the memory has room for the page, which no other call has.
        unsafe { queue.clear(address, words * WORD) }?;
        self.pages.push((self.used, plan.clone(), message));
        self.used += words;
        Ok(Page { address, results: plan.results })
    }

    /// Waits for the card if a page is unread. Gives the first fault, or else the last page.
    pub(super) fn settle(&mut self) -> std::result::Result<Vec<u64>, Error> {
        let (pages, used) = (std::mem::take(&mut self.pages), std::mem::take(&mut self.used));
        let (Some(memory), Some((last, plan, _))) = (&self.memory, pages.last()) else {
            return Ok(Vec::new());
        };
        let mut words = vec![0_u64; used];
        // SAFETY: both have the words of the pages.
        let outcome = super::queue().and_then(|queue| unsafe {
            queue.download(words.as_mut_ptr().cast(), memory.address(), used * WORD)
        });
        outcome.map_err(super::failure(plan.program))?;
        for (first, plan, message) in &pages {
            check(&words[first + plan.results + 1..], plan, *message)?;
        }
        Ok(words.split_off(*last))
    }
}

/// Gives the fault that `words` start with, if there is one.
fn check(words: &[u64], plan: &Plan, message: Message) -> std::result::Result<(), Error> {
    let [site, i, j, k] = [0, 1, 2, 3].map(|half| (words[half / 2] >> (half % 2 * 32)) as u32);
    let Some(site) = site.checked_sub(1) else { return Ok(()) };
    let (table, mut at) = (&plan.program.table, [i, j, k].map(|n| n.cast_signed().into()));
    at[Axis::K] += plan.first_level;
    let details = &table.sites[SiteId(site)];
    let shown = details.shown.iter().zip(&words[FAULT_WORDS..]);
    let shown: Vec<_> = shown.map(|(&buffer, &word)| plan.value(buffer, word)).collect();
    Err(Error::fault(&table.footprint, details, at, message(site as usize, &shown)))
}
