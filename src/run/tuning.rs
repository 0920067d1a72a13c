//! The sizes that plans are made for.

use std::cell::RefCell;
use std::sync::LazyLock;

use super::isa::Isa;

static CACHES: LazyLock<[Option<i64>; 2]> = LazyLock::new(|| [2, 3].map(cache_size));

thread_local! {
    static FORCED: RefCell<Option<Tuning>> = const { RefCell::new(None) };
}

/// No choice here changes a result, so tests make extreme ones.
#[derive(Clone, Debug)]
pub struct Tuning {
    pub threads: usize,
    /// Less work than this, in additions, is not worth waking a thread for.
    pub least_parallel_work: i64,
    /// The bytes of cache that a core has to itself.
    pub core_cache: i64,
    /// The bytes of the cache that the threads share.
    pub last_cache: i64,
    /// Whether that is almost as fast as the core's own.
    pub is_last_cache_near: bool,
    /// Whether prefetches may be braided. That gains on Intel's servers, and the turns of AVX2 cannot do it.
    pub may_braid: bool,
    /// The greatest tile, in place of one sized for the caches.
    pub tile: Option<[i64; 3]>,
    /// About how many points a stage does at each step of a march along J.
    pub points_per_step: i64,
    /// How many points of a row run a run-time loop together.
    pub points_per_loop: i64,
    /// Whether tiles are taken from the last to the first.
    pub is_reversed: bool,
    /// Whether a program runs its joint stencils.
    pub uses_joints: bool,
}

impl Tuning {
    /// About how many threads share a last-level cache.
    pub(crate) const SHARERS: usize = 16;
    /// Of a larger last cache, a thread keeps no more than this: the other cores use it too.
    const MOST_KEPT: i64 = 64 << 20;

    /// Has the plans that this thread makes from now on use these sizes.
    pub fn force(self) {
        FORCED.set(Some(self));
    }

    pub(super) fn current(threads: usize) -> Self {
        FORCED.with_borrow(Clone::clone).unwrap_or_else(|| Self::for_threads(threads))
    }

    /// For a process whose last cache serves `crowd` like it.
    #[cfg(feature = "mpi")]
    pub(super) fn in_crowd(threads: usize, crowd: i64) -> Self {
        FORCED.with_borrow(Clone::clone).unwrap_or_else(|| Self {
            last_cache: Self::last_cache(threads, crowd),
            ..Self::for_threads(threads)
        })
    }

    fn last_cache(threads: usize, crowd: i64) -> i64 {
        let all = CACHES[1].unwrap_or(32 << 20) * threads.div_ceil(Self::SHARERS) as i64;
        (all / crowd).min(Self::MOST_KEPT * threads as i64)
    }

    pub fn for_threads(threads: usize) -> Self {
        static IS_AMD: LazyLock<bool> = LazyLock::new(is_amd);
        Self {
            threads,
            least_parallel_work: 400_000,
            core_cache: CACHES[0].unwrap_or(1 << 20),
            last_cache: Self::last_cache(threads, 1),
            is_last_cache_near: *IS_AMD,
            may_braid: !*IS_AMD && Isa::best().is_ok_and(|isa| isa.vector() == 64),
            tile: None,
            points_per_step: 1024,
            points_per_loop: 256,
            is_reversed: false,
            uses_joints: true,
        }
    }
}

/// There a few cores share a last cache, while in other servers it is spread over the whole chip.
fn is_amd() -> bool {
    cfg_select! {
        all(target_arch = "x86_64", not(miri)) => std::arch::x86_64::__cpuid(0).ecx == u32::from_le_bytes(*b"cAMD"),
        _ => false,
    }
}

/// What Linux says of a cache. Its index 2 is the second level, after the two first-level caches.
fn cache_size(index: usize) -> Option<i64> {
    if cfg!(miri) {
        return None;
    }
    let text =
        std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size"))
            .ok()?;
    let kibibytes: i64 = text.trim().strip_suffix('K')?.parse().ok()?;
    (kibibytes > 0).then_some(kibibytes << 10)
}
