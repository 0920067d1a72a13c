//! What the optimiser did and declined to do, with its reasons.

use crate::ids::BufferId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mechanism {
    Regions,
    Hoist,
    Peel,
    Prune,
    Inline,
    Buffer,
    Fuse,
    ShareBranches,
    Search,
    Tile,
    March,
    Chain,
    Convoy,
    Pair,
}

impl Mechanism {
    /// What is said when it fires, and when it declines.
    pub fn words(self) -> [&'static str; 2] {
        match self {
            Self::Regions => ["split by region", "not split"],
            Self::Hoist => ["hoisted", "not hoisted"],
            Self::Peel => ["its sweep has the last level apart", "its sweep stays whole"],
            Self::Prune => ["removed", "kept"],
            Self::Inline => ["inlined", "not recomputed"],
            Self::Buffer => ["buffered", "updated in place"],
            Self::Fuse => ["fused", "not fused"],
            Self::ShareBranches => ["branches share their arithmetic", "branches stay apart"],
            Self::Search => ["one point at a time", "in vector lanes"],
            Self::Tile => ["shares tiles", "ends a pass over memory"],
            Self::March => ["joins a march", "starts a march"],
            Self::Chain => ["its march is one kernel", "its march is no chain"],
            Self::Convoy => ["its march goes row by row", "its march has a kernel for each loop"],
            Self::Pair => {
                ["two levels at once, if the processor has the registers", "one level at a time"]
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Decision {
    pub mechanism: Mechanism,
    pub fired: bool,
    pub subject: BufferId,
    pub reason: String,
}

#[derive(Clone, Debug, Default)]
pub struct Decisions(pub Vec<Decision>);

impl Decisions {
    pub fn fire(&mut self, mechanism: Mechanism, subject: BufferId, reason: impl Into<String>) {
        self.0.push(Decision { mechanism, fired: true, subject, reason: reason.into() });
    }

    pub fn decline(&mut self, mechanism: Mechanism, subject: BufferId, reason: impl Into<String>) {
        self.0.push(Decision { mechanism, fired: false, subject, reason: reason.into() });
    }
}
