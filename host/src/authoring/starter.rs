//! Writes a new policy, and the SDK that it builds against. Both are built into the binary.

use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};

use super::project::Language;

/// Each file under `embedded/sdk`, by its path from there.
static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

/// Where a policy's folder keeps the SDK.
pub(super) const SDK: &str = "fusebox-sdk";
/// The starters are working policies under this name.
const STARTER_NAME: &str = "starter-policy";

pub(crate) fn create(folder: &Path, language: Language) -> anyhow::Result<()> {
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    check_name(name)?;
    let is_free =
        fs::read_dir(folder).map_or(!folder.exists(), |mut entries| entries.next().is_none());
    ensure!(is_free, "{} exists already", folder.display());
    for starter in ["starters/common/".to_owned(), format!("starters/{language}/")] {
        copy(&starter, folder, &|text| text.replace(STARTER_NAME, name))?;
    }
    write_sdk(folder, language)
}

pub(super) fn check_name(name: &str) -> anyhow::Result<()> {
    let is_fine = name.starts_with(|letter: char| letter.is_ascii_lowercase())
        && name.chars().all(|letter| {
            letter.is_ascii_lowercase() || letter.is_ascii_digit() || "-_".contains(letter)
        });
    ensure!(
        is_fine,
        "`{name}` can't be a policy's name: use small letters, digits, `-` and `_`, and start with a letter"
    );
    Ok(())
}

/// Brings the SDK in a policy's folder up to this version.
pub(super) fn write_sdk(project: &Path, language: Language) -> anyhow::Result<()> {
    let sdk = project.join(SDK);
    copy("wit/", &sdk.join("wit"), &str::to_owned)?;
    copy(&format!("{language}/"), &sdk, &str::to_owned)
}

/// Cargo leaves a folder with a manifest out of a package, and obeys ignore files, so those end in `.in`.
fn copy(prefix: &str, target: &Path, adapt: &dyn Fn(&str) -> String) -> anyhow::Result<()> {
    for (name, text) in
        FILES.iter().filter_map(|(path, text)| Some((path.strip_prefix(prefix)?, text)))
    {
        let name = if name == "gitignore.in" { ".gitignore" } else { name.trim_end_matches(".in") };
        write_if_changed(&target.join(name), &adapt(text))?;
    }
    Ok(())
}

/// A file that keeps its time is not compiled again.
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
