//! All use of MPI: agreements, messages, and trees of them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::ManuallyDrop;

use mpi::collective::SystemOperation;
use mpi::request::{Request, Scope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Root, Source};
use stencil_core::geometry::{Block, Interval};

use crate::Error;

/// MPI counts in `int`s, so more than this is sent in parts.
const MOST_BYTES: usize = 1 << 30;

/// What one process has sent, from [`Decomposition::traffic`](super::Decomposition::traffic).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The messages with ghost cells, or with points for a boundary fill.
    pub messages: u64,
    /// The bytes in these messages.
    pub bytes: u64,
    /// The calls that worked on the block's interior while their ghost cells travelled.
    pub overlapped: u64,
    /// The times that all processes compared their calls or outcomes, in 40 bytes each.
    pub agreements: u64,
}

/// Bytes for each of some processes, or from each.
pub(super) type Mail = BTreeMap<usize, Vec<u8>>;

pub(super) struct Network {
    /// A duplicate, so the user's messages never meet ours. Messages match by their order.
    communicator: ManuallyDrop<SimpleCommunicator>,
    pub(super) rank: usize,
    pub(super) size: usize,
    /// The processes on this machine.
    pub(super) neighbours: usize,
    /// A process that has dropped its network, after which no other may wait for it.
    departed: Cell<Option<usize>>,
    traffic: Cell<Traffic>,
    /// The buffers of earlier messages, whose pages are already mapped.
    spare: RefCell<Vec<Vec<u8>>>,
}

/// The same for equal values in every process of one executable.
pub(super) fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(super) fn encode(block: &Block, bytes: &mut Vec<u8>) {
    bytes.extend(
        block.0.iter().flat_map(|along| [along.start, along.end]).flat_map(i64::to_ne_bytes),
    );
}

pub(super) fn decode(bytes: &[u8]) -> Block {
    let end = |number: usize| i64::from_ne_bytes(bytes.as_chunks().0[number]);
    Block([0, 2, 4].map(|number| Interval::new(end(number), end(number + 1))))
}

/// What all processes have said. Each process named is the first of its kind.
struct Poll {
    is_unanimous: bool,
    any_succeeded: bool,
    failed: Option<usize>,
    departed: Option<usize>,
}

impl Network {
    pub(super) fn new(communicator: &impl Communicator) -> Result<Self, Error> {
        require_running()?;
        if communicator.test_inter() {
            return Err(Error::refusal("a grid cannot be split over an inter-communicator".into()));
        }
        let communicator = communicator.duplicate();
        Ok(Self {
            rank: communicator.rank() as usize,
            size: communicator.size() as usize,
            neighbours: communicator.split_shared(0).size() as usize,
            communicator: ManuallyDrop::new(communicator),
            departed: Cell::new(None),
            traffic: Cell::default(),
            spare: RefCell::default(),
        })
    }

    pub(super) fn traffic(&self) -> Traffic {
        self.traffic.get()
    }

    /// `Ok` on all processes if all bring an `Ok` with the same fingerprint, and else `Err` on all.
    ///
    /// Every operation starts with one, and has one after whatever may fail. So a process never
    /// waits for a message from one that has given up, or that is doing something else.
    pub(super) fn agree<R>(
        &self,
        what: &str,
        outcome: Result<(u64, R), Error>,
    ) -> Result<R, Error> {
        require_running()?;
        if self.departed.get().is_none() {
            let poll = self.poll(outcome.as_ref().ok().map(|said| said.0), false);
            self.departed.set(poll.departed);
            match poll {
                Poll { departed: Some(_), .. } => {}
                Poll { failed: Some(rank), any_succeeded, .. } => {
                    return Err(self.relay(rank, outcome.err(), any_succeeded));
                }
                Poll { is_unanimous: true, .. } => return outcome.map(|said| said.1),
                Poll { .. } => {
                    return Err(Error::refusal(format!(
                        "{what}: another process is making another call, or this one with other \
                         arguments; all must make the same calls on split fields, in the same order"
                    )));
                }
            }
        }
        outcome?;
        let rank = self.departed.get().unwrap_or_default();
        Err(Error::refusal(format!(
            "{what}: process {rank} has dropped its decomposition, by a return or a panic"
        )))
    }

    /// An agreement on how a part of an operation ended.
    pub(super) fn conclude<R>(&self, what: &str, outcome: Result<R, Error>) -> Result<R, Error> {
        self.agree(what, outcome.map(|value| (0, value)))
    }

    fn poll(&self, fingerprint: Option<u64>, is_departing: bool) -> Poll {
        let countdown = |is_so: bool| if is_so { (self.size - self.rank) as i64 } else { 0 };
        let said = fingerprint.unwrap_or_default().cast_signed();
        let has_failed = fingerprint.is_none();
        let own =
            [said, !said, (!has_failed).into(), countdown(has_failed), countdown(is_departing)];
        let mut most = [0; 5];
        self.communicator.all_reduce_into(&own[..], &mut most[..], SystemOperation::max());
        self.count(|traffic| traffic.agreements += 1);
        let first = |countdown: i64| (countdown > 0).then(|| self.size - countdown as usize);
        Poll {
            is_unanimous: most[0] == !most[1],
            any_succeeded: most[2] == 1,
            failed: first(most[3]),
            departed: first(most[4]),
        }
    }

    /// The error of the process `rank`, on all.
    fn relay(&self, rank: usize, own: Option<Error>, is_local: bool) -> Error {
        let mut text = own.as_ref().map(Error::to_string).unwrap_or_default().into_bytes();
        let mut head = [text.len() as u64, own.is_some_and(|error| error.is_fault()).into()];
        self.process(rank).broadcast_into(&mut head[..]);
        text.resize(head[0] as usize, 0);
        self.broadcast(rank, &mut text);
        let place = if is_local { format!(" (on process {rank})") } else { String::new() };
        Error::relayed(format!("{}{place}", String::from_utf8_lossy(&text)), head[1] == 1)
    }

    fn process(&self, rank: usize) -> mpi::topology::Process<'_> {
        self.communicator.process_at_rank(rank as i32)
    }

    pub(super) fn count(&self, change: impl FnOnce(&mut Traffic)) {
        let mut traffic = self.traffic.get();
        change(&mut traffic);
        self.traffic.set(traffic);
    }

    pub(super) fn broadcast(&self, root: usize, bytes: &mut [u8]) {
        bytes.chunks_mut(MOST_BYTES).for_each(|part| self.process(root).broadcast_into(part));
    }

    /// Returns when the receiver has started, so that no messages pile up there.
    pub(super) fn send(&self, to: usize, bytes: &[u8]) {
        bytes.chunks(MOST_BYTES).for_each(|part| self.process(to).synchronous_send(part));
    }

    pub(super) fn receive(&self, from: usize, bytes: &mut [u8]) {
        for part in bytes.chunks_mut(MOST_BYTES) {
            self.process(from).receive_into(part);
        }
    }

    /// Merges the bytes of a team's processes, in a tree, and gives all of them the same result.
    pub(super) fn combine(
        &self,
        team: &[usize],
        bytes: &mut [u8],
        merge: impl Fn(&mut [u8], &[u8]),
    ) {
        let own = team.iter().position(|&rank| rank == self.rank).expect("it is of its own team");
        // The parent lacks a number's lowest bit, and each child has a lower one besides.
        let lowest = if own == 0 { team.len() } else { 1 << own.trailing_zeros() };
        let bits = (0..).map(|bit| 1 << bit).take_while(|&bit| bit < lowest);
        let children = Vec::from_iter(bits.filter_map(|bit| team.get(own + bit).copied()));
        let mut theirs = vec![0; bytes.len()];
        for &child in &children {
            self.receive(child, &mut theirs);
            merge(bytes, &theirs);
        }
        if own != 0 {
            self.send(team[own - lowest], bytes);
            self.receive(team[own - lowest], bytes);
        }
        children.iter().rev().for_each(|&child| self.send(child, bytes));
    }

    /// Delivers mail that its receivers do not expect.
    pub(super) fn announce(&self, outgoing: &Mail) -> Mail {
        let length = |rank| outgoing.get(&rank).map_or(0, Vec::len) as u64;
        let (ours, mut theirs) =
            (Vec::from_iter((0..self.size).map(length)), vec![0_u64; self.size]);
        self.communicator.all_to_all_into(&ours[..], &mut theirs[..]);
        let expected = theirs.into_iter().enumerate().filter(|&(_, length)| length > 0);
        let mut incoming =
            expected.map(|(rank, length)| (rank, vec![0; length as usize])).collect();
        self.transmit(outgoing, &mut incoming, |_| ());
        incoming
    }

    /// An empty buffer for a message.
    pub(super) fn buffer(&self) -> Vec<u8> {
        self.spare.borrow_mut().pop().unwrap_or_default()
    }

    pub(super) fn recycle(&self, mail: Mail) {
        self.spare.borrow_mut().extend(mail.into_values().map(|mut buffer| {
            buffer.clear();
            buffer
        }));
    }

    /// Sends points of fields, and receives as many bytes as `incoming` has room for. `meanwhile`
    /// runs while they travel, and is given a function that lets MPI move them on.
    pub(super) fn exchange<R>(
        &self,
        outgoing: Mail,
        incoming: &mut Mail,
        meanwhile: impl FnOnce(&mut dyn FnMut()) -> R,
    ) -> R {
        self.count(|traffic| {
            traffic.messages += outgoing.len() as u64;
            traffic.bytes += outgoing.values().map(|bytes| bytes.len() as u64).sum::<u64>();
        });
        let result = self.transmit(&outgoing, incoming, meanwhile);
        self.recycle(outgoing);
        result
    }

    fn transmit<R>(
        &self,
        outgoing: &Mail,
        incoming: &mut Mail,
        meanwhile: impl FnOnce(&mut dyn FnMut()) -> R,
    ) -> R {
        mpi::request::scope(|scope| {
            let mut pending = Pending(Vec::new());
            for (&rank, bytes) in incoming {
                let receive = |part| self.process(rank).immediate_receive_into(scope, part);
                pending.0.extend(bytes.chunks_mut(MOST_BYTES).map(receive));
            }
            for (&rank, bytes) in outgoing {
                let send = |part| self.process(rank).immediate_send(scope, part);
                pending.0.extend(bytes.chunks(MOST_BYTES).map(send));
            }
            meanwhile(&mut || {
                pending.0 =
                    pending.0.drain(..).filter_map(|request| request.test().err()).collect();
            })
        })
    }
}

/// Waits when dropped, in a panic too. A `WaitGuard` cannot be tested.
struct Pending<'a, S: Scope<'a>>(Vec<Request<'a, [u8], S>>);

impl<'a, S: Scope<'a>> Drop for Pending<'a, S> {
    fn drop(&mut self) {
        self.0.drain(..).for_each(Request::wait_without_status);
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        if mpi::environment::is_finalized() {
            return;
        }
        if self.departed.get().is_none() {
            self.poll(None, true);
        }
        // SAFETY: the communicator is not used again.
        unsafe { ManuallyDrop::drop(&mut self.communicator) }
    }
}

fn require_running() -> Result<(), Error> {
    let state = match (mpi::environment::is_initialized(), mpi::environment::is_finalized()) {
        (true, false) => return Ok(()),
        (false, _) => "not initialised",
        (true, true) => "finalised",
    };
    Err(Error::refusal(format!(
        "MPI is {state}; keep the value of `mpi::initialize` alive while split fields are used"
    )))
}
