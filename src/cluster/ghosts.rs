//! Which ghost cells are up to date, and the exchange of those that are not.
//!
//! The two ends of a message each work out its contents, and get the same: both know what the
//! receiver reads, what it was sent before, and what has been written since.

use std::collections::BTreeMap;

use stencil_core::geometry::{Block, PointSet};

use super::group::FirstError;
use super::local::Array;
use super::network::{Mail, Network};
use super::part::Part;
use crate::Error;

/// For each of some other processes, a set of points in the positions of a part.
pub(super) type ByProcess = BTreeMap<usize, PointSet>;

/// Where each process's message goes, in its order.
pub(super) type Expected = BTreeMap<usize, Vec<(Array, Block)>>;

/// The copies of one component's points that are still equal to the originals.
#[derive(Clone, Default)]
pub(super) struct Freshness {
    sent: ByProcess,
    received: ByProcess,
}

impl Freshness {
    pub(super) fn forget(&mut self, changed: &PointSet) {
        for fresh in self.sent.values_mut().chain(self.received.values_mut()) {
            *fresh = fresh.subtract(changed);
        }
    }
}

/// What one call reads of one component across cuts.
#[derive(Default)]
pub(super) struct Reads {
    /// What this process reads of others' points.
    pub(super) ours: ByProcess,
    /// What others read of this process's points.
    pub(super) theirs: ByProcess,
}

/// One message to each process that reads stale points of ours, and one from each that has some.
pub(super) struct Exchange<'a> {
    network: &'a Network,
    outgoing: Mail,
    expected: Expected,
    error: FirstError,
}

impl<'a> Exchange<'a> {
    pub(super) fn new(network: &'a Network) -> Self {
        Self {
            network,
            outgoing: Mail::new(),
            expected: BTreeMap::new(),
            error: FirstError::default(),
        }
    }

    /// Adds the points that are stale, and takes them as fresh from now on.
    ///
    /// # Safety
    /// The part holds all points of `reads`, and is not made larger before the exchange has run.
    pub(super) unsafe fn add(&mut self, part: &Part, component: usize, reads: &Reads) {
        let array = part.array().moved([0; 3], component);
        let freshness = &mut part.freshness.borrow_mut()[component];
        for (rank, block) in refresh(&mut freshness.sent, &reads.theirs) {
            let message = self.outgoing.entry(rank).or_insert_with(|| self.network.buffer());
            // SAFETY: the caller's promise, and no kernel runs.
            self.error.note(unsafe { array.read(&block, message) });
        }
        for (rank, block) in refresh(&mut freshness.received, &reads.ours) {
            self.expected.entry(rank).or_default().push((array, block));
        }
    }

    pub(super) fn receives(&self) -> bool {
        !self.expected.is_empty()
    }

    /// `meanwhile` is as for [`Network::exchange`], and must not touch the ghost cells.
    pub(super) fn run(
        self,
        meanwhile: impl FnOnce(&mut dyn FnMut()) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Self { network, outgoing, expected, mut error } = self;
        // SAFETY: the promise of `add`. Nothing lends ghost cells, and each sender has packed the
        // same blocks of the same fields.
        error.note(unsafe { trade(network, outgoing, &expected, meanwhile) });
        error.outcome()
    }
}

/// Sends mail, and writes what arrives to the expected blocks. Mail to this process is not sent.
///
/// # Safety
/// The arrays hold the blocks, which nothing else uses, and the senders pack scalars of their types.
pub(super) unsafe fn trade(
    network: &Network,
    mut outgoing: Mail,
    expected: &Expected,
    meanwhile: impl FnOnce(&mut dyn FnMut()) -> Result<(), Error>,
) -> Result<(), Error> {
    let own = outgoing.remove_entry(&network.rank);
    let room = expected.iter().filter(|(rank, _)| **rank != network.rank).map(|(&rank, blocks)| {
        let mut buffer = network.buffer();
        buffer.resize(blocks.iter().map(|(array, block)| array.bytes(block)).sum(), 0);
        (rank, buffer)
    });
    let mut incoming: Mail = room.collect();
    network.exchange(outgoing, &mut incoming, meanwhile)?;
    incoming.extend(own);
    for (blocks, message) in expected.values().zip(incoming.values()) {
        let mut rest = &message[..];
        // SAFETY: the caller's promise.
        blocks.iter().try_for_each(|(array, block)| unsafe { array.write(block, &mut rest) })?;
    }
    network.recycle(incoming);
    Ok(())
}

/// The blocks that are read and not fresh, which become so.
fn refresh(fresh: &mut ByProcess, read: &ByProcess) -> Vec<(usize, Block)> {
    let mut stale = Vec::new();
    for (&rank, read) in read {
        let fresh = fresh.entry(rank).or_default();
        stale.extend(read.subtract(fresh).blocks().into_iter().map(|block| (rank, block)));
        *fresh = fresh.union(read);
    }
    stale
}
