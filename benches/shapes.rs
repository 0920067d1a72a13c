//! Shows how the time for a point depends on the grid's shape and on the threads, and what a call costs.

#[path = "workloads/planes.rs"]
mod planes;
mod timing;
#[allow(dead_code, reason = "no output is looked at")]
mod workloads;

use std::hint::black_box;

use anyhow::Result;
use clap::Parser;
use rayon::ThreadPoolBuilder;
use stencil::prelude::*;
use timing::in_turns;
use workloads::Workload;

const LARGE: [usize; 3] = [512, 512, 80];
const OTHERS: [[usize; 3]; 2] = [[500, 500, 79], [1600, 1600, 80]];
const PLANE: [usize; 2] = [4096, 4096];

fn main() -> Result<()> {
    timing::NoOptions::parse();
    let [triad, heat, hdiff, vadv, wave, transport, rain, ..] = workloads::all::<Host>();
    small_call(&heat)?;
    threads(&rain)?;
    println!("\nTime for a point, over that at {LARGE:?}:\n");
    println!("| Workload | {:?} | {:?} | IJ twin at {PLANE:?} |", OTHERS[0], OTHERS[1]);
    for workload in [triad, heat, hdiff, vadv, wave, transport, rain] {
        shapes(&workload)?;
    }
    Ok(())
}

fn shapes(workload: &Workload<Host>) -> Result<()> {
    let mut large = workload.fields(LARGE)?;
    let mut against_large = |shape: &[usize], call: &mut dyn FnMut() -> Result<(), Error>| {
        let [usual, other] = in_turns([&mut || (workload.call)(&mut large), call])?;
        let points = |shape: &[usize]| shape.iter().product::<usize>() as f64;
        anyhow::Ok(format!("{:.2}", other / points(shape) / (usual / points(&LARGE))))
    };
    let mut cells = vec![workload.name.to_owned()];
    for shape in OTHERS {
        let mut fields = workload.fields(shape)?;
        cells.push(against_large(&shape, &mut || (workload.call)(&mut fields))?);
    }
    cells.push(match planes::twin(workload.name, PLANE) {
        Some(mut call) => against_large(&PLANE, &mut call)?,
        None => "-".to_owned(),
    });
    println!("| {} |", cells.join(" | "));
    Ok(())
}

fn threads(workload: &Workload<Host>) -> Result<()> {
    let on = |threads| {
        let (pool, mut fields) =
            (ThreadPoolBuilder::new().num_threads(threads).build()?, workload.fields(LARGE)?);
        anyhow::Ok(move || pool.install(|| (workload.call)(&mut fields)))
    };
    let [one, two] = in_turns([&mut on(1)?, &mut on(2)?])?;
    println!("`{}` on two threads is {:.2} times as fast as on one.", workload.name, one / two);
    Ok(())
}

fn small_call(heat: &Workload<Host>) -> Result<()> {
    /// Enough to hide the clock's own cost.
    const CALLS: usize = 1000;
    let mut fields = heat.fields([8; 3])?;
    let (u, mut out) = (vec![1.0; 1000], vec![0.0; 1000]);
    let [ours, by_hand] =
        in_turns([&mut || (0..CALLS).try_for_each(|_| (heat.call)(&mut fields)), &mut || {
            (0..CALLS).for_each(|_| heat_by_hand(black_box(&u), black_box(&mut out), black_box(8)));
            Ok(())
        }])?;
    let (microseconds, ratio) = (1e6 * ours / CALLS as f64, ours / by_hand);
    println!("`heat` on 8 x 8 x 8 takes {microseconds:.2} us: {ratio:.2} times a loop by hand.");
    Ok(())
}

/// On a cube of `n` points with a halo of one.
fn heat_by_hand(u: &[f64], out: &mut [f64], n: usize) {
    let (row, plane) = (n + 2, (n + 2) * (n + 2));
    for k in 1..=n {
        for j in 1..=n {
            let at = k * plane + j * row + 1;
            let [west, east, south, north, below, above, here] =
                [at - 1, at + 1, at - row, at + row, at - plane, at + plane, at]
                    .map(|start| &u[start..][..n]);
            for (i, out) in out[at..][..n].iter_mut().enumerate() {
                let around = west[i] + east[i] + south[i] + north[i] + below[i] + above[i];
                *out = here[i] + 0.1 * (around - 6.0 * here[i]);
            }
        }
    }
}
