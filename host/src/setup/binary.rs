//! Chooses the binary that hooks run, and keeps a packaged build's copy of it current.
//!
//! A package manager may keep the binary in a cache that it cleans, or behind a launcher that is
//! slow to start. Hooks therefore run a copy at a fixed path.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, ensure};
use fusebox_core::files::{replace_file, replace_program};
use semver::Version;

use crate::job::find_on_path;

/// The release script sets this variable.
const IS_PACKAGED: bool = option_env!("FUSEBOX_PRECOMPILED").is_some();
/// The directory of the copy, relative to the home directory.
const COPY_DIR: &str = ".local/share/fusebox/bin";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Returns the shell text with which hooks start Fusebox.
pub(super) fn command(home: &Path, is_shared: bool) -> anyhow::Result<String> {
    let path = match (IS_PACKAGED, is_shared) {
        // A teammate who built Fusebox has no copy, so the rest of `PATH` is searched too.
        (true, true) => return Ok(format!("env PATH=\"$HOME/{COPY_DIR}:$PATH\" fusebox")),
        (false, true) => return Ok("fusebox".to_owned()),
        (true, false) => copy_path(home),
        (false, false) => running_path()?,
    };
    let path = path
        .to_str()
        .context("the binary's path is not valid UTF-8; move it to another directory")?;
    Ok(shlex::try_quote(path)?.into_owned())
}

pub(super) fn can_shared_hooks_start() -> bool {
    IS_PACKAGED || find_on_path("fusebox").is_some()
}

/// Copies the binary if it is packaged. Returns the copy's path if it was written.
pub(super) fn install_copy(home: &Path, is_dry_run: bool) -> anyhow::Result<Option<PathBuf>> {
    let path = copy_path(home);
    if !IS_PACKAGED || (path.exists() && copy_version(home) > Some(Version::parse(VERSION)?)) {
        return Ok(None);
    }
    let program = read_running()?;
    if fs::read(&path).is_ok_and(|copy| copy == program) {
        return Ok(None);
    }
    if !is_dry_run {
        write_copy(home, &program)?;
    }
    Ok(Some(path))
}

/// Replaces a copy from an earlier version, which could not read a journal that this one migrates.
pub(crate) fn upgrade_copy() -> anyhow::Result<()> {
    let (home, own) = (env::home_dir().unwrap_or_default(), Version::parse(VERSION)?);
    if home.is_absolute() && copy_version(&home).is_some_and(|version| version < own) {
        write_copy(&home, &read_running()?)
            .context("cannot upgrade the binary that the hooks run")?;
    }
    Ok(())
}

/// A link on `PATH` is preferred, because it still works after its target is upgraded.
fn running_path() -> anyhow::Result<PathBuf> {
    let running = env::current_exe()?;
    let linked = find_on_path("fusebox").filter(|path| {
        path.is_absolute() && path.canonicalize().is_ok_and(|target| target == running)
    });
    let path = linked.unwrap_or(running);
    ensure!(
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"fusebox")),
        "the binary's name must start with `fusebox` so that its hooks can be recognized; rename it"
    );
    Ok(path)
}

pub(super) fn read_running() -> anyhow::Result<Vec<u8>> {
    env::current_exe().and_then(fs::read).context("cannot read the running binary")
}

fn write_copy(home: &Path, program: &[u8]) -> anyhow::Result<()> {
    replace_program(&copy_path(home), program)?;
    replace_file(&version_path(home), VERSION)
}

fn copy_version(home: &Path) -> Option<Version> {
    fs::read_to_string(version_path(home)).ok()?.trim().parse().ok()
}

fn copy_path(home: &Path) -> PathBuf {
    home.join(COPY_DIR).join("fusebox")
}

fn version_path(home: &Path) -> PathBuf {
    home.join(COPY_DIR).with_file_name("version")
}
