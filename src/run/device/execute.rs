//! Queues a plan's launches, and runs the loops around them that no kernel can.

use stencil_core::cuda::Step;
use stencil_core::geometry::{Axis, Block, Interval};
use stencil_core::ids::{BufferId, Id};
use stencil_core::scalar::ScalarType;
use stencil_core::table::{Direction, Repeat, Role};
use stencil_cuda::{Queue, Result};

use super::ledger::Page;
use super::parameter::Word;
use super::plan::{Plan, Variant};
use super::primitives::{Primitives, Strided};
use crate::run::Arguments;
use crate::run::padding::Way;
use crate::run::storage::{Home, Padded};

/// One call. Whoever makes one vouches for it: the promise of `call` holds, the plan was made for
/// the arguments, and the addresses are those of memory that the call has to itself.
pub(super) struct Job<'a> {
    pub(super) queue: &'a Queue,
    pub(super) plan: &'a Plan,
    pub(super) variant: &'a Variant,
    pub(super) arguments: &'a Arguments<'a>,
    pub(super) tables: &'a [u64],
    /// It has the storage's shared bytes.
    pub(super) scratch: u64,
    /// It is open if the plan needs one.
    pub(super) page: Page,
    pub(super) pause: &'a Pause<'a>,
}

/// Comes after each launch is queued, and is given its number.
pub(super) type Pause<'a> = dyn Fn(&Job<'_>, usize) -> Result<()> + 'a;

impl Job<'_> {
    pub(super) fn run(&self) -> Result<()> {
        self.copy_padded(Way::In)?;
        self.steps(&self.plan.program.steps, Interval::ALL)?;
        self.copy_padded(Way::Out)
    }

    fn steps(&self, steps: &[Step], levels: Interval) -> Result<()> {
        steps.iter().try_for_each(|step| match step {
            Step::Launch(number) => {
                self.launch(*number, levels).and_then(|()| (self.pause)(self, *number))
            }
            Step::Levels(direction, body) => {
                let Interval { start, end } = self.plan.levels;
                (start..end).try_for_each(|n| match direction {
                    Direction::Forward => self.steps(body, Interval::point(n)),
                    Direction::Backward => self.steps(body, Interval::point(start + end - 1 - n)),
                })
            }
            Step::Repeat(repeat, body) => {
                while self.goes_on(repeat, levels)? {
                    self.steps(body, levels)?;
                }
                Ok(())
            }
        })
    }

    fn launch(&self, number: usize, levels: Interval) -> Result<()> {
        let (mut coverage, (kernel, tile)) =
            (self.plan.coverage(number), &self.variant.launches[number]);
        coverage.area[Axis::K] = coverage.area[Axis::K].intersect(levels);
        if coverage.area.is_empty() {
            return Ok(());
        }
        let grid = coverage.grid(*tile, self.queue.resident_threads(), u64::MAX);
        let words: Vec<_> = grid.words.into_iter().chain(self.parameter(number)).collect();
        // SAFETY: the words are the kernel's parameter. It computes each stage only on that stage's
        // hull, from which the storage holds all that is touched, and fills caches only within that.
        unsafe { self.queue.launch(kernel, grid.blocks, grid.threads, &words) }
    }

    /// A launch's parameter, after its `Tiles`.
    pub(super) fn parameter(&self, launch: usize) -> impl Iterator<Item = u64> {
        self.plan.launches[launch].1.0.iter().map(|&word| match word {
            Word::Known(word) => word,
            Word::Origin(id) => self.origin(id),
            Word::Scalar(id) => self.arguments.scalars[id.index()].word(),
            Word::TableStart(id) => self.tables[id.index()],
            Word::TableLength(id) => self.arguments.tables[id.index()].length() as u64,
            Word::Fault => self.page.fault(),
        })
    }

    /// Whether a loop is active at any point, and nothing has faulted. It waits for the card.
    fn goes_on(&self, repeat: &Repeat, levels: Interval) -> Result<bool> {
        let has_levels = self.plan.program.table.schedule.buffers[repeat.active].axes.has(Axis::K);
        let watched = Block::ALL.with(Axis::K, if has_levels { levels } else { Interval::ALL });
        let (primitives, mask) = (Primitives::of(ScalarType::Bool)?, self.array(repeat.active));
        let (found, mut words) = (self.page.found(), [0_u64; 2]);
        // SAFETY: the mask's span has these points. In the page, the fault follows `found`.
        unsafe {
            self.queue.clear(found, size_of::<u64>())?;
            for block in &self.plan.looping[repeat.id] {
                primitives.search(self.queue, &block.intersect(&watched), mask, found)?;
            }
            self.queue.download(words.as_mut_ptr().cast(), found, size_of_val(&words))?;
        }
        Ok(words[0] != 0 && words[1] == 0)
    }

    fn copy_padded(&self, way: Way) -> Result<()> {
        for Padded { buffer, field, original, read, written } in &self.plan.storage.padded {
            let Some(field) = self.arguments.fields[field.index()] else { continue };
            let origin = field.origin.wrapping_offset(original.1).addr() as u64;
            let original = Strided { origin, strides: original.0.strides, component_stride: 0 };
            let (to, from, points) = match way {
                Way::In => (self.array(*buffer), original, read),
                Way::Out => (original, self.array(*buffer), written),
            };
            let primitives = Primitives::of(self.plan.ty(*buffer))?;
            // SAFETY: both blocks lie in the field and in the copy; only assigned fields have
            // `written`.
            unsafe { primitives.copy(self.queue, points, to, from, 1) }?;
        }
        Ok(())
    }

    fn array(&self, id: BufferId) -> Strided {
        let strides = self.plan.storage.buffers[id.index()].strides;
        Strided { origin: self.origin(id), strides, component_stride: 0 }
    }

    pub(super) fn origin(&self, id: BufferId) -> u64 {
        if let Role::Result(number) = self.plan.program.table.schedule.buffers[id].role {
            return self.page.result(number);
        }
        match self.plan.storage.homes[id] {
            Home::Field(field, offset) => self.arguments.fields[field.index()]
                .map_or(0, |field| field.origin.wrapping_offset(offset).addr() as u64),
            Home::Shared(offset) => self.scratch.wrapping_add_signed(offset as i64),
            Home::Private(..) | Home::Nowhere => 0,
        }
    }
}
