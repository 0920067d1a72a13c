//! With the `checks` feature, a field remembers its boundary fills, to tell when one is stale.
//!
//! Writes are not tracked. A side is stale if the interior's fingerprint has changed since the fill
//! and the side's own has not, so a halo that the user has since written is left to them.

use std::hash::{DefaultHasher, Hasher};

use stencil_core::scalar::Ops;

use super::RawField;
use super::block::Block;
use crate::axes::narrow;
use crate::boundary::{Faces, Rule};
use crate::{Axes, Element, Error, FieldRef, Space};

/// For each side of each axis, the last fill from the interior.
pub(crate) type Fills = [[Option<Fill>; 2]; 3];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Fill {
    /// The function of `boundary`.
    pub(crate) name: &'static str,
    interior: u64,
    side: u64,
}

impl<T: Element, A: Axes, S: Space> FieldRef<T, A, S> {
    pub(crate) fn remember_fill(
        &mut self,
        name: &'static str,
        faces: Faces,
        rule: Rule<T>,
    ) -> Result<(), Error> {
        let (copy, mut fills) = (self.to_host()?, self.raw().fills);
        let interior = copy.fingerprint(copy.layout().interior());
        for (axis, side) in sides().filter(|&(axis, side)| faces[axis][side]) {
            let fill = Fill { name, interior, side: copy.side_fingerprint(axis, side) };
            fills[axis][side] = (!matches!(rule, Rule::Constant(_))).then_some(fill);
        }
        self.set_fills(fills);
        Ok(())
    }

    /// As `raw`, but with only the fills that are stale.
    pub(crate) fn raw_with_stale_fills(&self) -> RawField {
        let mut raw = self.raw();
        let has_fills = raw.fills.as_flattened().iter().any(Option::is_some);
        // If the space fails, so will the call.
        let Some(Ok(copy)) = has_fills.then(|| self.to_host()) else {
            raw.fills = Fills::default();
            return raw;
        };
        let interior = copy.fingerprint(copy.layout().interior());
        for (axis, side) in sides() {
            raw.fills[axis][side].take_if(|fill| {
                fill.interior == interior || fill.side != copy.side_fingerprint(axis, side)
            });
        }
        raw
    }
}

impl<T: Element, A: Axes> FieldRef<T, A> {
    /// Without the corners, which fills along other axes rewrite.
    fn side_fingerprint(&self, axis: usize, side: usize) -> u64 {
        let (interior, stored) = (self.layout().interior(), self.layout().stored().range(axis));
        let range = [stored.start..0, interior.range(axis).end..stored.end][side].clone();
        self.fingerprint(interior.with(axis, range))
    }

    fn fingerprint(&self, block: Block) -> u64 {
        let mut hasher = DefaultHasher::new();
        for position in block.positions() {
            let value = self.get(narrow::<A, _, _>(position));
            value.components().iter().for_each(|scalar| hasher.write_u64(scalar.to_word()));
        }
        hasher.finish()
    }
}

fn sides() -> impl Iterator<Item = (usize, usize)> {
    (0..3).flat_map(|axis| [(axis, 0), (axis, 1)])
}
