//! Messages that wait for a hook that can deliver them. Repeats are suppressed.

use std::collections::VecDeque;
use std::mem;

use fusebox_core::event::{Event, Finding, Fingerprint, is_default};
use fusebox_core::queue::push_bounded;
use serde::{Deserialize, Serialize};

const MAX_WAITING: usize = 16;
const MAX_REMEMBERED: usize = 32;
/// After this many more calls the model may have forgotten a remedy, so it may be sent again.
const CALLS_UNTIL_REPEAT: u64 = 20;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Outbox {
    remedies: VecDeque<Remedy>,
    /// The number of remedies that did not fit in the queue.
    #[serde(skip_serializing_if = "is_default")]
    omitted: usize,
    /// Each remedy that was queued recently, and the number of the call at that time.
    #[serde(rename = "given")]
    recent_remedies: VecDeque<(Fingerprint, u64)>,
    notices: VecDeque<String>,
    #[serde(rename = "shown")]
    recent_notices: VecDeque<Fingerprint>,
}

/// The findings that are due for the model.
pub(crate) struct Remedies {
    pub(crate) findings: Vec<Finding>,
    /// The number of further findings that were not kept.
    pub(crate) omitted: usize,
}

#[derive(Debug, Serialize, Deserialize)]
struct Remedy {
    finding: Finding,
    audience: Audience,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Audience {
    /// The finding is about the whole session, so it goes to the next agent that has a hook.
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
    /// Queues a finding for the model, unless the same remedy was queued recently.
    pub(crate) fn queue_remedy(&mut self, finding: &Finding, event: &Event, call: u64) {
        let audience = if event.usage().is_some() {
            Audience::Anyone
        } else {
            Audience::agent(event.subagent.as_deref())
        };
        let key = serde_json::json!([finding.name(), finding.remedy, audience]).to_string();
        let key = Fingerprint::of(key);
        self.recent_remedies.retain(|&(_, then)| call < then + CALLS_UNTIL_REPEAT);
        if self.recent_remedies.iter().all(|&(recent, _)| recent != key) {
            push_bounded(&mut self.recent_remedies, (key, call), MAX_REMEMBERED);
            self.push(Remedy { finding: finding.clone(), audience });
        }
    }

    /// Queues a message from the host for the main agent.
    pub(crate) fn tell_model(&mut self, finding: Finding) {
        self.remedies.retain(|waiting| waiting.finding != finding);
        self.push(Remedy { finding, audience: Audience::Main });
    }

    fn push(&mut self, remedy: Remedy) {
        self.omitted += push_bounded(&mut self.remedies, remedy, MAX_WAITING);
    }

    /// Allows every remedy to be sent again, because the model's context has changed.
    pub(crate) fn allow_repeats(&mut self) {
        self.recent_remedies.clear();
    }

    /// Removes and returns the findings for the main agent, or for this subagent.
    pub(crate) fn take_remedies(&mut self, subagent: Option<&str>) -> Remedies {
        let agent = Audience::agent(subagent);
        let (due, waiting): (VecDeque<_>, _) = self
            .remedies
            .drain(..)
            .partition(|remedy| remedy.audience == Audience::Anyone || remedy.audience == agent);
        self.remedies = waiting;
        let omitted = if due.is_empty() { 0 } else { mem::take(&mut self.omitted) };
        Remedies { findings: due.into_iter().map(|remedy| remedy.finding).collect(), omitted }
    }

    /// Queues a message for the user.
    pub(crate) fn queue_notice(&mut self, notice: String) {
        push_bounded(&mut self.notices, notice, MAX_WAITING);
    }

    /// Queues a message for the user, unless one about this subject has been queued before.
    pub(crate) fn queue_notice_once(&mut self, subject: Fingerprint, notice: String) {
        if !self.recent_notices.contains(&subject) {
            push_bounded(&mut self.recent_notices, subject, MAX_REMEMBERED);
            self.queue_notice(notice);
        }
    }

    pub(crate) fn take_notices(&mut self) -> Option<String> {
        (!self.notices.is_empty()).then(|| Vec::from(mem::take(&mut self.notices)).join("\n"))
    }
}
