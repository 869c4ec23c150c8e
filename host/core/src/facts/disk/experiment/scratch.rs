//! The directory in which an experiment runs.
//!
//! A workspace gets the same directory each time, so that its dependencies are built only once.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::event::Fingerprint;
use crate::facts::disk::objects::open_private;
use crate::files::create_private_dir;

const KEPT_FOR: Duration = Duration::from_hours(7 * 24);

/// A locked directory. Dropping it removes the copy, and keeps the build output.
pub(super) struct Scratch {
    directory: PathBuf,
    _lock: File,
}

impl Scratch {
    /// Locks the first of the workspace's directories under `parent` that is not in use.
    pub(super) fn acquire(parent: &Path, workspace: &Path) -> io::Result<Self> {
        create_private_dir(parent)?;
        let parent = parent.canonicalize()?;
        if let Err(error) = remove_expired(&parent) {
            tracing::warn!("cannot remove old scratch copies: {error}");
        }
        let name = Fingerprint::of(workspace.as_os_str().as_encoded_bytes());
        let mut number = 0;
        loop {
            let directory = parent.join(format!("{name}-{number}"));
            create_private_dir(&directory)?;
            if let Some(lock) = try_lock(&directory)? {
                lock.set_modified(SystemTime::now())?;
                return Ok(Self { directory, _lock: lock });
            }
            number += 1;
        }
    }

    pub(super) fn copy(&self) -> PathBuf {
        self.directory.join("copy")
    }

    pub(super) fn build(&self) -> PathBuf {
        self.directory.join("build")
    }

    pub(super) fn remove_copy(&self) -> io::Result<()> {
        remove_tree(&self.copy())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Err(error) = self.remove_copy() {
            tracing::warn!("cannot remove {}: {error}", self.copy().display());
        }
    }
}

fn try_lock(directory: &Path) -> io::Result<Option<File>> {
    let lock = open_private(&directory.join("lock"))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => Ok(None),
        locked => Ok(locked.map(|()| Some(lock))?),
    }
}

fn remove_expired(parent: &Path) -> io::Result<()> {
    for entry in fs::read_dir(parent)? {
        let directory = entry?.path();
        let last_used = fs::metadata(directory.join("lock"))?.modified()?;
        if last_used.elapsed().is_ok_and(|idle| idle > KEPT_FOR)
            && let Some(_lock) = try_lock(&directory)?
        {
            remove_tree(&directory)?;
        }
    }
    Ok(())
}

/// Removes a directory without following its symlinks, even if tests have made parts read-only.
fn remove_tree(root: &Path) -> io::Result<()> {
    match fs::remove_dir_all(root) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let entries = walkdir::WalkDir::new(root).into_iter().flatten();
            for directory in entries.filter(|entry| entry.file_type().is_dir()) {
                fs::set_permissions(directory.path(), Permissions::from_mode(0o700))?;
            }
            fs::remove_dir_all(root)
        }
        removed => removed,
    }
}
