//! How a stencil runs on one geometry, on the GPU.

use std::panic::resume_unwind;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use stencil_core::cuda::{NEAR, Program, Shape, Step};
use stencil_core::geometry::{Axis, Block, Interval, PointSet};
use stencil_core::ids::{BufferId, Id, IdVec, RepeatId};
use stencil_core::scalar::{ScalarType, Value};
use stencil_core::table::Role;
use stencil_cuda::{Allocation, Kernel, Module, Result};

use super::occupancy::compile;
use super::parameter::{Parameter, Regions, outer_strides};
use super::tiles::{Coverage, Tiles};
use super::words::{Constants, Settings};
use crate::Error;
use crate::run::pieces::pieces;
use crate::run::plan::{Key, Sizes};
use crate::run::shapes::{Accepted, accept};
use crate::run::storage::{Home, Storage};
use crate::run::{Arguments, Tuning};

/// Kernels add offsets and the sides of tiles to positions, in 32 bits.
const POSITIONS: Interval = Interval::new(-(1 << 31) + (1 << 20), (1 << 31) - (1 << 20));
/// On fewer points, a kernel takes little longer than its launch.
const LARGE: i64 = 1 << 21;
/// The calls that try each shape of tiles. The first may pay for loading the kernels.
const TRIALS: usize = 2;

pub(super) struct Plan {
    pub(super) program: &'static Program,
    pub(super) text: &'static str,
    pub(super) key: Key,
    pub(super) tiles: Tiles,
    pub(super) first_level: i64,
    /// The levels on which any launch has work.
    pub(super) levels: Interval,
    pub(super) storage: Storage,
    pub(super) looping: IdVec<RepeatId, Vec<Block>>,
    /// For each launch, the points that its blocks cover, and its parameter.
    pub(super) launches: Vec<(Block, Parameter)>,
    pub(super) can_fault: bool,
    /// The scalars that the stencil returns.
    pub(super) results: usize,
    /// Whether the host needs more of the card than a fault.
    pub(super) must_wait: bool,
    pub(super) is_wide: bool,
    /// Whether it repays kernels of its own.
    pub(super) is_large: bool,
    /// Those that its kernels are compiled for.
    strides: Vec<(BufferId, [i64; 2])>,
    variants: Vec<Variant>,
    /// Those of the trials so far.
    times: Mutex<Vec<Duration>>,
    /// The pieces of ragged regions, which parameters point to.
    pieces: Option<Allocation>,
}

/// The kernels for one choice of tiles.
pub(super) struct Variant {
    pub(super) module: Module,
    /// For each launch, its kernel and the tile that it was compiled for.
    pub(super) launches: Vec<(Kernel, [i64; 2])>,
}

impl Plan {
    pub(super) fn new(
        program: &'static Program,
        text: &'static str,
        generics: &[ScalarType],
        arguments: &Arguments<'_>,
        tiles: Tiles,
    ) -> std::result::Result<Self, Error> {
        let (footprint, layouts) = (&program.table.footprint, arguments.layouts());
        let accepted = accept(footprint, &layouts, arguments.domain, arguments.scalars)?;
        Self::of(program, text, generics, arguments, &accepted, tiles)
    }

    /// The plan for the points and the storage that `accepted` has.
    pub(super) fn of(
        program: &'static Program,
        text: &'static str,
        generics: &[ScalarType],
        arguments: &Arguments<'_>,
        accepted: &Accepted,
        tiles: Tiles,
    ) -> std::result::Result<Self, Error> {
        let (table, layouts) = (&program.table, arguments.layouts());
        let sizes = Sizes {
            table,
            generics,
            layouts: &layouts,
            accepted,
            pieces: &table.schedule.stages.map(|stage| pieces(stage, accepted)),
            tuning: &Tuning::for_threads(1),
        };
        let storage = Storage::new(&sizes, &[])?;
        let key = Key::new(&sizes, arguments, 0);
        Self::load(program, text, &sizes, storage, key, tiles).map_err(super::failure(program))
    }

    fn load(
        program: &'static Program,
        text: &'static str,
        sizes: &Sizes<'_>,
        storage: Storage,
        key: Key,
        tiles: Tiles,
    ) -> Result<Self> {
        let mut spans = storage.spans.values().flat_map(|span| Axis::ALL.map(|at| (at, span[at])));
        if let Some((axis, along)) = spans.find(|&(_, along)| !POSITIONS.contains(along)) {
            return Err(format!(
                "it touches the positions {along} along {axis}, and on the GPU they must lie in \
                 {POSITIONS}; use a field with more axes"
            ));
        }
        let (regions, generics) = (Regions::upload(program, sizes)?, sizes.generics);
        let coverages = program.launches.iter().map(|launch| {
            let area = launch.sinks.iter().fold(Block::EMPTY, |all, &id| all.hull(&sizes.hull(id)));
            Coverage { shape: &launch.shape, generics, area }
        });
        let coverages: Vec<_> = coverages.collect();
        let (is_wide, is_ragged) = (is_wide(&storage), regions.memory.is_some());
        // A loop looks at the record of faults, wherever the checks are.
        let has_checks =
            sizes.table.schedule.stages.values().any(|stage| !stage.checked.is_empty());
        let can_fault =
            key.can_fault(sizes.pieces) || has_checks && sizes.table.footprint.repeats > 0;
        let is_large = coverages.iter().any(|one| one.area.len() >= LARGE);
        let strides = if is_large { field_strides(sizes, &storage) } else { Vec::new() };
        let variant = |tiles: Vec<[i64; 2]>| {
            let stencil = Constants { generics, strides: &strides };
            let settings =
                Settings { stencil, is_wide, is_ragged, can_fault, tiles: &tiles, blocks: &[] };
            let entries = program.launches.iter().zip(&coverages).zip(&tiles);
            let entries =
                entries.map(|((launch, coverage), &tile)| (&*launch.name, coverage.threads(tile)));
            let (module, kernels) = compile(settings, text, &Vec::from_iter(entries), is_large)?;
            Ok(Variant { module, launches: kernels.into_iter().zip(tiles).collect() })
        };
        let variants = side_by_side(tiles.candidates(&coverages)?, variant)?;
        let launches = program.launches.iter().zip(&coverages).map(|(launch, coverage)| {
            (coverage.area, Parameter::new(&launch.inputs, sizes, &storage, &regions))
        });
        let area = coverages.iter().fold(Block::EMPTY, |all, one| all.hull(&one.area));
        let buffers = sizes.table.schedule.buffers.values();
        let results = buffers.filter(|buffer| matches!(buffer.role, Role::Result(_))).count();
        Ok(Self {
            program,
            text,
            is_wide,
            levels: area[Axis::K],
            results,
            must_wait: results > 0 || program.steps.iter().any(Step::waits),
            key,
            tiles,
            first_level: sizes.accepted.first_level,
            looping: sizes.accepted.demand.looping.map(PointSet::blocks),
            can_fault,
            variants,
            is_large,
            strides,
            launches: launches.collect(),
            storage,
            times: Mutex::default(),
            pieces: regions.memory,
        })
    }

    pub(super) fn constants(&self) -> Constants<'_> {
        Constants { generics: self.key.generics(), strides: &self.strides }
    }

    pub(super) fn is_ragged(&self) -> bool {
        self.pieces.is_some()
    }

    pub(super) fn coverage(&self, launch: usize) -> Coverage<'_> {
        let (shape, area) = (&self.program.launches[launch].shape, self.launches[launch].0);
        Coverage { shape, generics: self.key.generics(), area }
    }

    /// Why a call cannot share a kernel with others.
    pub(super) fn reason_to_run_alone(&self, arguments: &Arguments<'_>) -> Option<&'static str> {
        let is_one_launch = matches!(self.program.steps[..], [Step::Launch(_)])
            && matches!(self.program.launches[0].shape, Shape::Tiles { .. });
        [
            (self.results > 0, "returns a value"),
            (!is_one_launch, "is not one launch"),
            (self.storage.shared_bytes > 0, "needs a whole temporary"),
            (!self.looping.is_empty(), "has a run-time loop"),
            (!arguments.tables.is_empty(), "has tables"),
            (self.variants.len() > 1, "has tuned tiles"),
        ]
        .into_iter()
        .find_map(|(holds, reason)| holds.then_some(reason))
    }

    pub(super) fn ty(&self, id: BufferId) -> ScalarType {
        self.program.table.schedule.buffers[id].ty.resolve(self.key.generics())
    }

    /// A buffer's value, which a kernel has stored at the start of a word of zeros.
    pub(super) fn value(&self, id: BufferId, word: u64) -> Value {
        // SAFETY: a word is aligned and large enough for every type.
        unsafe { Value::read(self.ty(id), (&raw const word).cast()) }
    }

    /// The kernels for the next call, and whether it is a trial.
    pub(super) fn variant(&self) -> (&Variant, bool) {
        if let [only] = &self.variants[..] {
            return (only, false);
        }
        let times = self.times();
        if let Some(untried) = self.variants.get(times.len() / TRIALS) {
            return (untried, true);
        }
        let fastest = (0..times.len()).min_by_key(|&trial| times[trial]).unwrap_or(0);
        (&self.variants[fastest / TRIALS], false)
    }

    /// The caller has held the card's queue since it was given the trial.
    pub(super) fn end_trial(&self, time: Duration) {
        self.times().push(time);
    }

    fn times(&self) -> MutexGuard<'_, Vec<Duration>> {
        self.times.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Not on rayon's threads: to wait for those, this one might run another job in the midst of a program.
fn side_by_side<T: Send>(
    mut all: Vec<T>,
    make: impl Fn(T) -> Result<Variant> + Sync,
) -> Result<Vec<Variant>> {
    thread::scope(|scope| {
        let others: Vec<_> = all.drain(1..).map(|one| scope.spawn(|| make(one))).collect();
        let others = others
            .into_iter()
            .map(|other| other.join().unwrap_or_else(|panic| resume_unwind(panic)));
        all.into_iter().map(&make).chain(others).collect()
    })
}

/// Not those of temporaries, which change with the domain.
fn field_strides(sizes: &Sizes<'_>, storage: &Storage) -> Vec<(BufferId, [i64; 2])> {
    let buffers = sizes.table.schedule.buffers.iter();
    let fields = buffers.filter(|&(id, _)| matches!(storage.homes[id], Home::Field(..)));
    fields.map(|(id, buffer)| (id, outer_strides(storage, id, buffer.axes))).collect()
}

/// Whether any point lies too far from its array's origin for an `i32`.
fn is_wide(storage: &Storage) -> bool {
    storage.spans.iter().any(|(id, span)| {
        let strides = storage.buffers[id.index()].strides;
        let furthest = |axis: Axis| span[axis].start.abs().max(span[axis].end) + i64::from(NEAR);
        let terms = Axis::ALL.map(|axis| strides[axis].saturating_mul(furthest(axis)));
        terms.into_iter().fold(0, i64::saturating_add) > i32::MAX.into()
    })
}
