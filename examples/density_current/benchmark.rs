//! The set-up and the reference solution of Straka, Wilhelmson, Wicker, Anderson and Droegemeier
//! (1993), Int. J. Numer. Methods Fluids 17, 1-22.

use std::f64::consts::PI;

use anyhow::{Result, ensure};
use stencil::prelude::*;

use crate::dynamics::{EXNER_LAPSE, HALO, State};

/// In metres. The domain is four times as wide, and its left wall is a plane of symmetry.
const HEIGHT: f64 = 6400.0;
/// The time of the reference solution, in seconds.
pub const END: usize = 900;

/// The width and height of a cell, in metres.
pub fn spacing(state: &State) -> f64 {
    HEIGHT / state.theta.shape()[1] as f64
}

/// A bubble of cold air, at rest.
pub fn initial_state(levels: usize) -> State {
    let (columns, spacing) = (4 * levels, HEIGHT / levels as f64);
    let theta = Field::<f64, IK>::from_fn([columns, levels], HALO, |position| {
        let [x, z] = position.map(|index| (index as f64 + 0.5) * spacing);
        let distance = (x / 4000.0).hypot((z - 3000.0) / 2000.0).min(1.0);
        let temperature = -7.5 * (1.0 + (PI * distance).cos());
        temperature / (1.0 - EXNER_LAPSE * z)
    });
    State {
        u: Field::zeros([columns + 1, levels], HALO),
        w: Field::zeros([columns, levels + 1], HALO),
        exner: theta.zeros_like(),
        theta,
    }
}

#[stencil]
fn extremes(q: &Field<f64, IK>) -> (f64, f64) {
    (reduce::min(q), reduce::max(q))
}

/// The farthest place where the lowest level is 1 K colder than at rest, in metres.
fn front(state: &State) -> Option<f64> {
    let ground = state.theta.rows().next()?;
    let last = ground.iter().rposition(|&theta| theta <= -1.0)?;
    let beyond = (-1.0 - ground[last]) / (ground.get(last + 1)? - ground[last]);
    Some((last as f64 + 0.5 + beyond) * spacing(state))
}

/// Prints the state at [`END`] beside the reference, which has a spacing of 25 m.
pub fn check(state: &State) -> Result<()> {
    let (theta, u, w) = (extremes(&state.theta)?, extremes(&state.u)?, extremes(&state.w)?);
    let rows = [
        ("front, m", front(state).unwrap_or(f64::NAN), 15537.0),
        ("least θ', K", theta.0, -9.77),
        ("least u, m/s", u.0, -15.19),
        ("greatest u, m/s", u.1, 36.46),
        ("least w, m/s", w.0, -15.95),
        ("greatest w, m/s", w.1, 12.93),
    ];
    // 2% up to 100 m, and more on coarser grids, which cannot resolve the rotors.
    let tolerance = 0.02 * (spacing(state) / 100.0).max(1.0).powi(3);
    let mut misses = Vec::new();
    println!("{:16} {:>10} {:>10} {:>10}", "", "here", "published", "difference");
    for (name, value, published) in rows {
        let difference = value / published - 1.0;
        println!("{name:16} {value:10.2} {published:10.2} {:9.1}%", 100.0 * difference);
        if difference.is_nan() || difference.abs() > tolerance {
            misses.push(name);
        }
    }
    let percent = 100.0 * tolerance;
    ensure!(misses.is_empty(), "{misses:?} miss the reference by more than {percent:.0}%");
    println!("All are within {percent:.0}% of Straka et al. (1993).");
    Ok(())
}
