//! The last things that were done in a session.

use std::collections::VecDeque;

use fusebox_core::event::{Access, Author, Edit, Event, Kind, Outcome, Runner};
use fusebox_core::text::one_line;
use serde::Serialize;

const KEPT: usize = 10;
const MAX_FILES: usize = 5;
const MAX_EDIT_CHARS: usize = 100;

#[derive(Debug, Default, Serialize)]
pub(crate) struct ActionEntry {
    /// The call, the check, or the change on disk.
    pub(crate) what: String,
    /// Those that it writes or deletes.
    pub(crate) files: Vec<String>,
    /// The first line that it changes.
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
    pub(super) fn note(&mut self, event: &Event) {
        match &event.kind {
            Kind::ToolCall(call) => {
                let Some(facts) = &call.facts else { return };
                let altered = facts.effects.files.iter().filter(|file| file.access != Access::Read);
                self.push(ActionEntry {
                    what: facts.summary.clone(),
                    files: altered
                        .clone()
                        .take(MAX_FILES)
                        .map(|file| file.path.short().to_owned())
                        .collect(),
                    edit: altered.filter_map(|file| file.edits.as_deref()).find_map(Excerpt::of),
                    id: Some(call.id.clone()),
                    ..ActionEntry::default()
                });
            }
            Kind::ToolResult(result) => {
                if let Some(deed) = self
                    .0
                    .iter_mut()
                    .find(|deed| deed.outcome.is_none() && deed.id.as_ref() == Some(&result.id))
                {
                    (deed.outcome, deed.exit_code) = (Some(result.outcome), result.exit_code);
                }
            }
            Kind::FilesChanged(changed) => {
                for change in changed.changes.iter().filter(|change| change.author == Author::Agent)
                {
                    let path = change.path.short().to_owned();
                    if !self.0.iter().any(|deed| {
                        deed.id.is_some() && deed.outcome.is_none() && deed.files.contains(&path)
                    }) {
                        let edit = change.edits.as_deref().and_then(Excerpt::of);
                        self.push(ActionEntry {
                            what: format!("{} {path}", change.kind),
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
                    what: format!("check: {}", one_line(&check.command, 200)),
                    outcome: Some(outcome),
                    ..ActionEntry::default()
                });
            }
            _ => {}
        }
    }

    fn push(&mut self, deed: ActionEntry) {
        self.0.push_back(deed);
        self.0.drain(..self.0.len().saturating_sub(KEPT));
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
    fn of(edits: &[Edit]) -> Option<Self> {
        let edit = edits.first()?;
        let before = edit.before.as_deref().unwrap_or_default();
        let same =
            before.lines().zip(edit.after.lines()).take_while(|(old, new)| old == new).count();
        let line =
            |text: &str| one_line(text.lines().nth(same).unwrap_or_default(), MAX_EDIT_CHARS);
        Some(Self { before: line(before), after: line(&edit.after) })
    }
}
