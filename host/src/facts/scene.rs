//! Where a session takes place, and so what a path in it means.

use serde::{Deserialize, Serialize};

use crate::event::{Path, Zone};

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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Scene {
    /// Without it, relative paths count as the workspace's, and of absolute ones nothing is known.
    workspace: Option<String>,
    home: Option<String>,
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
        Self { workspace, home }
    }

    /// The folder that a call runs in.
    pub(crate) fn folder(&self, stated: Option<&str>) -> String {
        self.join(self.workspace.as_deref().unwrap_or_default(), stated.unwrap_or_default())
    }

    /// What a path means in the folder `cwd`.
    pub(crate) fn locate(&self, cwd: &str, written: &str) -> Path {
        let resolved = self.join(cwd, written);
        let relative = match &self.workspace {
            Some(root) => under(root, &resolved),
            None => (!resolved.starts_with(['/', '~']) && under("..", &resolved).is_none())
                .then_some(resolved.as_str()),
        };
        let zone = if relative.is_some() { Zone::Workspace } else { self.zone_outside(&resolved) };
        Path { relative: relative.map(str::to_owned), resolved, zone }
    }

    pub(crate) fn join(&self, cwd: &str, written: &str) -> String {
        normalise(&match (under("~", written), &self.home) {
            (Some(rest), Some(home)) => format!("{home}/{rest}"),
            _ if written.starts_with(['/', '~']) || cwd.is_empty() => written.to_owned(),
            _ => format!("{cwd}/{written}"),
        })
    }

    fn zone_outside(&self, path: &str) -> Zone {
        let is_in_home = self.home.as_ref().is_some_and(|home| under(home, path).is_some());
        let is_temporary = TEMPORARY_FOLDERS.iter().any(|folder| under(folder, path).is_some())
            || under("/dev", path).is_some_and(|device| HARMLESS_DEVICES.contains(&device));
        match self.workspace {
            _ if is_temporary && !is_in_home => Zone::Temporary,
            Some(_) => Zone::Outside,
            None => Zone::Unknown,
        }
    }
}

/// The rest of `path`, if it is `folder` or lies under it.
pub(crate) fn under<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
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
    format!("{}{}", if is_absolute { "/" } else { "" }, parts.join("/"))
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
            ("/tmp/a", "/tmp/a", Zone::Temporary),
            ("/dev/null", "/dev/null", Zone::Temporary),
            ("/dev/sda", "/dev/sda", Zone::Outside),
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
