//! What users have decided about a project directory.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The settings that apply to every session in a directory and below it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Project {
    pub(crate) trusted: Option<Trusted>,
    pub(crate) is_stopped: bool,
    pub(crate) off_until: Option<Timestamp>,
}

/// A configuration as it was when the user trusted it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trusted {
    pub(crate) text: String,
    /// The digest of each component, by its `source`.
    pub(crate) components: BTreeMap<String, String>,
    /// The digest of each bundle's contents, by its entry in `bundles`.
    pub(crate) bundles: BTreeMap<String, String>,
    /// The size and change time of each file, so that a hook can detect a change without reading it.
    pub(crate) stamps: BTreeMap<String, String>,
}

/// Returns `true` if the user has stopped any of the projects that contain a directory.
pub(crate) fn is_project_stopped(projects: &[(PathBuf, Project)]) -> bool {
    projects.iter().any(|(_, project)| project.is_stopped)
}
