//! Compiles each kernel for as many threads at once as it can have without spilling registers.
//!
//! Left alone, NVRTC takes up to twice the registers that a kernel needs, and the few threads that
//! then fit cannot hide the latency of memory. What it needs shows only when it is given fewer.

use stencil_cuda::{Card, Kernel, Module, Result, Usage};

use super::words::Settings;

/// Those of a multiprocessor, on every card since `sm_70`.
const REGISTERS: u32 = 1 << 16;
/// The threads of a multiprocessor that are tried, in turn.
const RESIDENT: [u32; 5] = [2048, 1536, 1024, 768, 512];
/// One value that is spilled costs less than the threads gain.
const MOST_SPILLED_BYTES: u32 = 8;

/// `entries` has each kernel's name, and the threads of its blocks. Unless it `is_thorough`, the text is
/// compiled once.
pub(super) fn compile(
    settings: Settings<'_>,
    text: &str,
    entries: &[(&str, u32)],
    is_thorough: bool,
) -> Result<(Module, Vec<Kernel>)> {
    let card = Card::get()?;
    let with = |blocks: &[u32]| -> Result<_> {
        let module = card.module(&Settings { blocks, ..settings }.to_string(), text)?;
        let kernels = entries.iter().map(|(name, _)| module.kernel(name));
        Ok((module, kernels.collect::<Result<Vec<_>>>()?))
    };
    let usages = |kernels: &[Kernel]| kernels.iter().map(Kernel::usage).collect::<Result<Vec<_>>>();
    let unlimited = with(&vec![1; entries.len()])?;
    if !is_thorough {
        return Ok(unlimited);
    }
    let free = usages(&unlimited.1)?;
    let trials = free.iter().zip(entries).map(|(usage, &(_, threads))| {
        trials(usage.registers, threads, card.threads_of_multiprocessor())
    });
    let mut trials: Vec<_> = trials.collect();
    loop {
        let blocks: Vec<_> =
            trials.iter().map(|left| left.last().map_or(1, |&next| next)).collect();
        let (module, kernels) = with(&blocks)?;
        let spills = |(limited, free): (Usage, &Usage)| {
            limited.local_bytes > free.local_bytes + MOST_SPILLED_BYTES
        };
        let spilt = usages(&kernels)?.into_iter().zip(&free).map(spills);
        let failed =
            trials.iter_mut().zip(spilt).filter_map(|(left, spilt)| left.pop_if(|_| spilt));
        if failed.count() == 0 {
            return Ok((module, kernels));
        }
    }
}

/// The numbers of blocks to try for a kernel that takes `registers` if it may, with the first last.
fn trials(registers: u32, threads: u32, most_resident: u32) -> Vec<u32> {
    let fitting = REGISTERS / (registers.next_multiple_of(8).max(8) * threads.next_multiple_of(32));
    let is_hopeful =
        |resident: &u32| *resident <= most_resident && 5 * REGISTERS / resident >= 2 * registers;
    let blocks = RESIDENT.into_iter().rev().filter(is_hopeful).map(|resident| resident / threads);
    // No card takes more than 16 blocks for certain.
    let mut blocks: Vec<_> =
        blocks.map(|blocks| blocks.min(16)).filter(|&blocks| blocks > fitting).collect();
    blocks.dedup();
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_limits_that_add_blocks_and_might_hold_are_tried() {
        assert_eq!(trials(32, 256, 2048), []);
        assert_eq!(trials(70, 512, 2048), [2, 3, 4]);
        assert_eq!(trials(70, 512, 1536), [2, 3]);
        assert_eq!(trials(180, 256, 2048), [2, 3]);
    }
}
