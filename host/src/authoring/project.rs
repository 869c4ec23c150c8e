//! Finds a policy's source directory, and reads its manifest.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::Deserialize;

fusebox_core::string_enum! {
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
    pub(crate) directory: PathBuf,
    pub(super) language: Language,
    pub(super) package: Package,
}

/// The manifest fields that have the same names in all three languages.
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
    /// Finds the project in `start` or in the nearest directory above it.
    pub(crate) fn find(start: &Path) -> anyhow::Result<Self> {
        let mut candidates = start
            .ancestors()
            .flat_map(|directory| Language::ALL.map(|language| (directory, language)));
        let (directory, language) = candidates
            .find(|(directory, language)| directory.join(language.manifest()).is_file())
            .context("cannot find a policy project, because there is no Cargo.toml, pyproject.toml or package.json in this directory or above it; create one with `fusebox policy new NAME`")?;
        let path = directory.join(language.manifest());
        let read = || {
            let text = fs::read_to_string(&path)?;
            let package: Package = match language {
                Language::JavaScript => serde_json::from_str(text.trim_start_matches('\u{feff}'))?,
                Language::Rust | Language::Python => toml::from_str::<TomlManifest>(&text)?.package,
            };
            validate_name(&package.name).map(|()| package)
        };
        let package = read().with_context(|| {
            format!("cannot read the policy's name, version and licence from {}", path.display())
        })?;
        Ok(Self { directory: directory.to_owned(), language, package })
    }

    /// Returns the path to which `fusebox policy build` writes the component.
    pub(crate) fn component(&self) -> PathBuf {
        self.directory.join(format!("{}.wasm", self.package.name))
    }
}

pub(super) fn validate_name(name: &str) -> anyhow::Result<()> {
    let is_allowed = |character| matches!(character, 'a'..='z' | '0'..='9' | '-' | '_');
    ensure!(
        name.starts_with(|first: char| first.is_ascii_lowercase()) && name.chars().all(is_allowed),
        "`{name}` is not a valid policy name; use lowercase letters, digits, `-` and `_`, and start with a letter"
    );
    Ok(())
}
