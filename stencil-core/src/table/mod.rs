//! All that the run time knows of a stencil besides its kernels. The macro emits it as bytes.

mod condition;
mod footprint;
mod joint;
mod reduction;
mod schedule;

use serde::{Deserialize, Serialize};

pub use condition::{Cond, Conds, Switch};
pub use footprint::{Access, Buffer, Effect, Field, Footprint, Read, Role, Shift, Step, Ty};
pub use joint::{Constant, Part, Slot};
pub use reduction::Reduction;
pub use schedule::{Lead, Nest, Phase, Placement, Schedule, Stage, Work};

use crate::ids::{BufferId, IdVec, RepeatId, SiteId, StepId, TableId};
use crate::scalar::ScalarType;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table {
    pub footprint: Footprint,
    pub schedule: Schedule,
    pub sites: IdVec<SiteId, Site>,
    /// That of its OIR, by which a joint stencil knows it.
    pub fingerprint: u64,
    /// Whether it has `fast_math`, which no joint stencil does.
    pub is_contracted: bool,
    /// If it is a joint stencil, the calls that it stands for.
    pub parts: Vec<Part>,
}

impl Table {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("a table has only plain data")
    }

    /// Reads what [`Self::encode`] of the same release wrote.
    pub fn decode(bytes: &[u8]) -> Self {
        postcard::from_bytes(bytes).expect("the macro and the run time are of one release")
    }
}

/// A place where a call can fault.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Site {
    /// What went wrong.
    pub problem: String,
    /// The statement's source text.
    pub statement: String,
    /// The temporaries that hold the arguments of an assertion's message.
    pub shown: Vec<BufferId>,
    /// If it only checks that a table has a fixed entry, these.
    pub entry: Option<(TableId, usize)>,
    /// If it only checks a division, the type that is divided.
    pub divided: Option<Ty>,
}

impl Site {
    /// Whether it is left with nothing to check, now that aliases and generics are known.
    pub fn is_idle(&self, generics: &[ScalarType]) -> bool {
        self.divided.is_some_and(|ty| ty.resolve(generics).is_real())
    }

    /// The text of a fault here. `at` is in the positions of the fields.
    pub fn describe(&self, footprint: &Footprint, at: [i64; 3], message: Option<String>) -> String {
        let point: Vec<_> =
            footprint.axes.iter().map(|axis| format!("{axis} = {}", at[axis])).collect();
        let (name, problem, point) = (&footprint.name, &self.problem, point.join(", "));
        let message = message.map(|text| format!(": {text}")).unwrap_or_default();
        format!("{name}: {problem} at {point}, in `{}`{message}", self.statement)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    Forward,
    Backward,
}

impl Direction {
    /// The change in position from one step to the next.
    #[inline(always)]
    pub fn sign(self) -> i64 {
        match self {
            Self::Forward => 1,
            Self::Backward => -1,
        }
    }
}

/// A statement, or a loop of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Node<Statement = StepId> {
    /// Finishes at every point before the next node starts.
    Statement(Statement),
    /// Runs the whole body for one level of the domain, then for the next.
    Sweep(Sweep, Vec<Self>),
    /// Runs the body as long as `active` holds at any point where it is needed.
    Repeat(Repeat, Vec<Self>),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sweep {
    pub direction: Direction,
    /// No statement has an effect on a level where this is false.
    pub range: crate::ids::CondId,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Repeat {
    pub id: RepeatId,
    /// Masks every assignment to what is declared outside the loop.
    pub active: BufferId,
    /// Whether every point that reaches the loop enters its body.
    pub runs_once: bool,
}

impl<Statement> Node<Statement> {
    /// Every statement of `nodes`, in order.
    pub fn statements(nodes: &[Self]) -> Vec<&Statement> {
        let mut all = Vec::new();
        for node in nodes {
            match node {
                Self::Statement(statement) => all.push(statement),
                Self::Sweep(_, body) | Self::Repeat(_, body) => all.extend(Self::statements(body)),
            }
        }
        all
    }

    /// Every run-time loop of `nodes`.
    pub fn repeats(nodes: &[Self]) -> Vec<Repeat> {
        let within = nodes.iter().flat_map(|node| match node {
            Self::Statement(_) => Vec::new(),
            Self::Sweep(_, body) => Self::repeats(body),
            Self::Repeat(repeat, body) => [vec![*repeat], Self::repeats(body)].concat(),
        });
        within.collect()
    }

    /// Replaces each statement by any number of others, in order, and drops empty loops.
    pub fn flat_map<'a, Other, Others: IntoIterator<Item = Other>>(
        nodes: &'a [Self],
        change: &mut impl FnMut(&'a Statement) -> Others,
    ) -> Vec<Node<Other>> {
        let mut changed = Vec::new();
        for node in nodes {
            match node {
                Self::Statement(old) => {
                    changed.extend(change(old).into_iter().map(Node::Statement))
                }
                Self::Sweep(sweep, body) => {
                    changed.push(Node::Sweep(*sweep, Self::flat_map(body, change)));
                }
                Self::Repeat(repeat, body) => {
                    changed.push(Node::Repeat(*repeat, Self::flat_map(body, change)));
                }
            }
        }
        changed.retain(|node| match node {
            Node::Statement(_) => true,
            Node::Sweep(_, body) | Node::Repeat(_, body) => !body.is_empty(),
        });
        changed
    }
}
