//! Holds what there is to say until a hook comes that can carry it, and keeps it from being repeated.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::event::{Event, Finding, Fingerprint};

const MAX_WAITING: usize = 16;
const MAX_REMEMBERED: usize = 32;
/// After this many more calls the model may have lost a remedy, so it may be given again.
const CALLS_UNTIL_REPEAT: u64 = 20;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Outbox {
    remedies: VecDeque<Remedy>,
    /// Each remedy that was given lately, and at which call.
    given: VecDeque<(Fingerprint, u64)>,
    notices: Vec<String>,
    shown: VecDeque<Fingerprint>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Remedy {
    finding: Finding,
    audience: Audience,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Audience {
    /// It concerns the session, so whichever agent comes next.
    Anyone,
    Main,
    Subagent(String),
}

impl Audience {
    fn agent(subagent: Option<&str>) -> Self {
        subagent.map_or(Self::Main, |id| Self::Subagent(id.to_owned()))
    }
}

impl Outbox {
    pub(super) fn post_remedy(&mut self, finding: &Finding, event: &Event, call: u64) {
        let audience = if event.usage().is_some() {
            Audience::Anyone
        } else {
            Audience::agent(event.subagent.as_deref())
        };
        let key = Fingerprint::of(
            serde_json::json!([finding.name(), finding.remedy, audience]).to_string(),
        );
        self.given.retain(|&(_, then)| call < then + CALLS_UNTIL_REPEAT);
        if self.given.iter().all(|&(given, _)| given != key) {
            push_bounded(&mut self.given, (key, call), MAX_REMEMBERED);
            push_bounded(
                &mut self.remedies,
                Remedy { finding: finding.clone(), audience },
                MAX_WAITING,
            );
        }
    }

    /// After a person's prompt or a compaction, what the model was told is worth telling again.
    pub(super) fn forget_given(&mut self) {
        self.given.clear();
    }

    pub(super) fn take_remedies(&mut self, subagent: Option<&str>) -> Vec<Finding> {
        let agent = Audience::agent(subagent);
        let (due, waiting): (VecDeque<_>, _) = self
            .remedies
            .drain(..)
            .partition(|remedy| remedy.audience == Audience::Anyone || remedy.audience == agent);
        self.remedies = waiting;
        due.into_iter().map(|remedy| remedy.finding).collect()
    }

    pub(super) fn post_notice(&mut self, notice: String) {
        self.notices.push(notice);
        self.notices.drain(..self.notices.len().saturating_sub(MAX_WAITING));
    }

    /// Posts a notice unless one about this subject has been.
    pub(super) fn post_notice_once(&mut self, subject: Fingerprint, notice: String) {
        if !self.shown.contains(&subject) {
            push_bounded(&mut self.shown, subject, MAX_REMEMBERED);
            self.post_notice(notice);
        }
    }

    pub(super) fn take_notices(&mut self) -> Option<String> {
        (!self.notices.is_empty()).then(|| std::mem::take(&mut self.notices).join("\n"))
    }
}

fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, limit: usize) {
    queue.push_back(item);
    queue.drain(..queue.len().saturating_sub(limit));
}
