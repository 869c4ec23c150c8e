//! When a live session looks at the disk, and whom it holds to have made each change.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Context;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Row;
use super::run::Phase;
use crate::event::{
    Access, Author, CallFacts, CallTag, Change, Edit, Event, FilesChanged, Kind, Outcome, Path,
};
use crate::facts::disk::{Disk, Watch};
use crate::facts::{Scene, forget_large_edits};
use crate::journal::Journal;

/// One event carries at most this much, so that a large checkout costs no policy all its fuel.
const MAX_CHANGES: usize = 200;
const MAX_EDIT_BYTES: usize = 256 << 10;
/// A call that has been open for longer belongs to a client that has died.
const LONGEST_CALL: SignedDuration = SignedDuration::from_mins(30);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Watching {
    pub(super) watch: Watch,
    last_look: Option<Timestamp>,
    /// When a call that could write last ended. Other sessions go by this.
    last_write: Option<Timestamp>,
    /// Whether this turn has run anything that could have left a process behind.
    ran_opaque: bool,
    /// Whether anything is known to have been left running.
    has_background_work: bool,
    /// Whether the agent has made no call since it said that it was done.
    has_finished: bool,
}

pub(super) struct Watcher<'a> {
    pub(super) scene: &'a Scene,
    pub(super) journal: &'a Journal,
    pub(super) store: PathBuf,
}

impl Watcher<'_> {
    /// Looks if this event calls for it, and returns what changed before it.
    pub(super) fn observe(
        &self,
        session: &mut Row,
        event: &mut Event,
    ) -> anyhow::Result<Vec<Event>> {
        let tracker = &session.state.core.tracker;
        let is_due = match &event.kind {
            Kind::SessionStart(_) | Kind::FinishAttempt(_) => true,
            Kind::ToolCall(_) => event.call().is_some_and(|call| call.effects.could_write()),
            Kind::ToolResult(result) => {
                result.outcome != Outcome::Denied
                    && tracker.writers().any(|(id, _)| id == result.id)
            }
            _ => event.starts_turn(),
        };
        let changes =
            if is_due { self.sweep(session, presumed_author(session, event))? } else { Vec::new() };

        let watching = &mut session.state.watching;
        match &mut event.kind {
            Kind::FinishAttempt(_) => watching.has_finished |= event.subagent.is_none(),
            Kind::ToolCall(call) => {
                watching.has_finished = false;
                if let Some(facts) = &mut call.facts {
                    let annotated = Disk::new(self.scene, &self.store, &mut watching.watch)
                        .annotate(&mut facts.effects.files);
                    annotated.context("cannot look at the files that the call touches")?;
                    forget_large_edits(&mut facts.effects.files);
                    watching.ran_opaque |= !facts.effects.opaque.is_empty();
                    watching.has_background_work |= facts.tags.contains(&CallTag::Background);
                }
            }
            Kind::ToolResult(_) if is_due => watching.last_write = Some(session.updated),
            Kind::Prompt(prompt) if !prompt.synthetic => watching.ran_opaque = false,
            _ => {}
        }
        Ok(changes.into_iter().map(|changes| event.sibling(changes.kind)).collect())
    }

    /// Looks now. `otherwise` made the changes that no call names and no other session may have made.
    pub(super) fn sweep(&self, session: &mut Row, otherwise: Author) -> anyhow::Result<Vec<Event>> {
        let mut changes = self.look(session, otherwise)?;
        if let Some(run) = &session.state.run {
            changes.retain(|change| run.state_file.as_os_str() != change.path.resolved.as_str());
        }
        let event =
            |changes| Event::from(Kind::FilesChanged(FilesChanged { changes })).at(session.updated);
        Ok(batches(changes).into_iter().map(event).collect())
    }

    fn look(&self, session: &mut Row, otherwise: Author) -> anyhow::Result<Vec<Change>> {
        let is_left_to_agent = is_left_to_agent(session);
        let (core, watching, id) = (&session.state.core, &mut session.state.watching, session.id);
        let since = watching.last_look.replace(session.updated);
        let writers: Vec<_> = core.tracker.writers().map(|(_, call)| call).collect();

        let approved: BTreeSet<_> = core.control.approved_targets().collect();
        let is_shared = LazyCell::new(|| {
            let recent = self
                .journal
                .sessions_active_in(&session.workspace, session.updated - LONGEST_CALL)
                .unwrap_or_default();
            let was_writing =
                |other: &Row| is_writing(other) || other.state.watching.last_write > since;
            recent.iter().any(|other: &Row| other.id != id && was_writing(other))
        });
        let mut blame = |path: &Path| {
            let author = match writers.iter().any(|call| names(call, path)) {
                true => Author::Agent,
                // A run that passes vouches for the whole workspace, so it gives no benefit of the doubt.
                false if !is_left_to_agent && *is_shared => Author::Unattributed,
                false => otherwise,
            };
            if author == Author::Agent && approved.contains(path.short()) {
                Author::Approved
            } else {
                author
            }
        };
        let mut disk = Disk::new(self.scene, &self.store, &mut watching.watch);
        disk.look(is_left_to_agent || !writers.is_empty(), &mut blame)
            .context("cannot look at the workspace")
    }
}

/// A call stays open if a person declines it, or the client is cut short. Neither is at work.
fn is_writing(session: &Row) -> bool {
    let (tracker, control) = (&session.state.core.tracker, &session.state.core.control);
    control.halt.is_none()
        && !session.state.watching.has_finished
        && tracker.writers().any(|(id, _)| !control.is_prompting_for(id))
}

/// During a supervised round, no person is at work.
fn is_left_to_agent(session: &Row) -> bool {
    session.state.run.as_ref().is_some_and(|run| run.progress.phase == Phase::Working)
}

/// Who made the changes before this event that no call names.
fn presumed_author(session: &Row, event: &Event) -> Author {
    let (tracker, watching) = (&session.state.core.tracker, &session.state.watching);
    let runs_opaque = tracker.writers().any(|(_, call)| !call.effects.opaque.is_empty());
    match event.kind {
        _ if is_left_to_agent(session) => Author::Agent,
        // Since the call was cut short, the person has had the project to themselves.
        Kind::Prompt(_) | Kind::SessionStart(_) if runs_opaque => Author::Unattributed,
        Kind::FinishAttempt(_) if watching.ran_opaque => Author::Agent,
        _ if runs_opaque => Author::Agent,
        _ if watching.has_background_work => Author::Unattributed,
        _ => Author::Person,
    }
}

/// Whether a call said that it would change this file.
fn names(call: &CallFacts, path: &Path) -> bool {
    let altered = call.effects.files.iter().filter(|file| file.access != Access::Read);
    altered.map(|file| &file.path.resolved).any(|named| {
        std::path::Path::new(&path.resolved).starts_with(named)
            || fast_glob::glob_match(named, &path.resolved)
    })
}

fn batches(changes: Vec<Change>) -> Vec<Vec<Change>> {
    let (mut batches, mut bytes) = (Vec::<Vec<Change>>::new(), 0);
    for change in changes {
        let size: usize = change.edits.iter().flatten().map(Edit::size).sum();
        bytes += size;
        let has_room =
            |batch: &&mut Vec<Change>| batch.len() < MAX_CHANGES && bytes <= MAX_EDIT_BYTES;
        if let Some(batch) = batches.last_mut().filter(has_room) {
            batch.push(change);
        } else {
            batches.push(vec![change]);
            bytes = size;
        }
    }
    batches
}
