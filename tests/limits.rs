//! Stencils at the edges of what fields and names allow.

use stencil::prelude::*;

#[stencil]
fn shift_up(u: &mut Field<u8>) -> i64 {
    u = u[K - 1] + 1;
    reduce::sum(u as i64)
}

#[stencil]
fn sample(u: &Field<u8>, out: &mut Field<u8>) {
    out = u[[I.at(2047), J.at(1023), K.at(1024 + K)]];
}

/// Only the pages that are touched take memory.
#[test]
#[cfg(target_pointer_width = "64")]
fn a_stencil_reaches_points_beyond_the_range_of_an_i32() -> Result<(), Error> {
    let mut u = Field::<u8>::zeros([2048, 1024, 1026], [0; 3]);
    u[[2047, 1023, 1024]] = 7;
    assert_eq!(shift_up::on([0..2048, 0..1024, 1024..1026]).run(&mut u)?, 2 * 2048 * 1024 + 7);
    let mut out = Field::zeros([1, 1, 2], [0; 3]);
    sample(&u, &mut out)?;
    assert_eq!(out.to_vec(), [1, 8]);
    Ok(())
}

mod library {
    #[stencil::function]
    pub fn max(a: f64, b: f64) -> f64 {
        a + b
    }
}

use library::*;

#[stencil::function]
fn sqrt(x: f64) -> f64 {
    2.0 * x
}

#[expect(non_upper_case_globals)]
const g: f64 = 10.0;

#[stencil]
fn own_names(u: &mut Field<f64, I>) {
    let h = sqrt(g);
    u = max(h, 1.0);
}

/// Errors have advice for names such as `sqrt` and `g`, which must not get in the way.
#[test]
fn names_that_look_like_mistakes_may_be_the_users_own() -> Result<(), Error> {
    let mut u = Field::zeros([1], [0]);
    own_names(&mut u)?;
    assert_eq!(u[[0]], 21.0);
    Ok(())
}

#[stencil]
fn require_positive(u: &Field<f64, I>, least: f64) {
    assert!(least >= 0.0);
    assert!(u > least);
}

#[test]
fn a_kernel_may_store_nothing() {
    let u = Field::from_fn([4], [0], |_| 1.0);
    assert!(require_positive(&u, 0.5).is_ok());
    assert!([-1.0, 2.0].iter().all(|&least| require_positive(&u, least).unwrap_err().is_fault()));
}
