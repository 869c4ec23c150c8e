//! Looks at what really changed in the workspace. It never writes there.
//!
//! A look compares each file's size, times and inode with the last look's, and reads only those
//! that differ. What a file held before comes from the commit that the session started on, or from
//! a copy taken then if the file differed from that.

mod annotate;
mod content;
mod git;
mod ignored;
mod ledger;
mod snapshot;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cap_std::fs::Dir;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use git::worktrees;

use super::Scene;
use crate::event::{Author, Change};
use content::{Content, Texts};
use git::{Git, Reflog};
use ignored::Ignored;
use ledger::Ledger;
use snapshot::Snapshot;

/// Past these, the folder is no project, and looking at it would hold up every call.
const MAX_FILES_IN_REPOSITORY: usize = 500_000;
const MAX_FILES_ELSEWHERE: usize = 50_000;

/// What a session keeps in the journal between looks. The rest is in numbered files, which are
/// written before the journal names them, so a crash at any point leaves the two in step.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Watch {
    /// Zero before the first look.
    snapshot: u64,
    ledger: u64,
    commit: Option<String>,
    reflog: Option<Reflog>,
    pub(crate) is_too_large: bool,
}

pub(crate) struct Disk<'a> {
    scene: &'a Scene,
    root: PathBuf,
    /// The session's own folder, outside the workspace.
    store: PathBuf,
    watch: &'a mut Watch,
    ledger: Option<Ledger>,
}

impl<'a> Disk<'a> {
    pub(crate) fn new(scene: &'a Scene, store: &Path, watch: &'a mut Watch) -> Self {
        Self {
            scene,
            root: scene.workspace().unwrap_or(".").into(),
            store: store.to_owned(),
            watch,
            ledger: None,
        }
    }

    /// What changed since the last look. `blame` says who changed a path, unless it was git.
    /// `is_agent_at_work` says whether commits since the last look are the session's own.
    pub(crate) fn look(
        &mut self,
        is_agent_at_work: bool,
        blame: &mut dyn FnMut(&crate::event::Path) -> Author,
    ) -> io::Result<Vec<Change>> {
        let dir = match Dir::open_ambient_dir(&self.root, cap_std::ambient_authority()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            _ if self.watch.is_too_large => return Ok(Vec::new()),
            dir => dir?,
        };
        // Without its files, which a person may have cleared away, a session starts afresh.
        let Some(mut snapshot) = self.load::<Snapshot>("snapshot", self.watch.snapshot) else {
            return self.first_look(&dir).map(|()| Vec::new());
        };
        let git = Git::new(&self.root);
        let moves = self.watch.reflog.as_mut().map(Reflog::read_on).unwrap_or_default();
        let Some(scan) = snapshot.refresh(
            &dir,
            &mut Ignored::new(&self.root, BTreeSet::new()),
            MAX_FILES_IN_REPOSITORY,
        ) else {
            self.watch.is_too_large = true;
            return Ok(Vec::new());
        };
        if scan.is_stale {
            self.watch.snapshot = self.save("snapshot", self.watch.snapshot, &snapshot)?;
        }
        let own_commits: Vec<_> = moves
            .iter()
            .filter(|step| is_agent_at_work && step.makes_commit)
            .map(|step| step.commit.as_str())
            .collect();
        if scan.touched.is_empty() && own_commits.is_empty() {
            return Ok(Vec::new());
        }

        let (scene, texts, commit) = (self.scene, self.texts(), self.watch.commit.clone());
        let root = self.root.clone();
        let ledger = self.ledger();
        ledger.committed_by_agent.extend(git.paths_changed_by(&own_commits));
        let unknown: Vec<_> = scan
            .touched
            .iter()
            .filter(|path| !ledger.knows(path) && !scan.new.contains(*path))
            .cloned()
            .collect();
        git.read(commit.as_deref(), &unknown, |path, content| {
            ledger.learn_baseline(path, content.as_ref(), &texts)
        })?;

        let mut in_head = std::collections::BTreeMap::new();
        if !moves.is_empty() {
            git.read(Some("HEAD"), &scan.touched, |path, content| {
                in_head.insert(path.to_owned(), content.map(|content| content.fingerprint));
                Ok(())
            })?;
        }
        let mut changes = Vec::new();
        for relative in &scan.touched {
            let content = Content::read(&dir, relative);
            let path = scene.place(root.join(relative).to_string_lossy().into_owned());
            let is_checked_out = in_head.get(relative)
                == Some(&content.as_ref().map(|content| content.fingerprint))
                && !ledger.committed_by_agent.contains(relative);
            let author =
                |path: &crate::event::Path| if is_checked_out { Author::Git } else { blame(path) };
            changes.extend(ledger.record(relative, path, content.as_ref(), author, &texts)?);
        }
        ledger.disown_renamed(&changes);
        self.save_ledger()?;
        Ok(changes)
    }

    /// Notes what is there, and keeps what git could not give back.
    fn first_look(&mut self, dir: &Dir) -> io::Result<()> {
        let git = Git::new(&self.root);
        let start = git.start();
        let limit = if start.is_some() { MAX_FILES_IN_REPOSITORY } else { MAX_FILES_ELSEWHERE };
        let git::Start { commit, reflog, tracked, modified } = start.unwrap_or_default();
        let (mut snapshot, mut ignored) = (Snapshot::default(), Ignored::new(&self.root, tracked));
        let Some(scan) = snapshot.refresh(dir, &mut ignored, limit) else {
            self.watch.is_too_large = true;
            return Ok(());
        };
        let is_uncommitted = |path: &String| commit.is_none() || !ignored.is_tracked(path);
        let uncommitted: BTreeSet<_> =
            scan.touched.into_iter().filter(is_uncommitted).chain(modified).collect();
        self.ledger = Some(Ledger::starting_with(dir, uncommitted, &self.texts())?);
        (self.watch.commit, self.watch.reflog) = (commit, reflog);
        self.watch.snapshot = self.save("snapshot", self.watch.snapshot, &snapshot)?;
        self.save_ledger()
    }

    fn texts(&self) -> Texts {
        Texts::new(self.store.join("texts"))
    }

    fn ledger(&mut self) -> &mut Ledger {
        let ledger = self.ledger.take().or_else(|| self.load("ledger", self.watch.ledger));
        self.ledger.insert(ledger.unwrap_or_default())
    }

    fn save_ledger(&mut self) -> io::Result<()> {
        self.watch.ledger = self.save(
            "ledger",
            self.watch.ledger,
            &self.ledger.as_ref().unwrap_or(&Ledger::default()),
        )?;
        Ok(())
    }

    fn load<T: DeserializeOwned>(&self, name: &str, number: u64) -> Option<T> {
        postcard::from_bytes(&fs::read(self.store.join(format!("{name}-{number}"))).ok()?).ok()
    }

    /// Returns the new number. The journal still names the last one, and a hook looks at most twice.
    fn save(&self, name: &str, last: u64, value: &impl Serialize) -> io::Result<u64> {
        content::write_private(
            &self.store.join(format!("{name}-{}", last + 1)),
            &postcard::to_stdvec(value).map_err(io::Error::other)?,
        )?;
        fs::remove_file(self.store.join(format!("{name}-{}", last.wrapping_sub(2)))).ok();
        Ok(last + 1)
    }
}
