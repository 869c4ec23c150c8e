//! Stops, resumes and suspends whole projects.

use std::path::{Path, PathBuf};

use fusebox_core::settings::Controls;
use jiff::{SignedDuration, Timestamp};

use super::access::Admin;
use crate::store::{Project, Record, is_project_stopped};

impl Admin {
    /// Returns the projects that contain this directory, nearest first.
    pub(crate) fn projects_above(
        &self,
        directory: &Path,
    ) -> anyhow::Result<Vec<(PathBuf, Project)>> {
        self.journal.projects_above(directory)
    }

    /// Returns `true` if this directory, or one above it, is stopped.
    pub(crate) fn is_stopped(&self, directory: &Path) -> anyhow::Result<bool> {
        Ok(is_project_stopped(&self.projects_above(directory)?))
    }

    /// Halts every session in a project, including those that start later.
    pub(crate) fn stop_project(&self, root: &Path) -> anyhow::Result<()> {
        let record = Record::Stop { project: Some(root.to_owned()), by: None };
        self.change_project(root, &record, |project| project.is_stopped = true)
    }

    /// Ends every stop on the project, above it or below it. Returns `true` if there was one.
    pub(super) fn resume_project(&self, root: &Path) -> anyhow::Result<bool> {
        let mut stopped = self.projects_above(root)?;
        stopped.extend(self.journal.projects_under(root)?);
        stopped.retain(|(_, project)| project.is_stopped);
        for (root, _) in &stopped {
            let record = Record::Resume { project: Some(root.clone()), by: None };
            self.change_project(root, &record, |project| project.is_stopped = false)?;
        }
        Ok(!stopped.is_empty())
    }

    pub(crate) fn switch_off(
        &self,
        root: &Path,
        time: SignedDuration,
        reason: Option<&str>,
        controls: &Controls,
    ) -> anyhow::Result<()> {
        let reason = reason.map(str::to_owned);
        let now = Timestamp::now();
        let until = now.checked_add(time)?;
        let record = Record::Off {
            project: root.to_owned(),
            until,
            reason: reason.clone(),
            partial: !controls.allow_off,
        };
        self.change_project(root, &record, |project| {
            (project.off_since, project.off_until, project.off_reason) =
                (Some(now), Some(until), reason)
        })
    }

    pub(crate) fn switch_on(&self, root: &Path) -> anyhow::Result<()> {
        for (root, project) in self.projects_above(root)? {
            if project.off_until.is_some() {
                let record = Record::On { project: root.clone() };
                self.change_project(&root, &record, |project| project.off_until = None)?;
            }
        }
        Ok(())
    }

    /// Records that the hooks were removed from a client's settings file.
    pub(crate) fn record_unhook(&self, settings: PathBuf) -> anyhow::Result<()> {
        self.journal.write(|commit| commit.append(&Record::Unhook { settings }))
    }
}
