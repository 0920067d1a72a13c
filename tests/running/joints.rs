//! Calls that pass work fields on run as one stencil, or say why not. The bits are the same.

use stencil::prelude::*;

use crate::attribute::program;

const USES_JOINTS: bool = true;
const WEIGHTS: [f64; 2] = [0.3, 0.6];

#[stencil]
fn scale(u: &Field<f64>, out: &mut Field<f64>, by: f64) {
    out = by * u;
}

#[stencil]
fn gradient<T: Real>(u: &Field<T>, out: &mut Field<T>) {
    out = u[J + 1] - u + u[K + 1];
}

#[stencil]
fn diverge(flux: &Field<f64>, out: &mut Field<f64>, weights: &[f64]) {
    out = weights[0] * flux - weights[1] * flux[J - 1] + flux[K - 1];
    if J == J.len() - 1 {
        out = 0.0;
    }
}

#[stencil]
fn integrate(u: &Field<f64>, sum: &mut Field<f64>) {
    sum = u;
    for K in forward(1..) {
        sum += sum[K - 1];
    }
}

#[stencil]
fn scale_by_level(u: &Field<f64>, out: &mut Field<f64>) {
    out = u * K as f64;
}

#[stencil]
fn checked(u: &Field<f64>, out: &mut Field<f64>) {
    assert!(u < 0.999);
    out = 2.0 * u;
}

#[stencil(fast_math)]
fn contracted(u: &Field<f64>, out: &mut Field<f64>) {
    out = 0.1 * u + 0.7;
}

const LEVELS: i32 = 3;
const IS_ON: bool = true;
const ORDER: u8 = 2;

#[stencil]
fn near_the_ground(u: &Field<f64>, out: &mut Field<f64>) {
    out = if IS_ON && K < LEVELS { u } else { 0.0 };
}

#[stencil]
fn times_order(u: &Field<f64>, out: &mut Field<f64>) {
    out = u * ORDER as f64;
}

type Float = f64;

#[stencil]
fn divide(u: &Field<Float>, out: &mut Field<Float>, by: Float) {
    out = u / by;
}

#[stencil]
fn peak(u: &Field<f64>) -> f64 {
    reduce::max(u)
}

#[stencil::function]
fn twice(x: f64) -> f64 {
    2.0 * x
}

#[stencil]
fn double(u: &Field<f64>, out: &mut Field<f64>) {
    out = twice(u);
}

program!(
    three_calls_become_one_stencil,
    |u, v| {
        let (ni, nj) = (24, 96);
        let mut scaled = u.zeros_like();
        let mut flux = scaled.zeros_like();
        scale::on([0..ni, -1..nj + 1, -1..25]).run(u, &mut scaled, 0.5)?;
        gradient::on([0..ni, -1..nj, -1..24]).run(&scaled, &mut flux)?;
        diverge(&flux, v, &WEIGHTS)?;
        Ok(0.0)
    },
    ["3 calls from scale", "ran as one stencil"]
);

program!(
    at_every_step_of_a_loop_with_its_own_scalars,
    |u, v| {
        let mut work = u.zeros_like();
        for step in 0..3 {
            integrate(u, &mut work)?;
            scale(&work, v, 0.1 * f64::from(step + 1))?;
            std::mem::swap(u, v);
        }
        Ok(0.0)
    },
    ["ran as one stencil", "3 times"]
);

program!(
    with_constants_whose_types_show,
    |u, v| {
        let mut low = u.zeros_like();
        let mut scaled = u.zeros_like();
        let [_, _, levels] = low.shape();
        near_the_ground(u, &mut low)?;
        scale(&low, &mut scaled, levels as f64)?;
        scale(&scaled, v, 0.5)?;
        Ok(0.0)
    },
    ["3 calls from near_the_ground", "ran as one stencil"]
);

program!(
    with_a_division_of_an_alias,
    |u, v| {
        let mut work = u.zeros_like();
        divide(u, &mut work, 0.3)?;
        scale(&work, v, 0.5)?;
        Ok(0.0)
    },
    ["2 calls from divide", "ran as one stencil"]
);

program!(
    and_with_a_result_that_is_reduced,
    |u, v| {
        let mut result = v.zeros_like();
        {
            let mut work = u.zeros_like();
            scale(u, &mut work, 0.5)?;
            scale(&work, &mut result, 0.3)?;
        }
        let highest = peak(&result)?;
        Ok(highest)
    },
    ["ran as one stencil"]
);

program!(
    a_wrong_guess_of_a_type_is_told,
    |u, v| {
        let mut work = u.zeros_like();
        times_order(u, &mut work)?;
        scale(&work, v, 0.5)?;
        Ok(0.0)
    },
    ["did not run as one stencil", "guessed wrong"]
);

program!(
    but_not_if_zeros_are_read,
    |u, v| {
        let mut work = u.zeros_like();
        scale(u, &mut work, 0.5)?;
        diverge(&work, v, &WEIGHTS)?;
        Ok(0.0)
    },
    ["did not run as one stencil", "read before it is written"]
);

program!(
    nor_if_a_later_call_reads_the_work_field,
    |u, v| {
        let mut work = u.zeros_like();
        scale(u, &mut work, 0.5)?;
        scale(&work, v, 0.3)?;
        for _ in 0..u.halo()[0] {
            scale(&work, u, 0.2)?;
        }
        Ok(0.0)
    },
    ["did not run as one stencil", "needed afterwards"]
);

program!(
    nor_if_it_is_assigned_in_patches,
    |u, v| {
        let mut work = u.zeros_like();
        scale(u, &mut work, 0.5)?;
        scale::on([0..24, 0..1, 0..24]).run(u, &mut work, 0.0)?;
        scale(&work, v, 0.3)?;
        Ok(0.0)
    },
    ["did not run as one stencil", "beyond the domain that it was last assigned on"]
);

program!(
    nor_if_a_result_is,
    |u, v| {
        let mut work = u.zeros_like();
        scale(u, &mut work, 0.5)?;
        scale(&work, v, 0.3)?;
        scale::on([0..24, 0..1, 0..24]).run(&work, v, 0.0)?;
        Ok(0.0)
    },
    ["did not run as one stencil", "assigned on different domains"]
);

program!(
    nor_if_a_stencil_sees_another_column,
    |u, v| {
        let mut work = u.zeros_like();
        scale_by_level::on([0..24, 0..96, -1..24]).run(u, &mut work)?;
        scale(&work, v, 0.3)?;
        Ok(0.0)
    },
    ["did not run as one stencil", "columns differ"]
);

program!(
    nor_if_the_results_have_different_domains,
    |u, v| {
        let mut work = u.zeros_like();
        scale(u, &mut work, 0.5)?;
        scale::on([0..24, 0..90, 0..24]).run(&work, v, 0.3)?;
        scale(&work, u, 0.3)?;
        Ok(0.0)
    },
    ["did not run as one stencil", "results have different domains"]
);

program!(
    nor_if_a_result_has_a_second_name,
    |u, v| {
        let mut work = u.zeros_like();
        let first = u.halo()[0] - 1;
        let mut both = [u, v];
        scale::on([0..24, -1..96, -1..24]).run(both[0], &mut work, 0.5)?;
        diverge(&work, both[first], &WEIGHTS)?;
        both.reverse();
        Ok(0.0)
    },
    ["did not run as one stencil", "two names"]
);

program!(
    a_stencil_that_can_fault_is_not_taken,
    |u, v| {
        let mut work = u.zeros_like();
        scale(u, &mut work, 0.5)?;
        checked(&work, v)?;
        Ok(0.0)
    },
    ["not compiled as one stencil", "`checked` can fault"]
);

program!(
    nor_one_whose_functions_are_out_of_reach,
    |u, v| {
        let mut work = u.zeros_like();
        double(u, &mut work)?;
        scale(&work, v, 0.5)?;
        Ok(0.0)
    },
    ["not compiled as one stencil", "`double` uses a stencil function"]
);

program!(
    a_stencil_with_options_keeps_its_own_arithmetic,
    |u, v| {
        let mut work = u.zeros_like();
        contracted(u, &mut work)?;
        scale(&work, v, 0.5)?;
        Ok(0.0)
    },
    ["did not run as one stencil", "`fast_math` is on"]
);

#[stencil::program]
fn second_difference<T: Real>(u: &Field<T>) -> Result<Field<T>, Error> {
    let mut out = u.zeros_like();
    {
        let mut work = u.zeros_like();
        gradient::on([0..64, 0..65, 0..65]).run(u, &mut work)?;
        gradient(&work, &mut out)?;
    }
    Ok(out)
}

#[test]
fn generic_stencils_are_joined_in_both_precisions() {
    fn check<T: Real>(value: fn(isize) -> T) {
        let u = Field::from_fn([64; 3], [2; 3], |[i, j, k]| value(i + j * j + k * k * k));
        let [mut work, mut expected] = [(); 2].map(|()| u.zeros_like());
        gradient::on([0..64, 0..65, 0..65]).run(&u, &mut work).unwrap();
        gradient(&work, &mut expected).unwrap();
        let (found, report) = stencil::explain(|| second_difference(&u));
        assert!(found.unwrap() == expected, "{report}");
        assert!(report.contains("ran as one stencil"), "{report}");
    }
    let tuning = stencil::__private::Tuning::for_threads(rayon::current_num_threads());
    stencil::__private::Tuning { core_cache: 1 << 18, ..tuning }.force();
    check(|n| n as f32);
    check(|n| n as f64);
}
