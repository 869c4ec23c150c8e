//! Where an artifact is in a registry.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, bail, ensure};

use super::manifest::hex_of;

const SCHEME: &str = "oci://";

/// `oci://HOST/REPOSITORY:TAG`, with or instead of the tag `@sha256:…`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reference {
    pub(super) registry: String,
    pub(super) repository: String,
    pub(super) tag: Option<String>,
    /// In hexadecimal.
    pub(crate) digest: Option<String>,
}

impl Reference {
    pub(crate) fn is_one(source: &str) -> bool {
        source.contains("://")
    }

    pub(crate) fn name(&self) -> &str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }

    /// For the artifact with this digest. Nothing that the artifact says goes into a path.
    pub(crate) fn file_name(&self, digest: &str) -> String {
        format!("{}-{:.24}.tar", self.name(), self.tag.as_deref().unwrap_or(digest))
    }

    /// A signature covers the name and version that an artifact states, so those have to be the
    /// ones asked for. A tag may stand for its versions, as `1.2` does for 1.2.3, or float, as `latest` does.
    pub(crate) fn admit(&self, name: &str, version: &str) -> anyhow::Result<()> {
        ensure!(self.name() == name, "it is `{name}`, under another name");
        let plain = |text: &str| text.trim_start_matches('v').replace('+', "_");
        let tag = self
            .tag
            .as_deref()
            .map(plain)
            .filter(|tag| tag.starts_with(|letter: char| letter.is_ascii_digit()));
        let fits = |tag: String| {
            plain(version)
                .strip_prefix(&tag)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        ensure!(tag.is_none_or(fits), "it is version {version}, under another version's tag");
        Ok(())
    }
}

impl FromStr for Reference {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let shape = || format!("`{text}` is not like oci://HOST/NAME:VERSION");
        let rest = text
            .strip_prefix(SCHEME)
            .or((!Self::is_one(text)).then_some(text))
            .with_context(shape)?;
        let (rest, digest) =
            rest.split_once('@').map_or((rest, None), |(rest, digest)| (rest, Some(digest)));
        let (registry, path) = rest.split_once('/').with_context(shape)?;
        let (repository, tag) =
            path.split_once(':').map_or((path, None), |(repository, tag)| (repository, Some(tag)));
        let is_word = |word: &str, more: &str| {
            word.starts_with(|letter: char| letter.is_ascii_alphanumeric() || letter == '[')
                && word
                    .chars()
                    .all(|letter| letter.is_ascii_alphanumeric() || more.contains(letter))
        };
        if !(is_word(registry, ".-:[]")
            && repository.split('/').all(|part| is_word(part, "._-"))
            && tag.map_or(digest.is_some(), |tag| is_word(tag, "._-")))
        {
            bail!(shape());
        }
        let digest = digest.map(hex_of).transpose()?.map(str::to_owned);
        Ok(Self {
            registry: registry.to_owned(),
            repository: repository.to_owned(),
            tag: tag.map(str::to_owned),
            digest,
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{SCHEME}{}/{}", self.registry, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(formatter, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(formatter, "@sha256:{digest}"))
    }
}
