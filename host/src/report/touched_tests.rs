//! Which changed files are tests. The host has no notion of that, so it asks `protect-tests`.

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;

use crate::config::{Config, builtin};
use crate::engine::{Memories, PolicySpec, Workspace};
use crate::event::{Author, Change, ChangeKind, FilesChanged, Kind};
use crate::session::{Guard, Judges};

const POLICY: &str = "protect-tests";
/// The settings with which a project says what its tests are.
const SCOPE: [&str; 2] = ["protect", "exempt"];

pub(super) fn among<'a>(
    changes: impl Iterator<Item = &'a Change>,
    judges: Option<&Judges>,
    cache: &Path,
) -> anyhow::Result<Vec<String>> {
    let mut changes = changes.filter(|change| change.kind != ChangeKind::Added).peekable();
    if changes.peek().is_none() {
        return Ok(Vec::new());
    }

    let mut settings = judges
        .and_then(|judges| judges.policies.get(POLICY))
        .map(|judge| judge.settings.clone())
        .unwrap_or_default();
    settings.retain(|key, _| SCOPE.contains(&key.as_str()));
    settings.insert("object_to".to_owned(), "any-change".into());
    let spec = PolicySpec::new(
        POLICY,
        builtin::component(POLICY).context("a standard policy is missing")?,
    );
    let guard = Guard::with_cache(
        Config::only(vec![PolicySpec { settings: serde_json::to_string(&settings)?, ..spec }])?,
        cache,
    )?;
    let is_test = |change: &&Change| {
        let changes = vec![Change { author: Author::Agent, ..(*change).clone() }];
        let event = Arc::new(Kind::FilesChanged(FilesChanged { changes }).into());
        guard
            .engine
            .decide(&mut Memories::new(), &event, Workspace::Absent)
            .decision
            .action()
            .is_some()
    };
    Ok(changes.filter(is_test).map(|change| change.path.short().to_owned()).collect())
}
