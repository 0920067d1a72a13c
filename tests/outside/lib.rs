//! A library of a strict user. The code that the macros generate must raise no warning here.

#![warn(clippy::pedantic, missing_docs)]

use stencil::prelude::*;

const WEIGHTS: [f64; 3] = [0.25, 0.5, 0.25];

/// How an edge is treated.
#[derive(Clone, Copy, PartialEq, stencil::Parameters)]
pub enum Edge {
    /// It stays as it is.
    Fixed,
    /// It is smoothed.
    Free,
}

/// Fields and a value.
#[derive(stencil::Parameters)]
pub struct Column<S: Space = Host> {
    /// A scalar.
    pub heat: Field<f64, IJK, S>,
    /// A vector.
    pub wind: Field<[f64; 2], IJK, S>,
    /// A value.
    pub decay: f64,
}

/// The second difference along an axis.
#[stencil::function]
pub fn curvature<A: Axis>(u: &Field<f64>) -> f64 {
    u[A + 1] - 2.0 * u + u[A - 1]
}

/// Smooths along both horizontal axes.
#[stencil]
pub fn smooth(u: &Field<f64>, out: &mut Field<f64>, edge: Edge) {
    out = u;
    if edge == Edge::Free || I > 0 {
        out = 0.1 * curvature::<J>(u);
        for n in -1..=1 {
            out += WEIGHTS[n + 1] * u[I + n];
        }
    }
}

/// Sweeps up each column, and returns the greatest value.
#[stencil]
pub fn accumulate(column: &mut Column<_>, source: Option<&Field<f64, K>>) -> f64 {
    assert!(column.decay >= 0.0, "the decay is negative");
    for K in forward(1..) {
        column.heat += column.heat[K - 1] * (-column.decay * column.wind.dot(column.wind)).exp();
    }
    if let Some(source) = source {
        column.heat += source;
    }
    reduce::max(column.heat)
}

/// Shifts by a distance that is known when the caller is compiled.
#[stencil(R in [1, 2])]
pub fn shift<T: Real, const R: usize>(u: &mut Field<T, IJ>) {
    u = u[I + R];
}

/// Smooths several times.
///
/// # Errors
/// If the field has no halo.
#[stencil::program]
pub fn relax<S: Space>(u: &mut Field<f64, IJK, S>, steps: usize) -> Result<(), Error> {
    let mut next = u.zeros_like();
    for _ in 0..steps {
        boundary::periodic(u, IJ)?;
        smooth(u, &mut next, Edge::Free)?;
        std::mem::swap(u, &mut next);
    }
    Ok(())
}
