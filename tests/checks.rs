//! The checking mode, and the spans of the `tracing` feature.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use stencil::prelude::*;
use tracing::{Event, Metadata, Subscriber, field, span};

/// Ones, with one other value.
fn ones_but(position: [isize; 3], value: f64) -> Field<f64> {
    Field::from_fn([70, 60, 20], [1; 3], |at| if at == position { value } else { 1.0 })
}

fn fault(outcome: Result<impl Debug, Error>) -> String {
    let error = outcome.unwrap_err();
    assert!(error.is_fault(), "{error}");
    error.to_string()
}

#[stencil]
fn two_ways(u: &Field<f64>, v: &Field<f64>, out: &mut Field<f64>) {
    let root = u.sqrt();
    let doubled = 2.0 * root[I + 1];
    out = doubled + v / v;
}

#[test]
fn the_first_statement_that_makes_a_nan_is_named_with_its_point() {
    let (u, v) = (ones_but([65, 58, 19], -1.0), ones_but([0; 3], 0.0));
    let mut out = u.zeros_like();
    assert_eq!(
        fault(two_ways(&u, &v, &mut out)),
        "two_ways: a NaN is made at I = 65, J = 58, K = 19, in `let root = u.sqrt()`"
    );
    assert_eq!(
        fault(two_ways(&v, &v, &mut out)),
        "two_ways: a NaN is made at I = 0, J = 0, K = 0, in `out = doubled + v / v`"
    );
}

#[test]
fn a_missing_value_passes() -> Result<(), Error> {
    let u = ones_but([4, 4, 4], f64::NAN);
    let mut out = u.zeros_like();
    two_ways(&u, &u, &mut out)?;
    assert_eq!(out.iter().filter(|value| value.is_nan()).count(), 2);
    Ok(())
}

#[test]
fn a_missing_value_that_is_not_used_hides_nothing() {
    #[stencil]
    fn fill_in(u: &mut Field<f64>) {
        u = if u.is_nan() { u.max(-1.0).ln() } else { u };
    }
    assert!(fault(fill_in(&mut ones_but([1, 2, 3], f64::NAN))).contains("I = 1, J = 2, K = 3"));
}

#[test]
fn a_branch_that_is_not_taken_makes_nothing() -> Result<(), Error> {
    #[stencil::function]
    fn root(x: f64) -> f64 {
        let root = x.sqrt();
        root + 0.0
    }

    #[stencil]
    fn guarded(u: &Field<f64>, out: &mut Field<f64>) {
        out = if u > 0.0 { root(u) } else { 0.0 };
        if u > 0.0 {
            let logarithm = u.ln();
            out += logarithm;
        }
    }
    let u = ones_but([3, 3, 3], -1.0);
    let mut out = u.zeros_like();
    guarded(&u, &mut out)?;
    assert_eq!((out[[3, 3, 3]], out[[4, 3, 3]]), (0.0, 1.0));
    Ok(())
}

#[test]
fn a_temporary_that_a_neighbour_reads_is_checked_without_more_halo() {
    #[stencil]
    fn shifted(u: &Field<f64>, sign: &Field<f64>, out: &mut Field<f64>) {
        if sign > 0.0 {
            let root = u.sqrt();
            out = root[I + 1];
        }
    }
    assert_eq!(shifted::halo("sign"), Some([0; 3]));
    let u = ones_but([3, 3, 3], -1.0);
    assert!(fault(shifted(&u, &u, &mut u.zeros_like())).contains("I = 3, J = 3, K = 3"));
}

#[test]
fn sweeps_loops_generics_and_results_are_checked() {
    #[stencil]
    fn descend<T: Real>(u: &mut Field<T>) {
        for K in backward(..-1) {
            let mut left = u[K + 1];
            while left > 3.0 {
                left = (left - 5.0).sqrt();
            }
            u += left - 1.0;
        }
    }

    #[stencil]
    fn root_of_least(u: &Field<f64>) -> f64 {
        reduce::min(u).sqrt()
    }
    let message = fault(descend(&mut ones_but([5, 6, 7], 4.0)));
    assert!(message.ends_with("I = 5, J = 6, K = 6, in `left = (left - 5.0).sqrt()`"), "{message}");
    assert!(fault(root_of_least(&ones_but([0; 3], -1.0))).ends_with("`reduce::min(u).sqrt()`"));
}

#[stencil]
fn shift(u: &Field<f64>, out: &mut Field<f64>) {
    out = u[J + 1];
}

#[test]
fn a_halo_that_is_older_than_the_interior_is_refused() -> Result<(), Error> {
    let mut u = ones_but([0; 3], 2.0);
    let mut v = u.zeros_like();
    boundary::periodic(&mut u, IJ)?;
    shift(&u, &mut v)?;
    shift(&v, &mut u)?;
    let error = shift(&u, &mut v).unwrap_err().to_string();
    assert!(error.contains("`u` is read in its high halo along J"), "{error}");
    boundary::periodic(&mut u, J)?;
    shift(&u, &mut v)
}

/// Keeps the fields of each span.
#[derive(Default)]
struct Spans(Mutex<Vec<String>>);

impl Subscriber for Spans {
    fn new_span(&self, span: &span::Attributes<'_>) -> span::Id {
        span.record(&mut |field: &field::Field, value: &dyn Debug| {
            self.0.lock().unwrap().push(format!("{field} = {value:?}"));
        });
        span::Id::from_u64(1)
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[test]
fn a_call_is_a_span() -> Result<(), Error> {
    #[stencil]
    fn traced(u: &mut Field<f64>) {
        u += 1.0;
    }
    let spans = Arc::new(Spans::default());
    tracing::subscriber::set_global_default(spans.clone()).unwrap();
    traced(&mut ones_but([0; 3], 2.0))?;
    let fields = spans.0.lock().unwrap();
    assert_eq!(fields.iter().filter(|field| *field == r#"name = "traced""#).count(), 1);
    assert!(fields.iter().any(|field| field == r#"space = "Host""#));
    Ok(())
}
