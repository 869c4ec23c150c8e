//! The most recent tool calls, checks and file changes of a session.

use std::collections::VecDeque;

use fusebox_core::event::{Access, Author, Edit, Event, Kind, Outcome, Runner};
use fusebox_core::queue::push_bounded;
use fusebox_core::text::one_line;
use serde::Serialize;

const MAX_ACTIONS: usize = 10;
const MAX_FILES: usize = 5;
const MAX_EDIT_CHARS: usize = 100;

#[derive(Debug, Default, Serialize)]
pub(crate) struct ActionEntry {
    /// A summary of the tool call, the check or the change on disk.
    #[serde(rename = "what")]
    pub(crate) summary: String,
    /// The files that the action writes or deletes.
    pub(crate) files: Vec<String>,
    /// The first line that the action changes.
    pub(crate) edit: Option<Excerpt>,
    pub(crate) outcome: Option<Outcome>,
    pub(crate) exit_code: Option<i32>,
    #[serde(skip)]
    id: Option<String>,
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
    pub(super) fn record(&mut self, event: &Event) {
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
                    id: Some(call.id.clone()),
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
                }
            }
            Kind::FilesChanged(changed) => {
                for change in changed.changes.iter().filter(|change| change.author == Author::Agent)
                {
                    let path = change.path.short().to_owned();
                    if !self.0.iter().any(|entry| {
                        entry.id.is_some() && entry.outcome.is_none() && entry.files.contains(&path)
                    }) {
                        let edit = change.edits.as_deref().and_then(Excerpt::from_edits);
                        self.push(ActionEntry {
                            summary: format!("{} {path}", change.kind),
                            files: vec![path],
                            edit,
                            ..ActionEntry::default()
                        });
                    }
                }
            }
            Kind::CheckResult(check) if check.runner != Runner::Agent => {
                let outcome = if check.passed { Outcome::Succeeded } else { Outcome::Failed };
                self.push(ActionEntry {
                    summary: format!("check: {}", one_line(&check.command, 200)),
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
    pub(crate) fn result(&self) -> String {
        match (self.exit_code, self.outcome) {
            (Some(code), _) => format!("exit {code}"),
            (None, Some(Outcome::Succeeded)) => "ok".to_owned(),
            (None, outcome) => outcome.map_or("", Outcome::as_str).to_owned(),
        }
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
