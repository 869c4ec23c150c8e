//! Records a component's origin in the custom sections that other WebAssembly tools also read.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Context;
use sha2::{Digest, Sha256};
use wasm_metadata::AddMetadataField::{Keep, Set};
use wasm_metadata::{AddMetadata, Licenses, Revision, Version};

use super::project::Project;

pub(super) fn embed(component: &[u8], project: &Project) -> anyhow::Result<Vec<u8>> {
    let package = &project.package;
    let licence = package.license.as_deref().filter(|&name| name != "UNLICENSED").map(|name| {
        Licenses::new(name).with_context(|| format!("the licence `{name}` is not an SPDX expression; for a private licence, use `LicenseRef-Proprietary`"))
    });
    let mut metadata = AddMetadata::default();
    metadata.name = Set(package.name.clone());
    metadata.version = Set(Version::new(package.version.clone()));
    metadata.licenses = licence.transpose()?.map_or(Keep, Set);
    metadata.revision = Set(Revision::new(
        git_revision(&project.directory)
            .map_or_else(|| digest_of_source(&project.directory), Ok)?,
    ));
    metadata.to_wasm(component)
}

/// Returns the current git commit, with `-dirty` added if the directory has uncommitted changes.
fn git_revision(directory: &Path) -> Option<String> {
    let git = |arguments: &[&str]| {
        let output = Command::new("git")
            .args(arguments)
            .current_dir(directory)
            .output()
            .inspect_err(|error| tracing::debug!("cannot run git to find the revision: {error}"))
            .ok()
            .filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    let is_clean = git(&["status", "--porcelain", "."])?.is_empty();
    Some(git(&["rev-parse", "HEAD"])? + if is_clean { "" } else { "-dirty" })
}

/// Returns a digest of the source files, which serves as the revision outside a git repository.
fn digest_of_source(directory: &Path) -> anyhow::Result<String> {
    let mut digest = Sha256::new();
    for entry in ignore::WalkBuilder::new(directory)
        .require_git(false)
        .git_global(false)
        .sort_by_file_name(Ord::cmp)
        .build()
    {
        let path = entry?.into_path();
        if path.is_file() {
            digest.update(Sha256::digest(
                path.strip_prefix(directory)?.as_os_str().as_encoded_bytes(),
            ));
            digest.update(Sha256::digest(fs::read(&path)?));
        }
    }
    Ok(format!("sha256:{}", hex::encode(digest.finalize())))
}
