//! Writes a new policy, and the SDK that it builds against. Both are built into the binary.

use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};

use super::project::{Language, validate_name};

/// The relative path and the contents of each file under `embedded/sdk`.
static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

/// The directory in a policy's project that holds the SDK.
pub(super) const SDK_DIR: &str = "fusebox-sdk";
/// The starters are working policies with this name, which is replaced in each copy.
const STARTER_NAME: &str = "starter-policy";

pub(crate) fn create(directory: &Path, language: Language) -> anyhow::Result<()> {
    let name = directory.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    validate_name(name)?;
    let is_available =
        fs::read_dir(directory).map_or(!directory.exists(), |mut entries| entries.next().is_none());
    ensure!(
        is_available,
        "{} already exists; choose another name or remove it",
        directory.display()
    );
    for starter in ["starters/common/".to_owned(), format!("starters/{language}/")] {
        copy(&starter, directory, &|text| text.replace(STARTER_NAME, name))?;
    }
    write_sdk(directory, language)
}

/// Updates the SDK in a policy's project to the version in this binary.
pub(super) fn write_sdk(project: &Path, language: Language) -> anyhow::Result<()> {
    let sdk = project.join(SDK_DIR);
    copy("wit/", &sdk.join("wit"), &str::to_owned)?;
    copy(&format!("{language}/"), &sdk, &str::to_owned)
}

/// Copies the embedded files under `prefix` to `target`.
///
/// Embedded manifests and ignore files end in `.in`, because `cargo package` obeys ignore files and
/// leaves out any directory that has a manifest.
fn copy(prefix: &str, target: &Path, transform: &dyn Fn(&str) -> String) -> anyhow::Result<()> {
    for (name, text) in
        FILES.iter().filter_map(|(path, text)| Some((path.strip_prefix(prefix)?, text)))
    {
        let name = if name == "gitignore.in" { ".gitignore" } else { name.trim_end_matches(".in") };
        write_if_changed(&target.join(name), &transform(text))?;
    }
    Ok(())
}

/// Writes a file unless it already has these contents, so that build tools do not rebuild it.
pub(super) fn write_if_changed(path: &Path, text: &str) -> anyhow::Result<()> {
    if fs::read_to_string(path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    let write = || {
        path.parent()
            .into_iter()
            .try_for_each(fs::create_dir_all)
            .and_then(|()| fs::write(path, text))
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
