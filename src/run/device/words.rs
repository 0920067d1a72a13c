//! What the host tells the kernels' text: constants before it, and words in a parameter.

use std::fmt;

use stencil_core::geometry::Block;
use stencil_core::scalar::ScalarType;

/// The constants that a module is compiled with.
pub(super) struct Settings<'a> {
    pub(super) generics: &'a [ScalarType],
    /// Whether offsets within an array need 64 bits.
    pub(super) is_wide: bool,
    /// Whether the points of any stage are not one box.
    pub(super) is_ragged: bool,
    /// For each launch.
    pub(super) tiles: &'a [[i64; 2]],
}

impl fmt::Display for Settings<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Types(self.generics).fmt(f)?;
        writeln!(f, "using Index = {};", if self.is_wide { "i64" } else { "i32" })?;
        writeln!(f, "constexpr bool RAGGED = {};", self.is_ragged)?;
        self.tiles.iter().enumerate().try_for_each(|(number, [i, j])| {
            writeln!(
                f,
                "[[maybe_unused]] constexpr int TILE_I{number} = {i}, TILE_J{number} = {j};"
            )
        })
    }
}

/// The names of a stencil's generic types.
pub(super) struct Types<'a>(pub(super) &'a [ScalarType]);

impl fmt::Display for Types<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut types = self.0.iter().enumerate();
        types.try_for_each(|(number, ty)| writeln!(f, "using T{number} = {};", ty.name()))
    }
}

/// Two `int`s. What is unbounded becomes the furthest that they hold.
pub(super) fn pair(first: i64, second: i64) -> u64 {
    let bits = |n: i64| u64::from(n.clamp(i32::MIN.into(), i32::MAX.into()) as u32);
    bits(first) | bits(second) << 32
}

/// A `Box`.
pub(super) fn box_words(block: &Block) -> [u64; 3] {
    block.0.map(|along| pair(along.start, along.end))
}
