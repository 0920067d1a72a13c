//! NetCDF files of split fields.

use std::path::PathBuf;

use stencil::cluster::Writer;
use stencil::netcdf::Reader;
use stencil::prelude::*;

use crate::harness::{assert_same, grid, noise, noisy, on_processes};

const AXES: [&str; 3] = ["x", "y", "z"];

/// The same on all processes.
fn path(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name)
}

#[test]
fn what_one_layout_writes_another_reads() {
    on_processes(4, |world| {
        let (writers, readers) = (grid(world, [9, 7], [2, 2])?, grid(world, [9, 7], [1, 4])?);
        let states = [1, 2].map(|seed| noisy::<IJK>(seed, [9, 7, 3], [1, 1, 0]));
        let wall = Field::<bool, JK>::from_fn([8, 3], [0, 0], |at| noise(3, &at) > 0.0);
        let mut file = Writer::create(&writers, path("layouts.nc"))?;
        file.attribute("title", "layouts")?;
        file.coordinate("z", &[1.0, 2.0, 4.0], "m")?;
        file.write("wall", &writers.split(&wall)?, ["y_face", "z"], "")?;
        file.variable_attribute("wall", "long_name", "solid")?;
        for (time, state) in states.iter().enumerate() {
            file.next_time(time as f64, "s")?;
            file.record("u", &writers.split(state)?, AXES, "m")?;
        }
        file.finish()?;

        let file = Reader::open(path("layouts.nc"))?;
        assert_eq!(file.variable("wall")?.attribute("long_name").as_deref(), Some("solid"));
        assert_same(&readers.read(&file.variable("wall")?, ["y_face", "z"], [0, 0])?, &wall);
        for (time, state) in states.iter().enumerate() {
            let variable = file.variable("u")?.at("time", time);
            let whole: Field<f64> = variable.read(AXES, [2, 0, 1])?;
            assert_eq!(&whole, state);
            assert_same(&readers.read(&variable, AXES, [2, 0, 1])?, &whole);
        }
        Ok(())
    });
}

#[test]
fn an_error_of_the_file_reaches_all() {
    on_processes(2, |world| {
        let grid = grid(world, [4, 4], [1, 2])?;
        let error = Writer::create(&grid, path("no folder/a.nc")).err().unwrap();
        assert!(error.to_string().contains("no folder/a.nc"), "{error}");

        let u = grid.from_fn([4, 4, 1], [0; 3], |[_, j, _]| if j == 3 { 0.5 } else { 1.0 })?;
        let mut file = Writer::create(&grid, path("errors.nc"))?;
        file.write("u", &u, AXES, "m")?;
        let error = file.write("u", &u, AXES, "m").unwrap_err();
        assert!(error.to_string().contains("already written"), "{error}");
        file.finish()?;

        let file = Reader::open(path("errors.nc"))?;
        let error = grid.read::<i32, IJK, 3>(&file.variable("u")?, AXES, [0; 3]).unwrap_err();
        assert!(error.to_string().ends_with("cannot hold the value 0.5 (on process 1)"), "{error}");
        Ok(())
    });
}
