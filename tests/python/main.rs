//! Files exchanged with NumPy and xarray, through `peer.py`.
//!
//! Install `requirements.txt` for the `python3` on the path, then run
//! `cargo test --features netcdf,npy --test python`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use stencil::{Indexing, netcdf, npy, prelude::*};
use tempfile::{TempDir, tempdir};

fn run_peer(task: &str, folder: &TempDir) {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/python/peer.py");
    let mut command = Command::new("python3");
    command.arg(script).arg(task).arg(folder.path());
    assert!(command.status().expect("python3 starts").success(), "{task} failed");
}

/// The folder with the files that a task writes, and their paths.
fn written_by_peer(task: &str) -> (TempDir, Vec<PathBuf>) {
    let folder = tempdir().unwrap();
    run_peer(task, &folder);
    let paths = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    (folder, paths)
}

/// The same as `numbered` in `peer.py`.
fn numbered() -> Field<f64> {
    Field::from_fn([5, 3, 2], [1; 3], |[i, j, k]| (i + 10 * j + 100 * k) as f64)
}

#[test]
fn numpy_and_xarray_open_what_we_write() -> Result<(), Error> {
    let folder = tempdir().unwrap();
    let u = numbered();
    npy::write(folder.path().join("kji.npy"), &u, Indexing::Kji)?;
    npy::write(folder.path().join("ijk.npy"), &u, Indexing::Ijk)?;

    let mut output = netcdf::Writer::create(folder.path().join("run.nc"))?;
    output.attribute("title", "θ \"quoted\"")?;
    output.coordinate("y", &[0.5, 1.5, 2.5], "km")?;
    let land = Field::<bool, I>::from_fn([5], [0], |[i]| i > 2);
    output.write("land", &land, ["x"], "")?;
    output.next_time(0.0, "hours since 2000-01-01")?;
    output.next_time(6.0, "hours since 2000-01-01")?;
    output.record("u", &u, ["x", "y", "z"], "m s-1")?;
    output.finish()?;
    run_peer("check", &folder);
    Ok(())
}

#[test]
fn we_open_what_numpy_writes() -> Result<(), Error> {
    let (_folder, paths) = written_by_peer("write_npy");
    assert_eq!(paths.len(), 40);
    for path in paths {
        assert_eq!(npy::read(&path, Indexing::Kji, [0; 3])?, numbered(), "{path:?}");
    }
    Ok(())
}

#[test]
fn we_open_what_xarray_writes() -> Result<(), Error> {
    let (_folder, paths) = written_by_peer("write_netcdf");
    assert_eq!(paths.len(), 5);
    for path in paths {
        let input = netcdf::Reader::open(&path)?;
        assert_eq!(input.attribute("version").as_deref(), Some("2.5"));
        let names = input.variable_names();
        assert!(names.len() >= 10, "{names:?}");
        for name in names {
            let variable = input.variable(&name)?.at("time", 1);
            let mut u: Field<f64> = variable.read(["x", "y", "z"], [0; 3])?;
            if name.ends_with("gap") {
                assert!(u[[4, 2, 1]].is_nan(), "{path:?} {name}");
                u[[4, 2, 1]] = 124.0;
            }
            assert_eq!(u.compare(&numbered())?.worst, None, "{path:?} {name}");
        }
    }
    Ok(())
}

#[test]
fn a_cut_off_netcdf_file_is_an_error() {
    for task in ["write_netcdf", "write_short_records"] {
        let (_folder, paths) = written_by_peer(task);
        for path in paths {
            netcdf::Reader::open(&path).unwrap();
            let whole = fs::read(&path).unwrap();
            // Up to three bytes at the end are padding.
            for len in (0..whole.len() - 3).rev().step_by(whole.len() / 20) {
                fs::write(&path, &whole[..len]).unwrap();
                let error = netcdf::Reader::open(&path).unwrap_err().to_string();
                assert!(error.contains("cut off") && error.contains(".nc"), "{error}");
            }
        }
    }
}
