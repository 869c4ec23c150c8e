//! An approver's decision that a rule does not apply for some time.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::event::{Finding, is_default};

/// Suspends one rule for a repository, for a user, or for a user in a repository.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exception {
    pub id: String,
    /// The rule, as `policy/rule`.
    pub rule: String,
    /// A remote, as in `github.com/acme/shop`.
    pub repository: Option<String>,
    /// The server knows who a session belongs to, and gives it only that person's exceptions.
    pub user: Option<String>,
    pub reason: String,
    pub approver: String,
    /// Whether the rule needs another person, so that the approver's own sessions do not get this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub excludes_approver: bool,
    pub expires: Timestamp,
}

impl Exception {
    pub fn applies_in(&self, remote: Option<&str>) -> bool {
        self.repository.as_deref().is_none_or(|repository| remote == Some(repository))
    }

    /// A fault is never covered, because the guard must still fail closed.
    pub(super) fn covers(&self, finding: &Finding, remote: Option<&str>, time: Timestamp) -> bool {
        time < self.expires
            && finding.fault.is_none()
            && self.applies_in(remote)
            && self.rule == finding.name()
    }
}
