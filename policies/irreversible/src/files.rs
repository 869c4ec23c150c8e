//! Judges the files that a call would delete or overwrite.

use std::collections::BTreeSet;

use fusebox_sdk::{Access, Command, FileEffect, FileTag, Finding, Opaque, Zone};

use crate::rules::{DELETE, OVERWRITE, REMEDY, UNKNOWN_DELETE};
use crate::scratch;
use crate::settings::{Coverage, Irreversible};

impl Irreversible {
    pub(crate) fn check_deletes(&self, files: &[FileEffect], exempt: &[&Command]) -> Vec<Finding> {
        let stays_in_project = files.iter().any(|file| {
            file.access == Access::Write
                && file.has(FileTag::Moved)
                && file.path.zone() != Zone::Temporary
        });
        let exempt_names = argument_names(exempt);
        let (mut findings, mut checked_trees) = (Vec::new(), BTreeSet::new());
        for file in files.iter().filter(|file| file.access == Access::Delete) {
            let path = file.path.resolved.as_str();
            // The result for a directory also covers its contents.
            if splits(path).any(|(directory, _)| checked_trees.contains(directory))
                || self.is_harmless_delete(file, stays_in_project)
            {
                continue;
            }
            checked_trees.extend(file.has(FileTag::Tree).then_some(path));
            let is_allowed = if file.has(FileTag::Saved) && self.deletes == Coverage::Unrecoverable
            {
                true
            } else {
                // A name is no reason to lose a file that a checkpoint should have held.
                !file.has(FileTag::Unsaved) && scratch::is_scratch(file)
            };
            if !is_allowed && !self.is_exempt(file, &exempt_names) {
                let loss = if file.has(FileTag::Unsaved) {
                    ", which is not fully saved in a checkpoint"
                } else if file.has(FileTag::Exists) && !file.has(FileTag::Committed) {
                    ", which git cannot restore"
                } else if file.path.zone() == Zone::Outside {
                    ", and checkpoints hold only the workspace"
                } else {
                    ""
                };
                let name = file.path.short();
                let message = format!("this call deletes {name}{loss}");
                findings.push(DELETE.finding(self.action, message, REMEDY).about(name));
            }
        }
        findings
    }

    fn is_harmless_delete(&self, file: &FileEffect, stays_in_project: bool) -> bool {
        let allows_recoverable = self.deletes == Coverage::Unrecoverable;
        let is_at_risk = file.has(FileTag::Unsaved);
        // For a directory, `own` and `committed` say nothing about the ignored files in it.
        let hides_unsaved = file.has(FileTag::Tree) && is_at_risk;
        file.has(FileTag::Missing)
            || file.has(FileTag::Metadata)
            || is_git_lock(file)
            || matches!(file.path.zone(), Zone::Temporary | Zone::Notes)
            || (file.has(FileTag::Moved)
                && (stays_in_project || (allows_recoverable && !is_at_risk)))
            || (!hides_unsaved
                && (file.has(FileTag::Own) || (file.has(FileTag::Committed) && allows_recoverable)))
    }

    pub(crate) fn check_overwrites(
        &self,
        files: &[FileEffect],
        exempt: &[&Command],
    ) -> Vec<Finding> {
        let exempt_names = argument_names(exempt);
        let is_lost = |file: &&FileEffect| {
            file.has(FileTag::Replaces)
                && file.has(FileTag::Unsaved)
                && !file.has(FileTag::Own)
                && !self.is_exempt(file, &exempt_names)
        };
        let finding = |file: &FileEffect| {
            let name = file.path.short();
            let message =
                format!("this call overwrites {name}, which is not saved in a checkpoint");
            OVERWRITE.finding(self.action, message, REMEDY).about(name)
        };
        files.iter().filter(is_lost).map(finding).collect()
    }

    fn is_exempt(&self, file: &FileEffect, exempt_names: &BTreeSet<&str>) -> bool {
        self.scratch.matches(&file.path)
            || splits(&file.path.resolved).any(|(_, name)| exempt_names.contains(name))
    }

    pub(crate) fn check_opaque(
        &self,
        opaque: &Opaque,
        exempt: &[&Command],
        checked: &[&Command],
    ) -> Option<Finding> {
        let is_caused_by =
            |commands: &[&Command]| commands.iter().any(|command| opaque.is_caused_by(command));
        // The cause names only the program, so every use of that program has to be exempt.
        let is_exempt = || is_caused_by(exempt) && !is_caused_by(checked);
        (opaque.access == Some(Access::Delete) && !is_exempt()).then(|| {
            UNKNOWN_DELETE.finding(
                self.action,
                format!("cannot determine which files this command deletes: {}", opaque.cause),
                "Use a simpler command that names the files explicitly, or let the user decide.",
            )
        })
    }
}

/// A lock that git left behind holds no work.
fn is_git_lock(file: &FileEffect) -> bool {
    let path = &file.path.resolved;
    path.contains("/.git/") && path.rsplit('.').next() == Some("lock")
}

/// Returns the arguments of some commands, in the form in which a path would end with them.
fn argument_names<'a>(commands: &[&'a Command]) -> BTreeSet<&'a str> {
    let arguments = commands.iter().flat_map(|command| &command.arguments);
    let names = arguments.map(|argument| argument.trim_start_matches("./").trim_matches('/'));
    names.filter(|name| !name.is_empty()).collect()
}

/// Splits a path at each slash, into the text before it and the text after it.
fn splits(path: &str) -> impl Iterator<Item = (&str, &str)> {
    path.match_indices('/').filter_map(|(slash, _)| path.get(..slash).zip(path.get(slash + 1..)))
}
