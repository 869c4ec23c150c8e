//! Finds the configuration that applies to a hook's session.

use std::path::{Path, PathBuf};

use fusebox_core::settings::{Controls, Settings};
use jiff::Timestamp;

use super::invocation::HookOptions;
use crate::agents::hook::SIGNATURE;
use crate::config::{self, Home};
use crate::journal::Journal;
use crate::store::{Project, SessionTxn};
use crate::trust::{self, TrustWarning};

/// What the user has set for a session's workspace.
pub(super) struct ProjectState {
    /// The stored state of the workspace, and of each directory above it.
    pub(super) layers: Vec<(PathBuf, Project)>,
    /// Whether `fusebox off` has suspended every policy.
    pub(super) is_off: bool,
    /// Whether it has suspended only those that the organization does not require.
    is_partly_off: bool,
}

impl ProjectState {
    pub(super) fn read(
        journal: &Journal,
        workspace: &str,
        is_run: bool,
        controls: &Controls,
    ) -> anyhow::Result<Self> {
        let (layers, now) =
            (journal.projects_above::<Project>(Path::new(workspace))?, Timestamp::now());
        // Nobody is watching a supervised run, so `fusebox off` does not apply to it.
        let is_suspended =
            !is_run && layers.iter().any(|(_, own)| own.suspended_until(controls, now).is_some());
        Ok(Self {
            layers,
            is_off: is_suspended && controls.allow_off,
            is_partly_off: is_suspended && !controls.allow_off,
        })
    }
}

/// Returns the settings to enforce, and queues a notice if the project's own are not trusted.
pub(super) fn active_settings(
    txn: &mut SessionTxn,
    options: &HookOptions,
    home: &Home,
    project: &ProjectState,
) -> anyhow::Result<Settings> {
    let settings = configured_settings(txn, options, home, project);
    if project.is_partly_off { Ok(config::required_only(settings.ok())?) } else { settings }
}

/// Returns the run's configuration, or the one on the command line, or the trusted one.
fn configured_settings(
    txn: &mut SessionTxn,
    options: &HookOptions,
    home: &Home,
    project: &ProjectState,
) -> anyhow::Result<Settings> {
    let session = &mut txn.session;
    if let Some(run) = &session.state.run {
        return trust::run_settings(home, run);
    }
    if let Some(settings) = (options.named_settings)()? {
        return Ok(settings);
    }
    let (settings, untrusted) =
        trust::active_settings(txn.journal, home, session.workspace.as_ref(), &project.layers)?;
    if let Some(TrustWarning { fingerprint, notice }) = untrusted {
        session.state.outbox.queue_notice_once(fingerprint, format!("{SIGNATURE}: {notice}"));
    }
    Ok(settings)
}
