//! Writing a file so that its path holds either the old contents or all of the new.

use std::fs::{self, File};
use std::io;
use std::path::{self, Path, PathBuf};

use tempfile::NamedTempFile;

/// A new file beside its target, removed when dropped unless it was committed.
#[derive(Debug)]
pub(super) struct Replacement {
    draft: NamedTempFile,
    target: PathBuf,
}

impl Replacement {
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        // Through a link, the file that it names is replaced.
        let target = fs::canonicalize(path).or_else(|_| path::absolute(path))?;
        let old = fs::metadata(&target).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err(io::Error::other("it is read-only"));
        }
        // Opened here, since `tempfile` would make it private to this user.
        let draft = tempfile::Builder::new()
            .suffix(".part")
            .make_in(target.parent().unwrap_or(&target), |path| File::create_new(path))?;
        if let Some(old) = old {
            draft.as_file().set_permissions(old.permissions())?;
        }
        Ok(Self { draft, target })
    }

    pub(super) fn draft(&self) -> &NamedTempFile {
        &self.draft
    }

    pub(super) fn commit(self) -> io::Result<()> {
        self.draft.as_file().sync_all()?;
        self.draft.persist(self.target)?;
        Ok(())
    }
}
