//! Times the workloads on the GPU, as shares of its copy bandwidth, and prints one table.

mod workloads;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{ArgAction, Parser};
use stencil::Tiles;
use stencil::prelude::*;
use stencil_cuda::Card;
use workloads::Workload;

/// The shares of copy bandwidth to reach, in percent.
const TARGETS: [(&str, u32); 6] =
    [("triad", 90), ("heat", 80), ("hdiff", 75), ("vadv", 50), ("wave", 60), ("transport", 60)];
/// Enough to try every shape of tiles.
const WARM_UP_CALLS: usize = 20;
const CALLS_IN_BATCH: u32 = 5;

/// Times the workloads on the GPU.
#[derive(Parser)]
struct Options {
    /// Default: all
    names: Vec<String>,
    /// Points along I, J and K
    #[arg(long, num_args = 3, action = ArgAction::Set, default_values_t = [1024, 1024, 80])]
    size: Vec<usize>,
    /// What `peer_jax.py` printed for the same size
    #[arg(long)]
    jax: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// The seconds of one call, and the sum of the output's magnitudes after the first.
type Peer = HashMap<String, [f64; 2]>;

fn main() -> Result<()> {
    let options = Options::parse();
    let shape = [0, 1, 2].map(|axis| options.size[axis]);
    let chosen = workloads::named(&options.names)?;
    let jax = options.jax.as_deref().map(read_peer).transpose()?.unwrap_or_default();
    let (card, points) = (Device::name()?, shape.iter().product::<usize>());
    let copy = copy_bandwidth(points * size_of::<f64>())?;
    println!("{card}, {shape:?} points; a copy moves {:.0} GB/s", copy / 1e9);
    println!(
        "{:10} {:>9} {:>8} {:>7} {:>9} {:>8} {:>9} {:>9}",
        "workload", "ms", "of copy", "target", "tuned ms", "of copy", "JAX ms", "speed-up"
    );
    for workload in chosen {
        let [usual, tuned] = measure(&workload, shape, jax.get(workload.name).map(|peer| peer[1]))?;
        let Workload { name, least_bytes, .. } = workload;
        let share = |seconds: f64| 100.0 * (least_bytes * points) as f64 / seconds / copy;
        let target = TARGETS.iter().find(|target| target.0 == name);
        let target = target.map_or("-".into(), |(_, percent)| format!("{percent}%"));
        let peer = match jax.get(name) {
            Some([seconds, _]) => format!("{:9.3} {:9.2}", 1e3 * seconds, seconds / usual),
            None => format!("{:>9} {:>9}", "-", "-"),
        };
        let [usual, tuned] = [usual, tuned].map(|s| format!("{:9.3} {:7.0}%", 1e3 * s, share(s)));
        println!("{name:10} {usual} {target:>7} {tuned} {peer}");
    }
    println!("The host takes {:.1} us for a call (target: 10).", 1e6 * host_time()?);
    Ok(())
}

fn read_peer(path: &Path) -> Result<Peer> {
    let text = std::fs::read_to_string(path).with_context(|| path.display().to_string())?;
    let parse = |line: &str| {
        let [name, seconds, sum] = line.split(' ').collect::<Vec<_>>().try_into().ok()?;
        Some((name.to_owned(), [seconds.parse().ok()?, sum.parse().ok()?]))
    };
    let entry = |line| parse(line).with_context(|| format!("{}: bad `{line}`", path.display()));
    text.lines().map(entry).collect()
}

/// The median seconds of a call, in batches that keep the card busy.
fn time(mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..WARM_UP_CALLS).try_for_each(|_| call())?;
    let mut times = [0.0; 5];
    for time in &mut times {
        let start = Device::wait().map(|()| Instant::now())?;
        (0..CALLS_IN_BATCH).try_for_each(|_| call())?;
        *time = Device::wait().map(|()| start.elapsed() / CALLS_IN_BATCH)?.as_secs_f64();
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

/// The bytes that the driver's own copy reads and writes in a second.
fn copy_bandwidth(bytes: usize) -> Result<f64> {
    let queue = || Card::queue_in_use().map_err(|cause| anyhow!(cause));
    let allocate = || queue()?.allocate(bytes).map_err(|cause| anyhow!(cause));
    let (to, from) = (allocate()?, allocate()?);
    let seconds = time(|| {
        // SAFETY: both allocations have the bytes.
        unsafe { queue()?.copy(to.address(), from.address(), bytes) }
            .map_err(|cause| anyhow!(cause))
    })?;
    Ok(2.0 * bytes as f64 / seconds)
}

/// The seconds with automatic and with tuned tiles. The first call must give JAX's checksum, if it has one.
fn measure(
    workload: &Workload<Device>,
    shape: [usize; 3],
    checksum: Option<f64>,
) -> Result<[f64; 2]> {
    let mut fields = workload.fields(shape)?;
    (workload.call)(&mut fields)?;
    if let Some(theirs) = checksum {
        let ours: f64 = fields.outputs()?[0].iter().map(|value| value.abs()).sum();
        ensure!((theirs / ours - 1.0).abs() < 1e-5, "{}: {ours}; JAX has {theirs}", workload.name);
    }
    let mut with = |tiles| Device::with_tiles(tiles, || time(|| Ok((workload.call)(&mut fields)?)));
    Ok([with(Tiles::Automatic)?, with(Tiles::Tuned)?])
}

fn host_time() -> Result<f64> {
    // Fewer than the driver can queue.
    const CALLS: u32 = 500;
    let [_, heat, ..] = workloads::all::<Device>();
    let mut fields = heat.fields([8; 3])?;
    (heat.call)(&mut fields)?;
    let start = Device::wait().map(|()| Instant::now())?;
    (0..CALLS).try_for_each(|_| (heat.call)(&mut fields))?;
    Ok((start.elapsed() / CALLS).as_secs_f64())
}
