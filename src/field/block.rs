//! Boxes of positions, and walks over them in the order of memory.

use std::ops::Range;

use rayon::prelude::*;

use crate::Axes;
use crate::run::for_each_task;

/// Less work than this, in scalars copied, is not worth sharing.
const PARALLEL_FROM: usize = 1 << 15;
const WORK_PER_TASK: usize = 1 << 13;

/// Who runs a walk in parallel.
#[derive(Clone, Copy)]
pub(super) enum Threads {
    /// Those that run stencils, and so are awake between calls.
    Crew,
    /// Rayon's, for the user's code. It may wait for other jobs, which a waiting crew would not run.
    Pool,
}

/// A box of positions, by I, J and K. The number of its points fits in a `usize`.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub(super) start: [isize; 3],
    pub(super) len: [usize; 3],
}

impl Block {
    pub(super) fn is_empty(&self) -> bool {
        self.len.contains(&0)
    }

    pub(super) fn points(&self) -> usize {
        match self.is_empty() {
            true => 0,
            false => self.len.iter().product(),
        }
    }

    #[inline]
    pub(super) fn range(&self, axis: usize) -> Range<isize> {
        self.start[axis]..self.start[axis] + self.len[axis] as isize
    }

    #[inline]
    pub(super) fn contains(&self, position: [isize; 3]) -> bool {
        let along = |axis: usize| position[axis].wrapping_sub(self.start[axis]) as usize;
        along(0) < self.len[0] && along(1) < self.len[1] && along(2) < self.len[2]
    }

    pub(super) fn encloses(&self, other: &Self) -> bool {
        (0..3).all(|axis| {
            let (outer, inner) = (self.range(axis), other.range(axis));
            outer.start <= inner.start && inner.end <= outer.end
        })
    }

    pub(super) fn intersect(&self, other: &Self) -> Self {
        (0..3).fold(*self, |block, axis| {
            let (ours, theirs) = (self.range(axis), other.range(axis));
            block.with(axis, ours.start.max(theirs.start)..ours.end.min(theirs.end))
        })
    }

    /// The same box, but with `range` along `axis`.
    pub(super) fn with(mut self, axis: usize, range: Range<isize>) -> Self {
        (self.start[axis], self.len[axis]) = (range.start, range.len());
        self
    }

    /// Every position, I fastest.
    pub(super) fn positions(self) -> impl ExactSizeIterator<Item = [isize; 3]> {
        let mut next = self.start;
        (0..self.points()).map(move |_| {
            let position = next;
            self.advance(&mut next, 0, 1);
            position
        })
    }

    /// Calls `visit(start, len)` for runs along the first axis of `A` that hold each point once,
    /// in parallel if that pays. The box is one point wide along the axes that `A` lacks, and
    /// visiting a point costs as much as copying `cost` scalars.
    pub(super) fn for_each_run<A: Axes>(
        self,
        threads: Threads,
        cost: usize,
        visit: impl Fn([isize; 3], usize) + Sync,
    ) {
        self.runs_along(|| const { A::INDICES[0] }, threads, cost, visit);
    }

    /// The same along the second axis, for a box that is one point wide along the first.
    pub(super) fn for_each_run_across<A: Axes>(
        self,
        cost: usize,
        visit: impl Fn([isize; 3], usize) + Sync,
    ) {
        self.runs_along(second_axis::<A>, Threads::Crew, cost, visit);
    }

    /// `axis` gives a constant inside the task, so that the position stays in registers.
    fn runs_along(
        self,
        axis: impl Fn() -> usize + Sync,
        threads: Threads,
        cost: usize,
        visit: impl Fn([isize; 3], usize) + Sync,
    ) {
        share_out(threads, self.points(), cost, &|points| {
            let inner = axis();
            debug_assert!(self.len[..inner].iter().all(|&len| len == 1));
            let row_end = self.range(inner).end;
            let (mut position, mut left) = (self.position(points.start), points.len());
            while left > 0 {
                let len = left.min((row_end - position[inner]) as usize);
                visit(position, len);
                self.advance(&mut position, inner, len);
                left -= len;
            }
        });
    }

    fn position(&self, mut index: usize) -> [isize; 3] {
        [0, 1, 2].map(|axis| {
            let along = index % self.len[axis];
            index /= self.len[axis];
            self.start[axis] + along as isize
        })
    }

    /// Moves along `inner`, at most to the row's end, and from there to the next row's start.
    #[inline]
    fn advance(&self, position: &mut [isize; 3], inner: usize, steps: usize) {
        position[inner] += steps as isize;
        for axis in 0..2 {
            if position[axis] == self.start[axis] + self.len[axis] as isize {
                position[axis] = self.start[axis];
                position[axis + 1] += 1;
            }
        }
    }
}

/// The first, if there is no other.
pub(super) fn second_axis<A: Axes>() -> usize {
    const { A::INDICES[(A::INDICES.len() > 1) as usize] }
}

/// Splits `0..count` into tasks, none empty. Not generic, so rayon is compiled once.
fn share_out(threads: Threads, count: usize, cost: usize, task: &(dyn Fn(Range<usize>) + Sync)) {
    if count.saturating_mul(cost) >= PARALLEL_FROM {
        let step = WORK_PER_TASK.div_ceil(cost);
        let (tasks, numbered) =
            (count.div_ceil(step), |n| task(n * step..count.min((n + 1) * step)));
        match threads {
            Threads::Crew => for_each_task(tasks, &numbered),
            Threads::Pool => (0..tasks).into_par_iter().for_each(numbered),
        }
    } else if count > 0 {
        task(0..count);
    }
}
