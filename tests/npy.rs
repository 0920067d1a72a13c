//! `.npy` files. `python/` holds them against NumPy.

use std::fs;

use stencil::{Indexing, Scalar, npy, prelude::*};
use tempfile::tempdir;

#[test]
fn every_type_keeps_its_bits() {
    fn round_trip<T: Scalar>(values: [T; 2]) {
        let folder = tempdir().unwrap();
        let path = folder.path().join("u.npy");
        for shape in [[40, 3, 2], [3, 0, 2]] {
            let u = Field::from_fn(shape, [1; 3], |[i, j, k]| values[usize::from(i * j > k)]);
            for indexing in [Indexing::Ijk, Indexing::Kji] {
                npy::write(&path, &u, indexing).unwrap();
                let again: Field<T> = npy::read(&path, indexing, [0; 3]).unwrap();
                assert_eq!(again.shape(), shape);
                assert_eq!(format!("{:?}", again.to_vec()), format!("{:?}", u.to_vec()));
            }
        }
    }
    round_trip([f32::NAN, 1e-45]);
    round_trip([-0.0, f64::INFINITY]);
    round_trip([i8::MIN, 1]);
    round_trip([i16::MIN, 1]);
    round_trip([i32::MIN, 1]);
    round_trip([i64::MIN, i64::MAX]);
    round_trip([u8::MAX, 1]);
    round_trip([true, false]);
}

#[test]
fn a_value_is_rounded_but_never_otherwise_changed() {
    fn convert<T: Scalar>(value: f64) -> Result<T, Error> {
        let folder = tempdir().unwrap();
        let path = folder.path().join("u.npy");
        npy::write(&path, &Field::<f64, K>::from_fn([1], [0], |_| value), Indexing::Ijk)?;
        Ok(npy::read::<T, K>(&path, Indexing::Ijk, [0])?[[0]])
    }
    assert_eq!(convert::<f32>(0.1).unwrap(), 0.1);
    assert_eq!(convert::<u8>(255.0).unwrap(), 255);
    assert!(convert::<bool>(1.0).unwrap());
    let error = convert::<f32>(1e300).unwrap_err().to_string();
    assert!(error.ends_with("u.npy: a field of `f32` cannot hold the value 1e300"), "{error}");
    for value in [0.5, 256.0, -1.0, 1e300, f64::NAN, f64::INFINITY] {
        assert!(convert::<u8>(value).is_err() && convert::<bool>(value).is_err());
    }
}

#[test]
fn a_bad_file_is_named_with_the_cause() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("u.npy");
    let assert_refused = |cause: &str| {
        let error = npy::read::<f64, IJ>(&path, Indexing::Kji, [0; 2]).unwrap_err().to_string();
        assert!(error.contains("u.npy") && error.contains(cause), "{error}");
    };
    assert_refused("os error");
    npy::write(&path, &Field::<f64>::zeros([2, 3, 4], [0; 3]), Indexing::Kji).unwrap();
    assert_refused("the shape [4, 3, 2], but a field over IJ needs 2 dimensions");
    let whole = fs::read(&path).unwrap();
    for len in 10..whole.len() {
        fs::write(&path, &whole[..len]).unwrap();
        assert_refused("cut off");
    }
    fs::write(&path, "1.0, 2.0, 3.0, 4.0").unwrap();
    assert_refused("not a .npy file");
}

#[test]
fn a_refused_write_leaves_the_old_file() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("u.npy");
    fs::write(&path, "old").unwrap();
    let mut permissions = fs::metadata(&path).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&path, permissions).unwrap();
    let u = Field::<f64, K>::zeros([2], [0]);
    for target in [&path, folder.path(), &folder.path().join("absent/u.npy")] {
        let error = npy::write(target, &u, Indexing::Ijk).unwrap_err().to_string();
        assert!(error.starts_with(&format!("cannot write {}: ", target.display())), "{error}");
    }
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn a_write_keeps_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempdir().unwrap();
    let [path, link] = ["u.npy", "link.npy"].map(|name| folder.path().join(name));
    fs::write(&path, "old").unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&path, &link).unwrap();
    let u = Field::<f64, K>::zeros([2], [0]);
    npy::write(&link, &u, Indexing::Ijk).unwrap();
    assert_eq!(npy::read(&path, Indexing::Ijk, [0]).ok(), Some(u));
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
}
