//! The most recent tool calls, checks and file changes of a session.

use std::collections::VecDeque;

use fusebox_core::event::{Access, Action, Author, Edit, Event, Kind, Outcome, Runner};
use fusebox_core::queue::push_bounded;
use fusebox_core::text::one_line;
use serde::Serialize;

use crate::report::call::{describe_open, describe_result};
use crate::report::diff::FileDiff;
use crate::store::full_text;

const MAX_ACTIONS: usize = 10;
const MAX_FILES: usize = 5;
const MAX_EDIT_CHARS: usize = 100;

#[derive(Debug, Default, Serialize)]
pub(crate) struct ActionEntry {
    /// A summary of the tool call, the check or the change on disk.
    #[serde(rename = "what")]
    pub(crate) summary: String,
    /// The whole command or arguments, if the summary leaves some out.
    pub(crate) full_text: Option<String>,
    /// The files that the action writes or deletes.
    pub(crate) files: Vec<String>,
    /// The first line that the action changes.
    pub(crate) edit: Option<Excerpt>,
    pub(crate) diffs: Vec<FileDiff>,
    /// How the action ended, in a few words, such as `exit 1` or `declined`.
    pub(crate) result: String,
    pub(crate) outcome: Option<Outcome>,
    pub(crate) exit_code: Option<i32>,
    #[serde(skip)]
    id: Option<String>,
    #[serde(skip)]
    action: Option<Action>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Excerpt {
    pub(crate) before: String,
    pub(crate) after: String,
}

#[derive(Debug, Default, Serialize)]
#[serde(transparent)]
pub(crate) struct Actions(pub(crate) VecDeque<ActionEntry>);

impl Actions {
    /// `diffs` are those of the event, if it reports changes on disk.
    pub(super) fn record(&mut self, event: &Event, action: Option<Action>, diffs: &[FileDiff]) {
        match &event.kind {
            Kind::ToolCall(call) => {
                let Some(facts) = &call.facts else { return };
                let modified =
                    facts.effects.files.iter().filter(|file| file.access != Access::Read);
                self.push(ActionEntry {
                    summary: facts.summary.clone(),
                    files: modified
                        .clone()
                        .take(MAX_FILES)
                        .map(|file| file.path.short().to_owned())
                        .collect(),
                    edit: modified
                        .filter_map(|file| file.edits.as_deref())
                        .find_map(Excerpt::from_edits),
                    full_text: full_text(call),
                    diffs: FileDiff::of_call(facts),
                    result: describe_open(action).to_owned(),
                    id: Some(call.id.clone()),
                    action,
                    ..ActionEntry::default()
                });
            }
            Kind::ToolResult(result) => {
                if let Some(entry) = self
                    .0
                    .iter_mut()
                    .find(|entry| entry.outcome.is_none() && entry.id.as_ref() == Some(&result.id))
                {
                    (entry.outcome, entry.exit_code) = (Some(result.outcome), result.exit_code);
                    entry.result = describe_result(result, entry.action);
                }
            }
            Kind::FilesChanged(changed) => {
                for change in changed.changes.iter().filter(|change| change.author == Author::Agent)
                {
                    let path = change.path.short().to_owned();
                    let diffs: Vec<_> =
                        diffs.iter().filter(|diff| diff.path == path).cloned().collect();
                    let call = self.0.iter_mut().rfind(|entry| {
                        entry.id.is_some() && entry.outcome.is_none() && entry.files.contains(&path)
                    });
                    if let Some(call) = call {
                        FileDiff::prefer(&mut call.diffs, diffs);
                    } else {
                        let edit = change.edits.as_deref().and_then(Excerpt::from_edits);
                        self.push(ActionEntry {
                            summary: format!("{} {path}", change.kind),
                            files: vec![path],
                            edit,
                            diffs,
                            ..ActionEntry::default()
                        });
                    }
                }
            }
            Kind::CheckResult(check) if check.runner != Runner::Agent => {
                let outcome = if check.passed { Outcome::Succeeded } else { Outcome::Failed };
                let summary = one_line(&check.command, 200);
                self.push(ActionEntry {
                    summary: format!("check: {summary}"),
                    full_text: (summary != check.command).then(|| check.command.clone()),
                    result: if check.passed { "ok" } else { "failed" }.to_owned(),
                    outcome: Some(outcome),
                    ..ActionEntry::default()
                });
            }
            _ => {}
        }
    }

    fn push(&mut self, entry: ActionEntry) {
        push_bounded(&mut self.0, entry, MAX_ACTIONS);
    }
}

impl ActionEntry {
    pub(crate) fn text(&self) -> &str {
        self.full_text.as_deref().unwrap_or(&self.summary)
    }
}

impl Excerpt {
    fn from_edits(edits: &[Edit]) -> Option<Self> {
        let edit = edits.first()?;
        let before = edit.before.as_deref().unwrap_or_default();
        let common_lines =
            before.lines().zip(edit.after.lines()).take_while(|(old, new)| old == new).count();
        let line = |text: &str| {
            one_line(text.lines().nth(common_lines).unwrap_or_default(), MAX_EDIT_CHARS)
        };
        Some(Self { before: line(before), after: line(&edit.after) })
    }
}
