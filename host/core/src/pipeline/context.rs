//! Tracks a session's context. It is recorded with an event only when it has changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::event::{Event, Kind, SessionContext, ToolCall};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct ContextTracker {
    /// The context that the policies last saw.
    pub(super) recorded: Arc<SessionContext>,
    /// The context for the next event, if anything may have changed it.
    #[serde(skip)]
    next: Option<SessionContext>,
}

impl ContextTracker {
    pub(super) fn latest(&self) -> &SessionContext {
        self.next.as_ref().unwrap_or(&self.recorded)
    }

    pub(super) fn next_mut(&mut self) -> &mut SessionContext {
        self.next.get_or_insert_with(|| SessionContext::clone(&self.recorded))
    }

    /// Takes over what an incoming event says about the context.
    pub(super) fn read(&mut self, event: &mut Event) {
        if let Some(stated) = event.context.take().map(Arc::unwrap_or_clone) {
            let next = self.next_mut();
            *next = SessionContext {
                agent: stated.agent.or(next.agent.take()),
                workspace: stated.workspace.or(next.workspace.take()),
                remote: stated.remote.or(next.remote.take()),
                ..stated
            };
        }
        // Claude Code records `HEAD` if there is no branch.
        if let Kind::ToolCall(ToolCall { branch: Some(branch), .. }) = &event.kind {
            self.next_mut().branch = Some(branch.clone()).filter(|branch| branch != "HEAD");
        }
    }

    /// Puts the context on an event that is about to be evaluated, if it has changed.
    pub(super) fn attach(&mut self, event: &mut Event, labels: &BTreeMap<String, String>) {
        if let Kind::SessionStart(start) = &event.kind {
            let next = self.next_mut();
            next.agent =
                Some(start.agent.clone()).filter(|agent| !agent.is_empty()).or(next.agent.take());
            next.workspace = start.workspace.clone().or(next.workspace.take());
        }
        if labels.iter().any(|(name, value)| self.latest().labels.get(name) != Some(value)) {
            self.next_mut().labels.extend(labels.clone());
        }
        event.context = self.next.take().filter(|next| *next != *self.recorded).map(Arc::new);
    }
}
