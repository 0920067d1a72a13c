//! The GPU against the CPU. These run on a card, and under `stencil-cuda/simulate`.

mod faults;
mod fields;
mod kernels;
mod operations;
mod programs;
#[allow(dead_code, reason = "the benchmark uses the rest")]
#[path = "../../benches/workloads/mod.rs"]
mod workloads;

use std::fmt::Debug;

use stencil::prelude::*;
use stencil::{Axes, Element};

/// Asserts that a function that serves every space gives the same on the host and on the GPU.
macro_rules! assert_alike {
    ($function:ident($($argument:expr),*)) => {
        $crate::assert_same(&$function::<Device>($($argument),*).unwrap(), &$function::<Host>($($argument),*).unwrap())
    };
}
use assert_alike;

/// `Debug` tells all values apart but NaNs, whose bits are unspecified.
#[track_caller]
fn assert_same(device: &dyn Debug, host: &dyn Debug) {
    let (device, host) = (format!("{device:?}"), format!("{host:?}"));
    let pairs = device.split(' ').zip(host.split(' '));
    if let Some((number, (device, host))) = pairs.enumerate().find(|(_, pair)| pair.0 != pair.1) {
        panic!("value {number} is {device} on the GPU, and {host} on the host");
    }
    assert_eq!(device.len(), host.len());
}

/// All of a field's values, halo included.
fn stored<T: Element, A, S: Space, const N: usize>(
    field: &FieldRef<T, A, S>,
) -> Result<Vec<T>, Error>
where
    A: Axes<Shape = [usize; N], Position = [isize; N]>,
{
    let (field, shape, halo) = (field.to_host()?, field.shape(), field.halo());
    let whole = std::array::from_fn(|n| -(halo[n] as isize)..(shape[n] + halo[n]) as isize);
    Ok(field.slice(whole, [0; N]).to_vec())
}

/// A value in `-1..1` without a pattern.
fn noise<const N: usize>(seed: u64, position: [isize; N]) -> f64 {
    let mix = |hash: u64, along: isize| {
        (hash.rotate_left(29) ^ along as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    (mix(position.into_iter().fold(seed, mix), 0) >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
}

fn noisy<S: Space>(
    seed: u64,
    shape: [usize; 3],
    halo: [usize; 3],
) -> Result<Field<f64, IJK, S>, Error> {
    Field::<f64>::from_fn(shape, halo, |position| noise(seed, position)).to_space()
}
