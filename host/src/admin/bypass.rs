//! `fusebox off` for the time when the journal cannot record it.
//!
//! A bypass is an empty file, so that it can be created on a full disk. Its name identifies the
//! project, and its modification time is when it ends.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use fusebox_core::engine::sha256;
use fusebox_core::settings::Controls;
use jiff::{SignedDuration, Timestamp};

use crate::agents::Process;
use crate::config::Home;

pub(crate) struct Bypass<'a> {
    pub(crate) home: &'a Home,
    pub(crate) controls: &'a Controls,
}

impl Bypass<'_> {
    pub(crate) fn start(&self, root: &Path, time: SignedDuration) -> anyhow::Result<()> {
        ensure!(
            self.is_allowed(),
            "your organization does not allow the guard to be off while the journal cannot record that"
        );
        // Without the journal, any client counts as a guarded one.
        ensure!(
            !Process::ancestors().any(|process| process.is_client()),
            "this command loosens the guard, so an agent cannot run it; run it in your own terminal"
        );
        let (path, until) = (self.path(root), Timestamp::now().checked_add(time)?.try_into()?);
        let created = File::create(&path).and_then(|file| file.set_modified(until));
        created.with_context(|| format!("cannot create {}", path.display()))
    }

    /// Ends every bypass that covers this directory.
    pub(crate) fn end(&self, directory: &Path) -> io::Result<()> {
        self.paths_above(directory).filter(|path| path.exists()).try_for_each(fs::remove_file)
    }

    pub(crate) fn covers(&self, directory: &Path) -> bool {
        let until =
            |path: PathBuf| Timestamp::try_from(path.metadata().ok()?.modified().ok()?).ok();
        self.is_allowed()
            && self.paths_above(directory).filter_map(until).any(|until| until > Timestamp::now())
    }

    /// Each of these controls depends on the journal.
    fn is_allowed(&self) -> bool {
        let Controls { allow_off, max_off, off_needs_reason, .. } = self.controls;
        *allow_off && max_off.is_none() && !off_needs_reason
    }

    fn paths_above(&self, directory: &Path) -> impl Iterator<Item = PathBuf> {
        directory.ancestors().map(|root| self.path(root))
    }

    fn path(&self, root: &Path) -> PathBuf {
        self.home.state.join(format!("off-{:.32}", sha256(root.as_os_str().as_encoded_bytes())))
    }
}
