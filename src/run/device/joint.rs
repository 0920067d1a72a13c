//! Lets consecutive calls of a program share a kernel.
//!
//! Each block runs one call after the other on its own tile, so the later ones find their inputs in
//! the cache. Condition: the calls have the same blocks, and what one of them writes, all touch only
//! at a block's own points. Until the next call is known, a launch is *held* by its thread.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use stencil_core::cuda::{SHARED_BYTES, Shape};
use stencil_core::geometry::{Axes, Block};
use stencil_core::ids::{BufferId, Id};
use stencil_cuda::{Allocation, Card, Kernel, Queue, Result};

use super::occupancy::compile;
use super::plan::Plan;
use super::tiles::Coverage;
use super::words::{Constants, Settings};
use crate::run::program::note;

/// Bounds a kernel's text, and the kernels that a loop's calls can be grouped into.
const MOST_CALLS: usize = 6;
const MOST_WORDS: usize = 2048;
/// With few levels in a block, what one call wrote is still in the cache for the next.
const LEVELS: u64 = 8;

thread_local! {
    static HELD: RefCell<Held> = RefCell::default();
}

#[derive(Default)]
struct Held {
    calls: Vec<Call>,
    /// The memory of fields that were dropped since the first.
    dropped: Vec<Allocation>,
}

/// A call that is one launch on tiles, and touches only fields and its page.
pub(super) struct Call {
    pub(super) line: u32,
    pub(super) plan: Arc<Plan>,
    /// Its parameter, after the `Tiles`.
    pub(super) words: Vec<u64>,
    /// For each buffer that its launch touches.
    pub(super) origins: Vec<u64>,
}

/// A device field's memory, which outlives the launches that are held.
pub(crate) struct Memory(Option<Allocation>);

impl From<Allocation> for Memory {
    fn from(allocation: Allocation) -> Self {
        Self(Some(allocation))
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // A thread that is ending runs no program.
        let _ = HELD.try_with(|held| {
            let held = &mut *held.borrow_mut();
            held.dropped.extend(self.0.take_if(|_| !held.calls.is_empty()));
        });
    }
}

/// The card's queue, after all that this thread has asked for.
pub(crate) fn queue() -> Result<Queue> {
    release()?;
    Card::queue_in_use()
}

/// # Safety
/// The call may be launched, from now until [`release`].
pub(super) unsafe fn hold(call: Call) -> Result<()> {
    if let Some(obstacle) = HELD.with_borrow(|held| call.obstacle(&held.calls)) {
        release()?;
        note(|| format!("line {} starts a kernel, as {}", call.line, call.describe(obstacle)));
    }
    HELD.with_borrow_mut(|held| held.calls.push(call));
    Ok(())
}

/// Launches what this thread holds.
pub(super) fn release() -> Result<()> {
    let Held { calls, dropped: _dropped } = HELD.try_with(RefCell::take).unwrap_or_default();
    let Some(first) = calls.first() else { return Ok(()) };
    let (kernel, most_levels) = match calls.len() {
        1 => (first.kernel(), u64::MAX),
        _ => (joint_kernel(&calls)?, LEVELS),
    };
    let overlap = calls.iter().map(|call| call.blocks().1).max().unwrap_or(0);
    let shape = Shape::Tiles { axes: first.blocks().0, planes: Vec::new(), overlap };
    let (coverage, queue) = (Coverage { shape: &shape, ..first.coverage() }, Card::queue_in_use()?);
    let grid = coverage.grid(first.tile(), queue.resident_threads(), most_levels);
    let words = calls.iter().flat_map(|call| grid.words.iter().chain(&call.words));
    if calls.len() > 1 {
        let name = |call: &Call| format!("`{}` at line {}", call.name(), call.line);
        note(|| format!("one kernel runs {}", Vec::from_iter(calls.iter().map(name)).join(", ")));
    }
    // SAFETY: the promise of `hold`, and the parameter is those of the calls in turn.
    unsafe { queue.launch(kernel, grid.blocks, grid.threads, &Vec::from_iter(words.copied())) }
}

enum Obstacle {
    Full,
    OtherBlocks,
    Neighbours(BufferId),
}

/// What a call does with one buffer.
struct Touch {
    buffer: BufferId,
    addresses: Range<u64>,
    /// The origin and the strides.
    layout: (u64, [i64; 3]),
    is_own: bool,
    writes: bool,
}

impl Call {
    fn name(&self) -> &str {
        &self.plan.program.table.footprint.name
    }

    fn kernel(&self) -> &Kernel {
        &self.plan.variant().0.launches[0].0
    }

    fn tile(&self) -> [i64; 2] {
        self.plan.variant().0.launches[0].1
    }

    fn coverage(&self) -> Coverage<'_> {
        self.plan.coverage(0)
    }

    /// The axes along which its blocks differ, and their overlap.
    fn blocks(&self) -> (Axes, i64) {
        match *self.coverage().shape {
            Shape::Tiles { axes, overlap, .. } => (axes, overlap),
            Shape::Lines(_) => unreachable!("a held call is on tiles"),
        }
    }

    fn touches(&self) -> impl Iterator<Item = Touch> {
        let (storage, axes) = (&self.plan.storage, self.blocks().0);
        let touched = self.plan.program.launches[0].touched.iter().zip(&self.origins);
        let touched = touched.filter(|(touched, _)| !storage.spans[touched.buffer].is_empty());
        touched.map(move |(touched, &origin)| {
            let buffer = touched.buffer;
            let (strides, size) =
                (storage.buffers[buffer.index()].strides, storage.elements[buffer]);
            let address = |position: [i64; 3]| {
                let scalars: i64 = position.iter().zip(strides).map(|(at, by)| at * by).sum();
                origin.wrapping_add_signed(scalars * size as i64)
            };
            let Block(span) = storage.spans[buffer];
            let [first, last] = [span.map(|along| along.start), span.map(|along| along.end - 1)];
            Touch {
                buffer,
                addresses: address(first)..address(last) + size as u64,
                layout: (origin, strides),
                is_own: touched.offsets.project(axes) == Block::ZERO,
                writes: touched.writes,
            }
        })
    }

    /// Why this call cannot join the earlier ones.
    fn obstacle(&self, earlier: &[Self]) -> Option<Obstacle> {
        let blocks = |call: &Self| (call.coverage().area, call.blocks().0, call.tile());
        if blocks(earlier.first()?) != blocks(self) {
            return Some(Obstacle::OtherBlocks);
        }
        let all = || earlier.iter().chain([self]);
        if earlier.len() == MOST_CALLS
            || all().map(|call| call.words.len()).sum::<usize>() > MOST_WORDS
            || all().map(|call| call.coverage().shared_bytes(call.tile())).sum::<i64>()
                > SHARED_BYTES
        {
            return Some(Obstacle::Full);
        }
        let others: Vec<_> = earlier.iter().flat_map(Self::touches).collect();
        let clash = self.touches().find(|own| others.iter().any(|other| own.clashes_with(other)));
        clash.map(|touch| Obstacle::Neighbours(touch.buffer))
    }

    fn describe(&self, obstacle: Obstacle) -> String {
        match obstacle {
            Obstacle::Full => "the last one is full".into(),
            Obstacle::OtherBlocks => "it has another domain or other tiles".into(),
            Obstacle::Neighbours(id) => {
                let name = &self.plan.program.table.schedule.buffers[id].name;
                format!("`{name}` of `{}` is assigned, and used at neighbours", self.name())
            }
        }
    }
}

impl Touch {
    fn clashes_with(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.addresses, &other.addresses);
        (self.writes || other.writes)
            && own.start < theirs.end
            && theirs.start < own.end
            && !(self.layout == other.layout && self.is_own && other.is_own)
    }
}

fn joint_kernel(calls: &[Call]) -> Result<&'static Kernel> {
    /// By the modules of the calls. Like those, they stay until the process ends.
    static KERNELS: Mutex<BTreeMap<Vec<usize>, &'static Kernel>> = Mutex::new(BTreeMap::new());
    let kernels = || KERNELS.lock().unwrap_or_else(PoisonError::into_inner);
    let key: Vec<_> = calls.iter().map(|call| call.plan.variant().0.module.number()).collect();
    if let Some(kernel) = kernels().get(&key) {
        return Ok(kernel);
    }
    let settings = Settings {
        stencil: Constants::default(),
        is_wide: calls.iter().any(|call| call.plan.is_wide),
        is_ragged: calls.iter().any(|call| call.plan.is_ragged()),
        can_fault: calls.iter().any(|call| call.plan.can_fault),
        tiles: &[calls[0].tile()],
        blocks: &[],
    };
    let is_large = calls[0].plan.is_large;
    let threads = calls[0].tile().iter().product::<i64>() as u32;
    let (_, mut compiled) = compile(settings, &joint_text(calls), &[("joint", threads)], is_large)?;
    let kernel = compiled.remove(0);
    Ok(kernels().entry(key).or_insert_with(|| Box::leak(Box::new(kernel))))
}

fn joint_text(calls: &[Call]) -> String {
    // What one call only reads, another may write.
    const LOADS: &str =
        "template <class T> INLINE T load_constant(const T* from) { return load(from); }";
    let (mut text, mut members, mut runs) = (String::new(), String::new(), Vec::new());
    for (number, Call { plan, .. }) in calls.iter().enumerate() {
        let constants = plan.constants();
        let functions = &plan.text[..plan.program.entries];
        text += &format!("namespace call{number} {{\n{constants}{LOADS}\n\n{functions}}}\n\n");
        members += &format!("    call{number}::Launch0 p{number};\n");
        runs.push(format!("    call{number}::run0(p.p{number});\n"));
    }
    format!(
        "{text}struct Joint {{\n{members}}};\n\n\
         extern \"C\" __global__ void __launch_bounds__(TILE_I0 * TILE_J0, BLOCKS0)\n\
         joint(const __grid_constant__ Joint p) {{\n{}}}\n",
        runs.join("    __syncthreads();\n")
    )
}
