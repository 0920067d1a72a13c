//! Restart files, which any number of processes can read.

use std::path::Path;

use stencil::cluster::{Decomposition, Split, Writer};
use stencil::{Error, netcdf};

use crate::HALO;
use crate::model::Water;

const CENTRES: [&str; 2] = ["x", "y"];
const FACES_ALONG: [&str; 2] = ["x_face", "y"];
const FACES_ACROSS: [&str; 2] = ["x", "y_face"];

pub fn save(grid: &Decomposition, water: &Water<Split>, path: &Path) -> Result<(), Error> {
    let mut file = Writer::create(grid, path)?;
    file.write("h", &water.h, CENTRES, "m")?;
    file.write("u", &water.u, FACES_ALONG, "m s-1")?;
    file.write("v", &water.v, FACES_ACROSS, "m s-1")?;
    file.finish()
}

pub fn load(grid: &Decomposition, path: &Path) -> Result<Water<Split>, Error> {
    let file = grid.agree(netcdf::Reader::open(path))?;
    let read = |name, dimensions| grid.read(&file.variable(name)?, dimensions, HALO);
    Ok(Water { h: read("h", CENTRES)?, u: read("u", FACES_ALONG)?, v: read("v", FACES_ACROSS)? })
}
