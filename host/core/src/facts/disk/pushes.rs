//! Adds what the repository shows about a push: its branch, and the files that it would send.

use std::io;
use std::path::Path;

use super::Disk;
use super::git::Git;
use crate::event::{Access, CommandTag, Effects, FileEffect, FileTag, Push};

/// A push lists at most this many files. Hidden files, and then the least nested, come first.
const MAX_PUSHED_FILES: usize = 500;
const MAX_PUSHES: usize = 8;

impl Disk<'_> {
    pub(super) fn annotate_pushes(&self, effects: &mut Effects) {
        let real = effects
            .commands
            .iter_mut()
            .filter(|command| !command.tags.contains(&CommandTag::DryRun));
        let pushes = real.filter_map(|command| Some((command.git.push.take()?, &mut command.tags)));
        for (push, tags) in pushes.take(MAX_PUSHES) {
            let root =
                Path::new(&push.directory).ancestors().find(|parent| parent.join(".git").exists());
            let Some((root, git)) = root.zip(root.and_then(Git::discover)) else { continue };
            let (current, default) = (git.push_destination(), git.default_branch(&push.remote));
            if push.is_to_feature_branches(current.as_deref(), default.as_deref()) {
                tags.insert(CommandTag::FeatureBranch);
            }
            // If git cannot read the commits, it cannot push them either.
            let files = pushed_files(&git, &push)
                .inspect_err(|error| tracing::debug!("cannot list a push: {error}"));
            effects.files.extend(files.unwrap_or_default().into_iter().map(|file| {
                let path = self.paths.classify(root.join(file).to_string_lossy().into_owned());
                FileEffect::new(Access::Read, path)
                    .tagged(FileTag::Metadata)
                    .tagged(FileTag::Pushed)
            }));
        }
    }
}

fn pushed_files(git: &Git, push: &Push) -> io::Result<Vec<String>> {
    if push.sources.is_empty() {
        return Ok(Vec::new());
    }
    // The call may create its branch from the current one.
    let mut sources = push.sources.clone();
    sources.extend(push.staged.is_some().then(|| "HEAD".to_owned()));
    let mut files = git.unpushed_files(&sources)?;
    files.extend(
        push.staged
            .as_deref()
            .map(|staged| git.files_to_commit(staged))
            .transpose()?
            .into_iter()
            .flatten(),
    );
    let mut files = Vec::from_iter(files);
    files.sort_by_cached_key(|path| {
        (!path.rsplit('/').next().unwrap_or_default().starts_with('.'), path.matches('/').count())
    });
    files.truncate(MAX_PUSHED_FILES);
    Ok(files)
}
