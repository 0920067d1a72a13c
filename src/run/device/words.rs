//! What the host tells the kernels' text: constants before it, and words in a parameter.

use std::fmt;

use stencil_core::geometry::Block;
use stencil_core::ids::BufferId;
use stencil_core::scalar::ScalarType;

/// The constants that a module is compiled with.
#[derive(Clone, Copy)]
pub(super) struct Settings<'a> {
    pub(super) stencil: Constants<'a>,
    /// Whether offsets within an array need 64 bits.
    pub(super) is_wide: bool,
    /// Whether the points of any stage are not one box.
    pub(super) is_ragged: bool,
    /// If not, the checks are left out.
    pub(super) can_fault: bool,
    /// For each launch.
    pub(super) tiles: &'a [[i64; 2]],
    /// For each launch, how many blocks must fit on a multiprocessor, which limits their registers.
    pub(super) blocks: &'a [u32],
}

impl fmt::Display for Settings<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stencil.fmt(f)?;
        writeln!(f, "using Index = {};", if self.is_wide { "i64" } else { "i32" })?;
        writeln!(f, "constexpr bool RAGGED = {}, CAN_FAULT = {};", self.is_ragged, self.can_fault)?;
        self.tiles.iter().zip(self.blocks).enumerate().try_for_each(|(n, ([i, j], blocks))| {
            let constants = format!("TILE_I{n} = {i}, TILE_J{n} = {j}, BLOCKS{n} = {blocks}");
            writeln!(f, "[[maybe_unused]] constexpr int {constants};")
        })
    }
}

/// Those that belong to one stencil.
#[derive(Clone, Copy, Default)]
pub(super) struct Constants<'a> {
    pub(super) generics: &'a [ScalarType],
    /// The arrays whose strides the kernels are compiled for.
    pub(super) strides: &'a [(BufferId, [i64; 2])],
}

impl fmt::Display for Constants<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, ty) in self.generics.iter().enumerate() {
            writeln!(f, "using T{number} = {};", ty.name())?;
        }
        writeln!(f, "[[maybe_unused]] INLINE constexpr i64 stride(int array, int n) {{")?;
        for (BufferId(id), [row, plane]) in self.strides {
            writeln!(f, "    if (array == {id}) return n == 0 ? {row}ll : {plane}ll;")?;
        }
        writeln!(f, "    return 0;\n}}")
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
