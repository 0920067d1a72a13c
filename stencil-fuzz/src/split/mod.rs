//! Random programs on fields that are split among processes, held against the oracle.
//!
//! A program calls a few random stencils on shared fields, with fills, writes and swaps between
//! them. The kernels are interpreted; all else is as a user runs it. After each step the fields are
//! gathered, which leaves their ghost cells as stale as they were.

mod fields;
mod interpreted;

use std::collections::BTreeMap;

use fastrand::Rng;
use stencil::cluster::Decomposition;
use stencil::cluster::mpi::traits::Communicator;
use stencil_core::geometry::Axis;
use stencil_core::scalar::Op;
use stencil_core::table::Work;
use stencil_core::{Options, compile};

use crate::call::{Call, Instance, Outcome};
use crate::case::Case;
use crate::generate::Feature;
use crate::sample::{Sizes, sample};
use crate::setting::{Setting, random_options};
use crate::trial::accepted;
use fields::Shared;
use interpreted::Interpreter;

/// From blocks without points to those with an interior and a rim.
const LENGTHS: [&[i64]; 3] = [&[1, 3, 6, 9, 14, 90], &[1, 2, 5, 8, 13, 36], &[1, 2, 3, 5]];
const MOST_POINTS: i64 = 1200;
const STENCILS: usize = 2;
const STEPS: usize = 7;

/// What the programs have done.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub calls: usize,
    pub faults: usize,
    pub refusals: usize,
    /// The calls with a read at any position along a split axis, which are refused.
    pub undistributable: usize,
    /// The fields that a second stencil took over from the first.
    pub shared_fields: usize,
    /// Those of this process.
    pub messages: u64,
}

/// A stencil with its arguments.
struct Prepared {
    case: Case,
    interpreter: Interpreter,
    call: Call,
    /// Each field's index among the program's.
    fields: BTreeMap<String, usize>,
}

/// Runs the program of a seed. All processes call this, and on an `Err` should be ended.
pub fn check(world: &impl Communicator, seed: u64, tally: &mut Tally) -> Result<(), String> {
    let mut rng = Rng::with_seed(seed);
    let (sizes, processes) = (one_size(&mut rng), world.size() as usize);
    let divisors = Vec::from_iter((1..=processes).filter(|&count| processes.is_multiple_of(count)));
    let along = divisors[rng.usize(..divisors.len())];
    let size = [Axis::I, Axis::J].map(|axis| sizes.lengths[axis][0] as usize);
    let grid = Decomposition::with_layout(world, size, [along, processes / along]);
    let grid = grid.map_err(|error| error.to_string())?;
    let mut tuning = Setting::random(&mut rng).0;
    tuning.threads = 1;
    tuning.clone().force();

    let mut fields = Vec::new();
    let mut stencils =
        [(); STENCILS].map(|()| prepare(&grid, &sizes, &mut fields, &mut rng, tally));
    for step in 0..STEPS {
        let stencil = &mut stencils[if step < STENCILS { step } else { rng.usize(..STENCILS) }];
        run(stencil, &mut fields, tally).map_err(|problem| {
            let Prepared { case, call, .. } = stencil;
            format!("{problem}\nat step {step} of {grid:?}\n{}\n{call}\n{tuning:?}", case.source)
        })?;
        let (one, other) = (rng.usize(..fields.len()), rng.usize(..fields.len()));
        match rng.u32(..5) {
            0 => fields[one].fill(&mut rng)?,
            1 => fields[one].scatter(&mut rng)?,
            2 | 3 if fields[one].is_like(&fields[other]) => fields.swap(one, other),
            _ => {}
        }
    }
    tally.messages += grid.traffic().messages;
    Ok(())
}

fn one_size(rng: &mut Rng) -> Sizes {
    loop {
        let lengths = LENGTHS.map(|all| std::slice::from_ref(&all[rng.usize(..all.len())]));
        if lengths.iter().map(|one| one[0]).product::<i64>() <= MOST_POINTS {
            return Sizes { lengths, most_points: MOST_POINTS };
        }
    }
}

/// A stencil without a floating-point sum along I or J, whose bits may depend on the processes.
fn prepare(
    grid: &Decomposition,
    sizes: &Sizes,
    all: &mut Vec<Shared>,
    rng: &mut Rng,
    tally: &mut Tally,
) -> Prepared {
    let (case, compiled, mut call) = loop {
        let Ok((_, case, _)) = accepted(rng.u64(..), Feature::ALL) else { continue };
        let options = if rng.bool() { Options::default() } else { random_options(rng) };
        let compiled = compile(case.stencil.clone(), &options);
        let call = sample(&case, Instance::random(rng), sizes, rng);
        let (schedule, generics) = (&compiled.table.schedule, case.inputs(&call).generics);
        let is_inexact = schedule.stages.values().any(|stage| {
            matches!(stage.work, Work::Fold(Op::Add, Axis::I | Axis::J))
                && schedule.buffers[stage.writes[0].buffer].ty.resolve(&generics).is_real()
        });
        if !is_inexact && call.fields.keys().any(|name| case.field(name).is_some()) {
            break (case, compiled, call);
        }
    };
    let (mut fields, older) = (BTreeMap::new(), all.len());
    let (generics, may_change) = (case.inputs(&call).generics, !call.must_be_refused);
    for (id, name, _) in case.parameters().filter(|&(_, _, component)| component == 0) {
        let Some(argument) = call.fields.get_mut(name) else { continue };
        let ty = case.stencil.buffers[id].ty.resolve(&generics);
        let suits = |index: &usize| {
            all[*index].serves(ty, argument) && !fields.values().any(|taken| taken == index)
        };
        let found = (0..older).find(suits).filter(|_| may_change);
        tally.shared_fields += usize::from(found.is_some());
        let index = found.unwrap_or_else(|| {
            all.push(Shared::new(grid, ty, argument, may_change && rng.bool()));
            all.len() - 1
        });
        fields.insert(name.to_owned(), index);
    }
    Prepared { interpreter: Interpreter::new(compiled, &generics), case, call, fields }
}

fn run(stencil: &mut Prepared, all: &mut [Shared], tally: &mut Tally) -> Result<(), String> {
    let Prepared { case, interpreter, call, fields } = stencil;
    let first_level = call.first_level.unwrap_or(0);
    for (name, argument) in &mut call.fields {
        fields.get(name).into_iter().for_each(|&index| all[index].describe(argument, first_level));
    }
    let Some(expected) = case.expected(call)? else { return Ok(()) };
    let raws = case.stencil.fields.values().map(|field| Some(all[*fields.get(&field.name)?].raw()));
    // SAFETY: the fields are distinct, have the stencil's types and axes, and are ours alone.
    let ended = unsafe { interpreter.call(case, call, &raws.collect::<Vec<_>>()) }?;

    let mut arrays = call.arrays();
    for (name, &index) in &*fields {
        let mut argument = call.fields[name].clone();
        all[index].gather();
        all[index].describe(&mut argument, first_level);
        arrays.insert(name.clone(), argument.components);
    }
    let (count, outcome) = match ended {
        Ok(results) => (&mut tally.calls, Outcome::Done { fields: arrays, results }),
        Err(error) if error.is_fault() => (&mut tally.faults, Outcome::Fault(error.to_string())),
        Err(error) if error.to_string().contains("is read at any position") => {
            tally.undistributable += 1;
            return Ok(());
        }
        Err(error) => {
            (&mut tally.refusals, Outcome::Refused { fields: arrays, message: error.to_string() })
        }
    };
    *count += 1;
    outcome.compare(&expected)
}
