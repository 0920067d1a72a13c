//! What a variable was when each lane left a loop.

use stencil_core::scalar::Ops;

use super::{Bounds, Lanes, Vectors};

/// Its bounds are put together only after the loop, which is cheaper than in each round.
#[derive(Clone, Copy)]
pub struct Kept<T, V> {
    /// Its bounds have the least `least` so far, and the greatest `spread`.
    lanes: Lanes<T, V>,
    greatest_least: i64,
}

impl<T: Ops, V: Vectors> Kept<T, V> {
    #[inline]
    pub fn new(lanes: Lanes<T, V>) -> Self {
        Self { lanes, greatest_least: lanes.bounds.least }
    }

    /// After a round, which only the `running` lanes have taken.
    #[inline]
    pub fn with(self, running: Lanes<bool, V>, new: Lanes<T, V>) -> Self {
        let (old, Bounds { least, spread }) = (self.lanes.bounds, new.bounds);
        let bounds =
            Bounds { least: Ord::min(old.least, least), spread: Ord::max(old.spread, spread) };
        let lanes = Lanes { bounds, ..running.select(new, self.lanes) };
        Self { lanes, greatest_least: Ord::max(self.greatest_least, least) }
    }

    #[inline]
    pub fn lanes(self) -> Lanes<T, V> {
        let Bounds { least, spread } = self.lanes.bounds;
        let spread = spread.saturating_add(self.greatest_least.wrapping_sub(least) as u64);
        Lanes { bounds: Bounds { least, spread }, ..self.lanes }
    }
}
