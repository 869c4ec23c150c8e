//! Points a check at the copy, and keeps its tools from writing to the workspace's environment.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::copy::WorkspaceCopy;
use crate::facts::disk::git::LOCATION_VARIABLES;

const PYTHON_MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.cfg", "setup.py"];
/// These tools install into environments of their own, inside the copy.
const ISOLATING_TOOLS: [&str; 3] = ["hatch", "nox", "tox"];

impl WorkspaceCopy<'_> {
    /// Replaces the path of the workspace in `text` with that of the copy.
    pub(super) fn relocate(&self, text: &str) -> String {
        let (from, to) = (self.workspace.root.to_string_lossy(), self.root.to_string_lossy());
        let is_in_name = |letter: char| letter.is_alphanumeric() || "-_.".contains(letter);
        let mut pieces = text.split(&*from);
        let mut relocated = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let is_whole_path = !relocated.ends_with(is_in_name) && !piece.starts_with(is_in_name);
            relocated.extend([if is_whole_path { &*to } else { &*from }, piece]);
        }
        relocated
    }

    /// Returns the whole environment for `command`. Its tools can keep their output in `build`.
    pub(super) fn environment(&self, command: &str, build: &Path) -> BTreeMap<OsString, OsString> {
        let relocate = |value: OsString| {
            value.to_str().map_or(value.clone(), |text| self.relocate(text).into())
        };
        let inherited =
            env::vars_os().filter(|(name, _)| !LOCATION_VARIABLES.iter().any(|git| name == git));
        let mut variables: BTreeMap<_, _> =
            inherited.map(|(name, value)| (name, relocate(value))).collect();

        // An editable install would import from the workspace, including any tests in its packages.
        let mut python_path: Vec<_> =
            variables.remove(OsStr::new("PYTHONPATH")).into_iter().collect();
        if PYTHON_MANIFESTS.iter().any(|name| self.root.join(name).exists()) {
            python_path.extend([self.root.join("src"), self.root.clone()].map(OsString::from));
        }
        let mut set = |name: &str, value: OsString| variables.insert(name.into(), value);
        if !python_path.is_empty() {
            set("PYTHONPATH", python_path.join(OsStr::new(":")));
        }
        set("PYTHONDONTWRITEBYTECODE", "1".into());

        // An install would point the user's environment at the copy.
        let words: Vec<_> = command.split(|letter: char| !letter.is_alphanumeric()).collect();
        if !ISOLATING_TOOLS.iter().any(|tool| words.contains(tool)) {
            set("PIP_DRY_RUN", "1".into());
        }
        if command.contains("uv run") && !command.contains("uv sync") {
            set("UV_NO_SYNC", "1".into());
        } else {
            set("UV_PROJECT_ENVIRONMENT", build.join("venv").into());
        }
        set("pnpm_config_verify_deps_before_run", "false".into());

        // Cargo would take the copy's output for the workspace's, and run the wrong tests there.
        for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
            set(name, build.into());
        }
        variables
    }
}
