//! Acoustic waves in a box with an absorbing rim: `p_tt + 2 σ p_t + σ² p = c² (∇²p + source)`.

use std::ops::Range;

use stencil::prelude::*;

/// The farthest that any order reaches.
const MAX_REACH: usize = 8;
/// The pressure at rest. Ahead of a front, zero would give subnormal numbers, which are slow on many processors.
const HUM: f32 = 1e-15;

/// One leapfrog step, of order `2 R` in space. `other` has the last pressure, and gets the next.
#[stencil(R in [1, 2, 4, 8])]
fn leapfrog<const R: usize>(
    pressure: &Field<f32>,
    other: &mut Field<f32>,
    medium: &Medium<_>,
    weights: [f32; 9],
) {
    let mut laplacian = 3.0 * weights[0] * pressure;
    for n in 1..=R {
        let along_i = pressure[I - n] + pressure[I + n];
        let along_j = pressure[J - n] + pressure[J + n];
        let along_k = pressure[K - n] + pressure[K + n];
        laplacian += weights[n] * (along_i + along_j + along_k);
    }
    let kept = medium.kept_i * (medium.kept_j * medium.kept_k);
    other = kept * (2.0 * pressure - kept * other + medium.courant_squared * laplacian);
}

/// What the waves travel through.
#[derive(stencil::Parameters)]
pub struct Medium<S: Space = Host> {
    /// `(c Δt / h)²`.
    courant_squared: Field<f32, IJK, S>,
    /// `exp(-σ Δt)`, as a product of one factor for each axis.
    kept_i: Field<f32, I, S>,
    kept_j: Field<f32, J, S>,
    kept_k: Field<f32, K, S>,
}

impl<S: Space> Medium<S> {
    /// `courant` is `c Δt / h` in a cube, whose outer `rim` points absorb.
    pub fn new(courant: &Field<f32>, rim: usize) -> Result<Self, Error> {
        /// The natural logarithm of the loss on the way through the rim, for the fastest waves.
        const ATTENUATION: f32 = 3.0;
        let (shape, fastest) = (courant.shape(), courant.iter().fold(0.0, f32::max));
        let kept = |[index]: [isize; 1]| {
            let from_edge = index.min(shape[0] as isize - 1 - index) as f32;
            let depth = (1.0 - from_edge / rim as f32).max(0.0);
            (-3.0 * ATTENUATION * fastest / rim as f32 * depth * depth).exp()
        };
        Ok(Self {
            courant_squared: Field::from_fn(shape, [0; 3], |at| courant[at].powi(2)).to_space()?,
            kept_i: Field::<f32, I>::from_fn([shape[0]], [0], kept).to_space()?,
            kept_j: Field::<f32, J>::from_fn([shape[1]], [0], kept).to_space()?,
            kept_k: Field::<f32, K>::from_fn([shape[2]], [0], kept).to_space()?,
        })
    }
}

/// The central difference of order `2 * reach` for a second derivative, by distance.
fn weights(reach: usize) -> [f32; MAX_REACH + 1] {
    let mut weights = [0.0; MAX_REACH + 1];
    let mut factor = -2.0;
    for n in 1..=reach {
        factor *= -((reach + 1 - n) as f64) / (reach + n) as f64;
        weights[n] = factor / (n * n) as f64;
        weights[0] -= 2.0 * weights[n];
    }
    weights.map(|weight| weight as f32)
}

/// A source, and receivers that listen to it.
pub struct Shot<S: Space> {
    pub source: [isize; 3],
    /// What the source adds in each step: `(c Δt)² s(t) / h³`, for a signal `s` before the step.
    pub strengths: Vec<f32>,
    pub receivers: Vec<[isize; 3]>,
    /// At `[receiver, step]`, the pressure before the step.
    pub traces: Field<f32, IJ, S>,
}

/// The pressure at two times, in a medium. Its halo stays at rest.
pub struct Wavefield<S: Space, const R: usize> {
    pub pressure: Field<f32, IJK, S>,
    previous: Field<f32, IJK, S>,
    medium: Medium<S>,
}

impl<S: Space, const R: usize> Wavefield<S, R> {
    pub fn at_rest(medium: Medium<S>) -> Result<Self, Error> {
        let rest = Field::<f32>::from_fn(medium.courant_squared.shape(), [R; 3], |_| HUM);
        Ok(Self { pressure: rest.to_space()?, previous: rest.to_space()?, medium })
    }

    /// Each tile takes several steps while it is in the cache, its source and receivers included.
    #[stencil::program]
    pub fn advance(&mut self, shot: &mut Shot<S>, steps: Range<usize>) -> Result<(), Error> {
        let weights = weights(R);
        for step in steps.start..steps.end {
            self.pressure.record(&shot.receivers, &mut shot.traces, step)?;
            leapfrog::<R, _>(&self.pressure, &mut self.previous, &self.medium, weights)?;
            std::mem::swap(&mut self.pressure, &mut self.previous);
            self.pressure.scatter_add(&[shot.source], &[shot.strengths[step]])?;
        }
        Ok(())
    }

    /// The same without the attribute, to measure what that gains.
    pub fn advance_plainly(
        &mut self,
        shot: &mut Shot<S>,
        steps: Range<usize>,
    ) -> Result<(), Error> {
        let weights = weights(R);
        for step in steps {
            self.pressure.record(&shot.receivers, &mut shot.traces, step)?;
            leapfrog::<R, _>(&self.pressure, &mut self.previous, &self.medium, weights)?;
            std::mem::swap(&mut self.pressure, &mut self.previous);
            self.pressure.scatter_add(&[shot.source], &[shot.strengths[step]])?;
        }
        Ok(())
    }
}
