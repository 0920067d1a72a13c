//! The kernels that copy fields and fill halos. Their text is `fields.cu` of `stencil-cuda`.

use std::sync::OnceLock;

use stencil_core::geometry::{Axis, Block, Interval};
use stencil_core::scalar::ScalarType;
use stencil_cuda::{Card, FIELD_KERNELS, Kernel, Queue, Result};

use super::words::{Constants, Settings, box_words};
use crate::boundary::Pattern;

const THREADS: u32 = 256;
/// The components that one launch of a fill has values for.
const MOST_COMPONENTS: usize = 32;

/// Scalars on the card. Strides are in scalars.
#[derive(Clone, Copy)]
pub(crate) struct Strided {
    /// The address of component 0 at position (0, 0, 0).
    pub(crate) origin: u64,
    pub(crate) strides: [i64; 3],
    pub(crate) component_stride: i64,
}

impl Strided {
    fn words(self) -> [u64; 5] {
        let [i, j, k] = self.strides.map(i64::cast_unsigned);
        [self.origin, i, j, k, self.component_stride.cast_unsigned()]
    }
}

/// A boundary fill along one axis.
pub(crate) struct Fill<'a> {
    pub(crate) stored: Block,
    pub(crate) axis: Axis,
    /// The interior along the axis.
    pub(crate) size: usize,
    /// The points to fill before and after it.
    pub(crate) widths: [usize; 2],
    /// A constant has none.
    pub(crate) pattern: Option<Pattern>,
    /// The bits of each component's constant or sign.
    pub(crate) values: Option<&'a [u64]>,
}

/// The kernels for one scalar type.
pub(crate) struct Primitives {
    size: usize,
    copy: Kernel,
    fill: Kernel,
    move_points: Kernel,
    search: Kernel,
}

impl Primitives {
    pub(crate) fn of(ty: ScalarType) -> Result<&'static Self> {
        static ALL: [OnceLock<Primitives>; ScalarType::ALL.len()] = [const { OnceLock::new() }; _];
        if let Some(known) = ALL[ty as usize].get() {
            return Ok(known);
        }
        let settings = Settings {
            stencil: Constants { generics: &[ty], strides: &[] },
            is_wide: true,
            is_ragged: false,
            can_fault: false,
            tiles: &[],
            blocks: &[],
        };
        let module = Card::get()?.module(&settings.to_string(), FIELD_KERNELS)?;
        let primitives = Self {
            size: ty.size(),
            copy: module.kernel("copy_box")?,
            fill: module.kernel("fill_halo")?,
            move_points: module.kernel("move_points")?,
            search: module.kernel("any_in_box")?,
        };
        Ok(ALL[ty as usize].get_or_init(|| primitives))
    }

    /// # Safety
    /// Both hold the points and components, and the caller may write those of `to`.
    pub(crate) unsafe fn copy(
        &self,
        queue: &Queue,
        points: &Block,
        to: Strided,
        from: Strided,
        components: usize,
    ) -> Result<()> {
        let words = [&box_words(points)[..], &to.words(), &from.words(), &[components as u64]];
        // SAFETY: the caller's promise, and the words are a `Copy`.
        unsafe { launch(queue, &self.copy, points.len(), &words.concat()) }
    }

    /// # Safety
    /// The caller may write `field`, which holds the fill's points and the interior that its
    /// pattern needs. Any values are one for each component.
    pub(crate) unsafe fn fill(
        &self,
        queue: &Queue,
        field: Strided,
        components: usize,
        fill: &Fill<'_>,
    ) -> Result<()> {
        let [low, high] = fill.widths.map(|width| width as i64);
        let points = fill.stored.with(fill.axis, Interval::new(-low, high));
        let pattern = match fill.pattern {
            Some(Pattern::Periodic) => 0,
            Some(Pattern::Nearest) => 1,
            Some(Pattern::Mirror) => 2,
            Some(Pattern::Staggered) => 3,
            None => 4,
        };
        let is_signed = fill.pattern.is_some() && fill.values.is_some();
        (0..components).step_by(MOST_COMPONENTS).try_for_each(|first| {
            let count = MOST_COMPONENTS.min(components - first);
            let mut values = [0; MOST_COMPONENTS];
            if let Some(given) = fill.values {
                values[..count].copy_from_slice(&given[first..][..count]);
            }
            let skipped = (first * self.size) as i64 * field.component_stride;
            let field = Strided { origin: field.origin.wrapping_add_signed(skipped), ..field };
            let rule = [fill.axis as usize, fill.size, pattern, is_signed.into(), count];
            let words = [&box_words(&points)[..], &field.words(), &rule.map(|n| n as u64), &values];
            // SAFETY: the caller's promise, and the words are a `Fill`.
            unsafe { launch(queue, &self.fill, points.len(), &words.concat()) }
        })
    }

    /// Stores or adds scalars, in order. Each move has the offsets from `to` and from `from`.
    ///
    /// # Safety
    /// The caller may read the sources, and write the targets, which are none of them. `list` is
    /// scratch memory with room for the moves.
    pub(crate) unsafe fn move_points(
        &self,
        queue: &Queue,
        [to, from]: [u64; 2],
        mut moves: Vec<[i64; 2]>,
        list: u64,
        adds: bool,
    ) -> Result<()> {
        moves.sort_by_key(|&[target, _]| target);
        let words = [to, from, list, moves.len() as u64, adds.into()];
        // SAFETY: the caller's promise, and the words are a `Moves`.
        unsafe {
            queue.upload(list, moves.as_ptr().cast(), size_of_val(&*moves))?;
            launch(queue, &self.move_points, moves.len() as i64, &words)
        }
    }

    /// Sets the word at `found` if the mask holds at any of the points.
    ///
    /// # Safety
    /// The mask holds the points, and the caller may write the word.
    pub(super) unsafe fn search(
        &self,
        queue: &Queue,
        points: &Block,
        mask: Strided,
        found: u64,
    ) -> Result<()> {
        let words = [&box_words(points)[..], &mask.words(), &[found]];
        // SAFETY: the caller's promise, and the words are a `Search`.
        unsafe { launch(queue, &self.search, points.len(), &words.concat()) }
    }
}

/// Runs at least `threads` threads.
///
/// # Safety
/// As for [`Queue::launch`].
unsafe fn launch(queue: &Queue, kernel: &Kernel, threads: i64, words: &[u64]) -> Result<()> {
    let blocks = threads.cast_unsigned().div_ceil(THREADS.into());
    // SAFETY: the caller's promise.
    unsafe { queue.launch(kernel, blocks, THREADS, words) }
}
