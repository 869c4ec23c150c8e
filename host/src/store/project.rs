//! What users have decided about a project directory.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use fusebox_core::event::{Finding, Fingerprint};
use fusebox_core::settings::{Controls, Settings};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The settings that apply to every session in a directory and below it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Project {
    pub(crate) trusted: Option<Trusted>,
    pub(crate) is_stopped: bool,
    pub(crate) off_until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) off_since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) off_reason: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) approvals: Vec<PermanentApproval>,
}

impl Project {
    /// Returns the end of a suspension that lasts beyond `now`.
    ///
    /// The controls are applied here too, because they may be newer than the suspension.
    pub(crate) fn suspended_until(&self, controls: &Controls, now: Timestamp) -> Option<Timestamp> {
        let latest = match controls.max_off {
            Some(limit) => self.off_since?.checked_add(limit.0).unwrap_or(Timestamp::MAX),
            None => Timestamp::MAX,
        };
        let is_justified = self.off_reason.is_some() || !controls.off_needs_reason;
        Some(self.off_until?.min(latest)).filter(|&until| is_justified && until > now)
    }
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

/// Returns the permanent approvals of these projects that apply under `settings`.
pub(crate) fn permanent_approvals(
    projects: &[(PathBuf, Project)],
    settings: &Settings,
) -> Vec<Finding> {
    let findings = projects
        .iter()
        .flat_map(|(_, project)| &project.approvals)
        .map(|approval| &approval.finding);
    findings.filter(|finding| !settings.is_required(&finding.policy)).cloned().collect()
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
    /// Where each artifact came from, by its source, so that it can be revoked later.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) pins: BTreeMap<String, Pin>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pin {
    pub(crate) digest: String,
    /// The fingerprints of the trusted keys that had signed it.
    pub(crate) signers: BTreeSet<String>,
}

/// Returns `true` if the user has stopped any of the projects that contain a directory.
pub(crate) fn is_project_stopped(projects: &[(PathBuf, Project)]) -> bool {
    projects.iter().any(|(_, project)| project.is_stopped)
}
