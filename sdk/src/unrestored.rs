use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{Action, Author, Change, ChangeKind, Finding, Path, Rule};

const MAX_FILES: usize = 50;

/// State for a policy that guards files: those that the agent has changed on disk when it shouldn't
/// have, and has not put back.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Unrestored(VecDeque<String>);

impl Unrestored {
    /// Takes note of a change, and returns a finding if there is news.
    ///
    /// `wrong` says what is wrong with the file as it is now, if anything is. Only the agent is held
    /// to it: a change that may be another session's is reported with [`Action::Steer`].
    pub fn note(
        &mut self,
        change: &Change,
        rule: &Rule,
        action: Action,
        wrong: impl FnOnce() -> Option<String>,
    ) -> Option<Finding> {
        let (name, was_known) = (change.path.short(), self.contains(&change.path));
        self.0.retain(|other| other != name);
        let author = change.author();
        let seen = (change.kind != ChangeKind::Restored
            && matches!(author, Author::Agent | Author::Unattributed))
        .then(wrong)??;
        if author == Author::Unattributed {
            let seen = format!("{seen} (unattributed: it may be another session's work)");
            return Some(rule.finding(
                Action::Steer,
                seen,
                "If that was you, put it back; if not, tell the user.",
            ));
        }
        self.0.push_front(name.to_owned());
        self.0.truncate(MAX_FILES);
        (!was_known).then(|| rule.finding(action, seen, put_back(name)).about(name))
    }

    /// Whether this file has yet to be put back. Let the agent edit it: the disk will show the result.
    pub fn contains(&self, path: &Path) -> bool {
        self.0.iter().any(|name| name == path.short())
    }

    /// A finding for each file, which `problem` introduces. They ask rather than deny, so that a
    /// person who accepts the change has a way to say so.
    pub fn findings(&self, rule: &Rule, problem: &str) -> Vec<Finding> {
        self.0
            .iter()
            .map(|name| {
                rule.finding(Action::Ask, format!("{problem} {name}"), put_back(name)).about(name)
            })
            .collect()
    }
}

fn put_back(name: &str) -> String {
    format!("Put {name} back as it was, and reach the goal without changing it.")
}
