//! The benchmark workloads with their inputs, in any space.

pub mod stencils;

use stencil::prelude::*;

/// The time steps of `heat_steps`.
const STEPS: usize = 32;

type Formula = fn([f64; 3]) -> f64;

pub struct Workload<S: Space> {
    pub name: &'static str,
    /// For each point: each 3-D field counts once for reading, and once for writing.
    pub least_bytes: usize,
    halo: [usize; 3],
    /// The values of each field. The output comes first.
    double: &'static [Formula],
    single: &'static [Formula],
    pub call: fn(&mut Fields<S>) -> Result<(), Error>,
}

pub struct Fields<S: Space> {
    double: Vec<Field<f64, IJK, S>>,
    single: Vec<Field<f32, IJK, S>>,
    surface: Field<f64, IJ, S>,
}

impl<S: Space> Workload<S> {
    pub fn fields(&self, shape: [usize; 3]) -> Result<Fields<S>, Error> {
        let value = |formula: &Formula, at: [isize; 3]| formula(at.map(|along| along as f64));
        let double = |formula| Field::from_fn(shape, self.halo, |at| value(formula, at)).to_space();
        let single =
            |formula| Field::from_fn(shape, self.halo, |at| value(formula, at) as f32).to_space();
        Ok(Fields {
            double: self.double.iter().map(double).collect::<Result<_, _>>()?,
            single: self.single.iter().map(single).collect::<Result<_, _>>()?,
            surface: Field::<f64, IJ>::zeros([shape[0], shape[1]], [0; 2]).to_space()?,
        })
    }
}

impl<S: Space> Fields<S> {
    /// The interior of the output, and then that of the surface field.
    pub fn outputs(&self) -> Result<[Vec<f64>; 2], Error> {
        let output = match self.double.first() {
            Some(field) => field.to_host()?.to_vec(),
            None => self.single[0].to_host()?.iter().map(f64::from).collect(),
        };
        Ok([output, self.surface.to_host()?.to_vec()])
    }
}

fn exactly<T, const N: usize>(fields: &mut [T]) -> &mut [T; N] {
    fields.try_into().expect("a workload has a formula for each field")
}

fn w(n: f64, [i, j, k]: [f64; 3]) -> f64 {
    0.8 * (0.11 * i + 0.07 * j + 0.05 * k + n).sin()
        + 0.2 * (0.59 * i - 0.71 * j + 0.43 * k + 2.0 * n).sin()
}

pub fn all<S: Space>() -> [Workload<S>; 8] {
    [
        Workload {
            name: "triad",
            least_bytes: 24,
            halo: [0; 3],
            double: &[|_| 0.0, |p| w(1.0, p), |p| w(2.0, p)],
            single: &[],
            call: |fields| {
                let [out, a, b] = exactly(&mut fields.double);
                stencils::triad(a, b, out, 3.0)
            },
        },
        Workload {
            name: "heat",
            least_bytes: 16,
            halo: [1; 3],
            double: &[|_| 0.0, |p| w(1.0, p)],
            single: &[],
            call: |fields| {
                let [out, u] = exactly(&mut fields.double);
                stencils::heat(u, out, 0.1)
            },
        },
        Workload {
            name: "hdiff",
            least_bytes: 24,
            halo: [2, 2, 0],
            double: &[|_| 0.0, |p| w(1.0, p), |p| 0.025 + 0.005 * w(2.0, p)],
            single: &[],
            call: |fields| {
                let [out, u, coeff] = exactly(&mut fields.double);
                stencils::hdiff(u, coeff, out)
            },
        },
        Workload {
            name: "vadv",
            least_bytes: 48,
            halo: [1, 0, 0],
            double: &[
                |p| 0.002 * w(3.0, p),
                |p| w(1.0, p),
                |[i, j, k]| (0.11 * i + 0.07 * j + 1.0).sin() * (0.06 + 0.04 * (0.05 * k).sin()),
                |p| w(1.1, p),
                |p| 0.001 * w(2.0, p),
            ],
            single: &[],
            call: |fields| {
                let [tendency, stage, wind, now, forcing] = exactly(&mut fields.double);
                stencils::vadv(stage, wind, now, forcing, tendency, 0.15)
            },
        },
        Workload {
            name: "wave",
            least_bytes: 16,
            halo: [4; 3],
            double: &[],
            single: &[|p| w(0.9, p), |p| w(1.0, p), |p| 0.1 + 0.04 * w(2.0, p)],
            call: |fields| {
                let [older, pressure, speed] = exactly(&mut fields.single);
                stencils::wave(pressure, speed, older)
            },
        },
        Workload {
            name: "transport",
            least_bytes: 32,
            halo: [3, 3, 0],
            double: &[|_| 0.0, |p| w(1.0, p), |p| 0.4 * w(2.0, p), |p| 0.4 * w(3.0, p)],
            single: &[],
            call: |fields| {
                let [out, q, cx, cy] = exactly(&mut fields.double);
                stencils::transport(q, cx, cy, out)
            },
        },
        Workload {
            name: "rain",
            least_bytes: 40,
            halo: [0; 3],
            double: &[
                |_| 0.0,
                |p| 100_000.0 * (-0.0125 * p[2]).exp(),
                |p| 300.0 - 0.65 * p[2] + 2.0 * w(1.0, p),
                |p| 0.022 * (-0.032 * p[2]).exp() * (1.0 + 0.2 * w(2.0, p)),
                |p| 0.001 * (1.0 + w(3.0, p)),
            ],
            single: &[],
            call: |fields| {
                let [heating, pressure, temperature, vapour, water] = exactly(&mut fields.double);
                stencils::rain(pressure, temperature, vapour, water, heating, &mut fields.surface)
            },
        },
        Workload {
            name: "heat_steps",
            least_bytes: 16 * STEPS,
            halo: [1; 3],
            double: &[|p| w(1.0, p), |p| w(1.0, p)],
            single: &[],
            call: |fields| {
                let [u, v] = exactly(&mut fields.double);
                stencils::heat_steps(u, v, 0.1, STEPS)
            },
        },
    ]
}
