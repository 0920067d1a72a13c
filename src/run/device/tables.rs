//! Copies of tables on the card, so that a table is uploaded again only when it has changed.

use stencil_cuda::{Allocation, Queue, Result};

/// The values that are kept of each of a stencil's tables, as a step may call it with several.
const MOST_KEPT: usize = 8;
/// What a kernel reads from an empty table, after it has reported the index.
const SPARE_ELEMENT: [u8; 8] = [0; 8];

/// The most recently used comes first.
#[derive(Default)]
pub(super) struct Copies(Vec<(Vec<u8>, Allocation)>);

impl Copies {
    /// The address of a copy, which stays as it is for work that is queued before the next call.
    /// Even an empty table has one element there.
    pub(super) fn address(&mut self, queue: &mut Queue, table: &[u8]) -> Result<u64> {
        if let Some(found) = self.0.iter().position(|(kept, _)| kept == table) {
            self.0[..=found].rotate_right(1);
            return Ok(self.0[0].1.address());
        }
        // Freeing memory waits for the card, and overwriting it does not.
        let oldest = (self.0.len() == MOST_KEPT).then(|| self.0.pop()).flatten();
        let bytes = if table.is_empty() { &SPARE_ELEMENT } else { table };
        let memory = match oldest.filter(|(_, memory)| memory.bytes() >= bytes.len()) {
            Some((_, memory)) => memory,
            None => queue.allocate(bytes.len())?,
        };
        let address = memory.address();
        // SAFETY: the memory has room, and earlier work is done with it before the copy is made.
        unsafe { queue.upload(address, bytes.as_ptr(), bytes.len()) }?;
        self.0.insert(0, (table.to_vec(), memory));
        Ok(address)
    }
}
