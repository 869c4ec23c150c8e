//! Where a session takes place, and so what a path in it means.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::{env, fs};

use walkdir::WalkDir;

use crate::event::{Access, Path, Zone};

const TEMPORARY_FOLDERS: &[&str] = &[
    "/tmp",
    "/var/tmp",
    "/var/folders",
    "/private/tmp",
    "/private/var/tmp",
    "/private/var/folders",
    "/dev/shm",
    "/dev/fd",
    "/proc/self/fd",
];
const HARMLESS_DEVICES: &[&str] =
    &["null", "zero", "stdin", "stdout", "stderr", "tty", "random", "urandom"];
/// What decides how sessions are guarded, in any project or home folder.
const GUARD_FILES: &[&str] = &[
    "fusebox.toml",
    "fusebox.lock",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/hooks.json",
    ".codex/config.toml",
    ".gemini/settings.json",
];
const GUARD_FOLDERS: &[&str] = &["/etc/claude-code", "/etc/codex", "/etc/gemini-cli"];
const GUARD_FOLDERS_IN_HOME: &[&str] =
    &[".config/fusebox", ".cache/fusebox", ".local/state/fusebox"];
/// Where the clients keep plans and memories, in the home folder.
const NOTES: &str = "{.claude/{plans,todos,tasks,agent-memory,projects/*/memory},.codex/memories,.gemini/tmp/*/{plans,memory,*/plans}}/**";
const MAX_LINKS: u32 = 40;
const MAX_MATCHES: usize = 1000;
const MAX_ENTRIES_TO_MATCH: usize = 20_000;

type Folders = Box<dyn Fn() -> Vec<String> + Send + Sync>;

pub(crate) struct Scene {
    /// Without it, relative paths count as the workspace's, and of absolute ones nothing is known.
    workspace: Option<String>,
    home: Option<String>,
    /// Set if the session is on this machine now, so that the disk can be asked.
    live: Option<Live>,
}

struct Live {
    temporary: String,
    guard: Vec<PathBuf>,
    real_guard: OnceLock<Vec<String>>,
    /// Finding these takes reading files, and few calls reach outside the workspace.
    find_granted: Folders,
    granted: OnceLock<Vec<String>>,
}

impl Live {
    fn real_guard(&self) -> &[String] {
        self.real_guard.get_or_init(|| self.guard.iter().map(real).collect())
    }
}

impl Scene {
    /// A session on another machine or at another time. Its paths are resolved as text.
    pub(crate) fn recorded(workspace: Option<&str>) -> Self {
        let workspace = workspace.map(normalise).filter(|root| root.starts_with('/'));
        let home =
            workspace.as_deref().and_then(|root| match root.split('/').collect::<Vec<_>>()[..] {
                ["", "root", ..] => Some("/root".to_owned()),
                ["", parent @ ("home" | "Users"), user, ..] => Some(format!("/{parent}/{user}")),
                _ => None,
            });
        Self { workspace, home, live: None }
    }

    /// A session that is running here. `guard` has Fusebox's own files and folders.
    pub(crate) fn live(workspace: &str, guard: Vec<PathBuf>, find_granted: Folders) -> Self {
        let live = Live {
            temporary: real(env::temp_dir()),
            guard,
            real_guard: OnceLock::new(),
            find_granted,
            granted: OnceLock::new(),
        };
        Self {
            workspace: Some(workspace.to_owned()),
            home: env::home_dir().map(real),
            live: Some(live),
        }
    }

    pub(crate) fn workspace(&self) -> Option<&str> {
        self.workspace.as_deref()
    }

    pub(super) fn has_disk(&self) -> bool {
        self.live.is_some()
    }

    /// The folder that a call runs in.
    pub(super) fn folder(&self, stated: Option<&str>) -> String {
        self.join(self.workspace.as_deref().unwrap_or_default(), stated.unwrap_or_default())
    }

    /// What a path means in the folder `cwd`.
    pub(super) fn locate(&self, cwd: &str, written: &str) -> Path {
        self.locate_for(Access::Read, cwd, written)
    }

    /// Deleting a symlink removes the link. Anything else reaches what it points to.
    pub(super) fn locate_for(&self, access: Access, cwd: &str, written: &str) -> Path {
        let as_written = self.join(cwd, written);
        if !self.has_disk() || is_device(&as_written) {
            return self.place(as_written);
        }
        let mut path = self.place(follow_links(
            &self.absolute(cwd, written),
            access != Access::Delete || written.ends_with('/'),
        ));
        // Settings are often links into a repository of dotfiles.
        if path.resolved != as_written && self.place(as_written).zone == Zone::Guard {
            path.zone = Zone::Guard;
        }
        path
    }

    /// Places a path that is already resolved.
    pub(super) fn place(&self, resolved: String) -> Path {
        let relative = match &self.workspace {
            Some(root) => under(root, &resolved),
            None => (!resolved.starts_with(['/', '~']) && under("..", &resolved).is_none())
                .then_some(resolved.as_str()),
        };
        let zone = if relative.is_some() { Zone::Workspace } else { self.zone_outside(&resolved) };
        let is_guard = self.guard_folders().any(|folder| under(&folder, &resolved).is_some())
            || (zone != Zone::Temporary && is_guard_file(&resolved));
        Path {
            zone: if is_guard { Zone::Guard } else { zone },
            relative: relative.map(str::to_owned),
            resolved,
        }
    }

    /// The guard's own files that deleting this folder, outside the workspace, would take with it.
    pub(super) fn guard_under(&self, folder: &Path) -> Vec<Path> {
        let in_home = self
            .home
            .iter()
            .flat_map(|home| GUARD_FILES.iter().map(move |file| format!("{home}/{file}")));
        let inside = self
            .guard_folders()
            .chain(in_home)
            .filter(|path| under(&folder.resolved, path).is_some_and(|rest| !rest.is_empty()));
        inside.map(|path| self.place(path)).filter(|path| self.exists(path) == Some(true)).collect()
    }

    pub(super) fn join(&self, cwd: &str, written: &str) -> String {
        normalise(&self.absolute(cwd, written))
    }

    /// `None` if the disk is not at hand.
    pub(super) fn exists(&self, path: &Path) -> Option<bool> {
        self.has_disk().then(|| fs::symlink_metadata(&path.resolved).is_ok())
    }

    pub(super) fn is_folder(&self, path: &Path) -> Option<bool> {
        self.has_disk()
            .then(|| fs::symlink_metadata(&path.resolved).is_ok_and(|metadata| metadata.is_dir()))
    }

    /// The paths that a pattern matches. `None` if the disk is not at hand, or there are too many.
    pub(super) fn glob(&self, cwd: &str, pattern: &str) -> Option<Vec<String>> {
        self.live.as_ref()?;
        let parts: Vec<_> = pattern.split('/').collect();
        let (fixed, wild) =
            parts.split_at(parts.iter().position(|part| part.contains(['*', '?', '[']))?);
        let start = self.join(
            cwd,
            &format!(
                "{}{}",
                fixed.join("/").replace('\\', ""),
                if fixed.is_empty() { "" } else { "/" }
            ),
        );
        let wild: Vec<_> = wild.iter().copied().filter(|part| !part.is_empty()).collect();
        let (is_deep, rest) = (wild.contains(&"**"), wild.join("/"));

        let could_match = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            match entry.depth().checked_sub(1).and_then(|level| wild.get(level)) {
                _ if is_deep => name != ".git",
                Some(part) => {
                    fast_glob::glob_match(part, name.as_bytes())
                        && (!name.starts_with('.') || part.starts_with('.'))
                }
                None => true,
            }
        };
        let walk = WalkDir::new(&start)
            .max_depth(if is_deep { usize::MAX } else { wild.len() })
            .follow_links(!is_deep)
            .sort_by_file_name();
        let mut matches = Vec::new();
        for (count, entry) in walk.into_iter().filter_entry(could_match).flatten().enumerate() {
            let path = entry.path().to_string_lossy();
            if entry.depth() > 0
                && under(&start, &path).is_some_and(|found| fast_glob::glob_match(&rest, found))
            {
                matches.push(path.into_owned());
            }
            if count > MAX_ENTRIES_TO_MATCH || matches.len() > MAX_MATCHES {
                return None;
            }
        }
        Some(matches)
    }

    fn absolute(&self, cwd: &str, written: &str) -> String {
        match (under("~", written), &self.home) {
            (Some(rest), Some(home)) => format!("{home}/{rest}"),
            _ if written.starts_with(['/', '~']) || cwd.is_empty() => written.to_owned(),
            _ => [cwd, written].join("/"),
        }
    }

    fn guard_folders(&self) -> impl Iterator<Item = String> {
        let home = self.home.as_deref().unwrap_or("~");
        let in_home = GUARD_FOLDERS_IN_HOME.iter().map(move |folder| format!("{home}/{folder}"));
        GUARD_FOLDERS
            .iter()
            .map(|&folder| folder.to_owned())
            .chain(in_home)
            .chain(self.live.iter().flat_map(Live::real_guard).cloned())
    }

    fn zone_outside(&self, path: &str) -> Zone {
        let in_home = under(self.home.as_deref().unwrap_or("~"), path);
        let mut temporary = TEMPORARY_FOLDERS
            .iter()
            .copied()
            .chain(self.live.iter().map(|live| live.temporary.as_str()));
        // A home may lie in a temporary folder, and a temporary folder in a home. The nearer one counts.
        let is_temporary = |folder| {
            under(folder, path)
                .is_some_and(|rest| in_home.is_none_or(|from_home| rest.len() < from_home.len()))
        };
        let is_granted = |live: &Live| {
            let granted = live.granted.get_or_init(|| {
                (live.find_granted)()
                    .iter()
                    .map(|folder| follow_links(&self.folder(Some(folder)), true))
                    .collect()
            });
            granted.iter().any(|folder| under(folder, path).is_some())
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

pub(super) fn is_guard_file(path: &str) -> bool {
    GUARD_FILES.iter().any(|file| {
        path.strip_suffix(file).is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
    })
}

fn is_device(path: &str) -> bool {
    under("/dev", path)
        .is_some_and(|device| HARMLESS_DEVICES.contains(&device) || device.starts_with("fd/"))
        || under("/proc/self/fd", path).is_some()
}

/// The rest of `path`, if it is `folder` or lies under it.
pub(super) fn under<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Takes out `.`, `..` and doubled slashes.
fn normalise(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/') {
        match (part, parts.last()) {
            ("" | ".", _) => {}
            ("..", None) if is_absolute => {}
            ("..", Some(&last)) if last != ".." && last != "~" => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let mut path = parts.join("/");
    if is_absolute {
        path.insert(0, '/');
    }
    path
}

fn real(path: impl AsRef<std::path::Path>) -> String {
    follow_links(&path.as_ref().to_string_lossy(), true)
}

/// Resolves a path as the system would. Unlike `canonicalize`, it goes on where the path doesn't exist yet.
fn follow_links(path: &str, follow_last: bool) -> String {
    if !path.starts_with('/') || path.len() > 4096 {
        return normalise(path);
    }
    let reversed = |path: &str| {
        path.rsplit('/')
            .filter(|part| !["", "."].contains(part))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let (mut pending, mut resolved, mut links) = (reversed(path), String::new(), 0);
    while let Some(part) = pending.pop() {
        if part == ".." {
            resolved.truncate(resolved.rfind('/').unwrap_or(0));
            continue;
        }
        let next = format!("{resolved}/{part}");
        match (links < MAX_LINKS && (follow_last || !pending.is_empty()))
            .then(|| fs::read_link(&next))
        {
            Some(Ok(target)) => {
                links += 1;
                resolved.truncate(if target.is_absolute() { 0 } else { resolved.len() });
                pending.extend(reversed(&target.to_string_lossy()));
            }
            _ => resolved = next,
        }
    }
    if resolved.is_empty() { "/".to_owned() } else { resolved }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_placed() {
        let scene = Scene::recorded(Some("/home/dev/project/"));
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
            let path = scene.locate(&scene.folder(Some("src")), written);
            assert_eq!((path.short(), path.zone), (short, zone), "{written}");
        }
    }

    #[test]
    fn without_a_workspace_only_relative_paths_are_inside() {
        let scene = Scene::recorded(None);
        let zones = ["tests/a.py", "../a", "/app/a", "~/a", "/tmp/a"]
            .map(|path| scene.locate(&scene.folder(None), path).zone);
        assert_eq!(
            zones,
            [Zone::Workspace, Zone::Unknown, Zone::Unknown, Zone::Unknown, Zone::Temporary]
        );
    }
}
