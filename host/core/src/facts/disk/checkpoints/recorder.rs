//! Saves what a scan has found, and writes the log.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::Path;

use cap_std::fs::Dir;
use jiff::Timestamp;

use super::commits::{Head, HeadMove};
use super::log::{Changer, CheckpointKind, Entry, FileChange, Log};
use super::plan::Plan;
use super::retention::Cleaner;
use super::saver::Saver;
use super::settings::CheckpointSettings;
use super::state::{CheckpointState, Turn};
use super::version::{Content, Current, Reason, Version, Versions, is_same};
use crate::event::Fingerprint;
use crate::facts::disk::content::MAX_TEXT_BYTES;
use crate::facts::disk::git::Git;
use crate::facts::disk::mode::Mode;
use crate::facts::disk::objects::{ObjectId, Objects};
use crate::facts::disk::snapshot::{EntryChange, Snapshot, was_created_before};
use crate::facts::disk::store::Store;
use crate::files::create_private_dir;

/// Records the checkpoints of one session in one worktree.
///
/// After an error the versions may be out of date, so the caller has to [start](Self::start) again.
pub(in crate::facts::disk) struct Recorder<'a> {
    pub(in crate::facts::disk) root: &'a Path,
    pub(in crate::facts::disk) store: &'a Store,
    pub(in crate::facts::disk) objects: &'a Objects,
    pub(in crate::facts::disk) settings: &'a CheckpointSettings,
    pub(in crate::facts::disk) state: &'a mut CheckpointState,
    pub(in crate::facts::disk) now: Timestamp,
}

/// Who made the changes that a scan has found.
pub(in crate::facts::disk) struct Attribution<'a> {
    pub(in crate::facts::disk) changer: &'a dyn Fn(&str) -> Changer,
    /// The summary of the agent's calls that were running, if it was working.
    pub(in crate::facts::disk) call: Option<String>,
    pub(in crate::facts::disk) may_head_have_moved: bool,
    /// Whether the caller will keep the snapshot that these changes were found with.
    pub(in crate::facts::disk) keeps_snapshot: bool,
}

/// What the rest of a scan can use from the saving of its changes.
#[derive(Default)]
pub(in crate::facts::disk) struct Recorded {
    /// The content in the starting commit of the small files that changed for the first time.
    pub(in crate::facts::disk) committed: BTreeMap<String, ObjectId>,
    /// The paths that an undo has restored.
    pub(in crate::facts::disk) undone: BTreeSet<String>,
    /// Whether `HEAD` is now on another commit or branch.
    pub(in crate::facts::disk) has_new_head: bool,
}

impl<'a> Recorder<'a> {
    /// Returns whether the saved files are complete, and were selected with the current settings.
    pub(in crate::facts::disk) fn is_up_to_date(&self) -> bool {
        self.state.settings.as_ref() == Some(self.settings) && self.has_log()
    }

    /// Saves the ignored files and `uncommitted`. All other files are as they are in `commit`.
    pub(in crate::facts::disk) fn start(
        &mut self,
        dir: &Dir,
        snapshot: &Snapshot,
        uncommitted: impl Iterator<Item = String>,
        commit: Option<String>,
    ) -> io::Result<()> {
        create_private_dir(&self.objects.location.directory())
            .map_err(|error| io::Error::other(self.write_failure(&error)))?;
        self.cleaner().record_retention()?;
        let restarted = self.state.started.map(|_| self.now);
        if !self.has_log() {
            *self.state =
                CheckpointState { versions: self.state.versions, ..CheckpointState::default() };
            (self.state.started, self.state.cleaned) = (Some(self.now), Some(self.now));
            self.append(self.entry(CheckpointKind::Start, ""))?;
        }
        self.state.head = Git::discover(self.root).map(|git| Head::read(&git)).transpose()?;
        (self.state.commit, self.state.restarted) = (commit, restarted);

        let unsaved = |is_ignored| {
            let content = Content::NotSaved(Reason::Deferred);
            let version = Some(Version::without_stamp(Mode::default(), 0, content));
            Current { version, is_ignored, is_own: false }
        };
        let watched = uncommitted.map(|path| (path, unsaved(false)));
        let paths = watched.chain(snapshot.files(true).map(|path| (path, unsaved(true)))).collect();
        let mut versions = Versions { paths, ..Versions::default() };
        let mut saver = Saver::for_scan(self.objects, self.settings);
        save_pending(dir, &mut versions, &mut saver, &[Reason::Deferred])?;
        self.finish(dir, versions, saver)?;
        self.state.settings = Some(self.settings.clone());
        Ok(())
    }

    /// Saves the entries that may have changed, and logs those that have.
    pub(in crate::facts::disk) fn record(
        &mut self,
        dir: &Dir,
        snapshot: &Snapshot,
        found: &BTreeMap<String, EntryChange>,
        attribution: &Attribution,
    ) -> io::Result<Recorded> {
        let head = self.follow_head(attribution)?;
        let mut recorded = Recorded { has_new_head: head.is_some(), ..Recorded::default() };
        let mut changes = Vec::new();
        if !found.is_empty() || self.state.has_pending_work {
            let mut versions = self.load_versions()?;
            let mut found = found.clone();
            for path in &versions.ahead_of_snapshot {
                let unchanged = || EntryChange::new(None, snapshot.attributes(path));
                found.entry(path.clone()).or_insert_with(unchanged).is_discovered = false;
            }
            let mut saver = Saver::for_scan(self.objects, self.settings);
            changes = self.save_changes(dir, &found, &mut versions, &mut saver, attribution)?;
            save_pending(dir, &mut versions, &mut saver, &[Reason::Deferred, Reason::Failed])?;

            let is_restored =
                |path: &&String| changes.binary_search_by(|change| change.path.cmp(path)).is_err();
            recorded.undone = versions.before_undo.keys().filter(is_restored).cloned().collect();
            if attribution.keeps_snapshot {
                versions.ahead_of_snapshot.clear();
                versions.before_undo.clear();
            } else {
                versions.ahead_of_snapshot.extend(found.into_keys());
            }
            self.finish(dir, versions, saver)?;
        }
        for change in &changes {
            if let Some(Version { content: Content::Committed { id, .. }, size, .. }) =
                &change.before
                && *size <= MAX_TEXT_BYTES as u64
            {
                recorded.committed.insert(change.path.clone(), id.clone());
            }
        }
        if !changes.is_empty() || head.is_some() {
            let is_call = head.as_ref().is_some_and(|head| head.by_agent)
                || changes.iter().any(|change| matches!(change.by, Changer::Agent(_)));
            let kind = if is_call { CheckpointKind::Call } else { CheckpointKind::Other };
            let label = attribution.call.as_deref().unwrap_or_default();
            self.append(Entry { changes, head, ..self.entry(kind, label) })?;
        }
        Ok(recorded)
    }

    /// Adds the checkpoint at the start of a turn, unless the log has it.
    pub(in crate::facts::disk) fn start_turn(&mut self, turn: &Turn) -> io::Result<()> {
        if self.state.turn_started.replace(turn.started) != Some(turn.started) {
            self.state.turn_position = self.state.log_bytes;
            self.append(self.entry(CheckpointKind::Turn, &turn.prompt))?;
            self.remove_expired_sessions();
        }
        Ok(())
    }

    pub(in crate::facts::disk) fn record_passed_check(&mut self, command: &str) -> io::Result<()> {
        if !self.state.is_green {
            self.append(self.entry(CheckpointKind::Green, command))?;
            self.state.is_green = true;
        }
        Ok(())
    }

    pub(in crate::facts::disk) fn record_git_writes(
        &mut self,
        mut paths: Vec<String>,
    ) -> io::Result<()> {
        // The agent may have made these commits in another worktree.
        if let Some((git, started)) = Git::discover(self.root).zip(self.state.turn_started) {
            let own = git.paths_in_local_commits(started)?;
            paths.retain(|path| !own.contains(path));
        }
        self.append(Entry { from_git: paths, ..self.entry(CheckpointKind::Other, "") }).map(drop)
    }

    /// Logs an undo before it changes any file, and returns the id of the checkpoint before it.
    pub(in crate::facts::disk) fn record_undo(&mut self, plan: &Plan) -> io::Result<String> {
        let changes = plan.changes();
        if let Some(mut versions) = self.store.load::<Versions>(self.state.versions)? {
            for FileChange { path, before, after, is_ignored, .. } in &changes {
                let current =
                    Current { version: after.clone(), is_ignored: *is_ignored, is_own: false };
                versions.paths.insert(path.clone(), current);
                versions.ahead_of_snapshot.insert(path.clone());
                versions.before_undo.insert(path.clone(), before.clone());
            }
            self.store.save(&mut self.state.versions, &versions)?;
            self.state.has_pending_work = true;
        }
        let label = format!("fusebox undo --to {}", plan.checkpoint);
        self.append(Entry { changes, ..self.entry(CheckpointKind::Undo, &label) })
    }

    /// Removes the versions and the sessions that are no longer kept, if that is due.
    pub(in crate::facts::disk) fn clean_up<'i>(
        &mut self,
        in_use: impl Iterator<Item = &'i ObjectId>,
    ) -> io::Result<()> {
        let cleaner = self.cleaner();
        if cleaner.is_due(self.state) {
            let (versions, in_use) = (self.load_versions()?, in_use.collect::<Vec<_>>());
            cleaner.remove_old_versions(self.state, versions.object_ids().chain(in_use))?;
        }
        Ok(())
    }

    /// A failure is only logged, because it does not affect this session's checkpoints.
    pub(in crate::facts::disk) fn remove_expired_sessions(&self) {
        if let Err(error) = self.cleaner().remove_expired_sessions() {
            tracing::warn!("cannot remove old checkpoints: {error}");
        }
    }

    pub(in crate::facts::disk) fn load_versions(&self) -> io::Result<Versions> {
        let versions = self.store.load(self.state.versions)?;
        versions.ok_or_else(|| io::Error::other("the list of saved files is missing or damaged"))
    }

    fn save_changes(
        &self,
        dir: &Dir,
        found: &BTreeMap<String, EntryChange>,
        versions: &mut Versions,
        saver: &mut Saver,
        attribution: &Attribution,
    ) -> io::Result<Vec<FileChange>> {
        let mut new = BTreeMap::new();
        for (path, entry) in found {
            // The path of a removed file may now lead through a symlink to another file.
            let version = entry.after.map(|_| saver.save(dir, path, path)).transpose()?;
            new.insert(path, version.flatten());
        }
        let mut earlier = self.versions_at_start(found, versions, saver)?;
        let mut changes = Vec::new();
        for ((path, entry), after) in found.iter().zip(new.into_values()) {
            let current = versions
                .paths
                .entry(path.clone())
                .or_insert_with(|| Current { version: earlier.remove(path), ..Current::default() });
            current.is_ignored = entry.after.or(entry.before).is_some_and(|side| side.is_ignored);
            if is_same(current.version.as_ref(), after.as_ref()) {
                let is_saved = |version: &Version| version.not_saved().is_none();
                current.version = after.filter(is_saved).or(current.version.take());
                continue;
            }
            let before = std::mem::replace(&mut current.version, after.clone());
            let is_undo_unfinished = versions
                .before_undo
                .get(path)
                .is_some_and(|old| is_same(old.as_ref(), after.as_ref()));
            let by = if is_undo_unfinished {
                Changer::Undo
            } else if entry.is_discovered {
                Changer::Other
            } else {
                (attribution.changer)(path)
            };
            let (is_ignored, is_own) = (current.is_ignored, current.is_own);
            let is_created = before.is_none() && matches!(by, Changer::Agent(_));
            current.is_own = after.is_some()
                && by != Changer::Other
                && (is_own || (is_created && !self.predates_session(dir, path)));
            changes.push(FileChange { path: path.clone(), by, before, after, is_ignored, is_own });
        }
        Ok(changes)
    }

    /// Returns the earlier versions of the entries that change for the first time.
    fn versions_at_start(
        &self,
        found: &BTreeMap<String, EntryChange>,
        versions: &Versions,
        saver: &mut Saver,
    ) -> io::Result<BTreeMap<String, Version>> {
        let unlisted = found.iter().filter(|(path, _)| !versions.paths.contains_key(*path));
        let modes = unlisted.filter_map(|(path, entry)| Some((path, entry.before?.mode)));
        let (directories, files): (BTreeMap<_, _>, _) =
            modes.partition(|(_, mode)| mode.is_directory());
        let commit = self.state.commit.as_ref().filter(|_| !files.is_empty());
        let mut earlier = match commit.and_then(|commit| Some((Git::discover(self.root)?, commit)))
        {
            Some((git, commit)) => match saver.committed(&git, commit, &files) {
                Err(_) if git.has_discarded(commit) => BTreeMap::new(),
                committed => committed?,
            },
            None => BTreeMap::new(),
        };
        for (path, mode) in files {
            let lost = || Version::without_stamp(mode, 0, Content::NotSaved(Reason::CommitLost));
            earlier.entry(path.clone()).or_insert_with(lost);
        }
        let directories = directories.into_iter();
        earlier.extend(directories.map(|(path, mode)| (path.clone(), Version::directory(mode))));
        Ok(earlier)
    }

    /// A file that is older than the session was moved here, and so is not the agent's own.
    fn predates_session(&self, dir: &Dir, path: &str) -> bool {
        let started = self.state.started.and_then(|time| time.try_into().ok());
        started.is_some_and(|started| was_created_before(dir, path, started))
    }

    fn follow_head(&mut self, attribution: &Attribution) -> io::Result<Option<HeadMove>> {
        let git = attribution.may_head_have_moved.then(|| Git::discover(self.root)).flatten();
        let Some(to) = git.map(|git| Head::read(&git)).transpose()? else { return Ok(None) };
        let from = self.state.head.replace(to.clone()).filter(|from| *from != to);
        Ok(from.map(|from| HeadMove { from, to, by_agent: attribution.call.is_some() }))
    }

    /// Makes room if the store was full, and stores the versions.
    fn finish(&mut self, dir: &Dir, mut versions: Versions, mut saver: Saver) -> io::Result<()> {
        let needed = versions.paths.values().filter_map(|current| current.version.as_ref());
        let needed = needed.filter(|version| version.not_saved() == Some(Reason::StoreFull));
        if let Some(bytes) = needed.map(|version| version.size).reduce(u64::saturating_add)
            && self.cleaner().make_room(self.state, bytes)?
        {
            saver.failure = None;
            save_pending(dir, &mut versions, &mut saver, &[Reason::StoreFull])?;
        }
        if let Some(error) = saver.failure {
            self.state.problem = Some(match error.kind() {
                ErrorKind::QuotaExceeded => {
                    "the store has reached `checkpoints.max_store_mib`".to_owned()
                }
                _ => self.write_failure(&error),
            });
        }
        self.state.has_pending_work = !versions.ahead_of_snapshot.is_empty()
            || versions
                .not_saved()
                .any(|(_, reason)| matches!(reason, Reason::Deferred | Reason::Failed));
        self.store.save(&mut self.state.versions, &versions)
    }

    /// Returns an entry without changes for the end of the log.
    fn entry(&self, kind: CheckpointKind, label: &str) -> Entry {
        let directory = self.objects.location.directory();
        let identity = format!("{} {} {}", directory.display(), self.now, self.state.log_bytes);
        let id = format!("{:.8}", Fingerprint::of(identity).to_string());
        let (time, label) = (self.now, label.to_owned());
        Entry { id, time, kind, label, changes: Vec::new(), head: None, from_git: Vec::new() }
    }

    /// Returns the id of the entry.
    fn append(&mut self, entry: Entry) -> io::Result<String> {
        self.state.is_green &= entry.changes.is_empty();
        let replaced = entry.changes.iter().filter_map(|change| change.before.as_ref());
        self.state.replaced_bytes +=
            replaced.filter(|old| old.id().is_some()).map(|old| old.size).sum::<u64>();
        self.state.log_bytes =
            Log::at(&self.objects.location).write(self.state.log_bytes, &entry)?;
        Ok(entry.id)
    }

    fn write_failure(&self, error: &io::Error) -> String {
        format!("cannot write to {}: {error}", self.objects.location.root().display())
    }

    fn has_log(&self) -> bool {
        let log = Log::at(&self.objects.location).metadata();
        log.is_ok_and(|log| (1..=log.len()).contains(&self.state.log_bytes))
    }

    fn cleaner(&self) -> Cleaner<'a> {
        Cleaner { objects: self.objects, keep_days: self.settings.keep_days.get(), now: self.now }
    }
}

/// Saves the files that were not saved for one of `reasons`. Those that git does not ignore come
/// first, and then those nearest to the root, because they are most likely to be someone's work.
fn save_pending(
    dir: &Dir,
    versions: &mut Versions,
    saver: &mut Saver,
    reasons: &[Reason],
) -> io::Result<()> {
    let is_pending = |current: &Current| {
        let reason = current.version.as_ref().and_then(Version::not_saved);
        reason.is_some_and(|reason| reasons.contains(&reason))
    };
    let mut pending: Vec<_> =
        versions.paths.iter_mut().filter(|(_, current)| is_pending(current)).collect();
    pending.sort_by_cached_key(|(path, current)| {
        (current.is_ignored && path.contains('/'), path.matches('/').count())
    });
    saver.store_in_parallel(dir, pending.iter().map(|(path, _)| path.as_str()));
    for (path, current) in pending {
        current.version = saver.save(dir, path, path)?;
    }
    Ok(())
}
