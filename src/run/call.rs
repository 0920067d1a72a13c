//! What a stencil's function calls.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use stencil_core::ids::{Id, StageId, TableId};
use stencil_core::scalar::{Ops, ScalarType, Value};
use stencil_core::table::Table;

use super::execute::execute;
use super::isa::{Isa, Kernel};
use super::kernel::Call;
use super::pieces::Piece;
use super::plan::Plan;
use super::program::{self, Deferral};
use super::tuning::Tuning;
use crate::field::Layout;
use crate::{Error, FieldRef, RawField, Space};

/// The geometries that a stencil remembers: enough for the levels of a multigrid and their edges.
pub(super) const MOST_PLANS: usize = 64;

/// What all instantiations of a stencil share.
pub struct Shared {
    bytes: &'static [u8],
    table: OnceLock<Table>,
    /// The most recently used comes first.
    plans: Mutex<Vec<Arc<Plan>>>,
    #[cfg(feature = "cuda")]
    device: super::device::Kernels,
}

impl Shared {
    pub const fn new(bytes: &'static [u8]) -> Self {
        Self {
            bytes,
            table: OnceLock::new(),
            plans: Mutex::new(Vec::new()),
            #[cfg(feature = "cuda")]
            device: super::device::Kernels::none(),
        }
    }

    /// It exists without the feature, as a build script may turn that on for the macro alone.
    #[cfg_attr(not(feature = "cuda"), expect(unused_mut, unused_variables))]
    pub const fn with_cuda(mut self, program: &'static [u8], text: &'static str) -> Self {
        #[cfg(feature = "cuda")]
        {
            (self.device.bytes, self.device.text) = (program, text);
        }
        self
    }
}

/// A stencil, for one choice of its types.
#[derive(Clone, Copy)]
pub struct Compiled {
    shared: &'static Shared,
    pub(crate) generics: &'static [ScalarType],
    pub(super) kernels: &'static [Kernel],
}

impl Compiled {
    #[inline]
    pub fn new(
        shared: &'static Shared,
        generics: &'static [ScalarType],
        kernels: &'static [Kernel],
    ) -> Self {
        Self { shared, generics, kernels }
    }

    pub(crate) fn table(&self) -> &'static Table {
        self.shared.table.get_or_init(|| Table::decode(self.shared.bytes))
    }

    #[cfg(feature = "cuda")]
    pub(super) fn on_device(&self) -> (&'static super::device::Kernels, &'static [ScalarType]) {
        (&self.shared.device, self.generics)
    }

    pub(super) fn plan(&self, arguments: &Arguments<'_>) -> Result<Arc<Plan>, Error> {
        let threads = rayon::current_num_threads();

        let lock = || self.shared.plans.lock().unwrap_or_else(PoisonError::into_inner);
        {
            let mut plans = lock();
            if let Some(found) =
                plans.iter().position(|plan| plan.key.matches(self.generics, arguments, threads))
            {
                plans[..=found].rotate_right(1);
                return Ok(plans[0].clone());
            }
        }
        let plan =
            Arc::new(Plan::new(self.table(), self.generics, arguments, &Tuning::current(threads))?);
        let mut plans = lock();
        plans.truncate(MOST_PLANS - 1);
        plans.insert(0, plan.clone());
        Ok(plan)
    }
}

/// A call's arguments, in the order of the stencil's table.
pub struct Arguments<'a> {
    pub domain: Option<&'a [Range<isize>]>,
    pub fields: &'a [Option<RawField>],
    pub scalars: &'a [Value],
    pub tables: &'a [RawTable],
    /// Formats the message of the assertion at a site.
    pub message: fn(usize, &[Value]) -> Option<String>,
    pub results: &'a mut [Value],
}

impl Arguments<'_> {
    pub(crate) fn layouts(&self) -> Vec<Option<Layout>> {
        self.fields.iter().map(|field| field.map(|field| field.layout)).collect()
    }

    pub(crate) fn has_entry(&self, (table, entry): (TableId, usize)) -> bool {
        self.tables.get(table.index()).is_some_and(|raw| entry < raw.length())
    }
}

#[inline]
pub fn raw<T: crate::Element, A: crate::Axes, S: Space>(field: &FieldRef<T, A, S>) -> RawField {
    cfg_select! {
        feature = "checks" => field.raw_with_stale_fills(),
        _ => field.raw(),
    }
}

/// A slice without its type or its lifetime.
#[derive(Clone, Copy)]
pub struct RawTable {
    /// Even an empty table has one element here.
    start: *const u8,
    len: usize,
    element: usize,
}

// SAFETY: it is a shared borrow of plain numbers.
unsafe impl Sync for RawTable {}
// SAFETY: as above.
unsafe impl Send for RawTable {}

impl RawTable {
    #[inline]
    pub fn new<T: Ops>(table: &[T]) -> Self {
        static NOTHING: u64 = 0;
        let start =
            if table.is_empty() { (&raw const NOTHING).cast() } else { table.as_ptr().cast() };
        Self { start, len: table.len(), element: size_of::<T>() }
    }

    pub(super) fn bytes(self) -> usize {
        self.len * self.element
    }

    /// # Safety
    /// The table is alive for `'a`.
    #[cfg(any(feature = "cuda", feature = "mpi"))]
    pub(crate) unsafe fn as_bytes<'a>(self) -> &'a [u8] {
        // SAFETY: the caller's promise, and scalars have no padding.
        unsafe { std::slice::from_raw_parts(self.start, self.bytes()) }
    }

    /// A copy, which lives as long as the words that come with it.
    ///
    /// # Safety
    /// The table is alive.
    pub(super) unsafe fn copied(self) -> (Self, Vec<u64>) {
        let mut words = vec![0_u64; self.bytes() / size_of::<u64>() + 1];
        // SAFETY: the caller's promise, and the words have room.
        unsafe { self.start.copy_to_nonoverlapping(words.as_mut_ptr().cast(), self.bytes()) };
        (Self { start: words.as_ptr().cast(), ..self }, words)
    }

    #[inline(always)]
    pub fn length(self) -> usize {
        self.len
    }

    /// Any index outside the table reads the first element.
    ///
    /// # Safety
    /// The table is alive, and its elements are `T`s.
    #[inline(always)]
    pub unsafe fn element<T: Ops>(self, index: i64) -> T {
        let index =
            std::hint::select_unpredictable((index as u64) < self.len as u64, index as usize, 0);
        // SAFETY: the index is in the table, or is 0.
        unsafe { T::load(self.start.cast::<T>().add(index)) }
    }
}

/// Runs a stencil in its fields' space.
///
/// # Safety
/// The arguments have the types and axes that `compiled` was made for, and their memory is in `S`.
/// Until the call returns, fields that the stencil assigns are borrowed mutably, and all else shared.
#[inline]
pub unsafe fn call<S: Space>(compiled: Compiled, arguments: Arguments<'_>) -> Result<(), Error> {
    #[cfg(feature = "tracing")]
    let _span = tracing::info_span!(target: "stencil", "stencil", name = compiled.table().footprint.name.as_str(), space = std::any::type_name::<S>().split('<').next().and_then(|path| path.rsplit(':').next())).entered();
    #[cfg(feature = "checks")]
    super::stale::refuse_stale_halos(&compiled.table().footprint, &arguments)?;
    // SAFETY: the caller's promise.
    unsafe { S::call(compiled, arguments) }
}

/// # Safety
/// As for [`call`].
pub(crate) unsafe fn call_on_host(
    compiled: Compiled,
    arguments: Arguments<'_>,
) -> Result<(), Error> {
    let (plan, isa) = (compiled.plan(&arguments)?, Isa::best()?);
    // SAFETY: the caller's promise.
    let first = match unsafe { program::defer_call(compiled, &plan, isa, &arguments) }? {
        Deferral::None => None,
        Deferral::Whole => return Ok(()),
        Deferral::Joins(first) => Some(first),
    };
    let run_stage = move |stage: StageId, call: Call<'_>, piece: &Piece| {
        // SAFETY: the executor keeps the promise of `RunStage`, and the processor has `isa`.
        unsafe { compiled.kernels[stage.index()].run(isa, call, piece) }
    };
    // SAFETY: the plan was made for these arguments, and the kernels for this table.
    unsafe { execute(compiled.table(), &plan, arguments, &run_stage, first, |_, _| Ok(())) }
}
