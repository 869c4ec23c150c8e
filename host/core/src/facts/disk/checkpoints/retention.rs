//! Decides which saved versions are kept, and removes the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::time::SystemTime;

use jiff::{SignedDuration, Timestamp};

use super::log::{CheckpointKind, Entry, Log};
use super::settings::days;
use super::state::CheckpointState;
use super::version::Version;
use crate::facts::disk::objects::{Location, ObjectId, Objects, open_private};
use crate::files::create_private_dir;

/// The versions of one file that have no other reason to be kept may take up this much.
const MAX_BYTES_PER_FILE: u64 = 4 << 20;
/// However large a file is, its versions from the start of this many turns are kept.
const MIN_TURN_VERSIONS: usize = 5;
/// Checkpoints that are newer than this are never removed to make room.
const ALWAYS_KEPT: SignedDuration = SignedDuration::from_hours(24);
const CLEANUP_INTERVAL: SignedDuration = SignedDuration::from_hours(12);
/// This limits the work of one hook. The next turn continues.
const MAX_SESSIONS_PER_CLEANUP: usize = 16;

/// The file in which a session records its `keep_days`, because other sessions remove it.
const RETENTION_FILE: &str = "keep-days";
/// The time of this file is the time of the last cleanup of the whole store.
const CLEANUP_FILE: &str = "cleaned";

pub(super) struct Cleaner<'a> {
    pub(super) objects: &'a Objects,
    pub(super) keep_days: u32,
    pub(super) now: Timestamp,
}

impl Cleaner<'_> {
    pub(super) fn record_retention(&self) -> io::Result<()> {
        let mut file = open_private(&self.objects.location.directory().join(RETENTION_FILE))?;
        file.set_len(0)?;
        write!(file, "{}", self.keep_days)
    }

    pub(super) fn is_due(&self, state: &CheckpointState) -> bool {
        state.replaced_bytes > MAX_BYTES_PER_FILE
            || state.cleaned.is_none_or(|time| self.now.duration_since(time) > CLEANUP_INTERVAL)
    }

    /// Removes the session's versions that are no longer kept, apart from those `in_use`.
    pub(super) fn remove_old_versions<'i>(
        &self,
        state: &mut CheckpointState,
        in_use: impl Iterator<Item = &'i ObjectId>,
    ) -> io::Result<()> {
        let (mut entries, _) = Log::at(&self.objects.location).read(0..state.log_bytes)?;
        let expired = self.now.checked_sub(days(self.keep_days)).ok();
        state.kept_since = state.kept_since.max(expired);
        entries.retain(|entry| Some(entry.time) >= state.kept_since);
        let mut kept = kept_versions(&entries, |id| self.objects.size_of(id));
        for id in in_use {
            kept.insert(id);
        }
        self.objects.retain(&kept)?;
        (state.replaced_bytes, state.cleaned) = (0, Some(self.now));
        Ok(())
    }

    /// Removes the sessions that have been idle for longer than their own settings allow.
    pub(super) fn remove_expired_sessions(&self) -> io::Result<()> {
        let marker = self.objects.location.root().join(CLEANUP_FILE);
        if modified(fs::metadata(&marker))
            .is_some_and(|time| self.now.duration_since(time) < CLEANUP_INTERVAL)
        {
            return Ok(());
        }
        let mut expired = self.idle_sessions()?;
        expired.retain(|(idle, session)| {
            let recorded = fs::read_to_string(session.directory().join(RETENTION_FILE)).ok();
            *idle > days(recorded.and_then(|text| text.parse().ok()).unwrap_or(self.keep_days))
        });
        expired
            .iter()
            .take(MAX_SESSIONS_PER_CLEANUP)
            .try_for_each(|(_, session)| remove(session))?;
        if expired.len() <= MAX_SESSIONS_PER_CLEANUP {
            create_private_dir(self.objects.location.root())?;
            self.objects.remove_unused()?;
            open_private(&marker)?.set_modified(SystemTime::now())?;
        }
        Ok(())
    }

    /// Removes the oldest sessions until `bytes` more fit. Returns whether there is new room.
    ///
    /// If that is not enough, the session's own older versions go at its next cleanup.
    pub(super) fn make_room(&self, state: &mut CheckpointState, bytes: u64) -> io::Result<bool> {
        let mut has_removed = false;
        for (_, session) in self.idle_sessions()?.iter().take(MAX_SESSIONS_PER_CLEANUP) {
            if self.objects.has_room_for(bytes) {
                break;
            }
            remove(session)?;
            has_removed = true;
        }
        let has_room = self.objects.has_room_for(bytes);
        if !has_room
            && state.started.is_some_and(|time| self.now.duration_since(time) > ALWAYS_KEPT)
        {
            state.kept_since = state.kept_since.max(self.now.checked_sub(ALWAYS_KEPT).ok());
            state.cleaned = None;
        }
        Ok(has_room || has_removed)
    }

    /// Returns the other sessions that may be removed and how long each has been idle, oldest first.
    fn idle_sessions(&self) -> io::Result<Vec<(SignedDuration, Location)>> {
        let own = &self.objects.location;
        let idle_time = |session: Location| {
            let log = modified(Log::at(&session).metadata());
            let active = log.or_else(|| modified(fs::metadata(session.directory())))?;
            Some((self.now.duration_since(active), session))
        };
        let others = own.all()?.into_iter().filter(|session| !session.is_same_session(own));
        let mut sessions: Vec<_> =
            others.filter_map(idle_time).filter(|(idle, _)| *idle > ALWAYS_KEPT).collect();
        sessions.sort_by_key(|(idle, _)| -*idle);
        Ok(sessions)
    }
}

/// Removes a session's checkpoints, including those in other worktrees.
pub fn remove_session(location: &Location) -> io::Result<()> {
    location.all()?.iter().filter(|other| other.is_same_session(location)).try_for_each(remove)
}

fn remove(session: &Location) -> io::Result<()> {
    // The log goes first, so that a session that continues sees that it has to save again.
    Log::at(session).remove()?;
    Objects::new(session.clone(), 0).retain(&BTreeSet::new())?;
    match fs::remove_dir_all(session.directory()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

fn modified(metadata: io::Result<fs::Metadata>) -> Option<Timestamp> {
    metadata.ok()?.modified().ok()?.try_into().ok()
}

/// A version that a change replaced, and the checkpoints that an undo would restore it for.
struct Replaced<'a> {
    id: &'a ObjectId,
    is_turn_start: bool,
    is_green: bool,
}

/// Selects the replaced versions to keep, so that a file that changes often takes limited space.
fn kept_versions(
    entries: &[Entry],
    size_of: impl Fn(&ObjectId) -> Option<u64>,
) -> BTreeSet<&ObjectId> {
    let mut by_path = BTreeMap::<_, Vec<_>>::new();
    let (mut changed_in_turn, mut changed_since_green) = (BTreeSet::new(), BTreeSet::new());
    for entry in entries {
        match entry.kind {
            CheckpointKind::Turn | CheckpointKind::Undo => changed_in_turn.clear(),
            CheckpointKind::Green => changed_since_green.clear(),
            _ => {}
        }
        for change in &entry.changes {
            let [is_turn_start, is_green] = [&mut changed_in_turn, &mut changed_since_green]
                .map(|changed| change.by.may_be_reverted() && changed.insert(&change.path));
            let replaced = change.before.as_ref().and_then(Version::id);
            let replaced = replaced.map(|id| Replaced { id, is_turn_start, is_green });
            by_path.entry(&change.path).or_default().extend(replaced);
        }
    }

    let mut kept = BTreeSet::new();
    for versions in by_path.values() {
        let newest = || versions.iter().rev();
        let turn_starts = || newest().filter(|version| version.is_turn_start);
        let always = turn_starts().take(MIN_TURN_VERSIONS).chain(turn_starts().next_back());
        let always = always.chain(newest().find(|version| version.is_green)).chain(newest().next());
        kept.extend(always.map(|version| version.id));
        let mut bytes = 0;
        for version in turn_starts().chain(newest()) {
            if !kept.contains(version.id) {
                bytes += size_of(version.id).unwrap_or_default();
                if bytes > MAX_BYTES_PER_FILE {
                    break;
                }
                kept.insert(version.id);
            }
        }
    }
    kept
}
