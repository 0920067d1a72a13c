//! Compiles each kernel for as many threads at once as it can have without spilling registers.
//!
//! Left alone, NVRTC takes up to twice the registers that a kernel needs, and the few threads that
//! then fit cannot hide the latency of memory. What it needs shows only when it is given fewer.

use stencil_cuda::{Card, Kernel, Module, Multiprocessor, Result, Usage};

use super::words::Settings;

/// Those of a multiprocessor, on every card since `sm_70`.
const REGISTERS: u32 = 1 << 16;
/// The threads of a multiprocessor that are tried, in turn.
const RESIDENT: [u32; 5] = [2048, 1536, 1024, 768, 512];
/// A kernel is not tried with less of the registers that it takes if it may.
const LEAST_PERCENT: u32 = 40;
/// No card takes more for certain.
const MOST_BLOCKS: u32 = 16;
const WARP: u32 = 32;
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
        let kernels = kernels.collect::<Result<Vec<_>>>()?;
        let usages = kernels.iter().map(Kernel::usage).collect::<Result<_>>()?;
        Ok(((module, kernels), usages))
    };
    let threads = Vec::from_iter(entries.iter().map(|&(_, threads)| threads));
    match is_thorough {
        true => most_resident(&threads, card.multiprocessor(), with),
        false => Ok(with(&vec![1; entries.len()])?.0),
    }
}

/// `with` compiles the kernels so that so many blocks of each fit on a multiprocessor.
fn most_resident<Kernels>(
    threads: &[u32],
    room: Multiprocessor,
    with: impl Fn(&[u32]) -> Result<(Kernels, Vec<Usage>)>,
) -> Result<Kernels> {
    let (_, free) = with(&vec![1; threads.len()])?;
    let trials = free.iter().zip(threads).map(|(&usage, &threads)| trials(usage, threads, room));
    let mut trials = Vec::from_iter(trials);
    loop {
        let blocks = Vec::from_iter(trials.iter().map(|left| left.last().map_or(1, |&next| next)));
        let (kernels, limited) = with(&blocks)?;
        let spilt = limited
            .iter()
            .zip(&free)
            .map(|(limited, free)| limited.local_bytes > free.local_bytes + MOST_SPILLED_BYTES);
        let failed =
            trials.iter_mut().zip(spilt).filter_map(|(left, spilt)| left.pop_if(|_| spilt));
        if failed.count() == 0 {
            return Ok(kernels);
        }
    }
}

/// The numbers of blocks worth trying, in ascending order. `free` is what the kernel takes with no limit.
fn trials(free: Usage, threads: u32, room: Multiprocessor) -> Vec<u32> {
    let threads = threads.next_multiple_of(WARP);
    let fitting = REGISTERS / (free.registers.next_multiple_of(8).max(8) * threads);
    let most = MOST_BLOCKS.min(room.shared_bytes / free.shared_bytes.max(1));
    let is_hopeful = |resident: &u32| {
        *resident <= room.threads && 100 * REGISTERS / resident >= LEAST_PERCENT * free.registers
    };
    let resident = RESIDENT.into_iter().rev().filter(is_hopeful);
    let blocks = resident.map(|resident| most.min(resident / threads));
    let mut blocks = Vec::from_iter(blocks.filter(|&blocks| blocks > fitting));
    blocks.dedup();
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOM: Multiprocessor = Multiprocessor { threads: 2048, shared_bytes: 228 << 10 };

    fn taking(registers: u32) -> Usage {
        Usage { registers, ..Usage::default() }
    }

    #[test]
    fn only_limits_that_add_blocks_and_might_hold_are_tried() {
        assert_eq!(trials(taking(32), 256, ROOM), []);
        assert_eq!(trials(taking(70), 512, ROOM), [2, 3, 4]);
        assert_eq!(trials(taking(70), 512, Multiprocessor { threads: 1536, ..ROOM }), [2, 3]);
        assert_eq!(trials(taking(180), 256, ROOM), [2, 3]);
        assert_eq!(trials(taking(70), 130, ROOM), [6, 9, 12]);
        assert_eq!(trials(Usage { shared_bytes: 40 << 10, ..taking(70) }, 256, ROOM), [4, 5]);
    }

    #[test]
    fn each_kernel_keeps_the_most_blocks_with_which_it_does_not_spill() {
        // Each takes 70 registers if it may.
        let needed = [30, 41, 60, 70];
        let with = |blocks: &[u32]| {
            let usage = |(blocks, needed): (&u32, u32)| {
                let registers = (REGISTERS / (512 * blocks) / 8 * 8).min(70);
                Usage { local_bytes: 4 * needed.saturating_sub(registers), ..taking(registers) }
            };
            Ok((blocks.to_vec(), blocks.iter().zip(needed).map(usage).collect()))
        };
        assert_eq!(most_resident(&[512; 4], ROOM, with), Ok(vec![4, 3, 2, 1]));
    }
}
