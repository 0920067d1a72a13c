//! Runs a program in its two forms, on random sizes and with tiny tiles.

use std::collections::BTreeSet;

use fastrand::Rng;
use stencil::prelude::*;
use stencil::{Axes, Element};

use super::HALO;
use crate::setting::Setting;

/// The sizes that a program is run at, and the settings for each.
const SIZES: usize = 3;
const SETTINGS: usize = 3;
const MOST_STEPS: i64 = 9;
const MOST_POINTS: usize = 2000;

/// What can become of a program's calls, each with the words that tell it.
pub const FATES: [(&str, &str); 7] = [
    ("tiled", "tiled together"),
    ("shortened", "only copies"),
    ("fused", "never reach memory"),
    ("joined", "ran as one stencil"),
    ("specialised", "compiled in"),
    ("refused", "a refusal"),
    ("faulted", "a fault"),
];

/// What a program is given besides two fields.
#[derive(Clone)]
pub struct State<S: Space = Host> {
    pub c: Field<i64, IJK, S>,
    pub d: Field<i64, IJK, S>,
    pub p: Field<i64, IJ, S>,
    pub q: Field<i64, IJ, S>,
    pub r: Field<i64, IJ, S>,
    pub z: Field<i64, K, S>,
    pub v: Field<[i64; 2], IJK, S>,
    pub w: Field<[i64; 2], IJK, S>,
    pub traces: Field<i64, IJ, S>,
    pub points: [[isize; 3]; 3],
    pub flat_points: [[isize; 2]; 3],
    pub table: Vec<i64>,
    pub count: i64,
    pub log: Vec<i64>,
}

type Run = fn(&mut Field<i64>, &mut Field<i64>, &mut State, i64) -> Result<i64, Error>;

#[derive(Clone)]
struct World {
    a: Field<i64>,
    b: Field<i64>,
    state: State,
}

fn noise(salt: u64, at: &[isize]) -> i64 {
    at.iter().fold(salt, |hash, &at| Rng::with_seed(hash ^ at as u64).u64(..)).cast_signed()
}

/// Every value, the halo's too.
fn values<
    T: Element<Scalar = i64>,
    A: Axes<Shape = [usize; N], Position = [isize; N]>,
    const N: usize,
>(
    field: &FieldRef<T, A>,
) -> Vec<([isize; N], T)> {
    let (shape, halo) = (field.shape(), field.halo().map(usize::cast_signed));
    let stored = std::array::from_fn(|axis| -halo[axis]..shape[axis].cast_signed() + halo[axis]);
    let all = field.slice(stored, [0; N]);
    let own = |at: [isize; N]| std::array::from_fn(|axis| at[axis] - halo[axis]);
    all.positions().map(|at| (own(at), all.get(at))).collect()
}

impl World {
    fn random(rng: &mut Rng) -> Self {
        let shape = loop {
            let choices = [[3, 4, 5, 9, 17], [3, 4, 7, 19, 40], [1, 3, 6, 13, 30]];
            let shape = choices.map(|lengths| lengths[rng.usize(..lengths.len())]);
            if shape.iter().product::<usize>() <= MOST_POINTS {
                break shape;
            }
        };
        let point = |_| shape.map(|length| rng.isize(-1..=length.cast_signed()));
        let points = std::array::from_fn(point);
        let ([ni, nj, nk], halo) = (shape, HALO as usize);
        let cube = |salt| Field::from_fn(shape, [halo; 3], move |at| noise(salt, &at));
        let plane =
            |salt| Field::<i64, IJ>::from_fn([ni, nj], [halo; 2], move |at| noise(salt, &at));
        let pair = |salt| {
            Field::from_fn(shape, [halo; 3], move |at| [noise(salt, &at), noise(!salt, &at)])
        };
        let state = State {
            c: cube(rng.u64(..)),
            d: cube(rng.u64(..)),
            p: plane(rng.u64(..)),
            q: plane(rng.u64(..)),
            r: plane(rng.u64(..)),
            z: Field::from_fn([nk], [halo], |at: [isize; 1]| noise(0, &at)),
            v: pair(rng.u64(..)),
            w: pair(rng.u64(..)),
            traces: Field::zeros([3, 2 * MOST_STEPS as usize], [0; 2]),
            points,
            flat_points: points.map(|[i, j, _]| [i, j]),
            table: vec![1, 2, 3],
            count: 0,
            log: Vec::new(),
        };
        Self { a: cube(rng.u64(..)), b: cube(rng.u64(..)), state }
    }

    fn run(&mut self, program: Run, steps: i64) -> Result<i64, Error> {
        program(&mut self.a, &mut self.b, &mut self.state, steps)
    }

    fn compare_fields(&self, expected: &Self) -> Result<(), String> {
        macro_rules! compare {
            ($($($name:ident).+),*) => {$(
                let mut pairs = values(&self.$($name).+).into_iter().zip(values(&expected.$($name).+));
                if let Some(((at, found), (_, wanted))) = pairs.find(|(a, b)| a != b) {
                    let name = stringify!($($name).+);
                    return Err(format!("a wrong value: `{name}` at {at:?} is {found:?}, not {wanted:?}"));
                }
            )*};
        }
        compare!(
            a,
            b,
            state.c,
            state.d,
            state.p,
            state.q,
            state.r,
            state.z,
            state.v,
            state.w,
            state.traces
        );
        Ok(())
    }

    /// What other code has done, which even a fault does not change.
    fn effects(&self) -> (&[i64], i64, &[i64]) {
        (&self.state.table, self.state.count, &self.state.log)
    }
}

fn describe(outcome: &Result<i64, Error>) -> String {
    match outcome {
        Ok(value) => value.to_string(),
        Err(error) if error.is_fault() => "a fault".into(),
        Err(error) => format!("a refusal, {error}"),
    }
}

/// What a batch runs for one program. It ends by printing which of the [`FATES`] it has met.
pub fn compare(seed: u64, plain: Run, marked: Run) -> Result<(), String> {
    let (mut rng, mut fates) = (Rng::with_seed(seed), BTreeSet::new());
    for _ in 0..SIZES {
        let (start, steps) = (World::random(&mut rng), rng.i64(1..=MOST_STEPS));
        let mut expected = start.clone();
        let outcome = expected.run(plain, steps);
        let wanted = describe(&outcome);
        for _ in 0..SETTINGS {
            let (mut world, setting) = (start.clone(), Setting::for_programs(&mut rng));
            println!("\nshape {:?}, {steps} steps, {setting:?}", start.a.shape());
            let (found, report) =
                setting.install(|| stencil::explain(|| describe(&world.run(marked, steps))));
            print!("{report}");
            if (&found, world.effects()) != (&wanted, expected.effects()) {
                let (effects, expected) = (world.effects(), expected.effects());
                return Err(format!(
                    "a wrong result: {found} and {effects:?}, not {wanted} and {expected:?}"
                ));
            }
            if !outcome.as_ref().is_err_and(Error::is_fault) {
                world.compare_fields(&expected)?;
            }
            let met =
                FATES.iter().filter(|(_, words)| report.contains(words) || found.contains(words));
            fates.extend(met.map(|&(fate, _)| fate));
        }
    }
    println!("\npassed: {fates:?}");
    Ok(())
}
