//! A multigrid V-cycle for Poisson's equation on a periodic cube.
//!
//! Coarse point `i` lies on fine point `2 * i + 1`.

use stencil::prelude::*;

// The weights of a point, and of its neighbours across a face, an edge and a corner.
const OPERATOR: [f64; 4] = [-8.0 / 3.0, 0.0, 1.0 / 6.0, 1.0 / 12.0];
const SMOOTHER: [f64; 4] = [-3.0 / 8.0, 1.0 / 32.0, -1.0 / 64.0, 0.0];
const RESTRICTION: [f64; 4] = [1.0 / 2.0, 1.0 / 4.0, 1.0 / 8.0, 1.0 / 16.0];

/// The weighted sum of 27 points. Neighbours along I share their partial sums.
#[stencil::function]
fn weighted(u: &Field<f64>, weights: &[f64]) -> f64 {
    let sides = u[J - 1] + u[J + 1] + u[K - 1] + u[K + 1];
    let diagonals = (u[J - 1] + u[J + 1])[K - 1] + (u[J - 1] + u[J + 1])[K + 1];
    weights[0] * u
        + weights[1] * (u[I - 1] + u[I + 1] + sides)
        + weights[2] * (sides[I - 1] + sides[I + 1] + diagonals)
        + weights[3] * (diagonals[I - 1] + diagonals[I + 1])
}

#[stencil]
fn find_residual(source: &Field<f64>, u: &Field<f64>, residual: &mut Field<f64>) {
    residual = source - weighted(u, &OPERATOR);
}

#[stencil]
fn update_residual(correction: &Field<f64>, residual: &mut Field<f64>) {
    residual -= weighted(correction, &OPERATOR);
}

/// Smooths, from the correction so far or from none.
#[stencil]
fn smooth<const FROM_ZERO: bool>(residual: &Field<f64>, correction: &mut Field<f64>) {
    let start = if FROM_ZERO { 0.0 } else { correction };
    correction = start + weighted(residual, &SMOOTHER);
}

#[stencil]
fn restrict(fine: &Field<f64>, coarse: &mut Field<f64>) {
    let mut sum = 0.0;
    for c in -1..=1 {
        for b in -1..=1 {
            for a in -1..=1 {
                let value = fine[[I.at(2 * I + 1 + a), J.at(2 * J + 1 + b), K.at(2 * K + 1 + c)]];
                sum += RESTRICTION[a * a + b * b + c * c] * value;
            }
        }
    }
    coarse = sum;
}

/// Trilinear: along each axis, the mean of the coarse points on either side, which may be one.
#[stencil]
fn interpolate(coarse: &Field<f64>, fine: &mut Field<f64>) {
    let mut sum = 0.0;
    for c in 0..2 {
        for b in 0..2 {
            for a in 0..2 {
                sum += coarse[[I.at((I - a) >> 1), J.at((J - b) >> 1), K.at((K - c) >> 1)]];
            }
        }
    }
    fine = 0.125 * sum;
}

#[stencil]
fn add(correction: &Field<f64>, u: &mut Field<f64>) {
    u += correction;
}

#[stencil]
fn root_mean_square(u: &Field<f64>) -> f64 {
    (reduce::sum(u * u) / (I.len() as f64 * J.len() as f64 * K.len() as f64)).sqrt()
}

struct Level<S: Space> {
    residual: Field<f64, IJK, S>,
    correction: Field<f64, IJK, S>,
}

/// Finds the correction of the first level from its residual.
#[stencil::program]
fn v_cycle<S: Space>(level: &mut Level<S>, coarser: &mut [Level<S>]) -> Result<(), Error> {
    boundary::periodic(&mut level.residual, IJK)?;
    let Some((coarse, coarser)) = coarser.split_first_mut() else {
        return smooth::<true, _>(&level.residual, &mut level.correction);
    };
    restrict(&level.residual, &mut coarse.residual)?;
    v_cycle(coarse, coarser)?;
    boundary::periodic(&mut coarse.correction, IJK)?;
    interpolate(&coarse.correction, &mut level.correction)?;
    boundary::periodic(&mut level.correction, IJK)?;
    update_residual(&level.correction, &mut level.residual)?;
    boundary::periodic(&mut level.residual, IJK)?;
    smooth::<false, _>(&level.residual, &mut level.correction)
}

pub struct Solver<S: Space> {
    source: Field<f64, IJK, S>,
    u: Field<f64, IJK, S>,
    finest: Level<S>,
    /// Each has half the size of the one before, down to 2³.
    coarser: Vec<Level<S>>,
}

impl<S: Space> Solver<S> {
    /// Starts from zero. `source` is a cube whose size is a power of two.
    pub fn new(source: &Field<f64>) -> Result<Self, Error> {
        let zeros = |size| Field::<f64>::zeros([size; 3], [1; 3]).to_space::<S>();
        let level = |size| Ok(Level { residual: zeros(size)?, correction: zeros(size)? });
        let size = source.shape()[0];
        let coarser = (1..size.ilog2()).map(|halvings| level(size >> halvings));
        let mut solver = Self {
            source: source.to_space()?,
            u: zeros(size)?,
            finest: level(size)?,
            coarser: coarser.collect::<Result<_, Error>>()?,
        };
        find_residual(&solver.source, &solver.u, &mut solver.finest.residual)?;
        Ok(solver)
    }

    /// Improves the solution by one cycle, and returns the norm of the residual that is left.
    #[stencil::program]
    pub fn iterate(&mut self) -> Result<f64, Error> {
        v_cycle(&mut self.finest, &mut self.coarser)?;
        add(&self.finest.correction, &mut self.u)?;
        boundary::periodic(&mut self.u, IJK)?;
        find_residual(&self.source, &self.u, &mut self.finest.residual)?;
        root_mean_square(&self.finest.residual)
    }
}
