//! Copies a field into a larger array and back.
//!
//! A fused stage runs on the points of all its statements. On a domain so small that its edges
//! interact, that can reach beyond the halo that the contract asks for. The values there are never
//! used, but the memory must exist.

use stencil_core::geometry::Block;
use stencil_core::ids::Id;

use super::kernel::Buffer;
use super::storage::{Padded, Storage};
use crate::RawField;

#[derive(Clone, Copy)]
pub(super) enum Way {
    In,
    Out,
}

/// # Safety
/// `storage` was made for `fields`, `buffers` are its own with their origins, and no kernel runs.
pub(super) unsafe fn copy_padded(
    storage: &Storage,
    fields: &[Option<RawField>],
    buffers: &[Buffer],
    way: Way,
) {
    for Padded { buffer, field, original: (original, offset), read, written } in &storage.padded {
        let Some(field) = fields[field.index()] else { continue };
        let original = Buffer { origins: [field.origin.wrapping_offset(*offset); 2], ..*original };
        let (copy, size) = (&buffers[buffer.index()], storage.elements[*buffer]);
        let (from, to, block): (_, _, &Block) = match way {
            Way::In => (&original, copy, read),
            Way::Out => (copy, &original, written),
        };
        for point in block.points() {
            // SAFETY: both blocks lie in the field and in the copy; only assigned fields have `written`.
            unsafe {
                from.address(point, size).copy_to_nonoverlapping(to.address(point, size), size)
            }
        }
    }
}
