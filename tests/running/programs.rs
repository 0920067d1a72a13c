//! Each mechanism of programs fires and declines, and gives the bits of the plain calls either way.

use std::mem::swap;

use stencil::__private::Tuning;
use stencil::prelude::*;

use crate::attribute::program;
use halve::*;

/// Joint stencils would take the place of several mechanisms here.
const USES_JOINTS: bool = false;

#[stencil]
fn smooth(u: &Field<f64>, out: &mut Field<f64>, rate: f64) {
    out = u + rate * (u[I + 1] + u[J - 1] + u[J + 1] + u[K - 1] - 4.0 * u);
}

#[stencil]
fn diffuse(u: &Field<f64>, out: &mut Field<f64>) {
    out = 0.2 * (u[J - 1] + u[J + 1] + u[K - 1] + u + u[K + 1]);
}

#[stencil]
fn scale(u: &Field<f64>, out: &mut Field<f64>) {
    out = 0.5 * u;
}

#[stencil]
fn copy(u: &Field<f64>, out: &mut Field<f64>) {
    out = u;
}

#[stencil]
fn grow(u: &mut Field<f64>, rate: f64) {
    u += rate * u;
}

#[stencil]
fn integrate(u: &mut Field<f64>) {
    for K in forward(1..) {
        u += 0.25 * u[K - 1];
    }
}

#[stencil]
fn norm(u: &Field<f64>) -> f64 {
    reduce::sum(u * u)
}

program!(
    a_producer_and_its_consumer_share_a_pass,
    |u, v| {
        smooth(u, v, 0.1)?;
        scale(v, u)?;
        Ok(0.0)
    },
    ["2 steps were tiled together", "smooth", "scale"]
);

program!(
    other_code_parts_them,
    |u, v| {
        smooth(u, v, 0.1)?;
        v[[3, 3, 3]] = 9.0;
        scale(v, u)?;
        Ok(0.0)
    },
    ["completed, as line", "is other code"]
);

program!(
    fields_in_a_fast_last_cache_are_not_tiled,
    |u, v| {
        smooth(u, v, 0.1)?;
        scale(v, u)?;
        Ok(0.0)
    },
    ["ran one by one", "fit in a fast cache"],
    [1 << 18, 1 << 22]
);

program!(
    small_fields_are_left_alone,
    |u, v| {
        smooth(u, v, 0.1)?;
        scale(v, u)?;
        Ok(0.0)
    },
    ["ran by itself", "too few points"],
    [1 << 18, 1 << 24]
);

program!(
    unless_some_are_work_fields,
    |u, v| {
        let mut work = u.zeros_like();
        smooth(u, &mut work, 0.1)?;
        scale(&work, v)?;
        Ok(0.0)
    },
    ["never reach memory"],
    [1 << 18, 1 << 24]
);

program!(
    a_dropped_field_is_freed_before_the_next_is_made,
    |u, v| {
        for _ in 0..2 {
            let mut work = u.zeros_like();
            smooth(u, &mut work, 0.1)?;
            scale(&work, v)?;
        }
        Ok(0.0)
    },
    ["makes a field, and the queue held a dropped one"]
);

#[stencil]
fn blur(u: &mut Field<f64>) {
    u = u[J - 1] + u[J + 1] + u[K - 1] + u[K + 1];
}

program!(
    an_update_in_place_keeps_its_window,
    |u, v| {
        smooth(u, v, 0.1)?;
        blur(v)?;
        Ok(0.0)
    },
    ["ran by itself, as it needs a whole temporary"]
);

program!(
    a_for_loop_is_tiled_in_time,
    |u, v| {
        for step in 0..4 {
            smooth(u, v, 0.01 * f64::from(step))?;
            swap(u, v);
        }
        Ok(0.0)
    },
    ["4 steps were tiled together", "1 along K, and share their prefetches"],
    [400_000; 2]
);

program!(
    so_is_one_whose_levels_are_paired,
    |u, v| {
        for _ in 0..3 {
            diffuse(u, v)?;
            swap(u, v);
        }
        Ok(0.0)
    },
    ["3 steps were tiled together", "share their prefetches"],
    [800_000; 2]
);

program!(
    so_is_a_while_loop_with_a_first_step_of_its_own,
    |u, v| {
        let mut step = 0;
        while step < 4 {
            if step == 0 {
                scale(u, v)?;
            } else {
                smooth(u, v, 0.1)?;
            }
            swap(u, v);
            step += 1;
        }
        Ok(0.0)
    },
    ["4 steps were tiled together", "scale", "smooth"]
);

program!(
    so_is_a_loop_with_a_solver_a_fill_and_a_source,
    |u, v| {
        let mut step = 0;
        loop {
            boundary::mirror(u, J)?;
            smooth::on([0..24, 0..96, 1..24]).run(u, v, 0.1)?;
            integrate(v)?;
            v.scatter_add(&[[5, 40, 5]], &[1.0])?;
            swap(u, v);
            step += 1;
            if step == 3 {
                break;
            }
        }
        Ok(0.0)
    },
    ["tiled together", "boundary fill", "smooth", "integrate", "scatter_add"],
    [800_000; 2]
);

program!(
    tiles_of_whole_columns_share_no_prefetches,
    |u, v| {
        smooth(u, v, 0.1)?;
        integrate(v)?;
        Ok(0.0)
    },
    ["2 steps were tiled together", "along J: smooth"],
    [800_000; 2]
);

program!(
    a_periodic_fill_ends_a_tile_in_time,
    |u, v| {
        for _ in 0..2 {
            boundary::periodic(u, IJK)?;
            smooth(u, v, 0.1)?;
            scale(v, u)?;
        }
        Ok(0.0)
    },
    ["boundary fill", "starts a pass over memory"]
);

program!(
    the_cache_ends_one_too,
    |u, v| {
        for _ in 0..40 {
            smooth(u, v, 0.1)?;
            swap(u, v);
        }
        Ok(0.0)
    },
    ["starts a pass over memory, as the cache is full"]
);

program!(
    a_work_field_never_reaches_memory,
    |u, v| {
        let mut work = u.zeros_like();
        scale::on([0..25, -1..97, -1..24]).run(u, &mut work)?;
        smooth(&work, v, 0.1)?;
        Ok(0.0)
    },
    ["2 calls from scale", "never reach memory"]
);

program!(
    unless_its_zeros_are_read,
    |u, v| {
        let mut work = u.zeros_like();
        scale(u, &mut work)?;
        smooth(&work, v, 0.1)?;
        Ok(0.0)
    },
    ["kept in memory", "read before it is written"]
);

program!(
    a_work_field_may_be_used_twice,
    |u, v| {
        let mut work = u.zeros_like();
        scale::on([0..25, -1..97, -1..24]).run(u, &mut work)?;
        smooth(&work, v, 0.1)?;
        scale(v, &mut work)?;
        scale(&work, v)?;
        Ok(0.0)
    },
    ["4 calls from scale", "never reach memory"]
);

program!(
    a_copy_from_a_work_field_goes,
    |u, v| {
        let mut work = u.zeros_like();
        smooth::on([0..24, 0..96, 2..24]).run(u, &mut work, 0.1)?;
        copy::on([0..24, 0..96, 2..24]).run(&work, v)?;
        Ok(0.0)
    },
    ["copy at line", "was left out"]
);

program!(
    and_so_does_a_copy_to_one,
    |u, v| {
        let mut work = u.zeros_like();
        copy::on([0..25, -1..97, -1..24]).run(u, &mut work)?;
        smooth(&work, v, 0.1)?;
        Ok(0.0)
    },
    ["copy at line", "was left out"]
);

program!(
    but_not_one_that_saves_old_values,
    |u, v| {
        let mut work = u.zeros_like();
        copy(u, &mut work)?;
        scale(v, u)?;
        scale(&work, v)?;
        Ok(0.0)
    },
    ["3 calls from copy"]
);

program!(
    nor_one_that_takes_only_a_part,
    |u, v| {
        let mut work = u.zeros_like();
        scale(u, &mut work)?;
        copy::on([0..24, 0..95, 0..24]).run(&work, v)?;
        Ok(0.0)
    },
    ["2 calls from scale"]
);

program!(
    a_rotation_and_a_match_are_passed_over,
    |u, v| {
        let (mut old, mut new) = (u, v);
        for step in 0..4 {
            match step % 3 {
                0 | 1 => smooth(old, new, 0.1)?,
                _ => scale(old, new)?,
            }
            (old, new) = (new, old);
        }
        Ok(0.0)
    },
    ["4 steps were tiled together"],
    [400_000; 2]
);

program!(
    so_are_lists_of_fields,
    |u, v| {
        let (mut tracers, mut rates) = ([u, v], [0.1, 0.2]);
        for (n, tracer) in tracers.iter_mut().enumerate() {
            rates[n] *= 2.0;
            grow(tracer, rates[n])?;
        }
        tracers.rotate_left(1);
        grow(tracers[0], rates[0])?;
        Ok(rates[1])
    },
    ["3 steps were tiled together"]
);

struct State<'a> {
    field: &'a mut Field<f64>,
}

program!(
    and_swaps_of_structs,
    |u, v| {
        let (mut old, mut new) = (State { field: u }, State { field: v });
        for _ in 0..4 {
            smooth(old.field, new.field, 0.1)?;
            swap(&mut old, &mut new);
        }
        Ok(0.0)
    },
    ["4 steps were tiled together"],
    [400_000; 2]
);

program!(
    an_iterator_that_runs_code_is_not,
    |u, v| {
        let mut both = [u, v];
        for field in both.iter_mut().filter(|field| field[[1, 1, 1]] != 0.0) {
            integrate(field)?;
        }
        Ok(0.0)
    },
    ["completed, as the scope"]
);

program!(
    a_reduction_joins_the_call_that_feeds_it,
    |u, v| {
        smooth(u, v, 0.1)?;
        let size = norm(v)?;
        Ok(size)
    },
    ["tiled together", "smooth", "norm"]
);

program!(
    so_does_one_that_is_returned,
    |u, v| {
        smooth(u, v, 0.1)?;
        norm(v)
    },
    ["tiled together", "smooth", "norm"]
);

program!(
    and_one_that_ends_a_loop,
    |u, v| {
        let mut size = f64::INFINITY;
        while size > 100.0 {
            scale(u, v)?;
            size = norm(v)?;
            swap(u, v);
        }
        Ok(size)
    },
    ["tiled together", "scale", "norm"]
);

mod mem {
    pub fn swap(u: &mut stencil::Field<f64>, v: &mut stencil::Field<f64>) {
        u[[1, 1, 1]] = v[[1, 1, 1]];
    }
}

program!(
    a_swap_of_the_users_own_is_other_code,
    |u, v| {
        smooth(u, v, 0.1)?;
        mem::swap(u, v);
        scale(u, v)?;
        Ok(0.0)
    },
    ["completed, as line", "is other code"]
);

/// Functions that hide a stencil and a fill from glob imports.
mod wrappers {
    use stencil::boundary::*;

    use super::*;

    fn mirror(u: &mut Field<f64>) -> Result<(), Error> {
        nearest(u, J)?;
        u[[1, -1, 1]] += u[[1, 0, 1]];
        Ok(())
    }

    fn scale(u: &Field<f64>, out: &mut Field<f64>) -> Result<(), Error> {
        super::scale(u, out)?;
        out[[1, 1, 1]] += u[[2, 2, 2]];
        Ok(())
    }

    program!(
        of_a_stencil_are_other_code,
        |u, v| {
            smooth(u, v, 0.1)?;
            scale(v, u)?;
            Ok(0.0)
        },
        ["completed, as line", "is other code"]
    );

    program!(
        and_of_a_fill,
        |u, v| {
            smooth(u, v, 0.1)?;
            mirror(v)?;
            Ok(0.0)
        },
        ["completed, as line", "is other code"]
    );
}

mod halve {
    use stencil::prelude::*;

    #[stencil]
    pub fn halve(u: &mut Field<f64>) {
        u *= 0.5;
    }
}

program!(
    so_is_a_stencil_whose_type_a_module_hides,
    |u, v| {
        smooth(u, v, 0.1)?;
        halve(v)?;
        Ok(0.0)
    },
    ["completed, as line", "is other code"]
);

/// Looks at its field when it is dropped.
struct Watched<'a>(&'a mut Field<f64>);

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        self.0[[1, 1, 1]] = self.0[[2, 2, 2]];
    }
}

program!(
    so_is_a_destructor_that_none_sets_off,
    |u, v| {
        let mut watched = Some(Watched(v));
        let Some(Watched(out)) = &mut watched else { return Ok(0.0) };
        smooth(u, out, 0.1)?;
        watched = None;
        Ok(f64::from(watched.is_some()))
    },
    ["completed, as line", "is other code"]
);

fn apply<T>(
    step: impl Fn(&FieldRef<f64>, &mut FieldRef<f64>) -> Result<(), Error>,
    u: &Field<f64>,
    out: &mut Field<f64>,
    _: &[T],
) -> Result<(), Error> {
    step(u, out)
}

program!(
    types_may_be_inferred_late,
    |u, v| {
        let (mut notes, rate) = (Vec::new(), 0.125_f32.into());
        while notes.len() < 2 {
            apply(scale, u, v, &notes)?;
            smooth(v, u, rate)?;
            smooth(u, v, rate)?;
            notes.push(String::new());
        }
        Ok(0.0)
    },
    ["2 steps were tiled together"]
);

program!(
    a_reduction_with_nothing_queued_runs_by_itself,
    |u, v| {
        let size = norm(u)?;
        scale(u, v)?;
        Ok(size)
    },
    ["ran by itself, as it returns a value"]
);

program!(
    a_refusal_finds_the_earlier_calls_done,
    |u, v| {
        smooth(u, v, 0.1)?;
        scale(v, u)?;
        smooth::on([0..25, 0..96, 0..24]).run(u, v, 0.1)?;
        Ok(0.0)
    },
    ["2 steps were tiled together"]
);

/// Programs whose work field is read in the sweep that writes it.
macro_rules! swept {
    ($($name:ident: $direction:ident, $axes:ty, |$u:ident, $w:ident, $out:ident| $level:block, $phrase:literal;)*) => {$(
        mod $name {
            use super::*;

            #[stencil]
            fn sweep($u: &Field<f64>, $w: &mut Field<f64, $axes>, $out: &mut Field<f64>) {
                for K in $direction(..) $level
            }

            #[stencil]
            fn add(work: &Field<f64, $axes>, out: &mut Field<f64>) {
                out += work;
            }

            program!(
                is_right,
                |u, v| {
                    let like = Field::<f64, $axes>::zeros(std::array::from_fn(|axis| u.shape()[axis]), Default::default());
                    let mut work = like.zeros_like();
                    sweep(u, &mut work, v)?;
                    add(&work, v)?;
                    Ok(0.0)
                },
                [$phrase]
            );
        }
    )*};
}

swept! {
    a_level_ahead_is_not_yet_written: forward, IJK,
        |u, w, out| { w = u; if K < K.len() - 1 { out = w[K + 1]; } }, "read before it is written";
    nor_is_it_backwards: backward, IJK,
        |u, w, out| { w = u; if K > 0 { out = w[K - 1]; } }, "read before it is written";
    nor_is_a_plane_that_the_last_level_writes: forward, IJ,
        |u, w, out| { if K == K.len() - 1 { w = u; } out = w; }, "read before it is written";
    a_level_behind_is_written: forward, IJK,
        |u, w, out| { w = u; if K > 0 { out = w[K - 1]; } }, "never reach memory";
}

#[stencil]
fn read_ahead(u: &Field<f64>, work: &mut Field<f64>, out: &mut Field<f64>) {
    for K in forward(..) {
        work = u;
        if K < K.len() - 1 {
            out = work[K + 1];
        }
    }
}

program!(
    a_copy_stays_if_a_sweep_reads_the_zeros_of_its_source,
    |u, v| {
        let mut target = u.clone();
        {
            let mut work = u.zeros_like();
            read_ahead(u, &mut work, v)?;
            copy(&work, &mut target)?;
        }
        norm(&target)
    },
    ["read before it is written"]
);

#[allow(non_snake_case, unused_variables, clippy::match_single_binding)]
mod a_name_in_capitals {
    use super::*;

    program!(
        may_take_a_value_and_drop_it,
        |u, v| {
            let watched = Watched(v);
            smooth(u, watched.0, 0.1)?;
            match watched {
                Taken => {}
            }
            Ok(0.0)
        },
        ["completed, as line", "is other code"]
    );
}

struct Settings {
    name: String,
    steps: usize,
    rate: f64,
}

program!(
    a_value_may_be_partly_moved,
    |u, v| {
        let settings = Settings { name: "run".into(), steps: 2, rate: 0.1 };
        let name = settings.name;
        for _ in 0..settings.steps {
            smooth(u, v, settings.rate)?;
            swap(u, v);
        }
        Ok(name.len() as f64)
    },
    ["2 steps were tiled together"]
);

program!(
    the_report_tells_why_nothing_was_queued,
    |u, v| {
        scale(u, v).unwrap();
        Ok(0.0)
    },
    ["no call was queued", "`name(..)?`"]
);

#[stencil::program]
fn between_walls(u: &mut Field<f64>, v: &mut Field<f64>, steps: usize) -> Result<(), Error> {
    for _ in 0..steps {
        boundary::mirror(u, IJK)?;
        diffuse(u, v)?;
        swap(u, v);
    }
    Ok(())
}

/// The report and the result, on a machine with a far last cache that the fields outgrow.
fn run_beyond_the_cache(
    program: impl Fn(&mut Field<f64>, &mut Field<f64>, usize) -> Result<(), Error>,
    shape: [usize; 3],
    steps: usize,
    core_cache: i64,
) -> (String, Field<f64>) {
    let tuning = Tuning::for_threads(rayon::current_num_threads());
    Tuning { core_cache, last_cache: 0, is_last_cache_near: false, ..tuning }.force();
    let mut u = Field::from_fn(shape, [1; 3], |[i, j, k]| ((i + j * k) % 7) as f64);
    let mut v = u.zeros_like();
    let (outcome, report) = stencil::explain(|| program(&mut u, &mut v, steps));
    outcome.unwrap();
    (report, u)
}

#[test]
fn a_loop_with_walls_is_tiled_only_where_that_moves_less_memory() {
    let [(plain, expected), (deep, tiled), (shallow, untiled)] = [1 << 30, 5 << 20, 200_000]
        .map(|cache| run_beyond_the_cache(between_walls, [512, 48, 32], 6, cache));
    assert!(!plain.contains("tiled together"), "{plain}");
    assert!(deep.contains("36 steps were tiled together"), "{deep}");
    assert!(deep.contains("share their prefetches"), "{deep}");
    assert!(shallow.contains("as tiles would save no memory traffic"), "{shallow}");
    assert!(tiled == expected && untiled == expected);
}

#[test]
fn walls_shift_no_tile_further_and_passes_have_equal_lengths() {
    // A step shifts tiles by one point, so a pass has room for 32, of six units each.
    for (steps, passes) in [(32, "192 steps were tiled"), (34, "102 steps were tiled")] {
        let [(_, expected), (report, tiled)] = [1 << 30, 2 << 20]
            .map(|cache| run_beyond_the_cache(between_walls, [8, 144, 240], steps, cache));
        let mut groups = report.lines().filter(|line| line.contains("tiled together")).peekable();
        assert!(groups.peek().is_some() && groups.all(|line| line.starts_with(passes)), "{report}");
        assert!(tiled == expected);
    }
}

#[stencil::program]
fn with_sponge(u: &mut Field<f64>, v: &mut Field<f64>, steps: usize) -> Result<(), Error> {
    for _ in 0..steps {
        diffuse(u, v)?;
        grow::on([0..2, 0..200, 0..12]).run(v, -0.5)?;
        swap(u, v);
    }
    Ok(())
}

#[test]
fn a_narrow_strip_does_not_make_tiles_longer() {
    let [(_, expected), (report, tiled)] =
        [1 << 30, 2 << 20].map(|cache| run_beyond_the_cache(with_sponge, [512, 200, 12], 4, cache));
    assert!(report.contains("8 steps were tiled together"), "{report}");
    assert!(tiled == expected);
}

#[test]
fn tiles_that_outgrow_a_cores_cache_keep_their_own_prefetches() {
    let (core_cache, last_cache) = (1 << 19, 8 << 20);
    Tuning { core_cache, last_cache, is_last_cache_near: true, ..Tuning::for_threads(1) }.force();
    let mut u = Field::<f64>::zeros([512, 48, 32], [1; 3]);
    let mut v = u.clone();
    let (outcome, report) = stencil::explain(|| between_walls(&mut u, &mut v, 6));
    outcome.unwrap();
    assert!(report.contains("tiled together") && !report.contains("prefetches"), "{report}");
}
