//! The state in a NetCDF file, from which a run can go on with the same bits.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use stencil::netcdf::{Reader, Writer};

use crate::benchmark;
use crate::dynamics::{HALO, State};

const CENTRES: [&str; 2] = ["x", "z"];
const X_FACES: [&str; 2] = ["x_face", "z"];
const Z_FACES: [&str; 2] = ["x", "z_face"];

/// Starts a file for states on the grid of `state`.
pub fn create(path: &Path, state: &State) -> Result<Writer> {
    let spacing = benchmark::spacing(state);
    let positions = |count, first| Vec::from_iter((0..count).map(|n| (first + n as f64) * spacing));
    let mut file = Writer::create(path)?;
    file.attribute("title", "Density current of Straka et al. (1993)")?;
    for (name, cells) in CENTRES.into_iter().zip(state.theta.shape()) {
        file.coordinate(name, &positions(cells, 0.5), "m")?;
        file.coordinate(&format!("{name}_face"), &positions(cells + 1, 0.0), "m")?;
    }
    Ok(file)
}

pub fn append(file: &mut Writer, state: &State, second: usize) -> Result<()> {
    file.next_time(second as f64, "s")?;
    file.record("u", &state.u, X_FACES, "m s-1")?;
    file.record("w", &state.w, Z_FACES, "m s-1")?;
    file.record("theta", &state.theta, CENTRES, "K")?;
    file.record("exner", &state.exner, CENTRES, "1")?;
    Ok(())
}

/// The file's last state and its time. The halos are left for the model to fill.
pub fn last_state(path: &Path) -> Result<(State, usize)> {
    let file = Reader::open(path)?;
    let times = file.variable("time")?.values()?;
    let last = times.len().checked_sub(1);
    let last = last.with_context(|| format!("{} has no times", path.display()))?;
    let read = |name, dimensions| file.variable(name)?.at("time", last).read(dimensions, HALO);
    let state = State {
        u: read("u", X_FACES)?,
        w: read("w", Z_FACES)?,
        theta: read("theta", CENTRES)?,
        exner: read("exner", CENTRES)?,
    };
    let [columns, levels] = state.theta.shape();
    ensure!(columns == 4 * levels, "{} has another domain", path.display());
    Ok((state, times[last] as usize))
}
