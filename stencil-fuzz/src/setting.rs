//! Choices that must not change a result: threads, tiles, and which optimisations are on.

use fastrand::Rng;
use rayon::{ThreadPool, ThreadPoolBuilder};
use stencil::__private::Tuning;
use stencil_core::{Options, Packing};

const THREADS: [usize; 2] = [1, 3];

#[derive(Debug)]
pub struct Setting(pub Tuning);

impl Setting {
    pub fn random(rng: &mut Rng) -> Self {
        let mut tuning = Tuning::for_threads(THREADS[usize::from(rng.u32(..3) == 0)]);
        if rng.u32(..8) > 0 {
            let mut one_of = |choices: &[i64]| choices[rng.usize(..choices.len())];
            tuning.least_parallel_work = 1;
            tuning.core_cache = one_of(&[64, 4096, 1 << 20]);
            tuning.last_cache = one_of(&[0, 1 << 30]);
            tuning.points_per_step = one_of(&[1, 1, 8, 40, 256]);
            tuning.points_per_loop = one_of(&[1, 3, 64]);
            let tile =
                [one_of(&[1, 3, 8, 64, 1000]), one_of(&[1, 2, 3, 1000]), one_of(&[1, 2, 3, 1000])];
            tuning.tile = (rng.u32(..4) > 0).then_some(tile);
            tuning.is_reversed = rng.bool();
            tuning.is_last_cache_near = rng.bool();
            tuning.may_braid = !tuning.is_last_cache_near;
        }
        Self(tuning)
    }

    /// One under which even tiny fields are worth queueing.
    pub fn for_programs(rng: &mut Rng) -> Self {
        let Self(mut tuning) = Self::random(rng);
        tuning.core_cache = 0;
        tuning.uses_joints = rng.bool();
        tuning.last_cache = [0, 1 << 14, 1 << 30][rng.usize(..3)];
        Self(tuning)
    }

    /// Runs calls of stencils with these threads and sizes.
    pub fn install<T: Send>(&self, run: impl FnOnce() -> T + Send) -> T {
        thread_local! {
            // A pool of its own for each caller, so that no call is taken up while another waits.
            static POOLS: [ThreadPool; 2] = {
                THREADS.map(|count| ThreadPoolBuilder::new().num_threads(count).build().expect("threads start"))
            };
        }
        POOLS.with(|pools| {
            pools[usize::from(self.0.threads > 1)].install(|| {
                self.0.clone().force();
                run()
            })
        })
    }
}

/// Each optimisation is mostly on.
pub fn random_options(rng: &mut Rng) -> Options {
    let most_loop_cost = [4, 20, 160, 10_000][rng.usize(..4)];
    let mut mostly = || rng.u32(..4) > 0;
    Options {
        rename: mostly(),
        inline: mostly() && mostly(),
        peel_all: mostly() && mostly(),
        fuse: mostly(),
        share_branches: mostly(),
        tile: mostly(),
        march: mostly(),
        chain: mostly(),
        convoy: mostly(),
        search: mostly(),
        most_loop_cost,
        most_rows: if mostly() { 24 } else { 3 },
        fast_math: false,
        packing: Packing::Nowhere,
    }
}
