//! Parses references, which locate an artifact in an OCI registry.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, bail, ensure};

use super::manifest::{Identity, parse_digest};

const SCHEME: &str = "oci://";

/// A reference of the form `oci://HOST/REPOSITORY:TAG`.
///
/// A digest, written `@sha256:…`, can follow the tag or replace it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reference {
    pub(super) registry: String,
    pub(super) repository: String,
    pub(super) tag: Option<String>,
    /// The digest in hexadecimal.
    pub(crate) digest: Option<String>,
}

impl Reference {
    /// Returns whether `source` is a URL rather than a path.
    pub(crate) fn is_reference(source: &str) -> bool {
        source.contains("://")
    }

    /// Returns the last segment of the repository.
    pub(crate) fn name(&self) -> &str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }

    /// Returns `true` if `pattern` is this `HOST/REPOSITORY`, or ends in `/*` and is above it.
    pub(crate) fn is_in(&self, pattern: &str) -> bool {
        let (pattern, own) =
            (pattern.trim_start_matches(SCHEME), format!("{}/{}", self.registry, self.repository));
        match pattern.strip_suffix('*').filter(|prefix| prefix.ends_with('/')) {
            Some(prefix) => own.starts_with(prefix),
            None => own == pattern,
        }
    }

    /// Returns `REPOSITORY:TAG`. It leaves out the host, so that a channel can be mirrored.
    pub(crate) fn channel_name(&self) -> anyhow::Result<String> {
        let is_name = |tag: &&String| self.digest.is_none() && !is_version(tag);
        let tag = self.tag.as_ref().filter(is_name).with_context(|| {
            format!("{self} names a version; a channel needs a tag such as `stable`")
        })?;
        Ok(format!("{}:{tag}", self.repository))
    }

    /// Returns a reference to the same repository. `version` is a tag, and may end in a digest.
    pub(crate) fn with_version(&self, version: &str) -> anyhow::Result<Self> {
        format!("{SCHEME}{}/{}:{version}", self.registry, self.repository).parse()
    }

    /// Returns a file name for the artifact with this digest.
    ///
    /// The name does not use the artifact's metadata, which is untrusted.
    pub(crate) fn file_name(&self, digest: &str) -> String {
        format!("{}-{:.24}.tar", self.name(), self.tag.as_deref().unwrap_or(digest))
    }

    /// Checks that an artifact declares the name and version that this reference asks for.
    ///
    /// A signature covers the declared identity but not the location. Without this check, a registry
    /// could serve one signed artifact in place of another. A tag that starts with a digit must be
    /// the version or a prefix of it, as `1.2` is for 1.2.3. Other tags, such as `latest`, match any
    /// version.
    pub(crate) fn check_identity(&self, identity: &Identity) -> anyhow::Result<()> {
        let Identity { name, version } = identity;
        ensure!(
            self.name() == name,
            "the artifact is named `{name}`, but the reference has a different name; \
             use a repository whose last segment is `{name}`"
        );
        let normalize = |text: &str| text.trim_start_matches('v').replace('+', "_");
        let version_tag = self.tag.as_deref().filter(|tag| is_version(tag)).map(normalize);
        let matches_version = |tag: String| {
            normalize(version)
                .strip_prefix(&tag)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        ensure!(
            version_tag.is_none_or(matches_version),
            "the artifact has version {version}, but the tag is for a different version; \
             use a tag that matches the version"
        );
        Ok(())
    }
}

fn is_version(tag: &str) -> bool {
    tag.trim_start_matches('v').starts_with(|letter: char| letter.is_ascii_digit())
}

impl FromStr for Reference {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let invalid =
            || format!("`{text}` is not a valid reference; expected oci://HOST/NAME:VERSION");
        let rest = text
            .strip_prefix(SCHEME)
            .or((!Self::is_reference(text)).then_some(text))
            .with_context(invalid)?;
        let (rest, digest) =
            rest.split_once('@').map_or((rest, None), |(rest, digest)| (rest, Some(digest)));
        let (registry, path) = rest.split_once('/').with_context(invalid)?;
        let (repository, tag) =
            path.split_once(':').map_or((path, None), |(repository, tag)| (repository, Some(tag)));
        let is_word = |word: &str, punctuation: &str| {
            word.starts_with(|letter: char| letter.is_ascii_alphanumeric() || letter == '[')
                && word
                    .chars()
                    .all(|letter| letter.is_ascii_alphanumeric() || punctuation.contains(letter))
        };
        if !(is_word(registry, ".-:[]")
            && repository.split('/').all(|part| is_word(part, "._-"))
            && tag.map_or(digest.is_some(), |tag| is_word(tag, "._-")))
        {
            bail!(invalid());
        }
        let digest = digest.map(parse_digest).transpose()?.map(str::to_owned);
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
