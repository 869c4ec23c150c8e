//! Resolves the paths in a session's calls, and assigns each one to a zone.

use std::path::{Path as FilePath, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use super::glob;
use super::guard::{GUARD_DIRECTORIES, GUARD_DIRECTORIES_IN_HOME, GUARD_FILES, is_guard_file};
use super::lexical::{normalize, strip_dir};
use super::platform::Platform;
use super::spelling::StoredNames;
use super::system::{follow_links, is_absent, read_script, real_path};
use crate::event::{Access, Path, Zone};
use crate::facts::directories::TEMPORARY_DIRECTORIES;

const HARMLESS_DEVICES: &[&str] =
    &["null", "zero", "stdin", "stdout", "stderr", "tty", "random", "urandom"];
/// The places in the home directory where clients keep plans and memories.
const NOTES: &str = "{.claude/{plans,todos,tasks,agent-memory,projects/*/{memory,*/workflows}},.codex/memories,.copilot/session-state/*/{plan.md,files},.cursor/plans,.gemini/tmp/*/{plans,memory,*/plans}}/**";

type FindDirectories = Box<dyn Fn() -> Vec<String> + Send + Sync>;

/// Resolves paths and assigns them to zones, using the disk if the session is on this machine.
pub struct PathResolver {
    /// If this is unknown, relative paths count as inside the workspace, and the zone of most
    /// absolute paths is unknown.
    workspace: Option<String>,
    home: Option<String>,
    platform: Platform,
    /// This is set if the session is running on this machine, so that the disk can be checked.
    live: Option<Live>,
}

struct Live {
    temporary: String,
    guard: Vec<PathBuf>,
    real_guard: OnceLock<Vec<String>>,
    /// This runs on first use, because it reads files and few calls reach outside the workspace.
    find_granted: FindDirectories,
    granted: OnceLock<Vec<String>>,
    stored_names: StoredNames,
}

impl Live {
    fn real_guard(&self) -> &[String] {
        self.real_guard.get_or_init(|| self.guard.iter().map(real_path).collect())
    }
}

impl PathResolver {
    /// Creates a resolver for a session on another machine or in the past.
    ///
    /// Its paths are resolved as text.
    pub fn recorded(workspace: Option<&str>) -> Self {
        let workspace = workspace.map(normalize).filter(|root| root.starts_with('/'));
        let home =
            workspace.as_deref().and_then(|root| match root.split('/').collect::<Vec<_>>()[..] {
                ["", "root", ..] => Some("/root".to_owned()),
                ["", parent @ ("home" | "Users"), user, ..] => Some(format!("/{parent}/{user}")),
                _ => None,
            });
        Self { platform: Platform::of_recording(workspace.as_deref()), workspace, home, live: None }
    }

    /// Creates a resolver for a session on this machine.
    ///
    /// `guard` lists Fusebox's own files and directories.
    pub fn live(workspace: &str, guard: Vec<PathBuf>, find_granted: FindDirectories) -> Self {
        let live = Live {
            temporary: real_path(env::temp_dir()),
            guard,
            real_guard: OnceLock::new(),
            find_granted,
            granted: OnceLock::new(),
            stored_names: StoredNames::default(),
        };
        Self {
            workspace: Some(workspace.to_owned()),
            home: env::home_dir().map(real_path),
            platform: Platform::current(workspace),
            live: Some(live),
        }
    }

    /// Returns the root of the workspace, if it is known.
    pub fn workspace(&self) -> Option<&str> {
        self.workspace.as_deref()
    }

    /// Resolves a path that is relative to the workspace root.
    pub(crate) fn resolve(&self, access: Access, written: &str) -> Path {
        self.locate_for(access, &self.working_dir(None), written)
    }

    pub(in crate::facts) fn has_disk(&self) -> bool {
        self.live.is_some()
    }

    /// Returns the directory that `$TMPDIR` names.
    pub(in crate::facts) fn temporary_dir(&self) -> &str {
        self.live.as_ref().map_or("/tmp", |live| &live.temporary)
    }

    /// Returns the directory that a call runs in.
    pub(in crate::facts) fn working_dir(&self, requested: Option<&str>) -> String {
        self.join(self.workspace.as_deref().unwrap_or_default(), requested.unwrap_or_default())
    }

    /// Resolves a path that is read from the directory `cwd`.
    pub(in crate::facts) fn locate(&self, cwd: &str, written: &str) -> Path {
        self.locate_for(Access::Read, cwd, written)
    }

    /// Resolves a path for one kind of access. Deleting a symlink removes the link itself, and any
    /// other access follows it.
    pub(in crate::facts) fn locate_for(&self, access: Access, cwd: &str, written: &str) -> Path {
        let as_written = self.join(cwd, written);
        if !self.has_disk() || is_device(&as_written) {
            return self.classify(as_written);
        }
        let mut path = self.classify(follow_links(
            &self.absolute(cwd, written),
            access != Access::Delete || written.ends_with('/'),
        ));
        // Settings are often links into a repository of dotfiles.
        if path.resolved != as_written && self.classify(as_written).zone == Zone::Guard {
            path.zone = Zone::Guard;
        }
        path
    }

    /// Assigns a zone to a path that is already resolved.
    pub(in crate::facts) fn classify(&self, resolved: String) -> Path {
        let resolved = self.standard_spelling(resolved);
        let relative = match &self.workspace {
            Some(root) => strip_dir(root, &resolved),
            None => (!resolved.starts_with(['/', '~']) && strip_dir("..", &resolved).is_none())
                .then_some(resolved.as_str()),
        };
        let zone = if relative.is_some() { Zone::Workspace } else { self.zone_outside(&resolved) };
        let is_in = |directory: String| self.platform.strip_dir(&directory, &resolved).is_some();
        let is_guard = self.guard_directories().any(is_in)
            || (zone != Zone::Temporary && is_guard_file(&self.platform.key(&resolved)));
        Path {
            zone: if is_guard { Zone::Guard } else { zone },
            relative: relative.map(str::to_owned),
            resolved,
        }
    }

    /// Returns the guard's files outside the workspace that deleting `directory` would remove.
    pub(in crate::facts) fn guard_under(&self, directory: &Path) -> Vec<Path> {
        let in_home = self
            .home
            .iter()
            .flat_map(|home| GUARD_FILES.iter().map(move |file| format!("{home}/{file}")));
        let inside = self.guard_directories().chain(in_home).filter(|path| {
            self.platform.strip_dir(&directory.resolved, path).is_some_and(|rest| !rest.is_empty())
        });
        inside
            .map(|path| self.classify(path))
            .filter(|path| self.exists(path) == Some(true))
            .collect()
    }

    /// Returns the guard's directories that are inside the workspace, relative to its root.
    pub(in crate::facts) fn guard_directories_in_workspace(&self) -> Vec<String> {
        let relative = |path: String| Some(strip_dir(self.workspace.as_ref()?, &path)?.to_owned());
        self.guard_directories().filter_map(relative).collect()
    }

    pub(in crate::facts) fn join(&self, cwd: &str, written: &str) -> String {
        normalize(&self.absolute(cwd, written))
    }

    /// Returns `None` if there is no disk to check. A path that cannot be examined counts as
    /// existing, because policies treat changes to a missing file as harmless.
    pub(in crate::facts) fn exists(&self, path: &Path) -> Option<bool> {
        self.has_disk()
            .then(|| !fs::symlink_metadata(&path.resolved).is_err_and(|error| is_absent(&error)))
    }

    /// Returns `None` if there is no disk to check, or if the path cannot be examined.
    pub(in crate::facts) fn is_dir(&self, path: &Path) -> Option<bool> {
        self.live.as_ref()?;
        match fs::symlink_metadata(&path.resolved) {
            Ok(metadata) => Some(metadata.is_dir()),
            Err(error) => is_absent(&error).then_some(false),
        }
    }

    /// Returns the paths that a pattern matches. Returns `None` if there is no disk to check, if
    /// there are too many, or if a directory that could contain a match cannot be read.
    pub(in crate::facts) fn glob(&self, cwd: &str, pattern: &str) -> Option<Vec<String>> {
        self.live.as_ref()?;
        let parts: Vec<_> = pattern.split('/').collect();
        let (fixed, wildcards) =
            parts.split_at(parts.iter().position(|part| part.contains(['*', '?', '[']))?);
        let start: String = fixed.iter().flat_map(|part| [part, "/"]).collect();
        glob::expand(&self.join(cwd, &start.replace('\\', "")), wildcards)
    }

    /// Returns the text of a script that belongs to the project or to the agent.
    pub(in crate::facts) fn read_script(&self, path: &Path) -> Option<String> {
        let is_followed = matches!(path.zone, Zone::Workspace | Zone::Granted | Zone::Temporary);
        (self.has_disk() && is_followed).then(|| read_script(&path.resolved))?
    }

    /// Returns the names of the variables that the agent's commands inherit, if they are known.
    pub(in crate::facts) fn variable_names(&self) -> Vec<String> {
        let set = env::vars_os().filter(|(_, value)| self.has_disk() && !value.is_empty());
        set.map(|(name, _)| name.to_string_lossy().into_owned()).collect()
    }

    /// Returns the root of the other repository that holds a file outside the workspace.
    ///
    /// Without disk access, each directory beside the workspace is taken to be a repository.
    pub(in crate::facts) fn repository_of(&self, path: &Path) -> Option<String> {
        if path.zone != Zone::Outside || path.resolved.split('/').any(|name| name == ".git") {
            return None;
        }
        let (workspace, home) = (FilePath::new(self.workspace.as_ref()?), self.home.as_deref());
        let is_root = |directory: &&FilePath| {
            if self.has_disk() {
                return directory.join(".git").exists();
            }
            let is_hidden =
                directory.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            directory.parent().is_some_and(|parent| {
                let is_among_projects =
                    Some(parent) == workspace.parent() || parent.to_str() != home;
                !is_hidden
                    && workspace.starts_with(parent)
                    && is_among_projects
                    && home.is_some_and(|home| parent.starts_with(home))
            })
        };
        // A home directory can be a repository of dotfiles, but it is not a project.
        let parents = FilePath::new(&path.resolved).ancestors().skip(1);
        let mut below_home = parents.take_while(|directory| directory.to_str() != home);
        Some(below_home.find(is_root)?.to_str()?.to_owned())
    }

    fn absolute(&self, cwd: &str, written: &str) -> String {
        match (strip_dir("~", written), &self.home) {
            (Some(rest), Some(home)) => format!("{home}/{rest}"),
            _ if written.starts_with(['/', '~']) || cwd.is_empty() => written.to_owned(),
            _ => [cwd, written].join("/"),
        }
    }

    /// Returns one spelling for all the paths that the system treats as the same.
    fn standard_spelling(&self, path: String) -> String {
        let Platform { folds_names, has_private_directory } = self.platform;
        if !(folds_names || has_private_directory) || !path.starts_with('/') {
            return path;
        }
        let mut known = self.workspace.iter().chain(&self.home).map(String::as_str).chain(["/"]);
        let split = known.find_map(|root| Some((root, self.platform.strip_dir(root, &path)?)));
        let Some((root, rest)) = split else { return path };
        match self.live.as_ref().filter(|_| folds_names) {
            Some(live) => live.stored_names.join(root, rest),
            None => normalize(&format!("{root}/{rest}")),
        }
    }

    fn guard_directories(&self) -> impl Iterator<Item = String> {
        let home = self.home.as_deref().unwrap_or("~");
        let in_home =
            GUARD_DIRECTORIES_IN_HOME.iter().map(move |directory| format!("{home}/{directory}"));
        GUARD_DIRECTORIES
            .iter()
            .map(|&directory| directory.to_owned())
            .chain(in_home)
            .chain(self.live.iter().flat_map(Live::real_guard).cloned())
    }

    fn zone_outside(&self, path: &str) -> Zone {
        let in_home = strip_dir(self.home.as_deref().unwrap_or("~"), path);
        let mut temporary = TEMPORARY_DIRECTORIES
            .iter()
            .copied()
            .chain(self.live.iter().map(|live| live.temporary.as_str()));
        // A home directory can be inside a temporary one, or the reverse. The inner one applies.
        let is_temporary = |directory| {
            strip_dir(directory, path)
                .is_some_and(|rest| in_home.is_none_or(|from_home| rest.len() < from_home.len()))
        };
        let is_granted = |live: &Live| {
            let granted = live.granted.get_or_init(|| {
                (live.find_granted)()
                    .iter()
                    .map(|directory| follow_links(&self.working_dir(Some(directory)), true))
                    .collect()
            });
            granted.iter().any(|directory| self.platform.strip_dir(directory, path).is_some())
        };
        if in_home.is_some_and(|rest| {
            rest == ".gemini/GEMINI.md" || fast_glob::glob_match(NOTES, format!("{rest}/x"))
        }) {
            Zone::Notes
        } else if is_device(path) {
            Zone::Temporary
        } else if self.live.as_ref().is_some_and(is_granted) {
            Zone::Granted
        } else if temporary.any(is_temporary) {
            Zone::Temporary
        } else if self.workspace.is_some() {
            Zone::Outside
        } else {
            Zone::Unknown
        }
    }
}

fn is_device(path: &str) -> bool {
    strip_dir("/dev", path)
        .is_some_and(|device| HARMLESS_DEVICES.contains(&device) || device.starts_with("fd/"))
        || strip_dir("/proc/self/fd", path).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_resolved_and_assigned_a_zone() {
        let paths = PathResolver::recorded(Some("/home/dev/project/"));
        for (written, short, zone) in [
            ("lib.py", "src/lib.py", Zone::Workspace),
            ("./../tests//a.py", "tests/a.py", Zone::Workspace),
            ("..", ".", Zone::Workspace),
            ("~/project/a", "a", Zone::Workspace),
            ("../../project-old/a", "/home/dev/project-old/a", Zone::Outside),
            ("/tmp/../../etc/hosts", "/etc/hosts", Zone::Outside),
            ("/tmp/fusebox.toml", "/tmp/fusebox.toml", Zone::Temporary),
            ("/dev/null", "/dev/null", Zone::Temporary),
            ("/dev/sda", "/dev/sda", Zone::Outside),
            ("../fusebox.toml", "fusebox.toml", Zone::Guard),
            ("~/.claude/settings.json", "/home/dev/.claude/settings.json", Zone::Guard),
            (
                "~/.local/state/fusebox/journal.db",
                "/home/dev/.local/state/fusebox/journal.db",
                Zone::Guard,
            ),
            ("~/.claude/plans/a.md", "/home/dev/.claude/plans/a.md", Zone::Notes),
            ("~/.claude/projects/p/memory", "/home/dev/.claude/projects/p/memory", Zone::Notes),
            ("~/.claude/projects/p/s.jsonl", "/home/dev/.claude/projects/p/s.jsonl", Zone::Outside),
        ] {
            let path = paths.locate(&paths.working_dir(Some("src")), written);
            assert_eq!((path.short(), path.zone), (short, zone), "{written}");
        }
    }

    #[test]
    fn recording_from_a_mac_ignores_case_normalization_and_private() {
        let paths = PathResolver::recorded(Some("/Users/dev/caf\u{e9}"));
        for (written, short, zone) in [
            ("/users/DEV/Cafe\u{301}/src/A.py", "src/A.py", Zone::Workspace),
            ("FUSEBOX.toml", "FUSEBOX.toml", Zone::Guard),
            (".Claude/Settings.json", ".Claude/Settings.json", Zone::Guard),
            ("~/.Local/State/Fusebox/x", "/Users/dev/.Local/State/Fusebox/x", Zone::Guard),
            ("/private/etc/codex/config.toml", "/etc/codex/config.toml", Zone::Guard),
            (
                "/Library/Application Support/ClaudeCode/a",
                "/Library/Application Support/ClaudeCode/a",
                Zone::Guard,
            ),
            ("/private/tmp/x", "/tmp/x", Zone::Temporary),
            ("/private/tmpfiles", "/private/tmpfiles", Zone::Outside),
        ] {
            let path = paths.resolve(Access::Write, written);
            assert_eq!((path.short(), path.zone), (short, zone), "{written}");
        }
        let in_private = PathResolver::recorded(Some("/private/tmp/project"));
        assert_eq!(in_private.resolve(Access::Write, "/tmp/project/a").short(), "a");
        let on_linux = PathResolver::recorded(Some("/home/dev/project"));
        assert_eq!(on_linux.resolve(Access::Write, "FUSEBOX.toml").zone, Zone::Workspace);
    }

    #[test]
    fn live_path_gets_its_stored_spelling_if_the_disk_folds_names() {
        let directory = tempfile::tempdir().unwrap();
        let root = real_path(directory.path());
        fs::create_dir_all(format!("{root}/Tests/cafe\u{301}")).unwrap();
        for (platform, expected) in [
            (Platform::MACOS, "Tests/cafe\u{301}/New.py"),
            (Platform::LINUX, "TESTS/caf\u{e9}/New.py"),
        ] {
            let paths = PathResolver {
                platform,
                ..PathResolver::live(&root, Vec::new(), Box::new(Vec::new))
            };
            assert_eq!(paths.resolve(Access::Write, "TESTS/caf\u{e9}/New.py").short(), expected);
        }
    }

    #[test]
    fn without_a_workspace_only_relative_paths_are_inside() {
        let paths = PathResolver::recorded(None);
        let zones = ["tests/a.py", "../a", "/app/a", "~/a", "/tmp/a"]
            .map(|path| paths.locate(&paths.working_dir(None), path).zone);
        assert_eq!(
            zones,
            [Zone::Workspace, Zone::Unknown, Zone::Unknown, Zone::Unknown, Zone::Temporary]
        );
    }
}
