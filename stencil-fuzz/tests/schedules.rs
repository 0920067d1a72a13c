//! What the run time decides for a call: its tiles, its threads and its stores.
//!
//! The stages only note what they are given. These tests are here as they need the compiler too.

use std::collections::BTreeMap;
use std::sync::Mutex;

use stencil::__private::kernel::{Call, Piece, Source};
use stencil::__private::{Arguments, Tuning, run_with};
use stencil::RawField;
use stencil_core::front::lower_source;
use stencil_core::geometry::{Axis, Block, PointSet};
use stencil_core::{Options, compile};

const MEBIBYTE: i64 = 1 << 20;

/// One call of a stage.
struct Run {
    block: Block,
    /// The points that its kernel takes as one row.
    row: i64,
    streams: bool,
    is_braided: bool,
    prefetches: bool,
    source: Source,
    is_braked: bool,
}

fn machine(threads: usize) -> Tuning {
    Tuning {
        core_cache: MEBIBYTE,
        last_cache: 16 * MEBIBYTE,
        is_last_cache_near: false,
        may_braid: true,
        ..Tuning::for_threads(threads)
    }
}

fn runs(body: &str, shape: [usize; 3], tuning: &Tuning) -> Vec<Run> {
    runs_with_halo(body, shape, 1, tuning)
}

fn runs_with_halo(body: &str, shape: [usize; 3], halo: usize, tuning: &Tuning) -> Vec<Run> {
    runs_of_calls(body, shape, halo, tuning, 1)
}

/// Besides `u` and `out`, the body may have the inputs `u1`, `u2` and so on.
fn runs_of_calls(
    body: &str,
    shape: [usize; 3],
    halo: usize,
    tuning: &Tuning,
    calls: usize,
) -> Vec<Run> {
    let further = (1..).take_while(|number| body.contains(&format!("u{number}")));
    let further = Vec::from_iter(further.map(|number| format!(", u{number}: &Field<f64>")));
    let parameters = format!("u: &Field<f64>, out: &mut Field<f64>{}", further.concat());
    let source = format!("#[stencil] fn test({parameters}) {{ {body} }}");
    let table = compile(lower_source(&source).unwrap(), &Options::default()).table;
    let out = table.schedule.buffers.values().position(|buffer| buffer.name == "out").unwrap();
    let points = shape.iter().map(|len| len + 2 * halo).product();
    let mut memory = Vec::from_iter((0..2 + further.len()).map(|_| vec![0.0_f64; points]));
    let fields = memory.iter_mut().map(|values| {
        RawField::dense(values.as_mut_ptr().cast(), size_of::<f64>(), &[0, 1, 2], shape, [halo; 3])
    });
    let arguments = Arguments {
        domain: None,
        fields: &Vec::from_iter(fields),
        scalars: &[],
        tables: &[],
        message: |_, _| None,
        results: &mut [],
    };
    let runs = Mutex::new(Vec::new());
    let note = |_, call: Call<'_>, piece: &Piece| {
        // SAFETY: the table has this buffer.
        let streams = unsafe { call.buffer(out) }.streams();
        runs.lock().unwrap().push(Run {
            block: piece.block,
            row: piece.rows()[Axis::I].len(),
            streams,
            is_braided: piece.is_braided(),
            prefetches: piece.prefetches(),
            source: piece.source(),
            is_braked: piece.is_braked(),
        });
        None
    };
    // SAFETY: the fields are ours and have the stencil's types, and the stages touch nothing.
    unsafe { run_with(&table, &[], arguments, tuning, &note, calls) }.unwrap();
    runs.into_inner().unwrap()
}

fn longest(runs: &[Run], axis: Axis) -> i64 {
    runs.iter().map(|run| run.block[axis].len()).max().unwrap()
}

#[test]
fn every_thread_gets_a_tile() {
    for shape in [[500, 500, 79], [4096, 4096, 1], [16, 16, 100_000]] {
        let tiles = runs("out = u[I + 1] + u[J + 1];", shape, &machine(64));
        assert!(tiles.len() >= 64, "{} tiles of {shape:?}", tiles.len());
        let points: i64 = tiles.iter().map(|tile| tile.block.len()).sum();
        assert_eq!(points as usize, shape.iter().product());
    }
}

#[test]
fn a_small_domain_is_one_tile() {
    assert_eq!(runs("out = u[I + 1] + u[J + 1];", [8; 3], &machine(64)).len(), 1);
}

/// The levels of each task, from the lowest up.
fn depths(body: &str, shape: [usize; 3]) -> Vec<i64> {
    let tasks = runs(body, shape, &Tuning { last_cache: 1 << 40, ..machine(2) });
    let levels = tasks.iter().map(|task| (task.block[Axis::K].start, task.block[Axis::K].len()));
    BTreeMap::from_iter(levels).into_values().collect()
}

#[test]
fn the_ends_of_a_threads_share_are_tasks_that_fit_its_cache() {
    let share = [3, 3, 14, 20, 20, 14, 3, 3];
    assert_eq!(depths("out = u;", [128, 64, 160]), [share, share].concat());
}

#[test]
fn the_tiles_between_rims_turn_only_if_the_last_cache_is_crowded() {
    // With one thread in the pool, the tasks run in the order of their turns.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let turns = |last_cache| {
        let tuning = Tuning { last_cache, is_last_cache_near: true, ..machine(2) };
        let runs = pool.install(|| runs_of_calls("out += u;", [128, 64, 160], 0, &tuning, 2));
        let starts = runs.iter().map(|run| run.block[Axis::K].start);
        let order = Vec::from_iter(starts.filter(|start| [0, 20, 40, 77].contains(start)));
        assert_eq!([order[0], order[3]], [order[7], order[4]]);
        order[1..3] != order[5..7]
    };
    assert_eq!([1 << 40, 24 * MEBIBYTE].map(turns), [false, true]);
}

#[test]
fn no_rims_are_cut_from_what_is_cached_far_too_large_or_overlapping() {
    assert_eq!(depths("out = u;", [128, 64, 40]), [5; 8]);
    assert_eq!(depths("out = u;", [128, 64, 800]), [100; 8]);
    assert_eq!(depths("out = u[K + 1] + u[J + 1] + u[J - 1];", [128, 64, 160]), [20; 8]);
}

#[test]
fn rims_leave_no_point_out_and_repeat_none() {
    let (mut rng, mut with_rims) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..300 {
        let shape = [8, rng.usize(1..40), [1, rng.usize(1..60)][rng.usize(..2)]];
        let (threads, core_cache) = (rng.usize(2..5), 1 << rng.u32(8..15));
        let near = Tuning { is_last_cache_near: true, least_parallel_work: 1, ..machine(threads) };
        let without = runs("out = u[I + 1];", shape, &near);
        let tasks = runs("out = u[I + 1];", shape, &Tuning { core_cache, ..near });
        let all = tasks.iter().fold(PointSet::default(), |all, task| {
            assert!(all.intersect(&task.block.into()).is_empty(), "{shape:?}");
            all.union(&task.block.into())
        });
        assert_eq!(all.hull().len() as usize, shape.iter().product());
        assert_eq!(tasks.iter().map(|task| task.block.len()).sum::<i64>(), all.hull().len());
        with_rims += usize::from(tasks.len() > without.len());
    }
    assert!(with_rims > 20, "{with_rims}");
}

#[test]
fn the_planes_that_a_tile_reads_again_fit_the_cache() {
    let tiles = runs("out = u[K - 1] + u + u[K + 1];", [512, 512, 8], &machine(1));
    assert_eq!(longest(&tiles, Axis::I), 512);
    assert!(3 * 512 * longest(&tiles, Axis::J) * 8 <= MEBIBYTE);
}

#[test]
fn a_wide_star_gets_few_rows_rather_than_spill() {
    let star = "out = u[J - 4] + u[J + 4] + u[K - 4] + u[K + 4];";
    assert_eq!(longest(&runs_with_halo(star, [800, 64, 9], 4, &machine(1)), Axis::J), 16);
}

#[test]
fn a_pair_that_spills_into_a_near_cache_anyway_gets_tall_tiles() {
    let rows = |len, last_cache| {
        let star = "out = u[J + 4] + u[J - 4]; for n in -4..=4 { out += u[K + n]; }";
        let tuning = Tuning { is_last_cache_near: true, last_cache, ..machine(1) };
        longest(&runs_with_halo(star, [len, 256, 9], 4, &tuning), Axis::J)
    };
    assert_eq!(rows(512, 32 * MEBIBYTE), 128);
    assert_eq!([rows(256, 32 * MEBIBYTE), rows(512, 2 * MEBIBYTE)], [32; 2]);
}

#[test]
fn a_tile_that_reads_nothing_again_is_not_cut_for_the_cache() {
    assert_eq!(runs("out = u[I + 1];", [512, 512, 8], &machine(1)).len(), 1);
}

#[test]
fn a_sweep_is_cut_into_strips_of_whole_columns() {
    let strips = runs("for K in forward(..) { out = out[K - 1] + u; }", [256; 3], &machine(4));
    assert!(strips.len() >= 4 && strips.iter().all(|strip| strip.block[Axis::K].len() == 256));
}

fn row_of_a_solver(is_last_cache_near: bool) -> i64 {
    let solver = "for K in forward(1..) { out = out[K - 1] + u; }
                  for K in backward(..-1) { out += out[K + 1]; }";
    longest(&runs(solver, [1024, 2, 200], &Tuning { is_last_cache_near, ..machine(1) }), Axis::I)
}

#[test]
fn rows_are_cut_until_a_solver_finds_its_columns_again() {
    assert!(row_of_a_solver(false) * 200 * 8 <= MEBIBYTE);
}

#[test]
fn rows_are_not_cut_if_the_last_cache_is_near() {
    assert_eq!(row_of_a_solver(true), 1024);
}

#[test]
fn sections_that_follow_each_other_run_once_for_a_tile() {
    let sweep = "for K in forward(..) { if K == 0 { out = u; } else { out = out[K - 1] + u; } }";
    let levels: Vec<_> =
        runs(sweep, [8; 3], &machine(1)).iter().map(|run| run.block[Axis::K].len()).collect();
    assert_eq!(levels, [1, 7]);
}

#[test]
fn loops_on_the_same_levels_of_a_sweep_take_turns() {
    let sweep = "for K in forward(1..) { let t = u.tanh(); out = out[K - 1] + t * t[I + 1]; }";
    assert_eq!(longest(&runs(sweep, [8; 3], &machine(1)), Axis::K), 1);
}

#[test]
fn stores_stream_beyond_the_last_cache() {
    assert!(runs("out = u[I + 1];", [256; 3], &machine(1)).iter().all(|run| run.streams));
}

#[test]
fn stores_do_not_stream_if_they_fit_or_are_read() {
    for (body, shape) in [("out = u[I + 1];", [32; 3]), ("out += u[I + 1];", [256; 3])] {
        assert!(!runs(body, shape, &machine(1)).iter().any(|run| run.streams), "{body}");
    }
}

/// The last of so many calls is in the first trial of streaming.
const CALLS_INTO_TRIAL: usize = 35;

#[test]
fn calls_that_nearly_fill_the_last_cache_try_streaming_half_their_tiles() {
    let runs = runs_of_calls("out = u[I + 1];", [96; 3], 1, &machine(2), CALLS_INTO_TRIAL);
    let streamed = |runs: &[Run]| runs.iter().filter(|run| run.streams).count();
    let tiles = runs.len() / CALLS_INTO_TRIAL;
    assert_eq!(streamed(&runs[..tiles]), 0);
    assert_eq!(2 * streamed(&runs[runs.len() - tiles..]), tiles);
}

#[test]
fn small_calls_and_updates_never_try_streaming() {
    for (body, shape) in [("out = u[I + 1];", [64; 3]), ("out += u[I + 1];", [96; 3])] {
        let runs = runs_of_calls(body, shape, 1, &machine(1), CALLS_INTO_TRIAL);
        assert!(!runs.iter().any(|run| run.streams), "{body}");
    }
}

#[test]
fn long_stretches_beyond_the_last_cache_are_braided() {
    for shape in [[512, 512, 8], [20_000, 100, 1]] {
        assert!(runs("out = u[I + 1];", shape, &machine(1)).iter().all(|run| run.is_braided));
    }
}

#[test]
fn what_is_cached_or_in_short_stretches_is_not_braided() {
    let other = Tuning { may_braid: false, ..machine(1) };
    for (shape, tuning) in
        [([512, 512, 1], machine(1)), ([512, 4, 1024], machine(1)), ([512, 512, 8], other)]
    {
        assert!(!runs("out = u[I + 1];", shape, &tuning).iter().any(|run| run.is_braided));
    }
}

#[test]
fn only_light_loops_over_long_stretches_leave_prefetching_to_amd_cores() {
    let prefetches = |body, shape, is_last_cache_near| {
        let runs =
            runs(body, shape, &Tuning { is_last_cache_near, may_braid: false, ..machine(1) });
        runs.iter().any(|run| run.prefetches)
    };
    assert!(!prefetches("out += 2.0 * u;", [512, 512, 2], true));
    assert!(!prefetches("out += 2.0 * u;", [128, 128, 80], true));
    assert!(prefetches("out += 2.0 * u;", [512, 512, 2], false));
    assert!(prefetches("out += 2.0 * u;", [512, 4, 256], true));
    assert!(prefetches("out = u.exp();", [512, 512, 2], true));
    assert!(prefetches("out = u[K + 1] - u;", [512, 512, 2], true));
}

#[test]
fn only_amd_cores_prefetch_by_the_source_of_their_rows() {
    let source = |shape, is_last_cache_near| {
        let tuning = Tuning { is_last_cache_near, may_braid: false, ..machine(1) };
        runs("out = u[K + 1] - u;", shape, &tuning)[0].source
    };
    assert_eq!(source([512, 512, 8], true), Source::Memory);
    assert_eq!(source([512, 512, 2], true), Source::LastCache);
    assert_eq!(source([512, 512, 8], false), Source::Unknown);
}

/// Whether each of the first two calls has a brake.
fn brakes(body: &str, shape: [usize; 3], is_last_cache_near: bool) -> [bool; 2] {
    let tuning = Tuning { is_last_cache_near, may_braid: false, ..machine(1) };
    let runs = runs_of_calls(body, shape, 1, &tuning, 2);
    [runs[0].is_braked, runs[runs.len() - 1].is_braked]
}

const FOUR_INPUTS: &str = "out = u[K + 1] + u1 + u2 + u3;";

#[test]
fn many_fields_from_memory_try_a_brake() {
    assert_eq!(brakes(FOUR_INPUTS, [512, 512, 4], true), [false, true]);
}

#[test]
fn few_fields_cached_ones_and_other_cores_than_amds_try_no_brake() {
    assert_eq!(brakes("out = u[K + 1] + u1 + u2;", [512, 512, 4], true), [false; 2]);
    assert_eq!(brakes(FOUR_INPUTS, [512, 64, 4], true), [false; 2]);
    assert_eq!(brakes(FOUR_INPUTS, [512, 512, 4], false), [false; 2]);
}

/// The lengths of the first two runs after the one that clears the sum.
fn first_rows(body: &str) -> Vec<i64> {
    let runs = runs(&format!("{body} out = u / reduce::sum_over(J, t);"), [100, 4, 1], &machine(1));
    runs.iter().map(|run| run.block[Axis::I].len()).skip(1).take(2).collect()
}

#[test]
fn a_narrow_gap_in_a_temporary_is_computed() {
    assert_eq!(first_rows("let mut t = u.exp(); if I == 50 { t = 0.0; }"), [100, 1]);
}

#[test]
fn a_wide_gap_or_one_that_could_fault_is_skipped() {
    assert_eq!(first_rows("let mut t = u.exp(); if I >= 10 && I < 90 { t = 0.0; }"), [10, 10]);
    assert_eq!(first_rows("let mut t = u[K.at(u as i32)]; if I == 50 { t = 0.0; }"), [50, 49]);
}

#[test]
fn fields_that_fit_the_cores_caches_get_one_tile_for_each() {
    let tuning = Tuning { least_parallel_work: 1, ..machine(2) };
    let tiles = |levels| runs("out = u[J + 1];", [128, 128, levels], &tuning).len();
    assert_eq!([tiles(8), tiles(32)], [2, 8 + 8], "four tiles and four slices of rims each");
}

#[test]
fn long_rows_stay_whole_unless_planes_are_read_again() {
    let row = |body| longest(&runs(body, [6000, 4, 4], &machine(1)), Axis::I);
    assert_eq!([row("out = u[J + 1];"), row("out = u[K + 1] - u;")], [6000, 2048]);
    let amd = Tuning { is_last_cache_near: true, ..machine(1) };
    let row = |body| longest(&runs(body, [6000, 4, 4], &amd), Axis::I);
    assert_eq!([row("out = 2.0 * u;"), row("out = u[J + 1];")], [6000, 2048]);
}

fn row_without_gaps(body: &str) -> i64 {
    runs_with_halo(body, [8, 6, 4], 0, &machine(1))[0].row
}

#[test]
fn rows_that_follow_each_other_are_joined() {
    assert_eq!(row_without_gaps("out = 2.0 * u;"), 8 * 6 * 4);
    assert_eq!(row_without_gaps("out = K as f64 * u;"), 8 * 6);
}

#[test]
fn rows_stay_apart_across_a_halo_or_if_they_ask_their_position() {
    assert_eq!(runs("out = 2.0 * u;", [8, 6, 4], &machine(1))[0].row, 8);
    assert_eq!(row_without_gaps("out = J as f64 * u;"), 8);
}

const IN_PLACE: &str = "out = out[I - 1] + out[J - 1] + out[J + 1] + out[K - 1] + out[K + 1];";

/// Whether the runs take single levels, so that the two passes can take turns.
fn has_window(body: &str, shape: [usize; 3]) -> bool {
    let runs = runs(body, shape, &machine(2));
    runs.iter().filter(|run| run.block[Axis::K].len() == 1).count() >= 2 * shape[2]
}

#[test]
fn an_update_in_place_follows_in_a_window() {
    assert!(has_window(IN_PLACE, [256, 256, 40]));
    assert!(has_window("let d = out[J + 1] - out[K - 1]; out += u * d * d;", [256, 256, 40]));
}

#[test]
fn no_window_serves_what_is_cached_or_can_fault() {
    assert!(!has_window(IN_PLACE, [32, 32, 40]));
    assert!(!has_window(&format!("{IN_PLACE} assert!(out < 1.0);"), [256, 256, 40]));
}

#[test]
fn no_window_repeats_what_is_hoisted() {
    let body = "out = (out[I + 1] + out[J + 1] + out[K - 1]) * ((I * J) as f64).exp().tanh();";
    assert!(!has_window(body, [256, 256, 40]));
}
