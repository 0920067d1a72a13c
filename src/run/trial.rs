//! Finds out by the clock whether half of a call's tiles should stream their outputs.
//!
//! Pattern: the call's fields fill between half and all of the last cache. Other cores, and other
//! guests of the machine, take an unknown and changing share of that, so the fields may not stay.
//! Rewrite: half the tiles stream, which leaves the rest more room. If all did, the call would wait for the
//! way to memory. Now and then some calls go the other way, and the faster way is kept. No bit depends on it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use stencil_core::ids::{BufferId, Id};

use super::kernel::Buffer;

/// The calls that each way is judged by.
const TIMED: usize = 3;
/// The calls that the caches need to settle after a change. Plain stores win their room back from other cores slowly.
const SETTLING_TO_STREAM: usize = 2;
const SETTLING_TO_STORE: usize = 30;
/// The clock does not see the next call look for streamed outputs in vain. So streaming must win by this much
/// for each part of the cache that is left for that call's other fields: by a tenth at most.
const HANDICAP: f32 = 0.2;
/// The share of the time that trials may waste.
const WASTE: f32 = 0.02;
/// The bounds on the calls between two trials.
const SHORTEST_REST: f32 = 128.0;
const LONGEST_REST: f32 = 1024.0;

pub(super) struct Trial {
    outputs: Vec<BufferId>,
    state: Mutex<State>,
}

struct State {
    streams: bool,
    /// What the seconds of a call that streams are multiplied by.
    weight: f32,
    /// The calls that are left before the next change or verdict.
    left: usize,
    /// The seconds of the latest calls.
    latest: [f32; TIMED],
    /// During a trial, those of the way that it challenges.
    to_beat: Option<f32>,
}

/// The buffers for each half of the tiles.
#[derive(Clone, Copy)]
pub(super) struct Stores<'a>([&'a [Buffer]; 2]);

impl<'a> Stores<'a> {
    pub(super) fn alike(buffers: &'a [Buffer]) -> Self {
        Self([buffers; 2])
    }

    pub(super) fn of_tile(self, number: i64) -> &'a [Buffer] {
        self.0[half_of(number)]
    }
}

/// Whole tiles go one way, as a core that reads ahead for plain stores slows streams nearby to half their speed.
/// In this sequence, Thue and Morse's, half the threads stream at a time, where they would all under odd and even.
fn half_of(tile: i64) -> usize {
    tile.count_ones() as usize % 2
}

impl Trial {
    /// For the outputs of a phase that may stream, if there are any and the call's `bytes` leave it in doubt.
    pub(super) fn of(outputs: Vec<BufferId>, bytes: i64, cache: i64) -> Option<Self> {
        (!outputs.is_empty() && bytes > cache / 2 && bytes <= cache)
            .then(|| Self { outputs, state: Mutex::new(State::new(bytes as f32 / cache as f32)) })
    }

    /// Runs the phase in the way whose turn it is. The list `spare` is overwritten.
    pub(super) fn time<T>(
        &self,
        buffers: &[Buffer],
        spare: &mut Vec<Buffer>,
        run: impl FnOnce(Stores<'_>) -> T,
    ) -> T {
        let (streams, began) = (self.state().streams, Instant::now());
        if streams {
            buffers.clone_into(spare);
            self.outputs.iter().for_each(|id| spare[id.index()].streams = true);
        }
        let outcome = run(Stores([if streams { spare } else { buffers }, buffers]));
        self.state().note(began.elapsed().as_secs_f32());
        outcome
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn new(fill: f32) -> Self {
        let weight = 1.0 + HANDICAP * (1.0 - fill);
        Self {
            streams: false,
            weight,
            left: calls_to_judge(false),
            latest: [0.0; TIMED],
            to_beat: None,
        }
    }

    fn note(&mut self, seconds: f32) {
        self.left -= 1;
        self.latest[self.left % TIMED] = seconds;
        if self.left > 0 {
            return;
        }
        self.latest.sort_by(f32::total_cmp);
        let median = self.latest[TIMED / 2] * if self.streams { self.weight } else { 1.0 };
        let Some(to_beat) = self.to_beat.take() else {
            (self.streams, self.to_beat) = (!self.streams, Some(median));
            self.left = calls_to_judge(self.streams);
            return;
        };
        // A change is put to the test again soon, in case it was noise.
        let wasted_calls = calls_to_judge(self.streams) as f32 * (median / to_beat - 1.0);
        self.left = (wasted_calls / WASTE).clamp(SHORTEST_REST, LONGEST_REST) as usize;
        self.streams ^= median >= to_beat;
    }
}

fn calls_to_judge(streams: bool) -> usize {
    TIMED + if streams { SETTLING_TO_STREAM } else { SETTLING_TO_STORE }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mean time of many calls, where a plain one takes 1.
    fn mean(state: &mut State, streaming: f32) -> f32 {
        let seconds = |_| {
            let seconds = if state.streams { streaming } else { 1.0 };
            state.note(seconds);
            seconds
        };
        (0..20_000).map(seconds).sum::<f32>() / 20_000.0
    }

    #[test]
    fn the_faster_way_is_kept_as_the_machine_changes() {
        let mut state = State::new(0.75);
        for streaming in [0.6, 2.0, 0.8, 1.1, 0.5] {
            let [changing, steady] =
                [(); 2].map(|()| mean(&mut state, streaming) / streaming.min(1.0));
            assert!(changing < 1.1 && steady < 1.04, "{streaming}");
        }
    }

    #[test]
    fn a_narrow_win_counts_only_in_a_cache_that_is_nearly_full() {
        let mean =
            |bytes| mean(&mut Trial::of(vec![BufferId(0)], bytes, 100).unwrap().state(), 0.95);
        assert!(mean(95) < 0.97 && mean(55) > 0.99);
    }

    #[test]
    fn half_the_threads_stream_at_a_time_and_each_for_half_its_tiles() {
        for threads in [2, 4, 6, 16] {
            let half = |thread: i64, step: i64| half_of(4 * thread + step) as i64;
            assert!(
                (0..threads).all(|thread| (0..4).map(|step| half(thread, step)).sum::<i64>() == 2)
            );
            assert!(
                (0..4).all(|step| (0..threads).map(|thread| half(thread, step)).sum::<i64>()
                    == threads / 2)
            );
        }
    }

    #[test]
    fn plain_stores_get_the_time_to_win_their_room_back() {
        let (mut state, mut warm, mut streamed) = (State::new(0.95), 0, 0);
        mean(&mut state, 0.5);
        for _ in 0..20_000 {
            warm = if state.streams { 0 } else { warm + 1 };
            streamed += usize::from(state.streams);
            state.note(if state.streams { 1.2 } else { (1.4 - 0.02 * warm as f32).max(1.0) });
        }
        assert!(streamed < 2000, "{streamed}");
    }

    #[test]
    fn one_slow_call_does_not_decide_a_trial() {
        for slow in 0..calls_to_judge(false) + calls_to_judge(true) {
            let mut state = State::new(0.75);
            for call in 0..calls_to_judge(false) + calls_to_judge(true) {
                let usual = if state.streams { 1.5 } else { 1.0 };
                state.note(if call == slow { 100.0 } else { usual });
            }
            assert!(!state.streams);
        }
    }
}
