//! Selects the findings of a recorded decision that had an effect and tell the reader something new.

use std::collections::BTreeSet;

use fusebox_core::event::{Action, Decision, Event, Finding, Kind};
use fusebox_core::pipeline::with_scope;
use serde::{Deserialize, Serialize};

const MAX_HALTS: usize = 32;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct NewFindings {
    /// The rules that have reported the current halt. A policy repeats it at each later event.
    halts: BTreeSet<String>,
}

impl NewFindings {
    /// `action` is what resulted from `decision`, after approvals, refusals and any halt.
    pub(crate) fn select(
        &mut self,
        event: &Event,
        decision: &Decision,
        action: Option<Action>,
    ) -> Vec<Finding> {
        if action != Some(Action::Halt) || event.starts_turn() || event.kind == Kind::Resume {
            self.halts.clear();
        }
        let was_refused = action == Some(Action::Deny) && decision.action() == Some(Action::Ask);
        let select = |finding: &Finding| match finding.action {
            // An approval or an exception has removed it.
            own if action < Some(own) => None,
            Action::Ask if was_refused => {
                let mut denial = finding.clone();
                denial.action = Action::Deny;
                Some(denial)
            }
            Action::Halt if self.halts.len() < MAX_HALTS && !self.halts.insert(finding.name()) => {
                None
            }
            _ => Some(finding.clone()),
        };
        // A decision is recorded before the host narrows its questions, unless a server made it.
        let narrow = |finding: Finding| match finding.context {
            Some(_) => finding,
            None => with_scope(finding, event),
        };
        decision.findings().iter().filter_map(select).map(narrow).collect()
    }
}
