//! NetCDF files. `python/` holds them against xarray.

use std::fmt::Debug;
use std::fs;

use stencil::netcdf::{Reader, Writer};
use stencil::prelude::*;
use tempfile::tempdir;

#[track_caller]
fn assert_refused<R: Debug>(result: Result<R, Error>, cause: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains("run.nc") && error.contains(cause), "{error}");
}

fn numbered(offset: f64) -> Field<f64> {
    Field::from_fn([4, 3, 2], [1; 3], |[i, j, k]| offset + (i + 10 * j + 100 * k) as f64 / 3.0)
}

#[test]
fn records_come_back_by_the_names_of_dimensions() -> Result<(), Error> {
    let folder = tempdir().unwrap();
    let path = folder.path().join("run.nc");
    let mut output = Writer::create(&path)?;
    for time in [0.0, 1.0, 2.0] {
        output.next_time(time, "s")?;
        if time != 1.0 {
            output.record("θ", &numbered(time), ["x", "y", "z"], "K")?;
        }
    }
    output.finish()?;

    let input = Reader::open(&path)?;
    let theta = input.variable("θ")?;
    let at = |time| theta.clone().at("time", time);
    assert_eq!(at(2).read(["x", "y", "z"], [0; 3])?, numbered(2.0));
    assert!(at(1).values()?.iter().all(|value| value.is_nan()));
    let section: Field<f64, IK> = at(0).at("y", 2).read(["z", "x"], [0; 2])?;
    assert_eq!((section.shape(), section[[1, 3]]), ([2, 4], 41.0));

    assert_refused(input.variable("u"), r#"no variable `u`, only ["time", "θ"]"#);
    assert_refused(at(3).values(), "`time` has length 3, and no index 3");
    assert_refused(theta.read::<f64, IJK, 3>(["x", "y", "z"], [0; 3]), r#".at("time", index)"#);
    assert_refused(at(0).read::<f64, IJK, 3>(["x", "y", "k"], [0; 3]), "no dimension `k`");
    assert_refused(at(0).read::<f64, IJK, 3>(["x", "x", "z"], [0; 3]), "two axes");
    assert_refused(at(1).read::<i32, IJK, 3>(["x", "y", "z"], [0; 3]), "value NaN");
    Ok(())
}

#[test]
fn a_refused_call_changes_nothing() -> Result<(), Error> {
    let folder = tempdir().unwrap();
    let path = folder.path().join("run.nc");
    let (u, axes) = (numbered(0.0), ["x", "y", "z"]);
    let mut output = Writer::create(&path)?;
    output.write("u", &u, axes, "m")?;
    assert_refused(output.write("u", &u, axes, "m"), "already written");
    assert_refused(
        output.write("v", &u, ["y", "x", "new"], ""),
        "`x` has length 4 in the file, but 3",
    );
    assert_refused(output.write("v", &u, ["a", "a", "b"], ""), "two axes");
    assert_refused(output.write("v", &u, ["x", "y", "time"], ""), "next_time");
    assert_refused(output.coordinate("v", &[], ""), "is empty");
    for name in ["", "a/b", "a\0b", " a", &"a".repeat(300)] {
        assert_refused(output.write(name, &u, axes, ""), "not a name");
        assert_refused(output.attribute(name, ""), "not a name");
    }
    assert_refused(output.variable_attribute("v", "note", ""), "not been written");
    assert_refused(output.record("v", &u, axes, "m"), "next_time");
    output.next_time(0.0, "s")?;
    output.record("v", &u, axes, "m")?;
    assert_refused(output.record("v", &u, axes, "m"), "already recorded");
    assert_refused(output.next_time(1.0, "h"), r#"in "s""#);
    output.next_time(1.0, "s")?;
    assert_refused(output.record("v", &u, axes, "km"), r#"in "m""#);
    output.finish()?;

    let input = Reader::open(&path)?;
    assert_eq!(input.variable_names(), ["u", "time", "v"]);
    assert_eq!(input.variable("time")?.values()?, [0.0, 1.0]);
    Ok(())
}

#[test]
fn an_unfinished_file_leaves_the_old_one() -> Result<(), Error> {
    let folder = tempdir().unwrap();
    let path = folder.path().join("run.nc");
    fs::write(&path, "the old contents").unwrap();
    let mut output = Writer::create(&path)?;
    output.write("u", &numbered(0.0), ["x", "y", "z"], "")?;
    drop(output);
    assert_eq!(fs::read(&path).unwrap(), b"the old contents");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert_refused(Reader::open(&path), "not NetCDF");
    Ok(())
}
