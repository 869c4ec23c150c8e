//! The identity of a counter, and the units of time in which it is kept.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::event::SessionContext;

const SLOT_MILLISECONDS: i64 = 5 * 60 * 1000;
/// Forty days, which covers a calendar month in any time zone.
const KEPT_SLOTS: i64 = 40 * 24 * 12;

/// Five minutes of time, numbered from the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Slot(pub i64);

impl Slot {
    pub(crate) fn from_millisecond(time: u64) -> Self {
        Self(i64::try_from(time).unwrap_or(i64::MAX) / SLOT_MILLISECONDS)
    }

    /// Returns the earliest slot that can be read at this time.
    pub fn oldest_kept(self) -> Self {
        Self(self.0 - KEPT_SLOTS)
    }
}

impl From<Timestamp> for Slot {
    fn from(time: Timestamp) -> Self {
        Self(time.as_millisecond() / SLOT_MILLISECONDS)
    }
}

/// Identifies a counter.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Counter {
    /// The name of the policy, or `None` for the host's totals.
    pub owner: Option<String>,
    /// The sessions that share the counter, such as `user=dev`.
    pub group: String,
    pub name: String,
}

impl Counter {
    /// Returns `true` for what the machines with one value of a label have spent.
    pub fn is_team_spend(&self) -> bool {
        self.owner.is_none() && self.group.starts_with("label:")
    }
}

/// The fact that decides which sessions share a counter.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    Project,
    User,
    Label(&'a str),
}

impl<'a> Scope<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        match text {
            "project" => Some(Self::Project),
            "user" => Some(Self::User),
            _ => text.strip_prefix("label:").map(Self::Label),
        }
    }

    /// Returns the counter that a session with this context uses.
    pub(crate) fn counter(
        self,
        context: &SessionContext,
        owner: Option<&str>,
        name: &str,
    ) -> Counter {
        let value = |fact: Option<&'_ String>| fact.cloned().unwrap_or_default();
        let group = match self {
            // Every clone of a repository is the same project.
            Self::Project => {
                format!("project={}", value(context.remote.as_ref().or(context.workspace.as_ref())))
            }
            Self::Label(label) if let Some(value) = context.labels.get(label) => {
                format!("label:{label}={value}")
            }
            // A limit must still apply on a machine that lacks the label.
            Self::User | Self::Label(_) => format!("user={}", value(context.user.as_ref())),
        };
        Counter { owner: owner.map(str::to_owned), group, name: name.to_owned() }
    }
}
