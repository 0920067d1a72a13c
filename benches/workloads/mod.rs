//! The benchmark workloads with their inputs, in any space.

pub mod models;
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
    /// The values of each field, with the outputs first.
    double: &'static [Formula],
    single: &'static [Formula],
    flat: &'static [Formula],
    /// How many of the 3-D fields are outputs.
    outputs: usize,
    pub call: fn(&mut Fields<S>) -> Result<(), Error>,
}

pub struct Fields<S: Space> {
    double: Vec<Field<f64, IJK, S>>,
    single: Vec<Field<f32, IJK, S>>,
    flat: Vec<Field<f64, IJ, S>>,
    outputs: usize,
}

impl<S: Space> Workload<S> {
    const PLAIN: Self = Self {
        name: "",
        least_bytes: 0,
        halo: [0; 3],
        double: &[],
        single: &[],
        flat: &[],
        outputs: 1,
        call: |_| Ok(()),
    };

    pub fn fields(&self, shape: [usize; 3]) -> Result<Fields<S>, Error> {
        let value = |formula: &Formula, at: [isize; 3]| formula(at.map(|along| along as f64));
        let double = |formula| Field::from_fn(shape, self.halo, |at| value(formula, at)).to_space();
        let single =
            |formula| Field::from_fn(shape, self.halo, |at| value(formula, at) as f32).to_space();
        let flat = |formula| {
            let (shape, halo) = ([shape[0], shape[1]], [self.halo[0], self.halo[1]]);
            Field::<f64, IJ>::from_fn(shape, halo, |[i, j]| value(formula, [i, j, 0])).to_space()
        };
        Ok(Fields {
            double: self.double.iter().map(double).collect::<Result<_, _>>()?,
            single: self.single.iter().map(single).collect::<Result<_, _>>()?,
            flat: self.flat.iter().map(flat).collect::<Result<_, _>>()?,
            outputs: self.outputs,
        })
    }
}

impl<S: Space> Fields<S> {
    /// The interiors of the 3-D outputs, and then of all IJ fields.
    pub fn outputs(&self) -> Result<Vec<Vec<f64>>, Error> {
        let double = self.double.iter().map(|field| Ok(field.to_host()?.to_vec()));
        let single =
            self.single.iter().map(|field| Ok(field.to_host()?.iter().map(f64::from).collect()));
        let flat = self.flat.iter().map(|field| Ok(field.to_host()?.to_vec()));
        double.chain(single).take(self.outputs).chain(flat).collect()
    }
}

fn exactly<T, const N: usize>(fields: &mut [T]) -> &mut [T; N] {
    fields.try_into().expect("a workload has a formula for each field")
}

pub fn w(n: f64, [i, j, k]: [f64; 3]) -> f64 {
    0.8 * (0.11 * i + 0.07 * j + 0.05 * k + n).sin()
        + 0.2 * (0.59 * i - 0.71 * j + 0.43 * k + 2.0 * n).sin()
}

/// All, if there is no name.
pub fn named<S: Space>(names: &[String]) -> anyhow::Result<Vec<Workload<S>>> {
    let find = |name: &String| {
        let found = all().into_iter().find(|workload| workload.name == name);
        found.ok_or_else(|| anyhow::anyhow!("no workload is called `{name}`"))
    };
    if names.is_empty() { Ok(all().into()) } else { names.iter().map(find).collect() }
}

pub fn all<S: Space>() -> [Workload<S>; 12] {
    [
        Workload {
            name: "triad",
            least_bytes: 24,
            double: &[|_| 0.0, |p| w(1.0, p), |p| w(2.0, p)],
            call: |fields| {
                let [out, a, b] = exactly(&mut fields.double);
                stencils::triad(a, b, out, 3.0)
            },
            ..Workload::PLAIN
        },
        Workload {
            name: "heat",
            least_bytes: 16,
            halo: [1; 3],
            double: &[|_| 0.0, |p| w(1.0, p)],
            call: |fields| {
                let [out, u] = exactly(&mut fields.double);
                stencils::heat(u, out, 0.1)
            },
            ..Workload::PLAIN
        },
        Workload {
            name: "hdiff",
            least_bytes: 24,
            halo: [2, 2, 0],
            double: &[|_| 0.0, |p| w(1.0, p), |p| 0.025 + 0.005 * w(2.0, p)],
            call: |fields| {
                let [out, u, coeff] = exactly(&mut fields.double);
                stencils::hdiff(u, coeff, out)
            },
            ..Workload::PLAIN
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
            call: |fields| {
                let [tendency, stage, wind, now, forcing] = exactly(&mut fields.double);
                stencils::vadv(stage, wind, now, forcing, tendency, 0.15)
            },
            ..Workload::PLAIN
        },
        Workload {
            name: "wave",
            least_bytes: 16,
            halo: [4; 3],
            single: &[|p| w(0.9, p), |p| w(1.0, p), |p| 0.1 + 0.04 * w(2.0, p)],
            call: |fields| {
                let [older, pressure, speed] = exactly(&mut fields.single);
                stencils::wave(pressure, speed, older)
            },
            ..Workload::PLAIN
        },
        Workload {
            name: "transport",
            least_bytes: 32,
            halo: [3, 3, 0],
            double: &[|_| 0.0, |p| w(1.0, p), |p| 0.4 * w(2.0, p), |p| 0.4 * w(3.0, p)],
            call: |fields| {
                let [out, q, cx, cy] = exactly(&mut fields.double);
                stencils::transport(q, cx, cy, out)
            },
            ..Workload::PLAIN
        },
        Workload {
            name: "rain",
            least_bytes: 40,
            double: &[
                |_| 0.0,
                |p| 100_000.0 * (-0.0125 * p[2]).exp(),
                |p| 300.0 - 0.65 * p[2] + 2.0 * w(1.0, p),
                |p| 0.022 * (-0.032 * p[2]).exp() * (1.0 + 0.2 * w(2.0, p)),
                |p| 0.001 * (1.0 + w(3.0, p)),
            ],
            flat: &[|_| 0.0],
            call: |fields| {
                let [heating, pressure, temperature, vapour, water] = exactly(&mut fields.double);
                let [surface] = exactly(&mut fields.flat);
                stencils::rain(pressure, temperature, vapour, water, heating, surface)
            },
            ..Workload::PLAIN
        },
        Workload {
            name: "heat_steps",
            least_bytes: 16 * STEPS,
            halo: [1; 3],
            double: &[|p| w(1.0, p), |p| w(1.0, p)],
            call: |fields| {
                let [u, v] = exactly(&mut fields.double);
                stencils::heat_steps(u, v, 0.1, STEPS)
            },
            ..Workload::PLAIN
        },
        Workload {
            name: "tendencies",
            least_bytes: 112,
            halo: [1; 3],
            double: &[
                |_| 0.0,
                |_| 0.0,
                |_| 0.0,
                |_| 0.0,
                |_| 0.0,
                |_| 0.0,
                |p| w(1.0, p),
                |p| w(2.0, p),
                |p| 0.1 * w(3.0, p),
                |p| 300.0 + w(4.0, p),
                |p| w(5.0, p),
                |p| 1.0 + 0.1 * w(6.0, p),
                |p| 0.01 + 0.002 * w(7.0, p),
                |p| 0.001 + 0.001 * w(8.0, p),
            ],
            outputs: 6,
            call: |fields| {
                let [du, dv, dw, dt, dq, dc, u, v, w, t, p, rho, q, c] =
                    exactly(&mut fields.double);
                models::tendencies(u, v, w, t, p, rho, q, c, du, dv, dw, dt, dq, dc, 1e-4)
            },
            ..Workload::PLAIN
        },
        Workload {
            name: "damping",
            least_bytes: 32,
            halo: [2, 2, 0],
            double: &[|_| 0.0, |_| 0.0, |p| w(1.0, p), |p| w(2.0, p)],
            flat: &[
                |p| 1.0 + 0.1 * w(3.0, p),
                |p| 1.0 + 0.1 * w(4.0, p),
                |p| 0.2 * w(5.0, p),
                |p| 1.0 + 0.1 * w(6.0, p),
            ],
            outputs: 2,
            call: |fields| {
                let [new_u, new_v, u, v] = exactly(&mut fields.double);
                let [dx, dy, skew, per_area] = exactly(&mut fields.flat);
                models::damping(u, v, dx, dy, skew, per_area, new_u, new_v, 0.1)
            },
            ..Workload::PLAIN
        },
        Workload {
            name: "remap",
            least_bytes: 32,
            halo: [0, 0, 4],
            double: &[
                |_| 0.0,
                |p| p[2] + 2.5 * w(1.0, p),
                |p| p[2] + 0.3 * w(2.0, p),
                |p| w(3.0, p),
            ],
            call: |fields| {
                let [out, moved, fixed, q] = exactly(&mut fields.double);
                models::remap(moved, fixed, q, out)
            },
            ..Workload::PLAIN
        },
        Workload {
            name: "mixing",
            least_bytes: 56,
            halo: [0, 0, 1],
            double: &[
                |_| 0.0,
                |_| 0.0,
                |_| 0.0,
                |p| 100.0 + 50.0 * p[2] + 10.0 * w(1.0, p),
                |p| 5.0 * w(2.0, p),
                |p| 5.0 * w(3.0, p),
                |p| 300.0 + 0.05 * p[2] + w(4.0, p),
            ],
            outputs: 3,
            call: |fields| {
                let [new_u, new_v, new_theta, height, u, v, theta] = exactly(&mut fields.double);
                models::mixing(height, u, v, theta, new_u, new_v, new_theta, 60.0)
            },
            ..Workload::PLAIN
        },
    ]
}
