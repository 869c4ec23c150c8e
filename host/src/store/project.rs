//! What users have decided about a project directory.

use std::collections::BTreeMap;
use std::path::PathBuf;

use fusebox_core::event::{Finding, Fingerprint};
use fusebox_core::settings::Settings;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The settings that apply to every session in a directory and below it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Project {
    pub(crate) trusted: Option<Trusted>,
    pub(crate) is_stopped: bool,
    pub(crate) off_until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) approvals: Vec<PermanentApproval>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PermanentApproval {
    /// The name by which the user revokes it.
    pub(crate) id: String,
    pub(crate) since: Timestamp,
    pub(crate) finding: Finding,
}

impl PermanentApproval {
    pub(crate) fn new(finding: Finding, since: Timestamp) -> Self {
        let subject = serde_json::json!([finding.name(), finding.target, finding.context]);
        let id = format!("{:.8}", Fingerprint::of(subject.to_string()).to_string());
        Self { id, since, finding: finding.for_session() }
    }
}

/// Returns whether an organization has put a policy beyond the reach of permanent approvals.
pub(crate) fn is_required(settings: &Settings, policy: &str) -> bool {
    settings.server.is_some()
        || settings.origins.get(policy).is_some_and(|origin| origin.is_required)
}

/// Returns the permanent approvals of these projects that apply under `settings`.
pub(crate) fn permanent_approvals(
    projects: &[(PathBuf, Project)],
    settings: &Settings,
) -> Vec<Finding> {
    let findings = projects
        .iter()
        .flat_map(|(_, project)| &project.approvals)
        .map(|approval| &approval.finding);
    findings.filter(|finding| !is_required(settings, &finding.policy)).cloned().collect()
}

/// A configuration as it was when the user trusted it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trusted {
    pub(crate) text: String,
    /// The digest of each component, by its `source`.
    pub(crate) components: BTreeMap<String, String>,
    /// The digest of each bundle's contents, by its entry in `bundles`.
    pub(crate) bundles: BTreeMap<String, String>,
    /// The digest of each Rego file, by its path in the configuration.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) texts: BTreeMap<String, String>,
    /// The size and change time of each file, so that a hook can detect a change without reading it.
    pub(crate) stamps: BTreeMap<String, String>,
}

/// Returns `true` if the user has stopped any of the projects that contain a directory.
pub(crate) fn is_project_stopped(projects: &[(PathBuf, Project)]) -> bool {
    projects.iter().any(|(_, project)| project.is_stopped)
}
