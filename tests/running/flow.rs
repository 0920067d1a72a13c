//! What a program's graph finds: runs through loops, branches and swaps, and constant arguments.

use std::mem::swap;

use stencil::prelude::*;

use crate::attribute::{program, program_without};

const USES_JOINTS: bool = true;

#[stencil]
fn scale(u: &Field<f64>, out: &mut Field<f64>, by: f64) {
    out = by * u;
}

#[stencil]
fn relax(u: &Field<f64>, guess: &mut Field<f64>) {
    guess += 0.3 * (u - guess * guess);
}

#[stencil]
fn average(u: &Field<f64>, out: &mut Field<f64>) {
    out = 0.4 * u + 0.6 * u[J + 1];
}

#[stencil]
fn differentiate(u: &Field<f64>, out: &mut Field<f64>, order: i32, rate: f64) {
    if order == 1 {
        out = rate * (u[J + 1] - u);
    } else {
        let slope = u[J + 1] - u;
        out = rate * (slope - slope[J - 1]);
    }
}

#[stencil]
fn raise(u: &Field<f64>, out: &mut Field<f64>, power: i32) {
    out = u.powi(power);
}

#[stencil]
fn damp<T: Real>(u: &Field<T>, out: &mut Field<T>, rate: T, is_on: bool) {
    if is_on && rate > 0.0 {
        out = u - rate * u[J + 1];
    }
}

program!(
    a_short_loop_is_unrolled,
    |u, v| {
        let mut guess = u.zeros_like();
        scale(u, &mut guess, 0.5)?;
        for _ in 0..3 {
            relax(u, &mut guess)?;
        }
        scale(&guess, v, 2.0)?;
        Ok(0.0)
    },
    ["5 calls from scale", "ran as one stencil"]
);

program!(
    also_as_a_while,
    |u, v| {
        let mut guess = u.zeros_like();
        let mut left = 6;
        scale(u, &mut guess, 0.5)?;
        while left > 0 {
            left -= 2;
            if left == 2 {
                continue;
            }
            relax(u, &mut guess)?;
        }
        scale(&guess, v, 2.0)?;
        Ok(0.0)
    },
    ["4 calls from scale", "ran as one stencil"]
);

program!(
    also_as_a_loop_with_another_inside,
    |u, v| {
        let mut guess = u.zeros_like();
        let mut round = 1;
        scale(u, &mut guess, 0.5)?;
        'rounds: loop {
            for _ in (1..=round).rev() {
                relax(u, &mut guess)?;
            }
            if round == 3 {
                break 'rounds;
            }
            round += 1;
        }
        scale(&guess, v, 2.0)?;
        Ok(0.0)
    },
    ["8 calls from scale", "ran as one stencil"]
);

program_without!(
    a_long_loop_is_not,
    |u, v| {
        let mut guess = u.zeros_like();
        scale(u, &mut guess, 0.5)?;
        for _ in 0..17 {
            relax(u, &mut guess)?;
        }
        scale(&guess, v, 2.0)?;
        Ok(0.0)
    },
    "one stencil"
);

program_without!(
    nor_one_whose_counter_moves_under_a_branch,
    |u, v| {
        let mut guess = u.zeros_like();
        let mut count = 0;
        scale(u, &mut guess, 0.5)?;
        while count < 2 {
            relax(u, &mut guess)?;
            if u.halo()[0] == 1 {
                count += 1;
            }
        }
        scale(&guess, v, 2.0)?;
        Ok(0.0)
    },
    "one stencil"
);

#[stencil]
fn limit(work: &mut Field<f64>, out: &mut Field<f64>) {
    work = work.min(0.5);
    out = 2.0 * work;
}

#[stencil]
fn saturate(u: &Field<f64>, guess: &mut Field<f64>) {
    guess = (guess.exp() + u.sin()).tanh();
}

program!(
    iterations_that_pass_nothing_on_stay_apart,
    |u, v| {
        let mut work = u.zeros_like();
        for _ in 0..3 {
            boundary::periodic(u, J)?;
            average(u, &mut work)?;
            limit(&mut work, v)?;
            swap(u, v);
        }
        Ok(0.0)
    },
    ["2 calls from average", "ran as one stencil", "3 times"]
);

program!(
    one_iteration_stands_in_for_a_run_that_is_too_long,
    |u, v| {
        let mut work = u.zeros_like();
        scale(u, &mut work, 0.5)?;
        limit(&mut work, v)?;
        for _ in 0..12 {
            average(u, &mut work)?;
            relax(u, &mut work)?;
            limit(&mut work, v)?;
            swap(u, v);
        }
        Ok(0.0)
    },
    ["3 calls from average", "ran as one stencil", "12 times"]
);

program!(
    much_arithmetic_is_not_unrolled,
    |u, v| {
        let mut guess = u.zeros_like();
        scale(u, &mut guess, 0.5)?;
        for _ in 0..4 {
            saturate(u, &mut guess)?;
        }
        scale(&guess, v, 2.0)?;
        Ok(0.0)
    },
    ["not compiled as one stencil", "compute too much"]
);

program_without!(
    a_path_that_leaves_early_is_not_reported,
    |u, v| {
        let mut work = u.zeros_like();
        scale(u, &mut work, 0.5)?;
        relax(u, &mut work)?;
        if u.halo()[0] == 0 {
            return Ok(1.0);
        }
        scale(&work, v, 2.0)?;
        Ok(0.0)
    },
    "not compiled"
);

program!(
    a_swap_is_a_renaming,
    |u, v| {
        let mut old = u.zeros_like();
        let mut new = u.zeros_like();
        scale::on([0..24, 0..97, 0..24]).run(u, &mut old, 0.5)?;
        for pass in 0..3 {
            average::on([0..24, 0..96 - pass, 0..24]).run(&old, &mut new)?;
            swap(&mut old, &mut new);
        }
        scale::on([0..24, 0..94, 0..24]).run(&old, v, 2.0)?;
        Ok(0.0)
    },
    ["5 calls from scale", "ran as one stencil"]
);

program!(
    and_so_is_a_rotation,
    |u, v| {
        let (mut a, mut b, mut c) = (u.zeros_like(), u.zeros_like(), u.zeros_like());
        scale(u, &mut a, 0.5)?;
        for _ in 0..4 {
            scale(&a, &mut b, 0.3)?;
            (a, b, c) = (b, c, a);
        }
        scale(&a, v, 2.0)?;
        Ok(0.0)
    },
    ["6 calls from scale", "ran as one stencil"]
);

program!(
    but_what_an_earlier_pass_left_is_not_recomputed,
    |u, v| {
        let mut old = u.zeros_like();
        let mut new = u.zeros_like();
        scale::on([0..24, 0..97, 0..24]).run(u, &mut old, 0.5)?;
        for pass in 0..2 {
            average::on([0..24, 0..96 - pass, 0..24]).run(&old, &mut new)?;
            swap(&mut old, &mut new);
        }
        scale(&old, v, 2.0)?;
        Ok(0.0)
    },
    ["did not run as one stencil", "beyond the domain"]
);

program_without!(
    a_field_that_is_swapped_out_is_no_work_field,
    |u, v| {
        let mut work = u.zeros_like();
        scale(u, &mut work, 0.5)?;
        scale(&work, v, 0.3)?;
        swap(u, &mut work);
        Ok(0.0)
    },
    "one stencil"
);

/// Ten steps whose first and last have calls of their own.
macro_rules! peeled {
    ($name:ident, $phrases:expr) => {
        program!(
            $name,
            |u, v| {
                let mut work = u.zeros_like();
                let steps = 10 * u.halo()[0];
                for step in 0..steps {
                    scale(u, &mut work, 0.5)?;
                    if step == 0 {
                        relax(u, &mut work)?;
                    } else if step == steps - 1 {
                        relax(u, &mut work)?;
                        relax(u, &mut work)?;
                    }
                    scale(&work, v, 0.3)?;
                    swap(u, v);
                }
                Ok(0.0)
            },
            $phrases
        );
    };
}

peeled!(the_first_iteration_is_peeled, ["3 calls from scale", "ran as one stencil"]);
peeled!(the_last_iteration_is_peeled, ["4 calls from scale", "ran as one stencil"]);
peeled!(the_rest_share_a_stencil, ["2 calls from scale", "ran as one stencil", "8 times"]);

program!(
    a_work_field_that_is_used_anew_starts_another_run,
    |u, v| {
        let mut work = u.zeros_like();
        scale(u, &mut work, 0.5)?;
        scale(&work, v, 0.3)?;
        boundary::periodic(v, J)?;
        average(v, &mut work)?;
        scale(&work, u, 0.3)?;
        Ok(0.0)
    },
    ["2 calls from average", "ran as one stencil"]
);

program_without!(
    a_run_stays_where_its_paths_lead_to_the_same_stencils,
    |u, v| {
        let mut work = u.zeros_like();
        {
            use self::scale as halve;
            halve(u, &mut work, 0.5)?;
        }
        scale(&work, v, 0.3)?;
        Ok(0.0)
    },
    "one stencil"
);

program!(
    a_constant_that_decides_a_branch_is_compiled_in,
    |u, v| {
        let order = 4 / 2;
        differentiate(u, v, order, 0.1)?;
        Ok(0.0)
    },
    ["differentiate at line", "with `order = 2` compiled in"]
);

program!(
    and_so_is_an_exponent,
    |u, v| {
        let mut work = u.zeros_like();
        raise(u, &mut work, -3)?;
        differentiate::on([0..24, 1..95, 0..24]).run(&work, v, 1, 0.1)?;
        Ok(0.0)
    },
    ["ran as one stencil", "`power = -3`, `order = 1` compiled in"]
);

program!(
    and_each_value_of_a_counter,
    |u, v| {
        for stage in 0..3 {
            match stage {
                0 | 1 => raise(u, v, stage + 2)?,
                _ => scale(u, v, 0.5)?,
            }
            swap(u, v);
        }
        Ok(0.0)
    },
    ["raise at line", "with `power = 3` compiled in"]
);

program!(
    also_under_an_else,
    |u, v| {
        if u.halo()[0] == 0 {
            scale(u, v, 0.5)?;
        } else {
            raise(u, v, 2)?;
        }
        Ok(0.0)
    },
    ["raise at line", "with `power = 2` compiled in"]
);

program!(
    and_the_first_step_of_a_long_loop,
    |u, v| {
        for step in 0..20 {
            damp(u, v, 0.25, step > 0)?;
            swap(u, v);
        }
        Ok(0.0)
    },
    ["damp at line", "with `rate = 0.25` compiled in", "19 times"]
);

program_without!(
    a_factor_is_not,
    |u, v| {
        scale(u, v, 0.5)?;
        Ok(0.0)
    },
    "compiled in"
);

program_without!(
    nor_a_value_that_was_guessed_wrong,
    |u, v| {
        let power = 2;
        raise(u, v, (power + 256) as u8 as i32)?;
        Ok(0.0)
    },
    "compiled in"
);

program!(
    which_does_not_part_a_run,
    |u, v| {
        let (order, mut work) = (1, u.zeros_like());
        let power = 258;
        raise(u, &mut work, power as u8 as i32)?;
        differentiate::on([0..24, 1..95, 0..24]).run(&work, v, order, 0.1)?;
        Ok(0.0)
    },
    ["2 calls from raise", "ran as one stencil"]
);

#[stencil]
fn sponge(u: &mut Field<f64>) {
    if J < 6 {
        u *= 0.5;
    }
}

/// Each call takes the rows between two of `ends`.
macro_rules! on_rows {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        fn $name(u: &Field<f64>, out: &mut Field<f64>, ends: &[isize]) -> Result<(), Error> {
            let mut old = u.zeros_like();
            let mut new = u.zeros_like();
            scale::on([0..4, ends[0]..ends[1], 0..2]).run(u, &mut old, 0.5)?;
            for pass in 1..3 {
                average::on([0..4, ends[4 * pass - 2]..ends[4 * pass - 1], 0..2]).run(&old, &mut new)?;
                sponge::on([0..4, ends[4 * pass]..ends[4 * pass + 1], 0..2]).run(&mut new)?;
                swap(&mut old, &mut new);
            }
            scale::on([0..4, ends[10]..ends[11], 0..2]).run(&old, out, 2.0)
        }
    };
}

on_rows!(
    #[stencil::program]
    passes
);
on_rows!(plain_passes);

#[test]
fn work_fields_on_any_domains_give_the_same_bits() {
    let tuning = stencil::__private::Tuning::for_threads(rayon::current_num_threads());
    stencil::__private::Tuning { core_cache: 1 << 10, last_cache: 1 << 10, ..tuning }.force();
    let u = Field::from_fn([4, 40, 2], [0, 2, 0], |[i, j, k]| ((i + j * j + k) as f64).sin());
    let (mut rng, mut joined) = (fastrand::Rng::with_seed(0), 0);
    for _ in 0..500 {
        let mut margins = [0; 2];
        let ends = Vec::from_iter((0..6).flat_map(|_| {
            margins =
                margins.map(|margin| (margin + [-1, 0, 1, 1, 1, 2, 2, 3][rng.usize(..8)]).max(0));
            [margins[0], 40 - margins[1]]
        }));
        let [mut found, mut expected] = [(); 2].map(|()| u.clone());
        let (outcome, report) = stencil::explain(|| passes(&u, &mut found, &ends));
        outcome.unwrap();
        plain_passes(&u, &mut expected, &ends).unwrap();
        assert!(found == expected, "{ends:?}\n{report}");
        joined +=
            usize::from(report.contains("6 calls from scale") && report.contains("ran as one"));
    }
    assert!((20..480).contains(&joined), "{joined} ran as one stencil");
}
