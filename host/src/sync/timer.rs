//! Files whose modification times say when work is due, so that a hook needs only to `stat` them.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use fusebox_core::files::{create_private_dir, open_private};
use jiff::{SignedDuration, Timestamp};

use crate::config::Home;

pub(super) struct Timer {
    path: PathBuf,
    pub(super) interval: SignedDuration,
}

impl Timer {
    pub(super) fn new(home: &Home, name: &str, interval: SignedDuration) -> Self {
        Self { path: directory(home).join(name), interval }
    }

    /// A time beyond the interval means that the clock or the interval has changed.
    pub(super) fn is_due(&self) -> bool {
        let due = self.path.metadata().and_then(|file| file.modified());
        let left = due.ok().and_then(|due| Timestamp::try_from(due).ok());
        let left = left.map(|due| due.duration_since(Timestamp::now()));
        left.is_none_or(|left| !left.is_positive() || left > self.interval)
    }

    pub(super) fn is_set(&self) -> bool {
        self.path.exists()
    }

    pub(super) fn set(&self, delay: SignedDuration) -> anyhow::Result<()> {
        Ok(open(&self.path)?.set_modified(Timestamp::now().checked_add(delay)?.try_into()?)?)
    }

    pub(super) fn clear(&self) -> anyhow::Result<()> {
        fs::remove_file(&self.path)
            .with_context(|| format!("cannot remove {}", self.path.display()))
    }
}

pub(super) fn lock_file(home: &Home, name: &str) -> anyhow::Result<File> {
    open(&directory(home).join(name).with_extension("lock"))
}

fn directory(home: &Home) -> PathBuf {
    home.state.join("sync")
}

fn open(path: &Path) -> anyhow::Result<File> {
    let open = || -> io::Result<File> {
        path.parent().into_iter().try_for_each(create_private_dir)?;
        open_private(path)
    };
    open().with_context(|| format!("cannot open {}", path.display()))
}
