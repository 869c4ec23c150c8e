//! The folder of one policy's source.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Deserialize;

fusebox_core::vocabulary! {
    pub(crate) enum Language { Rust = "rust", Python = "python", JavaScript = "js", }
}

impl Language {
    pub(crate) const ALL: [Self; 3] = [Self::Rust, Self::Python, Self::JavaScript];

    fn manifest(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python => "pyproject.toml",
            Self::JavaScript => "package.json",
        }
    }
}

pub(crate) struct Project {
    pub(crate) folder: PathBuf,
    pub(super) language: Language,
    pub(super) package: Package,
}

/// The part of a manifest that all three languages spell alike.
#[derive(Deserialize)]
pub(super) struct Package {
    pub(super) name: String,
    pub(super) version: String,
    #[serde(default)]
    pub(super) description: String,
    pub(super) license: Option<String>,
}

#[derive(Deserialize)]
struct TomlManifest {
    #[serde(alias = "project")]
    package: Package,
}

impl Project {
    /// The project that this folder is, or is in.
    pub(crate) fn find(start: &Path) -> anyhow::Result<Self> {
        let mut candidates =
            start.ancestors().flat_map(|folder| Language::ALL.map(|language| (folder, language)));
        let (folder, language) = candidates
            .find(|(folder, language)| folder.join(language.manifest()).is_file())
            .context("this is no policy's folder: it has no Cargo.toml, pyproject.toml or package.json; start one with `fusebox policy new NAME`")?;
        let path = folder.join(language.manifest());
        let read = || {
            let text = fs::read_to_string(&path)?;
            let package: Package = match language {
                Language::JavaScript => serde_json::from_str(text.trim_start_matches('\u{feff}'))?,
                Language::Rust | Language::Python => toml::from_str::<TomlManifest>(&text)?.package,
            };
            super::starter::check_name(&package.name).map(|()| package)
        };
        let package = read().with_context(|| {
            format!("cannot read the policy's name, version and licence from {}", path.display())
        })?;
        Ok(Self { folder: folder.to_owned(), language, package })
    }

    /// Where `build` puts it.
    pub(crate) fn component(&self) -> PathBuf {
        self.folder.join(format!("{}.wasm", self.package.name))
    }
}
