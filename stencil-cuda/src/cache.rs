//! Keeps cubins between runs. The cache only saves time, so its own failures are no errors.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use sha2::{Digest, Sha256};

use crate::Result;

pub fn folder() -> Option<PathBuf> {
    match env::var_os("STENCIL_CACHE") {
        Some(folder) => (!folder.is_empty()).then(|| folder.into()),
        None => Some(dirs::cache_dir()?.join("stencil")),
    }
}

/// The entry for `key`, which `make` gives if it is missing or damaged.
pub fn remember(
    folder: Option<&Path>,
    key: &[&str],
    make: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let Some(folder) = folder else { return make() };
    let digest = Sha256::digest(key.join("\0"));
    let name: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    let path = folder.join(&name);
    if let Ok(entry) = fs::read(&path)
        && let Some((sum, contents)) = entry.split_first_chunk()
        && *sum == checksum(&name, contents)
    {
        return Ok(contents.to_vec());
    }
    let contents = make()?;
    let _ = write(folder, &path, &[&checksum(&name, &contents), &contents[..]].concat());
    Ok(contents)
}

fn checksum(name: &str, contents: &[u8]) -> [u8; 32] {
    let hasher = Sha256::new().chain_update(name).chain_update(contents);
    hasher.finalize().into()
}

/// Other processes see the whole entry or none of it.
fn write(folder: &Path, path: &Path, entry: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(entry)?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_made_once_and_again_when_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let get = |key, made: &[u8]| remember(Some(folder.path()), &[key], || Ok(made.to_vec()));
        assert_eq!(get("a", b"first").unwrap(), b"first");
        assert_eq!(get("a", b"second").unwrap(), b"first");

        let mut files = fs::read_dir(&folder).unwrap();
        let path = files.next().unwrap().unwrap().path();
        assert!(files.next().is_none());
        let whole = fs::read(&path).unwrap();
        for damaged in [&whole[..0], &whole[..whole.len() - 1], &[7; 40]] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(get("a", b"mended").unwrap(), b"mended");
            assert_eq!(get("a", b"again").unwrap(), b"mended");
        }
        assert_eq!(get("b", b"other").unwrap(), b"other");
    }

    #[test]
    fn a_folder_that_cannot_be_made_is_no_error() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let made = remember(Some(&file.path().join("cache")), &["a"], || Ok(vec![1]));
        assert_eq!(made, Ok(vec![1]));
    }
}
