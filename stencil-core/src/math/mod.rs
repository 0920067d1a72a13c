//! The math functions that give the same bits on every back end.

pub use libm::{exp as exp_f64, expf as exp_f32, log as ln_f64, logf as ln_f32};
pub use libm::{pow as powf_f64, powf as powf_f32};

/// `x` to the power `n`.
pub fn powi_f64(x: f64, n: i32) -> f64 {
    powf_f64(x, f64::from(n))
}

/// `x` to the power `n`.
pub fn powi_f32(x: f32, n: i32) -> f32 {
    powi_f64(f64::from(x), n) as f32
}
