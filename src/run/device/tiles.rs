//! How a launch's points are shared among blocks of threads.

use std::cell::Cell;
use std::env;
use std::sync::LazyLock;

use stencil_core::cuda::{HALF_WARP, LINE_THREADS, SHARED_BYTES, Shape};
use stencil_core::geometry::{Axes, Axis, Block};
use stencil_core::scalar::ScalarType;
use stencil_cuda::Result;

use super::words::{box_words, pair};

const MOST_THREADS: usize = 1024;
/// Planes in shared memory repeat less work on a larger tile.
const WITH_PLANES: [i64; 2] = [32, 16];
/// Every launch fits this.
const USUAL: [i64; 2] = [32, 8];
/// For domains that would leave most threads of those idle.
const NARROW: [[i64; 2]; 5] = [[256, 1], [64, 1], [4, 64], [1, 256], [1, 64]];
const TUNED: [[i64; 2]; 7] = [[32, 4], USUAL, WITH_PLANES, [64, 4], [64, 8], [128, 2], [256, 1]];
/// Shorter lines of a reduction are not worth a block each.
const LONG_LINE: i64 = 1024;
/// With blocks that fill the card this many times, little of it idles at the end.
const WAVES: u64 = 8;

/// The columns that each block of a GPU's threads computes. No choice changes a result.
///
/// [`Device::with_tiles`](crate::Device::with_tiles) sets them for some calls, and the variable
/// `STENCIL_TILES` (`automatic`, `tuned` or a shape such as `64x4`) for all others.
///
/// ```
/// use stencil::Tiles;
/// use stencil::prelude::*;
///
/// #[stencil]
/// fn double(u: &mut Field<f64>) {
///     u *= 2.0;
/// }
///
/// let mut u = Field::<f64>::from_fn([8, 8, 8], [0; 3], |_| 1.5).to_device()?;
/// Device::with_tiles(Tiles::Fixed([64, 4]), || double(&mut u))?;
/// assert_eq!(u.gather(&[[7, 7, 7]])?, [3.0]);
/// # Ok::<(), stencil::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tiles {
    /// A shape that suits the kernel and the domain.
    #[default]
    Automatic,
    /// So many columns along I and J, and at most 1024 in all.
    Fixed([usize; 2]),
    /// The first calls on each domain are timed with one shape after another, and wait for the
    /// card. Later calls use the fastest.
    Tuned,
}

thread_local! {
    static CHOSEN: Cell<Option<Tiles>> = const { Cell::new(None) };
}

pub(crate) fn with_tiles<R>(tiles: Tiles, body: impl FnOnce() -> R) -> R {
    struct Restore(Option<Tiles>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CHOSEN.set(self.0);
        }
    }
    let _restore = Restore(CHOSEN.replace(Some(tiles)));
    body()
}

impl Tiles {
    pub(super) fn current() -> Result<Self> {
        static FROM_ENVIRONMENT: LazyLock<Result<Tiles>> = LazyLock::new(|| {
            let Some(text) = env::var_os("STENCIL_TILES") else { return Ok(Tiles::Automatic) };
            text.to_str().and_then(Tiles::parse).ok_or(format!(
                "`STENCIL_TILES` is {text:?}, and must be `automatic`, `tuned` or like `64x4`"
            ))
        });
        CHOSEN.get().map_or_else(|| FROM_ENVIRONMENT.clone(), Ok)
    }

    fn parse(text: &str) -> Option<Self> {
        match text.split_once('x') {
            Some((i, j)) => Some(Self::Fixed([i.parse().ok()?, j.parse().ok()?])),
            None if text == "tuned" => Some(Self::Tuned),
            None => (text == "automatic").then_some(Self::Automatic),
        }
    }

    /// The ways to run a call, each with a tile for each launch.
    pub(super) fn candidates(self, launches: &[Coverage<'_>]) -> Result<Vec<Vec<[i64; 2]>>> {
        let mut all = vec![launches.iter().map(Coverage::automatic).collect::<Vec<_>>()];
        match self {
            Self::Automatic => {}
            Self::Fixed(tile) => {
                all[0] = launches.iter().map(|one| one.fixed(tile)).collect::<Result<_>>()?;
            }
            Self::Tuned => {
                for tile in TUNED {
                    let tile = |one: &Coverage<'_>| one.fitted(tile).unwrap_or(one.automatic());
                    let tiles = launches.iter().map(tile).collect();
                    if !all.contains(&tiles) {
                        all.push(tiles);
                    }
                }
            }
        }
        Ok(all)
    }
}

/// A launch, and the points that its blocks must cover.
pub(super) struct Coverage<'a> {
    pub(super) shape: &'a Shape,
    pub(super) generics: &'a [ScalarType],
    pub(super) area: Block,
}

/// The blocks of a launch.
pub(super) struct Grid {
    pub(super) blocks: u64,
    pub(super) threads: u32,
    /// A `Tiles` of the prelude.
    pub(super) words: [u64; 5],
}

impl Coverage<'_> {
    fn automatic(&self) -> [i64; 2] {
        let has_planes = matches!(self.shape, Shape::Tiles { planes, .. } if !planes.is_empty());
        let usual = self.fitted(WITH_PLANES).filter(|_| has_planes).unwrap_or(self.folded(USUAL));
        let threads = |tile: &[i64; 2]| self.counts(*tile).iter().product::<u64>() * area(*tile);
        let narrow = NARROW.into_iter().filter_map(|tile| self.fitted(tile)).min_by_key(threads);
        // On a small domain no shape is worth compiling the kernels again.
        let saves = |tile: &[i64; 2]| 2 * threads(tile) + (1 << 14) < threads(&usual);
        narrow.filter(saves).unwrap_or(usual)
    }

    fn fixed(&self, [i, j]: [usize; 2]) -> Result<[i64; 2]> {
        if !(1..=MOST_THREADS).contains(&i.saturating_mul(j)) {
            return Err(format!("tiles of {i} x {j} must have 1 to {MOST_THREADS} columns"));
        }
        let tile = [i as i64, j as i64];
        self.fitted(tile).ok_or_else(|| {
            let bytes = self.shared_bytes(self.folded(tile));
            format!(
                "tiles of {i} x {j} need {bytes} bytes of shared memory, and a block has \
                 {SHARED_BYTES}; choose smaller or squarer ones"
            )
        })
    }

    /// The same number of columns, along the axes that the launch has.
    fn folded(&self, [i, j]: [i64; 2]) -> [i64; 2] {
        let axes = match *self.shape {
            Shape::Tiles { axes, .. } => axes,
            Shape::Lines(axis) => return [self.lanes(axis).into(), 1],
        };
        match [Axis::I, Axis::J].map(|axis| axes.has(axis)) {
            [true, true] => [i, j],
            [true, false] => [i * j, 1],
            [false, true] => [1, i * j],
            [false, false] => [1, 1],
        }
    }

    /// The threads of each line of a reduction. They decide the order of a sum, so they depend only
    /// on the domain. Less than a block has the order of the CPU.
    fn lanes(&self, axis: Axis) -> u32 {
        let (length, lines) = (self.area[axis].len(), self.lines(axis));
        match axis {
            _ if length >= LONG_LINE && length / 4 > lines => LINE_THREADS,
            Axis::I => HALF_WARP,
            Axis::J | Axis::K => 1,
        }
    }

    fn lines(&self, axis: Axis) -> i64 {
        self.area.project(Axes::IJK - axis.into()).len()
    }

    fn fitted(&self, tile: [i64; 2]) -> Option<[i64; 2]> {
        Some(self.folded(tile)).filter(|&tile| self.shared_bytes(tile) <= SHARED_BYTES)
    }

    pub(super) fn shared_bytes(&self, tile: [i64; 2]) -> i64 {
        let Shape::Tiles { planes, .. } = self.shape else { return 0 };
        planes.iter().map(|plane| plane.bytes(tile, plane.ty.resolve(self.generics).size())).sum()
    }

    /// Those of a block.
    pub(super) fn threads(&self, tile: [i64; 2]) -> u32 {
        match self.shape {
            Shape::Tiles { .. } => area(tile) as u32,
            Shape::Lines(_) => LINE_THREADS,
        }
    }

    /// The tiles along I and J.
    fn counts(&self, tile: [i64; 2]) -> [u64; 2] {
        [0, 1].map(|axis| self.area.0[axis].len().cast_unsigned().div_ceil(tile[axis] as u64))
    }

    /// `resident` threads fill the card. A block has more than `most_levels` only to save overlap.
    pub(super) fn grid(&self, tile: [i64; 2], resident: u64, most_levels: u64) -> Grid {
        let [is, js, ks] = box_words(&self.area);
        let (axes, overlap) = match *self.shape {
            Shape::Tiles { axes, overlap, .. } => (axes, overlap.cast_unsigned()),
            Shape::Lines(axis) => {
                let mut words = [is, js, ks, 0, 0];
                words[axis as usize] = pair(self.area[axis].start, self.area[axis].start + 1);
                let blocks = (self.lines(axis) as u64 * area(tile)).div_ceil(LINE_THREADS.into());
                return Grid { blocks, threads: LINE_THREADS, words };
            }
        };
        let ([along_i, along_j], all) = (self.counts(tile), self.area[Axis::K].len() as u64);
        let columns = (along_i * along_j * area(tile)).max(1);
        // Each layer of blocks repeats the overlap, which is cheap only while the card is not full.
        let least = if columns < resident { overlap } else { 8 * overlap };
        let most_layers = if axes.has(Axis::K) { all / least.max(1) } else { 1 };
        let layers = (WAVES * resident).div_ceil(columns).max(all.div_ceil(most_levels));
        let levels = all.div_ceil(layers.min(most_layers).max(1));
        Grid {
            blocks: along_i * along_j * all.div_ceil(levels.max(1)),
            threads: area(tile) as u32,
            words: [is, js, ks, pair(along_i as i64, along_j as i64), levels],
        }
    }
}

fn area([i, j]: [i64; 2]) -> u64 {
    (i * j).cast_unsigned()
}
